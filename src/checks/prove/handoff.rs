//! A callee that is too large to be spliced in, and that is given the timed loop's count on a path
//! with no timed loop. It may hold the loop that runs instead.

use rustc_hash::FxHashSet;

use super::assumption;
use super::bounds::Ending;
use super::case::Case;
use super::trips::Trips;
use crate::analysis::cfg::{Callee, Step};
use crate::analysis::values::{Term, Value};
use crate::analysis::{Analysis, Splicing};
use crate::base::verdict::{Check, Verdict};
use crate::flow::Digraph;
use crate::flow::NodeId;

/// How many callees a count is followed through.
const MOST_FOLLOWED: usize = 8;

impl Trips<'_> {
    /// `unproven`, and a request to splice that callee in, which settles it.
    pub fn loop_in_callee(&self) -> Option<Check> {
        let (case, graph) = (self.case, self.case.graph);
        let working = || self.loops.iter().zip(&self.works).filter(|it| *it.1).map(|it| it.0);
        let headers = || working().map(|found| found.nodes[0]);
        let after = graph.reached_from(headers(), |_, _| true);
        let before = graph.reaching(headers(), |_, _| true);
        let is_instead = |&node: &NodeId| {
            !after[node] && !before[node] && case.can_return[node] && !self.sites[node]
        };
        let instead: Vec<NodeId> = graph.ids().filter(is_instead).collect();
        let instead = unfollowed_calls(case.analysis, instead).collect::<Vec<_>>();
        instead.first()?;
        let outermost = working().filter(|found| found.parent.is_none());
        let counts = outermost.flat_map(|found| Ending::of(case, found).bounds(case)).collect();
        let mut doubt = None;
        for (node, callee) in instead {
            let given = given_at(case.analysis, node, &counts);
            let Some(start) = callee.address.filter(|_| callee.is_local) else {
                given.first().inspect(|_| case.assume(assumption::IMPORTS_UNSEEN));
                continue;
            };
            if let Some(chain) = counting_chain(case, start, &given, &mut { MOST_FOLLOWED }) {
                case.want_spliced(chain);
                doubt.get_or_insert(node);
            }
        }
        let message = format!(
            "a callee that runs instead of the timed loop may go round without {}",
            self.work.doing()
        );
        Some(
            self.verdict(Verdict::Unproven, message)
                .note(case.address(doubt?), "is given the timed loop's count")
                .help("give each loop a function and a contract of its own"),
        )
    }
}

fn unfollowed_calls(
    analysis: &Analysis,
    nodes: impl IntoIterator<Item = NodeId>,
) -> impl Iterator<Item = (NodeId, &Callee)> {
    nodes.into_iter().filter_map(|node| match &analysis.graph.nodes[node].step {
        Step::Call(callee) if callee.model.is_none() && !callee.is_measured => {
            Some((node, &**callee))
        }
        _ => None,
    })
}

/// Whether `values` are computed from one of `counts`, other than by a load.
fn depend_on(
    analysis: &Analysis,
    values: impl IntoIterator<Item = Value>,
    counts: &FxHashSet<Value>,
) -> bool {
    let is_number = |value| !matches!(analysis.values.terms.term(value), Term::Loaded { .. });
    !analysis.values.ancestry(values, is_number).is_disjoint(counts)
}

/// The arguments of a call, from 0, that come from one of `counts`.
fn given_at(analysis: &Analysis, call: NodeId, counts: &FxHashSet<Value>) -> Vec<usize> {
    let arguments = analysis.values.traces[call].call.iter().flat_map(|call| &call.arguments);
    let given = arguments.enumerate().filter(|&(_, &value)| depend_on(analysis, [value], counts));
    given.map(|(index, _)| index).collect()
}

/// The callees from `start` to one in which a `given` argument may end a loop.
fn counting_chain(
    case: &Case<'_>,
    start: u64,
    given: &[usize],
    budget: &mut usize,
) -> Option<Vec<u64>> {
    given.first()?;
    let (program, Some(left)) = (case.program, budget.checked_sub(1)) else {
        return Some(Vec::new());
    };
    *budget = left;
    let function = program.image.function_containing(start);
    let analysis = function.and_then(|it| program.analyse(&it, case.focus, &Splicing::None));
    let Some(analysis) = analysis else { return Some(Vec::new()) };
    let Analysis { graph, values, loops, .. } = &analysis;
    let counts =
        given.iter().map(|&index| values.terms.entry(program.abi.arguments[index])).collect();
    let leaves_loop = |&node: &NodeId| {
        let around = loops.innermost[node].map(|index| &loops.all[index]);
        around
            .is_some_and(|found| graph.nodes[node].successors.iter().any(|&to| !found.contains(to)))
    };
    let tests = graph.ids().filter(leaves_loop).filter_map(|node| values.traces[node].branch);
    if depend_on(&analysis, tests.flat_map(|test| test.subjects()), &counts) {
        return Some(vec![start]);
    }
    let returning = graph.ids().filter(|&node| !graph.nodes[node].successors.is_empty());
    let mut chain = unfollowed_calls(&analysis, returning).find_map(|(node, callee)| {
        let inner = callee.address.filter(|&inner| callee.is_local && inner != start)?;
        counting_chain(case, inner, &given_at(&analysis, node, &counts), budget)
    })?;
    chain.push(start);
    Some(chain)
}
