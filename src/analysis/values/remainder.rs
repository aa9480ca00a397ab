//! Bounds a remainder that a compiler works out with no division, as `x - 7 * (x * m >> k)`.
//!
//! Each step is read as a multiple of `x`, give or take its rounding. In a remainder the multiples
//! all but cancel, and only the rounding is left. No compiler's own sequence is looked for.

use super::{Term, Terms, Value};
use crate::machine::ir::{BinaryOp, mask, sign_extend};

/// A slope of one. It has room for a 64-bit factor's high half, and a shift after it.
const ONE: i128 = 1 << 80;
/// More than floats lose of a number here, as a share of it.
const MARGIN: f64 = 1e-12;

/// `slope * x + constant`, less what each rounding drops.
#[derive(Clone, PartialEq)]
struct Line {
    slope: i128,
    constant: f64,
    /// By the value that is rounded: what it adds at most. It may add anything from zero to that.
    roundings: Vec<(Value, f64)>,
}

impl Line {
    const X: Line = Line { slope: ONE, constant: 0.0, roundings: Vec::new() };

    fn plus(mut self, other: &Line, factor: i64) -> Option<Line> {
        self.slope = self.slope.checked_add(other.slope.checked_mul(factor.into())?)?;
        self.constant += other.constant * factor as f64;
        for &(rounded, most) in &other.roundings {
            match self.roundings.iter_mut().find(|it| it.0 == rounded) {
                Some(known) => known.1 += most * factor as f64,
                None => self.roundings.push((rounded, most * factor as f64)),
            }
        }
        Some(self)
    }

    /// The line of `result`: this times `factor`, over two to the power of `shift`, rounded down.
    fn scaled(mut self, factor: u64, shift: u64, result: Value) -> Option<Line> {
        let is_exact = u64::from(self.slope.trailing_zeros()) >= shift && shift <= 64;
        self.slope = is_exact.then(|| (self.slope >> shift).checked_mul(factor.into()))??;
        let divisor = (1u128 << shift) as f64;
        self.constant *= factor as f64 / divisor;
        self.roundings.iter_mut().for_each(|it| it.1 *= factor as f64 / divisor);
        self.roundings.push((result, 1.0 / divisor - 1.0));
        Some(self)
    }
}

struct Lines<'a> {
    terms: &'a Terms,
    x: Value,
}

impl Terms {
    /// The most that the low `size` bytes of `value` can be, if they are a remainder.
    pub(super) fn largest_remainder(&self, value: Value, size: u8) -> Option<u64> {
        let largest = |x| {
            let lines = Lines { terms: self, x };
            lines.largest(&lines.modulo(value, size)?, size, false)
        };
        // For an even divisor, the dividend may be shifted first.
        let multiplied = self.dividend(value, false)?;
        largest(multiplied).or_else(|| match self.term(multiplied) {
            Term::Binary(BinaryOp::ShiftRight, _, x, _) => largest(x),
            _ => None,
        })
    }

    /// What is multiplied by a constant within `value`, before bits of the product are dropped.
    fn dividend(&self, value: Value, is_shifted: bool) -> Option<Value> {
        match self.term(value) {
            Term::Binary(BinaryOp::MulHighUnsigned | BinaryOp::DivUnsigned, _, x, by) => {
                Some(if self.as_constant(x).is_some() { by } else { x })
            }
            Term::Binary(BinaryOp::ShiftRight, _, whole, _) => self.dividend(whole, true),
            Term::Truncate(whole, _) | Term::Binary(BinaryOp::And, _, whole, _) => {
                self.dividend(whole, is_shifted)
            }
            Term::Sum { parts, .. } => match parts[..] {
                [(x, _)] if is_shifted => Some(x),
                // The quotient is what is subtracted.
                _ => (parts.iter().filter(|it| is_shifted || (it.1 as i64) < 0))
                    .find_map(|it| self.dividend(it.0, false)),
            },
            _ => None,
        }
    }
}

