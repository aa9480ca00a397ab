#![doc = include_str!("README.md")]

mod area;
mod arguments;
mod arithmetic;
mod branches;
mod buffer;
mod calls;
mod decay;
mod effects;
mod elements;
mod holder;
mod report;
mod returns;
mod samples;
mod search;
mod state;
mod stores;
mod tags;

pub(super) use returns::may_be_used_after;
use search::{Part, Search};

use super::case::Case;
use super::failure::Success;
use super::work::Work;
use crate::analysis::cfg::Node;
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Fold;
use crate::checks::prove::hidden;
use crate::machine::ir::{Effect, Reg};

/// One check for each piece of `all` the contract's work that has an outcome of this kind.
pub(super) fn check_all(case: &Case<'_>, all: &[&Work], kind: Fold) -> Vec<Check> {
    let has_outcome = |work: &Work| match (work, kind) {
        (Work::Call(name), Fold::Memory) => case.focus.buffer.is_some() || name.has_known_buffer(),
        (Work::Call(_), _) | (Work::Load(_), Fold::Result | Fold::Observed) => true,
        _ => false,
    };
    let mut measured = vec![false; case.graph.nodes.len()];
    for work in all.iter().filter(|work| matches!(work, Work::Call(_))) {
        measured.iter_mut().zip(work.sites(case)).for_each(|(all, one)| *all |= one);
    }
    let mut checks: Vec<Check> = all
        .iter()
        .filter(|work| has_outcome(work))
        .map(|work| hidden::qualify_fold(case, work, check(case, work, kind, &measured)))
        .collect();
    checks.dedup();
    if checks.is_empty() {
        checks.push(Check::new(
            report::KEY,
            Verdict::Unproven,
            "the contract names nothing that has such an outcome",
        ));
    }
    checks
}

fn check(case: &Case<'_>, work: &Work, kind: Fold, measured: &[bool]) -> Check {
    let attempt = |success, part| Search::new(case, work, kind, measured, success, part).run();
    let mut best = attempt(Success::Full, Part::Whole);
    if best.verdict == Verdict::Pass && loads_several(case, work) {
        let by_word = attempt(Success::Full, Part::Words);
        if by_word.verdict != Verdict::Pass {
            return Check { verdict: Verdict::Unproven, ..by_word };
        }
    }
    let others: &[_] = match (kind, work) {
        // A callee that fills a buffer may as well return a count as a status.
        (Fold::Memory, _) if case.focus.buffer.is_some() => &[(Success::Zero, Part::Whole)],
        (Fold::Result | Fold::Observed, Work::Call(_)) if calls::returns_pair(case, work) => {
            &[(Success::Full, Part::SecondWord), (Success::Zero, Part::SecondWord)]
        }
        (_, Work::Load(_)) if best.verdict == Verdict::Unproven => &[(Success::Full, Part::Lanes)],
        _ => &[],
    };
    for &(success, part) in others {
        if best.verdict != Verdict::Pass {
            best = std::cmp::min_by_key(best, attempt(success, part), |check| check.verdict);
        }
    }
    best
}

/// Whether some site loads a pair or a vector.
fn loads_several(case: &Case<'_>, work: &Work) -> bool {
    let is_wide = |(node, is_site): (&Node, bool)| {
        let mut loaded =
            node.effects().iter().filter(|it| is_site && matches!(it, Effect::Load { .. }));
        let is_vector = |reg: Reg| reg.as_vector().is_some();
        loaded
            .next()
            .is_some_and(|first| first.output().is_some_and(is_vector) || loaded.next().is_some())
    };
    matches!(work, Work::Load(_)) && case.graph.nodes.iter().zip(work.sites(case)).any(is_wide)
}
