//! x86_64's integer arithmetic and logic on vectors.

use super::{Arg, Lift, suffix_size};
use crate::machine::builder::{ONES, select_if_zero};
use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand, UnaryOp};
use crate::machine::lanes::{Words, lane, lanewise, repeated};

impl Lift<'_> {
    pub(super) fn packed(&self) -> Option<()> {
        match self.name {
            "pxor" | "pxord" | "pxorq" | "xorps" | "xorpd" => self.lanewise(Xor, 8),
            "pand" | "pandd" | "pandq" | "andps" | "andpd" => self.lanewise(And, 8),
            "por" | "pord" | "porq" | "orps" | "orpd" => self.lanewise(Or, 8),
            "pandn" | "pandnd" | "pandnq" | "andnps" | "andnpd" => self.packed_and_not(),
            "pmulhw" => self.lanewise(MulHighSigned, 2),
            "pmulhuw" => self.lanewise(MulHighUnsigned, 2),
            "pmuludq" => self.sum_of_products(4, 1, false),
            "pmuldq" => self.sum_of_products(4, 1, true),
            "pmaddwd" => self.sum_of_products(2, 2, true),
            "pshufb" => self.shuffle_bytes(),
            "psadbw" => self.sum_of_differences(),
            "aesenc" => self.aes_round(1),
            "aesdec" => self.aes_round(3),
            name => self.sized(&name[..name.len().checked_sub(1)?], suffix_size(name)?),
        }
    }

    /// An instruction whose last letter gives the size of its lanes.
    fn sized(&self, stem: &str, size: u8) -> Option<()> {
        let same_sources = self.source(0) == self.source(1);
        match stem {
            "padd" => self.lanewise(Add, size),
            "psub" => self.lanewise(Sub, size),
            "pmull" => self.lanewise(Mul, size),
            "psll" => self.shift_all(ShiftLeft, size),
            "psrl" => self.shift_all(ShiftRight, size),
            "psra" => self.shift_all(ShiftRightSigned, size),
            "psllv" => self.lanewise(ShiftLeft, size),
            "psrlv" => self.lanewise(ShiftRight, size),
            "psrav" => self.lanewise(ShiftRightSigned, size),
            "prorv" => self.lanewise(RotateRight, size),
            "pror" => self.by_count(RotateRight, size, self.immediate()? % (size * 8)),
            "prol" => {
                self.by_count(RotateRight, size, self.immediate()?.wrapping_neg() % (size * 8))
            }
            "phadd" => self.horizontal(Add, size),
            "phsub" => self.horizontal(Sub, size),
            "pabs" => self.each_lane(size, |value| self.ir.absolute(size, value)),
            "popcnt" => self.each_lane(size, |value| Expr::Unary(UnaryOp::CountOnes, value)),
            "plzcnt" => self.each_lane(size, |value| Expr::Unary(UnaryOp::LeadingZeros, value)),
            "pternlog" => self.ternary_logic(),
            "pcmpeq" if same_sources => self.put_words(&self.ir.splat(ONES, 8, self.width()?)),
            "pcmpgt" | "psubs" | "psubus" if same_sources => self.put_words(&[]),
            "pcmpgt" => self.greater(size),
            _ => None,
        }
    }

    pub(super) fn lanewise(&self, op: BinaryOp, size: u8) -> Option<()> {
        self.put_words(&self.ir.zip(op, size, &self.previous()?, &self.last()?))
    }

    pub(super) fn each_lane(&self, size: u8, compute: impl Fn(Operand) -> Expr) -> Option<()> {
        let (source, count) = (self.last()?, self.width()? / size);
        self.put_words(&self.ir.lanes(size, count, |index| compute(lane(&source, size, index))))
    }

    fn packed_and_not(&self) -> Option<()> {
        if self.source(0) == self.source(1) {
            return self.put_words(&[]);
        }
        let inverted = self.ir.zip(Xor, 8, &self.previous()?, &[ONES; 8]);
        self.put_words(&self.ir.zip(And, 8, &inverted, &self.last()?))
    }

    fn by_count(&self, op: BinaryOp, size: u8, count: u8) -> Option<()> {
        let counts = self.ir.splat(Const(count.into()), size, self.width()?);
        self.put_words(&self.ir.zip(op, size, &self.last()?, &counts))
    }

    /// Shifts every lane by one count: an immediate, or the whole low word of the last source.
    fn shift_all(&self, op: BinaryOp, size: u8) -> Option<()> {
        if let Some(count) = self.immediate() {
            return self.by_count(op, size, count);
        }
        let (ir, count) = (self.ir, lane(&self.words(self.source(0)?, 16)?, 8, 0));
        let excess = ir.binary(ShiftRight, 8, count, Const(6));
        let capped = ir.value(size, select_if_zero(excess, count, Const(64)));
        let counts = ir.splat(capped, size, self.width()?);
        self.put_words(&ir.zip(op, size, &self.previous()?, &counts))
    }

    /// Combines neighbouring lanes: in each 16-byte block those of one source, then the other's.
    pub(super) fn horizontal(&self, op: BinaryOp, size: u8) -> Option<()> {
        let (sources, half) = ([self.previous()?, self.last()?], 8 / size);
        self.put_words(&self.ir.lanes(size, self.width()? / size, |index| {
            let source = &sources[usize::from(index / half % 2)];
            let from = index - index % (half * 2) + index % half * 2;
            Expr::Binary(op, lane(source, size, from), lane(source, size, from + 1))
        }))
    }

    /// Each lane of twice `size` bytes sums the products of its low `terms` narrow lanes.
    fn sum_of_products(&self, size: u8, terms: u8, signed: bool) -> Option<()> {
        let (ir, left, right, wide) = (self.ir, self.previous()?, self.last()?, size * 2);
        self.put_words(&ir.lanes(wide, self.width()? / wide, |index| {
            Expr::Copy(ir.sum(wide, terms, |term| {
                let factor = |of: &Words| ir.widen(lane(of, size, index * 2 + term), size, signed);
                ir.binary(Mul, wide, factor(&left), factor(&right))
            }))
        }))
    }

    /// All ones in each lane that is greater in the first source. This is how SSE2 extends signs.
    fn greater(&self, size: u8) -> Option<()> {
        let (ir, width, left, right) = (self.ir, self.width()?, self.previous()?, self.last()?);
        self.put_words(&ir.lanes(8, width / 8, |word| {
            let (left, right) = (lane(&left, 8, word), lane(&right, 8, word));
            let difference = ir.value(8, lanewise(Sub, size, right, left));
            let signs_differ = ir.binary(Xor, 8, left, right);
            let overflow = ir.binary(And, 8, signs_differ, ir.binary(Xor, 8, difference, right));
            let top_bit = Const(repeated(u64::from(size) * 8 - 1, size));
            lanewise(ShiftRightSigned, size, ir.binary(Xor, 8, difference, overflow), top_bit)
        }))
    }

    /// Each byte indexes its own 16-byte block, or with its top bit set gives zero.
    fn shuffle_bytes(&self) -> Option<()> {
        let (ir, table, indices) = (self.ir, self.previous()?, self.last()?);
        self.put_words(&ir.lanes(1, self.width()?, |byte| {
            let block = &table[usize::from(byte / 16 * 2)..][..2];
            ir.look_up(block, ir.binary(And, 1, lane(&indices, 1, byte), Const(0x8f)))
        }))
    }

    fn sum_of_differences(&self) -> Option<()> {
        let (ir, left, right) = (self.ir, self.previous()?, self.last()?);
        self.put_words(&ir.lanes(8, self.width()? / 8, |word| {
            Expr::Copy(ir.sum(8, 8, |byte| {
                let of = |source: &Words| lane(source, 1, word * 8 + byte);
                ir.value(8, ir.absolute(8, ir.binary(Sub, 8, of(&left), of(&right))))
            }))
        }))
    }

    /// Any function of three bits, written as an exclusive-or of products of its inputs.
    fn ternary_logic(&self) -> Option<()> {
        let (ir, table, width) = (self.ir, self.immediate()?, self.width()?);
        let inputs = [self.last()?, self.previous()?, self.words(self.arg(0)?, width)?];
        let is_term = |set: &u8| {
            (0..8).filter(|row| row & !set == 0 && table >> row & 1 == 1).count() % 2 == 1
        };
        let combine =
            |op, terms: Vec<Operand>| terms.into_iter().reduce(|a, b| ir.binary(op, 8, a, b));
        self.put_words(&ir.lanes(8, width / 8, |word| {
            let product = |set: u8| {
                let members = (0..3).filter(|input| set >> input & 1 == 1);
                combine(And, members.map(|input| lane(&inputs[input], 8, word)).collect())
            };
            let terms = (0..8).filter(is_term).map(|set| product(set).unwrap_or(ONES));
            Expr::Copy(combine(Xor, terms.collect()).unwrap_or(Const(0)))
        }))
    }

    /// Each column mixes a byte from each row, `step` columns further on each time.
    fn aes_round(&self, step: u8) -> Option<()> {
        let Arg::Vector { .. } = self.source(1)? else { return None };
        let (state, key) = (self.previous()?, self.last()?);
        self.put_words(&self.ir.lanes(4, self.width()? / 4, |column| {
            let byte = |row| lane(&state, 1, (column & !3 | (column + row * step) & 3) * 4 + row);
            let mixed = self.ir.value(4, Expr::Scramble((0..4).map(byte).collect()));
            Expr::Binary(Xor, mixed, lane(&key, 4, column))
        }))
    }
}
