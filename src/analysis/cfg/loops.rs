//! The loop nesting forest: a loop is a strongly connected set of nodes, and the loops inside it
//! are what stays connected once its entries are removed. This holds for irreducible code too.

use smallvec::{SmallVec, smallvec};

use super::{Graph, NodeId};

#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// Where control enters it, in ascending order. Compilers nearly always give a loop one.
    pub headers: Vec<NodeId>,
    /// In ascending order, with those of inner loops.
    pub nodes: Vec<NodeId>,
    pub parent: Option<usize>,
    /// 0 for an outermost loop.
    pub depth: usize,
}

impl Loop {
    pub fn contains(&self, node: NodeId) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Loops {
    /// Each loop comes after the one around it.
    pub all: Vec<Loop>,
    /// For each node, the innermost loop that holds it.
    pub innermost: Vec<Option<usize>>,
    /// Whether loops nest deeper than was followed.
    pub is_cut_short: bool,
}

impl Loops {
    const MAX_DEPTH: usize = 64;

    pub fn of(graph: &Graph) -> Loops {
        let mut loops = Loops { innermost: vec![None; graph.nodes.len()], ..Loops::default() };
        loops.add_within(graph, &graph.ids().collect::<Vec<_>>(), None);
        let mut index = 0;
        while let Some(outer) = loops.all.get(index) {
            if outer.depth < Self::MAX_DEPTH {
                let is_inside = |node: &NodeId| outer.headers.binary_search(node).is_err();
                let body: Vec<NodeId> = outer.nodes.iter().copied().filter(is_inside).collect();
                loops.add_within(graph, &body, Some(index));
            } else {
                loops.is_cut_short = true;
            }
            index += 1;
        }
        loops
    }

    fn add_within(&mut self, graph: &Graph, region: &[NodeId], parent: Option<usize>) {
        let depth = parent.map_or(0, |parent| self.all[parent].depth + 1);
        for nodes in graph.cycles_within(region, |_, _| true) {
            let index = Some(self.all.len());
            for &node in &nodes {
                self.innermost[node] = index;
            }
            let is_entered = |&node: &NodeId| {
                node == Graph::ENTRY
                    || graph.predecessors[node].iter().any(|&from| self.innermost[from] != index)
            };
            let headers = nodes.iter().copied().filter(is_entered).collect();
            self.all.push(Loop { headers, nodes, parent, depth });
        }
    }
}

impl Graph {
    /// The strongly connected sets of `region` that hold a cycle, each in ascending order.
    /// Only the edges that `allows` accepts count. This is Kosaraju's method, with no recursion.
    pub fn cycles_within(
        &self,
        region: &[NodeId],
        allows: impl Fn(NodeId, NodeId) -> bool,
    ) -> Vec<Vec<NodeId>> {
        let mut unassigned = NodeSet::of(region);
        let mut components = Vec::new();
        for root in self.postorder_within(region, &allows).into_iter().rev() {
            if !unassigned.remove(root) {
                continue;
            }
            let mut component: SmallVec<[NodeId; 4]> = smallvec![root];
            let mut visited = 0;
            while let Some(&node) = component.get(visited) {
                let sources = self.predecessors[node].iter().filter(|&&from| allows(from, node));
                component.extend(sources.copied().filter(|&from| unassigned.remove(from)));
                visited += 1;
            }
            if component.len() > 1
                || (self.nodes[root].successors.contains(&root) && allows(root, root))
            {
                component.sort_unstable();
                components.push(component.into_vec());
            }
        }
        components.sort_unstable_by_key(|component| component[0]);
        components
    }

    fn postorder_within(
        &self,
        region: &[NodeId],
        allows: impl Fn(NodeId, NodeId) -> bool,
    ) -> Vec<NodeId> {
        let mut unseen = NodeSet::of(region);
        let mut order = Vec::with_capacity(region.len());
        let mut stack = Vec::new();
        for &root in region {
            if unseen.remove(root) {
                stack.push((root, self.nodes[root].successors.iter()));
            }
            while let Some((node, successors)) = stack.last_mut() {
                if let Some(&next) =
                    successors.find(|&&next| allows(*node, next) && unseen.remove(next))
                {
                    stack.push((next, self.nodes[next].successors.iter()));
                } else {
                    order.push(*node);
                    stack.pop();
                }
            }
        }
        order
    }
}

/// A bit for each node from the least member to the greatest.
struct NodeSet {
    first: NodeId,
    words: Vec<u64>,
}

impl NodeSet {
    fn of(nodes: &[NodeId]) -> NodeSet {
        let first = nodes.iter().copied().min().unwrap_or(0);
        let last = nodes.iter().copied().max().unwrap_or(0);
        let mut words = vec![0; (last - first) / 64 + 1];
        nodes.iter().map(|node| node - first).for_each(|at| words[at / 64] |= 1 << (at % 64));
        NodeSet { first, words }
    }

    /// Returns whether it was a member.
    fn remove(&mut self, node: NodeId) -> bool {
        let at = node.wrapping_sub(self.first);
        let bit = 1 << (at % 64);
        self.words
            .get_mut(at / 64)
            .is_some_and(|word| std::mem::replace(word, *word & !bit) & bit != 0)
    }
}
