//! The most that a number can be, given the tests that lead to it, as in `if (n <= 1024) alloca(n)`.

use super::{Facts, Term, Value, Values};
use crate::analysis::cfg::Graph;
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, mask};

/// How many terms are looked into for one number.
const FUEL: usize = 32;

impl Values {
    /// No unsigned value that `value` has on coming to `node` is above this.
    pub fn ceiling(&self, graph: &Graph, value: Value, node: NodeId) -> u64 {
        Ceilings { values: self, graph, fuel: FUEL }.of(value, &self.facts_at(graph, node))
    }
}

struct Ceilings<'a> {
    values: &'a Values,
    graph: &'a Graph,
    fuel: usize,
}

impl Ceilings<'_> {
    fn of(&mut self, value: Value, facts: &Facts) -> u64 {
        self.tested(value, 8, facts).min(self.by_inputs(value, facts).unwrap_or(u64::MAX))
    }

    /// What tests of the low `size` bytes themselves leave possible.
    fn tested(&self, value: Value, size: u8, facts: &Facts) -> u64 {
        let terms = &self.values.terms;
        let possible = facts.possible(terms, terms.low_part(value, size), size);
        possible.ranges().last().map_or(0, |range| range.1)
    }

    fn by_inputs(&mut self, value: Value, facts: &Facts) -> Option<u64> {
        let (values, terms) = (self.values, &self.values.terms);
        self.fuel = self.fuel.checked_sub(1)?;
        match terms.term(value) {
            Term::Sum { constant, parts } => {
                parts.iter().try_fold(constant, |sum, &(part, scale)| {
                    sum.checked_add(self.of(part, facts).checked_mul(scale)?)
                })
            }
            Term::Truncate(whole, size) => Some(self.of_low_part(whole, size, facts)),
            Term::SignExtend(short, size) => {
                Some(self.of_low_part(short, size, facts)).filter(|&most| most <= mask(size) >> 1)
            }
            Term::Binary(BinaryOp::And, size, whole, _) => {
                Some(self.of_low_part(whole, size, facts))
            }
            Term::Binary(BinaryOp::ShiftRight, size, whole, by) => {
                let by = terms.as_constant(by).filter(|&by| by < u64::from(size) * 8)?;
                Some(self.of_low_part(whole, size, facts) >> by)
            }
            Term::Select(condition, then, otherwise) => {
                let arms = [(then, true), (otherwise, false)].map(|(arm, holds)| {
                    let mut facts = facts.clone();
                    facts.assume(terms, condition.when(holds));
                    self.of(arm, &facts)
                });
                arms.into_iter().max()
            }
            Term::Join { node, .. } => {
                values.join_inputs(value)?.iter().try_fold(0, |most, &(from, input)| {
                    let mut facts = (from < node).then(|| values.facts_at(self.graph, from))?;
                    facts.assume(terms, values.edge_condition(self.graph, from, node));
                    Some(self.of(input, &facts).max(most))
                })
            }
            _ => None,
        }
    }

    fn of_low_part(&mut self, value: Value, size: u8, facts: &Facts) -> u64 {
        self.tested(value, size, facts).min(self.of(value, facts))
    }
}
