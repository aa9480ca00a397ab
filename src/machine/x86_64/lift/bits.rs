//! x86_64's shifts, rotations, and operations on single bits and bit fields.

use super::{Arg, Lift};
use crate::machine::builder::{FLAGS, ONES, part, select_if_zero, whole};
use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, FlagSource, Operand, UnaryOp};

impl Lift<'_> {
    pub(super) fn bits(&self) -> Option<()> {
        match self.name {
            "shl" | "sal" => self.shift(ShiftLeft),
            "shr" => self.shift(ShiftRight),
            "sar" => self.shift(ShiftRightSigned),
            "rol" | "ror" => self.rotate(),
            "rcl" | "rcr" => self.rotate_through_carry(),
            "shld" | "shrd" => self.double_shift(),
            "shlx" => self.shift_without_flags(ShiftLeft),
            "shrx" => self.shift_without_flags(ShiftRight),
            "sarx" => self.shift_without_flags(ShiftRightSigned),
            "rorx" => self.shift_without_flags(RotateRight),
            "bt" | "bts" | "btr" | "btc" => self.bit_test(),
            "bsf" | "bsr" => self.bit_scan(),
            "tzcnt" => self.count_bits(UnaryOp::TrailingZeros),
            "lzcnt" => self.count_bits(UnaryOp::LeadingZeros),
            "popcnt" => self.count_bits(UnaryOp::CountOnes),
            "andn" => self.and_not(),
            "blsi" | "blsr" | "blsmsk" => self.lowest_bit(),
            "bzhi" | "bextr" => self.bit_field(),
            "pdep" | "pext" => self.put(Expr::Opaque(vec![self.read(1)?, self.read(2)?])),
            "crc32" => self.put(Expr::Copy(self.ir.crc(self.read(0)?, self.read(1)?))),
            _ => None,
        }
    }

    /// The count in operand `index`, masked as the processor does. It is 1 if left out.
    fn shift_count(&self, index: usize) -> Option<Operand> {
        let count = if index < self.args().len() { self.read(index)? } else { Const(1) };
        let limit = if self.size(0)? == 8 { 63 } else { 31 };
        Some(self.ir.binary(And, 1, part(count, 0, 1), Const(limit)))
    }

    /// Writes the result of a shift. A count of zero leaves the flags alone.
    fn finish_shift(&self, before: Operand, count: Operand, value: Expr) -> Option<()> {
        match count {
            Const(0) => self.put(Expr::Copy(before)),
            Const(_) => self.set_flags(FlagSource::Result(self.write(0, value)?)),
            Operand::Place(_) => {
                let result = self.ir.value(self.size(0)?, value);
                self.ir.opaque_flags(&[FLAGS, before, count, result]);
                self.put(Expr::Copy(result))
            }
        }
    }

    fn shift(&self, op: BinaryOp) -> Option<()> {
        let (value, count) = (self.read(0)?, self.shift_count(1)?);
        self.finish_shift(value, count, Expr::Binary(op, value, count))
    }

    fn shift_without_flags(&self, op: BinaryOp) -> Option<()> {
        self.put(Expr::Binary(op, self.read(1)?, self.shift_count(2)?))
    }

    fn rotate(&self) -> Option<()> {
        let (value, count) = (self.read(0)?, self.shift_count(1)?);
        self.ir.opaque_flags(&[FLAGS, value, count]);
        let rightwards = if self.name == "ror" {
            count
        } else {
            let last_bit = Const(u64::from(self.size(0)?) * 8 - 1);
            self.ir.binary(And, 1, self.ir.binary(Sub, 1, Const(0), count), last_bit)
        };
        self.put(Expr::Binary(RotateRight, value, rightwards))
    }

    fn rotate_through_carry(&self) -> Option<()> {
        let inputs = [FLAGS, self.read(0)?, self.shift_count(1)?];
        let result = self.ir.opaque(&inputs);
        self.ir.opaque_flags(&inputs);
        self.put(Expr::Copy(result))
    }

    fn double_shift(&self) -> Option<()> {
        let (size, count) = (self.size(0)?, self.shift_count(2)?);
        let (value, fill) = (self.read(0)?, self.read(1)?);
        let result = if size == 2 {
            // The count can exceed the width, and then the result is undefined.
            Expr::Opaque(vec![value, fill, count])
        } else if self.name == "shrd" {
            self.ir.funnel(size, fill, value, count)
        } else {
            let rest = self.ir.binary(Sub, 1, Const(u64::from(size) * 8), count);
            self.ir.funnel(size, value, fill, rest)
        };
        self.finish_shift(value, count, result)
    }

    fn bit_test(&self) -> Option<()> {
        let (ir, size, position) = (self.ir, self.size(0)?, self.read(1)?);
        // A position in a register reaches beyond a memory operand, in both directions.
        let address = match (self.arg(0)?, position) {
            (Arg::Memory(memory), Operand::Place(_)) => {
                let bytes =
                    ir.binary(ShiftRightSigned, 8, ir.widen(position, size, true), Const(3));
                let step = ir.binary(And, 8, bytes, Const(u64::from(size).wrapping_neg()));
                Some(ir.binary(Add, self.prefixes.address_size(), self.address(memory), step))
            }
            _ => None,
        };
        let value = address.map_or_else(|| self.read(0), |at| Some(ir.load(at, size)))?;
        let position = ir.binary(And, 1, position, Const(u64::from(size) * 8 - 1));
        let bit = ir.binary(ShiftLeft, size, Const(1), position);
        ir.opaque_flags(&[FLAGS, ir.binary(And, size, value, bit)]);
        let result = match self.name {
            "bts" => Expr::Binary(Or, value, bit),
            "btr" => Expr::Binary(And, value, ir.not(size, bit)),
            "btc" => Expr::Binary(Xor, value, bit),
            _ => return Some(()),
        };
        match address {
            Some(address) => ir.store(address, ir.value(size, result), size),
            None => self.put(result)?,
        }
        Some(())
    }

    fn bit_scan(&self) -> Option<()> {
        let Arg::Register(to) = self.arg(0)? else { return None };
        let (ir, size, source) = (self.ir, to.size, self.read(1)?);
        let position = if self.name == "bsf" {
            ir.value(size, Expr::Unary(UnaryOp::TrailingZeros, source))
        } else {
            let zeros = ir.value(size, Expr::Unary(UnaryOp::LeadingZeros, source));
            ir.binary(Sub, size, Const(u64::from(size) * 8 - 1), zeros)
        };
        ir.opaque_flags(&[source]);
        // With no bit set, processors leave the register alone, even its upper half.
        let written = if size == 4 { 8 } else { size };
        let kept = part(whole(to.reg), 0, written);
        self.write_implicit(to.reg, written, select_if_zero(source, kept, position));
        Some(())
    }

    fn count_bits(&self, op: UnaryOp) -> Option<()> {
        let source = self.read(1)?;
        self.ir.opaque_flags(&[source]);
        self.put(Expr::Unary(op, source))
    }

    fn and_not(&self) -> Option<()> {
        let inverted = self.ir.not(self.size(0)?, self.read(1)?);
        let result = self.write(0, Expr::Binary(And, inverted, self.read(2)?))?;
        self.set_flags(FlagSource::Logic(result))
    }

    fn lowest_bit(&self) -> Option<()> {
        let (size, source) = (self.size(0)?, self.read(1)?);
        let value = match self.name {
            "blsi" => Expr::Binary(And, source, self.ir.binary(Sub, size, Const(0), source)),
            "blsr" => Expr::Binary(And, source, self.ir.binary(Sub, size, source, Const(1))),
            _ => Expr::Binary(Xor, source, self.ir.binary(Sub, size, source, Const(1))),
        };
        self.set_flags(FlagSource::Logic(self.write(0, value)?))
    }

    fn bit_field(&self) -> Option<()> {
        let (ir, size) = (self.ir, self.size(0)?);
        let (source, control) = (self.read(1)?, self.read(2)?);
        let (start, length) = match self.name {
            "bzhi" => (Const(0), part(control, 0, 1)),
            _ => (part(control, 0, 1), part(control, 1, 1)),
        };
        ir.opaque_flags(&[source, control]);
        let kept = ir.not(size, ir.binary(ShiftLeft, size, ONES, length));
        self.put(Expr::Binary(And, ir.binary(ShiftRight, size, source, start), kept))
    }
}
