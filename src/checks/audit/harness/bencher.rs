//! The bencher crate, and CodSpeed's fork of it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Harness, Profile, RUST_ADVICE};
use crate::analysis::TimedRegion;
use crate::base::order::Order;
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::markers::Marker;
use crate::checks::audit::naming::{Name, Namer, Registration, Stored};
use crate::checks::audit::timeline::Timeline;
use crate::image::Function;

/// How far a benchmark's name is from its function, in a `TestDescAndFn`.
const FARTHEST_FIELD: u64 = 0x28;
/// How many stores apart they are filled in, at most.
const NEARBY_STORES: usize = 8;
/// How many calls lie between a benchmark and its copy of `Bencher::iter`, at most.
const DEEPEST: usize = 4;

pub(super) struct Bencher;

impl Harness for Bencher {
    fn profile(&self) -> Profile {
        Profile {
            is_generic: true,
            lists_all_benchmarks: true,
            ..Profile::named("bencher", "bencher")
        }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        Some(("7bencher17run_tests_console", "/bencher-0.1"))
    }

    /// `benchmark_group!` makes a function that fills in a vector of names and functions.
    fn registrations(&self, namer: &Namer<'_, '_>) -> Vec<Registration> {
        let inventory = namer.inventory;
        let (mut level, mut seen) = (inventory.candidates(self), FxHashSet::default());
        let mut takers = Vec::new();
        for _ in 0..DEEPEST {
            level.retain(|function| seen.insert(function.range.start));
            let sites = level.iter().flat_map(|it| inventory.references.to(it.range.start));
            let sites = Vec::from_iter(sites);
            let takes_address = |&site: &u64| {
                let instruction = namer.program.code.instruction_at(site);
                instruction.is_ok_and(|it| !it.meaning().flow.has_destination())
            };
            takers.extend(sites.iter().copied().filter(takes_address));
            level = inventory.functions_at(sites);
        }
        let entries =
            |group: &Function| entries(namer, &inventory.calls.get(namer.program, group).stored);
        inventory.functions_at(takers).iter().flat_map(entries).collect()
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        inventory.users_of(Marker::Clock)
    }

    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        timeline.between_clocks(&timeline.marked(Marker::Clock))
    }

    fn advice(&self, _: Cause, _: bool) -> &'static str {
        RUST_ADVICE
    }
}

/// Rust chooses the order of fields, so the name is at whatever distance suits the most entries.
fn entries(namer: &Namer<'_, '_>, stored: &[Stored]) -> Vec<Registration> {
    let mut by_distance: FxHashMap<i64, Vec<Registration>> = FxHashMap::default();
    let is_function = |it: &Stored| namer.inventory.is_function(it.constant);
    for (index, function) in stored.iter().enumerate().filter(|it| is_function(it.1)) {
        let mut near = Vec::from_iter(
            index.saturating_sub(NEARBY_STORES)..stored.len().min(index + NEARBY_STORES),
        );
        near.order_by_key(|it| it.abs_diff(index));
        let word = |offset: i64| {
            let mut words = near.iter().map(|&it| &stored[it]);
            words
                .find(|it| (it.at.base, it.at.offset) == (function.at.base, offset))
                .map(|it| it.constant)
        };
        for distance in (-(FARTHEST_FIELD as i64)..=FARTHEST_FIELD as i64).step_by(8) {
            let offset = function.at.offset.wrapping_add(distance);
            let text = word(offset)
                .zip(word(offset.wrapping_add(8)))
                .and_then(|it| namer.text_at(it.0, it.1));
            let text = text
                .filter(|it| it.chars().all(|it| it.is_alphanumeric() || "_:<>, ".contains(it)));
            let entry = |text| Registration {
                name: Name::new(text, function.address),
                entries: vec![function.constant],
            };
            by_distance.entry(distance).or_default().extend(text.map(entry));
        }
    }
    let best = by_distance
        .into_iter()
        .max_by_key(|(distance, found)| (found.len(), -distance.abs(), -distance));
    best.map_or(Vec::new(), |(_, found)| found)
}
