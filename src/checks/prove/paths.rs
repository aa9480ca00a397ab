//! Finds the shortest path that its own branches do not contradict.

use rustc_hash::FxHashMap;

use super::case::Case;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Facts, Visits};
use crate::flow::Digraph;
use crate::flow::NodeId;

/// The steps that a search has taken, each with the one before it.
#[derive(Debug, Default)]
pub(super) struct Trail(Vec<(NodeId, Option<usize>)>);

impl Trail {
    pub fn push(&mut self, node: NodeId, previous: Option<usize>) -> usize {
        self.0.push((node, previous));
        self.0.len() - 1
    }

    /// The nodes up to and including `step`.
    pub fn path_to(&self, step: usize) -> Vec<NodeId> {
        let steps = std::iter::successors(Some(step), |&step| self.0[step].1);
        let mut path: Vec<NodeId> = steps.map(|step| self.0[step].0).collect();
        path.reverse();
        path
    }
}

impl Case<'_> {
    /// `facts` after the edge, or `None` if they rule it out.
    pub fn follow(&self, mut facts: Facts, from: NodeId, to: NodeId) -> Option<Facts> {
        if self.values.traces[from].is_unsettled {
            facts.cross(self.values, from, to);
            return Some(facts);
        }
        self.follow_surely(facts, from, to)
    }

    /// The same, where every value is what it is taken for.
    pub fn follow_surely(&self, mut facts: Facts, from: NodeId, to: NodeId) -> Option<Facts> {
        let condition = self.values.edge_condition(self.graph, from, to);
        facts.assume(self.terms, condition).then(|| {
            facts.cross(self.values, from, to);
            facts
        })
    }

    /// `facts` at the end of `path`, or `None` if it contradicts itself. A search forgets facts to
    /// stay small, so a witness is checked this way before it is believed.
    pub fn replay(&self, facts: Facts, path: &[NodeId]) -> Option<Facts> {
        let facts = path
            .windows(2)
            .try_fold(facts, |facts, edge| self.follow_surely(facts, edge[0], edge[1]))?;
        let is_possible = |edge: &[NodeId]| {
            let (from, image) = (&self.graph.nodes[edge[0]], self.program.image);
            !(matches!(from.step, Step::Plain) && from.successors.len() > 1)
                || self.values.may_jump_to(
                    self.graph,
                    image,
                    edge[0],
                    self.address(edge[1]),
                    &facts,
                )
        };
        path.windows(2).all(is_possible).then_some(facts)
    }

    /// A path of at least one edge from `start` to a goal. The nodes between are all passable.
    pub fn find_path(
        &self,
        start: NodeId,
        facts: Facts,
        is_passable: impl Fn(NodeId) -> bool,
        is_goal: impl Fn(NodeId) -> bool,
    ) -> Option<Vec<NodeId>> {
        let mut trail = Trail::default();
        let mut visits: FxHashMap<NodeId, Visits> = FxHashMap::default();
        let mut pending =
            std::collections::VecDeque::from([(start, trail.push(start, None), facts)]);
        while let Some((node, step, facts)) = pending.pop_front() {
            let successors = &self.graph.nodes[node].successors;
            for (&next, facts) in
                successors.iter().zip(std::iter::repeat_n(facts, successors.len()))
            {
                let Some(mut facts) = self.follow(facts, node, next) else { continue };
                if is_goal(next) {
                    let last = trail.push(next, Some(step));
                    return Some(trail.path_to(last));
                }
                let is_merge = self.graph.predecessors[next].len() > 1 || next <= node;
                if is_passable(next)
                    && (!is_merge || visits.entry(next).or_default().admit(&mut facts))
                {
                    pending.push_back((next, trail.push(next, Some(step)), facts));
                }
            }
        }
        None
    }

    /// The last branch of `path` whose other side would have led to a site before the path's end.
    pub fn branch_round(&self, path: &[NodeId], sites: &[bool]) -> Option<NodeId> {
        let on_path: rustc_hash::FxHashSet<NodeId> = path.iter().copied().collect();
        let ends = self.graph.ids().filter(|&node| sites[node]);
        let leads = self.graph.reaching(ends, |from, _| !on_path.contains(&from));
        let has_way =
            |&node: &NodeId| self.graph.nodes[node].successors.iter().any(|&next| leads[next]);
        path[..path.len() - 1].iter().copied().rfind(has_way)
    }
}
