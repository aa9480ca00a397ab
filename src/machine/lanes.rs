//! Vectors as lists of words, and the operations on them that both instruction sets have.

use smallvec::SmallVec;

use super::builder::{Builder, clearing, part, whole};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{BinaryOp, Dest, Effect, Expr, Operand, Place, Reg, mask};

/// The words of a vector, from the least significant. Words past the end are zero.
pub(super) type Words = SmallVec<[Operand; 8]>;

/// The low `bytes` bytes of a vector register.
pub(super) fn register_words(number: u16, bytes: u8) -> Words {
    let word = |index| part(whole(Reg::vector(number, index)), 0, bytes.min(8));
    (0..u16::from(bytes.div_ceil(8))).map(word).collect()
}

/// Lane `index` of a vector whose lanes have `size` bytes.
pub(super) fn lane(words: &[Operand], size: u8, index: u8) -> Operand {
    let start = usize::from(index) * usize::from(size);
    words.get(start / 8).map_or(Const(0), |&word| part(word, (start % 8) as u8, size))
}

/// A word with `value` in each lane of `size` bytes.
pub(super) const fn repeated(value: u64, size: u8) -> u64 {
    (value & mask(size)) * (u64::MAX / mask(size))
}

/// `op` on each lane of two words.
pub(super) fn lanewise(op: BinaryOp, size: u8, left: Operand, right: Operand) -> Expr {
    match op {
        BinaryOp::Xor | BinaryOp::Sub if left == right => Expr::Copy(Const(0)),
        BinaryOp::And | BinaryOp::Or if left == right => Expr::Copy(left),
        _ if size == 8 => Expr::Binary(op, left, right),
        _ => Expr::Lanewise { op, lane: size, left, right },
    }
}

impl Builder {
    /// A vector of `count` lanes of `size` bytes, each computed by `compute`.
    pub fn lanes(&self, size: u8, count: u8, compute: impl Fn(u8) -> Expr) -> Words {
        let per_word = 8 / size;
        let build_word = |word: u8| {
            let reg = self.temp();
            let mut result = whole(reg);
            for index in word * per_word..count.min((word + 1) * per_word) {
                let offset = index % per_word * size;
                let to = Dest { place: Place { reg, offset, size }, clears_rest: offset == 0 };
                self.scoped(|| match compute(index) {
                    Expr::Copy(value) if size == 8 && !is_temp(value) => result = value,
                    value => _ = self.assign(to, value),
                });
            }
            result
        };
        (0..count.div_ceil(per_word)).map(build_word).collect()
    }

    /// A vector of `count` lanes of `size` bytes, each a copy of what `pick` names.
    pub fn gather(&self, size: u8, count: u8, pick: impl Fn(u8) -> Operand) -> Words {
        if size == 8 {
            return (0..count).map(pick).collect();
        }
        self.lanes(size, count, |index| Expr::Copy(pick(index)))
    }

    /// A vector of `bytes` bytes with `value` in each lane of `size` bytes.
    pub fn splat(&self, value: Operand, size: u8, bytes: u8) -> Words {
        let word = match value {
            Const(value) => Const(repeated(value, size)),
            _ => self.gather(size, 8 / size, |_| value)[0],
        };
        Words::from_elem(word, usize::from(bytes.div_ceil(8)))
    }

    /// `op` on each pair of lanes of `size` bytes.
    pub fn zip(&self, op: BinaryOp, size: u8, left: &[Operand], right: &[Operand]) -> Words {
        self.lanes(8, left.len() as u8, |word| {
            lanewise(op, size, lane(left, 8, word), lane(right, 8, word))
        })
    }

    /// `words` with one lane replaced, or `None` if it has no such lane.
    pub fn with_lane(&self, mut words: Words, size: u8, index: u8, value: Expr) -> Option<Words> {
        let start = usize::from(index) * usize::from(size);
        let word = words.get_mut(start / 8)?;
        *word = if size == 8 {
            self.value(8, value)
        } else {
            let place = Place { reg: self.temp(), offset: (start % 8) as u8, size };
            self.set(place.reg, Expr::Copy(*word));
            self.assign(Dest { place, clears_rest: false }, value);
            whole(place.reg)
        };
        Some(words)
    }

    /// The sum of `count` terms, at a width of `size` bytes.
    pub fn sum(&self, size: u8, count: u8, term: impl Fn(u8) -> Operand) -> Operand {
        let to = clearing(self.temp(), size);
        let total = Operand::Place(to.place);
        for index in 0..count {
            self.scoped(|| {
                let term = term(index);
                let first = index == 0;
                let add = Expr::Binary(BinaryOp::Add, total, term);
                self.assign(to, if first { Expr::Copy(term) } else { add });
            });
        }
        total
    }

    /// Byte `index` of `table`, or zero past its end.
    pub fn look_up(&self, table: &[Operand], index: Operand) -> Expr {
        let bit = self.binary(BinaryOp::ShiftLeft, 8, index, Const(3));
        // Every word but the right one is shifted by 64 or more, and gives zero.
        Expr::Copy(self.sum(8, table.len() as u8, |word| {
            let count = self.binary(BinaryOp::Sub, 8, bit, Const(u64::from(word) * 64));
            self.binary(BinaryOp::ShiftRight, 8, lane(table, 8, word), count)
        }))
    }

    /// Writes the low `count` words of a vector register, all at once.
    pub fn write_register(&self, number: u16, count: u16, words: &[Operand]) {
        let overwritten_before = |value: Operand, word: u16| match value {
            Operand::Place(place) => {
                place.reg.as_vector().is_some_and(|(reg, from)| reg == number && from < word)
            }
            Const(_) => false,
        };
        let values: Words = (0..count)
            .map(|word| match lane(words, 8, word as u8) {
                value if overwritten_before(value, word) => self.saved(value),
                value => value,
            })
            .collect();
        for (word, value) in (0..).zip(values) {
            let reg = Reg::vector(number, word);
            if value != whole(reg) {
                self.set(reg, Expr::Copy(value));
            }
        }
    }

    pub fn load_words(&self, address: Operand, bytes: u8) -> Words {
        let load_word = |word: u8| {
            let to = clearing(self.temp(), bytes.min(8));
            self.scoped(|| {
                let address = self.offset(address, u64::from(word) * 8);
                self.push(Effect::Load { to, address });
            });
            Operand::Place(to.place)
        };
        (0..bytes.div_ceil(8)).map(load_word).collect()
    }

    pub fn store_words(&self, address: Operand, bytes: u8, words: &[Operand]) {
        for word in 0..bytes.div_ceil(8) {
            self.scoped(|| {
                let address = self.offset(address, u64::from(word) * 8);
                self.store(address, lane(words, 8, word), bytes.min(8));
            });
        }
    }
}

fn is_temp(value: Operand) -> bool {
    matches!(value, Operand::Place(place) if place.reg.is_temp())
}
