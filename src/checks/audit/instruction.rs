//! What one instruction or callee amounts to, whatever is around it.

use crate::analysis::Program;
use crate::analysis::cfg::{Callee, Node, Step};
use crate::machine::ir::{BinaryOp, Effect, Expr, FlagSource, Flow, Instruction, Operand};

/// From the least that an instruction can do to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// It moves, compares or branches.
    Move,
    /// Arithmetic that counting and addressing need too. What it is for decides.
    Linear,
    /// No harness needs it to count, so it is the benchmark's.
    Work,
}

/// How the names of instructions that only move values begin. Shuffles lift to copies too.
const MOVES: &[&str] =
    &["mov", "vmov", "fmov", "mvni", "ld", "st", "push", "pop", "lea", "adr", "leave"];
/// Atomic and ordered accesses.
const ORDERED: &[&str] =
    &["lock", "xchg", "movnt", "vmovnt", "lda", "ldx", "stl", "stx", "cas", "swp"];
/// What compilers add for the processor's sake.
const HINTS: &[&str] = &["endbr64", "bti", "hint", "paciasp", "autiasp", "vzeroupper"];

pub(super) fn class_of(instruction: &Instruction) -> Class {
    let name = &*instruction.mnemonic;
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if instruction.is_padding || HINTS.contains(&name) || moves_x87(instruction) {
        return Class::Move;
    }
    // With no effect on registers or memory, it is a fence, a pause or a prefetch.
    let is_silent = instruction.effects.is_empty() && instruction.flow == Flow::Next;
    if (is_silent && !begins(MOVES)) || begins(ORDERED) || instruction.flow == Flow::SystemCall {
        return Class::Work;
    }
    let class = instruction.effects.iter().map(class_of_effect).max().unwrap_or(Class::Move);
    let copies_a_register = |effect: &Effect| {
        matches!(effect, Effect::Assign { to, value: Expr::Copy(Operand::Place(from)) }
            if to.place.reg.as_vector().is_some() && to.place != *from)
    };
    let rearranges = !begins(MOVES) && instruction.effects.iter().any(copies_a_register);
    if rearranges { Class::Work } else { class }
}

/// These lift to opaque effects, though they only move a `long double`.
pub(super) fn moves_x87(instruction: &Instruction) -> bool {
    matches!(&*instruction.mnemonic, "fld" | "fld1" | "fldz" | "fst" | "fstp" | "fxch")
}

pub(super) fn class_of_effect(effect: &Effect) -> Class {
    use BinaryOp::*;
    let is_constant = |operand: &Operand| matches!(operand, Operand::Const(_));
    match effect {
        Effect::Assign { value, .. } => match value {
            Expr::Copy(_) => Class::Move,
            Expr::SignExtend(_) | Expr::Binary(Add | Sub | And, ..) | Expr::Select { .. } => {
                Class::Linear
            }
            Expr::Binary(Mul | ShiftLeft, _, by) if is_constant(by) => Class::Linear,
            _ => Class::Work,
        },
        Effect::SetFlags { source: FlagSource::Opaque(_), .. } => Class::Linear,
        Effect::Load { .. } | Effect::Store { .. } | Effect::SetFlags { .. } => Class::Move,
        Effect::LoadOpaque { .. } | Effect::StoreOpaque { .. } | Effect::Unknown => Class::Work,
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
        let Ok(instruction) = program.instruction_at(address) else { break };
        let slot = instruction.effects.iter().find_map(|effect| match *effect {
            Effect::Load { address, .. } => Some(address),
            _ => None,
        });
        let jumped_to = match (instruction.flow, slot) {
            (Flow::Return, _) => return (entry, Some(count)),
            (Flow::Jump(Operand::Const(target)), _) => Some(program.past_stubs(target)),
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

fn is_idle(instruction: &Instruction) -> bool {
    let is_copy =
        |effect: &Effect| matches!(effect, Effect::Assign { .. } | Effect::SetFlags { .. });
    matches!(&*instruction.mnemonic, "push" | "pop")
        || (class_of(instruction) == Class::Move && instruction.effects.iter().all(is_copy))
}
