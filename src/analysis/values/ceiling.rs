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
        self.by_itself(value, 8, facts).min(self.by_inputs(value, facts).unwrap_or(u64::MAX))
    }

    /// What tests of the low `size` bytes themselves leave possible, and their being a remainder.
    fn by_itself(&self, value: Value, size: u8, facts: &Facts) -> u64 {
        let terms = &self.values.terms;
        let possible = facts.possible(terms, terms.low_part(value, size), size);
        let tested = possible.ranges().last().map_or(0, |range| range.1);
        tested.min(terms.largest_remainder(value, size).unwrap_or(u64::MAX))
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
            Term::Binary(op, size, left, right) => {
                let (most, by) = (self.of_low_part(left, size, facts), terms.as_constant(right));
                match op {
                    // A mask may keep only the bytes in which it is a remainder.
                    BinaryOp::And => {
                        let kept =
                            [1, 2, 4].into_iter().find(|&it| by.is_some_and(|by| by <= mask(it)));
                        Some(kept.map_or(most, |it| self.by_itself(left, it, facts).min(most)))
                    }
                    BinaryOp::ShiftRightSigned if most > mask(size) >> 1 => None,
                    BinaryOp::ShiftRight | BinaryOp::ShiftRightSigned | BinaryOp::DivUnsigned => {
                        by.map_or(Some(most), |by| op.apply(size, most, by))
                    }
                    BinaryOp::ShiftLeft => {
                        let count = self.of(right, facts).try_into().ok()?;
                        most.checked_mul(1u64.checked_shl(count)?)
                    }
                    _ => None,
                }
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
        self.by_itself(value, size, facts).min(self.of(value, facts))
    }
}
