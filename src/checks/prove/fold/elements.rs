//! An access to a small array by a run-time index, as in `sums[i & 3] += r`. The path forks for
//! each element that the index can pick, so that every access is to an exact place.

use super::holder::Cause;
use super::search::Search;
use super::state::State;
use crate::analysis::values::{Span, Value};
use crate::flow::NodeId;

/// An index with more unknown bits than this stays unknown.
const INDEX_BITS: u32 = 4;

impl Search<'_> {
    /// The states in which `span` is each of its elements. `is_kept` says that the outcome is stored
    /// there. An access that cannot touch the outcome is left as it is.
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
        let Some((index, scale)) =
            index.filter(|_| is_kept || state.load(self.case, &span, node).is_some())
        else {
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
}
