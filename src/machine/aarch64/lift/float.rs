//! aarch64's floating-point arithmetic and conversions, on scalars and on vectors.

use super::operands::Vector;
use super::{Arg, Lift};
use crate::machine::builder::{FLAGS, select, sign_bit};
use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, UnaryOp};
use crate::machine::is_listed;

const CONVERSIONS: &str = "scvtf ucvtf fcvt fcvtzs fcvtzu fcvtas fcvtau fcvtms fcvtmu fcvtns \
    fcvtnu fcvtps fcvtpu fcvtl fcvtl2 fsqrt frinta frinti frintm frintn frintp frintx frintz";

impl Lift<'_> {
    pub(super) fn float(&self) -> Option<()> {
        match self.name {
            "fcmp" | "fcmpe" | "fccmp" | "fccmpe" => self.compare(),
            "fcsel" => {
                let (test, then, otherwise) = (self.test()?, self.element(1)?, self.element(2)?);
                self.put_lanes(|_| select(test, then, otherwise))
            }
            "fneg" => self.on_sign(Xor, sign_bit),
            "fabs" => self.on_sign(And, |size| sign_bit(size) - 1),
            "fcvtn" | "fcvtn2" => {
                let from = self.vector(1)?;
                self.put_narrowed(|index| Expr::Unary(UnaryOp::Convert, from.lane(index)))
            }
            // With a third operand the number is fixed-point, and may be scaled away.
            name if self.args.len() == 2 && is_listed(CONVERSIONS, name) => self.convert(),
            // The IR has no half-precision arithmetic.
            _ => self.arithmetic(self.vector(0).filter(|to| to.size >= 4)?),
        }
    }

    fn compare(&self) -> Option<()> {
        let mut inputs = vec![self.element(0)?];
        inputs.extend(self.vector(1).map(|right| right.lane(0)));
        inputs.extend(self.name.starts_with("fcc").then_some(FLAGS));
        self.ir.opaque_flags(&inputs);
        Some(())
    }

    fn on_sign(&self, op: BinaryOp, bits: fn(u8) -> u64) -> Option<()> {
        let from = self.vector(1)?;
        self.put_lanes(|index| Expr::Binary(op, from.lane(index), Const(bits(from.size))))
    }

    fn convert(&self) -> Option<()> {
        let convert = |value| Expr::Unary(UnaryOp::Convert, value);
        let Arg::Vector(from) = self.arg(1)? else {
            let value = self.read(1)?;
            return self.put_lanes(|_| convert(value));
        };
        let first = if self.name == "fcvtl2" { from.count / 2 } else { 0 };
        self.put_lanes(|index| convert(from.lane(first + index)))
    }

    fn arithmetic(&self, to: Vector) -> Option<()> {
        let (ir, size) = (self.ir, to.size);
        if self.name == "faddp" {
            return self.pairwise(FloatAdd);
        }
        let (left, right) = (self.vector(1)?, self.vector(2)?);
        let plain =
            |op| self.put_lanes(|index| Expr::Binary(op, left.lane(index), right.lane(index)));
        let then_sign = |op, sign_op, bits| {
            self.put_lanes(|index| {
                let result = ir.binary(op, size, left.lane(index), right.lane(index));
                Expr::Binary(sign_op, result, Const(bits))
            })
        };
        let fused = |addend: Vector, negate_product, negate_addend| {
            self.put_lanes(|index| {
                let terms = [left, right, addend].map(|term| term.lane(index));
                ir.multiply_add(size, terms, negate_product, negate_addend)
            })
        };
        match self.name {
            "fadd" => plain(FloatAdd),
            "fsub" => plain(FloatSub),
            "fmul" => plain(FloatMul),
            "fdiv" => plain(FloatDiv),
            "fnmul" => then_sign(FloatMul, Xor, sign_bit(size)),
            "fabd" => then_sign(FloatSub, And, sign_bit(size) - 1),
            "fmla" => fused(to, false, false),
            "fmls" => fused(to, true, false),
            "fmadd" => fused(self.vector(3)?, false, false),
            "fmsub" => fused(self.vector(3)?, true, false),
            "fnmadd" => fused(self.vector(3)?, true, true),
            "fnmsub" => fused(self.vector(3)?, false, true),
            _ => None,
        }
    }
}
