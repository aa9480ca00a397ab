//! The code that can run from one entry: its blocks, and what each instruction refers to.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::nameless::Nameless;
use crate::flow::{Body, Code, Item, Mention, Referent};
use crate::image::Image;
use crate::machine::ir::{Effect, Expr, Operand, Reg};
use crate::machine::{Action, FlowKind, Kind};

const PAGE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reference {
    /// A call, or a jump out, past any stub.
    Transfer(u64),
    /// An address as a value.
    Address(u64),
    /// A read or a write of memory there.
    Access { address: u64, size: u8, may_write: bool },
}

#[derive(Default)]
pub(super) struct Block {
    pub items: Range<usize>,
    /// Where it falls through to.
    pub next: Option<usize>,
    /// Where its last instruction jumps or throws to.
    pub others: SmallVec<[usize; 2]>,
    /// Code outside the routine that it runs on into, or that its table leads to.
    pub leaves_to: Vec<u64>,
}

pub(super) struct Routine {
    pub body: Body,
    /// In the order of their items.
    pub blocks: Vec<Block>,
    pub entry: usize,
    /// Handlers of which it is not known which calls throw to them.
    pub loose_handlers: Vec<usize>,
    /// Whether a jump in it may go to any of its labels.
    pub has_open_jump: bool,
    pub is_nameless: bool,
    /// What it adds its 64-bit constants to, in x86_64's large code model.
    base: Option<u64>,
}

impl Routine {
    /// Finding which calls never return costs more than all the rest, so it is done only if
    /// `is_exact`, or if what follows a call could be a finding.
    pub fn read(
        code: &Code<'_>,
        nameless: &Nameless,
        entry: u64,
        is_exact: bool,
    ) -> Option<Routine> {
        let image = code.image;
        let range = nameless.range_of(code, entry)?;
        let mut body = Body::read(image, std::slice::from_ref(&range));
        if start_at(&body, entry).is_none() {
            // Data before it was read as code, so the end too may be within an instruction.
            let mut ends = code.sweep(entry..u64::MAX, &[]).map_while(|it| Some(it.ok()?.end()));
            let end = ends.find(|&it| it >= range.end).unwrap_or(range.end);
            body = Body::read(image, &[Range { start: entry, end }]);
        }
        let is_nameless = image.sized_range(entry).is_none();
        if !is_nameless {
            body = code.with_continuations(&body).unwrap_or(body);
        }
        if body.has_doubtful_table() {
            body = code.with_settled_tables(&body).unwrap_or(body);
        }
        let is_finding = |item: &Item| item.features().is_none_or(|needs| !needs.is_empty());
        if is_exact || body.items.iter().any(is_finding) {
            (0..body.items.len()).for_each(|index| _ = code.end_if_final_call(&mut body, index));
        }
        let entry = start_at(&body, entry)?;
        Some(Routine::of(code, body, entry, is_nameless, Vec::new()))
    }

    /// Has a block end with each call of a function that `is_wanted`.
    pub fn cut_after_calls(self, code: &Code<'_>, is_wanted: &dyn Fn(u64) -> bool) -> Routine {
        let follows_one = |&index: &usize| {
            self.body.items[index - 1].flow == FlowKind::Call
                && matches!(self.references(code, index - 1)[..], [Reference::Transfer(to)] if is_wanted(to))
        };
        let cuts = Vec::from_iter((1..self.body.items.len()).filter(follows_one));
        if cuts.is_empty() {
            return self;
        }
        let entry = self.blocks[self.entry].items.start;
        Routine::of(code, self.body, entry, self.is_nameless, cuts)
    }

