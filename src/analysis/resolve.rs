//! Feeds a graph's values back into its making: indirect targets are resolved, and what the graph
//! took for granted is checked. A graph is final once this changes nothing.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashSet;

use super::explore::{Explorer, Site};
use crate::analysis::cfg::{Graph, Node, Obstacle, ROOT_CONTEXT, Step};
use crate::analysis::values::{Enumeration, Term, Value, Values};
use crate::base::order::distinct;
use crate::flow::NodeId;
use crate::machine::Lifted;
use crate::machine::ir::{BinaryOp, Effect, Expr, Flow, Operand};

/// Where an indirect call or jump goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Resolution {
    /// `is_guessed` if a table has no bounds check, so that some targets may be none.
    Targets { found: Enumeration, is_guessed: bool },
    /// To the function pointer that is this argument, from 1.
    Argument(usize),
    /// To what finds the thread-local variable that this slot describes.
    ThreadLookup(u64),
    /// A tail call through some other pointer.
    Pointer,
    /// An earlier answer proved wrong once more of the graph was known.
    Failed,
}

impl Resolution {
    fn only(target: u64) -> Resolution {
        let found = Enumeration { numbers: vec![target], tables: vec![] };
        Resolution::Targets { found, is_guessed: false }
    }

    pub fn only_target(&self) -> Option<u64> {
        match self {
            Resolution::Targets { found, .. } if found.numbers.len() == 1 => Some(found.numbers[0]),
            _ => None,
        }
    }

    /// Whether the two give the same graph, whichever constants they were read from.
    fn leads_as(&self, other: &Resolution) -> bool {
        match (self, other) {
            (Resolution::Targets { found, .. }, Resolution::Targets { found: other, .. }) => {
                found.numbers == other.numbers
            }
            _ => self == other,
        }
    }

    fn is_table(&self) -> bool {
        matches!(self, Resolution::Targets { found, .. } if !found.tables.is_empty())
    }

    /// This answer after `newer`. Answers only widen, so the rounds end.
    fn revised(&self, newer: Option<Resolution>, is_call: bool) -> Resolution {
        match (self, newer) {
            (_, Some(newer)) if *self == newer => newer,
            (
                Resolution::Targets { found, is_guessed },
                Some(Resolution::Targets { found: mut more, is_guessed: also }),
            ) if !is_call => {
                more.numbers.extend(&found.numbers);
                more.numbers.sort_unstable();
                more.numbers.dedup();
                Resolution::Targets { found: more, is_guessed: *is_guessed || also }
            }
            (Resolution::Pointer, Some(Resolution::Argument(_))) => Resolution::Pointer,
            _ => Resolution::Failed,
        }
    }
}

fn site_of(node: &Node) -> Site {
    (node.context, node.address())
}

