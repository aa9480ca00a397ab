//! What each register and stack slot holds at each node, as symbolic terms.
//!
//! This names stack slots, buffers, call targets, jump tables and branch conditions for the
//! proofs. It is value numbering: it may fail to see that two values are equal, and never claims
//! so wrongly while accesses stay in bounds.

mod abandoned;
mod algebra;
mod calls;
mod cases;
mod ceiling;
mod doubt;
mod enumerate;
mod facts;
mod layout;
mod numbers;
mod predicate;
mod properties;
mod remainder;
mod sketch;
mod solve;
mod state;
mod term;
mod trace;
mod transfer;

use std::cell::OnceCell;

pub(crate) use enumerate::Enumeration;
pub(crate) use facts::{Facts, Visits};
pub(crate) use layout::{Escaped, Layout, Span};
pub(crate) use numbers::Numbers;
pub(crate) use predicate::{Predicate, signed_range};
pub(crate) use properties::{Properties, Roots, scramble};
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use sketch::Detail;
use smallvec::SmallVec;
pub(crate) use term::{Cell, Location, Term, Terms, Value};
pub(crate) use trace::{CallTrace, SystemCall, Trace, WrittenBuffer};

use crate::analysis::cfg::Graph;
use crate::base::order::Order;
use crate::flow::Digraph;
use crate::flow::NodeId;
use crate::flow::known::Focus;
use crate::image::Image;
use crate::machine::Abi;
use crate::machine::ir::BinaryOp;

pub(crate) struct Setting<'a> {
    pub image: &'a Image<'a>,
    pub abi: &'static Abi,
    pub focus: &'a Focus,
    pub detail: Detail,
}

#[derive(Clone, Debug)]
struct Join {
    value: Value,
    cell: Cell,
    size: u64,
    inputs: Inputs,
}

/// What comes from each predecessor, in the order of the pass.
type Inputs = SmallVec<[(NodeId, Value); 2]>;

#[derive(Debug)]
pub(crate) struct Values {
    pub terms: Terms,
    pub layout: Layout,
    /// One for each node.
    pub traces: Vec<Trace>,
    joins: FxHashMap<NodeId, Vec<Join>>,
    /// For each node, the nearest node that dominates it and that only one branch leads to.
    guards: OnceCell<Guards>,
}

#[derive(Debug)]
struct Guards(Vec<Option<NodeId>>);

impl Values {
    /// The predecessor from which the function's entry is first reached.
    pub const CALLER: NodeId = NodeId::MAX;

    /// `None` if the values do not settle.
    pub fn of(setting: &Setting<'_>, graph: &Graph) -> Option<Values> {
        solve::solve(setting, graph)
    }

    fn new(
        terms: Terms,
        layout: Layout,
        traces: Vec<Trace>,
        mut joins: FxHashMap<NodeId, Vec<Join>>,
    ) -> Values {
        joins.values_mut().flatten().for_each(|join| join.inputs.order());
        Values { terms, layout, traces, joins, guards: OnceCell::new() }
    }

    /// The joins at `node`, each with what comes from each predecessor, in ascending order.
    pub fn joins_at(&self, node: NodeId) -> impl Iterator<Item = (Value, &[(NodeId, Value)])> {
        self.joins.get(&node).into_iter().flatten().map(|join| (join.value, &join.inputs[..]))
    }

    /// What comes to `value` from each predecessor, if it is a join.
    pub fn join_inputs(&self, value: Value) -> Option<&[(NodeId, Value)]> {
        let Term::Join { node, .. } = self.terms.term(value) else { return None };
        self.joins_at(node).find(|&(join, _)| join == value).map(|(_, inputs)| inputs)
    }

    /// What must hold for control to go from `from` to `to`.
    pub fn edge_condition(&self, graph: &Graph, from: NodeId, to: NodeId) -> Predicate {
        match (self.traces[from].branch, &graph.nodes[from].successors[..]) {
            (Some(taken), &[fallen, target]) if fallen != target => taken.when(to == target),
            _ => Predicate::Always(true),
        }
    }

    /// What the nearest branches that every path to `node` takes have established.
    pub fn facts_at(&self, graph: &Graph, node: NodeId) -> Facts {
        const NEAREST: usize = 8;
        let Guards(nearest) = self.guards.get_or_init(|| self.find_guards(graph));
        let branch_to = |guard: NodeId| graph.predecessors[guard][0];
        let guards = std::iter::successors(nearest[node], |&guard| nearest[branch_to(guard)]);
        let mut facts = Facts::default();
        for guard in guards.take(NEAREST).filter(|&it| !self.traces[branch_to(it)].is_unsettled) {
            facts.assume(&self.terms, self.edge_condition(graph, branch_to(guard), guard));
        }
        facts
    }

