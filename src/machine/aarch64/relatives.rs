//! Spares capstone the aarch64 instructions that differ from another only in their registers and
//! their offset.
//!
//! capstone takes microseconds to print an alias, and most words that are new to the cache are a
//! known one with other registers. Which registers are equal, and which are number 31, decides the
//! alias, so a relative keeps both.

use std::rc::Rc;

use crate::base::arch::Arch;
use crate::machine::instruction::Form;
use crate::machine::text::{Draft, TextBuf, push_magnitude};
use crate::machine::{Access, Action, Decoder, Meaning, Register, Text, parse_number};

/// The lowest bit of each register field.
const D: u32 = 0;
const N: u32 = 5;
const T2: u32 = 10;
const M: u32 = 16;

/// No other register number in a relative starts with this digit or the next two.
const FIRST: u8 = 4;

/// A field that holds a multiple of what its first `#` prints: its lowest bit, its width, and
/// whether it is signed.
type Immediate = Option<(u32, u32, bool)>;

/// Common classes of instruction: a mask, the bits under it, the register fields and the immediate.
const CLASSES: [(u32, u32, &[u32], Immediate); 10] = [
    (0x3b00_0000, 0x3900_0000, &[D, N], Some((10, 12, false))), // load or store at an offset
    (0x3b20_0000, 0x3800_0000, &[D, N], Some((12, 9, true))),   // the same, unscaled or indexed
    (0x3b20_0c00, 0x3820_0800, &[D, N, M], None),               // the same, at a register's offset
    (0x3a00_0000, 0x2800_0000, &[D, N, T2], Some((15, 7, true))), // load or store a pair
    (0x1f80_0000, 0x1100_0000, &[D, N], Some((10, 12, false))), // add or subtract an immediate
    (0x1e80_0000, 0x1200_0000, &[D, N], None), // logic with an immediate, and bit fields
    (0x5fe0_0000, 0x5280_0000, &[D], Some((5, 16, false))), // move into the lowest bits
    (0x1f80_0000, 0x1280_0000, &[D], None),    // move an immediate
    (0x1e00_0000, 0x0a00_0000, &[D, N, M], None), // arithmetic and logic on registers
    (0x1fe0_0000, 0x1a80_0000, &[D, N, M], None), // conditional select
];

pub(in crate::machine) fn derive(decoder: &mut Decoder, key: u128) -> Option<Rc<Form>> {
    let word = key as u32;
    let (relative, renumbering) = relative(word)?;
    let relative = decoder.relative(key ^ u128::from(word ^ relative))?;
    let (usual, mut text) = (relative.text.borrow(), Draft::EMPTY);
    renumbering.apply(usual, &mut text)?;
    let text = TextBuf::whole(&text, usual.mnemonic);
    Some(match renumbering.meaning(&relative.meaning) {
        Some(meaning) => Rc::new(Form::new(Arch::Aarch64, key, meaning, text)),
        None => decoder.form(&word.to_le_bytes(), usual.mnemonic(), text.operands(), false),
    })
}

struct Renumbering {
    /// The numbers that a relative's registers, from [`FIRST`], stand for.
    registers: [u8; 3],
    /// What its immediate, whose field is 1, must be multiplied by.
    factor: i64,
}

/// An instruction with its registers renumbered. `None` if it has no relative but itself.
fn relative(word: u32) -> Option<(u32, Renumbering)> {
    let &(.., fields, immediate) = CLASSES.iter().find(|(mask, bits, ..)| word & mask == *bits)?;
    let (mut relative, mut registers, mut count) = (word, [0; 3], 0);
    for field in fields.iter().filter(|&field| word >> field & 31 != 31) {
        let number = (word >> field & 31) as u8;
        let place = registers[..count].iter().position(|&known| known == number).unwrap_or(count);
        registers[place] = number;
        count = count.max(place + 1);
        relative = relative & !(31 << field) | (place as u32 + u32::from(FIRST)) << field;
    }
    let mut factor = 1;
    // A zero is not printed, and can change the alias.
    if let Some((low, width, is_signed)) = immediate
        && word >> low & ((1 << width) - 1) != 0
    {
        let top = word << (32 - low - width);
        factor = if is_signed {
            (top as i32 >> (32 - width)).into()
        } else {
            (top >> (32 - width)).into()
        };
        // capstone prints a negative step after an access as if it were unsigned.
        if factor < 0 && width == 9 && word >> 10 & 3 == 1 {
            return None;
        }
        relative = relative & !(((1 << width) - 1) << low) | 1 << low;
    }
    (relative != word).then_some((relative, Renumbering { registers, factor }))
}

