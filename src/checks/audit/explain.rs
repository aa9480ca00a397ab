//! Words for a loop that works, and for one that may or may not.

use super::instruction::{CallKind, callee_of};
use super::markers::Marker;
use super::trip::{Doubt, Trip};
use crate::analysis::cfg::{Node, Step};
use crate::base::order::Order;
use crate::base::text::count;
use crate::base::verdict::{Check, Verdict};
use crate::flow::NodeId;
use crate::image::{Function, demangle};
use crate::machine::ir::Effect;

/// The `check` of an audit's results.
pub(super) const KEY: &str = "work";
/// A clock takes tens of cycles to read, which swamps a trip of fewer instructions.
const TINY_TRIP: usize = 32;
const MOST_CALLEES_NAMED: usize = 3;

/// The verdict on one timed loop.
pub(super) struct Judged {
    pub check: Check,
    pub warning: Option<&'static str>,
    /// The symbols of the functions that a real trip calls.
    pub callees: Vec<String>,
}

impl Judged {
    pub fn new(check: Check) -> Judged {
        Judged { check, warning: None, callees: Vec::new() }
    }

    pub fn is_hollow(&self) -> bool {
        self.check.verdict == Verdict::Fail
    }
}

impl Trip<'_> {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.timeline.analysis.graph.nodes[id]
    }

    pub fn addresses(&self) -> Vec<u64> {
        self.timed().map(|id| self.node(id).address()).collect()
    }
}

pub(super) fn real(trip: Trip<'_>, work: NodeId) -> Judged {
    let is_counted = |node: &&Node| !node.is_implied && !node.instruction.is_padding();
    let nodes = || trip.timed().map(|id| trip.node(id));
    let with = |test: fn(&Effect) -> bool| nodes().filter(|n| n.effects().iter().any(test)).count();
    let instructions = nodes().filter(is_counted).count();
    let calls: Vec<&Node> =
        trip.timed().filter(|&id| is_call(trip, id)).map(|id| trip.node(id)).collect();
    let message = format!(
        "{}, {}{}, {} and {} a trip{}",
        count(instructions, "instruction"),
        count(calls.len(), "call"),
        name_callees(&calls),
        count(with(|e| matches!(e, Effect::Load { .. } | Effect::LoadOpaque { .. })), "load"),
        count(with(|e| matches!(e, Effect::Store { .. } | Effect::StoreOpaque { .. })), "store"),
        if trip.has_inner_loop() { ", counting inner loops once" } else { "" },
    );
    let check = Check::new(KEY, Verdict::Pass, message).note(trip.node(work).address(), "work");
    let mut callees: Vec<String> =
        calls.iter().filter_map(|node| callee_of(node)?.names.first().cloned()).collect();
    callees.order();
    callees.dedup();
    let warning = clock_warning(trip).filter(|_| instructions < TINY_TRIP);
    Judged { check: check.path(trip.addresses()), warning, callees }
}

fn is_call(trip: Trip<'_>, id: NodeId) -> bool {
    matches!(trip.node(id).step, Step::Trap)
        || trip.timeline.calls[id].is_some_and(|kind| kind != CallKind::Residue)
}

fn name_callees(calls: &[&Node]) -> String {
    let mut names: Vec<String> = Vec::new();
    let symbols = calls.iter().filter_map(|node| callee_of(node)?.names.first());
    for name in symbols.map(|symbol| short(&demangle(symbol))) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.len() > MOST_CALLEES_NAMED {
        names.splice(MOST_CALLEES_NAMED.., ["...".to_owned()]);
    }
    if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) }
}

