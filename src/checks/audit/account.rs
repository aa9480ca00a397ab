//! What each operation of a trip is for, and where its value comes from.

use super::instruction::{Effort, effort_of_effect};
use super::markers::Marker;
use super::trip::Trip;
use crate::analysis::cfg::{Node, Step};
use crate::analysis::uses::{OpId, Role, Uses};
use crate::analysis::values::{Roots, Span, Term, Value};
use crate::flow::{NodeId, known};
use crate::machine::ir::{BinaryOp, Effect, Expr, Operand};
use crate::machine::{Action, Class};

/// The bytes at the start of a clock's structure that hold a time, as far as all have them.
const READING: u64 = 16;

/// Each list has an entry for each operation of `uses`.
pub(super) struct Account<'a> {
    pub trip: Trip<'a>,
    pub uses: Uses<'a>,
    /// It feeds a branch, or the harness's own state.
    pub steers: Vec<bool>,
    /// It feeds an address or a call's argument.
    pub addresses: Vec<bool>,
    /// It may give another value on the next trip.
    pub varies: Vec<bool>,
    /// It is a read of the clock, or is computed from one.
    pub is_time: Vec<bool>,
    /// It is computed from a load that is not the harness's.
    pub is_data: Vec<bool>,
    /// It is computed from a stack slot, which a barrier makes opaque.
    pub is_reloaded: Vec<bool>,
    /// It is computed from what the trip itself stores and loads again, as a barrier makes it.
    pub is_hidden: Vec<bool>,
    /// It is linear, and its result comes round to its own input.
    pub is_recurrence: Vec<bool>,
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
            |id: OpId| uses.ops[id].effect.is_some_and(|e| effort_of_effect(e) > Effort::Move);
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
        let reads = analysis.graph.ids().filter(|&node| trip.timeline.clocks[node].is_some());
        let written = Vec::from_iter(reads.filter_map(|node| {
            let index =
                known::reading_argument(analysis.graph.nodes[node].step.callee()?.names.first()?)?;
            let address = *analysis.values.traces[node].call.as_ref()?.arguments.get(index)?;
            Some(Span::new(&analysis.values.terms, address, READING))
        }));
        let is_given_to_clock = |span: &Span| written.iter().any(|reading| reading.covers(span));
        let readings = [all(&is_in_clock), loads(&is_given_to_clock)].concat();
        let is_barrier = |id: OpId| uses.ops[id].inputs.iter().any(|it| it.1 == Role::Memory);
        let is_hidden = uses.results(all(&is_barrier));
        // The values see through a barrier, but the compiler could not.
        let fetches = all(&|id| {
            let span = uses.ops[id].span.filter(|_| uses.ops[id].is_load());
            span.is_some_and(|it| {
                !trip.is_state(&it) && (uses.address_is(id, &is_hidden) || !trip.is_constant(&it))
            })
        });
        Account {
            trip,
            steers: uses.sources(steers, by_value),
            addresses: uses.sources(addresses, by_value),
            varies: uses.results(counters.iter().copied()),
            is_time: uses.results(readings),
            is_data: uses.results(fetches),
            is_hidden,
            is_reloaded: uses.results(loads(&Span::is_on_stack)),
            is_recurrence: uses.ids().map(|id| counters.binary_search(&id).is_ok()).collect(),
            uses,
        }
    }

    pub fn timed(&self) -> impl Iterator<Item = OpId> {
        self.uses.ids().filter(|&id| self.trip.is_timed[self.uses.ops[id].node])
    }

    /// The operator of an operation on two values, and the second of them.
    pub fn operator(&self, id: OpId) -> Option<(BinaryOp, Operand)> {
        match self.uses.ops[id].effect? {
            Effect::Assign { value: Expr::Binary(op, _, by), .. } => Some((*op, *by)),
            _ => None,
        }
    }

    pub fn climbs(&self, id: OpId) -> bool {
        let is_sum = matches!(self.operator(id), Some((BinaryOp::Add, _)));
        self.uses.constant_step(id).map_or(is_sum, |step| step > 0)
    }

    /// The counters that steer the loop.
    pub fn counters(&self) -> impl Iterator<Item = OpId> {
        self.timed().filter(|&id| self.is_recurrence[id] && self.steers[id])
    }

    pub fn reaches_store(&self, id: OpId) -> bool {
        self.uses
            .results_of(id)
            .into_iter()
            .any(|op| self.uses.ops[op].is_store() && !self.steers[op])
    }

    /// Whether it forms the address of a variable, which a barrier takes.
    pub fn makes_address(&self, id: OpId) -> bool {
        let (op, values) = (&self.uses.ops[id], &self.trip.timeline.analysis.values);
        let Some(value) = values.traces[op.node].written(op.index) else { return false };
        let is_global =
            |address| address >= 0x1000 && self.trip.program.image.section_at(address).is_some();
        // The sum of two hidden numbers may happen to lie among the file's addresses.
        let is_offset = |address: u64| {
            let base = self.uses.constant_step(id).map(|it| address.wrapping_sub(it as u64));
            base.is_some_and(|base| !self.is_number(base))
        };
        let is_address = values.terms.roots(value) == Roots::STACK
            || values.terms.as_constant(value).is_some_and(|it| is_global(it) && is_offset(it));
        is_address && !self.is_data[id] && !self.varies[id]
    }

    /// Whether the function spells a constant out, which code that can move never does for an address.
    fn is_number(&self, constant: u64) -> bool {
        let program = self.trip.program;
        let spells = |node: &Node| {
            program.code.instruction_at(node.address()).is_ok_and(|it| match it.meaning().action {
                Action::Constant(_, number) | Action::StoreConstant(number) => {
                    i64::from(number) == constant as i64
                }
                _ => false,
            })
        };
        !program.image.is_position_dependent()
            && self.trip.timeline.graph().nodes.iter().any(spells)
    }

    /// Whether a register takes, for the next trip, a value that another held on this one.
    pub fn is_exchange(&self, id: OpId) -> bool {
        let (op, values) = (&self.uses.ops[id], &self.trip.timeline.analysis.values);
        let whole = |value: Value| match values.terms.term(value) {
            Term::Truncate(whole, _) => whole,
            _ => value,
        };
        let Some(value) = values.traces[op.node].written(op.index).map(whole) else { return false };
        let comes_from = |join: Value| {
            let inputs = values.join_inputs(join).unwrap_or_default().iter();
            inputs.filter(|(from, _)| self.trip.scope.contains(from)).map(|it| whole(it.1))
        };
        // One variable also goes back and forth between the joins of nested loops.
        let place = |join: Value| match values.terms.term(join) {
            Term::Join { node, .. } => Some(node),
            _ => None,
        };
        let is_partner = |other: Value| {
            other != value && place(other) == place(value) && comes_from(other).any(|v| v == value)
        };
        !self.varies[id] && comes_from(value).any(is_partner)
    }

    pub fn leaves_loop(&self, id: OpId) -> bool {
        let (op, analysis) = (&self.uses.ops[id], self.trip.timeline.analysis);
        let innermost = analysis.loops.innermost[op.node].map(|index| &analysis.loops.all[index]);
        let successors = &analysis.graph.nodes[op.node].successors;
        op.effect.is_none()
            && innermost.is_some_and(|inner| successors.iter().any(|&next| !inner.contains(next)))
    }

    /// Whether a node converts a reading of the clock, or is the fence beside one.
    pub fn is_about_time(&self, node: NodeId) -> bool {
        let analysis = self.trip.timeline.analysis;
        let is_fence = analysis.graph.nodes[node].instruction.is(Class::Serializing);
        let mut ops = self.uses.ids().filter(|&id| self.is_time[id]);
        ops.any(|id| is_fence || self.uses.ops[id].node == node)
    }

    /// Whether an access is the harness's, to the next input or output of a batch.
    pub fn steps_through_batch(&self, id: OpId) -> bool {
        self.trip.bookkeeping.batches.is_some()
            && !self.trip.is_in_inner_loop(self.uses.ops[id].node)
            && !self.uses.address_is(id, &self.is_data)
    }

    /// Whether what a load reads comes back to its place by way of another. `results` are the load's.
    pub fn swaps(&self, id: OpId, results: &[OpId]) -> bool {
        let place = self.uses.ops[id].span.map(|span| span.at);
        if !self.uses.ops[id].inputs.iter().any(|it| results.binary_search(&it.0).is_ok()) {
            return false;
        }
        let sources = self.uses.sources([id], |_, role| role != Role::Address);
        let is_elsewhere = |other: OpId| {
            let op = &self.uses.ops[other];
            op.is_load() && op.span.map(|span| span.at) != place && !self.varies[other]
        };
        results.iter().any(|&other| sources[other] && is_elsewhere(other))
    }
}
