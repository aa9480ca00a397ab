//! The calls on the way to a panic that cannot be for its message. A message is made in the frame
//! or in fresh memory, and is handed to the call that does not come back.

use rustc_hash::FxHashSet;

use super::growth::{Growth, Growths};
use super::memory::{Memory, Origin, Watched, first, is_projects, makes_exception, repute};
use crate::analysis::values::{CallTrace, Roots, Term, Value};
use crate::analysis::{Analysis, FunctionId};
use crate::flow::known::{self, Repute};
use crate::flow::{Digraph, NodeId};

/// Why a call is not for a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    /// It grows something that was there before, or its memory is kept in such a thing.
    Outlasts,
    /// Nothing that it makes can reach a panic after it.
    Unheard,
}

/// Those of one function, by their addresses.
pub(super) fn calls(growths: &Growths<'_>, id: FunctionId) -> Vec<(u64, Sign)> {
    let (graph, program) = (growths.graph, &growths.graph.members[id.member]);
    let Some(analysis) = &graph.function(id).and_then(|it| program.analyse_alone(&it)) else {
        return Vec::new();
    };
    let (nodes, goes_on) = (&analysis.graph.nodes, analysis.goes_on());
    let memory = Memory { program, analysis, watched: Watched::OLD };
    let doomed = Vec::from_iter(analysis.graph.ids().filter(|&node| !goes_on[node]));
    let (used, is_heard) = (memory.calls_used_by(&doomed), heard(&memory, &doomed));
    let kept = kept(growths, id, &memory, &doomed, &used);
    let rooms = doomed.iter().copied().filter(|&node| takes_room(&memory, node));
    let leads_to_throw = analysis.graph.reaching(rooms, |_, _| true);
    let mut found = Vec::new();
    for node in doomed.into_iter().filter(|&node| !nodes[node].successors.is_empty()) {
        let Some((callee, call)) = memory.call(node) else { continue };
        let is_runtime = callee.names.iter().any(|name| name.starts_with("__cxa_"));
        let code = graph.locate(id.member, callee);
        let grows =
            |code, arguments, variables| growths.of(code, callee, Watched { arguments, variables });
        let olds = memory.arguments(call, |it| it.is_watched) & !Watched::RESULT_AREA;
        let locals = memory.arguments(call, |it| it.is_local);
        let fills_local = |code| grows(code, locals, false) > Growth::Never;
        // Where the place of a result has a register of its own, the first argument may be only read.
        let returns_in_memory = || match code.filter(|_| call.result_area.is_some()) {
            Some(code) => grows(code, locals & Watched::RESULT_AREA, false) > Growth::Never,
            None => call.may_return_in_memory,
        };
        let works_on_old = || memory.origin(first(call)).is_watched && !returns_in_memory();
        let outlasts = |code| match grows(code, olds, true) {
            Growth::Surely => true,
            Growth::Perhaps => works_on_old(),
            Growth::Never => works_on_old() && !fills_local(code),
        };
        // A helper that only prints before a throw is taken as it would be if it were inlined.
        let allocates = || growths.allocation(id.member, callee) > Growth::Never;
        let sign = match (repute(callee), code) {
            (Repute::Clear, _) => continue,
            (Repute::Certain | Repute::Likely | Repute::Suspect, _)
                if !is_runtime && kept.contains(&node) =>
            {
                Sign::Outlasts
            }
            (Repute::Likely, _) if works_on_old() => Sign::Outlasts,
            // A message is in the frame itself, and not behind a handle such as a lock's guard.
            (_, Some(code))
                if is_left_by_callee(&memory, first(call))
                    && grows(code, 1, false) == Growth::Surely =>
            {
                Sign::Outlasts
            }
            (Repute::None | Repute::Suspect, Some(code))
                if !is_runtime && (kept.contains(&node) || outlasts(code)) =>
            {
                Sign::Outlasts
            }
            // The library is given an argument to change it, but a global stream only to print.
            (Repute::Suspect, _) if works_on_old() && is_argument(analysis, first(call)) => {
                Sign::Outlasts
            }
            (Repute::Certain | Repute::Likely, _) if !is_heard[node] => Sign::Unheard,
            (Repute::None, Some(_))
                if !is_heard[node] && (!leads_to_throw[node] || allocates()) =>
            {
                Sign::Unheard
            }
            (Repute::Suspect, Some(code))
                if !is_heard[node] && grows(code, locals, false) == Growth::Surely =>
            {
                Sign::Unheard
            }
            (Repute::None, Some(code))
                if growths.is_own(code, callee)
                    && !used.contains(&node)
                    && !fills_local(code)
                    && allocates() =>
            {
                Sign::Unheard
            }
            _ => continue,
        };
        found.push((nodes[node].address(), sign));
    }
    found
}

