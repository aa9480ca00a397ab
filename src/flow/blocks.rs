//! A body's basic blocks, the edges between them, and its loops.

use std::ops::Range;

use super::graph::{Digraph, NodeId, reverse_postorder};
use super::{Body, Code, Loops};
use crate::base::order::Order;
use crate::machine::FlowKind;

/// A loop, by the indexes of a body's items.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ItemLoop {
    pub header: usize,
    /// In order, and never empty.
    pub runs: Vec<Range<usize>>,
}

impl ItemLoop {
    /// `runs` may be in any order, and may touch. `None` if there are none.
    fn new(header: Option<usize>, mut runs: Vec<Range<usize>>) -> Option<ItemLoop> {
        runs.order_by_number(|run| run.start as u64);
        runs.dedup_by(|next, run| (run.end == next.start).then(|| run.end = next.end).is_some());
        Some(ItemLoop { header: header.unwrap_or(runs.first()?.start), runs })
    }
}

/// In the order of their items.
pub(super) struct Blocks {
    /// Each block's first item, and then the number of items.
    starts: Vec<u32>,
    pub successors: Adjacency,
}

/// A list of nodes for each node.
pub(super) struct Adjacency {
    offsets: Vec<u32>,
    nodes: Vec<NodeId>,
}

impl Adjacency {
    fn with_capacity(size: usize) -> Adjacency {
        let mut offsets = Vec::with_capacity(size + 1);
        offsets.push(0);
        Adjacency { offsets, nodes: Vec::with_capacity(2 * size) }
    }

    /// Ends the list of the next node.
    #[inline]
    fn close(&mut self) {
        self.offsets.push(self.nodes.len() as u32);
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> &[NodeId] {
        &self.nodes[self.offsets[node] as usize..self.offsets[node + 1] as usize]
    }

    fn reversed(&self) -> Adjacency {
        let mut offsets = vec![0; self.offsets.len()];
        for &to in &self.nodes {
            offsets[to] += 1;
        }
        for node in 1..offsets.len() {
            offsets[node] += offsets[node - 1];
        }
        let mut nodes = vec![0; self.nodes.len()];
        for from in 0..offsets.len() - 1 {
            for &to in self.of(from) {
                offsets[to] -= 1;
                nodes[offsets[to] as usize] = from;
            }
        }
        Adjacency { offsets, nodes }
    }
}

impl Blocks {
    pub fn new(body: &Body) -> Blocks {
        let mut starts = vec![0; body.items.len() + 1];
        let mut block_of = vec![0; body.items.len()];
        let (mut count, mut has_ended) = (0, true);
        // With no branch, as where blocks end cannot be predicted.
        for (index, (item, block)) in body.items.iter().zip(&mut block_of).enumerate() {
            starts[count] = index as u32;
            count += usize::from(has_ended | item.is_labelled);
            *block = count as u32 - 1;
            has_ended = !item.continues | (item.flow == FlowKind::Branch);
        }
        starts[count] = body.items.len() as u32;
        starts.truncate(count + 1);

        let mut successors = Adjacency::with_capacity(starts.len());
        let block = |item: u32| block_of[item as usize] as NodeId;
        for &end in &starts[1..] {
            let last = &body.items[end as usize - 1];
            if last.continues {
                successors.nodes.push(block(end));
            }
            if let (FlowKind::Jump | FlowKind::Branch, Some(target)) =
                (last.flow, last.local_target)
            {
                successors.nodes.push(block(target));
            }
            if last.flow == FlowKind::Jump
                && let Some(table) = body.table_at(end - 1)
            {
                let mut cases = table.targets.clone();
                cases.sort_unstable();
                cases.dedup();
                successors
                    .nodes
                    .extend(cases.into_iter().filter_map(|it| body.index_of(it)).map(block));
            }
            successors.close();
        }
        Blocks { starts, successors }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn items(&self, block: NodeId) -> Range<usize> {
        self.starts[block] as usize..self.starts[block + 1] as usize
    }
}

/// The blocks that can run, numbered in reverse postorder as a proof numbers its nodes.
struct Reachable {
    items: Vec<Range<usize>>,
    successors: Adjacency,
    predecessors: Adjacency,
}

impl Reachable {
    /// `None` if they hold no cycle.
    fn with_cycles(body: &Body) -> Option<Reachable> {
        Reachable::of(body, true)
    }

    fn of(body: &Body, needs_cycle: bool) -> Option<Reachable> {
        body.items.first()?;
        let blocks = Blocks::new(body);
        let order = reverse_postorder(blocks.count(), |block| blocks.successors.of(block));
        let mut numbers = vec![0; blocks.count()];
        order.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);
        let (mut successors, mut has_cycle) = (Adjacency::with_capacity(order.len()), false);
        for (number, &block) in order.iter().enumerate() {
            for &next in blocks.successors.of(block) {
                has_cycle |= numbers[next] <= number;
                successors.nodes.push(numbers[next]);
            }
            successors.close();
        }
        (has_cycle || !needs_cycle).then(|| Reachable {
            items: order.iter().map(|&block| blocks.items(block)).collect(),
            predecessors: successors.reversed(),
            successors,
        })
    }
}

impl Digraph for Reachable {
    fn size(&self) -> usize {
        self.items.len()
    }

