//! The copies of a function that debug information shows in its callers. They may be all that runs.
//!
//! A copy has no arguments and no return of its own, so it is judged only by its loops and the bans.

use std::ops::Range;

use super::bans::BanSearch;
use super::case::Case;
use super::{Prover, Question, Work, assumption, trips};
use crate::base::verdict::{Check, Proof, Verdict};
use crate::checks::contract::Rules;
use crate::checks::keys;
use crate::flow::known::CalleeName;
use crate::image::{Function, NamePattern, demangle};

/// The instructions of one copy: sorted and disjoint.
#[derive(Clone, Copy)]
pub(super) struct Region<'a>(pub &'a [Range<u64>]);

impl Region<'_> {
    pub fn contains(self, address: u64) -> bool {
        let next = self.0.get(self.0.partition_point(|range| range.end <= address));
        next.is_some_and(|range| range.start <= address)
    }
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
            let Some(host) = image.function_containing(copy.ranges[0].start) else { continue };
            // A function's own rest is inlined back into it, as are its recursive calls.
            if host.names.iter().any(|symbol| name.matches(symbol)) {
                continue;
            }
            let caller = host.names.first().map_or("a caller".into(), |symbol| demangle(symbol));
            for check in self.check_copy(member, &host, Region(&copy.ranges), rules) {
                let message = format!("in the copy that is inlined in {caller}, {}", check.message);
                proof
                    .checks
                    .extend((check.verdict != Verdict::Pass).then_some(Check { message, ..check }));
            }
            let is_left_out = |check: &Check| {
                !["calls", "executes", "forbid", "forbid_calls"].contains(&check.key)
            };
            if proof.checks.iter().any(is_left_out) || rules.numbers_arguments() {
                proof.assumptions.push(assumption::COPIES_ALIKE);
            }
        }
        assumption::tidy(proof);
    }

    fn check_copy(
        &self,
        member: usize,
        host: &Function,
        region: Region<'_>,
        rules: &Rules,
    ) -> Vec<Check> {
        let is_judged = |work: &&Work| {
            matches!(
                work,
                Work::Execute(_) | Work::Call(CalleeName::Function(_) | CalleeName::SystemCall(_))
            )
        };
        let works = Vec::from_iter(self.each_trip.iter().filter(is_judged));
        let judge = |case: &Case<'_>| {
            works.iter().map(|work| trips::check_copy(case, work, region)).collect()
        };
        let program = &self.graph.members[member];
        let proof = works.first().and_then(|_| Case::judge(program, host, &self.focus, judge));
        let mut checks = proof.unwrap_or_default().checks;
        for question in keys::questions(rules) {
            if let Question::Never(ban) = question {
                let part = (self.scope, Some(region));
                let search = BanSearch::new(self.graph, &self.focus, ban, part, &[(member, host)]);
                checks.push(search.check(self.graph, member, host));
            }
        }
        checks
    }
}
