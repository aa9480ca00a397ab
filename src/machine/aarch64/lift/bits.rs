//! aarch64's shifts, extensions, bit fields and bit counts.

use super::Lift;
use crate::machine::builder::{extended, part};
use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand, UnaryOp};
use crate::machine::lanes::lane;

impl Lift<'_> {
    pub(super) fn bits(&self) -> Option<()> {
        let (ir, size, source) = (self.ir, self.size(0)?, self.read(1)?);
        self.put(match self.name {
            "lsl" => self.shift(ShiftLeft)?,
            "lsr" => self.shift(ShiftRight)?,
            "asr" => self.shift(ShiftRightSigned)?,
            "ror" => self.shift(RotateRight)?,
            "extr" => ir.funnel(size, source, self.read(2)?, self.read(3)?),
            "sxtb" | "uxtb" => extended(source, 1, self.name == "sxtb"),
            "sxth" | "uxth" => extended(source, 2, self.name == "sxth"),
            "sxtw" | "uxtw" => extended(source, 4, self.name == "sxtw"),
            "ubfx" | "sbfx" | "ubfiz" | "sbfiz" | "bfxil" | "bfi" => self.bit_field(source)?,
            "bfc" => self.bit_field(Const(0))?,
            "clz" => Expr::Unary(UnaryOp::LeadingZeros, source),
            "cls" => {
                let changes =
                    ir.binary(Xor, size, source, ir.binary(ShiftLeft, size, source, Const(1)));
                Expr::Unary(UnaryOp::LeadingZeros, ir.binary(Or, size, changes, Const(1)))
            }
            "rbit" => Expr::Unary(UnaryOp::ReverseBits, source),
            "rev" => Expr::Unary(UnaryOp::SwapBytes, source),
            "rev16" => self.swap_bytes_within(2, size, source),
            "rev32" => self.swap_bytes_within(4, size, source),
            name if name.starts_with("crc32") => {
                let data_size = match name.bytes().last()? {
                    b'b' => 1,
                    b'h' => 2,
                    _ => 8,
                };
                Expr::Copy(ir.crc(source, part(self.read(2)?, 0, data_size)))
            }
            _ => return None,
        })
    }

    fn shift(&self, op: BinaryOp) -> Option<Expr> {
        let last_bit = Const(u64::from(self.size(0)?) * 8 - 1);
        Some(Expr::Binary(op, self.read(1)?, self.ir.binary(And, 1, self.read(2)?, last_bit)))
    }

    fn swap_bytes_within(&self, unit: u8, size: u8, source: Operand) -> Expr {
        let swapped = |index| Expr::Unary(UnaryOp::SwapBytes, lane(&[source], unit, index));
        Expr::Copy(self.ir.lanes(unit, size / unit, swapped)[0])
    }

    /// The last two operands are the field's lowest bit and its width.
    fn bit_field(&self, source: Operand) -> Option<Expr> {
        let (ir, size, last) = (self.ir, self.size(0)?, self.args.len() - 1);
        let (start, width) = (self.immediate(last - 1)?, self.immediate(last)?);
        let above = (u64::from(size) * 8).checked_sub(start.checked_add(width)?)?;
        let ones = u64::MAX.checked_shr(64 - width as u32)?;
        let shifted = |op, value, count| ir.binary(op, size, value, Const(count));
        let extracted = || Expr::Binary(And, shifted(ShiftRight, source, start), Const(ones));
        let placed = || Expr::Binary(ShiftLeft, shifted(And, source, ones), Const(start));
        let signed = |left, right| {
            Expr::Binary(ShiftRightSigned, shifted(ShiftLeft, source, left), Const(right))
        };
        let merged = |field, hole: u64| {
            let kept = ir.binary(And, size, self.read(0)?, Const(!hole));
            Some(Expr::Binary(Or, kept, ir.value(size, field)))
        };
        match self.name {
            "ubfx" => Some(extracted()),
            "ubfiz" => Some(placed()),
            "sbfx" => Some(signed(above, above + start)),
            "sbfiz" => Some(signed(above + start, above)),
            "bfxil" => merged(extracted(), ones),
            _ => merged(placed(), ones << start),
        }
    }
}
