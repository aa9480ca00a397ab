//! A trip that only adds to a total. Where the addend comes from tells whether that is the work.

use super::account::Account;
use super::callee::CallKind;
use super::explain::{self, Judged};
use super::hollow::{self, Cause};
use super::instruction::{Effort, effort_of_effect};
use super::judge::Judge;
use super::markers::Marker;
use super::residue::addend;
use super::trip::{Doubt, Trip};
use crate::analysis::uses::{OpId, Role, Uses};
use crate::flow::NodeId;
use crate::machine::Class;
use crate::machine::ir::{Effect, Expr};

/// In a larger function, only the timed code is searched for what made the addend.
const LARGEST_SEARCH: usize = 1000;

pub(super) fn judge(judge: &Judge<'_>, whole: Trip<'_>, trip: Trip<'_>, node: NodeId) -> Judged {
    let (analysis, inside) = (trip.timeline.analysis, Account::new(trip));
    let everything = Vec::from_iter(analysis.graph.ids());
    let is_all_searched = everything.len() <= LARGEST_SEARCH;
    let uses = Uses::new(
        analysis,
        trip.program.abi,
        if is_all_searched { &everything } else { whole.scope },
    );
    let (mut ahead, mut is_plain, mut only_laps) = (Vec::new(), false, counts_laps(trip));
    let mut steps = Vec::new();
    for id in inside.timed().filter(|&id| inside.accumulates(id)) {
        let (op, Some(near)) = (&inside.uses.ops[id], addend(&inside.uses, id)) else { continue };
        let same =
            uses.ids().find(|&it| (uses.ops[it].node, uses.ops[it].index) == (op.node, op.index));
        let writers = same.and_then(|it| addend(&uses, it)).map_or(Vec::new(), |it| it.writers);
        let sources = uses.sources(writers, |_, role| role != Role::Address);
        let made = uses.ids().filter(|&it| sources[it] && is_arithmetic(trip, &uses, it));
        ahead.extend(made.map(|it| uses.ops[it].node));
        let value =
            analysis.values.traces[op.node].operand(&analysis.values.terms, op.index, near.operand);
        only_laps &= analysis.values.terms.as_constant(value) == Some(1);
        let is_tally = inside.uses.constant_step(id) == Some(1);
        steps.push(is_tally.then(|| trip.node(op.node).address()));
        // A constant may be a folded result. A step of 1 is an increment, unless it counts the laps.
        is_plain |= match analysis.values.terms.as_constant(value) {
            _ if near.writers.iter().any(|&writer| inside.is_data[writer]) => true,
            Some(step) => [1, u64::MAX, u32::MAX.into()].contains(&step) && !counts_laps(trip),
            None => is_all_searched,
        };
    }
    if only_laps {
        let check = hollow::verdict(
            judge,
            Cause::Deleted,
            "the work was deleted: a trip only counts its laps",
        );
        return Judged::new(check.note(trip.node(node).address(), "counts").path(trip.addresses()));
    }
    let is_loaded_afresh =
        is_plain && ahead.iter().all(|&it| !whole.is_timed[it]) && inside.is_data.contains(&true);
    // Only the source tells a benchmark's tally of its runs from a counter that it measures.
    if is_plain && trip.timeline.inventory.is_rust && steps.iter().all(Option::is_some) {
        let mut judged = explain::unclear(trip, Doubt::Tally, node);
        judged.clues.steps = steps.into_iter().flatten().collect();
        judged.clues.if_real = Some(explain::real(trip, node).check);
        return judged;
    }
    if (is_plain && ahead.is_empty()) || is_loaded_afresh {
        return explain::real(trip, node);
    }
    let addresses = Vec::from_iter(ahead.iter().map(|&it| trip.node(it).address()));
    let hoisted = hollow::verdict(
        judge,
        Cause::Hoisted,
        "the work was hoisted out of the timed loop: a trip only adds its result to a total",
    )
    .notes(addresses.iter().copied(), "runs once, outside the loop")
    .note(trip.node(node).address(), "adds the same value on every trip")
    .path(trip.addresses());
    let mut judged = explain::unclear(trip, Doubt::Accumulator, node);
    judged.clues.ahead = addresses;
    judged.clues.if_hollow = Some(hoisted).filter(|_| !ahead.is_empty());
    judged.clues.is_ahead_timed = ahead.iter().any(|&it| whole.is_timed[it]);
    judged
}

/// Whether it is more than a conversion, which set-up needs too.
fn is_arithmetic(trip: Trip<'_>, uses: &Uses<'_>, id: OpId) -> bool {
    let op = &uses.ops[id];
    let is = |class| trip.node(op.node).instruction.is(class);
    match op.effect {
        Some(
            effect @ Effect::Assign {
                value: Expr::Binary(..) | Expr::Lanewise { .. } | Expr::Scramble(_),
                ..
            },
        ) => effort_of_effect(effect) == Effort::Work,
        Some(_) => [Class::Sqrt, Class::Fma, Class::Divide, Class::Popcount].into_iter().any(is),
        None => {
            trip.timeline.markers[op.node].is_none()
                && matches!(trip.timeline.call(op.node), Some(CallKind::Work | CallKind::Maths))
        }
    }
}

/// Whether only a signal or a clock ends the loop, so that it must count how far it got.
fn counts_laps(trip: Trip<'_>) -> bool {
    let is_endless = trip
        .scope
        .iter()
        .all(|&id| trip.node(id).successors.iter().all(|it| trip.scope.contains(it)));
    is_endless
        || !trip.timeline.marked(Marker::Alarm).is_empty()
        || trip.scope.iter().any(|&id| trip.timeline.clocks[id].is_some())
}
