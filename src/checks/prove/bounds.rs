//! Which variables decide when a loop ends. A compiler can split one source loop into a part that
//! calls and a part that does not; the parts then share such a variable.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashSet;

use super::case::Case;
use super::estimate::{Estimator, Goal, Paths};
use crate::analysis::InductionVariable;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Predicate, Roots, Term, Value};
use crate::flow::{Digraph, Loop, NodeId};
use crate::machine::ir::Effect;

/// An edge out of a loop, with its condition.
pub(super) type Exit = (NodeId, NodeId, Predicate);

pub(super) struct Ending {
    /// The branches that leave the loop, bar those that abort, with their conditions.
    pub exits: Vec<Exit>,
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
            .filter(|&(_, to)| {
                !found.contains(to) && (case.can_return[to] || !case.can_return[found.nodes[0]])
            })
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

    /// Whether a loop whose count starts at `start` begins at the bound that `counter` is tested against.
    fn ends_at(&self, case: &Case<'_>, counter: &InductionVariable, start: Value) -> bool {
        let terms = case.terms;
        let at_start = |join| (join == counter.join).then_some(start);
        // The test may be of the value one step on, and from either side.
        let is_near = |a: u64, b: u64| {
            u64::from((a.wrapping_sub(b) as i32).unsigned_abs()) <= counter.step.unsigned_abs()
        };
        let is_bound = |&(.., predicate): &Exit| match predicate {
            Predicate::Less { left, right, .. } => {
                let sides = [stem(case, left), stem(case, right)];
                sides.contains(&counter.join) && sides.contains(&stem(case, start))
            }
            Predicate::Within { value, size, low, span } => {
                let reached = terms.low_part(terms.substitute(value, &at_start), size);
                terms
                    .as_constant(reached)
                    .is_some_and(|at| is_near(at, low) || is_near(at, low.wrapping_add(span)))
            }
            _ => false,
        };
        start != counter.start && start != Value::ZERO && self.exits.iter().any(is_bound)
    }

    /// What the deciders can be when the loop is entered, through the joins and selects before it.
    fn starts(&self, case: &Case<'_>, found: &Loop) -> FxHashSet<Value> {
        const MOST: usize = 64;
        let inputs =
            self.deciders.iter().filter_map(|&join| case.values.join_inputs(join)).flatten();
        let mut pending: Vec<Value> =
            inputs.filter(|(from, _)| !found.contains(*from)).map(|input| input.1).collect();
        let mut starts = FxHashSet::default();
        while let Some(value) = pending.pop().filter(|_| starts.len() < MOST) {
            if !starts.insert(value) {
                continue;
            }
            match case.terms.term(stem(case, value)) {
                Term::Select(_, then, otherwise) => pending.extend([then, otherwise]),
                Term::Join { node, .. } => {
                    let inputs = case.values.join_inputs(stem(case, value)).into_iter().flatten();
                    pending.extend(inputs.filter(|(from, _)| *from < node).map(|input| input.1));
                }
                _ => {}
            }
        }
        starts
    }

    /// The arguments that say how long the loop runs.
    pub fn bounds(&self, case: &Case<'_>) -> FxHashSet<Value> {
        let terms = case.terms;
        let is_number = |value| !matches!(terms.term(value), Term::Loaded { .. });
        let mut behind =
            case.values.ancestry(self.exits.iter().flat_map(|exit| exit.2.subjects()), is_number);
        behind.retain(|&value| matches!(terms.term(value), Term::Entry(_)));
        behind
    }

