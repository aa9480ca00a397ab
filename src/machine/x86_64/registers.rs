//! x86_64's registers by name, and where the IR keeps them.

use crate::machine::abi::{SECOND_THREAD_POINTER, THREAD_POINTER};
use crate::machine::ir::{Place, Reg};
use crate::machine::text::RegisterName;

pub(super) const RAX: Reg = Reg::general(0);
pub(super) const RCX: Reg = Reg::general(1);
pub(super) const RDX: Reg = Reg::general(2);
pub(super) const RBX: Reg = Reg::general(3);
pub(super) const RSP: Reg = Reg::general(4);
pub(super) const RBP: Reg = Reg::general(5);
pub(super) const RSI: Reg = Reg::general(6);
pub(super) const RDI: Reg = Reg::general(7);
/// The whole x87 unit: its stack, control word and status word.
pub(super) const X87: Reg = Reg::special(10);
pub(super) const MXCSR: Reg = Reg::special(11);

const STEMS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
const LOW_BYTES: [&str; 8] = ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil"];
const HIGH_BYTES: [&str; 4] = ["ah", "ch", "dh", "bh"];

/// The mask register `k0` to `k7`.
pub(super) const fn mask_register(number: u16) -> Reg {
    Reg::special(2 + number)
}

/// The general or mask register with this name.
pub(super) fn parse(name: &str) -> Option<Place> {
    let find = |table: &[&str], name: &str| {
        table.iter().position(|&entry| entry == name).map(|number| Reg::general(number as u16))
    };
    match *name.as_bytes() {
        [b'r', b'0'..=b'9', ..] => parse_numbered(&name[1..]),
        [b'r', _, _] => Some(Place::low(find(&STEMS, name.get(1..)?)?, 8)),
        [b'e', _, _] => Some(Place::low(find(&STEMS, &name[1..])?, 4)),
        [b'k', digit @ b'0'..=b'7'] => Some(Place::word(mask_register((digit - b'0').into()))),
        [.., b'l'] => Some(Place::low(find(&LOW_BYTES, name)?, 1)),
        [_, b'h'] => Some(Place { reg: find(&HIGH_BYTES, name)?, offset: 1, size: 1 }),
        _ => Some(Place::low(find(&STEMS, name)?, 2)),
    }
}

fn parse_numbered(name: &str) -> Option<Place> {
    let (digits, size) = match super::operands::suffix_size(name) {
        Some(size) => (&name[..name.len() - 1], size),
        None => (name, 8),
    };
    let number = digits.parse().ok().filter(|number| (8..16).contains(number))?;
    Some(Place::low(Reg::general(number), size))
}

pub(super) fn is_stack_pointer(name: &str) -> bool {
    parse(name).is_some_and(|place| place.reg == RSP)
}

pub(super) fn register_name(reg: Reg) -> Option<String> {
    if let Some((number, word)) = reg.as_vector() {
        let width = match word {
            0 | 1 => 'x',
            2 | 3 => 'y',
            _ => 'z',
        };
        return Some(format!("{width}mm{number}"));
    }
    Some(match reg {
        THREAD_POINTER => "fs".to_owned(),
        SECOND_THREAD_POINTER => "gs".to_owned(),
        X87 => "st".to_owned(),
        MXCSR => "mxcsr".to_owned(),
        _ if reg.index() < STEMS.len() => format!("r{}", STEMS[reg.index()]),
        _ if reg.is_general() => format!("r{}", reg.index()),
        _ => format!("k{}", (0..8).find(|&number| mask_register(number) == reg)?),
    })
}

pub(super) fn allocatable(word: &str) -> Option<RegisterName> {
    if let Some(Place { reg, offset, size }) = parse(word).filter(|place| place.reg.is_general()) {
        // `ah` is other bits than `al`, so it is no renaming of it.
        let is_fixed = reg == RSP || offset > 0;
        return (!is_fixed).then_some(RegisterName { bank: 'g', number: reg.index() as u8, size });
    }
    let banks = [("xmm", 'v', 16), ("ymm", 'v', 32), ("zmm", 'v', 64), ("k", 'k', 8)];
    banks.into_iter().find_map(|(prefix, bank, size)| {
        let number = word.strip_prefix(prefix)?.parse().ok().filter(|&number| number < 32)?;
        Some(RegisterName { bank, number, size })
    })
}
