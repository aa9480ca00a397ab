//! A processor that lacks one feature, and what the program's variables can hold on it.

use std::collections::BTreeMap;

use super::bits::Bits;
use super::leads::Leads;
use super::sightings::Cases;
use super::state::Slot;
use super::value::{Base, Origin, Value};
use crate::base::arch::Arch;
use crate::image::Image;
use crate::machine::ir::mask;
use crate::machine::{Feature, FeatureWord, implies};

/// All that one call's course can depend on, besides its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Query {
    Word(FeatureWord),
    /// Zero if the processor lacks this feature.
    Has(&'static str),
    /// A variable, or with [`Base::Other`] a field.
    Memory(Slot),
    /// What code may write in a variable, which leaves out its first value.
    Written(Slot),
    /// The cases that the jump at this address is taken not to go to.
    RuledOut(u64),
}

#[derive(Default)]
pub(super) struct World {
    /// With none, every feature may be there or not.
    pub lacks: Option<Feature>,
    /// Whether it lacks every feature.
    is_oldest: bool,
    /// How many times all code has been visited.
    pub round: u32,
    /// By jump, the cases that its tag is taken not to have.
    pub ruled_out: BTreeMap<u64, Cases>,
    /// All that any code which can run stores, in no order of time.
    stored: BTreeMap<Slot, Stored>,
}

#[derive(Default)]
struct Stored {
    /// What is stored of the processor's answers, and all else. Joined any sooner, an unknown number
    /// would make a flag look like a word of features.
    values: [Option<Value>; 2],
    /// Whether some store sets it with no regard to the processor.
    is_forced: bool,
    /// Whether it holds a word of features, and not a flag or a level that has only grown as wide.
    is_word: bool,
    /// In how many rounds it has changed, and the last of them.
    changes: u32,
    round: u32,
}

/// Every processor with BMI2 has `lzcnt`, which in any case runs as `bsr` without a fault.
fn comes_with(arch: Arch, present: &str, wanted: &str) -> bool {
    implies(arch, present, wanted) || (present, wanted) == ("bmi2", "lzcnt")
}

impl World {
    pub fn without(lacks: Option<Feature>) -> World {
        World { lacks, ..World::default() }
    }

    pub fn oldest() -> World {
        World { is_oldest: true, ..World::default() }
    }

    pub fn answer(&self, image: &Image<'_>, leads: &Leads, query: Query) -> Value {
        let (arch, lacks) = (image.arch(), self.lacks.as_deref());
        let bits = match query {
            Query::Word(word) => {
                let is_long = matches!(word, FeatureWord::Hwcap | FeatureWord::Hwcap2);
                let clear = match lacks {
                    None if self.is_oldest => word.clear_unless(arch, &|_| false),
                    _ => word.clear_unless(arch, &|it| {
                        lacks.is_none_or(|lacks| !comes_with(arch, it, lacks))
                    }),
                };
                mask(if is_long { 8 } else { 4 }) & !clear
            }
            Query::Has(feature) if lacks.is_some_and(|it| implies(arch, feature, it)) => 0,
            Query::Has(_) => u64::MAX,
            Query::RuledOut(jump) => {
                let mut cases =
                    Value::exactly(self.ruled_out.get(&jump).map_or(0, |&it| it.into()));
                cases.is_guess = cases.number() != Some(0);
                return cases;
            }
            Query::Memory(slot) if slot.base == Base::Zero => {
                let address = slot.offset as u64;
                // A lazy variable keeps its test where the answer then goes.
                if slot.size < 8 && image.pointer_at(address).is_some() {
                    let mut answer = self.variable(leads, slot, Some(0));
                    answer.is_guess = true;
                    return answer;
                }
                return self.variable(leads, slot, image.initial_value_at(address, slot.size));
            }
            // A write of a part mixes with what was there.
            Query::Written(slot) if self.writes_in(slot).any(|it| *it.0 != slot) => {
                return self.answer(image, leads, Query::Memory(slot));
            }
            Query::Written(slot) => return self.variable(leads, slot, Some(0)),
            Query::Memory(field) => {
                // An object may be used while it is still cleared.
                let cleared = Value::exactly(0);
                let held =
                    self.stored.get(&field).map_or(cleared.clone(), |it| it.value().join(&cleared));
                let mut held = held.from(Origin::Features);
                held.is_guess = true;
                return held;
            }
        };
        Value::of(Bits::among(bits)).from(Origin::Features)
    }

