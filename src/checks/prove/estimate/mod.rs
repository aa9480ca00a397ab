//! Values as real linear forms, give or take a little, so that `n - (n & !7)` is plainly small.
//!
//! Rounding becomes slack, and widths are ignored, as counters do not wrap. What a loop's induction
//! variable holds is its start plus a multiple of the loop's trips.

mod goals;

use std::cell::{Cell, LazyCell};

pub(super) use goals::{Goal, Paths};
use smallvec::SmallVec;

use crate::analysis::Analysis;
use crate::analysis::values::{Numbers, Predicate, Term, Terms, Value};
use crate::flow::{Digraph, Loop, NodeId};
use crate::machine::ir::{BinaryOp, mask, sign_extend};

/// How many terms deep a value is read.
const DEEPEST: usize = 32;
const MOST_TERMS: usize = 4_096;

/// A mask that keeps this many bits in a row, and not the lowest, only rounds: the compiler knew
/// that the bits above it are zero.
const ROUNDING_BITS: u32 = 5;
const LARGEST_ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Unknown {
    Value(Value),
    /// What lies at this address, whenever it is loaded.
    Memory(Value),
    /// What a join was given before any trip of its loop.
    Start(Value),
    /// The trips of the loop of this index, times a number that is no constant.
    Travel(usize, Value),
    /// How many trips the loop of this index has made.
    Trips(usize),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Estimate {
    pub constant: f64,
    /// How far off it may be, either way.
    pub slack: f64,
    pub parts: SmallVec<[(Unknown, f64); 4]>,
}

impl Estimate {
    fn of(unknown: Unknown) -> Estimate {
        Estimate { parts: [(unknown, 1.0)].into_iter().collect(), ..Estimate::default() }
    }

    fn between(low: f64, high: f64) -> Estimate {
        Estimate { constant: (low + high) / 2.0, slack: (high - low) / 2.0, ..Estimate::default() }
    }

    /// Itself plus `other` times `factor`.
    pub fn plus(mut self, other: &Estimate, factor: f64) -> Estimate {
        self.constant += other.constant * factor;
        self.slack += other.slack * factor.abs();
        for &(unknown, own) in &other.parts {
            let (before, added) = (self.take(unknown), own * factor);
            // A division by way of a multiplication is not quite exact.
            if (before + added).abs() > 1e-6 * added.abs() {
                self.parts.push((unknown, before + added));
            }
        }
        self
    }

    fn times(&self, factor: f64) -> Estimate {
        Estimate::default().plus(self, factor)
    }

    /// Removes `unknown`, and returns its coefficient.
    pub fn take(&mut self, unknown: Unknown) -> f64 {
        let at = self.parts.iter().position(|part| part.0 == unknown);
        at.map_or(0.0, |at| self.parts.swap_remove(at).1)
    }

    /// If it is a constant plus a multiple of one loop's trips: its product with `other`.
    fn by_trips(&self, other: &Estimate) -> Option<Estimate> {
        let [(Unknown::Trips(index), factor)] = self.parts[..] else { return None };
        (self.slack == 0.0)
            .then(|| Some(other.times(self.constant).plus(&other.repeated(index)?, factor)))?
    }

    /// Itself times the trips of the loop `index`.
    fn repeated(&self, index: usize) -> Option<Estimate> {
        let mut product = Estimate::of(Unknown::Trips(index)).times(self.constant);
        for &(unknown, factor) in &self.parts {
            let (Unknown::Value(value) | Unknown::Memory(value) | Unknown::Start(value)) = unknown
            else {
                return None;
            };
            product = product.plus(&Estimate::of(Unknown::Travel(index, value)), factor);
        }
        (self.slack == 0.0).then_some(product)
    }

    pub fn as_constant(&self) -> Option<f64> {
        (self.parts.is_empty() && self.slack == 0.0).then_some(self.constant)
    }
}

pub(super) struct Estimator<'a> {
    analysis: &'a Analysis,
    /// How many more terms may be read for the value at hand.
    fuel: Cell<usize>,
    /// A run-time stride, as [`Unknown::Travel`] names it, and the number that it is taken to be.
    supposed: Option<(Value, f64)>,
}

