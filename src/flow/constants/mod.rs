//! Constant propagation for the few values that give things their names: the page from an `adrp`,
//! a callee kept in a register, a jump table, a system call's number and the thread pointer.

mod state;
mod step;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::tables::Dispatch;
use super::{Body, Item};
use crate::base::arch::Arch;
use crate::base::order::Order;
use crate::image::{FileKind, Image};
use crate::machine::{FlowKind, Kind, Target};
use state::State;
use step::{Needs, Seen, Stepper};

/// What an instruction refers to, by way of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Referent {
    /// It takes the page of this address, or the offset of this thread-local variable.
    PageOf(u64),
    /// It adds the low bits of this address to its page.
    LowBitsOf(u64),
    /// It calls or jumps to this address.
    Callee(u64),
    /// It calls or jumps to the address stored here.
    CalleeIn(u64),
    TrapNumber(u64),
    /// It names this offset from the thread pointer.
    ThreadLocal(i64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Care {
    /// For a listing's text, which stored listings pin.
    Quick,
    /// For its loops: only code that is reached, and with the rules for rarer tables.
    Thorough,
}

pub(super) fn propagate(
    body: &Body,
    image: &Image<'_>,
    care: Care,
) -> (Vec<(u32, Referent)>, Vec<Dispatch>) {
    let has_thread_offsets = image.kind() == FileKind::Executable;
    let mut needs = Needs::default();
    for item in &body.items {
        // All that matters leaves or names an address, but for an executable's thread pointer.
        let may_matter = (item.flow != FlowKind::Branch)
            & ((item.flow != FlowKind::Next) | item.target.is_some() | has_thread_offsets);
        if may_matter && item.kind != Kind::Data {
            needs.add(image, item, item.meaning());
        }
    }
    if needs == Needs::default() {
        return Default::default();
    }
    let blocks = Blocks::new(body);
    let (seen, pages_at_calls, pages_at_gotos) = Default::default();
    let mut solver = Solver {
        stepper: Stepper { body, image, needs, care, seen, pages_at_calls, pages_at_gotos },
        entries: vec![None; blocks.count()],
        last_seen: vec![0..0; blocks.count()],
        blocks,
        queue: BinaryHeap::new(),
        doubtful: BinaryHeap::new(),
        same_pages: Vec::new(),
    };
    solver.enter(0, &State::default(), false);
    solver.settle(false);
    // A table's cases are among the unreached blocks, and guessing at them may lose the table.
    let mut dispatches: Vec<Dispatch> = solver.dispatches().collect();
    if care == Care::Quick {
        solver.guess_unreached();
        dispatches.extend(solver.dispatches());
    }
    dispatches.order_by_key(|dispatch| dispatch.jump);
    dispatches.dedup_by_key(|dispatch| dispatch.jump);
    (solver.referents(), dispatches)
}

/// For a Cortex-A53 erratum, linkers turn an `adrp` at the end of a page into an `adr`.
pub(crate) fn is_page_in_disguise(arch: Arch, item: &Item) -> bool {
    item.address % 4096 >= 4088
        && Target::of(arch).builds_addresses_by_page
        && item.flow == FlowKind::Next
        && item.target.is_some_and(|target| target % 4096 == 0)
}

struct Solver<'a> {
    stepper: Stepper<'a>,
    blocks: Blocks,
    entries: Vec<Option<State>>,
    /// What was seen on the last visit to each block, when its state had settled.
    last_seen: Vec<Range<usize>>,
    queue: BinaryHeap<Reverse<u32>>,
    /// Blocks that end in a call, which may not return. What follows them waits for better news.
    doubtful: BinaryHeap<Reverse<u32>>,
    same_pages: Vec<(u32, u32)>,
}

impl Solver<'_> {
    /// They are the targets of a computed `goto`, or else landing pads, which are entered from calls.
    fn guess_unreached(&mut self) {
        for block in 0..self.entries.len() {
            let items = &self.stepper.body.items[self.blocks.items(block)];
            if self.entries[block].is_none()
                && items.iter().any(|item| item.kind == Kind::Instruction)
            {
                let pages =
                    self.stepper.pages_at_gotos.as_ref().unwrap_or(&self.stepper.pages_at_calls);
                self.enter(block as u32, &pages.clone(), true);
                self.settle(true);
            }
        }
    }

    fn settle(&mut self, is_guess: bool) {
        loop {
            while let Some(Reverse(block)) = self.queue.pop() {
                if self.queue.peek() == Some(&Reverse(block)) {
                    continue;
                }
                let last = self.blocks.items(block as usize).end - 1;
                if self.stepper.body.items[last].flow == FlowKind::Call {
                    self.doubtful.push(Reverse(block));
                } else {
                    self.leave(block as usize, is_guess);
                }
            }
            let Some(Reverse(block)) = self.doubtful.pop() else { return };
            self.leave(block as usize, true);
        }
    }

    fn leave(&mut self, block: usize, is_doubtful: bool) {
        let mut state = self.entries[block].clone().unwrap_or_default();
        let first = self.stepper.seen.len();
        self.blocks.items(block).for_each(|index| self.stepper.step(index, &mut state));
        self.last_seen[block] = first..self.stepper.seen.len();
        for at in 0..self.blocks.successors.of(block).len() {
            self.enter(self.blocks.successors.of(block)[at] as u32, &state, is_doubtful);
        }
    }

    fn enter(&mut self, block: u32, state: &State, is_doubtful: bool) {
        let has_changed = match &mut self.entries[block as usize] {
            Some(entry) if self.stepper.care == Care::Thorough => {
                let (image, mut state) = (self.stepper.image, state.clone());
                state.absorb_cases(entry, image);
                entry.absorb_cases(&state, image)
                    | entry.meet(&state, is_doubtful, &mut self.same_pages)
            }
            Some(entry) => entry.meet(state, is_doubtful, &mut self.same_pages),
            entry => {
                *entry = Some(state.clone());
                true
            }
        };
        if has_changed {
            self.queue.push(Reverse(block));
        }
    }

    fn seen(&self) -> impl Iterator<Item = &Seen> {
        self.last_seen.iter().flat_map(|range| &self.stepper.seen[range.clone()])
    }

    fn dispatches(&self) -> impl Iterator<Item = Dispatch> {
        self.seen().filter_map(|seen| match seen {
            Seen::Dispatch(dispatch) => Some(*dispatch),
            _ => None,
        })
    }

    fn referents(&self) -> Vec<(u32, Referent)> {
        let mut referents = Vec::new();
        // The first address made from each `adrp`.
        let mut page_uses = FxHashMap::default();
        for seen in self.seen() {
            match *seen {
                Seen::Referent(index, referent) => referents.push((index, referent)),
                Seen::PageUse { origin, address } => {
                    page_uses.entry(origin).or_insert(address);
                }
                Seen::Dispatch(_) => {}
            }
        }
        for &(kept, merged) in self.same_pages.iter().rev().chain(&self.same_pages) {
            for (from, to) in [(kept, merged), (merged, kept)] {
                if let Some(&address) = page_uses.get(&from) {
                    page_uses.entry(to).or_insert(address);
                }
            }
        }
        referents.extend(page_uses.into_iter().map(|(adrp, used)| (adrp, Referent::PageOf(used))));
        referents.order_by_key(|&(index, _)| index);
        referents
    }
}
