//! Says what became of a hollow loop's work, as far as the code around the loop tells.

use super::account::Account;
use super::callee::CallKind;
use super::explain::{self, Judged, KEY};
use super::instruction::{Effort, effort_of_effect};
use super::judge::Judge;
use super::trip::{Doubt, Trip};
use crate::analysis::TimedRegion;
use crate::analysis::uses::OpId;
use crate::base::verdict::{Check, Verdict};
use crate::flow::NodeId;
use crate::machine::Class;
use crate::machine::ir::Effect;

/// More code than this around a loop is not searched for its work.
const LARGEST_SEARCH: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Deleted,
    Folded,
    Hoisted,
}

/// `whole` is all that is timed, and `trip` the idle loop in it.
pub(super) fn with_loop(judge: &Judge<'_>, whole: Trip<'_>, trip: Trip<'_>) -> Judged {
    let everything: Vec<NodeId> = whole.timeline.analysis.graph.ids().collect();
    // Where the graph ends after one round, the constants for the next would seem to be unread.
    let widest = if judge.harness.profile().samples_in_rounds { whole.scope } else { &everything };
    let scope = [widest, whole.scope].into_iter().find(|nodes| nodes.len() <= LARGEST_SEARCH);
    let around = Account::new(Trip { scope: scope.unwrap_or(trip.scope), ..whole });
    let inside = Account::new(trip);
    let (hoisted, constants) = (hoisted(whole, &around, trip.scope), constants(trip, &around));
    let is_handed_on = |&id: &OpId| inside.uses.ops[id].is_store() && !inside.steers[id];
    let stores: Vec<NodeId> =
        inside.timed().filter(is_handed_on).map(|id| inside.uses.ops[id].node).collect();
    // In a register, the barrier takes the user's own counter without a trace.
    let climbing =
        inside.counters().find(|&id| inside.climbs(id) && !inside.is_stepped_pointer(id));
    if let Some(counter) = climbing.filter(|_| judge.harness.profile().counts_down)
        && [&hoisted, &constants, &stores].iter().all(|nodes| nodes.is_empty())
    {
        return explain::unclear(trip, Doubt::Counter, inside.uses.ops[counter].node);
    }
    let is_body = |&id: &NodeId| trip.timeline.call(id) == Some(CallKind::Hollow);
    let bodies = Vec::from_iter(trip.timed().filter(is_body));
    let (cause, message) = match () {
        _ if !bodies.is_empty() => (
            Cause::Deleted,
            "the work was deleted: a trip only calls a function that hides its inputs and computes nothing",
        ),
        _ if !hoisted.is_empty() => (Cause::Hoisted, "the work was hoisted out of the timed loop"),
        _ if !constants.is_empty() => (
            Cause::Folded,
            "the work was folded or deleted: a trip only counts and hands on a constant",
        ),
        _ if !stores.is_empty() => (
            Cause::Folded,
            "the work was deleted or done ahead: a trip only counts and stores an unchanging value",
        ),
        _ => (Cause::Deleted, "the work was deleted or done ahead: a trip only counts"),
    };
    let counters: Vec<NodeId> = inside.counters().map(|id| inside.uses.ops[id].node).collect();
    let at = |nodes: &[NodeId]| nodes.iter().map(|&id| trip.node(id).address()).collect::<Vec<_>>();
    let constants: Vec<NodeId> =
        constants.into_iter().filter(|id| cause == Cause::Folded && !stores.contains(id)).collect();
    let check = verdict(judge, cause, message)
        .notes(at(&hoisted), "runs once, outside the loop")
        .notes(at(&bodies), "computes nothing")
        .notes(at(&constants), "a constant")
        .notes(at(&stores), "the same value on every trip")
        .notes(at(&counters), "counts");
    Judged::new(check.path(trip.addresses())).with_ahead(at(&hoisted))
}