impl Estimator<'_> {
    pub fn new(analysis: &Analysis, supposed: Option<(Value, f64)>) -> Estimator<'_> {
        Estimator { analysis, fuel: Cell::new(0), supposed }
    }

    pub fn supposes_a_stride(&self) -> bool {
        self.supposed.is_some()
    }

    fn terms(&self) -> &Terms {
        &self.analysis.values.terms
    }

    pub fn of(&self, value: Value) -> Estimate {
        self.fuel.set(MOST_TERMS);
        self.read(value, &mut Vec::new())
    }

    /// `open` holds the values that are being read. A join among them stands for itself.
    fn read(&self, value: Value, open: &mut Vec<Value>) -> Estimate {
        let is_join = || matches!(self.terms().term(value), Term::Join { .. });
        let fuel = self.fuel.replace(self.fuel.get().saturating_sub(1));
        if fuel == 0 || open.len() > DEEPEST || (open.contains(&value) && is_join()) {
            return Estimate::of(Unknown::Value(value));
        }
        open.push(value);
        let estimate = self.read_term(value, open);
        open.pop();
        let mut estimate = estimate.unwrap_or_else(|| Estimate::of(Unknown::Value(value)));
        if let Some((stride, number)) = self.supposed {
            for unknown in [Unknown::Value, Unknown::Memory, Unknown::Start] {
                estimate.constant += estimate.take(unknown(stride)) * number;
            }
        }
        estimate
    }

    /// How `predicate` comes out, if the supposed stride settles it.
    fn decide(&self, predicate: Predicate, open: &mut Vec<Value>) -> Option<bool> {
        self.supposed?;
        let mut number = |value| Some(self.read(value, open).as_constant()? as i64);
        match predicate {
            Predicate::Within { value, size, low, span } => {
                Some(Numbers::arc(size, low, span).contains(number(value)? as u64 & mask(size)))
            }
            Predicate::Less { left, right, holds, .. } => {
                let (left, right) = (number(left)?, number(right)?);
                (left.min(right) >= 0).then_some((left < right) == holds)
            }
            _ => None,
        }
    }

    fn read_term(&self, value: Value, open: &mut Vec<Value>) -> Option<Estimate> {
        Some(match self.terms().term(value) {
            Term::Const(number) => Estimate { constant: signed(number), ..Estimate::default() },
            Term::Sealed(inner) | Term::Truncate(inner, _) | Term::SignExtend(inner, _) => {
                self.read(inner, open)
            }
            Term::Sum { constant, parts } => {
                let start = Estimate { constant: signed(constant), ..Estimate::default() };
                parts.iter().fold(start, |sum, &(part, factor)| {
                    sum.plus(&self.read(part, open), signed(factor))
                })
            }
            Term::Insert { word, offset: 0, size: 1, .. } => {
                self.read(word, open).plus(&Estimate::between(-255.0, 255.0), 1.0)
            }
            Term::Loaded { address, .. } => Estimate::of(Unknown::Memory(address)),
            Term::Binary(op, size, left, right) => self.binary(op, size, [left, right], open)?,
            Term::Select(predicate, then, otherwise) => match self.decide(predicate, open) {
                Some(holds) => self.read(if holds { then } else { otherwise }, open),
                None => self.least(predicate, [then, otherwise], open)?,
            },
            Term::Join { node, .. } => self.join(value, node, open)?,
            Term::Opaque { node, inputs, .. } => self.vector_length(node, &inputs, open)?,
            _ => return None,
        })
    }

    fn binary(
        &self,
        op: BinaryOp,
        size: u8,
        sides: [Value; 2],
        open: &mut Vec<Value>,
    ) -> Option<Estimate> {
        let [left, right] = sides.map(|side| self.read(side, open));
        if let (BinaryOp::Mul, Some(product)) =
            (op, left.by_trips(&right).or(right.by_trips(&left)))
        {
            return Some(product);
        }
        let is_symmetric = matches!(
            op,
            BinaryOp::And
                | BinaryOp::Or
                | BinaryOp::Xor
                | BinaryOp::Mul
                | BinaryOp::MulHighUnsigned
        );
        let swaps = is_symmetric && right.as_constant().is_none();
        let ([value, by], mut whole, number) = match swaps {
            true => ([sides[1], sides[0]], right, left.as_constant()?),
            false => (sides, left, right.as_constant()?),
        };
        let bits = self.terms().as_constant(by).unwrap_or(number as i64 as u64) & mask(size);
        if let Some(exact) =
            whole.as_constant().and_then(|it| op.apply(size, it as i64 as u64, bits))
        {
            return Some(Estimate { constant: signed(exact), ..Estimate::default() });
        }
        let floor = |scaled: Estimate| scaled.plus(&Estimate::between(-1.0, 0.0), 1.0);
        Some(match op {
            BinaryOp::And => {
                let below = (1u64.checked_shl(bits.trailing_zeros())?) - 1;
                let is_run = (bits | below).wrapping_add(1) & (bits | below) == 0;
                let keeps_top = self.terms().properties(value).max() & mask(size) <= bits | below;
                let is_rounding = keeps_top
                    || (bits.count_ones() >= ROUNDING_BITS && below > 0)
                    || bits.count_ones() >= 16;
                // The mask leaves a constant known only in its low bits, so `255 - i` reads as
                // `-1 - i`. What counts down starts above zero.
                if matches!(whole.parts[..], [(Unknown::Trips(_), step)] if step < 0.0)
                    && bits < 1 << 16
                {
                    whole.constant = whole.constant.rem_euclid((bits | below) as f64 + 1.0);
                }
                match is_run && is_rounding {
                    true => whole.plus(&Estimate::between(0.0, below as f64), -1.0),
                    false => Estimate::between(0.0, bits as f64),
                }
            }
            BinaryOp::Or if number < 0.0 => Estimate::between(number, -1.0),
            BinaryOp::Or => whole.plus(&Estimate::between(0.0, number), 1.0),
            BinaryOp::Xor if bits == mask(size) => Estimate::between(-1.0, -1.0).plus(&whole, -1.0),
            BinaryOp::Xor if number > 0.0 => whole.plus(&Estimate::between(-number, number), 1.0),
            BinaryOp::Mul => whole.times(number),
            BinaryOp::ShiftLeft => whole.times(number.exp2()),
            BinaryOp::ShiftRight | BinaryOp::ShiftRightSigned
                if bits + 4 >= u64::from(size) * 8 =>
            {
                Estimate::between(-16.0, 16.0)
            }
            BinaryOp::ShiftRight | BinaryOp::ShiftRightSigned => {
                let zeros = self.terms().properties(value).zeros.trailing_ones();
                let scaled = whole.times((-number).exp2());
                if u64::from(zeros) >= bits { scaled } else { floor(scaled) }
            }
            BinaryOp::MulHighUnsigned => {
                floor(whole.times(bits as f64 / f64::from(size * 8).exp2()))
            }
            BinaryOp::DivUnsigned | BinaryOp::DivSigned if number > 0.0 => {
                floor(whole.times(1.0 / number))
            }
            BinaryOp::RemUnsigned | BinaryOp::RemSigned if number > 0.0 => {
                Estimate::between(0.0, number)
            }
            _ => return None,
        })
    }

    /// The lesser of two counts, if one of them is small but no constant, as a peeled head's is.
    fn least(
        &self,
        predicate: Predicate,
        arms: [Value; 2],
        open: &mut Vec<Value>,
    ) -> Option<Estimate> {
        let Predicate::Less { left, right, size, holds, .. } = predicate else { return None };
        let compared = if holds { [left, right] } else { [right, left] };
        if arms.map(|arm| self.terms().low_part(arm, size)) != compared {
            return None;
        }
        let mut arms = arms.into_iter().map(|arm| self.read(arm, open));
        let small = arms.find(|arm| arm.parts.is_empty() && arm.slack > 0.0)?;
        Some(Estimate::between(0.0, small.constant + small.slack))
    }

    /// SVE counts as its least length.
    fn vector_length(
        &self,
        node: NodeId,
        inputs: &[Value],
        open: &mut Vec<Value>,
    ) -> Option<Estimate> {
        let multiple = self.analysis.graph.nodes[node].instruction.traits().length_multiple?;
        let mut estimate = Estimate::between(multiple.least.into(), multiple.least.into());
        if multiple.is_added {
            // The last general register that it names is the one that it adds to.
            let inputs = match self.terms().term(*inputs.first()?) {
                Term::Opaque { node: inner, inputs, .. } if inner == node => inputs,
                _ => return None,
            };
            estimate = estimate.plus(&self.read(inputs[inputs.len().checked_sub(2)?], open), 1.0);
        }
        Some(estimate)
    }

    fn join(&self, join: Value, node: NodeId, open: &mut Vec<Value>) -> Option<Estimate> {
        let inputs = self.analysis.values.join_inputs(join)?;
        let mut returning = inputs.iter().filter(|it| !self.is_entry(it.0, node)).map(|it| it.1);
        let Some(next) = returning.next() else { return Some(Estimate::of(Unknown::Start(join))) };
        let index = self.analysis.loops.innermost[node]?;
        let trips = Unknown::Trips(index);
        let mut step = self.read(next, open);
        let kept = step.take(Unknown::Value(join));
        let is_steady = returning.all(|other| other == next);
        let is_open =
            |part: &(Unknown, f64)| matches!(part.0, Unknown::Value(it) if open.contains(&it));
        match () {
            _ if kept == 1.0 => {
                let is_fixed = is_steady && !self.moves_with(&step, index);
                let travel = is_fixed.then(|| step.repeated(index)).flatten();
                let start = match self.entries(join, node)[..] {
                    [(.., only)] => self.read(only, open),
                    _ => Estimate::of(Unknown::Start(join)),
                };
                Some(start.plus(&travel.unwrap_or(Estimate::of(Unknown::Travel(index, join))), 1.0))
            }
            _ if !is_steady || kept != 0.0 => None,
            // It passes on the variable that is being read, as at a loop's second header.
            _ if step.parts.iter().any(is_open) => Some(step),
            // A copy of an induction variable is a trip behind it.
            _ => {
                let stride = step.parts.iter().find(|part| part.0 == trips)?.1;
                Some(step.plus(&Estimate::between(stride, stride), -1.0))
            }
        }
    }

    /// The loop that `node` is a header of, innermost first.
    fn headed_by(&self, node: NodeId) -> Option<&Loop> {
        let loops = &self.analysis.loops;
        Some(&loops.all[loops.innermost[node]?]).filter(|found| found.headers.contains(&node))
    }

    /// Whether the edge does other than go round a loop.
    fn is_entry(&self, from: NodeId, to: NodeId) -> bool {
        self.headed_by(to).is_none_or(|found| !found.contains(from))
    }

    /// What the cell of `join`, which is at `node`, is given by each way in: to any header of a loop.
    fn entries(&self, join: Value, node: NodeId) -> Vec<(NodeId, NodeId, Value)> {
        let cell = |value| match self.terms().term(value) {
            Term::Join { cell, .. } => Some(cell),
            _ => None,
        };
        let mut entries = Vec::new();
        for &to in self.headed_by(node).map_or(&[node][..], |found| &found.headers) {
            let own = self.analysis.values.joins_at(to).filter(|it| cell(it.0) == cell(join));
            let inputs = own.flat_map(|it| it.1).filter(|it| self.is_entry(it.0, to));
            entries.extend(inputs.map(|&(from, input)| (from, to, input)));
        }
        entries
    }

    /// Each way out of a loop, with how many trips it makes if it ends that way, where that is known.
    pub fn exits(&self, index: usize) -> Vec<(NodeId, Option<Estimate>)> {
        let Analysis { graph, loops, values, .. } = self.analysis;
        let found = &loops.all[index];
        let edges = found
            .nodes
            .iter()
            .flat_map(|&from| graph.successors(from).iter().map(move |&to| (from, to)));
        let exit = |(from, to)| (to, self.trips(index, values.edge_condition(graph, from, to)));
        edges.filter(|&(_, to)| !found.contains(to)).map(exit).collect()
    }

    /// The number of trips at which `predicate` comes to hold.
    fn trips(&self, index: usize, predicate: Predicate) -> Option<Estimate> {
        let trips = Unknown::Trips(index);
        let mut distance = match predicate {
            Predicate::Less { left, right, .. } => self.of(left).plus(&self.of(right), -1.0),
            Predicate::Within { value, size, low, span } => {
                if let Term::Binary(BinaryOp::And, _, pointer, bits) = self.terms().term(value) {
                    // It steps until a pointer is aligned.
                    let bits = self
                        .terms()
                        .as_constant(bits)
                        .filter(|&it| it < LARGEST_ALIGNMENT && span == 0)?;
                    return (self.of(pointer).take(trips) != 0.0)
                        .then(|| Estimate::between(0.0, bits as f64));
                }
                let estimate = self.of(value);
                let rises = estimate.clone().take(trips) > 0.0;
                let [first, last] = [low, low.wrapping_add(span)]
                    .map(|it| sign_extend(it & mask(size), size) as f64);
                // A count that passes zero enters an unsigned range from its far side.
                let (near, far) = if rises { (first, last) } else { (last, first) };
                let bound = if near.abs() >= f64::from(1 << 30) && far.abs() < near.abs() {
                    far
                } else {
                    near
                };
                estimate.plus(&Estimate::between(bound, bound), -1.0)
            }
            Predicate::Unknown { flags, .. } => match self.terms().term(flags) {
                Term::Flags { left, right, .. } => self.of(left).plus(&self.of(right), -1.0),
                _ => return None,
            },
            Predicate::Always(_) => return None,
        };
        let stride = distance.take(trips);
        (stride != 0.0 && !self.moves_with(&distance, index)).then(|| distance.times(-1.0 / stride))
    }

    /// Whether the loop `second` makes fewer trips the more `first` has made, as when it does what
    /// is left of one count.
    pub fn takes_the_rest(&self, second: usize, first: usize) -> bool {
        const MOST_STARTS: usize = 64;
        let counts = |index| self.exits(index).into_iter().filter_map(|it| it.1);
        let rising = counts(first).flat_map(|it| it.parts).filter(|it| it.1 > 0.0);
        let spent = Vec::from_iter(rising.map(|it| it.0).chain([Unknown::Trips(first)]));
        let mut pending = Vec::from_iter(counts(second));
        let (graph, header) = (&self.analysis.graph, self.analysis.loops.all[first].nodes[0]);
        let after = LazyCell::new(|| graph.reached_from([header], |from, to| from < to));
        for _ in 0..MOST_STARTS {
            let Some(mut count) = pending.pop() else { break };
            if count.parts.iter().any(|it| it.1 < 0.0 && spent.contains(&it.0)) {
                return true;
            }
            let ways = |&(unknown, factor): &(Unknown, f64)| {
                let (Unknown::Start(value) | Unknown::Value(value)) = unknown else { return None };
                let ways = match (unknown, self.terms().term(value)) {
                    (Unknown::Start(_), Term::Join { node, .. }) => {
                        let entries = self.entries(value, node).into_iter();
                        entries
                            .map(|it| (factor < 0.0 && after.get(it.0) == Some(&true), it.2))
                            .collect()
                    }
                    (_, Term::Select(_, then, otherwise)) => {
                        vec![(false, then), (false, otherwise)]
                    }
                    _ => return None,
                };
                Some((unknown, ways))
            };
            let Some((unknown, ways)) = count.parts.iter().find_map(ways) else { continue };
            // Where it starts depends on whether the first has run.
            if ways.iter().any(|it| it.0 && ways.iter().any(|other| !other.0 && other.1 != it.1)) {
                return true;
            }
            let factor = count.take(unknown);
            pending.extend(ways.into_iter().map(|it| count.clone().plus(&self.of(it.1), factor)));
        }
        false
    }

    /// Whether some part of `estimate` changes within a loop, other than by its trips.
    pub fn moves_with(&self, estimate: &Estimate, index: usize) -> bool {
        let found = &self.analysis.loops.all[index];
        estimate.parts.iter().any(|&(unknown, _)| match unknown {
            Unknown::Travel(moving, _) => moving == index,
            Unknown::Value(value) | Unknown::Memory(value) => {
                self.terms().properties(value).born.is_some_and(|node| found.contains(node))
            }
            Unknown::Start(_) | Unknown::Trips(_) => false,
        })
    }
}

/// A 32-bit sum holds a small negative number as a large one.
fn signed(number: u64) -> f64 {
    let is_short = number >> 24 == 0xff;
    (if is_short { sign_extend(number, 4) } else { number as i64 }) as f64
}
