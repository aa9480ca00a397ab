//! What a call hands to a callee that is followed, and takes back from it.

use std::ops::Range;

use super::activation::Activation;
use super::aliases::NEAR;
use super::course::{Context, Course, Store};
use super::memory::{is_lost, lost, unknown};
use super::state::{Slot, State};
use super::survey::NodeId;
use super::value::{Base, Origin, SOME_ADDRESS, Value};
use crate::machine::ir::Reg;

/// How many words of the stack are looked at for flags.
const STACK_FLAGS: i64 = 12;
/// How far past a pointer argument a callee is taken to look for flags.
pub(super) const OBJECT_BYTES: i64 = 4096;
/// The same where nothing but the distance says that they are one object.
pub(super) const NEAR_BYTES: i64 = 256;
/// How far past a pointer captures are looked for.
pub(super) const CAPTURED_BYTES: i64 = 64;
/// A callee this small is given flags though it guards nothing, as it may store them.
const SETTER: usize = 150;
/// A callee this small is followed to see what it does with a pointer.
pub(super) const HELPER: usize = 4 * SETTER;
/// With more instructions than these in all its contexts, a function loses its constants, and then
/// its flags too.
const MOST_IN_CONTEXTS: [usize; 2] = [12_000, 24_000];

pub(super) fn is_exact_pointer(value: &Value) -> bool {
    matches!(value.base, Base::Stack | Base::Argument(_)) && value.offset().is_some()
}

/// How far `slot` is past `pointer`.
fn distance(pointer: &Value, slot: Slot) -> Option<i64> {
    let start =
        pointer.offset().filter(|_| pointer.base == slot.base && slot.base != Base::Zero)?;
    Some(slot.offset.wrapping_sub(start as i64))
}

/// The caller's name for a callee's `slot` behind one of the `arguments`.
pub(super) fn as_given(slot: Slot, arguments: &[Value]) -> Option<Slot> {
    let Base::Argument(number) = slot.base else { return None };
    let pointer = &arguments[usize::from(number)];
    Some(Slot {
        base: pointer.base,
        offset: (pointer.offset()? as i64).wrapping_add(slot.offset),
        ..slot
    })
}

impl Activation<'_, '_> {
    pub fn arguments(&self, state: &State, is_tail: bool) -> Vec<Value> {
        let abi = self.interpreter.code.target.abi;
        let mut arguments = Vec::from_iter(abi.arguments.iter().map(|&it| state.get(it)));
        for argument in arguments.iter_mut().filter(|it| it.base == Base::Thread) {
            if let Some(variable) = self.locate(argument).number() {
                *argument = Value::exactly(variable);
                argument.addresses = SOME_ADDRESS;
            }
        }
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
        arguments.resize(abi.arguments.len() + STACK_FLAGS as usize, Value::any());
        arguments
    }

    /// Whether `slot` holds a flag, on this processor or on another. Where the processor is
    /// asked, a constant parameter is kept in the same way, as it may say which feature to test.
    pub fn holds_flag(&self, slot: Slot, value: &Value) -> bool {
        value.is_flag()
            || self.interpreter.leads.has_held_flag(self.node, slot, value)
            || slot.base == Base::Stack
                && value.is_parameter()
                && value.number().is_some()
                && self.interpreter.leads.sources.contains(&self.node)
    }

    /// The flags within `reach` of an argument: each a slot, that argument's number and the distance.
    fn flags_behind(
        &self,
        state: &State,
        arguments: &[Value],
        reach: Range<i64>,
    ) -> Vec<(Slot, u8, i64)> {
        let registers = &arguments[..self.interpreter.code.target.abi.arguments.len()];
        let mut found = Vec::new();
        for (slot, _) in state.memory.iter().filter(|it| self.holds_flag(it.0, &it.1)) {
            for (pointer, number) in registers.iter().zip(0..) {
                let distance = distance(pointer, *slot).filter(|it| reach.contains(it));
                found.extend(distance.map(|it| (*slot, number, it)));
            }
        }
        found
    }

    /// Has the callees' writes of a variable count, if the `context` leaves out that an argument may point there.
    pub fn note_unshown_variables(&mut self, arguments: &[Value], context: &Context) {
        let leads = &mut self.interpreter.leads;
        for (number, flag) in leads.loans.get(&self.at).cloned().into_iter().flatten() {
            let value = &arguments[usize::from(number)];
            let is_elsewhere = is_exact_pointer(value)
                || value.number().is_some_and(|it| !leads.has_cache_within(it, NEAR_BYTES as u64));
            let is_shown =
                context.arguments.iter().any(|it| it.0 == number && it.1.number().is_some());
            if !is_elsewhere && !is_shown {
                leads.hide_aliases(flag);
            }
        }
    }

