//! What refers to what, in a whole image. For `audit` it picks the few functions that are worth
//! analysing, and leads from a timed loop back to the place where its benchmark was registered.

use std::ops::Range;

use crate::base::order::Order;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::flow::{Body, Code, Mention};
use crate::image::Image;
use crate::machine::Action;

/// How many functions a thread reads at a time.
const BATCH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    /// A function, an import or data, past any stub or import slot.
    pub to: u64,
    /// The address of an instruction, or of a pointer.
    pub from: u64,
}

#[derive(Default)]
pub(crate) struct References {
    by_target: Vec<Reference>,
    by_source: Vec<Reference>,
    /// The instructions that read a timer of the processor, in ascending order.
    pub timer_reads: Vec<u64>,
}

impl References {
    pub fn of(code: &Code<'_>) -> References {
        References::in_data(code.image).with(code, &code.image.function_ranges())
    }

    /// Only the pointers in data.
    pub fn in_data(image: &Image<'_>) -> References {
        References::new(in_data(image), Vec::new())
    }

    /// These, and what `functions` refer to.
    pub fn with(self, code: &Code<'_>, functions: &[Range<u64>]) -> References {
        let batches: Vec<_> = functions.chunks(BATCH).collect();
        let progress = Progress::start("reading functions", batches.len());
        let References { mut by_source, mut timer_reads, .. } = self;
        for (references, reads) in
            parallel::map(&batches, |batch| progress.step(in_code(code, batch)))
        {
            by_source.extend(references);
            timer_reads.extend(reads);
        }
        References::new(by_source, timer_reads)
    }

    fn new(mut by_source: Vec<Reference>, mut timer_reads: Vec<u64>) -> References {
        // A function may lie within another.
        by_source.order_by_number(|reference| reference.from);
        by_source.dedup();
        timer_reads.sort_unstable();
        timer_reads.dedup();
        let mut by_target = by_source.clone();
        by_target.order_by_number(|reference| reference.to);
        References { by_target, by_source, timer_reads }
    }

    pub fn timer_reads_in(&self, range: &Range<u64>) -> usize {
        let count_below = |end| self.timer_reads.partition_point(|&at| at < end);
        count_below(range.end) - count_below(range.start)
    }

    /// The places that refer to `target`, in ascending order.
    pub fn to(&self, target: u64) -> impl Iterator<Item = u64> {
        let later = &self.by_target[self.by_target.partition_point(|r| r.to < target)..];
        later.iter().take_while(move |r| r.to == target).map(|r| r.from)
    }

    /// What the code or data in `range` refers to.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        let later = &self.by_source[self.by_source.partition_point(|r| r.from < range.start)..];
        later.iter().take_while(move |r| r.from < range.end).map(|r| r.to)
    }

    /// Where the call at `address` goes, as far as a quick reading tells.
    pub fn callee_at(&self, address: u64) -> Option<u64> {
        self.within(address..address + 1).next()
    }

    pub fn all(&self) -> &[Reference] {
        &self.by_source
    }

    /// The last address up to `address` that anything refers to: where its object starts.
    pub fn object_holding(&self, address: u64) -> Option<u64> {
        let count = self.by_target.partition_point(|r| r.to <= address);
        Some(self.by_target[count.checked_sub(1)?].to)
    }
}

pub(crate) fn is_slot_table(section: &str) -> bool {
    section.contains(".got") || section.ends_with("__got") || section.ends_with("symbol_ptr")
}

/// What `functions` refer to, and where they read a timer.
fn in_code(code: &Code<'_>, functions: &[Range<u64>]) -> (Vec<Reference>, Vec<u64>) {
    let image = code.image;
    let is_function = |to| image.is_import(to) || image.range_from(to).is_some();
    let (mut references, mut timer_reads) = (Vec::new(), Vec::new());
    for function in functions {
        let body = Body::read(image, std::slice::from_ref(function));
        references.extend(code.mentions(&body).filter_map(|(from, mention)| match mention {
            Mention::Transfer(to) if !is_function(to) && image.code_at(to).is_some() => None,
            Mention::Transfer(to) | Mention::Address(to) => Some(Reference { to, from }),
        }));
        let reads = body.items.iter().filter(|item| item.meaning().action == Action::ReadTimer);
        timer_reads.extend(reads.map(|item| item.address));
    }
    (references, timer_reads)
}

fn in_data(image: &Image<'_>) -> Vec<Reference> {
    let holds_pointers = |name: &str, _| {
        let is_absolute = image.is_position_dependent() && name.contains("rodata");
        let is_data = name.contains(".data")
            || name.ends_with("__data")
            || name.ends_with("__const")
            || name.ends_with("_array");
        !is_slot_table(name) && (is_data || is_absolute)
    };
    let pointers = image.pointers_in(&holds_pointers).into_iter();
    pointers.map(|(from, to)| Reference { to, from }).collect()
}
