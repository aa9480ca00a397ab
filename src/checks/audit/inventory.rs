//! What a look at a whole image tells: its harnesses, its markers, and what refers to what.

use memchr::memmem;

use super::harness::{HARNESSES, Harness};
use super::markers::{Marker, Markers};
use super::naming::CallCache;
use crate::analysis::Program;
use crate::analysis::references::References;
use crate::base::order::distinct;
use crate::image::{Function, Image, cold_part_owner};

pub(super) struct Inventory<'a> {
    pub program: &'a Program<'a>,
    pub image: &'a Image<'a>,
    pub references: References,
    pub markers: Markers,
    pub calls: CallCache,
    pub is_rust: bool,
}

impl<'a> Inventory<'a> {
    pub fn of(program: &'a Program<'a>) -> Inventory<'a> {
        let (image, references) = (program.image, References::of(&program.code));
        let markers = Markers::of(program, &references);
        let is_rust = mentions(image, "rust_eh_personality", "RUST_BACKTRACE");
        Inventory { program, image, references, markers, calls: CallCache::default(), is_rust }
    }

    /// The harnesses that it links.
    pub fn harnesses(&self) -> Vec<&'static dyn Harness> {
        let is_linked = |harness: &&dyn Harness| {
            harness.sign().is_some_and(|(symbol, text)| mentions(self.image, symbol, text))
        };
        HARNESSES.into_iter().filter(is_linked).collect()
    }

    /// The functions that may hold one of a harness's timed loops.
    pub fn candidates(&self, harness: &dyn Harness) -> Vec<Function> {
        let mut functions = harness.candidates(self);
        functions.retain(|function| self.markers.of_function(function.range.start).is_none());
        functions
    }

    pub fn is_function(&self, address: u64) -> bool {
        self.image.function_range(address).is_some_and(|range| range.start == address)
    }

    /// Each word of data that points to a function, with that function.
    pub fn pointers_to_functions(&self) -> impl Iterator<Item = (u64, u64)> {
        let pairs = self.references.all().iter().map(|it| (it.from, it.to));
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

/// Whether a symbol holds `symbol`, or the data holds `text`.
fn mentions(image: &Image<'_>, symbol: &str, text: &str) -> bool {
    let has_text = |(.., bytes): (&str, u64, &[u8])| memmem::find(bytes, text.as_bytes()).is_some();
    !image.symbols_mentioning(symbol).is_empty() || image.data_sections().any(has_text)
}
