//! From a function to a verdict on each loop that it times.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::accumulator;
use super::callee::CallKind;
use super::explain::{self, Judged};
use super::harness::Harness;
use super::hollow::{self, Cause};
use super::instruction::{Effort, effort_of};
use super::inventory::Inventory;
use super::markers::Marker;
use super::pointers;
use super::rivals;
use super::scaffolding;
use super::set_up;
use super::timeline::Timeline;
use super::trip::{Activity, Batches, Doubt, Trip};
use crate::analysis::TimedRegion;
use crate::analysis::cfg::{ROOT_CONTEXT, Step};
use crate::analysis::uses::{Op, Uses};
use crate::analysis::values::{Roots, Term, Value};
use crate::analysis::{Guide, Program, Splicing};
use crate::base::order::Order;
use crate::base::verdict::Verdict;
use crate::flow::Digraph;
use crate::flow::NodeId;
use crate::image::Function;
use crate::machine::FlowKind;
use crate::machine::ir::Effect;

/// How many levels of callees are searched for a loop or a marker.
const DEEPEST_SEARCH: usize = 3;
/// A function that samples in rounds also runs the benchmark once alone, and once to choose a count.
const COPIES_OF_A_SAMPLE: u64 = 4;
/// Of one measurement. A function that sums up more makes several.
const ROUNDS: usize = 2;

pub(super) struct Judge<'a> {
    pub inventory: &'a Inventory<'a>,
    pub program: &'a Program<'a>,
    pub harness: &'static dyn Harness,
    pub function: &'a Function,
}

impl<'a> Judge<'a> {
    pub fn run(&self) -> Vec<Judged> {
        // Later rounds have copies of the first one's loop, so they are read only in case of doubt.
        let summaries = self.inventory.markers.of_kind(Marker::Summary);
        if self.harness.profile().samples_in_rounds && self.measures_once(&summaries) {
            let judged = self.run_until(&summaries);
            if matches!(&judged[..], [one] if one.check.verdict != Verdict::Unproven) {
                return judged;
            }
        }
        self.run_until(&[])
    }

    /// Whether it uses `summaries` no more often than one measurement does.
    fn measures_once(&self, summaries: &[u64]) -> bool {
        let (mut calls, mut loads) = (0, 0);
        for &summary in summaries {
            for site in
                self.inventory.references.to(summary).filter(|it| self.function.range.contains(it))
            {
                match self.program.code.instruction_at(site).map(|it| it.meaning().flow) {
                    Ok(FlowKind::Next) => loads += 1,
                    _ => calls += 1,
                }
            }
        }
        !summaries.is_empty() && calls.max(loads) <= ROUNDS
    }

    /// With `last_callees`, it reads only as far as a call of one, and opens only calls in loops.
    fn run_until(&self, last_callees: &[u64]) -> Vec<Judged> {
        let likely_callee = &|call| self.inventory.references.callee_at(call);
        let copies = if last_callees.is_empty() { 1 } else { COPIES_OF_A_SAMPLE };
        let (mut required, mut unopened) = (FxHashSet::default(), Vec::new());
        let mut judged = None;
        for _ in 0..=DEEPEST_SEARCH {
            let splicing = match required.is_empty() {
                true => Splicing::None,
                false => Splicing::Small { required: required.clone(), follows_handlers: false },
            };
            let guide = Guide { likely_callee, last_callees, unopened: &unopened, copies };
            let Some(analysis) = self.program.analyse_guided(self.function, &splicing, guide)
            else {
                break;
            };
            if required.is_empty() && !last_callees.is_empty() {
                let nodes = analysis.graph.nodes.iter().zip(&analysis.loops.innermost);
                unopened.extend(nodes.filter(|it| it.1.is_none()).map(|it| it.0.address()));
            }
            let mut timeline = Timeline::new(&analysis, self.inventory);
            let mut regions = self.harness.regions(&timeline);
            pointers::mark_doubtful(self, &mut timeline, &regions);
            for region in &mut regions {
                set_up::leave_out(&timeline, region);
                if self.harness.bookkeeping(self, &timeline, region).batches.is_some() {
                    self.drop_callees_loops(&timeline, region, &required);
                }
            }
            judged = Some(self.harness.judge(self, &timeline, &regions));
            let known = required.len();
            let callees = self.harness.callees_to_open(self, &timeline, &regions);
            required.extend(callees.iter().map(|callee| callee.range.start));
            if required.len() == known {
                break;
            }
        }
        let too_large =
            || vec![explain::not_found(self.function, "the function is too large to analyse")];
        let mut judged = judged.unwrap_or_else(too_large);
        for one in judged.iter_mut().filter(|one| one.doubt.is_some_and(Doubt::is_residue)) {
            let advice = self.harness.advice(Cause::Deleted, self.inventory.is_rust);
            one.check.help = one.check.help.take().map(|excuse| format!("{advice}; {excuse}"));
        }
        judged
    }

