//! The operands of NEON and floating-point instructions, and the moves and permutations on them.

use super::operands::Vector;
use super::{Arg, Lift};
use crate::machine::builder::extended;
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand};
use crate::machine::lanes::{Words, lane, register_words};

impl Vector {
    /// Lane `index`, or the one element that the operand names.
    pub fn lane(self, index: u8) -> Operand {
        let index = self.index.map_or(index, |element| element * self.count + index % self.count);
        lane(&register_words(self.number, 16), self.size, index)
    }

    /// Whether its lanes fit in a word, as all do but a polynomial product's.
    pub fn has_small_lanes(&self) -> bool {
        self.size <= 8
    }
}

impl Lift<'_> {
    pub(super) fn vector(&self, index: usize) -> Option<Vector> {
        match self.arg(index)? {
            Arg::Vector(vector) => Some(vector).filter(Vector::has_small_lanes),
            _ => None,
        }
    }

    /// Operand `index` in the shape of the destination: an element or an immediate fills each lane.
    pub(super) fn words(&self, index: usize) -> Option<Words> {
        let to = self.vector(0)?;
        match self.vector(index) {
            Some(from) if from.index.is_none() => Some(register_words(from.number, from.bytes())),
            _ => Some(self.ir.gather(to.size, to.count, {
                let value = self.element(index)?;
                move |_| value
            })),
        }
    }

    /// The registers of a list, joined.
    pub(super) fn list_words(&self, index: usize) -> Option<Words> {
        let Arg::List { first, count } = self.arg(index)? else { return None };
        let member = |member| register_words((first.number + member) % 32, 16);
        Some((0..u16::from(count)).flat_map(member).collect())
    }

    /// An operand that is one number.
    pub(super) fn element(&self, index: usize) -> Option<Operand> {
        match self.arg(index)? {
            Arg::Vector(_) => Some(self.vector(index)?.lane(0)),
            Arg::Float(value) => float_bits(value, self.vector(0)?.size).map(Const),
            _ => self.modified(index, 8),
        }
    }

    /// Writes the destination, and zeroes the rest of its register.
    pub(super) fn put_words(&self, words: &[Operand]) -> Option<()> {
        let Arg::Vector(to) = self.arg(0)? else { return None };
        self.ir.write_register(to.number, 2, words);
        Some(())
    }

    /// Writes each lane of the destination. One that names an element keeps the others.
    pub(super) fn put_lanes(&self, compute: impl Fn(u8) -> Expr) -> Option<()> {
        let Some(to) = self.vector(0) else { return self.put(compute(0)) };
        self.put_words(&match to.index {
            Some(index) => {
                self.ir.with_lane(register_words(to.number, 16), to.size, index, compute(0))?
            }
            None => self.ir.lanes(to.size, to.count, compute),
        })
    }

    /// Writes a narrowed result. The form that ends in `2` puts it above the low word.
    pub(super) fn put_narrowed(&self, compute: impl Fn(u8) -> Expr) -> Option<()> {
        if !self.name.ends_with('2') {
            return self.put_lanes(compute);
        }
        let to = self.vector(0)?;
        let upper = self.ir.lanes(to.size, to.count / 2, compute);
        self.put_words(&[register_words(to.number, 8)[0], *upper.first()?])
    }

    pub(super) fn moves(&self) -> Option<()> {
        match self.name {
            "mov" | "fmov" | "ins" | "umov" | "dup" | "movi" => self.copy(false),
            "mvni" => self.copy(true),
            "smov" => self.put(extended(self.element(1)?, self.vector(1)?.size, true)),
            "xtn" | "xtn2" => {
                let from = self.vector(1)?;
                self.put_narrowed(|index| Expr::Copy(from.lane(index)))
            }
            "ext" => self.extract(),
            "tbl" => self.look_up(),
            "rev16" => self.reverse(2),
            "rev32" => self.reverse(4),
            "rev64" => self.reverse(8),
            _ => self.interleave(),
        }
    }

    fn copy(&self, inverted: bool) -> Option<()> {
        if self.vector(1).is_some_and(|from| from.count > 1) {
            return self.put_words(&self.words(1)?);
        }
        let value = self.element(1)?;
        let value = if inverted { self.ir.not(8, value) } else { value };
        match self.vector(0) {
            Some(to) if to.count > 1 => self.put_words(&self.ir.splat(value, to.size, to.bytes())),
            _ => self.put_lanes(|_| Expr::Copy(value)),
        }
    }

    fn extract(&self) -> Option<()> {
        let joined: Words = [self.words(1)?, self.words(2)?].into_iter().flatten().collect();
        let start = u8::try_from(self.immediate(3)?).ok().filter(|&start| start < 16)?;
        let size = 1 << start.trailing_zeros().min(3);
        let count = self.vector(0)?.bytes() / size;
        self.put_words(
            &self.ir.gather(size, count, |index| lane(&joined, size, start / size + index)),
        )
    }

    fn look_up(&self) -> Option<()> {
        let (table, indices) = (self.list_words(1)?, self.vector(2)?);
        self.put_lanes(|index| self.ir.look_up(&table, indices.lane(index)))
    }

    /// Reverses the lanes within each unit of `bytes` bytes.
    fn reverse(&self, bytes: u8) -> Option<()> {
        let from = self.vector(1)?;
        let last = (bytes / from.size).checked_sub(1)?;
        self.put_lanes(|index| Expr::Copy(from.lane(index ^ last)))
    }

    fn interleave(&self) -> Option<()> {
        let (kind, half) = match self.name.split_at_checked(3)? {
            (kind @ ("zip" | "uzp" | "trn"), "1") => (kind, 0),
            (kind @ ("zip" | "uzp" | "trn"), "2") => (kind, 1),
            _ => return None,
        };
        let (sources, count) = ([self.vector(1)?, self.vector(2)?], self.vector(0)?.count);
        self.put_lanes(|index| {
            let (source, from) = match kind {
                "zip" => (index % 2, half * count / 2 + index / 2),
                "uzp" => (index * 2 / count, (index * 2 + half) % count),
                _ => (index % 2, index & !1 | half),
            };
            Expr::Copy(sources[usize::from(source)].lane(from))
        })
    }
}

/// An immediate of `fmov`. These are normal numbers in every format, with four bits of fraction.
fn float_bits(value: f64, size: u8) -> Option<u64> {
    let single = u64::from((value as f32).to_bits());
    match size {
        8 => Some(value.to_bits()),
        4 => Some(single),
        2 => Some(single >> 16 & 0xc000 | single >> 13 & 0x3fff),
        _ => None,
    }
}
