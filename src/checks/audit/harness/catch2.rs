//! Catch2's `BENCHMARK`, in versions 2 and 3.

use memchr::memmem;

use super::{Harness, Profile};
use crate::analysis::TimedRegion;
use crate::analysis::cfg::Step;
use crate::analysis::values::Term;
use crate::checks::audit::explain;
use crate::checks::audit::explain::Judged;
use crate::checks::audit::hollow;
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::naming::{Name, Namer, outline};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Activity, Doubt, Trip};
use crate::flow::NodeId;
use crate::image::Function;

/// Each benchmark has its own instance of this class, whose first method runs it.
const MODEL: &str = "N5Catch9Benchmark6Detail17BenchmarkFunction5modelI";
/// The instance that stands in until the user's is assigned.
const PLACEHOLDER: &str = "10do_nothing";
/// Where `start` and `finish` are, in the chronometer's table of methods.
const START: i64 = 0;
const FINISH: i64 = 8;

pub(super) struct Catch2;

impl Harness for Catch2 {
    fn profile(&self) -> Profile {
        Profile {
            is_sure_of_candidates: true,
            runs_tests: true,
            ..Profile::named("catch2", "Catch2")
        }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        Some((&MODEL[1..], MODEL))
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        let (image, references) = (inventory.image, &inventory.references);
        let symbols = image.symbols_mentioning(MODEL).into_iter();
        let own =
            symbols.filter(|(name, _)| name.starts_with("_ZTV") && !name.contains(PLACEHOLDER));
        let mut tables = Vec::from_iter(own.map(|(_, address)| address + 16));
        // A stripped file still has the name of each class, to which its table leads.
        for (_, start, bytes) in image.data_sections() {
            for at in memmem::find_iter(bytes, MODEL) {
                let name = bytes[at..].split(|&byte| byte == 0).next().unwrap_or_default();
                // gcc marks the name of a local class with a star.
                let first = start + (at - usize::from(bytes[..at].ends_with(b"*"))) as u64;
                let classes = references
                    .to(first)
                    .filter(|_| memmem::find(name, PLACEHOLDER.as_bytes()).is_none());
                tables.extend(
                    classes
                        .flat_map(|field| references.to(field.wrapping_sub(8)))
                        .map(|slot| slot + 8),
                );
            }
        }
        tables
            .into_iter()
            .filter_map(|table| image.function_containing(image.pointer_at(table)?))
            .collect()
    }

    /// gcc guesses the chronometer's class, and reads the clock itself where the guess holds.
    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        let outside =
            || timeline.graph().ids().filter(|&id| timeline.analysis.loops.innermost[id].is_none());
        let starts =
            Vec::from_iter(outside().filter(|&id| timeline.method_called(id) == Some(START)));
        let is_stop = |&id: &NodeId| {
            timeline.method_called(id) == Some(FINISH) || timeline.clocks[id].is_some()
        };
        let stops = Vec::from_iter(outside().filter(is_stop));
        starts.iter().filter_map(|&start| timeline.region(start, &starts, &stops)).collect()
    }

    fn judge_without_loop(
        &self,
        judge: &Judge<'_>,
        whole: Trip<'_>,
        region: &TimedRegion,
    ) -> Option<Judged> {
        let fills = whole.timeline.working_calls(region.outside_loops()).next();
        Some(match fills.map(|_| whole.activity()) {
            Some(Activity::Work(node)) => explain::unclear(whole, Doubt::Outside, node),
            _ => hollow::without_loop(judge, whole, region),
        })
    }

    fn callees_to_open(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Function> {
        let values = &timeline.analysis.values;
        let meter = values.terms.entry(judge.program.abi.arguments[1]);
        let may_measure = |&id: &NodeId| {
            let Step::Call(callee) = &timeline.graph().nodes[id].step else { return false };
            let is_given = values.traces[id]
                .call
                .iter()
                .any(|call| call.arguments.iter().take(3).any(|&it| it == meter));
            callee.names.first().map_or(is_given, |name| {
                name.contains("Chronometer") && !outline(name).contains("ChronometerModel")
            })
        };
        let calls = timeline.graph().ids().filter(|_| regions.is_empty()).filter(may_measure);
        calls.filter_map(|id| judge.local_callee(timeline, id)).collect()
    }

    fn advice(&self, cause: Cause, _: bool) -> &'static str {
        match cause {
            Cause::Deleted => {
                "return the result from the benchmark's body: `BENCHMARK(\"f\") { return f(x); };`"
            }
            _ => {
                "take the input from something that the compiler cannot see through, such as a \
                  `volatile` or the run's index: `meter.measure([&](int i) { return f(inputs[i]); })`"
            }
        }
    }

    fn names(&self, namer: &Namer<'_, '_>, function: &Function) -> Vec<Name> {
        namer.climb(function, |site, _| {
            Vec::from_iter(namer.text_before(site, &["Benchmark::run", "Benchmark::operator="]))
        })
    }
}

impl Timeline<'_> {
    /// For a virtual call, where its method is in the object's table.
    fn method_called(&self, id: NodeId) -> Option<i64> {
        let values = &self.analysis.values;
        let (terms, trace) = (&values.terms, &values.traces[id]);
        let loaded_from = |value| match terms.term(value) {
            Term::Loaded { address, .. } => Some(terms.locate(address)),
            _ => None,
        };
        let method = |target| {
            let slot = loaded_from(target)?;
            (loaded_from(slot.base)?.offset == 0).then_some(slot.offset)
        };
        let target = trace.target.filter(|_| trace.call.is_some())?;
        // Several paths may each load the method, and share its call.
        let Some(inputs) = values.join_inputs(target) else { return method(target) };
        let first = method(inputs.first()?.1)?;
        inputs.iter().all(|input| method(input.1) == Some(first)).then_some(first)
    }
}
