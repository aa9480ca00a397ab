//! One instruction's effects on a state.

use super::activation::{Activation, Step};
use super::guards::{Choice, Exposure};
use super::memory::{lost, unknown};
use super::overwrites::{Filling, most};
use super::sightings::Sighting;
use super::state::{Defines, Flags, Slot, State};
use super::value::{Base, Origin, Value};
use super::world::Query;
use crate::machine::ir::{
    BinaryOp, Condition, Dest, Effect, Expr, FlagSource, Flow, Operand, Place, Reg, Test,
    sign_extend,
};
use crate::machine::{FeatureWord, Probe};

impl Activation<'_, '_> {
    /// Applies the effects, and gives the flow.
    pub fn execute(&mut self, step: &Step, state: &mut State) -> Flow {
        self.at = step.address;
        self.taken = step.takes.iter().fold(0, |all, &address| all | self.take(address));
        let Some(lifted) = &step.lifted else {
            self.lose_registers(state);
            return Flow::Next;
        };
        state.registers.retain(|(register, _)| !register.is_temp());
        self.array_start = self.array_start(lifted, state).unwrap_or(i64::MIN);
        let stack_pointer = self.interpreter.code.target.abi.stack_pointer;
        self.unwritten.is_popping =
            lifted.effects.iter().any(|it| it.output() == Some(stack_pointer));
        let probe = lifted.probe();
        match probe {
            Some(Probe::Identify) => self.identify(state),
            _ => lifted.effects.iter().for_each(|effect| self.apply(effect, probe, state)),
        }
        if let Some(probe) = probe {
            let outputs = lifted.effects.iter().filter_map(Effect::output);
            for (index, register) in outputs.filter(|it| it.is_general()).enumerate() {
                let answer = match probe {
                    Probe::SavedState if index == 0 => {
                        self.ask(Query::Word(FeatureWord::SavedState))
                    }
                    Probe::OnlyWith(feature) => self.ask(Query::Has(feature)),
                    Probe::FeatureRegister => Value::any().from(Origin::Unread),
                    Probe::Model => Value::any().from(Origin::Model),
                    _ => continue,
                };
                state.set(register, answer);
            }
        }
        lifted.flow
    }

    fn identify(&mut self, state: &mut State) {
        let [a, b, c, d] = [0, 3, 1, 2].map(Reg::general);
        let [leaves, subleaves] = [a, c].map(|it| state.get(it).part(0, 4).offsets());
        for (output, register) in [a, b, c, d].into_iter().zip(0..) {
            let mut answers = Vec::new();
            for &leaf in leaves.iter().flatten() {
                match &subleaves {
                    _ if !FeatureWord::has_subleaves(leaf as u32) => {
                        answers.push(self.answer_of(leaf as u32, 0, register))
                    }
                    Some(all) => answers.extend(
                        all.iter().map(|&it| self.answer_of(leaf as u32, it as u32, register)),
                    ),
                    None => answers.push(lost(4)),
                }
            }
            // Which bits these are is lost, so a test of them rules nothing out.
            let answer =
                answers.into_iter().reduce(|all, it| if all == it { all } else { lost(4) });
            state.set(
                output,
                answer.unwrap_or(lost(4)).named(self.at << 10 | output.index() as u64),
            );
        }
    }

    /// What `cpuid` leaves in one register, counted from `eax` to `edx`.
    fn answer_of(&mut self, leaf: u32, subleaf: u32, register: u8) -> Value {
        let word = FeatureWord::Cpuid { leaf, subleaf, register };
        match (leaf, subleaf, register) {
            (1, _, 0) => unknown(4).from(Origin::Model),
            (1, _, 1) | (7, 0, 0) => unknown(4),
            (1 | 7, ..) => self.ask(Query::Word(word)),
            _ if word.lists_features(self.interpreter.code.image.arch()) => {
                self.ask(Query::Word(word))
            }
            // The highest leaf and the vendor say nothing of any feature.
            _ => unknown(4),
        }
    }

    pub fn read(&self, state: &State, operand: Operand) -> Value {
        match operand {
            Operand::Const(number) => Value::exactly(number),
            Operand::Place(Place { reg: Reg::FLAGS, .. }) => state.flags.source(),
            Operand::Place(Place { reg, offset, size }) => state.get(reg).part(offset, size),
        }
    }

    fn opaque(&self, state: &State, inputs: &[Operand]) -> Value {
        inputs.iter().fold(Value::any(), |all, &input| all.made_with(&self.read(state, input)))
    }

    fn write(&mut self, state: &mut State, to: Dest, value: &Value) {
        let Place { reg, offset, size } = to.place;
        let mut word = match size == 8 || to.clears_rest && offset == 0 {
            true => value.part(0, size),
            false if to.clears_rest => Value::exactly(0).with_part(offset, size, value),
            false => state.get(reg).with_part(offset, size, value),
        };
        if word.name == 0 && word.is_divisible() {
            word = word.named(self.at << 10 | reg.index() as u64);
        }
        if !reg.is_temp() {
            word.addresses |= self.taken;
            word.is_spare = false;
        }
        state.set(reg, word);
    }

