//! The checks that the language puts before an index or a division. They outlive what they guard.

use crate::analysis::uses::{OpId, Role};
use crate::checks::audit::account::Account;
use crate::checks::audit::instruction::{Effort, effort_of, effort_of_effect};
use crate::checks::audit::naming::outline_holds;
use crate::checks::audit::trip::Trip;
use crate::flow::{Digraph, NodeId};
use crate::machine::Class;
use crate::machine::ir::{BinaryOp, Effect, Expr};

/// Parts of the paths that the language's own checks call. An `assert!` or an `unwrap` is not among
/// them, since a benchmark may use its result that way.
const CHECKS: &[&str] = &[
    "core::panicking::panic_bounds_check",
    "core::panicking::panic_const::",
    "core::slice::index::slice_",
    "std_detect::detect::cache::detect_and_initialize",
];
const DIVISION_CHECKS: &[&str] = &["panic_const_div_", "panic_const_rem_"];
/// How many instructions prepare the call of a failed check, at most.
const LONGEST_PREPARATION: usize = 12;

pub(super) fn calls_a_check(trip: Trip<'_>, id: NodeId) -> bool {
    calls(trip, id, CHECKS)
}

pub(super) fn checks_a_division(trip: Trip<'_>, id: NodeId) -> bool {
    calls(trip, id, DIVISION_CHECKS)
}

fn calls(trip: Trip<'_>, id: NodeId, parts: &[&str]) -> bool {
    let mut paths = trip.node(id).step.callee().into_iter().flat_map(|it| &it.names);
    paths.any(|name| parts.iter().any(|part| outline_holds(name, part)))
}

/// The nodes from `start` to the call of a check, if no branch or other call comes first.
pub(super) fn way_to_check(trip: Trip<'_>, start: NodeId) -> Option<Vec<NodeId>> {
    let next = |&id: &NodeId| match trip.timeline.graph().successors(id) {
        &[next] if trip.node(id).step.callee().is_none() => Some(next),
        _ => None,
    };
    let way = Vec::from_iter(std::iter::successors(Some(start), next).take(LONGEST_PREPARATION));
    calls_a_check(trip, *way.last()?).then_some(way)
}

impl Account<'_> {
    /// The language's own checks, with the little that is computed for them. Empty if what they
    /// check is handed on, as by a benchmark of slicing.
    pub(super) fn checks(&self) -> Vec<OpId> {
        let (trip, uses) = (self.trip, &self.uses);
        let ways = |id: OpId| {
            let successors = trip.node(uses.ops[id].node).successors.iter();
            successors.filter_map(move |&next| way_to_check(trip, next))
        };
        let tests =
            Vec::from_iter(self.timed().filter(|&id| self.is_branch(id) && ways(id).count() > 0));
        let feeds = uses.sources(tests.iter().copied(), |_, role| role != Role::Address);
        let checked = uses.results(uses.ids().filter(|&id| feeds[id] && self.is_data[id]));
        // A value that is stored twice on its way to a check is only hidden twice.
        let is_handed_on = |id: OpId| checked[id] && uses.ops[id].is_store() && !feeds[id];
        if self.timed().any(is_handed_on) {
            return Vec::new();
        }
        let is_slight = |id: OpId| {
            let instruction = &trip.node(uses.ops[id].node).instruction;
            let is_logic =
                matches!(self.expression(id), Some(Expr::Binary(BinaryOp::Or | BinaryOp::Xor, ..)));
            match uses.ops[id].effect {
                _ if [Class::Vector, Class::Float].iter().any(|&it| instruction.is(it)) => false,
                Some(Effect::Load { .. }) => {
                    !self.is_element(id)
                        && (!self.uses.address_is(id, &self.varies) || self.steps_through_batch(id))
                }
                Some(effect) => {
                    !self.is_recurrence[id] && (is_logic || effort_of_effect(effect) < Effort::Work)
                }
                None => true,
            }
        };
        let failing = Vec::from_iter(tests.iter().flat_map(|&id| ways(id)).flatten());
        // An instruction may be there for its flags alone.
        let feeding =
            Vec::from_iter(uses.ids().filter(|&id| feeds[id]).map(|id| uses.ops[id].node));
        let is_check = |&id: &OpId| {
            let op = &uses.ops[id];
            let is_by_product =
                feeding.contains(&op.node) && uses.users[id].is_empty() && !op.is_store();
            ((feeds[id] || is_by_product) && is_slight(id)) || failing.contains(&op.node)
        };
        self.timed().filter(is_check).collect()
    }

    /// If all that a trip computes goes into its branches, and those that give up fail only the
    /// language's checks: each such branch, with a call that it leads to.
    pub(super) fn only_tests(&self) -> Option<Vec<(NodeId, NodeId)>> {
        let (trip, uses, graph) = (self.trip, &self.uses, self.trip.timeline.graph());
        let feeds = uses.sources(self.timed().filter(|&id| self.is_branch(id)), |_, _| true);
        let is_idle = |id: OpId| {
            let op = &uses.ops[id];
            let is_fed = |it: OpId| feeds[it] && uses.ops[it].node == op.node;
            let is_counter = || uses.constant_step(id).is_some();
            match op.effect {
                None => {
                    effort_of(&trip.node(op.node).instruction) < Effort::Work
                        || uses.ids().any(is_fed)
                }
                Some(Effect::Load { .. }) => !uses.is_chased(id) && feeds[id],
                Some(Effect::Store { .. }) => {
                    op.span.is_some_and(|span| span.is_on_stack())
                        && !self.is_by_pointer(id)
                        && (feeds[id] || !(self.is_data[id] || self.varies[id]))
                }
                Some(Effect::SetFlags { .. }) => true,
                // What comes round again may be a result, kept for after the loop.
                Some(_) if self.is_recurrence[id] => is_counter(),
                Some(effect @ Effect::Assign { .. }) => {
                    uses.ids().any(is_fed)
                        || self.addresses[id]
                        || self.makes_address(id)
                        || effort_of_effect(effect) == Effort::Move
                }
                Some(_) => false,
            }
        };
        let is_ordered = |id: NodeId| {
            [Class::Atomic, Class::Ordered].iter().any(|&it| trip.node(id).instruction.is(it))
        };
        (self.timed().all(is_idle) && !trip.timed().any(is_ordered)).then_some(())?;
        let mut tests = Vec::new();
        for test in trip.timed() {
            let gives_up = |&id: &NodeId| !trip.is_timed[id] && trip.timeline.markers[id].is_none();
            for next in graph.successors(test).iter().copied().filter(gives_up) {
                let reached =
                    graph.reached_from([next], |from, _| trip.node(from).step.callee().is_none());
                let ends =
                    graph.ids().filter(|&id| reached[id] && trip.node(id).step.callee().is_some());
                tests.extend(ends.map(|call| (test, call)));
            }
        }
        tests.iter().all(|it| calls_a_check(trip, it.1)).then_some(tests)
    }
}
