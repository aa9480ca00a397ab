//! What a call is given, and what it leaves behind.

use super::bits::Bits;
use super::course::{Context, Course, Passage};
use super::guards::{Choice, Exposure};
use super::interpreter::Activation;
use super::oracles::{Oracle, library_function, parses_number, written_arguments};
use super::overwrites::Filling;
use super::pointers::Source;
use super::state::{Flags, Slot, State};
use super::survey::NodeId;
use super::value::{Base, Origin, SOME_ADDRESS, Value};
use super::world::Query;
use crate::base::order::distinct;
use crate::machine::FeatureWord;
use crate::machine::ir::{BinaryOp, Reg};

/// How many words of the stack may be arguments.
const STACK_ARGUMENTS: usize = 6;
/// How many are looked at for flags.
const STACK_FLAGS: i64 = 12;
/// How far past a pointer argument a callee is taken to look for flags.
pub(super) const OBJECT_BYTES: i64 = 256;
/// A callee this small is given flags though it guards nothing, as it may store them.
const SETTER: usize = 150;
/// With more instructions than these in all its contexts, a function loses its constants, and then
/// its flags too.
const MOST_IN_CONTEXTS: [usize; 2] = [12_000, 24_000];

impl Activation<'_, '_> {
    pub fn call(&mut self, state: &mut State, callee: Option<u64>, target: &Value, is_tail: bool) {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let abi = code.target.abi;
        let is_direct = callee.is_some();
        if self.look_up_thread_local(state, callee) {
            return;
        }
        let candidates = if is_direct { Vec::new() } else { self.candidates(target) };
        if !candidates.is_empty() {
            self.note_use(target);
        } else if !is_direct {
            self.put_to_use(target);
            self.hand_on_all(self.taken, Exposure::Open);
        }
        self.taken = 0;
        let callee = callee.or_else(|| target.number().map(|it| code.past_stubs(it)));
        let oracle = callee.and_then(|it| self.interpreter.oracles.get(&it).copied());
        let node = callee
            .and_then(|it| survey.node_at(code, it, true))
            .filter(|&it| !survey.nodes[it].is_data);
        let is_ifunc = node.is_some_and(|it| self.interpreter.resolvers.contains(&it));
        let arguments = self.arguments(state, is_tail);
        let mut course = None;
        if let Some(to) = node {
            let context =
                if is_ifunc { Context::default() } else { self.context(state, to, &arguments) };
            let may_overwrite = survey.nodes[to].instructions <= 4 * SETTER
                && !is_ifunc
                && self.points_to_flag(state, &arguments);
            if (self.interpreter.leads.reporters.contains(&to) || may_overwrite) && oracle.is_none()
            {
                course = self.interpreter.course(to, &context);
            }
            self.events.passages.push(Passage {
                to,
                context,
                is_call: true,
                is_filed: false,
                from: self.at,
                exposure: Exposure::Open,
            });
        }
        for to in candidates {
            let context = self.context(state, to, &arguments);
            let taken = self
                .addresses_of(target.addresses)
                .into_iter()
                .filter(|it| it.address == survey.nodes[to].address);
            let places = Vec::from_iter(taken.map(|it| it.at));
            let from = if let [only] = places[..] { only } else { self.at };
            let exposure = Choice::by(target.origin).exposure();
            self.events.passages.push(Passage {
                to,
                context,
                is_call: true,
                is_filed: false,
                from,
                exposure,
            });
        }
        let hook = self.hook(target).filter(|_| callee.is_none());
        if let Some(hook) = hook {
            let context = self.context(state, hook, &arguments);
            course = self.interpreter.course(hook, &context);
        }
        // Nameless code may be a part of the caller, or keep to no convention.
        if is_tail
            && node.is_some_and(|it| code.image.sized_range(survey.nodes[it].address).is_none())
        {
            let mut all = Value::any();
            let held = state.addresses_in_frame(i64::MIN..i64::MAX);
            all.addresses = state.registers.iter().fold(held, |all, it| all | it.1.addresses);
            self.leave_in_register(&all);
        }
        for (argument, number) in
            arguments.iter().zip(0..).take(abi.arguments.len() + STACK_ARGUMENTS)
        {
            let is_used = number == 0 && is_direct && !argument.is_spare
                || argument.addresses & !SOME_ADDRESS != 0
                    && node.is_some_and(|it| {
                        self.interpreter.owners.is_used(Source::Argument(it, number))
                    });
            if is_used {
                self.hand_on(argument, Exposure::Open)
            } else {
                self.leave_in_register(argument)
            }
        }
        self.share_fields(state, &arguments[0]);
        for pointer in arguments[..abi.arguments.len()].iter().filter(|it| it.base == Base::Stack) {
            state.exposed = state.exposed.min(pointer.least_offset());
        }
        let library = callee.and_then(|it| library_function(code.image, it));
        if let Some((name, model)) = &library {
            self.fill_buffer(state, name, *model, &arguments);
        }
        self.forget_frame(state, state.exposed..i64::MAX);
        self.lose_aliased_flags(state);
        // A flag is taken to outlast a call, unless code that is not followed is given its address.
        if node.is_none() && oracle.is_none() && library.is_none() {
            let count = written_arguments(code.image, callee, abi.arguments.len());
            self.lose_flags_behind(state, &arguments[..count]);
        }
        let is_leaf = node.is_some_and(|it| survey.nodes[it].writes != u32::MAX) && !is_ifunc;
        let keeps_variables =
            node.is_none() && callee.is_some() && !arguments.iter().any(|it| it.addresses != 0);
        state.forget(|slot, value| match slot.base {
            Base::Zero => !keeps_variables,
            Base::Argument(_) => !value.is_flag(),
            _ => false,
        });
        // gcc keeps values in the registers that it has seen a callee leave alone.
        let writes = node.filter(|_| is_leaf).map_or(u32::MAX, |it| survey.nodes[it].writes);
        let is_spared = |it: Reg| {
            it.is_general() && writes >> it.index() & 1 == 0 && !abi.stub_scratch.contains(&it)
        };
        state.registers.retain(|it| abi.preserved.contains(&it.0) || is_spared(it.0));
        state.flags = Flags::unknown(&Value::any());
        if let Some(oracle) = oracle {
            self.consult(state, oracle, &arguments);
        } else if let Some(course) = course {
            self.resume(state, &course, &arguments, &is_spared);
            if hook.is_some() {
                let mut result = state.get(abi.results[0]).from(Origin::Features);
                result.is_guess = true;
                state.set(abi.results[0], result);
            }
        } else if let Some(origin) = callee.and_then(|it| self.origin_of_result(it, node)) {
            state.set(abi.results[0], state.get(abi.results[0]).from(origin));
        }
    }

