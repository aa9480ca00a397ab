//! An access to a small array by a run-time index, as in `sums[i & 3] += r`. The path forks for
//! each element that the index can pick, so that every access is to an exact place.

use super::holder::Cause;
use super::search::Search;
use super::state::{State, may_overlap};
use crate::analysis::values::{Span, Value};
use crate::flow::NodeId;

/// An index with more unknown bits than this stays unknown.
const INDEX_BITS: u32 = 4;
/// Each set of elements that hold the outcome is a state, so either must be few.
const FEW: usize = 4;
const LONGEST_WALK: u8 = 32;

impl Search<'_> {
    /// The states in which `span` is each of its elements. `is_kept` says that a sure holder is
    /// stored there. An access that can touch no sure holder has nothing to gain, and is left as it is.
    pub fn by_element(
        &self,
        state: State,
        span: Span,
        is_kept: bool,
        node: NodeId,
    ) -> Vec<(State, Span)> {
        let terms = self.case.terms;
        let is_index =
            |&(part, _): &(Value, u64)| terms.properties(part).max().count_ones() <= INDEX_BITS;
        let index = terms.linear(span.at.base).1.into_iter().find(is_index);
        let escaped = self.case.values.traces[node].escaped;
        let is_worth_it = |&(index, _): &(Value, u64)| {
            let within =
                state.memory.iter().filter(|it| may_overlap(self.case, &span, &it.0, escaped));
            let held = within.filter(|it| it.1.doubt().is_none()).count();
            let elements = 1 << terms.properties(index).max().count_ones();
            (is_kept || held > 0) && (elements <= FEW || held < FEW)
        };
        let Some((index, scale)) = index.filter(is_worth_it) else {
            return vec![(state, span)];
        };
        let first =
            terms.sum(span.at.offset as u64, &[(span.at.base, 1), (index, scale.wrapping_neg())]);
        let bits = terms.properties(index).max();
        let numbers = std::iter::successors(Some(bits), |&it| (it != 0).then(|| (it - 1) & bits));
        let element = |number: u64| {
            let mut state = state.clone();
            let address = terms.plus(first, number.wrapping_mul(scale) as i64);
            let is_possible = state.facts.assume(terms, terms.within(index, 8, number, 0));
            is_possible.then(|| (state, Span::new(terms, address, span.size)))
        };
        let mut elements = Vec::from_iter(numbers.filter_map(element));
        // The order in which a run picks them is not known, so a loss is no witness.
        if elements.len() > 1 {
            elements.iter_mut().for_each(|(state, _)| state.suspect(node, Cause::MayAlias));
        }
        elements
    }

    /// Where in the frame this path has brought `span`, in a later loop that walks along an array.
    pub fn walked_to(&self, state: &mut State, span: Span, node: NodeId) -> Option<Span> {
        let (terms, layout) = (self.case.terms, &self.case.values.layout);
        let is_walk =
            span.is_on_stack() && !layout.is_frame(span.at.base) && !self.leads_to_site[node];
        (is_walk && state.walked < LONGEST_WALK && state.may_hold(self.case, &span, node))
            .then_some(())?;
        let address = state.facts.resolve(terms, terms.plus(span.at.base, span.at.offset));
        let found =
            Some(Span::new(terms, address, span.size)).filter(|it| layout.is_frame(it.at.base));
        found.inspect(|_| state.walked += 1)
    }
}