    fn apply(&mut self, effect: &Effect, probe: Option<Probe>, state: &mut State) {
        match *effect {
            Effect::Assign { to, ref value } => {
                let value = self.evaluate(state, value, to.place.size);
                if to.place.size == 8 && value.base != Base::Stack {
                    for input in effect.inputs().iter().filter_map(|it| it.reg()) {
                        state.exposed = state.exposed.min(state.get(input).blurred_in(&value));
                    }
                }
                self.write(state, to, &value);
            }
            Effect::Load { to, address } => {
                let value = self.load(state, &self.read(state, address), to.place.size);
                self.write(state, to, &value);
            }
            Effect::Store { address, value, size } => {
                let mut value = self.read(state, value).part(0, size);
                value.addresses |= self.taken;
                let address = self.read(state, address);
                self.sight(&address, &value, size);
                self.record_merged_flag(&address, size);
                self.store(state, &address, value, size, true);
            }
            Effect::SetFlags { ref source, size } => {
                state.flags = self.flags(state, source, size, probe);
                if matches!(source, FlagSource::Subtract(..)) {
                    let Flags { left, right, .. } = &state.flags;
                    self.compared.extend(self.addresses_of(left.addresses | right.addresses));
                    if self.is_never_chosen(left, right) || self.is_never_chosen(right, left) {
                        let mut other = Value::exactly(1).from(Origin::Features);
                        other.is_guess = true;
                        state.flags = Flags::of(other, Value::exactly(0), 8, Defines::ZeroAndSign);
                    }
                }
            }
            Effect::LoadOpaque { to, address, .. } => {
                let loaded = self.load(state, &self.read(state, address), 8);
                let value = Value::any().made_with(&state.get(to)).made_with(&loaded);
                self.write(state, Dest { place: Place::word(to), clears_rest: true }, &value);
            }
            Effect::StoreOpaque { address, size, ref inputs, source } => {
                let held =
                    self.opaque(state, inputs).made_with(&self.opaque(state, source.as_slice()));
                self.hand_on(&held, Exposure::Open);
                let (to, length) = (self.read(state, address), self.read(state, size));
                let copied =
                    source.map(|it| self.flags_to_copy(state, &self.read(state, it), &length));
                let size = most(&length);
                let is_zero = |&it: &Operand| self.read(state, it).number() == Some(0);
                let filling = match source {
                    Some(from) => Filling::CopyOf(self.read(state, from)),
                    None if inputs.first().is_some_and(is_zero) && inputs.len() == 1 => {
                        Filling::Byte(0)
                    }
                    None => Filling::Unknown,
                };
                self.overwrite(state, &to, size, &filling);
                let start = to.least_offset();
                let end = size.and_then(|it| start.checked_add_unsigned(it)).unwrap_or(i64::MAX);
                state.forget(|slot, _| {
                    slot.base == to.base && slot.end() > start && slot.offset < end
                });
                self.fill_flags(state, &to, &length, &filling);
                if let Some(copied) = copied {
                    self.copy_flags(state, &to, copied);
                    self.hand_on_frame(state, i64::MIN..i64::MAX);
                }
            }
            Effect::Unknown => self.lose_registers(state),
        }
    }

    /// Notes the first store of the instruction at hand.
    fn sight(&mut self, address: &Value, value: &Value, size: u8) {
        if self.events.sightings.last().is_none_or(|it| it.at != self.at) {
            let offset = address.offset().unwrap_or(0) as i64;
            self.events.sightings.push(Sighting {
                at: self.at,
                slot: Slot { base: address.base, offset, size },
                cases: value.small_cases(),
                is_chosen: value.origin == Origin::Features,
            });
        }
    }

    fn lose_registers(&mut self, state: &mut State) {
        let stack_pointer = self.interpreter.code.target.abi.stack_pointer;
        let addresses = state.registers.iter().fold(self.taken, |all, it| all | it.1.addresses);
        self.hand_on_all(addresses, Exposure::Open);
        // A flag is lost with the rest, but a test of it still casts doubt.
        let flags = state.registers.iter().filter(|it| it.1.is_flag()).map(|it| it.0);
        let flags = Vec::from_iter(flags);
        state.registers.retain(|it| it.0 == stack_pointer);
        flags.into_iter().for_each(|it| state.set(it, lost(8)));
        state.flags = Flags::unknown(&Value::any());
    }

