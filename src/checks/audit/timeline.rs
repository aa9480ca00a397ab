//! A function's graph with its markers, and the timed regions between them.

use rustc_hash::FxHashMap;

use super::callee::{CallKind, kind_of_call};
use super::inventory::Inventory;
use super::markers::Marker;
use crate::analysis::cfg::{Graph, Step};
use crate::analysis::{Analysis, TimedRegion};
use crate::base::order::Order;
use crate::flow::Digraph;
use crate::flow::NodeId;
use crate::flow::known::Clock;

/// A function's graph, with the markers in it.
pub(super) struct Timeline<'a> {
    pub analysis: &'a Analysis,
    pub inventory: &'a Inventory<'a>,
    pub markers: Vec<Option<Marker>>,
    /// For each node that reads a clock, its kind.
    pub clocks: Vec<Option<Clock>>,
    /// The calls through a pointer that may lead to no work.
    pub maybe_idle: Vec<NodeId>,
    /// For each node, whether it is part of a marker whose code was spliced in.
    pub is_in_marker: Vec<bool>,
}

impl<'a> Timeline<'a> {
    pub fn new(analysis: &'a Analysis, inventory: &'a Inventory<'a>) -> Timeline<'a> {
        let (graph, known, program) = (&analysis.graph, &inventory.markers, inventory.program);
        let mut markers: Vec<_> =
            graph.nodes.iter().map(|node| known.of_node(program, node)).collect();
        let mut is_in_marker = vec![false; markers.len()];
        for (id, node) in graph.nodes.iter().enumerate() {
            if let (Step::Enter(_), Some(_)) = (&node.step, markers[id]) {
                let stays_inside = |_, to: NodeId| graph.nodes[to].context != node.context;
                let body = graph.reached_from(node.successors.iter().copied(), stays_inside);
                for inner in graph.ids().filter(|&inner| body[inner]) {
                    (is_in_marker[inner], markers[inner]) = (true, None);
                }
            }
        }
        let clock = |(node, marker): (_, &Option<Marker>)| {
            marker.filter(|&it| it != Marker::Summary).and_then(|_| program.clock_read_by(node))
        };
        let clocks = graph.nodes.iter().zip(&markers).map(clock).collect();
        Timeline { analysis, inventory, markers, clocks, maybe_idle: Vec::new(), is_in_marker }
    }

    /// What the callee of a node amounts to. That may take reading it, and few calls are timed.
    pub fn call(&self, id: NodeId) -> Option<CallKind> {
        let callee = self.graph().nodes[id].step.callee()?;
        Some(match self.maybe_idle.contains(&id) {
            true => CallKind::MaybeIdle,
            false => kind_of_call(self.inventory, callee),
        })
    }

    pub fn graph(&self) -> &'a Graph {
        &self.analysis.graph
    }

    pub fn marked(&self, marker: Marker) -> Vec<NodeId> {
        self.graph().ids().filter(|&id| self.markers[id] == Some(marker)).collect()
    }

    /// Those of `nodes` that call something other than a marker, and are not followed into it.
    pub fn working_calls(
        &self,
        nodes: impl Iterator<Item = NodeId>,
    ) -> impl Iterator<Item = NodeId> {
        nodes.filter(|&id| {
            matches!(self.graph().nodes[id].step, Step::Call(_))
                && self.markers[id].is_none()
                && self.call(id) != Some(CallKind::Residue)
        })
    }

    /// From each of the harness's own starts to its stops.
    pub fn between_markers(&self) -> Vec<TimedRegion> {
        let (starts, stops) = (self.marked(Marker::Start), self.marked(Marker::Stop));
        starts.iter().filter_map(|&start| self.region(start, &starts, &stops)).collect()
    }

