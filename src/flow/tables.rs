//! Reads the targets of jump tables. The quick reading and a proof's values each find a [`Recipe`].

use std::ops::Range;

use super::Body;
use crate::image::Image;
use crate::machine::ir::sign_extend;
use crate::machine::{FlowKind, Kind};

const MAX_ENTRIES: u64 = 1 << 16;

/// How an entry becomes a target: `base + (entry << shift)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Recipe {
    pub table: u64,
    pub base: u64,
    pub unit: u8,
    pub shift: u8,
    pub signed: bool,
}

impl Recipe {
    /// What each entry leads to, for as long as the memory is constant.
    pub fn targets(self, image: &Image<'_>) -> impl Iterator<Item = u64> + Clone {
        (0..).map_while(move |number: u64| {
            let address = self.table.checked_add(number * u64::from(self.unit))?;
            let entry = image.constant_at(address, self.unit)?;
            let entry = if self.signed { sign_extend(entry, self.unit) as u64 } else { entry };
            Some(self.base.wrapping_add(entry << self.shift))
        })
    }

    /// Where so many entries are.
    pub fn range(self, entries: usize) -> Range<u64> {
        self.table..self.table.saturating_add(entries as u64 * u64::from(self.unit))
    }
}

/// A jump through a table.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dispatch {
    pub jump: u32,
    pub recipe: Recipe,
    /// How many entries the comparison before it allows.
    pub bound: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Table {
    pub jump: u32,
    /// Where its entries are, and their size.
    pub range: Range<u64>,
    pub unit: u8,
    pub targets: Vec<u64>,
    /// Whether its length is a guess, which misses any case from the first that is in a cold part.
    pub is_guessed: bool,
}

impl Table {
    /// For a jump whose targets are known, but not from the entries of one table.
    pub fn of(jump: u32, targets: Vec<u64>) -> Table {
        Table { jump, range: 0..0, unit: 0, targets, is_guessed: false }
    }
}

pub(super) fn read(image: &Image<'_>, body: &Body, jumps: &[Dispatch]) -> Vec<Table> {
    let mut starts: Vec<u64> = jumps.iter().map(|jump| jump.recipe.table).collect();
    starts.sort_unstable();
    let read_one = |dispatch: &Dispatch| {
        let Recipe { table, unit, .. } = dispatch.recipe;
        let next = starts.get(starts.partition_point(|&start| start <= table));
        let room = next.map_or(MAX_ENTRIES, |next| (next - table) / u64::from(unit));
        let entries = dispatch.recipe.targets(image).take(room.min(MAX_ENTRIES) as usize);
        let bounded = dispatch.bound.and_then(|bound| within(image, body, entries.clone(), bound));
        let is_guessed = bounded.is_none();
        let targets = bounded.unwrap_or_else(|| guess(body, entries));
        let (jump, range) = (dispatch.jump, dispatch.recipe.range(targets.len()));
        (!targets.is_empty()).then_some(Table { jump, range, unit, targets, is_guessed })
    };
    jumps.iter().filter(|jump| body.table_at(jump.jump).is_none()).filter_map(read_one).collect()
}

/// The first `bound` entries, if they make sense.
fn within(
    image: &Image<'_>,
    body: &Body,
    entries: impl Iterator<Item = u64>,
    bound: u64,
) -> Option<Vec<u64>> {
    let targets: Vec<u64> = entries.take(bound as usize).collect();
    let is_code = |&target: &u64| image.code_at(target).is_some();
    let is_inside = |&target: &u64| body.index_of(target).is_some();
    (bound > 1 && targets.iter().all(is_code) && targets.iter().any(is_inside)).then_some(targets)
}

/// With no bound, a table ends where its entries stop making sense.
fn guess(body: &Body, entries: impl Iterator<Item = u64>) -> Vec<u64> {
    let start_of = |target: u64| {
        body.index_of(target).map(|at| at as usize).filter(|&at| body.items[at].address == target)
    };
    let mut found: Vec<usize> = entries.map_while(start_of).collect();
    while found.last().is_some_and(|&at| !starts_block(body, at)) {
        found.pop();
    }
    found.into_iter().map(|at| body.items[at].address).collect()
}

fn starts_block(body: &Body, index: usize) -> bool {
    let before = body.items[..index].last();
    body.items[index].is_labelled
        || before.is_some_and(|item| {
            !item.continues || item.kind == Kind::Padding || item.flow == FlowKind::Call
        })
}
