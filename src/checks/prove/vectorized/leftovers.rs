//! Which scalar or narrow loops only do what a vector loop leaves over.
//!
//! - A **remainder** goes on through memory from where the vector loop stopped, and makes no more
//!   trips than a few of the vector loop's stand for. A peeled head is the same, but comes first.
//! - A **fallback** runs instead of the vector loop and does the same work: it walks the same
//!   arrays, and calls only if that does. Only their addresses, strides and counts decide which runs.

use rustc_hash::FxHashSet;

use crate::analysis::Analysis;
use crate::analysis::values::{Predicate, Term, Value};
use crate::base::order::Order;
use crate::checks::prove::estimate::{Estimate, Estimator, Goal, Paths, Unknown};
use crate::flow::{Digraph, Loop, NodeId};
use crate::machine::Class;
use crate::machine::ir::{BinaryOp, Effect, mask, sign_extend};

/// How many streams of a loop are compared, and how many pairs of loops in a function.
const MOST_STREAMS: usize = 12;
const MOST_PAIRS: usize = 4_096;

/// In bytes.
const WORD: f64 = 8.0;
const WIDEST_VECTOR: f64 = 64.0;

/// The most iterations that a vector loop may leave to its fallback for being too few.
const FEW: f64 = 4_096.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Excuse {
    None,
    /// It may go on from a vector loop, for a count that is not known.
    Possible,
    Proved,
}

/// Accesses that walk through memory as a loop goes round.
struct Stream {
    start: Estimate,
    /// In bytes a trip, if that is a constant.
    stride: Option<f64>,
    /// If not: the run-time number that it is a multiple of.
    pitch: Option<Value>,
    is_store: bool,
    /// The run-time numbers that its addresses depend on.
    parameters: FxHashSet<Unknown>,
}

struct Walk<'a> {
    index: usize,
    found: &'a Loop,
    streams: Vec<Stream>,
    /// The most that a trip loads and stores, and so the most elements that it can stand for.
    bytes: f64,
    /// Whether it neither walks through memory nor computes with floats.
    is_idle: bool,
    /// Whether it has an instruction, such as a gather, past which no register's value is known.
    is_obscure: bool,
    calls: bool,
    /// Its count, by each exit that tells.
    counts: Vec<Estimate>,
    /// The run-time numbers that its addresses and its exits depend on.
    parameters: FxHashSet<Unknown>,
    /// Those of them that say where it stores.
    targets: FxHashSet<Unknown>,
    /// The nodes that it leads to, and that lead to it, within one trip of any loop around it.
    after: Vec<bool>,
    before: Vec<bool>,
}

impl Walk<'_> {
    /// The paths on which nothing has gone round before it.
    fn first_trips(&self) -> Paths<'_> {
        Paths {
            after: &[],
            before: &self.before,
            header: self.found.nodes[0],
            are_first_trips: true,
        }
    }
}

pub(super) struct Leftovers<'a> {
    analysis: &'a Analysis,
    estimator: Estimator<'a>,
}

