//! The functions that data leads to: as the program starts, and by what its code stores there.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::deposits::Deposit;
use super::{Program, pieces};
use crate::base::order::distinct;

/// How many words of a table are looked at, if a symbol gives its size and if none does.
const MOST_WORDS: u64 = 4096;
const MOST_NAMELESS_WORDS: u64 = 32;
/// How many tables are followed from one address, nearest first, and how many from one of distances.
const MOST_TABLES: usize = 256;
const MOST_DISTANCES: usize = 64;
/// How far before its table an indexed address is taken to lie: at most, and if it may as well be
/// that of a field of the table that it is in.
const FARTHEST: u64 = 256;
const NEAREST: u64 = 32;

impl Program<'_> {
    fn is_function(&self, address: u64) -> bool {
        self.image.is_import(address)
            || self.image.ifunc_resolver(address).is_some()
            || self.image.range_from(address).is_some()
    }

    /// The function at `address`, or those that the data there leads to, as an object does by its
    /// vtable.
    pub(super) fn functions_at(&self, address: u64) -> Arc<[u64]> {
        self.pointed_to.get_or(address, || self.follow(address, true).into())
    }

    /// Whether a function is there, or data that leads to one as the program starts.
    pub(super) fn leads_to_code(&self, address: u64) -> bool {
        self.code_leads.get_or(address, || !self.follow(address, false).is_empty())
    }

    fn follow(&self, address: u64, with_stores: bool) -> Vec<u64> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::from_iter([address]));
        let (mut pending, mut tables) = (VecDeque::from([address]), 0);
        while let Some(next) = pending.pop_front() {
            if self.is_function(next) {
                found.push(next);
                continue;
            }
            let pointers = (tables < MOST_TABLES).then(|| self.pointers_at(next, with_stores));
            let leads =
                pointers.map(|it| Vec::from_iter(it.into_iter().chain(self.distances_at(next))));
            tables += usize::from(leads.as_ref().is_some_and(|it| !it.is_empty()));
            pending.extend(leads.into_iter().flatten().filter(|&it| seen.insert(it)));
        }
        distinct(found)
    }

    /// The tables that an index may lead to from `address`. A compiler takes the constant part of
    /// the index, as in `table[i - 1]`, off the table's address.
    pub(super) fn tables_around(&self, address: u64) -> impl Iterator<Item = u64> {
        let image = self.image;
        let start_of = move |at: u64| image.symbol_start(at);
        let own = start_of(address);
        let ahead = (1..=FARTHEST / 8).map(move |words| (address & !7).saturating_add(8 * words));
        let mut others = ahead.filter(move |&at| {
            image.may_hold_pointers(at) && image.code_at(at).is_none() && start_of(at) == Some(at)
        });
        let is_meant = |&next: &u64| match own {
            // A table has several elements, so its fields all start in its first half.
            Some(start) if start < address => next - address <= NEAREST.max(address - start),
            Some(_) => next - address == 8,
            None => next - address <= NEAREST || image.pointer_at(address).is_none(),
        };
        let next = others.next().filter(is_meant);
        let near = others.take_while(move |&it| next.is_some() && it - address <= NEAREST);
        [own.unwrap_or(address)].into_iter().chain(next).chain(near)
    }

    /// The constants that a table of distances leads to. clang makes one of a table of pointers in
    /// position-independent code.
    fn distances_at(&self, table: u64) -> impl Iterator<Item = u64> {
        let image = self.image;
        let is_apart = move |at: u64| {
            let start_of = |at: u64| image.section_at(at).map(|it| it.1.start);
            at.is_multiple_of(8)
                && image.may_hold_fixed_pointers(at)
                && start_of(at) != start_of(table)
        };
        let most = if image.is_position_dependent() { 0 } else { MOST_DISTANCES };
        pieces::distances(image, table).take(most).take_while(move |&it| is_apart(it))
    }

    /// What the word at `slot` may point to.
    pub(super) fn pointers_in(&self, slot: u64) -> impl Iterator<Item = u64> {
        self.first_pointer(slot).into_iter().chain(self.stored_in(slot))
    }

    /// For a thread-local variable, it is what each thread starts with.
    fn first_pointer(&self, slot: u64) -> Option<u64> {
        let (place, bytes) = self.image.initialiser(slot);
        self.image.pointer_at(place).filter(|_| place == slot || !bytes.is_empty())
    }

    /// The pointers in the variable or table that holds `address`. From a field, a callee can find the whole.
    fn pointers_at(&self, address: u64, with_stores: bool) -> Vec<u64> {
        let image = self.image;
        let is_thread_local = image.is_thread_local(address);
        if !image.may_hold_pointers(address) && !is_thread_local {
            return Vec::new();
        }
        let start_of = |at: u64| image.symbol_start(at);
        let start = start_of(address);
        let address = start.filter(|it| address - it < 4 * MOST_WORDS).unwrap_or(address);
        if start.is_none() && !address.is_multiple_of(8) {
            return Vec::new();
        }
        let end = address + image.initialiser(address).1.len() as u64;
        let most = if start.is_some() { MOST_WORDS } else { MOST_NAMELESS_WORDS };
        let words = (address..end.min(address + 8 * most)).step_by(8);
        let packed = |at: u64| {
            let (slot, pointer) = image.packed_pointer(image.initialiser(at).0, true)?;
            (start_of(at + slot) == start).then_some(pointer)
        };
        let words = words.take_while(|&at| start_of(at) == start);
        let pointers = words.filter_map(|at| self.first_pointer(at).or_else(|| packed(at)));
        // A nameless table of functions ends where other data starts, but an object starts with its
        // vtable. One of objects ends at the first word that leads to none.
        let leads_to_object = |&at: &u64| {
            self.first_pointer(at)
                .is_some_and(|it| image.code_at(it).is_none() && !image.is_import(it))
        };
        let objects = (address..end).step_by(8).take(most as usize).take_while(leads_to_object);
        let objects = if start.is_some() { 0 } else { objects.count().max(1) };
        let is_own = |&(index, pointer): &(usize, u64)| {
            start.is_some() || index < objects || self.is_function(pointer)
        };
        let stores = if with_stores { self.stores_from(address) } else { &[] };
        let is_inside = |slot: u64| start_of(slot) == start && slot - address < 8 * most;
        let stored = stores.iter().take_while(|it| is_inside(it.slot)).map(|it| it.callback);
        pointers.enumerate().take_while(is_own).map(|(_, pointer)| pointer).chain(stored).collect()
    }

    fn stored_in(&self, slot: u64) -> impl Iterator<Item = u64> {
        let start = self.image.symbol_start(slot).unwrap_or(slot);
        let earlier = self.stores_from(start).iter().take_while(move |it| it.slot <= slot);
        earlier.filter(move |it| it.slot == slot || it.is_indexed).map(|it| it.callback)
    }

    /// If `variable` is one: from there on, each word that code sets to a way to a function, and to what.
    fn stores_from(&self, variable: u64) -> &[Deposit] {
        let image = self.image;
        if !image.may_hold_pointers(variable) || image.may_hold_fixed_pointers(variable) {
            return &[];
        }
        let all = self.deposits.get_or_init(|| self.find_deposits());
        &all[all.partition_point(|it| it.slot < variable)..]
    }
}
