//! What a call is to `class:panic` and `class:allocate`.

use super::matching::{Finding, NAMELESS, UNKNOWN_TARGET};
use super::{Examined, MISSING_CRATE};
use crate::analysis::cfg::Callee;
use crate::analysis::{CallGraph, CallSite, Summary};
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
        callee.names.iter().all(is_plain) && holder.is_some_and(|it| !it.holds_c_library())
    };
    match repute.unwrap_or(Repute::None) {
        Repute::Clear if comes_back && is_namesake() => Repute::None,
        repute => repute,
    }
}

/// Whether it is a call that never returns, to a function that has lost its name.
pub(super) fn may_be_panic(site: &CallSite) -> bool {
    !site.comes_back && site.callee.as_ref().is_some_and(|callee| callee.names.is_empty())
}

/// Whether every call in `summary` that does not come back is a panic, or a helper for one. Then
/// what it does only on the way to such a call is that panic's doing.
pub(super) fn only_fails(graph: &CallGraph<'_>, member: usize, summary: &Summary) -> bool {
    only_fails_within(graph, member, summary, DEEPEST_HELPER)
}

fn only_fails_within(
    graph: &CallGraph<'_>,
    member: usize,
    summary: &Summary,
    depth: usize,
) -> bool {
    let fails = |callee: &Callee| {
        let is_helper = || {
            let code = graph.locate(member, callee).filter(|_| depth > 0)?;
            let summary = graph.members[code.member].summary(&graph.function(code)?);
            Some(
                summary.gap.is_none()
                    && !summary.has_loop
                    && only_fails_within(graph, code.member, &summary, depth - 1),
            )
        };
        callee.names.iter().any(|name| known::is_last_resort(name))
            || repute(graph, member, Conduct::Panic, callee, false) == Repute::Certain
            || is_helper() == Some(true)
    };
    let mut dead_ends = summary.calls.iter().filter(|site| !site.comes_back).peekable();
    dead_ends.peek().is_some()
        && dead_ends.all(|site| {
            // That call is still examined, and leaves the verdict in doubt.
            (depth == DEEPEST_HELPER && may_be_panic(site))
                || site.callee.as_deref().is_some_and(fails)
        })
}
