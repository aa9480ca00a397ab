//! Decides what a trip of a timed loop does besides counting.
//!
//! Whatever the compiler left in a loop runs on every trip, however constant its inputs look and
//! whether or not its result is read: a barrier leaves no instruction, only the need for a value.
//! So a trip is hollow only if every instruction is accounted for, as counting, as addressing, or
//! as moving an unchanging value to one small place.

use rustc_hash::FxHashSet;

use super::instruction::{CallKind, Class, callee_of, class_of, class_of_effect, kind_of_call};
use super::markers::Marker;
use super::region::Timeline;
use super::uses::{OpId, Role, Uses};
use crate::cfg::{NodeId, Step};
use crate::ir::{BinaryOp, Effect, Expr, Operand};
use crate::program::Program;
use crate::values::{Roots, Span, Value};

/// A trip that stores more bytes than this fills memory.
const SMALL_PLACE: u64 = 64;
/// Larger loops cost too much to account for, and are hardly ever hollow.
const LARGEST_SCOPE: usize = 3000;

/// From the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Nothing,
    /// This node may be the benchmark, or what is left of it.
    Unclear(Doubt, NodeId),
    Work(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    Padding,
    Test,
    Counter,
    Read,
    Write,
    Release,
    IdleCall,
    Clock,
    Size,
    Outside,
    Obstacle,
}

impl Activity {
    pub fn node(self) -> Option<NodeId> {
        match self {
            Activity::Nothing => None,
            Activity::Unclear(_, node) | Activity::Work(node) => Some(node),
        }
    }
}

/// What the harness itself does inside its loop.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Habits {
    /// It counts in this object, as `benchmark::State` does.
    pub state: Option<Value>,
    /// It steps through a vector of inputs, and fills one of outputs.
    pub has_batches: bool,
}

/// The code to judge.
#[derive(Clone, Copy)]
pub(super) struct Trip<'a> {
    pub program: &'a Program<'a>,
    pub timeline: &'a Timeline<'a>,
    pub habits: Habits,
    /// The nodes among which values are followed, in ascending order.
    pub scope: &'a [NodeId],
    /// For each node of the graph, whether the timer runs.
    pub is_timed: &'a [bool],
}

impl<'a> Trip<'a> {
    pub fn timed(&self) -> impl Iterator<Item = NodeId> {
        self.scope.iter().copied().filter(|&node| self.is_timed[node])
    }

    pub fn activity(&self) -> Activity {
        let graph = &self.timeline.analysis.graph;
        let of_calls = self.timed().map(|node| self.of_call(node)).max();
        let of_calls = of_calls.unwrap_or(Activity::Nothing);
        let has_clock = self.scope.iter().any(|&node| self.timeline.markers[node].is_some());
        let is_work = |&node: &NodeId| class_of(&graph.nodes[node].instruction) == Class::Work;
        match self.timed().find(is_work) {
            _ if matches!(of_calls, Activity::Work(_)) => of_calls,
            Some(node) if !has_clock || self.scope.len() > LARGEST_SCOPE => Activity::Work(node),
            _ if self.scope.len() > LARGEST_SCOPE => Activity::Unclear(Doubt::Size, self.scope[0]),
            _ => {
                let is_dropping = matches!(of_calls, Activity::Unclear(Doubt::Release, _));
                Account::new(*self).activity(is_dropping).max(of_calls)
            }
        }
    }

    fn of_call(&self, id: NodeId) -> Activity {
        let node = &self.timeline.analysis.graph.nodes[id];
        let Step::Call(callee) = &node.step else { return Activity::Nothing };
        match kind_of_call(self.program, callee) {
            _ if self.timeline.markers[id] == Some(Marker::Clock) => Activity::Nothing,
            CallKind::Residue => Activity::Nothing,
            CallKind::Idle => Activity::Unclear(Doubt::IdleCall, id),
            CallKind::Release if self.habits.has_batches => Activity::Unclear(Doubt::Release, id),
            CallKind::Release | CallKind::Work => Activity::Work(id),
        }
    }
}

