//! x86_64's string instructions. They run forwards, since the ABI keeps the direction flag clear.

use super::registers::{RAX, RCX, RDI, RSI};
use super::{Arg, Lift, low, suffix_size};
use crate::machine::builder::{FLAGS, whole};
use crate::machine::ir::BinaryOp::{Add, Mul};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Effect, Expr, FlagSource, Operand, Reg};

impl Lift<'_> {
    pub(super) fn string(&self) -> Option<()> {
        let has_segment =
            |arg: &Arg| matches!(arg, Arg::Memory(memory) if memory.segment.is_some());
        if self.prefixes.address_size() != 8 || self.args().iter().any(has_segment) {
            return None;
        }
        let size = suffix_size(self.name)?;
        let stem = &self.name[..self.name.len() - 1];
        if self.prefixes.repeats() { self.repeated(stem, size) } else { self.once(stem, size) }
    }

    fn once(&self, stem: &str, size: u8) -> Option<()> {
        let ir = self.ir;
        let at = |reg| ir.load(whole(reg), size);
        match stem {
            "movs" => ir.store(whole(RDI), at(RSI), size),
            "stos" => ir.store(whole(RDI), low(RAX, size), size),
            "lods" => self.write_implicit(RAX, size, Expr::Copy(at(RSI))),
            "scas" => ir.flags(size, FlagSource::Subtract(low(RAX, size), at(RDI))),
            "cmps" => ir.flags(size, FlagSource::Subtract(at(RSI), at(RDI))),
            _ => return None,
        }
        self.advance(stem, Const(size.into()));
        Some(())
    }

    fn repeated(&self, stem: &str, size: u8) -> Option<()> {
        let ir = self.ir;
        let bytes = match size {
            1 => whole(RCX),
            _ => ir.binary(Mul, 8, whole(RCX), Const(size.into())),
        };
        let at = |reg| ir.load_opaque(whole(reg), bytes);
        let (inputs, source) = match stem {
            "movs" => (Vec::new(), Some(whole(RSI))),
            "stos" => (vec![low(RAX, size)], None),
            "scas" => return self.search(stem, [low(RAX, size), at(RDI)]),
            "cmps" => return self.search(stem, [at(RSI), at(RDI)]),
            _ => return None,
        };
        ir.push(Effect::StoreOpaque { address: whole(RDI), size: bytes, inputs, source });
        self.advance(stem, bytes);
        ir.set(RCX, Expr::Copy(Const(0)));
        Some(())
    }

    /// A repeated comparison, which stops where the data says.
    fn search(&self, stem: &str, [left, right]: [Operand; 2]) -> Option<()> {
        let distance = self.ir.opaque(&[left, right, whole(RCX)]);
        self.ir.opaque_flags(&[FLAGS, distance]);
        self.advance(stem, distance);
        self.ir.set(RCX, Expr::Opaque(vec![distance]));
        Some(())
    }

    fn advance(&self, stem: &str, bytes: Operand) {
        let pointers: &[Reg] = match stem {
            "movs" | "cmps" => &[RSI, RDI],
            "lods" => &[RSI],
            _ => &[RDI],
        };
        for &reg in pointers {
            self.ir.set(reg, Expr::Binary(Add, whole(reg), bytes));
        }
    }
}
