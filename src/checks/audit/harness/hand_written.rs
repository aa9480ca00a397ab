//! Two reads of a clock, in a file that uses no harness.

use rustc_hash::FxHashSet;

use super::{Harness, Profile};
use crate::analysis::TimedRegion;
use crate::analysis::cfg::Step;
use crate::checks::audit::explain::Judged;
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::markers::Marker;
use crate::checks::audit::timeline::Timeline;
use crate::flow::{Digraph, NodeId};
use crate::image::{Function, demangle};

/// The language's own libraries read clocks for timeouts and for timing tests.
const RUNTIME: &[&str] = &["std::", "core::", "alloc::", "test::", "__gnu_cxx::", "__"];

/// The largest callee, in bytes, that is searched for a hand-written measurement's loop.
const LARGEST_OPENED: u64 = 2048;

pub(in crate::checks::audit) struct HandWritten;

impl Harness for HandWritten {
    fn profile(&self) -> Profile {
        Profile { times_only_the_user: true, ..Profile::named("hand-written", "hand-written") }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        let mut timers = inventory.users_of(Marker::Clock);
        timers.retain(|function| !function.names.iter().any(|name| is_runtime(name)));
        timers
    }

    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        timeline.between_clocks(&timeline.marked(Marker::Clock))
    }

    /// One function may time several things.
    fn judge(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Judged> {
        let mut polling = if regions.is_empty() { timeline.until_deadline() } else { Vec::new() };
        // A loop that calls anything else until a deadline is waiting, not measuring.
        polling
            .retain(|region| timeline.working_calls(region.nodes.iter().copied()).next().is_none());
        let mut seen: FxHashSet<&[NodeId]> = FxHashSet::default();
        let mut judged = Vec::new();
        for region in regions.iter().chain(&polling) {
            let is_measurement = match region.loops.last() {
                Some(nodes) => seen.insert(nodes),
                None => {
                    (judge.inventory.is_rust || timeline.reads_one_clock(region))
                        && !regions.iter().any(|other| timeline.is_shortcut(region, other))
                }
            };
            if is_measurement {
                judged.extend(judge.region(timeline, region));
            }
        }
        judged
    }

    /// A measurement of one small function may have its loop there.
    fn callees_to_open(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Function> {
        let only_callee = |region: &TimedRegion| {
            let [only] = Vec::from_iter(timeline.working_calls(region.outside_loops()))[..] else {
                return None;
            };
            judge
                .local_callee(timeline, only)
                .filter(|it| it.range.end - it.range.start <= LARGEST_OPENED)
        };
        regions.iter().filter(|region| region.loops.is_empty()).filter_map(only_callee).collect()
    }

    fn advice(&self, _: Cause, is_rust: bool) -> &'static str {
        if is_rust {
            "hide the input and use the result on every trip: `black_box(f(black_box(x)))`"
        } else {
            "on every trip, hide the input with `asm volatile(\"\" : \"+r\"(x))` and use the \
                 result with `asm volatile(\"\" : : \"r\"(f(x)) : \"memory\")`"
        }
    }
}

fn is_runtime(symbol: &str) -> bool {
    let name = demangle(symbol);
    let path = name.trim_start_matches('<');
    // These are generic: the user's own code is inlined into them.
    let is_shell = ["FnOnce::call_once", "begin_short_backtrace", "_State_impl"];
    RUNTIME.iter().any(|prefix| path.starts_with(prefix))
        && !is_shell.iter().any(|part| path.contains(part))
}

impl Timeline<'_> {
    /// Whether a region always ends with a read of the clock that it began with. Other pairs of
    /// reads are a fallback, or take the time of day beside a monotonic time.
    fn reads_one_clock(&self, region: &TimedRegion) -> bool {
        let (graph, values) = (self.graph(), &self.analysis.values);
        let clock = |id: NodeId| {
            let takes_id = values.traces[id].call.as_ref().filter(|call| call.buffer.is_some());
            let first = takes_id.and_then(|call| call.arguments.first());
            (self.callee(id), first.and_then(|&value| values.terms.as_constant(value)))
        };
        let next =
            region.nodes.iter().chain([&region.start]).flat_map(|&id| &graph.nodes[id].successors);
        let mut stops =
            next.filter(|&&id| self.markers[id].is_some() && !region.nodes.contains(&id));
        stops.all(|&stop| clock(stop) == clock(region.start))
            && !region.dead_ends.iter().any(|&id| matches!(graph.nodes[id].step, Step::Exit))
    }

    /// Whether `region` is a copy of `other` for a count of zero, which runs in its place.
    fn is_shortcut(&self, region: &TimedRegion, other: &TimedRegion) -> bool {
        let (first, second) = (region.start.min(other.start), region.start.max(other.start));
        !other.loops.is_empty() && !self.graph().reached_from([first], |from, to| from < to)[second]
    }

    /// A loop that reads a clock once a trip, with no read after it, runs until a deadline.
    fn until_deadline(&self) -> Vec<TimedRegion> {
        let (graph, clocks) = (self.graph(), self.marked(Marker::Clock));
        let is_in_loop = |id: NodeId| self.analysis.loops.innermost[id].is_some();
        let Some(&start) = clocks.first().filter(|&&first| !is_in_loop(first)) else {
            return vec![];
        };
        let outermost = self.analysis.loops.all.iter().filter(|found| found.depth == 0);
        let polling = outermost.filter(|found| clocks.iter().any(|&read| found.contains(read)));
        let region = |nodes: &Vec<NodeId>| TimedRegion {
            start,
            nodes: nodes.clone(),
            is_timed: graph.ids().map(|id| nodes.contains(&id) && !self.is_in_marker[id]).collect(),
            loops: vec![nodes.clone()],
            dead_ends: Vec::new(),
        };
        polling.map(|found| region(&found.nodes)).collect()
    }
}
