//! From a function to a verdict on each loop that it times.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::explain::{self, Judged};
use super::harness::Harness;
use super::markers::Marker;
use super::region::{Region, Timeline};
use super::trip::{Activity, Batches, Doubt, Habits, Trip};
use super::{Survey, hollow};
use crate::analysis::cfg::{NodeId, ROOT_CONTEXT, Step};
use crate::analysis::values::{Roots, Term, Value};
use crate::analysis::{Program, Splicing};
use crate::base::verdict::Verdict;
use crate::flow::known::Focus;
use crate::image::{Function, demangle};

/// How many levels of callees are searched for a loop or a marker.
const DEEPEST_SEARCH: usize = 3;
/// The largest callee, in bytes, that is searched for a hand-written measurement's loop.
const LARGEST_OPENED: u64 = 2048;
/// Where `benchmark::State` keeps `max_iterations`. It counts down at offset 0.
const ITERATIONS_OFFSET: i64 = 0x10;

pub(super) struct Judge<'a> {
    pub survey: &'a Survey<'a>,
    pub program: &'a Program<'a>,
    pub harness: Harness,
    pub function: &'a Function,
}

impl<'a> Judge<'a> {
    /// A harness's function is one benchmark. A hand-written one may time several things.
    pub fn run(&self) -> Vec<Judged> {
        let mut required = FxHashSet::default();
        let mut judged = None;
        for _ in 0..=DEEPEST_SEARCH {
            let splicing = match required.is_empty() {
                true => Splicing::None,
                false => Splicing::Small { required: required.clone() },
            };
            let Some(analysis) = self.program.analyse(self.function, &Focus::default(), &splicing)
            else {
                break;
            };
            let timeline = Timeline::new(&analysis, self.survey, self.program);
            let mut regions = timeline.regions(self.harness);
            for region in &mut regions {
                if self.habits(&timeline, region).batches.is_some() {
                    self.drop_callees_loops(&timeline, region, &required);
                }
            }
            judged = Some(self.judge_all(&timeline, &regions));
            let known = required.len();
            required.extend(self.callees_to_open(&timeline, &regions));
            if required.len() == known {
                break;
            }
        }
        judged.unwrap_or_else(|| self.not_found("the function is too large to analyse"))
    }

    /// Only a function that is surely a benchmark is reported when no loop is found in it.
    fn not_found(&self, why: &str) -> Vec<Judged> {
        let is_benchmark = matches!(self.harness, Harness::GoogleBenchmark | Harness::Criterion);
        Vec::from_iter(is_benchmark.then(|| explain::not_found(self.function, why)))
    }

    fn habits(&self, timeline: &Timeline<'_>, region: &Region) -> Habits {
        let analysis = timeline.analysis;
        let state = || {
            let start =
                timeline.marked(Marker::Start).into_iter().rfind(|&id| id <= region.start)?;
            let call = analysis.values.traces[start].call.as_ref();
            let passed = call.and_then(|call| call.arguments.first().copied());
            passed.or(Some(analysis.values.terms.entry(self.program.abi.arguments[0])))
        };
        let is_batched = || match self.function.names.first() {
            Some(symbol) => demangle(symbol).contains("iter_batched"),
            None => analysis.loops.innermost[region.start].is_some(),
        };
        let (state, batches) = match self.harness {
            Harness::GoogleBenchmark => (state(), None),
            Harness::Criterion => (None, is_batched().then_some(Batches::Collected)),
            Harness::Divan => (None, Some(Batches::Deferred)),
            Harness::HandWritten => (None, None),
        };
        Habits { state, batches }
    }

    /// A loop in a small callee that came along with those opened is part of the work, and is not
    /// the timed loop.
    fn drop_callees_loops(
        &self,
        timeline: &Timeline<'_>,
        region: &mut Region,
        opened: &FxHashSet<u64>,
    ) {
        region.loops.retain(|nodes| {
            let header = &timeline.analysis.graph.nodes[nodes[0]];
            let home = self.program.image.function_range(header.address());
            header.context == ROOT_CONTEXT || home.is_some_and(|home| opened.contains(&home.start))
        });
    }

