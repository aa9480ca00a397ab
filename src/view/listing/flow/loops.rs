//! Natural loops: cycles that are entered through one block. A backward jump alone is none.

use std::ops::Range;

use super::graph::{Adjacency, Graph};
use super::{Body, Item};
use crate::view::listing::Loop;

const UNREACHED: u32 = u32::MAX;

/// Steps for each block. Only contrived code needs more, and it gets some loops undrawn.
const BUDGET: usize = 1000;

#[derive(Debug, Default)]
pub(in crate::view::listing) struct Cycles {
    pub loops: Vec<Loop>,
    /// Whether there are cycles that are in none of them.
    pub has_others: bool,
}

pub(in crate::view::listing) fn natural_loops(body: &Body) -> Cycles {
    let mut cycles = Cycles::default();
    let goes_back = |(item, index): (&Item, u32)| item.local_target.is_some_and(|to| to <= index);
    if body.tables.is_empty() && !body.items.iter().zip(0..).any(goes_back) {
        return cycles;
    }
    let graph = Graph::new(body);
    let search = Search::new(&graph);
    if search.retreating.is_empty() {
        return cycles;
    }
    let predecessors = graph.successors.reversed();
    let mut budget = BUDGET * graph.block_count();
    let mut visits = Visits { marks: vec![0; graph.block_count()], current: 0 };
    for edges in search.retreating.chunk_by(|left, right| left.0 == right.0) {
        let header = edges[0].0;
        let mut blocks = Vec::new();
        for &(_, latch) in edges {
            // One walk for all the latches would let a side entrance to one spoil them all.
            let known = blocks.len();
            let is_natural =
                search.walk_back(&predecessors, header, latch, &mut visits, &mut blocks);
            budget = budget.saturating_sub(blocks.len() - known);
            cycles.has_others |= !is_natural || budget == 0;
            if budget == 0 {
                return cycles;
            }
            if !is_natural {
                blocks.drain(known..).for_each(|block| visits.marks[block as usize] = 0);
            }
        }
        visits.current += 1;
        if !blocks.is_empty() {
            blocks.push(header);
            cycles.loops.push(outline(&graph, header, blocks));
        }
    }
    cycles
}

fn outline(graph: &Graph, header: u32, mut blocks: Vec<u32>) -> Loop {
    blocks.sort_unstable();
    blocks.dedup();
    let runs = blocks.chunk_by(|left, right| left + 1 == *right);
    let span = |run: &[u32]| -> Range<usize> {
        graph.items(run[0] as usize).start..graph.items(run[run.len() - 1] as usize).end
    };
    Loop { header: graph.items(header as usize).start, lines: runs.map(span).collect() }
}

/// The blocks already in the loop being gathered are marked `current + 1`.
struct Visits {
    marks: Vec<u32>,
    current: u32,
}

/// A depth-first search from the entry.
struct Search {
    /// When each block was first reached, and the last such time among its descendants.
    spans: Vec<(u32, u32)>,
    /// Edges to an ancestor, as (ancestor, descendant), sorted.
    retreating: Vec<(u32, u32)>,
}

impl Search {
    fn new(graph: &Graph) -> Search {
        let mut spans = vec![(UNREACHED, UNREACHED); graph.block_count()];
        let mut retreating = Vec::new();
        let mut stack = vec![(0, graph.successors.of(0).iter())];
        let mut time = 0;
        spans[0].0 = time;
        while let Some((block, successors)) = stack.last_mut() {
            let Some(&next) = successors.next() else {
                spans[*block as usize].1 = time;
                stack.pop();
                continue;
            };
            match spans[next as usize] {
                (UNREACHED, _) => {
                    time += 1;
                    spans[next as usize].0 = time;
                    stack.push((next, graph.successors.of(next as usize).iter()));
                }
                (_, UNREACHED) => retreating.push((next, *block)),
                _ => {}
            }
        }
        retreating.sort_unstable();
        retreating.dedup();
        Search { spans, retreating }
    }

    /// Adds the blocks that reach `latch` without passing `header`. Fails if that leads out of the
    /// header's descendants, because then the cycle has another entrance.
    fn walk_back(
        &self,
        predecessors: &Adjacency,
        header: u32,
        latch: u32,
        visits: &mut Visits,
        blocks: &mut Vec<u32>,
    ) -> bool {
        let (first, last) = self.spans[header as usize];
        let mark = visits.current + 1;
        let mut next = blocks.len();
        if visits.marks[latch as usize] != mark {
            visits.marks[latch as usize] = mark;
            blocks.push(latch);
        }
        while let Some(&block) = blocks.get(next) {
            next += 1;
            if block == header {
                continue;
            }
            for &from in predecessors.of(block as usize) {
                let time = self.spans[from as usize].0;
                if time == UNREACHED || visits.marks[from as usize] == mark {
                    continue;
                }
                if !(first..=last).contains(&time) {
                    return false;
                }
                visits.marks[from as usize] = mark;
                blocks.push(from);
            }
        }
        true
    }
}
