//! x86_64's integer moves and arithmetic.

use super::control::condition;
use super::registers::{RAX, RDX};
use super::{Arg, Lift, low};
use crate::machine::builder::{FLAGS, ONES, extended, part, select, select_if_zero, whole};
use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, FlagSource, Operand, Place, Test, UnaryOp};

impl Lift<'_> {
    pub(super) fn integer(&self) -> Option<()> {
        match self.name {
            "mov" | "movabs" | "movzx" | "movnti" => self.copy(),
            "lea" => self.load_address(),
            "add" => self.arithmetic(Add, self.read(1)?, FlagSource::Result),
            "xor" | "sub" if self.arg(0) == self.arg(1) => self.zero(),
            "sub" => self.subtract(self.read(0)?, self.read(1)?),
            "cmp" => self.set_flags(FlagSource::Subtract(self.read(0)?, self.read(1)?)),
            "test" => self.test(),
            "and" => self.arithmetic(And, self.read(1)?, FlagSource::Logic),
            "or" => self.arithmetic(Or, self.read(1)?, FlagSource::Logic),
            "xor" => self.arithmetic(Xor, self.read(1)?, FlagSource::Logic),
            "inc" => self.arithmetic(Add, Const(1), FlagSource::Result),
            "dec" => self.arithmetic(Sub, Const(1), FlagSource::Result),
            "neg" => self.subtract(Const(0), self.read(0)?),
            "not" => self.put(Expr::Binary(Xor, self.read(0)?, ONES)),
            "movsx" | "movsxd" => self.put(extended(self.read(1)?, self.size(1)?, true)),
            "bswap" | "movbe" => self.swap_bytes(),
            "adc" => self.with_carry(Add),
            "sbb" => self.with_carry(Sub),
            "adcx" | "adox" => self.add_with_one_flag(),
            "imul" if self.args().len() > 1 => self.multiply(),
            "imul" => self.multiply_wide(MulHighSigned),
            "mul" => self.multiply_wide(MulHighUnsigned),
            "mulx" => self.multiply_without_flags(),
            "div" => self.divide(false),
            "idiv" => self.divide(true),
            "cbw" => self.extend_accumulator(2),
            "cwde" => self.extend_accumulator(4),
            "cdqe" => self.extend_accumulator(8),
            "cwd" => self.spread_sign(2),
            "cdq" => self.spread_sign(4),
            "cqo" => self.spread_sign(8),
            "xchg" => self.exchange(),
            "xadd" => self.exchange_and_add(),
            "cmpxchg" => self.compare_and_exchange(),
            name => self.conditional(name),
        }
    }

    pub(super) fn set_flags(&self, source: FlagSource) -> Option<()> {
        self.ir.flags(self.size(0)?, source);
        Some(())
    }

    fn conditional(&self, name: &str) -> Option<()> {
        if let Some(suffix) = name.strip_prefix("cmov") {
            return self.put(select(condition(suffix)?, self.read(1)?, self.read(0)?));
        }
        self.put(select(condition(name.strip_prefix("set")?)?, Const(1), Const(0)))
    }

    fn load_address(&self) -> Option<()> {
        let Arg::Memory(memory) = self.arg(1)? else { return None };
        let size = self.size(0)?;
        if size <= self.prefixes.address_size() {
            return self.put(self.effective_address(memory, size));
        }
        self.put(Expr::Copy(self.ir.value(4, self.effective_address(memory, 4))))
    }

    fn zero(&self) -> Option<()> {
        self.put(Expr::Copy(Const(0)))?;
        self.set_flags(FlagSource::Subtract(Const(0), Const(0)))
    }

    fn arithmetic(
        &self,
        op: BinaryOp,
        right: Operand,
        flags: fn(Operand) -> FlagSource,
    ) -> Option<()> {
        let result = self.write(0, Expr::Binary(op, self.read(0)?, right))?;
        self.set_flags(flags(result))
    }

    fn subtract(&self, left: Operand, right: Operand) -> Option<()> {
        self.set_flags(FlagSource::Subtract(left, right))?;
        self.put(Expr::Binary(Sub, left, right))
    }

    fn test(&self) -> Option<()> {
        let (left, right) = (self.read(0)?, self.read(1)?);
        let both =
            if left == right { left } else { self.ir.binary(And, self.size(0)?, left, right) };
        self.set_flags(FlagSource::Logic(both))
    }

    fn swap_bytes(&self) -> Option<()> {
        // The result of a 16-bit `bswap` is undefined.
        if self.args().len() == 1 && self.size(0)? == 2 {
            return None;
        }
        self.put(Expr::Unary(UnaryOp::SwapBytes, self.read(self.args().len().checked_sub(1)?)?))
    }

    fn with_carry(&self, op: BinaryOp) -> Option<()> {
        let size = self.size(0)?;
        let value = if op == Sub && self.arg(0) == self.arg(1) {
            select(Test::Below, ONES, Const(0))
        } else {
            let carry = self.ir.value(size, select(Test::Below, Const(1), Const(0)));
            Expr::Binary(op, self.ir.binary(op, size, self.read(0)?, self.read(1)?), carry)
        };
        self.set_flags(FlagSource::Result(self.write(0, value)?))
    }

    fn add_with_one_flag(&self) -> Option<()> {
        let (size, left, right) = (self.size(0)?, self.read(0)?, self.read(1)?);
        let test = if self.name == "adcx" { Test::Below } else { Test::Other };
        let carry = self.ir.value(size, select(test, Const(1), Const(0)));
        self.ir.opaque_flags(&[FLAGS, left, right]);
        self.put(Expr::Binary(Add, self.ir.binary(Add, size, left, right), carry))
    }

    fn multiply(&self) -> Option<()> {
        let last = self.args().len() - 1;
        let (left, right) = (self.read(last - 1)?, self.read(last)?);
        self.ir.opaque_flags(&[left, right]);
        self.put(Expr::Binary(Mul, left, right))
    }

    fn multiply_wide(&self, high: BinaryOp) -> Option<()> {
        let size = self.size(0)?;
        let (left, right) = (low(RAX, size), self.read(0)?);
        self.ir.opaque_flags(&[left, right]);
        let product = self.ir.binary(Mul, size, left, right);
        self.write_pair(size, product, self.ir.binary(high, size, left, right));
        Some(())
    }

    fn multiply_without_flags(&self) -> Option<()> {
        let size = self.size(0)?;
        let (left, right) = (low(RDX, size), self.read(2)?);
        let high = self.ir.binary(MulHighUnsigned, size, left, right);
        self.write(1, Expr::Binary(Mul, left, right))?;
        self.put(Expr::Copy(high))
    }

    /// Writes `rax` and `rdx`, or for bytes `al` and `ah`, from scratch words.
    fn write_pair(&self, size: u8, first: Operand, second: Operand) {
        self.write_implicit(RAX, size, Expr::Copy(first));
        self.ir.assign(super::destination(upper_half(size)), Expr::Copy(second));
    }

    fn divide(&self, signed: bool) -> Option<()> {
        let (ir, size, divisor) = (self.ir, self.size(0)?, self.read(0)?);
        let (lower, upper) = (low(RAX, size), Operand::Place(upper_half(size)));
        let ops = if signed { [DivSigned, RemSigned] } else { [DivUnsigned, RemUnsigned] };
        ir.opaque_flags(&[lower, upper, divisor]);
        let [quotient, remainder] = if size == 8 {
            // The dividend has 128 bits, but compilers make the upper half extend the lower.
            let extension =
                if signed { ir.binary(ShiftRightSigned, 8, lower, Const(63)) } else { Const(0) };
            let excess = ir.binary(Xor, 8, upper, extension);
            ops.map(|op| {
                let wide = ir.opaque(&[lower, upper, divisor]);
                ir.value(8, select_if_zero(excess, ir.binary(op, 8, lower, divisor), wide))
            })
        } else {
            let upper = ir.binary(ShiftLeft, size * 2, upper, Const(u64::from(size) * 8));
            let dividend = ir.binary(Or, size * 2, upper, lower);
            let divisor = ir.widen(divisor, size, signed);
            ops.map(|op| ir.binary(op, size * 2, dividend, divisor))
        };
        self.write_pair(size, quotient, remainder);
        Some(())
    }

    fn extend_accumulator(&self, size: u8) -> Option<()> {
        self.write_implicit(RAX, size, extended(whole(RAX), size / 2, true));
        Some(())
    }

    fn spread_sign(&self, size: u8) -> Option<()> {
        let top_bit = Const(u64::from(size) * 8 - 1);
        self.write_implicit(RDX, size, Expr::Binary(ShiftRightSigned, low(RAX, size), top_bit));
        Some(())
    }

    // In the exchanges only the first operand can be memory. It is written first, while the
    // registers of its address still hold.

    fn exchange(&self) -> Option<()> {
        let first = self.ir.saved(self.read(0)?);
        self.put(Expr::Copy(self.read(1)?))?;
        self.write(1, Expr::Copy(first)).map(drop)
    }

    fn exchange_and_add(&self) -> Option<()> {
        let first = self.ir.saved(self.read(0)?);
        let sum = self.write(0, Expr::Binary(Add, first, self.read(1)?))?;
        self.set_flags(FlagSource::Result(sum))?;
        if self.arg(0) != self.arg(1) {
            self.write(1, Expr::Copy(first))?;
        }
        Some(())
    }

    fn compare_and_exchange(&self) -> Option<()> {
        let Arg::Memory(_) = self.arg(0)? else { return None };
        let (size, found) = (self.size(0)?, self.read(0)?);
        self.set_flags(FlagSource::Subtract(low(RAX, size), found))?;
        self.put(select(Test::Equal, self.read(1)?, found))?;
        // Success leaves all of `rax` alone, even its upper half.
        let written = if size == 4 { 8 } else { size };
        let kept = part(whole(RAX), 0, written);
        self.write_implicit(RAX, written, select(Test::Equal, kept, found));
        Some(())
    }
}

/// Where the upper half of a product or a dividend is kept.
fn upper_half(size: u8) -> Place {
    if size == 1 { Place { reg: RAX, offset: 1, size } } else { Place::low(RDX, size) }
}