    /// The callees that may hold a marker or a loop that the function itself lacks.
    fn callees_to_open(&self, timeline: &Timeline<'_>, regions: &[Region]) -> Vec<u64> {
        let (graph, survey) = (&timeline.analysis.graph, self.survey);
        let local = |id: NodeId| match &graph.nodes[id].step {
            Step::Call(callee) if callee.is_local && timeline.markers[id].is_none() => {
                self.program.image.function_containing(callee.address?)
            }
            _ => None,
        };
        let has_marker = |callee: &Function| {
            let mut targets = survey.references.within(callee.range.clone());
            targets.any(|target| survey.markers.of_function(target).is_some())
        };
        let is_iterator = |callee: &Function| {
            let name = callee.names.first().map(|name| demangle(name));
            name.is_none_or(|name| ["fold", "extend", "for_each"].iter().any(|p| name.contains(p)))
        };
        let mut callees: Vec<Function> = Vec::new();
        match self.harness {
            Harness::GoogleBenchmark | Harness::Criterion if regions.is_empty() => {
                callees.extend(graph.ids().filter_map(local).filter(has_marker));
            }
            // A measurement of one small function may have its loop there.
            Harness::HandWritten => {
                for region in regions.iter().filter(|region| region.loops.is_empty()) {
                    if let [only] =
                        Vec::from_iter(timeline.working_calls(region.outside_loops()))[..]
                    {
                        let is_small = |f: &Function| f.range.end - f.range.start <= LARGEST_OPENED;
                        callees.extend(local(only).filter(is_small));
                    }
                }
            }
            Harness::Criterion => {
                for region in regions.iter().filter(|region| region.loops.is_empty()) {
                    let has_batches = self.habits(timeline, region).batches.is_some();
                    let called = region.outside_loops().filter_map(local);
                    callees.extend(called.filter(|callee| !has_batches || is_iterator(callee)));
                }
            }
            Harness::GoogleBenchmark | Harness::Divan => {}
        }
        callees.into_iter().map(|callee| callee.range.start).collect()
    }

    fn judge_all(&self, timeline: &Timeline<'_>, regions: &[Region]) -> Vec<Judged> {
        if self.harness == Harness::HandWritten {
            return self.judge_hand_written(timeline, regions);
        }
        // The other regions are error paths, and batches of one.
        let has_loops = regions.iter().any(|region| !region.loops.is_empty());
        let chosen = regions.iter().filter(|region| region.loops.is_empty() != has_loops);
        let mut judged: Vec<Judged> = chosen.filter_map(|r| self.judge(timeline, r)).collect();
        // Versions of one loop, for a length of zero say, need not all work. Neither need all the
        // code that surrounds a deleted batch be idle.
        judged.sort_by_key(|one| (one.check.verdict, Reverse(one.check.path.len())));
        let is_deleted_batch = self.harness == Harness::Criterion && !has_loops;
        let is_real = |one: &Judged| one.check.verdict == Verdict::Pass;
        if is_deleted_batch && judged.iter().any(is_real) && judged.iter().any(Judged::is_hollow) {
            return self.not_found("a batch of one does work, but no loop over a batch was found");
        }
        let best = if is_deleted_batch { judged.pop() } else { judged.into_iter().next() };
        best.map_or_else(|| self.not_found("no timed loop was found in it"), |best| vec![best])
    }

