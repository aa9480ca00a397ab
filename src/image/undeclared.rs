//! Finds functions in the code that no symbol and no unwind entry covers, by reading it.
//!
//! A function goes on until control cannot fall through and none of its own branches leads further.
//! Something that this code calls starts one too. The cases of a jump table, and what follows a last
//! call, are the function's until something else points to them. All such code ends up in some function, bar padding.

use std::cell::LazyCell;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::sections::{Content, merged};
use super::{Format, Image};
use crate::machine::{self, Action, FlowKind, Instruction};

/// Why a function may go on where none of its branches leads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Doubt {
    None,
    /// It has jumped through a table.
    Table,
    /// A call comes last, which may or may not come back.
    Call,
}

impl Image<'_> {
    /// By address, given the ranges that are `declared`.
    pub(super) fn undeclared_functions(&self, mut declared: Vec<Range<u64>>) -> Vec<Range<u64>> {
        declared.extend_from_slice(&self.data_in_code);
        let gaps = self.gaps(&merged(declared));
        let instructions = gaps.iter().flat_map(|gap| self.instructions(gap.clone()));
        let calls = instructions.filter(|it| it.meaning().flow == FlowKind::Call);
        let called = FxHashSet::from_iter(calls.filter_map(|call| direct_target(&call)));
        let pointed_to = LazyCell::new(|| self.pointed_to(&gaps));
        let mut functions = Vec::new();
        for gap in &gaps {
            let mut start = gap.start;
            while start < gap.end {
                let may_start = |at, doubt| {
                    doubt == Doubt::None
                        || (pointed_to.contains(&at) && !self.is_own_label(start..at, doubt))
                };
                let end =
                    self.end_of_function(start..gap.end, &|at| called.contains(&at), &may_start);
                functions.push(start..end);
                start = self.past_filler(end..gap.end);
            }
        }
        functions
    }

    /// The addresses that the code in `gaps` takes, and those that data holds.
    fn pointed_to(&self, gaps: &[Range<u64>]) -> FxHashSet<u64> {
        let mut all = FxHashSet::from_iter(self.pointers().into_iter().map(|(_, target)| target));
        gaps.iter().for_each(|gap| all.extend(self.addresses_taken(gap.clone())));
        all
    }

    /// Whether the end of `code` is a label that it can jump to by its address: one that it takes,
    /// or one in a table of pointers that it takes.
    fn is_own_label(&self, code: Range<u64>, doubt: Doubt) -> bool {
        let leads_there = |taken: u64| {
            let entries = (taken..u64::MAX).step_by(8).map_while(|slot| self.pointer_at(slot));
            taken == code.end
                || entries.take_while(|&to| self.code_at(to).is_some()).any(|to| to == code.end)
        };
        doubt == Doubt::Table && self.addresses_taken(code.clone()).into_iter().any(leads_there)
    }

    fn addresses_taken(&self, code: Range<u64>) -> Vec<u64> {
        let (mut taken, mut pages) = (Vec::new(), [None; 32]);
        for instruction in self.instructions(code) {
            let meaning = instruction.meaning();
            let absolute = |number: i32| self.is_position_dependent.then_some(number as u64);
            match meaning.action {
                Action::Page(to) => pages[usize::from(to)] = instruction.target,
                Action::Address(_) => taken.extend(instruction.target),
                Action::AddConstant { from, amount, .. } => taken.extend(
                    pages[usize::from(from)].map(|page| page.wrapping_add_signed(amount.into())),
                ),
                Action::Constant(_, number) | Action::StoreConstant(number) => {
                    taken.extend(absolute(number))
                }
                _ => taken.extend(meaning.memory.and_then(|it| absolute(it.offset))),
            }
        }
        taken
    }

    /// The runs of code outside `covered` that hold more than filler.
    fn gaps(&self, covered: &[Range<u64>]) -> Vec<Range<u64>> {
        // Linkers put the same few runs of filler between thousands of functions.
        let (mut gaps, mut fillers) = (Vec::new(), FxHashSet::default());
        for section in self.sections.iter().filter(|section| section.content == Content::Code) {
            let Range { mut start, end } = section.range;
            let later = &covered[covered.partition_point(|it| it.end <= start)..];
            for next in later.iter().take_while(|it| it.start < end).chain([&(end..end)]) {
                let gap = start..next.start.max(start);
                let bytes = section.bytes_from(start).unwrap_or_default();
                let bytes = bytes.get(..(gap.end - start) as usize);
                let is_filler = bytes.is_some_and(|it| fillers.contains(it));
                let first = if is_filler { gap.end } else { self.past_filler(gap.clone()) };
                fillers.extend(bytes.filter(|_| first == gap.end && !is_filler));
                // Nothing pads the start of a section, so a `nop` there is part of a function.
                let is_first = start == section.range.start && section.bytes.first() != Some(&0);
                gaps.extend(
                    (first < next.start)
                        .then_some(if is_first { start } else { first }..next.start),
                );
                start = next.end;
            }
        }
        gaps
    }

    fn instructions(&self, range: Range<u64>) -> impl Iterator<Item = Instruction> {
        let (code, mut at) = (self.bytes_in(range.clone()), 0);
        std::iter::from_fn(move || {
            let rest = code.get(at..).filter(|rest| !rest.is_empty())?;
            let instruction = machine::decode(self.arch, rest, range.start + at as u64);
            at += usize::from(instruction.size());
            Some(instruction)
        })
    }

    fn bytes_in(&self, range: Range<u64>) -> &[u8] {
        let code = self.code_at(range.start).unwrap_or_default();
        &code[..code.len().min(range.end.saturating_sub(range.start) as usize)]
    }

    /// The first place in `range` that is neither padding nor zeros, or else its end.
    fn past_filler(&self, mut range: Range<u64>) -> u64 {
        let unit = machine::Target::of(self.arch).alignment;
        loop {
            let code = self.bytes_in(range.clone());
            let Some(zeros) = code.iter().position(|&byte| byte != 0) else { return range.end };
            range.start += (zeros - zeros % unit) as u64;
            // A signal frame's unwind entry starts within the padding before it.
            match self.instructions(range.start..u64::MAX).next() {
                Some(first) if first.is_padding() => {
                    // Linkers repeat one instruction, which need be decoded only once.
                    let (code, size) = (self.bytes_in(range.clone()), usize::from(first.size()));
                    let same = (size..code.len()).take_while(|&at| code[at] == code[at - size]);
                    range.start = first.end() + (same.count() / size * size) as u64;
                }
                _ => return range.start,
            }
        }
    }

    /// Where the function ends that starts `range`. Another surely starts where `is_called` says,
    /// and none does but where `may_start` says.
    pub(super) fn end_of_function(
        &self,
        range: Range<u64>,
        is_called: &dyn Fn(u64) -> bool,
        may_start: &dyn Fn(u64, Doubt) -> bool,
    ) -> u64 {
        let (mut reach, mut has_indexed, mut has_table) = (range.start, false, false);
        let (mut end, mut last) = (range.start, FlowKind::Next);
        for instruction in self.instructions(range.clone()) {
            let (meaning, address) = (instruction.meaning(), instruction.address);
            // Most files have a few such functions, and none of their calls is worth the search.
            let may_end = !last.falls_through()
                || (last == FlowKind::Call
                    && (instruction.is_padding() || self.unwind.is_absent()));
            if address > range.start && (is_called(address) || (may_end && address == end)) {
                let next = self.past_filler(address..range.end);
                let doubt = match last {
                    _ if has_table => Doubt::Table,
                    FlowKind::Call => Doubt::Call,
                    _ => Doubt::None,
                };
                if next == range.end || is_called(next) || (next > reach && may_start(next, doubt))
                {
                    return end;
                }
            }
            has_indexed |= meaning.memory.is_some_and(|memory| memory.index.is_some())
                && !instruction.is_padding();
            if matches!(meaning.flow, FlowKind::Jump | FlowKind::Branch) {
                let target =
                    direct_target(&instruction).filter(|&to| range.contains(&to) && !is_called(to));
                reach = reach.max(target.unwrap_or(0));
                has_table |= instruction.target.is_none() && has_indexed;
            }
            if !instruction.is_padding() || end == range.start {
                (end, last) = (instruction.end(), meaning.flow);
            }
        }
        end
    }

    /// `range` without the zeros that a Mach-O linker puts after x86_64 code.
    pub(super) fn without_zero_padding(&self, range: Range<u64>) -> Range<u64> {
        if self.format != Format::MachO || machine::Target::of(self.arch).alignment > 1 {
            return range;
        }
        let code = self.bytes_in(range.clone());
        let used = range.start + code.iter().rposition(|&byte| byte != 0).unwrap_or(0) as u64;
        let is_padded = code.last() == Some(&0) && self.data_in_code(range.clone()).is_empty();
        let last = is_padded.then(|| self.instructions(range.clone()).find(|it| it.end() > used));
        let last = last.flatten().filter(|it| it.meaning().flow != FlowKind::Next);
        range.start..last.map_or(range.end, |last| last.end())
    }
}

fn direct_target(instruction: &Instruction) -> Option<u64> {
    instruction.target.filter(|_| instruction.meaning().memory.is_none())
}
