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

/// The mask register `k0` to `k7`.
pub(super) const fn mask_register(number: u16) -> Reg {
    Reg::special(2 + number)
}

/// The general or mask register with this name.
pub(super) fn parse(name: &str) -> Option<Place> {
    let low = |number: u16, size| Some(Place::low(Reg::general(number), size));
    match *name.as_bytes() {
        [b'r', digit @ b'8'..=b'9', ref suffix @ ..] => {
            low((digit - b'0').into(), numbered_size(suffix)?)
        }
        [b'r', b'1', digit @ b'0'..=b'5', ref suffix @ ..] => {
            low((10 + digit - b'0').into(), numbered_size(suffix)?)
        }
        [b'r', first, second] => low(legacy(first, second)?, 8),
        [b'e', first, second] => low(legacy(first, second)?, 4),
        [b'k', digit @ b'0'..=b'7'] => Some(Place::word(mask_register((digit - b'0').into()))),
        [first, b'l'] => low(legacy(first, b'x')?, 1),
        [first, b'h'] => Some(Place { offset: 1, ..low(legacy(first, b'x')?, 1)? }),
        [first, second, b'l'] => low(legacy(first, second).filter(|&number| number >= 4)?, 1),
        [first, second] => low(legacy(first, second)?, 2),
        _ => None,
    }
}

/// The number of the register that has these letters in [`STEMS`].
fn legacy(first: u8, second: u8) -> Option<u16> {
    Some(match &[first, second] {
        b"ax" => 0,
        b"cx" => 1,
        b"dx" => 2,
        b"bx" => 3,
        b"sp" => 4,
        b"bp" => 5,
        b"si" => 6,
        b"di" => 7,
        _ => return None,
    })
}

fn numbered_size(suffix: &[u8]) -> Option<u8> {
    match *suffix {
        [] => Some(8),
        [letter] => super::operands::letter_size(letter).filter(|&size| size < 8),
        _ => None,
    }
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
