//! An x86_64 instruction's flow, and its part in building addresses.

use super::operands::{Arg, Memory, Operands, without_prefixes};
use crate::machine::abi::THREAD_POINTER;
use crate::machine::ir::Place;
use crate::machine::meaning::{bit, small};
use crate::machine::{Access, Action, Decoded, FlowKind, Kind, Meaning, Register};

const STACK_POINTER: Register = 4;
const FRAME_POINTER: Register = 5;

const RAX: u32 = 1 << 0;
const RCX: u32 = 1 << 1;
const RDX: u32 = 1 << 2;
const RBX: u32 = 1 << 3;
const RBP: u32 = 1 << 5;
const RSI_RDI: u32 = 0b11 << 6;
const R11: u32 = 1 << 11;
const CALLER_SAVED: u32 = RAX | RCX | RDX | RSI_RDI | 0b1111 << 8;

pub(super) fn meaning(decoded: &Decoded) -> Meaning {
    let name = without_prefixes(decoded.mnemonic);
    let operands = Operands::parse(decoded);
    let (args, flow) = (&operands.args[..], flow_of(name));
    let kind = if matches!(name, "nop" | "int3") { Kind::Padding } else { Kind::Instruction };
    let memory = args.iter().find_map(|arg| match arg {
        Arg::Memory(memory) if kind != Kind::Padding => Some(access(memory)),
        _ => None,
    });
    let (to, from) = (whole(args.first()), whole(args.get(1)));
    let constant = match args.get(1) {
        Some(&Arg::Immediate(number)) => small(number),
        _ => None,
    };
    const THREAD_POINTER_SLOT: Access =
        Access { base: None, index: None, offset: 0, size: 8, is_thread_local: true };
    let action = match (name, to, from, memory) {
        ("ja" | "jbe", ..) => Action::Bound(1),
        ("jae" | "jb", ..) => Action::Bound(0),
        (_, Some(target), ..) if flow.has_destination() => Action::Through(target),
        ("cmp", ..) => constant.map_or(Action::Other, Action::Compare),
        ("cdqe", ..) => Action::Copy { to: 0, from: 0 },
        ("rdtsc" | "rdtscp", ..) => Action::ReadTimer,
        ("lea", Some(to), ..) if decoded.target.is_some() => Action::Address(to),
        ("lea", Some(to), _, Some(Access { base: Some(from), index: None, offset, .. })) => {
            Action::AddConstant { to, from, amount: offset }
        }
        ("lea", Some(to), _, Some(Access { base: Some(left), index: Some(right), .. }))
            if matches!(args[1], Arg::Memory(Memory { scale: 1, displacement: 0, .. })) =>
        {
            Action::Sum { to, left, right }
        }
        ("movzx", Some(to), _, Some(Access { size: 1, .. })) => Action::LoadByte(to),
        ("xor", Some(to), Some(from), _) if to == from => Action::Constant(to, 0),
        ("mov" | "movsxd", Some(to), Some(from), _) => Action::Copy { to, from },
        ("mov", Some(to), _, Some(THREAD_POINTER_SLOT)) => Action::ThreadPointer(to),
        ("mov" | "movsxd", Some(to), _, Some(_)) => Action::Load(to, None),
        ("mov", Some(to), ..) => constant.map_or(Action::Other, |it| Action::Constant(to, it)),
        ("mov", None, _, Some(_)) => constant.map_or(Action::Other, Action::StoreConstant),
        ("add", Some(to), Some(right), _) => {
            Action::Add { to, left: to, right, shift: 0, signed: true }
        }
        ("add", Some(to), _, Some(_)) => {
            Action::Add { to, left: to, right: to, shift: 0, signed: true }
        }
        ("add", Some(to), ..) => {
            constant.map_or(Action::Other, |amount| Action::AddConstant { to, from: to, amount })
        }
        _ => Action::Other,
    };
    let stack_growth = match (name, to, constant) {
        ("push", ..) => 8,
        ("sub", Some(STACK_POINTER), Some(amount @ 0..))
        | ("add", Some(STACK_POINTER), Some(amount @ ..0)) => amount.unsigned_abs(),
        ("sub" | "mov", Some(STACK_POINTER), _) if from.is_some_and(|it| it != FRAME_POINTER) => {
            Meaning::BY_REGISTER
        }
        _ => 0,
    };
    let (memory, writes) = (memory.filter(|_| name != "lea"), writes(name, flow, args));
    let names_vector = super::traits::may_have_lanes(decoded.operands);
    Meaning { kind, flow, names_vector, action, memory, writes, reads: 0, stack_growth }
}

pub(super) fn flow_of(name: &str) -> FlowKind {
    match name {
        "call" | "lcall" => FlowKind::Call,
        "jmp" | "ljmp" => FlowKind::Jump,
        "ret" | "retf" | "retfq" | "iret" | "iretd" | "iretq" | "sysret" | "sysretq" => {
            FlowKind::Return
        }
        "syscall" => FlowKind::SystemCall,
        "ud0" | "ud1" | "ud2" | "ud2b" | "hlt" | "int3" => FlowKind::Stop,
        "xbegin" | "loop" | "loope" | "loopne" => FlowKind::Branch,
        _ if name.starts_with('j') => FlowKind::Branch,
        _ => FlowKind::Next,
    }
}

fn writes(name: &str, flow: FlowKind, args: &[Arg]) -> u32 {
    let named = |index: usize| match args.get(index) {
        Some(&Arg::Register(place)) => bit(general(place)),
        _ => 0,
    };
    let is_string = || {
        matches!(name.get(..4), Some("movs" | "cmps" | "stos" | "lods" | "scas"))
            && !args.iter().any(|arg| matches!(arg, Arg::Vector { .. }))
    };
    match name {
        _ if flow == FlowKind::Call => CALLER_SAVED,
        "syscall" => RAX | RCX | R11,
        "cmp" | "test" | "bt" | "push" | "jmp" | "nop" => 0,
        "xchg" | "xadd" | "mulx" => named(0) | named(1),
        "mul" | "div" | "idiv" | "imul" if args.len() < 2 => RAX | RDX,
        "cmpxchg" | "cmpxchg8b" | "cmpxchg16b" => named(0) | RAX | RDX,
        "cwd" | "cdq" | "cqo" => RDX,
        "cbw" | "cwde" | "cdqe" | "lahf" | "xlatb" | "xbegin" => RAX,
        "rdtsc" | "rdtscp" | "rdpmc" | "rdpkru" | "xgetbv" | "cpuid" => RAX | RBX | RCX | RDX,
        "loop" | "loope" | "loopne" => RCX,
        "leave" | "enter" => RBP,
        _ if name.ends_with("stri") => RCX,
        _ if name.len() == 5 && name != "movsx" && is_string() => RAX | RCX | RSI_RDI,
        _ => named(0),
    }
}

fn access(memory: &Memory) -> Access {
    Access {
        base: memory.base.and_then(general),
        index: memory.index.and_then(general),
        offset: small(memory.displacement).unwrap_or(0),
        size: memory.size,
        is_thread_local: memory.segment == Some(THREAD_POINTER),
    }
}

fn general(place: Place) -> Option<Register> {
    place.reg.is_general().then_some(place.reg.index() as Register)
}

/// A register that is written whole: one of 32 or 64 bits.
fn whole(arg: Option<&Arg>) -> Option<Register> {
    match *arg? {
        Arg::Register(place) if place.size >= 4 => general(place),
        _ => None,
    }
}
