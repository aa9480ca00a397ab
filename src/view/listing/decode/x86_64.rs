//! Reads an x86_64 instruction's meaning from its text in Intel syntax.

use super::shape::{bit, parse_small, split_at, split_operands};
use super::{Action, Encoding, Flow, Kind, Meaning, Memory, Register, RegisterName, x86_length};

const RAX: u32 = 1 << 0;
const RCX: u32 = 1 << 1;
const RDX: u32 = 1 << 2;
const RBX: u32 = 1 << 3;
const RBP: u32 = 1 << 5;
const RSI_RDI: u32 = 0b11 << 6;
const R11: u32 = 1 << 11;
const CALLER_SAVED: u32 = RAX | RCX | RDX | RSI_RDI | 0b1111 << 8;

#[inline]
pub(super) fn encoding(code: &[u8], address: u64) -> Option<Encoding> {
    let layout = x86_length::measure(code)?;
    let bytes = match code.first_chunk() {
        Some(&bytes) => u128::from_le_bytes(bytes),
        None => code.iter().rev().fold(0, |bytes, &byte| bytes << 8 | u128::from(byte)),
    };
    let ones = |count: usize| (1u128 << (8 * count)) - 1;
    let mut key = bytes & ones(layout.size) | (layout.size as u128) << 120;
    let target = layout.relative.map(|field| {
        key &= !(ones(field.len()) << (8 * field.start));
        let raw = bytes >> (8 * field.start);
        let distance = if field.len() == 1 { i64::from(raw as i8) } else { i64::from(raw as i32) };
        address.wrapping_add(layout.size as u64).wrapping_add_signed(distance)
    });
    Some(Encoding { key, target })
}

/// The operands before a target whose distance was zeroed, what joins it on, and those after it.
pub(super) fn around_target(operands: &str) -> [&str; 3] {
    let Some(at) = operands.find("rip") else { return [""; 3] };
    match operands[..at].strip_suffix("(%") {
        Some(before) => [before, "", &operands[before.len()..]],
        None => [&operands[..at + 3], " + ", &operands[at + 3..]],
    }
}

pub(super) fn meaning(mnemonic: &str, operands: &str, is_relative: bool) -> Meaning {
    let name = mnemonic.split_ascii_whitespace().next_back().unwrap_or(mnemonic);
    let [first, second, third] = split_operands(operands);
    let flow = flow(name);
    let kind = if matches!(name, "nop" | "int3") { Kind::Padding } else { Kind::Instruction };
    let memory =
        [first, second, third].into_iter().find_map(memory).filter(|_| kind != Kind::Padding);
    let (to, from) = (general(first), general(second));
    let action = match (name, to, from, memory) {
        ("ja" | "jbe", ..) => Action::Bound(1),
        ("jae" | "jb", ..) => Action::Bound(0),
        (_, Some(target), ..) if flow.has_destination() => Action::Through(target),
        ("cmp", ..) => parse_small(second).map_or(Action::Other, Action::Compare),
        ("cdqe", ..) => Action::Copy { to: 0, from: 0 },
        ("lea", Some(to), ..) if is_relative => Action::Address(to),
        ("lea", Some(to), _, Some(Memory { base: Some(from), index: None, offset, .. })) => {
            Action::AddConstant { to, from, amount: offset }
        }
        ("xor", Some(to), Some(from), _) if to == from => Action::Constant(to, 0),
        ("mov" | "movsxd", Some(to), Some(from), _) => Action::Copy { to, from },
        ("mov", Some(to), ..) if second == "qword ptr fs:[0]" => Action::ThreadPointer(to),
        ("mov" | "movsxd", Some(to), _, Some(_)) => Action::Load(to, None),
        ("mov", Some(to), ..) => {
            parse_small(second).map_or(Action::Other, |value| Action::Constant(to, value))
        }
        ("add", Some(to), Some(right), _) => {
            Action::Add { to, left: to, right, shift: 0, signed: true }
        }
        ("add", Some(to), _, Some(_)) => {
            Action::Add { to, left: to, right: to, shift: 0, signed: true }
        }
        ("add", Some(to), ..) => parse_small(second)
            .map_or(Action::Other, |amount| Action::AddConstant { to, from: to, amount }),
        _ => Action::Other,
    };
    let memory = memory.filter(|_| name != "lea");
    Meaning { kind, flow, action, memory, writes: writes(name, flow, first, second), reads: 0 }
}

fn flow(name: &str) -> Flow {
    match name {
        "call" | "lcall" => Flow::Call,
        "jmp" | "ljmp" => Flow::Jump,
        "ret" | "retf" | "retfq" | "iretq" | "sysret" | "sysretq" => Flow::Return,
        "syscall" => Flow::Trap,
        "ud0" | "ud1" | "ud2" | "hlt" => Flow::Stop,
        "xbegin" | "loop" | "loope" | "loopne" => Flow::Branch,
        _ if name.starts_with('j') => Flow::Branch,
        _ => Flow::Next,
    }
}

