//! An aarch64 instruction's flow, and its part in building addresses.

use super::operands::{self, Arg, Modifier, Vector};
use super::registers::LINK;
use crate::machine::meaning::{bit, small};
use crate::machine::{Access, Action, Decoded, FlowKind, Kind, Meaning, Register, has_stem};

const STACK_POINTER: Register = 31;
const FRAME_POINTER: Register = 29;
/// x0 to x18, and the link register.
const CALLER_SAVED: u32 = 0x7_ffff | 1 << 30;

pub(super) fn meaning(decoded: &Decoded) -> Meaning {
    let (name, args) = (decoded.mnemonic, &operands::parse(decoded)[..]);
    let flow = flow_of(name, args);
    let is_padding = name == "nop" || decoded.bytes == [0; 4];
    let kind = if is_padding { Kind::Padding } else { Kind::Instruction };
    let size = access_size(name, args);
    let is_literal = decoded.target.is_some() && name.starts_with("ldr");
    let memory = access(args, size).or(is_literal.then(|| Access { size, ..Access::default() }));
    let (to, from) = (general(args.first()), general(args.get(1)));
    let number = constant(args.get(1));
    let action = match (name, to, from) {
        ("b.hi" | "b.ls", ..) => Action::Bound(1),
        ("b.hs" | "b.lo", ..) => Action::Bound(0),
        (_, Some(target), _) if matches!(flow, FlowKind::Call | FlowKind::Jump) => {
            Action::Through(target)
        }
        ("cmp", ..) => number.map_or(Action::Other, Action::Compare),
        ("adr", Some(to), _) => Action::Address(to),
        ("adrp", Some(to), _) => Action::Page(to),
        ("mrs", Some(to), _) => read_system_register(to, args),
        ("mov" | "sxtw", Some(to), Some(from)) => Action::Copy { to, from },
        ("mov", Some(to), _) if matches!(args, [_, Arg::General { .. }]) => Action::Constant(to, 0),
        ("mov", Some(to), _) => number.map_or(Action::Other, |it| Action::Constant(to, it)),
        ("movk", Some(to), _) if args.len() == 2 => {
            number.map_or(Action::Other, |it| Action::LowHalf(to, it))
        }
        ("add", Some(to), Some(from)) => add(to, from, args),
        ("ldr" | "ldur" | "ldrb" | "ldrh" | "ldrsw" | "ldp", Some(to), _) => Action::Load(to, from),
        ("str" | "stur" | "stp", Some(first), _) => Action::Store(first, from),
        ("stp", None, Some(second)) => Action::Store(STACK_POINTER, Some(second)),
        _ => Action::Other,
    };
    let moved = memory.filter(|_| args.last() != Some(&Arg::Close { writes_back: false }));
    let stack_growth = match (name, to, from, moved) {
        ("sub", Some(STACK_POINTER), Some(STACK_POINTER), _) => shifted(args).unwrap_or(0),
        (.., Some(Access { base: Some(STACK_POINTER), offset, .. })) => offset.saturating_neg(),
        _ => 0,
    };
    let is_by_register = to == Some(STACK_POINTER)
        && match name {
            "sub" => general(args.get(2)).is_some(),
            "mov" => from != Some(FRAME_POINTER),
            _ => false,
        };
    let stack_growth =
        if is_by_register { Meaning::BY_REGISTER } else { stack_growth.max(0) as u32 };
    let writes = writes(name, flow, to, from) | bit(moved.and_then(|memory| memory.base));
    let names_vector = super::traits::may_have_lanes(decoded.operands);
    Meaning { kind, flow, names_vector, action, memory, writes, reads: 0, stack_growth }
}