/// The calls whose memory ends up in something old, or is given away.
fn kept(
    growths: &Growths<'_>,
    id: FunctionId,
    memory: &Memory<'_>,
    doomed: &[NodeId],
    used: &FxHashSet<NodeId>,
) -> FxHashSet<NodeId> {
    let (terms, stored) = (&memory.analysis.values.terms, memory.kept(doomed));
    let mut sources = Vec::new();
    // A move takes the words of a local container, here or in the library's code.
    for value in memory.behind(stored.clone()) {
        if let Term::Loaded { node, address, size: 8, .. } = terms.term(value)
            && memory.origin(address) == Origin::LOCAL
        {
            sources.push((node, address));
        }
    }
    for &node in doomed {
        let Some((callee, call)) = memory.call(node) else { continue };
        let adopts = || {
            let watched = Watched { arguments: 1, variables: false };
            let code = growths.graph.locate(id.member, callee);
            code.is_some_and(|code| growths.of(code, callee, watched) == Growth::Surely)
        };
        if let [object, given, ..] = call.arguments[..]
            && is_in_frame(memory, given)
            && memory.origin(object).is_watched
            && adopts()
        {
            sources.push((node, given));
        }
        let given = given_away(memory, node, used.contains(&node)).into_iter();
        sources.extend(given.filter(|&it| !is_thrown(memory, doomed, it)).map(|it| (node, it)));
    }
    let mut kept = memory.calls_behind(stored);
    kept.extend(sources.into_iter().flat_map(|it| makers(memory, doomed, it.0, it.1)));
    kept
}

/// Whether it is loaded from a place in the frame that only a callee can have filled.
fn is_left_by_callee(memory: &Memory<'_>, pointer: Value) -> bool {
    let terms = &memory.analysis.values.terms;
    let Term::Loaded { node, address, .. } = terms.term(terms.locate(pointer).base) else {
        return false;
    };
    let mut stores = (0..node).flat_map(|it| memory.analysis.stores(it));
    is_in_frame(memory, address) && stores.all(|it| it.address != address)
}

/// Whether an exception is made of the variable at `pointer`.
fn is_thrown(memory: &Memory<'_>, doomed: &[NodeId], pointer: Value) -> bool {
    let terms = &memory.analysis.values.terms;
    let is_room =
        |it| matches!(terms.term(it), Term::Result { node, .. } if takes_room(memory, node));
    let mut calls = doomed.iter().filter_map(|&it| memory.call(it));
    is_in_frame(memory, pointer)
        && calls.any(|(_, call)| is_room(first(call)) && call.arguments.contains(&pointer))
}

fn is_argument(analysis: &Analysis, pointer: Value) -> bool {
    let terms = &analysis.values.terms;
    matches!(terms.term(terms.locate(pointer).base), Term::Entry(_))
}

