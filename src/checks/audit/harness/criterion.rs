//! criterion.

use super::{Harness, Profile};
use crate::analysis::{Program, TimedRegion};
use crate::base::verdict::Verdict;
use crate::checks::audit::explain::Judged;
use crate::checks::audit::fields::{Field, fields_written};
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::markers::{Marker, NamedMarker};
use crate::checks::audit::naming::{Call, Name, Namer};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Batches, Bookkeeping};
use crate::image::{Function, demangle};
use crate::machine::ir::{Effect, Flow};

const MARKERS: &[NamedMarker] = &[
    ("Measurement", "measurement::Measurement>::start", Marker::Start),
    ("Measurement", "measurement::Measurement>::end", Marker::Stop),
];

pub(super) struct Criterion;

impl Harness for Criterion {
    fn profile(&self) -> Profile {
        Profile {
            is_sure_of_candidates: true,
            is_generic: true,
            ..Profile::named("criterion", "criterion")
        }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        Some(("9criterion7bencher", "must call Bencher::iter"))
    }

    fn markers(&self) -> &'static [NamedMarker] {
        MARKERS
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        let mut timers = inventory.users_of(Marker::Clock);
        timers.retain(|function| match function.names.first() {
            Some(symbol) => names_timer(&demangle(symbol)),
            None => acts_as_timer(inventory.program, function),
        });
        [timers, inventory.users_of(Marker::Start)].concat()
    }

    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        if !timeline.marked(Marker::Start).is_empty() {
            return timeline.between_markers();
        }
        // The first read is criterion's own bookkeeping, and the last then has no partner.
        timeline.between_clocks(timeline.marked(Marker::Clock).get(1..).unwrap_or_default())
    }

    fn bookkeeping(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        region: &TimedRegion,
    ) -> Bookkeeping {
        let is_batched = match judge.function.names.first() {
            Some(symbol) => demangle(symbol).contains("iter_batched"),
            None => timeline.analysis.loops.innermost[region.start].is_some(),
        };
        Bookkeeping { batches: is_batched.then_some(Batches::Collected), ..Bookkeeping::default() }
    }

    fn judge(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Judged> {
        let mut versions = judge.versions(timeline, regions);
        if regions.iter().any(|region| !region.loops.is_empty()) {
            return judge.best(versions.into_iter().next());
        }
        // Not all the code that surrounds a deleted batch need be idle.
        let is_real = |one: &Judged| one.check.verdict == Verdict::Pass;
        if versions.iter().any(is_real) && versions.iter().any(Judged::is_hollow) {
            return judge.not_found("a batch of one does work, but no loop over a batch was found");
        }
        judge.best(versions.pop())
    }

    fn callees_to_open(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Function> {
        if regions.is_empty() {
            return judge.callees_with_markers(timeline);
        }
        let is_iterator = |callee: &Function| {
            let name = callee.names.first().map(|name| demangle(name));
            name.is_none_or(|name| ["fold", "extend", "for_each"].iter().any(|p| name.contains(p)))
        };
        let mut callees = Vec::new();
        for region in regions.iter().filter(|region| region.loops.is_empty()) {
            let has_batches = self.bookkeeping(judge, timeline, region).batches.is_some();
            let called = region.outside_loops().filter_map(|id| judge.local_callee(timeline, id));
            callees.extend(called.filter(|callee| !has_batches || is_iterator(callee)));
        }
        callees
    }

    fn advice(&self, _: Cause, _: bool) -> &'static str {
        "hide the input inside the closure, and return the result with no semicolon: \
                 `b.iter(|| f(black_box(x)))`"
    }

    fn names(&self, namer: &Namer<'_, '_>, function: &Function) -> Vec<Name> {
        namer.criterion_names(function)
    }
}

fn names_timer(name: &str) -> bool {
    let path = name.trim_start_matches('<');
    path.starts_with("criterion::") && path.contains("Bencher") && path.contains("::iter")
}

