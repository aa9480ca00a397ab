//! The functions whose addresses a function takes, which whoever is given them may call.

use rustc_hash::FxHashSet;

use super::references::is_slot_table;
use super::{Analysis, Program, Splicing};
use crate::base::order::Order;
use crate::flow::known::{self, Focus};
use crate::flow::{Body, Derived, Digraph, Item, Mention, NodeId, Referent};
use crate::image::{Function, Route};
use crate::machine::ir::Effect;
use crate::machine::{Action, Class, FlowKind, Instruction, Meaning};

impl Program<'_> {
    /// Functions and imports, in ascending order, each with an instruction that takes it or
    /// data that leads to it. The second list has what is taken on the way to a panic.
    pub fn hand_outs(&self, function: &Function, analysis: &Analysis) -> [Vec<(u64, u64)>; 2] {
        let mut parts = vec![function.range.clone()];
        parts.extend(analysis.cold_parts(self, function).into_iter().map(|part| part.range));
        let body = &analysis.body_of(self.image, &parts);
        let mut taken = Vec::new();
        for (index, item) in body.items.iter().enumerate() {
            let mentioned = match self.code.mention(body, index) {
                Some(Mention::Address(address)) if item.local_target.is_none() => Some(address),
                _ => None,
            };
            let named = [
                mentioned,
                self.absolute_operand(item),
                self.thread_local(body, index),
                self.relocated_symbol(item),
            ];
            let mut reached = Vec::from_iter(self.loaded(body, index).map(|it| (it, item.address)));
            for address in named.into_iter().flatten() {
                reached.push((address, item.address));
                reached.extend(self.reached_from(body, index, address));
            }
            for (address, place) in reached {
                taken.extend(self.functions_at(address).iter().map(|&found| (found, place)));
            }
        }
        taken.extend(self.completed_elsewhere(function, body));
        let fatal = if taken.is_empty() { FxHashSet::default() } else { fatal_places(analysis) };
        taken.order();
        let (last, mut taken): (_, Vec<_>) =
            taken.into_iter().partition(|it| fatal.contains(&it.1));
        taken.dedup_by_key(|(found, _)| *found);
        [taken, last]
    }

    /// Those of `function` and its split-off parts that a piece of it takes, or passes to a call.
    /// The piece is the `nodes` of `analysis`, at the addresses that `holds` accepts.
    pub fn hand_outs_within(
        &self,
        function: &Function,
        analysis: &Analysis,
        nodes: &[bool],
        holds: &dyn Fn(u64) -> bool,
    ) -> Vec<(u64, u64)> {
        let values = &analysis.values;
        let calls =
            values.traces.iter().zip(nodes).filter_map(|it| it.0.call.as_ref().filter(|_| *it.1));
        let arguments = calls.flat_map(|call| &call.arguments);
        let sources = arguments.flat_map(|&it| values.sources(it, |it| it).unwrap_or_default());
        let mut passed = FxHashSet::default();
        for address in sources.filter_map(|it| values.terms.as_constant(it)) {
            passed.extend(self.functions_at(address).iter().copied());
        }
        let mut all = self.summary(function).hands_out.clone();
        for part in analysis.split_off_parts(self, function) {
            all.extend(&self.summary(&part).hands_out);
        }
        all.retain(|&(callback, place)| holds(place) || passed.contains(&callback));
        all
    }

    /// The address that `item` pushes, stores or adds an index to, in code for a fixed address. The
    /// last four bytes of an instruction hold its displacement or its constant, whatever its form.
    pub(super) fn absolute_operand(&self, item: &Item) -> Option<u64> {
        let (image, meaning) = (self.image, item.meaning());
        if self.code.target.builds_addresses_by_page || item.flow != FlowKind::Next {
            return None;
        }
        let stores = matches!(meaning.action, Action::StoreConstant(_));
        if !image.is_position_dependent() {
            let second = stores.then(|| image.operands_in(item.address..item.end()).nth(1));
            return Some(second??.address);
        } else if item.target.is_some() && !stores {
            return None;
        }
        let last = item.end().checked_sub(4).filter(|&at| at > item.address)?;
        let address = u32::from_le_bytes(*image.bytes_at(last)?.first_chunk()?).into();
        match image.code_at(address) {
            Some(_) if !stores && meaning.stack_growth == 0 => None,
            Some(_) if image.is_stub(address) => Some(self.code.past_stubs(address)),
            Some(_) => Some(address),
            None => image.may_hold_pointers(address).then_some(address),
        }
    }

    /// In an object, the symbol that `item` takes or loads at a distance from, where the sum does not
    /// tell it: an import, or a table that it lies before.
    fn relocated_symbol(&self, item: &Item) -> Option<u64> {
        let operand = self.image.operand_in(item.address..item.end())?;
        let symbol = operand.address.wrapping_sub(operand.offset as u64);
        let may_be_pointer = item.flow == FlowKind::Next
            && !matches!(item.meaning().action, Action::Page(_))
            && item.meaning().memory.is_none_or(|it| it.size >= 8 && loads(item));
        let is_lost = self.image.is_import(symbol) || (operand.offset < 0 && !operand.is_section);
        (operand.route == Route::Direct && is_lost && may_be_pointer).then_some(symbol)
    }

    /// The thread-local variable that the item at `index` names.
    fn thread_local(&self, body: &Body, index: usize) -> Option<u64> {
        let (image, item) = (self.image, &body.items[index]);
        let operand = image.operand_in(item.address..item.end());
        let variable = match (operand, body.referent_at(index), item.meaning().memory) {
            (Some(it), ..) => return (it.route == Route::ThreadLocal).then_some(it.address),
            (_, Some(Referent::ThreadLocal(offset)), _) => image.thread_local_at(offset)?,
            (_, Some(Referent::LowBitsOf(it) | Referent::PageOf(it)), _) => it,
            (_, _, Some(it)) if it.is_thread_local => image.thread_local_at(it.offset.into())?,
            _ => item.target.filter(|_| item.flow == FlowKind::Next)?,
        };
        let is_slot = image.section_at(variable).is_some_and(|it| is_slot_table(it.0));
        let variable = if is_slot { image.thread_local_of_slot(variable)? } else { variable };
        image.is_thread_local(variable).then_some(variable)
    }

    /// The pointers that the item at `index` may push or load, from a place that it names.
    fn loaded(&self, body: &Body, index: usize) -> impl Iterator<Item = u64> {
        let item = &body.items[index];
        let is_word = item.meaning().memory.is_some_and(|it| it.size == 8);
        let slot = match body.referent_at(index) {
            Some(Referent::LowBitsOf(slot)) => Some(slot),
            _ => item.target,
        };
        let is_moved = || {
            // x86_64 can add an index to a pointer as it loads it.
            let is_move =
                item.is(Class::Move) || item.is(Class::Shuffle) || item.meaning().writes != 0;
            loads(item) && (is_move || item.meaning().stack_growth > 0)
        };
        let slot = slot.filter(|_| is_word && item.flow == FlowKind::Next && is_moved());
        slot.into_iter().flat_map(|it| self.pointers_in(it))
    }

    /// What is taken or loaded by way of the `address` that the item at `index` names, and where.
    fn reached_from(&self, body: &Body, index: usize, address: u64) -> Vec<(u64, u64)> {
        let (image, item) = (self.image, &body.items[index]);
        let Meaning { action, memory, .. } = *item.meaning();
        // In code for a fixed address, it may be the offset that a register is added to.
        let is_offset = !self.code.target.builds_addresses_by_page
            && item.target.is_none()
            && !matches!(action, Action::Constant(..) | Action::StoreConstant(_));
        let is_data = image.may_hold_pointers(address) || image.is_thread_local(address);
        match memory {
            Some(it) if it.size < 8 || it.is_thread_local => Vec::new(),
            _ if is_offset => self.tables_around(address).map(|it| (it, item.address)).collect(),
            None if is_data => self.derived_from(body, index, address),
            _ => Vec::new(),
        }
    }

    /// The same for one that is put in a register, and then given an index or a distance. gcc reaches
    /// all the variables of one aarch64 file from one anchor.
    fn derived_from(&self, body: &Body, index: usize, anchor: u64) -> Vec<(u64, u64)> {
        let has_anchors = self.code.target.builds_addresses_by_page;
        // Any other distance, and one that leads back, is a part of the index.
        let tables =
            |at: u64| self.tables_around(if has_anchors { at.max(anchor) } else { anchor });
        let mut found = Vec::new();
        for Derived { item, address, is_indexed, is_access } in body.derived_from(index, anchor) {
            let placed = |it| (it, item.address);
            if is_access && (item.meaning().memory.is_some_and(|it| it.size < 8) || !loads(item)) {
                continue;
            } else if is_indexed {
                found.extend(tables(address).map(placed));
            } else if has_anchors && is_access {
                let words = (0..item.bytes_moved() / 8).map(|word| address.wrapping_add(8 * word));
                found.extend(words.flat_map(|it| self.pointers_in(it)).map(placed));
            } else if has_anchors {
                found.push(placed(address));
            }
        }
        found
    }

    /// Those whose page it takes, and leaves to a callee to add the rest. Only a fragment that the
    /// compiler outlined does that, so those are spliced in to see the whole address.
    fn completed_elsewhere(&self, function: &Function, body: &Body) -> Vec<(u64, u64)> {
        let is_page = |it: &Instruction| matches!(it.meaning().action, Action::Page(_));
        let is_left_to_callee = |&(index, item): &(usize, &Item)| {
            let Action::Page(register) = item.meaning().action else { return false };
            let mut later = body.items[index + 1..].iter();
            let next = later
                .find(|it| it.flow != FlowKind::Next || it.meaning().writes >> register & 1 == 1);
            body.referent_at(index).is_none()
                && next.is_some_and(|it| {
                    matches!(it.flow, FlowKind::Call | FlowKind::Jump) && it.local_target.is_none()
                })
        };
        let Some((_, page)) = body.items.iter().enumerate().find(is_left_to_callee) else {
            return Vec::new();
        };
        let splicing = Splicing::small(false);
        let Some(Analysis { graph, values, .. }) =
            self.analyse(function, &Focus::default(), &splicing)
        else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for (node, trace) in
            graph.nodes.iter().zip(&values.traces).filter(|it| !is_page(&it.0.instruction))
        {
            let written = (0..node.effects().len()).filter_map(|effect| trace.written(effect));
            for address in written.filter_map(|it| values.terms.as_constant(it)) {
                found.extend(self.functions_at(address).iter().map(|&it| (it, page.address)));
            }
        }
        found
    }
}

