//! The functions and instructions that start and stop a timer.

use std::ops::Range;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::references::References;
use crate::analysis::Program;
use crate::analysis::cfg::{Node, Step};
use crate::base::arch::Arch;
use crate::flow::known;
use crate::image::{Image, callable_path};
use crate::machine::reads_counter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Marker {
    Start,
    Stop,
    Pause,
    Resume,
    /// Takes a time that the benchmark measured itself.
    ManualTime,
    /// Reads a clock, which may start or stop a measurement.
    Clock,
}

/// A part of the symbol to search for, and how the demangled name ends before its parameters.
const NAMED: &[(&str, &str, Marker)] = &[
    ("KeepRunning", "benchmark::State::StartKeepRunning", Marker::Start),
    ("KeepRunning", "benchmark::State::FinishKeepRunning", Marker::Stop),
    ("Timing", "benchmark::State::PauseTiming", Marker::Pause),
    ("Timing", "benchmark::State::ResumeTiming", Marker::Resume),
    ("SetIterationTime", "benchmark::State::SetIterationTime", Marker::ManualTime),
    ("Measurement", "measurement::Measurement>::start", Marker::Start),
    ("Measurement", "measurement::Measurement>::end", Marker::Stop),
];

/// The largest function, in bytes, that is taken for a wrapper of the one clock that it reads.
const LARGEST_WRAPPER: u64 = 320;
const DEEPEST_WRAPPER: usize = 4;

pub(super) struct Markers {
    functions: FxHashMap<u64, Marker>,
    /// Where the bytes of an instruction that reads the cycle counter are, in ascending order.
    pub counter_reads: Vec<u64>,
}

impl Markers {
    pub fn of(image: &Image<'_>, references: &References) -> Markers {
        let mut markers = Markers { functions: named(image), counter_reads: counter_reads(image) };
        for _ in 0..DEEPEST_WRAPPER {
            let sites = markers.sites(references, Marker::Clock).into_iter();
            let mut wrappers: Vec<_> = sites.filter_map(|at| image.function_range(at)).collect();
            wrappers.retain(|range| markers.is_wrapper(image, references, range));
            for wrapper in wrappers {
                markers.functions.insert(wrapper.start, Marker::Clock);
            }
        }
        markers
    }

    pub fn add(&mut self, function: u64, marker: Marker) {
        self.functions.insert(function, marker);
    }

    pub fn of_function(&self, address: u64) -> Option<Marker> {
        self.functions.get(&address).copied()
    }

    pub fn of_node(&self, node: &Node) -> Option<Marker> {
        match &node.step {
            Step::Call(callee) | Step::Enter(callee) => self.of_function(callee.address?),
            _ => reads_counter(&node.instruction).then_some(Marker::Clock),
        }
    }

    /// The places that may use a marker of this kind.
    pub fn sites(&self, references: &References, kind: Marker) -> Vec<u64> {
        let functions = self.functions.iter().filter(|(_, marker)| **marker == kind);
        let mut sites: Vec<u64> = functions.flat_map(|(&at, _)| references.to(at)).collect();
        if kind == Marker::Clock {
            sites.extend(&self.counter_reads);
        }
        sites
    }

    pub fn counter_reads_in(&self, range: &Range<u64>) -> usize {
        let count_below = |end| self.counter_reads.partition_point(|&at| at < end);
        count_below(range.end) - count_below(range.start)
    }

    /// Whether a function does little but read a clock once.
    fn is_wrapper(&self, image: &Image<'_>, references: &References, range: &Range<u64>) -> bool {
        if range.end - range.start > LARGEST_WRAPPER || self.functions.contains_key(&range.start) {
            return false;
        }
        let is_clock = |to: u64| self.of_function(to) == Some(Marker::Clock);
        let is_harmless = |to: u64| {
            let is_small = |callee: Range<u64>| callee.end - callee.start <= 2 * LARGEST_WRAPPER;
            let is_for_errors =
                |name: &String| known::never_returns(name) || name.contains("errno");
            match image.function_range(to) {
                Some(callee) => is_small(callee) && self.of_function(to).is_none(),
                None => !image.is_import(to) || image.names_at(to).iter().any(is_for_errors),
            }
        };
        let (clocks, others): (Vec<_>, Vec<_>) =
            references.within(range.clone()).partition(|&to| is_clock(to));
        clocks.len() + self.counter_reads_in(range) == 1
            && others.into_iter().all(is_harmless)
            && reads_once(image, range, clocks.len())
    }
}

/// A clock that is called through a register may be read many times for one reference.
fn reads_once(image: &Image<'_>, range: &Range<u64>, references: usize) -> bool {
    let program = Program::new(image);
    let mut reads = references;
    for instruction in program.sweep(range.clone(), &[]).flatten() {
        let is_call = matches!(&*instruction.mnemonic, "call" | "blr");
        let is_by_register = !instruction.operands.contains(['[', '0']);
        reads += usize::from(reads_counter(&instruction) || (is_call && is_by_register));
    }
    reads == 1
}

fn named(image: &Image<'_>) -> FxHashMap<u64, Marker> {
    let mut functions = FxHashMap::default();
    for group in NAMED.chunk_by(|a, b| a.0 == b.0) {
        for (symbol, address) in image.symbols_mentioning(group[0].0) {
            let Some(path) = callable_path(&symbol) else { continue };
            let found = group.iter().find(|(_, end, _)| path.ends_with(end));
            functions.extend(found.map(|f| (address, f.2)));
        }
    }
    for needle in known::clock_needles() {
        let mut symbols = image.symbols_mentioning(needle);
        symbols.retain(|(name, _)| known::is_clock(name));
        functions.extend(symbols.into_iter().map(|(_, address)| (address, Marker::Clock)));
    }
    functions
}

fn counter_reads(image: &Image<'_>) -> Vec<u64> {
    // `rdtsc` and `rdtscp`; and the upper bytes of `mrs` from the timer's and the PMU's registers.
    let patterns: &[&[u8]] = match image.arch() {
        Arch::X86_64 => &[b"\x0f\x31", b"\x0f\x01\xf9"],
        Arch::Aarch64 => &[b"\xe0\x3b\xd5", b"\x9d\x3b\xd5"],
    };
    let mut found = Vec::new();
    for (start, code) in image.code_sections() {
        let offsets = patterns.iter().flat_map(|pattern| memmem::find_iter(code, pattern));
        found.extend(offsets.map(|offset| start + offset as u64));
    }
    found.sort_unstable();
    found
}