/// What each operation of a trip is for.
pub(super) struct Account<'a> {
    trip: Trip<'a>,
    pub uses: Uses<'a>,
    /// It feeds a branch, or the harness's own state.
    pub steers: Vec<bool>,
    /// It feeds an address or a call's argument.
    addresses: Vec<bool>,
    /// It may give another value on the next trip.
    varies: Vec<bool>,
    /// It is a read of the clock, or is computed from one.
    pub is_time: Vec<bool>,
    /// It is computed from a load that is not the harness's.
    is_data: Vec<bool>,
    /// It is computed from a stack slot, which a barrier makes opaque.
    is_reloaded: Vec<bool>,
    is_counter: Vec<bool>,
}

impl<'a> Account<'a> {
    pub fn new(trip: Trip<'a>) -> Account<'a> {
        let (analysis, markers) = (trip.timeline.analysis, &trip.timeline.markers);
        let uses = Uses::new(analysis, trip.program.abi, trip.scope);
        let all =
            |test: &dyn Fn(OpId) -> bool| uses.ids().filter(|&id| test(id)).collect::<Vec<_>>();
        let is_state = |id: OpId| uses.ops[id].span.is_some_and(|span| trip.is_state(&span));
        let is_branch = |id: OpId| {
            let op = &uses.ops[id];
            op.effect.is_none() && matches!(analysis.graph.nodes[op.node].step, Step::Branch)
        };
        let by_value = |_, role| role != Role::Address;
        let steers = all(&|id| is_branch(id) || (uses.ops[id].is_store() && is_state(id)));
        let addresses = all(&|id| uses.users[id].iter().any(|user| user.1 == Role::Address));
        let is_linear =
            |id: OpId| uses.ops[id].effect.is_some_and(|e| class_of_effect(e) > Class::Move);
        let is_stack_pointer = |id: OpId| {
            uses.ops[id].effect.and_then(Effect::output) == Some(trip.program.abi.stack_pointer)
        };
        let counters = all(&|id| is_linear(id) && !is_stack_pointer(id) && uses.is_recurrent(id));
        let loads = |test: &dyn Fn(&Span) -> bool| {
            all(&|id| uses.ops[id].is_load() && uses.ops[id].span.as_ref().is_some_and(test))
        };
        let is_in_clock = |id: OpId| {
            let node = uses.ops[id].node;
            markers[node] == Some(Marker::Clock) || trip.timeline.is_in_marker[node]
        };
        Account {
            trip,
            steers: uses.sources(steers, by_value),
            addresses: uses.sources(addresses, by_value),
            varies: uses.results(counters.iter().copied()),
            is_time: uses.results(all(&is_in_clock)),
            is_data: uses.results(loads(&|span| !trip.is_state(span) && !trip.is_constant(span))),
            is_reloaded: uses.results(loads(&Span::is_on_stack)),
            is_counter: uses.ids().map(|id| counters.contains(&id)).collect(),
            uses,
        }
    }

    pub fn timed(&self) -> impl Iterator<Item = OpId> {
        self.uses.ids().filter(|&id| self.trip.is_timed[self.uses.ops[id].node])
    }

    /// `is_dropping` if the trip frees its input, for which it loads and tests it.
    fn activity(&self, is_dropping: bool) -> Activity {
        let of_op = |id: OpId| {
            let op = &self.uses.ops[id];
            match op.effect {
                _ if self.is_time[id] => self.of_clock(id),
                None | Some(Effect::Load { .. }) if is_dropping => Activity::Nothing,
                None => self.of_flow(id),
                Some(Effect::Load { .. }) => self.of_load(id),
                Some(Effect::Store { .. }) => self.of_store(id),
                Some(effect) => self.of_arithmetic(id, effect),
            }
        };
        self.timed().map(of_op).chain([self.of_volume()]).max().unwrap_or(Activity::Nothing)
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
        let is_flags = matches!(effect, Effect::SetFlags { .. });
        let is_bookkeeping = match class_of_effect(effect) {
            _ if is_flags => return Activity::Nothing,
            Class::Move => !self.is_exchange(id),
            Class::Work => false,
            Class::Linear if self.is_counter[id] => {
                // A batch counts its outputs besides.
                let is_idle = !self.reaches_store(id) && self.step(id).is_some();
                let is_counting = self.steers[id] || self.addresses[id];
                self.moves_evenly(id) && (is_counting || (self.trip.habits.has_batches && is_idle))
            }
            Class::Linear => {
                let is_used = self.steers[id] || self.addresses[id];
                let is_handed_on = self.is_data[id] && !self.varies[id] && self.reaches_store(id);
                self.makes_address(id) || (is_used && !is_handed_on)
            }
        };
        if is_bookkeeping { Activity::Nothing } else { Activity::Work(node) }
    }

    /// Whether a recurrence adds the same amount on every trip.
    fn moves_evenly(&self, id: OpId) -> bool {
        let op = &self.uses.ops[id];
        let is_sum = matches!(
            op.effect,
            Some(Effect::Assign { value: Expr::Binary(BinaryOp::Add | BinaryOp::Sub, ..), .. })
        );
        let varying = op.inputs.iter().filter(|input| self.varies[input.0]);
        let registers: FxHashSet<_> =
            varying.map(|input| self.uses.ops[input.0].effect.and_then(Effect::output)).collect();
        is_sum && (self.step(id).is_some() || registers.len() < 2)
    }

    /// The constant that an operation adds.
    pub fn step(&self, id: OpId) -> Option<i64> {
        let Some(Effect::Assign { to, value: Expr::Binary(op, _, Operand::Const(by)) }) =
            self.uses.ops[id].effect
        else {
            return None;
        };
        let by = crate::ir::sign_extend(*by, to.place.size);
        match op {
            BinaryOp::Add => Some(by),
            BinaryOp::Sub => Some(by.wrapping_neg()),
            _ => None,
        }
    }

    /// The counters that steer the loop.
    pub fn counters(&self) -> impl Iterator<Item = OpId> {
        self.timed().filter(|&id| self.is_counter[id] && self.steers[id])
    }

    pub fn reaches_store(&self, id: OpId) -> bool {
        let results = self.uses.results([id]);
        self.uses.ids().any(|op| results[op] && self.uses.ops[op].is_store() && !self.steers[op])
    }

    /// Whether it forms the address of a variable, which a barrier takes.
    fn makes_address(&self, id: OpId) -> bool {
        let (op, values) = (&self.uses.ops[id], &self.trip.timeline.analysis.values);
        let Some(value) = values.traces[op.node].written(op.index) else { return false };
        let is_global =
            |address| address >= 0x1000 && self.trip.program.image.section_at(address).is_some();
        let is_address = values.terms.roots(value) == Roots::STACK
            || values.terms.as_constant(value).is_some_and(is_global);
        is_address && !self.is_data[id] && !self.varies[id]
    }

    /// Whether a register takes, for the next trip, a value that another held on this one.
    fn is_exchange(&self, id: OpId) -> bool {
        let (op, values) = (&self.uses.ops[id], &self.trip.timeline.analysis.values);
        let Some(value) = values.traces[op.node].written(op.index) else { return false };
        let comes_from = |join: Value| {
            let inputs = values.join_inputs(join).unwrap_or_default().iter();
            inputs.filter(|(from, _)| self.trip.scope.contains(from)).map(|input| input.1)
        };
        !self.varies[id]
            && comes_from(value)
                .any(|other| other != value && comes_from(other).any(|v| v == value))
    }

    fn leaves_loop(&self, id: OpId) -> bool {
        let (op, analysis) = (&self.uses.ops[id], self.trip.timeline.analysis);
        let innermost = analysis.loops.innermost[op.node].map(|index| &analysis.loops.all[index]);
        let successors = &analysis.graph.nodes[op.node].successors;
        op.effect.is_none()
            && innermost.is_some_and(|inner| successors.iter().any(|&next| !inner.contains(next)))
    }

    fn of_flow(&self, id: OpId) -> Activity {
        let node = self.uses.ops[id].node;
        let analysis = self.trip.timeline.analysis;
        let here = &analysis.graph.nodes[node];
        let is_aligning = || {
            let mut later = std::iter::successors(Some(node), |&at| {
                let at = &analysis.graph.nodes[at];
                at.successors.first().copied().filter(|_| at.instruction.is_padding)
            });
            later.any(|at| at != node && analysis.graph.predecessors[at].len() > 1)
        };
        let is_rejoined = here.successors.iter().all(|next| self.trip.scope.contains(next));
        let is_guard = !self.is_data[id]
            && (self.leaves_loop(id) || self.trip.has_inner_loop() || !is_rejoined);
        match here.step {
            Step::Branch if self.varies[id] || is_guard => Activity::Nothing,
            Step::Branch if self.trip.habits.state.is_some() && self.is_harness_test(id) => {
                Activity::Nothing
            }
            Step::Branch => Activity::Unclear(Doubt::Test, node),
            Step::Enter(_)
                if callee_of(here).is_some_and(|callee| {
                    kind_of_call(self.trip.program, callee) == CallKind::Idle
                }) =>
            {
                Activity::Unclear(Doubt::IdleCall, node)
            }
            _ if here.instruction.is_padding && !is_aligning() => {
                Activity::Unclear(Doubt::Padding, node)
            }
            _ if class_of(&here.instruction) == Class::Work && !self.is_about_time(node) => {
                Activity::Work(node)
            }
            _ => Activity::Nothing,
        }
    }

    /// Whether a branch looks only at what the harness's state holds.
    fn is_harness_test(&self, id: OpId) -> bool {
        let sources = self.uses.sources([id], |_, role| role != Role::Address);
        !self.is_data[id] && self.uses.ids().any(|op| sources[op] && self.uses.ops[op].is_load())
    }

    /// Whether a node converts a reading of the clock, or is the fence beside one.
    fn is_about_time(&self, node: NodeId) -> bool {
        let analysis = self.trip.timeline.analysis;
        let is_fence =
            matches!(&*analysis.graph.nodes[node].instruction.mnemonic, "lfence" | "isb");
        let mut ops = self.uses.ids().filter(|&id| self.is_time[id]);
        ops.any(|id| is_fence || self.uses.ops[id].node == node)
    }

    fn address_is(&self, id: OpId, property: &[bool]) -> bool {
        self.uses.ops[id]
            .inputs
            .iter()
            .any(|&(input, role)| role == Role::Address && property[input])
    }

    /// Whether an access is the harness's, to the next input or output of a batch.
    fn steps_through_batch(&self, id: OpId) -> bool {
        self.trip.habits.has_batches
            && !self.trip.is_in_inner_loop(self.uses.ops[id].node)
            && !self.address_is(id, &self.is_data)
    }

    fn of_load(&self, id: OpId) -> Activity {
        let op = &self.uses.ops[id];
        let Some(span) = op.span.filter(|_| self.is_data[id]) else { return Activity::Nothing };
        let results = self.uses.results([id]);
        let is_chased = self.address_is(id, &results);
        let counts =
            self.uses.ids().any(|other| results[other] && self.varies[other] && self.steers[other]);
        let is_moving = self.address_is(id, &self.varies);
        match () {
            _ if is_moving
                && self.steps_through_batch(id)
                && !self.steers[id]
                && !self.addresses[id] =>
            {
                Activity::Unclear(Doubt::Read, op.node)
            }
            _ if is_moving || is_chased || self.address_is(id, &self.is_reloaded) => {
                Activity::Work(op.node)
            }
            _ if counts || self.trip.is_state(&span) => Activity::Nothing,
            _ if span.is_on_stack() && self.swaps(id) => Activity::Work(op.node),
            _ if span.is_on_stack() && !self.uses.users[id].is_empty() => Activity::Nothing,
            // `black_box` reloads what it was given, even for a user that is gone.
            _ if span.is_on_stack() && op.inputs.iter().any(|input| input.1 == Role::Memory) => {
                Activity::Nothing
            }
            _ => Activity::Unclear(Doubt::Read, op.node),
        }
    }

    /// Whether what a load reads comes back to its place by way of another.
    fn swaps(&self, id: OpId) -> bool {
        let (results, place) =
            (self.uses.results([id]), self.uses.ops[id].span.map(|span| span.at));
        let sources = self.uses.sources([id], |_, role| role != Role::Address);
        let is_elsewhere = |other: OpId| {
            let op = &self.uses.ops[other];
            op.is_load() && op.span.map(|span| span.at) != place && !self.varies[other]
        };
        self.uses.ids().any(|other| results[other] && sources[other] && is_elsewhere(other))
    }

    fn of_store(&self, id: OpId) -> Activity {
        let (node, has_batches) = (self.uses.ops[id].node, self.trip.habits.has_batches);
        let is_moving = self.address_is(id, &self.varies);
        match () {
            _ if is_moving && !self.steps_through_batch(id) => Activity::Work(node),
            _ if self.steers[id] || (self.addresses[id] && self.varies[id]) => Activity::Nothing,
            _ if self.varies[id] && has_batches => Activity::Unclear(Doubt::Counter, node),
            _ if self.varies[id] => Activity::Work(node),
            _ if self.address_is(id, &self.is_data) => Activity::Unclear(Doubt::Write, node),
            _ => Activity::Nothing,
        }
    }

    /// Whether the stores together are too many bytes for a result.
    fn of_volume(&self) -> Activity {
        let graph = &self.trip.timeline.analysis.graph;
        let is_counted = |&id: &OpId| {
            let op = &self.uses.ops[id];
            op.is_store()
                && !self.is_time[id]
                && &*graph.nodes[op.node].instruction.mnemonic != "push"
        };
        let stores: Vec<OpId> = self.timed().filter(is_counted).collect();
        let spans = stores.iter().filter_map(|&id| self.uses.ops[id].span);
        let bytes: FxHashSet<(Value, i64)> = spans
            .flat_map(|span| {
                (0..span.size as i64)
                    .map(move |byte| (span.at.base, span.at.offset.wrapping_add(byte)))
            })
            .collect();
        match stores.last() {
            Some(&last) if bytes.len() as u64 > SMALL_PLACE => {
                // An unrolled trip of a batch stores many outputs.
                let node = self.uses.ops[last].node;
                let is_output = self.address_is(last, &self.varies);
                if is_output { Activity::Unclear(Doubt::Write, node) } else { Activity::Work(node) }
            }
            _ => Activity::Nothing,
        }
    }
}

impl Trip<'_> {
    fn depth(&self, node: NodeId) -> usize {
        let loops = &self.timeline.analysis.loops;
        loops.innermost[node].map_or(0, |index| loops.all[index].depth + 1)
    }

    /// The first node in scope is the loop's header, or comes before any loop.
    fn is_in_inner_loop(&self, node: NodeId) -> bool {
        self.scope.first().is_some_and(|&header| self.depth(header) < self.depth(node))
    }

    pub fn has_inner_loop(&self) -> bool {
        self.timed().any(|node| self.is_in_inner_loop(node))
    }

    fn is_state(&self, span: &Span) -> bool {
        Some(span.at.base) == self.habits.state
    }

    fn is_constant(&self, span: &Span) -> bool {
        let terms = &self.timeline.analysis.values.terms;
        let address = terms.as_constant(terms.plus(span.at.base, span.at.offset));
        address.is_some_and(|address| {
            self.program.image.constant_at(address, span.size as u8).is_some()
        })
    }
}