    /// Whether the result of `callee` depends on the processor, or may do so just before a fault.
    pub fn may_report(&self, callee: NodeId) -> bool {
        let leads = &self.interpreter.leads;
        leads.reporters.contains(&callee)
            || leads.near_faults.contains(&self.node) && leads.interpreted.contains(&callee)
    }

    /// Whether to see what `callee` returns, and does with the pointers that it is given.
    pub fn is_followed(&self, callee: NodeId, context: &Context) -> bool {
        /// A test for another architecture's feature may only return zero.
        const STUB: usize = 8;
        let survey = self.interpreter.survey;
        let size = survey.nodes[callee].instructions;
        self.may_report(callee)
            || size <= STUB && survey.nodes[callee].links.is_empty() && survey.may_guard[self.node]
            || !context.memory.is_empty() && (size <= HELPER || survey.may_guard[callee])
    }

    /// Loses the flags that `callee` is traced to write, but for those that it was `shown`.
    pub fn lose_written_flags(
        &mut self,
        state: &mut State,
        callee: NodeId,
        arguments: &[Value],
        shown: &[(Slot, Value)],
    ) {
        let registers = self.interpreter.code.target.abi.arguments.len();
        let is_blurred = |number: u8| {
            usize::from(number) >= registers || !is_exact_pointer(&arguments[usize::from(number)])
        };
        let call = (self.node, self.at);
        self.lose_flags(state, &|owners, flag| owners.is_written_by_call(call, flag, &is_blurred));
        for (slot, number, offset) in self.flags_behind(state, arguments, -NEAR..OBJECT_BYTES) {
            let own = Slot { base: Base::Argument(number), offset, ..slot };
            // A callee that is followed tells what it stores in the part that it has a pointer to.
            let is_straddled = offset < 0 && own.end() > 0 && !shown.is_empty();
            let is_lost =
                slot.base == Base::Stack && is_lost(&state.load(slot, Value::any), slot.size);
            if is_lost || is_straddled || shown.iter().any(|it| it.0 == own) {
                continue;
            }
            let owners = &mut self.interpreter.owners;
            let apart = owners.is_apart(self.node, slot.offset.wrapping_sub(offset), slot);
            if owners.may_write(callee, own, apart) {
                self.record(slot, &lost(slot.size));
                state.store(slot, lost(slot.size));
            }
        }
    }

    /// What a closure's captures lead to, if that is a flag or a variable. An object that no
    /// argument points into is added to the `arguments`.
    fn captures(&self, state: &State, arguments: &mut Vec<Value>) -> Vec<(Slot, Value)> {
        /// How many there may then be.
        const MOST_ARGUMENTS: usize = 24;
        let (image, registers) =
            (self.interpreter.code.image, self.interpreter.code.target.abi.arguments.len());
        let is_variable =
            |it: &Value| it.addresses != 0 && it.number().is_some_and(|at| image.is_variable(at));
        let first = arguments[..registers].iter().filter(|it| is_exact_pointer(it));
        let mut pending = Vec::from_iter(first.map(|it| (it.clone(), false)));
        let (mut found, mut is_of_note) = (Vec::<&(Slot, Value)>::new(), false);
        while let Some((pointer, is_captured)) = pending.pop() {
            for entry @ (slot, held) in &state.memory {
                let Some(offset @ 0..CAPTURED_BYTES) = distance(&pointer, *slot) else { continue };
                let is_end =
                    is_variable(held) || is_captured && offset == 0 && self.holds_flag(*slot, held);
                is_of_note |= is_end;
                if (is_end || is_exact_pointer(held)) && !found.iter().any(|it| it.0 == *slot) {
                    pending.extend(is_exact_pointer(held).then(|| (held.clone(), true)));
                    found.push(entry);
                }
            }
        }
        let stacked = registers..registers + STACK_FLAGS as usize;
        let mut rebase = |slot: Slot| {
            let mut numbered = arguments.iter().enumerate().filter(|it| !stacked.contains(&it.0));
            let known = numbered.find_map(|(number, it)| Some((number, distance(it, slot)?)));
            let (number, offset) = known.or_else(|| {
                let number = arguments.len().max(stacked.end);
                arguments.resize(number, Value::any());
                arguments.push(Value::at(slot.base));
                (number < MOST_ARGUMENTS).then_some((number, slot.offset))
            })?;
            Some(Slot { base: Base::Argument(number as u8), offset, ..slot })
        };
        let capture = |(slot, held): &(Slot, Value)| {
            let held = match held.offset().filter(|_| is_exact_pointer(held)) {
                Some(offset) => {
                    let to = rebase(Slot { base: held.base, offset: offset as i64, size: 1 })?;
                    Value::at(to.base).past(to.offset)
                }
                None => held.portable(),
            };
            Some((rebase(*slot)?, held))
        };
        found.into_iter().filter(|_| is_of_note).filter_map(capture).collect()
    }

