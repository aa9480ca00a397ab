//! Spares capstone the aarch64 instructions that differ from another only in their registers.
//!
//! capstone takes microseconds to print an alias, and most words that are new to the cache are a
//! known one with other registers. Which registers are equal, and which are number 31, decides the
//! alias, so a relative keeps both.

use std::rc::Rc;

use crate::machine::instruction::Form;
use crate::machine::{Decoder, Kind};

/// The lowest bit of each register field.
const D: u32 = 0;
const N: u32 = 5;
const T2: u32 = 10;
const M: u32 = 16;

/// No other register number in a relative starts with this digit or the next two.
const FIRST: u8 = 4;

/// Common classes of instruction: a mask, the bits under it, and the register fields.
const CLASSES: [(u32, u32, &[u32]); 9] = [
    (0x3b00_0000, 0x3900_0000, &[D, N]), // load or store at an offset
    (0x3b20_0000, 0x3800_0000, &[D, N]), // the same, unscaled or indexed
    (0x3b20_0c00, 0x3820_0800, &[D, N, M]), // the same, at a register's offset
    (0x3a00_0000, 0x2800_0000, &[D, N, T2]), // load or store a pair
    (0x1f80_0000, 0x1100_0000, &[D, N]), // add or subtract an immediate
    (0x1e80_0000, 0x1200_0000, &[D, N]), // logic with an immediate, and bit fields
    (0x1f80_0000, 0x1280_0000, &[D]),    // move an immediate
    (0x1e00_0000, 0x0a00_0000, &[D, N, M]), // arithmetic and logic on registers
    (0x1fe0_0000, 0x1a80_0000, &[D, N, M]), // conditional select
];

pub(in crate::machine) fn derive(decoder: &mut Decoder, bytes: &[u8]) -> Option<Rc<Form>> {
    let (relative, renumbering) = relative(bytes)?;
    let relative =
        Some(decoder.decode(&relative, 0)).filter(|it| it.meaning().kind == Kind::Instruction)?;
    let operands = renumbering.apply(relative.form.text.operands())?;
    Some(decoder.form(bytes, relative.mnemonic(), &operands, false))
}

/// The numbers that a relative's registers, from [`FIRST`], stand for.
struct Renumbering([u8; 3]);

/// An instruction with its registers renumbered. `None` if it has no relative but itself.
fn relative(bytes: &[u8]) -> Option<([u8; 4], Renumbering)> {
    let word = u32::from_le_bytes(bytes.try_into().ok()?);
    let (.., fields) = CLASSES.iter().find(|(mask, bits, _)| word & mask == *bits)?;
    let (mut relative, mut registers, mut count) = (word, [0; 3], 0);
    for field in fields.iter().filter(|&field| word >> field & 31 != 31) {
        let number = (word >> field & 31) as u8;
        let place = registers[..count].iter().position(|&known| known == number).unwrap_or(count);
        registers[place] = number;
        count = count.max(place + 1);
        relative = relative & !(31 << field) | (place as u32 + u32::from(FIRST)) << field;
    }
    (relative != word).then_some((relative.to_le_bytes(), Renumbering(registers)))
}

impl Renumbering {
    /// Turns the relative's operands into the original's. `None` if they do not start with a
    /// register, as when a prefetch uses that field for its kind.
    fn apply(&self, operands: &str) -> Option<String> {
        let is_bank =
            |letter: &u8| matches!(letter, b'x' | b'w' | b'b' | b'h' | b's' | b'd' | b'q');
        operands.as_bytes().first().filter(|first| is_bank(first))?;
        let mut restored = String::with_capacity(operands.len() + 3);
        let (bytes, mut copied) = (operands.as_bytes(), 0);
        for at in 1..bytes.len() {
            if (b'0' + FIRST..b'3' + FIRST).contains(&bytes[at])
                && is_bank(&bytes[at - 1])
                && (at == 1 || matches!(bytes[at - 2], b' ' | b'['))
            {
                let number = self.0[usize::from(bytes[at] - b'0' - FIRST)];
                restored.push_str(&operands[copied..at]);
                if number >= 10 {
                    restored.push(char::from(b'0' + number / 10));
                }
                restored.push(char::from(b'0' + number % 10));
                copied = at + 1;
            }
        }
        restored.push_str(&operands[copied..]);
        Some(restored)
    }
}