fn loads(item: &Item) -> bool {
    let is_load = |it: &Effect| matches!(it, Effect::Load { .. } | Effect::LoadOpaque { .. });
    item.lift().is_some_and(|it| it.effects.iter().any(is_load))
}

/// The instructions from which the function can only fail: it can return elsewhere, and from there
/// it neither returns, nor goes round, nor calls anything but a library's ways to report and abort.
fn fatal_places(analysis: &Analysis) -> FxHashSet<u64> {
    let Analysis { graph, obstacles, .. } = analysis;
    if graph.exits().next().is_none() || !obstacles.is_empty() {
        return FxHashSet::default();
    }
    let goes_on = analysis.goes_on();
    // Rust's library is handed the formatters of the message.
    let reports = |name: &String| known::never_returns(name) || known::is_rust_dead_end(name);
    let may_call_back = |id: NodeId| {
        let callee = graph.nodes[id].step.callee().filter(|callee| callee.model.is_none());
        callee.is_some_and(|it| !it.names.iter().any(reports))
    };
    let works = graph.ids().filter(|&id| goes_on[id] || may_call_back(id));
    let goes_on = graph.reaching(works, |_, _| true);
    let mut fatal = FxHashSet::from_iter(graph.nodes.iter().map(|node| node.address()));
    graph
        .ids()
        .filter(|&id| goes_on[id])
        .for_each(|id| _ = fatal.remove(&graph.nodes[id].address()));
    fatal
}
