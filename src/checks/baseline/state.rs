//! What is known at one point of a routine: registers, some memory, and the flags.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::bits::Bits;
use super::survey::NodeId;
use super::value::{Base, Origin, SOME_ADDRESS, Value};
use crate::machine::ir::{Reg, Test, mask};

/// Some bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Slot {
    pub base: Base,
    pub offset: i64,
    pub size: u8,
}

impl Slot {
    pub fn end(self) -> i64 {
        self.offset.saturating_add(self.size.into())
    }

    /// The same bytes of any object.
    pub fn as_field(self) -> Slot {
        Slot { base: Base::Other, ..self }
    }

    pub fn covers(self, other: Slot) -> bool {
        self.base == other.base && self.offset <= other.offset && other.end() <= self.end()
    }

    pub fn overlaps(self, other: Slot) -> bool {
        self.base == other.base && self.offset < other.end() && other.offset < self.end()
    }

    /// `old`, which is this slot's, once `value` is written to `written`, which overlaps it.
    pub fn overwritten(self, old: &Value, written: Slot, value: &Value) -> Value {
        let (start, end) = (self.offset.max(written.offset), self.end().min(written.end()));
        let size = (end - start) as u8;
        let part = value.part((start - written.offset) as u8, size);
        if size == self.size {
            part
        } else {
            old.with_part((start - self.offset) as u8, size, &part)
        }
    }
}

/// The last comparison.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Flags {
    pub left: Value,
    pub right: Value,
    pub size: u8,
    pub defines: Defines,
    /// What they are instead, if a conditional comparison was not made.
    pub otherwise: Option<u8>,
}

/// Which tests a comparison answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Defines {
    All,
    Signed,
    ZeroAndSign,
    Carry,
    /// No comparison was made.
    Fixed,
    Nothing,
}

impl Flags {
    pub fn of(left: Value, right: Value, size: u8, defines: Defines) -> Flags {
        Flags { left, right, size, defines, otherwise: None }
    }

    pub fn unknown(source: &Value) -> Flags {
        Flags::of(Value::any().made_with(source), Value::any(), 8, Defines::Nothing)
    }

    /// Whether an unknown number of the program's is above or below something is no test of the
    /// processor, though the limit may come from there, as the size of a cache does.
    pub fn for_test(&self, test: Test) -> Flags {
        let is_plain = |value: &Value| value.is_unknown() && !value.is_from_processor();
        let is_tag = self.left.origin == Origin::Object && self.right.number().is_some();
        let is_order = self.defines == Defines::All
            && self.otherwise.is_none()
            && !matches!(test, Test::Equal | Test::NotEqual);
        let mut flags = self.clone();
        if is_order && !is_tag && (is_plain(&self.left) || is_plain(&self.right)) {
            for side in [&mut flags.left, &mut flags.right] {
                (side.origin, side.is_guess) = (Origin::Program, false);
            }
        }
        flags
    }

    pub fn answer(&self, test: Test) -> Option<bool> {
        let compared =
            self.left.compare(test, self.size, &self.right).filter(|_| self.define(test));
        match self.otherwise.map(|bits| test.holds_for(bits)) {
            Some(fixed) if self.defines == Defines::Fixed => fixed,
            Some(fixed) => compared.filter(|_| compared == fixed),
            None => compared,
        }
    }

    /// Notes the answer to a test in `value`, if that is a copy of what was compared.
    pub fn narrow(&self, value: &mut Value, test: Test, holds: bool) {
        if value.name != 0
            && value.name == self.left.name
            && value.kept & self.left.kept == self.left.kept
            && self.define(test)
            && self.otherwise.is_none()
        {
            value.narrow(test, self.size, &self.right, holds, self.left.kept);
        }
    }

    fn define(&self, test: Test) -> bool {
        use Test::*;
        let is_basic = matches!(test, Equal | NotEqual | Negative | NotNegative);
        match self.defines {
            Defines::All => true,
            Defines::Signed => {
                is_basic || matches!(test, Less | LessOrEqual | Greater | GreaterOrEqual)
            }
            Defines::ZeroAndSign => is_basic,
            Defines::Carry => matches!(test, Below | AboveOrEqual),
            Defines::Fixed | Defines::Nothing => false,
        }
    }