    /// What may decide the result of a call that is not followed.
    fn origin_of_result(&self, callee: u64, node: Option<NodeId>) -> Option<Origin> {
        let (image, leads) = (self.interpreter.code.image, &self.interpreter.leads);
        match node {
            Some(node) => (leads.near_faults.contains(&self.node)
                && leads.interpreted.contains(&node))
            .then_some(Origin::Object),
            None => (leads.overriders.contains(&self.node) && parses_number(image, callee))
                .then_some(Origin::Overridden),
        }
    }

    /// Notes the flags in an object of the frame that is passed on, where other objects have them too.
    fn share_fields(&mut self, state: &State, object: &Value) {
        let (Base::Stack, Some(start)) = (object.base, object.offset()) else { return };
        for (slot, value) in
            state.memory.iter().filter(|it| it.0.base == Base::Stack && it.1.is_flag())
        {
            let field = Slot { offset: slot.offset.wrapping_sub(start as i64), ..slot.as_field() };
            if self.interpreter.leads.fields.contains(&field) {
                self.record(field, value);
            }
        }
    }

    /// The functions that a call through `target` goes to, if they are few.
    fn candidates(&self, target: &Value) -> Vec<NodeId> {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let is_few = target.base == Base::Zero && target.has_cases();
        let function = |address| {
            survey
                .node_at(code, address, true)
                .filter(|&it| survey.nodes[it].address == address && !survey.nodes[it].is_data)
        };
        let addresses = target.offsets().filter(|_| is_few).into_iter().flatten();
        addresses.map(function).collect::<Option<_>>().unwrap_or_default()
    }

    /// Gives the result of a call that only finds a thread-local variable. Says whether it is one.
    fn look_up_thread_local(&mut self, state: &mut State, callee: Option<u64>) -> bool {
        let (image, abi) = (self.interpreter.code.image, self.interpreter.code.target.abi);
        // A call through a descriptor has that in the register for the result, and gives an offset.
        let register = match callee {
            None => abi.results[0],
            Some(_) if callee == self.interpreter.thread_lookup => abi.arguments[0],
            Some(_) => return false,
        };
        let variable =
            state.get(register).number().and_then(|slot| image.thread_local_of_slot(slot));
        variable.map(|it| state.set(abi.results[0], Value::exactly(it))).is_some()
    }

