//! Reads an aarch64 instruction's meaning from its text.

use super::shape::{bit, parse_small, split_at, split_operands};
use super::{Action, Encoding, Flow, Kind, Meaning, Memory, Register, RegisterName};

const STACK_POINTER: Register = 31;
/// x0 to x18, and the link register.
const CALLER_SAVED: u32 = 0x7_ffff | 1 << 30;

#[inline]
pub(super) fn encoding(code: &[u8], address: u64) -> Option<Encoding> {
    let word = u32::from_le_bytes(*code.first_chunk()?);
    let signed = |low: u32, bits: u32| i64::from((word << (32 - low - bits)) as i32 >> (32 - bits));
    let in_words = |low: u32, bits: u32| {
        (((1u32 << bits) - 1) << low, Some(address.wrapping_add_signed(signed(low, bits) * 4)))
    };
    let (field, target) = match word >> 24 {
        top if top & 0x7c == 0x14 => in_words(0, 26),
        // Conditional branches, cbz and cbnz, and loads of literals.
        top if top == 0x54 || top & 0x7e == 0x34 || top & 0x3b == 0x18 => in_words(5, 19),
        top if top & 0x7e == 0x36 => in_words(5, 14),
        top if top & 0x1f == 0x10 => {
            let distance = signed(5, 19) << 2 | i64::from(word >> 29 & 3);
            let target = match top >> 7 {
                0 => address.wrapping_add_signed(distance),
                _ => (address & !0xfff).wrapping_add_signed(distance << 12),
            };
            (0x60ff_ffe0, Some(target))
        }
        _ => (0, None),
    };
    Some(Encoding { key: u128::from(word & !field) | 4 << 120, target })
}

/// The target is always the last operand.
pub(super) fn around_target(operands: &str) -> [&str; 3] {
    [&operands[..operands.rfind(' ').map_or(0, |at| at + 1)], "", ""]
}

pub(super) fn meaning(name: &str, operands: &str, is_relative: bool) -> Meaning {
    let [first, second, third, fourth] = split_operands(operands);
    let flow = flow(name);
    let is_padding = name == "nop" || (name, first) == ("udf", "#0");
    let kind = if is_padding { Kind::Padding } else { Kind::Instruction };
    let size = access_size(name, first);
    let is_literal = is_relative && name.starts_with("ldr");
    let memory =
        memory(operands, size).or(is_literal.then(|| Memory { size, ..Memory::default() }));
    let (to, from) = (general(first), general(second));
    let action = match (name, to, from) {
        ("b.hi" | "b.ls", ..) => Action::Bound(1),
        ("b.hs" | "b.lo", ..) => Action::Bound(0),
        (_, Some(target), _) if matches!(flow, Flow::Call | Flow::Jump) => Action::Through(target),
        ("cmp", ..) => parse_small(second).map_or(Action::Other, Action::Compare),
        ("adr", Some(to), _) => Action::Address(to),
        ("adrp", Some(to), _) => Action::Page(to),
        ("mrs", Some(to), _) if second.eq_ignore_ascii_case("tpidr_el0") => {
            Action::ThreadPointer(to)
        }
        ("mov" | "sxtw", Some(to), Some(from)) => Action::Copy { to, from },
        ("mov", Some(to), _) if second.ends_with("zr") => Action::Constant(to, 0),
        ("mov", Some(to), _) => {
            parse_small(second).map_or(Action::Other, |value| Action::Constant(to, value))
        }
        ("movk", Some(to), _) if third.is_empty() => {
            parse_small(second).map_or(Action::Other, |value| Action::LowHalf(to, value))
        }
        ("add", Some(to), Some(from)) => add(to, from, third, fourth),
        ("ldr" | "ldur" | "ldrb" | "ldrh" | "ldrsw" | "ldp", Some(to), _) => Action::Load(to, from),
        ("str" | "stur" | "stp", Some(first), _) => Action::Store(first, from),
        ("stp", None, Some(second)) => Action::Store(STACK_POINTER, Some(second)),
        _ => Action::Other,
    };
    let moves_base = operands.ends_with('!') || !operands.ends_with(']');
    let moved = memory.filter(|_| moves_base).and_then(|memory| memory.base);
    Meaning {
        kind,
        flow,
        action,
        memory,
        writes: writes(name, flow, to, from) | bit(moved),
        reads: 0,
    }
}

