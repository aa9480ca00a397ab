//! The values that are known at one point. There are seldom more than a few.

use super::tables::Recipe;
use crate::view::listing::decode::{Action, Flow, Register};

/// Keeps a step cheap however many pages a function spills.
const MAX_KNOWN: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Register(Register),
    /// The stack, at an offset from a register.
    Slot(Register, i32),
    /// The constant in the last comparison.
    Compared,
    /// How many values the last branch lets through.
    Bound,
    /// The block of thread-local variables that the next call returns.
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Number(i64),
    Address(u64),
    /// What offsets are added to: from the `adrp` at index `origin`, or a block of thread-locals.
    Page {
        page: u64,
        origin: u32,
    },
    /// The constant from the item at `origin`, which may be the offset of a thread-local variable.
    Offset {
        variable: u64,
        origin: u32,
    },
    /// Whatever is stored at an address.
    Stored(u64),
    /// Made from some entry of a table.
    Entry(Recipe),
    /// An offset from the thread pointer.
    Thread(i64),
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    known: Vec<(Place, Value)>,
    /// A bit for each register that may be in `known`, or be the base of a slot that is.
    registers: u32,
}

impl State {
    pub fn get(&self, place: Place) -> Option<Value> {
        self.known.iter().find(|(known, _)| *known == place).map(|&(_, value)| value)
    }

    pub fn register(&self, register: Register) -> Option<Value> {
        (self.registers & 1 << register != 0).then(|| self.get(Place::Register(register)))?
    }

    #[inline]
    pub fn knows_any(&self, registers: u32) -> bool {
        self.registers & registers != 0
    }

    pub fn in_registers(&self, mask: u32) -> impl Iterator<Item = Value> {
        let is_wanted = move |place| matches!(place, Place::Register(n) if mask & 1 << n != 0);
        self.known.iter().filter(move |(place, _)| is_wanted(*place)).map(|&(_, value)| value)
    }

    pub fn bound(&self) -> Option<u64> {
        match self.get(Place::Bound)? {
            Value::Number(bound) => bound.try_into().ok(),
            _ => None,
        }
    }

    pub fn set(&mut self, place: Place, value: Value) {
        self.forget(place);
        if let Place::Register(register) | Place::Slot(register, _) = place {
            self.registers |= 1 << register;
        }
        if self.known.len() < MAX_KNOWN || !matches!(place, Place::Slot(..)) {
            self.known.push((place, value));
        }
    }

    pub fn forget(&mut self, place: Place) {
        if let Some(at) = self.known.iter().position(|(known, _)| *known == place) {
            self.known.swap_remove(at);
        }
    }

    #[inline]
    pub fn forget_registers(&mut self, mask: u32) {
        if self.knows_any(mask) {
            self.retain(|place, _| !matches!(place, Place::Register(n) if mask & 1 << n != 0));
        }
    }

    /// As [`State::forget_registers`], but pages stay.
    pub fn forget_all_but_pages(&mut self, mask: u32) {
        if self.knows_any(mask) {
            self.retain(|place, value| {
                matches!(value, Value::Page { .. })
                    || !matches!(place, Place::Register(n) if mask & 1 << n != 0)
            });
        }
    }

    fn retain(&mut self, mut keeps: impl FnMut(Place, &Value) -> bool) {
        self.registers = 0;
        for at in (0..self.known.len()).rev() {
            let (place, ref value) = self.known[at];
            if !keeps(place, value) {
                self.known.swap_remove(at);
            } else if let Place::Register(register) | Place::Slot(register, _) = place {
                self.registers |= 1 << register;
            }
        }
    }

    /// A bound lasts from its branch to the next call or conditional branch.
    pub fn pass_branch(&mut self, action: Action, flow: Flow) {
        if flow == Flow::Jump && !matches!(action, Action::Through(_)) {
            return;
        }
        let compared = self.get(Place::Compared);
        self.retain(|place, _| !matches!(place, Place::Bound | Place::Compared));
        if let (Action::Bound(more), Some(Value::Number(number))) = (action, compared) {
            self.set(Place::Bound, Value::Number(number + i64::from(more)));
        }
    }

    /// Adds the pages that `other` holds in places where this holds nothing.
    pub fn adopt_pages(&mut self, other: &State) {
        for &(place, value) in &other.known {
            if matches!(value, Value::Page { .. }) && self.get(place).is_none() {
                self.set(place, value);
            }
        }
    }

    /// Keeps what `other` agrees with, and says whether anything went. No edge takes a page away,
    /// as code uses one only where every real path brings it. Nor does one that may not exist take
    /// what leads to a thread-local variable. Two `adrp`s that meet are added to `same_pages`.
    pub fn meet(
        &mut self,
        other: &State,
        is_doubtful: bool,
        same_pages: &mut Vec<(u32, u32)>,
    ) -> bool {
        let before = self.known.len();
        self.retain(|place, &value| match (value, other.get(place)) {
            (Value::Page { page, origin }, Some(Value::Page { page: same, origin: merged }))
            | (
                Value::Offset { variable: page, origin },
                Some(Value::Offset { variable: same, origin: merged }),
            ) if page == same => {
                same_pages.extend((origin != merged).then_some((origin, merged)));
                true
            }
            (Value::Page { .. }, _) => true,
            (Value::Offset { .. }, _) => is_doubtful,
            (Value::Thread(_), None) => is_doubtful,
            (value, other) => Some(value) == other,
        });
        self.known.len() < before
    }
}
