//! Algorithms on a directed graph, whether its nodes are blocks, instructions or functions.

use crate::base::order::Order;
use smallvec::{SmallVec, smallvec};

pub(crate) type NodeId = usize;

pub(super) const ENTRY: NodeId = 0;

/// Says whether an edge, from one node to another, counts.
type Allows<'a> = &'a dyn Fn(NodeId, NodeId) -> bool;

pub(crate) trait Digraph: Sized {
    fn size(&self) -> usize;
    fn successors(&self, node: NodeId) -> &[NodeId];
    fn predecessors(&self, node: NodeId) -> &[NodeId];

    /// The nodes that `starts` lead to, themselves included, along the edges that `allows` accepts.
    fn reached_from(
        &self,
        starts: impl IntoIterator<Item = NodeId>,
        allows: impl Fn(NodeId, NodeId) -> bool,
    ) -> Vec<bool> {
        flood(self, starts.into_iter().collect(), Self::successors, &allows)
    }

    /// The nodes that lead to `ends`, themselves included, along the edges that `allows` accepts.
    fn reaching(
        &self,
        ends: impl IntoIterator<Item = NodeId>,
        allows: impl Fn(NodeId, NodeId) -> bool,
    ) -> Vec<bool> {
        flood(self, ends.into_iter().collect(), Self::predecessors, &|to, from| allows(from, to))
    }

    /// The strongly connected sets of `region` that hold a cycle. It and each of them are in ascending
    /// order. Only the edges that `allows` accepts count. This is Kosaraju's method, with no recursion.
    fn cycles_within(
        &self,
        region: &[NodeId],
        allows: impl Fn(NodeId, NodeId) -> bool,
    ) -> Vec<Vec<NodeId>> {
        let region = &spanned_by_back_edges(self, region)[..];
        if region.is_empty() {
            return Vec::new();
        }
        let mut unassigned = NodeSet::of(region);
        let mut components = Vec::new();
        for root in postorder_within(self, region, &allows).into_iter().rev() {
            if !unassigned.remove(root) {
                continue;
            }
            let mut component: SmallVec<[NodeId; 4]> = smallvec![root];
            let mut visited = 0;
            while let Some(&node) = component.get(visited) {
                for &from in self.predecessors(node) {
                    if allows(from, node) && unassigned.remove(from) {
                        component.push(from);
                    }
                }
                visited += 1;
            }
            if component.len() > 1 || (self.successors(root).contains(&root) && allows(root, root))
            {
                component.sort_unstable();
                components.push(component.into_vec());
            }
        }
        components.order_by_key(|component| component[0]);
        components
    }

    /// Each node's immediate dominator, by the method of Cooper, Harvey and Kennedy. The nodes must
    /// be numbered in reverse postorder.
    fn dominators(&self) -> Vec<NodeId> {
        const UNSET: NodeId = NodeId::MAX;
        let mut dominators = vec![UNSET; self.size()];
        dominators[ENTRY] = ENTRY;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for node in 1..self.size() {
                // Latest first, so that a shared error exit climbs the tree once and not once an edge.
                let known = self.predecessors(node).iter().rev().copied();
                let common =
                    known.filter(|&from| dominators[from] != UNSET).reduce(|mut a, mut b| {
                        while a != b {
                            if a > b { a = dominators[a] } else { b = dominators[b] }
                        }
                        a
                    });
                let common = common.unwrap_or(ENTRY);
                changed |= std::mem::replace(&mut dominators[node], common) != common;
            }
        }
        dominators
    }
}

fn flood<G: Digraph>(
    graph: &G,
    mut pending: Vec<NodeId>,
    neighbours: fn(&G, NodeId) -> &[NodeId],
    allows: Allows<'_>,
) -> Vec<bool> {
    let mut seen = vec![false; graph.size()];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            for &next in neighbours(graph, node) {
                if !seen[next] && allows(node, next) {
                    pending.push(next);
                }
            }
        }
    }
    seen
}

/// The nodes that the first leads to. An edge goes backwards in it exactly when it closes a cycle.
pub(crate) fn reverse_postorder<'a>(
    size: usize,
    successors: impl Fn(NodeId) -> &'a [NodeId],
) -> Vec<NodeId> {
    let mut order = Vec::with_capacity(size);
    let mut seen = vec![false; size];
    seen[ENTRY] = true;
    let mut stack = Vec::with_capacity(size.min(64));
    stack.push((ENTRY, successors(ENTRY).iter().rev()));
    while let Some((node, later)) = stack.last_mut() {
        match later.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                stack.push((next, successors(next).iter().rev()));
            }
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Those of `region` that lie between the ends of an edge that goes backwards in it. No other node
/// can be on a cycle, and in reverse postorder that leaves few.
fn spanned_by_back_edges(graph: &impl Digraph, region: &[NodeId]) -> Vec<NodeId> {
    debug_assert!(region.is_sorted());
    let (mut spanned, mut lowest) = (Vec::with_capacity(region.len()), NodeId::MAX);
    for &node in region.iter().rev() {
        for &next in graph.successors(node) {
            if next <= node && next < lowest && region.binary_search(&next).is_ok() {
                lowest = next;
            }
        }
        if lowest <= node {
            spanned.push(node);
        }
    }
    spanned.reverse();
    spanned
}

fn postorder_within(
    graph: &impl Digraph,
    region: &[NodeId],
    allows: impl Fn(NodeId, NodeId) -> bool,
) -> Vec<NodeId> {
    let mut unseen = NodeSet::of(region);
    let mut order = Vec::with_capacity(region.len());
    let mut stack = Vec::with_capacity(region.len());
    for &root in region {
        if unseen.remove(root) {
            stack.push((root, graph.successors(root).iter()));
        }
        while let Some((node, successors)) = stack.last_mut() {
            if let Some(&next) =
                successors.find(|&&next| allows(*node, next) && unseen.remove(next))
            {
                stack.push((next, graph.successors(next).iter()));
            } else {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order
}

/// A bit for each node from the least member to the greatest.
struct NodeSet {
    first: NodeId,
    words: SmallVec<[u64; 4]>,
}

impl NodeSet {
    /// `nodes` are in ascending order.
    fn of(nodes: &[NodeId]) -> NodeSet {
        let first = nodes.first().copied().unwrap_or(0);
        let last = nodes.last().copied().unwrap_or(0);
        let mut words = smallvec![0; (last - first) / 64 + 1];
        nodes.iter().map(|node| node - first).for_each(|at| words[at / 64] |= 1 << (at % 64));
        NodeSet { first, words }
    }

    /// Returns whether it was a member.
    #[inline]
    fn remove(&mut self, node: NodeId) -> bool {
        let at = node.wrapping_sub(self.first);
        let bit = 1 << (at % 64);
        self.words
            .get_mut(at / 64)
            .is_some_and(|word| std::mem::replace(word, *word & !bit) & bit != 0)
    }
}
