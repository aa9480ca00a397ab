//! What one instruction amounts to, whatever is around it.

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
        Effect::SetFlags {
            source: FlagSource::Opaque(_) | FlagSource::SubtractIf { .. }, ..
        } => Effort::Linear,
        Effect::Load { .. } | Effect::Store { .. } | Effect::SetFlags { .. } => Effort::Move,
        Effect::LoadOpaque { .. } | Effect::StoreOpaque { .. } | Effect::Unknown => Effort::Work,
    }
}
