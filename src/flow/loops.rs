//! The loop nesting forest: a loop is a strongly connected set of nodes, and the loops inside it
//! are what stays connected once its entries are removed. This holds for irreducible code too.

use super::graph::{Digraph, ENTRY, NodeId};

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

    /// Every node of `graph` must be reachable from the first.
    pub fn of(graph: &impl Digraph) -> Loops {
        let mut loops = Loops { innermost: vec![None; graph.size()], ..Loops::default() };
        loops.add_within(graph, &Vec::from_iter(0..graph.size()), None);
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

    /// A compiler can copy an outer loop's test into its end, so that it goes straight on into either
    /// of two inner loops. Their headers are then its own, which hides them. This adds them.
    /// `graph` must be numbered in reverse postorder.
    pub fn add_hidden(&mut self, graph: &impl Digraph) {
        let mut dominators = None;
        for outer in 0..self.all.len() {
            let Loop { headers, nodes, depth, .. } = &self.all[outer];
            if headers.len() < 2 {
                continue;
            }
            let dominators = dominators.get_or_insert_with(|| graph.dominators());
            let own_cycle = |&header: &NodeId| {
                let mut dominated = vec![header];
                for &node in nodes.iter().filter(|&&node| node > header) {
                    dominated.extend(dominated.binary_search(&dominators[node]).ok().map(|_| node));
                }
                let cycles = graph.cycles_within(&dominated, |_, _| true);
                let nodes = cycles.into_iter().find(|cycle| cycle[0] == header)?;
                let is_flat = nodes.iter().all(|&node| self.innermost[node] == Some(outer));
                is_flat.then(|| Loop {
                    headers: vec![header],
                    nodes,
                    parent: Some(outer),
                    depth: depth + 1,
                })
            };
            for found in Vec::from_iter(headers.iter().filter_map(own_cycle)) {
                found.nodes.iter().for_each(|&node| self.innermost[node] = Some(self.all.len()));
                self.all.push(found);
            }
        }
    }

    fn add_within(&mut self, graph: &impl Digraph, region: &[NodeId], parent: Option<usize>) {
        let depth = parent.map_or(0, |parent| self.all[parent].depth + 1);
        for nodes in graph.cycles_within(region, |_, _| true) {
            let index = Some(self.all.len());
            for &node in &nodes {
                self.innermost[node] = index;
            }
            let is_entered = |&node: &NodeId| {
                node == ENTRY
                    || graph.predecessors(node).iter().any(|&from| self.innermost[from] != index)
            };
            let headers = nodes.iter().copied().filter(is_entered).collect();
            self.all.push(Loop { headers, nodes, parent, depth });
        }
    }
}
