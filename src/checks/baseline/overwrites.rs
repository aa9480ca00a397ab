//! Writes that reach a flag without naming it: of a whole block, or through some other pointer.

use super::activation::Activation;
use super::aliases::Alias;
use super::bits::Bits;
use super::contexts::is_exact_pointer;
use super::foreign::{Extent, foreign_writes};
use super::interpreter::Interpreter;
use super::memory::{is_lost, lost, unknown};
use super::owners::Owners;
use super::pointers::{ALLOCATED, Source, sum};
use super::state::{Slot, State};
use super::value::{Base, Value};
use super::variables::share_object;
use crate::flow::known::{BufferSize, Model};
use crate::machine::ir::mask;

/// What a block is filled with.
pub(super) enum Filling {
    Byte(u8),
    CopyOf(Value),
    Unknown,
}

impl Activation<'_, '_> {
    /// Writes the buffer of a function of the C library.
    pub fn fill_buffer(
        &mut self,
        state: &mut State,
        name: &str,
        model: Model,
        arguments: &[Value],
    ) {
        let Some(buffer) = model.writes else { return };
        let length = match buffer.size {
            BufferSize::Argument(number) => most(&arguments[number]),
            BufferSize::Fixed(length) => Some(length),
            BufferSize::Unstated => None,
        };
        let filling = match (model.reads, arguments[1].part(0, 1).number()) {
            (Some(source), _) => Filling::CopyOf(arguments[source].clone()),
            (_, Some(byte)) if name == "memset" => Filling::Byte(byte as u8),
            _ if name.ends_with("bzero") => Filling::Byte(0),
            _ => Filling::Unknown,
        };
        let to = &arguments[buffer.argument];
        let copied = match (&filling, buffer.size) {
            (Filling::CopyOf(from), BufferSize::Argument(number)) if name.starts_with("mem") => {
                self.flags_to_copy(state, from, &arguments[number])
            }
            _ => Vec::new(),
        };
        self.overwrite(state, to, length, &filling);
        self.copy_flags(state, to, copied);
        if let BufferSize::Argument(number) = buffer.size {
            self.fill_flags(state, to, &arguments[number], &filling);
        }
    }

    /// Writes what the arguments of a call point to, if code that is not seen may do so.
    pub fn write_as_foreign_code(
        &mut self,
        state: &mut State,
        callee: Option<u64>,
        arguments: &[Value],
    ) {
        let (image, registers) =
            (self.interpreter.code.image, self.interpreter.code.target.abi.arguments.len());
        for (number, extent) in foreign_writes(image, callee, registers, &|it| most(&arguments[it]))
        {
            let Some(pointer) = arguments.get(number) else { continue };
            match extent {
                Extent::Scalar => self.write_scalar(state, pointer),
                Extent::Block(_) if pointer.number().is_some_and(|it| !image.is_variable(it)) => {}
                Extent::Block(length) => self.overwrite(state, pointer, length, &Filling::Unknown),
            }
        }
    }

    fn write_scalar(&mut self, state: &mut State, pointer: &Value) {
        self.write_aliases(state, pointer, None, &Filling::Unknown);
        match pointer.base {
            Base::Zero if pointer.is_unknown() => {
                self.overwrite(state, &Value::at(Base::Other), Some(1), &Filling::Unknown);
            }
            Base::Other | Base::Argument(_) => {
                self.overwrite(state, pointer, Some(1), &Filling::Unknown);
            }
            _ => {}
        }
        let Some(offset) = pointer.offset() else { return };
        let slot = Slot { base: pointer.base, offset: offset as i64, size: 1 };
        if pointer.base != Base::Zero && state.knows(slot) || self.interpreter.leads.is_cached(slot)
        {
            self.store(state, pointer, Value::of(Bits::among(0x7f)), 1, false);
        }
    }

    /// Has the flags among the `length` bytes at `to` hold a `filling` that is known.
    pub fn fill_flags(&mut self, state: &mut State, to: &Value, length: &Value, filling: &Filling) {
        let (Filling::Byte(_), Some(start), Some(length)) = (filling, to.offset(), length.number())
        else {
            return;
        };
        let own = self.interpreter.leads.flag_slots_of(self.node);
        for slot in own.chain(self.unwritten.sought).filter(|it| it.base == to.base) {
            let offset = slot.offset.wrapping_sub(start as i64);
            if offset >= 0 && offset as u64 + u64::from(slot.size) <= length {
                state.store(slot, filling.value(slot.size));
            }
        }
    }

    /// The flags that are known to be among the `length` bytes at `from`, with their offsets from there.
    pub fn flags_to_copy(
        &mut self,
        state: &State,
        from: &Value,
        length: &Value,
    ) -> Vec<(Slot, Value)> {
        let (Some(start), Some(length)) = (from.offset(), length.number()) else {
            return Vec::new();
        };
        let mut flags = Vec::new();
        for (slot, value) in state.memory.iter().filter(|it| it.0.base == from.base) {
            let moved = Slot { offset: slot.offset.wrapping_sub(start as i64), ..*slot };
            if moved.offset >= 0 && moved.end() as u64 <= length && self.holds_flag(*slot, value) {
                self.unwritten.note_read(state, *slot);
                flags.push((moved, value.clone()));
            }
        }
        flags
    }

