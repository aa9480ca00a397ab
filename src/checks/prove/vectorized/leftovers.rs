//! Which scalar or narrow loops only do what a vector loop leaves over.
//!
//! - A **remainder** goes on through memory from where the vector loop stopped, and makes no more
//!   trips than a few of the vector loop's stand for. A peeled head is the same, but comes first.
//! - A **fallback** runs instead of the vector loop and stores to the same places. Only the
//!   addresses, strides and counts of the two decide which runs.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::estimate::{Estimate, Estimator, Goal, Paths, Unknown};
use crate::analysis::Analysis;
use crate::analysis::values::{Predicate, Term, Value};
use crate::base::order::Order;
use crate::flow::{Digraph, Loop, NodeId};
use crate::machine::Class;
use crate::machine::ir::{Effect, mask, sign_extend};

/// How many streams of a loop are compared, and how many pairs of loops in a function.
const MOST_STREAMS: usize = 12;
const MOST_PAIRS: usize = 4_096;

/// The most iterations that a vector loop may leave to its fallback for being too few.
const FEW: f64 = 4_096.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Excuse {
    None,
    /// It goes on from a vector loop, for a count that is not known.
    Possible,
    Proved,
}

/// Accesses that walk through memory as a loop goes round.
struct Stream {
    start: Estimate,
    /// In bytes a trip, if that is a constant.
    stride: Option<f64>,
    is_store: bool,
}

struct Walk<'a> {
    index: usize,
    found: &'a Loop,
    streams: Vec<Stream>,
    /// Whether it neither walks through memory nor computes with floats.
    is_idle: bool,
    /// Its count, by each exit that tells.
    counts: Vec<Estimate>,
    /// The run-time numbers that its addresses and its exits depend on.
    parameters: FxHashSet<Unknown>,
    /// The nodes that it leads to, and that lead to it, within one trip of any loop around it.
    after: Vec<bool>,
    before: Vec<bool>,
}

pub(super) struct Leftovers<'a> {
    analysis: &'a Analysis,
    estimator: Estimator<'a>,
}

impl<'a> Leftovers<'a> {
    pub fn new(analysis: &'a Analysis) -> Leftovers<'a> {
        Leftovers { analysis, estimator: Estimator { analysis } }
    }

    /// For each of the loops `others`, by index, whether one of the vector loops `wide` excuses it.
    /// A loop that is excused can have a remainder of its own.
    pub fn excuse(&self, wide: Vec<usize>, others: &[usize]) -> Vec<Excuse> {
        let mut excuses = vec![Excuse::None; others.len()];
        if wide.is_empty() || others.is_empty() {
            return excuses;
        } else if (wide.len() + others.len()) * others.len() > MOST_PAIRS {
            return vec![Excuse::Possible; others.len()];
        }
        let walks = Vec::from_iter(others.iter().chain(&wide).map(|&index| self.walk(index)));
        let mut anchors = Vec::from_iter(others.len()..walks.len());
        while let Some(anchor) = anchors.pop() {
            for (at, excuse) in excuses.iter_mut().enumerate().filter(|it| *it.1 != Excuse::Proved)
            {
                *excuse = self.relate(&walks[anchor], &walks[at]).max(*excuse);
                anchors.extend((*excuse == Excuse::Proved).then_some(at));
            }
        }
        excuses
    }

    fn relate(&self, vector: &Walk<'_>, other: &Walk<'_>) -> Excuse {
        let (first, second) = match () {
            _ if vector.after[other.found.nodes[0]] => (vector, other),
            _ if other.after[vector.found.nodes[0]] => (other, vector),
            _ if self.is_fallback(vector, other) => return Excuse::Proved,
            _ => return Excuse::None,
        };
        let paths =
            Paths { after: &first.after, before: &second.before, header: second.found.nodes[0] };
        let strides = |walk: &Walk<'_>| {
            Vec::from_iter(walk.streams.iter().filter_map(|it| Some(it.stride?.abs())))
        };
        let (longest, shortest) = (
            strides(vector).into_iter().reduce(f64::max),
            strides(other).into_iter().reduce(f64::min),
        );
        if longest.is_some() && !self.goes_on(first, second, longest.unwrap_or(0.0), &paths) {
            return Excuse::None;
        }
        // With no stream to tie them, only a count that was rounded does.
        let limit = longest.zip(shortest).map_or(0.0, |(long, short)| long / short) + 4.0;
        let is_tied = |count: &&Estimate| longest.is_some() || count.as_constant().is_none();
        let counts = other.counts.iter().filter(is_tied);
        if self
            .estimator
            .meets(counts.map(|it| Goal { estimate: it.clone(), limit }).collect(), &paths)
        {
            Excuse::Proved
        } else if longest.is_some() && (other.counts.is_empty() || vector.counts.is_empty()) {
            Excuse::Possible
        } else {
            Excuse::None
        }
    }

