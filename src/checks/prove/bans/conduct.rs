//! What a call is to `class:panic` and `class:allocate`.

use super::growth::{Growth, Growths};
use super::lasting::{self, Sign};
use super::matching::{Finding, NAMELESS, UNKNOWN_TARGET};
use super::{Examined, MISSING_CRATE};
use crate::analysis::cfg::Callee;
use crate::analysis::{CallGraph, CallSite, FunctionId, Summary};
use crate::flow::known::{self, Conduct, Repute};
use crate::image::{FileKind, demangle};

/// What the message about a standard library's import ends in.
pub(super) const NOT_IN_FILE: &str = "and its code is not in the file";

/// How many helpers deep a function's ways to fail are followed.
const DEEPEST_HELPER: usize = 3;

pub(super) fn examine(
    graph: &CallGraph<'_>,
    member: usize,
    conduct: Conduct,
    site: &CallSite,
) -> Examined {
    let image = graph.members[member].image;
    let callee = site.callee.as_deref();
    let plain_name = callee.and_then(|it| it.names.first()).map(|name| known::canonical(name));
    let request = site.system_call.map_or(plain_name, |trap| trap.name(image.arch()));
    if conduct == Conduct::Allocate && matches!(request, Some("mmap" | "mremap" | "brk")) {
        let grows_heap = || Finding::Banned("calls brk".into());
        let maps = Finding::unknown("memory is mapped, which may be for a heap");
        return (Some(if request == Some("brk") { grows_heap() } else { maps }), None);
    }
    let Some(callee) = callee else { return (None, None) };
    let code = graph.locate(member, callee);
    let Some(symbol) = callee.names.first() else {
        // A nameless function that never returns may be `abort`, or a panic that allocates.
        let holds_all = image.kind() == FileKind::Executable && image.imports().next().is_none();
        return match code {
            None => (Some(UNKNOWN_TARGET), None),
            Some(_) if site.comes_back => (holds_all.then_some(NAMELESS), code),
            Some(_) => (Some(NAMELESS), code.filter(|_| conduct == Conduct::Panic)),
        };
    };
    let name = || demangle(symbol);
    match (repute(graph, member, conduct, callee, site.comes_back), code) {
        (Repute::Certain, _) => (Some(Finding::Banned(format!("calls {}", name()))), None),
        (Repute::Likely, None) => {
            (Some(Finding::Banned(format!("calls {}, which can {}", name(), conduct.name()))), None)
        }
        (Repute::Suspect, None) => {
            let why = format!("{} may {}, {NOT_IN_FILE}", name(), conduct.name());
            (Some(Finding::Unknown(why.into())), None)
        }
        (Repute::None, None) if callee.names.iter().any(|name| known::is_rust_dependency(name)) => {
            (Some(Finding::unknown(MISSING_CRATE)), None)
        }
        (Repute::Clear, _) => (None, None),
        (_, code) => (None, code),
    }
}

fn repute(
    graph: &CallGraph<'_>,
    member: usize,
    conduct: Conduct,
    callee: &Callee,
    comes_back: bool,
) -> Repute {
    let repute = callee.names.iter().map(|name| conduct.repute(name, comes_back)).max();
    // A project's own `read` or `free` is not the C library's, and is judged by its code.
    let is_namesake = || {
        let is_plain = |name: &String| !name.starts_with('_') && !known::is_builtin(name);
        let holder = graph.locate(member, callee).map(|code| graph.members[code.member].image);
        // Any program may replace C++'s, whose own only calls `free`.
        holder.is_some_and(|it| {
            callee.names.iter().any(|name| known::is_operator_delete(name))
                || callee.names.iter().all(is_plain) && !it.holds_c_library()
        })
    };
    match repute.unwrap_or(Repute::None) {
        Repute::Clear if comes_back && is_namesake() => Repute::None,
        repute => repute,
    }
}

/// Whether it is a call that never returns, to a function that has lost its name.
fn may_be_panic(site: &CallSite) -> bool {
    !site.comes_back && site.callee.as_ref().is_some_and(|callee| callee.names.is_empty())
}

/// The calls of `summary`, less those that are a panic's own doing. `whole` is that of all its
/// function.
pub(super) fn not_of_panics<'s>(
    growths: &Growths<'_>,
    member: usize,
    summary: &'s Summary,
    whole: &Summary,
) -> Vec<&'s CallSite> {
    let graph = growths.graph;
    // A nameless dead end leaves the verdict in doubt, and the callees before it may be the library's.
    let is_in_doubt = summary.calls.iter().any(may_be_panic);
    // What a function does on every call is its work, unless all that it does is to raise an error.
    let can_fail = summary.calls.iter().any(|site| site.is_doomed)
        && (is_in_doubt || !whole.is_doomed || whole.calls.iter().all(may_raise));
    let only_fails = can_fail && only_fails_within(graph, member, whole, DEEPEST_HELPER);
    let is_excused = |site: &CallSite| match site.callee.as_deref() {
        _ if !can_fail || !site.is_doomed || may_be_panic(site) => false,
        Some(callee) if !site.comes_back => fails(graph, member, callee, DEEPEST_HELPER),
        Some(callee) if !is_in_doubt => {
            only_fails && !may_run_on(graph, member, callee, DEEPEST_HELPER)
        }
        _ => only_fails,
    };
    let (excused, mut counted): (Vec<_>, Vec<_>) =
        summary.calls.iter().partition(|it| is_excused(it));
    let lasting = match excused.iter().any(|site| site.comes_back) {
        true => lasting::calls(growths, FunctionId { member, address: whole.start }),
        false => Vec::new(),
    };
    counted.extend(excused.into_iter().filter(|site| match &site.callee {
        Some(helper) if !site.comes_back => {
            has_lasting_effect(growths, member, helper, DEEPEST_HELPER)
        }
        _ => lasting.iter().any(|it| it.0 == site.address),
    }));
    counted
}