    /// The verdict on a trip that may be work, with what could settle it.
    pub fn doubtful(&self, whole: Trip<'_>, trip: Trip<'_>, doubt: Doubt, node: NodeId) -> Judged {
        if doubt == Doubt::Accumulator {
            return accumulator::judge(self, whole, trip, node);
        }
        let mut judged = explain::unclear(trip, doubt, node);
        if matches!(doubt, Doubt::Read | Doubt::Write) {
            let with = |test: fn(&Effect) -> bool| {
                let nodes = trip.timed().map(|id| trip.node(id));
                Vec::from_iter(
                    nodes.filter(|it| it.effects().iter().any(test)).map(|it| it.address()),
                )
            };
            let clues = &mut judged.clues;
            clues.loads = with(|effect| matches!(effect, Effect::Load { .. }));
            clues.stores = with(|effect| matches!(effect, Effect::Store { .. }));
            let is_one_way =
                |op: &Op<'_>| op.span.is_none_or(|it| it.is_on_stack() == op.is_store());
            clues.only_fills_the_stack = doubt == Doubt::Read
                && trip.timeline.inventory.is_rust
                && Uses::new(trip.timeline.analysis, self.program.abi, trip.scope)
                    .ops
                    .iter()
                    .all(is_one_way);
            let message =
                "the work was deleted: a trip only hides its inputs, and nothing uses them";
            let hollow = hollow::verdict(self, Cause::Deleted, message);
            clues.if_hollow =
                Some(hollow.notes(clues.stores.clone(), "hides an input").path(trip.addresses()));
            clues.if_real = Some(explain::real(trip, node).check);
        }
        judged
    }

    /// Only a function that is surely a benchmark is reported when no loop is found in it.
    pub fn not_found(&self, why: &str) -> Vec<Judged> {
        let is_benchmark = self.harness.profile().is_sure_of_candidates;
        Vec::from_iter(is_benchmark.then(|| explain::not_found(self.function, why)))
    }

    /// A loop in a small callee that came along with those opened is part of the work, and is not
    /// the timed loop.
    fn drop_callees_loops(
        &self,
        timeline: &Timeline<'_>,
        region: &mut TimedRegion,
        opened: &FxHashSet<u64>,
    ) {
        region.loops.retain(|nodes| {
            let header = &timeline.analysis.graph.nodes[nodes[0]];
            let home = self.program.image.function_range(header.address());
            header.context == ROOT_CONTEXT || home.is_some_and(|home| opened.contains(&home.start))
        });
    }

    /// What a node calls, if that is in the file and is no marker.
    pub fn local_callee(&self, timeline: &Timeline<'_>, id: NodeId) -> Option<Function> {
        match &timeline.analysis.graph.nodes[id].step {
            Step::Call(callee) if callee.is_local && timeline.markers[id].is_none() => {
                self.program.image.function_containing(callee.address?)
            }
            _ => None,
        }
    }

    pub fn callees_with_markers(&self, timeline: &Timeline<'_>) -> Vec<Function> {
        let has_marker = |callee: &Function| {
            let mut targets = self.inventory.references.within(callee.range.clone());
            targets.any(|target| self.inventory.markers.of_function(target).is_some())
        };
        let callees =
            timeline.analysis.graph.ids().filter_map(|id| self.local_callee(timeline, id));
        callees.filter(has_marker).collect()
    }