pub(super) fn flow_of(name: &str, args: &[Arg<'_>]) -> FlowKind {
    match name {
        "bl" | "blr" | "blraa" | "blraaz" | "blrab" | "blrabz" => FlowKind::Call,
        "b" | "b.al" | "b.nv" | "br" | "braa" | "braaz" | "brab" | "brabz" => FlowKind::Jump,
        "cbz" | "cbnz" | "tbz" | "tbnz" => FlowKind::Branch,
        "ret" if !matches!(args, [] | [Arg::General { reg: Some(LINK), .. }]) => FlowKind::Jump,
        "ret" | "retaa" | "retab" | "eret" => FlowKind::Return,
        "svc" => FlowKind::SystemCall,
        "brk" | "udf" | "hlt" => FlowKind::Stop,
        _ if name.starts_with("b.") || name.starts_with("bc.") => FlowKind::Branch,
        _ => FlowKind::Next,
    }
}

fn read_system_register(to: Register, args: &[Arg<'_>]) -> Action {
    let [_, Arg::Name(register)] = args else { return Action::Other };
    match register.to_ascii_lowercase().as_str() {
        "tpidr_el0" => Action::ThreadPointer(to),
        register if has_stem("cntvct cntpct pmccntr", register) => Action::ReadTimer,
        _ => Action::Other,
    }
}

/// How far the third operand is shifted, and whether it is sign-extended first.
fn modifier(args: &[Arg<'_>]) -> (u8, bool) {
    match args.get(3) {
        Some(&Arg::Modifier(Modifier::Shift(_, shift))) => (shift as u8, false),
        Some(&Arg::Modifier(Modifier::Extend { shift, signed, .. })) => (shift as u8, signed),
        _ => (0, false),
    }
}

/// The third operand, if it is a constant.
fn shifted(args: &[Arg<'_>]) -> Option<i32> {
    Some(constant(args.get(2))? << modifier(args).0.min(12))
}

fn add(to: Register, left: Register, args: &[Arg<'_>]) -> Action {
    let (shift, signed) = modifier(args);
    match (general(args.get(2)), shifted(args)) {
        (Some(right), _) => Action::Add { to, left, right, shift, signed },
        (_, Some(amount)) => Action::AddConstant { to, from: left, amount },
        _ => Action::Other,
    }
}

fn writes(name: &str, flow: FlowKind, first: Option<Register>, second: Option<Register>) -> u32 {
    match (flow, name.as_bytes()) {
        (FlowKind::Call, _) => CALLER_SAVED,
        (FlowKind::SystemCall, _) => 1,
        (FlowKind::Next, [b's', b't', b'x', ..] | [b's', b't', b'l', b'x', ..]) => bit(first),
        (FlowKind::Next, [b's', b't', ..] | [b'c', b'c', b'm', ..] | b"cmp" | b"cmn" | b"tst") => 0,
        // Pairs and atomics.
        (
            FlowKind::Next,
            [b'l', b'd', ..] | [b's', b'w', b'p', ..] | [b'c', b'a', b's', b'p', ..],
        ) => bit(first) | bit(second),
        (FlowKind::Next, _) => bit(first),
        _ => 0,
    }
}

fn access_size(name: &str, args: &[Arg<'_>]) -> u8 {
    match (name.as_bytes(), args.first()) {
        ([.., b'b'], _) => 1,
        ([.., b'h'], _) => 2,
        ([.., b's', b'w'], _) => 4,
        (_, Some(&(Arg::General { reg: Some(_), size } | Arg::Vector(Vector { size, .. })))) => {
            size
        }
        _ => 0,
    }
}

fn access(args: &[Arg<'_>], size: u8) -> Option<Access> {
    let (base, second) = args.windows(2).find_map(|pair| match pair {
        [Arg::Base(base), second] => Some((Some(base.index() as Register), Some(second))),
        _ => None,
    })?;
    let (index, offset) = (general(second), constant(second).unwrap_or(0));
    Some(Access { base, index, offset, size, is_thread_local: false })
}

fn general(arg: Option<&Arg<'_>>) -> Option<Register> {
    match *arg? {
        Arg::General { reg, .. } => Some(reg?.index() as Register),
        _ => None,
    }
}

fn constant(arg: Option<&Arg<'_>>) -> Option<i32> {
    match *arg? {
        Arg::Immediate(number) => small(number),
        _ => None,
    }
}
