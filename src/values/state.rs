//! What every register, and some of memory, holds at one point.

use super::layout::{Escaped, Span};
use super::term::{Cell, Location, Term, Terms, Value};
use crate::ir::Reg;
use crate::isa::{Abi, ReturnAddress};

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
    pub registers: Box<[Value; Reg::COUNT]>,
    /// By location. None overlaps another with the same base.
    pub slots: Vec<Slot>,
    pub escaped: Escaped,
}

impl State {
    /// Keeps the cost of a step constant. What does not fit is only unknown.
    const MAX_SLOTS: usize = 256;

    pub fn at_entry(terms: &Terms, abi: &Abi) -> State {
        let mut registers = Box::new([Value::GARBAGE; Reg::COUNT]);
        for reg in Reg::all().filter(|reg| reg.is_general()).chain(abi.preserved.iter().copied()) {
            registers[reg.index()] = terms.entry(reg);
        }
        let mut state = State { registers, slots: Vec::new(), escaped: Escaped::NOTHING };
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
        self.registers[reg.index()]
    }

    pub fn set(&mut self, reg: Reg, value: Value) {
        self.registers[reg.index()] = value;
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
    pub fn forget(&mut self, terms: &Terms, is_lost: impl Fn(&Slot) -> bool) {
        let escaped = &mut self.escaped;
        self.slots.retain(|slot| {
            let is_lost = is_lost(slot);
            if is_lost && !slot.is_saved {
                escaped.add(terms, slot.value);
            }
            !is_lost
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
