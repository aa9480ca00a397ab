//! The aarch64 lifter: picks the family of an instruction, and reads and writes its operands.
//!
//! Each family is a method of [`Lift`] that returns `None` for an instruction it does not know.
//! Instructions are known by the aliases that the decoder prefers: `lsl`, not `ubfm`.

mod atomics;
mod bits;
mod control;
mod float;
mod integer;
mod memory;
mod opaque;
mod packed;
mod scalable;
mod vector;

use smallvec::SmallVec;

use super::operands::{self, Arg};
use super::registers::{FLOAT_CONTROL, LINK, SCALABLE, SP};
use crate::machine::Decoded;
use crate::machine::builder::{Builder, clearing};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand, Place};

/// One instruction on its way into the IR.
struct Lift<'a> {
    ir: &'a Builder,
    name: &'a str,
    args: SmallVec<[Arg<'a>; 5]>,
}

pub(super) fn lift(decoded: &Decoded, ir: &Builder) {
    let word = decoded.bytes.try_into().map_or(0, u32::from_le_bytes);
    let lifted = ir.attempt(|| {
        let name = decoded.mnemonic;
        if super::traits::is_scalable(decoded) {
            return scalable::lift(ir, name, decoded.operands);
        }
        let args = Some(operands::parse(decoded)).filter(|args| !args.contains(&Arg::Other))?;
        Lift { ir, name, args }.any(word)
    });
    if !lifted {
        let mut names = decoded.operands.split(|c: char| !c.is_ascii_alphanumeric());
        let names_stack = names.any(|name| matches!(name, "sp" | "wsp"));
        ir.unknown(names_stack.then_some(SP), control::may_transfer_control(word));
    }
}

impl<'a> Lift<'a> {
    /// Bits 25 to 28 of the word give the class of the encoding.
    fn any(&self, word: u32) -> Option<()> {
        match word >> 25 & 0xf {
            0b1000 | 0b1001 | 0b0101 | 0b1101 => self.first_of(&[Self::integer, Self::bits]),
            0b0100 | 0b0110 | 0b1100 | 0b1110 => self.first_of(&[Self::memory, Self::atomic]),
            0b0111 | 0b1111 => {
                self.first_of(&[Self::moves, Self::packed, Self::float, Self::opaque])
            }
            _ => self.control(),
        }
    }

    fn first_of(&self, families: &[fn(&Self) -> Option<()>]) -> Option<()> {
        families.iter().any(|family| self.ir.attempt(|| family(self))).then_some(())
    }

    fn arg(&self, index: usize) -> Option<Arg<'a>> {
        self.args.get(index).copied()
    }

    /// The size of a general register.
    fn size(&self, index: usize) -> Option<u8> {
        match self.arg(index)? {
            Arg::General { size, .. } => Some(size),
            _ => None,
        }
    }

    fn immediate(&self, index: usize) -> Option<u64> {
        match self.arg(index)? {
            Arg::Immediate(value) => Some(value),
            _ => None,
        }
    }

    /// A general register or an immediate.
    fn read(&self, index: usize) -> Option<Operand> {
        match self.arg(index)? {
            Arg::General { reg: Some(reg), size } => Some(Operand::Place(Place::low(reg, size))),
            Arg::General { reg: None, .. } => Some(Const(0)),
            Arg::Immediate(value) => Some(Const(value)),
            _ => None,
        }
    }

    /// Writes a general register, and returns where the value can now be read.
    fn write(&self, index: usize, value: Expr) -> Option<Operand> {
        let Arg::General { reg, size } = self.arg(index)? else { return None };
        Some(match reg {
            Some(reg) => self.ir.assign(clearing(reg, size), value),
            None => self.ir.value(size, value),
        })
    }

    /// Writes the first operand, which is a general register.
    fn put(&self, value: Expr) -> Option<()> {
        self.write(0, value).map(drop)
    }
}
