//! What Rust code keeps when a result is dropped: the checks that guarded the work, the index that
//! chose its input, and the state of its generator.
//!
//! Rust's barriers take their value in memory, so a trip shows all that it hands on. One that hands
//! on nothing which these give has no use for them.

mod checks;
mod variables;

use super::account::Account;
use super::explain::{self, Judged};
use super::hollow::{self, Cause};
use super::judge::Judge;
use super::trip::{Activity, Doubt, Trip};
use crate::analysis::cfg::Step;
use crate::analysis::uses::{Op, OpId};
use crate::flow::NodeId;
use crate::machine::Class;
use crate::machine::ir::{Effect, Expr};
use checks::{calls_a_check, checks_a_division};

/// A larger trip is more than scaffolding.
const LARGEST_TRIP: usize = 128;

/// The verdict on a trip that is nothing but scaffolding. `activity` is what it is without this rule.
pub(super) fn judge(judge: &Judge<'_>, trip: Trip<'_>, activity: Activity) -> Option<Judged> {
    let is_plain = |id: NodeId| trip.of_call(id) == Activity::Nothing || calls_a_check(trip, id);
    (trip.timeline.inventory.is_rust
        && trip.scope.len() <= LARGEST_TRIP
        && trip.timed().all(is_plain))
    .then_some(activity.node()?)?;
    let account = Account::new(trip);
    of_parts(judge, &account).or_else(|| of_checks_alone(judge, &account)).or_else(|| {
        // A loop that is written by hand may give its last state to a barrier after it.
        let is_closure =
            judge.harness.profile().is_generic && matches!(activity, Activity::Work(_));
        let step = account.only_steps_state().filter(|_| is_closure)?;
        Some(explain::unclear(trip, Doubt::State, account.uses.ops[step].node))
    })
}

/// A trip that serves only the language's checks, however much it computes for them.
fn of_checks_alone(judge: &Judge<'_>, account: &Account<'_>) -> Option<Judged> {
    let trip = account.trip;
    let tests = account.only_tests()?;
    let divides = trip.timed().any(|id| trip.node(id).instruction.is(Class::Divide));
    let Some(&(test, _)) = tests.iter().find(|it| !divides && checks_a_division(trip, it.1)) else {
        return Some(explain::unclear(trip, Doubt::Checks, tests.first()?.0));
    };
    let message =
        "the work was deleted: a trip checks a division, but makes none and hands nothing on";
    let hollow = hollow::verdict(judge, Cause::Deleted, message);
    Some(Judged::new(
        hollow.note(trip.node(test).address(), "guards nothing").path(trip.addresses()),
    ))
}

/// A trip whose every part is known for scaffolding, or is no work.
fn of_parts(judge: &Judge<'_>, account: &Account<'_>) -> Option<Judged> {
    let trip = account.trip;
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
    is_scaffolding.contains(&true).then_some(())?;
    // A closure finds its index through pointers, which may also be all that is left of a fetch.
    let is_all = match account.activity_without(&is_scaffolding) {
        Activity::Nothing => true,
        Activity::Unclear(Doubt::Read, _) if !index.is_empty() => false,
        _ => return None,
    };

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
    judged.clues.if_hollow = (is_all && (wraps || !tests.is_empty())).then_some(hollow);
    Some(judged)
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
}