fn flow(name: &str) -> Flow {
    match name {
        "bl" | "blr" | "blraa" | "blraaz" | "blrab" | "blrabz" => Flow::Call,
        "b" | "br" | "braa" | "braaz" | "brab" | "brabz" => Flow::Jump,
        "cbz" | "cbnz" | "tbz" | "tbnz" => Flow::Branch,
        "ret" | "retaa" | "retab" | "eret" => Flow::Return,
        "svc" => Flow::Trap,
        "brk" | "udf" | "hlt" => Flow::Stop,
        _ if name.starts_with("b.") || name.starts_with("bc.") => Flow::Branch,
        _ => Flow::Next,
    }
}

fn add(to: Register, left: Register, right: &str, modifier: &str) -> Action {
    let shift = split_at(modifier, b' ').and_then(|(_, shift)| parse_small(shift));
    let shift = shift.unwrap_or(0).clamp(0, 63) as u8;
    match (general(right), parse_small(right)) {
        (Some(right), _) => {
            Action::Add { to, left, right, shift, signed: modifier.starts_with("sxt") }
        }
        (_, Some(amount)) => {
            Action::AddConstant { to, from: left, amount: amount << shift.min(12) }
        }
        _ => Action::Other,
    }
}

fn writes(name: &str, flow: Flow, first: Option<Register>, second: Option<Register>) -> u32 {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    match flow {
        Flow::Call => CALLER_SAVED,
        Flow::Trap => 1,
        Flow::Next if starts(&["stx", "stlx"]) => bit(first),
        Flow::Next if starts(&["st", "cmp", "cmn", "tst", "ccm"]) => 0,
        // Pairs and atomics.
        Flow::Next if starts(&["ld", "swp", "casp"]) => bit(first) | bit(second),
        Flow::Next => bit(first),
        _ => 0,
    }
}

fn access_size(name: &str, register: &str) -> u8 {
    match name.as_bytes() {
        [.., b'b'] => 1,
        [.., b'h'] => 2,
        [.., b's', b'w'] => 4,
        _ => allocatable(register).map_or(0, |register| register.size),
    }
}

fn memory(operands: &str, size: u8) -> Option<Memory> {
    let inside =
        split_at(&operands[operands.bytes().rposition(|byte| byte == b'[')? + 1..], b']')?.0;
    let [base, second] = split_operands(inside);
    let (base, index) = (Some(general(base)?), general(second));
    let offset = parse_small(second).unwrap_or(0);
    Some(Memory { base, index, offset, size, is_thread_local: false })
}

fn general(name: &str) -> Option<Register> {
    match name {
        "sp" => Some(STACK_POINTER),
        _ => name.strip_prefix(['x', 'w'])?.parse().ok().filter(|&number| number < STACK_POINTER),
    }
}

pub(super) fn allocatable(word: &str) -> Option<RegisterName> {
    let (bank, size) = match word.bytes().next()? {
        b'x' => ('g', 8),
        b'w' => ('g', 4),
        b'b' => ('v', 1),
        b'h' => ('v', 2),
        b's' => ('v', 4),
        b'd' => ('v', 8),
        b'q' => ('v', 16),
        // Their size is in a suffix.
        b'v' | b'z' => ('v', 0),
        b'p' => ('k', 0),
        _ => return None,
    };
    let number = word[1..].parse().ok().filter(|&number| number < 32)?;
    Some(RegisterName { bank, number, size })
}
