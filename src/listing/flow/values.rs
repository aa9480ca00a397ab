//! Follows the few values that give things their names: the page from an `adrp`, a callee kept in
//! a register, a jump table, a trap's number and the thread pointer.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::state::{Place, State, Value};
use super::tables::{Dispatch, Recipe};
use super::{Body, Item};
use crate::arch::Arch;
use crate::listing::decode::{Action, Decoder, Flow, Kind, Meaning, Memory, Register};

/// What the values tell of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::listing) enum Finding {
    /// It takes the page of this address.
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

pub(super) fn follow(
    body: &Body,
    decoder: &Decoder,
    arch: Arch,
) -> (Vec<(u32, Finding)>, Vec<Dispatch>) {
    let needs_values = |item: &Item| match item.flow {
        Flow::Trap => true,
        Flow::Jump if item.target.is_none() => true,
        _ => item.meaning(decoder).is_some_and(|meaning| {
            matches!(
                meaning.action,
                Action::Page(_) | Action::Through(_) | Action::ThreadPointer(_)
            ) || is_page_in_disguise(arch, item)
        }),
    };
    if !body.items.iter().any(needs_values) {
        return Default::default();
    }
    let graph = Graph::new(body);
    let has_trap = body.items.iter().any(|item| item.flow == Flow::Trap);
    let mut solver = Solver {
        machine: Machine { body, decoder, arch, has_trap, seen: Seen::default() },
        entries: vec![None; graph.block_count()],
        graph,
        queue: BinaryHeap::new(),
        doubtful: BinaryHeap::new(),
        same_pages: Vec::new(),
    };
    solver.solve();
    solver.findings()
}

/// For a Cortex-A53 erratum, linkers turn an `adrp` at the end of a page into an `adr`.
pub(in crate::listing) fn is_page_in_disguise(arch: Arch, item: &Item) -> bool {
    item.address % 4096 >= 4088
        && arch == Arch::Aarch64
        && item.flow == Flow::Next
        && item.target.is_some_and(|target| target % 4096 == 0)
}

struct Solver<'a> {
    machine: Machine<'a>,
    graph: Graph,
    entries: Vec<Option<State>>,
    queue: BinaryHeap<Reverse<u32>>,
    /// Blocks that end in a call, which may not return. What follows them waits for better news.
    doubtful: BinaryHeap<Reverse<u32>>,
    same_pages: Vec<(u32, u32)>,
}

