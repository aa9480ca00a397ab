//! Loads and stores: of the frame, of variables, and of the fields of objects.

use super::activation::Activation;
use super::bits::Bits;
use super::course::Store;
use super::interpreter::Interpreter;
use super::oracles::Oracle;
use super::overwrites::Filling;
use super::owners::Claim;
use super::state::{Slot, State};
use super::unwritten::is_dropped;
use super::value::{Base, Origin, SOME_ADDRESS, Value};
use super::walks::is_constant;
use super::world::Query;
use crate::machine::FeatureWord;
use crate::machine::ir::mask;

pub(super) fn unknown(size: u8) -> Value {
    Value::of(Bits::among(mask(size)))
}

pub(super) fn lost(size: u8) -> Value {
    unknown(size).from(Origin::Lost)
}

/// Whether no write could leave less known of it.
pub(super) fn is_lost(value: &Value, size: u8) -> bool {
    value.origin == Origin::Lost && value.bits() == Bits::among(mask(size))
}

impl Activation<'_, '_> {
    /// `address`, but as a variable's if it is a thread-local one's.
    pub fn locate(&self, address: &Value) -> Value {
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

    pub fn load(&mut self, state: &mut State, address: &Value, size: u8) -> Value {
        // On x86_64 the thread pointer points to itself.
        if (address.base, address.offset(), size) == (Base::Thread, Some(0), 8) {
            return address.clone();
        }
        let address = &self.locate(address);
        state.table = self.table_of(address).or(state.table);
        self.walked.extend(state.table);
        let mut pointer = address.clone();
        pointer.addresses &= !SOME_ADDRESS;
        let start = if address.offset().is_some() { i64::MIN } else { self.array_start };
        let offsets = address.offsets().into_iter().flatten().filter(|&it| it as i64 >= start);
        let each = offsets.map(|offset| {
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
                pointer.addresses |= state
                    .addresses_in_frame(address.least_offset().max(self.array_start)..i64::MAX);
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
                let is_steered = self.looks_closer() && pointer.origin == Origin::Object;
                if is_steered { loaded.from(Origin::Object) } else { loaded }
            }
        }
    }

    fn load_slot(&mut self, state: &mut State, slot: Slot) -> Value {
        let is_open = slot.offset >= state.exposed || self.looks_closer() && !state.knows(slot);
        let is_steered = slot.base == Base::Stack && is_open && self.steers_frame();
        let origin = if is_steered { Origin::Object } else { Origin::Program };
        if !self.unwritten.is_popping {
            self.unwritten.note_read(state, slot);
        }
        let mut value = state.load(slot, || self.load_unseen(slot).from(origin));
        if self.looks_closer() && value.is_unknown() {
            value = value.from(origin);
        }
        // A flag that is tested and read again must be the same both times.
        if value.is_divisible()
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
        let (field, is_object) =
            (slot.as_field(), matches!(slot.base, Base::Other | Base::Argument(_)));
        if let Some(flag) = is_object.then(|| self.flag_in(field)).flatten() {
            return unknown(size).with_part(0, flag.size, &self.ask(Query::Memory(flag)));
        }
        match slot.base {
            Base::Zero => self.load_variable(slot),
            Base::Description => unknown(size).from(Origin::Unread),
            Base::Capabilities => match address {
                8 => self.ask(Query::Word(FeatureWord::Hwcap)).part(0, size),
                16 => self.ask(Query::Word(FeatureWord::Hwcap2)).part(0, size),
                0 => unknown(size),
                _ => unknown(size).from(Origin::Unread),
            },
            // An index was added to the address of a variable.
            Base::Other if self.interpreter.leads.is_cached_byte(address) => lost(size),
            _ if is_object && size <= 4 && self.interpreter.leads.may_be_flag(self.node, field) => {
                unknown(size).from(Origin::Object)
            }
            _ => unknown(size),
        }
    }

    /// The flag that the load at hand is traced to, which may be part of a wider `field`.
    fn flag_in(&mut self, field: Slot) -> Option<Slot> {
        /// With more flags than these, each is looked for only at its own offset.
        const FEW: usize = 8;
        let Interpreter { leads, owners, .. } = &mut *self.interpreter;
        let is_searched =
            field.size <= 4 && leads.fields.len() <= FEW && leads.near_faults.contains(&self.node);
        leads.fields.iter().copied().find(|&it| match it == field {
            true => owners.reaches(self.node, self.at, it, Claim::Always),
            false => {
                is_searched
                    && it.size <= field.size
                    && owners.reaches(self.node, self.at, it, Claim::Exactly)
            }
        })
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
            None if self.is_walker && is_constant(image, address) => {
                image.initial_value_at(address, size).map_or(unknown(size), Value::exactly)
            }
            None if self.is_steered_variable(address) => unknown(size).from(Origin::Object),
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
        self.write_aliases(state, address, Some((&value, size)), &Filling::Unknown);
        let offsets = address.offsets().unwrap_or_default();
        if address.base != Base::Stack || offsets.is_empty() {
            let first = self.events.passages.len();
            match self.may_be_replaced(address, size) {
                true => self.put_to_use(&value.clone().from(Origin::Object)),
                false => self.put_to_use(&value),
            }
            let is_filed = matches!(address.base, Base::Argument(_) | Base::Other);
            let base = if address.offset().is_some() { address.base } else { Base::Other };
            let slot = is_filed.then(|| Slot { base, offset: address.least_offset(), size });
            self.events.passages[first..].iter_mut().for_each(|it| it.filed = slot);
        }
        if address.base != Base::Stack && (address.base != Base::Zero || offsets.is_empty()) {
            self.write_fields(&value, size);
        }
        if offsets.is_empty() || address.base == Base::Other {
            self.events.last_unseen_write = self.at;
            let filling =
                if value.number() == Some(0) { Filling::Byte(0) } else { Filling::Unknown };
            self.write_by_index(state, address, Some(size.into()), &filling);
        }
        if offsets.is_empty() {
            let start = address.least_offset().max(self.array_start);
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
            // The world joins these. Joined here, a lost flag would come back as a word of features.
            let written = (slot.base == Base::Zero).then_some(&value);
            let value = if certain && offsets.len() == 1 {
                self.unwritten.note_write(state, slot, &value);
                value.clone()
            } else if state.knows(slot) || slot.base == Base::Zero {
                state.load(slot, || self.load_unseen(slot)).join(&value)
            } else {
                if value.is_telling_flag()
                    && slot.base != Base::Other
                    && !state.partly_written.contains(&slot)
                {
                    state.partly_written.push(slot);
                }
                value.clone()
            };
            self.record(slot, written.unwrap_or(&value));
            let leads = &mut self.interpreter.leads;
            match slot.base {
                Base::Stack if value.is_flag() => {
                    _ = leads.flag_slots.insert((self.node, slot.offset), size)
                }
                Base::Stack if is_dropped(&value) => {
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
            state.store(slot, value.clone());
            self.unwritten.keep_unwritten(state, slot, &value);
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
                is_indexed: false,
            });
        }
    }

    /// Allows for other code's writes. A first value that stands for "not yet known" does not come back,
    /// though a zero may unless the code `is_foreign`.
    pub fn forget_variables(&mut self, state: &mut State, is_foreign: bool) {
        let image = self.interpreter.code.image;
        state.memory.retain_mut(|(slot, value)| {
            if slot.base != Base::Zero {
                return true;
            }
            let is_kept =
                is_foreign || image.initial_value_at(slot.offset as u64, slot.size) != Some(0);
            if is_kept {
                *value = value.join(&self.ask(Query::Written(*slot))).named(0);
            }
            is_kept
        });
    }

    /// Forgets what other code may overwrite in a part of the frame. It is taken to leave flags alone.
    pub fn forget_frame(&mut self, state: &mut State, offsets: std::ops::Range<i64>) {
        self.hand_on_frame(state, offsets.clone());
        state.forget(|slot, value| {
            let is_flag = self.holds_flag(slot, value);
            let is_own = slot.base == Base::Stack && value.base != Base::Stack;
            // Unoptimised code keeps its parameters above its arrays.
            let is_parameter =
                value.is_parameter() && slot.offset != offsets.start && value.number().is_none();
            let is_within = slot.end() > offsets.start && slot.offset < offsets.end;
            is_own && is_within && !is_flag && !is_parameter
        });
    }
}
