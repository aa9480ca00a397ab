//! The encodings that a thread has seen lately.
//!
//! Each has two places that it can be in, and a newcomer takes that of the one used less recently.
//! So memory is bounded, and common encodings stay.

use std::mem::offset_of;
use std::rc::Rc;

use super::decoder::Encoding;
use super::instruction::Form;
use crate::base::parallel;
use crate::base::prefetch::prefetch;

/// Over all threads.
const MOST_ENCODINGS: usize = 1 << 17;
const FIRST_PAIRS: usize = 1 << 9;

pub(super) struct Cache {
    /// A power of two of them, each with the more recent first.
    pairs: Vec<[Slot; 2]>,
    /// How far a hash is shifted to pick a pair.
    shift: u32,
    /// How many forms it has ever taken.
    added: usize,
    /// It grows once it has taken so many for each pair.
    patience: usize,
}

/// The hash tells which of a pair to look at before either form has come from memory.
struct Slot {
    hash: u64,
    form: Option<Rc<Form>>,
}

#[inline(always)]
pub(super) fn hash(key: u128) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    (key as u64 ^ ((key >> 64) as u64).wrapping_mul(ODD).rotate_left(23)).wrapping_mul(ODD)
}

impl Cache {
    pub fn new() -> Cache {
        Cache::of(FIRST_PAIRS)
    }

    fn of(count: usize) -> Cache {
        let pairs = (0..count).map(|_| [const { Slot { hash: 0, form: None } }; 2]).collect();
        Cache { pairs, shift: u64::BITS - count.ilog2(), added: 0, patience: 1 }
    }

    /// For a reader that lifts little, to learn a rare encoding again costs less than the memory
    /// that would keep it.
    pub fn grow_late(&mut self) {
        self.patience = 8;
    }

    #[inline(always)]
    fn pair(&mut self, hash: u64) -> &mut [Slot; 2] {
        &mut self.pairs[(hash >> self.shift) as usize]
    }

    #[inline(always)]
    pub fn get(&mut self, &Encoding { key, hash, .. }: &Encoding) -> Option<Rc<Form>> {
        let pair = self.pair(hash);
        if pair[0].hash != hash {
            if pair[1].hash != hash {
                return None;
            }
            pair.swap(0, 1);
        }
        pair[0].form.as_ref().filter(|form| u128::from_le_bytes(form.bytes) == key).cloned()
    }

    #[inline(always)]
    pub fn prefetch_pair(&self, hash: u64) {
        let pair = self.pairs.as_ptr().wrapping_add((hash >> self.shift) as usize);
        prefetch(pair, size_of::<[Slot; 2]>());
    }

    /// Fetches the form with this hash, or else the one that it would replace. Says which.
    #[inline(always)]
    pub fn prefetch_form(&self, hash: u64) -> bool {
        // An `Rc` keeps its counts just before its value.
        const COUNTS: usize = 2 * size_of::<usize>();
        let pair = &self.pairs[(hash >> self.shift) as usize];
        let slot = &pair[usize::from(pair[0].hash != hash)];
        let form = slot.form.as_ref().map_or((&raw const *pair).cast(), Rc::as_ptr);
        prefetch(form.wrapping_byte_sub(COUNTS), COUNTS + offset_of!(Form, details));
        slot.hash == hash
    }

    pub fn insert(&mut self, hash: u64, form: Rc<Form>) {
        self.added += 1;
        if self.added == self.pairs.len() * self.patience {
            self.grow();
        }
        self.place(Slot { hash, form: Some(form) });
    }

    /// In few steps, as each touches fresh memory.
    fn grow(&mut self) {
        let mut count = 4 * self.pairs.len();
        // Counting the processors takes a while, so a small cache does not ask.
        if count > 4 * FIRST_PAIRS {
            count = count.min(1 << (MOST_ENCODINGS / 2 / parallel::threads()).ilog2());
        }
        if count > self.pairs.len() {
            let Cache { pairs, added, patience, .. } = std::mem::replace(self, Cache::of(count));
            (self.added, self.patience) = (added, patience);
            for [recent, older] in pairs {
                self.place(older);
                self.place(recent);
            }
        }
    }

    #[inline]
    fn place(&mut self, slot: Slot) {
        if slot.form.is_some() {
            let pair = self.pair(slot.hash);
            pair[1] = std::mem::replace(&mut pair[0], slot);
        }
    }
}