    /// Blocks start at the items in `starts` too.
    fn of(
        code: &Code<'_>,
        body: Body,
        entry: usize,
        is_nameless: bool,
        mut starts: Vec<usize>,
    ) -> Routine {
        let tables =
            Vec::from_iter(body.parts.iter().map(|it| code.image.handler_table(it.0.start)));
        let pad_of = |item: &Item| {
            let mut known = tables.iter().flatten().filter(|_| item.flow == FlowKind::Call);
            known.find_map(|table| table.pad_of(item.address))
        };
        starts.push(entry);
        let pads = tables.iter().flatten().flat_map(|table| table.pads());
        starts.extend(pads.filter_map(|pad| start_at(&body, pad)));
        let mut has_ended = true;
        for (index, item) in body.items.iter().enumerate() {
            if has_ended || item.is_labelled {
                starts.push(index);
            }
            has_ended = !goes_on(item) || item.flow == FlowKind::Branch || pad_of(item).is_some();
        }
        starts.sort_unstable();
        starts.dedup();
        let block_at = |address| starts.binary_search(&start_at(&body, address)?).ok();
        let (mut blocks, mut open_jumps) = (Vec::with_capacity(starts.len()), Vec::new());
        for (number, &start) in starts.iter().enumerate() {
            let end = starts.get(number + 1).copied().unwrap_or(body.items.len());
            let (last, mut block) = (&body.items[end - 1], Block::default());
            block.items = start..end;
            let mut targets = SmallVec::<[u64; 2]>::from_iter(pad_of(last));
            if matches!(last.flow, FlowKind::Jump | FlowKind::Branch) {
                let table = body.table_at(end as u32 - 1);
                targets.extend(last.local_target.and(last.target));
                let cases = table.map_or(&[][..], |table| &table.targets);
                // A compiler's table never leads into an instruction, so it has ended by there.
                let is_astray =
                    |&it: &u64| body.index_of(it).is_some() && start_at(&body, it).is_none();
                let first_astray = cases.iter().position(is_astray).filter(|_| !is_nameless);
                targets.extend(cases[..first_astray.unwrap_or(cases.len())].iter().copied());
                let is_known = table.map_or_else(
                    || last.target.is_some() || body.destination(code.image, end - 1).is_some(),
                    |table| !table.is_guessed && first_astray.is_none(),
                );
                open_jumps.extend((!is_known).then_some(number));
            }
            targets.sort_unstable();
            targets.dedup();
            for target in targets {
                match block_at(target) {
                    Some(local) => block.others.push(local),
                    None => block.leaves_to.push(target),
                }
            }
            if goes_on(last) {
                block.next = Some(number + 1);
            } else if runs_off_the_end(&body.items[..end]) {
                block.leaves_to.push(last.end());
            }
            blocks.push(block);
        }
        let entry = starts.partition_point(|&start| start < entry);
        let has_open_jump = !open_jumps.is_empty();
        let (base, loose_handlers) = (base_of_far_addresses(code.image, &body), Vec::new());
        let mut routine =
            Routine { body, blocks, entry, loose_handlers, has_open_jump, is_nameless, base };
        if tables.iter().any(Option::is_none) {
            routine.loose_handlers = routine.orphans();
        } else if has_open_jump {
            routine.join_orphans(&open_jumps);
        }
        routine
    }

    /// Has the jumps lead to every orphan by way of one empty block, which keeps the edges few.
    fn join_orphans(&mut self, jumps: &[usize]) {
        let (others, hub) = (self.orphans().into(), self.blocks.len());
        jumps.iter().for_each(|&jump| self.blocks[jump].others.push(hub));
        self.blocks.push(Block { others, ..Block::default() });
    }

    /// The blocks that start code to which nothing known leads.
    fn orphans(&self) -> Vec<usize> {
        let mut seen = vec![false; self.blocks.len()];
        self.flood(0, &mut seen);
        self.flood(self.entry, &mut seen);
        self.starts_of_unseen(seen)
    }

    /// Where the code starts that is not `is_explained`, if it decodes.
    pub fn unexplained_code(&self, is_explained: &dyn Fn(u64) -> bool) -> Vec<u64> {
        let first = |block: &Block| {
            self.body.items[block.items.clone()]
                .iter()
                .find(|it| !it.is_padding())
                .map(|it| it.address)
        };
        let seen = self.blocks.iter().map(|block| first(block).is_none_or(is_explained));
        let starts = self.starts_of_unseen(seen.collect()).into_iter();
        starts.filter(|&it| !self.is_garbage(it)).filter_map(|it| first(&self.blocks[it])).collect()
    }

    fn starts_of_unseen(&self, mut seen: Vec<bool>) -> Vec<usize> {
        let (mut starts, mut is_in_table) = (Vec::new(), false);
        let taken = self.body.items.iter().filter(|it| it.flow == FlowKind::Next);
        let taken = FxHashSet::from_iter(taken.filter_map(|it| it.local_target));
        for (number, block) in self.blocks.iter().enumerate() {
            let items = &self.body.items[block.items.clone()];
            is_in_table |= taken.contains(&(block.items.start as u32))
                || self.is_nameless && self.is_garbage(number);
            is_in_table &= !seen[number] && (self.is_garbage(number) || self.runs_off(number));
            let is_code = items.iter().any(|item| item.kind == Kind::Instruction);
            if !seen[number] && is_code && !is_in_table {
                starts.push(number);
                self.flood(number, &mut seen);
            }
        }
        starts
    }

