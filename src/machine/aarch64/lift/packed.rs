//! NEON's integer arithmetic and logic.

use super::Lift;
use super::operands::Vector;
use crate::machine::builder::ONES;
use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand, UnaryOp, mask};
use crate::machine::lanes::{Words, repeated};

impl Lift<'_> {
    pub(super) fn packed(&self) -> Option<()> {
        let (ir, to) = (self.ir, self.vector(0)?);
        let words = |index| self.words(index);
        let zip = |op, left: Words, right: Words| ir.zip(op, to.size, &left, &right);
        let bitwise = |op, left: Words, right: Words| ir.zip(op, 8, &left, &right);
        let not = |value: Words| ir.zip(Xor, 8, &value, &[ONES; 2]);
        let shifted = |op| Some(zip(op, words(1)?, self.constant(2)?));
        // With an immediate, `orr` and `bic` update their destination.
        let logic_inputs = || match self.immediate(1) {
            Some(_) => Some((words(0)?, self.constant(1)?)),
            None => Some((words(1)?, words(2)?)),
        };
        self.put_words(&match self.name {
            "add" => zip(Add, words(1)?, words(2)?),
            "sub" => zip(Sub, words(1)?, words(2)?),
            "mul" => zip(Mul, words(1)?, words(2)?),
            "mla" => zip(Add, words(0)?, zip(Mul, words(1)?, words(2)?)),
            "mls" => zip(Sub, words(0)?, zip(Mul, words(1)?, words(2)?)),
            "neg" => zip(Sub, ir.splat(Const(0), 8, to.bytes()), words(1)?),
            "mvn" | "not" => not(words(1)?),
            "and" => bitwise(And, words(1)?, words(2)?),
            "eor" => bitwise(Xor, words(1)?, words(2)?),
            "orn" => bitwise(Or, words(1)?, not(words(2)?)),
            "orr" => logic_inputs().map(|(left, right)| bitwise(Or, left, right))?,
            "bic" => logic_inputs().map(|(left, right)| bitwise(And, left, not(right)))?,
            "eor3" => bitwise(Xor, bitwise(Xor, words(1)?, words(2)?), words(3)?),
            "bcax" => bitwise(Xor, words(1)?, bitwise(And, words(2)?, not(words(3)?))),
            "xar" => zip(RotateRight, bitwise(Xor, words(1)?, words(2)?), self.constant(3)?),
            "bsl" => self.blend(&words(0)?, &words(1)?, &words(2)?),
            "bit" => self.blend(&words(2)?, &words(1)?, &words(0)?),
            "bif" => self.blend(&words(2)?, &words(0)?, &words(1)?),
            "shl" => shifted(ShiftLeft)?,
            "ushr" => shifted(ShiftRight)?,
            "sshr" => shifted(ShiftRightSigned)?,
            "usra" => zip(Add, words(0)?, shifted(ShiftRight)?),
            "ssra" => zip(Add, words(0)?, shifted(ShiftRightSigned)?),
            "sli" => self.shift_and_insert(ShiftLeft, to)?,
            "sri" => self.shift_and_insert(ShiftRight, to)?,
            // Only ever against zero.
            "cmlt" => zip(ShiftRightSigned, words(1)?, ir.splat(Const(63), to.size, to.bytes())),
            "cmeq" if self.arg(1) == self.arg(2) => ir.splat(ONES, 8, to.bytes()),
            _ => return self.lane_by_lane(to),
        })
    }

    /// The immediate at `index`, in each lane of the destination.
    fn constant(&self, index: usize) -> Option<Words> {
        let to = self.vector(0)?;
        Some(self.ir.splat(self.modified(index, 8)?, to.size, to.bytes()))
    }

    /// The bits of `set` where `choice` has ones, and those of `clear` elsewhere.
    fn blend(&self, choice: &[Operand], set: &[Operand], clear: &[Operand]) -> Words {
        let ir = self.ir;
        ir.zip(Xor, 8, clear, &ir.zip(And, 8, choice, &ir.zip(Xor, 8, set, clear)))
    }

    fn shift_and_insert(&self, op: BinaryOp, to: Vector) -> Option<Words> {
        let inserted = op.apply(to.size, mask(to.size), self.immediate(2)?)?;
        let kept = self.ir.zip(And, 8, &self.words(0)?, &[Const(!repeated(inserted, to.size)); 2]);
        let shifted = self.ir.zip(op, to.size, &self.words(1)?, &self.constant(2)?);
        Some(self.ir.zip(Or, 8, &kept, &shifted))
    }

    fn lane_by_lane(&self, to: Vector) -> Option<()> {
        let (ir, from) = (self.ir, self.vector(1)?);
        let unary = |op| self.put_lanes(|index| Expr::Unary(op, from.lane(index)));
        match self.name {
            "abs" => self.put_lanes(|index| ir.absolute(to.size, from.lane(index))),
            "cnt" => unary(UnaryOp::CountOnes),
            "clz" => unary(UnaryOp::LeadingZeros),
            "rbit" => unary(UnaryOp::ReverseBits),
            "addp" => self.pairwise(Add),
            "addv" => self.sum_neighbours(false, false),
            "shrn" | "shrn2" => {
                let count = self.read(2)?;
                self.put_narrowed(|index| {
                    Expr::Copy(ir.binary(ShiftRight, from.size, from.lane(index), count))
                })
            }
            "shll" | "shll2" => self.widening(ShiftLeft, None, false),
            name => self.with_signedness(name),
        }
    }

    /// An instruction whose first letter says how its narrow lanes are extended.
    fn with_signedness(&self, name: &str) -> Option<()> {
        let signed = name.starts_with('s');
        let stem = name.strip_prefix(['s', 'u'])?;
        match stem.strip_suffix('2').unwrap_or(stem) {
            "addl" | "addw" => self.widening(Add, None, signed),
            "subl" | "subw" => self.widening(Sub, None, signed),
            "mull" => self.widening(Mul, None, signed),
            "mlal" => self.widening(Mul, Some(Add), signed),
            "mlsl" => self.widening(Mul, Some(Sub), signed),
            "shll" | "xtl" => self.widening(ShiftLeft, None, signed),
            "addlp" | "addlv" => self.sum_neighbours(signed, false),
            "adalp" => self.sum_neighbours(signed, true),
            "dot" => self.dot_product(signed),
            _ => None,
        }
    }

    /// `op` on lanes extended to the destination's size, then `accumulate` into the destination.
    fn widening(&self, op: BinaryOp, accumulate: Option<BinaryOp>, signed: bool) -> Option<()> {
        let (ir, to, left, right) = (self.ir, self.vector(0)?, self.vector(1)?, self.vector(2));
        let immediate = Const(self.immediate(2).unwrap_or(0));
        self.put_lanes(|index| {
            // A source with more lanes than the destination gives its upper half.
            let of = |from: Vector| {
                ir.widen(from.lane(from.count.saturating_sub(to.count) + index), from.size, signed)
            };
            let result = ir.binary(op, to.size, of(left), right.map_or(immediate, of));
            accumulate.map_or(Expr::Copy(result), |op| Expr::Binary(op, to.lane(index), result))
        })
    }

    /// Combines neighbouring lanes: those of the first source, then those of any second.
    pub(super) fn pairwise(&self, op: BinaryOp) -> Option<()> {
        let (first, second) = (self.vector(1)?, self.vector(2));
        self.put_lanes(|index| {
            let source = second.filter(|_| index * 2 >= first.count).unwrap_or(first);
            let from = index * 2 % first.count;
            Expr::Binary(op, source.lane(from), source.lane(from + 1))
        })
    }

    /// Each lane of the destination sums its share of the source's lanes.
    fn sum_neighbours(&self, signed: bool, accumulates: bool) -> Option<()> {
        let (ir, to, from) = (self.ir, self.vector(0)?, self.vector(1)?);
        let share = from.count / to.count;
        self.put_lanes(|index| {
            let term = |term| ir.widen(from.lane(index * share + term), from.size, signed);
            let sum = ir.sum(to.size, share, term);
            if accumulates { Expr::Binary(Add, to.lane(index), sum) } else { Expr::Copy(sum) }
        })
    }

    fn dot_product(&self, signed: bool) -> Option<()> {
        let (ir, to, left, right) = (self.ir, self.vector(0)?, self.vector(1)?, self.vector(2)?);
        self.put_lanes(|index| {
            let sum = ir.sum(4, 4, |term| {
                let of = |from: Vector| ir.widen(from.lane(index * 4 + term), 1, signed);
                ir.binary(Mul, 4, of(left), of(right))
            });
            Expr::Binary(Add, to.lane(index), sum)
        })
    }
}
