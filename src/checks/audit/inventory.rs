//! What a look at a whole image tells: its harnesses, its markers, and what refers to what.

use std::ops::Range;

use memchr::memmem;

use super::callee::CallKind;
use super::harness::{HARNESSES, Harness};
use super::markers::{Marker, Markers};
use super::naming::CallCache;
use crate::analysis::Program;
use crate::analysis::references::References;
use crate::base::memo::Memo;
use crate::base::order::distinct;
use crate::image::{Function, Image, cold_part_owner};

pub(super) struct Inventory<'a> {
    pub program: &'a Program<'a>,
    pub image: &'a Image<'a>,
    pub references: References,
    pub markers: Markers,
    pub calls: CallCache,
    /// By the address of a callee.
    pub kinds: Memo<Option<u64>, CallKind>,
    pub is_rust: bool,
}

impl<'a> Inventory<'a> {
    /// With what the symbols and the data tell, and no code read yet.
    pub fn of(program: &'a Program<'a>) -> Inventory<'a> {
        let image = program.image;
        let (references, markers) = (References::in_data(image), Markers::named(program));
        let is_rust = mentions(image, "rust_eh_personality", "RUST_BACKTRACE");
        let (calls, kinds) = Default::default();
        Inventory { program, image, references, markers, calls, kinds, is_rust }
    }

    pub fn read(mut self, functions: &[Range<u64>]) -> Inventory<'a> {
        self.references = self.references.with(&self.program.code, functions);
        self.markers.add_wrappers(self.program, &self.references);
        self
    }

    /// The functions that may hold one of a harness's timed loops.
    pub fn candidates(&self, harness: &dyn Harness) -> Vec<Function> {
        let mut functions = harness.candidates(self);
        functions.retain(|function| self.markers.of_function(function.range.start).is_none());
        functions
    }

    pub fn is_function(&self, address: u64) -> bool {
        self.image.range_from(address).is_some()
    }

    /// Each word of data that `is_wanted` and points to a function, with that function.
    pub fn pointers_to_functions(
        &self,
        is_wanted: impl Fn(u64) -> bool,
    ) -> impl Iterator<Item = (u64, u64)> {
        let pairs = self.references.all().iter().map(|it| (it.from, it.to));
        let pairs = pairs.filter(move |&(slot, _)| is_wanted(slot));
        pairs.filter(|&(slot, to)| self.image.code_at(slot).is_none() && self.is_function(to))
    }

    pub fn users_of(&self, marker: Marker) -> Vec<Function> {
        self.functions_at(self.markers.sites(&self.references, marker))
    }

    /// The functions that hold `sites`. A cold part stands for the function that jumps to it.
    pub fn functions_at(&self, sites: Vec<u64>) -> Vec<Function> {
        let starts = sites.into_iter().filter_map(|site| self.image.function_range(site));
        let starts = distinct(starts.map(|range| range.start));
        let functions =
            starts.into_iter().filter_map(|start| self.image.function_containing(start));
        functions.filter_map(|function| self.owner(function)).collect()
    }

    fn owner(&self, function: Function) -> Option<Function> {
        match function.names.first().and_then(|name| cold_part_owner(name)) {
            Some(owner) => {
                let mut found = self.image.symbols_mentioning(owner).into_iter();
                self.image.function_containing(found.find(|(name, _)| name == owner)?.1)
            }
            None => Some(function),
        }
    }
}

pub(super) fn linked_harnesses(image: &Image<'_>) -> Vec<&'static dyn Harness> {
    let is_linked = |harness: &&dyn Harness| {
        harness.sign().is_some_and(|(symbol, text)| mentions(image, symbol, text))
    };
    HARNESSES.into_iter().filter(is_linked).collect()
}

/// Whether a symbol holds `symbol`, or the data holds `text`.
fn mentions(image: &Image<'_>, symbol: &str, text: &str) -> bool {
    let has_text = |(.., bytes): (&str, u64, &[u8])| memmem::find(bytes, text.as_bytes()).is_some();
    !image.symbols_mentioning(symbol).is_empty() || image.data_sections().any(has_text)
}