    fn find_guards(&self, graph: &Graph) -> Guards {
        let mut nearest = vec![None; graph.nodes.len()];
        for (node, dominator) in graph.dominators().into_iter().enumerate().skip(1) {
            let is_guard = matches!(graph.predecessors[node][..], [only] if self.traces[only].branch.is_some());
            nearest[node] = if is_guard { Some(node) } else { nearest[dominator] };
        }
        Guards(nearest)
    }

    /// Everything that `starts` are computed from, through joins, themselves included. The walk
    /// leaves out, and does not pass, a value that `is_wanted` refuses.
    pub fn ancestry(
        &self,
        starts: impl IntoIterator<Item = Value>,
        is_wanted: impl Fn(Value) -> bool,
    ) -> FxHashSet<Value> {
        let mut seen = FxHashSet::default();
        let mut pending: Vec<Value> = starts.into_iter().collect();
        while let Some(value) = pending.pop() {
            if is_wanted(value) && seen.insert(value) {
                pending.extend(self.terms.term(value).inputs());
                pending.extend(self.join_inputs(value).into_iter().flatten().map(|input| input.1));
            }
        }
        seen
    }

    /// Whether `predicate` tests a flag that joins the answers of earlier comparisons. Compilers
    /// use those to tell which way a loop was left, by reasoning that facts cannot always repeat.
    pub fn tests_saved_condition(&self, predicate: Predicate) -> bool {
        let (terms, Predicate::Within { value, .. }) = (&self.terms, predicate) else {
            return false;
        };
        let flag = match terms.term(value) {
            Term::Binary(BinaryOp::And, _, flag, bit) if terms.as_constant(bit) == Some(1) => flag,
            _ => value,
        };
        let is_answer =
            |&(_, input): &(NodeId, Value)| terms.as_choice(terms.low_part(input, 1)).is_some();
        self.join_inputs(flag).is_some_and(|inputs| inputs.iter().any(is_answer))
    }

    /// The bits in which two values always differ, if they start alike or as constants, and are only
    /// ever xored with the same things.
    pub fn fixed_difference(&self, pair: [Value; 2]) -> Option<u64> {
        const LIMIT: usize = 64;
        let (mut seen, mut pending, mut bits) = (Vec::new(), vec![pair], None);
        while let Some(pair @ [left, right]) = pending.pop() {
            if seen.contains(&pair) {
                continue;
            }
            seen.push(pair);
            match pair.map(|it| self.terms.term(it)) {
                _ if seen.len() > LIMIT => return None,
                _ if left == right && left != Value::GARBAGE && *bits.get_or_insert(0) == 0 => {}
                [Term::Const(a), Term::Const(b)] if *bits.get_or_insert(a ^ b) == a ^ b => {}
                [Term::Binary(BinaryOp::Xor, 8, a, b), Term::Binary(BinaryOp::Xor, 8, c, d)] => {
                    let ways = [[a, c, b, d], [a, d, b, c], [b, c, a, d], [b, d, a, c]];
                    let [.., a, b] = ways.into_iter().find(|it| it[0] == it[1])?;
                    pending.push([a, b]);
                }
                [Term::Join { node, .. }, Term::Join { node: other, .. }] if node == other => {
                    let (left, right) = (self.join_inputs(left)?, self.join_inputs(right)?);
                    left.iter().map(|it| it.0).eq(right.iter().map(|it| it.0)).then_some(())?;
                    pending.extend(left.iter().zip(right).map(|(a, b)| [a.1, b.1]));
                }
                _ => return None,
            }
        }
        bits
    }

    /// What `value` may be a copy of, through joins and selects. `normalise` is applied to each
    /// value on the way. `None` if there are very many.
    pub fn sources(&self, value: Value, normalise: impl Fn(Value) -> Value) -> Option<Vec<Value>> {
        const LIMIT: usize = 256;
        let mut seen = FxHashSet::default();
        let mut sources = Vec::new();
        let mut pending = vec![value];
        while let Some(value) = pending.pop().map(&normalise) {
            if !seen.insert(value) {
                continue;
            }
            match (self.join_inputs(value), self.terms.term(value)) {
                _ if seen.len() > LIMIT => return None,
                (Some(inputs), _) => pending.extend(inputs.iter().map(|input| input.1)),
                (None, Term::Select(_, then, otherwise)) => pending.extend([then, otherwise]),
                (None, _) => sources.push(value),
            }
        }
        Some(sources)
    }
}
