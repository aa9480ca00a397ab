//! nanobench.

use super::{Harness, Profile};
use crate::analysis::TimedRegion;
use crate::checks::audit::explain::{self, Judged};
use crate::checks::audit::hollow;
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::markers::Marker;
use crate::checks::audit::naming::{Name, Namer, outline};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Doubt, Trip};
use crate::image::Function;

pub(super) struct Nanobench;

impl Harness for Nanobench {
    fn profile(&self) -> Profile {
        Profile::named("nanobench", "nanobench")
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        Some(("6ankerl9nanobench", "NANOBENCH_ENDLESS"))
    }

    /// Each benchmark has its own copy of `Bench::run`. The library's other timers calibrate.
    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        let mut timers = inventory.users_of(Marker::Clock);
        timers.retain(|function| {
            let name = function.names.first().map(|symbol| outline(symbol));
            name.is_none_or(|name| name.contains("Bench::run") || !name.contains("nanobench::"))
        });
        timers
    }

    /// The clock is read twice in each epoch.
    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        let mut reads = timeline.marked(Marker::Clock);
        reads.retain(|&read| timeline.analysis.loops.innermost[read].is_some());
        timeline.between_clocks(&reads)
    }

    fn judge_without_loop(
        &self,
        judge: &Judge<'_>,
        whole: Trip<'_>,
        region: &TimedRegion,
    ) -> Option<Judged> {
        Some(match whole.timeline.working_calls(region.outside_loops()).next() {
            Some(call) => explain::unclear(whole, Doubt::Outside, call),
            None => hollow::without_loop(judge, whole, region),
        })
    }

    fn advice(&self, cause: Cause, _: bool) -> &'static str {
        match cause {
            Cause::Deleted => {
                "use the result inside the lambda: `ankerl::nanobench::doNotOptimizeAway(f(x))`"
            }
            _ => {
                "make the input differ on every call, and use the result: \
                  `doNotOptimizeAway(x); doNotOptimizeAway(f(x));` with `x` captured by reference"
            }
        }
    }

    fn names(&self, namer: &Namer<'_, '_>, function: &Function) -> Vec<Name> {
        namer.climb(function, |site, _| Vec::from_iter(namer.text_before(site, &["Bench::run"])))
    }
}
