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
use crate::checks::audit::naming::{Call, Name, Namer, Registration};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Bookkeeping, Doubt, Trip};
use crate::checks::audit::{explain, hollow};
use crate::flow::NodeId;
use crate::image::Function;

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

    fn registrations(&self, namer: &Namer<'_, '_>) -> Vec<Registration> {
        let inventory = namer.inventory;
        let symbols = inventory.image.symbols_mentioning("RegisterBenchmark");
        let sites = symbols.into_iter().flat_map(|(_, address)| inventory.references.to(address));
        let initialisers = inventory.functions_at(sites.collect());
        initialisers.iter().flat_map(|it| namer.registered_in(it)).collect()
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
        // A helper that asks `KeepRunning` returns with the timer on, to its caller's loop.
        let (timeline, graph) = (whole.timeline, whole.timeline.graph());
        let mut calls = timeline.working_calls(graph.ids());
        let returns = |&&id: &&NodeId| matches!(graph.nodes[id].step, Step::Exit);
        if let Some(&exit) = region.dead_ends.iter().find(returns)
            && calls.all(|id| graph.nodes[id].successors.is_empty())
        {
            return Some(explain::unclear(whole, Doubt::Obstacle, exit));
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

/// How many constructors deep a benchmark's name and table of methods are looked for.
const DEEPEST_CONSTRUCTOR: usize = 3;

fn registers(call: &Call) -> bool {
    call.name.contains("RegisterBenchmark")
}

/// What a benchmark's object is made from.
#[derive(Default)]
struct Parts {
    name: Option<String>,
    /// Its function, or its table of methods.
    entries: Vec<u64>,
}

impl Namer<'_, '_> {
    /// Each benchmark is made, then registered, and may then be renamed.
    fn registered_in(&self, initialiser: &Function) -> Vec<Registration> {
        let found = self.inventory.calls.get(self.program, initialiser);
        let since_registration = |call| {
            let mut calls = Vec::from_iter(
                found.leading_to(call).take_while(|it| std::ptr::eq(*it, call) || !registers(it)),
            );
            calls.reverse();
            calls
        };
        let mut registrations: Vec<Registration> = Vec::new();
        for call in &found.calls {
            if registers(call) {
                let (mut parts, calls) = (Parts::default(), since_registration(call));
                // The settings of the benchmark before are no part of this one.
                let own = calls.iter().rposition(|it| is_setting(it)).map_or(0, |last| last + 1);
                self.gather(&calls[own..], 0, &mut parts);
                let name = parts.name.filter(|_| !parts.entries.is_empty());
                registrations.extend(name.map(|text| Registration {
                    name: Name::new(text, call.code.start),
                    entries: parts.entries,
                }));
            } else if call.name.ends_with("Benchmark::Name") {
                let before =
                    found.leading_to(call).find(|it| registers(it)).map(|it| it.code.start);
                let text = since_registration(call).iter().rev().find_map(|it| self.text_given(it));
                if let Some((renamed, text)) =
                    registrations.iter_mut().rfind(|it| Some(it.name.site) == before).zip(text)
                    && !since_registration(call)
                        .iter()
                        .any(|it| it.name.ends_with("Benchmark::Benchmark"))
                {
                    renamed.name.text = text;
                }
            }
        }
        registrations
    }

    fn gather(&self, calls: &[&Call], depth: usize, parts: &mut Parts) {
        let image = self.program.image;
        let is_entry = |&address: &u64| {
            let first_method =
                || image.pointer_at(address).filter(|_| image.code_at(address).is_none());
            self.inventory.is_function(address)
                || first_method()
                    .is_some_and(|it| self.inventory.is_function(it) || image.is_import(it))
        };
        for call in calls {
            let passed = call.constants.iter().take(2).flatten().filter(|_| registers(call));
            parts.entries.extend(call.stored.iter().chain(passed).copied().filter(is_entry));
            parts.name = self.text_given(call).or(parts.name.take());
            let may_construct = depth < DEEPEST_CONSTRUCTOR
                && !call.name.contains("basic_string")
                && !call.name.contains("::~")
                && !call.name.ends_with("Benchmark::Benchmark")
                && !call.name.contains("RegisterBenchmarkInternal")
                && !call.name.contains("InitializeStreams");
            if let Some(callee) =
                call.callee.filter(|_| may_construct).and_then(|it| image.function_containing(it))
                && callee.range.end - callee.range.start <= LARGEST_MARKER
            {
                let inner = self.inventory.calls.get(self.program, &callee);
                let name = parts.name.take();
                self.gather(&Vec::from_iter(&inner.calls), depth + 1, parts);
                parts.entries.extend(inner.stored.iter().map(|it| it.constant).filter(is_entry));
                // A callee that is given the name has only others, for its errors.
                let is_librarys =
                    ["benchmark::", "make_unique"].iter().any(|it| call.name.contains(it));
                if name.is_some() && (parts.name.is_none() || is_librarys) {
                    parts.name = name;
                }
            }
        }
    }

    /// With no symbols, the name is the text that was made last before the function was stored.
    fn google_names(&self, function: &Function) -> Vec<Name> {
        let is_stripped = self.program.image.symbols_mentioning("RegisterBenchmark").is_empty();
        self.climb(function, |site, target| {
            let stores = |it: Function| {
                self.inventory
                    .calls
                    .get(self.program, &it)
                    .stored
                    .iter()
                    .any(|it| it.constant == target)
            };
            let is_initialiser =
                is_stripped && self.program.image.function_containing(site).is_some_and(stores);
            Vec::from_iter(is_initialiser.then(|| self.text_before(site, &[])).flatten())
        })
    }
}

/// Whether it is a method such as `Arg` or `Unit`, called on what was registered.
fn is_setting(call: &Call) -> bool {
    let method = call.name.rsplit_once("Benchmark::").filter(|it| it.0.contains("benchmark::"));
    method.is_some_and(|(_, method)| {
        !method.ends_with("Benchmark") && !["Name", "SetName"].contains(&method)
    })
}
