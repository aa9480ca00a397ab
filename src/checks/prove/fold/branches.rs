//! Which ways a path can go at a branch or a select, and how far a loss on each can be believed.

use super::buffer::Buffer;
use super::holder::Cause;
use super::search::Search;
use super::state::State;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Predicate, Roots, Term};
use crate::checks::prove::failure::Success;
use crate::checks::prove::hidden;
use crate::flow::NodeId;

impl Search<'_> {
    /// The states in which `predicate` holds and does not, without those that cannot happen and
    /// those that a failed call selects. `is_steered` says that it depends on the outcome.
    pub fn sides(
        &self,
        state: State,
        node: NodeId,
        predicate: Predicate,
        is_steered: bool,
    ) -> Vec<(bool, State)> {
        let terms = self.case.terms;
        let on_path = state.facts.decide(terms, predicate);
        let success = if state.is_latest { Some(self.own_success) } else { self.later_success };
        let is_failure = |holds| {
            let from = &self.case.graph.nodes[node];
            let gives_up = matches!(from.step, Step::Branch)
                && !self.leads_to_site[from.successors[usize::from(holds)]];
            let success =
                success.map(|success| if gives_up { success } else { success.within_loop() });
            let implies = |success| {
                [predicate, on_path]
                    .iter()
                    .any(|p| self.failures.implies_failure(p.when(holds), success))
            };
            success.is_some_and(implies)
        };
        let excused = [true, false].into_iter().find(|&holds| is_failure(holds));
        if excused.is_some() {
            self.findings.borrow_mut().excused.insert(node);
        }
        let is_open = excused.is_none() && !matches!(on_path, Predicate::Always(_));
        let side = |(holds, mut state): (bool, State)| {
            let from = &self.case.graph.nodes[node];
            let other_aborts = matches!(from.step, Step::Branch)
                && !self.case.can_return[from.successors[usize::from(!holds)]];
            // Once it is known to equal something, the compiler may use that in its place.
            if is_steered
                && (excused.is_some() || other_aborts)
                && matches!(predicate.when(holds), Predicate::Within { span: 0, .. })
            {
                state.suspect(node, Cause::Pinned);
            }
            if let Some(cause) = is_open
                .then(|| {
                    self.steering(
                        &state,
                        node,
                        [predicate, on_path].map(|p| p.when(holds)),
                        is_steered,
                    )
                })
                .flatten()
            {
                state.suspect(node, cause);
            }
            // A witness is replayed, but only its branches are.
            if is_open
                && state.facts.is_weakened
                && !matches!(self.case.graph.nodes[node].step, Step::Branch)
            {
                state.suspect(node, Cause::Contradiction);
            }
            let is_possible = if self.case.values.traces[node].is_unsettled {
                if !state.facts.clone().assume(terms, on_path.when(holds)) {
                    state.suspect(node, Cause::Contradiction);
                }
                true
            } else {
                state.facts.assume(terms, on_path.when(holds))
            };
            (excused != Some(holds) && is_possible).then_some((holds, state))
        };
        [true, false].into_iter().zip(std::iter::repeat_n(state, 2)).filter_map(side).collect()
    }

    /// Whether `predicate` asks, after a loop with several ways out, how far its counter got.
    fn tests_how_loop_ended(&self, node: NodeId, predicate: Predicate) -> bool {
        let case = self.case;
        let is_counter_of_earlier_loop = |value| {
            let Term::Join { node: header, .. } = case.terms.term(value) else { return false };
            let around =
                case.analysis.loops.innermost[header].map(|it| &case.analysis.loops.all[it]);
            around.filter(|found| found.nodes.iter().any(|&it| self.sites[it])).is_some_and(
                |found| {
                    let next = found.nodes.iter().flat_map(|&it| &case.graph.nodes[it].successors);
                    let ways_out = next.filter(|&&to| !found.contains(to) && case.can_return[to]);
                    !found.contains(node)
                        && ways_out.count() > 1
                        && case.values.induction_variable(value).is_some()
                },
            )
        };
        let mut parts = predicate.subjects().into_iter().flat_map(|it| case.terms.linear(it).1);
        parts.any(|(part, _)| is_counter_of_earlier_loop(part))
    }

    /// Why a path that meets `predicate` may be one that the program never means to take.
    fn steering(
        &self,
        state: &State,
        node: NodeId,
        [anywhere, predicate]: [Predicate; 2],
        is_steered: bool,
    ) -> Option<Cause> {
        let (values, terms) = (self.case.values, self.case.terms);
        let is_plain = |value| !matches!(terms.term(value), Term::Join { .. });
        let behind = || values.ancestry(predicate.subjects(), is_plain);
        let tests_size = |buffer: &Buffer| {
            let sizes = buffer.written.size.map(|size| terms.linear(terms.low_part(size, 4)).1);
            behind().into_iter().any(|value| {
                sizes.iter().flatten().any(|&(part, _)| part == value)
                    || matches!(terms.term(value), Term::Result { node, .. } if self.sites[node])
            })
        };
        let is_errno = |value| matches!(terms.term(value), Term::Loaded { address, size: 4, .. } if terms.roots(address) == Roots::THREAD_LOCAL);
        let tests_other_call = |success| self.other_failures.implies_failure(predicate, success);
        // Where one side aborts, as for a stack canary, the other is meant.
        let is_check =
            self.case.graph.nodes[node].successors.iter().any(|&to| !self.case.can_return[to]);
        if is_steered {
            Some(Cause::SteeredByOutcome)
        } else if [Success::Full, Success::Zero].into_iter().any(tests_other_call)
            || predicate.subjects().into_iter().any(is_errno)
        {
            Some(Cause::SteeredByOtherCall)
        } else if values.tests_saved_condition(anywhere)
            || self.tests_how_loop_ended(node, anywhere)
            || behind().into_iter().any(|value| hidden::is_lost_slot(self.case, value)) && !is_check
        {
            Some(Cause::Contradiction)
        } else {
            state.buffer.as_ref().is_some_and(tests_size).then_some(Cause::SteeredBySize)
        }
    }
}
