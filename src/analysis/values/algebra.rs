//! Builds terms in a normal form, so that equal values get the same name as often as is cheap.
//! Additions, subtractions and scalings become linear sums.

use smallvec::smallvec;

use super::predicate::Predicate;
use super::properties::Roots;
use super::term::{Location, Parts, Request, Term, Terms, Value};
use crate::machine::ir::{BinaryOp, UnaryOp, mask, sign_extend};

const MINUS_ONE: u64 = u64::MAX;

impl Terms {
    /// `value` as a constant plus scaled parts.
    pub fn linear(&self, value: Value) -> (u64, Parts) {
        match *self.peek(value) {
            Term::Const(constant) => (constant, Parts::new()),
            Term::Sum { constant, ref parts } => (constant, Parts::from_slice(parts)),
            _ => (0, smallvec![(value, 1)]),
        }
    }

    /// `constant` plus each value times its coefficient.
    pub fn sum(&self, mut constant: u64, addends: &[(Value, u64)]) -> Value {
        let mut parts = Parts::new();
        for &(addend, scale) in addends {
            let (own_constant, own_parts) = self.linear(addend);
            constant = constant.wrapping_add(own_constant.wrapping_mul(scale));
            for &(part, coefficient) in &own_parts {
                let coefficient = coefficient.wrapping_mul(scale);
                match parts.binary_search_by_key(&part, |&(known, _)| known) {
                    Ok(at) => parts[at].1 = parts[at].1.wrapping_add(coefficient),
                    Err(at) => parts.insert(at, (part, coefficient)),
                }
            }
        }
        parts.retain(|&mut (_, coefficient)| coefficient != 0);
        match parts[..] {
            [] => self.constant(constant),
            [(part, 1)] if constant == 0 => part,
            [(part, scale)] => self
                .map_choice(part, |arm| arm.wrapping_mul(scale).wrapping_add(constant))
                .unwrap_or_else(|| self.name(Term::Sum { constant, parts })),
            _ => self.name(Term::Sum { constant, parts }),
        }
    }

    pub fn plus(&self, value: Value, constant: i64) -> Value {
        let constant = constant as u64;
        self.recall(Request::Plus(value, constant), || self.sum(constant, &[(value, 1)]))
    }

    pub fn minus(&self, left: Value, right: Value) -> Value {
        self.sum(0, &[(left, 1), (right, MINUS_ONE)])
    }

    /// False only if nothing bounds `left - right`, as one part is subtracted that nothing cancels.
    /// It names no term, and so is quick.
    pub(super) fn may_differ_little(&self, left: Value, right: Value) -> bool {
        let is_plain = |value| !matches!(*self.peek(value), Term::Const(_) | Term::Sum { .. });
        !(is_plain(left) && is_plain(right)) || left == right || self.properties(right).max() <= 1
    }

    pub fn locate(&self, address: Value) -> Location {
        match *self.peek(address) {
            Term::Sum { constant, ref parts } => {
                if let [(base, 1)] = parts[..] {
                    return Location { base, offset: constant as i64 };
                }
            }
            Term::Const(constant) => {
                return Location { base: Value::ZERO, offset: constant as i64 };
            }
            _ => return Location { base: address, offset: 0 },
        }
        let (constant, parts) = self.linear(address);
        let base = if constant == 0 { address } else { self.sum(0, &parts) };
        Location { base, offset: constant as i64 }
    }

    /// A choice between two constants: its condition and its arms.
    pub fn as_choice(&self, value: Value) -> Option<(Predicate, u64, u64)> {
        let Term::Select(predicate, then, otherwise) = *self.peek(value) else { return None };
        Some((predicate, self.as_constant(then)?, self.as_constant(otherwise)?))
    }

    /// `change` applied to a constant or to both arms of a choice between constants.
    fn map_choice(&self, value: Value, change: impl Fn(u64) -> u64) -> Option<Value> {
        if let Some(constant) = self.as_constant(value) {
            return Some(self.constant(change(constant)));
        }
        let (predicate, then, otherwise) = self.as_choice(value)?;
        Some(self.select(predicate, self.constant(change(then)), self.constant(change(otherwise))))
    }

    pub fn select(&self, predicate: Predicate, then: Value, otherwise: Value) -> Value {
        match predicate {
            Predicate::Always(false) => otherwise,
            Predicate::Always(true) => then,
            _ if then == otherwise => then,
            _ => self.name(Term::Select(predicate, then, otherwise)),
        }
    }

