//! Tells a loop's work from its chores: counting, testing the count, and working out addresses.

use std::rc::Rc;

use super::LoopBody;
use super::filling::Found;
use crate::flow::{Digraph, NodeId};
use crate::machine::ir::{BinaryOp, Effect, Expr, Flow, Operand, Reg, RegSet};
use crate::machine::{Abi, Class};

/// Whether it does nothing but copy or fill, for a number of trips that the data has no say in.
pub(super) fn only_copies(body: &LoopBody, effects: &[Rc<[Effect]>], found: &[Found]) -> bool {
    let tests = tests(body, effects);
    let addresses = feeders(body, effects, true, |_| RegSet::default());
    let stores = feeders(body, effects, false, |at| stored(&effects[at]).collect());
    // What a comparison makes of the data is work, even if it ends in an address.
    let picks = feeders(body, effects, false, |at| {
        let is_pick = |it: &Effect| {
            it.reads(Reg::FLAGS)
                && !matches!(it, Effect::Assign { value: Expr::Opaque(_), .. })
                && it.output() != Some(Reg::FLAGS)
        };
        let mut next = body.members[at].successors.iter().flat_map(|&it| effects[it].iter());
        next.any(is_pick).then_some(Reg::FLAGS).into_iter().collect()
    });
    // With one loaded index for each vector, the vector is only an element: a small structure.
    let indexes = (0..effects.len()).filter(|&at| found[at].loads && addresses[at]);
    let gathers = indexes.map(|at| &body.members[at].instruction).any(|it| it.lanes().is_some())
        || body.members.iter().any(|it| it.instruction.is(Class::Shuffle));
    (0..effects.len()).all(|at| match () {
        _ if found[at].loads && (tests[at] || addresses[at] && !gathers) => false,
        _ if found[at].loads && picks[at] => false,
        // It follows a chain of links, and only packs them.
        _ if found[at].loads && addresses[at] && stores[at] && found[at].moves == 0 => false,
        _ if addresses[at] && body.members[at].instruction.is(Class::Float) => false,
        // It outweighs the copy, whatever it is for.
        _ if body.members[at].instruction.is(Class::Divide) => false,
        _ if found[at].is_narrow || effects[at].iter().any(scales_down) => false,
        _ if is_transport(body, at, &effects[at]) => true,
        // A count that steps on its own may be for use after the loop.
        _ => !stores[at] && (tests[at] || addresses[at] || effects[at].iter().all(is_step)),
    })
}

pub(super) fn only_hands_over(body: &LoopBody, effects: &[Rc<[Effect]>], found: &[Found]) -> bool {
    let floats = (0..Abi::FLOAT_ARGUMENTS).map(|register| Reg::vector(register, 0));
    let arguments: RegSet = body.abi.arguments.iter().copied().chain(floats).collect();
    // gcc keeps its own variables in those that it knows the callee to leave alone.
    let passed = |at: NodeId| {
        let is_passed =
            |&reg: &Reg| body.members[at].call.is_some() && !is_read_after(body, effects, at, reg);
        arguments.iter().filter(is_passed).collect()
    };
    let feeders = feeders(body, effects, true, passed);
    let tests = tests(body, effects);
    let takes_result =
        |it: &Effect| it.reads(body.abi.results[0]) || it.reads(body.abi.float_result);
    let is_chore = |at: NodeId| {
        let own = &effects[at];
        !found[at].loads
            && (tests[at]
                || is_transport(body, at, own)
                || own.iter().all(is_step)
                || own.iter().any(takes_result))
    };
    (0..effects.len()).all(|at| feeders[at] || is_chore(at))
}

/// The members of whose vector only the first word comes to be stored, as for a pair of floats.
/// What the rest holds is left over. `None` if no member stores or packs such words.
pub(super) fn half_stored(body: &LoopBody, effects: &[Rc<[Effect]>]) -> Option<Vec<bool>> {
    let is_first = |reg: Reg| reg.as_vector().is_some_and(|it| it.1 == 0);
    let takes_halves = |at: &NodeId| {
        let (own, instruction) = (&effects[*at], &body.members[*at].instruction);
        let inputs = own.iter().flat_map(Effect::inputs).filter_map(Operand::reg);
        let last = inputs.filter_map(Reg::as_vector).map(|it| it.1).max();
        last == Some(0) && (instruction.lanes().is_some() || stored(own).next().is_some())
    };
    (0..effects.len()).find(takes_halves)?;
    let wanted = |at: NodeId| stored(&effects[at]).collect();
    let first = feeders_by(body, effects, false, wanted, is_first);
    let rest = feeders_by(body, effects, true, wanted, |reg| !is_first(reg));
    Some(first.into_iter().zip(rest).map(|it| it.0 && !it.1).collect())
}

