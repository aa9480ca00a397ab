//! Two reads of a clock, in a file that uses no harness.

use rustc_hash::FxHashSet;

use super::{Harness, Profile};
use crate::analysis::TimedRegion;
use crate::analysis::cfg::Step;
use crate::checks::audit::callee::CallKind;
use crate::checks::audit::explain::{self, Judged};
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::kernels::{self, Kernel};
use crate::checks::audit::markers::Marker;
use crate::checks::audit::naming::{Name, Namer, outline};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Doubt, Trip};
use crate::flow::{Body, Digraph, NodeId, known};
use crate::image::Function;
use crate::machine::Class;

/// The language's own libraries and test runners read clocks for timeouts and for timing tests.
const RUNTIME: &[&str] = &["std::", "core::", "alloc::", "test::", "__gnu_cxx::", "__", "Catch::"];

/// Parts of the names of what a loop calls if it is waiting for a deadline, and not measuring.
const WAITS: &[&str] = &["sleep", "wait", "poll", "select", "yield", "park", "futex", "syscall"];

/// The C library's functions that compilers know to have no effect, and so hoist.
const PURE: &[&str] = &[
    "strlen", "strnlen", "strcmp", "strncmp", "strchr", "strrchr", "strstr", "memchr", "memcmp",
    "bcmp",
];

/// The C library's functions that print, and parts of the paths of those of C++ and Rust.
const PRINTERS: &[&str] = &["printf", "fprintf", "puts", "fputs", "putchar", "fputc", "fflush"];
const PRINTER_PATHS: &[&str] =
    &["ostream", "std::endl", "ctype", "stdio::_print", "stdio::_eprint"];

/// The largest callee, in bytes, that is searched for a hand-written measurement's loop.
const LARGEST_OPENED: u64 = 2048;

pub(in crate::checks::audit) struct HandWritten;

impl Harness for HandWritten {
    fn profile(&self) -> Profile {
        Profile { times_only_the_user: true, ..Profile::named("hand-written", "hand-written") }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        let mut timers = inventory.users_of(Marker::Clock);
        timers.retain(|function| !function.names.iter().any(|name| is_runtime(name)));
        let callers = timers.iter().flat_map(|timer| inventory.references.to(timer.range.start));
        let mut drivers = inventory.functions_at(callers.collect());
        drivers.retain(|function| {
            let mut code = inventory.program.code.sweep(function.range.clone(), &[]).flatten();
            !inventory.is_rust && code.any(|it| it.lift().is_some_and(|it| it.is(Class::Indirect)))
        });
        [timers, drivers, inventory.users_of(Marker::Alarm)].concat()
    }

    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        let mut regions = timeline.between_clocks(&timeline.marked(Marker::Clock));
        let is_known = |found: &TimedRegion| {
            regions.iter().any(|it| found.nodes.iter().any(|&id| it.is_timed[id]))
        };
        let open_ended = timeline.until_deadline().into_iter().chain(timeline.until_alarm());
        regions.extend(Vec::from_iter(open_ended.filter(|found| !is_known(found))));
        regions
    }

    /// One function may time several things.
    fn judge(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Judged> {
        let mut seen: FxHashSet<&[NodeId]> = FxHashSet::default();
        let mut judged = Vec::from_iter(between_laps(judge, timeline));
        for region in regions {
            let has_calls = timeline.working_calls(region.outside_loops()).next().is_some();
            let is_measurement = match region.loops.last() {
                Some(nodes) => seen.insert(nodes),
                None => {
                    (judge.inventory.is_rust || has_calls || timeline.reads_one_clock(region))
                        && !regions.iter().any(|other| timeline.is_shortcut(region, other))
                }
            };
            if is_measurement {
                judged.push(
                    through_pointer(judge, timeline, region)
                        .unwrap_or_else(|| judge.region(timeline, region)),
                );
            }
        }
        judged
    }

    /// One call between two reads is a measurement that the caller repeats.
    fn judge_without_loop(
        &self,
        judge: &Judge<'_>,
        whole: Trip<'_>,
        region: &TimedRegion,
    ) -> Option<Judged> {
        let timeline = whole.timeline;
        let calls = Vec::from_iter(timeline.working_calls(region.outside_loops()));
        let names =
            |id: NodeId| whole.node(id).step.callee().map_or(&[][..], |callee| &callee.names);
        let is_printer = |id: NodeId| names(id).iter().any(|name| is_printer(name));
        // `std::endl` may ask the stream's locale, by a pointer.
        let is_always = timeline.always_run(region);
        let is_aside = |id: NodeId| timeline.callee(id).is_none() && !is_always[id];
        let has_printer = calls.iter().any(|&id| is_printer(id));
        let prints = |id: NodeId| is_printer(id) || (has_printer && is_aside(id));
        let has_effect = |&&id: &&NodeId| {
            timeline.call(id).is_some_and(|kind| kind.does_something() && kind != CallKind::Maths)
                && !prints(id)
                && !names(id).iter().any(|name| PURE.contains(&known::canonical(name)))
                && judge
                    .local_callee(timeline, id)
                    .is_none_or(|it| judge.inventory.references.within(it.range).next().is_some())
        };
        let first =
            calls.first().filter(|_| timeline.analysis.loops.innermost[region.start].is_none())?;
        Some(match calls.iter().find(has_effect) {
            Some(&call) => explain::real(whole, call),
            None => match calls.iter().find(|&&id| !prints(id)) {
                Some(&call) => explain::unclear(whole, Doubt::Once, call),
                None => explain::unclear(whole, Doubt::Output, *first),
            },
        })
    }

    /// A measurement of one small function may have its loop there.
    fn callees_to_open(
        &self,
        judge: &Judge<'_>,
        timeline: &Timeline<'_>,
        regions: &[TimedRegion],
    ) -> Vec<Function> {
        let only_callee = |region: &TimedRegion| {
            let [only] = Vec::from_iter(timeline.working_calls(region.outside_loops()))[..] else {
                return None;
            };
            judge
                .local_callee(timeline, only)
                .filter(|it| it.range.end - it.range.start <= LARGEST_OPENED)
        };
        regions.iter().filter(|region| region.loops.is_empty()).filter_map(only_callee).collect()
    }

    fn advice(&self, _: Cause, is_rust: bool) -> &'static str {
        if is_rust {
            "hide the input and use the result on every trip: `black_box(f(black_box(x)))`"
        } else {
            "on every trip, hide the input with `asm volatile(\"\" : \"+r\"(x))` and use the \
                 result with `asm volatile(\"\" : : \"r\"(f(x)) : \"memory\")`"
        }
    }

    fn names(&self, namer: &Namer<'_, '_>, function: &Function) -> Vec<Name> {
        let mut names = namer.own_names(function);
        for merged in jumps_to(namer.inventory, function) {
            names.extend(namer.own_names(&merged));
        }
        names
    }
}

