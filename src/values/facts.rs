//! What is known along one path: the branches that it took, and the side from which it came to
//! each join. Facts only ever rule paths out, so forgetting one is always sound.

use super::Values;
use super::numbers::Numbers;
use super::predicate::Predicate;
use super::term::{Terms, Value};
use crate::cfg::NodeId;
use crate::ir::mask;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Facts {
    /// Oldest first, as are the bindings.
    known: Vec<Predicate>,
    /// Joins, each with its value on this path.
    bindings: Vec<(Value, Value)>,
}

fn push_bounded<T>(items: &mut Vec<T>, item: T) {
    const CAPACITY: usize = 24;
    if items.len() == CAPACITY {
        items.remove(0);
    }
    items.push(item);
}

impl Facts {
    fn binding(&self, join: Value) -> Option<Value> {
        self.bindings.iter().find(|(bound, _)| *bound == join).map(|&(_, value)| value)
    }

    /// `value` as it is on this path.
    pub fn resolve(&self, terms: &Terms, value: Value) -> Value {
        if self.bindings.is_empty() {
            return value;
        }
        terms.substitute(value, &|join| self.binding(join))
    }

    /// `predicate` as it is on this path: [`Predicate::Always`] if the path decides it.
    pub fn decide(&self, terms: &Terms, predicate: Predicate) -> Predicate {
        let predicate = terms.substitute_in(predicate, &|join| self.binding(join));
        for holds in [true, false] {
            if self.rules_out(terms, predicate.when(!holds)) {
                return Predicate::Always(holds);
            }
        }
        predicate
    }

    fn rules_out(&self, terms: &Terms, predicate: Predicate) -> bool {
        match predicate {
            Predicate::Within { value, size, low, span } => {
                let possible = self.possible(terms, value, size);
                possible.intersect(&Numbers::arc(size, low, span)).is_empty()
            }
            _ => self.known.contains(&predicate.negated()),
        }
    }

    /// What the low `size` bytes of `value`, which has no constant part, can be.
    pub fn possible(&self, terms: &Terms, value: Value, size: u8) -> Numbers {
        let max = terms.summary(value).max();
        self.known.iter().fold(Numbers::between(0, max & mask(size)), |all, fact| match *fact {
            Predicate::Within { value: subject, size: own, low, span }
                if subject == value && (own == size || max <= mask(own.min(size))) =>
            {
                all.intersect(&Numbers::arc(own, low, span))
            }
            _ => all,
        })
    }

    /// Adds that `predicate` holds. Returns whether it can.
    pub fn assume(&mut self, terms: &Terms, predicate: Predicate) -> bool {
        match self.decide(terms, predicate) {
            Predicate::Always(holds) => holds,
            open => {
                push_bounded(&mut self.known, open);
                true
            }
        }
    }

    /// Moves along the edge from `from` to `to`, whose condition is the caller's to assume.
    pub fn cross(&mut self, values: &Values, from: NodeId, to: NodeId) {
        let terms = &values.terms;
        let arriving: Vec<(Value, Value)> = values
            .joins_at(to)
            .filter_map(|(join, inputs)| {
                let (_, input) =
                    inputs[inputs.binary_search_by_key(&from, |input| input.0).ok()?];
                (input != Value::GARBAGE).then(|| (join, self.resolve(terms, input)))
            })
            .collect();
        let lasts = |value: Value| to > from || !terms.summary(value).is_renamed_at(to);
        if to <= from {
            self.known.retain(|fact| fact.subjects().into_iter().all(lasts));
            self.bindings.retain(|&(join, value)| lasts(join) && lasts(value));
        }
        for binding in arriving.into_iter().filter(|&(_, value)| lasts(value)) {
            push_bounded(&mut self.bindings, binding);
        }
        if to <= from {
            self.assume_trips(values, to, 1);
        }
    }

    /// Adds that the loop at `header` has made at least `trips`, and that no counter has wrapped.
    pub fn assume_trips(&mut self, values: &Values, header: NodeId, trips: u64) {
        for counter in values.joins_at(header).filter_map(|(join, _)| values.counter(join)) {
            self.assume(&values.terms, counter.has_stepped(&values.terms, trips));
        }
    }

    /// Whether `other` knows all that this does, and so rules out at least the same paths.
    pub fn is_implied_by(&self, other: &Facts) -> bool {
        self.known.iter().all(|fact| other.known.contains(fact))
            && self.bindings.iter().all(|binding| other.bindings.contains(binding))
    }

    pub fn keep_shared_with(&mut self, other: &Facts) {
        self.known.retain(|fact| other.known.contains(fact));
        self.bindings.retain(|binding| other.bindings.contains(binding));
    }
}

/// The sets of facts with which a search has come to one state.
#[derive(Debug, Default)]
pub(crate) struct Visits(Vec<Facts>);

impl Visits {
    const DISTINCT: usize = 12;

    /// Whether the search must go on from here. After many visits it weakens `facts` to what all
    /// visits share, which can shrink only so often.
    pub fn admit(&mut self, facts: &mut Facts) -> bool {
        if self.0.iter().any(|seen| seen.is_implied_by(facts)) {
            return false;
        }
        if self.0.len() >= Self::DISTINCT {
            self.0.iter().for_each(|seen| facts.keep_shared_with(seen));
        }
        self.0.push(facts.clone());
        true
    }
}
