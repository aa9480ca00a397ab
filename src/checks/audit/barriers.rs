//! A small callee that only hands values to barriers. It is what is left of a benchmark's body that
//! the compiler did not inline into the timed loop.

use super::account::Account;
use super::callee::CallKind;
use super::harness::{Harness, Timed};
use super::instruction::{Effort, effort_of};
use super::inventory::Inventory;
use super::judge::Judge;
use super::scaffolding;
use super::timeline::Timeline;
use super::trip::Activity;
use crate::analysis::cfg::{Callee, Node};
use crate::analysis::uses::OpId;
use crate::image::Function;
use crate::machine::ir::{Effect, Flow};
use crate::machine::{Class, Lifted};

/// In bytes.
const LARGEST_BODY: u64 = 256;

/// What the function at `start` amounts to, if it stores only in its own frame and does no work.
pub(super) fn kind_of_body(inventory: &Inventory<'_>, start: u64) -> Option<CallKind> {
    let program = inventory.program;
    let function = &program.image.function_from(start).filter(|it| is_slight(inventory, it))?;
    let analysis = program.analyse_alone(function)?;
    // Its callees are judged in turn, and none that cannot return leads back here.
    let may_return = |it: &Callee| it.address.is_none_or(|it| program.code.may_return(it));
    let comes_back = |node: &Node| node.step.callee().is_some_and(may_return);
    let is_plain = analysis.loops.all.is_empty() && analysis.obstacles.is_empty();
    (is_plain && !analysis.graph.nodes.iter().any(comes_back)).then_some(())?;

    let timeline = Timeline::new(&analysis, inventory);
    let judge = Judge { inventory, program, harness: &Timed::Repeatedly, function };
    let region = Timed::Repeatedly.regions(&timeline).pop()?;
    let trip = judge.whole(&timeline, &region);
    let account = Account::new(trip);
    let mut spans = account.stores().filter_map(|id| account.uses.ops[id].span).peekable();
    (spans.peek().is_some() && spans.all(|span| span.is_on_stack())).then_some(())?;
    let looks_up = |id: OpId| {
        let is_far = account.uses.ops[id].span.is_some_and(|span| !span.is_on_stack());
        is_far && account.uses.address_is(id, &account.is_hidden) && !account.steers[id]
    };
    (!account.timed().any(looks_up)).then_some(())?;
    let activity = trip.activity();
    let scaffolding = scaffolding::judge(&judge, trip, activity);
    match activity {
        _ if scaffolding.as_ref().is_some_and(|it| it.is_hollow()) => Some(CallKind::Hollow),
        // Unoptimised C keeps every variable in its frame.
        Activity::Nothing if inventory.is_rust => Some(CallKind::Hollow),
        Activity::Work(_) if scaffolding.is_none() => None,
        _ => Some(CallKind::Idle),
    }
}

/// A quick test that spares most callees their analysis.
fn is_slight(inventory: &Inventory<'_>, function: &Function) -> bool {
    let (code, range) = (&inventory.program.code, &function.range);
    let is_light = |it: &Lifted| effort_of(it) < Effort::Work || matches!(it.flow, Flow::Stop);
    let stores = |it: &Lifted| {
        !it.is(Class::Stack) && it.effects.iter().any(|it| matches!(it, Effect::Store { .. }))
    };
    let lifted = || code.sweep(range.clone(), &[]).map(|it| it.ok()?.lift());
    range.end - range.start <= LARGEST_BODY
        && inventory.markers.of_function(range.start).is_none()
        && lifted().all(|it| it.as_ref().is_some_and(is_light))
        && lifted().flatten().any(|it| stores(&it))
        && code.may_return(range.start)
}
