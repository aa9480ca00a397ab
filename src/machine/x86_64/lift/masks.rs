//! Operations on AVX-512's mask registers.

use super::{Arg, Lift, suffix_size};
use crate::machine::builder::{ONES, clearing, part};
use crate::machine::ir::BinaryOp::*;
use crate::machine::ir::Expr;
use crate::machine::ir::Operand::Const;

impl Lift<'_> {
    pub(super) fn mask_operation(&self) -> Option<()> {
        let (ir, size) = (self.ir, suffix_size(self.name)?);
        let input = |index| Some(part(self.read(index)?, 0, size));
        let (value, size) = match &self.name[..self.name.len() - 1] {
            "kmov" => (Expr::Copy(input(1)?), size),
            "knot" => (Expr::Binary(Xor, input(1)?, ONES), size),
            "kand" => (Expr::Binary(And, input(1)?, input(2)?), size),
            "kandn" => (Expr::Binary(And, ir.not(size, input(1)?), input(2)?), size),
            "kor" => (Expr::Binary(Or, input(1)?, input(2)?), size),
            "kxor" => (Expr::Binary(Xor, input(1)?, input(2)?), size),
            "kxnor" => (Expr::Binary(Xor, ir.not(size, input(1)?), input(2)?), size),
            "kadd" => (Expr::Binary(Add, input(1)?, input(2)?), size),
            "kshiftl" => (Expr::Binary(ShiftLeft, input(1)?, part(input(2)?, 0, 1)), size),
            "kshiftr" => (Expr::Binary(ShiftRight, input(1)?, part(input(2)?, 0, 1)), size),
            "kunpckb" | "kunpckw" | "kunpckd" => {
                let high = ir.binary(ShiftLeft, size, input(1)?, Const(u64::from(size) * 4));
                (Expr::Binary(Or, high, part(input(2)?, 0, size / 2)), size)
            }
            "kortest" | "ktest" => {
                ir.opaque_flags(&[input(0)?, input(1)?]);
                return Some(());
            }
            _ => return None,
        };
        match self.arg(0)? {
            Arg::Register(place) => _ = ir.assign(clearing(place.reg, size), value),
            _ => self.put(value)?,
        }
        Some(())
    }
}