    /// Whether it is the last, and runs on into the next routine.
    fn runs_off(&self, block: usize) -> bool {
        let Block { items, leaves_to, .. } = &self.blocks[block];
        items.end == self.body.items.len()
            && leaves_to.contains(&self.body.items[items.end - 1].end())
    }

    /// Whether it runs straight on into bytes that are no instruction.
    fn is_garbage(&self, block: usize) -> bool {
        /// Data does not decode for longer than this many blocks.
        const MOST_BLOCKS: usize = 16;
        let run =
            std::iter::successors(Some(&self.blocks[block]), |it| Some(&self.blocks[it.next?]));
        let last =
            run.take(MOST_BLOCKS).last().and_then(|it| self.body.items[it.items.clone()].last());
        last.is_some_and(|it| {
            it.features().is_none() || it.flow == FlowKind::Stop && it.mnemonic() == "udf"
        })
    }

    fn flood(&self, start: usize, seen: &mut [bool]) {
        let mut pending = vec![start];
        while let Some(number) = pending.pop() {
            if !std::mem::replace(&mut seen[number], true) {
                pending.extend(self.blocks[number].next.iter().chain(&self.blocks[number].others));
            }
        }
    }

    /// The blocks that its entry leads to with no jump that is not read.
    pub fn sure_blocks(&self) -> impl Iterator<Item = &Block> {
        let mut seen = Vec::from_iter(self.blocks.iter().map(|it| it.items.is_empty()));
        self.flood(self.entry, &mut seen);
        self.blocks.iter().zip(seen).filter(|it| it.1).map(|it| it.0)
    }

    /// Whether the item at `index` counts the leading zeros of a zero, only to see what the processor
    /// makes of that.
    pub fn tries_out_lzcnt(&self, index: usize) -> bool {
        let (item, before) = (&self.body.items[index], self.body.items[..index].last());
        let Some(Action::Constant(zero, 0)) = before.map(|it| it.meaning().action) else {
            return false;
        };
        let reads_zero = |effect: &Effect| matches!(effect, Effect::Assign { value: Expr::Unary(_, Operand::Place(from)), .. } if from.reg == Reg::general(zero.into()));
        !item.is_labelled && item.lift().is_some_and(|it| it.effects.iter().any(reads_zero))
    }

    pub fn reachable_blocks(&self) -> impl Iterator<Item = &Block> {
        let mut seen = vec![false; self.blocks.len()];
        self.loose_handlers.iter().chain([&self.entry]).for_each(|&it| self.flood(it, &mut seen));
        self.blocks.iter().zip(seen).filter(|it| it.1).map(|it| it.0)
    }

