//! Cycles that do not repeat the work. Unoptimised code keeps the cycle of `for (i = 0; i < 1; i++)`,
//! and tests whether to retry a call far from where it tested the result.

use rustc_hash::FxHashMap;

use super::failure::{Failures, Success};
use super::hidden;
use super::trips::Trips;
use crate::analysis::cfg::Graph;
use crate::analysis::values::{Facts, Predicate, Values, Visits};
use crate::base::verdict::{Check, Verdict};
use crate::flow::{Loop, NodeId};
use crate::machine::ir::sign_extend;

/// How far a path has come.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    Fresh,
    HasWorked,
    HasGoneRound,
}

impl Trips<'_> {
    /// A `fail` if no loop can do the work on two trips.
    pub fn only_one_trip(&self) -> Option<Check> {
        let (case, all) = (self.case, self.loops.iter().zip(&self.works));
        let outermost = all.filter(|&(found, &works)| works && found.parent.is_none());
        let outermost: Vec<&Loop> = outermost.map(|(found, _)| found).collect();
        let first =
            outermost.first().filter(|_| !outermost.iter().any(|it| self.may_repeat(it, None)))?;
        let message = format!("the loop that {} ends after one trip", self.work.does());
        let check = self
            .verdict(Verdict::Fail, message)
            .note(case.address(first.headers[0]), "this loop")
            .path(case.addresses(&first.nodes))
            .help("give it a run-time count");
        let everywhere: Vec<NodeId> = case.graph.ids().collect();
        Some(case.unless_blocked(hidden::qualify(case, self.work, &everywhere, check)))
    }

    /// Whether it can do the work on two trips; and with no failure between them, if `failures` is given.
    pub fn may_repeat(&self, found: &Loop, failures: Option<&Failures<'_>>) -> bool {
        let case = self.case;
        let mut pending = Vec::new();
        for &header in &found.headers {
            let outside = case.graph.predecessors[header].iter().filter(|&&it| !found.contains(it));
            let entered = outside.filter_map(|&from| {
                case.follow(case.values.facts_at(case.graph, from), from, header)
            });
            pending.extend(entered.map(|facts| (header, Stage::Fresh, facts)));
            if header == Graph::ENTRY {
                let mut facts = Facts::default();
                facts.cross(case.values, Values::CALLER, header);
                pending.push((header, Stage::Fresh, facts));
            }
        }
        let mut visits: FxHashMap<(NodeId, Stage), Visits> = FxHashMap::default();
        while let Some((node, mut stage, mut facts)) = pending.pop() {
            if self.sites[node] {
                if stage == Stage::HasGoneRound {
                    return true;
                }
                stage = Stage::HasWorked;
                failures.inspect(|it| it.assume_success(&mut facts, node, Success::NotNegative));
            }
            let fails =
                |to| failures.is_some_and(|it| it.selects_edge(node, to, Success::NotNegative));
            for &next in case.graph.nodes[node].successors.iter().filter(|&&it| found.contains(it))
            {
                if fails(next) || self.needs_wrap(&facts, node, next) {
                    continue;
                }
                let Some(mut facts) = case.follow(facts.clone(), node, next) else { continue };
                let goes_round = next <= node && stage == Stage::HasWorked;
                let stage = if goes_round { Stage::HasGoneRound } else { stage };
                if case.graph.predecessors[next].len() == 1 && next > node
                    || visits.entry((next, stage)).or_default().admit(&mut facts)
                {
                    pending.push((next, stage, facts));
                }
            }
        }
        false
    }

    /// Whether the edge is taken only if a counter wraps, as for `n + 1 <= n`.
    fn needs_wrap(&self, facts: &Facts, from: NodeId, to: NodeId) -> bool {
        let (case, terms) = (self.case, self.case.terms);
        let condition = facts.decide(terms, case.values.edge_condition(case.graph, from, to));
        let Predicate::Less { size, left, right, holds, .. } = condition else { return false };
        let gap = terms.as_constant(terms.low_part(terms.minus(right, left), size));
        gap.is_some_and(|gap| (sign_extend(gap, size) > 0) != holds)
    }
}
