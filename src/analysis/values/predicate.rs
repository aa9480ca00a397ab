//! Conditions on values, in a normal form: however a compiler phrases "`x` is negative", it comes
//! out as one range of `x`.

use smallvec::{SmallVec, smallvec};

use super::numbers::Numbers;
use super::term::{FlagKind, Term, Terms, Value};
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, Test, mask, sign_extend};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Predicate {
    Always(bool),
    /// The low `size` bytes of `value` are `low` or one of the `span` numbers after it, wrapping.
    Within {
        value: Value,
        size: u8,
        low: u64,
        span: u64,
    },
    /// Whether `left < right` is `holds`.
    Less {
        signed: bool,
        size: u8,
        left: Value,
        right: Value,
        holds: bool,
    },
    /// Whether a test that the flags do not define came out as `holds` at a node.
    Unknown {
        flags: Value,
        node: NodeId,
        test: Test,
        holds: bool,
    },
}

const fn sign_bit(size: u8) -> u64 {
    1 << (size * 8 - 1)
}

impl Predicate {
    pub fn negated(mut self) -> Predicate {
        match &mut self {
            Predicate::Always(holds)
            | Predicate::Less { holds, .. }
            | Predicate::Unknown { holds, .. } => *holds = !*holds,
            Predicate::Within { size, low, span, .. } => {
                *low = low.wrapping_add(*span).wrapping_add(1) & mask(*size);
                *span = mask(*size) - *span - 1;
            }
        }
        self
    }

    /// Itself if `holds`, and otherwise its negation.
    pub fn when(self, holds: bool) -> Predicate {
        if holds { self } else { self.negated() }
    }

    pub fn subjects(self) -> SmallVec<[Value; 2]> {
        match self {
            Predicate::Always(_) => smallvec![],
            Predicate::Within { value, .. } | Predicate::Unknown { flags: value, .. } => {
                smallvec![value]
            }
            Predicate::Less { left, right, .. } => smallvec![left, right],
        }
    }
}

impl Terms {
    /// What `test` asks of `flags` at `node`.
    pub(super) fn test_flags(&self, flags: Value, test: Test, node: NodeId) -> Predicate {
        let asks_result =
            matches!(test, Test::Equal | Test::NotEqual | Test::Negative | Test::NotNegative);
        let is_signed =
            matches!(test, Test::Less | Test::LessOrEqual | Test::Greater | Test::GreaterOrEqual);
        let defined = match self.term(flags) {
            Term::Flags { kind, size, left, right }
                if asks_result
                    || kind == FlagKind::Subtract
                    || (kind == FlagKind::Logic && is_signed) =>
            {
                self.compare(test, size, left, right)
            }
            // A conditional comparison that was not made.
            Term::Const(fixed) => test.holds_for(fixed as u8).map(Predicate::Always),
            _ => None,
        };
        defined.unwrap_or(Predicate::Unknown { flags, node, test, holds: true })
    }

    pub fn is_zero(&self, value: Value, size: u8) -> Predicate {
        self.within(value, size, 0, 0)
    }

    fn compare(&self, test: Test, size: u8, left: Value, right: Value) -> Option<Predicate> {
        let less = |signed, left, right| self.less(signed, size, left, right);
        let negative =
            || self.within(self.minus(left, right), size, sign_bit(size), mask(size) >> 1);
        Some(match test {
            Test::Equal => self.is_zero(self.minus(left, right), size),
            Test::NotEqual => self.is_zero(self.minus(left, right), size).negated(),
            Test::Below => less(false, left, right),
            Test::AboveOrEqual => less(false, left, right).negated(),
            Test::Above => less(false, right, left),
            Test::BelowOrEqual => less(false, right, left).negated(),
            Test::Less => less(true, left, right),
            Test::GreaterOrEqual => less(true, left, right).negated(),
            Test::Greater => less(true, right, left),
            Test::LessOrEqual => less(true, right, left).negated(),
            Test::Negative => negative(),
            Test::NotNegative => negative().negated(),
            Test::Other => return None,
        })
    }

    fn less(&self, signed: bool, size: u8, left: Value, right: Value) -> Predicate {
        let (left, right) = (self.low_part(left, size), self.low_part(right, size));
        let least = if signed { sign_bit(size) } else { 0 };
        let rank = |bound: u64| bound.wrapping_sub(least) & mask(size);
        match (self.as_constant(left), self.as_constant(right)) {
            _ if left == right => Predicate::Always(false),
            (_, Some(bound)) if rank(bound) == 0 => Predicate::Always(false),
            (_, Some(bound)) => self.within(left, size, least, rank(bound) - 1),
            (Some(bound), _) => self.within(right, size, least, rank(bound)).negated(),
            _ => Predicate::Less { signed, size, left, right, holds: true },
        }
    }

