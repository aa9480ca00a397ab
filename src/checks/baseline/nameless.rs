//! Code to which no symbol and no unwind entry gives a size, as hand-written assembly is in a stripped file:
//! where its routines end, and which of it only a jump that is not read can lead to.

use std::ops::Range;

use super::routine::Routine;
use crate::flow::{Body, Code};
use crate::image::Image;
use crate::machine::FlowKind;

/// How much is read of code that is in no function.
const STRAY_BYTES: u64 = 1024;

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

    /// The starts of the code that is not `covered`, each with the nearest jump of its run
    /// that is not read. Both lists are sorted.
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
            for function in run.iter().filter(|_| !jumps.is_empty()) {
                let starts = [function.start]
                    .into_iter()
                    .chain(within(&self.cuts, function).iter().copied());
                for routine in starts.filter_map(|start| Routine::read(code, self, start, false)) {
                    for start in routine.unexplained_code(&is_covered) {
                        let nearest = jumps.partition_point(|&it| it <= start).saturating_sub(1);
                        hidden.push((jumps[nearest], start));
                    }
                }
            }
        }
        hidden
    }
}

/// Those of the `sorted` addresses that are in `range`, past its start.
fn within<'a>(sorted: &'a [u64], range: &Range<u64>) -> &'a [u64] {
    let later = &sorted[sorted.partition_point(|&it| it <= range.start)..];
    &later[..later.partition_point(|&it| it < range.end)]
}
