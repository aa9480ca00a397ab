//! For `observed`: tells a store that the source asks for from one that the compiler needs.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::At;
use super::search::Search;
use crate::analysis::Access;
use crate::analysis::cfg::{ContextId, ROOT_CONTEXT, Step};
use crate::analysis::values::{Cell, Location, Roots, Span, Term, Value};
use crate::checks::prove::case::Case;
use crate::flow::{Loop, NodeId};
use crate::machine::ir::{Effect, Operand};

pub(super) struct Frames {
    /// The top of the frame of each spliced callee that makes calls of its own.
    tops: FxHashMap<ContextId, Location>,
    hold_variables: OnceCell<bool>,
}

impl Frames {
    pub fn of(case: &Case<'_>) -> Frames {
        let nodes = &case.graph.nodes;
        let calling = nodes.iter().filter(|node| is_call(&node.step));
        let calling: FxHashSet<ContextId> = calling.map(|node| node.context).collect();
        let entries = case.graph.ids().filter(|&id| matches!(nodes[id].step, Step::Enter(_)));
        let tops = entries.map(|id| {
            let top = case.terms.locate(case.values.traces[id].stack_pointer);
            (nodes[nodes[id].successors[0]].context, top)
        });
        let tops = tops.filter(|(context, _)| calling.contains(context)).collect();
        Frames { tops, hold_variables: OnceCell::new() }
    }
}

/// Whether the function looks unoptimised: each loop reads the frame, and counts in no register.
/// With no loop, it keeps its first argument there.
fn holds_variables(case: &Case<'_>) -> bool {
    let all = &case.analysis.loops.all;
    let counts = |(join, _): (Value, _)| {
        matches!(case.terms.term(join), Term::Join { cell: Cell::Reg(reg), .. } if reg != case.program.abi.stack_pointer)
            && case.values.induction_variable(join).is_some()
    };
    let is_in_frame = |load: &Access| case.terms.roots(load.address).has(Roots::STACK);
    let is_in_memory = |found: &Loop| {
        !case.values.joins_at(found.nodes[0]).any(counts)
            && case.loads(&found.nodes).iter().any(is_in_frame)
    };
    let keeps_argument = |store: &Access| {
        is_in_frame(store)
            && matches!(case.terms.term(case.terms.low_part(store.value, 4)), Term::Entry(reg) if reg == case.program.abi.arguments[0])
    };
    match all.is_empty() {
        true => case.stores(&Vec::from_iter(case.graph.ids())).iter().any(keeps_argument),
        false => all.iter().all(is_in_memory),
    }
}

fn is_call(step: &Step) -> bool {
    matches!(step, Step::Call(_) | Step::Enter(_) | Step::Trap)
}

impl Search<'_> {
    /// Whether a store only keeps a caller's register or a callee's argument safe, or only aligns the
    /// stack. `black_box` stores to a frame of its own too, but calls nothing.
    pub fn is_saving(&self, node: NodeId, value: Operand, span: &Span) -> bool {
        let (abi, node) = (self.case.program.abi, &self.case.graph.nodes[node]);
        let is_push =
            node.effects().iter().any(|effect| effect.output() == Some(abi.stack_pointer));
        let is_preserved = value.reg().is_some_and(|reg| abi.preserved.contains(&reg));
        let is_private = self
            .frames
            .tops
            .get(&node.context)
            .is_some_and(|top| top.base != span.at.base || span.at.offset < top.offset);
        span.is_on_stack()
            && (is_push || is_private || (is_preserved && node.context != ROOT_CONTEXT))
    }

    /// Whether `span` is in the frame of code that keeps every variable there, and nothing has its
    /// address, as `black_box` would.
    pub fn is_variable(&self, span: &Span) -> bool {
        span.is_on_stack()
            && *self.frames.hold_variables.get_or_init(|| holds_variables(self.case))
            && !self.case.takes_address(span.at)
    }

    /// Whether a store to the stack is loaded again after a call, as a spill is and `black_box` is not.
    pub fn is_spill(&self, store: NodeId, span: &Span) -> bool {
        const FARTHEST: usize = 256;
        let case = self.case;
        let effects = case.graph.nodes[store].effects().iter().enumerate();
        let stored = Vec::from_iter(effects.filter_map(|(effect, it)| match *it {
            Effect::Store { value, .. } => Some(self.value(At { node: store, effect }, value)),
            _ => None,
        }));
        // clang may spill a value where it is made, and again at the top of the loop.
        let is_stored_again = |value| {
            let sources = case.values.sources(value, |it| it).unwrap_or_default();
            !stored.contains(&value) && sources.iter().any(|it| stored.contains(it))
        };
        let mut seen = FxHashSet::default();
        let after = |node: NodeId, has_called| {
            case.graph.nodes[node].successors.iter().map(move |&next| (next, has_called))
        };
        let mut pending: Vec<(NodeId, bool)> =
            after(store, false).filter(|_| span.is_on_stack()).collect();
        while let Some((node, has_called)) = pending.pop().filter(|_| seen.len() < FARTHEST) {
            let is_here = |effect, address| {
                case.terms.locate(self.value(At { node, effect }, address)) == span.at
            };
            let is_loaded =
                case.graph.nodes[node].effects().iter().enumerate().find_map(|(index, effect)| {
                    match *effect {
                        Effect::Load { address, .. } if has_called && is_here(index, address) => {
                            Some(true)
                        }
                        Effect::Store { address, value, .. } if is_here(index, address) => {
                            let value = self.value(At { node, effect: index }, value);
                            (!is_stored_again(value)).then_some(false)
                        }
                        _ => None,
                    }
                });
            match is_loaded {
                Some(true) => return true,
                None if seen.insert((node, has_called)) => {
                    pending
                        .extend(after(node, has_called || is_call(&case.graph.nodes[node].step)));
                }
                _ => {}
            }
        }
        false
    }
}
