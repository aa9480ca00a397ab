//! Finds the code that runs between the start of a timer and its stop, by following control flow.

use rustc_hash::FxHashMap;

use super::Survey;
use super::harness::Harness;
use super::instruction::{CallKind, callee_of, kind_of_call};
use super::markers::Marker;
use crate::analysis::cfg::{Callee, Graph, NodeId, Step};
use crate::analysis::values::Value;
use crate::analysis::{Analysis, Program};

/// What one start of a timer measures.
#[derive(Debug)]
pub(super) struct Region {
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

/// A function's graph, with the markers in it.
pub(super) struct Timeline<'a> {
    pub analysis: &'a Analysis,
    pub markers: Vec<Option<Marker>>,
    /// For each node that makes a call, what the callee amounts to.
    pub calls: Vec<Option<CallKind>>,
    /// For each node, whether it is part of a marker whose code was spliced in.
    pub is_in_marker: Vec<bool>,
}

impl<'a> Timeline<'a> {
    pub fn new(analysis: &'a Analysis, survey: &Survey<'_>, program: &Program<'_>) -> Timeline<'a> {
        let (graph, known) = (&analysis.graph, &survey.markers);
        let mut markers: Vec<_> = graph.nodes.iter().map(|node| known.of_node(node)).collect();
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
        let mut kinds = FxHashMap::default();
        let mut kind = |callee: &Callee| {
            *kinds
                .entry(callee.address)
                .or_insert_with(|| kind_of_call(program, callee, survey.is_rust))
        };
        let calls = graph.nodes.iter().map(|node| callee_of(node).map(&mut kind)).collect();
        Timeline { analysis, markers, calls, is_in_marker }
    }

    fn graph(&self) -> &'a Graph {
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
                && self.calls[id] != Some(CallKind::Residue)
        })
    }

    /// The regions that `harness` times in this function.
    pub fn regions(&self, harness: Harness) -> Vec<Region> {
        let (starts, stops) = (self.marked(Marker::Start), self.marked(Marker::Stop));
        let mut clocks = self.marked(Marker::Clock);
        match harness {
            Harness::GoogleBenchmark if !self.marked(Marker::ManualTime).is_empty() => {
                let manual = self.between_clocks(&clocks);
                if manual.is_empty() { self.between(&starts, &stops) } else { manual }
            }
            Harness::GoogleBenchmark => self.between(&starts, &stops),
            Harness::Criterion if !starts.is_empty() => self.between(&starts, &stops),
            Harness::Criterion => {
                // The first read is criterion's own bookkeeping, and the last then has no partner.
                clocks.drain(..clocks.len().min(1));
                self.between_clocks(&clocks)
            }
            Harness::Divan => self.between_synchronisations(),
            Harness::HandWritten => self.between_clocks(&clocks),
        }
    }

    fn between(&self, starts: &[NodeId], stops: &[NodeId]) -> Vec<Region> {
        starts.iter().filter_map(|&start| self.region(start, starts, stops)).collect()
    }

    /// `None` if no stop follows `start` before another of `starts`.
    fn region(&self, start: NodeId, starts: &[NodeId], stops: &[NodeId]) -> Option<Region> {
        let graph = self.graph();
        let is_end = |id: NodeId| starts.contains(&id) || stops.contains(&id);
        let after = |id: NodeId| graph.nodes[id].successors.iter().copied();
        let reached = graph.reached_from(after(start), |from, _| !is_end(from));
        let met: Vec<NodeId> = stops.iter().copied().filter(|&stop| reached[stop]).collect();
        let leads = graph.reaching(met.iter().copied(), |from, _| !is_end(from));
        let is_inside = |id: NodeId| reached[id] && leads[id] && !is_end(id);
        let nodes: Vec<NodeId> = graph.ids().filter(|&id| is_inside(id)).collect();

        let is = |id: NodeId, marker| self.markers[id] == Some(marker);
        let resumes = nodes.iter().copied().filter(|&id| is(id, Marker::Resume));
        let running = graph.reached_from(resumes.chain([start]).flat_map(after), |from, _| {
            is_inside(from) && !is(from, Marker::Pause)
        });
        let is_timed = graph.ids().map(|id| {
            let is_harness =
                self.is_in_marker[id] || is(id, Marker::Pause) || is(id, Marker::Resume);
            running[id] && is_inside(id) && !is_harness
        });
        let mut loops = graph.cycles_within(&nodes, |_, _| true);
        loops.retain(|nodes| !nodes.iter().all(|&id| self.is_in_marker[id]));
        let is_dead_end = |&id: &NodeId| {
            reached[id] && !is_end(id) && !self.is_in_marker[id] && after(id).len() == 0
        };
        let dead_ends = graph.ids().filter(is_dead_end).collect();
        (!met.is_empty()).then(|| Region {
            start,
            nodes,
            is_timed: is_timed.collect(),
            loops,
            dead_ends,
        })
    }

    /// Pairs the reads of each loop level in turn: the first starts a measurement, the next stops
    /// it. A measurement that holds others is only their total, and is left out.
    fn between_clocks(&self, clocks: &[NodeId]) -> Vec<Region> {
        let mut levels: FxHashMap<Option<usize>, Vec<NodeId>> = FxHashMap::default();
        for &read in clocks {
            levels.entry(self.analysis.loops.innermost[read]).or_default().push(read);
        }
        let mut regions: Vec<Region> = levels.values().flat_map(|reads| self.pair(reads)).collect();
        let starts: Vec<NodeId> = regions.iter().map(|region| region.start).collect();
        regions.retain(|region| !starts.iter().any(|&start| region.is_timed[start]));
        regions.sort_by_key(|region| region.start);
        regions
    }

    fn pair(&self, reads: &[NodeId]) -> Vec<Region> {
        let graph = self.graph();
        let mut stops: Vec<NodeId> = Vec::new();
        let mut regions = Vec::new();
        let later_than = |read| &reads[reads.partition_point(|&other| other <= read)..];
        let next_reads = |read: NodeId| {
            let successors = graph.nodes[read].successors.iter().copied();
            let reached = graph.reached_from(successors, |from, _| !reads.contains(&from));
            later_than(read).iter().copied().filter(|&next| reached[next]).collect::<Vec<_>>()
        };
        for &read in reads {
            let next = next_reads(read);
            let Some(region) = self.region(read, reads, &next) else { continue };
            // With laps, one read stops a measurement and starts the next.
            let is_lap = || {
                !region.loops.is_empty()
                    && self.working_calls(region.outside_loops()).next().is_none()
            };
            if !stops.contains(&read) || is_lap() {
                stops.extend(next);
                regions.push(region);
            }
        }
        regions
    }

    /// For each node of the graph, whether it is on every path through a region with no loop.
    pub fn always_run(&self, region: &Region) -> Vec<bool> {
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

    /// Whether a region always ends with a read of the clock that it began with. Other pairs of
    /// reads are a fallback, or take the time of day beside a monotonic time.
    pub fn reads_one_clock(&self, region: &Region) -> bool {
        let (graph, values) = (self.graph(), &self.analysis.values);
        let clock = |id: NodeId| {
            let takes_id = values.traces[id].call.as_ref().filter(|call| call.buffer.is_some());
            let first = takes_id.and_then(|call| call.arguments.first());
            (self.callee(id), first.and_then(|&value| values.terms.as_constant(value)))
        };
        let next =
            region.nodes.iter().chain([&region.start]).flat_map(|&id| &graph.nodes[id].successors);
        let mut stops =
            next.filter(|&&id| self.markers[id].is_some() && !region.nodes.contains(&id));
        stops.all(|&stop| clock(stop) == clock(region.start))
            && !region.dead_ends.iter().any(|&id| matches!(graph.nodes[id].step, Step::Exit))
    }

    /// Whether `region` is a copy of `other` for a count of zero, which runs in its place.
    pub fn is_shortcut(&self, region: &Region, other: &Region) -> bool {
        let (first, second) = (region.start.min(other.start), region.start.max(other.start));
        !other.loops.is_empty() && !self.graph().reached_from([first], |from, to| from < to)[second]
    }

    /// A loop that reads a clock once a trip, with no read after it, runs until a deadline.
    pub fn until_deadline(&self) -> Vec<Region> {
        let (graph, clocks) = (self.graph(), self.marked(Marker::Clock));
        let is_in_loop = |id: NodeId| self.analysis.loops.innermost[id].is_some();
        let Some(&start) = clocks.first().filter(|&&first| !is_in_loop(first)) else {
            return vec![];
        };
        let outermost = self.analysis.loops.all.iter().filter(|found| found.depth == 0);
        let polling = outermost.filter(|found| clocks.iter().any(|&read| found.contains(read)));
        let region = |nodes: &Vec<NodeId>| Region {
            start,
            nodes: nodes.clone(),
            is_timed: graph.ids().map(|id| nodes.contains(&id) && !self.is_in_marker[id]).collect(),
            loops: vec![nodes.clone()],
            dead_ends: Vec::new(),
        };
        polling.map(|found| region(&found.nodes)).collect()
    }

    /// divan calls one function with `true` just before it starts the clock, and with `false` just
    /// after it stops it. Its calibration loops do not.
    fn between_synchronisations(&self) -> Vec<Region> {
        let (graph, values) = (self.graph(), &self.analysis.values);
        let clocks = self.marked(Marker::Clock);
        let is_call = |id: NodeId| self.markers[id].is_none() && self.callee(id).is_some();
        let passes_no_call = |from: NodeId, to: NodeId| !is_call(from) && !is_call(to);
        let leads = graph.reaching(clocks.iter().copied(), passes_no_call);
        let follows = graph.reached_from(clocks.iter().copied(), passes_no_call);
        let passes = |id: NodeId, flag: u64| {
            let arguments = values.traces[id].call.iter().flat_map(|call| &call.arguments);
            let is_flag = |&value: &Value| values.terms.as_constant(value) == Some(flag);
            arguments.take(2).any(is_flag)
        };
        let calls = || graph.ids().filter(|&id| is_call(id));
        let starts = calls()
            .filter(|&id| passes(id, 1) && graph.nodes[id].successors.iter().any(|&n| leads[n]));
        let stops: Vec<NodeId> = calls()
            .filter(|&id| passes(id, 0) && graph.predecessors[id].iter().any(|&p| follows[p]))
            .collect();
        let region = |start: NodeId| {
            let mut stops = stops.clone();
            stops.retain(|&stop| stop != start && self.callee(stop) == self.callee(start));
            let mut region = self.region(start, &[start], &stops)?;
            let reads: Vec<NodeId> =
                region.outside_loops().filter(|id| clocks.contains(id)).collect();
            reads.iter().for_each(|&read| region.is_timed[read] = false);
            (reads.len() > 1).then_some(region)
        };
        starts.filter_map(region).collect()
    }

    fn callee(&self, id: NodeId) -> Option<u64> {
        match &self.graph().nodes[id].step {
            Step::Call(callee) => callee.address,
            _ => None,
        }
    }
}

impl Region {
    /// The timed nodes that are in none of its loops.
    pub fn outside_loops(&self) -> impl Iterator<Item = NodeId> {
        let is_in_loop =
            |id: &NodeId| self.loops.iter().any(|nodes| nodes.binary_search(id).is_ok());
        self.nodes.iter().copied().filter(move |id| self.is_timed[*id] && !is_in_loop(id))
    }
}
