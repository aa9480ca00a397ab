//! aarch64's loads and stores, and their addressing modes.

use super::operands::Vector;
use super::{Arg, Lift};
use crate::machine::builder::{clearing, extended, whole};
use crate::machine::ir::BinaryOp::Add;
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Effect, Expr, Operand};
use crate::machine::lanes::{Words, lane, register_words};

/// How many bytes of a general register are moved, if not all, and whether a load extends the sign.
#[derive(Clone, Copy, Default)]
pub(super) struct Width {
    pub size: Option<u8>,
    signed: bool,
}

/// A mnemonic without the letters that give its width, and that width.
pub(super) fn split_width(name: &str) -> (&str, Width) {
    let suffixes = [("sb", 1), ("sh", 2), ("sw", 4), ("b", 1), ("h", 2)];
    // The `s` of `casb` belongs to its stem.
    let skipped = if name.starts_with("cas") { 3 } else { 0 };
    let split = suffixes.into_iter().skip(skipped).find_map(|(suffix, size)| {
        Some((name.strip_suffix(suffix)?, Width { size: Some(size), signed: suffix.len() == 2 }))
    });
    split.unwrap_or((name, Width::default()))
}

impl Lift<'_> {
    pub(super) fn memory(&self) -> Option<()> {
        let (stem, width) = match self.name {
            "ldraa" | "ldrab" => ("ldr", Width::default()),
            name => split_width(name),
        };
        match stem {
            "ldr" | "ldur" | "ldtr" | "ldar" | "ldapr" | "ldapur" | "ldlar" | "ldxr" | "ldaxr" => {
                self.access(1, |address| self.load(0, address, width))
            }
            "str" | "stur" | "sttr" | "stlr" | "stlur" | "stllr" => {
                self.access(1, |address| self.store(0, address, width))
            }
            "ldp" | "ldnp" | "ldxp" | "ldaxp" => self.pair(width, Self::load),
            "stp" | "stnp" => self.pair(width, Self::store),
            "ld1" | "ld2" | "ld3" | "ld4" | "ld1r" | "ld2r" | "ld3r" | "ld4r" => {
                self.access(1, |address| self.load_structures(address))
            }
            "st1" | "st2" | "st3" | "st4" => {
                self.access(1, |address| self.store_structures(address))
            }
            "prfm" | "prfum" => Some(()),
            _ => None,
        }
    }

    /// Runs `transfer` on the address that starts at operand `index`, then updates its base.
    pub(super) fn access(
        &self,
        index: usize,
        transfer: impl FnOnce(Operand) -> Option<()>,
    ) -> Option<()> {
        let base = match self.arg(index)? {
            Arg::Base(base) => base,
            Arg::Immediate(literal) => return transfer(Const(literal)),
            _ => return None,
        };
        let close = self.args.iter().position(|arg| matches!(arg, Arg::Close { .. }))?;
        let offset = if close > index + 1 { self.modified(index + 1, 8)? } else { Const(0) };
        let address = self.ir.binary(Add, 8, whole(base), offset);
        let updated = match self.read(close + 1) {
            Some(step) => Expr::Binary(Add, address, step),
            None if self.args[close] == Arg::Close { writes_back: true } => Expr::Copy(address),
            None => return transfer(address),
        };
        // Moving the base register while updating it is unpredictable.
        let is_base = |arg: &Arg| matches!(arg, Arg::General { reg, .. } if *reg == Some(base));
        if self.args[..index].iter().any(is_base) {
            return None;
        }
        transfer(address)?;
        self.ir.set(base, updated);
        Some(())
    }

    fn transfer_size(&self, index: usize, width: Width) -> Option<u8> {
        match self.arg(index)? {
            Arg::General { size, .. } => Some(width.size.unwrap_or(size)),
            Arg::Vector(vector) => Some(vector.size),
            _ => None,
        }
    }

    fn load(&self, index: usize, address: Operand, width: Width) -> Option<()> {
        let (ir, size) = (self.ir, self.transfer_size(index, width)?);
        match self.arg(index)? {
            Arg::Vector(to) => ir.write_register(to.number, 2, &ir.load_words(address, size)),
            Arg::General { reg: Some(reg), .. } if !width.signed => {
                ir.push(Effect::Load { to: clearing(reg, size), address });
            }
            _ => _ = self.write(index, extended(ir.load(address, size), size, width.signed))?,
        }
        Some(())
    }

    fn store(&self, index: usize, address: Operand, width: Width) -> Option<()> {
        let size = self.transfer_size(index, width)?;
        match self.arg(index)? {
            Arg::Vector(from) => {
                self.ir.store_words(address, size, &register_words(from.number, size))
            }
            _ => self.ir.store(address, self.read(index)?, size),
        }
        Some(())
    }

    fn pair(
        &self,
        width: Width,
        transfer: fn(&Self, usize, Operand, Width) -> Option<()>,
    ) -> Option<()> {
        // Loading one register twice is unpredictable.
        if self.name.starts_with("ld") && self.arg(0) == self.arg(1) {
            return None;
        }
        self.access(2, |first| {
            let second = self.ir.offset(first, self.transfer_size(0, width)?.into());
            transfer(self, 0, first, width)?;
            transfer(self, 1, second, width)
        })
    }

    /// The registers of a list, each with the place in memory of any of its lanes.
    fn structures(&self) -> Option<impl Iterator<Item = (Vector, impl Fn(u8) -> u8)>> {
        let Arg::List { first, count } = self.arg(0)? else { return None };
        let per_register = if self.name.ends_with('r') { 1 } else { first.count };
        let is_interleaved = !self.name.ends_with('1');
        Some((0..count).map(move |member| {
            let number = (first.number + u16::from(member)) % 32;
            let position = move |index: u8| match is_interleaved {
                true => index % per_register * count + member,
                false => member * per_register + index,
            };
            (Vector { number, ..first }, position)
        }))
    }

    fn load_structures(&self, address: Operand) -> Option<()> {
        let ir = self.ir;
        for (to, position) in self.structures()? {
            let at = |index| ir.offset(address, u64::from(position(index) * to.size));
            let element = |index| ir.load(at(index), to.size);
            let words = match to.index {
                Some(index) => ir.with_lane(
                    register_words(to.number, 16),
                    to.size,
                    index,
                    Expr::Copy(element(0)),
                )?,
                None if self.name.ends_with('r') => ir.splat(element(0), to.size, to.bytes()),
                None if self.name == "ld1" => ir.load_words(at(0), to.bytes()),
                None => ir.lanes(to.size, to.count, |index| Expr::Copy(element(index))),
            };
            ir.write_register(to.number, 2, &words);
        }
        Some(())
    }

    fn store_structures(&self, address: Operand) -> Option<()> {
        let ir = self.ir;
        for (from, position) in self.structures()? {
            let words: Words = register_words(from.number, 16);
            let at = |index| ir.offset(address, u64::from(position(index) * from.size));
            if self.name == "st1" && from.index.is_none() {
                ir.store_words(at(0), from.bytes(), &words);
                continue;
            }
            for index in 0..from.count {
                let value = lane(&words, from.size, from.index.unwrap_or(index));
                ir.scoped(|| ir.store(at(index), value, from.size));
            }
        }
        Some(())
    }
}