    /// The plainest value with the same low `size` bytes.
    pub fn low_part(&self, value: Value, size: u8) -> Value {
        if size == 8 {
            return value;
        }
        let (constant, mut parts) = self.linear(value);
        for (part, coefficient) in &mut parts {
            *coefficient = sign_extend(*coefficient, size) as u64;
            *part = match self.term(*part) {
                Term::Truncate(inner, kept) | Term::SignExtend(inner, kept) if kept >= size => {
                    self.low_part(inner, size)
                }
                Term::Insert { offset: 0, size: kept, part, .. } if kept >= size => {
                    self.low_part(part, size)
                }
                Term::Insert { word, offset, .. } if offset >= size => self.low_part(word, size),
                _ => *part,
            };
        }
        self.sum(sign_extend(constant, size) as u64, &parts)
    }

    #[inline]
    fn fits(&self, value: Value, max: u64) -> bool {
        self.properties(value).max() <= max
    }

    #[inline]
    pub fn truncate(&self, value: Value, size: u8) -> Value {
        if size == 8 || self.fits(value, mask(size)) {
            return value;
        }
        self.recall(Request::Truncate(value, size), || self.build_truncated(value, size))
    }

    fn build_truncated(&self, value: Value, size: u8) -> Value {
        let low = self.low_part(value, size);
        if self.fits(low, mask(size)) {
            return low;
        }
        self.map_choice(low, |arm| arm & mask(size))
            .unwrap_or_else(|| self.name(Term::Truncate(low, size)))
    }

    pub fn sign_extend(&self, value: Value, size: u8) -> Value {
        if size == 8 || self.fits(value, mask(size) >> 1) {
            return value;
        }
        let low = self.low_part(value, size);
        self.map_choice(low, |arm| sign_extend(arm, size) as u64)
            .unwrap_or_else(|| self.name(Term::SignExtend(low, size)))
    }

    /// `size` bytes of `word`, from byte `offset`.
    pub fn extract(&self, word: Value, offset: u8, size: u8) -> Value {
        if offset == 0 {
            return self.truncate(word, size);
        }
        match self.term(word) {
            Term::Insert { offset: at, size: held, part, .. } if (at, held) == (offset, size) => {
                part
            }
            _ => {
                let count = self.constant(u64::from(offset) * 8);
                self.truncate(self.binary(BinaryOp::ShiftRight, 8, word, count), size)
            }
        }
    }

    /// `word` with `size` bytes from byte `offset` replaced by `part`, which must fit.
    pub fn insert(&self, word: Value, offset: u8, size: u8, part: Value) -> Value {
        let kept = !(mask(size) << (offset * 8));
        let around = self.properties(word);
        if (around.zeros | around.ones) & kept == kept {
            return self.sum(around.ones & kept, &[(part, 1 << (offset * 8))]);
        }
        self.name(Term::Insert { word, offset, size, part })
    }

    pub fn unary(&self, op: UnaryOp, size: u8, input: Value) -> Value {
        match self.as_constant(input).and_then(|input| op.apply(size, input)) {
            Some(result) => self.constant(result),
            None => self.name(Term::Unary(op, size, input)),
        }
    }

    pub fn binary(&self, op: BinaryOp, size: u8, left: Value, right: Value) -> Value {
        self.recall(Request::Binary(op, size, left, right), || {
            self.build_binary(op, size, left, right)
        })
    }

