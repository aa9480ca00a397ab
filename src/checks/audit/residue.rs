//! What is left in a trip when its work ran once, or never. Each looks like work by itself.

use rustc_hash::FxHashMap;

use super::account::Account;
use super::callee::CallKind;
use super::instruction::{Effort, effort_of, effort_of_effect};
use super::trip::Doubt;
use crate::analysis::uses::{OpId, Role, Uses};
use crate::analysis::values::{Roots, Term, Terms, Value};
use crate::flow::NodeId;
use crate::machine::Class;
use crate::machine::ir::{BinaryOp, Effect, Expr, Operand};

/// The operation and operands of an effect that could add to an accumulator.
fn as_addition(effect: Option<&Effect>) -> Option<(BinaryOp, [Operand; 2])> {
    use BinaryOp::*;
    let Effect::Assign { value, .. } = effect? else { return None };
    let (Expr::Binary(op, left, right) | Expr::Lanewise { op, left, right, .. }) = *value else {
        return None;
    };
    let family = match op {
        Add | Sub => Add,
        FloatAdd | FloatSub => FloatAdd,
        Xor | Or | And => op,
        _ => return None,
    };
    Some((family, [left, right]))
}

/// What an operation adds to a value that comes round to it.
pub(super) struct Addend {
    pub operand: Operand,
    /// The operations that it may come from.
    pub writers: Vec<OpId>,
}

pub(super) fn addend(uses: &Uses<'_>, id: OpId) -> Option<Addend> {
    let (_, operands) = as_addition(uses.ops[id].effect)?;
    let results = uses.results([id]);
    let writers = |operand: Operand| {
        let inputs = uses.ops[id].inputs.iter().map(|input| input.0);
        let writes = |it: &OpId| uses.ops[*it].effect.is_none_or(|it| it.output() == operand.reg());
        Vec::from_iter(inputs.filter(|it| operand.reg().is_some() && writes(it)))
    };
    let operand = match operands.map(|it| writers(it).iter().any(|&writer| results[writer])) {
        [true, false] => operands[1],
        [false, true] => operands[0],
        _ => return None,
    };
    Some(Addend { operand, writers: writers(operand) })
}

