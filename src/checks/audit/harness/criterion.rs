//! criterion.

use super::{Harness, Profile, RUST_ADVICE};
use crate::analysis::{Program, TimedRegion};
use crate::base::verdict::Verdict;
use crate::checks::audit::explain::Judged;
use crate::checks::audit::fields::{Field, fields_written};
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::markers::{Marker, NamedMarker};
use crate::checks::audit::naming::{Call, Name, Namer, Registration, outline};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Batches, Bookkeeping};
use crate::image::Function;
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

    fn registrations(&self, namer: &Namer<'_, '_>) -> Vec<Registration> {
        let (image, references) = (namer.program.image, &namer.inventory.references);
        let symbols =
            ["14bench_function", "16bench_with_input"].map(|it| image.symbols_mentioning(it));
        let is_method = |path: &str| {
            is_plumbing(path)
                && (path.ends_with("bench_function") || path.ends_with("bench_with_input"))
        };
        let copies =
            symbols.into_iter().flatten().filter(|(symbol, _)| is_method(&outline(symbol)));
        let registrations = |(_, copy)| {
            let names = references.to(copy).flat_map(move |site| namer.registered_at(site, copy));
            names.map(move |name| Registration { name, entries: vec![copy] })
        };
        copies.flat_map(registrations).collect()
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        let mut timers = inventory.users_of(Marker::Clock);
        timers.retain(|function| match function.names.first() {
            Some(symbol) => names_timer(&outline(symbol)),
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
            Some(symbol) => outline(symbol).contains("iter_batched"),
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
            let name = callee.names.first().map(|name| outline(name));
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
        RUST_ADVICE
    }

    fn names(&self, namer: &Namer<'_, '_>, function: &Function) -> Vec<Name> {
        namer.criterion_names(function)
    }
}

/// Whether a path is in criterion, or in CodSpeed's fork of it.
fn is_criterions(path: &str) -> bool {
    path.starts_with("criterion::") || path.starts_with("codspeed_criterion_compat")
}

fn names_timer(path: &str) -> bool {
    is_criterions(path) && path.split_once("Bencher::").is_some_and(|it| it.1.contains("iter"))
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
    is_criterions(name) || ["core::", "alloc::", "alloca::"].iter().any(|own| name.starts_with(own))
}

/// Whether a function takes a benchmark, or is what is left of one that does after inlining.
fn registers(name: &str) -> bool {
    is_plumbing(name)
        && ["::bench_", "::run_bench", "::common"].iter().any(|part| name.contains(part))
}

fn opens_group(call: &Call) -> bool {
    call.name.ends_with("::benchmark_group")
}

impl Namer<'_, '_> {
    /// The user's code passes the name to its own copy of `bench_function`, which
    /// leads through a table of methods to the copy of `iter`.
    fn criterion_names(&self, function: &Function) -> Vec<Name> {
        self.climb(function, |site, target| self.registered_at(site, target))
    }

    fn registered_at(&self, site: u64, target: u64) -> Vec<Name> {
        let image = self.program.image;
        let Some(caller) = image.function_containing(site) else { return Vec::new() };
        let caller_name = caller.names.first().map(|symbol| outline(symbol));
        let callee_name = image.names_at(target).first().map(|symbol| outline(symbol));
        let is_table = image.code_at(target).is_none();
        // With LTO the user's function may hold all of criterion's, and call the routine itself.
        let is_registration =
            is_table || callee_name.is_none_or(|name| registers(&name) || name.contains("Routine"));
        if !is_registration || caller_name.as_deref().is_some_and(is_plumbing) {
            return Vec::new();
        }
        let found = self.inventory.calls.get(self.program, &caller);
        let calls = &found.up_to(site)[..];
        let own = found.at(site);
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
        let name = |id: Option<String>, site: u64, caller: &Function| {
            let text = match (group.clone(), id) {
                (Some(group), Some(id)) if group != id => format!("{group}/{id}"),
                (group, id) => id.or(group).or(caller_name.clone())?,
            };
            Some(Name { location: self.users_line(site, caller), ..Name::new(text, site) })
        };
        // A helper that makes no text of its own is given the name by each of its callers.
        let is_helper = id.is_none()
            && own.is_some()
            && caller_name.is_some()
            && !calls.iter().any(|call| call.name.contains("format_inner"));
        let given = |site: u64| {
            let user = image.function_containing(site)?;
            let found = self.inventory.calls.get(self.program, &user);
            name(Some(self.string_passed(found.at(site)?)?), site, &user)
        };
        let users = self.inventory.references.to(caller.range.start).filter(|_| is_helper);
        let names = users.map(given).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
        names.unwrap_or_else(|| Vec::from_iter(name(id, site, &caller)))
    }

    /// The text that the last of `calls` was prepared with, since the benchmark before it.
    fn id_built_in(&self, calls: &[&Call]) -> Option<String> {
        let (last, earlier) = calls.split_last()?;
        let since =
            earlier.iter().rev().take_while(|call| !registers(&call.name) && !opens_group(call));
        let prepared = Vec::from_iter([last].into_iter().chain(since));
        let function = prepared.iter().find_map(|call| {
            let takes_text = call.name.contains("BenchmarkId") || call.name == "memcpy";
            let passed = self.string_passed(call).filter(|_| takes_text);
            passed.or_else(|| Some(call.spelled.iter().find(|s| s.is_allocated)?.text.clone()))
        });
        // The parameter is formatted last, and a function's name may be formatted before it.
        let mut formatted = prepared
            .iter()
            .filter(|call| call.name.contains("format_inner"))
            .map(|call| call.formatted.clone());
        let parameter = formatted
            .next()
            .flatten()
            .or_else(|| prepared.iter().find_map(|call| self.parameter_passed(call)));
        let function = function.or_else(|| formatted.next().flatten());
        let parts = Vec::from_iter(function.into_iter().chain(parameter));
        (!parts.is_empty()).then(|| parts.join("/"))
    }

    /// The number that an out-of-line constructor of a `BenchmarkId` is given.
    fn parameter_passed(&self, call: &Call) -> Option<String> {
        let abi = self.program.abi;
        let first = usize::from(abi.arguments.contains(&abi.indirect_result));
        let index = match call.name.rsplit_once("BenchmarkId::")?.1 {
            "new" => first + 2,
            "from_parameter" => first,
            _ => return None,
        };
        let number = call.constant(index)?;
        let text = call.constant(index + 1).and_then(|length| self.text_at(number, length));
        let is_number = index == first || self.string_passed(call).is_some();
        text.filter(|_| index != first).or_else(|| {
            (is_number && self.program.image.read_only_at(number).is_none())
                .then(|| number.to_string())
        })
    }

    fn group_opened_in(&self, calls: &[&Call]) -> Option<String> {
        let is_closing = |call: &Call| {
            let subject =
                if call.name.contains("ptr::drop_") { &call.first_type } else { &call.name };
            subject.contains("BenchmarkGroup")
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
