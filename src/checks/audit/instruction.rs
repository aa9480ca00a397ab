//! What one instruction or callee amounts to, whatever is around it.

use crate::analysis::Program;
use crate::analysis::cfg::{Callee, Node, Step};
use crate::machine::ir::{BinaryOp, Effect, Expr, FlagSource, Flow, Operand};
use crate::machine::{Class, Lifted};

/// From the least that an instruction can do to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    /// It moves, compares or branches.
    Move,
    /// Arithmetic that counting and addressing need too. What it is for decides.
    Linear,
    /// No harness needs it to count, so it is the benchmark's.
    Work,
}

pub(super) fn effort_of(instruction: &Lifted) -> Effort {
    if instruction.is_padding() || instruction.is(Class::Hint) || moves_x87(instruction) {
        return Effort::Move;
    }
    let is_move = instruction.is(Class::Move);
    let is_ordered =
        [Class::Atomic, Class::Ordered, Class::Exchange].into_iter().any(|it| instruction.is(it));
    // With no effect on registers or memory, it is a fence, a pause or a prefetch.
    let is_silent = instruction.effects.is_empty() && instruction.flow == Flow::Next;
    if (is_silent && !is_move) || is_ordered || instruction.flow == Flow::SystemCall {
        return Effort::Work;
    }
    let effort = instruction.effects.iter().map(effort_of_effect).max().unwrap_or(Effort::Move);
    let copies_a_register = |effect: &Effect| {
        matches!(effect, Effect::Assign { to, value: Expr::Copy(Operand::Place(from)) }
            if to.place.reg.as_vector().is_some() && to.place != *from)
    };
    // Shuffles lift to copies too.
    let rearranges = !is_move && instruction.effects.iter().any(copies_a_register);
    if rearranges { Effort::Work } else { effort }
}

/// These lift to opaque effects, though they only move a `long double`.
pub(super) fn moves_x87(instruction: &Lifted) -> bool {
    instruction.is(Class::X87) && instruction.is(Class::Move)
}

pub(super) fn effort_of_effect(effect: &Effect) -> Effort {
    use BinaryOp::*;
    let is_constant = |operand: &Operand| matches!(operand, Operand::Const(_));
    match effect {
        Effect::Assign { value, .. } => match value {
            Expr::Copy(_) => Effort::Move,
            Expr::SignExtend(_) | Expr::Binary(Add | Sub | And, ..) | Expr::Select { .. } => {
                Effort::Linear
            }
            Expr::Binary(Mul | ShiftLeft, _, by) if is_constant(by) => Effort::Linear,
            _ => Effort::Work,
        },
        Effect::SetFlags { source: FlagSource::Opaque(_), .. } => Effort::Linear,
        Effect::Load { .. } | Effect::Store { .. } | Effect::SetFlags { .. } => Effort::Move,
        Effect::LoadOpaque { .. } | Effect::StoreOpaque { .. } | Effect::Unknown => Effort::Work,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CallKind {
    /// What rustc leaves of an allocation that it removed.
    Residue,
    /// A function that at most returns a constant or an argument.
    Idle,
    /// It frees memory, as dropping an input does.
    Release,
    Work,
}

pub(super) fn callee_of(node: &Node) -> Option<&Callee> {
    match &node.step {
        Step::Call(callee) | Step::Enter(callee) => Some(callee),
        _ => None,
    }
}

/// In stripped Rust code, a bare return is what is left of an allocation.
pub(super) fn kind_of_call(program: &Program<'_>, callee: &Callee, is_rust: bool) -> CallKind {
    let Some(start) = callee.address else { return CallKind::Work };
    let (end, size) = follow_idle_code(program, start);
    let names = [&callee.names[..], &program.image.names_at(end)].concat();
    let is_release = |name: &String| {
        name == "free" || name.ends_with("__rust_dealloc") || name.contains("drop_in_place")
    };
    match size {
        _ if names.iter().any(|name| name.contains("no_alloc_shim")) => CallKind::Residue,
        Some(0) if is_rust && names.is_empty() => CallKind::Residue,
        Some(_) => CallKind::Idle,
        None if names.iter().any(is_release) => CallKind::Release,
        None => CallKind::Work,
    }
}

/// Follows moves and jumps from `start`. Gives the last address jumped to and, if a return comes
/// before anything else, how many instructions precede it.
fn follow_idle_code(program: &Program<'_>, start: u64) -> (u64, Option<usize>) {
    const LONGEST: usize = 12;
    let (mut address, mut entry) = (start, start);
    for count in 0..LONGEST {
        let Some(instruction) = program.code.instruction_at(address).ok().and_then(|it| it.lift())
        else {
            break;
        };
        let slot = instruction.effects.iter().find_map(|effect| match *effect {
            Effect::Load { address, .. } => Some(address),
            _ => None,
        });
        let jumped_to = match (instruction.flow, slot) {
            (Flow::Return, _) => return (entry, Some(count)),
            (Flow::Jump(Operand::Const(target)), _) => Some(program.code.past_stubs(target)),
            (Flow::Jump(_), Some(Operand::Const(slot))) => program.image.constant_at(slot, 8),
            (Flow::Next, _) if is_idle(&instruction) => {
                address = instruction.end();
                continue;
            }
            _ => None,
        };
        let Some(target) = jumped_to else { break };
        (address, entry) = (target, target);
    }
    (entry, None)
}

fn is_idle(instruction: &Lifted) -> bool {
    let is_copy =
        |effect: &Effect| matches!(effect, Effect::Assign { .. } | Effect::SetFlags { .. });
    instruction.is(Class::Stack)
        || (effort_of(instruction) == Effort::Move && instruction.effects.iter().all(is_copy))
}