    fn writes_in(&self, slot: Slot) -> impl Iterator<Item = (&Slot, &Stored)> {
        let first = Slot { offset: slot.offset.saturating_sub(7), size: 0, ..slot };
        let near = self.stored.range(first..Slot { offset: slot.end(), size: 0, ..slot });
        near.filter(move |(written, _)| written.overlaps(slot))
    }

    fn variable(&self, leads: &Leads, slot: Slot, initial: Option<u64>) -> Value {
        let address = slot.offset as u64;
        let untracked = (0..slot.size).filter(|&at| {
            let byte = address + u64::from(at);
            !leads.is_cached_byte(byte) || leads.lost.contains(&byte)
        });
        let unknown = untracked.fold(0, |all, at| all | 0xff << (8 * at));
        let any = Bits::among(mask(slot.size));
        let mut value = Value::of(initial.map_or(any, |it| Bits { ones: it & !unknown, unknown }));
        for (&written, stored) in self.writes_in(slot) {
            value = value.join(&slot.overwritten(&value, written, &stored.value()));
        }
        value.is_guess |= leads.doubted.contains(&address);
        // Where the code that sets it does not run, it still stands for the processor.
        match value.is_from_processor() {
            _ if (address..slot.end() as u64).any(|it| leads.lost.contains(&it)) => {
                value.from(Origin::Lost)
            }
            true => value,
            false if value.is_unknown() && leads.settable.contains(&address) => {
                value.from(Origin::Features)
            }
            false => value.chosen_by(Origin::Features),
        }
    }

    /// Whether a setting can override some variable's word of features.
    pub fn has_setting(&self) -> bool {
        self.stored.values().any(|it| it.joined().origin == Origin::Overridden)
    }

    /// Says whether that adds to what the slot can hold.
    pub fn store(&mut self, slot: Slot, value: &Value) -> bool {
        const PATIENCE: u32 = 16;
        /// A level that is stepped takes more rounds than these to grow wide.
        const EARLY: u32 = 4;
        let is_forced = !value.is_from_processor() && value.number() != Some(0);
        let old = self.stored.entry(slot).or_default();
        let held = &mut old.values[usize::from(!value.is_from_processor())];
        let joined = held.as_ref().map_or_else(|| value.clone(), |it| it.join(value));
        let joined = if old.changes > PATIENCE { joined.widened() } else { joined };
        let has_changed = held.as_ref() != Some(&joined) || is_forced && !old.is_forced;
        old.is_word |= joined.is_word_of_features()
            && value.origin != Origin::Model
            && !value.is_guess
            && old.changes <= EARLY;
        *held = Some(joined);
        if has_changed && std::mem::replace(&mut old.round, self.round) != self.round {
            old.changes += 1;
        }
        old.is_forced |= is_forced;
        has_changed
    }
}

impl Stored {
    fn joined(&self) -> Value {
        let all = self.values.iter().flatten().cloned().reduce(|all, it| all.join(&it));
        all.unwrap_or_else(Value::any)
    }

    fn value(&self) -> Value {
        let mut value = self.joined();
        value.origin = match value.origin {
            Origin::Overridden if value.is_word_of_features() && !self.is_word => Origin::Lost,
            Origin::Overridden if value.is_word_of_features() => Origin::Unread,
            Origin::Overridden => Origin::Features,
            Origin::Model | Origin::Unread if self.is_forced && !value.is_word_of_features() => {
                Origin::Features
            }
            origin => origin,
        };
        value
    }
}
