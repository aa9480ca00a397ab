//! Variables that a trip steps for the sake of work that is gone.

use super::checks::way_to_check;
use crate::analysis::uses::{OpId, Role};
use crate::checks::audit::account::Account;
use crate::checks::audit::instruction::{Effort, effort_of, effort_of_effect};
use crate::checks::audit::residue::addend;
use crate::machine::Class;
use crate::machine::ir::{BinaryOp, Effect, Expr, Operand};

/// No count or duration steps by this much, but the state of a generator does.
const WIDE_STEP: u64 = 1 << 40;

impl Account<'_> {
    pub(super) fn steps(&self, id: OpId) -> bool {
        use BinaryOp::{Add, Sub};
        self.is_recurrence[id] && matches!(self.expression(id), Some(Expr::Binary(Add | Sub, ..)))
    }

    /// Whether it can bring an index back to the start of its array.
    pub(super) fn wraps(&self, id: OpId) -> bool {
        let varying = self.uses.ops[id].inputs.iter().filter(|it| self.varies[it.0]);
        match self.expression(id) {
            Some(Expr::Binary(BinaryOp::And, ..)) => {
                let mut registers = varying.map(|it| self.uses.ops[it.0].effect?.output());
                registers.next().is_some_and(|first| registers.all(|it| it == first))
            }
            Some(Expr::Copy(Operand::Place(from))) => from.size <= 2,
            Some(Expr::Select { .. }) => true,
            _ => false,
        }
    }

    /// The operations that take a variable round from `step` to itself, with its loads and stores.
    /// `None` if a barrier, an access or a test other than a check takes it.
    fn idle_variable(&self, step: OpId) -> Option<Vec<OpId>> {
        let uses = &self.uses;
        let (after, before) =
            (uses.results([step]), uses.sources([step], |_, role| role != Role::Address));
        let ops = Vec::from_iter(self.timed().filter(|&id| after[id]));
        let store = ops.iter().find(|&&id| uses.ops[id].is_store());
        let home = store.and_then(|&id| {
            uses.ops[id].span.filter(|span| !span.is_on_stack() || self.is_by_pointer(id))
        });
        let is_checked = |id: OpId| {
            let mut successors = self.trip.node(uses.ops[id].node).successors.iter();
            successors.any(|&next| way_to_check(self.trip, next).is_some())
        };
        let is_idle = |&id: &OpId| match uses.ops[id].effect {
            _ if uses.users[id].iter().any(|it| it.1 == Role::Address) => false,
            Some(Effect::Load { .. } | Effect::Store { .. }) => {
                uses.ops[id].span.zip(home).is_some_and(|(span, home)| span.at == home.at)
                    && !self.uses.address_is(id, &self.varies)
            }
            Some(Effect::SetFlags { .. }) => true,
            Some(effect) => before[id] || effort_of_effect(effect) == Effort::Move,
            None => self.is_branch(id) && is_checked(id),
        };
        let is_atomic =
            |&id: &OpId| self.trip.node(uses.ops[id].node).instruction.is(Class::Atomic);
        (ops.iter().all(is_idle) && !ops.iter().any(is_atomic)).then_some(())?;
        // With it go the loads of its limit, and of the pointer to it.
        let is_fetch = |id: OpId| {
            before[id]
                && !after[id]
                && uses.ops[id].is_load()
                && !self.is_element(id)
                && !self.uses.address_is(id, &self.varies)
        };
        Some(self.timed().filter(|&id| after[id] || is_fetch(id)).collect())
    }

    /// The variables that only go up by one, and perhaps wrap.
    pub(super) fn index(&self) -> Vec<OpId> {
        let is_index = |step: OpId| {
            let only_steps = |&id: &OpId| match self.uses.ops[id].effect {
                Some(effect @ Effect::Assign { .. }) => {
                    self.uses.constant_step(id) == Some(1)
                        || self.wraps(id)
                        || effort_of_effect(effect) == Effort::Move
                }
                _ => true,
            };
            self.idle_variable(step).filter(|ops| ops.iter().all(only_steps))
        };
        let steps = self.timed().filter(|&id| {
            self.steps(id) && self.uses.constant_step(id) == Some(1) && !self.trip.has_inner_loop()
        });
        steps.filter_map(is_index).flatten().collect()
    }

    /// If all that a trip computes goes into integers that it keeps for the next, and it reads no
    /// input and hands nothing on: one such operation.
    pub(super) fn only_steps_state(&self) -> Option<OpId> {
        let uses = &self.uses;
        let place = |id: OpId| uses.ops[id].span.map(|span| span.at);
        let is_kept = |id: OpId| match place(id) {
            Some(at) if uses.ops[id].is_store() => {
                let is_barrier =
                    uses.ops[id].span.is_some_and(|it| it.is_on_stack()) && !self.is_by_pointer(id);
                let is_read = |it: OpId| uses.ops[it].is_load() && place(it) == Some(at);
                !is_barrier && (self.varies[id] || self.timed().any(is_read))
            }
            _ => false,
        };
        let state = self.timed().filter(|&id| self.is_recurrence[id] || is_kept(id));
        let feeds = uses.sources(state, |_, role| role != Role::Address);
        let is_part = |id: OpId| {
            let (op, instruction) = (&uses.ops[id], &self.trip.node(uses.ops[id].node).instruction);
            match op.effect {
                _ if [Class::Float, Class::Atomic, Class::Ordered]
                    .iter()
                    .any(|&it| instruction.is(it)) =>
                {
                    false
                }
                _ if op.span.is_some() && self.uses.address_is(id, &self.varies) => false,
                Some(Effect::Load { .. }) => !self.is_element(id) && !uses.is_chased(id),
                Some(Effect::Store { .. }) => is_kept(id),
                Some(Effect::SetFlags { .. }) => true,
                Some(Effect::Assign { .. }) => {
                    feeds[id]
                        || self.addresses[id]
                        || !self.computes(id)
                        || uses.users[id].is_empty()
                }
                Some(_) => false,
                None => !instruction.effects.is_empty() || effort_of(instruction) < Effort::Work,
            }
        };
        let scrambles = |&id: &OpId| {
            use BinaryOp::{Mul, Xor};
            feeds[id] && !self.steers[id] && matches!(self.operator(id), Some((Mul | Xor, _)))
        };
        self.timed().find(scrambles).filter(|_| self.timed().all(is_part))
    }

    /// The totals that only go up by a wide constant.
    pub(super) fn generators(&self) -> Vec<OpId> {
        let values = &self.trip.timeline.analysis.values;
        let is_wide = |&id: &OpId| {
            let op = &self.uses.ops[id];
            let step = addend(&self.uses, id).and_then(|it| {
                let value = values.traces[op.node].operand(&values.terms, op.index, it.operand);
                let is_fixed = !it.writers.iter().any(|&writer| self.is_data[writer]);
                values.terms.as_constant(value).filter(|_| is_fixed)
            });
            step.is_some_and(|step| (step as i64).unsigned_abs() >= WIDE_STEP)
        };
        let steps = self.timed().filter(|&id| self.steps(id) && self.accumulates(id));
        steps.filter(is_wide).filter_map(|id| self.idle_variable(id)).flatten().collect()
    }
}
