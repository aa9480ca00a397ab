//! A word's values for several values of the outcome, in four worlds.
//!
//! The worlds differ in what every unknown other than the outcome is. In the first each is
//! arbitrary, and that world says whether the word depends on the outcome at all. In the others
//! each is zero, as an accumulator starts; or all ones, as a mask can be; or, if it is added,
//! whatever makes the fewest carries. An outcome that survives only by a carry, or that cancels
//! against such a value, goes flat in those.

use std::ops::Range;

use crate::analysis::values::{Properties, scramble};
use crate::image::Image;
use crate::machine::ir::{BinaryOp, mask, sign_extend};

const ARBITRARY: Range<usize> = 0..16;
const ZEROS: Range<usize> = 16..28;
const ONES: Range<usize> = 28..36;
const NO_CARRY: Range<usize> = 36..42;
/// These differ from the first of their world by too little for arithmetic to wrap between them.
const NEAR: Range<usize> = 24..ZEROS.end;
const WORLDS: [Range<usize>; 4] = [ARBITRARY, ZEROS, ONES, NO_CARRY];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Samples {
    values: [u64; NO_CARRY.end],
    /// A set of the constants below: what has been done to the outcome on its way here.
    history: u16,
}

const ADDED_TO_UNKNOWN: u16 = 1;
const XORED_WITH_UNKNOWN: u16 = 2;
/// Two copies met by `+` after a `^` with an unknown, or the other way round. Some values of the
/// unknowns then cancel them, and those are likely if few bits are kept.
const TANGLED: u16 = 4;
/// These fill from the lowest as a float is scaled. Rounding can then take the outcome from it.
const SCALED: u16 = 0xf8;
/// Two copies cancel if the unknowns that they met make one the inverse of the other.
const MAY_CANCEL: u16 = 0x100;
/// It was multiplied by an element of the data. A second such factor may be one of many.
const WEIGHTED: u16 = 0x200;

/// It was complemented, so an outcome of zero can make an accumulator all ones.
const INVERTED: u16 = 0x400;
/// As a float it was scaled down until it makes a difference of at most one.
const FRACTION: u16 = 0x800;

impl Samples {
    /// Values for an outcome. The first two of each world differ in every bit.
    pub fn of_outcome(seed: u64) -> Samples {
        let mut values = std::array::from_fn(|index| scramble(scramble(seed) ^ index as u64));
        for world in WORLDS {
            values[world.start + 1] = !values[world.start];
        }
        for (index, bits) in NEAR.zip([12, 20, 26, 40]) {
            values[index] = values[ZEROS.start] ^ values[index] >> (64 - bits);
        }
        Samples { values, history: 0 }
    }

    /// Values for something that does not depend on the outcome.
    pub fn of_other(value: &Properties) -> Samples {
        let values = std::array::from_fn(|index| match index {
            _ if ARBITRARY.contains(&index) => value.sample,
            _ if ONES.contains(&index) => value.max(),
            _ => value.ones,
        });
        Samples { values, history: 0 }
    }

    pub fn map(&self, change: impl Fn(u64) -> u64) -> Samples {
        Samples { values: self.values.map(change), history: self.history }
    }

    pub fn zip(&self, other: &Samples, combine: impl Fn(u64, u64) -> u64) -> Samples {
        let values = std::array::from_fn(|index| combine(self.values[index], other.values[index]));
        Samples { values, history: self.history | other.history }
    }

    /// The entries of a constant table that these addresses pick. `None` if any is in no such table.
    pub fn look_up(&self, image: &Image<'_>, size: u8) -> Option<Samples> {
        let mut entries = self.clone();
        for value in &mut entries.values {
            *value = image.constant_at(*value, size)?;
        }
        Some(entries)
    }

    /// Whether it has met nothing that is known only at run time.
    pub fn is_fresh(&self) -> bool {
        self.history & !INVERTED == 0
    }

    /// Whether it keeps so much of the outcome that two values of it hardly ever meet.
    pub fn is_wide(&self) -> bool {
        let values = &self.values[ARBITRARY];
        self.bits().count_ones() >= 31
            && (1..values.len()).all(|at| !values[..at].contains(&values[at]))
    }

