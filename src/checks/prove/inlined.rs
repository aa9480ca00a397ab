//! The copies of a function that debug information shows in its callers. They may be all that runs.
//!
//! A copy has no arguments and no return of its own, so it is judged only by its loops, its
//! instructions and its callees.

use std::ops::Range;

use super::bans::BanSearch;
use super::case::Case;
use super::stack::StackLimit;
use super::{Prover, Question, Work, assumption, obstacle, trips};
use crate::analysis::Analysis;
use crate::base::verdict::{Check, Proof, Verdict};
use crate::checks::contract::Rules;
use crate::checks::keys;
use crate::flow::known::CalleeName;
use crate::flow::{Digraph, Loop, NodeId};
use crate::image::{Function, InlinedCopy, NamePattern, demangle};

/// The instructions of one copy: sorted and disjoint.
#[derive(Clone, Copy)]
pub(super) struct Region<'a>(pub &'a [Range<u64>]);

impl Region<'_> {
    pub fn contains(self, address: u64) -> bool {
        let next = self.0.get(self.0.partition_point(|range| range.end <= address));
        next.is_some_and(|range| range.start <= address)
    }

    /// For each node, whether it is the copy's. So is an abort that both the copy and its caller
    /// branch to, since the compiler merges them and can give the result to only one.
    pub fn nodes(self, Analysis { graph, .. }: &Analysis) -> Vec<bool> {
        let can_return = graph.reaching(graph.exits(), |_, _| true);
        let inside = Vec::from_iter(graph.nodes.iter().map(|node| self.contains(node.address())));
        let [own, callers] = [true, false].map(|side| {
            let branches = graph.ids().filter(|&id| can_return[id] && inside[id] == side);
            let next = branches.flat_map(|id| graph.successors(id).iter().copied());
            graph.reached_from(next.filter(|&to| !can_return[to]), |_, _| true)
        });
        graph.ids().map(|id| inside[id] || own[id] && callers[id]).collect()
    }

    /// A caller's loop may hold a whole copy, but the branch that ends it is the caller's.
    pub fn owns(
        self,
        Analysis { graph, .. }: &Analysis,
        can_return: &[bool],
        found: &Loop,
    ) -> bool {
        let leaves = |&node: &NodeId| {
            let mut next = graph.nodes[node].successors.iter();
            next.any(|&to| !found.contains(to) && can_return[to] == can_return[node])
        };
        found
            .nodes
            .iter()
            .copied()
            .filter(leaves)
            .any(|node| self.contains(graph.nodes[node].address()))
    }
}

/// Whether all that `rules` ask can be judged of a function that exists only inlined.
pub(crate) fn suit_copies(rules: &Rules) -> bool {
    let suits = |question: &Question| match question {
        Question::EachTrip(work) => is_judged(work),
        Question::EachReturn(_) | Question::Folded(_) | Question::AtMost(_) => false,
        _ => true,
    };
    !rules.numbers_arguments() && keys::questions(rules).iter().all(suits)
}

fn is_judged(work: &Work) -> bool {
    matches!(
        work,
        Work::Execute(_) | Work::Call(CalleeName::Function(_) | CalleeName::SystemCall(_))
    )
}

impl Prover<'_> {
    /// Adds to the function's `proof` what does not hold of its copies.
    pub fn add_inlined_copies(
        &self,
        member: usize,
        name: &NamePattern,
        rules: &Rules,
        proof: &mut Proof,
    ) {
        let image = self.graph.members[member].image;
        let copies = image.debug_info().map(|info| info.inlined_copies(name)).unwrap_or_default();
        for copy in &copies {
            let Some(host) = image.host_of(copy) else { continue };
            // A function's own rest is inlined back into it, as are its recursive calls.
            if host.names.iter().any(|symbol| name.matches(symbol)) {
                continue;
            }
            let caller = host.names.first().map_or("a caller".into(), |symbol| demangle(symbol));
            for check in self.check_copy(member, &host, copy, rules) {
                let message = format!("in the copy that is inlined in {caller}, {}", check.message);
                proof
                    .checks
                    .extend((check.verdict != Verdict::Pass).then_some(Check { message, ..check }));
            }
            let is_left_out = |check: &Check| {
                !["calls", "executes", "vectorized", "contains", "forbid", "forbid_calls"]
                    .contains(&check.key)
            };
            if proof.checks.iter().any(is_left_out) || rules.numbers_arguments() {
                proof.assumptions.push(assumption::COPIES_ALIKE);
            }
        }
        assumption::tidy(proof);
    }

    /// For a function that exists only inlined: the proof of one copy, in `host`.
    pub fn prove_copy(
        &self,
        member: usize,
        host: &Function,
        copy: &InlinedCopy,
        rules: &Rules,
    ) -> Proof {
        let region = Region(&copy.ranges);
        let mut checks = self.check_copy(member, host, copy, rules);
        checks.extend(
            rules
                .max_stack
                .map(|most| StackLimit::check_copy(self.graph, most, (member, host), region)),
        );
        let mut assumptions =
            vec![assumption::ABI, assumption::IN_BOUNDS, assumption::COPY_IS_WHOLE];
        assumptions.extend((!self.bans.is_empty()).then_some(assumption::IMPORTS_UNSEEN));
        assumptions.extend(self.of_callbacks);
        let mut proof = Proof { checks, assumptions };
        assumption::tidy(&mut proof);
        proof
    }

    fn check_copy(
        &self,
        member: usize,
        host: &Function,
        copy: &InlinedCopy,
        rules: &Rules,
    ) -> Vec<Check> {
        let region = Region(&copy.ranges);
        let works = Vec::from_iter(self.each_trip.iter().filter(|work| is_judged(work)));
        let judge = |case: &Case<'_>| {
            works.iter().map(|work| trips::check_copy(case, work, region)).collect()
        };
        let (graph, hosts) = (self.graph, &[(member, host)]);
        let too_large = || obstacle::too_large(&Vec::from_iter(works.iter().map(|it| it.key())));
        let proof = works
            .first()
            .and_then(|_| Case::judge(&graph.members[member], host, &self.focus, &judge));
        let mut checks = proof.unwrap_or_else(too_large).checks;
        checks.extend(self.vectorized.iter().map(|it| it.check(member, host, Some(region))));
        for question in keys::questions(rules) {
            match question {
                Question::Never(ban) => {
                    let search =
                        BanSearch::new(graph, &self.focus, ban, (self.scope, Some(region)), hosts);
                    checks.push(search.check(graph, member, host));
                }
                Question::Somewhere(pattern) => {
                    let search = BanSearch::of_wanted(graph, pattern, Some(region), hosts);
                    checks.push(search.check_presence(graph, member, host));
                }
                _ => {}
            }
        }
        for check in checks.iter_mut().filter(|it| copy.is_presumed && it.verdict == Verdict::Fail)
        {
            let message = format!("{}, unless that is another function's copy", check.message);
            *check = Check { verdict: Verdict::Unproven, message, ..check.clone() }
                .help("the debug information has only part of its name: build with all of it");
        }
        checks
    }
}
