//! The functions and instructions that start and stop a timer.

use rustc_hash::FxHashMap;

use super::harness::HARNESSES;
use crate::analysis::Program;
use crate::analysis::cfg::{Node, Step};
use crate::analysis::references::References;
use crate::base::order::distinct;
use crate::base::parallel;
use crate::flow::{Body, known};
use crate::image::callable_path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Marker {
    Start,
    Stop,
    Pause,
    Resume,
    /// Takes a time that the benchmark measured itself.
    ManualTime,
    /// Sums up a round of samples.
    Summary,
    /// Reads a clock, which may start or stop a measurement.
    Clock,
    /// Arranges for a signal that ends the measurement.
    Alarm,
}

/// A part of a marker's symbol to search for, and how its demangled name ends before its parameters.
pub(super) type NamedMarker = (&'static str, &'static str, Marker);

/// The largest function, in bytes, that is taken for a wrapper of `alarm`.
const LARGEST_ALARM: u64 = 128;

pub(super) struct Markers {
    functions: FxHashMap<u64, Marker>,
}

impl Markers {
    pub fn named(program: &Program<'_>) -> Markers {
        Markers { functions: named(program) }
    }

    pub fn add_wrappers(&mut self, program: &Program<'_>, references: &References) {
        let image = program.image;
        // Only what uses a clock can be a wrapper of one, and not what sums up samples.
        let start = |site| Some(image.function_range(site)?.start);
        let samplers =
            distinct(self.sites(references, Marker::Summary).into_iter().filter_map(start));
        let mut sites = self.sites(references, Marker::Clock);
        while !sites.is_empty() {
            let users = sites
                .into_iter()
                .filter_map(start)
                .filter(|it| samplers.binary_search(it).is_err());
            let users = distinct(users.filter(|&user| self.of_function(user).is_none()));
            let found = parallel::map(&users, |&user| program.clock(user).map(|_| user));
            sites = found.iter().flatten().flat_map(|&wrapper| references.to(wrapper)).collect();
            found.into_iter().flatten().for_each(|wrapper| self.add(wrapper, Marker::Clock));
        }
        let setters = self.sites(references, Marker::Alarm);
        for range in setters.into_iter().filter_map(|site| image.function_range(site)) {
            let has_loop = || {
                !program.code.loops(&mut Body::read(image, std::slice::from_ref(&range))).is_empty()
            };
            if range.end - range.start <= LARGEST_ALARM && !has_loop() {
                self.functions.entry(range.start).or_insert(Marker::Alarm);
            }
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = u64> {
        self.functions.keys().copied()
    }

    pub fn of_kind(&self, kind: Marker) -> Vec<u64> {
        self.functions().filter(|it| self.functions[it] == kind).collect()
    }

    pub fn add(&mut self, function: u64, marker: Marker) {
        self.functions.insert(function, marker);
    }

    pub fn of_function(&self, address: u64) -> Option<Marker> {
        self.functions.get(&address).copied()
    }

    pub fn of_node(&self, program: &Program<'_>, node: &Node) -> Option<Marker> {
        match &node.step {
            Step::Call(callee) | Step::Enter(callee) => self.of_function(callee.address?),
            _ => program.reads_clock(node).then_some(Marker::Clock),
        }
    }

    /// The places that may use a marker of this kind.
    pub fn sites(&self, references: &References, kind: Marker) -> Vec<u64> {
        let mut sites = Vec::from_iter(self.of_kind(kind).iter().flat_map(|&at| references.to(at)));
        if kind == Marker::Clock {
            sites.extend(&references.timer_reads);
        }
        sites
    }
}

fn named(program: &Program<'_>) -> FxHashMap<u64, Marker> {
    let (image, mut functions) = (program.image, FxHashMap::default());
    for setter in ["alarm", "setitimer"] {
        let symbols = image.symbols_mentioning(setter).into_iter();
        let own = symbols.filter(|(name, _)| known::canonical(name) == setter);
        functions.extend(own.map(|(_, address)| (address, Marker::Alarm)));
    }
    for group in HARNESSES.iter().flat_map(|harness| harness.markers().chunk_by(|a, b| a.0 == b.0))
    {
        for (symbol, address) in image.symbols_mentioning(group[0].0) {
            let Some(path) = callable_path(&symbol) else { continue };
            let found = group.iter().find(|(_, end, _)| path.ends_with(end));
            functions.extend(found.map(|f| (address, f.2)));
        }
    }
    for needle in known::clock_needles() {
        let mut symbols = image.symbols_mentioning(needle);
        symbols.retain(|(name, at)| known::clock(name).is_some() && program.clock(*at).is_some());
        functions.extend(symbols.into_iter().map(|(_, address)| (address, Marker::Clock)));
    }
    functions
}