    pub fn context(
        &mut self,
        state: &State,
        callee: NodeId,
        arguments: &mut Vec<Value>,
    ) -> Context {
        let (survey, leads) = (self.interpreter.survey, &self.interpreter.leads);
        let reports = leads.reporters.contains(&callee)
            || self.may_report(callee) && !survey.may_guard[callee];
        let mut context = Context::default();
        let count = self.interpreter.courses.get(&callee).map_or(0, |known| known.len());
        let count = count * survey.nodes[callee].instructions.max(30);
        let is_in_cache = |it: &Value| {
            it.addresses != 0
                && it.number().is_some_and(|at| leads.has_cache_within(at, NEAR_BYTES as u64))
        };
        let is_worth_it = survey.may_guard[callee]
            || survey.nodes[callee].instructions <= SETTER
                && leads.is_worth_following(survey, callee);
        let is_helper = survey.nodes[callee].instructions <= HELPER;
        let captures = match is_helper || is_worth_it {
            true => self.captures(state, arguments),
            false => Vec::new(),
        };
        let may_write_flag = arguments.iter().any(is_in_cache)
            || !captures.is_empty()
            || is_helper && !self.flags_behind(state, arguments, 0..NEAR_BYTES).is_empty();
        if !(reports || may_write_flag || is_worth_it) {
            return context;
        } else if count > MOST_IN_CONTEXTS[1] {
            // Its tests of them are still tests, so what is behind those is in doubt and does not fail.
            let known = leads.flag_arguments.get(&callee).copied().unwrap_or(0);
            for number in (0..32).filter(|it| known >> it & 1 == 1) {
                context.arguments.push((number, lost(8)));
            }
            return context;
        }
        let wants_constants = reports && is_helper && count <= MOST_IN_CONTEXTS[0];
        let may_clear_flag =
            survey.nodes[callee].instructions <= SETTER && arguments.iter().any(is_in_cache);
        let is_near_fault = leads.near_faults.contains(&callee);
        let known_flags = leads.flag_arguments.get(&callee).copied().unwrap_or(0);
        let (registers, mut flags) = (self.interpreter.code.target.abi.arguments.len(), 0);
        for (value, number) in arguments.iter().zip(0_u8..).take(registers + STACK_FLAGS as usize) {
            let (is_register, had_flag) =
                (usize::from(number) < registers, known_flags >> number & 1 == 1);
            let is_known = value.base == Base::Zero && !value.is_unknown();
            let is_wanted = had_flag
                || (is_near_fault || may_clear_flag && is_register) && value.number() == Some(0)
                || wants_constants && is_register && value.addresses == 0
                // The closure itself, or its table.
                || !captures.is_empty() && is_register && value.addresses != 0;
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
                    let was_flag = leads.has_held_flag(self.node, *slot, held);
                    let is_wanted =
                        (was_flag || wants_constants && offset < 16) && held.number().is_some();
                    if (0..OBJECT_BYTES).contains(&offset) && (held.is_flag() || is_wanted) {
                        // The callee must take as much care of it as on any other processor.
                        let is_same = slot.size <= 4
                            && leads.flag_slots.get(&(self.node, slot.offset)) == Some(&slot.size);
                        let origin =
                            if was_flag && is_same { Origin::Features } else { Origin::Program };
                        let own = Slot { base: Base::Argument(number), offset, ..*slot };
                        context.memory.push((own, held.portable().from(origin)));
                    }
                }
            }
        }
        self.lose_twins(callee, arguments, &mut context);
        context.memory.extend(captures);
        if flags != 0 && survey.may_guard[callee] {
            self.interpreter.leads.add_flag_arguments(callee, flags);
        }
        context
    }

    /// A flag that `callee` writes through one argument is not known as it reads it through another.
    fn lose_twins(&mut self, callee: NodeId, arguments: &[Value], context: &mut Context) {
        let shown = Vec::from_iter(context.memory.iter().map(|it| it.0));
        for (slot, value) in context.memory.iter_mut().filter(|it| it.1.is_telling_flag()) {
            let is_twin = |it: &&Slot| {
                it.base != slot.base && as_given(**it, arguments) == as_given(*slot, arguments)
            };
            if shown
                .iter()
                .filter(is_twin)
                .any(|&it| self.interpreter.owners.may_write(callee, it, true))
            {
                *value = lost(slot.size);
            }
        }
    }

    /// What a callee's `store` may leave at `pointer`. A constant is kept only as one of a flag's
    /// values, since only a flag is checked to be written before it is read.
    fn as_stored(
        &mut self,
        callee: NodeId,
        pointer: &Value,
        store: &Store,
        all: &[&Store],
    ) -> Value {
        let is_flag =
            |it: &Store| it.value.is_flag() && (!it.is_implied || it.value.number().is_some());
        let leads = &mut self.interpreter.leads;
        let in_frame = pointer.offset().filter(|_| pointer.base == Base::Stack);
        let place = in_frame.map(|offset| (self.node, offset as i64));
        if is_flag(store) {
            // The caller's own first value for it was not kept across this call.
            leads.is_outdated |= store.is_implied
                && place.is_some_and(|it| leads.flag_slots.insert(it, store.slot.size).is_none());
            return store.value.clone();
        }
        let sibling = all.iter().find(|it| it.slot == store.slot && is_flag(it));
        let has_held_flag = place.is_some_and(|it| leads.flag_slots.contains_key(&it));
        let origin =
            sibling.map(|it| it.value.origin).or(has_held_flag.then_some(Origin::Features));
        match origin.filter(|_| store.value.number().is_some()) {
            Some(origin) if self.interpreter.owners.is_written_in_sight(callee, store.slot) => {
                store.value.clone().chosen_by(origin)
            }
            _ => Value::any().part(0, store.slot.size),
        }
    }

    /// The `state` after a call, as a handler finds it: the callee may have thrown between its stores.
    pub fn as_thrown(&self, mut state: State) -> State {
        let is_left = |slot: Slot| self.events.left.iter().any(|it| it.overlaps(slot));
        state.memory.retain(|it| it.0.base != Base::Zero || !is_left(it.0));
        for (slot, value) in state.memory.iter_mut().filter(|it| is_left(it.0)) {
            let is_flag = self.holds_flag(*slot, value);
            *value = if is_flag { lost(slot.size) } else { unknown(slot.size) };
        }
        state
    }

    /// Takes over what a callee returns and writes.
    pub fn resume(
        &mut self,
        state: &mut State,
        (callee, course): (NodeId, &Course),
        arguments: &[Value],
        is_spared: &dyn Fn(Reg) -> bool,
    ) {
        self.inputs.extend(course.inputs.iter().cloned());
        self.calls_test |= course.tests;
        let pointer = |slot: Slot| match slot.base {
            Base::Argument(number) => Some(arguments[usize::from(number)].past(slot.offset)),
            _ => None,
        };
        let is_left = |slot: Slot| course.leaves.iter().any(|it| it.0 == slot);
        // The callee cannot tell where an array of this frame ends.
        let mut stores = Vec::from_iter(&course.stores);
        stores.retain(|store| {
            let Some(flag) = pointer(store.slot).filter(|_| store.is_indexed) else { return true };
            let Some(offset) = flag.offset().map(|it| it as i64) else { return true };
            let flag = Slot { base: flag.base, offset, ..store.slot };
            !self.interpreter.owners.is_apart(
                self.node,
                offset.wrapping_sub(store.slot.offset),
                flag,
            )
        });
        for store in stores.iter().filter(|it| !is_left(it.slot)) {
            if let Some(pointer) = pointer(store.slot) {
                let value = self.as_stored(callee, &pointer, store, &stores);
                self.store(state, &pointer, value, store.slot.size, false);
            }
        }
        // A callee that is shown an unwritten flag has ended the routes that write it.
        let ends_route = self.unwritten.ends_route;
        for (slot, value) in &course.leaves {
            let is_written = stores.iter().any(|it| it.slot.overlaps(*slot));
            if is_written || slot.base == Base::Zero {
                self.events.left.push(as_given(*slot, arguments).unwrap_or(*slot));
            }
            match pointer(*slot) {
                Some(pointer) if is_written => {
                    self.store(state, &pointer, value.clone(), slot.size, true)
                }
                Some(_) => {}
                None => state.store(*slot, value.clone()),
            }
        }
        if course.keeps_to_unwritten {
            self.unwritten.ends_route = ends_route;
        }
        let registers = self.interpreter.code.target.abi.results;
        for (register, value) in registers.into_iter().zip(course.results.iter().flatten()) {
            if !is_spared(register) {
                let given = |it| pointer(Slot { base: value.base, offset: it as i64, size: 1 });
                let mut value = value.offset().and_then(given).unwrap_or_else(|| value.clone());
                value.name = self.at << 10 | register.index() as u64;
                state.set(register, value);
            }
        }
    }
}
