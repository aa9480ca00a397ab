//! The encodings that a thread has seen lately.
//!
//! Each has two places that it can be in, and a newcomer takes that of the one used less recently.
//! So memory is bounded, and common encodings stay.

use std::hint::black_box;
use std::rc::Rc;

use super::instruction::Form;
use crate::base::parallel;

/// Over all threads.
const MOST_ENCODINGS: usize = 1 << 17;
const FIRST_PAIRS: usize = 1 << 9;

pub(super) struct Cache {
    /// A power of two of them, each with the more recent first.
    pairs: Vec<[Slot; 2]>,
    /// Since it last grew.
    added: usize,
}

/// The hash tells which of a pair to look at before either form has come from memory.
struct Slot {
    hash: u64,
    form: Option<Rc<Form>>,
}

#[inline]
fn hash(key: u128) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    (key as u64 ^ ((key >> 64) as u64).wrapping_mul(ODD).rotate_left(23)).wrapping_mul(ODD)
}

fn empty_pairs(count: usize) -> Vec<[Slot; 2]> {
    (0..count).map(|_| [const { Slot { hash: 0, form: None } }; 2]).collect()
}

impl Cache {
    pub fn new() -> Cache {
        Cache { pairs: empty_pairs(FIRST_PAIRS), added: 0 }
    }

    #[inline]
    fn pair(&mut self, hash: u64) -> &mut [Slot; 2] {
        let index = (hash >> (64 - self.pairs.len().trailing_zeros())) as usize;
        &mut self.pairs[index]
    }

    #[inline]
    pub fn get(&mut self, key: u128) -> Option<Rc<Form>> {
        let hash = hash(key);
        let pair = self.pair(hash);
        if pair[0].hash != hash {
            if pair[1].hash != hash {
                return None;
            }
            pair.swap(0, 1);
        }
        pair[0].form.as_ref().filter(|form| u128::from_le_bytes(form.bytes) == key).cloned()
    }

    /// Brings the keys' slots and forms into the processor's cache, with no branch to wait on.
    #[inline]
    pub fn fetch(&mut self, keys: impl Iterator<Item = u128> + Clone) {
        for key in keys.clone() {
            black_box(self.pair(hash(key))[0].hash);
        }
        for key in keys {
            let pair = self.pair(hash(key));
            let slot = &pair[usize::from(pair[0].hash != hash(key))];
            black_box(
                slot.form
                    .as_ref()
                    .map(|form| (Rc::strong_count(form), form.arch, form.text.first_and_last())),
            );
        }
    }

    pub fn insert(&mut self, form: Rc<Form>) {
        self.added += 1;
        if self.added == self.pairs.len() / 2 && self.has_room_to_grow() {
            let grown = empty_pairs(2 * self.pairs.len());
            for [recent, older] in std::mem::replace(&mut self.pairs, grown) {
                self.place(older);
                self.place(recent);
            }
            self.added = 0;
        }
        self.place(Slot { hash: hash(u128::from_le_bytes(form.bytes)), form: Some(form) });
    }

    fn has_room_to_grow(&self) -> bool {
        // Counting the processors takes a while, so a small cache does not ask.
        self.pairs.len() < 8 * FIRST_PAIRS
            || 4 * self.pairs.len() <= MOST_ENCODINGS / parallel::threads()
    }

    fn place(&mut self, slot: Slot) {
        if slot.form.is_some() {
            let pair = self.pair(slot.hash);
            pair[1] = std::mem::replace(&mut pair[0], slot);
        }
    }
}
