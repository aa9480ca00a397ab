//! Collects the effects of one instruction, and hands out its scratch words.
//!
//! An [`Operand`] names a place, not the value that it held: what is read from a register goes
//! stale when that register is written. Methods take `&self` so that calls can nest.

use std::cell::{Cell, RefCell};

use crate::machine::ir::BinaryOp::{self, *};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{
    Condition, Dest, Effect, Expr, FlagSource, Flow, Operand, Place, Reg, Test, mask, sign_extend,
};

pub(super) const ONES: Operand = Const(u64::MAX);
pub(super) const FLAGS: Operand = whole(Reg::FLAGS);

pub(super) const fn whole(reg: Reg) -> Operand {
    Operand::Place(Place::word(reg))
}

/// The low `size` bytes of `reg`, as a destination that zeroes the others.
pub(super) const fn clearing(reg: Reg, size: u8) -> Dest {
    Dest { place: Place::low(reg, size), clears_rest: true }
}

/// `size` bytes of `value`, from an `offset` that is a multiple of `size`.
pub(super) fn part(value: Operand, offset: u8, size: u8) -> Operand {
    match value {
        Const(value) => Const(value >> (offset * 8) & mask(size)),
        Operand::Place(place) if offset >= place.size => Const(0),
        Operand::Place(Place { reg, offset: start, size: held }) => {
            Operand::Place(Place { reg, offset: start + offset, size: size.min(held) })
        }
    }
}

/// The low `size` bytes of `value`, extended to the width of whatever receives them.
pub(super) fn extended(value: Operand, size: u8, signed: bool) -> Expr {
    match part(value, 0, size) {
        Const(value) if signed => Expr::Copy(Const(sign_extend(value, size) as u64)),
        Operand::Place(place) if signed && place.size == size => Expr::SignExtend(place),
        value => Expr::Copy(value),
    }
}

pub(super) fn select(test: Test, then: Operand, otherwise: Operand) -> Expr {
    Expr::Select { condition: Condition::Flags(test), then, otherwise }
}

pub(super) fn select_if_zero(value: Operand, then: Operand, otherwise: Operand) -> Expr {
    match value {
        Const(0) => Expr::Copy(then),
        Const(_) => Expr::Copy(otherwise),
        Operand::Place(place) => {
            Expr::Select { condition: Condition::Zero(place), then, otherwise }
        }
    }
}

/// The sign bit of a number of `size` bytes.
pub(super) const fn sign_bit(size: u8) -> u64 {
    1 << (size * 8 - 1)
}

pub(super) struct Builder {
    effects: RefCell<Vec<Effect>>,
    flow: Cell<Flow>,
    temps_in_use: Cell<u16>,
    out_of_temps: Cell<bool>,
}

impl Builder {
    pub fn new() -> Builder {
        Builder {
            effects: RefCell::default(),
            flow: Cell::new(Flow::Next),
            temps_in_use: Cell::new(0),
            out_of_temps: Cell::new(false),
        }
    }

    pub fn finish(self) -> (Vec<Effect>, Flow) {
        (self.effects.into_inner(), self.flow.get())
    }

    /// Runs `lift`, and keeps its effects only if it reaches its end.
    pub fn attempt(&self, lift: impl FnOnce() -> Option<()>) -> bool {
        let finished = lift().is_some();
        let lifted = !self.out_of_temps.take() && finished;
        if !lifted {
            self.effects.borrow_mut().clear();
            self.flow.set(Flow::Next);
            self.temps_in_use.set(0);
        }
        lifted
    }

    /// An instruction that is not on the allow-list.
    pub fn unknown(&self, stack_pointer: Option<Reg>, transfers_control: bool) {
        self.push(Effect::Unknown);
        if let Some(reg) = stack_pointer {
            self.set(reg, Expr::Opaque(vec![whole(reg)]));
        }
        if transfers_control {
            self.go(Flow::Unknown);
        }
    }

    pub fn push(&self, effect: Effect) {
        self.effects.borrow_mut().push(effect);
    }

    pub fn go(&self, flow: Flow) {
        self.flow.set(flow);
    }

    pub fn temp(&self) -> Reg {
        let number = self.temps_in_use.get();
        if number == Reg::TEMP_COUNT {
            self.out_of_temps.set(true);
            return Reg::temp(0);
        }
        self.temps_in_use.set(number + 1);
        Reg::temp(number)
    }

    /// Runs `work`, then takes back the scratch words that it used.
    pub fn scoped(&self, work: impl FnOnce()) {
        let in_use = self.temps_in_use.get();
        work();
        self.temps_in_use.set(in_use);
    }