impl Explorer<'_> {
    /// Resolves with no values a call through a constant slot, a virtual tail call, a bounded table,
    /// or a call that the guide knows. That saves a round, and [`Explorer::learn`] checks the answer.
    pub fn presume_target(&mut self, site: Site, instruction: &Lifted) {
        let (Flow::Call(Operand::Place(target)) | Flow::Jump(Operand::Place(target))) =
            instruction.flow
        else {
            return;
        };
        if !self.may_presume || self.resolutions.contains_key(&site) {
            return;
        }
        let presumption = match instruction.effects[..] {
            [Effect::Load { to, address: Operand::Const(slot) }] if to.place == target => {
                self.program.image.constant_at(slot, 8).map(Resolution::only)
            }
            [Effect::Load { .. }]
            | [
                Effect::Assign { value: Expr::Binary(BinaryOp::Add, _, Operand::Const(_)), .. },
                Effect::Load { .. },
            ] if matches!(instruction.flow, Flow::Jump(_)) => Some(Resolution::Pointer),
            [] if matches!(instruction.flow, Flow::Call(_)) => {
                let callee = (self.guide.likely_callee)(site.1);
                callee.filter(|_| *self.guided.entry(site).or_insert(true)).map(Resolution::only)
            }
            _ => None,
        };
        if let Some(presumption) = presumption.or_else(|| self.quick_table(instruction.address)) {
            self.resolutions.insert(site, presumption);
            self.presumed.insert(site);
        }
    }

    fn quick_table(&self, jump: u64) -> Option<Resolution> {
        let table = self.body.table_at(self.body.index_of(jump)?)?;
        let numbers = distinct(table.targets.iter().copied());
        let found = Enumeration { numbers, tables: vec![table.range.clone()] };
        (!table.is_guessed).then_some(Resolution::Targets { found, is_guessed: false })
    }

    pub fn has_tables(&self) -> bool {
        self.resolutions.values().any(Resolution::is_table)
    }

    /// Returns whether anything changed.
    pub fn learn(&mut self, graph: &Graph, values: &Values) -> bool {
        let mut has_changed = false;
        let mut answers = Vec::new();
        let boundaries = OnceCell::new();
        for (id, node) in graph.nodes.iter().enumerate().filter(|(_, node)| !node.is_implied) {
            let is_call = match node.instruction.flow {
                Flow::Call(Operand::Place(_)) => true,
                Flow::Jump(Operand::Place(_)) => false,
                _ => continue,
            };
            let found = self.resolve(graph, values, id, is_call, &boundaries);
            answers.push((site_of(node), found, is_call));
        }
        // The values lose a register more easily than a guide does. That casts no doubt on the rest.
        for (site, ..) in answers.iter().filter(|it| it.1.is_none()) {
            if self.guided.get(site) == Some(&true) && self.presumed.remove(site) {
                self.guided.insert(*site, false);
                has_changed |= self.resolutions.remove(site).is_some();
            }
        }
        if has_changed {
            return true;
        }
        let presumed = std::mem::take(&mut self.presumed);
        for (site, found, _) in answers.iter().filter(|it| presumed.contains(&it.0)) {
            match (self.resolutions.get_mut(site), found) {
                (Some(known), Some(found)) if known.leads_as(found) => *known = found.clone(),
                _ => {
                    // The graph had paths that do not exist, so nothing else is learnt from it.
                    self.resolutions.retain(|site, _| !presumed.contains(site));
                    self.may_presume = false;
                    return true;
                }
            }
        }
        for (site, found, is_call) in answers {
            match self.resolutions.entry(site) {
                Entry::Occupied(mut known) => {
                    let revised = known.get().revised(found, is_call);
                    has_changed |= known.insert(revised.clone()) != revised;
                }
                Entry::Vacant(unknown) => has_changed |= found.map(|f| unknown.insert(f)).is_some(),
            }
        }
        has_changed
            || self.end_stray_calls(graph, values)
            || self.work_round_obstacles(graph, values)
    }

    fn resolve(
        &self,
        graph: &Graph,
        values: &Values,
        id: NodeId,
        is_call: bool,
        boundaries: &OnceCell<FxHashSet<u64>>,
    ) -> Option<Resolution> {
        let (terms, image) = (&values.terms, self.program.image);
        let target = values.traces[id].target?;
        let targets = |found, is_guessed| Resolution::Targets { found, is_guessed };
        if let Some(address) = terms.as_constant(target) {
            return Some(Resolution::only(address));
        }
        let arguments = self.program.abi.arguments;
        if let Some(index) = arguments.iter().position(|&reg| terms.entry(reg) == target) {
            return Some(Resolution::Argument(index + 1));
        }
        if is_call {
            // Mach-O has a pointer to the description in the slot.
            let loaded_from = |&value: &Value| match terms.term(value) {
                Term::Loaded { address, size: 8, .. } => Some(address),
                _ => None,
            };
            let addresses = std::iter::successors(loaded_from(&target), loaded_from).take(2);
            let slot = addresses.filter_map(|address| terms.as_constant(address)).next()?;
            return image.describes_thread_local(slot).then_some(Resolution::ThreadLookup(slot));
        }
        let site = site_of(&graph.nodes[id]);
        let is_target = |address: u64| {
            let is_own = self.function.range.contains(&address);
            if is_own {
                boundaries.get_or_init(|| self.boundaries()).contains(&address)
            } else {
                // Linkers put cold parts first. What follows a table is that of a later function.
                self.may_jump_to(site, address)
                    || address < self.function.range.start && self.may_be_cold(address)
            }
        };
        // A table within the code throws the sweep off, so a checked table's word is taken.
        let is_in_reach =
            |&address: &u64| self.may_jump_to(site, address) || self.may_be_cold(address);
        let checked = values.enumerate(graph, image, id, target).filter(|found| {
            let is_bounded =
                !found.tables.is_empty() || found.numbers.iter().all(|&to| is_target(to));
            is_bounded && !found.numbers.is_empty() && found.numbers.iter().all(is_in_reach)
        });
        checked
            .map(|found| targets(found, false))
            .or_else(|| Some(targets(values.enumerate_unchecked(image, target, is_target)?, true)))
            .or_else(|| is_function_pointer(values, target).then_some(Resolution::Pointer))
    }

    /// Where the function's own instructions start.
    fn boundaries(&self) -> FxHashSet<u64> {
        let decoded = self.program.code.sweep(self.function.range.clone(), &[]);
        // Compilers point a table's impossible cases at the end of the function.
        decoded.flatten().map(|instruction| instruction.address).collect()
    }

    /// Whether a table at `site` could hold `address`, which is outside the function's own range.
    fn may_jump_to(&self, site: Site, address: u64) -> bool {
        let image = self.program.image;
        self.home(site).contains(&address)
            || image.function_range(address).is_some_and(|function| {
                function.start == address || self.program.code.is_fragment(function)
            })
    }

    /// In a stripped file, any instruction of a nameless function may be in a cold part of this one.
    fn may_be_cold(&self, address: u64) -> bool {
        let function = self.program.image.function_containing(address);
        function.filter(|function| function.names.is_empty()).is_some_and(|function| {
            let before = self.program.code.sweep(function.range.start..address, &[]).last();
            before.is_some_and(|it| it.is_ok_and(|instruction| instruction.end() == address))
        })
    }

    /// A call does not return if it falls through to code with another stack depth, which then
    /// returns to nowhere. After `alloca` depths differ too, but the frame pointer settles them.
    fn end_stray_calls(&mut self, graph: &Graph, values: &Values) -> bool {
        let depth = |id: NodeId| values.terms.locate(values.traces[id].stack_pointer);
        let entry = values.terms.entry(self.program.abi.stack_pointer);
        let before = self.dead_ends.len();
        let mut lost = self.obstacles(graph, values);
        lost.retain(|(_, obstacle)| *obstacle == Obstacle::LostStack);
        let is_lost = |node: &Node| lost.iter().any(|it| graph.nodes[it.0].context == node.context);
        for (id, node) in graph.nodes.iter().enumerate().filter(|(_, node)| is_lost(node)) {
            let (Step::Call(_), &[next], false) =
                (&node.step, &node.successors[..], node.is_implied)
            else {
                continue;
            };
            let (mut last, mut next) = (id, next);
            while let (true, &[following], [_]) = (
                graph.nodes[next].instruction.is_padding(),
                &graph.nodes[next].successors[..],
                &graph.predecessors[next][..],
            ) {
                (last, next) = (next, following);
            }
            let disagrees = |&other: &NodeId| {
                let is_jump = matches!(graph.nodes[other].step, Step::Branch | Step::Plain);
                other != last && is_jump && depth(other).base == entry && depth(other) != depth(id)
            };
            if depth(id).base == entry && graph.predecessors[next].iter().any(disagrees) {
                self.dead_ends.insert(site_of(node));
            }
        }
        self.dead_ends.len() > before
    }

    /// Stops splicing in callees that cannot be followed, and follows jumps that are no tail calls.
    fn work_round_obstacles(&mut self, graph: &Graph, values: &Values) -> bool {
        let mut has_changed = false;
        for (id, _) in self.obstacles(graph, values) {
            let node = &graph.nodes[id];
            if let Some(Step::Call(callee)) =
                node.is_implied.then(|| &graph.nodes[graph.predecessors[id][0]].step)
                && let Some(address) =
                    callee.address.filter(|_| callee.is_local && !callee.is_measured)
                && self.fragments.insert(address)
            {
                has_changed = true;
                continue;
            }
            for start in [self.home(site_of(node)).start, self.contexts[node.context].callee.start]
            {
                has_changed |= start != self.function.range.start && self.refused.insert(start);
            }
        }
        has_changed
    }

    /// The nodes past which the code is not known.
    pub fn obstacles(&self, graph: &Graph, values: &Values) -> Vec<(NodeId, Obstacle)> {
        let terms = &values.terms;
        let returns_home = |node: &Node, trace: &crate::analysis::values::Trace| {
            let target = trace.target.map(|target| terms.term(target));
            if node.context == ROOT_CONTEXT {
                target == Some(Term::ReturnAddress)
                    && trace.stack_pointer == terms.entry(self.program.abi.stack_pointer)
            } else {
                target == Some(Term::Const(self.contexts[node.context].return_to))
            }
        };
        let found = graph.nodes.iter().zip(&values.traces).map(|(node, trace)| match &node.step {
            Step::Obstacle(obstacle) => Some(obstacle.clone()),
            Step::Exit | Step::Leave if !returns_home(node, trace) => Some(Obstacle::LostStack),
            _ => None,
        });
        found.enumerate().filter_map(|(id, obstacle)| Some((id, obstacle?))).collect()
    }
}

/// Whether `value` was returned or loaded whole, and not from a table.
fn is_function_pointer(values: &Values, value: Value) -> bool {
    let terms = &values.terms;
    values.sources(value, |value| value).is_some_and(|sources| {
        sources.into_iter().all(|source| match terms.term(source) {
            Term::Loaded { address, size: 8, .. } => {
                matches!(terms.linear(address).1[..], [] | [(_, 1)])
            }
            Term::Result { .. } | Term::Entry(_) | Term::Const(0) => true,
            _ => false,
        })
    })
}