    /// These times some factor other than zero, which tells them apart as before.
    pub fn weighted(&self) -> Samples {
        Samples { values: self.values, history: self.history | WEIGHTED }
    }

    /// Notes that these came of `op` on a holder and `other`, in the bits of `width`.
    pub fn after_other(mut self, op: BinaryOp, other: &Properties, width: u64) -> Samples {
        let is_unknown = other.zeros | other.ones != u64::MAX;
        self.history |= match op {
            BinaryOp::Add | BinaryOp::Sub if is_unknown => ADDED_TO_UNKNOWN,
            BinaryOp::Xor if other.ones & width == width => INVERTED,
            BinaryOp::Xor if is_unknown => XORED_WITH_UNKNOWN,
            _ => 0,
        };
        self
    }

    /// Notes that these are a sum of `size` bytes. If an unknown is part of it, that can make the
    /// least of them zero.
    pub fn after_adding(mut self, size: u8) -> Samples {
        if self.history & ADDED_TO_UNKNOWN != 0 {
            let values = &mut self.values[NO_CARRY];
            // A small signed number that was zero-extended is still small in its low bytes.
            let mut narrower = [2, 4].into_iter().filter(|&width| width < size);
            let is_small =
                |&width: &u8| (1..1 << (8 * width - 6)).contains(&extent(values, width).1);
            let (least, _) = extent(values, narrower.find(is_small).unwrap_or(size));
            values.iter_mut().for_each(|value| *value = value.wrapping_sub(least) & mask(size));
        }
        self
    }

    /// `op`, which `apply` does on `size` bytes, on two holders.
    pub fn meet(
        &self,
        other: &Samples,
        (op, size): (BinaryOp, u8),
        apply: impl Fn(u64, u64) -> u64,
    ) -> Samples {
        let mut both = self.zip(other, apply);
        let (is_sum, foreign) = match op {
            BinaryOp::Add | BinaryOp::Sub => (true, XORED_WITH_UNKNOWN),
            BinaryOp::Xor => (false, ADDED_TO_UNKNOWN),
            BinaryOp::And | BinaryOp::Or => (false, 0),
            _ => return both,
        };
        if both.history & foreign != 0 {
            both.history |= TANGLED;
        }
        if self.may_mirror(other, is_sum, size) {
            both.history |= MAY_CANCEL;
        }
        both
    }

    /// Whether unknowns can well make one the inverse of the other for every outcome, and so cancel
    /// them. Unknowns are sampled as unrelated, but counters can keep `r + i` the inverse of `j - r`,
    /// and accumulators `r ^ a` that of `r ^ b`.
    fn may_mirror(&self, other: &Samples, is_sum: bool, size: u8) -> bool {
        let (either, each) = (self.history | other.history, self.history & other.history);
        // `sum + mix` cancels only if `mix` alone is -1, and it takes a complement to make that likely.
        let is_likely = match is_sum {
            true => {
                (each & XORED_WITH_UNKNOWN != 0 || either & INVERTED != 0)
                    && self.zip(other, u64::wrapping_sub).bits() != 0
            }
            // The two halves of a rotation have no bit in which to cancel.
            false => self.values != other.values && self.bits() & other.bits() != 0,
        };
        let is_fixed = |relation: Samples| {
            [ZEROS, ONES].into_iter().any(|world| relation.bits_in(world) & mask(size) == 0)
        };
        is_likely
            && either & (ADDED_TO_UNKNOWN | XORED_WITH_UNKNOWN) != 0
            && (is_fixed(self.zip(other, u64::wrapping_add))
                || is_fixed(self.zip(other, |a, b| a ^ b)))
    }

    /// Notes that these came of a float times or over `factor`. A few modest factors lose nothing,
    /// but one that is applied on every trip does.
    pub fn after_scaling(mut self, factor: Option<f64>) -> Samples {
        const BITS_A_STEP: f64 = 13.0;
        let steps = factor.map_or(1.0, |factor| (factor.abs().log2().abs() / BITS_A_STEP).ceil());
        let filled = (self.history & SCALED).count_ones() + steps.min(8.0) as u32;
        self.history |= !SCALED.unbounded_shl(filled) & SCALED;
        self
    }

