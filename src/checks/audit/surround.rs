//! What surrounds work and outlives it: a container's size, the index of an input, the fetch of
//! that input, and the test of a maths function's domain. A benchmark may be of just that, so a trip
//! with nothing more is in doubt.

use super::account::Account;
use super::callee::CallKind;
use super::instruction::{Effort, effort_of_effect};
use super::trip::{Activity, Doubt};
use crate::analysis::uses::{OpId, Role};
use crate::analysis::values::Value;
use crate::machine::Class;
use crate::machine::ir::{BinaryOp, Effect, Operand};

impl Account<'_> {
    /// For each operation, the doubt that it raises if it would otherwise count as work.
    pub fn surroundings(&self) -> Vec<Option<Doubt>> {
        let ops = &self.uses.ops;
        let mut doubts = vec![None; ops.len()];
        let mut mark =
            |doubt, found: Vec<OpId>| found.iter().for_each(|&it| doubts[it] = Some(doubt));
        mark(Doubt::Errno, self.domain_tests());
        mark(Doubt::Initialisation, self.flags_of_set_up());
        let divides = self.timed().any(|id| self.divides(id));
        for id in self.timed() {
            mark(Doubt::Length, self.size_from(id).unwrap_or_default());
            if divides {
                mark(Doubt::Wrap, self.remainder_index(id).unwrap_or_default());
            }
            mark(Doubt::Scan, Vec::from_iter(self.is_only_handed_on(id).then_some(id)));
        }
        // An instruction's last operation stands for all of it.
        for id in self.timed().filter(|&id| ops[id].effect.is_none()) {
            doubts[id] = doubts[id - ops[id].index..id].iter().copied().max().flatten();
        }
        doubts
    }

    /// Whether it is a step from the two ends of a C++ vector to its size: an exact division of
    /// their difference, by a shift and perhaps a product.
    pub fn is_length(&self, id: OpId) -> bool {
        use BinaryOp::{Mul, ShiftRight, ShiftRightSigned};
        match self.operator(id) {
            _ if self.varies[id] || self.trip.timeline.inventory.is_rust => false,
            Some((ShiftRight | ShiftRightSigned, Operand::Const(_))) => {
                self.takes_only(id, &|it| self.is_difference(it))
            }
            Some((Mul, _)) => self.takes_only(id, &|it| self.is_length(it)),
            _ => false,
        }
    }

    /// A loop's count of its elements leaves out the first.
    fn is_difference(&self, id: OpId) -> bool {
        let is_copy = self.uses.ops[id].effect.is_some_and(|it| {
            matches!(it, Effect::Assign { .. }) && effort_of_effect(it) == Effort::Move
        });
        matches!(self.operator(id), Some((BinaryOp::Sub, Operand::Place(_))))
            || ((is_copy || self.uses.constant_step(id).is_some())
                && !self.uses.is_recurrent(id)
                && self.takes_only(id, &|it| self.is_difference(it)))
    }

    fn takes_only(&self, id: OpId, test: &dyn Fn(OpId) -> bool) -> bool {
        let inputs = &self.uses.ops[id].inputs;
        !inputs.is_empty() && inputs.iter().all(|input| test(input.0))
    }

    fn is_linear(&self, id: OpId) -> bool {
        let effect = self.uses.ops[id].effect;
        effect.is_some_and(|it| {
            matches!(it, Effect::Assign { .. }) && effort_of_effect(it) < Effort::Work
        })
    }

    /// If `id` makes a size of two neighbouring words: the steps to it, and the sums that take it.
    fn size_from(&self, id: OpId) -> Option<Vec<OpId>> {
        let uses = &self.uses;
        self.is_length(id).then_some(())?;
        let before = uses.sources([id], |_, role| role == Role::Operand);
        let ends = Vec::from_iter(uses.ids().filter(|&it| before[it] && uses.ops[it].is_load()));
        matches!(ends[..], [first, second] if self.are_neighbours(first, second)).then_some(())?;
        let after = uses.results([id]);
        let is_step = |&it: &OpId| self.is_length(it) || self.is_linear(it);
        Some(uses.ids().filter(|&it| before[it] || after[it]).filter(is_step).collect())
    }

    fn divides(&self, id: OpId) -> bool {
        self.trip.node(self.uses.ops[id].node).instruction.is(Class::Divide)
    }

    /// If `step` is that of `i = (i + 1) % n` or of `items[i++ % n]`, all that is done for the index.
    fn remainder_index(&self, step: OpId) -> Option<Vec<OpId>> {
        use BinaryOp::{Mul, Or, ShiftRight, ShiftRightSigned, Sub};
        let uses = &self.uses;
        let divides = |id: OpId| self.divides(id);
        (self.is_recurrence[step] && uses.constant_step(step) == Some(1)).then_some(())?;
        let after = uses.results([step]);
        let is_index = |&id: &OpId| {
            after[id] && self.computes(id) && (self.is_recurrence[id] || self.addresses[id])
        };
        let index = Vec::from_iter(uses.ids().filter(is_index));
        let is_sub = |id: OpId| matches!(self.operator(id), Some((Sub, _)));
        // Where a division gives no remainder, the quotient is multiplied and taken away.
        let is_part = |&id: &OpId| match self.operator(id) {
            _ if id == step || divides(id) || (self.is_linear(id) && !self.is_recurrence[id]) => {
                true
            }
            Some((Mul, _)) => uses.users[id].iter().all(|it| is_sub(it.0)),
            Some((op, _)) => matches!(op, Sub | ShiftRightSigned),
            None => self.is_linear(id),
        };
        (index.iter().any(|&id| divides(id)) && index.iter().all(is_part)).then_some(())?;
        // LLVM tests whether a narrower division will do.
        let picks_width = |id: OpId| {
            self.steers[id]
                && matches!(self.operator(id), Some((Or, _) | (ShiftRight, Operand::Const(32))))
        };
        let is_beside = |id: OpId| index.iter().any(|&it| uses.ops[it].node == uses.ops[id].node);
        Some(uses.ids().filter(|&id| after[id] && (is_beside(id) || picks_width(id))).collect())
    }

    /// Whether it is a load whose value only goes, as it is, to where a barrier takes it.
    fn is_only_handed_on(&self, id: OpId) -> bool {
        let uses = &self.uses;
        uses.ops[id].is_load()
            && self.uses.address_is(id, &self.varies)
            && !self.steers[id]
            && !self.addresses[id]
            && {
                let after = uses.results([id]);
                let is_move = |it: OpId| match uses.ops[it].span.filter(|_| uses.ops[it].is_store())
                {
                    Some(span) => span.is_on_stack() && !self.uses.address_is(it, &self.varies),
                    None => !self.computes(it),
                };
                self.reaches_store(id) && uses.ids().filter(|&it| after[it]).all(is_move)
            }
    }

    /// The loads that ask whether a static is set up yet. On aarch64 they are ordered.
    fn flags_of_set_up(&self) -> Vec<OpId> {
        let (trip, ops) = (self.trip, &self.uses.ops);
        let is_flag = |&id: &OpId| {
            ops[id].is_load()
                && self.steers[id]
                && ops[id].span.is_some_and(|span| span.at.base == Value::ZERO)
        };
        let sets_up = |id| matches!(trip.of_call(id), Activity::Unclear(Doubt::Initialisation, _));
        if trip.timed().any(sets_up) { self.timed().filter(is_flag).collect() } else { Vec::new() }
    }

    /// What is computed for the tests before a call that may be there only to set `errno`.
    fn domain_tests(&self) -> Vec<OpId> {
        let (trip, uses) = (self.trip, &self.uses);
        let is_kept =
            |id| trip.timeline.call(id) == Some(CallKind::Maths) && trip.may_only_set_errno(id);
        if !trip.timed().any(is_kept) {
            return Vec::new();
        }
        let is = |id: OpId, class| trip.node(uses.ops[id].node).instruction.is(class);
        let tests = self.timed().filter(|&id| {
            is(id, Class::Float) && matches!(uses.ops[id].effect, Some(Effect::SetFlags { .. }))
        });
        let feeds = uses.sources(tests, |_, role| role != Role::Address);
        // A root may be taken first, and tested after.
        uses.ids().filter(|&id| feeds[id] && !is(id, Class::Sqrt)).collect()
    }
}