    fn judge_hand_written(&self, timeline: &Timeline<'_>, regions: &[Region]) -> Vec<Judged> {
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
                    (self.survey.is_rust || timeline.reads_one_clock(region))
                        && !regions.iter().any(|other| timeline.is_shortcut(region, other))
                }
            };
            if is_measurement {
                judged.extend(self.judge(timeline, region));
            }
        }
        judged
    }

    fn judge(&self, timeline: &Timeline<'_>, region: &Region) -> Option<Judged> {
        let whole = Trip {
            program: self.program,
            timeline,
            habits: self.habits(timeline, region),
            scope: &region.nodes,
            is_timed: &region.is_timed,
        };
        let judged = match region.loops.is_empty() {
            true => self.judge_straight_line(whole, region)?,
            false => self.judge_loops(whole, region),
        };
        let unseen = region.dead_ends.iter().find(|&&id| may_come_back(whole, region, id));
        Some(match unseen {
            Some(&node) if judged.is_hollow() => explain::unclear(whole, Doubt::Obstacle, node),
            _ => judged,
        })
    }

    fn judge_loops(&self, whole: Trip<'_>, region: &Region) -> Judged {
        let activity = |nodes: &'_ [NodeId]| Trip { scope: nodes, ..whole }.activity();
        let (timed, others) = self.timed_loops(whole, region);
        // Of loops that do as much, the last is not the peeled first iteration.
        let found = timed.iter().map(|&nodes| (activity(nodes), nodes)).max();
        let elsewhere = || {
            let work = others.iter().map(|nodes| activity(nodes).node());
            let mut calls = whole.timeline.working_calls(region.outside_loops());
            work.flatten().next().or_else(|| calls.next())
        };
        let Some((activity, nodes)) = found else {
            return match elsewhere() {
                Some(node) => explain::unclear(whole, Doubt::Outside, node),
                None => hollow::without_loop(self, whole, region),
            };
        };
        let trip = Trip { scope: nodes, ..whole };
        match activity {
            Activity::Work(node) => explain::real(trip, node),
            Activity::Unclear(doubt, node) => explain::unclear(trip, doubt, node),
            Activity::Nothing => match elsewhere().filter(|_| self.harness == Harness::HandWritten)
            {
                Some(node) => explain::unclear(trip, Doubt::Outside, node),
                None => hollow::with_loop(self, whole, trip),
            },
        }
    }

    /// Parts the loops that run once for each iteration from those that hold hoisted work.
    fn timed_loops<'r>(
        &self,
        whole: Trip<'_>,
        region: &'r Region,
    ) -> (Vec<&'r [NodeId]>, Vec<&'r [NodeId]>) {
        let graph = &whole.timeline.analysis.graph;
        let loops = || region.loops.iter().map(Vec::as_slice);
        let mut counted: Vec<&[NodeId]> =
            loops().filter(|nodes| is_counted(whole, nodes)).collect();
        // After a batch comes a loop that drops whatever inputs are left.
        let only_drops = |scope: &&[NodeId]| {
            matches!(Trip { scope, ..whole }.activity(), Activity::Unclear(Doubt::Release, _))
        };
        if whole.habits.batches.is_some() && !counted.iter().all(only_drops) {
            counted.retain(|nodes| !only_drops(nodes));
        }
        let is_last = |nodes: &&[NodeId]| {
            let is_inside = |_, to| region.nodes.binary_search(&to).is_ok();
            let reached = graph.reached_from([nodes[0]], is_inside);
            counted.contains(nodes)
                && counted.iter().all(|other| other == nodes || !reached[other[0]])
        };
        loops().partition(is_last)
    }

    fn judge_straight_line(&self, whole: Trip<'_>, region: &Region) -> Option<Judged> {
        let timeline = whole.timeline;
        let loops = &timeline.analysis.loops;
        let around = loops.innermost[region.start].map(|index| &loops.all[index].nodes[..]);
        let is_by_clock = timeline.markers[region.start] == Some(Marker::Clock);
        let first_call = timeline.working_calls(region.outside_loops()).next();
        if self.harness == Harness::GoogleBenchmark && !is_by_clock {
            // A compiler can turn the whole loop into one `memset`.
            let fills = |&id: &NodeId| {
                timeline.analysis.values.traces[id]
                    .call
                    .as_ref()
                    .is_some_and(|call| call.buffer.is_some())
            };
            return Some(match region.outside_loops().find(fills) {
                Some(node) => explain::unclear(whole, Doubt::Outside, node),
                None => hollow::without_loop(self, whole, region),
            });
        }
        // With the clock read on every trip, the loop is around the region.
        let with_start = [&[region.start], &region.nodes[..]].concat();
        let is_timed = if whole.habits.batches.is_some() {
            timeline.always_run(region)
        } else {
            region.is_timed.clone()
        };
        let trip = Trip { scope: around.unwrap_or(&with_start), is_timed: &is_timed, ..whole };
        Some(match trip.activity() {
            Activity::Nothing if self.harness == Harness::Divan => {
                explain::unclear(trip, Doubt::Outside, region.start)
            }
            Activity::Nothing => hollow::without_loop(self, whole, region),
            Activity::Work(node)
                if around.is_some() && (first_call.is_some() || whole.habits.batches.is_none()) =>
            {
                explain::real(trip, node)
            }
            _ if self.harness == Harness::HandWritten
                && around.is_none()
                && first_call.is_some() =>
            {
                return None;
            }
            Activity::Work(node) => explain::unclear(trip, Doubt::Outside, node),
            Activity::Unclear(doubt, node) => explain::unclear(trip, doubt, node),
        })
    }
}

/// Whether work may go on unseen past a dead end: after a jump that cannot be followed, or in the
/// handler of an exception that every iteration throws.
fn may_come_back(whole: Trip<'_>, region: &Region, dead_end: NodeId) -> bool {
    const CHECKS: &[&str] = &["assert", "abort", "_chk_fail", "unwrap_failed", "expect_failed"];
    let is_check = |name: &String| CHECKS.iter().any(|part| name.contains(part));
    match &whole.node(dead_end).step {
        Step::Obstacle(_) => true,
        Step::Call(callee) => {
            region.loops.is_empty()
                && whole.habits.batches != Some(Batches::Collected)
                && !callee.names.iter().any(is_check)
        }
        _ => false,
    }
}

/// Whether a loop may end by the harness's count of iterations, where that can be told.
fn is_counted(whole: Trip<'_>, nodes: &[NodeId]) -> bool {
    let Some(state) = whole.habits.state else { return true };
    let (graph, values) = (&whole.timeline.analysis.graph, &whole.timeline.analysis.values);
    let leaves =
        |id: &&NodeId| graph.nodes[**id].successors.iter().any(|n| nodes.binary_search(n).is_err());
    let tested = nodes.iter().filter(leaves).filter_map(|&id| values.traces[id].branch);
    let is_count = |&value: &Value| {
        let Term::Loaded { address, .. } = values.terms.term(value) else { return false };
        let at = values.terms.locate(address);
        let is_lost = values.terms.roots(address).has(Roots::STACK);
        at.offset == ITERATIONS_OFFSET || (at.base == state && at.offset == 0) || is_lost
    };
    let is_manual = !whole.timeline.marked(Marker::ManualTime).is_empty();
    is_manual
        || values.ancestry(tested.flat_map(|test| test.subjects()), |_| true).iter().any(is_count)
}
