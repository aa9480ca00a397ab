//! Spares capstone the aarch64 instructions that differ from another only in their registers and
//! their offset.
//!
//! capstone takes microseconds to print an alias, and most words that are new to the cache are a
//! known one with other registers. Which registers are equal, and which are number 31, decides the
//! alias, so a relative keeps both.

use std::rc::Rc;

use crate::base::arch::Arch;
use crate::machine::decoder::new_form;
use crate::machine::instruction::Form;
use crate::machine::text::{TextBuf, push_magnitude};
use crate::machine::{Access, Action, Decoder, Kind, Meaning, Register, parse_number};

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

pub(in crate::machine) fn derive(decoder: &mut Decoder, bytes: &[u8]) -> Option<Rc<Form>> {
    let (relative, renumbering) = relative(bytes)?;
    let relative =
        Some(decoder.decode(&relative, 0)).filter(|it| it.meaning().kind == Kind::Instruction)?;
    let operands = renumbering.apply(relative.form.text.operands())?;
    Some(match renumbering.meaning(relative.meaning()) {
        Some(meaning) => {
            let text = TextBuf::new(relative.mnemonic(), &operands, None);
            Rc::new(new_form(Arch::Aarch64, bytes, meaning, text))
        }
        None => decoder.form(bytes, relative.mnemonic(), &operands, false),
    })
}

struct Renumbering {
    /// The numbers that a relative's registers, from [`FIRST`], stand for.
    registers: [u8; 3],
    /// What its immediate, whose field is 1, must be multiplied by.
    factor: i64,
}

/// An instruction with its registers renumbered. `None` if it has no relative but itself.
fn relative(bytes: &[u8]) -> Option<([u8; 4], Renumbering)> {
    let word = u32::from_le_bytes(bytes.try_into().ok()?);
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
    (relative != word).then_some((relative.to_le_bytes(), Renumbering { registers, factor }))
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

    /// Turns the relative's operands into the original's. `None` if they do not start with a
    /// register, as when a prefetch uses that field for its kind.
    fn apply(&self, operands: &str) -> Option<String> {
        let is_bank =
            |letter: &u8| matches!(letter, b'x' | b'w' | b'b' | b'h' | b's' | b'd' | b'q');
        operands.as_bytes().first().filter(|first| is_bank(first))?;
        let mut restored = String::with_capacity(operands.len() + 10);
        let (bytes, mut copied) = (operands.as_bytes(), 0);
        for at in 1..bytes.len() {
            if bytes[at - 1] == b'#' && self.factor != 1 {
                let length =
                    bytes[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
                let number = parse_number(&operands[at..at + length])? as i64 * self.factor;
                restored.push_str(&operands[copied..at]);
                restored.push_str(if number < 0 { "-" } else { "" });
                push_magnitude(&mut restored, number.unsigned_abs());
                copied = at + length;
                break;
            }
            if (b'0' + FIRST..b'3' + FIRST).contains(&bytes[at])
                && is_bank(&bytes[at - 1])
                && (at == 1 || matches!(bytes[at - 2], b' ' | b'['))
            {
                let number = self.registers[usize::from(bytes[at] - b'0' - FIRST)];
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