    /// The results for the versions of one benchmark's loop, best first. Not all need work: one may
    /// be for a length of zero.
    pub fn versions(&self, timeline: &Timeline<'_>, regions: &[TimedRegion]) -> Vec<Judged> {
        // The other regions are error paths, and batches of one.
        let has_loops = regions.iter().any(|region| !region.loops.is_empty());
        let chosen = regions.iter().filter(|region| region.loops.is_empty() != has_loops);
        let mut judged = Vec::from_iter(chosen.map(|it| (self.region(timeline, it), it)));
        judged.order_by_key(|(one, _)| (one.check.verdict, Reverse(one.check.path.len())));
        if let Some((best, region)) = judged.first_mut().filter(|_| has_loops)
            && best.check.verdict == Verdict::Pass
        {
            best.clues.rival = rivals::of(self, timeline, regions, region);
        }
        judged.into_iter().map(|(one, _)| one).collect()
    }

    /// The one result of a function that is one benchmark.
    pub fn best(&self, version: Option<Judged>) -> Vec<Judged> {
        version.map_or_else(|| self.not_found("no timed loop was found in it"), |best| vec![best])
    }

    /// All that a region times.
    pub fn whole<'t>(&'t self, timeline: &'t Timeline<'t>, region: &'t TimedRegion) -> Trip<'t> {
        Trip {
            program: self.program,
            timeline,
            bookkeeping: self.harness.bookkeeping(self, timeline, region),
            scope: &region.nodes,
            is_timed: &region.is_timed,
        }
    }

    pub fn region(&self, timeline: &Timeline<'_>, region: &TimedRegion) -> Judged {
        let whole = self.whole(timeline, region);
        let judged = match region.loops.is_empty() {
            true => self.judge_straight_line(whole, region),
            false => self.judge_loops(whole, region),
        };
        let unseen = region.dead_ends.iter().find(|&&id| may_come_back(whole, region, id));
        match unseen {
            Some(&node) if judged.is_hollow() => explain::unclear(whole, Doubt::Obstacle, node),
            _ => judged,
        }
    }

    fn judge_loops(&self, whole: Trip<'_>, region: &TimedRegion) -> Judged {
        let activity = |nodes: &'_ [NodeId]| Trip { scope: nodes, ..whole }.activity();
        let (timed, others) = self.timed_loops(whole, region);
        // Of loops that do as much, the longest is not the copy for an empty input.
        let has_clone = timed.iter().any(|&scope| Trip { scope, ..whole }.clones());
        let rank = |&(activity, nodes): &(Activity, &[NodeId])| match activity {
            Activity::Work(node)
                if has_clone && whole.timeline.call(node) == Some(CallKind::Allocate) =>
            {
                (Activity::Nothing, 0)
            }
            Activity::Work(_) => (Activity::Work(0), nodes.len()),
            Activity::Unclear(doubt, _) => (Activity::Unclear(doubt, 0), nodes.len()),
            Activity::Nothing => (activity, 0),
        };
        let versions = Vec::from_iter(timed.iter().map(|&nodes| (activity(nodes), nodes)));
        let found = versions.iter().copied().max_by_key(rank);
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
        if let Some(judged) = self.only_scaffolding(&timed, trip, activity) {
            return judged;
        }
        match activity {
            Activity::Work(node) => {
                let mut hollow = versions.iter().filter(|it| it.0 == Activity::Nothing);
                let chosen = hollow.find_map(|&(_, scope)| {
                    let choice =
                        rivals::choice_of_version(whole.timeline, region, [scope[0], nodes[0]]);
                    Some(explain::unclear(Trip { scope, ..whole }, Doubt::Version, choice?))
                });
                chosen.unwrap_or_else(|| explain::real(trip, node))
            }
            Activity::Unclear(doubt, node) => self.doubtful(whole, trip, doubt, node),
            Activity::Nothing => {
                match elsewhere().filter(|_| self.harness.profile().times_only_the_user) {
                    Some(node) => explain::unclear(trip, Doubt::Outside, node),
                    None => hollow::with_loop(self, whole, trip),
                }
            }
        }
    }

    /// The verdict on `trip`, if no version of the timed loop is more than scaffolding.
    fn only_scaffolding(
        &self,
        versions: &[&[NodeId]],
        trip: Trip<'_>,
        activity: Activity,
    ) -> Option<Judged> {
        let is_idle = |&scope: &&[NodeId]| {
            let version = Trip { scope, ..trip };
            let activity = version.activity();
            activity == Activity::Nothing || scaffolding::judge(self, version, activity).is_some()
        };
        scaffolding::judge(self, trip, activity).filter(|_| versions.iter().all(is_idle))
    }

