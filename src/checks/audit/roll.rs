//! The roll call: ties each registered benchmark to the function that holds its timed loop.

use rustc_hash::{FxHashMap, FxHashSet};

use super::explain::{self, Judged};
use super::harness::Harness;
use super::naming::{LARGEST_OBJECT, Name, Namer, Registration};
use crate::image::Function;

/// A function with timed code, and what is known of it so far.
pub(super) struct Timer {
    pub harness: &'static dyn Harness,
    pub function: Function,
    pub judged: Vec<Judged>,
    pub registered: Vec<Name>,
}

/// Whether every registration led to a timer.
#[derive(PartialEq, Eq)]
pub(super) enum Attendance {
    Full,
    Partial,
}

/// What a program registers with one harness.
pub(super) struct Roll<'a> {
    namer: &'a Namer<'a, 'a>,
    harness: &'static dyn Harness,
    registrations: Vec<Registration>,
}

impl<'a> Roll<'a> {
    pub fn read(namer: &'a Namer<'a, 'a>, harness: &'static dyn Harness) -> Roll<'a> {
        Roll { namer, harness, registrations: harness.registrations(namer) }
    }

    /// The methods of each entry that is a table, since neighbouring tables may be reached from one
    /// address. Otherwise where its object starts.
    fn objects(&self, registration: &Registration) -> Vec<u64> {
        let inventory = self.namer.inventory;
        let is_method = |&it: &u64| inventory.is_function(it) || inventory.image.is_import(it);
        let objects = |&entry: &u64| {
            let slots = (entry..entry.saturating_add(LARGEST_OBJECT)).step_by(8);
            let holder =
                |at| (inventory.image.symbol_start(at), inventory.references.object_holding(at));
            let is_table = inventory.image.code_at(entry).is_none();
            let slots = slots.take_while(|&slot| is_table && holder(slot) == holder(entry));
            let held = slots.map_while(|slot| inventory.image.pointer_at(slot).filter(is_method));
            match Vec::from_iter(held) {
                methods if !methods.is_empty() => methods,
                _ => Vec::from_iter(inventory.references.object_holding(entry)),
            }
        };
        registration.entries.iter().flat_map(objects).collect()
    }

    /// The functions that may time a benchmark. A runner's own, which are large, are left out.
    pub fn candidates(&self) -> Vec<Function> {
        let mut functions = self.namer.inventory.candidates(self.harness);
        if self.harness.profile().lists_all_benchmarks {
            let entries =
                FxHashSet::from_iter(self.registrations.iter().flat_map(|it| self.objects(it)));
            functions.retain(|function| {
                self.namer.ancestors(function, |_, _| true).keys().any(|it| entries.contains(it))
            });
        }
        functions
    }

    /// Gives each registration to the nearest timers that it leads to. One that leads to none gets a
    /// timer that says so.
    pub fn call(&self, timers: &mut Vec<Timer>) -> Attendance {
        let mut attendance = Attendance::Full;
        let Roll { namer, harness, ref registrations } = *self;
        let mut leads: FxHashMap<u64, Vec<(usize, usize)>> = FxHashMap::default();
        for (index, timer) in timers.iter().enumerate().filter(|_| !registrations.is_empty()) {
            for (ancestor, distance) in namer.ancestors(&timer.function, |_, _| true) {
                leads.entry(ancestor).or_default().push((distance, index));
            }
        }
        for registration in registrations {
            let objects = self.objects(registration).into_iter();
            let reached = Vec::from_iter(objects.filter_map(|it| leads.get(&it)).flatten());
            let Some(nearest) = reached.iter().map(|it| it.0).min() else {
                attendance = Attendance::Partial;
                let image = namer.program.image;
                let own = |&entry: &u64| {
                    image
                        .function_containing(entry)
                        .or_else(|| image.function_containing(image.pointer_at(entry)?))
                };
                timers.extend(registration.entries.iter().rev().find_map(own).map(|function| {
                    Timer {
                        harness,
                        judged: vec![explain::never_timed(&function)],
                        function,
                        registered: vec![registration.name.clone()],
                    }
                }));
                continue;
            };
            for &(_, index) in reached.into_iter().filter(|it| it.0 == nearest) {
                timers[index].registered.push(registration.name.clone());
            }
        }
        timers.retain(|timer| {
            !timer.registered.is_empty() || !harness.profile().lists_all_benchmarks
        });
        attendance
    }
}
