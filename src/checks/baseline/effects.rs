//! One instruction's effects on a state.

use smallvec::SmallVec;

use super::bits::Bits;
use super::course::{Context, Passage, Store};
use super::guards::{Choice, Exposure};
use super::interpreter::{Activation, Interpreter, Step, Taken, WINDOW};
use super::oracles::Oracle;
use super::state::{Defines, Flags, Slot, State};
use super::value::{Base, Origin, SOME_ADDRESS, Value};
use super::world::Query;
use crate::machine::ir::{
    BinaryOp, Condition, Dest, Effect, Expr, FlagSource, Flow, Operand, Place, Reg, Test, mask,
    sign_extend,
};
use crate::machine::{FeatureWord, Probe, known_feature};

/// How many addresses are followed through one function.
const MOST_ADDRESSES: usize = 32 * WINDOW;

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
                    None => answers.push(unknown(4).from(Origin::Features)),
                }
            }
            // Which bits these are is lost, so a test of them rules nothing out.
            let lost = unknown(4).from(Origin::Features);
            let answer =
                answers.into_iter().reduce(|all, it| if all == it { all } else { lost.clone() });
            state.set(output, answer.unwrap_or(lost).named(self.at << 10 | output.index() as u64));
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

    /// The bits of [`Value::addresses`] for `address`. One that is not followed is handed on at once.
    pub fn take(&mut self, address: u64) -> u64 {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let Some(node) = survey.node_at(code, address, false) else { return SOME_ADDRESS };
        let taken = Taken { address, at: self.at };
        let is_followed = survey.may_guard[node] || self.interpreter.leads.knowers.contains(&node);
        let index =
            self.addresses.iter().position(|&it| it == taken).unwrap_or(self.addresses.len());
        if !is_followed || index >= MOST_ADDRESSES {
            self.pass_address(taken, Exposure::Open);
            return SOME_ADDRESS;
        } else if index == self.addresses.len() {
            self.addresses.push(taken);
        }
        let bit = index.checked_sub(self.window).filter(|&it| it < WINDOW);
        SOME_ADDRESS | bit.map_or(0, |bit| 1 << bit)
    }

    /// What these bits of [`Value::addresses`] stand for.
    pub fn addresses_of(&self, bits: u64) -> SmallVec<[Taken; 4]> {
        let (mut rest, mut found) = (bits & !SOME_ADDRESS, SmallVec::new());
        while rest != 0 {
            found.push(self.addresses[self.window + rest.trailing_zeros() as usize]);
            rest &= rest - 1;
        }
        found
    }

    fn pass_address(&mut self, Taken { address, at }: Taken, exposure: Exposure) {
        let to = self.interpreter.survey.node_at(self.interpreter.code, address, false);
        let passage = |to| Passage {
            to,
            context: Context::default(),
            is_call: false,
            is_filed: false,
            from: at,
            exposure,
        };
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

    pub fn note_use(&mut self, value: &Value) {
        let used = self.addresses_of(value.addresses);
        let leads = &mut self.interpreter.leads;
        for taken in used {
            leads.is_outdated |=
                leads.used.insert(taken) | (self.tests && leads.offered.insert(taken.address));
        }
    }

    /// The same for a register that a callee or a caller may read. An address that is put to another
    /// use, on some processor, may only be left over in it.
    pub fn leave_in_register(&mut self, value: &Value) {
        let leads = &self.interpreter.leads;
        let is_left_over = |it: &Taken| {
            value.is_spare
                || self.tests && leads.used.contains(it)
                || self.compared.contains(it) && leads.offered.contains(&it.address)
        };
        let bits = (0..WINDOW).map(|bit| value.addresses & 1 << bit).filter(|&it| it != 0);
        let left_over: u64 = bits.filter(|&it| is_left_over(&self.addresses_of(it)[0])).sum();
        self.hand_on_all(left_over, Exposure::Assumed);
        let mut value = value.clone();
        value.addresses &= !left_over;
        self.hand_on(&value, Exposure::Open);
    }

    /// Notes that other code may now read a part of the frame.
    pub fn hand_on_frame(&mut self, state: &State, offsets: std::ops::Range<i64>) {
        let held = state
            .memory
            .iter()
            .filter(|it| it.0.base == Base::Stack && offsets.contains(&it.0.offset));
        held.for_each(|it| self.hand_on_all(it.1.addresses, Choice::by(it.1.origin).exposure()));
    }

    pub fn hand_on_all(&mut self, addresses: u64, exposure: Exposure) {
        self.addresses_of(addresses).into_iter().for_each(|it| self.pass_address(it, exposure));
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
            word.is_spare = false;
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
                let (to, size) = (self.read(state, address), self.read(state, size).number());
                let start = to.least_offset();
                let end = size.and_then(|it| start.checked_add_unsigned(it)).unwrap_or(i64::MAX);
                state.forget(|slot, _| {
                    slot.base == to.base && slot.end() > start && slot.offset < end
                });
                if source.is_some() {
                    self.hand_on_frame(state, i64::MIN..i64::MAX);
                }
            }
            Effect::Unknown => self.lose_registers(state),
        }
    }

    /// Whether `pointer` is compared with a `function` that this processor cannot run. If anything
    /// hands out that address here, it is a fault of its own.
    fn is_never_chosen(&mut self, pointer: &Value, function: &Value) -> bool {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let address = function.number().filter(|_| function.addresses != 0 && pointer.is_unknown());
        let node = address
            .and_then(|it| survey.node_at(code, it, true))
            .filter(|&it| !survey.nodes[it].sites.is_empty());
        let Some(course) = node.and_then(|it| self.interpreter.course(it, &Context::default()))
        else {
            return false;
        };
        self.inputs.extend(course.inputs.iter().cloned());
        let mut needed = course.sites.iter().filter(|it| it.1 == Exposure::Open && !course.tests);
        needed.any(|(site, _)| {
            let feature = site.feature.as_ref().and_then(|it| known_feature(code.image.arch(), it));
            feature.is_some_and(|it| self.ask(Query::Has(it)).number() == Some(0))
        })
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

    /// `address`, but as a variable's if it is a thread-local one's.
    fn locate(&self, address: &Value) -> Value {
        let image = self.interpreter.code.image;
        let (Base::Thread, offset) = (address.base, address.offset()) else {
            return address.clone();
        };
        let variable = offset.and_then(|it| {
            if image.is_thread_local(it) { Some(it) } else { image.thread_local_at(it as i64) }
        });
        let mut other = address.clone();
        other.base = Base::Other;
        variable.map_or(other, Value::exactly)
    }

    fn load(&mut self, state: &mut State, address: &Value, size: u8) -> Value {
        // On x86_64 the thread pointer points to itself.
        if (address.base, address.offset(), size) == (Base::Thread, Some(0), 8) {
            return address.clone();
        }
        let address = &self.locate(address);
        let mut pointer = address.clone();
        pointer.addresses &= !SOME_ADDRESS;
        let each = address.offsets().into_iter().flatten().map(|offset| {
            self.load_slot(state, Slot { base: address.base, offset: offset as i64, size })
        });
        let loaded = each.reduce(|all, each| all.join(&each));
        let reads_report = self.interpreter.survey.nodes[self.node].reads_report;
        match (loaded, address.base) {
            (loaded, Base::Stack)
                if reads_report
                    && loaded
                        .as_ref()
                        .is_none_or(|it| it.is_unknown() && it.base == Base::Zero) =>
            {
                self.hand_on_frame(state, address.least_offset()..i64::MAX);
                unknown(size).from(Origin::Unread)
            }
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
            (None, Base::Zero) if address.is_unknown() && !address.is_from_processor() => {
                self.load_unseen(Slot { base: Base::Other, offset: 0, size }).made_with(&pointer)
            }
            (None, Base::Zero) => {
                if pointer.origin == Origin::Unread && pointer.addresses != 0 {
                    self.tests = true;
                    self.note_use(&pointer);
                }
                unknown(size).made_with(&pointer)
            }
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
        let (field, Interpreter { leads, owners, .. }) = (slot.as_field(), &mut *self.interpreter);
        let is_object = matches!(slot.base, Base::Other | Base::Argument(_));
        let is_flag = is_object
            && leads.fields.contains(&field)
            && owners.always_reaches(self.node, self.at, field);
        match slot.base {
            Base::Zero => self.load_variable(slot),
            Base::Description => unknown(size).from(Origin::Unread),
            Base::Capabilities => match address {
                8 => self.ask(Query::Word(FeatureWord::Hwcap)).part(0, size),
                16 => self.ask(Query::Word(FeatureWord::Hwcap2)).part(0, size),
                0 => unknown(size),
                _ => unknown(size).from(Origin::Unread),
            },
            _ if is_flag => self.ask(Query::Memory(field)),
            // An index was added to the address of a variable.
            Base::Other if self.interpreter.leads.is_cached_byte(address) => {
                unknown(size).from(Origin::Features)
            }
            _ if is_object && size <= 4 && self.interpreter.leads.may_be_flag(self.node, field) => {
                unknown(size).from(Origin::Object)
            }
            _ => unknown(size),
        }
    }

    fn load_variable(&mut self, slot: Slot) -> Value {
        /// Where `__cpu_model` has its features, after the vendor, the type and the subtype.
        const FEATURES: u64 = 12;
        let (image, address, size) = (self.interpreter.code.image, slot.offset as u64, slot.size);
        if image.section_at(address).is_none() && !image.is_thread_local(address) {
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
        let mut value = match image
            .thread_local_of_slot(address)
            .filter(|_| size == 8)
            .or_else(|| image.constant_at(address, size))
        {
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
        let address = &self.locate(address);
        if value.base == Base::Stack {
            state.exposed = state.exposed.min(value.least_offset());
        }
        let offsets = address.offsets().unwrap_or_default();
        if address.base != Base::Stack || offsets.is_empty() {
            let first = self.events.passages.len();
            self.put_to_use(&value);
            let is_filed = matches!(address.base, Base::Argument(_) | Base::Other);
            self.events.passages[first..].iter_mut().for_each(|it| it.is_filed = is_filed);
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

    pub fn record(&mut self, slot: Slot, value: &Value) {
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
        self.hand_on_frame(state, offsets.clone());
        let (leads, node) = (&self.interpreter.leads, self.node);
        state.forget(|slot, value| {
            let is_flag = value.is_flag() || leads.flag_slots.contains(&(node, slot.offset));

            let is_own = slot.base == Base::Stack && value.base != Base::Stack;
            // Unoptimised code keeps its parameters above its arrays.
            let is_parameter = value.is_parameter() && slot.offset != offsets.start;
            is_own && offsets.contains(&slot.offset) && !is_flag && !is_parameter
        });
    }
}
