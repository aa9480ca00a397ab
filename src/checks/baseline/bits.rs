//! A number of which some bits are known.

use crate::machine::ir::{BinaryOp, Test, mask, sign_extend};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Bits {
    pub ones: u64,
    /// None of these is among the ones.
    pub unknown: u64,
}

impl Bits {
    pub const ANY: Bits = Bits::among(u64::MAX);

    pub const fn exactly(number: u64) -> Bits {
        Bits { ones: number, unknown: 0 }
    }

    /// Any number with no other bits than these.
    pub const fn among(unknown: u64) -> Bits {
        Bits { ones: 0, unknown }
    }

    fn new(ones: u64, unknown: u64) -> Bits {
        Bits { ones: ones & !unknown, unknown }
    }

    pub fn number(self) -> Option<u64> {
        (self.unknown == 0).then_some(self.ones)
    }

    pub fn most(self) -> u64 {
        self.ones | self.unknown
    }

    pub fn map(self, change: impl Fn(u64) -> u64) -> Bits {
        Bits::new(change(self.ones), change(self.unknown))
    }

    pub fn join(self, other: Bits) -> Bits {
        Bits::new(self.ones, self.unknown | other.unknown | (self.ones ^ other.ones))
    }

    pub fn covers(self, other: Bits) -> bool {
        self.join(other) == self
    }

    /// Each number that it can be. There are two for each unknown bit.
    pub fn numbers(self) -> impl Iterator<Item = u64> {
        let next = move |&some: &u64| (some != 0).then(|| (some - 1) & self.unknown);
        std::iter::successors(Some(self.unknown), next).map(move |some| self.ones | some)
    }

    /// Both are already cut to `size`, but for a shift's count.
    pub fn apply(self, op: BinaryOp, size: u8, other: Bits) -> Bits {
        use BinaryOp::*;
        let (a, b) = (self, other);
        let either = a.unknown | b.unknown;
        let result = match (op, b.number()) {
            _ if either == 0 => op.apply(size, a.ones, b.ones).map_or(Bits::ANY, Bits::exactly),
            (And, _) => Bits::new(a.ones & b.ones, a.most() & b.most() & !(a.ones & b.ones)),
            (Or, _) => Bits::new(a.ones | b.ones, either & !(a.ones | b.ones)),
            (Xor, _) => Bits::new(a.ones ^ b.ones, either),
            // A carry is in doubt where the least and the greatest sums differ.
            (Add, _) => {
                let least = a.ones.wrapping_add(b.ones);
                Bits::new(least, (least ^ a.most().wrapping_add(b.most())) | either)
            }
            (Sub, _) => {
                let least = a.ones.wrapping_sub(b.most());
                Bits::new(least, (least ^ a.most().wrapping_sub(b.ones)) | either)
            }
            (Mul, Some(factor)) if factor.count_ones() <= 4 => {
                let shifts = (0..64).filter(|bit| factor >> bit & 1 == 1);
                shifts.fold(Bits::exactly(0), |sum, by| sum.apply(Add, 8, a.map(|it| it << by)))
            }
            (ShiftLeft | ShiftRight | ShiftRightSigned | RotateRight, Some(count)) => {
                a.map(|part| op.apply(size, part, count).unwrap_or(u64::MAX))
            }
            _ => Bits::ANY,
        };
        result.map(|part| part & mask(size))
    }

    /// The answer for `self - other`, if all their numbers agree on it. Both are cut to `size`.
    pub fn compare(self, test: Test, size: u8, other: Bits) -> Option<bool> {
        let sign = 1 << (u32::from(size) * 8 - 1);
        let below = |a: Bits, b: Bits| match () {
            _ if a.most() < b.ones => Some(true),
            _ => (a.ones >= b.most()).then_some(false),
        };
        let signed = |it: Bits| Bits::new(it.ones ^ sign, it.unknown);
        let not = |answer: Option<bool>| answer.map(|it| !it);
        match test {
            Test::Equal if (self.ones ^ other.ones) & !(self.unknown | other.unknown) != 0 => {
                Some(false)
            }
            Test::Equal => (self.unknown | other.unknown == 0).then_some(true),
            Test::NotEqual => not(self.compare(Test::Equal, size, other)),
            Test::Below => below(self, other),
            Test::Above => below(other, self),
            Test::AboveOrEqual => not(below(self, other)),
            Test::BelowOrEqual => not(below(other, self)),
            Test::Less => below(signed(self), signed(other)),
            Test::Greater => below(signed(other), signed(self)),
            Test::GreaterOrEqual => not(below(signed(self), signed(other))),
            Test::LessOrEqual => not(below(signed(other), signed(self))),
            Test::Negative => {
                let difference = self.apply(BinaryOp::Sub, size, other);
                (difference.unknown & sign == 0).then_some(sign_extend(difference.ones, size) < 0)
            }
            Test::NotNegative => not(self.compare(Test::Negative, size, other)),
            Test::Other => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_known_of_a_result_holds_for_every_pair_of_numbers() {
        use {BinaryOp::*, Test::*};
        let mut random = fastrand::Rng::with_seed(3);
        let mut some = || {
            let mut byte = || u64::from(random.u8(..));
            Bits::new(byte() >> (byte() % 8), byte() & byte() & byte())
        };
        for _ in 0..2000 {
            let (a, b) = (some(), some());
            for (x, y) in a.numbers().flat_map(|x| b.numbers().map(move |y| (x, y))) {
                for op in [And, Or, Xor, Add, Sub, Mul, ShiftLeft, ShiftRightSigned, RotateRight] {
                    let actual = Bits::exactly(op.apply(1, x, y).unwrap());
                    assert!(a.apply(op, 1, b).covers(actual), "{a:?} {op:?} {b:?}");
                }
                for test in [Equal, Below, BelowOrEqual, Less, Greater, GreaterOrEqual, Negative] {
                    let answer = a.compare(test, 1, b);
                    assert!(
                        answer.is_none() || answer == test.holds(1, x, y),
                        "{a:?} {test:?} {b:?}"
                    );
                }
            }
        }
    }
}
