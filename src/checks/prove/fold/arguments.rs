//! What a call is given. Machine code does not say, but a compiler makes no useless write: what is
//! written and has no other use is an argument.

use std::cell::{OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

use super::returns::{first_use, writes};
use crate::analysis::cfg::{Node, Step};
use crate::analysis::values::{CallTrace, Location, Value};
use crate::checks::prove::case::Case;
use crate::flow::{Digraph, NodeId};
use crate::machine::ir::{Effect, Reg};

#[derive(Default)]
pub(super) struct Arguments {
    /// The places that the function loads from, other than by a pop, which may only tidy the stack.
    loaded: OnceCell<FxHashSet<Location>>,
    registers: RefCell<FxHashMap<(NodeId, Reg), bool>>,
}

impl Arguments {
    /// The values in its argument registers, and the pointers that may be passed on the stack.
    pub fn all(&self, case: &Case<'_>, call: &CallTrace) -> Vec<Value> {
        let is_spill = |at| self.loaded.get_or_init(|| loaded_places(case)).contains(at);
        let stacked = call.stacked.iter().filter(|(at, _)| !is_spill(at));
        call.arguments.iter().copied().chain(stacked.map(|&(_, value)| value)).collect()
    }

    /// Whether `reg` is surely an argument of the call at `node`, one of the `sites`.
    pub fn is_in(&self, case: &Case<'_>, sites: &[bool], node: NodeId, reg: Reg) -> bool {
        let is_argument = || {
            let nodes = &case.graph.nodes;
            let sets = |id: NodeId| writes(&nodes[id], reg) || is_call(&nodes[id]);
            let before = case.graph.reaching([node], |_, to| to == node || !sets(to));
            let is_last = |id: NodeId| {
                sets(id)
                    && nodes[id].successors.iter().any(|&to| to == node || before[to] && !sets(to))
            };
            let mut writers = case.graph.ids().filter(|&id| is_last(id));
            // One write is not enough: it may be for a barrier, or wipe a stack canary.
            writers.all(|id| !is_call(&nodes[id]) && serves_only(case, sites, id, reg))
        };
        *self.registers.borrow_mut().entry((node, reg)).or_insert_with(is_argument)
    }
}

fn is_call(node: &Node) -> bool {
    matches!(node.step, Step::Call(_) | Step::Trap)
}

/// Whether nothing but a site can have a use for what `writer` puts in `reg`.
fn serves_only(case: &Case<'_>, sites: &[bool], writer: NodeId, reg: Reg) -> bool {
    let (abi, nodes) = (case.program.abi, &case.graph.nodes);
    let is_result = abi.results.contains(&reg) || reg.as_vector().is_some();
    let mut seen = FxHashSet::default();
    let mut pending = nodes[writer].successors.to_vec();
    while let Some(id) = pending.pop() {
        match first_use(&nodes[id], reg) {
            Some(true) => return false,
            Some(false) => {}
            None if sites[id] || !seen.insert(id) => {}
            // A callee that is followed may be given an argument that it ignores, and the reverse.
            None if is_call(&nodes[id]) || matches!(nodes[id].step, Step::Enter(_)) => {
                return false;
            }
            None if is_result && matches!(nodes[id].step, Step::Exit | Step::Leave) => {
                return false;
            }
            None => pending.extend(&nodes[id].successors),
        }
    }
    // A `div` or a `mul` writes a second register whether or not that is wanted.
    let mut outputs = nodes[writer].effects().iter().filter_map(Effect::output);
    outputs.all(|other| other == reg || !other.is_general())
}

fn loaded_places(case: &Case<'_>) -> FxHashSet<Location> {
    let is_no_pop = |&id: &NodeId| !writes(&case.graph.nodes[id], case.program.abi.stack_pointer);
    let loads = case.loads(&Vec::from_iter(case.graph.ids().filter(is_no_pop)));
    loads.iter().map(|load| case.terms.locate(load.address)).collect()
}
