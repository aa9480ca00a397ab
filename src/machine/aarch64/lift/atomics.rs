//! aarch64's atomic updates and exclusive stores, as one thread sees them.

use super::Lift;
use super::memory::split_width;
use crate::machine::builder::{part, select_if_zero};
use crate::machine::ir::BinaryOp::*;
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand};

impl Lift<'_> {
    pub(super) fn atomic(&self) -> Option<()> {
        let (stem, width) = split_width(self.name);
        let size = |index| width.size.or(self.size(index));
        // What is left after the letters for acquire and release.
        let stem = stem.strip_suffix('l').unwrap_or(stem);
        match stem.strip_suffix('a').unwrap_or(stem) {
            "stxr" | "stlxr" => self.store_exclusive(1, size(1)?),
            "stxp" | "stlxp" => self.store_exclusive(2, size(1)?),
            "cas" => self.compare_and_swap(size(0)?),
            "swp" => self.update("swp", size(0)?),
            stem => self.update(stem.strip_prefix("ld").or(stem.strip_prefix("st"))?, size(0)?),
        }
    }

    /// Stores `count` registers, or fails and says so in the first operand.
    fn store_exclusive(&self, count: u8, size: u8) -> Option<()> {
        let values = (1..=count).map(|index| Some(part(self.read(index.into())?, 0, size)));
        let values: Vec<Operand> = values.collect::<Option<_>>()?;
        self.access(usize::from(count) + 1, |address| {
            self.ir.store_opaque(address, Const((count * size).into()), &values);
            self.put(Expr::Opaque(Vec::new()))
        })
    }

    fn compare_and_swap(&self, size: u8) -> Option<()> {
        self.access(2, |address| {
            let (ir, found) = (self.ir, self.ir.load(address, size));
            let difference = ir.binary(Xor, size, found, self.read(0)?);
            let stored = ir.value(size, select_if_zero(difference, self.read(1)?, found));
            ir.store(address, stored, size);
            self.put(Expr::Copy(found))
        })
    }

    /// Combines memory with the first operand. A second register receives what memory held.
    fn update(&self, operation: &str, size: u8) -> Option<()> {
        let returns_old = self.size(1).is_some();
        self.access(1 + usize::from(returns_old), |address| {
            let (ir, value) = (self.ir, part(self.read(0)?, 0, size));
            let old = ir.load(address, size);
            let new = match operation {
                "swp" => Expr::Copy(value),
                "add" => Expr::Binary(Add, old, value),
                "eor" => Expr::Binary(Xor, old, value),
                "set" => Expr::Binary(Or, old, value),
                "clr" => Expr::Binary(And, old, ir.not(size, value)),
                "smax" | "smin" | "umax" | "umin" => Expr::Opaque(vec![old, value]),
                _ => return None,
            };
            ir.store(address, ir.value(size, new), size);
            if returns_old {
                self.write(1, Expr::Copy(old))?;
            }
            Some(())
        })
    }
}