    /// Whether a stream of `second` starts within a trip or two, of `stride`, from where one of
    /// `first` ends.
    fn goes_on(&self, first: &Walk<'_>, second: &Walk<'_>, stride: f64, paths: &Paths<'_>) -> bool {
        let pairs =
            first.streams.iter().flat_map(|old| second.streams.iter().map(move |new| (old, new)));
        let gap = |(old, new): (&Stream, &Stream)| {
            let own = old.stride.filter(|own| new.stride.is_some_and(|it| it * own > 0.0))?;
            let mut end = old.start.clone();
            end.parts.push((Unknown::Trips(first.index), own));
            Some(Goal { estimate: end.plus(&new.start, -1.0), limit: 2.0 * stride })
        };
        self.estimator.meets(pairs.filter_map(gap).collect(), paths)
    }

    fn is_fallback(&self, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        let Analysis { graph, values, .. } = self.analysis;
        let chooses_other = |&(from, to): &(NodeId, NodeId)| {
            from < to && vector.before[from] && other.before[to] && !vector.before[to]
        };
        let edges = graph.ids().flat_map(|from| graph.successors(from).iter().map(move |&to| (from, to)));
        let choices = edges.filter(chooses_other).map(|(from, to)| values.edge_condition(graph, from, to));
        let choices = Vec::from_iter(choices);
        let is_fair = |&predicate: &Predicate| {
            let is_parameter = |it: &Unknown| other.parameters.contains(it) || vector.parameters.contains(it);
            predicate != Predicate::Always(true)
                && self.parameters(predicate.subjects()).iter().all(is_parameter)
                && self.allows_only_few(predicate, other) != Some(false)
        };
        if choices.is_empty() || !choices.iter().all(is_fair) {
            return false;
        }
        // An outer loop may be copied for when its inner loop is too short to enter.
        let is_short = || choices.iter().all(|&it| self.allows_only_few(it, vector) == Some(true));
        self.has_same_streams(vector, other)
            || (self.stands_for_outer_loop(vector, other) && (other.is_idle || is_short()))
    }

    /// If `predicate` is about the count of `walk` alone: whether it allows only a small one.
    fn allows_only_few(&self, predicate: Predicate, walk: &Walk<'_>) -> Option<bool> {
        let Predicate::Within { value, size, low, span } = predicate else { return None };
        let parts = self.estimator.of(value).parts;
        let is_count = |count: &Estimate| parts.iter().all(|part| count.parts.iter().any(|it| it.0 == part.0));
        let last = sign_extend(low.wrapping_add(span) & mask(size), size) as f64;
        (!parts.is_empty() && walk.counts.iter().any(is_count)).then_some((0.0..=FEW).contains(&last))
    }

    /// Whether `other` has the count of a loop that is around `vector` alone.
    fn stands_for_outer_loop(&self, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        let (loops, header) = (&self.analysis.loops.all, other.found.nodes[0]);
        let around = std::iter::successors(vector.found.parent, |&index| loops[index].parent);
        let exits = around.filter(|&index| !loops[index].contains(header)).flat_map(|it| self.estimator.exits(it));
        let alike = |count: Estimate| {
            other.counts.iter().map(move |own| Goal { estimate: own.clone().plus(&count, -1.0), limit: 2.0 })
        };
        let goals = exits.filter_map(|exit| exit.1).flat_map(alike).collect();
        self.estimator.meets(goals, &Paths { after: &[], before: &other.before, header })
    }

    /// Whether each store of `other` starts where one of `vector` does; or with none, some load.
    fn has_same_streams(&self, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        let paths = Paths { after: &[], before: &other.before, header: other.found.nodes[0] };
        let limit = 2.0
            * vector
                .streams
                .iter()
                .filter_map(|it| it.stride)
                .fold(32.0, |most, it| it.abs().max(most));
        let is_shared = |own: &Stream| {
            let alike = vector.streams.iter().filter(|it| it.is_store == own.is_store);
            let goals =
                alike.map(|it| Goal { estimate: it.start.clone().plus(&own.start, -1.0), limit });
            self.estimator.meets(goals.collect(), &paths)
        };
        let stores = |walk: &Walk<'_>| walk.streams.iter().any(|it| it.is_store);
        match stores(other) {
            true => other.streams.iter().filter(|it| it.is_store).all(is_shared),
            false => !stores(vector) && other.streams.iter().any(is_shared),
        }
    }

