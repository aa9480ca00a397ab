//! What is known along one path: the branches that it took, and the side from which it came to
//! each join. Facts only ever rule paths out, so forgetting one is always sound.

use super::Values;
use super::cases::Cases;
use super::numbers::Numbers;
use super::predicate::Predicate;
use super::term::{Term, Terms, Value};
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, mask};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Facts {
    /// Oldest first, as are the bindings.
    known: Vec<Predicate>,
    /// Joins, each with its value on this path.
    bindings: Vec<(Value, Value)>,
    /// Whether a search dropped some of them to stay small.
    pub is_weakened: bool,
}

/// How many conditions in a row a predicate is taken apart into.
const MOST_CASES: usize = 3;

/// When `items` is full, the oldest that `is_passing` accepts makes room.
fn push_bounded<T>(items: &mut Vec<T>, item: T, is_passing: impl Fn(&T) -> bool) {
    const CAPACITY: usize = 24;
    if items.len() == CAPACITY {
        items.remove(items.iter().position(is_passing).unwrap_or(0));
    }
    items.push(item);
}

/// Both ways to say that two values are equal.
fn equality(terms: &Terms, size: u8, left: Value, right: Value) -> [Predicate; 2] {
    [(left, right), (right, left)].map(|(a, b)| terms.is_zero(terms.minus(a, b), size))
}

