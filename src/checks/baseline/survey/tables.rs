//! The ways into a table that no address of its own shows.
//!
//! Code may name a table by an address outside it: its end, or a base that allows for the first
//! index. In a stripped file, an address within a table also cuts it in two. The first values of
//! thread-local variables are reached by no address at all, and some tables only by an offset.

use super::super::guards::Exposure;
use super::super::oracles::thread_lookup;
use super::super::pointers::{Source, Trace};
use super::{Link, NodeId, Survey};
use crate::flow::Code;
use crate::image::Image;

/// How far before a table its base may be.
const BIAS: u64 = 4096;
/// The most bytes in one record of a table.
const RECORD: u64 = 256;
/// How many instructions are traced to see which tables are indexed.
const FUEL: usize = 2_000_000;

impl Survey {
    /// Adds those ways, as doubtful ones. Says whether there are any.
    pub(super) fn link_tables(&mut self, code: &Code<'_>) -> bool {
        let is_live = self.flood(self.entries.iter().map(|it| it.1).collect(), |id| {
            self.nodes[id].links.iter().map(|it| it.to)
        });
        let mut ways = self.continuations(code);
        for id in self.pieces.clone().filter(|&it| !is_live[it] && self.leads_to_site[it]) {
            let (start, links) = (self.nodes[id].address, &self.nodes[id].links);
            let section = code.image.section_at(start).map_or("", |it| it.0);
            if section.starts_with(".tdata") || section.ends_with("__thread_data") {
                ways.extend(self.users_of_threads(code).map(|user| (user, id)));
            } else if self.referrers[id].is_empty() {
                // A vtable that nothing uses is common, but its methods are in others too.
                let is_lost = |it: &Link| !is_live[it.to] && self.leads_to_site[it.to];
                let users = links.iter().any(is_lost).then(|| self.neighbours(id));
                ways.extend(users.into_iter().flatten().map(|user| (user, id)));
            }
        }
        ways.retain(|it| is_live[it.0]);
        for &(user, to) in &ways {
            self.nodes[user].links.push(Link { to, is_call: false, exposure: Exposure::Doubtful });
        }
        !ways.is_empty()
    }

    fn end_of(&self, piece: NodeId) -> u64 {
        self.piece_ends[piece - self.pieces.start]
    }

    fn users_of_threads(&self, code: &Code<'_>) -> impl Iterator<Item = NodeId> {
        let lookups =
            thread_lookup(code.image).into_iter().flat_map(|it| self.callers_at(code, it));
        (0..self.nodes.len()).filter(|&it| self.nodes[it].uses_thread).chain(lookups)
    }

    /// The pieces around one, and the code that takes an address there which is in none.
    fn neighbours(&self, piece: NodeId) -> impl Iterator<Item = NodeId> {
        let near = self.nodes[piece].address.saturating_sub(BIAS)..self.end_of(piece) + 1;
        let pieces = &self.nodes[self.pieces.clone()];
        let [first, last] = [near.start, near.end]
            .map(|at| self.pieces.start + pieces.partition_point(|it| it.address < at));
        (first..last).chain(self.touches_in(near).filter(|it| it.size == 0).map(|it| it.node))
    }

    /// Each function that indexes a nameless piece, with each later piece that may be more of the
    /// same array: its records look the same, and nothing indexes it by itself.
    fn continuations(&self, code: &Code<'_>) -> Vec<(NodeId, NodeId)> {
        let (image, mut fuel, mut ways) = (code.image, FUEL, Vec::new());
        let goes_on = |&piece: &NodeId, &next: &NodeId| {
            let (start, cut) = (self.nodes[piece].address, self.nodes[next].address);
            !self.nodes[next].links.is_empty()
                && self.end_of(piece) == cut
                && image.symbol_start(cut).is_none()
                && repeats_at(image, cut, cut - start, self.end_of(next) - cut)
        };
        let pieces = Vec::from_iter(self.pieces.clone());
        for run in pieces.chunk_by(goes_on) {
            let Some(last) = run[1..].iter().rposition(|&it| self.leads_to_site[it]) else {
                continue;
            };
            let mut users = Vec::new();
            for &piece in &run[..=last + 1] {
                let own = self.indexers(code, piece, &mut fuel);
                if own.is_empty() {
                    ways.extend(users.iter().map(|&user| (user, piece)));
                } else {
                    users = own;
                }
            }
        }
        ways
    }

    /// The functions that move a pointer to `piece` by a distance that varies, or are not traced.
    fn indexers(&self, code: &Code<'_>, piece: NodeId, fuel: &mut usize) -> Vec<NodeId> {
        let table = Source::Static(self.nodes[piece].address);
        let users = self.referrers[piece].iter().map(|it| it.0 as NodeId);
        let indexes = |&user: &NodeId| {
            !self.nodes[user].is_data
                && Trace::of(code, self, user, false, fuel).is_none_or(|it| it.indexes(table))
        };
        users.filter(indexes).collect()
    }
}

/// Where the entries of a table lead, if it holds 32-bit offsets from its `start` to data with
/// pointers. LLVM makes those of a `switch` that picks an address.
pub(in super::super) fn relative_targets(
    image: &Image<'_>,
    start: u64,
) -> impl Iterator<Item = u64> {
    let own = image.section_at(start).map_or(0..0, |it| it.1);
    let entries = image.read_only_at(start).unwrap_or_default().as_chunks().0.iter();
    let targets = entries.map(move |it| start.wrapping_add_signed(i32::from_le_bytes(*it).into()));
    targets.take_while(move |&it| {
        it.is_multiple_of(8) && !own.contains(&it) && image.may_hold_pointers(it)
    })
}

/// Whether the records on both sides of `cut` have their pointers to code in the same places. They
/// fill the bytes `before` it, and there is room for one `after`.
fn repeats_at(image: &Image<'_>, cut: u64, before: u64, after: u64) -> bool {
    let is_code = |word| image.pointer_at(word).is_some_and(|it| image.code_at(it).is_some());
    let fits = |size: u64| {
        let words = || (cut..cut + size).step_by(8);
        before.is_multiple_of(size)
            && words().any(is_code)
            && words().all(|it| is_code(it) == is_code(it - size))
    };
    (8..=RECORD.min(before).min(after)).step_by(8).any(fits)
}