    pub fn copy_flags(&mut self, state: &mut State, to: &Value, flags: Vec<(Slot, Value)>) {
        for (slot, value) in flags {
            self.store(state, &to.past(slot.offset), value, slot.size, true);
        }
    }

    /// Notes that up to `length` bytes from `to` may be written.
    pub fn overwrite(
        &mut self,
        state: &mut State,
        to: &Value,
        length: Option<u64>,
        filling: &Filling,
    ) {
        let to = &self.locate(to);
        self.events.last_unseen_write = self.at;
        self.write_aliases(state, to, None, filling);
        let Some(starts) = to.offsets() else {
            self.write_by_index(state, to, length, filling);
            if to.base == Base::Zero {
                self.overwrite(state, &Value::at(Base::Other), length, filling);
            }
            return;
        };
        for start in starts.into_iter().map(|it| it as i64) {
            let end = length.and_then(|it| start.checked_add_unsigned(it)).unwrap_or(i64::MAX);
            for (slot, distance) in self.flags_within(state, to.base, start..end) {
                let is_whole = distance >= 0
                    && length.is_none_or(|it| distance as u64 + u64::from(slot.size) <= it);
                let value = match filling {
                    _ if !is_whole => lost(slot.size),
                    Filling::CopyOf(from)
                        if from.offset().is_some() && from.base != Base::Other =>
                    {
                        let value = self.load(state, &from.past(distance), slot.size);
                        if value.is_unknown() && !value.is_flag() { lost(slot.size) } else { value }
                    }
                    _ => filling.value(slot.size),
                };
                self.record(slot, &value);
                if state.knows(slot) {
                    let old = state.load(slot, || unknown(slot.size));
                    state.store(slot, old.join(&value));
                }
            }
        }
    }

    /// Writes the flags that may be elements of the array which `to` is somewhere in. Nothing tells
    /// where an array ends.
    pub fn write_by_index(
        &mut self,
        state: &mut State,
        to: &Value,
        length: Option<u64>,
        filling: &Filling,
    ) {
        let flags = state.memory.iter().filter(|it| self.holds_flag(it.0, &it.1));
        for slot in Vec::from_iter(flags.map(|it| it.0).filter(|it| it.base != Base::Zero)) {
            let end = length.and_then(|it| to.greatest_offset().checked_add_unsigned(it));
            let is_in_reach = to.base != slot.base
                || slot.end() > to.least_offset() && end.is_none_or(|it| slot.offset < it);
            let trace = self.interpreter.owners.trace(self.node);
            let mut starts = Vec::new();
            for write in trace.writes.get(&self.at).into_iter().flatten() {
                for (&source, own) in &write.address {
                    let start = match (source, slot.base) {
                        (Source::Frame(_, start), Base::Stack) => start,
                        (Source::Argument(_, number), Base::Argument(it)) if number == it => 0,
                        _ => continue,
                    };
                    let first = sum(own.or(write.least), Some(start));
                    // No array reaches out of the room that `alloca` made, or past the return address.
                    let is_apart = start < ALLOCATED || start < 0 && slot.offset >= 0;
                    starts.push(if is_apart { Some(i64::MAX) } else { first });
                }
            }
            let is_hit = starts.iter().any(|it| it.is_none_or(|it| it < slot.end()))
                || starts.is_empty() && (to.base == slot.base || self.interpreter.owners.fuel == 0);
            if is_in_reach && is_hit {
                let value = match filling {
                    Filling::Byte(0) => {
                        state.load(slot, || lost(slot.size)).join(&Value::exactly(0))
                    }
                    _ => lost(slot.size),
                };
                let first = self.events.stores.len();
                self.record(slot, &value);
                self.events.stores[first..].iter_mut().for_each(|it| it.is_indexed = true);
                state.store(slot, value);
            }
        }
    }

    /// Writes the flags of objects that the store at hand may reach, though it names another offset.
    pub fn write_fields(&mut self, value: &Value, size: u8) {
        let Interpreter { leads, owners, .. } = &mut *self.interpreter;
        let mut fields = Vec::from_iter(leads.fields.iter().copied());
        fields.retain(|&it| owners.may_hit(self.node, self.at, it));
        for field in fields {
            self.interpreter.leads.field_stores.insert((field, self.at));
            let is_known = value.number() == Some(0) || value.is_flag() && size == field.size;
            self.record(field, &if is_known { value.clone() } else { lost(field.size) });
        }
    }

