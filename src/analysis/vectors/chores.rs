//! Tells a loop's work from its chores: counting, testing the count, and working out addresses.

use std::rc::Rc;

use super::LoopBody;
use super::filling::Found;
use crate::flow::NodeId;
use crate::machine::Class;
use crate::machine::ir::{BinaryOp, Effect, Expr, Flow, Operand, Reg, RegSet};

/// Whether it does nothing but copy or fill, for a number of trips that the data has no say in.
pub(super) fn only_copies(body: &LoopBody, effects: &[Rc<[Effect]>], found: &[Found]) -> bool {
    let tested = |at: NodeId| match body.members[at].instruction.lift().map(|it| it.flow) {
        Some(Flow::Branch { condition, .. }) => RegSet::from_iter([condition.subject().reg]),
        _ => RegSet::default(),
    };
    let tests = feeders(body, effects, false, tested);
    let addresses = feeders(body, effects, true, |_| RegSet::default());
    (0..effects.len()).all(|at| match tests[at] {
        true => !found[at].loads,
        false => addresses[at] || is_transport(body, at, &effects[at]),
    })
}

pub(super) fn only_hands_over(body: &LoopBody, effects: &[Rc<[Effect]>], found: &[Found]) -> bool {
    let floats = (0..8).map(|register| Reg::vector(register, 0));
    let arguments: RegSet = body.abi.arguments.iter().copied().chain(floats).collect();
    let passed = |at: NodeId| body.members[at].call.map(|_| arguments).unwrap_or_default();
    let feeders = feeders(body, effects, true, passed);
    found.iter().zip(feeders).all(|(found, feeds)| feeds || !found.loads)
}

/// Whether it only moves data, makes a constant or steps a count that is for use after the loop.
fn is_transport(body: &LoopBody, at: NodeId, effects: &[Effect]) -> bool {
    let instruction = &body.members[at].instruction;
    let accesses =
        |effect: &Effect| !matches!(effect, Effect::Assign { .. } | Effect::SetFlags { .. });
    let is_plain = |effect: &Effect| match *effect {
        Effect::Assign { value: Expr::Copy(_) | Expr::SignExtend(_), .. }
        | Effect::SetFlags { .. } => true,
        Effect::Assign {
            value: Expr::Binary(BinaryOp::Add | BinaryOp::Sub, _, Operand::Const(_)),
            ..
        } => true,
        _ => false,
    };
    instruction.lanes().is_some()
        || instruction.is(Class::Shuffle)
        || instruction.is(Class::Hint)
        || (instruction.is(Class::Move) && effects.iter().any(accesses))
        || (effects.iter().all(is_plain) && !instruction.is(Class::Float))
}

/// The members whose results come to be used: as `wanted` says after each member, and as addresses
/// if `with_addresses`.
fn feeders(
    body: &LoopBody,
    effects: &[Rc<[Effect]>],
    with_addresses: bool,
    wanted: impl Fn(NodeId) -> RegSet,
) -> Vec<bool> {
    let wanted = Vec::from_iter((0..effects.len()).map(wanted));
    let (mut feeds, mut before) =
        (vec![false; effects.len()], vec![RegSet::default(); effects.len()]);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for at in (0..effects.len()).rev() {
            let mut live = RegSet::default();
            body.members[at].successors.iter().for_each(|&next| live.add_all(&before[next]));
            if body.members[at].call.is_some() {
                live = live.iter().filter(|reg| body.abi.preserved.contains(reg)).collect();
            }
            live.add_all(&wanted[at]);
            // A load that steps its own pointer feeds an address by that step alone.
            let loads = effects[at]
                .iter()
                .any(|it| matches!(it, Effect::Load { .. } | Effect::LoadOpaque { .. }));
            for effect in effects[at].iter().rev() {
                let output = effect.output().filter(|&reg| live.contains(reg));
                let is_load = matches!(effect, Effect::Load { .. } | Effect::LoadOpaque { .. });
                feeds[at] |= output.is_some_and(|reg| if loads { is_load } else { !reg.is_temp() });
                let keeps_rest = matches!(effect, Effect::Assign { to, .. } | Effect::Load { to, .. }
                    if !to.clears_rest && to.place.size < 8);
                output.filter(|_| !keeps_rest).into_iter().for_each(|reg| live.remove(reg));
                let used = match *effect {
                    _ if output.is_some() => effect.inputs(),
                    Effect::Load { address, .. }
                    | Effect::Store { address, .. }
                    | Effect::LoadOpaque { address, .. }
                    | Effect::StoreOpaque { address, .. }
                        if with_addresses =>
                    {
                        [address].into_iter().collect()
                    }
                    _ => continue,
                };
                used.into_iter().filter_map(Operand::reg).for_each(|reg| live.insert(reg));
            }
            has_changed |= std::mem::replace(&mut before[at], live) != live;
        }
    }
    feeds
}