impl Renumbering {
    /// Turns the relative's meaning into the original's. `None` where it must be worked out afresh.
    fn meaning(&self, relative: &Meaning) -> Option<Meaning> {
        const STACK_POINTER: u32 = 1 << 31;
        let real = |register: Register| {
            let place = usize::from(register.wrapping_sub(FIRST));
            self.registers.get(place).copied().unwrap_or(register)
        };
        let mask = |mask: u32| {
            let renumbered = (FIRST..FIRST + 3).map(|it| (mask >> it & 1) << real(it));
            renumbered.fold(mask & STACK_POINTER, |all, bit| all | bit)
        };
        let scaled = |number: i32| number * self.factor as i32;
        let action = match relative.action {
            _ if relative.writes & STACK_POINTER != 0 => return None,
            Action::Other => Action::Other,
            Action::Load(first, second) => Action::Load(real(first), second.map(real)),
            Action::Store(first, second) => Action::Store(real(first), second.map(real)),
            Action::Copy { to, from } => Action::Copy { to: real(to), from: real(from) },
            Action::Constant(to, number) => Action::Constant(real(to), scaled(number)),
            Action::Compare(number) => Action::Compare(scaled(number)),
            Action::AddConstant { to, from, amount } => {
                Action::AddConstant { to: real(to), from: real(from), amount: scaled(amount) }
            }
            _ => return None,
        };
        let memory = relative.memory.map(|memory| Access {
            base: memory.base.map(real),
            index: memory.index.map(real),
            offset: scaled(memory.offset),
            ..memory
        });
        let (writes, reads) = (mask(relative.writes), mask(relative.reads));
        Some(Meaning { action, memory, writes, reads, ..*relative })
    }

    /// Writes the original's text, from the relative's. `None` if its operands do not start with a
    /// register, as when a prefetch uses that field for its kind.
    fn apply(&self, relative: Text<'_>, out: &mut Draft) -> Option<()> {
        let is_bank = |letter: u8| matches!(letter, b'x' | b'w' | b'b' | b'h' | b's' | b'd' | b'q');
        let operands = relative.operands();
        operands.bytes().next().filter(|&first| is_bank(first))?;
        out.push_str(&relative.head[..relative.head.len() - operands.len()]);
        let mut before = [b' '; 2];
        for (at, byte) in operands.bytes().enumerate() {
            match (self.registers.get(usize::from(byte.wrapping_sub(b'0' + FIRST))), before) {
                (_, [_, b'#']) if self.factor != 1 => {
                    let length =
                        operands[at..].bytes().take_while(u8::is_ascii_alphanumeric).count();
                    let (unit, rest) = operands[at..].split_at(length);
                    let number = parse_number(unit)? as i64 * self.factor;
                    if number < 0 {
                        out.push_ascii(b'-');
                    }
                    push_magnitude(out, number.unsigned_abs());
                    out.push_str(rest);
                    break;
                }
                (Some(&number), [b' ' | b'[', bank]) if is_bank(bank) => {
                    if number >= 10 {
                        out.push_ascii(b'0' + number / 10);
                    }
                    out.push_ascii(b'0' + number % 10);
                }
                _ => out.push_ascii(byte),
            }
            before = [before[1], byte];
        }
        Some(())
    }
}
