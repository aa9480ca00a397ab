//! Loop counters: joins that move by a constant on every trip.

use super::Values;
use super::predicate::Predicate;
use super::term::{Term, Terms, Value};
use crate::machine::ir::mask;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Counter {
    pub join: Value,
    pub start: Value,
    pub step: i64,
    /// The width, in bytes, at which it counts.
    size: u8,
}

impl Counter {
    /// That it has made at least `steps` steps, and has not gone half way round.
    pub(super) fn has_stepped(&self, terms: &Terms, steps: u64) -> Predicate {
        let sign = self.step.signum() as u64;
        let distance = terms.sum(0, &[(self.join, sign), (self.start, sign.wrapping_neg())]);
        let least = self.step.unsigned_abs() * steps;
        terms.within(distance, self.size, least, (mask(self.size) >> 1) - least)
    }
}

impl Values {
    pub fn counter(&self, join: Value) -> Option<Counter> {
        const LARGEST_STEP: u64 = 1 << 16;
        let terms = &self.terms;
        let Term::Join { node, .. } = terms.term(join) else { return None };
        let (mut start, mut next) = (None, None);
        for &(from, input) in self.join_inputs(join)? {
            let agreed = if from < node || from == Values::CALLER { &mut start } else { &mut next };
            if *agreed.get_or_insert(input) != input {
                return None;
            }
        }
        let (start, moved) =
            (start.filter(|&start| start != Value::GARBAGE)?, terms.minus(next?, join));
        [8, 4].into_iter().find_map(|size| {
            let step = terms.as_constant(terms.low_part(moved, size))? as i64;
            (1..=LARGEST_STEP).contains(&step.unsigned_abs()).then_some(Counter {
                join,
                start,
                step,
                size,
            })
        })
    }
}
