//! Where a call goes, and what it leaves of the caller's state.

use super::activation::Activation;
use super::contexts::HELPER;
use super::course::{Context, Passage};
use super::foreign::{callback_argument, library_function};
use super::gates::{OPEN, Opening};
use super::guards::{Choice, Exposure};
use super::oracles::{Oracle, parses_number};
use super::state::{Flags, Slot, State};
use super::survey::NodeId;
use super::value::{Base, Origin, SOME_ADDRESS, Value};
use super::walks::UNSEEN_ARGUMENTS;
use super::world::Query;
use crate::base::order::distinct;
use crate::machine::FeatureWord;
use crate::machine::ir::Reg;

/// How many words of the stack may be arguments.
pub(super) const STACK_ARGUMENTS: usize = 6;

impl Activation<'_, '_> {
    /// Gives how surely it comes back.
    pub fn call(
        &mut self,
        state: &mut State,
        callee: Option<u64>,
        target: &Value,
        is_tail: bool,
    ) -> Opening {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let abi = code.target.abi;
        let is_direct = callee.is_some();
        self.events.last_unseen_write = self.at;
        self.events.left.clear();
        if self.look_up_thread_local(state, callee) {
            return OPEN;
        }
        let candidates = if is_direct { Vec::new() } else { self.candidates(target) };
        if !candidates.is_empty() {
            self.note_use(target);
        } else if !is_direct {
            self.put_to_use(target);
            let is_steered = target.origin == Origin::Object;
            self.hand_on_all(
                self.taken,
                if is_steered { Exposure::Doubtful } else { Exposure::Open },
            );
        }
        self.taken = 0;
        let callee = callee.or_else(|| target.number().map(|it| code.past_stubs(it)));
        let oracle = callee.and_then(|it| self.interpreter.oracles.get(&it).copied());
        let node = callee
            .and_then(|it| survey.node_at(code, it, true))
            .filter(|&it| !survey.nodes[it].is_data);
        let is_ifunc = node.is_some_and(|it| self.interpreter.resolvers.contains(&it));
        let mut arguments = self.arguments(state, is_tail);
        // The callee may write a flag by another way before it reads it.
        let lent_from = arguments[..abi.arguments.len()].iter().filter(|it| it.base == Base::Stack);
        self.lose_aliased_flags(
            state,
            lent_from.map(Value::least_offset).min().unwrap_or(i64::MAX),
        );
        let (mut course, mut shown, mut lent) = (None, Vec::new(), Vec::new());
        if let Some(to) = node {
            let mut context = Context::default();
            if !is_ifunc {
                context = self.context(state, to, &mut arguments);
                self.steer(to, &arguments, &mut context);
                lent = self.lend_tables(to, &arguments, &mut context);
            }
            self.note_unshown_variables(&arguments, &context);
            let is_records_test =
                self.is_walker && !is_direct && survey.nodes[to].instructions <= HELPER;
            let is_followed =
                (is_records_test || self.is_followed(to, &context)) && oracle.is_none();
            course = self.show(state, is_followed.then_some(to), &context, &arguments);
            shown = if course.is_some() { context.memory.clone() } else { Vec::new() };
            self.events.passages.push(Passage {
                to,
                context,
                is_call: true,
                filed: None,
                from: self.at,
                exposure: Exposure::Open,
            });
        }
        for &to in &candidates {
            let mut context = self.context(state, to, &mut arguments);
            self.steer(to, &arguments, &mut context);
            self.show(state, None, &context, &arguments);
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
                filed: None,
                from,
                exposure,
            });
        }
        let is_gate = node.is_some_and(|it| self.interpreter.leads.gates.contains(&it));
        let opening = match course.as_ref().filter(|_| is_gate && !is_ifunc) {
            _ if callee.is_some_and(|it| self.is_told_to_end(it, node, &arguments)) => None,
            Some(course) => course.opening,
            None => OPEN,
        };
        let variables = arguments[..2].iter().filter_map(Value::number);
        self.events.lent.extend(variables.filter(|&it| code.image.is_variable(it)));
        let hook = self.hook(target).filter(|_| callee.is_none() && candidates.is_empty());
        if let Some(hook) = hook {
            let context = self.context(state, hook, &mut arguments);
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
        let may_choose = node.is_some_and(|it| self.may_choose(it, &arguments));
        let callback =
            callee.filter(|_| node.is_none()).and_then(|it| callback_argument(code.image, it));
        for (argument, number) in
            arguments.iter().zip(0..).take(abi.arguments.len() + STACK_ARGUMENTS)
        {
            if lent.contains(&number) {
                continue;
            }
            let may_read =
                self.is_walker && node.is_none() && (callee.is_none() || number < UNSEEN_ARGUMENTS);
            let is_used = number == 0 && is_direct && !argument.is_spare
                || callback == Some(number)
                || may_read
                || (argument.addresses & !SOME_ADDRESS != 0 || self.table_of(argument).is_some())
                    && node.is_some_and(|it| self.uses_argument(it, number));
            let argument =
                &if may_choose { argument.clone().from(Origin::Object) } else { argument.clone() };
            if is_used {
                self.hand_on(argument, Exposure::Open)
            } else {
                self.leave_in_register(argument)
            }
        }
        self.share_fields(state, &arguments[0]);
        let pointers = arguments[..abi.arguments.len()].iter().zip(0..);
        for (pointer, number) in pointers.filter(|it| it.0.base == Base::Stack) {
            let start = pointer.least_offset();
            match pointer.offset().and_then(|_| self.reach_of(node, number)) {
                Some(reach) => self.forget_frame(state, start..start.saturating_add(reach)),
                None => state.exposed = state.exposed.min(start),
            }
        }
        let library = callee.and_then(|it| library_function(code.image, it));
        match (&library, node) {
            (Some((name, model)), _) => self.fill_buffer(state, name, *model, &arguments),
            (None, Some(to)) if !is_ifunc => self.lose_written_flags(state, to, &arguments, &shown),
            _ => {}
        }
        self.forget_frame(state, state.exposed..i64::MAX);
        self.lose_aliased_flags(state, state.exposed);
        if oracle.is_none() && library.is_none() {
            self.write_as_foreign_code(state, callee, &arguments);
        }
        let is_leaf = node.is_some_and(|it| survey.nodes[it].writes != u32::MAX) && !is_ifunc;
        // Even a callee that is given nothing may wait for a thread, or raise a signal.
        let is_given_nothing =
            node.is_none() && callee.is_some() && !arguments.iter().any(|it| it.addresses != 0);
        self.forget_variables(state, is_given_nothing);
        state.forget_behind_arguments(None);
        // gcc keeps values in the registers that it has seen a callee leave alone.
        let writes = node.filter(|_| is_leaf).map_or(u32::MAX, |it| survey.nodes[it].writes);
        let is_spared = |it: Reg| {
            it.is_general() && writes >> it.index() & 1 == 0 && !abi.stub_scratch.contains(&it)
        };
        state.registers.retain(|it| abi.preserved.contains(&it.0) || is_spared(it.0));
        state.flags = Flags::unknown(&Value::any());
        if let Some(oracle) = oracle {
            self.consult(state, oracle, &arguments);
            return opening;
        } else if let Some(followed) = hook.or(node).zip(course.as_deref()) {
            self.resume(state, followed, &arguments, &is_spared);
            let is_left = |slot: Slot| self.events.left.iter().any(|it| it.overlaps(slot));
            let held = state.memory.iter_mut().filter(|it| hook.is_some() && is_left(it.0));
            held.for_each(|it| it.1.is_guess = true);
        }
        let mut result = state.get(abi.results[0]);
        if let Some(callee) = callee {
            self.parses |= node.is_none() && parses_number(code.image, callee);
            let origin =
                self.origin_of_result(callee, node, course.as_deref(), &arguments, &result);
            result = result.from(origin).from(self.come_back_again(state, callee));
            if self.looks_closer() {
                state.set(abi.float_result, state.get(abi.float_result).from(origin));
            }
        } else if course.is_some() {
            // That is the hook's, which the variable may no longer point to.
            result = result.from(Origin::Features);
            result.is_guess = true;
        }
        state.set(abi.results[0], result);
        opening
    }

    /// Notes the flags in an object of the frame that is passed on, where other objects have them too.
    fn share_fields(&mut self, state: &State, object: &Value) {
        let (Base::Stack, Some(start)) = (object.base, object.offset()) else { return };
        // libgcc passes the processor's family at the start of an object, where many keep a flag.
        let is_shared = |it: &Value| it.is_flag() && it.origin != Origin::Model;
        for (slot, value) in
            state.memory.iter().filter(|it| it.0.base == Base::Stack && is_shared(&it.1))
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
