//! aarch64's integer moves, arithmetic and selects.

use super::operands::Modifier;
use super::{Arg, Lift};
use crate::machine::builder::{FLAGS, ONES, extended, part, select, whole};
use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Dest, Expr, FlagSource, Operand, Place, Test, mask};
use crate::machine::is_listed;

/// Pointer authentication only changes bits of a pointer that addressing ignores.
const SIGNING: &str = "pacia pacib pacda pacdb paciza pacizb pacdza pacdzb autia autib autda \
    autdb autiza autizb autdza autdzb xpaci xpacd";

impl Lift<'_> {
    pub(super) fn integer(&self) -> Option<()> {
        let (ir, size) = (self.ir, self.size(0)?);
        let second = |index| self.modified(index, size);
        match self.name {
            "mov" | "movz" | "adr" | "adrp" => self.put(Expr::Copy(second(1)?)),
            "add" => self.put(Expr::Binary(Add, self.read(1)?, second(2)?)),
            "sub" => self.put(Expr::Binary(Sub, self.read(1)?, second(2)?)),
            "cmp" => self.set_flags(FlagSource::Subtract(self.read(0)?, second(1)?)),
            "subs" => self.subtract(self.read(1)?, second(2)?),
            "cmn" => self.add(self.read(0)?, second(1)?),
            "adds" => self.add(self.read(1)?, second(2)?),
            "neg" => self.put(Expr::Binary(Sub, Const(0), second(1)?)),
            "negs" => self.subtract(Const(0), second(1)?),
            "movn" | "mvn" => self.put(Expr::Copy(ir.not(size, second(1)?))),
            "movk" => self.move_and_keep(),
            "and" | "ands" => self.logic(And, second(2)?),
            "orr" => self.logic(Or, second(2)?),
            "eor" => self.logic(Xor, second(2)?),
            "bic" | "bics" => self.logic(And, ir.not(size, second(2)?)),
            "orn" => self.logic(Or, ir.not(size, second(2)?)),
            "eon" => self.logic(Xor, ir.not(size, second(2)?)),
            "tst" => {
                self.set_flags(FlagSource::Logic(ir.binary(And, size, self.read(0)?, second(1)?)))
            }
            "adc" | "adcs" => self.with_carry(Add, self.read(1)?, self.read(2)?),
            "sbc" | "sbcs" => self.with_carry(Sub, self.read(1)?, self.read(2)?),
            "ngc" | "ngcs" => self.with_carry(Sub, Const(0), self.read(1)?),
            "mul" | "madd" | "umull" | "umaddl" => self.multiply(Add, false),
            "mneg" | "msub" | "umnegl" | "umsubl" => self.multiply(Sub, false),
            "smull" | "smaddl" => self.multiply(Add, true),
            "smnegl" | "smsubl" => self.multiply(Sub, true),
            "umulh" => self.plain(MulHighUnsigned),
            "smulh" => self.plain(MulHighSigned),
            "udiv" => self.plain(DivUnsigned),
            "sdiv" => self.plain(DivSigned),
            "ccmp" | "ccmn" => self.compare_if(),
            "cset" => self.put(select(self.test()?, Const(1), Const(0))),
            "csetm" => self.put(select(self.test()?, Const(mask(size)), Const(0))),
            "csel" | "csinc" | "csinv" | "csneg" => {
                self.put(select(self.test()?, self.read(1)?, self.altered(2, &self.name[2..])?))
            }
            "cinc" | "cinv" | "cneg" => {
                self.put(select(self.test()?, self.altered(1, &self.name[1..])?, self.read(1)?))
            }
            name => is_listed(SIGNING, name).then_some(()),
        }
    }

    /// Operand `index` after the shift or extension that follows it, at a width of `size` bytes.
    pub(super) fn modified(&self, index: usize, size: u8) -> Option<Operand> {
        let (ir, value) = (self.ir, self.read(index)?);
        let Some(Arg::Modifier(modifier)) = self.arg(index + 1) else {
            return Some(part(value, 0, size));
        };
        Some(match modifier {
            Modifier::Shift(op, count) => ir.binary(op, size, value, Const(count)),
            Modifier::Extend { size: from, signed, shift } => {
                let value = ir.value(size, extended(value, from.min(size), signed));
                ir.binary(ShiftLeft, size, value, Const(shift))
            }
            Modifier::ShiftInOnes(count) => {
                ir.value(size, ir.funnel(8, value, ONES, Const(64 - count)))
            }
        })
    }

    /// The condition that is the last operand.
    pub(super) fn test(&self) -> Option<Test> {
        let Arg::Name(name) = self.args.last()? else { return None };
        super::control::condition(name)
    }

    fn set_flags(&self, source: FlagSource) -> Option<()> {
        self.ir.flags(self.size(0)?, source);
        Some(())
    }

    fn plain(&self, op: BinaryOp) -> Option<()> {
        self.put(Expr::Binary(op, self.read(1)?, self.read(2)?))
    }

    fn subtract(&self, left: Operand, right: Operand) -> Option<()> {
        self.set_flags(FlagSource::Subtract(left, right))?;
        self.put(Expr::Binary(Sub, left, right))
    }

    fn compare_if(&self) -> Option<()> {
        let (left, second) = (self.read(0)?, self.read(1)?);
        let right = match second {
            _ if self.name == "ccmp" => Some(second),
            // Adding zero sets no carry, and subtracting it does.
            Const(added @ 1..) => Some(part(Const(added.wrapping_neg()), 0, self.size(0)?)),
            _ => None,
        };
        self.set_flags(match (self.test(), right, self.read(2)?) {
            (Some(test), Some(right), Const(bits)) => {
                FlagSource::SubtractIf { test, left, right, otherwise: bits as u8 }
            }
            _ => FlagSource::Opaque(vec![FLAGS, left, second]),
        })
    }

    /// `adds`, or `cmn`, which drops the sum.
    fn add(&self, left: Operand, right: Operand) -> Option<()> {
        let (size, sum, keeps_sum) =
            (self.size(0)?, Expr::Binary(Add, left, right), self.name == "adds");
        match right {
            Const(amount) if amount != 0 => {
                let negated = part(Const(amount.wrapping_neg()), 0, size);
                self.set_flags(FlagSource::Subtract(left, negated))?;
                if keeps_sum { self.put(sum) } else { Some(()) }
            }
            _ if keeps_sum => self.set_flags(FlagSource::Result(self.write(0, sum)?)),
            _ => self.set_flags(FlagSource::Result(self.ir.value(size, sum))),
        }
    }

    fn logic(&self, op: BinaryOp, right: Operand) -> Option<()> {
        let result = self.write(0, Expr::Binary(op, self.read(1)?, right))?;
        if self.name.ends_with('s') {
            self.set_flags(FlagSource::Logic(result))?;
        }
        Some(())
    }

    fn move_and_keep(&self) -> Option<()> {
        let Arg::General { reg, size } = self.arg(0)? else { return None };
        let Some(reg) = reg else { return Some(()) };
        let offset = match self.arg(2) {
            Some(Arg::Modifier(Modifier::Shift(_, count @ (0 | 16 | 32 | 48)))) => count as u8 / 8,
            Some(_) => return None,
            None => 0,
        };
        let to = Dest { place: Place { reg, offset, size: 2 }, clears_rest: false };
        self.ir.assign(to, Expr::Copy(self.read(1)?));
        if size == 4 {
            self.put(Expr::Copy(part(whole(reg), 0, 4)))?;
        }
        Some(())
    }

    /// The carry flag is set after a subtraction that did not borrow.
    fn with_carry(&self, op: BinaryOp, left: Operand, right: Operand) -> Option<()> {
        let size = self.size(0)?;
        let test = if op == Add { Test::AboveOrEqual } else { Test::Below };
        let carry = self.ir.value(size, select(test, Const(1), Const(0)));
        let result =
            self.write(0, Expr::Binary(op, self.ir.binary(op, size, left, right), carry))?;
        if self.name.ends_with('s') {
            self.set_flags(FlagSource::Result(result))?;
        }
        Some(())
    }

    fn multiply(&self, op: BinaryOp, signed: bool) -> Option<()> {
        let factor = |index| Some(self.ir.widen(self.read(index)?, self.size(index)?, signed));
        let product = Expr::Binary(Mul, factor(1)?, factor(2)?);
        match self.read(3).unwrap_or(Const(0)) {
            Const(0) if op == Add => self.put(product),
            addend => self.put(Expr::Binary(op, addend, self.ir.value(self.size(0)?, product))),
        }
    }

    /// Operand `index`, incremented, inverted or negated as the end of a select's name says.
    fn altered(&self, index: usize, how: &str) -> Option<Operand> {
        let (size, value) = (self.size(0)?, self.read(index)?);
        Some(match how {
            "inc" => self.ir.binary(Add, size, value, Const(1)),
            "inv" => self.ir.not(size, value),
            "neg" => self.ir.binary(Sub, size, Const(0), value),
            _ => value,
        })
    }
}
