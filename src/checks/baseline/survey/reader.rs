//! Finds all the code that there is to read.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::nameless::Nameless;
use super::draft::{Draft, read};
use super::{NodeId, Survey, Touch, destination};
use crate::base::order::{Order, distinct};
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::flow::Code;

/// How many functions a thread reads at a time.
const BATCH: usize = 64;

/// Reads functions in waves, each of which has what the one before leads to.
#[derive(Default)]
pub(super) struct Reader {
    pub survey: Survey,
    /// By node.
    pub targets: Vec<Vec<(u64, bool)>>,
    pub wanted: Vec<(u64, bool)>,
    pub tried: FxHashSet<u64>,
    /// The nodes that do not decode. What they seem to lead to is read only once they are called.
    garbage: FxHashMap<u64, NodeId>,
    called: FxHashSet<u64>,
    /// The addresses of data that are taken.
    pub taken: Vec<u64>,
    covered: Vec<Range<u64>>,
    pub open_jumps: BTreeSet<(u64, NodeId)>,
    runs_into: Vec<(NodeId, u64)>,
}

impl Reader {
    pub fn read(&mut self, code: &Code<'_>, wave: &[u64]) {
        let survey = &mut self.survey;
        self.tried.extend(wave);
        for draft in read_all(code, &survey.nameless, wave) {
            let (id, address) = (survey.nodes.len(), draft.node.address);
            survey.code_at.insert(address, id);
            survey.touches.extend(draft.touches.into_iter().map(|it| Touch { node: id, ..it }));
            survey.nodes.push(draft.node);
            if survey.nodes[id].is_garbage && !self.called.contains(&address) {
                self.garbage.insert(address, id);
            } else {
                self.wanted.extend(&draft.targets);
                self.open_jumps.extend(draft.open_jumps.iter().map(|&it| (it, id)));
                self.runs_into.extend(draft.runs_into.iter().map(|&it| (id, it)));
            }
            self.covered.extend(draft.covered);
            self.targets.push(draft.targets);
        }
    }

    pub fn read_wanted(&mut self, code: &Code<'_>) {
        let image = code.image;
        while !self.wanted.is_empty() {
            let mut wave = Vec::new();
            for (to, is_call) in std::mem::take(&mut self.wanted) {
                let to = destination(code, to);
                if image.code_at(to).is_none() {
                    self.taken.push(to);
                    continue;
                } else if !self.tried.contains(&to)
                    && (is_call || self.survey.home_of_label(image, to).is_none())
                    && image.data_in_code(to..to + 1).is_empty()
                {
                    self.tried.insert(to);
                    wave.push(to);
                }
                if is_call
                    && self.called.insert(to)
                    && let Some(id) = self.garbage.remove(&to)
                {
                    self.wanted.extend(&self.targets[id]);
                }
            }
            self.read(code, &wave);
        }
    }

    /// Reads the nameless code that nothing known leads to. Gives each start with the node that may.
    pub fn read_hidden(&mut self, code: &Code<'_>) -> Vec<(NodeId, u64)> {
        self.covered.order_by_number(|it| it.start);
        self.covered.dedup_by(|next, last| {
            let is_joined = next.start <= last.end;
            last.end = if is_joined { last.end.max(next.end) } else { last.end };
            is_joined
        });
        let jumps = distinct(self.open_jumps.iter().map(|it| it.0));
        let mut hidden = Vec::new();
        for (jump, start) in self.survey.nameless.hidden(code, &jumps, &self.covered) {
            let jumpers = self.open_jumps.range((jump, 0)..(jump + 1, 0));
            hidden.extend(jumpers.map(|it| (it.1, start)));
        }
        let hidden = distinct(hidden);
        self.wanted.extend(hidden.iter().map(|it| (it.1, false)));
        self.read_wanted(code);
        hidden
    }

    /// What runs straight into garbage is garbage too.
    pub fn spread_garbage(&mut self) {
        let Survey { nodes, code_at, .. } = &mut self.survey;
        for (id, next) in self.runs_into.iter().rev() {
            nodes[*id].is_garbage |= code_at.get(next).is_some_and(|&it| nodes[it].is_garbage);
        }
    }
}

fn read_all(
    code: &Code<'_>,
    nameless: &Nameless,
    entries: &[u64],
) -> impl Iterator<Item = Draft> + use<> {
    let batches = Vec::from_iter(entries.chunks(BATCH));
    let progress = Progress::start("reading functions", batches.len());
    let read_batch = |batch: &&[u64]| {
        progress.step(Vec::from_iter(batch.iter().map(|&it| read(code, nameless, it))))
    };
    parallel::map(&batches, read_batch).into_iter().flatten()
}
