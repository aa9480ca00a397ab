//! A nest that is one loop in the machine code, as `flatten` makes: the inner loop's trips go round
//! by the outer one's header, and what looks like an idle inner loop passes over empty rows.

use super::bounds::{self, Ending};
use super::failure::{Failures, Success};
use super::trips::Trips;
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Nesting;
use crate::flow::{Digraph, Loop, NodeId};

impl Trips<'_> {
    /// What becomes of a `fault` within `found`, if that is such a nest.
    pub fn unless_flattened(&self, found: &Loop, fault: Check, nesting: Nesting) -> Option<Check> {
        if !self.is_flattened(found) {
            return Some(fault);
        }
        let message =
            format!("a trip of the outer loop may skip the inner loop that {}", self.work.does());
        let check = Check { verdict: Verdict::Unproven, message, ..fault };
        (nesting == Nesting::All).then(|| {
            check.help(
                "if the inner loop is the timed one, as with `flatten`, say `nesting = \"inner\"`",
            )
        })
    }

    /// Whether, with the tests for its end taken out, one counted loop is left that does the work on
    /// every trip and brings that end no nearer.
    fn is_flattened(&self, found: &Loop) -> bool {
        let (case, graph, header) = (self.case, self.case.graph, found.nodes[0]);
        let failures = Failures::of(case, self.sites.clone());
        let fails = |from, to| failures.selects_edge(from, to, Success::NotNegative);
        let ends = Ending::of(case, found).exits;
        let is_end = |node| ends.iter().any(|it| it.0 == node && !fails(it.0, it.1));
        let rest = Vec::from_iter(found.nodes.iter().copied().filter(|&it| !is_end(it)));
        let Ok([nodes]) = <[_; 1]>::try_from(graph.cycles_within(&rest, |_, _| true)) else {
            return false;
        };
        let row = Loop { headers: vec![header], nodes, ..found.clone() };
        let idle = Vec::from_iter(row.nodes.iter().copied().filter(|&it| !self.sites[it]));
        if !row.contains(header) || !graph.cycles_within(&idle, |_, _| true).is_empty() {
            return false;
        }
        let is_counted = Ending::of(case, &row)
            .exits
            .iter()
            .all(|exit| fails(exit.0, exit.1) || !bounds::tests_data(case, exit, &row));
        let facts = case.values.facts_at(graph, header);
        let is_inside = |node: NodeId| row.contains(node);
        is_counted
            && case.find_path(header, facts.clone(), is_inside, |it| it == header).is_some_and(
                |trip| {
                    case.replay(facts.clone(), &trip).is_some()
                        && !self.advances(found, facts, &trip)
                },
            )
    }
}