impl Lines<'_> {
    /// The most that it can be, if it always fits `size` bytes. It is whole, so above -1 is enough.
    fn largest(&self, line: &Line, size: u8, is_never_negative: bool) -> Option<u64> {
        let far = line.slope as f64 / ONE as f64 * self.terms.properties(self.x).max() as f64;
        let (mut low, mut high) = (line.constant, line.constant);
        for most in line.roundings.iter().map(|it| it.1).chain([far]) {
            *(if most < 0.0 { &mut low } else { &mut high }) += most * (1.0 + MARGIN);
        }
        let slack = MARGIN * line.constant.abs();
        let fits = (is_never_negative || low - slack > -1.0) && high + slack < mask(size) as f64;
        fits.then_some((high + slack) as u64)
    }

    /// One that is the low `size` bytes of `value`, as nothing wraps.
    fn exact(&self, value: Value, size: u8) -> Option<Line> {
        let (terms, line) = (self.terms, self.modulo(value, size)?);
        let (constant, parts) = terms.linear(terms.low_part(value, size));
        let only_adds = constant == 0
            && parts.iter().all(|it| it.1 == 1 && matches!(terms.term(it.0), Term::Binary(..)));
        let fits = match line == Line::X {
            true => terms.properties(self.x).max() <= mask(size),
            false => self.largest(&line, size, only_adds).is_some(),
        };
        fits.then_some(line)
    }

    /// One that has the same low `size` bytes as `value`.
    fn modulo(&self, value: Value, size: u8) -> Option<Line> {
        let terms = self.terms;
        let parts_of = |value| terms.linear(terms.low_part(value, size));
        // `x` may be a sum, whose parts are then mixed in with the rest.
        let &(first, 1) = parts_of(self.x).1.first()? else { return None };
        let times = parts_of(value).1.iter().find(|it| it.0 == first).map_or(0, |it| it.1);
        let (constant, rest) =
            parts_of(terms.sum(0, &[(value, 1), (self.x, times.wrapping_neg())]));
        let constant = sign_extend(constant, size) as f64;
        let line = Line { slope: 0, constant, ..Line::X }.plus(&Line::X, times as i64)?;
        rest.iter()
            .try_fold(line, |line, &(part, factor)| line.plus(&self.step(part)?, factor as i64))
    }

    fn step(&self, value: Value) -> Option<Line> {
        match self.terms.term(value) {
            Term::Truncate(whole, size) => self.exact(whole, size),
            // What clears the low bits is a shift, and a shift back.
            Term::Binary(BinaryOp::And, 8, whole, bits) => {
                let unit = self.terms.as_constant(bits)?.wrapping_neg();
                let shift =
                    self.terms.constant(unit.is_power_of_two().then(|| unit.ilog2())?.into());
                let shifted =
                    self.step(self.terms.binary(BinaryOp::ShiftRight, 8, whole, shift))?;
                Line { slope: 0, ..Line::X }.plus(&shifted, unit.try_into().ok()?)
            }
            Term::Binary(op, size, left, right) => {
                let is_swapped =
                    op == BinaryOp::MulHighUnsigned && self.terms.as_constant(left).is_some();
                let (whole, by) = if is_swapped { (right, left) } else { (left, right) };
                let (whole, by) = (self.exact(whole, size)?, self.terms.as_constant(by)?);
                match op {
                    BinaryOp::ShiftRight => whole.scaled(1, by, value),
                    BinaryOp::MulHighUnsigned => whole.scaled(by, u64::from(size) * 8, value),
                    // The slope is rounded down, by less than a 65,536th at the end of a word.
                    BinaryOp::DivUnsigned if whole == Line::X && by > 0 => {
                        let roundings = vec![(value, -1.0), (self.x, 1.0 / 65536.0)];
                        Some(Line { slope: ONE / i128::from(by), constant: 0.0, roundings })
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
