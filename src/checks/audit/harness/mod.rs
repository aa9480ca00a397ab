//! The harnesses. Each one's file has all that is known of it.

mod bencher;
mod catch2;
mod criterion;
mod divan;
mod google;
mod hand_written;
mod kernel;
mod libtest;
mod nanobench;

pub(super) use hand_written::HandWritten;
pub(super) use kernel::Timed;

use super::explain::Judged;
use super::hollow::Cause;
use super::inventory::Inventory;
use super::judge::Judge;
use super::markers::NamedMarker;
use super::naming::{Name, Namer, Registration};
use super::timeline::Timeline;
use super::trip::{Bookkeeping, Trip};
use crate::analysis::TimedRegion;
use crate::image::Function;

pub(super) const HARNESSES: [&dyn Harness; 7] = [
    &google::GoogleBenchmark,
    &criterion::Criterion,
    &divan::Divan,
    &libtest::Libtest,
    &bencher::Bencher,
    &catch2::Catch2,
    &nanobench::Nanobench,
];

/// The plain facts about a harness.
pub(super) struct Profile {
    /// Its name in JSON, and in a sentence.
    pub id: &'static str,
    pub title: &'static str,
    /// Whether each of its candidates is a benchmark, and so is reported even with no loop.
    pub is_sure_of_candidates: bool,
    /// Whether its loops are copies of one generic function, which share their demangled name.
    pub is_generic: bool,
    /// Whether its own counter goes down, so that one that climbs is the user's.
    pub counts_down: bool,
    /// Whether it may run a benchmark where no loop can be seen.
    pub may_hide_its_loop: bool,
    /// Whether all that is timed is the benchmark's, with no set-up of the harness among it.
    pub times_only_the_user: bool,
    /// Whether all its registrations can be read, so that a loop which none leads to is its own.
    pub lists_all_benchmarks: bool,
    /// Whether it has a copy of the timed loop for each round of samples, and sums each round up.
    pub samples_in_rounds: bool,
    /// Whether it is linked for its tests too, beside timing that is written by hand.
    pub runs_tests: bool,
}

impl Profile {
    const fn named(id: &'static str, title: &'static str) -> Profile {
        Profile {
            id,
            title,
            is_sure_of_candidates: false,
            is_generic: false,
            counts_down: false,
            may_hide_its_loop: false,
            times_only_the_user: false,
            lists_all_benchmarks: false,
            samples_in_rounds: false,
            runs_tests: false,
        }
    }
}

/// The methods are in the order in which an audit calls them.
pub(super) trait Harness: Sync {
    fn profile(&self) -> Profile;

    /// Part of a symbol, and of a message that a stripped file still has, that show it is linked.
    fn sign(&self) -> Option<(&'static str, &'static str)>;

    fn markers(&self) -> &'static [NamedMarker] {
        &[]
    }

    /// Adds those of its markers that have lost their names.
    fn find_unnamed_markers(&self, _: &mut Inventory<'_>) {}

    /// The benchmarks that the program registers, as far as they can be read.
    fn registrations(&self, _: &Namer<'_, '_>) -> Vec<Registration> {
        Vec::new()
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function>;

    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion>;

    fn bookkeeping(&self, _: &Judge<'_>, _: &Timeline<'_>, _: &TimedRegion) -> Bookkeeping {
        Bookkeeping::default()
    }

    /// The results for one candidate.
    fn judge(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Judged> {
        judge.best(judge.versions(timeline, regions).into_iter().next())
    }

    /// The result for a region with no loop, if the usual rules do not apply to it.
    fn judge_without_loop(&self, _: &Judge<'_>, _: Trip<'_>, _: &TimedRegion) -> Option<Judged> {
        None
    }

    /// The callees that may hold a marker or a loop that the candidate itself lacks.
    fn callees_to_open(&self, _: &Judge<'_>, _: &Timeline<'_>, _: &[TimedRegion]) -> Vec<Function> {
        Vec::new()
    }

    /// The remedy for a hollow loop.
    fn advice(&self, cause: Cause, is_rust: bool) -> &'static str;

    /// What the user calls the benchmarks that `function` times, beside those registered for it.
    fn names(&self, _: &Namer<'_, '_>, _: &Function) -> Vec<Name> {
        Vec::new()
    }
}

const RUST_ADVICE: &str = "hide the input inside the closure, and return the result with no \
                           semicolon: `b.iter(|| f(black_box(x)))`";
