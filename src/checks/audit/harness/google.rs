//! Google Benchmark.

use super::{Harness, Profile};
use crate::analysis::cfg::Step;
use crate::analysis::{Analysis, Program, TimedRegion};
use crate::checks::audit::explain::Judged;
use crate::checks::audit::fields::fields_written;
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::markers::{Marker, NamedMarker};
use crate::checks::audit::naming::{Call, Name, Namer};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Bookkeeping, Doubt, Trip};
use crate::checks::audit::{explain, hollow};
use crate::flow::NodeId;
use crate::image::{Function, demangle};

const MARKERS: &[NamedMarker] = &[
    ("KeepRunning", "benchmark::State::StartKeepRunning", Marker::Start),
    ("KeepRunning", "benchmark::State::FinishKeepRunning", Marker::Stop),
    ("Timing", "benchmark::State::PauseTiming", Marker::Pause),
    ("Timing", "benchmark::State::ResumeTiming", Marker::Resume),
    ("SetIterationTime", "benchmark::State::SetIterationTime", Marker::ManualTime),
];

/// Where `benchmark::State` keeps `max_iterations`. It counts down at offset 0.
const ITERATIONS_OFFSET: i64 = 0x10;
/// Where it keeps `started_` and `finished_`.
const STATE_FLAGS: [(i64, Marker, Marker); 2] =
    [(0x18, Marker::Start, Marker::Resume), (0x19, Marker::Stop, Marker::Pause)];
/// Larger functions are not searched for those.
const LARGEST_MARKER: u64 = 2048;

pub(super) struct GoogleBenchmark;

impl Harness for GoogleBenchmark {
    fn profile(&self) -> Profile {
        Profile {
            is_sure_of_candidates: true,
            counts_down: true,
            ..Profile::named("google-benchmark", "Google Benchmark")
        }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        Some(("9benchmark5State", "benchmark_list_tests"))
    }

    fn markers(&self) -> &'static [NamedMarker] {
        MARKERS
    }

    fn find_unnamed_markers(&self, inventory: &mut Inventory<'_>) {
        if inventory.markers.sites(&inventory.references, Marker::Start).is_empty() {
            inventory.find_unnamed_google_markers();
        }
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        inventory.users_of(Marker::Start)
    }

    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        let is_manual = !timeline.marked(Marker::ManualTime).is_empty();
        let manual = is_manual.then(|| timeline.between_clocks(&timeline.marked(Marker::Clock)));
        manual.filter(|regions| !regions.is_empty()).unwrap_or_else(|| timeline.between_markers())
    }

    fn bookkeeping(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        region: &TimedRegion,
    ) -> Bookkeeping {
        let values = &timeline.analysis.values;
        let start = timeline.marked(Marker::Start).into_iter().rfind(|&id| id <= region.start);
        let state = start.map(|start| {
            let passed = values.traces[start].call.as_ref().and_then(|call| call.arguments.first());
            passed.copied().unwrap_or(values.terms.entry(judge.program.abi.arguments[0]))
        });
        Bookkeeping { state, iterations_offset: ITERATIONS_OFFSET, batches: None }
    }

    fn judge_without_loop(
        &self,
        judge: &Judge<'_>,
        whole: Trip<'_>,
        region: &TimedRegion,
    ) -> Option<Judged> {
        if whole.timeline.markers[region.start] == Some(Marker::Clock) {
            return None;
        }
        // A compiler can turn the whole loop into one `memset`.
        let traces = &whole.timeline.analysis.values.traces;
        let fills =
            |&id: &NodeId| traces[id].call.as_ref().is_some_and(|call| call.buffer.is_some());
        Some(match region.outside_loops().find(fills) {
            Some(node) => explain::unclear(whole, Doubt::Outside, node),
            None => hollow::without_loop(judge, whole, region),
        })
    }

    fn callees_to_open(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Function> {
        if regions.is_empty() { judge.callees_with_markers(timeline) } else { Vec::new() }
    }

    fn advice(&self, cause: Cause, _: bool) -> &'static str {
        if cause == Cause::Deleted {
            "use the result inside the loop: `benchmark::DoNotOptimize(f(x))`; for writes, \
                 pass the buffer to `DoNotOptimize` and call `benchmark::ClobberMemory()`"
        } else {
            "keep the input in a variable, and hide it on every iteration: \
                 `benchmark::DoNotOptimize(x); benchmark::DoNotOptimize(f(x));`"
        }
    }

    fn names(&self, namer: &Namer<'_, '_>, function: &Function) -> Vec<Name> {
        namer.google_names(function)
    }
}

