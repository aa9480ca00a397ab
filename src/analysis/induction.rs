//! Induction variables: what a loop changes by the same amount on every trip. One that decides
//! when the loop ends is its counter.
//!
//! A proof asks of a value, and needs its start and a constant step. `audit` asks of an operation,
//! since it must account for instructions, and for a variable that a barrier keeps in memory.

use rustc_hash::FxHashSet;

use super::uses::{OpId, Uses};
use super::values::{Predicate, Term, Terms, Value, Values};
use crate::machine::ir::{BinaryOp, Effect, Expr, Operand, mask, sign_extend};

#[derive(Clone, Copy, Debug)]
pub(crate) struct InductionVariable {
    pub join: Value,
    pub start: Value,
    pub step: i64,
    /// The width, in bytes, at which it counts.
    size: u8,
}

impl InductionVariable {
    /// That it has made at least `steps` steps, and has not gone half way round.
    pub(super) fn has_stepped(&self, terms: &Terms, steps: u64) -> Predicate {
        let sign = self.step.signum() as u64;
        let distance = terms.sum(0, &[(self.join, sign), (self.start, sign.wrapping_neg())]);
        let least = self.step.unsigned_abs() * steps;
        terms.within(distance, self.size, least, (mask(self.size) >> 1) - least)
    }
}

impl Values {
    pub fn induction_variable(&self, join: Value) -> Option<InductionVariable> {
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
            (1..=LARGEST_STEP).contains(&step.unsigned_abs()).then_some(InductionVariable {
                join,
                start,
                step,
                size,
            })
        })
    }
}

impl Uses<'_> {
    /// Whether a recurrence steps an induction variable. `varies` says which operations may give
    /// another value on the next trip.
    pub fn steps_induction_variable(&self, id: OpId, varies: &[bool]) -> bool {
        let op = &self.ops[id];
        let is_sum = matches!(
            op.effect,
            Some(Effect::Assign { value: Expr::Binary(BinaryOp::Add | BinaryOp::Sub, ..), .. })
        );
        let varying = op.inputs.iter().filter(|input| varies[input.0]);
        let registers: FxHashSet<_> =
            varying.map(|input| self.ops[input.0].effect.and_then(Effect::output)).collect();
        is_sum && (self.constant_step(id).is_some() || registers.len() < 2)
    }

    /// The constant that an operation adds.
    pub fn constant_step(&self, id: OpId) -> Option<i64> {
        let Some(Effect::Assign { to, value: Expr::Binary(op, _, Operand::Const(by)) }) =
            self.ops[id].effect
        else {
            return None;
        };
        let by = sign_extend(*by, to.place.size);
        match op {
            BinaryOp::Add => Some(by),
            BinaryOp::Sub => Some(by.wrapping_neg()),
            _ => None,
        }
    }
}
