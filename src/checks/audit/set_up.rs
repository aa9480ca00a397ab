//! The set-up of a static in a timed loop. It runs once, however much it does.

use super::callee::CallKind;
use super::timeline::Timeline;
use crate::analysis::TimedRegion;
use crate::analysis::values::{Roots, Term, Value};
use crate::flow::{Digraph, NodeId};

/// Stops the timer for what a guard lets run only once: code that asks C++'s runtime, or that sets
/// the flag which led to it. The call that asks is left, to show for it.
pub(super) fn leave_out(timeline: &Timeline<'_>, region: &mut TimedRegion) {
    let graph = timeline.graph();
    let asks = |id: NodeId| timeline.call(id) == Some(CallKind::Guard);
    for nodes in &region.loops {
        let stores = Vec::from_iter(nodes.iter().filter_map(|&id| StaticStore::at(timeline, id)));
        let has_question = nodes.iter().any(|&id| asks(id));
        if !has_question && !stores.iter().any(|it| it.sets_flag) {
            continue;
        }
        for &guard in nodes {
            let Some(tested) = static_tested(timeline, guard) else { continue };
            let setter = match Vec::from_iter(stores.iter().filter(|it| it.address == tested))[..] {
                [only] if only.sets_flag => Some(only.node),
                _ => None,
            };
            for &side in graph.successors(guard).iter().filter(|_| has_question || setter.is_some())
            {
                let is_open =
                    |from, to| (from, to) != (guard, side) && nodes.binary_search(&to).is_ok();
                let others =
                    graph.successors(guard).iter().copied().filter(|&to| is_open(guard, to));
                let reached = graph.reached_from(others, is_open);
                let guarded = Vec::from_iter(nodes.iter().copied().filter(|&id| !reached[id]));
                if reached[guard] && guarded.iter().any(|&id| asks(id) || setter == Some(id)) {
                    guarded.into_iter().for_each(|id| region.is_timed[id] &= asks(id));
                }
            }
        }
    }
}

/// Whether it is the address of a global or a thread-local variable.
fn is_static(timeline: &Timeline<'_>, address: Value) -> bool {
    let terms = &timeline.analysis.values.terms;
    terms.as_constant(address).is_some() || terms.roots(address).has(Roots::THREAD_LOCAL)
}

/// The address of the static that a branch tests.
fn static_tested(timeline: &Timeline<'_>, branch: NodeId) -> Option<Value> {
    let values = &timeline.analysis.values;
    let address = |value| match values.terms.term(value) {
        Term::Loaded { address, .. } => Some(address).filter(|&it| is_static(timeline, it)),
        _ => None,
    };
    let tested = values.ancestry(values.traces[branch].branch?.subjects(), |_| true);
    tested.into_iter().filter_map(address).max()
}

struct StaticStore {
    node: NodeId,
    address: Value,
    sets_flag: bool,
}

impl StaticStore {
    fn at(timeline: &Timeline<'_>, node: NodeId) -> Option<StaticStore> {
        let store = timeline.analysis.stores(node).find(|it| is_static(timeline, it.address))?;
        let sets_flag = timeline.analysis.values.terms.as_constant(store.value) == Some(1);
        Some(StaticStore { node, address: store.address, sets_flag })
    }
}
