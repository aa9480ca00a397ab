//! Basic blocks and the edges between them.

use std::ops::Range;

use super::Body;
use crate::view::listing::decode::Flow;

pub(super) struct Graph {
    /// Each block's first item, and then the number of items.
    starts: Vec<u32>,
    pub successors: Adjacency,
}

/// A list of blocks for each block.
pub(super) struct Adjacency {
    offsets: Vec<u32>,
    blocks: Vec<u32>,
}

impl Adjacency {
    pub fn of(&self, block: usize) -> &[u32] {
        &self.blocks[self.offsets[block] as usize..self.offsets[block + 1] as usize]
    }

    pub fn reversed(&self) -> Adjacency {
        let mut offsets = vec![0; self.offsets.len()];
        for &to in &self.blocks {
            offsets[to as usize] += 1;
        }
        for block in 1..offsets.len() {
            offsets[block] += offsets[block - 1];
        }
        let mut blocks = vec![0; self.blocks.len()];
        for from in 0..offsets.len() - 1 {
            for &to in self.of(from) {
                offsets[to as usize] -= 1;
                blocks[offsets[to as usize] as usize] = from as u32;
            }
        }
        Adjacency { offsets, blocks }
    }
}

impl Graph {
    pub fn new(body: &Body) -> Graph {
        let mut starts = Vec::new();
        let mut block_of = Vec::with_capacity(body.items.len());
        let mut has_ended = true;
        for (index, item) in body.items.iter().enumerate() {
            if has_ended || item.is_labelled {
                starts.push(index as u32);
            }
            block_of.push(starts.len() as u32 - 1);
            has_ended = !item.continues || item.flow == Flow::Branch;
        }
        starts.push(body.items.len() as u32);

        let mut offsets = Vec::with_capacity(starts.len());
        let mut blocks = Vec::with_capacity(2 * starts.len());
        offsets.push(0);
        for (block, &end) in starts[1..].iter().enumerate() {
            let last = &body.items[end as usize - 1];
            blocks.extend(last.continues.then_some(block as u32 + 1));
            if matches!(last.flow, Flow::Jump | Flow::Branch) {
                let cases = body.table_at(end - 1).into_iter().flat_map(|table| &table.targets);
                let targets =
                    cases.filter_map(|&case| body.index_of(case)).chain(last.local_target);
                blocks.extend(targets.map(|target| block_of[target as usize]));
            }
            offsets.push(blocks.len() as u32);
        }
        Graph { starts, successors: Adjacency { offsets, blocks } }
    }

    pub fn block_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn items(&self, block: usize) -> Range<usize> {
        self.starts[block] as usize..self.starts[block + 1] as usize
    }
}