/// What `node` gives to the project's code in another file, or to a container. A call that returns
/// something or makes the exception may only read its arguments for the message.
fn given_away(memory: &Memory<'_>, node: NodeId, is_used: bool) -> Vec<Value> {
    let Some((callee, call)) = memory.call(node) else { return Vec::new() };
    if memory.links_node(callee, call) {
        return Vec::from_iter(
            call.arguments.iter().copied().find(|&it| memory.origin(it).is_local),
        );
    }
    let comes_back = !memory.analysis.graph.successors(node).is_empty();
    if callee.is_local || !comes_back || !is_projects(callee) {
        return Vec::new();
    }
    let is_local = |it| memory.origin(it).is_local;
    let answers = is_used || call.result_area.is_some_and(is_local);
    match () {
        _ if answers && is_in_frame(memory, first(call)) => Vec::new(),
        _ if answers || is_local(first(call)) => vec![first(call)],
        _ => call.arguments.clone(),
    }
}

/// The calls that took the memory at `pointer` before `node`, or that of the variable there.
fn makers(
    memory: &Memory<'_>,
    doomed: &[NodeId],
    node: NodeId,
    pointer: Value,
) -> FxHashSet<NodeId> {
    /// In bytes: a string, or a vector.
    const HANDLE: i64 = 24;
    let terms = &memory.analysis.values.terms;
    if !is_in_frame(memory, pointer) {
        return memory.calls_behind(vec![pointer]);
    }
    let calls = || doomed.iter().filter_map(|&it| Some((it, memory.call(it)?.1)));
    let is_before = memory.analysis.graph.reaching([node], |_, _| true);
    let earlier = doomed.iter().filter(|&&it| is_before[it]);
    let stores = earlier.flat_map(|&it| memory.analysis.stores(it)).filter(|store| {
        let offset = terms.as_constant(terms.minus(store.address, pointer));
        offset.is_some_and(|it| (0..HANDLE).contains(&(it as i64)))
    });
    let mut makers = memory.calls_behind(stores.map(|it| it.value).collect());
    let fills = |(it, call): &(NodeId, &CallTrace)| {
        *it != node
            && is_before[*it]
            && (first(call) == pointer || call.result_area == Some(pointer))
    };
    makers.extend(calls().filter(fills).map(|it| it.0));
    makers
}

fn is_in_frame(memory: &Memory<'_>, pointer: Value) -> bool {
    memory.analysis.values.terms.roots(pointer).has(Roots::STACK)
}

fn takes_room(memory: &Memory<'_>, node: NodeId) -> bool {
    memory.call(node).is_some_and(|it| makes_exception(it.0))
}

/// For each node, whether a panic after it is handed anything that it may have made. C++ takes the
/// room for an exception first, and hands over only what it then puts there.
fn heard(memory: &Memory<'_>, doomed: &[NodeId]) -> Vec<bool> {
    let Analysis { graph, values, .. } = memory.analysis;
    let rooms = doomed.iter().copied().filter(|&node| takes_room(memory, node));
    let is_throwing = graph.reached_from(rooms, |_, _| true);
    let is_made = |&value: &Value| {
        !matches!(values.terms.term(value), Term::Const(_) | Term::Garbage | Term::Opaque { .. })
    };
    let may_hold_message = |&value: &Value| match values.terms.term(values.terms.locate(value).base)
    {
        Term::Result { node, reg, .. } => {
            reg == memory.program.abi.results[0] && !takes_room(memory, node)
        }
        _ => memory.origin(value).is_local,
    };
    let listens = |&node: &NodeId| match memory.call(node) {
        None => {
            is_throwing[node]
                && memory.analysis.stores(node).any(|it| memory.may_store_pointer(&it))
        }
        Some((callee, call)) if graph.successors(node).is_empty() => {
            let is_throw = is_throwing[node] && callee.names.iter().any(|it| it == known::THROW);
            !is_throw
                && !callee.names.iter().any(|name| known::ends_without_message(name))
                && call.arguments.iter().any(is_made)
        }
        Some((_, call)) => {
            is_throwing[node]
                && !takes_room(memory, node)
                && call.arguments.iter().any(may_hold_message)
        }
    };
    let is_heard = graph.reaching(doomed.iter().copied().filter(listens), |_, _| true);
    is_heard.into_iter().zip(is_throwing).map(|(before, within)| before || within).collect()
}