/// gcc leaves a function that it merged with `function` as a jump to it.
fn jumps_to(inventory: &Inventory<'_>, function: &Function) -> Vec<Function> {
    let mut callers =
        inventory.functions_at(inventory.references.to(function.range.start).collect());
    callers.retain(|caller| {
        let is_own =
            |name: &String| !is_runtime(name) && outline(name).rsplit("::").next() != Some("main");
        caller.names.first().is_some_and(is_own)
            && Body::read(inventory.image, std::slice::from_ref(&caller.range))
                .lone_jump()
                .is_some()
    });
    callers
}

/// The result for a region that calls what its function is given: the work is in those functions.
fn through_pointer(
    judge: &Judge<'_>,
    timeline: &Timeline<'_>,
    region: &TimedRegion,
) -> Option<Judged> {
    let timed = region.nodes.iter().copied().filter(|&id| region.is_timed[id]);
    let call = timeline
        .working_calls(timed)
        .find(|&id| kernels::given_target(timeline.analysis, id).is_some())?;
    let is_repeated = region.loops.iter().any(|nodes| nodes.contains(&call));
    let found = kernels::called_at(judge.inventory, judge.function, timeline.analysis, call);
    let kernels = found.into_iter().map(|function| Kernel { function, is_repeated }).collect();
    Some(Judged {
        kernels,
        ..explain::unclear(judge.whole(timeline, region), Doubt::Callback, call)
    })
}

/// The kernels of a loop that calls one, and then a function that stops and restarts the clock.
fn between_laps(judge: &Judge<'_>, timeline: &Timeline<'_>) -> Option<Judged> {
    let timers = judge.callees_with_markers(timeline);
    let is_lap =
        |&id: &NodeId| judge.local_callee(timeline, id).is_some_and(|it| timers.contains(&it));
    let loops = timeline.analysis.loops.all.iter().filter(|found| found.nodes.iter().any(is_lap));
    loops.filter(|_| timeline.marked(Marker::Clock).is_empty()).find_map(|found| {
        let mut region = TimedRegion::of(timeline.graph(), found.nodes[0], found.nodes.clone());
        region.loops.clear();
        through_pointer(judge, timeline, &region).filter(|judged| !judged.kernels.is_empty())
    })
}

