//! The code of one trip, and what it amounts to: work, nothing, or something that may be either.

use super::account::Account;
use super::instruction::{CallKind, Effort, effort_of};
use super::markers::Marker;
use super::timeline::Timeline;
use crate::analysis::Program;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Span, Value};
use crate::flow::NodeId;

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
        let graph = &self.timeline.analysis.graph;
        let of_calls = self.timed().map(|node| self.of_call(node)).max();
        let of_calls = of_calls.unwrap_or(Activity::Nothing);
        let has_clock = self.scope.iter().any(|&node| self.timeline.markers[node].is_some());
        let is_work = |&node: &NodeId| effort_of(&graph.nodes[node].instruction) == Effort::Work;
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
        let is_opaque = matches!(self.node(id).step, Step::Call(_));
        match self.timeline.calls[id] {
            _ if self.timeline.markers[id] == Some(Marker::Clock) => Activity::Nothing,
            Some(CallKind::Idle) => Activity::Unclear(Doubt::IdleCall, id),
            Some(CallKind::Release) if self.bookkeeping.batches.is_some() => {
                Activity::Unclear(Doubt::Release, id)
            }
            Some(CallKind::Release | CallKind::Work) if is_opaque => Activity::Work(id),
            _ => Activity::Nothing,
        }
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
