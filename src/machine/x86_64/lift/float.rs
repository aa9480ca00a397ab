//! SSE's and AVX's floating-point arithmetic and conversions.

use super::Lift;
use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::{Expr, Operand, UnaryOp};
use crate::machine::lanes::{Words, lane};

/// What the last two letters of a mnemonic say: `ss`, `sd`, `ps` or `pd`.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub size: u8,
    pub is_scalar: bool,
}

/// A mnemonic's stem and format.
pub(super) fn split_format(name: &str) -> Option<(&str, Format)> {
    let (stem, suffix) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let (size, is_scalar) = match suffix {
        "ss" => (4, true),
        "sd" => (8, true),
        "ps" => (4, false),
        "pd" => (8, false),
        _ => return None,
    };
    Some((stem, Format { size, is_scalar }))
}

fn convert(value: Operand) -> Expr {
    Expr::Unary(UnaryOp::Convert, value)
}

impl Lift<'_> {
    pub(super) fn float(&self) -> Option<()> {
        if let Some(formats) = self.name.strip_prefix("cvt") {
            let (from, to) = formats.strip_prefix('t').unwrap_or(formats).split_once('2')?;
            return self.conversion(from, to);
        }
        let (stem, format) = split_format(self.name)?;
        let size = format.size;
        match stem {
            "add" => self.float_binary(FloatAdd, format),
            "sub" => self.float_binary(FloatSub, format),
            "mul" => self.float_binary(FloatMul, format),
            "div" => self.float_binary(FloatDiv, format),
            "sqrt" | "round" | "rndscale" if format.is_scalar => {
                self.put_lane(size, 0, convert(self.scalar(size)?))
            }
            "sqrt" | "round" | "rndscale" => self.each_lane(size, convert),
            "hadd" => self.horizontal(FloatAdd, size),
            "hsub" => self.horizontal(FloatSub, size),
            "addsub" => self.subtract_and_add(size),
            "comi" | "ucomi" => {
                self.ir.opaque_flags(&[lane(&self.previous()?, size, 0), self.scalar(size)?]);
                Some(())
            }
            _ => self.fused(stem, format),
        }
    }

    fn float_binary(&self, op: BinaryOp, Format { size, is_scalar }: Format) -> Option<()> {
        if !is_scalar {
            return self.lanewise(op, size);
        }
        let left = lane(&self.previous()?, size, 0);
        self.put_lane(size, 0, Expr::Binary(op, left, self.scalar(size)?))
    }

    fn subtract_and_add(&self, size: u8) -> Option<()> {
        let (left, right) = (self.previous()?, self.last()?);
        self.put_words(&self.ir.lanes(size, self.width()? / size, |index| {
            let op = if index % 2 == 0 { FloatSub } else { FloatAdd };
            Expr::Binary(op, lane(&left, size, index), lane(&right, size, index))
        }))
    }

    /// `vfmadd231` and its kin. The digits name the two factors and then the addend.
    fn fused(&self, stem: &str, Format { size, is_scalar }: Format) -> Option<()> {
        let (kind, order) = stem.split_at_checked(stem.len().checked_sub(3)?)?;
        // Whether the product is negated, and whether the addend is in even and in odd lanes.
        let (negate_product, negate_addend) = match kind {
            "fmadd" => (false, [false, false]),
            "fmsub" => (false, [true, true]),
            "fnmadd" => (true, [false, false]),
            "fnmsub" => (true, [true, true]),
            "fmaddsub" => (false, [true, false]),
            "fmsubadd" => (false, [false, true]),
            _ => return None,
        };
        let order = match order {
            "132" => [0, 2, 1],
            "213" => [1, 0, 2],
            "231" => [1, 2, 0],
            _ => return None,
        };
        let width = self.width()?;
        let read = |index| self.words(self.arg(index)?, if is_scalar { size } else { width });
        let inputs: [Words; 3] = [read(0)?, read(1)?, read(2)?];
        let compute = |index: u8| {
            let terms = order.map(|operand| lane(&inputs[operand], size, index));
            self.ir.multiply_add(size, terms, negate_product, negate_addend[usize::from(index % 2)])
        };
        if is_scalar {
            let kept = self.words(self.arg(0)?, width)?;
            return self.put_words(&self.ir.with_lane(kept, size, 0, compute(0))?);
        }
        self.put_words(&self.ir.lanes(size, width / size, compute))
    }

    fn conversion(&self, from: &str, to: &str) -> Option<()> {
        let size_of = |format| match format {
            "ph" => Some(2),
            "ss" | "ps" | "dq" | "udq" => Some(4),
            "sd" | "pd" | "qq" | "uqq" => Some(8),
            _ => None,
        };
        match (from, to) {
            ("si" | "usi", _) => {
                let source = self.read(self.places().len().checked_sub(1)?)?;
                self.put_lane(size_of(to)?, 0, convert(source))
            }
            (_, "si" | "usi") => self.put(convert(self.scalar(size_of(from)?)?)),
            ("ss" | "sd", _) => {
                self.put_lane(size_of(to)?, 0, convert(self.scalar(size_of(from)?)?))
            }
            _ => self.convert_lanes(size_of(from)?, size_of(to)?),
        }
    }

    fn convert_lanes(&self, from: u8, to: u8) -> Option<()> {
        let source = self.source(0)?;
        let count = match source {
            _ if from <= to => self.width()? / to,
            super::Arg::Memory(memory) => memory.broadcast.unwrap_or(memory.size / from),
            _ => source.size() / from,
        };
        let source = self.words(source, count.checked_mul(from)?)?;
        let converted = self.ir.lanes(to, count, |index| convert(lane(&source, from, index)));
        self.put_bytes(count * to, &converted)
    }
}
