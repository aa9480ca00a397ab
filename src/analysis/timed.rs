//! The code that runs between the start of a timer and its stop.

use super::cfg::Graph;
use crate::flow::{Digraph, NodeId};

/// What one start of a timer measures.
#[derive(Debug)]
pub(crate) struct TimedRegion {
    pub start: NodeId,
    /// The nodes on a path from the start to a stop, in ascending order. Neither is among them.
    pub nodes: Vec<NodeId>,
    /// For each node of the graph, whether it is in the region and runs with the timer on.
    pub is_timed: Vec<bool>,
    /// The outermost loops, each in ascending order, in the order in which they can run.
    pub loops: Vec<Vec<NodeId>>,
    /// Where paths from the start end without a stop: at a throw, say, or at an obstacle.
    pub dead_ends: Vec<NodeId>,
}

impl TimedRegion {
    /// No path goes on past a stop, or past a node that `is_barrier` accepts, such as another
    /// start. `None` if none gets to a stop.
    pub fn between(
        graph: &Graph,
        start: NodeId,
        stops: &[NodeId],
        is_barrier: &dyn Fn(NodeId) -> bool,
    ) -> Option<TimedRegion> {
        let mut is_end: Vec<bool> = graph.ids().map(is_barrier).collect();
        stops.iter().for_each(|&stop| is_end[stop] = true);
        let reached =
            graph.reached_from(graph.successors(start).iter().copied(), |from, _| !is_end[from]);
        let mut met = stops.iter().copied().filter(|&stop| reached[stop]).peekable();
        met.peek()?;
        let leads = graph.reaching(met, |from, _| !is_end[from]);
        let is_timed: Vec<bool> =
            graph.ids().map(|id| reached[id] && leads[id] && !is_end[id]).collect();
        let nodes: Vec<NodeId> = graph.ids().filter(|&id| is_timed[id]).collect();
        let is_dead_end =
            |&id: &NodeId| reached[id] && !is_end[id] && graph.successors(id).is_empty();
        Some(TimedRegion {
            start,
            is_timed,
            loops: graph.cycles_within(&nodes, |_, _| true),
            dead_ends: graph.ids().filter(is_dead_end).collect(),
            nodes,
        })
    }

    /// `nodes` as all that is timed, as when the timer is elsewhere.
    pub fn of(graph: &Graph, start: NodeId, nodes: Vec<NodeId>) -> TimedRegion {
        TimedRegion {
            start,
            is_timed: graph.ids().map(|id| nodes.binary_search(&id).is_ok()).collect(),
            loops: graph.cycles_within(&nodes, |_, _| true),
            dead_ends: Vec::new(),
            nodes,
        }
    }

    /// The timed nodes that are in none of its loops.
    pub fn outside_loops(&self) -> impl Iterator<Item = NodeId> {
        let is_in_loop =
            |id: &NodeId| self.loops.iter().any(|nodes| nodes.binary_search(id).is_ok());
        self.nodes.iter().copied().filter(move |id| self.is_timed[*id] && !is_in_loop(id))
    }
}