    /// Notes that these are `before` times a `factor`. A float that came of an integer still has
    /// that integer's samples.
    pub fn after_shrinking(mut self, before: &Samples, factor: Option<f64>) -> Samples {
        let size = factor.map_or(f64::INFINITY, f64::abs);
        let is_small = extent(&before.values[ARBITRARY], 8).1 as f64 * size <= 1.0;
        let stays_small = before.is_fraction() && size <= 1.0;
        self.history =
            self.history & !FRACTION | if is_small || stays_small { FRACTION } else { 0 };
        self
    }

    pub fn is_two_valued(&self) -> bool {
        let values = &self.values[ARBITRARY];
        let other = values.iter().find(|&&it| it != values[0]);
        values.iter().all(|it| *it == values[0] || Some(it) == other)
    }

    pub fn is_fraction(&self) -> bool {
        self.history & FRACTION != 0
    }

    pub fn may_be_rounded_away(&self) -> bool {
        self.history & SCALED == SCALED
    }

    fn bits_in(&self, world: Range<usize>) -> u64 {
        let values = &self.values[world];
        values.iter().fold(0, |bits, value| bits | value ^ values[0])
    }

    /// The bits that depend on the outcome.
    pub fn bits(&self) -> u64 {
        self.bits_in(ARBITRARY)
    }

    /// Whether likely values of the other unknowns hide the outcome. A wide word is all ones only
    /// by design, and a mask that is so is caught where it is applied.
    pub fn is_fragile(&self) -> bool {
        const NARROW: u64 = 1 << 24;
        let from_zero = &self.values[ZEROS];
        let is_near =
            |value: &u64| (value.wrapping_sub(from_zero[0]) as i64).unsigned_abs() < NARROW;
        let is_narrow = from_zero.iter().all(is_near) || self.bits().count_ones() <= NARROW.ilog2();
        self.bits_in(ZEROS) == 0
            || self.bits_in(NO_CARRY) == 0
            || self.history & MAY_CANCEL != 0
            || (is_narrow && (self.bits_in(ONES) == 0 || self.history & TANGLED != 0))
    }

    /// Whether the outcome makes less of a difference to these than it did to `earlier`.
    pub fn has_shrunk_from(&self, earlier: &Samples) -> bool {
        [(ARBITRARY.start, ARBITRARY), (ZEROS.start, NEAR)].into_iter().any(|(first, others)| {
            let gap = |of: &Samples, at: usize| {
                (of.values[at].wrapping_sub(of.values[first]) as i64).unsigned_abs()
            };
            let changed = Vec::from_iter(others.filter(|&at| gap(self, at) != gap(earlier, at)));
            // One gap that has wrapped shrinks by chance half the time.
            changed.iter().all(|&at| gap(self, at) < gap(earlier, at))
                && changed
                    .first()
                    .is_some_and(|&at| changed.len() > 1 || gap(earlier, at) < 1 << 56)
        })
    }

    /// Whether `other` depends on the outcome in all the bits that this does.
    pub fn is_weaker_than(&self, other: &Samples) -> bool {
        other.history & !self.history == 0
            && [ARBITRARY, ZEROS]
                .into_iter()
                .all(|world| self.bits_in(world.clone()) & !other.bits_in(world) == 0)
    }

    /// Whether both depend on the outcome in the same way, whatever was added to or xored with each.
    pub fn varies_like(&self, other: &Samples) -> bool {
        self.history == other.history
            && WORLDS.into_iter().all(|world| {
                [u64::wrapping_sub, |a, b| a ^ b].into_iter().any(|relate: fn(u64, u64) -> u64| {
                    let relation = |index: usize| relate(self.values[index], other.values[index]);
                    world.clone().all(|index| relation(index) == relation(world.start))
                })
            })
    }
}

/// The least of `values` in their low `width` bytes, and how far above it the greatest is.
fn extent(values: &[u64], width: u8) -> (u64, u64) {
    let above_first = |value: &u64| sign_extend(value.wrapping_sub(values[0]), width);
    let least = values.iter().copied().min_by_key(above_first).unwrap_or_default();
    let above_least = values.iter().map(|value| value.wrapping_sub(least) & mask(width));
    (least, above_least.max().unwrap_or_default())
}
