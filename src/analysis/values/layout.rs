//! Which accesses to memory may overlap.
//!
//! Two addresses with the same base are compared exactly. Otherwise their [`Roots`] decide: the
//! stack, globals and each pointer argument are apart, and a pointer of unknown origin may be any
//! of them but a part of the stack whose address has not escaped.

use std::cell::Cell;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::properties::Roots;
use super::term::{Location, Term, Terms, Value};
use crate::machine::ir::BinaryOp;

/// Bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    pub at: Location,
    pub size: u64,
    pub roots: Roots,
}

impl Span {
    pub const UNBOUNDED: u64 = 1 << 62;

    pub fn new(terms: &Terms, address: Value, size: u64) -> Span {
        Span { at: terms.locate(address), size, roots: terms.roots(address) }
    }

    #[inline]
    pub fn is_on_stack(&self) -> bool {
        self.roots.has(Roots::STACK)
    }

    #[inline]
    fn end(&self) -> i128 {
        i128::from(self.at.offset) + i128::from(self.size)
    }

    /// Whether the offsets overlap, if this one may also lie up to `slack` bytes higher.
    #[inline]
    pub(super) fn meets(&self, other: &Span, slack: u64) -> bool {
        i128::from(self.at.offset) < other.end()
            && i128::from(other.at.offset) < self.end() + i128::from(slack)
    }

    /// Some bytes or other that have the same roots.
    pub fn somewhere(&self) -> Span {
        Span { at: Location { base: Value::GARBAGE, offset: 0 }, size: Span::UNBOUNDED, ..*self }
    }

    /// For two spans of at most a word each, with one base: what moves a word loaded from this
    /// one to where its bytes lie in a word loaded from `other`.
    pub fn shift_to(&self, other: &Span) -> Option<impl Fn(u64) -> u64 + use<>> {
        let bits = self.at.offset.wrapping_sub(other.at.offset).clamp(-8, 8) as i32 * 8;
        let shift = move |word: u64| match bits {
            0.. => word.unbounded_shl(bits.unsigned_abs()),
            _ => word.unbounded_shr(bits.unsigned_abs()),
        };
        (self.at.base == other.at.base && self.size <= 8 && other.size <= 8).then_some(shift)
    }

    #[inline]
    pub fn covers(&self, other: &Span) -> bool {
        self.at.base == other.at.base
            && self.at.offset <= other.at.offset
            && other.end() <= self.end()
    }
}

/// How much of the stack other code may have a pointer into. Machine code does not say where a
/// variable ends, so it is everything above the lowest address that got out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Escaped(i64);

impl Default for Escaped {
    fn default() -> Escaped {
        Escaped::NOTHING
    }
}

impl Escaped {
    pub const NOTHING: Escaped = Escaped(i64::MAX);
    /// What was allocated at run time, as by `alloca`, and nothing of the fixed frame.
    pub const ALLOCATIONS: Escaped = Escaped(i64::MAX - 1);
    pub const EVERYTHING: Escaped = Escaped(i64::MIN);

    /// Notes that `value` got out.
    #[inline]
    pub fn add(&mut self, terms: &Terms, value: Value) {
        if terms.roots(value).has(Roots::STACK) {
            *self = (*self).min(Escaped::with(terms, terms.locate(value)));
        }
    }

    /// What escapes with a place on the stack.
    fn with(terms: &Terms, at: Location) -> Escaped {
        match *terms.peek(at.base) {
            Term::Entry(reg) if reg == terms.stack_pointer => Escaped(at.offset),
            Term::Join { reach, .. } if at.offset >= 0 => reach,
            _ => Escaped::EVERYTHING,
        }
    }

    /// Whether code elsewhere can reach `span`.
    #[inline]
    pub fn exposes(self, terms: &Terms, span: &Span) -> bool {
        let is_below = || {
            let index = index_in_frame(terms, span.at.base);
            index.is_some_and(|index| span.end() + i128::from(index) <= i128::from(self.0))
        };
        !span.is_on_stack() || (self != Escaped::NOTHING && !is_below())
    }
}

/// The most that `base` is above the stack pointer of entry, if it is that plus a small index.
fn index_in_frame(terms: &Terms, base: Value) -> Option<u32> {
    let entry = terms.entry(terms.stack_pointer);
    if base == entry {
        return Some(0);
    }
    terms.properties(terms.minus(base, entry)).max().try_into().ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stored {
    size: u8,
    /// The size of the widest store of something that is no constant.
    variable_size: u8,
    /// The weakest of the stores here, but for later ones of a byte or two.
    bond: Bond,
}

/// What ties a stored word to the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bond {
    None,
    /// It is a constant that one instruction stores with that. Only an optimiser pairs two variables
    /// so, and it would not load the constant again unless the second one's address were taken.
    Pair,
    /// It is a later word of one vector, which lies within one variable.
    Vector,
}

