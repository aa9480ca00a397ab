//! Code to which no symbol and no unwind entry gives a size, as hand-written assembly is in a stripped file:
//! where its routines end, and which of it only a jump that is not read can lead to.

use std::ops::Range;

use super::routine::{Reference, Routine};
use crate::base::order::distinct;
use crate::flow::{Body, Code, Recipe};
use crate::image::Image;
use crate::machine::FlowKind;

/// How much is read of code that is in no function.
const STRAY_BYTES: u64 = 1024;
/// How much is read of a table with no bound, and how far into it the first case may be.
const MOST_ENTRIES: usize = 64;
const UNUSED_ENTRIES: usize = 8;

#[derive(Default)]
pub(super) struct Nameless {
    /// Its functions as the image tells them, in runs with no other code between.
    runs: Vec<Vec<Range<u64>>>,
    /// Where other code or data points into one, which starts a routine of its own. Sorted.
    cuts: Vec<u64>,
}

impl Nameless {
    /// With the starts of all other functions.
    pub fn of(image: &Image<'_>) -> (Nameless, Vec<u64>) {
        let (mut runs, mut declared) = (vec![Vec::new()], Vec::new());
        for range in image.function_ranges() {
            let last = runs.len() - 1;
            if image.sized_range(range.start).is_none() {
                runs[last].push(range);
            } else {
                declared.push(range.start);
                runs.extend((!runs[last].is_empty()).then(Vec::new));
            }
        }
        (Nameless { runs, cuts: Vec::new() }, declared)
    }

    /// Has a routine start at each of the `targets` that is between two of its instructions.
    pub fn cut(&mut self, image: &Image<'_>, mut targets: Vec<u64>) {
        targets.sort_unstable();
        targets.dedup();
        for range in self.runs.iter().flatten() {
            let inside = within(&targets, range);
            if inside.is_empty() {
                continue;
            }
            let body = Body::read(image, std::slice::from_ref(range));
            let mut follows_call = false;
            for item in &body.items {
                // A call that ends a routine is taken not to come back.
                if !follows_call && inside.binary_search(&item.address).is_ok() {
                    self.cuts.push(item.address);
                }
                follows_call = item.flow == FlowKind::Call || follows_call && item.is_padding();
            }
        }
    }

    /// The code that is read for a routine that starts at `entry`.
    pub fn range_of(&self, code: &Code<'_>, entry: u64) -> Option<Range<u64>> {
        let image = code.image;
        let Some(Range { start, end }) = image.function_range(entry) else {
            let limit = entry + STRAY_BYTES.min(image.code_at(entry)?.len() as u64);
            let mut starts = code.sweep(entry..limit, &[]).flatten().map(|it| it.address);
            return Some(
                entry..starts.find(|&it| image.function_range(it).is_some()).unwrap_or(limit),
            );
        };
        let (before, after) = self.cuts.split_at(self.cuts.partition_point(|&it| it <= entry));
        let start = before.last().map_or(start, |&it| it.max(start));
        Some(start..after.first().map_or(end, |&it| it.min(end)))
    }