impl Solver<'_> {
    fn solve(&mut self) {
        self.enter(0, &State::default(), false);
        self.settle(false);
        // What is left is mostly landing pads, which are entered from calls.
        for block in 0..self.entries.len() {
            let items = &self.machine.body.items[self.graph.items(block)];
            if self.entries[block].is_none()
                && items.iter().any(|item| item.kind == Kind::Instruction)
            {
                self.enter(block as u32, &self.machine.seen.pages_at_calls.clone(), true);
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
                let last = self.graph.items(block as usize).end - 1;
                if self.machine.body.items[last].flow == Flow::Call {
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
        self.graph.items(block).for_each(|index| self.machine.step(index as u32, &mut state));
        for at in 0..self.graph.successors.of(block).len() {
            self.enter(self.graph.successors.of(block)[at], &state, is_doubtful);
        }
    }

    fn enter(&mut self, block: u32, state: &State, is_doubtful: bool) {
        let has_changed = match &mut self.entries[block as usize] {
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

    fn findings(mut self) -> (Vec<(u32, Finding)>, Vec<Dispatch>) {
        self.machine.seen = Seen { is_final: true, ..Seen::default() };
        for (block, entry) in self.entries.into_iter().enumerate() {
            let mut state = entry.unwrap_or_default();
            self.graph.items(block).for_each(|index| self.machine.step(index as u32, &mut state));
        }
        let Seen { mut findings, dispatches, mut page_uses, .. } = self.machine.seen;
        for &(kept, merged) in self.same_pages.iter().rev().chain(&self.same_pages) {
            for (from, to) in [(kept, merged), (merged, kept)] {
                if let Some(&address) = page_uses.get(&from) {
                    page_uses.entry(to).or_insert(address);
                }
            }
        }
        findings.extend(page_uses.into_iter().map(|(adrp, used)| (adrp, Finding::PageOf(used))));
        findings.sort_unstable_by_key(|&(index, _)| index);
        (findings, dispatches)
    }
}

#[derive(Default)]
struct Seen {
    /// Whether the states have settled, so that what is seen is worth keeping.
    is_final: bool,
    findings: Vec<(u32, Finding)>,
    dispatches: Vec<Dispatch>,
    /// The first address made from each `adrp`.
    page_uses: FxHashMap<u32, u64>,
    pages_at_calls: State,
}

struct Machine<'a> {
    body: &'a Body,
    decoder: &'a Decoder,
    arch: Arch,
    has_trap: bool,
    seen: Seen,
}

impl Machine<'_> {
    fn step(&mut self, index: u32, state: &mut State) {
        let item = &self.body.items[index as usize];
        let Some(meaning) = item.meaning(self.decoder) else { return };
        let loaded = meaning.memory.and_then(|memory| self.access(index, memory, state));
        if self.seen.is_final && item.flow != Flow::Next {
            self.note_transfer(index, meaning, loaded, state);
        }
        let result = self.result(index, meaning, loaded, state);
        let reloaded = self.spill_or_reload(meaning, state);
        state.forget_registers(meaning.writes);
        if item.flow != Flow::Next {
            state.pass_branch(meaning.action, item.flow);
        }
        for (place, value) in [result, reloaded[0], reloaded[1]].into_iter().flatten() {
            state.set(place, value);
        }
        if item.flow == Flow::Call && self.arch == Arch::Aarch64 {
            self.seen.pages_at_calls.adopt_pages(state);
        }
    }

    fn note(&mut self, index: u32, finding: Finding) {
        if self.seen.is_final {
            self.seen.findings.push((index, finding));
        }
    }

    /// `value + offset`, noting what that names.
    fn offset(&mut self, index: u32, value: Value, offset: i32) -> Option<Value> {
        match value {
            Value::Page { page, origin } => {
                let address = page.wrapping_add_signed(offset.into());
                self.note(index, Finding::LowBitsOf(address));
                if self.seen.is_final {
                    self.seen.page_uses.entry(origin).or_insert(address);
                }
                Some(Value::Address(address))
            }
            Value::Address(address) => {
                Some(Value::Address(address.wrapping_add_signed(offset.into())))
            }
            // aarch64 adds the high bits first, which leaves the offset unfinished.
            Value::Thread(high) if offset % 4096 == 0 => {
                Some(Value::Thread(high + i64::from(offset)))
            }
            Value::Thread(high) => {
                self.note(index, Finding::ThreadLocal(high + i64::from(offset)));
                None
            }
            _ => None,
        }
    }

    /// What a load from `memory` would give.
    fn access(&mut self, index: u32, memory: Memory, state: &State) -> Option<Value> {
        let held = |register: Option<Register>| state.register(register?);
        let address = match (memory.base, memory.index) {
            (None, None) => return self.body.items[index as usize].target.map(Value::Stored),
            (Some(_), None) => match self.offset(index, held(memory.base)?, memory.offset)? {
                Value::Address(address) => return Some(Value::Stored(address)),
                _ => return None,
            },
            (None, Some(_)) => 0,
            (Some(_), Some(_)) => match (held(memory.base), held(memory.index)) {
                (Some(Value::Address(address)), _) | (_, Some(Value::Address(address))) => address,
                _ => return None,
            },
        };
        let table = address.wrapping_add_signed(memory.offset.into());
        let unit = Some(memory.size).filter(|size| matches!(size, 1 | 2 | 4 | 8))?;
        Some(Value::Entry(Recipe { table, base: 0, unit, shift: 0, signed: unit == 4 }))
    }

    fn result(
        &mut self,
        index: u32,
        meaning: &Meaning,
        loaded: Option<Value>,
        state: &State,
    ) -> Option<(Place, Value)> {
        let item = &self.body.items[index as usize];
        let page = || Some(Value::Page { page: item.target?, origin: index });
        let (to, value) = match meaning.action {
            Action::Page(to) => (to, page()?),
            Action::Address(to) if is_page_in_disguise(self.arch, item) => (to, page()?),
            Action::Address(to) => (to, Value::Address(item.target?)),
            Action::ThreadPointer(to) => (to, Value::Thread(0)),
            Action::Constant(to, number) if self.has_trap => (to, Value::Number(number.into())),
            Action::Copy { to, from } => (to, state.register(from)?),
            Action::AddConstant { to, from, amount } => {
                (to, self.offset(index, state.register(from)?, amount)?)
            }
            Action::Add { to, left, right, shift, signed } => {
                let (base, entry) = match (state.register(left)?, state.register(right)?) {
                    (Value::Address(base), Value::Entry(entry))
                    | (Value::Entry(entry), Value::Address(base)) => (base, entry),
                    _ => return None,
                };
                (to, Value::Entry(Recipe { base, shift, signed: signed || entry.signed, ..entry }))
            }
            Action::Load(to, None) => (to, loaded?),
            Action::Compare(number) => {
                return Some((Place::Compared, Value::Number(number.into())));
            }
            _ => return None,
        };
        Some((Place::Register(to), value))
    }

    /// Compilers spill pages to the stack. Gives the registers that get one back.
    fn spill_or_reload(&self, meaning: &Meaning, state: &mut State) -> [Option<(Place, Value)>; 2] {
        const FRAME_POINTER: Register = 29;
        const STACK_POINTER: Register = 31;
        let Some(Memory {
            base: Some(base @ (FRAME_POINTER | STACK_POINTER)),
            offset,
            size: 8,
            ..
        }) = meaning.memory
        else {
            return [None; 2];
        };
        let slots = [Place::Slot(base, offset), Place::Slot(base, offset + 8)];
        match meaning.action {
            Action::Load(first, second) => [(Some(first), slots[0]), (second, slots[1])]
                .map(|(register, slot)| Some((Place::Register(register?), state.get(slot)?))),
            Action::Store(first, second) => {
                for (register, slot) in [first].into_iter().chain(second).zip(slots) {
                    match state.register(register) {
                        Some(page @ Value::Page { .. }) => state.set(slot, page),
                        _ => state.forget(slot),
                    }
                }
                [None; 2]
            }
            _ => [None; 2],
        }
    }

    fn note_transfer(
        &mut self,
        index: u32,
        meaning: &Meaning,
        loaded: Option<Value>,
        state: &State,
    ) {
        let value = match meaning.action {
            Action::Through(register) => state.register(register),
            _ if meaning.flow == Flow::Trap => {
                state.register(if self.arch == Arch::Aarch64 { 8 } else { 0 })
            }
            _ => loaded.filter(|_| self.body.items[index as usize].target.is_none()),
        };
        match (meaning.flow, value) {
            (Flow::Trap, Some(Value::Number(number))) => {
                self.note(index, Finding::TrapNumber(number as u64));
            }
            (Flow::Trap, _) => {}
            (Flow::Jump, Some(Value::Entry(recipe))) => {
                let bound = state.bound();
                self.seen.dispatches.push(Dispatch { jump: index, recipe, bound });
            }
            (_, Some(Value::Address(callee))) => self.note(index, Finding::Callee(callee)),
            (_, Some(Value::Stored(slot))) => self.note(index, Finding::CalleeIn(slot)),
            _ => {}
        }
    }
}
