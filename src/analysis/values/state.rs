//! What every register, and some of memory, holds at one point.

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
}

#[derive(Clone, Debug)]
pub(super) struct State {
    /// By index, up to the last that has been set. Most code leaves most vector words alone.
    registers: Vec<Value>,
    /// The registers that hold anything but garbage.
    known: RegSet,
    /// By location. None overlaps another with the same base.
    pub slots: Vec<Slot>,
    pub escaped: Escaped,
}

impl State {
    /// Keeps the cost of a step constant. What does not fit is only unknown.
    const MAX_SLOTS: usize = 256;

    pub fn at_entry(terms: &Terms, abi: &Abi) -> State {
        let (registers, known, slots) = Default::default();
        let mut state = State { registers, known, slots, escaped: Escaped::NOTHING };
        for reg in Reg::all().filter(|reg| reg.is_general()).chain(abi.preserved.iter().copied()) {
            state.set(reg, terms.entry(reg));
        }
        let value = terms.name(Term::ReturnAddress);
        match abi.return_address {
            ReturnAddress::InRegister(reg) => state.set(reg, value),
            ReturnAddress::OnStack => {
                let span = Span::new(terms, state.get(abi.stack_pointer), 8);
                state.remember(terms, Slot { span, value, is_saved: true });
            }
        }
        state
    }

    pub fn get(&self, reg: Reg) -> Value {
        self.registers.get(reg.index()).copied().unwrap_or(Value::GARBAGE)
    }

    pub fn set(&mut self, reg: Reg, value: Value) {
        if reg.index() >= self.registers.len() {
            self.registers.resize(reg.index() + 1, Value::GARBAGE);
        }
        self.registers[reg.index()] = value;
        if value == Value::GARBAGE { self.known.remove(reg) } else { self.known.insert(reg) }
    }

    pub fn known(&self) -> RegSet {
        self.known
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

    /// What a load of `span` gives, if one slot holds all of it.
    pub fn recall(&self, terms: &Terms, span: &Span) -> Option<Value> {
        let after = self.slots.partition_point(|slot| slot.span.at <= span.at);
        let slot = self.slots[..after].last().filter(|slot| slot.span.covers(span))?;
        let offset = (span.at.offset - slot.span.at.offset) as u8;
        Some(terms.extract(slot.value, offset, span.size as u8))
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
    pub fn forget(&mut self, terms: &Terms, mut is_lost: impl FnMut(&Slot) -> bool) {
        let escaped = &mut self.escaped;
        self.slots.retain(|slot| {
            let is_lost = is_lost(slot);
            if is_lost && !slot.is_saved {
                escaped.add(terms, slot.value);
            }
            !is_lost
        });
    }

    /// Forgets the slots that `other` lacks.
    pub fn keep_shared(&mut self, terms: &Terms, other: &State) {
        let mut others = other.slots.iter().map(|slot| (slot.span.at, slot.span.size)).peekable();
        self.forget(terms, |slot| {
            while others.next_if(|&(at, _)| at < slot.span.at).is_some() {}
            others.peek() != Some(&(slot.span.at, slot.span.size))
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