/// What the whole function shows of where its variables lie. It only grows.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// The bases that the stack pointer has. Realigning it or allocating on it starts a new one.
    frames: FxHashSet<Value>,
    stores: BTreeMap<Location, Stored>,
    /// The addresses that are handed to callees, each with whether it may be within another
    /// buffer: what is filled, or is only left in a register, can be.
    passed: BTreeMap<Location, bool>,
    /// The buffers on the stack that measured calls write, with their sizes.
    arrays: Vec<(Value, Option<Value>)>,
    /// Whether the function takes the address of anything in its frame.
    pub(super) is_lent: bool,
    pub(super) has_grown: bool,
    /// Whether it has said where a buffer ends.
    has_measured: Cell<bool>,
}

impl Layout {
    /// Whether no answer that it has given can have changed since.
    pub(super) fn has_been_steady(&self) -> bool {
        self.frames.len() == 1 && self.arrays.is_empty() && !self.has_measured.get()
    }

    pub(super) fn add_frame(&mut self, base: Value) {
        self.frames.insert(base);
    }

    pub(super) fn add_store(&mut self, at: Location, size: u8, is_constant: bool, bond: Bond) {
        let before = self.stores.get(&at).copied();
        let (widest, widest_variable) = before.map_or((0, 0), |old| (old.size, old.variable_size));
        let variable_size = widest_variable.max(if is_constant { 0 } else { size });
        let after = Stored {
            size: widest.max(size),
            variable_size,
            bond: before.map_or(bond, |old| if size < 4 { old.bond } else { old.bond.min(bond) }),
        };
        if before != Some(after) {
            self.has_grown |= self.frames.contains(&at.base);
            self.stores.insert(at, after);
        }
    }

    pub(super) fn add_array(&mut self, start: Value, size: Option<Value>) {
        self.arrays.retain(|it| it.0 != start);
        self.arrays.push((start, size));
    }

    pub(super) fn add_passed(&mut self, at: Location, may_be_interior: bool) {
        let first = || {
            self.has_grown |= self.frames.contains(&at.base);
            true
        };
        *self.passed.entry(at).or_insert_with(first) &= may_be_interior;
    }

    /// How far a buffer at `start` reaches before the next thing that the function treats as a
    /// variable of its own. Constants stored in a run from its start are its initial contents.
    fn room_at(&self, start: Location, is_ignored: &dyn Fn(Location, &Stored) -> bool) -> u64 {
        let last = Location { offset: i64::MAX, ..start };
        let mut initialised = start.offset;
        let stored = self.stores.range(start..=last).find(|(at, stored)| {
            let continues = at.offset <= initialised && stored.variable_size == 0;
            initialised = initialised.max(at.offset.saturating_add(stored.size.into()));
            at.offset != start.offset && !continues && !is_ignored(**at, stored)
        });
        let passed = self.passed.range(start..=last).map(|(at, _)| at).find(|&&at| at != start);
        let next = stored.map(|(at, _)| at).into_iter().chain(passed).min();
        next.map_or(Span::UNBOUNDED, |next| next.offset.abs_diff(start.offset).min(Span::UNBOUNDED))
    }

    /// How far a buffer at `start` surely reaches, if its size is large enough. In a frame, a run
    /// of constants may go on into the next variable. A store to only a part of what is `loaded`
    /// is to no variable of its own. `is_named` says which addresses the function takes.
    pub fn sure_room_at(
        &self,
        start: Location,
        loaded: &Span,
        is_named: &dyn Fn(Location) -> bool,
    ) -> u64 {
        let is_part = |at: Location, stored: &Stored| {
            let size =
                if stored.bond == Bond::None { stored.size } else { stored.variable_size.max(1) };
            u64::from(size) < loaded.size.min(4)
                && loaded.covers(&Span { at, size: size.into(), ..*loaded })
        };
        let later = self.stores.range(start..=Location { offset: i64::MAX, ..start });
        let mut stored = later.filter(|&(&at, stored)| {
            let is_bound =
                stored.bond == Bond::Vector || stored.bond == Bond::Pair && !is_named(at);
            self.frames.contains(&at.base) && at != start && !is_bound && !is_part(at, stored)
        });
        let before_stores = stored.next().map(|(at, _)| at.offset.abs_diff(start.offset));
        self.room_at(start, &is_part).min(before_stores.unwrap_or(u64::MAX))
    }

    /// Whether `address` lies in what was taken from the stack by a run-time amount.
    pub(super) fn is_allocated(&self, terms: &Terms, address: Value) -> bool {
        if self.frames.len() == 1 {
            return false;
        }
        let base = terms.locate(address).base;
        match terms.term(base) {
            Term::Binary(BinaryOp::And, 8, unaligned, mask)
                if terms.as_constant(mask).is_some() =>
            {
                self.is_allocated(terms, unaligned)
            }
            Term::Sum { .. } => self.frames.contains(&base),
            _ => false,
        }
    }

