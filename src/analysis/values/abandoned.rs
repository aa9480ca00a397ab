//! The slots in which a trip has left a stack address, and that its loop's header lacks. The address
//! is taken not to escape by that, until something is seen that may read the slot.

use super::layout::{Escaped, Layout, Span};
use super::properties::Roots;
use super::state::State;
use super::term::{Term, Terms};
use super::trace::Trace;
use crate::analysis::cfg::Graph;
use crate::flow::NodeId;
use crate::machine::ir::Effect;

#[derive(Default)]
pub(super) struct Abandoned {
    /// Those of this pass.
    slots: Vec<Span>,
    reread: Vec<Span>,
}

impl Abandoned {
    pub fn start_pass(&mut self) {
        self.slots.clear();
    }

    /// Takes them out of `state`, which comes round to `header`.
    pub fn take_from(&mut self, terms: &Terms, state: &mut State, header: &State) {
        state.slots.retain(|slot| {
            let is_abandoned = terms.roots(slot.value).has(Roots::STACK)
                && slot.span.is_on_stack()
                && !slot.is_saved
                && header.slot_at(slot.span.at).is_none()
                && !self.reread.contains(&slot.span);
            if is_abandoned {
                self.slots.push(slot.span);
            }
            !is_abandoned
        });
    }

    /// Whether anything may read one of them, and not know what it gets.
    pub fn find_rereads(
        &mut self,
        graph: &Graph,
        terms: &Terms,
        layout: &Layout,
        traces: &[Trace],
    ) -> bool {
        let known = self.reread.len();
        for (id, trace) in traces.iter().enumerate() {
            if self.slots.is_empty() {
                break;
            }
            let read = spans_read(graph, terms, id, trace);
            let is_read = |slot: &mut Span| {
                trace.escaped.exposes(terms, slot)
                    || read.iter().any(|it| layout.may_overlap(terms, it, slot, Escaped::NOTHING))
            };
            self.reread.extend(self.slots.extract_if(.., is_read));
        }
        self.reread.len() > known
    }
}

fn spans_read(graph: &Graph, terms: &Terms, id: NodeId, trace: &Trace) -> Vec<Span> {
    let from = |address| Span::new(terms, address, Span::UNBOUNDED);
    let mut read = Vec::new();
    for (index, effect) in graph.nodes[id].effects().iter().enumerate() {
        match (effect, trace.written(index).map(|it| terms.term(it))) {
            (Effect::Load { .. }, Some(Term::Loaded { node, address, size, .. })) if node == id => {
                read.push(Span::new(terms, address, size.into()));
            }
            (
                &Effect::LoadOpaque { address, .. }
                | &Effect::StoreOpaque { source: Some(address), .. },
                _,
            ) => read.push(from(trace.operand(terms, index, address))),
            _ => {}
        }
    }
    let copied = trace.call.as_ref().and_then(|it| it.arguments.get(it.model?.reads?));
    read.extend(copied.map(|&address| from(address)));
    read
}
