//! Which values may not be what they are taken for.
//!
//! A load is taken to give what was last stored or loaded there, and what only a linker can place
//! is given an address. But a compiler tests such a value just because it cannot know it. So that
//! test must not rule a path out.

use super::predicate::Predicate;
use crate::machine::ir::{Reg, RegSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    #[default]
    None,
    /// From an address that is made up.
    Unplaced,
    /// From a slot that others can reach, or that was kept over a call in a frame with some address
    /// taken. Machine code does not say which slots belong with that address.
    Lent,
    /// Loaded again from outside the stack. If it is atomic or volatile, a thread or a device may
    /// have written it.
    Shared,
}

impl Doubt {
    const ALL: [Doubt; 4] = [Doubt::None, Doubt::Unplaced, Doubt::Lent, Doubt::Shared];

    /// Whether `test` of such a value may go either way, whatever is known.
    pub fn unsettles(self, test: Predicate) -> bool {
        match self {
            Doubt::None => false,
            // Most such slots are spills, and a compiler tests no spill whose answer it knows.
            Doubt::Unplaced | Doubt::Lent => matches!(test, Predicate::Always(_)),
            Doubt::Shared => true,
        }
    }
}

/// For each doubt but the first, the registers that have at least that one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Doubts([RegSet; Doubt::ALL.len() - 1]);

impl Doubts {
    #[inline]
    pub fn get(&self, reg: Reg) -> Doubt {
        Doubt::ALL[self.0.iter().take_while(|it| it.contains(reg)).count()]
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, doubt: Doubt) {
        if doubt != self.get(reg) {
            let (held, others) = self.0.split_at_mut(doubt as usize);
            held.iter_mut().for_each(|it| it.insert(reg));
            others.iter_mut().for_each(|it| it.remove(reg));
        }
    }

    pub fn add_all(&mut self, other: &Doubts) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| own.add_all(other));
    }
}
