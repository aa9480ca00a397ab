//! Decides, operation by operation, what a trip does besides counting.
//!
//! Whatever the compiler left in a loop runs on every trip, however constant its inputs look and
//! whether or not its result is read: a barrier leaves no instruction, only the need for a value.
//! So a trip is hollow only if every operation is accounted for, as counting, as addressing, or as
//! moving an unchanging value to one small place.

use rustc_hash::FxHashSet;

use super::account::Account;
use super::callee::CallKind;
use super::instruction::{Effort, effort_of, effort_of_effect, moves_x87};
use super::markers::Marker;
use super::trip::{Activity, Batches, Doubt};
use crate::analysis::cfg::{ROOT_CONTEXT, Step};
use crate::analysis::uses::{OpId, Role};
use crate::analysis::values::{Span, Value};
use crate::flow::NodeId;
use crate::machine::Class;
use crate::machine::ir::{Effect, Expr};

/// A trip that stores more bytes than this fills memory.
const SMALL_PLACE: usize = 64;

impl Account<'_> {
    pub fn activity(&self) -> Activity {
        self.activity_without(&[])
    }

    /// As if the operations that `is_left_out` marks did nothing.
    pub fn activity_without(&self, is_left_out: &[bool]) -> Activity {
        if let Some(load) = self.only_last_element() {
            return Activity::Unclear(Doubt::LastElement, load);
        }
        let (residues, frees) = (self.residues(), self.trip.calls(CallKind::Release));
        let sizes_loop =
            |&id: &OpId| self.steers[id] && self.is_length(id) && !self.reaches_store(id);
        let lengths =
            Vec::from_iter(self.timed().filter(sizes_loop).map(|id| self.uses.ops[id].node));
        let of_op = |id: OpId| {
            let op = &self.uses.ops[id];
            match op.effect {
                _ if is_left_out.get(id) == Some(&true) => Activity::Nothing,
                _ if lengths.contains(&op.node) => Activity::Nothing,
                _ if self.is_time[id] => self.of_clock(id),
                None if self.uses_allocation(id) => Activity::Work(op.node),
                _ if frees && self.is_housekeeping(id) => Activity::Nothing,
                _ if residues.contains_key(&op.node) => {
                    Activity::Unclear(residues[&op.node], op.node)
                }
                None if self.copies_hidden_bytes(id) => Activity::Work(op.node),
                None => self.of_flow(id),
                Some(effect) if moves_x87(&self.trip.node(op.node).instruction) => {
                    self.of_x87_move(id, effect)
                }
                Some(Effect::Load { .. }) => self.of_load(id),
                Some(Effect::Store { .. }) => self.of_store(id),
                Some(effect) => self.of_arithmetic(id, effect),
            }
        };
        let doubts = self.surroundings();
        let at_most = |id: OpId| match (of_op(id), doubts[id]) {
            (Activity::Work(node), Some(doubt)) => Activity::Unclear(doubt, node),
            (activity, _) => activity,
        };
        // Nothing outranks the last work, so what comes before it need not be accounted for.
        let mut most = self.of_volume();
        for id in self.uses.ids().rev() {
            let node = self.uses.ops[id].node;
            if most >= Activity::Work(node) {
                break;
            } else if self.trip.is_timed[node] {
                most = most.max(at_most(id));
            }
        }
        most
    }

    /// A `long double` gets to a barrier by way of the stack.
    fn of_x87_move(&self, id: OpId, effect: &Effect) -> Activity {
        let (op, values) = (&self.uses.ops[id], &self.trip.timeline.analysis.values);
        let (Effect::LoadOpaque { address, .. } | Effect::StoreOpaque { address, .. }) = *effect
        else {
            return Activity::Nothing;
        };
        let makes_address =
            |it: OpId| self.uses.ops[it].effect.and_then(Effect::output) == address.reg();
        let is_fixed = !op.inputs.iter().any(|it| self.varies[it.0] && makes_address(it.0));
        let address = values.traces[op.node].operand(&values.terms, op.index, address);
        let span = Span::new(&values.terms, address, 1);
        match is_fixed && (span.is_on_stack() || self.trip.is_constant(&span)) {
            true => Activity::Nothing,
            false => Activity::Unclear(Doubt::Write, op.node),
        }
    }

    /// Whether it is a copy whose place or length comes through a barrier on every trip.
    fn copies_hidden_bytes(&self, id: OpId) -> bool {
        let ops = &self.uses.ops;
        let is_hidden = |it: OpId| ops[it].inputs.iter().any(|input| input.1 == Role::Memory);
        let kind = self.trip.timeline.call(ops[id].node);
        matches!(kind, Some(CallKind::Copy | CallKind::Fill)) && !self.trip.clones() && {
            let arguments = ops[id].inputs.iter().map(|input| input.0);
            let sources = self.uses.sources(arguments, |_, role| role == Role::Operand);
            self.uses.ids().any(|it| sources[it] && is_hidden(it))
        }
    }

    /// Whether it allocates memory that is then touched, or handed on.
    fn uses_allocation(&self, id: OpId) -> bool {
        let ops = &self.uses.ops;
        self.trip.timeline.call(ops[id].node) == Some(CallKind::Allocate)
            && !self.trip.clones()
            && {
                let after = self.uses.results([id]);
                // A fill can lose all its stores but one.
                let is_lone_store = |it: OpId| {
                    ops[it].is_store()
                        && !(self.varies[it] || self.is_data[it])
                        && !self.trip.is_in_inner_loop(ops[it].node)
                };
                self.timed().any(|it| {
                    ops[it].effect.is_some()
                        && self.uses.address_is(it, &after)
                        && !is_lone_store(it)
                        || ops[it].is_store() && after[it]
                })
            }
    }

    /// A clock that is read on every trip is the benchmark, unless it is there to end the loop.
    fn of_clock(&self, id: OpId) -> Activity {
        let node = self.uses.ops[id].node;
        let is_deadline = |other: OpId| self.is_time[other] && self.leaves_loop(other);
        match self.trip.timeline.markers[node] {
            Some(Marker::Clock) if self.uses.ids().any(is_deadline) => {
                Activity::Unclear(Doubt::Clock, node)
            }
            Some(Marker::Clock) => Activity::Work(node),
            _ => Activity::Nothing,
        }
    }

    fn of_arithmetic(&self, id: OpId, effect: &Effect) -> Activity {
        let node = self.uses.ops[id].node;
        let is_used = self.steers[id] || self.addresses[id];
        let is_bookkeeping = match effort_of_effect(effect) {
            _ if matches!(effect, Effect::SetFlags { .. }) => true,
            _ if self.widens_load(id, effect) => true,
            _ if self.is_stepped_pointer(id) && effort_of_effect(effect) < Effort::Work => true,
            Effort::Move if self.copies_counter(id) => {
                return Activity::Unclear(Doubt::Counter, node);
            }
            Effort::Move => !self.is_exchange(id),
            Effort::Work => false,
            Effort::Linear if self.is_recurrence[id] => {
                self.uses.steps_induction_variable(id, &self.varies)
                    && (is_used || self.counts_outputs(id))
            }
            Effort::Linear if self.makes_address(id) => true,
            Effort::Linear if !is_used || self.varies[id] => is_used,
            Effort::Linear if self.is_data[id] && self.reaches_store(id) => false,
            Effort::Linear if self.is_checked_sum(id) => {
                return Activity::Unclear(Doubt::Test, node);
            }
            Effort::Linear => true,
        };
        if is_bookkeeping { Activity::Nothing } else { Activity::Work(node) }
    }

    /// Whether it is the sign extension that a narrow load makes in passing.
    fn widens_load(&self, id: OpId, effect: &Effect) -> bool {
        let effects = self.trip.node(self.uses.ops[id].node).effects();
        matches!(effect, Effect::Assign { value: Expr::SignExtend(_), .. })
            && effects.iter().any(|it| matches!(it, Effect::Load { .. }))
    }

    pub fn counts_outputs(&self, id: OpId) -> bool {
        self.trip.bookkeeping.batches == Some(Batches::Collected)
            && self.uses.constant_step(id).is_some()
            && !self.reaches_store(id)
    }

    /// Whether it copies a counter to a register that only a barrier, or later code, can want.
    fn copies_counter(&self, id: OpId) -> bool {
        let output = self.uses.ops[id].effect.and_then(Effect::output);
        output.is_some_and(|reg| reg.is_general())
            && self.varies[id]
            && self.uses.users[id].is_empty()
            && self.trip.bookkeeping.batches.is_none()
    }

    /// Whether unchanging arithmetic stayed in the loop for its flags, where no harness needs it.
    fn is_checked_sum(&self, id: OpId) -> bool {
        let output = self.uses.ops[id].effect.and_then(Effect::output);
        output.is_some_and(|reg| !reg.is_temp())
            && !self.addresses[id]
            && self.trip.bookkeeping.batches.is_none()
            && !self.has_own_tests()
    }

    /// Whether the trip has tests that belong to inner loops, or to `KeepRunning`.
    fn has_own_tests(&self) -> bool {
        let counts_in_state = |id: OpId| {
            let op = &self.uses.ops[id];
            op.is_store() && op.span.is_some_and(|span| self.trip.is_state(&span))
        };
        self.trip.has_inner_loop() || self.uses.ids().any(counts_in_state)
    }

    fn of_flow(&self, id: OpId) -> Activity {
        let node = self.uses.ops[id].node;
        let here = self.trip.node(node);
        let doubt = match &here.step {
            // The iterator that held the loop still tests and frees its vector.
            Step::Branch if here.context != ROOT_CONTEXT && self.is_batch_without_loop() => None,
            Step::Branch => (!self.is_counting_test(id)).then_some(Doubt::Test),
            Step::Call(_) if self.trip.timeline.call(node) == Some(CallKind::Hollow) => {
                self.is_given_data(id).then_some(Doubt::IdleCall)
            }
            _ if here.instruction.is_padding() => (!self.aligns(node)).then_some(Doubt::Padding),
            _ if effort_of(&here.instruction) == Effort::Work && !self.is_about_time(node) => {
                return Activity::Work(node);
            }
            _ => None,
        };
        doubt.map_or(Activity::Nothing, |doubt| Activity::Unclear(doubt, node))
    }

    /// Whether a call is given more than constants, as a barrier that is not inlined would be.
    fn is_given_data(&self, call: OpId) -> bool {
        self.uses.address_is(call, &self.is_data) || self.uses.address_is(call, &self.varies)
    }

    fn is_batch_without_loop(&self) -> bool {
        self.trip.bookkeeping.batches.is_some() && !self.timed().any(|op| self.is_recurrence[op])
    }

    /// Whether a branch ends a loop, guards one, or checks what the harness itself keeps.
    fn is_counting_test(&self, id: OpId) -> bool {
        let successors = &self.trip.node(self.uses.ops[id].node).successors;
        let is_exit =
            self.leaves_loop(id) || successors.iter().any(|next| !self.trip.scope.contains(next));
        let sources = self.uses.sources([id], |_, role| role != Role::Address);
        let reads_state = self.uses.ids().any(|op| sources[op] && self.uses.ops[op].is_load());
        // `KeepRunningBatch` compares its count with a size that the benchmark gives it.
        let is_count = |op: OpId| {
            let span = self.uses.ops[op].span;
            span.is_some_and(|span| self.trip.is_state(&span) && span.at.offset == 0)
        };
        let is_counted = |op: OpId| {
            is_count(op)
                || self.uses.users[op].iter().any(|it| it.1 == Role::Operand && is_count(it.0))
        };
        match self.is_data[id] {
            true if self.uses.ids().any(|op| sources[op] && is_counted(op)) => true,
            true => self.varies[id] && is_exit,
            false => is_exit || reads_state || self.has_own_tests(),
        }
    }

    /// Whether padding leads up to the target of a jump.
    fn aligns(&self, padding: NodeId) -> bool {
        let graph = &self.trip.timeline.analysis.graph;
        let next = |&at: &NodeId| {
            let node = &graph.nodes[at];
            node.successors.first().copied().filter(|_| node.instruction.is_padding())
        };
        std::iter::successors(next(&padding), next).any(|at| graph.predecessors[at].len() > 1)
    }

    fn of_load(&self, id: OpId) -> Activity {
        let op = &self.uses.ops[id];
        let Some(span) = op.span.filter(|_| self.is_data[id]) else { return Activity::Nothing };
        let results = self.uses.results_of(id);
        let is_moving = self.uses.address_is(id, &self.varies);
        let is_used = self.steers[id] || self.addresses[id];
        if is_moving && self.steps_through_batch(id) && !is_used {
            return Activity::Unclear(Doubt::Read, op.node);
        }
        let is_looked_up = self.uses.address_is(id, &self.is_reloaded) && self.is_element(id);
        if is_moving
            || is_looked_up
            || self.uses.is_chased(id)
            || (span.is_on_stack() && self.swaps(id, &results))
        {
            return Activity::Work(op.node);
        }
        let counts = results.iter().any(|&op| self.varies[op] && self.steers[op]);
        // `black_box` reloads what it was given, even for a user that is gone.
        let is_reload = op.inputs.iter().any(|input| input.1 == Role::Memory);
        let is_local_copy = span.is_on_stack()
            && (is_reload || !(self.uses.users[id].is_empty() || self.is_by_pointer(id)));
        if counts || is_local_copy || self.trip.is_state(&span) {
            Activity::Nothing
        } else {
            Activity::Unclear(Doubt::Read, op.node)
        }
    }

    fn of_store(&self, id: OpId) -> Activity {
        let node = self.uses.ops[id].node;
        let is_moving = self.uses.address_is(id, &self.varies);
        let is_spill = self.steers[id] || (self.addresses[id] && self.varies[id]);
        match (is_moving, self.varies[id]) {
            (true, _) if !self.steps_through_batch(id) => Activity::Work(node),
            _ if is_spill => Activity::Nothing,
            // With the loop over a batch gone, only the batch's length varies.
            (_, true) if self.is_batch_without_loop() => Activity::Nothing,
            // Whatever computed the value is judged by itself.
            (_, true) => Activity::Unclear(Doubt::Counter, node),
            (true, false) if self.fills_outputs(id) => Activity::Nothing,
            (true, false) => Activity::Unclear(Doubt::Write, node),
            _ if self.uses.address_is(id, &self.is_data) || self.is_by_pointer(id) => {
                Activity::Unclear(Doubt::Write, node)
            }
            (false, false) => Activity::Nothing,
        }
    }

    /// Whether Rust code makes an access through a pointer. Its barriers use the frame itself.
    pub fn is_by_pointer(&self, id: OpId) -> bool {
        let (abi, op) = (self.trip.program.abi, &self.uses.ops[id]);
        let inputs = self.trip.node(op.node).effects().iter().flat_map(Effect::inputs);
        let mut registers = inputs.filter_map(|input| input.reg());
        self.trip.timeline.inventory.is_rust
            && self.trip.bookkeeping.batches.is_none()
            && op.span.is_some_and(|span| span.at.base != Value::ZERO)
            && !registers.any(|reg| reg == abi.stack_pointer || reg == abi.frame_pointer)
    }

    /// Whether a store and its fellows write whole elements of a vector, as collecting results
    /// does. A routine such as `Vec::clear` writes a part of each input.
    fn fills_outputs(&self, id: OpId) -> bool {
        let values = &self.trip.timeline.analysis.values;
        let Some(base) = self.uses.ops[id].span.map(|span| span.at.base) else { return false };
        let moves = values.terms.linear(base).1.into_iter().filter_map(|(part, scale)| {
            let mut inputs = values.join_inputs(part)?.iter();
            let (_, next) = inputs.find(|(from, _)| self.trip.scope.contains(from))?;
            Some(values.terms.as_constant(values.terms.minus(*next, part))?.wrapping_mul(scale))
        });
        let stride = moves.fold(0, u64::wrapping_add);
        let written = self.bytes_stored().iter().filter(|byte| byte.0 == base).count();
        self.trip.bookkeeping.batches == Some(Batches::Collected) && written as u64 == stride
    }

    pub fn stores(&self) -> impl Iterator<Item = OpId> {
        self.timed().filter(|&id| {
            let op = &self.uses.ops[id];
            let is_saving = self.trip.node(op.node).instruction.is(Class::Stack);
            op.is_store() && !self.is_time[id] && !is_saving
        })
    }

    /// Each as a base and an offset.
    fn bytes_stored(&self) -> FxHashSet<(Value, i64)> {
        let mut bytes = FxHashSet::default();
        for span in self.stores().filter_map(|id| self.uses.ops[id].span) {
            let offsets = (0..span.size as i64).map(|byte| span.at.offset.wrapping_add(byte));
            bytes.extend(offsets.map(|offset| (span.at.base, offset)));
        }
        bytes
    }

    /// Whether the stores together are too many bytes for a result.
    fn of_volume(&self) -> Activity {
        let Some(last) = self.stores().last().filter(|_| self.bytes_stored().len() > SMALL_PLACE)
        else {
            return Activity::Nothing;
        };
        let node = self.uses.ops[last].node;
        // An unrolled trip of a batch stores many results.
        let is_output = self.uses.address_is(last, &self.varies);
        // A wide result is handed to the barrier on the stack, and in Rust a wide input is too.
        let is_local =
            self.stores().all(|id| self.uses.ops[id].span.is_some_and(|it| it.is_on_stack()));
        let is_fill = self.stores().filter(|&id| self.stored(id) == self.stored(last)).count() * 2
            > self.stores().count();
        if is_output || (is_local && (!is_fill || self.trip.timeline.inventory.is_rust)) {
            Activity::Unclear(Doubt::Write, node)
        } else {
            Activity::Work(node)
        }
    }
}