    pub fn is_frame(&self, base: Value) -> bool {
        self.frames.contains(&base)
    }

    /// The size of the variable that is stored at `start`, or else one byte.
    pub(super) fn first_element(&self, start: Location) -> u64 {
        self.stores.get(&start).map_or(1, |it| it.variable_size.max(1).into())
    }

    pub fn is_stored(&self, at: Location) -> bool {
        self.stores.contains_key(&at)
    }

    /// Whether `span` is a variable of its own, and no part of a buffer at `start`.
    pub fn is_variable(&self, span: &Span, start: Location) -> bool {
        let is_scalar = |stored: &Stored| u64::from(stored.variable_size) >= span.size.max(4);
        let is_past_another = || {
            start < span.at
                && self
                    .passed
                    .range(start..=span.at)
                    .any(|(&at, &may_be_interior)| at != start && !may_be_interior)
        };
        span.at.base != start.base
            || self.stores.get(&span.at).is_some_and(is_scalar)
            || is_past_another()
    }

    /// What a callee may write of a buffer. One on the stack whose size is known only at run time
    /// is taken to stop short of the next variable. What is only ever set to a constant may be a field.
    pub fn buffer_span(&self, terms: &Terms, address: Value, size: Option<Value>) -> Span {
        let span = Span::new(terms, address, Span::UNBOUNDED);
        match size.and_then(|size| terms.as_constant(size)) {
            Some(size) => Span { size: size.min(Span::UNBOUNDED), ..span },
            None if self.frames.contains(&span.at.base) => {
                self.has_measured.set(true);
                Span { size: self.room_at(span.at, &|_, it| it.variable_size == 0), ..span }
            }
            None => span,
        }
    }

    fn are_in_two_frames(&self, terms: &Terms, a: Value, b: Value) -> bool {
        let is_taken = |base: Value| {
            let parts = terms.linear(base).1;
            let is_within = |&frame: &Value| {
                self.is_allocated(terms, frame)
                    && terms.linear(frame).1.iter().all(|it| parts.contains(it))
            };
            self.frames.iter().any(is_within)
                || parts.iter().any(|it| it.1 == 1 && self.is_allocated(terms, it.0))
        };
        let are_apart = |fixed, other| index_in_frame(terms, fixed).is_some() && is_taken(other);
        self.frames.len() > 1
            && (self.frames.contains(&a) && self.frames.contains(&b)
                || are_apart(a, b)
                || are_apart(b, a))
    }

    /// The buffer on the stack that a measured call writes, if `address` is an index from its start
    /// or its end, and so lies in it.
    pub fn array_at(&self, terms: &Terms, address: Value) -> Option<Span> {
        // The slot just above what `alloca` took is that far from its start, but is a variable.
        let is_slot = || self.is_frame(terms.locate(address).base);
        let is_indexed = |&&(start, size): &&(Value, Option<Value>)| {
            let index = terms.minus(address, start);
            let (constant, parts) = terms.linear(index);
            let from_end = size.and_then(|size| terms.as_constant(terms.minus(index, size)));
            (constant == 0 || from_end.is_some_and(|back| (back as i64) < 0))
                && !parts.is_empty()
                && parts.iter().all(|it| !terms.roots(it.0).has(Roots::STACK))
        };
        self.array_from(terms, self.arrays.iter().filter(|_| !is_slot()).find(is_indexed)?.0)
    }

    pub fn array_from(&self, terms: &Terms, start: Value) -> Option<Span> {
        let &(_, size) = self.arrays.iter().find(|it| it.0 == start)?;
        Some(self.buffer_span(terms, start, size))
    }

    #[inline]
    pub fn may_overlap(&self, terms: &Terms, a: &Span, b: &Span, escaped: Escaped) -> bool {
        if a.at.base == b.at.base { a.meets(b, 0) } else { self.may_alias(terms, a, b, escaped) }
    }

    /// For spans with different bases.
    fn may_alias(&self, terms: &Terms, a: &Span, b: &Span, escaped: Escaped) -> bool {
        let is_possible = match (a.is_on_stack(), b.is_on_stack()) {
            (true, true) => !self.are_in_two_frames(terms, a.at.base, b.at.base),
            (true, false) => b.roots.is_wild() && escaped.exposes(terms, a),
            (false, true) => a.roots.is_wild() && escaped.exposes(terms, b),
            (false, false) => a.roots.is_wild() || b.roots.is_wild() || a.roots.is_related(b.roots),
        };
        // One may be the other's base plus a small index.
        let is_clear_of = |indexed: &Span, fixed: &Span| {
            if !terms.may_differ_little(indexed.at.base, fixed.at.base) {
                return false;
            }
            let index = terms.properties(terms.minus(indexed.at.base, fixed.at.base)).max();
            index < Span::UNBOUNDED && !indexed.meets(fixed, index)
        };
        is_possible && !is_clear_of(a, b) && !is_clear_of(b, a)
    }
}