/// Each of `Bencher`'s timing methods first sets `self.iterated`, and only then reads a clock.
fn acts_as_timer(program: &Program<'_>, function: &Function) -> bool {
    const PROLOGUE: usize = 40;
    let code = program
        .code
        .sweep(function.range.clone(), &[])
        .flatten()
        .take(PROLOGUE)
        .filter_map(|it| it.lift());
    let is_byte_store = |effect: &Effect| matches!(effect, Effect::Store { size: 1, .. });
    let mut prologue = code.take_while(|instruction| !matches!(instruction.flow, Flow::Call(_)));
    prologue.any(|instruction| instruction.effects.iter().any(is_byte_store))
        && program.analyse_alone(function).is_some_and(|analysis| {
            let first_call =
                analysis.graph.ids().find(|&id| analysis.values.traces[id].call.is_some());
            let is_flag = |store: &Field| store.is_flag() && Some(store.node) < first_call;
            fields_written(program, &analysis).iter().any(is_flag)
        })
}

/// Those of criterion's functions that are generic over the user's closure.
fn is_plumbing(name: &str) -> bool {
    let path = name.trim_start_matches('<');
    ["criterion::", "core::", "alloc::"].iter().any(|own| path.starts_with(own))
}

/// Whether a function takes a benchmark, or is what is left of one that does after inlining.
fn registers(name: &str) -> bool {
    is_plumbing(name)
        && ["::bench_", "::run_bench", "::common"].iter().any(|part| name.contains(part))
}

fn opens_group(call: &Call) -> bool {
    call.name.contains(">::benchmark_group")
}

impl Namer<'_, '_> {
    /// The user's code passes the name to its own copy of `bench_function`, which
    /// leads through a table of methods to the copy of `iter`.
    fn criterion_names(&self, function: &Function) -> Vec<Name> {
        self.climb(function, |site, target| Vec::from_iter(self.registered_at(site, target)))
    }

    fn registered_at(&self, site: u64, target: u64) -> Option<Name> {
        let image = self.program.image;
        let caller = image.function_containing(site)?;
        let caller_name = caller.names.first().map(|symbol| demangle(symbol));
        let callee_name = image.names_at(target).first().map(|symbol| demangle(symbol));
        let is_table = image.code_at(target).is_none();
        // With LTO the user's function may hold all of criterion's, and call the routine itself.
        let is_registration =
            is_table || callee_name.is_none_or(|name| registers(&name) || name.contains("Routine"));
        if !is_registration || caller_name.as_deref().is_some_and(is_plumbing) {
            return None;
        }
        let found = self.inventory.calls.get(self.program, &caller);
        let calls = &found.up_to(site)[..];
        let own = calls.last().filter(|last| last.code.contains(&site));
        let id = own.and_then(|call| self.string_passed(call));
        let id = id.or_else(|| match (&caller_name, calls) {
            (Some(_), _) => self.id_built_in(calls),
            // With no symbols, a group of one is told by the object that both calls are given.
            (None, [.., opening, last]) if opening.first_argument == last.first_argument => {
                self.string_passed(opening).filter(|_| own.is_some())
            }
            (None, _) => None,
        });
        let is_grouped =
            own.is_none_or(|call| call.name.contains("Group") || !call.name.contains("Criterion"));
        let group = self.group_opened_in(calls).filter(|_| is_grouped);
        let text = match (group, id) {
            (Some(group), Some(id)) if group != id => format!("{group}/{id}"),
            (group, id) => id.or(group).or(caller_name)?,
        };
        Some(Name { text, location: self.users_line(site, &caller) })
    }

    /// The text that the last of `calls` was prepared with, since the benchmark before it.
    fn id_built_in(&self, calls: &[&Call]) -> Option<String> {
        let (last, earlier) = calls.split_last()?;
        let since =
            earlier.iter().rev().take_while(|call| !registers(&call.name) && !opens_group(call));
        [last].into_iter().chain(since).find_map(|call| {
            let takes_text = call.name.contains("BenchmarkId") || call.name == "memcpy";
            let passed = self.string_passed(call).filter(|_| takes_text);
            passed.or_else(|| Some(call.spelled.iter().find(|s| s.is_allocated)?.text.clone()))
        })
    }

    fn group_opened_in(&self, calls: &[&Call]) -> Option<String> {
        let is_closing = |call: &Call| {
            call.name.contains("BenchmarkGroup")
                && ["drop", "finish"].iter().any(|end| call.name.contains(end))
        };
        let mut open = calls.iter().rev().take_while(|call| !is_closing(call));
        self.string_passed(open.find(|call| opens_group(call))?)
    }

    /// The first pair of arguments that is a pointer to text, and its length.
    fn string_passed(&self, call: &Call) -> Option<String> {
        call.constants.windows(2).find_map(|pair| self.text_at(pair[0]?, pair[1]?))
    }
}
