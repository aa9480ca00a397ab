//! The functions whose addresses a function takes, which whoever is given them may call.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Analysis, Program, Splicing, pieces};
use crate::base::order::{Order, distinct};
use crate::flow::known::{self, Focus};
use crate::flow::{Body, Digraph, Item, Mention, NodeId, Referent};
use crate::image::Function;
use crate::machine::ir::Effect;
use crate::machine::{Action, Class, FlowKind, Instruction};

/// How many words of a table are looked at, if a symbol gives its size and if none does.
const MOST_WORDS: u64 = 4096;
const MOST_NAMELESS_WORDS: u64 = 32;
/// How many pointers in a row are followed, and into how many tables at each step.
const MOST_STEPS: usize = 3;
const MOST_TABLES: usize = 64;

impl Program<'_> {
    /// Functions and imports, in ascending order, each with an instruction that takes it or
    /// data that leads to it. What is taken only on the way to a panic is left out.
    pub fn hand_outs(&self, function: &Function, analysis: &Analysis) -> Vec<(u64, u64)> {
        let mut parts = vec![function.range.clone()];
        parts.extend(analysis.cold_parts(self, function).into_iter().map(|part| part.range));
        let body = &analysis.body_of(self.image, &parts);
        let mut taken = Vec::new();
        for (place, mention) in self.code.mentions(body) {
            if let Mention::Address(address) = mention {
                taken.extend(self.functions_at(address).iter().map(|&found| (found, place)));
            }
        }
        for (index, item) in body.items.iter().enumerate() {
            let own = self.absolute_operand(item).into_iter().chain(self.loaded(body, index));
            let own = own.map(|address| (address, item.address));
            for (address, place) in own.chain(self.past_anchor(body, index)) {
                taken.extend(self.functions_at(address).iter().map(|&found| (found, place)));
            }
        }
        taken.extend(self.completed_elsewhere(function, body));
        if !taken.is_empty() {
            let fatal = fatal_places(analysis);
            taken.retain(|(_, place)| !fatal.contains(place));
        }
        taken.order();
        taken.dedup_by_key(|(found, _)| *found);
        taken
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
    fn absolute_operand(&self, item: &Item) -> Option<u64> {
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

    /// The pointer that the item at `index` pushes, or loads into a vector, from a place that it names.
    fn loaded(&self, body: &Body, index: usize) -> Option<u64> {
        let item = &body.items[index];
        item.meaning().memory.filter(|it| it.size == 8 && item.flow == FlowKind::Next)?;
        let slot = match body.referent_at(index) {
            Some(Referent::LowBitsOf(slot)) => slot,
            _ => item.target?,
        };
        let pointer = self.image.pointer_at(slot)?;
        let is_moved = item.is(Class::Move) || item.is(Class::Shuffle);
        (loads(item) && (is_moved || item.meaning().stack_growth > 0)).then_some(pointer)
    }

    /// What is taken or loaded at a distance from the address that the item at `index` builds, and
    /// where. gcc reaches all the variables of one aarch64 file from one such anchor.
    fn past_anchor(&self, body: &Body, index: usize) -> Vec<(u64, u64)> {
        let is_built = self.code.target.builds_addresses_by_page
            && body.items[index].meaning().memory.is_none();
        let anchor = match is_built.then(|| self.code.mention(body, index)) {
            Some(Some(Mention::Address(it))) if self.image.may_hold_pointers(it) => it,
            _ => return Vec::new(),
        };
        let mut found = Vec::new();
        for (item, register) in body.readers_of(index) {
            let at = |distance: i32| anchor.wrapping_add_signed(distance.into());
            match (item.meaning().action, item.meaning().memory) {
                (Action::AddConstant { amount, .. }, _) => found.push((at(amount), item.address)),
                (_, Some(it)) if it.base == Some(register) && it.size >= 8 && loads(item) => {
                    // A pair of registers takes twice the size.
                    let is_load = |it: &&Effect| matches!(it, Effect::Load { .. });
                    let parts =
                        item.lift().map_or(0, |it| it.effects.iter().filter(is_load).count());
                    let words = (0..parts.max(usize::from(it.size / 8)) as i32)
                        .filter_map(|word| self.image.pointer_at(at(it.offset + 8 * word)));
                    found.extend(words.map(|pointer| (pointer, item.address)));
                }
                _ => {}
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

    fn is_function(&self, address: u64) -> bool {
        self.image.is_import(address)
            || self.image.ifunc_resolver(address).is_some()
            || self.image.function_range(address).is_some_and(|range| range.start == address)
    }

    /// The function at `address`, or those that the data there starts out leading to, as an object
    /// does by its vtable.
    pub(super) fn functions_at(&self, address: u64) -> Arc<[u64]> {
        self.pointed_to.get_or(address, || {
            let (mut found, mut level) = (Vec::new(), vec![address]);
            for _ in 0..=MOST_STEPS {
                let (functions, data): (Vec<u64>, _) =
                    level.iter().partition(|&&it| self.is_function(it));
                found.extend(functions);
                let leads =
                    |&table| self.pointers_at(table).into_iter().chain(self.distances_at(table));
                level = distinct(data.iter().take(MOST_TABLES).flat_map(leads));
            }
            distinct(found).into()
        })
    }

    /// The constants that a table of distances leads to. clang makes one of a table of pointers in
    /// position-independent code.
    fn distances_at(&self, table: u64) -> impl Iterator<Item = u64> {
        let image = self.image;
        let is_apart = move |at: u64| {
            let start_of = |at: u64| image.section_at(at).map(|it| it.1.start);
            at.is_multiple_of(8)
                && image.may_hold_fixed_pointers(at)
                && start_of(at) != start_of(table)
        };
        let most = if image.is_position_dependent() { 0 } else { MOST_TABLES };
        pieces::entries(image, table).take(most).take_while(move |&it| is_apart(it))
    }

    /// The pointers in the rest of the variable or table at `address`.
    fn pointers_at(&self, address: u64) -> Vec<u64> {
        let image = self.image;
        if !address.is_multiple_of(8) || !image.may_hold_pointers(address) {
            return Vec::new();
        }
        let start_of = |at: u64| image.symbol_containing(at).map(|(_, offset)| at - offset);
        let start = start_of(address);
        let end = address + image.bytes_at(address).map_or(0, <[u8]>::len) as u64;
        let most = if start.is_some() { MOST_WORDS } else { MOST_NAMELESS_WORDS };
        let words = (address..end.min(address + 8 * most)).step_by(8);
        let pointers =
            words.take_while(|&at| start_of(at) == start).filter_map(|at| image.pointer_at(at));
        // A nameless table of functions ends where other data starts, but an object starts with its
        // vtable. One of objects ends at the first word that leads to none.
        let leads_to_object = |&at: &u64| {
            image
                .pointer_at(at)
                .is_some_and(|it| image.code_at(it).is_none() && !image.is_import(it))
        };
        let objects = (address..end).step_by(8).take(most as usize).take_while(leads_to_object);
        let objects = if start.is_some() { 0 } else { objects.count().max(1) };
        let is_own = |&(index, pointer): &(usize, u64)| {
            start.is_some() || index < objects || self.is_function(pointer)
        };
        pointers.enumerate().take_while(is_own).map(|(_, pointer)| pointer).collect()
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