    fn walk(&self, index: usize) -> Walk<'a> {
        let Analysis { graph, loops, values, .. } = self.analysis;
        let (found, mut accesses, mut subjects) = (&loops.all[index], Vec::new(), Vec::new());
        for &node in &found.nodes {
            let trace = &values.traces[node];
            for (at, effect) in graph.nodes[node].effects().iter().enumerate() {
                let (address, is_store) = match *effect {
                    Effect::Load { address, .. } | Effect::LoadOpaque { address, .. } => {
                        (address, false)
                    }
                    Effect::Store { address, .. } | Effect::StoreOpaque { address, .. } => {
                        (address, true)
                    }
                    _ => continue,
                };
                accesses.push((trace.operand(&values.terms, at, address), is_store));
            }
            if graph.successors(node).iter().any(|&to| !found.contains(to)) {
                subjects.extend(trace.branch.into_iter().flat_map(Predicate::subjects));
            }
        }
        let (header, around) = (found.nodes[0], |&index: &usize| loops.all[index].parent);
        let around = Vec::from_iter(std::iter::successors(found.parent, around).map(|it| &loops.all[it]));
        let goes_round = |from: NodeId, to: NodeId| {
            let is_inner = loops.innermost[to].is_some_and(|it| !loops.all[it].contains(header) && loops.all[it].contains(from));
            around.iter().any(|outer| outer.headers.contains(&to) && outer.contains(from))
                && !(is_inner || found.contains(from) && found.contains(to))
        };
        let stays = |&(address, _): &(Value, bool)| {
            values.terms.properties(address).born.is_none_or(|node| !found.contains(node))
        };
        let computes = |&node: &NodeId| graph.classes(node).contains(Class::Float);
        Walk {
            index,
            found,
            is_idle: accesses.iter().all(stays) && !found.nodes.iter().any(computes),
            streams: self.streams(index, &accesses),
            counts: self.estimator.exits(index).into_iter().filter_map(|exit| exit.1).collect(),
            parameters: self.parameters(accesses.iter().map(|it| it.0).chain(subjects)),
            after: graph.reached_from([header], |from, to| !goes_round(from, to)),
            before: graph.reaching([header], |from, to| !goes_round(from, to)),
        }
    }

    /// The accesses of one unrolled trip to one array are one stream.
    fn streams(&self, index: usize, accesses: &[(Value, bool)]) -> Vec<Stream> {
        let (terms, found) = (&self.analysis.values.terms, &self.analysis.loops.all[index]);
        let mut streams: Vec<Stream> = Vec::new();
        for &(address, is_store) in accesses {
            let mut start = self.estimator.of(address);
            let (stride, known) = (start.take(Unknown::Trips(index)), start.parts.len());
            let is_own =
                |join| terms.properties(join).born.is_some_and(|node| found.contains(node));
            start.parts.retain(|part| !matches!(part.0, Unknown::Travel(join) if is_own(join)));
            let travels = start.parts.len() < known;
            let is_same = |other: &Stream| {
                let apart = start.clone().plus(&other.start, -1.0);
                let is_near = apart.parts.is_empty() && apart.constant.abs() <= stride.abs().max(64.0);
                let shares_pointer = |part: &(Unknown, f64)| {
                    matches!(part.0, Unknown::Start(join) if is_own(join)) && other.start.parts.contains(part)
                };
                other.is_store == is_store && (is_near || travels && start.parts.iter().any(shares_pointer))
            };
            if (travels || stride != 0.0)
                && !self.estimator.moves_with(&start, index)
                && !streams.iter().any(is_same)
            {
                streams.push(Stream { start, stride: (!travels).then_some(stride), is_store });
            }
        }
        // Stores matter most.
        streams.order_by_key(|stream| !stream.is_store);
        streams.truncate(MOST_STREAMS);
        streams
    }

    /// The arguments, results and loaded numbers that `values` are made from.
    fn parameters(&self, values: impl IntoIterator<Item = Value>) -> FxHashSet<Unknown> {
        let (terms, found) = (&self.analysis.values.terms, RefCell::new(FxHashSet::default()));
        self.analysis.values.ancestry(values, |value| {
            let parameter = match terms.term(value) {
                Term::Loaded { address, .. } => Unknown::Memory(address),
                Term::Entry(reg) if !reg.is_general() && reg.as_vector().is_none() => return false,
                Term::Entry(_) | Term::Result { .. } => Unknown::Value(value),
                _ => return true,
            };
            found.borrow_mut().insert(parameter);
            false
        });
        found.into_inner()
    }
}
