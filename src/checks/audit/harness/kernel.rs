//! A function that is timed from outside: by a pointer to it, or because the user says so.

use super::{HandWritten, Harness, Profile};
use crate::analysis::TimedRegion;
use crate::analysis::cfg::{Graph, Step};
use crate::checks::audit::explain::{self, Judged};
use crate::checks::audit::hollow::{self, Cause};
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::naming::{Name, Namer};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Activity, Doubt, Trip};
use crate::flow::Digraph;
use crate::image::Function;

#[derive(PartialEq, Eq)]
pub(in crate::checks::audit) enum Timed {
    /// The user says that its loops are timed.
    Named,
    /// A harness calls it once for each measurement.
    Once,
    /// A harness calls it on every trip.
    Repeatedly,
}

impl Harness for Timed {
    fn profile(&self) -> Profile {
        Profile { is_sure_of_candidates: true, ..HandWritten.profile() }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn candidates(&self, _: &Inventory<'_>) -> Vec<Function> {
        Vec::new()
    }

    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        let (graph, loops) = (timeline.graph(), &timeline.analysis.loops);
        let looping = graph.ids().filter(|&id| loops.innermost[id].is_some());
        let goes_on = graph.reaching(graph.exits().chain(looping), |_, _| true);
        let nodes = graph.ids().filter(|&id| goes_on[id] || id == Graph::ENTRY).collect();
        let mut region = TimedRegion::of(graph, Graph::ENTRY, nodes);
        region.dead_ends = timeline.analysis.obstacles.iter().map(|obstacle| obstacle.0).collect();
        if *self == Timed::Repeatedly {
            region.loops.clear();
        } else if !region.loops.is_empty() {
            // What it calls before and after its loops is set-up, and the use of their result.
            for call in Vec::from_iter(timeline.working_calls(region.outside_loops())) {
                region.is_timed[call] = false;
            }
        }
        vec![region]
    }

    fn judge_without_loop(
        &self,
        judge: &Judge<'_>,
        whole: Trip<'_>,
        _: &TimedRegion,
    ) -> Option<Judged> {
        let message = match (self, whole.activity()) {
            (Timed::Repeatedly, Activity::Work(node)) => return Some(explain::real(whole, node)),
            (Timed::Repeatedly, Activity::Unclear(doubt, node)) => {
                return Some(explain::unclear(whole, doubt, node));
            }
            (Timed::Once, Activity::Work(node)) => {
                return Some(explain::unclear(whole, Doubt::Outside, node));
            }
            (Timed::Repeatedly, _) => {
                "the work was deleted: the function that each trip calls does nothing"
            }
            _ => "the timed loop was deleted: the function has no loop left",
        };
        let check = hollow::verdict(judge, Cause::Deleted, message);
        Some(Judged::new(
            check.note(judge.function.range.start, "it starts here").path(whole.addresses()),
        ))
    }

    /// A function that only passes control on has its loop there.
    fn callees_to_open(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Function> {
        let nodes = &timeline.graph().nodes;
        let calls = Vec::from_iter(
            timeline.graph().ids().filter(|&id| matches!(nodes[id].step, Step::Call(_))),
        );
        let needs_loop = *self != Timed::Repeatedly && regions.iter().all(|it| it.loops.is_empty());
        match calls[..] {
            [only] if needs_loop && nodes[only].is_implied => {
                Vec::from_iter(judge.local_callee(timeline, only))
            }
            _ => Vec::new(),
        }
    }

    fn advice(&self, cause: Cause, is_rust: bool) -> &'static str {
        HandWritten.advice(cause, is_rust)
    }

    fn names(&self, namer: &Namer<'_, '_>, function: &Function) -> Vec<Name> {
        namer.own_names(function)
    }
}