    fn evaluate(&mut self, state: &mut State, expr: &Expr, size: u8) -> Value {
        match *expr {
            Expr::Copy(input) => self.read(state, input),
            Expr::SignExtend(place) => {
                let value = self.read(state, Operand::Place(place));
                let extended = value.map(|bits| sign_extend(bits, place.size) as u64);
                if extended.has_same_numbers(&value) { value } else { extended }
            }
            Expr::Unary(op, input) => {
                let input = self.read(state, input);
                let numbers = input.offsets().filter(|_| input.base == Base::Zero);
                let each = numbers
                    .into_iter()
                    .flatten()
                    .map(|it| op.apply(size, it).map_or(Value::any(), Value::exactly));
                each.reduce(|all, it| all.join(&it)).unwrap_or_else(Value::any).made_with(&input)
            }
            // Compilers shift by one in this way, and a sum would blur the bits.
            Expr::Binary(BinaryOp::Add, left, right) if left == right => {
                self.read(state, left).apply(BinaryOp::ShiftLeft, size, &Value::exactly(1))
            }
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.read(state, left), self.read(state, right));
                if op == BinaryOp::Or {
                    self.note_merged_flag(&left, &right);
                }
                let is_steered =
                    self.looks_closer() && left.origin.max(right.origin) == Origin::Object;
                let origin = if is_steered { Origin::Object } else { Origin::Program };
                self.past_offsets(left.apply(op, size, &right).from(origin))
            }
            Expr::Lanewise { op, lane, left, right } => {
                let (left, right) = (self.read(state, left), self.read(state, right));
                if left.is_unknown() && right.is_unknown() {
                    return Value::any().made_with(&left).made_with(&right);
                }
                (0..size / lane).map(|index| index * lane).fold(Value::exactly(0), |all, at| {
                    all.with_part(
                        at,
                        lane,
                        &left.part(at, lane).apply(op, lane, &right.part(at, lane)),
                    )
                })
            }
            Expr::Select { condition, then, otherwise } => {
                self.select(state, condition, [otherwise, then], size)
            }
            Expr::Scramble(ref inputs) | Expr::Opaque(ref inputs) => self.opaque(state, inputs),
        }
    }

    /// `arms` are for when the condition fails, and for when it holds.
    fn select(
        &mut self,
        state: &mut State,
        condition: Condition,
        arms: [Operand; 2],
        size: u8,
    ) -> Value {
        let (flags, test) = self.comparison(state, condition);
        let (source, mut values) =
            (flags.source(), arms.map(|arm| self.read(state, arm).part(0, size)));
        for (value, holds) in values.iter_mut().zip([false, true]) {
            flags.narrow(value, test, holds);
        }
        let choice = self.note_test(&source, flags.answer(test));
        let value = match flags.answer(test) {
            Some(holds) => {
                let [kept, dropped] =
                    if holds { [&values[1], &values[0]] } else { [&values[0], &values[1]] }
                        .map(Value::clone);
                if source.is_guess {
                    self.hand_on_all(dropped.addresses & !kept.addresses, Exposure::Assumed);
                }
                kept.named(0)
            }
            None => self.interpreter.leads.overrides.join((self.at, 0), &values[0], &values[1]),
        };
        if source.is_from_processor() {
            self.tests = true;
            for arm in arms {
                if let Operand::Place(Place { reg, .. }) = arm {
                    let mut left_over = state.get(reg);
                    left_over.is_spare = left_over.addresses != 0;
                    state.set(reg, left_over);
                }
            }
        }
        match choice {
            Choice::Mistaken if value.addresses != 0 => value,
            Choice::Unread if value.addresses != 0 => value.made_with(&source).from(Origin::Unread),
            _ => value.made_with(&source),
        }
    }

    pub fn comparison(&self, state: &State, condition: Condition) -> (Flags, Test) {
        let (place, test) = match condition {
            Condition::Flags(test) => return (state.flags.for_test(test), test),
            Condition::Zero(place) => (place, Test::Equal),
            Condition::NonZero(place) => (place, Test::NotEqual),
        };
        let left = self.read(state, Operand::Place(place));
        (Flags::of(left, Value::exactly(0), place.size, Defines::All), test)
    }

    fn flags(&self, state: &State, source: &FlagSource, size: u8, probe: Option<Probe>) -> Flags {
        let (read, zero) = (|operand| self.read(state, operand), Value::exactly(0));
        match (source, probe) {
            (&FlagSource::Subtract(left, right), _) => {
                Flags::of(read(left), read(right), size, Defines::All)
            }
            (&FlagSource::Logic(result), _) => Flags::of(read(result), zero, size, Defines::Signed),
            (&FlagSource::Result(result), _) => {
                Flags::of(read(result), zero, size, Defines::ZeroAndSign)
            }
            (FlagSource::Opaque(inputs), Some(Probe::BitTest)) if inputs.len() == 2 => {
                Flags::of(zero, read(inputs[1]), 8, Defines::Carry)
            }
            (&FlagSource::SubtractIf { test, left, right, otherwise }, _) => {
                let left = read(left).made_with(&state.flags.source());
                let flags = Flags::of(left, read(right), size, Defines::All);
                match state.flags.answer(test) {
                    Some(true) => flags,
                    Some(false) => {
                        Flags { otherwise: Some(otherwise), defines: Defines::Fixed, ..flags }
                    }
                    None => Flags { otherwise: Some(otherwise), ..flags },
                }
            }
            (FlagSource::Opaque(inputs), _) => Flags::unknown(&self.opaque(state, inputs)),
        }
    }
}