    /// Stands for all that they were made from.
    pub fn source(&self) -> Value {
        let mut source = Value::any().made_with(&self.left).made_with(&self.right);
        source.addresses = 0;
        source
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct State {
    /// Both are sorted. What is in neither is unknown.
    pub registers: Vec<(Reg, Value)>,
    pub memory: Vec<(Slot, Value)>,
    /// The flags in memory that only some of the routes here have written.
    pub partly_written: Vec<Slot>,
    pub flags: Flags,
    /// The lowest offset in the frame to which there may be a pointer that values do not show.
    pub exposed: i64,
    /// The constant table that was read last, where records are kept apart.
    pub table: Option<NodeId>,
    /// The tests of the processor that every path here took the same way: each a block and a way.
    pub decisions: SmallVec<[(usize, bool, Origin); 4]>,
}

impl State {
    pub fn new() -> State {
        let (registers, memory, decisions) = Default::default();
        State {
            registers,
            memory,
            partly_written: Vec::new(),
            flags: Flags::unknown(&Value::any()),
            exposed: i64::MAX,
            table: None,
            decisions,
        }
    }

    pub fn get(&self, register: Reg) -> Value {
        let found = self.registers.binary_search_by_key(&register, |it| it.0);
        found.map_or_else(|_| Value::any(), |at| self.registers[at].1.clone())
    }

    pub fn set(&mut self, register: Reg, value: Value) {
        let is_noise = !register.is_general()
            && !register.is_temp()
            && value.is_unknown()
            && value.origin == Origin::Program
            && value.addresses == 0
            && value.base == Base::Zero;
        match (
            self.registers.binary_search_by_key(&register, |it| it.0),
            value.is_blank() || is_noise,
        ) {
            (Ok(at), false) => self.registers[at].1 = value,
            (Ok(at), true) => _ = self.registers.remove(at),
            (Err(at), false) => self.registers.insert(at, (register, value)),
            (Err(_), true) => {}
        }
    }

    pub fn knows(&self, slot: Slot) -> bool {
        self.overlapping(slot).next().is_some()
    }

    fn overlapping(&self, slot: Slot) -> impl Iterator<Item = &(Slot, Value)> {
        self.memory[self.places_of(slot)].iter()
    }

    /// The entries of its memory that overlap `slot`. They do not overlap each other.
    fn places_of(&self, slot: Slot) -> std::ops::Range<usize> {
        let first =
            self.memory.partition_point(|it| (it.0.base, it.0.end()) <= (slot.base, slot.offset));
        first..first + self.memory[first..].iter().take_while(|it| it.0.overlaps(slot)).count()
    }

    /// `otherwise` gives what the slot holds where this state does not say.
    pub fn load(&self, slot: Slot, otherwise: impl FnOnce() -> Value) -> Value {
        let shared = |other: Slot| other.end().min(slot.end()) - other.offset.max(slot.offset);
        let known: i64 = self.overlapping(slot).map(|it| shared(it.0)).sum();
        let start = if known == i64::from(slot.size) { Value::exactly(0) } else { otherwise() };
        self.overlapping(slot)
            .fold(start, |old, (written, value)| slot.overwritten(&old, *written, value))
    }

    pub fn store(&mut self, slot: Slot, value: Value) {
        let (mut kept, places) = (SmallVec::<[(Slot, Value); 3]>::new(), self.places_of(slot));
        for (old, held) in &self.memory[places.clone()] {
            for (start, end) in [(old.offset, slot.offset), (slot.end(), old.end())] {
                if start < end {
                    let (size, from) = ((end - start) as u8, (start - old.offset) as u8);
                    kept.push((Slot { offset: start, size, ..slot }, held.part(from, size)));
                }
            }
        }
        kept.insert(kept.partition_point(|it| it.0 < slot), (slot, value));
        self.memory.splice(places, kept);
    }

    pub fn addresses_in_frame(&self, offsets: std::ops::Range<i64>) -> u64 {
        let held = self
            .memory
            .iter()
            .filter(|it| it.0.base == Base::Stack && offsets.contains(&it.0.offset));
        held.fold(0, |all, it| all | it.1.addresses)
    }

    /// Makes some memory unknown.
    pub fn forget(&mut self, is_lost: impl Fn(Slot, &Value) -> bool) {
        self.memory.retain_mut(|(slot, value)| {
            let is_lost = is_lost(*slot, value);
            if is_lost {
                *value = Value::of(Bits::among(mask(slot.size)));
            }
            !is_lost || slot.base == Base::Stack
        });
    }

    /// Forgets what is behind each argument but the `spared` one. Flags and captures are left to a trace.
    pub fn forget_behind_arguments(&mut self, spared: Option<Base>) {
        self.forget(|slot, value| {
            let is_capture =
                matches!(value.base, Base::Argument(_)) || value.addresses == SOME_ADDRESS;
            matches!(slot.base, Base::Argument(_))
                && Some(slot.base) != spared
                && !value.is_flag()
                && !is_capture
        });
    }

    /// Notes the answer to a test of `left`, in each copy of it.
    pub fn narrow(&mut self, flags: &Flags, test: Test, holds: bool) {
        let all = self
            .registers
            .iter_mut()
            .map(|it| &mut it.1)
            .chain(self.memory.iter_mut().map(|it| &mut it.1));
        all.for_each(|value| flags.narrow(value, test, holds));
    }

    /// Takes in another path, after `changes` earlier ones that changed it. Says whether this one did.
    pub fn merge(
        &mut self,
        other: &State,
        changes: u32,
        goes_round: bool,
        overrides: &mut Overrides,
        at: u64,
    ) -> bool {
        /// How often a plain value may change, and one from the processor, before it is given up.
        const PATIENCE: [u32; 2] = [12, 96];
        let only_in = |a: &State, b: &State| {
            a.decisions.iter().filter(|it| !b.decisions.contains(it)).map(|it| it.2).max()
        };
        // Values that differ between the two ways of a test tell which way it went.
        let chooser = only_in(self, other).max(only_in(other, self)).unwrap_or_default();
        let mut exposed = self.exposed.min(other.exposed);
        let mut join = |place: i64, old: &Value, new: &Value| {
            let mut joined = overrides.join((at, place), old, new);
            exposed = exposed.min(old.blurred_in(&joined)).min(new.blurred_in(&joined));
            let are_alike = old.has_same_numbers(new) || old.is_unknown() && new.is_unknown();
            if !are_alike
                && joined.base == Base::Zero
                && (!joined.is_unknown() || joined.is_from_processor())
            {
                joined = joined.chosen_by(chooser);
            }
            let is_counter =
                goes_round && changes > 0 && !old.is_from_processor() && !new.is_from_processor();
            let is_restless = is_counter
                || changes > PATIENCE[usize::from(joined.is_from_processor() && !goes_round)];
            match is_restless && !joined.has_same_numbers(old) {
                true if goes_round && !new.is_from_processor() => joined.widened().plain(),
                true => joined.widened(),
                false => joined,
            }
        };
        let mut has_changed =
            self.merge_registers(other, &mut join) | self.merge_memory(other, &mut join);
        if self.flags != other.flags {
            let (a, b) = (&self.flags, &other.flags);
            let flags = match (a.size, a.defines, a.otherwise) == (b.size, b.defines, b.otherwise) {
                true => Flags {
                    left: join(i64::MAX, &a.left, &b.left),
                    right: join(i64::MAX, &a.right, &b.right),
                    ..*a
                },
                false => Flags::unknown(&a.source().made_with(&b.source())),
            };
            has_changed |= replace(&mut self.flags, flags);
        }
        let decided = self.decisions.len();
        self.decisions.retain(|it| other.decisions.contains(it));
        has_changed | replace(&mut self.exposed, exposed) | (self.decisions.len() != decided)
    }

    fn merge_registers(&mut self, other: &State, join: Join<'_>) -> bool {
        self.registers.retain(|it| !it.0.is_temp());
        let (mut changes, place) = (Vec::new(), |it: Reg| i64::MIN + it.index() as i64);
        let mut others = Cursor(&other.registers);
        for (register, old) in &self.registers {
            let new = others.seek(register);
            if new != Some(old) {
                let joined = join(place(*register), old, new.unwrap_or(&Value::any()));
                changes.extend((joined != *old).then_some((*register, joined)));
            }
        }
        let mut own = Cursor(&self.registers);
        for (register, new) in other.registers.iter().filter(|it| !it.0.is_temp()) {
            let has_traces =
                new.is_from_processor() || new.addresses != 0 || new.base == Base::Stack;
            if has_traces && own.seek(register).is_none() {
                changes.push((*register, join(place(*register), &Value::any(), new)));
            }
        }
        changes.into_iter().fold(false, |has_changed, (register, value)| {
            let old = self.get(register);
            self.set(register, value);
            has_changed | (self.get(register) != old)
        })
    }

    fn merge_memory(&mut self, other: &State, join: Join<'_>) -> bool {
        let any = |slot: &Slot| Value::of(Bits::among(mask(slot.size)));
        // That a slot which one path never wrote is read only after the other is checked later.
        let mut partly_written = other.partly_written.clone();
        let mut alone = |slot: &Slot, value: &Value| {
            partly_written.extend(value.is_telling_flag().then_some(*slot));
            if value.is_from_processor() { value.clone() } else { any(slot).made_with(value) }
        };
        let (mut own, mut others) = (Cursor(&self.memory), Cursor(&other.memory));
        let is_new = |it: &&(Slot, Value)| {
            it.0.base == Base::Stack && own.seek(&it.0).is_none() && !self.knows(it.0)
        };
        let added = Vec::from_iter(
            other.memory.iter().filter(is_new).map(|(slot, value)| (*slot, alone(slot, value))),
        );
        let mut has_changed = !added.is_empty();
        self.memory.retain_mut(|(slot, old)| {
            let joined = match others.seek(slot) {
                Some(new) if new == old => return true,
                _ if other.knows(*slot) => join(slot.offset, old, &other.load(*slot, || any(slot))),
                _ if slot.base == Base::Stack => alone(slot, old),
                _ => {
                    has_changed = true;
                    return false;
                }
            };
            has_changed |= replace(old, joined);
            true
        });
        for entry in added {
            self.memory.insert(self.memory.partition_point(|it| it.0 < entry.0), entry);
        }
        for slot in partly_written {
            if !self.partly_written.contains(&slot) {
                self.partly_written.push(slot);
                has_changed = true;
            }
        }
        has_changed
    }
}

type Join<'a> = &'a mut dyn FnMut(i64, &Value, &Value) -> Value;

/// Where a word of features has met an unknown number: each an instruction, and a register or a slot.
/// On a processor with few features the word looks like a mere flag, so this is remembered.
#[derive(Default)]
pub(super) struct Overrides(FxHashSet<(u64, i64)>);

impl Overrides {
    pub fn join(&mut self, place: (u64, i64), a: &Value, b: &Value) -> Value {
        let joined = a.join(b);
        if !Value::is_swamped(a, b) {
            joined
        } else if joined.origin == Origin::Overridden {
            self.0.insert(place);
            joined
        } else if self.0.contains(&place) {
            joined.from(Origin::Overridden)
        } else {
            joined
        }
    }
}

/// Looks up rising keys in a sorted list.
struct Cursor<'a, K>(&'a [(K, Value)]);

impl<'a, K: Ord> Cursor<'a, K> {
    fn seek(&mut self, key: &K) -> Option<&'a Value> {
        while let Some((first, rest)) = self.0.split_first() {
            match first.0.cmp(key) {
                Ordering::Less => self.0 = rest,
                Ordering::Equal => {
                    self.0 = rest;
                    return Some(&first.1);
                }
                Ordering::Greater => break,
            }
        }
        None
    }
}

/// Says whether that changed it.
fn replace<T: PartialEq>(old: &mut T, new: T) -> bool {
    std::mem::replace(old, new) != *old
}
