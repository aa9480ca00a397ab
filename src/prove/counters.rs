//! Which variables decide when a loop ends. A compiler can split one source loop into a part that
//! calls and a part that does not; the parts then share such a variable.

use rustc_hash::FxHashSet;

use super::case::Case;
use crate::cfg::{Loop, NodeId};
use crate::values::{Counter, Predicate, Term, Value};

pub(super) struct Ending {
    /// The branches that leave the loop for code that returns, with their conditions.
    pub exits: Vec<(NodeId, NodeId, Predicate)>,
    /// The joins, in the loop, that those conditions depend on.
    pub deciders: FxHashSet<Value>,
}

impl Ending {
    pub fn of(case: &Case<'_>, found: &Loop) -> Ending {
        let edges = found
            .nodes
            .iter()
            .flat_map(|&from| case.graph.nodes[from].successors.iter().map(move |&to| (from, to)));
        let exits: Vec<_> = edges
            .filter(|&(_, to)| !found.contains(to) && case.can_return[to])
            .map(|(from, to)| (from, to, case.values.edge_condition(case.graph, from, to)))
            .collect();
        let deciders = joins_behind(case, exits.iter().flat_map(|exit| exit.2.subjects()), found);
        Ending { exits, deciders }
    }

    /// The deciders that are joins at one of `found`'s headers.
    pub fn carried_by(&self, case: &Case<'_>, found: &Loop) -> Vec<Value> {
        let joins = found.headers.iter().flat_map(|&header| case.values.joins_at(header));
        joins.map(|(join, _)| join).filter(|join| self.deciders.contains(join)).collect()
    }

    pub fn counters(&self, case: &Case<'_>, found: &Loop) -> Vec<Counter> {
        self.carried_by(case, found)
            .into_iter()
            .filter_map(|join| case.values.counter(join))
            .collect()
    }

    /// Whether `start` is where `counter` stops: its last value, or the bound that it is tested against.
    fn ends_at(&self, case: &Case<'_>, counter: &Counter, start: Value) -> bool {
        let terms = case.terms;
        let base = |value| terms.locate(terms.low_part(value, 4)).base;
        let is_bound = |candidate: Value| {
            let at_candidate = |join| (join == counter.join).then_some(candidate);
            self.exits.iter().any(|&(.., predicate)| match predicate {
                Predicate::Less { left, right, .. } => {
                    let sides = [base(left), base(right)];
                    sides.contains(&counter.join) && sides.contains(&base(candidate))
                }
                Predicate::Within { value, size, low, span } => {
                    let reached = terms.low_part(terms.substitute(value, &at_candidate), size);
                    // The test may be of the value one step on, and from either side.
                    let is_edge = |reached: u64| {
                        let near = |edge: u64| {
                            (reached.wrapping_sub(edge) as i32).unsigned_abs() as u64
                                <= counter.step.unsigned_abs()
                        };
                        near(low) || near(low.wrapping_add(span))
                    };
                    reached != value && terms.as_constant(reached).is_some_and(is_edge)
                }
                _ => false,
            })
        };
        let mut pending = vec![start];
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if base(value) == counter.join || (value != counter.start && is_bound(value)) {
                return true;
            }
            if let Term::Select(_, then, otherwise) = terms.term(value) {
                pending.extend([then, otherwise]);
            }
            let inputs = case.values.join_inputs(base(value)).filter(|_| seen.insert(base(value)));
            pending.extend(inputs.into_iter().flatten().map(|input| input.1));
        }
        false
    }
}

/// The joins in `found` that `values` depend on.
pub(super) fn joins_behind(
    case: &Case<'_>,
    values: impl IntoIterator<Item = Value>,
    found: &Loop,
) -> FxHashSet<Value> {
    let terms = case.terms;
    let mut joins =
        case.values.ancestry(values, |value| terms.summary(value).is_renamed_at(found.nodes[0]));
    joins.retain(
        |&value| matches!(terms.term(value), Term::Join { node, .. } if found.contains(node)),
    );
    joins
}

/// Whether `second` counts on from where `first` stopped.
pub(super) fn continues(case: &Case<'_>, first: &Loop, second: &Loop) -> bool {
    let ending = Ending::of(case, first);
    let later = Ending::of(case, second).counters(case, second);
    ending.counters(case, first).iter().any(|counter| {
        let goes_on = |next: &Counter| {
            next.step.signum() == counter.step.signum() && ending.ends_at(case, counter, next.start)
        };
        later.iter().any(goes_on)
    })
}

/// A variable that decides when `outer` ends, and that `inner` advances for it.
pub(super) fn shared_decider(
    case: &Case<'_>,
    outer: &Loop,
    ending: &Ending,
    inner: &Loop,
) -> Option<Value> {
    let carried = ending.carried_by(case, outer);
    let fed_back = joins_behind(case, carried.iter().copied(), outer);
    ending.carried_by(case, inner).into_iter().find(|&join| {
        fed_back.contains(&join) && {
            let behind = joins_behind(case, [join], outer);
            carried.iter().any(|outer_join| behind.contains(outer_join))
        }
    })
}