impl Inventory<'_> {
    /// Finds the markers of a Google Benchmark that was linked in and stripped. `StartKeepRunning`
    /// and `FinishKeepRunning` each set one flag of the state and its count of iterations, and
    /// hand the state to `ResumeTiming` or `PauseTiming`.
    fn find_unnamed_google_markers(&mut self) {
        let program = self.program;
        let is_small = |f: &&Function| f.range.end - f.range.start <= LARGEST_MARKER;
        for function in self.image.functions().iter().filter(is_small) {
            if !function.names.is_empty() || !self.may_set_state_flag(function) {
                continue;
            }
            let Some(analysis) = program.analyse_alone(function) else { continue };
            let stores = fields_written(program, &analysis);
            let sets = |offset| stores.iter().any(|s| s.offset == offset && s.is_flag());
            let is_counted = stores.iter().any(|store| (store.offset, store.size) == (0, 8));
            let is_all = |offset| stores.iter().all(|s| s.offset == 0 || s.offset == offset);
            for (offset, marker, helper) in STATE_FLAGS {
                if is_counted && sets(offset) && is_all(offset) {
                    self.markers.add(function.range.start, marker);
                    if let Some(callee) = method_called(program, &analysis) {
                        self.markers.add(callee, helper);
                    }
                }
            }
        }
    }

    /// Whether it has an access of one byte at a flag's offset.
    fn may_set_state_flag(&self, function: &Function) -> bool {
        let is_flag = |offset: i32| STATE_FLAGS.iter().any(|flag| flag.0 == i64::from(offset));
        let code = self.program.code.sweep(function.range.clone(), &[]).flatten();
        code.filter_map(|it| it.meaning().memory)
            .any(|access| access.size == 1 && is_flag(access.offset))
    }
}

/// The function to which it passes its own first argument.
fn method_called(program: &Program<'_>, analysis: &Analysis) -> Option<u64> {
    let terms = &analysis.values.terms;
    let this = terms.entry(program.abi.arguments[0]);
    analysis.graph.nodes.iter().zip(&analysis.values.traces).find_map(|(node, trace)| {
        let Step::Call(callee) = &node.step else { return None };
        (trace.call.as_ref()?.arguments.first() == Some(&this)).then_some(callee.address?)
    })
}

const TAKE_A_NAME: &[&str] = &["Benchmark::Benchmark(char", "::SetName(char", "RegisterBenchmark"];

/// Whether a function's symbol would tell the user nothing.
fn is_nameless(function: &Function) -> bool {
    function
        .names
        .first()
        .is_none_or(|symbol| ["lambda", "$_"].iter().any(|mark| demangle(symbol).contains(mark)))
}

impl Namer<'_, '_> {
    /// An initialiser gives the name, as a C string, to an object in which
    /// it also stores the function or a fixture's table of methods.
    fn google_names(&self, function: &Function) -> Vec<Name> {
        self.climb(function, |site, target| {
            let Some(initialiser) = self.program.image.function_containing(site) else {
                return Vec::new();
            };
            let found = self.inventory.calls.get(self.program, &initialiser);
            let holders = found.stored.iter().filter(|&&(constant, _)| {
                constant == target || self.is_table_of(constant, function)
            });
            let by_object = holders.filter_map(|&(_, object)| {
                let calls =
                    found.calls.iter().rev().filter(|call| call.first_argument == Some(object));
                calls.filter_map(|call| self.name_given(call, 1)).next()
            });
            let passing = found.calls.iter().filter(|call| call.constant(1) == Some(target));
            let by_argument = passing.filter_map(|call| self.name_given(call, 0));
            let mut texts: Vec<String> = by_object.chain(by_argument).collect();
            let is_initialiser =
                found.calls.iter().any(|call| call.name.contains("RegisterBenchmark"));
            if texts.is_empty() && is_initialiser && is_nameless(function) {
                texts.extend(self.string_built_in(&found.up_to(site)));
            }
            texts.into_iter().map(|text| Name { text, location: None }).collect()
        })
    }

    /// Whether `function` is among the first methods of the table at `address`.
    fn is_table_of(&self, address: u64, function: &Function) -> bool {
        const METHODS: u64 = 8;
        let image = self.program.image;
        let mut entries =
            (0..METHODS).map_while(|index| image.pointer_at(address.checked_add(8 * index)?));
        entries.any(|method| method == function.range.start)
    }

    /// Later versions take a `std::string`, which only its nearness ties to the function.
    fn string_built_in(&self, calls: &[&Call]) -> Option<String> {
        let mut since =
            calls.iter().rev().take_while(|call| !call.name.contains("RegisterBenchmark"));
        since.find_map(|call| {
            let passed = call.constant(1).filter(|_| call.name.contains("string"));
            passed
                .and_then(|address| self.c_string_at(address))
                .or_else(|| Some(call.spelled.last()?.text.clone()))
        })
    }

    fn name_given(&self, call: &Call, argument: usize) -> Option<String> {
        let takes_name = call.name.is_empty() || TAKE_A_NAME.iter().any(|f| call.name.contains(f));
        self.c_string_at(call.constant(argument).filter(|_| takes_name)?)
    }

    fn c_string_at(&self, address: u64) -> Option<String> {
        let length = memchr::memchr(0, self.program.image.read_only_at(address)?)?;
        self.text_at(address, length as u64)
    }
}
