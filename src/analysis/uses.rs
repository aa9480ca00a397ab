//! Which effect feeds which, within some nodes of a graph, and what each one's result is for.
//!
//! Values name what a register holds, but not which instructions made it: a product of two
//! constants is a constant there, even if `black_box` forced the multiplication on every trip.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Analysis;
use crate::analysis::cfg::Step;
use crate::analysis::values::Span;
use crate::flow::NodeId;
use crate::machine::Abi;
use crate::machine::ir::{Effect, Flow, Operand, Reg};

pub(crate) type OpId = usize;

/// What an input is to the operation that takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Operand,
    Address,
    /// The store whose bytes a load reads back.
    Memory,
}

/// One effect, or with none the branch or call that follows a node's effects.
#[derive(Debug)]
pub(crate) struct Op<'a> {
    pub node: NodeId,
    pub index: usize,
    pub effect: Option<&'a Effect>,
    /// The bytes that it loads or stores.
    pub span: Option<Span>,
    /// The operations in scope that it may take a value from.
    pub inputs: Vec<(OpId, Role)>,
}

impl Op<'_> {
    pub fn is_load(&self) -> bool {
        matches!(self.effect, Some(Effect::Load { .. }))
    }

    pub fn is_store(&self) -> bool {
        matches!(self.effect, Some(Effect::Store { .. }))
    }
}

pub(crate) struct Uses<'a> {
    analysis: &'a Analysis,
    abi: &'static Abi,
    pub ops: Vec<Op<'a>>,
    /// For each operation, those that take a value from it.
    pub users: Vec<Vec<(OpId, Role)>>,
    /// For each node in scope, its first operation and that of its block.
    starts: FxHashMap<NodeId, (OpId, OpId)>,
    /// All false, and kept for the next search.
    unseen: Cell<Vec<bool>>,
}