    /// That the low `size` bytes of `value` are from `low` to `low + span`.
    pub fn within(&self, value: Value, size: u8, low: u64, span: u64) -> Predicate {
        if span >= mask(size) {
            return Predicate::Always(true);
        }
        let location = self.locate(self.low_part(value, size));
        let (value, low) = (location.base, low.wrapping_sub(location.offset as u64) & mask(size));
        let arc = Numbers::arc(size, low, span);
        let possible = Numbers::between(0, self.properties(value).max() & mask(size));
        let inside = arc.intersect(&possible);
        if inside.is_empty() || inside == possible {
            return Predicate::Always(!inside.is_empty());
        }
        if let Some((predicate, then, otherwise)) = self.as_choice(value) {
            return self.by_cases(predicate, &arc, then & mask(size), otherwise & mask(size));
        }
        if let Some((is_negative, then)) = self.as_sign(value) {
            return self.by_cases(is_negative, &arc, then & mask(size), 0);
        }
        match self.term(value) {
            Term::Sum { parts, .. } if (parts[0].1 as i64).checked_neg().is_some_and(|k| k > 0) => {
                let negated = self.minus(Value::ZERO, value);
                let low = low.wrapping_add(span).wrapping_neg() & mask(size);
                Predicate::Within { value: negated, size, low, span }
            }
            Term::Truncate(inner, kept) if kept < size => self.narrow(inner, kept, &arc, 0),
            Term::SignExtend(inner, kept) if kept < size => {
                let bias = sign_bit(kept);
                let biased = Numbers::arc(size, low.wrapping_add(bias) & mask(size), span);
                self.narrow(inner, kept, &biased, bias)
            }
            _ => Predicate::Within { value, size, low, span },
        }
    }

    /// Whether `arc` holds a value that is `then` under `predicate` and `otherwise` if not.
    fn by_cases(
        &self,
        predicate: Predicate,
        arc: &Numbers,
        then: u64,
        otherwise: u64,
    ) -> Predicate {
        match (arc.contains(then), arc.contains(otherwise)) {
            (same, other) if same == other => Predicate::Always(same),
            (holds, _) => predicate.when(holds),
        }
    }

    /// For a value that can only be one of two constants: when it is the first, and both.
    pub fn as_two_valued(&self, value: Value) -> Option<(Predicate, u64, u64)> {
        if let Some((predicate, then)) = self.as_sign(value) {
            return Some((predicate, then, 0));
        }
        let max = self.properties(value).max();
        match self.term(value) {
            Term::Const(_) => None,
            Term::Select(..) => self.as_choice(value),
            Term::Sum { constant, parts } if parts.len() == 1 => {
                let (predicate, then, otherwise) = self.as_two_valued(parts[0].0)?;
                let scaled = |arm: u64| arm.wrapping_mul(parts[0].1).wrapping_add(constant);
                Some((predicate, scaled(then), scaled(otherwise)))
            }
            _ if max.is_power_of_two() => Some((self.is_zero(value, 8), 0, max)),
            Term::Truncate(inner, size) => self
                .as_two_valued(inner)
                .map(|(p, then, otherwise)| (p, then & mask(size), otherwise & mask(size))),
            _ => None,
        }
    }

    /// For a value that is just another's sign bit: when it is set, and the value then.
    pub(super) fn as_sign(&self, value: Value) -> Option<(Predicate, u64)> {
        let Term::Binary(op, width, inner, by) = self.term(value) else { return None };
        let by = self.as_constant(by)?;
        let top = u64::from(width) * 8 - 1;
        let (size, then) = match op {
            BinaryOp::And => ([4, 8].into_iter().find(|&s| s <= width && sign_bit(s) == by)?, by),
            BinaryOp::ShiftRight if by == top => (width, 1),
            BinaryOp::ShiftRightSigned if by == top => (width, mask(width)),
            _ => return None,
        };
        // A bit that was shifted up to the sign is tested where it came from.
        let (constant, parts) = self.linear(self.low_part(inner, size));
        if let (0, &[(source, scale)]) = (constant, &parts[..])
            && scale != 1
            && (scale & mask(size)).is_power_of_two()
        {
            let bit = self.constant(sign_bit(size) >> scale.trailing_zeros());
            return Some((
                self.is_zero(self.binary(BinaryOp::And, 8, source, bit), 8).negated(),
                then,
            ));
        }
        Some((self.within(inner, size, sign_bit(size), mask(size) >> 1), then))
    }

    /// That `value + bias`, cut to `size` bytes, is in a wider `arc`. What is left of an arc is
    /// one range or two that touch the ends, so it is an arc again.
    fn narrow(&self, value: Value, size: u8, arc: &Numbers, bias: u64) -> Predicate {
        let (low, high) = match *arc.intersect(&Numbers::between(0, mask(size))).ranges() {
            [] => return Predicate::Always(false),
            [only] => only,
            [(_, high), .., (low, _)] => (low, high),
        };
        self.within(value, size, low.wrapping_sub(bias), high.wrapping_sub(low) & mask(size))
    }

    pub(super) fn substitute_in(
        &self,
        predicate: Predicate,
        lookup: &impl Fn(Value) -> Option<Value>,
    ) -> Predicate {
        let inner = |value| self.substitute(value, lookup);
        if predicate.subjects().iter().all(|&subject| !self.properties(subject).has_join) {
            return predicate;
        }
        match predicate {
            Predicate::Always(_) => predicate,
            Predicate::Within { value, size, low, span } => {
                self.within(inner(value), size, low, span)
            }
            Predicate::Less { signed, size, left, right, holds } => {
                self.less(signed, size, inner(left), inner(right)).when(holds)
            }
            Predicate::Unknown { flags, node, test, holds } => {
                self.test_flags(inner(flags), test, node).when(holds)
            }
        }
    }
}

/// The signed numbers from `low` to `high`, as `size` bytes hold them.
pub(crate) fn signed_range(size: u8, low: i64, high: i64) -> Numbers {
    let high = high.min(sign_extend(mask(size) >> 1, size));
    Numbers::arc(size, low as u64 & mask(size), high.wrapping_sub(low) as u64 & mask(size))
}