    fn build_binary(&self, op: BinaryOp, size: u8, left: Value, right: Value) -> Value {
        use BinaryOp::{Add, And, Mul, Or, ShiftLeft, ShiftRight, ShiftRightSigned, Sub, Xor};
        let commutes = matches!(op, Mul | And | Or | Xor);
        if commutes && self.as_constant(left).is_some() && self.as_constant(right).is_none() {
            return self.binary(op, size, right, left);
        }
        let constant = self.as_constant(right);
        if let Some(constant) = constant
            && op.apply(size, 0, 0).is_some()
            && let Some(folded) =
                self.map_choice(left, |a| op.apply(size, a, constant).unwrap_or(0))
        {
            return folded;
        }
        let possible = self.properties(left).max() & mask(size);
        let whole = match (op, constant) {
            (Add, _) => self.sum(0, &[(left, 1), (right, 1)]),
            (Sub, _) => self.minus(left, right),
            (Mul, Some(factor)) => self.scaled(left, factor),
            (ShiftLeft, Some(count @ 0..64)) => self.scaled(left, 1 << count),
            (Or | Xor | ShiftRight | ShiftRightSigned, Some(0)) => left,
            (Xor, _) if left == right => Value::ZERO,
            (And | Or, _) if left == right => left,
            (Xor, Some(bits)) if bits & mask(size) == mask(size) => {
                self.sum(MINUS_ONE, &[(left, MINUS_ONE)])
            }
            (And, Some(bits)) if bits & possible == 0 => Value::ZERO,
            (And, Some(bits)) if bits & possible == possible => left,
            (And, Some(bits @ (0xff | 0xffff | 0xffff_ffff))) => {
                self.truncate(left, bits.count_ones() as u8 / 8)
            }
            (And, Some(bits)) => {
                let bits = bits & mask(size);
                let needed = [1, 2, 4].into_iter().find(|&size| bits <= mask(size)).unwrap_or(8);
                let low = self.low_part(left, needed);
                self.map_choice(low, |arm| arm & bits)
                    .unwrap_or_else(|| self.name(Term::Binary(And, 8, low, self.constant(bits))))
            }
            (Or, Some(bits)) if bits & possible == 0 => self.plus(left, bits as i64),
            (Or, _) => (self.offset_by(left, right).or_else(|| self.offset_by(right, left)))
                .unwrap_or_else(|| self.name(Term::Binary(op, size, left, right))),
            _ => self.name(Term::Binary(op, size, left, right)),
        };
        self.truncate(whole, size)
    }

    /// `(x >> k) << k` is a mask, as when unoptimised code aligns a pointer.
    fn scaled(&self, value: Value, factor: u64) -> Value {
        match self.term(value) {
            Term::Binary(BinaryOp::ShiftRight, 8, whole, count)
                if factor.is_power_of_two()
                    && self.as_constant(count) == Some(factor.ilog2().into()) =>
            {
                self.binary(BinaryOp::And, 8, whole, self.constant(factor.wrapping_neg()))
            }
            _ => self.sum(0, &[(value, factor)]),
        }
    }

    /// `address | offset` as a sum. The stack is aligned, so compilers add small offsets to its
    /// addresses with `or`, or by putting them in place of the low bits.
    fn offset_by(&self, address: Value, offset: Value) -> Option<Value> {
        let bits = self.properties(offset).max();
        (bits < 16 && self.roots(address).has(Roots::STACK)).then_some(())?;
        let address = match self.term(address) {
            Term::Binary(BinaryOp::And, 8, whole, kept)
                if self.as_constant(kept) == Some(!bits) =>
            {
                whole
            }
            _ => address,
        };
        let location = self.locate(address);
        let is_aligned = location.base == self.entry(self.stack_pointer)
            && (location.offset as u64).wrapping_add(self.entry_misalignment) & bits == 0;
        is_aligned.then(|| self.sum(0, &[(address, 1), (offset, 1)]))
    }

    /// `value` with each join that `lookup` knows replaced.
    pub fn substitute(&self, value: Value, lookup: &impl Fn(Value) -> Option<Value>) -> Value {
        if !self.properties(value).has_join {
            return value;
        }
        let inner = |input| self.substitute(input, lookup);
        match self.term(value) {
            Term::Join { .. } => lookup(value).unwrap_or(value),
            Term::Sum { constant, mut parts } => {
                parts.iter_mut().for_each(|(part, _)| *part = inner(*part));
                self.sum(constant, &parts)
            }
            Term::Truncate(input, size) => self.truncate(inner(input), size),
            Term::SignExtend(input, size) => self.sign_extend(inner(input), size),
            Term::Insert { word, offset, size, part } => {
                self.insert(inner(word), offset, size, inner(part))
            }
            Term::Unary(op, size, input) => self.unary(op, size, inner(input)),
            Term::Binary(op, size, left, right) => self.binary(op, size, inner(left), inner(right)),
            Term::Select(predicate, then, otherwise) => {
                self.select(self.substitute_in(predicate, lookup), inner(then), inner(otherwise))
            }
            Term::Flags { kind, size, left, right } => {
                self.name(Term::Flags { kind, size, left: inner(left), right: inner(right) })
            }
            _ => value,
        }
    }
}
