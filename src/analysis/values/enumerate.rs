//! Lists every number that a value can be. This is how jump tables are read: the bounds check
//! limits the index, and the table is in read-only memory.

use std::ops::Range;

use super::Values;
use super::facts::Facts;
use super::term::{Term, Value};
use crate::analysis::cfg::Graph;
use crate::flow::NodeId;
use crate::flow::Recipe;
use crate::image::Image;
use crate::machine::ir::{mask, sign_extend};

const MAX_NUMBERS: usize = 4096;
const MAX_STEPS: usize = 512;
const MAX_NESTED_JOINS: usize = 2;

/// The numbers that a value can be, in ascending order, and the constants read to find them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Enumeration {
    pub numbers: Vec<u64>,
    pub tables: Vec<Range<u64>>,
}

struct Enumerator<'a> {
    values: &'a Values,
    graph: &'a Graph,
    image: &'a Image<'a>,
    tables: Vec<Range<u64>>,
    steps: usize,
    nested_joins: usize,
}

impl Values {
    /// The numbers that `value` can be at `node`.
    pub fn enumerate(
        &self,
        graph: &Graph,
        image: &Image<'_>,
        node: NodeId,
        value: Value,
    ) -> Option<Enumeration> {
        let mut enumerator =
            Enumerator { values: self, graph, image, tables: vec![], steps: 0, nested_joins: 0 };
        let numbers = enumerator.numbers(value, 8, &self.facts_at(graph, node))?;
        Some(Enumeration { numbers, tables: enumerator.tables })
    }

    /// Whether `facts` leave an index with which the jump at `node` goes to `address`. Only an index
    /// of a few bits of the arguments is looked at, since that is the same on every trip.
    pub fn may_jump_to(
        &self,
        graph: &Graph,
        image: &Image<'_>,
        node: NodeId,
        address: u64,
        facts: &Facts,
    ) -> bool {
        let (terms, Some(target)) = (&self.terms, self.traces[node].target) else { return true };
        let behind = self.ancestry([target], |it| !matches!(terms.term(it), Term::Join { .. }));
        let is_index = |&value: &Value| {
            let properties = terms.properties(value);
            properties.born.is_none() && properties.max() < 64 && terms.as_constant(value).is_none()
        };
        let Some(index) = behind.into_iter().filter(is_index).max() else { return true };
        (0..=terms.properties(index).max()).any(|number| {
            let mut facts = facts.clone();
            let mut enumerator = Enumerator {
                values: self,
                graph,
                image,
                tables: vec![],
                steps: 0,
                nested_joins: 0,
            };
            facts.assume(terms, terms.within(index, 8, number, 0))
                && enumerator.numbers(target, 8, &facts).is_none_or(|all| all.contains(&address))
        })
    }

    /// For a table with no bounds check, as a `match` on an enum has: what `value` is for each
    /// entry from the first until `is_target` refuses one. That may be too many, but not too few.
    pub fn enumerate_unchecked(
        &self,
        image: &Image<'_>,
        value: Value,
        is_target: impl Fn(u64) -> bool,
    ) -> Option<Enumeration> {
        let terms = &self.terms;
        let (origin, parts) = terms.linear(value);
        let [(part, scale)] = parts[..] else { return None };
        let (entry, signed_size) = match terms.term(part) {
            Term::SignExtend(entry, size) => (entry, size),
            _ => (part, 8),
        };
        let Term::Loaded { address, size, .. } = terms.term(entry) else { return None };
        let (first, index) = terms.linear(address);
        let is_step = |bytes: u64| bytes.is_multiple_of(size.into());
        // Entries that are relative to the table show where it starts, whatever the index adds.
        let is_relative = first.abs_diff(origin) < MAX_NUMBERS as u64
            && is_step(first.wrapping_sub(origin))
            && image.code_at(origin).is_none();
        let (table, is_indexed) = match index[..] {
            [_, ..] if is_relative => (origin, index.iter().all(|part| is_step(part.1))),
            [(_, stride)] => (first, stride == u64::from(size)),
            _ => return None,
        };
        if !is_indexed || !scale.is_power_of_two() || signed_size < size {
            return None;
        }
        let (shift, signed) = (scale.trailing_zeros() as u8, signed_size == size);
        let recipe = Recipe { table, base: origin, unit: size, shift, signed };
        let targets = recipe.targets(image).take(MAX_NUMBERS);
        let mut numbers: Vec<u64> = targets.take_while(|&target| is_target(target)).collect();
        let table = recipe.range(numbers.len());
        let has_ended = (1..MAX_NUMBERS).contains(&numbers.len());
        numbers.sort_unstable();
        numbers.dedup();
        has_ended.then(|| Enumeration { numbers, tables: [table].into() })
    }
}

