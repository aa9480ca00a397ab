//! Ties a timed loop to the user's benchmark. No verdict rests on a name, so this may guess.

mod calls;

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::harness::Harness;
use super::inventory::Inventory;
use crate::analysis::Program;
use crate::base::order::Order;
use crate::image::{Function, Location, SourceMap, demangle};
pub(super) use calls::{Call, CallCache};

/// How many references lie between a timed loop and its registration, at most.
const LONGEST_CHAIN: usize = 10;
const MOST_VISITED: usize = 256;
/// How far into a table of methods, or an entry, a function's pointer can be.
pub(super) const LARGEST_OBJECT: u64 = 0x180;
/// Parts of the paths of sources that are not the user's.
const FOREIGN_SOURCES: &[&str] = &[
    "/rustc/",
    "/rustlib/",
    "/rust/deps/",
    "/criterion-",
    "/divan-0",
    "/usr/include/",
    "/usr/lib/",
    "/include/c++/",
    "include/benchmark/",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Name {
    pub text: String,
    pub location: Option<Location>,
}

pub(super) struct Namer<'a, 's> {
    pub inventory: &'a Inventory<'a>,
    pub program: &'a Program<'a>,
    pub sources: Option<&'a SourceMap<'s>>,
}

impl Namer<'_, '_> {
    /// Every benchmark that `function` times: compilers merge identical ones. Never empty.
    /// `addresses` are those of the timed code.
    pub fn names(
        &self,
        harness: &dyn Harness,
        function: &Function,
        addresses: &[u64],
    ) -> Vec<Name> {
        let mut names = harness.names(self, function);
        names.order_by(|a, b| a.text.cmp(&b.text));
        names.dedup_by(|a, b| a.text == b.text);
        if names.is_empty() {
            names.push(Name { text: self.plain_name(function), location: None });
        }
        for name in names.iter_mut().filter(|name| name.location.is_none()) {
            let mut near = addresses.iter().chain([&function.range.start]);
            name.location = near.find_map(|&address| self.users_line(address, function));
        }
        names
    }

    /// Its demangled name, less the parameters that every benchmark has.
    fn plain_name(&self, function: &Function) -> String {
        let Some(symbol) = function.names.first() else {
            return format!("{:#x}", self.program.image.display_address(function.range.start));
        };
        let name = demangle(symbol)
            .replace("(benchmark::State&)", "")
            .replace("(anonymous namespace)::", "");
        name.trim_start_matches("void ").trim_end_matches("::BenchmarkCase").to_owned()
    }

    /// The outermost line of the user's own that `address` was compiled from.
    pub fn users_line(&self, address: u64, function: &Function) -> Option<Location> {
        let frames = self.sources.filter(|_| function.range.contains(&address))?.frames(address);
        let is_users = |at: &Location| !FOREIGN_SOURCES.iter().any(|part| at.file.contains(part));
        frames.into_iter().rev().filter_map(|frame| frame.location).find(is_users)
    }

    /// Follows references to `function` backwards, through callers and tables of methods. On each
    /// way it stops where `name` finds something. That is given the referring place, and its target.
    pub fn climb(&self, function: &Function, name: impl Fn(u64, u64) -> Vec<Name>) -> Vec<Name> {
        let (image, references) = (self.program.image, &self.inventory.references);
        let mut pending = VecDeque::from([(function.range.start, 0)]);
        let mut visited = FxHashSet::default();
        let mut names = Vec::new();
        while let Some((target, depth)) = pending.pop_front() {
            if depth == LONGEST_CHAIN || visited.len() == MOST_VISITED || !visited.insert(target) {
                continue;
            }
            for site in references.to(target) {
                let found = name(site, target);
                let holder = image.function_range(site).map(|range| range.start).or_else(|| {
                    references.object_holding(site).filter(|start| site - start < LARGEST_OBJECT)
                });
                pending.extend(holder.filter(|_| found.is_empty()).map(|start| (start, depth + 1)));
                names.extend(found);
            }
        }
        names
    }

    /// The Rust string of `length` bytes at `address`, if it could be a name.
    pub fn text_at(&self, address: u64, length: u64) -> Option<String> {
        const LONGEST: u64 = 512;
        let image = self.program.image;
        let bytes = image.read_only_at(address).filter(|_| image.code_at(address).is_none())?;
        let text = str::from_utf8(bytes.get(..length.min(LONGEST + 1) as usize)?).ok()?;
        let is_name = (1..=LONGEST).contains(&length) && !text.contains(char::is_control);
        is_name.then(|| text.to_owned())
    }
}