    /// `None` if no stop follows `start` before another of `starts`.
    pub fn region(
        &self,
        start: NodeId,
        starts: &[NodeId],
        stops: &[NodeId],
    ) -> Option<TimedRegion> {
        let graph = self.graph();
        let mut region = TimedRegion::between(graph, start, stops, &|id| starts.contains(&id))?;
        let is = |id: NodeId, marker| self.markers[id] == Some(marker);
        let resumes = region.nodes.iter().copied().filter(|&id| is(id, Marker::Resume));
        let resumed = resumes.chain([start]).flat_map(|id| graph.successors(id).iter().copied());
        let running = graph
            .reached_from(resumed, |from, _| region.is_timed[from] && !is(from, Marker::Pause));
        for &id in &region.nodes {
            let is_harness =
                self.is_in_marker[id] || is(id, Marker::Pause) || is(id, Marker::Resume);
            region.is_timed[id] = running[id] && !is_harness;
        }
        region.loops.retain(|nodes| !nodes.iter().all(|&id| self.is_in_marker[id]));
        region.dead_ends.retain(|&id| !self.is_in_marker[id]);
        Some(region)
    }

    /// Pairs the reads of each loop level and kind of clock in turn: the first starts a measurement, the next stops
    /// it. A measurement that holds others is only their total, and is left out.
    pub fn between_clocks(&self, clocks: &[NodeId]) -> Vec<TimedRegion> {
        let mut levels: FxHashMap<_, Vec<NodeId>> = FxHashMap::default();
        for &read in clocks {
            levels
                .entry((self.analysis.loops.innermost[read], self.clocks[read]))
                .or_default()
                .push(read);
        }
        let mut regions: Vec<TimedRegion> =
            levels.values().flat_map(|reads| self.pair(reads)).collect();
        let starts: Vec<NodeId> = regions.iter().map(|region| region.start).collect();
        regions.retain(|region| !starts.iter().any(|&start| region.is_timed[start]));
        for region in &mut regions {
            let is_other_clock = |&id: &NodeId| {
                self.clocks[id].is_some_and(|it| Some(it) != self.clocks[region.start])
            };
            let others = Vec::from_iter(region.outside_loops().filter(is_other_clock));
            others.into_iter().for_each(|id| region.is_timed[id] = false);
        }
        regions.order_by_key(|region| region.start);
        regions
    }

    fn pair(&self, reads: &[NodeId]) -> Vec<TimedRegion> {
        let graph = self.graph();
        let mut stops: Vec<NodeId> = Vec::new();
        let mut regions = Vec::new();
        let later_than = |read| &reads[reads.partition_point(|&other| other <= read)..];
        let next_reads = |read: NodeId| {
            let successors = graph.nodes[read].successors.iter().copied();
            let reached = graph.reached_from(successors, |from, _| !reads.contains(&from));
            later_than(read).iter().copied().filter(|&next| reached[next]).collect::<Vec<_>>()
        };
        let mut gaps = Vec::new();
        for &read in reads {
            let next = next_reads(read);
            let Some(region) = self.region(read, reads, &next) else { continue };
            // With laps, one read stops a measurement and starts the next.
            let may_be_lap = self.working_calls(region.outside_loops()).next().is_none();
            let ends_the_run =
                || next.iter().all(|&it| !stops.contains(&it) && next_reads(it).is_empty());
            if !stops.contains(&read) || (may_be_lap && !region.loops.is_empty()) {
                stops.extend(next);
                regions.push(region);
            } else if may_be_lap {
                gaps.push((ends_the_run(), region));
            }
        }
        // A last read that has no partner shows that each read before it was shared.
        if gaps.iter().any(|gap| gap.0) {
            regions.extend(gaps.into_iter().map(|gap| gap.1));
        }
        regions
    }

    /// For each node of the graph, whether it is on every path through a region with no loop.
    pub fn always_run(&self, region: &TimedRegion) -> Vec<bool> {
        let graph = self.graph();
        let mut is_always = vec![false; graph.nodes.len()];
        // Nodes are in order, so one is passed by exactly when an earlier one leads beyond it.
        let mut furthest = region.start;
        let is_on_the_way = |id: &NodeId| region.is_timed[*id] || self.markers[*id].is_some();
        for &id in &region.nodes {
            is_always[id] = furthest <= id && region.is_timed[id];
            let next = graph.nodes[id].successors.iter().copied().filter(is_on_the_way);
            furthest = next.fold(furthest, NodeId::max);
        }
        is_always
    }

    pub fn callee(&self, id: NodeId) -> Option<u64> {
        match &self.graph().nodes[id].step {
            Step::Call(callee) => callee.address,
            _ => None,
        }
    }
}