impl Enumerator<'_> {
    /// What the low `size` bytes of `value` can be.
    fn numbers(&mut self, value: Value, size: u8, facts: &Facts) -> Option<Vec<u64>> {
        self.steps += 1;
        let terms = &self.values.terms;
        let at = terms.locate(terms.low_part(value, size));
        let allowed = facts.possible(terms, at.base, size);
        let exact = (self.steps <= MAX_STEPS).then(|| self.by_structure(at.base, size, facts));
        let mut numbers = exact.flatten().or_else(|| allowed.list(MAX_NUMBERS))?;
        numbers.retain(|number| allowed.contains(number & mask(size)));
        numbers.iter_mut().for_each(|n| *n = n.wrapping_add(at.offset as u64) & mask(size));
        numbers.sort_unstable();
        numbers.dedup();
        (numbers.len() <= MAX_NUMBERS).then_some(numbers)
    }

    fn by_structure(&mut self, value: Value, size: u8, facts: &Facts) -> Option<Vec<u64>> {
        let terms = &self.values.terms;
        let map = |numbers: Vec<u64>, change: &dyn Fn(u64) -> Option<u64>| -> Option<Vec<u64>> {
            numbers.into_iter().map(change).collect()
        };
        match terms.term(value) {
            Term::Sum { mut parts, .. } => {
                let shift = parts.iter().map(|part| part.1.trailing_zeros()).min()?;
                parts.iter_mut().for_each(|(_, scale)| *scale = (*scale as i64 >> shift) as u64);
                let index = (shift > 0).then(|| terms.sum(0, &parts))?;
                map(self.numbers(index, size, facts)?, &|n| Some(n << shift))
            }
            Term::Truncate(inner, kept) => self.numbers(inner, kept, facts),
            Term::SignExtend(inner, kept) => {
                map(self.numbers(inner, kept, facts)?, &|n| Some(sign_extend(n, kept) as u64))
            }
            Term::Binary(op, width, left, right) => {
                let right = terms.as_constant(right)?;
                map(self.numbers(left, width, facts)?, &|n| op.apply(width, n, right))
            }
            Term::Loaded { address, size, .. } => self.table(address, size, facts),
            Term::Select(predicate, then, otherwise) => {
                let mut numbers = Vec::new();
                for (arm, holds) in [(then, true), (otherwise, false)] {
                    let mut facts = facts.clone();
                    if facts.assume(terms, predicate.when(holds)) {
                        numbers.extend(self.numbers(arm, size, &facts)?);
                    }
                }
                Some(numbers)
            }
            Term::Join { node, .. } if self.nested_joins < MAX_NESTED_JOINS => {
                self.nested_joins += 1;
                let numbers = self.joined(value, node, size);
                self.nested_joins -= 1;
                numbers
            }
            _ => None,
        }
    }

    /// Compilers copy a bounds check into each path that leads to a shared jump.
    fn joined(&mut self, join: Value, node: NodeId, size: u8) -> Option<Vec<u64>> {
        let (values, graph) = (self.values, self.graph);
        let mut numbers = Vec::new();
        for &(from, input) in values.join_inputs(join)? {
            if from == Values::CALLER {
                return None;
            }
            let mut facts = values.facts_at(graph, from);
            if facts.assume(&values.terms, values.edge_condition(graph, from, node)) {
                numbers.extend(self.numbers(input, size, &facts)?);
            }
        }
        Some(numbers)
    }

    fn table(&mut self, address: Value, size: u8, facts: &Facts) -> Option<Vec<u64>> {
        let addresses = self.numbers(address, 8, facts)?;
        let entries = addresses.iter().map(|&address| self.image.constant_at(address, size));
        let entries: Vec<u64> = entries.collect::<Option<_>>()?;
        self.tables.push(*addresses.first()?..addresses.last()?.saturating_add(size.into()));
        Some(entries)
    }
}