fn stored(effects: &[Effect]) -> impl Iterator<Item = Reg> {
    let value = |effect: &Effect| {
        if let Effect::Store { value, .. } = effect { value.reg() } else { None }
    };
    effects.iter().filter_map(value)
}

/// The members that its branches depend on.
fn tests(body: &LoopBody, effects: &[Rc<[Effect]>]) -> Vec<bool> {
    feeders(body, effects, false, |at| {
        match body.members[at].instruction.lift().map(|it| it.flow) {
            Some(Flow::Branch { condition, .. }) => RegSet::from_iter([condition.subject().reg]),
            _ => RegSet::default(),
        }
    })
}

/// Whether what the call `at` leaves in `reg` is read, other than as its result.
fn is_read_after(body: &LoopBody, effects: &[Rc<[Effect]>], at: NodeId, reg: Reg) -> bool {
    let writes = |member: NodeId| effects[member].iter().any(|it| it.output() == Some(reg));
    let reached =
        body.reached_from(body.members[at].successors.iter().copied(), |from, _| !writes(from));
    let is_result = body.abi.results[0] == reg || body.abi.float_result == reg;
    !is_result
        && effects
            .iter()
            .zip(reached)
            .any(|(all, is_reached)| is_reached && all.iter().any(|it| it.reads(reg)))
}

/// Whether it only moves data, or makes a constant.
fn is_transport(body: &LoopBody, at: NodeId, effects: &[Effect]) -> bool {
    let instruction = &body.members[at].instruction;
    let accesses =
        |effect: &Effect| !matches!(effect, Effect::Assign { .. } | Effect::SetFlags { .. });
    let copies = |effect: &Effect| {
        matches!(
            effect,
            Effect::Assign { value: Expr::Copy(_) | Expr::SignExtend(_), .. }
                | Effect::SetFlags { .. }
        )
    };
    let sets_mask = effects.iter().filter_map(Effect::output).any(Reg::is_special)
        && !instruction.is(Class::X87);
    instruction.lanes().is_some()
        || sets_mask
        || instruction.is(Class::Shuffle)
        || instruction.is(Class::Hint)
        || (instruction.is(Class::Move) && effects.iter().any(accesses))
        || (effects.iter().all(copies) && !instruction.is(Class::Float))
}

/// The high half of a product is a quotient, or a random number brought into a range.
fn scales_down(effect: &Effect) -> bool {
    use BinaryOp::{MulHighSigned, MulHighUnsigned};
    matches!(
        effect,
        Effect::Assign { value: Expr::Binary(MulHighUnsigned | MulHighSigned, ..), .. }
    )
}

fn is_step(effect: &Effect) -> bool {
    matches!(
        effect,
        Effect::Assign {
            value: Expr::Copy(_)
                | Expr::Binary(BinaryOp::Add | BinaryOp::Sub, _, Operand::Const(_)),
            ..
        } | Effect::SetFlags { .. }
    )
}

/// The members whose results come to be used: as `wanted` says after each member, and as addresses
/// if `with_addresses`.
fn feeders(
    body: &LoopBody,
    effects: &[Rc<[Effect]>],
    with_addresses: bool,
    wanted: impl Fn(NodeId) -> RegSet,
) -> Vec<bool> {
    feeders_by(body, effects, with_addresses, wanted, |_| true)
}

/// The same, by those of each member's results that `counts` accepts.
fn feeders_by(
    body: &LoopBody,
    effects: &[Rc<[Effect]>],
    with_addresses: bool,
    wanted: impl Fn(NodeId) -> RegSet,
    counts: impl Fn(Reg) -> bool,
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
            // SVE's one special register stands for so much that everything would feed it.
            for effect in effects[at].iter().rev() {
                let output = effect.output().filter(|&reg| live.contains(reg));
                let is_load = matches!(effect, Effect::Load { .. } | Effect::LoadOpaque { .. });
                feeds[at] |= output
                    .is_some_and(|reg| counts(reg) && if loads { is_load } else { !reg.is_temp() });
                let keeps_rest = matches!(effect, Effect::Assign { to, .. } | Effect::Load { to, .. }
                    if !to.clears_rest && to.place.size < 8);
                output.filter(|_| !keeps_rest).into_iter().for_each(|reg| live.remove(reg));
                let used = match *effect {
                    _ if output.is_some() && !is_load => effect.inputs(),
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
                used.into_iter()
                    .filter_map(Operand::reg)
                    .filter(|it| !it.is_special())
                    .for_each(|reg| live.insert(reg));
            }
            has_changed |= std::mem::replace(&mut before[at], live) != live;
        }
    }
    feeds
}
