//! One instruction's effects on a state.

use super::bits::Bits;
use super::course::{Context, Passage, Store};
use super::guards::{Choice, Exposure};
use super::interpreter::{Activation, Step, Taken};
use super::oracles::Oracle;
use super::state::{Defines, Flags, Slot, State};
use super::value::{Base, Origin, SOME_ADDRESS, Value};
use super::world::Query;
use crate::machine::ir::{
    BinaryOp, Condition, Dest, Effect, Expr, FlagSource, Flow, Operand, Place, Reg, Test, mask,
    sign_extend,
};
use crate::machine::{FeatureWord, Probe};

fn unknown(size: u8) -> Value {
    Value::of(Bits::among(mask(size)))
}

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
        let [leaf, subleaf] =
            [a, c].map(|it| state.get(it).part(0, 4).number().map(|it| it as u32));
        let subleaf = if leaf.is_some_and(FeatureWord::has_subleaves) { subleaf } else { Some(0) };
        for (output, register) in [a, b, c, d].into_iter().zip(0..) {
            let mut answer = match (leaf, subleaf) {
                (Some(1), _) if output == a => unknown(4).from(Origin::Model),
                (Some(1), _) if output == b => unknown(4),
                (Some(7), Some(0)) if output == a => unknown(4),
                (
                    Some(leaf @ (1 | 7 | 0xd | 0x8000_0001 | 0x8000_0008 | 0xc000_0001)),
                    Some(subleaf),
                ) => {
                    let word = FeatureWord::Cpuid { leaf, subleaf, register };
                    match word.lists_features(self.interpreter.code.image.arch()) || leaf <= 7 {
                        true => self.ask(Query::Word(word)),
                        false => unknown(4),
                    }
                }
                // The highest leaf and the vendor say nothing of any feature.
                (Some(_), Some(_)) => unknown(4),
                _ => unknown(4).from(Origin::Unread),
            };
            answer.name = self.at << 10 | output.index() as u64;
            state.set(output, answer);
        }
    }

    /// The bits of [`Value::addresses`] for `address`. One that is not followed is handed on at once.
    pub fn take(&mut self, address: u64) -> u64 {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let Some(node) = survey.node_at(code, address, false) else { return SOME_ADDRESS };
        let taken = Taken { address, at: self.at };
        let index =
            self.addresses.iter().position(|&it| it == taken).unwrap_or(self.addresses.len());
        let is_followed = survey.may_guard[node] || self.interpreter.leads.knowers.contains(&node);
        if !is_followed || index >= SOME_ADDRESS.trailing_zeros() as usize {
            self.pass_address(taken, Exposure::Open);
            return SOME_ADDRESS;
        } else if index == self.addresses.len() {
            self.addresses.push(taken);
        }
        SOME_ADDRESS | 1 << index
    }

    fn pass_address(&mut self, Taken { address, at }: Taken, exposure: Exposure) {
        let to = self.interpreter.survey.node_at(self.interpreter.code, address, false);
        let passage =
            |to| Passage { to, context: Context::default(), is_call: false, from: at, exposure };
        self.events.passages.extend(to.map(passage));
    }

    /// Notes that other code may now use the addresses in `value`.
    pub fn hand_on(&mut self, value: &Value, exposure: Exposure) {
        let exposure = exposure.min(Choice::by(value.origin).exposure());
        self.hand_on_all(value.addresses, exposure);
        // An address may have been made from that of an anchor.
        if let Some(address) = value.number().filter(|_| value.addresses != 0)
            && self.interpreter.code.image.code_at(address).is_none()
            && !self.addresses.iter().any(|it| it.address == address)
        {
            self.pass_address(Taken { address, at: self.at }, exposure);
        }
    }

    /// Notes that the addresses in `value` are called or stored.
    pub fn put_to_use(&mut self, value: &Value) {
        self.hand_on(value, Exposure::Open);
        self.note_use(value);
    }

    fn note_use(&mut self, value: &Value) {
        let used = self.addresses.iter().enumerate().filter(|it| value.addresses >> it.0 & 1 == 1);
        self.interpreter.leads.used.extend(used.map(|it| *it.1));
    }

    /// The same for a register that a callee or a caller may read. An address that is put to another
    /// use, on some processor, may only be left over in it.
    pub fn leave_in_register(&mut self, value: &Value) {
        let leads = &self.interpreter.leads;
        let used =
            self.addresses.iter().enumerate().filter(|it| self.tests && leads.used.contains(it.1));
        let left_over = value.addresses & used.fold(0, |all, it| all | 1 << it.0);
        self.hand_on_all(left_over, Exposure::Assumed);
        let mut value = value.clone();
        value.addresses &= !left_over;
        self.hand_on(&value, Exposure::Open);
    }

    pub fn hand_on_all(&mut self, addresses: u64, exposure: Exposure) {
        for index in (0..self.addresses.len()).filter(|index| addresses >> index & 1 == 1) {
            self.pass_address(self.addresses[index], exposure);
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
        if word.name == 0 && word.has_cases() {
            word = word.named(self.at << 10 | reg.index() as u64);
        }
        if !reg.is_temp() {
            word.addresses |= self.taken;
        }
        state.set(reg, word);
    }

    fn apply(&mut self, effect: &Effect, probe: Option<Probe>, state: &mut State) {
        match *effect {
            Effect::Assign { to, ref value } => {
                let value = self.evaluate(state, value, to.place.size);
                self.write(state, to, &value);
            }
            Effect::Load { to, address } => {
                let value = self.load(state, &self.read(state, address), to.place.size);
                self.write(state, to, &value);
            }
            Effect::Store { address, value, size } => {
                let mut value = self.read(state, value).part(0, size);
                value.addresses |= self.taken;
                self.store(state, &self.read(state, address), value, size, true);
            }
            Effect::SetFlags { ref source, size } => {
                state.flags = self.flags(state, source, size, probe)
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
                let (to, size) = (self.read(state, address), self.read(state, size).number());
                let start = to.least_offset();
                let end = size.and_then(|it| start.checked_add_unsigned(it)).unwrap_or(i64::MAX);
                state.forget(|slot, _| {
                    slot.base == to.base && slot.end() > start && slot.offset < end
                });
                if source.is_some() {
                    self.hand_on_all(state.addresses_in_frame(i64::MIN..i64::MAX), Exposure::Open);
                }
            }
            Effect::Unknown => self.lose_registers(state),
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
        flags.into_iter().for_each(|it| state.set(it, Value::any().from(Origin::Features)));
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
                let number = input.number().and_then(|it| op.apply(size, it));
                number.map_or(Value::any(), Value::exactly).made_with(&input)
            }
            Expr::Binary(op, left, right) => {
                self.read(state, left).apply(op, size, &self.read(state, right))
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
            None => values[0].join(&values[1]),
        };
        if source.is_from_processor() {
            self.tests = true;
            // An address that was offered here is not also an argument of the next call.
            for arm in arms {
                if let Operand::Place(Place { reg, .. }) = arm {
                    let mut left_over = state.get(reg);
                    left_over.addresses &= SOME_ADDRESS;
                    state.set(reg, left_over);
                }
            }
        }
        value.made_with(&source)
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
            (FlagSource::Opaque(inputs), Some(Probe::CompareIf { test, otherwise, negates }))
                if inputs.len() == 3 =>
            {
                let left = read(inputs[1]).made_with(&state.flags.source());
                let flags = match negates {
                    true => {
                        let right = zero.apply(BinaryOp::Sub, size, &read(inputs[2]));
                        Flags::of(left, right, size, Defines::ZeroAndSign)
                    }
                    false => Flags::of(left, read(inputs[2]), size, Defines::All),
                };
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

    fn load(&mut self, state: &mut State, address: &Value, size: u8) -> Value {
        let mut pointer = address.clone();
        pointer.addresses &= !SOME_ADDRESS;
        let each = address.offsets().into_iter().flatten().map(|offset| {
            self.load_slot(state, Slot { base: address.base, offset: offset as i64, size })
        });
        let loaded = each.reduce(|all, each| all.join(&each));
        match (loaded, address.base) {
            (None, Base::Description) => unknown(size).from(Origin::Unread),
            (None, Base::Stack) => {
                pointer.addresses |= state.addresses_in_frame(address.least_offset()..i64::MAX);
                let held =
                    state.memory.iter().filter(|it| it.0.base == Base::Stack && it.1.is_flag());
                let origin = held.map(|it| it.1.origin.min(Origin::Features)).max();
                unknown(size).made_with(&pointer).from(origin.unwrap_or_default())
            }
            // What the processor chose among is known, and so the rest of the table is not used.
            (Some(loaded), Base::Zero) => {
                if pointer.is_from_processor() {
                    self.tests = true;
                    self.note_use(&pointer);
                }
                pointer.addresses = 0;
                loaded.made_with(&pointer)
            }
            (None, Base::Zero) => unknown(size).made_with(&pointer),
            (loaded, _) => {
                let mut loaded = loaded.unwrap_or_else(|| unknown(size));
                loaded.addresses |= pointer.addresses;
                loaded
            }
        }
    }

    fn load_slot(&mut self, state: &mut State, slot: Slot) -> Value {
        let mut value = state.load(slot, || self.load_unseen(slot));
        // A flag that is tested and read again must be the same both times.
        if value.has_cases()
            && value.name == 0
            && (slot.base == Base::Stack || self.interpreter.leads.is_cached(slot))
        {
            value = value.named(self.at << 10 | 1023);
            state.store(slot, value.clone());
        }
        value
    }

    /// What is in `slot`, if this call has not put it there.
    fn load_unseen(&mut self, slot: Slot) -> Value {
        let (address, size) = (slot.offset as u64, slot.size);
        let field = Slot { base: Base::Other, ..slot };
        match slot.base {
            Base::Zero => self.load_variable(slot),
            Base::Description => unknown(size).from(Origin::Unread),
            Base::Capabilities => match address {
                8 => self.ask(Query::Word(FeatureWord::Hwcap)).part(0, size),
                16 => self.ask(Query::Word(FeatureWord::Hwcap2)).part(0, size),
                0 => unknown(size),
                _ => unknown(size).from(Origin::Unread),
            },
            Base::Other | Base::Argument(_) if self.interpreter.leads.fields.contains(&field) => {
                self.ask(Query::Memory(field))
            }
            // An index was added to the address of a variable.
            Base::Other if self.interpreter.leads.is_cached_byte(address) => {
                unknown(size).from(Origin::Features)
            }
            _ => unknown(size),
        }
    }

    fn load_variable(&mut self, slot: Slot) -> Value {
        /// Where `__cpu_model` has its features, after the vendor, the type and the subtype.
        const FEATURES: u64 = 12;
        let (image, address, size) = (self.interpreter.code.image, slot.offset as u64, slot.size);
        if image.section_at(address).is_none() {
            let offset = image.symbol_containing(address).map_or(0, |(_, offset)| offset);
            return match self.interpreter.oracles.get(&(address - offset)) {
                Some(Oracle::CompilerCache) if offset < 4 => unknown(size),
                Some(Oracle::CompilerCache) if (FEATURES..FEATURES + 4).contains(&offset) => self
                    .ask(Query::Word(FeatureWord::CompilerCache))
                    .part((offset - FEATURES) as u8, size),
                // Its words of 64 bits are mostly sizes and pointers.
                Some(Oracle::Loader) if size == 8 && !self.is_resolver() => unknown(size),
                Some(_) => unknown(size).from(Origin::Unread),
                None => unknown(size),
            };
        }
        let mut value = match image.constant_at(address, size) {
            Some(number) => Value::exactly(number),
            None if self.interpreter.leads.is_cached(slot) => self.ask(Query::Memory(slot)),
            None => unknown(size),
        };
        if let Some(pointer) = image.pointer_at(address).filter(|_| size == 8) {
            value.addresses |= self.take(pointer);
        }
        value
    }

    /// A store that is not `certain` may leave the old value.
    pub fn store(
        &mut self,
        state: &mut State,
        address: &Value,
        value: Value,
        size: u8,
        certain: bool,
    ) {
        if value.base == Base::Stack {
            state.exposed = state.exposed.min(value.least_offset());
        }
        let offsets = address.offsets().unwrap_or_default();
        if address.base != Base::Stack || offsets.is_empty() {
            self.put_to_use(&value);
        }
        if offsets.is_empty() {
            let start = address.least_offset();
            match address.base {
                Base::Stack => self.forget_frame(state, start..i64::MAX),
                Base::Zero if address.is_unknown() => {
                    self.record(Slot { base: Base::Other, offset: 0, size }, &value)
                }
                _ => {}
            }
        }
        for &offset in &offsets {
            let slot = Slot { base: address.base, offset: offset as i64, size };
            let value = match certain && offsets.len() == 1
                || !state.knows(slot) && slot.base != Base::Zero
            {
                true => value.clone(),
                false => self.load_slot(state, slot).join(&value),
            };
            self.record(slot, &value);
            let leads = &mut self.interpreter.leads;
            match slot.base {
                Base::Stack if value.is_flag() => {
                    _ = leads.flag_slots.insert((self.node, slot.offset))
                }
                Base::Stack if value.is_blank() || value.base == Base::Other => {
                    if !state.knows(slot) {
                        continue;
                    }
                }
                Base::Stack => {}
                Base::Zero if leads.is_cached(slot) => {}
                Base::Argument(_)
                    if value.is_flag() || value.number().is_some() || state.knows(slot) => {}
                _ => continue,
            }
            state.store(slot, value);
        }
    }

    fn record(&mut self, slot: Slot, value: &Value) {
        let is_indexed_cache =
            slot.base == Base::Other && self.interpreter.leads.is_cached_byte(slot.offset as u64);
        let slot = if is_indexed_cache { Slot { base: Base::Zero, ..slot } } else { slot };
        let is_kept = match slot.base {
            Base::Zero => self.interpreter.code.image.is_variable(slot.offset as u64),
            Base::Other | Base::Argument(_) => true,
            _ => false,
        };
        if is_kept {
            self.events.stores.push(Store {
                slot,
                value: value.portable(),
                at: self.at,
                is_implied: false,
            });
        }
    }

    /// Forgets what other code may overwrite in a part of the frame. It is taken to leave flags alone.
    pub fn forget_frame(&mut self, state: &mut State, offsets: std::ops::Range<i64>) {
        let (leads, node) = (&self.interpreter.leads, self.node);
        let addresses = state.forget(|slot, value| {
            let is_flag = value.is_flag() || leads.flag_slots.contains(&(node, slot.offset));

            let is_own = slot.base == Base::Stack && value.base != Base::Stack;
            // Unoptimised code keeps its parameters above its arrays.
            let is_parameter = value.is_parameter() && slot.offset != offsets.start;
            is_own && offsets.contains(&slot.offset) && !is_flag && !is_parameter
        });
        self.hand_on_all(addresses, Exposure::Open);
    }
}
