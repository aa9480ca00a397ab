//! What Rust code keeps when a result is dropped: the checks that guarded the work, the index that
//! chose its input, and the state of its generator.
//!
//! Rust's barriers take their value in memory, so a trip shows all that it hands on. One that hands
//! on nothing which these give has no use for them.

use super::account::Account;
use super::callee::callee_of;
use super::explain::{self, Judged};
use super::hollow::{self, Cause};
use super::instruction::{Effort, effort_of_effect};
use super::judge::Judge;
use super::naming::outline;
use super::residue::addend;
use super::trip::{Activity, Doubt, Trip};
use crate::analysis::cfg::Step;
use crate::analysis::uses::{Op, OpId, Role};
use crate::flow::{Digraph, NodeId};
use crate::machine::Class;
use crate::machine::ir::{BinaryOp, Effect, Expr, Operand};

/// Parts of the paths that the language's own checks call. An `assert!` or an `unwrap` is not among
/// them, since a benchmark may use its result that way.
const CHECKS: &[&str] = &[
    "core::panicking::panic_bounds_check",
    "core::panicking::panic_const::",
    "core::slice::index::slice_",
    "std_detect::detect::cache::detect_and_initialize",
];
/// A larger trip is more than scaffolding.
const LARGEST_TRIP: usize = 64;
/// How many instructions prepare the call of a failed check, at most.
const LONGEST_PREPARATION: usize = 12;
/// No count or duration steps by this much, but the state of a generator does.
const WIDE_STEP: u64 = 1 << 40;

/// The verdict on a trip that is nothing but scaffolding. `activity` is what it is without this rule.
pub(super) fn judge(judge: &Judge<'_>, trip: Trip<'_>, activity: Activity) -> Option<Judged> {
    let is_plain = |id: NodeId| trip.of_call(id) == Activity::Nothing || calls_a_check(trip, id);
    (trip.timeline.is_rust && trip.scope.len() <= LARGEST_TRIP && trip.timed().all(is_plain))
        .then_some(activity.node()?)?;
    let account = Account::new(trip);
    let (checks, index, states) = (account.checks(), account.index(), account.generators());
    let found = [&checks, &index, &states].into_iter().flatten();
    let found = Vec::from_iter(found.map(|&id| (id, account.uses.ops[id].node)));
    // An instruction also has operations that form its address, and that pass control on.
    let is_part = |(id, op): (OpId, &Op<'_>)| {
        let is_incidental = op.effect.is_none()
            || account.addresses[id]
                && op.effect.and_then(Effect::output).is_some_and(|reg| reg.is_temp());
        found.iter().any(|&(it, node)| it == id || (node == op.node && is_incidental))
    };
    let is_scaffolding = Vec::from_iter(account.uses.ops.iter().enumerate().map(is_part));
    (is_scaffolding.contains(&true)
        && account.activity_without(&is_scaffolding) == Activity::Nothing)
        .then_some(())?;

    let nodes = |ops: &[OpId], test: &dyn Fn(OpId) -> bool| {
        let mut nodes =
            Vec::from_iter(ops.iter().filter(|&&id| test(id)).map(|&id| account.uses.ops[id].node));
        nodes.dedup();
        nodes
    };
    let at = |nodes: &[NodeId]| Vec::from_iter(nodes.iter().map(|&id| trip.node(id).address()));
    let tests = nodes(&checks, &|id| account.is_branch(id));
    let steps = nodes(&index, &|id| account.steps(id));
    let draws = nodes(&states, &|id| account.steps(id));
    let parts = [
        (&steps, "steps an index"),
        (&draws, "steps a generator"),
        (&tests, "makes the checks that guarded it"),
    ];
    let parts = Vec::from_iter(parts.iter().filter(|it| !it.0.is_empty()).map(|it| it.1));
    let message = format!("the work was deleted: a trip only {}", parts.join(" and "));
    let hollow = hollow::verdict(judge, Cause::Deleted, &message)
        .notes(at(&steps), "nothing is looked up with this")
        .notes(at(&draws), "nothing is drawn from this")
        .notes(at(&tests), "guards nothing")
        .path(trip.addresses());
    let Some(&step) = steps.first() else { return Some(Judged::new(hollow)) };
    // Only the source tells an index from a benchmark of a counter.
    let mut judged = explain::unclear(trip, Doubt::Index, step);
    judged.clues.steps = at(&steps);
    judged.clues.if_real = Some(explain::real(trip, step).check);
    let wraps = index.iter().any(|&id| account.wraps(id));
    judged.clues.if_hollow = (wraps || !tests.is_empty()).then_some(hollow);
    Some(judged)
}

fn calls_a_check(trip: Trip<'_>, id: NodeId) -> bool {
    let mut paths = callee_of(trip.node(id)).into_iter().flat_map(|it| &it.names);
    paths.any(|name| CHECKS.iter().any(|check| outline(name).contains(check)))
}

/// The nodes from `start` to the call of a check, if no branch or other call comes first.
fn way_to_check(trip: Trip<'_>, start: NodeId) -> Option<Vec<NodeId>> {
    let next = |&id: &NodeId| match trip.timeline.graph().successors(id) {
        &[next] if callee_of(trip.node(id)).is_none() => Some(next),
        _ => None,
    };
    let way = Vec::from_iter(std::iter::successors(Some(start), next).take(LONGEST_PREPARATION));
    calls_a_check(trip, *way.last()?).then_some(way)
}

