//! Words for a loop that works, and for one that may or may not.

use super::callee::CallKind;
use super::kernels::Kernel;
use super::markers::Marker;
use super::naming::short;
use super::rivals::Rival;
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
#[derive(Clone)]
pub(super) struct Judged {
    pub check: Check,
    pub warning: Option<&'static str>,
    /// The symbols of the functions that a real trip calls.
    pub callees: Vec<String>,
    pub doubt: Option<Doubt>,
    pub clues: Clues,
    /// The functions that it times through a pointer. With any, they are reported in its place.
    pub kernels: Vec<Kernel>,
}

/// The addresses that line tables can tell more of, and the verdicts that they can lead to.
#[derive(Clone, Default)]
pub(super) struct Clues {
    /// What is computed for the loop, before it.
    pub ahead: Vec<u64>,
    pub is_ahead_timed: bool,
    pub loads: Vec<u64>,
    pub stores: Vec<u64>,
    /// Whether it is Rust that stores only on the stack, and reads nothing back from there.
    pub only_fills_the_stack: bool,
    /// What steps an index that nothing uses.
    pub steps: Vec<u64>,
    pub if_hollow: Option<Check>,
    pub if_real: Option<Check>,
    pub rival: Option<Rival>,
}

impl Judged {
    pub fn new(check: Check) -> Judged {
        let (callees, clues, kernels) = Default::default();
        Judged { check, warning: None, callees, doubt: None, clues, kernels }
    }

    pub fn with_ahead(mut self, ahead: Vec<u64>) -> Judged {
        self.clues.ahead = ahead;
        self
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
        "{}, {}{}, {} and {} {}{}",
        count(instructions, "instruction"),
        count(calls.len(), "call"),
        name_callees(&calls),
        count(with(|e| matches!(e, Effect::Load { .. } | Effect::LoadOpaque { .. })), "load"),
        count(with(|e| matches!(e, Effect::Store { .. } | Effect::StoreOpaque { .. })), "store"),
        if trip.timeline.analysis.loops.innermost[work].is_some() {
            "a trip"
        } else {
            "each time it runs"
        },
        if trip.has_inner_loop() { ", counting inner loops once" } else { "" },
    );
    let check = Check::new(KEY, Verdict::Pass, message).note(trip.node(work).address(), "work");
    let mut callees: Vec<String> =
        calls.iter().filter_map(|node| node.step.callee()?.names.first().cloned()).collect();
    callees.order();
    callees.dedup();
    let copying = trip.clones().then_some(
        "every trip also allocates, copies and frees, and that is timed too: if it is only to \
         get a fresh input, make the copies with the timer off",
    );
    let warning = clock_warning(trip).filter(|_| instructions < TINY_TRIP).or(copying);
    Judged { warning, callees, ..Judged::new(check.path(trip.addresses())) }
}

fn is_call(trip: Trip<'_>, id: NodeId) -> bool {
    matches!(trip.node(id).step, Step::Trap)
        || match trip.timeline.call(id) {
            None | Some(CallKind::Residue) => false,
            Some(CallKind::Maths) => !trip.may_only_set_errno(id),
            Some(_) => true,
        }
}

fn name_callees(calls: &[&Node]) -> String {
    let mut names: Vec<String> = Vec::new();
    let symbols = calls.iter().filter_map(|node| node.step.callee()?.names.first());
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
        Doubt::Length => (
            "a trip only works out a vector's size, and reads none of its elements",
            "the work, or all that is left of a loop over the vector",
        ),
        Doubt::Wrap => (
            "a trip only steps an index, and wraps it by a division",
            "the work, or an index that outlived it",
        ),
        Doubt::Scan => (
            "a trip only fetches elements and hands them on, and computes nothing from them",
            "the work, or inputs that are hidden for work that is gone",
        ),
        Doubt::Tally => {
            ("a trip only adds 1 to a total", "the work, or a count of runs that outlived it")
        }
        Doubt::State => (
            "a trip only steps a state from itself, and hands nothing on",
            "the work, or a generator whose draws are dropped",
        ),
        Doubt::Allocation => (
            "a trip only allocates and frees, and neither reads the memory nor hands it on",
            "the work, or an allocation that outlived what filled it",
        ),
        Doubt::Select => (
            "a trip only counts and chooses between unchanging values",
            "the work, or all that is left of an inner loop",
        ),
        Doubt::Index => (
            "a trip only steps a counter, and hands nothing on",
            "the work, or an index that outlived it",
        ),
        Doubt::Checks => (
            "a trip hands nothing on, and computes only what the language's checks need",
            "the work, or a check that outlived it",
        ),
        Doubt::Accumulator => (
            "a trip only counts and adds an unchanging value to a total",
            "the work, or a total that outlived it",
        ),
        Doubt::LastElement => (
            "a trip reads only the last element of its input",
            "the work, or all that is left of a loop over the input",
        ),
        Doubt::Errno => (
            "a trip only tests a value, and may call a maths function",
            "the work, or a dropped call that is kept to set `errno`",
        ),
        Doubt::Initialisation => (
            "a trip only tests a global, and may make a call if it is not yet set",
            "the work, or set-up that outlived it",
        ),
        Doubt::Clone => (
            "a trip only allocates, copies and frees",
            "the work, or the copy of an input whose use was deleted",
        ),
        Doubt::Callback => (
            "the timed code calls a function that it is given, and which one is not known",
            "to judge what this calls, name it with `--function`",
        ),
        Doubt::Once => (
            "the timed code has no loop, and calls once what a compiler can hoist",
            "the work, or all that is left of a loop that repeated it",
        ),
        Doubt::Release => ("a trip only frees its input", "the work, or only the input's drop"),
        Doubt::Version => (
            "for some inputs a trip only counts, and it may be given those",
            "chooses this version of the loop, or one that works",
        ),
        Doubt::IdleCall => (
            "a trip only calls a function that computes nothing",
            "the work, unless the callee's was deleted",
        ),
        Doubt::IdleTarget => (
            "a trip only calls through a pointer, which may lead to a function that computes nothing",
            "to judge what this calls, name it with `--function`",
        ),
        Doubt::Output => (
            "the timed code has no loop, and only prints",
            "the work, or a report of work that is gone",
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
    Judged { doubt: Some(doubt), ..Judged::new(check) }
}

/// For a registered benchmark that leads to no timed code.
pub(super) fn never_timed(function: &Function) -> Judged {
    let check = Check::new(KEY, Verdict::Unproven, "it is registered, but is not seen to enter the harness's timed loop")
        .note(function.range.start, "the harness calls this")
        .help("put the work in the harness's loop; if it is there by way of a pointer, judge it with `--function`");
    Judged::new(check)
}

pub(super) fn not_found(function: &Function, why: &str) -> Judged {
    let check = Check::new(KEY, Verdict::Unproven, why)
        .note(function.range.start, "it uses the harness's timer")
        .help("read it with `asmgate disasm`, then excuse it with `--allow NAME`");
    Judged::new(check)
}
