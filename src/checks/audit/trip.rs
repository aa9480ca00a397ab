//! The code of one trip, and what it amounts to: work, nothing, or something that may be either.

use super::account::Account;
use super::callee::CallKind;
use super::instruction::{Effort, effort_of};
use super::markers::Marker;
use super::timeline::Timeline;
use crate::analysis::Program;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Span, Term, Value};
use crate::flow::{Digraph, NodeId};
use crate::machine::Class;
use crate::machine::ir::Effect;

/// Larger loops cost too much to account for, and are hardly ever hollow.
const LARGEST_SCOPE: usize = 3000;
/// A trip that computes anything, and is larger than this, is no residue.
const LARGEST_RESIDUE: usize = 200;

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
    Length,
    Wrap,
    Scan,
    Select,
    Index,
    Tally,
    State,
    Checks,
    Accumulator,
    LastElement,
    Errno,
    Initialisation,
    Release,
    Allocation,
    Clone,
    Version,
    IdleTarget,
    IdleCall,
    Callback,
    Output,
    Once,
    Clock,
    Size,
    Outside,
    Obstacle,
}

impl Doubt {
    /// Whether it is what deleted work leaves, and not only code that could not be judged.
    pub fn is_residue(self) -> bool {
        (Doubt::Test..=Doubt::IdleCall).contains(&self)
    }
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
pub(super) struct Bookkeeping {
    /// It counts in this object, as `benchmark::State` does.
    pub state: Option<Value>,
    /// Where that object keeps the number of iterations.
    pub iterations_offset: i64,
    pub batches: Option<Batches>,
}

/// How a harness that steps through a vector of inputs keeps the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Batches {
    /// Always in a vector of their own, as criterion does.
    Collected,
    /// Beside the inputs if they need dropping, as divan does.
    Deferred,
}