impl Account<'_> {
    fn is_branch(&self, id: OpId) -> bool {
        let op = &self.uses.ops[id];
        op.effect.is_none() && matches!(self.trip.node(op.node).step, Step::Branch)
    }

    fn expression(&self, id: OpId) -> Option<&Expr> {
        match self.uses.ops[id].effect? {
            Effect::Assign { value, .. } => Some(value),
            _ => None,
        }
    }

    fn steps(&self, id: OpId) -> bool {
        use BinaryOp::{Add, Sub};
        self.is_recurrence[id] && matches!(self.expression(id), Some(Expr::Binary(Add | Sub, ..)))
    }

    /// Whether it can bring an index back to the start of its array.
    fn wraps(&self, id: OpId) -> bool {
        let varying = self.uses.ops[id].inputs.iter().filter(|it| self.varies[it.0]);
        match self.expression(id) {
            Some(Expr::Binary(BinaryOp::And, ..)) => {
                let mut registers = varying.map(|it| self.uses.ops[it.0].effect?.output());
                registers.next().is_some_and(|first| registers.all(|it| it == first))
            }
            Some(Expr::Copy(Operand::Place(from))) => from.size <= 2,
            Some(Expr::Select { .. }) => true,
            _ => false,
        }
    }

    /// The language's own checks, with the little that is computed for them. Empty if what they
    /// check is handed on, as by a benchmark of slicing.
    fn checks(&self) -> Vec<OpId> {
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
                        && (!self.address_is(id, &self.varies) || self.steps_through_batch(id))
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

    /// The operations that take a variable round from `step` to itself, with its loads and stores.
    /// `None` if a barrier, an access or a test other than a check takes it.
    fn idle_variable(&self, step: OpId) -> Option<Vec<OpId>> {
        let uses = &self.uses;
        let (after, before) =
            (uses.results([step]), uses.sources([step], |_, role| role != Role::Address));
        let ops = Vec::from_iter(self.timed().filter(|&id| after[id]));
        let store = ops.iter().find(|&&id| uses.ops[id].is_store());
        let home = store.and_then(|&id| {
            uses.ops[id].span.filter(|span| !span.is_on_stack() || self.is_by_pointer(id))
        });
        let is_checked = |id: OpId| {
            let mut successors = self.trip.node(uses.ops[id].node).successors.iter();
            successors.any(|&next| way_to_check(self.trip, next).is_some())
        };
        let is_idle = |&id: &OpId| match uses.ops[id].effect {
            _ if uses.users[id].iter().any(|it| it.1 == Role::Address) => false,
            Some(Effect::Load { .. } | Effect::Store { .. }) => {
                uses.ops[id].span.zip(home).is_some_and(|(span, home)| span.at == home.at)
                    && !self.address_is(id, &self.varies)
            }
            Some(Effect::SetFlags { .. }) => true,
            Some(effect) => before[id] || effort_of_effect(effect) == Effort::Move,
            None => self.is_branch(id) && is_checked(id),
        };
        let is_atomic =
            |&id: &OpId| self.trip.node(uses.ops[id].node).instruction.is(Class::Atomic);
        (ops.iter().all(is_idle) && !ops.iter().any(is_atomic)).then_some(())?;
        // With it go the loads of its limit, and of the pointer to it.
        let is_fetch = |id: OpId| {
            before[id]
                && !after[id]
                && uses.ops[id].is_load()
                && !self.is_element(id)
                && !self.address_is(id, &self.varies)
        };
        Some(self.timed().filter(|&id| after[id] || is_fetch(id)).collect())
    }

    /// The variables that only go up by one, and perhaps wrap.
    fn index(&self) -> Vec<OpId> {
        let is_index = |step: OpId| {
            let only_steps = |&id: &OpId| match self.uses.ops[id].effect {
                Some(effect @ Effect::Assign { .. }) => {
                    id == step || self.wraps(id) || effort_of_effect(effect) == Effort::Move
                }
                _ => true,
            };
            self.idle_variable(step).filter(|ops| ops.iter().all(only_steps))
        };
        let steps = self.timed().filter(|&id| {
            self.steps(id) && self.uses.constant_step(id) == Some(1) && !self.trip.has_inner_loop()
        });
        steps.filter_map(is_index).flatten().collect()
    }

    /// The totals that only go up by a wide constant.
    fn generators(&self) -> Vec<OpId> {
        let values = &self.trip.timeline.analysis.values;
        let is_wide = |&id: &OpId| {
            let op = &self.uses.ops[id];
            let step = addend(&self.uses, id).and_then(|it| {
                let value = values.traces[op.node].operand(&values.terms, op.index, it.operand);
                let is_fixed = !it.writers.iter().any(|&writer| self.is_data[writer]);
                values.terms.as_constant(value).filter(|_| is_fixed)
            });
            step.is_some_and(|step| (step as i64).unsigned_abs() >= WIDE_STEP)
        };
        let steps = self.timed().filter(|&id| self.steps(id) && self.accumulates(id));
        steps.filter(is_wide).filter_map(|id| self.idle_variable(id)).flatten().collect()
    }
}