/// Whether a helper that raises an error also grows something old by a call to a library, or calls
/// the project's code that allocates for another end than the message.
fn has_lasting_effect(growths: &Growths<'_>, member: usize, helper: &Callee, depth: usize) -> bool {
    let graph = growths.graph;
    let is_own = repute(graph, member, Conduct::Panic, helper, false) == Repute::None;
    let Some(id) =
        graph.locate(member, helper).filter(|&id| is_own && !graph.is_c_library(id, helper, true))
    else {
        return false;
    };
    let Some(summary) = graph.function(id).map(|it| graph.members[id.member].summary(&it)) else {
        return false;
    };
    let (steps, ends): (Vec<&CallSite>, Vec<_>) =
        summary.calls.iter().partition(|it| it.comes_back);
    let allocates = |site: &CallSite| {
        let callee = site.callee.as_deref().filter(|_| !may_raise(site));
        callee.is_some_and(|it| growths.allocation(id.member, it) == Growth::Surely)
    };
    let lasts = |&(address, sign): &(u64, Sign)| {
        let mut here = steps.iter().filter(|it| it.address == address);
        here.any(|it| sign == Sign::Outlasts && may_raise(it) || allocates(it))
    };
    let mut helpers = ends.iter().filter_map(|it| it.callee.as_deref()).filter(|_| depth > 0);
    steps.iter().any(|it| may_raise(it) || allocates(it))
        && lasting::calls(growths, id).iter().any(lasts)
        || helpers.any(|it| has_lasting_effect(growths, id.member, it, depth - 1))
}

/// Whether a call may be a step in making a message or an exception, and raising it.
fn may_raise(site: &CallSite) -> bool {
    let is_step = |name: &String| {
        (known::is_standard_library(name)
            || name.starts_with("__cxa_")
            || Conduct::Allocate.repute(name, true) != Repute::None)
            && !known::ends_without_message(name)
    };
    site.callee.as_ref().is_some_and(|callee| callee.names.iter().any(is_step))
}

/// Whether it is the project's own, and has a loop or soon leads to one. That may be the program's
/// whole life, and not the making of a message.
pub(super) fn may_run_on(
    graph: &CallGraph<'_>,
    member: usize,
    callee: &Callee,
    depth: usize,
) -> bool {
    let is_own = !callee.names.iter().any(|name| known::is_standard_library(name));
    let code = graph
        .locate(member, callee)
        .filter(|&code| is_own && !graph.is_c_library(code, callee, true));
    code.and_then(|code| Some((code.member, graph.function(code)?))).is_some_and(
        |(member, function)| {
            let summary = graph.members[member].summary(&function);
            let mut callees = summary
                .calls
                .iter()
                .filter(|it| !it.is_doomed)
                .filter_map(|it| it.callee.as_deref());
            summary.has_loop
                || (depth > 0 && callees.any(|it| may_run_on(graph, member, it, depth - 1)))
        },
    )
}

/// Whether a callee that does not come back is a panic, or a helper for one.
fn fails(graph: &CallGraph<'_>, member: usize, callee: &Callee, depth: usize) -> bool {
    let is_helper = || {
        let code = graph.locate(member, callee).filter(|_| depth > 0)?;
        let summary = graph.members[code.member].summary(&graph.function(code)?);
        let mut callees =
            summary.calls.iter().filter(|it| it.comes_back).filter_map(|it| it.callee.as_deref());
        Some(
            summary.gap.is_none()
                && !summary.has_loop
                && only_fails_within(graph, code.member, &summary, depth - 1)
                && !callees.any(|it| may_run_on(graph, code.member, it, DEEPEST_HELPER)),
        )
    };
    callee.names.iter().any(|name| known::is_last_resort(name))
        || repute(graph, member, Conduct::Panic, callee, false) == Repute::Certain
        || is_helper() == Some(true)
}

/// Whether every call in `summary` that does not come back [`fails`].
fn only_fails_within(
    graph: &CallGraph<'_>,
    member: usize,
    summary: &Summary,
    depth: usize,
) -> bool {
    let dead_ends = || summary.calls.iter().filter(|site| !site.comes_back);
    // A clean-up is what lies after the call of an import that never returns, whatever that does.
    let resumes = |site: &CallSite| {
        site.callee.as_ref().is_some_and(|it| it.names.iter().any(|name| name == known::RESUME))
    };
    !dead_ends().all(resumes)
        && dead_ends().all(|site| {
            // That call is still examined, and leaves the verdict in doubt.
            (depth == DEEPEST_HELPER && may_be_panic(site))
                || site.callee.as_deref().is_some_and(|it| fails(graph, member, it, depth))
        })
}