    pub fn references(&self, code: &Code<'_>, index: usize) -> SmallVec<[Reference; 3]> {
        let (image, item) = (code.image, &self.body.items[index]);
        let (meaning, mut found) = (item.meaning(), SmallVec::new());
        let is_own = item.local_target.is_some() && item.flow != FlowKind::Call;
        if item.kind == Kind::Data || is_own || self.body.table_at(index as u32).is_some() {
            return found;
        }
        let mention = code.mention(&self.body, index);
        let named = match (item.target, self.body.referent_at(index)) {
            (Some(target), _) => Some(target),
            (_, Some(Referent::LowBitsOf(address) | Referent::CalleeIn(address))) => Some(address),
            _ => None,
        };
        let is_absolute = image.is_position_dependent() && !code.target.builds_addresses_by_page;
        let displacement = match (meaning.memory, meaning.action) {
            (Some(memory), _) if !memory.is_thread_local => memory.offset,
            (None, Action::AddConstant { amount, .. }) => amount,
            _ => 0,
        };
        let displacement = u64::try_from(displacement).ok();
        // The base of a table may lie before its section.
        let is_near_section = |it: u64| {
            [it, (it | (PAGE - 1)).wrapping_add(1)].iter().any(|&it| image.section_at(it).is_some())
        };
        let displacement =
            displacement.filter(|&it| is_absolute && it > PAGE && is_near_section(it));
        let is_fixed = meaning.memory.is_some_and(|it| it.base.is_none() && it.index.is_none());
        match mention {
            // A slot that the program can change holds a pointer like any other.
            Some(Mention::Transfer(to)) if self.body.destination(image, index).is_some() => {
                found.push(Reference::Transfer(to));
                return found;
            }
            Some(Mention::Address(to)) if named != Some(to) || meaning.memory.is_none() => {
                found.push(Reference::Address(to));
            }
            _ => {}
        }
        match (meaning.memory, named.or(displacement.filter(|_| is_fixed))) {
            (Some(memory), Some(address)) => {
                let may_write = match meaning.action {
                    Action::Load(..) | Action::LoadByte(_) | Action::Compare(_) => false,
                    Action::Store(..) | Action::StoreConstant(_) => true,
                    _ => {
                        image.is_variable(address)
                            && item.lift().is_none_or(|it| it.effects.iter().any(writes))
                    }
                };
                found.push(Reference::Access { address, size: memory.size.max(1), may_write });
                let words =
                    (0..u64::from(memory.size.max(8)) / 8).map(|at| address.wrapping_add(8 * at));
                // What a variable first points to is not taken by a store over it.
                let may_read = || {
                    !may_write || item.lift().is_none_or(|it| !it.effects.iter().all(never_loads))
                };
                let pointers = words.filter_map(|word| image.pointer_at(word));
                found.extend(pointers.filter(|_| may_read()).map(Reference::Address));
            }
            (None, Some(address))
                if mention.is_none() && matches!(meaning.action, Action::Address(_)) =>
            {
                found.push(Reference::Address(address));
            }
            _ => found.extend(displacement.map(Reference::Address)),
        }
        let far = self.base.and_then(|base| Some(base.wrapping_add(long_constant(item)?)));
        for address in far.into_iter().filter(|&it| is_near_section(it)) {
            let held = image.pointer_at(address);
            found.extend([address].into_iter().chain(held).map(Reference::Address));
        }
        found.dedup();
        found
    }
}

/// Such code finds its global offset table by adding a constant to an address of its own.
fn base_of_far_addresses(image: &Image<'_>, body: &Body) -> Option<u64> {
    /// Compilers may schedule a few other instructions between the two.
    const WITHIN: usize = 8;
    let is_table = |&it: &u64| image.section_at(it).is_some_and(|it| it.0.starts_with(".got"));
    body.items.iter().enumerate().find_map(|(index, item)| {
        let own = item.target.filter(|&it| item.flow == FlowKind::Next && it <= item.address)?;
        body.index_of(own)?;
        let near = body.items[index.saturating_sub(WITHIN)..].iter().take(2 * WITHIN);
        near.filter_map(long_constant).map(|it| own.wrapping_add(it)).find(is_table)
    })
}

/// The constant that it moves into a register, if that takes a whole word of its encoding.
fn long_constant(item: &Item) -> Option<u64> {
    let is_long = item.size() > 8 && item.target.is_none();
    match is_long.then(|| item.lift())??.effects[..] {
        [Effect::Assign { value: Expr::Copy(Operand::Const(number)), .. }] => Some(number),
        _ => None,
    }
}

/// The item that is an instruction, and starts at `address`.
fn start_at(body: &Body, address: u64) -> Option<usize> {
    let index = body.index_of(address)? as usize;
    (body.items[index].address == address && body.items[index].kind != Kind::Data).then_some(index)
}

fn writes(effect: &Effect) -> bool {
    matches!(effect, Effect::Store { .. } | Effect::StoreOpaque { .. } | Effect::Unknown)
}

fn never_loads(effect: &Effect) -> bool {
    matches!(effect, Effect::Assign { .. } | Effect::Store { .. } | Effect::SetFlags { .. })
}

fn goes_on(item: &Item) -> bool {
    item.continues && (item.kind != Kind::Undecodable || item.features().is_some())
}

/// Hand-written code may fall into the next function. Compiled code ends with a call that is final.
fn runs_off_the_end(items: &[Item]) -> bool {
    let last = items.iter().rev().find(|item| !item.is_padding() || !item.flow.falls_through());
    last.is_none_or(|last| {
        last.kind == Kind::Instruction && matches!(last.flow, FlowKind::Next | FlowKind::Branch)
    })
}
