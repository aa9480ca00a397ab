//! `#[bench]`, of Rust's own test runner.

use rustc_hash::FxHashSet;

use super::{Harness, Profile, RUST_ADVICE};
use crate::analysis::TimedRegion;
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::markers::{Marker, NamedMarker};
use crate::checks::audit::naming::{Name, Namer, Registration, outline_holds};
use crate::checks::audit::timeline::Timeline;
use crate::flow::{Digraph, NodeId};
use crate::image::{Function, Location};

/// The tag of `TestFn::StaticBenchFn`, which comes before its pointer.
const BENCHMARK_TAG: u64 = 1;
/// No release's `TestDescAndFn` is larger.
const LARGEST_ENTRY: u64 = 0xb0;

pub(super) struct Libtest;

impl Harness for Libtest {
    fn profile(&self) -> Profile {
        Profile {
            is_generic: true,
            lists_all_benchmarks: true,
            samples_in_rounds: true,
            runs_tests: true,
            ..Profile::named("libtest", "libtest")
        }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        Some(("test_main_static", "RUST_TEST_THREADS"))
    }

    fn markers(&self) -> &'static [NamedMarker] {
        &[("winsorize", "test::stats::winsorize", Marker::Summary)]
    }

    /// Each test and benchmark has a static entry, with its name, its place and its function.
    fn registrations(&self, namer: &Namer<'_, '_>) -> Vec<Registration> {
        let (image, references) = (namer.program.image, &namer.inventory.references);
        let is_tagged = |slot: u64| {
            let before = image.bytes_at(slot.wrapping_sub(8));
            before.is_some_and(|it| it.starts_with(&BENCHMARK_TAG.to_le_bytes()))
        };
        let registration = |(slot, function): (u64, u64)| {
            let start = references.object_holding(slot).filter(|it| slot - it < LARGEST_ENTRY)?;
            let fields = (start..start + LARGEST_ENTRY).step_by(8);
            let fields = fields.take_while(|&at| references.object_holding(at) == Some(start));
            let texts = Vec::from_iter(fields.clone().filter_map(|at| namer.string_at(at)));
            let is_path =
                |text: &&String| text.chars().all(|it| it.is_alphanumeric() || "_:#".contains(it));
            let file = texts.iter().find(|text| text.ends_with(".rs"))?.clone();
            let name = texts.iter().find(is_path)?.clone();
            let words = Vec::from_iter(fields.filter_map(|at| image.initial_pointer_at(at)));
            let declaration = line_among(&words).map(|line| Location { file, line });
            let name = Name { declaration, ..Name::new(name, slot) };
            Some(Registration { name, entries: vec![function] })
        };
        namer.inventory.pointers_to_functions(is_tagged).filter_map(registration).collect()
    }

    /// A copy of `ns_iter_inner` takes one sample, and is judged with the function that calls it.
    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        let (image, references) = (inventory.image, &inventory.references);
        let start_of = |site| image.function_range(site).map(|range| range.start);
        let summaries = inventory.markers.sites(references, Marker::Summary);
        let samplers = FxHashSet::from_iter(summaries.into_iter().filter_map(start_of));
        let is_sampler = |site| start_of(site).is_some_and(|it| samplers.contains(&it));
        let mut users = inventory.users_of(Marker::Clock);
        users.retain(|it| {
            is_sampler(it.range.start) || !references.to(it.range.start).all(is_sampler)
        });
        users
    }

    /// Samples are taken in a loop, within a loop that goes on until they agree. The runs outside
    /// those are single, and only choose the count.
    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        let loops = &timeline.analysis.loops;
        let reads = first_round(timeline).unwrap_or_else(|| last_measurement(timeline));
        let is_stop = |read: usize| {
            let callee = timeline.graph().nodes[read].step.callee();
            callee.is_some_and(|it| it.names.iter().any(|name| outline_holds(name, "::elapsed")))
        };
        // A rotated loop starts its next sample at its end, so the reads come in the other order.
        let turned = |region: TimedRegion| {
            let (stop, level) = (region.start, loops.innermost[region.start]);
            let start = reads.iter().find(|&&it| loops.innermost[it] == level && !is_stop(it));
            let turned = start
                .filter(|_| is_stop(stop))
                .and_then(|&it| timeline.region(it, &reads, &[stop]));
            turned.unwrap_or(region)
        };
        timeline.between_clocks(&reads).into_iter().map(turned).collect()
    }

    fn callees_to_open(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Function> {
        let is_in_loop = |&read: &usize| timeline.analysis.loops.innermost[read].is_some();
        let samples = regions.is_empty()
            && (timeline.marked(Marker::Clock).iter().any(is_in_loop)
                || first_round(timeline).is_some());
        if samples { judge.callees_with_markers(timeline) } else { Vec::new() }
    }

    fn advice(&self, _: Cause, _: bool) -> &'static str {
        RUST_ADVICE
    }
}

/// An entry has the line and column where the function's name starts, and those where it ends.
fn line_among(words: &[u64]) -> Option<u32> {
    words.windows(4).find_map(|span| match *span {
        [line @ (1..), column @ (1..), last, end] if line == last && column < end => {
            line.try_into().ok()
        }
        _ => None,
    })
}

/// If the graph ends where the first round is summed up: the reads of the clock in that round's
/// loop, which are the last to come before it.
fn first_round(timeline: &Timeline<'_>) -> Option<Vec<NodeId>> {
    let (graph, loops) = (timeline.graph(), &timeline.analysis.loops);
    let mut ends = timeline.marked(Marker::Summary);
    ends.retain(|&id| graph.successors(id).is_empty());
    ends.first()?;
    let reads = timeline.marked(Marker::Clock);
    let is_last = graph.reaching(ends, |_, to| !reads.contains(&to));
    let mut round = Vec::new();
    for found in loops.all.iter().filter(|it| it.depth == 0) {
        let own = Vec::from_iter(reads.iter().copied().filter(|&read| found.contains(read)));
        if own.iter().any(|&read| is_last[read]) {
            round.extend(own);
        }
    }
    round.sort_unstable();
    Some(round)
}

/// The reads of the clock in the samples of the last call of `iter`, whose time is the one printed.
fn last_measurement(timeline: &Timeline<'_>) -> Vec<NodeId> {
    let (graph, loops) = (timeline.graph(), &timeline.analysis.loops);
    let mut reads = timeline.marked(Marker::Clock);
    reads.retain(|&read| loops.innermost[read].is_some_and(|it| loops.all[it].depth > 0));
    for found in loops.all.iter().filter(|it| it.depth == 0) {
        let reached = graph.reached_from([found.nodes[0]], |_, _| true);
        if reads.iter().any(|&read| reached[read] && !found.contains(read)) {
            reads.retain(|&read| !found.contains(read));
        }
    }
    reads
}
