//! Tells which harnesses an image uses, and picks the functions that may hold a timed loop.

use std::collections::BTreeSet;

use memchr::memmem;

use super::harness::Harness;
use super::markers::Marker;
use super::{Survey, stripped};
use crate::image::{Function, Image, cold_part_owner, demangle};

/// The language's own libraries read clocks for timeouts and for timing tests.
const RUNTIME: &[&str] = &["std::", "core::", "alloc::", "test::", "__gnu_cxx::", "__"];

impl Survey<'_> {
    /// The harnesses that it links. A stripped file still has their messages.
    pub(super) fn harnesses(&self) -> Vec<Harness> {
        let signs = [
            (Harness::GoogleBenchmark, "9benchmark5State", "benchmark_list_tests"),
            (Harness::Criterion, "9criterion7bencher", "must call Bencher::iter"),
            (Harness::Divan, "5divan", "DIVAN_SAMPLE_COUNT"),
        ];
        let is_linked =
            |&(_, symbol, text): &(Harness, &str, &str)| mentions(self.image, symbol, text);
        signs.into_iter().filter(is_linked).map(|(harness, ..)| harness).collect()
    }

    pub(super) fn candidates(&self, harness: Harness) -> Vec<Function> {
        let using = |marker| self.functions_at(self.markers.sites(&self.references, marker));
        let mut functions = match harness {
            Harness::GoogleBenchmark => using(Marker::Start),
            Harness::Criterion => {
                let mut timers = using(Marker::Clock);
                timers.retain(|function| match function.names.first() {
                    Some(symbol) => is_criterion_timer(&demangle(symbol)),
                    None => stripped::is_criterion_timer(self.image, function),
                });
                [timers, using(Marker::Start)].concat()
            }
            Harness::Divan => {
                let mut timers = self.functions_at(self.markers.counter_reads.clone());
                timers.retain(|function| self.markers.counter_reads_in(&function.range) > 1);
                timers
            }
            Harness::HandWritten => {
                let mut timers = using(Marker::Clock);
                timers.retain(|function| !function.names.iter().any(|name| is_runtime(name)));
                timers
            }
        };
        functions.retain(|function| self.markers.of_function(function.range.start).is_none());
        functions.sort_by_key(|function| function.range.start);
        functions.dedup();
        functions
    }

    /// The functions that hold `sites`. A cold part stands for the function that jumps to it.
    fn functions_at(&self, sites: Vec<u64>) -> Vec<Function> {
        let starts = sites.into_iter().filter_map(|site| self.image.function_range(site));
        let starts: BTreeSet<u64> = starts.map(|range| range.start).collect();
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
pub(super) fn mentions(image: &Image<'_>, symbol: &str, text: &str) -> bool {
    let has_text = |(.., bytes): (&str, u64, &[u8])| memmem::find(bytes, text.as_bytes()).is_some();
    !image.symbols_mentioning(symbol).is_empty() || image.data_sections().any(has_text)
}

fn is_criterion_timer(name: &str) -> bool {
    let path = name.trim_start_matches('<');
    path.starts_with("criterion::") && path.contains("Bencher") && path.contains("::iter")
}

fn is_runtime(symbol: &str) -> bool {
    let name = demangle(symbol);
    let path = name.trim_start_matches('<');
    // These are generic: the user's own code is inlined into them.
    let is_shell = ["FnOnce::call_once", "begin_short_backtrace", "_State_impl"];
    RUNTIME.iter().any(|prefix| path.starts_with(prefix))
        && !is_shell.iter().any(|part| path.contains(part))
}
