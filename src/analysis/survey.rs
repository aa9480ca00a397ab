//! What control and data flow tell of one function, for its listing.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Analysis, Program, Splicing};
use crate::analysis::cfg::{Loop, NodeId, Step};
use crate::analysis::values::SystemCall;
use crate::flow::known::Focus;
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoopOutline {
    pub header: u64,
    /// Its instructions, inner loops included, by address.
    pub instructions: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Survey {
    /// By the address of each reachable call, tail call, indirect jump and trap that is resolved.
    pub destinations: BTreeMap<u64, Destination>,
    pub loops: Vec<LoopOutline>,
}

impl Program<'_> {
    /// Lifts the whole function, which costs several times as much as decoding it.
    pub fn survey(&self, function: &Function) -> Survey {
        let Some(analysis) = self.analyse(function, &Focus::default(), &Splicing::None) else {
            return Survey::default();
        };
        let located =
            |id: NodeId| Some((analysis.graph.nodes[id].address(), analysis.destination(id)?));
        Survey {
            destinations: analysis.graph.ids().filter_map(located).collect(),
            loops: analysis.loops.all.iter().map(|found| analysis.outline(found)).collect(),
        }
    }
}

impl Analysis {
    fn destination(&self, id: NodeId) -> Option<Destination> {
        let node = &self.graph.nodes[id];
        match (&node.step, node.instruction.flow) {
            (Step::Call(callee), _) => callee
                .address
                .map(Destination::Address)
                .or(callee.argument.map(Destination::Argument)),
            (Step::Trap, _) => match self.values.traces[id].system_call()? {
                SystemCall::Number(number) => Some(Destination::SystemCall(number)),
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

    fn outline(&self, found: &Loop) -> LoopOutline {
        let address = |&id: &NodeId| self.graph.nodes[id].address();
        let mut instructions: Vec<u64> = found.nodes.iter().map(address).collect();
        instructions.sort_unstable();
        instructions.dedup();
        LoopOutline { header: address(&found.headers[0]), instructions }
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
        data.sort_unstable_by_key(|range| (range.start, range.end));
        data.dedup();
        data
    }
}
