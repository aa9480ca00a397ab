//! Writes that reach a flag without naming it: of a whole block, or through some other pointer.

use super::aliases::share_object;
use super::interpreter::Activation;
use super::memory::unknown;
use super::state::{Slot, State};
use super::value::{Base, Value};
use crate::flow::known::{BufferSize, Model};
use crate::machine::ir::{BinaryOp, mask};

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
        self.overwrite(state, &arguments[buffer.argument], length, &filling);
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
        self.write_aliases(state, to, None, filling);
        let Some(starts) = to.offsets() else {
            if to.base == Base::Zero {
                self.overwrite(state, &Value::at(Base::Other), length, filling);
            }
            return;
        };
        for start in starts.into_iter().map(|it| it as i64) {
            let end = length.and_then(|it| start.checked_add_unsigned(it)).unwrap_or(i64::MAX);
            for slot in self.flags_within(state, to.base, start..end) {
                let value = match filling {
                    _ if slot.offset < start || slot.end() > end => unknown(slot.size),
                    Filling::CopyOf(from) if matches!(from.base, Base::Zero | Base::Stack) => {
                        let distance = Value::exactly(slot.offset.wrapping_sub(start) as u64);
                        self.load(state, &from.apply(BinaryOp::Add, 8, &distance), slot.size)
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

    fn flags_within(
        &mut self,
        state: &State,
        base: Base,
        range: std::ops::Range<i64>,
    ) -> Vec<Slot> {
        let (interpreter, node, at) = (&mut *self.interpreter, self.node, self.at);
        let (image, survey, leads) =
            (interpreter.code.image, interpreter.survey, &interpreter.leads);
        let is_within = |it: &Slot| it.end() > range.start && it.offset < range.end;
        if base == Base::Zero {
            let is_reached = |it: &Slot| {
                range.end != i64::MAX
                    || share_object(image, survey, range.start as u64, it.offset as u64)
            };
            return leads.caches.iter().copied().filter(is_within).filter(is_reached).collect();
        }
        let held = state.memory.iter().filter(|it| it.0.base == base);
        let flags =
            held.filter(|it| it.1.is_flag() || leads.flag_slots.contains(&(node, it.0.offset)));
        let mut slots = Vec::from_iter(flags.map(|it| it.0).filter(is_within));
        if matches!(base, Base::Other | Base::Argument(_)) {
            let fields = leads.fields.iter().copied().filter(is_within);
            let fields = fields.filter(|&it| interpreter.owners.may_cover(node, at, it));
            slots.extend(fields.map(|it| Slot { base, ..it }));
        }
        slots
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
        if to.base == Base::Stack || to.base == Base::Zero && to.offsets().is_some() {
            return;
        }
        self.lose_aliased_flags(state);
        let Some(aliases) = self.interpreter.leads.aliases.get(&self.at).cloned() else { return };
        // An argument that is known to point to the flag is a number in that call's context.
        let is_shown = matches!(to.base, Base::Argument(_)) && to.offsets().is_some();
        for alias in aliases.into_iter().filter(|it| it.is_hidden || !is_shown) {
            let (flag, address) = (alias.flag, Value::exactly(alias.flag.offset as u64));
            let value = match (stored, alias.distance) {
                (Some((value, size)), Some(distance)) => {
                    let written = Slot { offset: flag.offset - distance, size, ..flag };
                    if !written.overlaps(flag) {
                        continue;
                    }
                    flag.overwritten(&self.load(state, &address, flag.size), written, value)
                }
                (Some((value, _)), None) if value.number() == Some(0) => value.clone(),
                _ => filling.value(flag.size),
            };
            self.store(state, &address, value, flag.size, false);
        }
    }

    /// Forgets the flags of the frame that code may write through a pointer kept elsewhere.
    pub fn lose_aliased_flags(&mut self, state: &mut State) {
        let owners = &mut self.interpreter.owners;
        for (slot, value) in &mut state.memory {
            if slot.base == Base::Stack
                && slot.offset >= state.exposed
                && (value.is_flag()
                    || self.interpreter.leads.flag_slots.contains(&(self.node, slot.offset)))
                && owners.has_alias_in_frame(self.node, *slot)
            {
                *value = unknown(slot.size).from(super::value::Origin::Features);
            }
        }
    }
}

impl Filling {
    fn value(&self, size: u8) -> Value {
        match *self {
            Filling::Byte(byte) => Value::exactly(u64::from_le_bytes([byte; 8]) & mask(size)),
            _ => unknown(size),
        }
    }
}

/// The most that a length can be, if that is known.
pub(super) fn most(length: &Value) -> Option<u64> {
    (length.base == Base::Zero && length.offsets().is_some()).then(|| length.bits().most())
}