fn writes(name: &str, flow: Flow, first: &str, second: &str) -> u32 {
    let named = |operand| bit(general_of_any_size(operand).map(|(number, _)| number));
    let is_string = |operand: &str| operand.ends_with("es:[rdi]") || operand.ends_with("[rsi]");
    match name {
        _ if flow == Flow::Call => CALLER_SAVED,
        "syscall" => RAX | RCX | R11,
        "cmp" | "test" | "bt" | "push" | "jmp" | "nop" => 0,
        "xchg" | "xadd" | "mulx" => named(first) | named(second),
        "mul" | "div" | "idiv" | "imul" if second.is_empty() => RAX | RDX,
        "cmpxchg" | "cmpxchg8b" | "cmpxchg16b" => named(first) | RAX | RDX,
        "cwd" | "cdq" | "cqo" => RDX,
        "cbw" | "cwde" | "cdqe" | "lahf" | "xlatb" | "xbegin" => RAX,
        "rdtsc" | "rdtscp" | "rdpmc" | "rdpkru" | "xgetbv" | "cpuid" => RAX | RBX | RCX | RDX,
        "loop" | "loope" | "loopne" => RCX,
        "leave" | "enter" => RBP,
        _ if name.ends_with("stri") => RCX,
        _ if name.len() == 5
            && name.as_bytes()[3] == b's'
            && is_string(first) | is_string(second) =>
        {
            RAX | RCX | RSI_RDI
        }
        _ => named(first),
    }
}

fn memory(operand: &str) -> Option<Memory> {
    let (prefix, inside) = split_at(operand, b'[')?;
    let size = match split_at(prefix, b' ').map(|(size, _)| size) {
        Some("byte") => 1,
        Some("word") => 2,
        Some("dword") => 4,
        Some("qword") => 8,
        Some("tbyte" | "xword") => 10,
        Some("xmmword") => 16,
        Some("ymmword") => 32,
        Some("zmmword") => 64,
        _ => 0,
    };
    let mut memory = Memory { size, is_thread_local: prefix.ends_with("fs:"), ..Memory::default() };
    let mut sign = 1;
    for term in split_at(inside, b']')?.0.split_ascii_whitespace() {
        match (split_at(term, b'*'), general(term)) {
            _ if term == "-" => sign = -1,
            (Some((index, _)), _) => memory.index = general(index),
            (_, Some(base)) if memory.base.is_none() => memory.base = Some(base),
            (_, Some(index)) => memory.index = Some(index),
            _ => memory.offset = parse_small(term).map_or(memory.offset, |n| n.wrapping_mul(sign)),
        }
    }
    Some(memory)
}

/// A register that is written whole: one of 32 or 64 bits.
fn general(name: &str) -> Option<Register> {
    general_of_any_size(name).filter(|&(_, size)| size >= 4).map(|(number, _)| number)
}

fn general_of_any_size(name: &str) -> Option<(Register, u8)> {
    let legacy = |pair: [u8; 2]| {
        const NAMES: [&[u8; 2]; 8] = [b"ax", b"cx", b"dx", b"bx", b"sp", b"bp", b"si", b"di"];
        NAMES.iter().position(|&&known| known == pair).map(|number| number as u8)
    };
    match *name.as_bytes() {
        [b'r', b'0'..=b'9', ..] => {
            let digits = name[1..].trim_end_matches(['d', 'w', 'b']);
            let size = match &name[1 + digits.len()..] {
                "d" => 4,
                "w" => 2,
                "b" => 1,
                _ => 8,
            };
            Some((digits.parse().ok().filter(|number| (8..16).contains(number))?, size))
        }
        [b'r', first, second] => Some((legacy([first, second])?, 8)),
        [b'e', first, second] => Some((legacy([first, second])?, 4)),
        [first, b'l' | b'h'] => Some((legacy([first, b'x'])?, 1)),
        [first, second, b'l'] => Some((legacy([first, second])?, 1)),
        [first, second] => Some((legacy([first, second])?, 2)),
        _ => None,
    }
}

pub(super) fn allocatable(word: &str) -> Option<RegisterName> {
    const STACK_POINTER: Register = 4;
    if let Some((number, size)) = general_of_any_size(word) {
        // `ah` is other bits than `al`, so it is no renaming of it.
        let is_fixed = number == STACK_POINTER || word.ends_with('h');
        return (!is_fixed).then_some(RegisterName { bank: 'g', number, size });
    }
    let banks = [("xmm", 'v', 16), ("ymm", 'v', 32), ("zmm", 'v', 64), ("k", 'k', 8)];
    banks.into_iter().find_map(|(prefix, bank, size)| {
        let number = word.strip_prefix(prefix)?.parse().ok().filter(|&number| number < 32)?;
        Some(RegisterName { bank, number, size })
    })
}
