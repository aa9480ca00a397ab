//! What the paths through a function's handlers amount to. They are in no graph, and have no values.

use rustc_hash::FxHashMap;

use crate::flow::reverse_postorder;
use crate::machine::ir::{BinaryOp, Effect, Expr, Operand, Reg};
use crate::machine::{Abi, FlowKind, Instruction};

/// An instruction, and the addresses that can follow it.
pub(super) type Steps<'a> = FxHashMap<u64, (&'a Instruction, &'a [u64])>;

/// How far `steps` take the stack pointer below their function's frame, as for a call's arguments.
/// The error is an instruction after which that is not known.
pub(super) fn stack_below_frame(steps: &Steps<'_>, abi: &Abi) -> Result<u64, u64> {
    let mut moves = FxHashMap::default();
    for (&address, (instruction, _)) in steps {
        let down =
            stack_move(instruction, abi).or_else(|| is_epilogue(steps, address).then_some(0));
        moves.insert(address, down.ok_or(address)?);
    }
    let all = moves.values().fold(0i64, |sum, &down| sum.saturating_add(down.max(0)));
    let mut pending = Vec::from_iter(moves.iter().filter(|it| *it.1 > 0).map(|it| (*it.0, 0)));
    let mut depths: FxHashMap<u64, i64> = FxHashMap::default();
    while let Some((address, before)) = pending.pop() {
        let Some(&down) = moves.get(&address) else { continue };
        let (depth, known) = (down.saturating_add(before), depths.entry(address).or_default());
        // Only a loop can take more than each of them takes once.
        if depth > all {
            return Err(address);
        }
        if depth > *known {
            *known = depth;
            pending.extend(steps[&address].1.iter().map(|&next| (next, depth)));
        }
    }
    Ok(depths.into_values().max().unwrap_or(0).unsigned_abs())
}

/// Whether it goes straight on to return, with no use of the stack. A large frame is given back by
/// an amount in a register.
fn is_epilogue(steps: &Steps<'_>, mut address: u64) -> bool {
    const LONGEST: usize = 32;
    let stores = |it: &Effect| matches!(it, Effect::Store { .. } | Effect::StoreOpaque { .. });
    for _ in 0..LONGEST {
        let Some(&(instruction, next)) = steps.get(&address) else { return false };
        let is_quiet = || instruction.lift().is_some_and(|it| !it.effects.iter().any(stores));
        match (instruction.meaning().flow, next) {
            (FlowKind::Return | FlowKind::Jump, []) => return true,
            (flow, &[only]) if flow != FlowKind::Call && is_quiet() => address = only,
            _ => return false,
        }
    }
    false
}

/// How far down it moves the stack pointer. To set that from the frame pointer goes back to the frame.
fn stack_move(instruction: &Instruction, abi: &Abi) -> Option<i64> {
    if matches!(instruction.meaning().flow, FlowKind::Call | FlowKind::Return) {
        return Some(0);
    }
    // What has been written, as a register from before the instruction and a distance from that.
    type Written = Vec<(Reg, Option<(Reg, i64)>)>;
    let value = |written: &Written, reg: Reg| {
        written.iter().rfind(|it| it.0 == reg).map_or(Some((reg, 0)), |it| it.1)
    };
    let mut written = Written::new();
    for effect in instruction.lift()?.effects.iter() {
        let Some(to) = effect.output() else { continue };
        let source = match *effect {
            Effect::Assign { to, ref value } if to.place.size == 8 => match *value {
                Expr::Copy(from) => Some((from, 0)),
                Expr::Binary(BinaryOp::Add, from, Operand::Const(by)) => Some((from, by)),
                Expr::Binary(BinaryOp::Sub, from, Operand::Const(by)) => {
                    Some((from, by.wrapping_neg()))
                }
                _ => None,
            },
            _ => None,
        };
        let result = source.and_then(|(from, by)| {
            value(&written, from.reg()?)
                .map(|(base, offset)| (base, offset.wrapping_add(by as i64)))
        });
        written.push((to, result));
    }
    match value(&written, abi.stack_pointer)? {
        (base, offset) if base == abi.stack_pointer => offset.checked_neg(),
        (base, _) => (base == abi.frame_pointer).then_some(i64::MIN),
    }
}

pub(super) fn has_loop(steps: &Steps<'_>) -> bool {
    let nodes = FxHashMap::from_iter(steps.keys().zip(1..));
    // The first node stands for whatever throws, and leads to every step.
    let mut edges = vec![Vec::from_iter(1..=steps.len())];
    let known = |next: &[u64]| next.iter().filter_map(|it| nodes.get(it).copied()).collect();
    edges.extend(steps.values().map(|it| known(it.1)));
    let mut is_passed = vec![false; edges.len()];
    reverse_postorder(edges.len(), |node| &edges[node]).into_iter().any(|node| {
        is_passed[node] = true;
        edges[node].iter().any(|&next| is_passed[next])
    })
}