    /// [`Ending::bounds`], and the other run-time numbers that do: what earlier calls returned, the
    /// fixed places outside the stack that are loaded from, and the limits of an earlier loop whose
    /// last count is used.
    pub fn limits(&self, case: &Case<'_>, found: &Loop) -> FxHashSet<Value> {
        let loops = &case.analysis.loops;
        let (mut limits, behind) = self.own_limits(case, found);
        let earlier = behind.into_iter().filter_map(|value| {
            let Term::Join { node, .. } = case.terms.term(value) else { return None };
            let index = loops.innermost[node]?;
            let is_apart = !found.contains(node) && !loops.all[index].contains(found.nodes[0]);
            (is_apart && case.values.induction_variable(value).is_some()).then_some(index)
        });
        for index in earlier.collect::<FxHashSet<usize>>() {
            let earlier = &loops.all[index];
            limits.extend(Ending::of(case, earlier).own_limits(case, earlier).0);
        }
        limits
    }

    /// The limits that the exits name themselves, and all the numbers that they depend on.
    fn own_limits(&self, case: &Case<'_>, found: &Loop) -> (FxHashSet<Value>, FxHashSet<Value>) {
        let terms = case.terms;
        let limits = RefCell::new(FxHashSet::default());
        let is_number = |value| {
            let is_fixed = |address| {
                terms.properties(address).born.is_none() && !terms.roots(address).has(Roots::STACK)
            };
            let (limit, is_number) = match terms.term(value) {
                Term::Loaded { address, .. } => (is_fixed(address).then_some(address), false),
                Term::Result { node, .. } => ((node < found.nodes[0]).then_some(value), true),
                term => (matches!(term, Term::Entry(_)).then_some(value), true),
            };
            limits.borrow_mut().extend(limit);
            is_number
        };
        let subjects = self.exits.iter().flat_map(|exit| exit.2.subjects());
        let behind = case.values.ancestry(subjects, is_number);
        (limits.into_inner(), behind)
    }
}

/// `value` without its constant part and its width.
pub(super) fn stem(case: &Case<'_>, value: Value) -> Value {
    case.terms.locate(case.terms.low_part(value, 4)).base
}

/// The joins in `found` that `values` depend on.
pub(super) fn joins_behind(
    case: &Case<'_>,
    values: impl IntoIterator<Item = Value>,
    found: &Loop,
) -> FxHashSet<Value> {
    let terms = case.terms;
    let mut joins =
        case.values.ancestry(values, |value| terms.properties(value).is_renamed_at(found.nodes[0]));
    joins.retain(
        |&value| matches!(terms.term(value), Term::Join { node, .. } if found.contains(node)),
    );
    joins
}

/// Whether `inner` can end `outer` in the way that `outer` ends: by a counter if it has one, and
/// otherwise at all, as when both read on to the end of a file.
pub(super) fn takes_over_count(
    case: &Case<'_>,
    outer: &Loop,
    ending: &Ending,
    inner: &Loop,
) -> bool {
    let is_counted = |exit: &Exit| {
        let mut joins = joins_behind(case, exit.2.subjects(), inner).into_iter();
        joins.any(|join| case.values.induction_variable(join).is_some())
            && !tests_data(case, exit, inner)
    };
    let (within, own): (Vec<_>, Vec<_>) =
        ending.exits.iter().partition(|exit| inner.contains(exit.0));
    let has_counter = !ending.carried_by(case, outer).is_empty() && !own.is_empty();
    within.iter().any(|exit| !has_counter || is_counted(exit))
}

/// Whether `exit` depends on what `found` loads or gets from a call.
pub(super) fn tests_data(case: &Case<'_>, exit: &Exit, found: &Loop) -> bool {
    let is_fresh = |value| case.terms.properties(value).is_renamed_at(found.nodes[0]);
    let is_data = |value| match case.terms.term(value) {
        Term::Loaded { node, .. } | Term::Result { node, .. } => found.contains(node),
        _ => false,
    };
    case.values.ancestry(exit.2.subjects(), is_fresh).into_iter().any(is_data)
}

/// A loop with how it starts and ends.
pub(super) struct Counted<'a> {
    pub found: &'a Loop,
    pub ending: Ending,
    counters: Vec<InductionVariable>,
    starts: FxHashSet<Value>,
    limits: OnceCell<FxHashSet<Value>>,
}