    /// The test of the processor that the variable which a call goes through starts out pointing to.
    fn hook(&self, target: &Value) -> Option<NodeId> {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let held = self.addresses_of(target.addresses).into_iter();
        let nodes = distinct(held.filter_map(|it| survey.node_at(code, it.address, false)));
        nodes
            .first()
            .copied()
            .filter(|it| nodes.len() == 1 && self.interpreter.leads.knowers.contains(it))
    }

    pub fn trap(&mut self, state: &mut State) {
        let abi = self.interpreter.code.target.abi;
        for value in abi.trap_arguments.iter().map(|&it| state.get(it)).collect::<Vec<_>>() {
            self.hand_on(&value, Exposure::Open);
            if value.base == Base::Stack {
                state.exposed = state.exposed.min(value.least_offset());
            }
        }
        self.forget_frame(state, state.exposed..i64::MAX);
        state.registers.retain(|it| it.0 != abi.results[0] && !abi.trap_clobbers.contains(&it.0));
        state.flags = Flags::unknown(&Value::any());
    }

    fn arguments(&self, state: &State, is_tail: bool) -> Vec<Value> {
        let abi = self.interpreter.code.target.abi;
        let mut arguments = Vec::from_iter(abi.arguments.iter().map(|&it| state.get(it)));
        let top = state.get(abi.stack_pointer);
        if let (Base::Stack, Some(top)) = (top.base, top.offset()) {
            let first = top.wrapping_add(if is_tail { abi.call_bytes() } else { 0 }) as i64;
            let slot = |index| Slot {
                base: Base::Stack,
                offset: first.saturating_add(8 * index),
                size: 8,
            };
            arguments.extend((0..STACK_FLAGS).map(|index| state.load(slot(index), Value::any)));
        }
        arguments
    }

    /// Whether an argument points to an object of which a flag is known.
    fn points_to_flag(&self, state: &State, arguments: &[Value]) -> bool {
        let registers = &arguments[..self.interpreter.code.target.abi.arguments.len()];
        let is_behind = |slot: &Slot, pointer: &Value| {
            let distance = pointer.offset().map(|it| slot.offset.wrapping_sub(it as i64));
            slot.base == pointer.base && distance.is_some_and(|it| (0..OBJECT_BYTES).contains(&it))
        };
        let mut flags = state.memory.iter().filter(|it| it.0.base != Base::Zero && it.1.is_flag());
        flags.any(|it| registers.iter().any(|pointer| is_behind(&it.0, pointer)))
    }

    fn lose_flags_behind(&mut self, state: &mut State, pointers: &[Value]) {
        for pointer in pointers {
            self.write_aliases(state, pointer, None, &Filling::Unknown);
            let Some(offset) = pointer.offset() else { continue };
            let slot = Slot { base: pointer.base, offset: offset as i64, size: 1 };
            if pointer.base != Base::Zero && state.knows(slot)
                || self.interpreter.leads.is_cached(slot)
            {
                self.store(state, pointer, Value::of(Bits::among(0x7f)), 1, false);
            }
        }
    }