    /// The starts of the code that is not `covered` or that a table leads to, each with every jump of its run that is not read
    /// and may lead there. Both lists are sorted.
    pub fn hidden(
        &self,
        code: &Code<'_>,
        jumps: &[u64],
        covered: &[Range<u64>],
    ) -> Vec<(u64, u64)> {
        let is_covered = |address: u64| {
            covered[..covered.partition_point(|it| it.start <= address)]
                .last()
                .is_some_and(|it| address < it.end)
        };
        let mut hidden = Vec::new();
        for run in self.runs.iter().filter(|run| !run.is_empty()) {
            let jumps = within(jumps, &(run[0].start.saturating_sub(1)..run[run.len() - 1].end));
            let (mut unexplained, mut labels, mut tables) =
                (Vec::new(), Vec::new(), Tables::default());
            for function in run.iter().filter(|_| !jumps.is_empty()) {
                let starts = [function.start]
                    .into_iter()
                    .chain(within(&self.cuts, function).iter().copied());
                for routine in starts.filter_map(|start| Routine::read(code, self, start, false)) {
                    unexplained.extend(routine.unexplained_code(&is_covered));
                    let blocks = routine.blocks.iter().filter(|it| !it.items.is_empty());
                    labels.extend(blocks.map(|it| routine.body.items[it.items.start].address));
                    tables.add(code, &routine, jumps);
                }
            }
            let Tables { mut cases, indexed } = tables;
            cases.sort_unstable();
            labels.sort_unstable();
            // A table may also lead to code that some other way explains.
            for (jump, recipe) in indexed {
                let is_label = |it: &u64| labels.binary_search(it).is_ok();
                let targets = Vec::from_iter(recipe.targets(code.image).take(MOST_ENTRIES));
                let first = targets.iter().take(UNUSED_ENTRIES).position(is_label);
                let used = targets[first.unwrap_or(0)..].iter().copied().take_while(is_label);
                let own = self.range_of(code, jump).unwrap_or_default();
                hidden.extend(used.filter(|it| !own.contains(it)).map(|it| (jump, it)));
            }
            for start in unexplained {
                let later = cases[cases.partition_point(|it| it.0 < start)..].iter();
                let own = Vec::from_iter(later.take_while(|it| it.0 == start).map(|it| it.1));
                let nearest = jumps[jumps.partition_point(|&it| it <= start).saturating_sub(1)];
                let possible = if own.is_empty() { jumps } else { &own };
                hidden.extend(possible.iter().chain([&nearest]).map(|&it| (it, start)));
            }
        }
        hidden
    }
}

/// What is known of the tables of jumps that are not read.
#[derive(Default)]
struct Tables {
    /// Wherever one could lead, each with its jump.
    cases: Vec<(u64, u64)>,
    /// Each jump, with a table that its routine is seen to index.
    indexed: Vec<(u64, Recipe)>,
}

impl Tables {
    /// Adds those of the `jumps` that are in `routine`. Such a table is at an offset from an address
    /// that the routine takes, and its entries count from that address.
    fn add(&mut self, code: &Code<'_>, routine: &Routine, jumps: &[u64]) {
        let items = &routine.body.items;
        let mut own = Vec::from_iter(items.iter().map(|it| it.address));
        own.retain(|it| jumps.binary_search(it).is_ok());
        let recipe = |base: u64, (offset, unit): (i32, u8), signed| Recipe {
            table: base.wrapping_add_signed(offset.into()),
            base,
            unit,
            shift: 0,
            signed,
        };
        let (mut taken, mut shapes, mut held) = (Vec::new(), Vec::new(), [None; 32]);
        for (index, item) in items.iter().enumerate().filter(|_| !own.is_empty()) {
            let meaning = item.meaning();
            if let Some(memory) = meaning.memory.filter(|it| it.index.is_some() && it.size <= 4) {
                let shape = (memory.offset, memory.size.max(1));
                shapes.push(shape);
                if let Some(base) = memory.base.and_then(|it| held[usize::from(it)]) {
                    for &jump in &own {
                        self.indexed
                            .extend([false, true].map(|it| (jump, recipe(base, shape, it))));
                    }
                }
            }
            let mut address = None;
            for reference in routine.references(code, index) {
                address = if let Reference::Address(to) = reference { Some(to) } else { address };
            }
            taken.extend(address);
            for register in (0..32).filter(|it| meaning.writes >> it & 1 == 1) {
                held[register] = address;
            }
            // A label whose address it takes is of use only once it has run.
            if let Some(label) = item.local_target.filter(|_| item.flow == FlowKind::Next) {
                self.cases.extend(own.iter().map(|&jump| (items[label as usize].address, jump)));
            }
        }
        let taken = distinct(taken);
        for shape in distinct(shapes) {
            for recipe in
                taken.iter().flat_map(|&base| [false, true].map(|it| recipe(base, shape, it)))
            {
                for target in recipe.targets(code.image).take(MOST_ENTRIES) {
                    if code.image.code_at(target).is_some() {
                        self.cases.extend(own.iter().map(|&jump| (target, jump)));
                    }
                }
            }
        }
    }
}

/// Those of the `sorted` addresses that are in `range`, past its start.
fn within<'a>(sorted: &'a [u64], range: &Range<u64>) -> &'a [u64] {
    let later = &sorted[sorted.partition_point(|&it| it <= range.start)..];
    &later[..later.partition_point(|&it| it < range.end)]
}
