//! The calls on the way to a panic that cannot be for its message. A message is made in the frame
//! or in fresh memory, and is handed to the call that does not come back.

use crate::analysis::cfg::{Callee, Step};
use crate::analysis::values::{CallTrace, Roots, Term, Value};
use crate::analysis::{Analysis, CallGraph, FunctionId, Program};
use crate::flow::known::{self, Conduct, Repute};
use crate::flow::{Digraph, NodeId};
use crate::machine::ir::Effect;

/// Why a call is not for a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    /// It grows something that was there before, or its memory is kept in such a thing.
    Outlasts,
    /// No panic after it is handed anything.
    Unheard,
}

/// Those of one function, by their addresses.
pub(super) fn calls(graph: &CallGraph<'_>, id: FunctionId) -> Vec<(u64, Sign)> {
    let program = &graph.members[id.member];
    let Some(analysis) = graph.function(id).and_then(|it| program.analyse_alone(&it)) else {
        return Vec::new();
    };
    let (nodes, goes_on) = (&analysis.graph.nodes, analysis.goes_on());
    let doomed = Vec::from_iter(analysis.graph.ids().filter(|&node| !goes_on[node]));
    let kept = kept_results(program, &analysis, &doomed);
    let listeners = doomed.iter().copied().filter(|&node| takes_message(&analysis, node));
    let is_heard = analysis.graph.reaching(listeners, |_, _| true);
    let mut found = Vec::new();
    for node in doomed.into_iter().filter(|&node| !nodes[node].successors.is_empty()) {
        let (Step::Call(callee), Some(call)) =
            (&nodes[node].step, &analysis.values.traces[node].call)
        else {
            continue;
        };
        let has_code = graph.locate(id.member, callee).is_some();
        let is_runtime = callee.names.iter().any(|name| name.starts_with("__cxa_"));
        let works_on_old = || !call.may_return_in_memory && is_old(program, &analysis, first(call));
        let sign = match repute(callee) {
            Repute::Clear => continue,
            Repute::Certain | Repute::Likely if kept.contains(&node) => Sign::Outlasts,
            Repute::Likely if works_on_old() => Sign::Outlasts,
            Repute::None | Repute::Suspect
                if has_code && !is_runtime && (works_on_old() || kept.contains(&node)) =>
            {
                Sign::Outlasts
            }
            // The library is given an argument to change it, but a global stream only to print.
            Repute::Suspect if works_on_old() && is_argument(&analysis, first(call)) => {
                Sign::Outlasts
            }
            Repute::Certain | Repute::Likely if !is_heard[node] => Sign::Unheard,
            Repute::None if has_code && !is_heard[node] => Sign::Unheard,
            _ => continue,
        };
        found.push((nodes[node].address(), sign));
    }
    found
}

fn repute(callee: &Callee) -> Repute {
    let reputes = callee.names.iter().map(|name| Conduct::Allocate.repute(name, true));
    reputes.max().unwrap_or(Repute::None)
}

fn first(call: &CallTrace) -> Value {
    call.arguments.first().copied().unwrap_or(Value::GARBAGE)
}

fn is_argument(analysis: &Analysis, pointer: Value) -> bool {
    let terms = &analysis.values.terms;
    matches!(terms.term(terms.locate(pointer).base), Term::Entry(_))
}

/// Whether `pointer` leads to what an argument or a variable holds.
fn is_old(program: &Program<'_>, analysis: &Analysis, pointer: Value) -> bool {
    let terms = &analysis.values.terms;
    let is_old = |source: Value| match terms.term(terms.locate(source).base) {
        Term::Entry(reg) => program.abi.arguments.contains(&reg),
        Term::Loaded { address, size: 8, .. } => !terms.roots(address).has(Roots::STACK),
        _ => terms
            .as_constant(source)
            .is_some_and(|it| program.image.is_variable(it) || program.image.is_import(it)),
    };
    analysis.values.sources(pointer, |it| it).is_some_and(|all| all.into_iter().any(is_old))
}

/// The calls whose results the `doomed` nodes store in something old, or give to the project's
/// code in another file.
fn kept_results(program: &Program<'_>, analysis: &Analysis, doomed: &[NodeId]) -> Vec<NodeId> {
    let (values, mut stored) = (&analysis.values, Vec::new());
    let is_projects = |name: &String| {
        !(known::is_standard_library(name) || known::is_builtin(name) || name.starts_with("__"))
    };
    for &node in doomed {
        if let (Step::Call(callee), Some(call)) =
            (&analysis.graph.nodes[node].step, &values.traces[node].call)
            && !(callee.is_local
                || callee.model.is_some()
                || analysis.graph.successors(node).is_empty())
            && repute(callee) == Repute::None
            && callee.names.iter().all(is_projects)
        {
            stored.push(first(call));
        }
        for (index, effect) in analysis.graph.nodes[node].effects().iter().enumerate() {
            let Effect::Store { address, value, .. } = *effect else { continue };
            let read = |operand| values.traces[node].operand(&values.terms, index, operand);
            stored.extend(is_old(program, analysis, read(address)).then(|| read(value)));
        }
    }
    let is_copied = |value| !matches!(values.terms.term(value), Term::Loaded { .. });
    let call = |value| match values.terms.term(value) {
        Term::Result { node, .. } => Some(node),
        _ => None,
    };
    values.ancestry(stored, is_copied).into_iter().filter_map(call).collect()
}

/// Whether it is a call that does not come back, and that is given something made at run time.
fn takes_message(analysis: &Analysis, node: NodeId) -> bool {
    let (Step::Call(callee), Some(call)) =
        (&analysis.graph.nodes[node].step, &analysis.values.traces[node].call)
    else {
        return false;
    };
    let is_made = |&value: &Value| {
        !matches!(
            analysis.values.terms.term(value),
            Term::Const(_) | Term::Garbage | Term::Opaque { .. }
        )
    };
    analysis.graph.successors(node).is_empty()
        && !callee.names.iter().any(|name| known::ends_without_message(name))
        && call.arguments.iter().any(is_made)
}
