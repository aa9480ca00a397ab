//! The values that are known at one point. There are seldom more than a few.

use smallvec::SmallVec;

use crate::flow::Recipe;
use crate::image::Image;
use crate::machine::{Action, FlowKind, Register};

/// Keeps a step cheap however many pages a function spills.
const MAX_KNOWN: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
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
pub(super) enum Constant {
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

#[derive(Debug, Default)]
pub(super) struct State {
    known: SmallVec<[(Storage, Constant); 4]>,
    /// A bit for each register that may be in `known`, or be the base of a slot that is.
    registers: u32,
}

impl Clone for State {
    /// One copy of memory, where the derived one would push each value.
    #[inline]
    fn clone(&self) -> State {
        State { known: SmallVec::from_slice(&self.known), registers: self.registers }
    }
}

impl State {
    #[inline]
    pub fn get(&self, place: Storage) -> Option<Constant> {
        self.known.iter().find(|(known, _)| *known == place).map(|&(_, value)| value)
    }

    #[inline]
    pub fn register(&self, register: Register) -> Option<Constant> {
        (self.registers & 1 << register != 0).then(|| self.get(Storage::Register(register)))?
    }

    #[inline]
    pub fn knows_any(&self, registers: u32) -> bool {
        self.registers & registers != 0
    }

    pub fn in_registers(&self, mask: u32) -> impl Iterator<Item = Constant> {
        let is_wanted = move |place| matches!(place, Storage::Register(n) if mask & 1 << n != 0);
        self.known.iter().filter(move |(place, _)| is_wanted(*place)).map(|&(_, value)| value)
    }

    pub fn bound(&self) -> Option<u64> {
        match self.get(Storage::Bound)? {
            Constant::Number(bound) => bound.try_into().ok(),
            _ => None,
        }
    }

    pub fn set(&mut self, place: Storage, value: Constant) {
        self.forget(place);
        if let Storage::Register(register) | Storage::Slot(register, _) = place {
            self.registers |= 1 << register;
        }
        if self.known.len() < MAX_KNOWN || !matches!(place, Storage::Slot(..)) {
            self.known.push((place, value));
        }
    }

    pub fn forget(&mut self, place: Storage) {
        if let Some(at) = self.known.iter().position(|(known, _)| *known == place) {
            self.known.swap_remove(at);
        }
    }

    #[inline]
    pub fn forget_registers(&mut self, mask: u32) {
        if self.knows_any(mask) {
            self.retain(|place, _| !matches!(place, Storage::Register(n) if mask & 1 << n != 0));
        }
    }

    /// As [`State::forget_registers`], but pages stay.
    pub fn forget_all_but_pages(&mut self, mask: u32) {
        if self.knows_any(mask) {
            self.retain(|place, value| {
                matches!(value, Constant::Page { .. })
                    || !matches!(place, Storage::Register(n) if mask & 1 << n != 0)
            });
        }
    }

    fn retain(&mut self, mut keeps: impl FnMut(Storage, &Constant) -> bool) {
        self.registers = 0;
        for at in (0..self.known.len()).rev() {
            let (place, ref value) = self.known[at];
            if !keeps(place, value) {
                self.known.swap_remove(at);
            } else if let Storage::Register(register) | Storage::Slot(register, _) = place {
                self.registers |= 1 << register;
            }
        }
    }

    /// A bound lasts from its branch to the next call or conditional branch.
    pub fn pass_branch(&mut self, action: Action, flow: FlowKind) {
        if flow == FlowKind::Jump && !matches!(action, Action::Through(_)) {
            return;
        }
        let compared = self.get(Storage::Compared);
        self.retain(|place, _| !matches!(place, Storage::Bound | Storage::Compared));
        if let (Action::Bound(more), Some(Constant::Number(number))) = (action, compared) {
            self.set(Storage::Bound, Constant::Number(number + i64::from(more)));
        }
    }

    /// Adds the pages that `other` holds in places where this holds nothing.
    pub fn adopt_pages(&mut self, other: &State) {
        for &(place, value) in &other.known {
            if matches!(value, Constant::Page { .. }) && self.get(place).is_none() {
                self.set(place, value);
            }
        }
    }

    /// Takes the entry of a table from `other` where this holds one of that table's cases, as the
    /// default of a computed `goto` is. Says whether it did.
    pub fn absorb_cases(&mut self, other: &State, image: &Image<'_>) -> bool {
        const MOST_CASES: usize = 256;
        let mut has_changed = false;
        for (place, value) in &mut self.known {
            if let (Constant::Address(case), Some(Constant::Entry(table))) =
                (*value, other.get(*place))
                && table.targets(image).take(MOST_CASES).any(|target| target == case)
            {
                (*value, has_changed) = (Constant::Entry(table), true);
            }
        }
        has_changed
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
            (
                Constant::Page { page, origin },
                Some(Constant::Page { page: same, origin: merged }),
            )
            | (
                Constant::Offset { variable: page, origin },
                Some(Constant::Offset { variable: same, origin: merged }),
            ) if page == same => {
                same_pages.extend((origin != merged).then_some((origin, merged)));
                true
            }
            (Constant::Page { .. }, _) => true,
            (Constant::Offset { .. }, _) => is_doubtful,
            (Constant::Thread(_), None) => is_doubtful,
            (value, other) => Some(value) == other,
        });
        self.known.len() < before
    }
}