impl Account<'_> {
    fn terms(&self) -> &Terms {
        &self.trip.timeline.analysis.values.terms
    }

    fn written(&self, id: OpId) -> Option<Value> {
        let op = &self.uses.ops[id];
        self.trip.timeline.analysis.values.traces[op.node].written(op.index)
    }

    pub fn stored(&self, id: OpId) -> Option<Value> {
        let op = &self.uses.ops[id];
        let Effect::Store { value, .. } = *op.effect? else { return None };
        Some(self.trip.timeline.analysis.values.traces[op.node].operand(
            self.terms(),
            op.index,
            value,
        ))
    }

    pub fn computes(&self, id: OpId) -> bool {
        self.uses.ops[id].effect.is_none_or(|effect| effort_of_effect(effect) > Effort::Move)
    }

    pub fn residues(&self) -> FxHashMap<NodeId, Doubt> {
        let mut residues = FxHashMap::default();
        for id in self.timed() {
            let node = self.uses.ops[id].node;
            if self.accumulates(id) {
                residues.insert(node, Doubt::Accumulator);
            } else if self.selects_the_same(id) {
                residues.insert(node, Doubt::Select);
            } else if self.ends_a_slice(id) {
                let sources = self.uses.sources([id], |_, role| role == Role::Operand);
                let steps = self.uses.ids().filter(|&it| sources[it] && self.computes(it));
                residues.extend(steps.map(|it| (self.uses.ops[it].node, Doubt::Read)));
            }
        }
        residues
    }

    /// The operations that compute on the way from `id` round to itself, if that way is of no use
    /// to the loop.
    fn idle_cycle(&self, id: OpId) -> Option<Vec<OpId>> {
        let is_atomic = self.trip.node(self.uses.ops[id].node).instruction.is(Class::Atomic);
        let is_used = self.steers[id] || self.addresses[id] || self.is_time[id];
        (self.is_recurrence[id] && !is_used && !is_atomic).then_some(())?;
        let (after, before) =
            (self.uses.results([id]), self.uses.sources([id], |_, role| role != Role::Address));
        Some(self.uses.ids().filter(|&it| after[it] && before[it] && self.computes(it)).collect())
    }

    /// Whether it only adds an unchanging value to a total.
    pub fn accumulates(&self, id: OpId) -> bool {
        let family = |it: OpId| as_addition(self.uses.ops[it].effect).map(|found| found.0);
        // An allocator may total the sizes of the inputs that it frees.
        let is_element =
            |it| self.uses.address_is(it, &self.varies) && !self.trip.calls(CallKind::Release);
        let changes = |&it: &OpId| self.varies[it] || is_element(it);
        let adds_the_same = |&it: &OpId| {
            family(it) == family(id)
                && addend(&self.uses, it).is_some_and(|it| !it.writers.iter().any(changes))
        };
        family(id).is_some()
            && !self.counts_outputs(id)
            && self.idle_cycle(id).is_some_and(|cycle| cycle.iter().all(adds_the_same))
    }

    /// Whether it chooses between its own last result and an unchanging value, by a test of no
    /// others. A maximum of one value is such a choice.
    fn selects_the_same(&self, id: OpId) -> bool {
        matches!(self.uses.ops[id].effect, Some(Effect::Assign { value: Expr::Select { .. }, .. }))
            && self.idle_cycle(id).is_some_and(|cycle| cycle == [id])
            && {
                let own = self.uses.results([id]);
                let before = self.uses.sources([id], |_, role| role != Role::Address);
                let is_fixed = |it: OpId| own[it] || !(self.varies[it] || self.is_data[it]);
                self.uses.ids().filter(|&it| before[it]).all(is_fixed)
            }
    }

    /// For `pointer + size * length + offset`, of two neighbouring words: the first, second and last.
    fn as_slice_end(&self, value: Value) -> Option<(Value, u64, i64)> {
        let terms = self.terms();
        let (offset, parts) = terms.linear(value);
        let place = |part| match terms.term(part) {
            Term::Loaded { address, size: 8, .. } => Some(terms.locate(address)),
            _ => None,
        };
        let (&[(pointer, 1), (length, size)] | &[(length, size), (pointer, 1)]) = &parts[..] else {
            return None;
        };
        let (first, second) = (place(pointer)?, place(length)?);
        let is_pair = first.base == second.base && first.offset.abs_diff(second.offset) == 8;
        is_pair.then_some((pointer, size, offset as i64))
    }

    /// Whether it makes the end of an iterator that is handed on and never run.
    fn ends_a_slice(&self, id: OpId) -> bool {
        let Some((pointer, _, 0)) = self.written(id).and_then(|it| self.as_slice_end(it)) else {
            return false;
        };
        !self.addresses[id]
            && !self.steers[id]
            && self.timed().any(|it| self.stored(it) == Some(pointer))
    }

    /// The load of an array's last element, if a trip with no loop or call reads no other.
    pub fn only_last_element(&self) -> Option<NodeId> {
        let has_calls = self.trip.timed().any(|id| self.trip.timeline.call(id).is_some());
        (!has_calls && !self.trip.has_inner_loop()).then_some(())?;
        let is_read = |&id: &OpId| {
            self.uses.ops[id].is_load() && (self.is_element(id) || self.is_last_element(id))
        };
        let mut reads = self.timed().filter(is_read);
        let first = reads.next().filter(|&id| self.is_last_element(id))?;
        reads.all(|id| self.is_last_element(id)).then(|| self.uses.ops[first].node)
    }

    /// Whether a load's address steps back from where two neighbouring words say that an array ends.
    fn is_last_element(&self, load: OpId) -> bool {
        let uses = &self.uses;
        let before = uses.address_sources(load);
        let sources = || before.iter().copied();
        let is_compared = |end: OpId, start: OpId| {
            let (first, second) = (uses.results([start]), uses.results([end]));
            let compares = |id: OpId| matches!(uses.ops[id].effect, Some(Effect::SetFlags { .. }));
            uses.ids().any(|id| first[id] && second[id] && compares(id))
        };
        !self.uses.address_is(load, &self.varies)
            && sources().any(|id| uses.constant_step(id).is_some_and(|step| step < 0))
            && match Vec::from_iter(sources().filter(|&id| uses.ops[id].is_load()))[..] {
                [end] => uses.ids().any(|it| self.are_neighbours(end, it) && is_compared(end, it)),
                [first, second] => self.are_neighbours(first, second),
                _ => false,
            }
    }

    /// Whether two operations load words that lie side by side, as those of a vector or a slice do.
    pub fn are_neighbours(&self, first: OpId, second: OpId) -> bool {
        let word = |id: OpId| {
            let op = &self.uses.ops[id];
            op.span.filter(|span| op.is_load() && span.size == 8).map(|span| span.at)
        };
        word(first)
            .zip(word(second))
            .is_some_and(|(a, b)| a.base == b.base && a.offset.abs_diff(b.offset) == 8)
    }

    /// Whether a load reads by an index, or through a pointer in an object, and not only a field.
    pub fn is_element(&self, load: OpId) -> bool {
        let ops = &self.uses.ops;
        let is_on_stack = |id: OpId| ops[id].span.is_some_and(|span| span.is_on_stack());
        let is_lookup = |id: OpId| match ops[id].effect {
            Some(Effect::Load { .. }) => {
                !is_on_stack(id) && self.uses.address_is(id, &self.is_reloaded)
            }
            Some(_) => {
                self.computes(id) && self.uses.constant_step(id).is_none() && self.is_data[id]
            }
            None => false,
        };
        let is_table = |id: OpId| self.uses.constant_step(id).is_some_and(|step| step > 0xfff);
        self.uses.address_sources(load).into_iter().any(|id| is_lookup(id) || is_table(id))
    }

    /// Whether it is a place in an array that an inner loop steps through.
    pub fn is_stepped_pointer(&self, id: OpId) -> bool {
        let values = &self.trip.timeline.analysis.values;
        let counter =
            self.written(id).and_then(|it| values.induction_variable(self.terms().locate(it).base));
        self.trip.is_in_inner_loop(self.uses.ops[id].node)
            && counter
                .is_some_and(|it| it.step.abs() > 1 && self.terms().roots(it.start) != Roots::NONE)
    }

    /// Whether it only finds, sizes or tests what the trip copies or frees.
    pub fn is_housekeeping(&self, id: OpId) -> bool {
        let (op, timeline) = (&self.uses.ops[id], self.trip.timeline);
        let loops = &timeline.analysis.loops;
        let frees =
            |nodes: &[NodeId]| nodes.iter().any(|&it| timeline.call(it) == Some(CallKind::Release));
        let inner = loops.innermost[op.node].filter(|_| self.trip.is_in_inner_loop(op.node));
        let instruction = &self.trip.node(op.node).instruction;
        let is_sizing = || {
            let results = self.uses.results([id]);
            let leaves_the_stack = |it: OpId| {
                let op = &self.uses.ops[it];
                results[it] && op.is_store() && op.span.is_some_and(|span| !span.is_on_stack())
            };
            let is_integer =
                ![Class::Float, Class::Vector, Class::Atomic].iter().any(|&it| instruction.is(it));
            let is_linear = effort_of(instruction) < Effort::Work && !self.is_recurrence[id];
            is_integer
                && (self.steers[id] || self.addresses[id] || is_linear)
                && !self.uses.ids().any(leaves_the_stack)
        };
        inner.is_none_or(|index| frees(&loops.all[index].nodes))
            && match op.effect {
                None | Some(Effect::Load { .. }) => true,
                Some(Effect::Store { .. }) => false,
                Some(_) => is_sizing(),
            }
    }
}