/// The code to judge.
#[derive(Clone, Copy)]
pub(super) struct Trip<'a> {
    pub program: &'a Program<'a>,
    pub timeline: &'a Timeline<'a>,
    pub bookkeeping: Bookkeeping,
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
        let of_calls = self.timed().map(|node| self.of_call(node)).max();
        let of_calls = of_calls.unwrap_or(Activity::Nothing);
        let has_clock = self.scope.iter().any(|&node| self.timeline.markers[node].is_some());
        let is_work = |&node: &NodeId| effort_of(&self.node(node).instruction) == Effort::Work;
        let largest = if has_clock { LARGEST_SCOPE } else { LARGEST_RESIDUE };
        match self.timed().find(is_work) {
            _ if matches!(of_calls, Activity::Work(_)) => of_calls,
            Some(node) if self.scope.len() > largest => Activity::Work(node),
            _ if self.scope.len() > LARGEST_SCOPE => Activity::Unclear(Doubt::Size, self.scope[0]),
            _ => Account::new(*self).activity().max(of_calls),
        }
    }

    pub fn calls(&self, kind: CallKind) -> bool {
        self.timed().any(|id| self.timeline.call(id) == Some(kind))
    }

    /// Whether it makes a copy of something on the heap, and frees it.
    pub fn clones(&self) -> bool {
        self.calls(CallKind::Release)
            && (self.calls(CallKind::Duplicate)
                || (self.calls(CallKind::Allocate) && self.calls(CallKind::Copy)))
    }

    pub fn of_call(&self, id: NodeId) -> Activity {
        let is_opaque = matches!(self.node(id).step, Step::Call(_));
        let doubt = match self.timeline.call(id) {
            _ if self.timeline.markers[id] == Some(Marker::Clock) => return Activity::Nothing,
            None | Some(CallKind::Residue | CallKind::Hollow) => return Activity::Nothing,
            Some(CallKind::MaybeIdle) => Doubt::IdleTarget,
            Some(CallKind::Idle) => Doubt::IdleCall,
            Some(CallKind::Guard) => Doubt::Initialisation,
            Some(CallKind::Release) => Doubt::Release,
            _ if !is_opaque => return Activity::Nothing,
            Some(CallKind::Allocate | CallKind::Copy | CallKind::Duplicate) if self.clones() => {
                Doubt::Clone
            }
            Some(CallKind::Allocate)
                if self.timeline.inventory.is_rust && self.calls(CallKind::Release) =>
            {
                Doubt::Allocation
            }
            Some(CallKind::Copy) if self.moves_a_value(id) => Doubt::Write,
            Some(CallKind::Fill) if self.timeline.inventory.is_rust && self.spells_a_value(id) => {
                Doubt::Write
            }
            Some(CallKind::Maths) if self.may_only_set_errno(id) => Doubt::Errno,
            Some(CallKind::Work) if self.may_only_initialise(id) => Doubt::Initialisation,
            Some(_) => return Activity::Work(id),
        };
        Activity::Unclear(doubt, id)
    }

    /// Whether a copy puts a constant, or a value of Rust's, on the stack for a barrier to take.
    fn moves_a_value(&self, id: NodeId) -> bool {
        let values = &self.timeline.analysis.values;
        let arguments = values.traces[id].call.as_ref().map_or(&[][..], |call| &call.arguments);
        let [to, from, size, ..] = *arguments else { return false };
        let [to, from] = [to, from].map(|address| Span::new(&values.terms, address, 1));
        values.terms.as_constant(size).is_some()
            && to.is_on_stack()
            && (self.is_constant(&from) || self.timeline.inventory.is_rust)
    }

    /// Whether a fill puts a constant array on the stack, as for a barrier to take.
    fn spells_a_value(&self, id: NodeId) -> bool {
        let values = &self.timeline.analysis.values;
        let arguments = values.traces[id].call.as_ref().map_or(&[][..], |call| &call.arguments);
        let [to, byte, size, ..] = *arguments else { return false };
        Span::new(&values.terms, to, 1).is_on_stack()
            && [byte, size].iter().all(|&it| values.terms.as_constant(it).is_some())
    }

    /// Whether a way round the loop passes none of the nodes that `is_avoided` accepts.
    fn can_avoid(&self, is_avoided: impl Fn(NodeId) -> bool) -> bool {
        let (graph, header) = (self.timeline.graph(), self.scope[0]);
        let goes_on = |from, to: NodeId| !is_avoided(from) && self.scope.binary_search(&to).is_ok();
        let next = graph.successors(header).iter().copied().filter(|&to| goes_on(header, to));
        graph.reached_from(next, goes_on)[header]
    }

    /// Whether a test of a global leads to the call, in a trip that need make none: the set-up of a
    /// static, or the detection of the CPU's features. That outlives the work that needed it.
    fn may_only_initialise(&self, call: NodeId) -> bool {
        let (graph, values) = (self.timeline.graph(), &self.timeline.analysis.values);
        let only_before = |&id: &NodeId| match graph.predecessors[id][..] {
            [from] if values.traces[id].branch.is_none() || id == call => Some(from),
            _ => None,
        };
        let guard =
            std::iter::successors(Some(call), only_before).find_map(|id| values.traces[id].branch);
        let is_global = |&value: &Value| matches!(values.terms.term(value), Term::Loaded { address, .. } if values.terms.as_constant(address).is_some());
        guard.is_some_and(|test| values.ancestry(test.subjects(), |_| true).iter().any(is_global))
            && self.can_avoid(|id| self.timeline.call(id).is_some_and(CallKind::does_something))
    }

    /// Of a dropped call, a compiler keeps a test of its argument, and calls only when that fails.
    pub fn may_only_set_errno(&self, call: NodeId) -> bool {
        let compares = |id: &NodeId| {
            let sets_flags = |effect: &Effect| matches!(effect, Effect::SetFlags { .. });
            self.node(*id).instruction.is(Class::Float)
                && self.node(*id).effects().iter().any(sets_flags)
        };
        self.can_avoid(|id| id == call)
            || (0..self.scope[0]).filter(|&id| self.is_timed[id]).any(|id| compares(&id))
    }

    fn depth(&self, node: NodeId) -> usize {
        let loops = &self.timeline.analysis.loops;
        loops.innermost[node].map_or(0, |index| loops.all[index].depth + 1)
    }

    /// The first node in scope is the loop's header, or comes before any loop.
    pub fn is_in_inner_loop(&self, node: NodeId) -> bool {
        self.scope.first().is_some_and(|&header| self.depth(header) < self.depth(node))
    }

    pub fn has_inner_loop(&self) -> bool {
        self.timed().any(|node| self.is_in_inner_loop(node))
    }

    pub fn is_state(&self, span: &Span) -> bool {
        Some(span.at.base) == self.bookkeeping.state
    }

    pub fn is_constant(&self, span: &Span) -> bool {
        let terms = &self.timeline.analysis.values.terms;
        let address = terms.as_constant(terms.plus(span.at.base, span.at.offset));
        address.is_some_and(|address| {
            self.program.image.constant_at(address, span.size as u8).is_some()
        })
    }
}