pub(super) fn without_loop(judge: &Judge<'_>, whole: Trip<'_>, region: &TimedRegion) -> Judged {
    let graph = &whole.timeline.analysis.graph;
    let is_small = whole.scope.len() <= LARGEST_SEARCH && whole.bookkeeping.batches.is_none();
    let once = if is_small { hoisted(whole, &Account::new(whole), &[]) } else { Vec::new() };
    let message = match once.is_empty() {
        true => "the timed loop was deleted: no work is done while the timer runs",
        false => "the timed loop was deleted: what is left runs once, whatever the iteration count",
    };
    let inside = region.nodes.iter().chain([&region.start]);
    let stops = inside.flat_map(|&id| &graph.nodes[id].successors);
    let stops =
        stops.filter(|&&id| whole.timeline.markers[id].is_some() && !region.nodes.contains(&id));
    let check = verdict(judge, Cause::Deleted, message)
        .note(whole.node(region.start).address(), "the timer starts")
        .notes(once.iter().map(|&id| whole.node(id).address()), "runs once")
        .notes(stops.map(|&id| whole.node(id).address()), "the timer stops");
    Judged::new(check.path([vec![whole.node(region.start).address()], whole.addresses()].concat()))
        .with_ahead(once.iter().map(|&id| whole.node(id).address()).collect())
}

pub(super) fn verdict(judge: &Judge<'_>, cause: Cause, message: &str) -> Check {
    Check::new(KEY, Verdict::Fail, message)
        .help(judge.harness.advice(cause, judge.inventory.is_rust))
}

/// The timed nodes outside `idle_loop` that compute or call something for the benchmark.
fn hoisted(whole: Trip<'_>, account: &Account<'_>, idle_loop: &[NodeId]) -> Vec<NodeId> {
    let is_work = |&id: &OpId| {
        let op = &account.uses.ops[id];
        let node = whole.node(op.node);
        let is_fence = node.instruction.is(Class::Atomic);
        let is_harness = account.is_time[id] || account.steers[id] || is_fence;
        let works = match op.effect {
            Some(effect) => effort_of_effect(effect) == Effort::Work,
            None => whole.timeline.call(op.node).is_some_and(CallKind::does_something),
        };
        let may_be_batching = whole.bookkeeping.batches.is_some()
            && (op.effect.is_none() || !account.reaches_store(id));
        works && !is_harness && !may_be_batching && idle_loop.binary_search(&op.node).is_err()
    };
    let mut nodes: Vec<NodeId> =
        account.timed().filter(is_work).map(|id| account.uses.ops[id].node).collect();
    nodes.dedup();
    nodes
}

/// The nodes that make a constant which the loop stores, or which nothing but a barrier can want.
fn constants(trip: Trip<'_>, account: &Account<'_>) -> Vec<NodeId> {
    let (uses, values) = (&account.uses, &trip.timeline.analysis.values);
    let is_stored_in_loop =
        |id: OpId| uses.ops[id].is_store() && trip.scope.contains(&uses.ops[id].node);
    let is_after_loop = |id: OpId| {
        trip.scope.first() < Some(&uses.ops[id].node) && !trip.scope.contains(&uses.ops[id].node)
    };
    // A later call may seem to take any register as an argument.
    let is_unread = |id: OpId| {
        let is_later_call = |user: OpId| uses.ops[user].effect.is_none() && is_after_loop(user);
        !is_after_loop(id) && uses.users[id].iter().all(|user| is_later_call(user.0))
    };
    let is_wanted = |id: OpId| {
        uses.users[id].iter().any(|user| is_stored_in_loop(user.0))
            || (trip.bookkeeping.batches.is_none() && is_unread(id))
    };
    let value = |id: OpId| {
        let (op, trace) = (&uses.ops[id], &values.traces[uses.ops[id].node]);
        match *op.effect? {
            Effect::Store { value, .. } if is_stored_in_loop(id) => {
                Some(trace.operand(&values.terms, op.index, value))
            }
            Effect::Assign { to, .. } | Effect::Load { to, .. } => {
                let is_named = !to.place.reg.is_temp()
                    && to.place.reg.as_vector().is_none_or(|(_, word)| word == 0);
                trace.written(op.index).filter(|_| is_named && is_wanted(id))
            }
            _ => None,
        }
    };
    let is_constant = |&id: &OpId| {
        !account.steers[id]
            && value(id).is_some_and(|value| values.terms.as_constant(value).is_some())
    };
    let mut nodes: Vec<NodeId> =
        uses.ids().filter(is_constant).map(|id| uses.ops[id].node).collect();
    nodes.dedup();
    nodes
}