impl<'a> Leftovers<'a> {
    pub fn new(analysis: &'a Analysis) -> Leftovers<'a> {
        Leftovers { analysis, estimator: Estimator::new(analysis, None) }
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
                let doubt = if walks[anchor].is_obscure { Excuse::Possible } else { Excuse::None };
                *excuse = self.relate(&walks[anchor], &walks[at]).max(*excuse).max(doubt);
                if *excuse != Excuse::Proved {
                    *excuse = self.relate_at_any_pitch(&walks[anchor], &walks[at]).max(*excuse);
                }
                anchors.extend((*excuse == Excuse::Proved).then_some(at));
            }
        }
        excuses
    }

    /// For loops that both step by one run-time number. Estimates are linear and cannot divide by
    /// it, so the two are related as if it were one, and again as if it were large.
    fn relate_at_any_pitch(&self, vector: &Walk<'_>, other: &Walk<'_>) -> Excuse {
        let is_shared = |pitch: &Value| other.streams.iter().any(|it| it.pitch == Some(*pitch));
        let Some(pitch) = vector.streams.iter().filter_map(|it| it.pitch).find(is_shared) else {
            return Excuse::None;
        };
        let relate_at = |number| {
            let estimator = Estimator::new(self.analysis, Some((pitch, number)));
            let supposing = Leftovers { estimator, ..*self };
            supposing.relate(&supposing.walk(vector.index), &supposing.walk(other.index))
        };
        match relate_at(1.0) {
            Excuse::None => Excuse::None,
            unit => unit.min(relate_at(1024.0)),
        }
    }

    fn relate(&self, vector: &Walk<'_>, other: &Walk<'_>) -> Excuse {
        let (first, second) = match () {
            _ if self.is_in_outer_copy(vector, other) => return Excuse::Proved,
            _ if vector.after[other.found.nodes[0]] => (vector, other),
            _ if other.after[vector.found.nodes[0]]
                && other.is_idle
                && self.is_empty_outer_copy(vector, other) =>
            {
                return Excuse::Proved;
            }
            _ if other.after[vector.found.nodes[0]] => (other, vector),
            _ if self.is_fallback(vector, other) => return Excuse::Proved,
            _ => return Excuse::None,
        };
        // A flag or a large count may leave all the work to the remainder.
        let is_forced = |&choice: &Predicate| !self.is_fair(choice, vector, other);
        if first.index == vector.index && self.choices(vector, other).iter().any(is_forced) {
            return Excuse::None;
        }
        let paths = Paths {
            after: &first.after,
            before: &second.before,
            header: second.found.nodes[0],
            are_first_trips: false,
        };
        let has_stream = vector.streams.iter().any(|it| it.stride.is_some());
        let is_vector_first = first.index == vector.index;
        // A compiler may work one `min` or `max` out twice, in ways that estimates cannot match.
        let is_clamped = |it: &(Unknown, f64)| matches!(self.term_of(it.0), Some(Term::Select(..)));
        let may_hide = is_vector_first
            && !other.targets.is_disjoint(&vector.targets)
            && vector.counts.iter().flat_map(|it| &it.parts).any(is_clamped);
        let otherwise = if may_hide { Excuse::Possible } else { Excuse::None };
        let stands_for = match self.tie(vector, other, is_vector_first, &paths) {
            Some(trips) => trips.min(vector.bytes),
            None if has_stream => return otherwise,
            None => 0.0,
        };
        let limit = stands_for + 4.0;
        // With no stream to tie them, only a count that was rounded does.
        let is_tied = |count: &&Estimate| has_stream || count.as_constant().is_none();
        let counts = other.counts.iter().filter(is_tied);
        let goals = counts.map(|it| Goal::small(it.clone(), limit));
        // A count that is divided by a stride has a case for a first step that is past the end, in
        // which the vector loop is not entered.
        let not_entered = match &vector.counts[..] {
            [only] if self.estimator.supposes_a_stride() && is_vector_first => {
                (!only.parts.is_empty()).then(|| Goal::negative(only.clone()))
            }
            _ => None,
        };
        let may_break = || {
            let mut exits = self.estimator.exits(vector.index).into_iter();
            vector.counts.is_empty() || exits.any(|it| it.1.is_none() && other.before[it.0])
        };
        if self.estimator.meets(goals.chain(not_entered).collect(), &paths) {
            Excuse::Proved
        } else if has_stream && (other.counts.is_empty() || may_break()) {
            Excuse::Possible
        } else {
            otherwise
        }
    }

    /// If a stream of the later loop starts within a trip or two from where one of the earlier
    /// ends: how many trips of `other` go as far along it as one of `vector`.
    fn tie(
        &self,
        vector: &Walk<'_>,
        other: &Walk<'_>,
        is_vector_first: bool,
        paths: &Paths<'_>,
    ) -> Option<f64> {
        let mut pairs =
            vector.streams.iter().flat_map(|wide| other.streams.iter().map(move |it| (wide, it)));
        pairs.find_map(|(wide, narrow)| {
            let (long, short) = wide.stride.zip(narrow.stride).filter(|(a, b)| a * b > 0.0)?;
            let (first, old, new) =
                if is_vector_first { (vector, wide, narrow) } else { (other, narrow, wide) };
            let mut end = old.start.clone();
            end.parts.push((Unknown::Trips(first.index), old.stride?));
            let gap = Goal::small(end.plus(&new.start, -1.0), 2.0 * long.abs());
            self.estimator.meets(vec![gap], paths).then_some(long / short)
        })
    }

    /// The conditions on which control turns away from `vector`, and on to `other`.
    fn choices(&self, vector: &Walk<'_>, other: &Walk<'_>) -> Vec<Predicate> {
        let Analysis { graph, values, .. } = self.analysis;
        let chooses_other = |&(from, to): &(NodeId, NodeId)| {
            from < to
                && vector.before[from]
                && other.before[to]
                && !vector.before[to]
                && !vector.found.contains(from)
        };
        let edges =
            graph.ids().flat_map(|from| graph.successors(from).iter().map(move |&to| (from, to)));
        edges
            .filter(chooses_other)
            .map(|(from, to)| values.edge_condition(graph, from, to))
            .collect()
    }

    fn is_fallback(&self, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        let choices = self.choices(vector, other);
        if choices.is_empty() || !choices.iter().all(|&it| self.is_fair(it, vector, other)) {
            return false;
        }
        // An outer loop may be copied for when its inner loop is too short to enter.
        let is_short = || choices.iter().all(|&it| self.allows_only_few(it, vector) == Some(true));
        self.does_same_work(vector, other)
            || (self.stands_for_outer_loop(vector, other) && (other.is_idle || is_short()))
    }

    /// If `predicate` is about the count of `walk` alone: whether it allows only a small one.
    fn allows_only_few(&self, predicate: Predicate, walk: &Walk<'_>) -> Option<bool> {
        let Predicate::Within { value, size, low, span } = predicate else { return None };
        let Estimate { parts, slack, .. } = self.estimator.of(value);
        let (unknown, factor) = *parts.first()?;
        let is_count = |count: &&Estimate| {
            parts.iter().all(|part| count.parts.iter().any(|it| it.0 == part.0))
        };
        let scale = walk.counts.iter().find(is_count)?.clone().take(unknown) / factor;
        let [first, last] = ends(size, low, span);
        // What is tested may be the count shifted either way, or another field in its register.
        let reach = if scale > 0.0 { last } else { -first }.max(0.0) + 2.0 * slack;
        let (trips, units) = (reach * scale.abs(), reach / factor.abs());
        let is_few = trips <= FEW && units.min(trips * WIDEST_VECTOR) <= FEW;
        // A test for a multiple is a product that wraps.
        Some(first <= last && is_few && factor.abs() <= FEW)
    }

    fn term_of(&self, unknown: Unknown) -> Option<Term> {
        let Unknown::Value(value) = unknown else { return None };
        Some(self.analysis.values.terms.term(value))
    }

    /// Whether it tests by itself an outer loop's counter for most of its values, a number that
    /// only multiplies the count, or one bit. None says that the count is small or arrays overlap.
    fn tests_mode(&self, predicate: Predicate, walks: [&Walk<'_>; 2]) -> bool {
        let (value, [first, last]) = match predicate {
            Predicate::Within { value, size, low, span } => (value, ends(size, low, span)),
            Predicate::Unknown { flags, .. } => {
                let is_opaque =
                    matches!(self.analysis.values.terms.term(flags), Term::Opaque { .. });
                return is_opaque && self.parameters([flags]).len() == 1;
            }
            _ => return false,
        };
        match self.estimator.of(value).parts[..] {
            _ if walks.iter().any(|it| self.allows_only_few(predicate, it).is_some()) => false,
            [(Unknown::Trips(_), _)] => !(0.0..=FEW).contains(&(last - first)),
            [(tested, _)] => {
                let is_factor = |&(part, _): &(Unknown, f64)| match self.term_of(part) {
                    Some(Term::Binary(BinaryOp::Mul | BinaryOp::ShiftLeft, _, left, right)) => {
                        let factors = self.parameters([left, right]);
                        // A small exponent makes `1 << bits` small.
                        let is_small = factors.len() == 1 && first <= last && last <= FEW.log2();
                        factors.contains(&tested) && !is_small
                    }
                    _ => false,
                };
                let mut streams = walks.iter().flat_map(|it| &it.streams);
                walks.iter().flat_map(|it| &it.counts).flat_map(|it| &it.parts).any(is_factor)
                    && !streams.any(|it| it.parameters.contains(&tested))
            }
            _ => false,
        }
    }

    /// Whether only the addresses, strides and counts of the two loops go into `predicate`.
    fn tests_parameters(&self, predicate: Predicate, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        // A float argument has no name among the values, and is no address or count.
        let Analysis { graph, values, .. } = self.analysis;
        let is_of_floats = |&value: &Value| matches!(values.terms.term(value), Term::Opaque { node, .. } if graph.classes(node).contains(Class::Float));
        let is_no_parameter =
            |value| !matches!(values.terms.term(value), Term::Loaded { .. } | Term::Result { .. });
        let tests_float =
            values.ancestry(predicate.subjects(), is_no_parameter).iter().any(is_of_floats);
        let tested = self.parameters(predicate.subjects());
        // A table that only `other` reads may be optional.
        let is_null_test = |it| matches!(it, Predicate::Within { size: 8, low: 0, span: 0, .. });
        let tests_presence = is_null_test(predicate.negated())
            && !tested.is_empty()
            && tested.is_disjoint(&vector.parameters);
        // One test for overlap may cover all the trips of the loops around.
        let mut spans = Vec::new();
        if !tested.is_disjoint(&vector.targets) {
            let loops = &self.analysis.loops.all;
            let around = std::iter::successors(vector.found.parent, |&it| loops[it].parent);
            let counts = around.flat_map(|it| self.estimator.exits(it)).filter_map(|it| it.1);
            spans.extend(counts.flat_map(|it| it.parts).map(|it| it.0));
        }
        !tests_float
            && !tests_presence
            && tested.iter().all(|it| {
                other.parameters.contains(it)
                    || vector.parameters.contains(it)
                    || spans.contains(it)
            })
    }

    /// The same for one that leads to `other`, and whether that is not for the sake of a large count.
    fn is_fair(&self, predicate: Predicate, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        self.tests_parameters(predicate, vector, other)
            && self.spares_large_counts(predicate, vector, other)
    }

    fn spares_large_counts(
        &self,
        predicate: Predicate,
        vector: &Walk<'_>,
        other: &Walk<'_>,
    ) -> bool {
        if let Some(cases) = self.analysis.values.terms.cases(predicate) {
            let spares = |it| self.spares_large_counts(it, vector, other);
            return cases
                .both()
                .into_iter()
                .all(|(condition, rest)| spares(rest) || spares(condition));
        }
        // The low bits of a pointer are its alignment. Those of a count say nothing of its size.
        let is_pointer = |value: Value| {
            let parts = self.estimator.of(value).parts;
            let bases = vector.streams.iter().flat_map(|stream| &stream.start.parts);
            parts.is_empty()
                || bases
                    .into_iter()
                    .any(|base| base.1 == 1.0 && parts.iter().any(|it| it.0 == base.0))
        };
        let (terms, few) = (
            &self.analysis.values.terms,
            [vector, other].map(|walk| self.allows_only_few(predicate, walk)),
        );
        let is_residue = |value| match terms.term(value) {
            Term::Binary(
                BinaryOp::And | BinaryOp::RemUnsigned | BinaryOp::RemSigned,
                _,
                whole,
                by,
            ) => {
                self.estimator.of(value).parts.iter().all(|it| it.0 == Unknown::Value(value))
                    && !is_pointer(whole)
                    && (terms.as_constant(by).is_some() || !is_pointer(by))
            }
            Term::Sum { parts, .. } => {
                self.estimator.of(value).parts.is_empty()
                    && parts.iter().all(|it| !is_pointer(it.0))
            }
            _ => false,
        };
        let tests_odd_bits = few == [None; 2]
            && matches!(predicate, Predicate::Within { value, .. } if is_residue(value));
        predicate != Predicate::Always(true)
            && !tests_odd_bits
            && !self.tests_mode(predicate, [vector, other])
            && !few.contains(&Some(false))
    }

    /// Whether `other` is in a copy of the loop around `vector`. gcc gives a fallback such a copy,
    /// which each trip leaves for the original if the test for overlap allows.
    fn is_in_outer_copy(&self, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        let Analysis { graph, loops, values, .. } = self.analysis;
        let outer = other.found.parent.map(|index| &loops.all[index]);
        let Some(outer) = outer.filter(|it| !it.contains(vector.found.nodes[0])) else {
            return false;
        };
        let guards =
            outer.nodes.iter().filter(|&&node| other.before[node] && !other.found.contains(node));
        let leaves = |&from: &NodeId| {
            let (inside, outside): (Vec<NodeId>, Vec<NodeId>) =
                graph.successors(from).iter().partition(|&&to| outer.contains(to));
            let (&[stays], &[goes]) = (&inside[..], &outside[..]) else { return false };
            let predicate = values.edge_condition(graph, from, stays);
            vector.before[goes]
                && self.parameters(predicate.subjects()).len() > 1
                && self.is_fair(predicate, vector, other)
        };
        guards.into_iter().any(leaves)
            && (!other.targets.is_empty() && other.targets == vector.targets
                || self.does_same_work(vector, other))
    }

    /// Whether `other` makes the trips of the loop around `vector` in which that has nothing to do.
    fn is_empty_outer_copy(&self, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        let Analysis { graph, values, .. } = self.analysis;
        let is_empty = |&from: &NodeId| {
            let stays = graph.successors(from).iter().filter(|&&to| other.found.contains(to));
            stays
                .map(|&to| values.edge_condition(graph, from, to))
                .any(|it| self.allows_only_few(it, vector) == Some(true))
        };
        other.found.nodes.iter().any(is_empty) && self.stands_for_outer_loop(vector, other)
    }

    /// Whether `other` has the count of a loop that is around `vector` alone.
    fn stands_for_outer_loop(&self, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        let (loops, header) = (&self.analysis.loops.all, other.found.nodes[0]);
        let around = std::iter::successors(vector.found.parent, |&index| loops[index].parent);
        let exits = around
            .filter(|&index| !loops[index].contains(header))
            .flat_map(|it| self.estimator.exits(it));
        let alike = |count: Estimate| {
            other.counts.iter().map(move |own| Goal::small(own.clone().plus(&count, -1.0), 2.0))
        };
        let goals = exits.filter_map(|exit| exit.1).flat_map(alike).collect();
        self.estimator.meets(goals, &other.first_trips())
    }

    /// Whether each stream of either loop starts where one of the other does, and `other` calls only
    /// if `vector` does. The branches of `if (bias)` store to the same places, but are no copies.
    fn does_same_work(&self, vector: &Walk<'_>, other: &Walk<'_>) -> bool {
        let paths = other.first_trips();
        let limit = 2.0
            * vector
                .streams
                .iter()
                .filter_map(|it| it.stride)
                .fold(32.0, |most, it| it.abs().max(most));
        let is_same = |wide: &Stream, narrow: &Stream| {
            let apart = wide.start.clone().plus(&narrow.start, -1.0);
            // The vector loop may have a stride as a constant, or its own load of a pointer.
            let has_same_source = !(wide.is_store && narrow.is_store)
                && wide.parameters.is_subset(&narrow.parameters)
                && apart.constant.abs() <= limit;
            has_same_source || self.estimator.meets(vec![Goal::small(apart, limit)], &paths)
        };
        let is_in = |own: &Stream, walk: &Walk<'_>, is_same: &dyn Fn(&Stream) -> bool| {
            // A load may be among the streams left out, or be of what the other copy stores and keeps.
            (!own.is_store && walk.streams.len() == MOST_STREAMS)
                || walk.streams.iter().any(|it| (it.is_store || !own.is_store) && is_same(it))
        };
        !other.streams.is_empty()
            && (vector.calls || !other.calls)
            && other.streams.iter().all(|own| is_in(own, vector, &|it| is_same(it, own)))
            && vector.streams.iter().all(|own| is_in(own, other, &|it| is_same(own, it)))
    }

    fn walk(&self, index: usize) -> Walk<'a> {
        let Analysis { graph, loops, values, .. } = self.analysis;
        let (found, mut accesses, mut subjects) = (&loops.all[index], Vec::new(), Vec::new());
        let mut bytes = 0.0;
        for &node in &found.nodes {
            let trace = &values.traces[node];
            for (at, effect) in graph.nodes[node].effects().iter().enumerate() {
                let (address, is_store, size) = match *effect {
                    Effect::Load { address, .. } => (address, false, WORD),
                    Effect::Store { address, .. } => (address, true, WORD),
                    Effect::LoadOpaque { address, .. } => (address, false, WIDEST_VECTOR),
                    Effect::StoreOpaque { address, .. } => (address, true, WIDEST_VECTOR),
                    _ => continue,
                };
                bytes += size;
                accesses.push((trace.operand(&values.terms, at, address), is_store));
            }
            if graph.successors(node).iter().any(|&to| !found.contains(to)) {
                subjects.extend(trace.branch.into_iter().flat_map(Predicate::subjects));
            }
        }
        let (header, around) = (found.nodes[0], |&index: &usize| loops.all[index].parent);
        let around =
            Vec::from_iter(std::iter::successors(found.parent, around).map(|it| &loops.all[it]));
        let goes_round = |from: NodeId, to: NodeId| {
            let is_inner = loops.innermost[to]
                .is_some_and(|it| !loops.all[it].contains(header) && loops.all[it].contains(from));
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
            is_obscure: found.nodes.iter().any(|&node| graph.nodes[node].instruction.is_unknown()),
            calls: found.nodes.iter().any(|&node| graph.nodes[node].step.callee().is_some()),
            streams: self.streams(index, &accesses),
            bytes,
            counts: self.estimator.exits(index).into_iter().filter_map(|exit| exit.1).collect(),
            parameters: self.parameters(accesses.iter().map(|it| it.0).chain(subjects)),
            targets: self
                .parameters(accesses.iter().filter(|it| it.1 && !stays(it)).map(|it| it.0)),
            after: graph.reached_from([header], |from, to| !goes_round(from, to)),
            before: graph.reaching([header], |from, to| !goes_round(from, to)),
        }
    }

    /// The accesses of one unrolled trip to one array are one stream.
    fn streams(&self, index: usize, accesses: &[(Value, bool)]) -> Vec<Stream> {
        let mut streams: Vec<Stream> = Vec::new();
        for &(address, is_store) in accesses {
            let whole = self.estimator.of(address);
            let mut start = whole.clone();
            let stride = start.take(Unknown::Trips(index));
            let pitch_of = |part: &(Unknown, f64)| match part.0 {
                Unknown::Travel(moving, pitch) if moving == index => Some(pitch),
                _ => None,
            };
            let pitch = start.parts.iter().find_map(pitch_of);
            start.parts.retain(|part| pitch_of(part).is_none());
            let is_same = |other: &Stream| {
                let apart = start.clone().plus(&other.start, -1.0);
                // The later accesses of an unrolled trip are some strides on.
                let is_stride = |part: &(Unknown, f64)| {
                    matches!(part.0, Unknown::Value(it) | Unknown::Memory(it) | Unknown::Start(it)
                        if whole.clone().take(Unknown::Travel(index, it)) != 0.0)
                };
                other.is_store == is_store
                    && apart.parts.iter().all(is_stride)
                    && apart.constant.abs() <= stride.abs().max(64.0)
            };
            if (pitch.is_some() || stride != 0.0)
                && !self.estimator.moves_with(&start, index)
                && !streams.iter().any(is_same)
            {
                let stride = pitch.is_none().then_some(stride);
                let parameters = self.parameters([address]);
                streams.push(Stream { start, stride, pitch, is_store, parameters });
            }
        }
        // Stores matter most.
        streams.order_by_key(|stream| !stream.is_store);
        streams.truncate(MOST_STREAMS);
        streams
    }

    /// The arguments, results and loaded numbers that `values` are made from.
    fn parameters(&self, values: impl IntoIterator<Item = Value>) -> FxHashSet<Unknown> {
        let Analysis { graph, values: all, .. } = self.analysis;
        let (mut found, mut seen) = (FxHashSet::default(), FxHashSet::default());
        let mut pending = Vec::from_iter(values);
        while let Some(value) = pending.pop() {
            match all.terms.term(value) {
                _ if !seen.insert(value) => {}
                Term::Loaded { address, .. } => _ = found.insert(Unknown::Memory(address)),
                Term::Entry(reg) if reg.is_special() => {}
                Term::Entry(_) | Term::Result { .. } => _ = found.insert(Unknown::Value(value)),
                // `setcc` leaves what its register held before above the flag.
                Term::Insert { part, offset: 0, size: 1, .. }
                    if all.terms.properties(part).max() == 1 =>
                {
                    pending.push(part)
                }
                // SVE's values mix in the old flags, and all that any earlier one named.
                Term::Opaque { node, .. } if graph.nodes[node].instruction.traits().is_scalable => {
                    let multiple = graph.nodes[node].instruction.traits().length_multiple;
                    if multiple.is_none_or(|it| it.is_added) {
                        pending.extend(all.traces[node].general_reads());
                    }
                }
                term => {
                    pending.extend(term.inputs());
                    pending.extend(all.join_inputs(value).into_iter().flatten().map(|it| it.1));
                }
            }
        }
        found
    }
}

/// The first and the last number of a range, as signed.
fn ends(size: u8, low: u64, span: u64) -> [f64; 2] {
    [low, low.wrapping_add(span)].map(|it| sign_extend(it & mask(size), size) as f64)
}
