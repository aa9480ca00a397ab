//! Loops that lack the work, beside or inside one that has it. Most are set-up, a checksum or part
//! of one trip. These are the ones that stand for trips of the timed loop.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::bounds::{self, Counted, Ending};
use super::failure::{Failures, Success};
use super::hidden;
use super::trips::Trips;
use super::work::Work;
use crate::analysis::cfg::{Graph, Step};
use crate::analysis::values::{Facts, Value};
use crate::base::order::distinct;
use crate::base::verdict::{Check, Verdict};
use crate::flow::Digraph;
use crate::flow::{Loop, NodeId};
use crate::machine::ir::Flow;

/// Where a loop lies from the working ones.
#[derive(Clone, Copy)]
struct Position {
    is_after: bool,
    is_before: bool,
    /// On the way to an abort. Such a loop reports an error, unless it has the timed loop's bound.
    is_fatal: bool,
}

impl Trips<'_> {
    fn idle_children(&self, parent: Option<usize>) -> impl Iterator<Item = &Loop> {
        let is_idle = move |&index: &usize| self.is_own[index] && !self.works[index];
        let idle = (0..self.loops.len()).filter(is_idle).map(|index| &self.loops[index]);
        idle.filter(move |found| found.parent == parent)
    }

    pub fn about_idle_loop(&self, idle: &Loop, verdict: Verdict, what: &str) -> Check {
        let case = self.case;
        let message = format!("a loop {what} goes round without {}", self.work.doing());
        let check = self
            .verdict(verdict, message)
            .note(case.address(idle.headers[0]), "this loop")
            .path(case.addresses(&idle.nodes))
            .help("do the work on every trip; move other loops into functions of their own");
        hidden::qualify(case, self.work, &idle.nodes, check)
    }

    /// An inner loop that passes over source iterations, as a `filter` or a `continue` becomes.
    pub fn idle_inner_loop(&self, index: usize) -> Option<Check> {
        let (case, outer) = (self.case, &self.loops[index]);
        let mut children = self.idle_children(Some(index)).peekable();
        children.peek()?;
        let ending = Ending::of(case, outer);
        children.find_map(|inner| {
            const WHAT: &str = "that advances the timed loop's counter";
            let doubt = |what| Some(self.about_idle_loop(inner, Verdict::Unproven, what));
            if self.repeats_one_outcome(inner) {
                return doubt("that only uses one outcome again");
            }
            let Some(shared) = bounds::shared_decider(case, outer, &ending, inner) else {
                if self.is_emptied(inner) {
                    return doubt("that does the same on every trip");
                }
                return (bounds::shares_counter_in_memory(case, outer, &ending, inner)
                    || bounds::restarts_counter(case, outer, &ending, inner)
                    || bounds::takes_over_count(case, outer, &ending, inner))
                .then(|| doubt(WHAT))?;
            };
            let ends_outer = ending.exits.iter().any(|&(from, _, condition)| {
                inner.contains(from)
                    && bounds::joins_behind(case, condition.subjects(), inner).contains(&shared)
            });
            let verdict = if ends_outer { Verdict::Fail } else { Verdict::Unproven };
            Some(self.about_idle_loop(inner, verdict, WHAT))
        })
    }

    /// Whether `inner` is what is left of a loop from which the work was hoisted.
    fn repeats_one_outcome(&self, inner: &Loop) -> bool {
        let (case, terms) = (self.case, self.case.terms);
        let is_again = |value| {
            !terms.properties(value).is_renamed_at(inner.nodes[0]) && self.is_outcome(value)
        };
        let stored = Vec::from_iter(case.stores(&inner.nodes).iter().map(|store| store.value));
        let counted = Counted::of(case, inner);
        let deciders = &counted.ending.deciders;
        // As in `sink += outcome`. One that takes the outcome apart goes by its counter.
        let gathers_it = |value: Value| {
            let (mut pending, mut used) = (vec![value], FxHashSet::default());
            while let Some(value) = pending.pop() {
                if used.insert(value) {
                    pending.extend(terms.term(value).inputs());
                }
            }
            terms.properties(value).is_renamed_at(inner.nodes[0])
                && used.is_disjoint(deciders)
                && used.into_iter().any(is_again)
        };
        let carried = case.values.joins_at(inner.nodes[0]).flat_map(|it| it.1);
        let nexts = carried.filter(|it| inner.contains(it.0)).map(|it| it.1);
        let may_gather = matches!(self.work, Work::Call(_)) && !deciders.is_empty();
        (stored.iter().copied().any(is_again) || may_gather && nexts.chain(stored).any(gathers_it))
            && counted.stays_in_place(case)
    }

    /// The same, where a barrier alone has kept it. One that holds a `nop` or a `pause` is a delay.
    fn is_emptied(&self, inner: &Loop) -> bool {
        let case = self.case;
        let is_fixed = |site: NodeId| case.values.traces[site].system_call().is_some();
        let waits = |&id: &NodeId| {
            matches!(case.graph.nodes[id].step, Step::Plain)
                && matches!(case.graph.nodes[id].instruction.flow, Flow::Next)
                && case.graph.nodes[id].effects().is_empty()
        };
        Counted::of(case, inner).only_counts(case)
            && self.only_repeats(inner)
            && !inner.nodes.iter().any(waits)
            && case.graph.ids().any(|node| self.sites[node] && !is_fixed(node))
    }

    /// With a list of callees, a loop that calls one must call each.
    pub fn loop_of_other_callee(&self, all: &[Work]) -> Option<Check> {
        let callees =
            all.iter().filter(|other| matches!((other, self.work), (Work::Call(_), Work::Call(_))));
        let idle = callees.map(|other| other.sites(self.case)).find_map(|sites| {
            self.idle_children(None).find(|idle| idle.nodes.iter().any(|&node| sites[node]))
        })?;
        Some(self.about_idle_loop(idle, Verdict::Fail, "that calls another of the list"))
    }

    /// Loops beside the `judged` ones that stand for some of their trips.
    pub fn idle_rivals(&self, judged: &[usize]) -> Vec<Check> {
        self.idle_among(judged, &|_| true)
    }

    /// Those of them that hold a loop, and so are no copies for when the inner loop is empty.
    pub fn idle_nests(&self, judged: &[usize]) -> Vec<Check> {
        let parents = FxHashSet::from_iter(
            self.loops.iter().filter_map(|it| Some(self.loops[it.parent?].nodes[0])),
        );
        self.idle_among(judged, &|found| parents.contains(&found.nodes[0]))
    }

    fn idle_among(&self, judged: &[usize], counts: &dyn Fn(&Loop) -> bool) -> Vec<Check> {
        let parents = distinct(judged.iter().map(|&index| self.loops[index].parent));
        parents.into_iter().filter_map(|parent| self.idle_rival(parent, counts)).collect()
    }

    fn idle_rival(&self, parent: Option<usize>, counts: &dyn Fn(&Loop) -> bool) -> Option<Check> {
        let (case, graph) = (self.case, self.case.graph);
        let working: Vec<&Loop> = (self.loops.iter().zip(&self.works))
            .filter_map(|(found, &works)| (works && found.parent == parent).then_some(found))
            .collect();
        let ends = working.iter().any(|found| case.can_return[found.nodes[0]]);
        let mut rivals = self.idle_children(parent).filter(|it| counts(it)).peekable();
        rivals.peek()?;
        let around = parent.map(|parent| &self.loops[parent]);
        let in_one_trip = |from, to| {
            around.is_none_or(|outer| {
                outer.contains(from) && outer.contains(to) && !outer.headers.contains(&to)
            })
        };
        // In an outer loop, a site of its own vouches for a rival as a working loop does.
        let is_own_site = |&node: &NodeId| {
            self.sites[node] && parent.is_some() && case.analysis.loops.innermost[node] == parent
        };
        let anchors =
            || working.iter().map(|found| found.nodes[0]).chain(graph.ids().filter(is_own_site));
        let (after, before) =
            (graph.reached_from(anchors(), in_one_trip), graph.reaching(anchors(), in_one_trip));
        let working: Vec<Counted<'_>> =
            working.iter().map(|found| Counted::of(case, found)).collect();
        let is_anchor = |node| self.sites[node] && around.is_none_or(|outer| outer.contains(node));
        let timed = OnceCell::new();
        let faults = rivals.filter_map(|idle| {
            let header = idle.nodes[0];
            let can_lead_to_work = || {
                let facts = case.values.facts_at(graph, header);
                case.find_path(header, facts, |node| before[node], is_anchor).is_some()
            };
            let position = Position {
                is_after: after[header],
                is_before: before[header] && can_lead_to_work(),
                is_fatal: ends && !case.can_return[header],
            };
            let (rival, near) = (Counted::of(case, idle), nearest(&working, idle));
            let is_twin = || {
                let is_twin = self.is_twin(&rival, near, in_one_trip) && !position.is_fatal;
                is_twin.then_some((Verdict::Unproven, "that can run in place of one that works"))
            };
            let (verdict, what) =
                self.judge_rival(&rival, position, near, &timed).or_else(is_twin)?;
            Some(self.about_idle_loop(idle, verdict, what))
        });
        faults.max_by_key(|fault| fault.verdict)
    }

    fn judge_rival(
        &self,
        rival: &Counted<'_>,
        position: Position,
        working: &[Counted<'_>],
        timed: &OnceCell<Vec<bool>>,
    ) -> Option<(Verdict, &'static str)> {
        let case = self.case;
        let is_bounded = |counted: &Counted<'_>| !counted.ending.bounds(case).is_empty();
        let is_half = |one| rival.continues(case, one) || Counted::continues(one, case, rival);
        let is_timed_apart = || {
            let timed = timed.get_or_init(|| self.timed_after_work());
            rival.found.nodes.iter().any(|&node| timed[node])
        };
        let Position { is_after, is_before, is_fatal } = position;
        if !is_after && !is_before && !is_fatal {
            // One that lists the options after a bad argument has nothing to do with the count.
            let is_unrelated =
                working.iter().all(|one| is_bounded(one) && !one.shares_limit(case, rival));
            let is_doubtful = is_unrelated || self.only_cleans_up(rival.found);
            let verdict = if is_doubtful { Verdict::Unproven } else { Verdict::Fail };
            Some((verdict, "that runs instead of the timed one"))
        } else if (!is_fatal && working.iter().any(is_half))
            || (!is_before && rival.found.parent.is_none() && self.can_replace(rival, working))
        {
            Some((Verdict::Unproven, "that shares the timed loop's count"))
        } else if !is_fatal && working.iter().all(|one| one.is_remainder_of(case, rival)) {
            Some((Verdict::Unproven, "that leaves only a few trips to the timed one"))
        } else if !is_after || is_fatal {
            None
        } else if rival.only_counts(case) && is_timed_apart() {
            Some((Verdict::Unproven, "that is timed by itself, after what may be a warm-up,"))
        } else if rival.limits(case).is_empty()
            || working.iter().any(|one| one.shares_limit(case, rival))
        {
            None
        } else if !working.iter().any(is_bounded) {
            Some((Verdict::Unproven, "whose count is not a constant, after what may be a warm-up,"))
        } else {
            (rival.only_counts(case) || self.repeats_copy(rival.found, working)).then_some((
                Verdict::Unproven,
                "with a count of its own, after what may be a warm-up,",
            ))
        }
    }

    /// Whether `outer` holds a loop with the count of a working one, as after peeling its first trip.
    fn repeats_copy(&self, outer: &Loop, working: &[Counted<'_>]) -> bool {
        let is_inside =
            |inner: &&Loop| inner.parent.is_some_and(|at| std::ptr::eq(&self.loops[at], outer));
        let mut inner = self.loops.iter().filter(is_inside).map(|it| Counted::of(self.case, it));
        inner.any(|inner| working.iter().any(|one| one.shares_limit(self.case, &inner)))
    }

    /// Whether `rival` has the place of a working loop, with other work around both: an unswitched
    /// copy, which a warm-up does not vouch for. Within a trip it must have that loop's count too.
    fn is_twin(
        &self,
        rival: &Counted<'_>,
        working: &[Counted<'_>],
        in_one_trip: impl Fn(NodeId, NodeId) -> bool + Copy,
    ) -> bool {
        let (case, graph) = (self.case, self.case.graph);
        let mut twins = working
            .iter()
            .filter(|one| rival.found.parent.is_none() || one.shares_limit(case, rival))
            .peekable();
        if working.len() < 2 && rival.found.parent.is_none() || twins.peek().is_none() {
            return false;
        }
        let sides = |found: &Loop| {
            let header = [found.nodes[0]];
            [graph.reached_from(header, in_one_trip), graph.reaching(header, in_one_trip)]
        };
        let own = sides(rival.found);
        twins.filter(|twin| own.iter().all(|side| !side[twin.found.nodes[0]])).any(|twin| {
            own.iter().zip(sides(twin.found)).all(|(own, twins)| {
                working.iter().map(|one| one.found.nodes[0]).all(|one| !own[one] || twins[one])
            })
        })
    }

    /// Whether only the failure of some call leads to `found`.
    fn only_cleans_up(&self, found: &Loop) -> bool {
        let failures = Failures::of(self.case, vec![true; self.sites.len()]);
        let succeeds = |from, to| !failures.selects_edge(from, to, Success::Full);
        !self.case.graph.reached_from([Graph::ENTRY], succeeds)[found.nodes[0]]
    }

    /// Whether `rival` has the bound of a working loop, and can go round with no work done before.
    fn can_replace(&self, rival: &Counted<'_>, working: &[Counted<'_>]) -> bool {
        let (case, header) = (self.case, rival.found.nodes[0]);
        let bounds = rival.ending.bounds(case);
        let is_latch =
            |node: NodeId| node >= header && case.graph.nodes[node].successors.contains(&header);
        working.iter().any(|one| !one.ending.bounds(case).is_disjoint(&bounds))
            && case
                .find_path(Graph::ENTRY, Facts::default(), |node| !self.sites[node], is_latch)
                .is_some()
    }
}

/// Those of `loops`, which are in graph order, that are not far from `found`.
fn nearest<'a>(loops: &'a [Counted<'a>], found: &Loop) -> &'a [Counted<'a>] {
    const EACH_SIDE: usize = 32;
    let at = loops.partition_point(|other| other.found.nodes[0] < found.nodes[0]);
    &loops[at.saturating_sub(EACH_SIDE)..(at + EACH_SIDE).min(loops.len())]
}
