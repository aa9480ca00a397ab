//! A benchmark that chooses at run time between a real timed loop and a hollow one.

use rustc_hash::FxHashSet;

use super::judge::Judge;
use super::timeline::Timeline;
use crate::analysis::TimedRegion;
use crate::analysis::values::{Predicate, Term, Value};
use crate::base::verdict::{Check, Verdict};
use crate::flow::{Digraph, NodeId};
use crate::machine::ir::mask;

/// The bytes at the start of a harness's state that hold its counts and flags.
const OWN_FIELDS: i64 = 0x20;

/// A hollow loop with a start of the timer of its own.
#[derive(Clone)]
pub(super) struct Rival {
    /// The verdict on the benchmark, if the source has both loops.
    pub check: Check,
    /// The addresses of the two starts.
    pub starts: [u64; 2],
    /// Whether the code alone suggests that it is the source's, and no copy for an empty input.
    pub is_likely: bool,
}

pub(super) fn of(
    judge: &Judge<'_>,
    timeline: &Timeline<'_>,
    regions: &[TimedRegion],
    real: &TimedRegion,
) -> Option<Rival> {
    let address = |region: &TimedRegion| timeline.graph().nodes[region.start].address();
    let state = judge.harness.bookkeeping(judge, timeline, real).state;
    // Without a state to tell them by, regions with no loop are error paths and batches of one.
    let is_other = |region: &&TimedRegion| {
        address(region) != address(real) && (state.is_some() || !region.loops.is_empty())
    };
    regions.iter().filter(is_other).find_map(|region| {
        let others = regions.iter().filter(|it| it.start != region.start && !it.loops.is_empty());
        let choices = choices(timeline, state, region.start, others.map(|it| it.start).collect());
        choices.first()?;
        let mut check = Some(judge.region(timeline, region)).filter(|it| it.is_hollow())?.check;
        (check.verdict, check.message) = (Verdict::Unproven, doubted(&check.message));
        let steering = tested_data(timeline, real.loops.iter().flatten().copied());
        let is_likely = state.is_some()
            && choices.iter().any(|&id| tested_data(timeline, [id]).is_disjoint(&steering));
        Some(Rival { check, starts: [real, region].map(address), is_likely })
    })
}

/// For a benchmark that may run a real loop in place of one that fails with `message`.
pub(super) fn doubted(message: &str) -> String {
    format!("it has a real timed loop too, and which one runs is not known; in this one, {message}")
}

/// A branch that may well choose the `hollow` version of a timed loop over the `real` one. Nearly
/// every loop has a version for an input of under two elements, so a test for that does not count.
pub(super) fn choice_of_version(
    timeline: &Timeline<'_>,
    region: &TimedRegion,
    [hollow, real]: [NodeId; 2],
) -> Option<NodeId> {
    let graph = timeline.graph();
    let leading_to =
        |goal| graph.reaching([goal], |from, to| region.is_timed[from] && region.is_timed[to]);
    let (to_hollow, to_real) = (leading_to(hollow), leading_to(real));
    let may_choose = |&id: &NodeId| match timeline.analysis.values.traces[id].branch {
        Some(Predicate::Within { size, low, span, .. }) => {
            let holds = |count: u64| count.wrapping_sub(low) & mask(size) <= span;
            holds(0) == holds(1) && holds(1) == holds(2)
        }
        // The values see through a barrier.
        Some(Predicate::Always(is_taken)) => {
            graph.successors(id).get(usize::from(is_taken)).is_some_and(|&next| !to_real[next])
        }
        _ => false,
    };
    region.outside_loops().filter(|&id| turns_off(graph, id, &to_real, &to_hollow)).find(may_choose)
}

/// Whether `id` can still lead to one goal, and has a way on that leads only to the other.
fn turns_off(graph: &impl Digraph, id: NodeId, to_one: &[bool], to_other: &[bool]) -> bool {
    to_one[id] && graph.successors(id).iter().any(|&next| to_other[next] && !to_one[next])
}

/// The branches that lead to `start` in place of all `others`, bar the harness's own.
fn choices(
    timeline: &Timeline<'_>,
    state: Option<Value>,
    start: NodeId,
    others: Vec<NodeId>,
) -> Vec<NodeId> {
    let (graph, values) = (timeline.graph(), &timeline.analysis.values);
    // A benchmark that is skipped runs no trip.
    let skips = |id: NodeId| {
        let mut names = graph.nodes[id].step.callee().into_iter().flat_map(|it| &it.names);
        names.any(|name| name.contains("9benchmark5State") && name.contains("SkipWith"))
    };
    let to_start = graph.reaching([start], |from, _| !skips(from));
    let to_other = graph.reaching(others, |_, _| true);
    let is_harness = |value: &Value| match values.terms.term(*value) {
        Term::Loaded { address, .. } => {
            let at = values.terms.locate(address);
            Some(at.base) == state && at.offset < OWN_FIELDS
        }
        _ => false,
    };
    let parts = |&id: &NodeId| turns_off(graph, id, &to_other, &to_start);
    let branches = graph.ids().filter(parts).filter(|&id| values.traces[id].call.is_none());
    branches.filter(|&id| !tested_data(timeline, [id]).iter().any(is_harness)).collect()
}

/// The loaded and returned values that the branches among `nodes` depend on.
fn tested_data(
    timeline: &Timeline<'_>,
    nodes: impl IntoIterator<Item = NodeId>,
) -> FxHashSet<Value> {
    let values = &timeline.analysis.values;
    let tests = nodes.into_iter().filter_map(|id| values.traces[id].branch);
    let mut data = values.ancestry(tests.flat_map(|test| test.subjects()), |_| true);
    data.retain(|&it| matches!(values.terms.term(it), Term::Loaded { .. } | Term::Result { .. }));
    data
}