    /// Returns the place written.
    pub fn assign(&self, to: Dest, value: Expr) -> Operand {
        self.push(Effect::Assign { to, value });
        Operand::Place(to.place)
    }

    pub fn set(&self, reg: Reg, value: Expr) -> Operand {
        self.assign(clearing(reg, 8), value)
    }

    /// An operand for `value` at a width of `size` bytes. A copy is passed through, not made.
    pub fn value(&self, size: u8, value: Expr) -> Operand {
        match value {
            Expr::Copy(operand) => part(operand, 0, size),
            Expr::Binary(op, Const(left), Const(right)) => match op.apply(size, left, right) {
                Some(result) => Const(result),
                None => self.assign(clearing(self.temp(), size), value),
            },
            _ => self.assign(clearing(self.temp(), size), value),
        }
    }

    /// A copy of `value` that later writes to registers leave alone.
    pub fn saved(&self, value: Operand) -> Operand {
        match value {
            Operand::Place(place) if !place.reg.is_temp() => {
                self.assign(clearing(self.temp(), place.size), Expr::Copy(value))
            }
            _ => value,
        }
    }

    pub fn binary(&self, op: BinaryOp, size: u8, left: Operand, right: Operand) -> Operand {
        match (op, right) {
            (Add | Sub | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, Const(0)) => {
                part(left, 0, size)
            }
            _ => self.value(size, Expr::Binary(op, left, right)),
        }
    }

    pub fn not(&self, size: u8, value: Operand) -> Operand {
        self.binary(Xor, size, value, Const(mask(size)))
    }

    /// The low `size` bytes of `value`, extended to a word.
    pub fn widen(&self, value: Operand, size: u8, signed: bool) -> Operand {
        self.value(8, extended(value, size, signed))
    }

    /// The magnitude of a signed number.
    pub fn absolute(&self, size: u8, value: Operand) -> Expr {
        let sign = self.binary(ShiftRightSigned, size, value, Const(63));
        Expr::Binary(Sub, self.binary(Xor, size, value, sign), sign)
    }

    /// The `size` bytes from bit `count` of `high` and `low` joined, for a count up to the width.
    pub fn funnel(&self, size: u8, high: Operand, low: Operand, count: Operand) -> Expr {
        let rest = self.binary(Sub, 8, Const(u64::from(size) * 8), count);
        let high = self.binary(ShiftLeft, size, high, rest);
        Expr::Binary(Or, high, self.binary(ShiftRight, size, low, count))
    }

    /// `addend + left * right` in floating point, with the product or the addend negated.
    pub fn multiply_add(
        &self,
        size: u8,
        [left, right, addend]: [Operand; 3],
        negate_product: bool,
        negate_addend: bool,
    ) -> Expr {
        let product = self.binary(FloatMul, size, left, right);
        let addend_sign = if negate_addend { sign_bit(size) } else { 0 };
        let addend = self.binary(Xor, size, addend, Const(addend_sign));
        Expr::Binary(if negate_product { FloatSub } else { FloatAdd }, addend, product)
    }

    /// One step of a CRC, which sees its state and its data only through their exclusive-or.
    pub fn crc(&self, state: Operand, data: Operand) -> Operand {
        self.value(4, Expr::Scramble(vec![self.binary(Xor, 8, part(state, 0, 4), data)]))
    }

    pub fn opaque(&self, inputs: &[Operand]) -> Operand {
        self.value(8, Expr::Opaque(inputs.to_vec()))
    }

    pub fn offset(&self, address: Operand, bytes: u64) -> Operand {
        self.binary(Add, 8, address, Const(bytes))
    }

    pub fn load(&self, address: Operand, size: u8) -> Operand {
        let to = clearing(self.temp(), size);
        self.push(Effect::Load { to, address });
        Operand::Place(to.place)
    }

    /// A word made, in some way, from up to `size` bytes at `address`.
    pub fn load_opaque(&self, address: Operand, size: Operand) -> Operand {
        let to = self.temp();
        self.set(to, Expr::Copy(Const(0)));
        self.push(Effect::LoadOpaque { to, address, size });
        whole(to)
    }

    pub fn store(&self, address: Operand, value: Operand, size: u8) {
        self.push(Effect::Store { address, value: part(value, 0, size), size });
    }

    pub fn store_opaque(&self, address: Operand, size: Operand, inputs: &[Operand]) {
        self.push(Effect::StoreOpaque { address, size, inputs: inputs.to_vec(), source: None });
    }

    pub fn flags(&self, size: u8, source: FlagSource) {
        self.push(Effect::SetFlags { source, size });
    }

    pub fn opaque_flags(&self, inputs: &[Operand]) {
        self.flags(8, FlagSource::Opaque(inputs.to_vec()));
    }
}