/// The last two parts of a path, with no type arguments or parameters.
fn short(name: &str) -> String {
    // In `<Type as Trait>::method`, the type says the most.
    let qualified = name.strip_prefix('<').map(|rest| {
        match (rest.split_once(" as "), rest.rsplit_once(">::")) {
            (Some((owner, _)), Some((_, method))) | (None, Some((owner, method))) => {
                format!("{owner}::{method}")
            }
            _ => name.to_owned(),
        }
    });
    let name = qualified.as_deref().unwrap_or(name);
    let mut depth = 0_usize;
    let outer = name.chars().filter(|&character| {
        depth += usize::from(matches!(character, '<' | '(' | '['));
        let is_outer = depth == 0;
        depth = depth.saturating_sub(usize::from(matches!(character, '>' | ')' | ']')));
        is_outer
    });
    let outer: String = outer.collect();
    let parts: Vec<&str> = outer.split("::").filter(|part| !part.is_empty()).collect();
    let path = parts[parts.len().saturating_sub(2)..].join("::");
    let path = path.trim().trim_end_matches(" const");
    let result_type = path.find(' ').filter(|&at| !path[..at].ends_with("operator"));
    result_type.map_or(path, |at| &path[at + 1..]).to_owned()
}

/// A warning if the only calls of a trip are the timer's.
fn clock_warning(trip: Trip<'_>) -> Option<&'static str> {
    let marker = |id: NodeId| trip.timeline.markers[id];
    let has_other_work =
        trip.has_inner_loop() || trip.timed().any(|id| marker(id).is_none() && is_call(trip, id));
    let uses = |kind| trip.scope.iter().any(|&id| marker(id) == Some(kind));
    match () {
        _ if has_other_work => None,
        _ if uses(Marker::Pause) => Some(
            "the timer is paused on every trip of a tiny loop, and pausing costs more than the \
             work: prepare the inputs ahead, or do more in each iteration",
        ),
        _ if uses(Marker::Clock) => Some(
            "the clock is read on every trip of a tiny loop, so the figure is mostly the clock's: \
             unless that is the aim, read it once before and once after many trips",
        ),
        _ => None,
    }
}

pub(super) fn unclear(trip: Trip<'_>, doubt: Doubt, node: NodeId) -> Judged {
    let (message, note) = match doubt {
        Doubt::Padding => ("a trip only counts and runs a `nop`", "the benchmark, or padding"),
        Doubt::Test => {
            ("a trip only counts and tests a value", "the work, or a check that outlived it")
        }
        Doubt::Counter => (
            "a trip only counts, and its counter may be the result",
            "the barrier may be given this counter",
        ),
        Doubt::Read => (
            "a trip only counts and fetches a value, and computes nothing from it",
            "the work, or an input or ready result on its way to the barrier",
        ),
        Doubt::Write => (
            "a trip only counts and stores unchanging values",
            "the work, or the keeping of a ready result",
        ),
        Doubt::Release => ("a trip only frees its input", "the work, or only the input's drop"),
        Doubt::IdleCall => (
            "a trip only calls a function that computes nothing",
            "the work, unless the callee's was deleted",
        ),
        Doubt::Clock => ("a trip only reads the clock, until a deadline", "ends the loop"),
        Doubt::Size => ("the loop is too large to account for", "it starts here"),
        Doubt::Outside => (
            "the timed code does work, but none is seen to be done on each iteration",
            "hoisted work, or the whole loop in another form",
        ),
        Doubt::Obstacle => ("some of the timed code cannot be followed", "not followed from here"),
    };
    let check = Check::new(KEY, Verdict::Unproven, message)
        .note(trip.node(node).address(), note)
        .path(trip.addresses())
        .help("if this is what you mean to measure, excuse it with `--allow NAME`");
    Judged::new(check)
}

pub(super) fn not_found(function: &Function, why: &str) -> Judged {
    let check = Check::new(KEY, Verdict::Unproven, why)
        .note(function.range.start, "it uses the harness's timer")
        .help("read it with `asmgate disasm`, then excuse it with `--allow NAME`");
    Judged::new(check)
}

#[cfg(test)]
mod tests {
    use super::short;

    #[test]
    fn long_names_are_cut_to_what_people_call_them() {
        for (name, expected) in [
            ("getppid", "getppid"),
            ("operator new(unsigned long)", "operator new"),
            ("void std::sort<int*>(int*, int*) [clone .isra.0]", "std::sort"),
            ("std::map<a::b, int>::find(int const&) const", "map::find"),
            ("<alloc::vec::Vec<T> as core::clone::Clone>::clone", "Vec::clone"),
            ("<std::time::Instant>::now", "Instant::now"),
        ] {
            assert_eq!(short(name), expected);
        }
    }
}
