//! The harnesses. Each one's file has all that is known of it.

mod criterion;
mod divan;
mod google;
mod hand_written;

pub(super) use hand_written::HandWritten;

use super::explain::Judged;
use super::hollow::Cause;
use super::inventory::Inventory;
use super::judge::Judge;
use super::markers::NamedMarker;
use super::naming::{Name, Namer};
use super::timeline::Timeline;
use super::trip::{Bookkeeping, Trip};
use crate::analysis::TimedRegion;
use crate::image::Function;

pub(super) const HARNESSES: [&dyn Harness; 4] =
    [&google::GoogleBenchmark, &criterion::Criterion, &divan::Divan, &HandWritten];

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

    /// What the user calls the benchmarks that `function` times.
    fn names(&self, _: &Namer<'_, '_>, _: &Function) -> Vec<Name> {
        Vec::new()
    }
}