fn is_printer(symbol: &str) -> bool {
    let path = outline(symbol);
    PRINTERS.contains(&known::canonical(symbol))
        || (path.starts_with("std::") && PRINTER_PATHS.iter().any(|part| path.contains(part)))
}

fn is_runtime(symbol: &str) -> bool {
    let name = outline(symbol);
    // These are generic: the user's own code is inlined into them.
    let is_shell = ["FnOnce::call_once", "begin_short_backtrace", "_State_impl"];
    RUNTIME.iter().any(|prefix| name.starts_with(prefix))
        && !is_shell.iter().any(|part| name.contains(part))
}

impl Timeline<'_> {
    /// Whether a region always ends with a read of the clock that it began with. Other pairs of
    /// reads are a fallback, or take the time of day beside a monotonic time.
    fn reads_one_clock(&self, region: &TimedRegion) -> bool {
        let (graph, values) = (self.graph(), &self.analysis.values);
        let clock = |id: NodeId| {
            let takes_id = values.traces[id].call.as_ref().filter(|call| call.buffer.is_some());
            let first = takes_id.and_then(|call| call.arguments.first());
            (self.callee(id), first.and_then(|&value| values.terms.as_constant(value)))
        };
        let next =
            region.nodes.iter().chain([&region.start]).flat_map(|&id| &graph.nodes[id].successors);
        let mut stops =
            next.filter(|&&id| self.markers[id].is_some() && !region.nodes.contains(&id));
        stops.all(|&stop| clock(stop) == clock(region.start))
            && !region.dead_ends.iter().any(|&id| matches!(graph.nodes[id].step, Step::Exit))
    }

    /// Whether `region` is a copy of `other` for a count of zero, which runs in its place.
    fn is_shortcut(&self, region: &TimedRegion, other: &TimedRegion) -> bool {
        let (first, second) = (region.start.min(other.start), region.start.max(other.start));
        !other.loops.is_empty() && !self.graph().reached_from([first], |from, to| from < to)[second]
    }

    /// A loop that reads a clock once a trip, after a read before it, runs until a deadline. If it
    /// holds a loop with no read, that is the timed one.
    fn until_deadline(&self) -> Vec<TimedRegion> {
        let (graph, loops, clocks) =
            (self.graph(), &self.analysis.loops, self.marked(Marker::Clock));
        let waits = |&id: &NodeId| {
            let names = graph.nodes[id].step.callee().map_or(&[][..], |callee| &callee.names);
            names.iter().any(|name| WAITS.iter().any(|part| name.contains(part)))
        };
        let region = |&read: &NodeId| {
            let polling = &loops.all[loops.innermost[read]?];
            let start = *clocks.iter().rfind(|&&it| it < read && !polling.contains(it))?;
            let is_only_read = clocks.iter().all(|&it| it == read || !polling.contains(it));
            (is_only_read && !polling.nodes.iter().any(waits)).then_some(())?;
            let batch = TimedRegion::of(
                graph,
                start,
                polling.nodes.iter().copied().filter(|&it| it != read).collect(),
            );
            let mut whole = TimedRegion::of(graph, start, polling.nodes.clone());
            whole.nodes.iter().for_each(|&id| whole.is_timed[id] = !self.is_in_marker[id]);
            Some(if batch.loops.is_empty() { whole } else { batch })
        };
        clocks.iter().filter_map(region).collect()
    }

    /// An endless loop after `alarm` runs until the signal.
    fn until_alarm(&self) -> Vec<TimedRegion> {
        let (graph, loops) = (self.graph(), &self.analysis.loops);
        let Some(&start) = self.marked(Marker::Alarm).first() else { return Vec::new() };
        let after = graph.reached_from([start], |_, _| true);
        let outermost = loops
            .all
            .iter()
            .filter(|it| it.depth == 0 && after[it.nodes[0]] && !it.contains(start));
        let endless = outermost.filter(|found| {
            let later = graph.reached_from([found.nodes[0]], |_, _| true);
            let goes_on =
                |id: NodeId| later[id] && !found.contains(id) && loops.innermost[id].is_some();
            !graph.exits().any(|id| later[id]) && !graph.ids().any(goes_on)
        });
        let mut nodes = Vec::from_iter(endless.flat_map(|found| found.nodes.iter().copied()));
        nodes.sort_unstable();
        Vec::from_iter((!nodes.is_empty()).then(|| TimedRegion::of(graph, start, nodes)))
    }
}