/// Whether `exact` gives a value a number whose bits fail the test `masked`, as `x == 1` does
/// `x & 3 == 0`, and as `x & 7 == 1` does.
fn has_other_bits(terms: &Terms, exact: Predicate, masked: Predicate) -> bool {
    let Predicate::Within { value, size: known, low: number, span: 0 } = exact else {
        return false;
    };
    let Predicate::Within { value: part, size, low, span } = masked else { return false };
    let as_masked = |value| match terms.term(value) {
        Term::Binary(BinaryOp::And, _, whole, bits) => Some((whole, terms.as_constant(bits)?)),
        _ => None,
    };
    as_masked(part).is_some_and(|(whole, bits)| {
        let (value, given) = as_masked(value).unwrap_or((value, u64::MAX));
        let width = [1, 2, 4].into_iter().find(|&it| bits <= mask(it)).unwrap_or(8);
        bits & !(given & mask(known)) == 0
            && terms.low_part(whole, width) == terms.low_part(value, width)
            && !Numbers::arc(size, low, span).contains(number & bits & mask(size))
    })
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
        self.answer(terms, predicate, MOST_CASES).map_or(predicate, Predicate::Always)
    }

    /// Whether `predicate`, which is resolved, holds. It is taken apart up to `depth` times.
    fn answer(&self, terms: &Terms, predicate: Predicate, depth: usize) -> Option<bool> {
        if let Predicate::Always(holds) = predicate {
            return Some(holds);
        }
        let mut answers = [true, false].into_iter();
        answers.find(|holds| self.rules_out(terms, predicate.when(!holds))).or_else(|| {
            let depth = depth.checked_sub(1)?;
            let [(condition, then), (_, otherwise)] = terms.cases(predicate)?.both();
            let answer = |predicate| self.answer(terms, predicate, depth);
            match answer(condition) {
                Some(holds) => answer(if holds { then } else { otherwise }),
                None => answer(then).filter(|&holds| answer(otherwise) == Some(holds)),
            }
        })
    }

    fn rules_out(&self, terms: &Terms, predicate: Predicate) -> bool {
        match predicate {
            Predicate::Within { value, size, low, span } => {
                let possible = self.possible(terms, value, size);
                let is_ordered = |fact: &Predicate| {
                    matches!(*fact, Predicate::Less { size, left, right, holds: true, .. }
                        if equality(terms, size, left, right).contains(&predicate))
                };
                possible.intersect(&Numbers::arc(size, low, span)).is_empty()
                    || (span == 0 && self.known.iter().any(is_ordered))
                    || self.known.iter().any(|&fact| {
                        has_other_bits(terms, predicate, fact)
                            || has_other_bits(terms, fact, predicate)
                    })
            }
            Predicate::Less { signed, size, left, right, holds: true } => {
                let reverse =
                    Predicate::Less { signed, size, left: right, right: left, holds: true };
                let mut against = [predicate.negated(), reverse]
                    .into_iter()
                    .chain(equality(terms, size, left, right));
                against.any(|fact| self.known.contains(&fact))
            }
            _ => self.known.contains(&predicate.negated()),
        }
    }

    /// What the low `size` bytes of `value`, which has no constant part, can be.
    pub fn possible(&self, terms: &Terms, value: Value, size: u8) -> Numbers {
        let max = terms.properties(value).max();
        // A remainder by a power of two is the number itself, if that is small.
        if let Term::Binary(BinaryOp::And, _, whole, _) = terms.term(value)
            && max.wrapping_add(1).is_power_of_two()
            && max <= mask(size)
            && let small = self.possible(terms, whole, 8)
            && small.ranges().last().is_some_and(|&(_, high)| high <= max)
            && terms.properties(whole).max() & max == max
        {
            return small;
        }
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
                // What is known of the arguments is of use for longest.
                let is_passing = |fact: &Predicate| {
                    fact.subjects().iter().any(|&v| terms.properties(v).born.is_some())
                };
                let is_out = |arm| self.answer(terms, arm, 0) == Some(false);
                match terms.cases(open).map(Cases::both) {
                    Some([(_, out), (condition, rest)] | [(condition, rest), (_, out)])
                        if is_out(out) =>
                    {
                        self.assume(terms, condition) && self.assume(terms, rest)
                    }
                    _ => {
                        push_bounded(&mut self.known, open, is_passing);
                        true
                    }
                }
            }
        }
    }

    /// Moves along the edge from `from` to `to`, whose condition is the caller's to assume.
    pub fn cross(&mut self, values: &Values, from: NodeId, to: NodeId) {
        let terms = &values.terms;
        let mut arriving: Vec<(Value, Value)> = values
            .joins_at(to)
            .filter_map(|(join, inputs)| {
                let (_, input) =
                    inputs[inputs.binary_search_by_key(&from, |input| input.0).ok()?];
                (input != Value::GARBAGE).then(|| (join, self.resolve(terms, input)))
            })
            .collect();
        let lasts = |value: Value| to > from || !terms.properties(value).is_renamed_at(to);
        if to <= from {
            let carried = self.of_results(terms, &arriving);
            arriving.retain_mut(|(join, value)| {
                let kept = Some(*value)
                    .filter(|&value| lasts(value))
                    .or_else(|| self.settle_flag(terms, *join, *value));
                kept.map(|kept| *value = kept).is_some()
            });
            self.known.retain(|fact| fact.subjects().into_iter().all(lasts));
            self.bindings.retain(|&(join, value)| lasts(join) && lasts(value));
            carried.into_iter().for_each(|fact| push_bounded(&mut self.known, fact, |_| true));
        }
        arriving
            .into_iter()
            .for_each(|binding| push_bounded(&mut self.bindings, binding, |_| true));
        if to <= from {
            self.assume_trips(values, to, 1);
        }
    }

    /// What is known of the results of calls, said of the joins that carry them to the next trip.
    fn of_results(&self, terms: &Terms, arriving: &[(Value, Value)]) -> Vec<Predicate> {
        let mut carried = Vec::new();
        for &fact in &self.known {
            if let Predicate::Within { value, size, low, span } = fact
                && matches!(*terms.peek(value), Term::Result { .. })
            {
                let joins = arriving.iter().filter(|it| terms.low_part(it.1, size) == value);
                carried.extend(joins.map(|&(join, _)| terms.within(join, size, low, span)));
            }
        }
        carried.retain(|fact| !matches!(fact, Predicate::Always(_)));
        carried
    }

    /// What `join` is on the next trip, if it gets a flag that this path has decided.
    fn settle_flag(&self, terms: &Terms, join: Value, value: Value) -> Option<Value> {
        if let Term::Insert { offset: 0, size, part, .. } = terms.term(value) {
            let part = terms
                .as_constant(part)
                .map_or_else(|| self.settle_flag(terms, join, part), |_| Some(part))?;
            return terms.as_constant(part).map(|_| terms.insert(join, 0, size, part));
        }
        let (predicate, then, otherwise) = terms.as_two_valued(value)?;
        let Predicate::Always(holds) = self.decide(terms, predicate) else { return None };
        Some(terms.constant(if holds { then } else { otherwise }))
    }

    /// Adds that the loop at `header` has made at least `trips`, and that no counter has wrapped.
    pub fn assume_trips(&mut self, values: &Values, header: NodeId, trips: u64) {
        for counter in
            values.joins_at(header).filter_map(|(join, _)| values.induction_variable(join))
        {
            self.assume(&values.terms, counter.has_stepped(&values.terms, trips));
        }
    }

    /// Whether `other` knows all that this does, and so rules out at least the same paths.
    pub fn is_implied_by(&self, other: &Facts) -> bool {
        self.known.iter().all(|fact| other.known.contains(fact))
            && self.bindings.iter().all(|binding| other.bindings.contains(binding))
    }

    fn keep_shared_with(&mut self, other: &Facts) {
        self.is_weakened = true;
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
        self.admit_after(Self::DISTINCT, facts)
    }

    /// As [`Visits::admit`], where all the trips of a loop come together, and what each knew of
    /// its way out is still wanted.
    pub fn admit_patiently(&mut self, facts: &mut Facts) -> bool {
        self.admit_after(8 * Self::DISTINCT, facts)
    }

    /// As [`Visits::admit`], with so many `distinct` visits.
    pub fn admit_after(&mut self, distinct: usize, facts: &mut Facts) -> bool {
        if self.0.iter().any(|seen| seen.is_implied_by(facts)) {
            return false;
        }
        if self.0.len() >= distinct {
            self.0.iter().for_each(|seen| facts.keep_shared_with(seen));
        }
        self.0.push(facts.clone());
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::arch::Arch;
    use crate::machine::Abi;

    #[test]
    fn a_number_and_a_test_of_its_bits_share_a_path_only_if_they_agree() {
        let abi = Abi::of(Arch::X86_64);
        let terms = Terms::new(abi, 0);
        let mode = terms.entry(abi.arguments[0]);
        for (number, bits) in (0..8).flat_map(|number| (1..8).map(move |bits| (number, bits))) {
            for size in [4, 8] {
                let exact = terms.within(mode, size, number, 0);
                let part = terms.binary(BinaryOp::And, size, mode, terms.constant(bits));
                let is_clear = terms.is_zero(part, size);
                for order in [[exact, is_clear], [is_clear, exact]] {
                    let mut facts = Facts::default();
                    let is_possible = order.into_iter().all(|it| facts.assume(&terms, it));
                    assert_eq!(
                        is_possible,
                        number & bits == 0,
                        "{number} & {bits} in {size} bytes"
                    );
                }
            }
        }
    }
}
