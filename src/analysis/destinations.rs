//! Where a function's calls and jumps lead, as its values tell. A listing asks where it is in doubt.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Analysis, Program};
use crate::analysis::cfg::{Node, Step};
use crate::analysis::values::SystemCall;
use crate::base::order::Order;
use crate::flow::NodeId;
use crate::image::Function;
use crate::machine::ir::{Effect, Flow, Operand};

/// What a call, jump or trap goes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    /// Code or an import, past any linker stub or thunk.
    Address(u64),
    /// The function pointer that is this argument, from 1.
    Argument(usize),
    /// A jump table's targets.
    Table(Vec<u64>),
    /// A trap's number.
    SystemCall(u64),
}

/// By the address of each reachable instruction that is resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Destinations {
    pub known: FxHashMap<u64, Destination>,
    /// The calls that do not come back.
    pub dead_ends: Vec<u64>,
}

impl Program<'_> {
    /// With no summary at hand it lifts the whole function, at several times the cost of decoding
    /// it. It keeps nothing, as a listing of a whole file must not.
    pub fn destinations(&self, function: &Function) -> Destinations {
        match self.summaries.get(&function.range.start) {
            Some(summary) => summary.destinations.clone(),
            None => self.analyse_alone(function).map(|it| it.destinations()).unwrap_or_default(),
        }
    }
}

impl Analysis {
    pub(super) fn destinations(&self) -> Destinations {
        let graph = &self.graph;
        let located = |id: NodeId| Some((graph.nodes[id].address(), self.destination(id)?));
        let is_dead_end = |node: &&Node| {
            matches!(node.step, Step::Call(_)) && !node.is_implied && node.successors.is_empty()
        };
        Destinations {
            known: graph.ids().filter_map(located).collect(),
            dead_ends: graph.nodes.iter().filter(is_dead_end).map(Node::address).collect(),
        }
    }

    fn destination(&self, id: NodeId) -> Option<Destination> {
        let node = &self.graph.nodes[id];
        match (&node.step, node.instruction.flow) {
            // The slot of a thread-local variable is no place to go.
            (Step::Call(callee), _) if !callee.is_local && callee.written.is_some() => None,
            (Step::Call(callee), _) => callee
                .address
                .map(Destination::Address)
                .or(callee.argument.map(Destination::Argument)),
            (Step::Trap, _) => match self.values.traces[id].system_call()? {
                SystemCall::Number(_, number) => Some(Destination::SystemCall(number)),
                SystemCall::Unknown => None,
            },
            (Step::Plain, Flow::Jump(Operand::Place(_))) => {
                let next = node.successors.iter().map(|&next| &self.graph.nodes[next]);
                let targets: Vec<u64> =
                    next.filter(|n| !n.is_implied).map(|n| n.address()).collect();
                (!targets.is_empty()).then_some(Destination::Table(targets))
            }
            _ => None,
        }
    }

    /// The jump tables, and the constants that are loaded from fixed addresses.
    pub fn data(&self, program: &Program<'_>) -> Vec<Range<u64>> {
        let terms = &self.values.terms;
        let mut data = self.tables.clone();
        for (node, trace) in self.graph.nodes.iter().zip(&self.values.traces) {
            for (index, effect) in node.effects().iter().enumerate() {
                if let Effect::Load { to, address } = *effect
                    && let Some(start) = terms.as_constant(trace.operand(terms, index, address))
                    && program.image.constant_at(start, to.place.size).is_some()
                {
                    data.push(start..start.saturating_add(to.place.size.into()));
                }
            }
        }
        data.order_by_key(|range| (range.start, range.end));
        data.dedup();
        data
    }
}