    /// Parts the loops that run once for each iteration from those that hold hoisted work.
    fn timed_loops<'r>(
        &self,
        whole: Trip<'_>,
        region: &'r TimedRegion,
    ) -> (Vec<&'r [NodeId]>, Vec<&'r [NodeId]>) {
        let graph = &whole.timeline.analysis.graph;
        let loops = || region.loops.iter().map(Vec::as_slice);
        let mut counted: Vec<&[NodeId]> =
            loops().filter(|nodes| is_counted(whole, nodes)).collect();
        // After a batch comes a loop that drops whatever inputs are left.
        let only_drops = |scope: &&[NodeId]| {
            matches!(Trip { scope, ..whole }.activity(), Activity::Unclear(Doubt::Release, _))
        };
        if whole.bookkeeping.batches.is_some() && !counted.iter().all(only_drops) {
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

    fn judge_straight_line(&self, whole: Trip<'_>, region: &TimedRegion) -> Judged {
        let timeline = whole.timeline;
        let loops = &timeline.analysis.loops;
        let around = loops.innermost[region.start].map(|index| &loops.all[index].nodes[..]);
        let first_call = timeline.working_calls(region.outside_loops()).next();
        if let Some(judged) = self.harness.judge_without_loop(self, whole, region) {
            return judged;
        }
        // With the clock read on every trip, the loop is around the region.
        let with_start = [&[region.start], &region.nodes[..]].concat();
        let is_timed = if whole.bookkeeping.batches.is_some() {
            timeline.always_run(region)
        } else {
            region.is_timed.clone()
        };
        let trip = Trip { scope: around.unwrap_or(&with_start), is_timed: &is_timed, ..whole };
        // A sum by itself is what a compiler makes of a whole loop.
        let computes = trip.timed().any(|id| {
            effort_of(&trip.node(id).instruction) == Effort::Work && !timeline.is_in_marker[id]
        });
        match trip.activity() {
            Activity::Nothing if self.harness.profile().may_hide_its_loop => {
                explain::unclear(trip, Doubt::Outside, region.start)
            }
            Activity::Nothing => hollow::without_loop(self, whole, region),
            Activity::Work(node)
                if around.is_some()
                    && (first_call.is_some()
                        || (whole.bookkeeping.batches.is_none() && computes)) =>
            {
                explain::real(trip, node)
            }
            Activity::Work(node) => explain::unclear(trip, Doubt::Outside, node),
            Activity::Unclear(doubt, node) => explain::unclear(trip, doubt, node),
        }
    }
}

/// Whether work may go on unseen past a dead end: after a jump that cannot be followed, or in the
/// handler of an exception that every iteration throws.
fn may_come_back(whole: Trip<'_>, region: &TimedRegion, dead_end: NodeId) -> bool {
    const CHECKS: &[&str] = &["assert", "abort", "_chk_fail", "unwrap_failed", "expect_failed"];
    let is_check = |name: &String| CHECKS.iter().any(|part| name.contains(part));
    match &whole.node(dead_end).step {
        Step::Obstacle(_) => true,
        Step::Call(callee) => {
            region.loops.is_empty()
                && whole.bookkeeping.batches != Some(Batches::Collected)
                && !callee.names.iter().any(is_check)
        }
        _ => false,
    }
}

/// Whether a loop may end by the harness's count of iterations, where that can be told.
fn is_counted(whole: Trip<'_>, nodes: &[NodeId]) -> bool {
    let Some(state) = whole.bookkeeping.state else { return true };
    let (graph, values) = (&whole.timeline.analysis.graph, &whole.timeline.analysis.values);
    let leaves =
        |id: &&NodeId| graph.nodes[**id].successors.iter().any(|n| nodes.binary_search(n).is_err());
    let tested = nodes.iter().filter(leaves).filter_map(|&id| values.traces[id].branch);
    let is_count = |&value: &Value| {
        let Term::Loaded { address, .. } = values.terms.term(value) else { return false };
        let at = values.terms.locate(address);
        let is_lost = values.terms.roots(address).has(Roots::STACK);
        at.offset == whole.bookkeeping.iterations_offset
            || (at.base == state && at.offset == 0)
            || is_lost
    };
    let is_manual = !whole.timeline.marked(Marker::ManualTime).is_empty();
    is_manual
        || values.ancestry(tested.flat_map(|test| test.subjects()), |_| true).iter().any(is_count)
}
