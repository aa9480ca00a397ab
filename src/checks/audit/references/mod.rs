//! What refers to what, in a whole image. It picks the few functions that are worth analysing,
//! and leads from a timed loop back to the place where its benchmark was registered.

mod scan;

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use scan::Mention;

use crate::analysis::Program;
use crate::image::Image;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reference {
    /// A function, an import or data, past any stub or import slot.
    pub to: u64,
    /// Somewhere in an instruction, or the address of a pointer.
    pub from: u64,
}

pub(super) struct References {
    by_target: Vec<Reference>,
    by_source: Vec<Reference>,
}

impl References {
    pub fn of(image: &Image<'_>) -> References {
        let (mut by_source, pointers) = rayon::join(|| in_code(image), || in_data(image));
        by_source.extend(pointers);
        by_source.sort_by_key(|reference| reference.from);
        let mut by_target = by_source.clone();
        by_target.par_sort_unstable();
        References { by_target, by_source }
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

    /// The last address up to `address` that anything refers to: where its object starts.
    pub fn object_holding(&self, address: u64) -> Option<u64> {
        let count = self.by_target.partition_point(|r| r.to <= address);
        Some(self.by_target[count.checked_sub(1)?].to)
    }
}

fn is_slot_table(section: &str) -> bool {
    section.contains(".got") || section.ends_with("__got") || section.ends_with("symbol_ptr")
}

fn in_code(image: &Image<'_>) -> Vec<Reference> {
    let program = Program::new(image);
    let starts: FxHashSet<u64> = image.function_ranges().iter().map(|range| range.start).collect();
    let mut stubs = FxHashMap::default();
    let mut resolve = |mention| match mention {
        Mention::Transfer(to) | Mention::Address(to) if image.is_stub(to) => {
            Some(*stubs.entry(to).or_insert_with(|| program.past_stubs(to)))
        }
        Mention::Transfer(to) => (starts.contains(&to) || image.is_import(to)).then_some(to),
        Mention::Address(to) => {
            (image.section_at(to).is_some() || image.is_import(to)).then_some(to)
        }
        Mention::Read(slot) => image.pointer_at(slot),
    };
    let mut references = Vec::new();
    for (start, code) in image.code_sections() {
        scan::scan(image, start, code, |from, mention| {
            references.extend(resolve(mention).map(|to| Reference { to, from }));
        });
    }
    references
}

fn in_data(image: &Image<'_>) -> Vec<Reference> {
    let holds_pointers = |name: &str| {
        let is_absolute = image.is_position_dependent() && name.contains("rodata");
        let is_data =
            name.contains(".data") || name.ends_with("__data") || name.ends_with("__const");
        !is_slot_table(name) && (is_data || is_absolute)
    };
    let sections = image.data_sections().filter(|(name, ..)| holds_pointers(name));
    let words = sections.flat_map(|(_, start, bytes)| {
        (start.next_multiple_of(8)..start + bytes.len() as u64).step_by(8)
    });
    words.filter_map(|from| Some(Reference { to: image.pointer_at(from)?, from })).collect()
}