    /// Each comes with its distance from the start of `range`.
    fn flags_within(
        &mut self,
        state: &State,
        base: Base,
        range: std::ops::Range<i64>,
    ) -> Vec<(Slot, i64)> {
        let held =
            state.memory.iter().filter(|it| it.0.base == base && self.holds_flag(it.0, &it.1));
        let held = Vec::from_iter(held.map(|it| it.0));
        let (interpreter, node, at) = (&mut *self.interpreter, self.node, self.at);
        let (image, survey, leads) =
            (interpreter.code.image, interpreter.survey, &interpreter.leads);
        let is_within = |it: &Slot| it.end() > range.start && it.offset < range.end;
        let placed = |it: Slot| (it, it.offset.saturating_sub(range.start));
        if base == Base::Zero {
            let is_reached = |it: &Slot| {
                range.end != i64::MAX
                    || share_object(image, survey, range.start as u64, it.offset as u64)
            };
            return leads
                .caches
                .iter()
                .copied()
                .filter(is_within)
                .filter(is_reached)
                .map(placed)
                .collect();
        }
        let mut slots = Vec::from_iter(held.into_iter().filter(is_within).map(placed));
        if matches!(base, Base::Other | Base::Argument(_)) {
            for &field in &leads.fields {
                for distance in interpreter.owners.covers(node, at, field) {
                    // A write at a place that varies may be of a whole object, as one of an array.
                    let offset = distance.map_or(field.offset, |it| range.start.saturating_add(it));
                    let slot = Slot { offset, ..field };
                    slots.extend(is_within(&slot).then(|| (field, placed(slot).1)));
                }
            }
        }
        slots
    }

    /// Forgets the program's own values that a write through `to` may change, unless it names them.
    fn forget_aliased(&mut self, state: &mut State, to: &Value) {
        let is_variable = to.base == Base::Zero && to.offsets().is_some();
        if to.base == Base::Stack {
            return;
        } else if !is_variable && !matches!(to.base, Base::Argument(_)) {
            self.forget_frame(state, state.exposed..i64::MAX);
        }
        state.forget_behind_arguments(Some(to.base).filter(|_| to.offsets().is_some()));
    }

    /// Writes the flags that `to` may point to, if its value does not tell. A single store gives
    /// what it has `stored`, with the size.
    pub fn write_aliases(
        &mut self,
        state: &mut State,
        to: &Value,
        stored: Option<(&Value, u8)>,
        filling: &Filling,
    ) {
        self.forget_aliased(state, to);
        if to.base == Base::Stack || to.base == Base::Zero && to.offsets().is_some() {
            return;
        }
        self.lose_aliased_flags(state, state.exposed);
        if !is_exact_pointer(to) {
            let (node, at) = (self.node, self.at);
            self.lose_flags(state, &|owners, flag| owners.is_written_at(node, flag, at));
        }
        let Some(aliases) = self.interpreter.leads.aliases.get(&self.at).cloned() else { return };
        // An argument that is known to point to the flag is a number in that call's context.
        let is_shown = matches!(to.base, Base::Argument(_)) && to.offsets().is_some();
        let is_unseen = |it: &Alias| it.is_hidden || it.distance.is_none() || !is_shown;
        for alias in aliases.into_iter().filter(is_unseen) {
            let (flag, address) = (alias.flag, Value::exactly(alias.flag.offset as u64));
            let value = match (stored, alias.distance) {
                (Some((value, size)), Some(distance)) => {
                    let written = Slot { offset: flag.offset - distance, size, ..flag };
                    if !written.overlaps(flag) {
                        continue;
                    }
                    // It must not pass for a setting.
                    let value = if value.is_plainly_unknown() { &lost(size) } else { value };
                    flag.overwritten(&self.load(state, &address, flag.size), written, value)
                }
                (Some((value, _)), None) if value.number() == Some(0) => value.clone(),
                _ => filling.value(flag.size),
            };
            self.store(state, &address, value, flag.size, false);
        }
    }

    /// Forgets the flags of the frame, from `start` on, that code may write through a pointer kept elsewhere.
    pub fn lose_aliased_flags(&mut self, state: &mut State, start: i64) {
        let node = self.node;
        self.lose_flags(state, &|owners, flag| {
            flag.base == Base::Stack
                && flag.offset >= start
                && owners.has_alias_in_frame(node, flag)
        });
    }

    /// Forgets each flag in the frame or behind an argument that `is_written`.
    pub fn lose_flags(
        &mut self,
        state: &mut State,
        is_written: &dyn Fn(&mut Owners<'_>, Slot) -> bool,
    ) {
        for (slot, value) in &mut state.memory {
            if slot.base != Base::Zero
                && self.holds_flag(*slot, value)
                && !is_lost(value, slot.size)
                && is_written(&mut self.interpreter.owners, *slot)
            {
                *value = lost(slot.size);
                self.record(*slot, value);
            }
        }
    }
}

impl Filling {
    fn value(&self, size: u8) -> Value {
        match *self {
            Filling::Byte(byte) => Value::exactly(u64::from_le_bytes([byte; 8]) & mask(size)),
            _ => lost(size),
        }
    }
}

/// The most that a length can be, if that is known.
pub(super) fn most(length: &Value) -> Option<u64> {
    (length.base == Base::Zero && length.offsets().is_some()).then(|| length.bits().most())
}