impl<'a> Uses<'a> {
    pub fn new(analysis: &'a Analysis, abi: &'static Abi, scope: &[NodeId]) -> Uses<'a> {
        let (ops, users, starts, unseen) = Default::default();
        let mut uses = Uses { analysis, abi, ops, users, starts, unseen };
        scope.iter().for_each(|&node| uses.add(node));
        uses.users = vec![Vec::new(); uses.ops.len()];
        let stores = uses.ops.iter().enumerate().filter(|(_, op)| !op.is_load());
        let stores = Vec::from_iter(stores.filter_map(|(id, op)| Some((id, op.span?))));
        let mut by_register = FxHashMap::default();
        for id in uses.ids() {
            uses.ops[id].inputs = uses.find_inputs(id, &stores, &mut by_register);
            for &(input, role) in &uses.ops[id].inputs {
                uses.users[input].push((id, role));
            }
        }
        uses
    }

    pub fn ids(&self) -> std::ops::Range<OpId> {
        0..self.ops.len()
    }

    fn add(&mut self, node: NodeId) {
        let (terms, trace) = (&self.analysis.values.terms, &self.analysis.values.traces[node]);
        let graph = &self.analysis.graph;
        let leads_here = |last: &NodeId| {
            graph.predecessors[node][..] == [*last] && graph.nodes[*last].successors.len() == 1
        };
        let last = self.ops.last().map(|op| op.node).filter(leads_here);
        let block = last.map_or(self.ops.len(), |last| self.starts[&last].1);
        self.starts.insert(node, (self.ops.len(), block));
        let effects = self.analysis.graph.nodes[node].effects().iter().map(Some);
        for (index, effect) in effects.chain([None]).enumerate() {
            let span = |address, size: u8| {
                Span::new(terms, trace.operand(terms, index, address), size.into())
            };
            let span = match effect {
                Some(&Effect::Load { to, address }) => Some(span(address, to.place.size)),
                Some(&Effect::Store { address, size, .. }) => Some(span(address, size)),
                Some(_) => None,
                None => trace.call.as_ref().and_then(|call| Some(call.buffer?.span)),
            };
            self.ops.push(Op { node, index, effect, span, inputs: Vec::new() });
        }
    }

    /// `by_register` keeps the writes of each register that has been read.
    fn find_inputs(
        &self,
        id: OpId,
        stores: &[(OpId, Span)],
        by_register: &mut FxHashMap<Reg, Vec<(OpId, bool)>>,
    ) -> Vec<(OpId, Role)> {
        let op = &self.ops[id];
        let node = &self.analysis.graph.nodes[op.node];
        let operand = |input: Operand| Some((input.reg()?, Role::Operand));
        let address = |input: Operand| Some((input.reg()?, Role::Address));
        let read: Vec<Option<(Reg, Role)>> = match (op.effect, node.instruction.flow) {
            (Some(&Effect::Load { address: at, .. }), _) => vec![address(at)],
            (Some(&Effect::Store { address: at, value, .. }), _) => {
                vec![address(at), operand(value)]
            }
            (Some(effect), _) => effect.inputs().into_iter().map(operand).collect(),
            (None, Flow::Branch { condition, .. }) => {
                vec![Some((condition.subject().reg, Role::Operand))]
            }
            (None, flow) => {
                let is_call = matches!(node.step, Step::Call(_));
                let arguments = if is_call { self.abi.arguments } else { &[] };
                let target = match flow {
                    Flow::Call(target) | Flow::Jump(target) => address(target),
                    _ => None,
                };
                arguments.iter().map(|&reg| Some((reg, Role::Address))).chain([target]).collect()
            }
        };
        let mut inputs = Vec::new();
        for (reg, role) in read.into_iter().flatten() {
            let writes = by_register.entry(reg).or_insert_with(|| {
                self.ids().filter_map(|id| Some((id, self.writes(id, reg)?))).collect()
            });
            let writers = self.writers(id, reg.is_temp(), writes);
            inputs.extend(writers.into_iter().map(|writer| (writer, role)));
        }
        if let Some(loaded) = op.span.filter(|_| op.is_load()) {
            let mut writes = Vec::new();
            for (id, stored) in stores {
                if overlap(stored, &loaded) {
                    writes.push((*id, stored.covers(&loaded)));
                }
            }
            inputs.extend(
                self.writers(id, false, &writes).into_iter().map(|store| (store, Role::Memory)),
            );
        }
        inputs
    }

    /// Those of `writes` that can reach `reader`. Each comes with whether it replaces all of its
    /// place. A scratch place lasts for one node.
    fn writers(&self, reader: OpId, is_scratch: bool, writes: &[(OpId, bool)]) -> Vec<OpId> {
        let graph = &self.analysis.graph;
        let (mut writers, mut entered) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![(self.ops[reader].node, reader)];
        'paths: while let Some((node, end)) = pending.pop().filter(|_| !writes.is_empty()) {
            let (own, block) = self.starts[&node];
            let start = if is_scratch { own } else { block };
            let earlier = writes[..writes.partition_point(|it| it.0 < end)].iter().rev();
            for &(id, is_whole) in earlier.take_while(|it| it.0 >= start) {
                writers.extend((!writers.contains(&id)).then_some(id));
                if is_whole {
                    continue 'paths;
                }
            }
            for &before in graph.predecessors[self.ops[start].node].iter().filter(|_| !is_scratch) {
                if let Some(starts) = self.starts.get(&before).filter(|_| entered.insert(before)) {
                    pending.push((before, starts.0 + graph.nodes[before].effects().len() + 1));
                }
            }
        }
        writers
    }

    /// If an operation writes `reg`, whether it replaces all of it.
    fn writes(&self, id: OpId, reg: Reg) -> Option<bool> {
        match (self.ops[id].effect, &self.analysis.graph.nodes[self.ops[id].node].step) {
            (Some(Effect::Assign { to, .. } | Effect::Load { to, .. }), _) => {
                (to.place.reg == reg).then_some(to.clears_rest || to.place.size == 8)
            }
            (Some(effect), _) => (effect.output() == Some(reg)).then_some(true),
            (None, Step::Call(callee)) => callee.may_change(self.abi, reg).then_some(true),
            (None, _) => None,
        }
    }

    /// `starts`, and what they take their values from by the inputs that `follows` accepts.
    pub fn sources(
        &self,
        starts: impl IntoIterator<Item = OpId>,
        follows: impl Fn(OpId, Role) -> bool,
    ) -> Vec<bool> {
        self.marks(self.reach(Vec::from_iter(starts), &|id| &self.ops[id].inputs, &follows))
    }

    /// `starts`, and whatever is computed from them. An address does not make what it loads.
    pub fn results(&self, starts: impl IntoIterator<Item = OpId>) -> Vec<bool> {
        self.marks(self.reach(Vec::from_iter(starts), &|id| &self.users[id], &is_data))
    }

    /// As [`Uses::results`], for one operation and in ascending order.
    pub fn results_of(&self, start: OpId) -> Vec<OpId> {
        self.reach(vec![start], &|id| &self.users[id], &is_data)
    }

    /// Whether an operation that has `property` gives the address of the access `id`.
    pub fn address_is(&self, id: OpId, property: &[bool]) -> bool {
        self.ops[id].inputs.iter().any(|&(input, role)| role == Role::Address && property[input])
    }

    /// What the address of a load is computed from, in ascending order.
    pub fn address_sources(&self, load: OpId) -> Vec<OpId> {
        let address = self.ops[load].inputs.iter().filter(|it| it.1 == Role::Address);
        let starts = address.map(|it| it.0).collect();
        self.reach(starts, &|id| &self.ops[id].inputs, &|_, role| role == Role::Operand)
    }

    /// Whether what a load reads leads to the address of its own next run, as in a list.
    pub fn is_chased(&self, load: OpId) -> bool {
        let reached = self.reach(vec![load], &|id| &self.users[id], &|_, _| true);
        let mut inputs = self.ops[load].inputs.iter();
        inputs.any(|(input, role)| *role == Role::Address && reached.binary_search(input).is_ok())
    }

    /// Whether an operation's result comes round to its own input.
    pub fn is_recurrent(&self, id: OpId) -> bool {
        let results = self.results_of(id);
        let mut inputs = self.ops[id].inputs.iter();
        inputs.any(|(input, role)| *role != Role::Address && results.binary_search(input).is_ok())
    }

    /// In ascending order. It costs only as much as it finds, since it is asked of every load.
    fn reach<'b>(
        &self,
        mut pending: Vec<OpId>,
        neighbours: &dyn Fn(OpId) -> &'b [(OpId, Role)],
        follows: &dyn Fn(OpId, Role) -> bool,
    ) -> Vec<OpId> {
        let (mut seen, mut reached) = (self.unseen.take(), Vec::new());
        seen.resize(self.ops.len(), false);
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut seen[id], true) {
                reached.push(id);
                pending.extend(neighbours(id).iter().filter(|it| follows(id, it.1)).map(|it| it.0));
            }
        }
        reached.iter().for_each(|&id| seen[id] = false);
        self.unseen.set(seen);
        reached.sort_unstable();
        reached
    }

    fn marks(&self, ids: Vec<OpId>) -> Vec<bool> {
        let mut marks = vec![false; self.ops.len()];
        ids.into_iter().for_each(|id| marks[id] = true);
        marks
    }
}

fn is_data(_: OpId, role: Role) -> bool {
    role != Role::Address
}

fn overlap(a: &Span, b: &Span) -> bool {
    let (first, second) = if a.at.offset <= b.at.offset { (a, b) } else { (b, a) };
    first.at.offset.abs_diff(second.at.offset) < first.size && a.at.base == b.at.base
}