impl<'a> Counted<'a> {
    pub fn of(case: &Case<'_>, found: &'a Loop) -> Counted<'a> {
        let ending = Ending::of(case, found);
        let counters = ending
            .carried_by(case, found)
            .into_iter()
            .filter_map(|join| case.values.induction_variable(join))
            .collect();
        Counted {
            found,
            starts: ending.starts(case, found),
            counters,
            ending,
            limits: OnceCell::new(),
        }
    }

    /// Whether one run-time number has a say in how long both run.
    pub fn shares_limit(&self, case: &Case<'_>, other: &Counted<'_>) -> bool {
        !self.limits(case).is_disjoint(other.limits(case))
    }

    pub fn limits(&self, case: &Case<'_>) -> &FxHashSet<Value> {
        self.limits.get_or_init(|| self.ending.limits(case, self.found))
    }

    pub fn only_counts(&self, case: &Case<'_>) -> bool {
        !self.counters.is_empty() && self.stays_in_place(case)
    }

    /// Whether it neither calls nor walks through memory, as a checksum would.
    pub fn stays_in_place(&self, case: &Case<'_>) -> bool {
        let is_busy = |&node: &NodeId| {
            let walks = |(index, effect): (usize, &Effect)| match *effect {
                Effect::Load { address, .. } | Effect::Store { address, .. } => {
                    let address = case.values.traces[node].operand(case.terms, index, address);
                    case.terms.properties(address).is_renamed_at(self.found.nodes[0])
                }
                Effect::LoadOpaque { .. } | Effect::StoreOpaque { .. } => true,
                _ => false,
            };
            let node = &case.graph.nodes[node];
            matches!(node.step, Step::Call(_) | Step::Trap)
                || node.effects().iter().enumerate().any(walks)
        };
        !self.found.nodes.iter().any(is_busy)
    }

    /// Whether what ends it is multiplied on each trip.
    pub fn scales_counter(&self, case: &Case<'_>) -> bool {
        self.ending.carried_by(case, self.found).into_iter().any(|join| {
            let mut inputs = case.values.join_inputs(join).into_iter().flatten();
            inputs.any(|&(_, next)| {
                let parts = case.terms.linear(case.terms.low_part(next, 4)).1;
                parts.iter().any(|&(part, scale)| part == join && scale != 1)
            })
        })
    }

    /// Whether it counts on from where `first` stopped.
    pub fn continues(&self, case: &Case<'_>, first: &Counted<'_>) -> bool {
        let agree = |a: &InductionVariable| {
            self.counters.iter().any(|b| a.step.signum() == b.step.signum())
        };
        let is_same_way = self.counters.is_empty()
            || first.counters.is_empty()
            || first.counters.iter().any(agree);
        let is_end = |&start: &Value| {
            first.ending.deciders.contains(&stem(case, start))
                || first.counters.iter().any(|counter| first.ending.ends_at(case, counter, start))
        };
        // A compiler may give either loop a pointer or a counter of its own, and then only the count tells.
        let takes_the_rest = || {
            let index = |one: &Counted<'_>| case.analysis.loops.innermost[one.found.nodes[0]];
            index(self).zip(index(first)).is_some_and(|(second, first)| {
                Estimator::new(case.analysis, None).takes_the_rest(second, first)
            })
        };
        first.found.nodes[0] < self.found.nodes[0]
            && (is_same_way && self.starts.iter().any(is_end)
                || self.takes_cursor(case, first)
                || takes_the_rest())
    }

    /// Whether it makes few trips, however large the count that it shares with `main`.
    pub fn is_remainder_of(&self, case: &Case<'_>, main: &Counted<'_>) -> bool {
        const FEW: f64 = 64.0;
        let (estimator, header) = (Estimator::new(case.analysis, None), self.found.nodes[0]);
        let is_short = |index| {
            let after = &case.graph.reached_from([main.found.nodes[0]], |_, _| true);
            let before = &case.graph.reaching([header], |_, _| true);
            let counts = estimator.exits(index).into_iter().filter_map(|exit| exit.1);
            let counts = counts.filter(|count| count.as_constant().is_none());
            let paths = Paths { after, before, header, are_first_trips: false };
            estimator.meets(counts.map(|count| Goal::small(count, FEW)).collect(), &paths)
        };
        self.shares_limit(case, main) && case.analysis.loops.innermost[header].is_some_and(is_short)
    }

    /// Whether it starts from a cursor of `first`'s that is no counter: a list's pointer, or a copy of
    /// a count that is kept in memory.
    fn takes_cursor(&self, case: &Case<'_>, first: &Counted<'_>) -> bool {
        let (values, terms) = (case.values, case.terms);
        let is_fresh = |value| terms.properties(value).is_renamed_at(first.found.nodes[0]);
        let is_number = |value| is_fresh(value) && !matches!(terms.term(value), Term::Join { .. });
        let tested = first.ending.exits.iter().flat_map(|exit| exit.2.subjects());
        let tested =
            Vec::from_iter(tested.filter(|&it| matches!(terms.term(it), Term::Loaded { .. })));
        let is_cursor = |join: Value| {
            let mut inputs = values.join_inputs(join).into_iter().flatten();
            inputs.any(|&(from, next)| {
                first.found.contains(from) && tested.contains(&terms.locate(next).base)
            })
        };
        let behind = values.ancestry(self.starts.iter().copied(), is_number);
        let mut used = behind
            .iter()
            .flat_map(|&it| terms.term(it).inputs())
            .chain(self.starts.iter().copied());
        used.any(is_cursor)
    }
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

