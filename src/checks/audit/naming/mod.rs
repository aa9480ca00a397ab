//! Ties a timed loop to the user's benchmark. No verdict rests on a name, so this may guess.

mod calls;
mod format;
mod paths;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::harness::Harness;
use super::inventory::Inventory;
use crate::analysis::Program;
use crate::base::order::Order;
use crate::image::{Function, Image, Location, SourceMap, demangle};
pub(super) use calls::{Call, CallCache, Stored};
pub(super) use paths::{Origin, origin, outline, outline_holds, short};

/// How many references lie between a timed loop and its registration, at most.
const LONGEST_CHAIN: usize = 10;
const MOST_VISITED: usize = 8192;
/// How far into a table of methods, or an entry, a function's pointer can be.
pub(super) const LARGEST_OBJECT: u64 = 0x180;
/// Parts of the names of the C++ functions that a benchmark's name is handed to.
const TAKE_A_NAME: &[&str] = &[
    "basic_string",
    "memcpy",
    "Benchmark::Benchmark",
    "Benchmark::FunctionBenchmark",
    "::SetName",
    "Benchmark::Name",
    "RegisterBenchmark",
    "make_unique",
    "Bench::name",
    "Bench::run",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Name {
    pub text: String,
    pub location: Option<Location>,
    /// Where it is declared, for when the timed code has no line of the user's.
    pub declaration: Option<Location>,
    /// Where it is registered, which tells two benchmarks of one name apart.
    pub site: u64,
}

impl Name {
    pub fn new(text: String, site: u64) -> Name {
        Name { text, site, ..Name::default() }
    }
}

/// A benchmark that the program gives to its harness.
pub(super) struct Registration {
    pub name: Name,
    /// The functions, or tables of them, by which the harness runs it.
    pub entries: Vec<u64>,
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
        registered: &[Name],
    ) -> Vec<Name> {
        let mut names = harness.names(self, function);
        names.extend_from_slice(registered);
        names.order_by(|a, b| a.text.cmp(&b.text));
        names.dedup_by(|a, b| a.text == b.text);
        if names.is_empty() {
            names.push(self.own_names(function).swap_remove(0));
        }
        for name in names.iter_mut().filter(|name| name.location.is_none()) {
            let mut near = addresses.iter().chain([&function.range.start]);
            let line = near.find_map(|&address| self.users_line(address, function));
            name.location = line.or(name.declaration.take());
        }
        names
    }

    /// The name of each function that was merged into this one, best first. Never empty.
    pub fn own_names(&self, function: &Function) -> Vec<Name> {
        let start = function.range.start;
        let (mut names, mut stems) = (Vec::new(), Vec::new());
        for symbol in &function.names {
            // `f`, `__f` and `f.localalias` are one function of the source.
            let stem = symbol.trim_start_matches('_').trim_end_matches(".localalias");
            if !stems.contains(&stem) {
                stems.push(stem);
                names.push(Name::new(plain_name(symbol), start));
            }
        }
        if names.is_empty() {
            names.push(Name::new(
                format!("{:#x}", self.program.image.display_address(start)),
                start,
            ));
        }
        names
    }

    /// The outermost line of the user's own that `address` was compiled from.
    pub fn users_line(&self, address: u64, function: &Function) -> Option<Location> {
        let frames = self.sources.filter(|_| function.range.contains(&address))?.frames(address);
        let is_users = |at: &Location| origin(&at.file) == Origin::User;
        frames.into_iter().rev().filter_map(|frame| frame.location).find(is_users)
    }

    /// Follows references to `function` backwards, through callers and tables of methods. On each
    /// way it stops where `name` finds something. That is given the referring place, and its target.
    pub fn climb(&self, function: &Function, name: impl Fn(u64, u64) -> Vec<Name>) -> Vec<Name> {
        let mut names = Vec::new();
        self.ancestors(function, |site, target| {
            let known = names.len();
            names.extend(name(site, target));
            names.len() == known
        });
        names
    }

    /// The functions and objects that lead to `function`, each with its distance from it. A way
    /// goes on only past the references that `goes_on` accepts.
    pub fn ancestors(
        &self,
        function: &Function,
        mut goes_on: impl FnMut(u64, u64) -> bool,
    ) -> FxHashMap<u64, usize> {
        let references = &self.inventory.references;
        let mut pending = VecDeque::from([(function.range.start, 0)]);
        let mut visited = FxHashMap::default();
        while let Some((target, depth)) = pending.pop_front() {
            if depth == LONGEST_CHAIN
                || visited.len() == MOST_VISITED
                || visited.contains_key(&target)
            {
                continue;
            }
            visited.insert(target, depth);
            for site in references.to(target).filter(|&site| goes_on(site, target)) {
                let holder =
                    self.inventory.functions_at(vec![site]).pop().map(|it| it.range.start).or_else(
                        || {
                            references
                                .object_holding(site)
                                .filter(|start| site - start < LARGEST_OBJECT)
                        },
                    );
                pending.extend(holder.map(|start| (start, depth + 1)));
            }
        }
        visited
    }

    pub fn text_at(&self, address: u64, length: u64) -> Option<String> {
        text_at(self.program.image, address, length)
    }

    /// The text of the `&str` that lies at `address`.
    pub fn string_at(&self, address: u64) -> Option<String> {
        let image = self.program.image;
        self.text_at(image.pointer_at(address)?, image.initial_pointer_at(address + 8)?)
    }

    /// The text that C++ code hands to a call, or spells out before it.
    pub fn text_given(&self, call: &Call) -> Option<String> {
        let takes_name =
            call.name.is_empty() || TAKE_A_NAME.iter().any(|it| call.name.contains(it));
        let count = if call.name.ends_with("_M_replace") { 4 } else { 2 };
        let passed = call.constants.iter().take(count).flatten().filter(|_| takes_name).find_map(
            |&address| {
                let length = memchr::memchr(0, self.program.image.read_only_at(address)?)?;
                self.text_at(address, length as u64)
            },
        );
        passed.or_else(|| Some(call.spelled.iter().max_by_key(|it| it.text.len())?.text.clone()))
    }

    /// The last such text on the way to `site`, since any call of one of `earlier`.
    pub fn text_before(&self, site: u64, earlier: &[&str]) -> Option<Name> {
        const NEAREST: usize = 16;
        let caller = self.program.image.function_containing(site)?;
        let found = self.inventory.calls.get(self.program, &caller);
        let is_own = |call: &&Call| {
            call.code.contains(&site) || !earlier.iter().any(|it| call.name.contains(it))
        };
        let calls = found.up_to(site).into_iter().rev().take(NEAREST).take_while(is_own);
        // A copy of a string may show only its first words.
        let whole = |copy: String, text: String| {
            let is_cut =
                !earlier.is_empty() && copy.len().is_multiple_of(8) && text.starts_with(&copy);
            if is_cut { text } else { copy }
        };
        Some(Name::new(calls.filter_map(|call| self.text_given(call)).reduce(whole)?, site))
    }
}

/// The demangled name, less the parameters that every benchmark has.
fn plain_name(symbol: &str) -> String {
    let name =
        demangle(symbol).replace("(benchmark::State&)", "").replace("(anonymous namespace)::", "");
    name.trim_start_matches("void ").trim_end_matches("::BenchmarkCase").to_owned()
}

/// The string of `length` bytes at `address`, if it could be a name.
fn text_at(image: &Image<'_>, address: u64, length: u64) -> Option<String> {
    const LONGEST: u64 = 512;
    let bytes = image.read_only_at(address).filter(|_| image.code_at(address).is_none())?;
    let text = str::from_utf8(bytes.get(..length.min(LONGEST + 1) as usize)?).ok()?;
    let is_name = (1..=LONGEST).contains(&length) && !text.contains(char::is_control);
    is_name.then(|| text.to_owned())
}
