//! The roll call: ties each registered benchmark to the function that holds its timed loop.

use rustc_hash::FxHashMap;

use super::explain::{self, Judged};
use super::harness::Harness;
use super::naming::{Name, Namer};
use crate::image::Function;

/// A function with timed code, and what is known of it so far.
pub(super) struct Timer {
    pub harness: &'static dyn Harness,
    pub function: Function,
    pub judged: Vec<Judged>,
    pub registered: Vec<Name>,
}

/// Gives each registration to the nearest timers that it leads to. One that leads to none gets a
/// timer that says so.
pub(super) fn call(
    namer: &Namer<'_, '_>,
    harness: &'static dyn Harness,
    mut timers: Vec<Timer>,
) -> Vec<Timer> {
    let registrations = harness.registrations(namer);
    let mut leads: FxHashMap<u64, Vec<(usize, usize)>> = FxHashMap::default();
    for (index, timer) in timers.iter().enumerate().filter(|_| !registrations.is_empty()) {
        for (ancestor, distance) in namer.ancestors(&timer.function, |_, _| true) {
            leads.entry(ancestor).or_default().push((distance, index));
        }
    }
    for registration in registrations {
        // Code may refer to a table by its start, and store a pointer into it.
        let objects = registration
            .entries
            .iter()
            .filter_map(|&it| namer.inventory.references.object_holding(it));
        let reached = Vec::from_iter(objects.filter_map(|it| leads.get(&it)).flatten());
        let Some(nearest) = reached.iter().map(|it| it.0).min() else {
            let image = namer.program.image;
            let own = |&entry: &u64| {
                image
                    .function_containing(entry)
                    .or_else(|| image.function_containing(image.pointer_at(entry)?))
            };
            timers.extend(registration.entries.iter().rev().find_map(own).map(|function| Timer {
                harness,
                judged: vec![explain::never_timed(&function)],
                function,
                registered: vec![registration.name],
            }));
            continue;
        };
        for &(_, index) in reached.into_iter().filter(|it| it.0 == nearest) {
            timers[index].registered.push(registration.name.clone());
        }
    }
    timers.retain(|timer| !timer.registered.is_empty() || !harness.profile().lists_all_benchmarks);
    timers
}