/// Whether `outer` has no counter but that of `inner`, as when both loops use one `i`.
pub(super) fn restarts_counter(
    case: &Case<'_>,
    outer: &Loop,
    ending: &Ending,
    inner: &Loop,
) -> bool {
    let is_counter = |&join: &Value| case.values.induction_variable(join).is_some();
    ending.carried_by(case, outer).is_empty()
        && ending.carried_by(case, inner).iter().any(is_counter)
}

/// Whether `inner` advances a counter that ends `outer`, and that is kept where calls may change
/// it. Such a counter has no join, and is loaded again after each call.
pub(super) fn shares_counter_in_memory(
    case: &Case<'_>,
    outer: &Loop,
    ending: &Ending,
    inner: &Loop,
) -> bool {
    let terms = case.terms;
    let is_recent = |value| terms.properties(value).is_renamed_at(outer.nodes[0]);
    let loaded_from = |value| match terms.term(value) {
        Term::Loaded { address, .. } if !is_recent(address) => Some(address),
        _ => None,
    };
    let tested = ending.exits.iter().flat_map(|exit| exit.2.subjects());
    let places: FxHashSet<Value> =
        case.values.ancestry(tested, is_recent).into_iter().filter_map(loaded_from).collect();
    let inner_tests =
        || Ending::of(case, inner).exits.into_iter().flat_map(|exit| exit.2.subjects());
    let counts_inner = |value| match terms.term(value) {
        Term::Join { node, .. } => inner.headers.contains(&node),
        Term::Loaded { node, address, .. } => inner.contains(node) && places.contains(&address),
        _ => false,
    };
    let stores = case.stores(&outer.nodes).into_iter();
    let stored = stores.filter(|it| places.contains(&it.address)).map(|it| it.value);
    let mut shared = case.values.ancestry(stored, is_recent);
    shared.retain(|&value| counts_inner(value));
    let is_tested = |value: &Value| {
        matches!(terms.term(*value), Term::Loaded { .. })
            || case.values.ancestry(inner_tests(), is_recent).contains(value)
    };
    shared.iter().any(is_tested)
}
