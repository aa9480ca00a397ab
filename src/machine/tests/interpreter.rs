//! Runs the IR on concrete values.
//!
//! What the IR does not spell out becomes a hash of its inputs, marked as inexact. Two runs that
//! give the same hash claim that the processor gives the same value, whatever that is.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use crate::machine::Lifted;
use crate::machine::ir::{
    BinaryOp, Condition, Dest, Effect, Expr, FlagSource, Flow, Operand, Place, Reg, Test, mask,
    sign_extend,
};

pub(super) const TESTS: [Test; 12] = [
    Test::Equal,
    Test::NotEqual,
    Test::Negative,
    Test::NotNegative,
    Test::Less,
    Test::LessOrEqual,
    Test::Greater,
    Test::GreaterOrEqual,
    Test::Below,
    Test::BelowOrEqual,
    Test::Above,
    Test::AboveOrEqual,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Value {
    pub bits: u64,
    /// The bits that are only part of a hash.
    pub inexact: u64,
}

impl Value {
    pub fn exact(bits: u64) -> Value {
        Value { bits, inexact: 0 }
    }

    pub fn hash_of(inputs: impl Hash) -> Value {
        let mut hasher = DefaultHasher::new();
        inputs.hash(&mut hasher);
        Value { bits: hasher.finish(), inexact: u64::MAX }
    }

    pub fn known(self) -> Option<u64> {
        (self.inexact == 0).then_some(self.bits)
    }

    fn part(self, offset: u8, size: u8) -> Value {
        let cut = |bits: u64| bits >> (offset * 8) & mask(size);
        Value { bits: cut(self.bits), inexact: cut(self.inexact) }
    }

    fn with_part(self, offset: u8, size: u8, value: Value) -> Value {
        let shift = offset * 8;
        let merge = |old: u64, new: u64| old & !(mask(size) << shift) | (new & mask(size)) << shift;
        Value { bits: merge(self.bits, value.bits), inexact: merge(self.inexact, value.inexact) }
    }
}

#[derive(Debug)]
pub(super) struct Access {
    pub address: Value,
    pub size: Value,
    pub is_write: bool,
}

pub(super) struct Machine {
    pub registers: Vec<Value>,
    /// The answer to each of [`TESTS`], where the flags define one.
    pub answers: [Option<bool>; 12],
    pub memory_start: u64,
    pub memory: Vec<Value>,
    pub accesses: Vec<Access>,
    /// Differs between runs, as a fresh value may.
    pub nonce: u64,
}

impl Machine {
    /// Runs the effects, and returns the address of the next instruction if that is known.
    pub fn run(&mut self, instruction: &Lifted) -> Option<u64> {
        // Whatever reads a scratch word before writing it gets something unpredictable.
        for number in 0..Reg::TEMP_COUNT {
            self.registers[Reg::temp(number).index()] = Value { bits: self.nonce, inexact: !0 };
        }
        instruction.effects.iter().for_each(|effect| self.apply(effect));
        match instruction.flow {
            Flow::Next => Some(instruction.end()),
            Flow::Jump(target) | Flow::Call(target) => self.read(target).known(),
            Flow::Branch { condition, target } => {
                Some(if self.holds(condition)? { target } else { instruction.end() })
            }
            _ => None,
        }
    }

    fn read(&self, operand: Operand) -> Value {
        match operand {
            Operand::Const(value) => Value::exact(value),
            Operand::Place(Place { reg, offset, size }) => {
                assert!(matches!(size, 1 | 2 | 4 | 8) && offset + size <= 8, "{operand:?}");
                self.registers[reg.index()].part(offset, size)
            }
        }
    }

    fn write(&mut self, Dest { place, clears_rest }: Dest, value: Value) {
        assert!(matches!(place.size, 1 | 2 | 4 | 8) && place.offset + place.size <= 8, "{place:?}");
        let word = &mut self.registers[place.reg.index()];
        let rest = if clears_rest { Value::exact(0) } else { *word };
        *word = rest.with_part(place.offset, place.size, value);
    }

    fn opaque(&self, inputs: &[Operand]) -> Value {
        let values: Vec<_> = inputs.iter().map(|&input| self.read(input)).collect();
        if values.is_empty() { Value::hash_of(self.nonce) } else { Value::hash_of(values) }
    }

    fn holds(&self, condition: Condition) -> Option<bool> {
        match condition {
            Condition::Flags(test) => {
                self.answers[TESTS.iter().position(|&known| known == test)?]
            }
            Condition::Zero(place) => Some(self.read(Operand::Place(place)).known()? == 0),
            Condition::NonZero(place) => Some(self.read(Operand::Place(place)).known()? != 0),
        }
    }

    fn evaluate(&self, expr: &Expr, size: u8) -> Value {
        let exact = match *expr {
            Expr::Copy(value) => return self.read(value),
            Expr::SignExtend(place) => {
                self.read(Operand::Place(place)).known().map(|v| sign_extend(v, place.size) as u64)
            }
            Expr::Unary(op, value) => self.read(value).known().and_then(|v| op.apply(size, v)),
            Expr::Binary(op, left, right) => {
                return binary(op, size, self.read(left), self.read(right));
            }
            Expr::Lanewise { op, lane, left, right } => {
                return (0..size).step_by(lane.into()).fold(Value::exact(0), |word, offset| {
                    let of = |operand| self.read(operand).part(offset, lane);
                    word.with_part(offset, lane, binary(op, lane, of(left), of(right)))
                });
            }
            Expr::Select { condition, then, otherwise } => match self.holds(condition) {
                Some(holds) => return self.read(if holds { then } else { otherwise }),
                None => None,
            },
            Expr::Scramble(_) | Expr::Opaque(_) => None,
        };
        exact.map_or_else(|| self.opaque(&super::expr_inputs(expr)), Value::exact)
    }

    /// Records an access, and returns the bytes of `memory` that it covers.
    fn access(&mut self, address: Operand, size: Operand, is_write: bool) -> Range<usize> {
        let (address, size) = (self.read(address), self.read(size));
        self.accesses.push(Access { address, size, is_write });
        let limit = self.memory.len() as u64 * 8;
        let start = address.bits.wrapping_sub(self.memory_start).min(limit);
        start as usize..start.saturating_add(size.bits).min(limit) as usize
    }

    fn byte(&self, at: usize) -> Value {
        self.memory[at / 8].part(at as u8 % 8, 1)
    }

    fn set_byte(&mut self, at: usize, value: Value) {
        self.memory[at / 8] = self.memory[at / 8].with_part(at as u8 % 8, 1, value);
    }

    fn hash_of_memory(&mut self, address: Operand, size: Operand) -> Value {
        let bytes = self.access(address, size, false);
        Value::hash_of(bytes.map(|at| self.byte(at)).collect::<Vec<_>>())
    }

    fn apply(&mut self, effect: &Effect) {
        match *effect {
            Effect::Assign { to, ref value } => self.write(to, self.evaluate(value, to.place.size)),
            Effect::Load { to, address } => {
                let bytes = self.access(address, Operand::Const(to.place.size.into()), false);
                let add_byte = |word: Value, (offset, at)| word.with_part(offset, 1, self.byte(at));
                self.write(to, (0..).zip(bytes).fold(Value::exact(0), add_byte));
            }
            Effect::Store { address, value, size } => {
                for (offset, at) in
                    (0..).zip(self.access(address, Operand::Const(size.into()), true))
                {
                    self.set_byte(at, self.read(value).part(offset, 1));
                }
            }
            Effect::SetFlags { ref source, size } => self.set_flags(source, size),
            Effect::LoadOpaque { to, address, size } => {
                let loaded = self.hash_of_memory(address, size);
                self.registers[to.index()] = Value::hash_of((loaded, self.registers[to.index()]));
            }
            Effect::StoreOpaque { address, size, source, .. } => {
                let copied = source.map(|source| self.hash_of_memory(source, size));
                let inputs = self.opaque(&super::effect_inputs(effect));
                for at in self.access(address, size, true) {
                    self.set_byte(at, Value::hash_of((copied, inputs, self.byte(at))));
                }
            }
            Effect::Unknown => panic!("an unknown instruction cannot be run"),
        }
    }

    fn set_flags(&mut self, source: &FlagSource, size: u8) {
        let zero = Operand::Const(0);
        let (left, right, defined) = match *source {
            FlagSource::Subtract(left, right) => (left, right, 12),
            FlagSource::SubtractIf { test, left, right, otherwise } => {
                match TESTS.iter().position(|&it| it == test).and_then(|it| self.answers[it]) {
                    Some(true) => (left, right, 12),
                    earlier => {
                        self.registers[Reg::FLAGS.index()] = self.opaque(&[]);
                        self.answers = TESTS.map(|it| earlier.and(it.holds_for(otherwise)));
                        return;
                    }
                }
            }
            FlagSource::Logic(result) => (result, zero, 8),
            FlagSource::Result(result) => (result, zero, 4),
            FlagSource::Opaque(ref inputs) => {
                self.registers[Reg::FLAGS.index()] = self.opaque(inputs);
                self.answers = [None; 12];
                return;
            }
        };
        let operands = self.read(left).known().zip(self.read(right).known());
        self.registers[Reg::FLAGS.index()] = self.opaque(&[]);
        self.answers = std::array::from_fn(|index| {
            let (left, right) = operands.filter(|_| index < defined)?;
            TESTS[index].holds(size, left, right)
        });
    }
}

fn binary(op: BinaryOp, size: u8, left: Value, right: Value) -> Value {
    let apply = |(a, b)| op.apply(size, a, b).or_else(|| float_binary(op, size, a, b));
    let exact = left.known().zip(right.known()).and_then(apply);
    exact.map_or_else(|| Value::hash_of((left, right)), Value::exact)
}

/// A result that needed no rounding, so that neither fusing nor a rounding mode can change it.
fn float_binary(op: BinaryOp, size: u8, left: u64, right: u64) -> Option<u64> {
    let decode = |bits: u64| match size {
        4 => f64::from(f32::from_bits(bits as u32)),
        _ => f64::from_bits(bits),
    };
    let is_tame = |value: f64| (1e-3..1e4).contains(&value.abs()) && (value * 256.0).fract() == 0.0;
    let (a, b) = (decode(left), decode(right));
    let result = match op {
        BinaryOp::FloatAdd => a + b,
        BinaryOp::FloatSub => a - b,
        BinaryOp::FloatMul => a * b,
        _ => a / b,
    };
    let bits = if size == 4 { (result as f32).to_bits().into() } else { result.to_bits() };
    [a, b, result].into_iter().all(is_tame).then_some(bits)
}