    #[inline]
    fn successors(&self, node: NodeId) -> &[NodeId] {
        self.successors.of(node)
    }

    #[inline]
    fn predecessors(&self, node: NodeId) -> &[NodeId] {
        self.predecessors.of(node)
    }
}

impl Body {
    /// The items to which no path leads from the first.
    pub(super) fn unreached(&self) -> Vec<usize> {
        let mut is_reached = vec![false; self.items.len()];
        let blocks = Reachable::of(self, false).into_iter().flat_map(|graph| graph.items);
        blocks.for_each(|items| is_reached[items].fill(true));
        (0..is_reached.len()).filter(|&index| !is_reached[index]).collect()
    }

    /// The items on some path from the entry to a return or a jump out. That leaves out handlers,
    /// and the code that ends in a trap.
    pub fn on_ways_out(&self) -> Vec<usize> {
        let Some(graph) = Reachable::of(self, false) else { return Vec::new() };
        let leaves = |&block: &NodeId| {
            let last = graph.items[block].end - 1;
            match self.items[last].flow {
                FlowKind::Return => true,
                FlowKind::Jump | FlowKind::Branch => {
                    self.items[last].local_target.is_none() && self.table_at(last as u32).is_none()
                }
                _ => false,
            }
        };
        let leads_out = graph.reaching((0..graph.size()).filter(leaves), |_, _| true);
        graph.items.into_iter().zip(leads_out).filter(|it| it.1).flat_map(|it| it.0).collect()
    }
}

impl Code<'_> {
    /// The loops of `body`, by header. One that goes round through code outside the body, such as
    /// a cold part, has only the body's own items.
    pub fn loops(&self, body: &mut Body) -> Vec<ItemLoop> {
        let mut loops = match self.with_continuations(body) {
            None => self.loops_within(body),
            Some(mut whole) => {
                let found = self.loops_within(&mut whole);
                let own = |index: usize| Some(body.index_of(whole.items[index].address)? as usize);
                let restrict = |found: ItemLoop| {
                    let items = found.runs.into_iter().flatten().filter_map(own);
                    ItemLoop::new(own(found.header), items.map(|at| at..at + 1).collect())
                };
                found.into_iter().filter_map(restrict).collect()
            }
        };
        loops.order_by_key(|found| found.header);
        loops
    }

    fn loops_within(&self, body: &mut Body) -> Vec<ItemLoop> {
        if body.tables.is_empty() && !body.has_back_jump {
            return Vec::new();
        }
        let Some(mut graph) = Reachable::with_cycles(body) else { return Vec::new() };
        if self.end_calls_that_never_return(body, &graph) {
            let Some(smaller) = Reachable::with_cycles(body) else { return Vec::new() };
            graph = smaller;
        }
        let by_items = |found: super::Loop| {
            let runs = found.nodes.iter().map(|&block| graph.items[block].clone());
            ItemLoop::new(Some(graph.items[found.headers[0]].start), runs.collect())
        };
        Loops::of(&graph).all.into_iter().filter_map(by_items).collect()
    }

    /// What follows such a call is some other code, which can close a false cycle or lead to a
    /// dead one. Calls past every cycle are not looked into. Returns whether it found any.
    fn end_calls_that_never_return(&self, body: &mut Body, graph: &Reachable) -> bool {
        let is_latch = |&block: &NodeId| graph.successors(block).iter().any(|&next| next <= block);
        let leads_to_cycle = graph.reaching((0..graph.size()).filter(is_latch), |_, _| true);
        let mut has_found = false;
        for (items, _) in graph.items.iter().zip(leads_to_cycle).filter(|(_, leads)| *leads) {
            for index in items.clone() {
                has_found |= self.end_if_final_call(body, index);
            }
        }
        has_found
    }

    /// The function that holds `address`. Code in none, such as a linker's fix for an erratum, runs
    /// to its first jump.
    fn part_at(&self, address: u64) -> Option<Range<u64>> {
        let to_first_jump =
            || Some(address..self.instruction_at(self.next_turn(address, u64::MAX)).ok()?.end());
        self.image.function_range(address).or_else(to_first_jump)
    }

    /// `body` with the code that it jumps on into, if there is any.
    pub fn with_continuations(&self, body: &Body) -> Option<Body> {
        /// Hand-written code shares its tails, but not without end.
        const MOST_PARTS: usize = 64;
        let mut parts: Vec<Range<u64>> =
            body.parts.iter().map(|(range, _)| range.clone()).collect();
        let mut whole = None;
        while parts.len() < MOST_PARTS {
            let known = parts.len();
            for target in whole.as_ref().unwrap_or(body).jumps_out() {
                if !parts.iter().any(|part| part.contains(&target)) {
                    parts.extend(self.continuation(target).and_then(|it| self.part_at(it)));
                }
            }
            if parts.len() == known {
                break;
            }
            whole = Some(Body::read(self.image, &parts));
        }
        whole.as_mut()?.adopt_flow_of(body);
        whole
    }
}
