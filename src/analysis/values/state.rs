//! What every register, and some of memory, holds at one point.

use super::doubt::{Doubt, Doubts};
use super::layout::{Escaped, Span};
use super::term::{Cell, Location, Term, Terms, Value};
use crate::machine::ir::{Reg, RegSet};
use crate::machine::{Abi, ReturnAddress};

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub span: Span,
    pub value: Value,
    /// A return address or a saved register. No pointer of a sound program reaches it, so only a
    /// write to its exact place changes it.
    pub is_saved: bool,
    pub doubt: Doubt,
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// By index, up to about the last that has been set. Most code leaves most vector words alone.
    registers: Vec<Value>,
    /// The registers that hold anything but garbage.
    known: RegSet,
    /// By location. None overlaps another with the same base.
    pub slots: Vec<Slot>,
    pub escaped: Escaped,
    pub doubts: Doubts,
}

impl Clone for State {
    fn clone(&self) -> State {
        let mut copy = State::default();
        copy.clone_from(self);
        copy
    }

    /// With room for a few more slots, which most blocks add.
    fn clone_from(&mut self, other: &State) {
        self.registers.clone_from(&other.registers);
        self.slots.clear();
        self.slots.reserve(other.slots.len() + 8);
        self.slots.extend_from_slice(&other.slots);
        (self.known, self.escaped, self.doubts) = (other.known, other.escaped, other.doubts);
    }
}

impl State {
    /// Keeps the cost of a step constant. What does not fit is only unknown.
    const MAX_SLOTS: usize = 256;

    pub fn at_entry(terms: &Terms, abi: &Abi) -> State {
        let mut state = State::default();
        for reg in
            Reg::all().take_while(|reg| reg.is_general()).chain(abi.preserved.iter().copied())
        {
            state.set(reg, terms.entry(reg));
        }
        let value = terms.name(Term::ReturnAddress);
        match abi.return_address {
            ReturnAddress::InRegister(reg) => state.set(reg, value),
            ReturnAddress::OnStack => {
                let span = Span::new(terms, state.get(abi.stack_pointer), 8);
                state.remember(terms, Slot { span, value, is_saved: true, doubt: Doubt::None });
            }
        }
        state
    }

    #[inline]
    pub fn get(&self, reg: Reg) -> Value {
        self.registers.get(reg.index()).copied().unwrap_or(Value::GARBAGE)
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, value: Value) {
        if reg.index() >= self.registers.len() {
            self.registers.resize((reg.index() + 1).next_multiple_of(32), Value::GARBAGE);
        }
        self.registers[reg.index()] = value;
        if value == Value::GARBAGE { self.known.remove(reg) } else { self.known.insert(reg) }
    }

    #[inline]
    pub fn known(&self) -> RegSet {
        self.known
    }

    /// Adds to `differing` the registers in which `other` holds something else.
    pub fn add_differences(&self, other: &State, differing: &mut RegSet) {
        let mut known = self.known;
        known.add_all(&other.known);
        for reg in known.iter() {
            if self.get(reg) != other.get(reg) {
                differing.insert(reg);
            }
        }
    }

    pub fn slot_at(&self, at: Location) -> Option<&Slot> {
        let found = self.slots.binary_search_by_key(&at, |slot| slot.span.at);
        found.ok().map(|index| &self.slots[index])
    }

    /// What `cell` holds, if it is a register or a slot of `size` bytes.
    pub fn held_in(&self, cell: Cell, size: u64) -> Option<Value> {
        match cell {
            Cell::Reg(reg) => Some(self.get(reg)),
            Cell::Memory(at) => self.slot_at(at).filter(|s| s.span.size == size).map(|s| s.value),
        }
    }

    /// The one slot that holds all of `span`.
    pub fn covering(&self, span: &Span) -> Option<&Slot> {
        let after = self.slots.partition_point(|slot| slot.span.at <= span.at);
        self.slots[..after].last().filter(|slot| slot.span.covers(span))
    }

    /// Notes that code out of sight has run, or may have.
    pub fn age_slots(&mut self) {
        self.slots.iter_mut().for_each(|it| it.doubt = it.doubt.max(Doubt::Lent));
    }

    /// Adds a slot, which must overlap no other.
    pub fn remember(&mut self, terms: &Terms, slot: Slot) {
        if self.slots.len() >= Self::MAX_SLOTS && !slot.is_saved {
            return self.escaped.add(terms, slot.value);
        }
        let index = self.slots.partition_point(|other| other.span.at < slot.span.at);
        self.slots.insert(index, slot);
    }

    /// Drops slots that may still hold their values. A stack address that is lost track of this
    /// way may turn up in any later load, so it has escaped.
    #[inline]
    pub fn forget(&mut self, terms: &Terms, mut is_lost: impl FnMut(&Slot) -> bool) {
        let mut kept = 0;
        for index in 0..self.slots.len() {
            let slot = &self.slots[index];
            if !is_lost(slot) {
                if kept < index {
                    self.slots[kept] = *slot;
                }
                kept += 1;
            } else if !slot.is_saved {
                self.escaped.add(terms, slot.value);
            }
        }
        self.slots.truncate(kept);
    }

    /// Forgets the slots that `other` lacks.
    pub fn keep_shared(&mut self, terms: &Terms, other: &State) {
        let mut others = &other.slots[..];
        self.forget(terms, |Slot { span, .. }| {
            while let [first, rest @ ..] = others {
                if first.span.at == span.at {
                    others = rest;
                    return first.span.size != span.size;
                } else if first.span.at > span.at {
                    break;
                }
                others = rest;
            }
            true
        });
    }

    /// Drops what a callee, a signal handler or another thread could change, bar the `spared` values.
    pub fn forget_exposed(&mut self, terms: &Terms, spared: &[Value]) {
        loop {
            let before = self.escaped;
            self.forget(terms, |slot| {
                !slot.is_saved && before.exposes(terms, &slot.span) && !spared.contains(&slot.value)
            });
            if self.escaped == before {
                return;
            }
        }
    }
}
