//! Tells the conditions that only a failed call meets. An outcome may be dropped under those.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::bounds::Ending;
use super::case::Case;
use crate::analysis::values::{Facts, Numbers, Predicate, Term, Value, signed_range};
use crate::flow::known::Returns;
use crate::flow::{Loop, NodeId};
use crate::machine::ir::{BinaryOp, mask};

/// What counts as success, where the callee's model leaves that open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Success {
    /// A positive number or a pointer; for a read or write, all the bytes asked for.
    Full,
    /// Anything but a negative number, so that the end of a file is no failure.
    NotNegative,
    /// As `Full`, but a callee with no model returns a status: zero.
    Zero,
    /// As `Full`, but a callee with no model has failed only if it returns a negative number.
    Modelled,
}

impl Success {
    /// What is taken for success where the loop goes on. Whether a callee with no model fails by
    /// returning zero is a guess, and only a path that gives up supports it.
    pub fn within_loop(self) -> Success {
        if self == Success::NotNegative { self } else { Success::Modelled }
    }
}

pub(super) struct Failures<'a> {
    case: &'a Case<'a>,
    /// The calls whose failures count.
    is_counted: Vec<bool>,
    known: RefCell<FxHashMap<(Predicate, Success), bool>>,
}

impl<'a> Failures<'a> {
    pub fn of(case: &'a Case<'a>, is_counted: Vec<bool>) -> Failures<'a> {
        Failures { case, is_counted, known: RefCell::default() }
    }

    pub fn selects_edge(&self, from: NodeId, to: NodeId, success: Success) -> bool {
        self.implies_failure(self.case.values.edge_condition(self.case.graph, from, to), success)
    }

    /// Whether `predicate` holds only after a counted call has failed.
    pub fn implies_failure(&self, predicate: Predicate, success: Success) -> bool {
        if matches!(predicate, Predicate::Always(_)) {
            return false;
        }
        if let Some(&known) = self.known.borrow().get(&(predicate, success)) {
            return known;
        }
        let is_no_success = |(condition, rest)| {
            rest == Predicate::Always(false)
                || self.implies_failure(condition, success)
                || self.implies_failure(rest, success)
        };
        let cases = || self.case.terms.cases(predicate);
        let implies = self.is_bad_result(predicate, success)
            || self.is_short_count(predicate, success)
            || cases().is_some_and(|cases| cases.both().into_iter().all(is_no_success));
        self.known.borrow_mut().insert((predicate, success), implies);
        implies
    }

    /// Adds that `call` succeeded, as far as that is sure whatever the width of its result.
    pub fn assume_success(&self, facts: &mut Facts, call: NodeId, success: Success) {
        let (terms, Some(result)) = (self.case.terms, self.case.values.traces[call].returned)
        else {
            return;
        };
        if !matches!(terms.term(result), Term::Result { node, .. } if node == call) {
            return;
        }
        for size in [8, 4] {
            let negative = terms.within(result, size, (mask(size) >> 1) + 1, mask(size) >> 1);
            let failed = [terms.is_zero(result, size).negated(), negative];
            if let Some(failed) = failed
                .into_iter()
                .find(|&failed| self.implies_failure(failed, success.within_loop()))
            {
                facts.assume(terms, failed.negated());
            }
        }
    }

    /// What must follow a call for `found` to repeat it other than as a retry. A loop with a counter
    /// may time short reads. `None` if each trip asks only for the bytes that the last one left.
    pub fn success_in(&self, found: &Loop) -> Option<Success> {
        let calls = Vec::from_iter(found.nodes.iter().copied().filter(|&it| self.is_counted[it]));
        if !calls.iter().all(|&call| self.requested(call).is_some()) {
            return Some(Success::NotNegative);
        } else if calls.iter().all(|&call| self.asks_for_rest(call, found)) {
            return None;
        }
        let has_counter = !Ending::of(self.case, found).carried_by(self.case, found).is_empty();
        Some(if has_counter { Success::NotNegative } else { Success::Full })
    }

    /// Whether the count that `call` asks for is less by its result on the next trip.
    fn asks_for_rest(&self, call: NodeId, found: &Loop) -> bool {
        let (values, terms) = (self.case.values, self.case.terms);
        let (Some(count), Some(result)) = (self.requested(call), values.traces[call].returned)
        else {
            return false;
        };
        let rest = terms.low_part(terms.minus(count, result), 4);
        let is_rest = |(join, inputs): (Value, &[(NodeId, Value)])| {
            let later = inputs.iter().filter(|it| found.contains(it.0));
            let mut later = later.flat_map(|it| values.sources(it.1, |it| it).unwrap_or_default());
            later.any(|next| {
                let count = terms.substitute(count, &|it| (it == join).then_some(next));
                terms.low_part(count, 4) == rest
            })
        };
        found.headers.iter().flat_map(|&header| values.joins_at(header)).any(is_rest)
    }

    /// The counted calls that `value` is a result of, if it is nothing else.
    fn calls_behind(&self, value: Value, size: u8) -> Option<Vec<NodeId>> {
        let (terms, result) = (self.case.terms, self.case.program.abi.results[0]);
        let sources = self.case.values.sources(value, |value| terms.low_part(value, size))?;
        let call = |source| match terms.term(source) {
            Term::Result { node, reg, .. } if reg == result && self.is_counted[node] => Some(node),
            _ => None,
        };
        sources.into_iter().map(call).collect::<Option<Vec<_>>>().filter(|calls| !calls.is_empty())
    }

    fn returns(&self, call: NodeId) -> Option<Returns> {
        Some(self.case.values.traces[call].call.as_ref()?.model?.returns)
    }

    /// How many bytes a read or write asked for.
    fn requested(&self, call: NodeId) -> Option<Value> {
        let Returns::Count { requested } = self.returns(call)? else { return None };
        self.case.values.traces[call].call.as_ref()?.arguments.get(requested).copied()
    }

    fn is_bad_result(&self, predicate: Predicate, success: Success) -> bool {
        let Predicate::Within { value, size, low, span } = predicate else { return false };
        let arc = Numbers::arc(size, low, span);
        // One bit of a `Result`'s tag may be tested, and none is set in a status of zero.
        let (result, width) = match self.case.terms.term(value) {
            Term::Binary(BinaryOp::And, _, whole, bit)
                if self.case.terms.as_constant(bit) == Some(1) =>
            {
                (whole, 1)
            }
            _ => (value, size),
        };
        let is_failure = |call| {
            let successes = self.successes(call, width, success);
            match result == value {
                true => successes.intersect(&arc).is_empty(),
                false => successes.ranges() == [(0, 0)] && !arc.contains(0),
            }
        };
        self.calls_behind(result, width).is_some_and(|calls| calls.into_iter().all(is_failure))
    }

    /// What the low `size` bytes of a successful result can be.
    fn successes(&self, call: NodeId, size: u8, success: Success) -> Numbers {
        let anything = Numbers::between(0, mask(size));
        let requested = self.requested(call).and_then(|count| self.case.terms.as_constant(count));
        match (self.returns(call), success, requested) {
            (Some(Returns::Status), ..) | (None, Success::Zero, _) => Numbers::between(0, 0),
            // Only a `bool` is narrower than an `int`.
            (None, Success::Full, _) if size == 1 => Numbers::between(1, mask(size)),
            (Some(Returns::Number), ..) => anything,
            _ if size < 4 => anything,
            (_, Success::NotNegative, _) | (None, Success::Modelled, _) => {
                signed_range(size, 0, i64::MAX)
            }
            (.., Some(count)) => Numbers::arc(size, count & mask(size), 0),
            _ => signed_range(size, 1, i64::MAX),
        }
    }

    /// Whether `predicate` says that a read or write moved fewer bytes than a run-time size.
    fn is_short_count(&self, predicate: Predicate, success: Success) -> bool {
        let terms = self.case.terms;
        let asked_for = |result, count, size| {
            let is_count =
                |call| self.requested(call).is_some_and(|r| terms.low_part(r, size) == count);
            size >= 4
                && self
                    .calls_behind(result, size)
                    .is_some_and(|calls| calls.into_iter().all(is_count))
        };
        match predicate {
            _ if success == Success::NotNegative => false,
            Predicate::Less { size, left, right, holds: true, .. } => asked_for(left, right, size),
            Predicate::Within { value, size, low, span } => {
                terms.linear(value).1.into_iter().any(|(result, sign)| {
                    // `value` is `sign * (result - rest)`.
                    let rest = terms.sum(0, &[(result, 1), (value, sign.wrapping_neg())]);
                    let calls =
                        self.calls_behind(result, size).filter(|_| sign == 1 || sign == u64::MAX);
                    calls.and_then(|calls| self.requested(calls[0])).is_some_and(|count| {
                        let count = terms.low_part(count, size);
                        let when_full = terms.sum(0, &[(count, sign), (rest, sign.wrapping_neg())]);
                        let when_full = terms.as_constant(terms.low_part(when_full, size));
                        when_full.is_some_and(|full| {
                            !Numbers::arc(size, low, span).contains(full & mask(size))
                        }) && asked_for(result, count, size)
                    })
                })
            }
            _ => false,
        }
    }
}