    fn context(&mut self, state: &State, callee: NodeId, arguments: &[Value]) -> Context {
        let (survey, leads) = (self.interpreter.survey, &self.interpreter.leads);
        let (reports, mut context) = (leads.reporters.contains(&callee), Context::default());
        let count = self.interpreter.courses.get(&callee).map_or(0, |known| known.len());
        let count = count * survey.nodes[callee].instructions.max(30);
        let is_in_cache = |it: &Value| {
            it.addresses != 0
                && it.number().is_some_and(|at| leads.has_cache_within(at, OBJECT_BYTES as u64))
        };
        let is_worth_it = survey.may_guard[callee]
            || survey.nodes[callee].instructions <= SETTER
                && leads.is_worth_following(survey, callee);
        let may_write_flag = arguments.iter().any(is_in_cache)
            || survey.nodes[callee].instructions <= 4 * SETTER
                && self.points_to_flag(state, arguments);
        if !(reports || may_write_flag || is_worth_it) || count > MOST_IN_CONTEXTS[1] {
            return context;
        }
        let wants_constants = reports
            && survey.nodes[callee].instructions <= 4 * SETTER
            && count <= MOST_IN_CONTEXTS[0];
        let is_near_fault = leads.near_faults.contains(&callee);
        let known_flags = leads.flag_arguments.get(&callee).copied().unwrap_or(0);
        let (registers, mut flags) = (self.interpreter.code.target.abi.arguments.len(), 0);
        for (value, number) in arguments.iter().zip(0_u8..) {
            let (is_register, had_flag) =
                (usize::from(number) < registers, known_flags >> number & 1 == 1);
            let is_known = value.base == Base::Zero && !value.is_unknown();
            let is_wanted = had_flag
                || is_near_fault && value.number() == Some(0)
                || wants_constants && is_register && value.addresses == 0;
            flags |=
                u32::from(value.is_flag() && !(value.is_guess && value.is_unknown())) << number;
            // A reporter may be handed the address of the variable that it is to fill.
            let is_variable = reports
                && value.number().is_some_and(|it| self.interpreter.code.image.is_variable(it));
            let is_field =
                value.origin == Origin::Object && value.addresses == 0 && survey.may_guard[callee];
            if value.is_flag()
                || is_field
                || is_known && is_wanted
                || is_in_cache(value)
                || is_variable
            {
                context.arguments.push((number, value.portable()));
            } else if let (Base::Stack | Base::Argument(_), Some(start), true) =
                (value.base, value.offset(), is_register)
            {
                for (slot, held) in state.memory.iter().filter(|it| it.0.base == value.base) {
                    let offset = slot.offset.wrapping_sub(start as i64);
                    let was_flag = slot.base == Base::Stack
                        && leads.flag_slots.contains(&(self.node, slot.offset));
                    let is_wanted =
                        (was_flag || wants_constants && offset < 16) && held.number().is_some();
                    if (0..OBJECT_BYTES).contains(&offset) && (held.is_flag() || is_wanted) {
                        context.memory.push((
                            Slot { base: Base::Argument(number), offset, ..*slot },
                            held.portable(),
                        ));
                    }
                }
            }
        }
        if flags != 0 && survey.may_guard[callee] {
            self.interpreter.leads.add_flag_arguments(callee, flags);
        }
        context
    }

    /// Takes over what a callee returns and writes.
    fn resume(
        &mut self,
        state: &mut State,
        course: &Course,
        arguments: &[Value],
        is_spared: &dyn Fn(Reg) -> bool,
    ) {
        self.inputs.extend(course.inputs.iter().cloned());
        let pointer = |slot: Slot| match slot.base {
            Base::Argument(number) => Some(arguments[usize::from(number)].apply(
                BinaryOp::Add,
                8,
                &Value::exactly(slot.offset as u64),
            )),
            _ => None,
        };
        let is_left = |slot: Slot| course.leaves.iter().any(|it| it.0 == slot);
        for store in course.stores.iter().filter(|it| !is_left(it.slot)) {
            if let Some(pointer) = pointer(store.slot) {
                let is_flag =
                    store.value.is_flag() && (!store.is_implied || store.value.number().is_some());
                let value = if is_flag {
                    store.value.clone()
                } else {
                    Value::any().part(0, store.slot.size)
                };
                self.store(state, &pointer, value, store.slot.size, false);
            }
        }
        for (slot, value) in &course.leaves {
            let is_written = course.stores.iter().any(|it| it.slot.overlaps(*slot));
            match pointer(*slot) {
                Some(pointer) if is_written => {
                    self.store(state, &pointer, value.clone(), slot.size, true)
                }
                Some(_) => {}
                None => state.store(*slot, value.clone()),
            }
        }
        let registers = self.interpreter.code.target.abi.results;
        for (register, value) in registers.into_iter().zip(course.results.iter().flatten()) {
            if !is_spared(register) {
                let mut value = value.clone();
                value.name = self.at << 10 | register.index() as u64;
                state.set(register, value);
            }
        }
    }

    fn consult(&mut self, state: &mut State, oracle: Oracle, arguments: &[Value]) {
        let image = self.interpreter.code.image;
        let unread = Value::any().from(Origin::Unread);
        let mut auxiliary =
            || match arguments[0].part(0, 4).number().map(FeatureWord::of_auxiliary_value) {
                Some(Some(word)) => self.ask(Query::Word(word)),
                Some(None) => Value::any(),
                None => unread.clone(),
            };
        let result = match oracle {
            Oracle::AuxiliaryValue => auxiliary(),
            Oracle::AuxiliaryInfo => {
                let value = auxiliary();
                return self.store(state, &arguments[1], value, 8, true);
            }
            Oracle::SystemControl => {
                let name = arguments[0].number().and_then(|at| image.read_only_at(at));
                if name.is_none_or(|name| name.starts_with(b"hw.optional")) {
                    self.store(state, &arguments[1], unread.part(0, 4), 4, true);
                }
                return;
            }
            Oracle::Description => Value::at(Base::Description),
            Oracle::CompilerCache | Oracle::Loader | Oracle::Unread => unread,
        };
        state.set(self.interpreter.code.target.abi.results[0], result);
    }
}
