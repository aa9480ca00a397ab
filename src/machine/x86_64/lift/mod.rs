//! The x86_64 lifter: picks the family of an instruction, and reads and writes its operands.
//!
//! Each family is a method of [`Lift`] that returns `None` for an instruction it does not know.

mod bits;
mod control;
mod float;
mod integer;
mod masks;
mod opaque;
mod packed;
mod shuffles;
mod strings;
mod system;
mod vector;
mod x87;

use std::cell::Cell;

use super::operands::{Arg, Memory, Operands, letter_size, suffix_size, without_prefixes};
use super::prefixes::Prefixes;
use super::registers::{self, RSP};
use crate::machine::Decoded;
use crate::machine::builder::{Builder, part};
use crate::machine::ir::BinaryOp::{Add, ShiftLeft};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Dest, Effect, Expr, Operand, Place, Reg};

/// One instruction on its way into the IR.
struct Lift<'a> {
    ir: &'a Builder,
    /// The mnemonic without its prefixes, and without the `v` of a VEX or EVEX encoding.
    name: &'a str,
    /// Whether the encoding is VEX or EVEX, which zeroes a vector register above its result.
    is_vex: bool,
    prefixes: Prefixes<'a>,
    operands: Operands,
    /// The address of the memory operand, once it has been computed.
    address: Cell<Option<Operand>>,
}

pub(super) fn lift(decoded: &Decoded, ir: &Builder) {
    let mnemonic = without_prefixes(decoded.mnemonic);
    let prefixes = Prefixes::scan(decoded.bytes);
    if prefixes.conflict(mnemonic, decoded.operands) {
        // Even the length is in doubt, so what follows cannot be trusted either.
        return ir.unknown(Some(RSP), true);
    }
    let lifted = ir.attempt(|| {
        let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
        let mut operands = Some(Operands::parse(decoded)).filter(|it| !it.is_exotic)?;
        if mnemonic == "vmovq" {
            operands.rescale_displacement(&decoded.bytes[prefixes.len()..], 8);
        }
        let is_vex = name.len() < mnemonic.len();
        Lift { ir, name, is_vex, prefixes, operands, address: Cell::new(None) }.any()
    });
    if !lifted {
        let moves_stack = decoded.operands.split(", ").any(registers::is_stack_pointer)
            || ["push", "pop", "enter", "leave"].iter().any(|stem| mnemonic.starts_with(stem));
        ir.unknown(moves_stack.then_some(RSP), control::may_transfer_control(mnemonic));
    }
}

impl Lift<'_> {
    fn any(&self) -> Option<()> {
        let has_vector = self.args().iter().any(|arg| matches!(arg, Arg::Vector { .. }));
        if has_vector || self.is_vex || self.name.starts_with("cvt") {
            self.vector()
        } else if self.name.starts_with('k') {
            self.mask_operation()
        } else if self.name.starts_with('f') {
            self.x87()
        } else {
            self.first_of(&[Self::integer, Self::control, Self::bits, Self::system, Self::string])
        }
    }

    fn first_of(&self, families: &[fn(&Self) -> Option<()>]) -> Option<()> {
        let lifts = |family: &fn(&Self) -> Option<()>| {
            self.address.set(None);
            self.ir.attempt(|| family(self))
        };
        families.iter().any(lifts).then_some(())
    }

    fn args(&self) -> &[Arg] {
        &self.operands.args
    }

    fn arg(&self, index: usize) -> Option<Arg> {
        self.args().get(index).copied()
    }

    /// The size of an operand that fits in a word.
    fn size(&self, index: usize) -> Option<u8> {
        Some(self.arg(index)?.size()).filter(|size| matches!(size, 1 | 2 | 4 | 8))
    }

    /// The address within its segment, as `lea` computes it, at a width of `size` bytes.
    fn effective_address(&self, memory: Memory, size: u8) -> Expr {
        let base = memory.base.map(Operand::Place);
        let index = memory.index.map(|index| {
            let shift = Const(memory.scale.trailing_zeros().into());
            self.ir.binary(ShiftLeft, size, Operand::Place(index), shift)
        });
        let sum = match (base, index) {
            (Some(base), Some(index)) => Expr::Binary(Add, base, index),
            (Some(only), None) | (None, Some(only)) => Expr::Copy(only),
            (None, None) => return Expr::Copy(Const(memory.displacement)),
        };
        match memory.displacement {
            0 => sum,
            displacement => Expr::Binary(Add, self.ir.value(size, sum), Const(displacement)),
        }
    }

    fn address(&self, memory: Memory) -> Operand {
        let address = self.address.get().unwrap_or_else(|| {
            let size = self.prefixes.address_size();
            let offset = self.ir.value(size, self.effective_address(memory, size));
            match memory.segment {
                Some(base) => self.ir.binary(Add, 8, Operand::Place(Place::word(base)), offset),
                None => offset,
            }
        });
        self.address.set(Some(address));
        address
    }

    /// An operand that fits in a word. An immediate is cut to the size of the first operand.
    fn read(&self, index: usize) -> Option<Operand> {
        match self.arg(index)? {
            Arg::Register(place) => Some(Operand::Place(place)),
            Arg::Immediate(value) => Some(part(Const(value), 0, self.size(0).unwrap_or(8))),
            Arg::Memory(memory) => Some(self.ir.load(self.address(memory), self.size(index)?)),
            Arg::Vector { .. } | Arg::X87 | Arg::Other => None,
        }
    }

    /// Writes an operand that fits in a word, and returns where the value can now be read.
    fn write(&self, index: usize, value: Expr) -> Option<Operand> {
        match self.arg(index)? {
            Arg::Register(place) => Some(self.ir.assign(destination(place), value)),
            Arg::Memory(memory) => {
                let size = self.size(index)?;
                let value = self.ir.value(size, value);
                self.ir.store(self.address(memory), value, size);
                Some(value)
            }
            _ => None,
        }
    }

    /// Writes the first operand.
    fn put(&self, value: Expr) -> Option<()> {
        self.write(0, value).map(drop)
    }

    /// Copies the second operand to the first.
    fn copy(&self) -> Option<()> {
        match *self.args() {
            [Arg::Register(place), Arg::Memory(memory)] if place.size == memory.size => {
                let address = self.address(memory);
                self.ir.push(Effect::Load { to: destination(place), address });
                Some(())
            }
            _ => self.put(Expr::Copy(self.read(1)?)),
        }
    }

    /// Writes the low `size` bytes of a register that the instruction does not name.
    fn write_implicit(&self, reg: Reg, size: u8, value: Expr) {
        self.ir.assign(destination(Place::low(reg, size)), value);
    }
}

/// A write of 32 bits zeroes the rest of the register, and a narrower one keeps it.
fn destination(place: Place) -> Dest {
    Dest { place, clears_rest: place.size >= 4 }
}

fn low(reg: Reg, size: u8) -> Operand {
    Operand::Place(Place::low(reg, size))
}
