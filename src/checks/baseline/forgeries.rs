//! The stores that may set a tag with no test of the processor, and that no walk back from its
//! `switch` meets.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::pointers::{Source, Sources, Trace, difference};
use super::routine::Routine;
use super::sightings::{Cases, Maker};
use super::slices::{Byte, Cell, Reversed, Slicer, spots};
use super::state::Slot;
use super::survey::NodeId;
use super::value::Base;
use crate::base::order::distinct;
use crate::machine::Action;
use crate::machine::ir::{Effect, Flow, Reg};

/// Too many objects have a tag at a lesser offset for that alone to tell them apart.
pub(super) const TELLING: i64 = 96;

/// What a store of one tag looks like.
pub(super) struct Shape {
    pub size: u8,
    /// The cases that matter.
    pub wanted: Cases,
    /// Its offsets in the objects that tests of the processor make.
    pub made_at: Vec<i64>,
}

/// What a function's instructions mention, which is quicker to see than its trace.
#[derive(Default)]
struct Outline {
    /// The offset and size of each store, and the number if it is a constant.
    stores: Vec<(i64, u8, Option<i32>)>,
    /// Those of them that have an index.
    elements: Vec<(i64, u8, Option<i32>)>,
    /// What it adds to registers.
    steps: FxHashSet<i64>,
}

#[derive(Default)]
pub(super) struct Forgeries {
    outlines: FxHashMap<NodeId, Outline>,
}

/// One search of all code.
struct Search<'a> {
    shape: &'a Shape,
    /// The tag's, in some object.
    offset: i64,
    /// Whether what is worked out counts too, and not only constants.
    is_sure: bool,
    /// Its offsets in the parts of that object.
    inner: &'a [i64],
}

impl Forgeries {
    /// Adds those stores to the slice.
    pub fn follow(&mut self, slicer: &mut Slicer<'_>, makers: &[&Maker], shape: &Shape) {
        makers.iter().for_each(|it| follow_maker(slicer, it));
        // Each search can find further copies of the tag.
        let (mut searched, mut lent) = (FxHashSet::default(), FxHashSet::default());
        while !slicer.slice.is_unknown {
            let mut kept = slicer.slice.in_memory();
            kept.retain(|&it| lent.insert(it));
            let inner = distinct(slicer.slice.offsets().into_iter().chain(shape.made_at.clone()));
            let outer = slicer.slice.loose_ends.iter().map(|it| (it.1, true));
            let mut offsets = distinct(outer.chain(inner.iter().map(|&it| (it, false))));
            offsets.retain(|&it| it.0 >= TELLING && searched.insert(it));
            if offsets.is_empty() && kept.is_empty() {
                break;
            }
            kept.into_iter().for_each(|it| follow_closures(slicer, it, shape));
            for (offset, is_sure) in offsets {
                self.search(slicer, &Search { shape, offset, is_sure, inner: &inner });
            }
        }
    }

    fn search(&mut self, slicer: &mut Slicer<'_>, search: &Search<'_>) {
        let (code, survey) = (slicer.owners.code, slicer.owners.survey);
        for node in (0..survey.nodes.len()).filter(|&it| !survey.nodes[it].is_data) {
            if !slicer.sightings.can_run(node) || slicer.owners.fuel == 0 {
                continue;
            }
            let outline = self.outlines.entry(node).or_insert_with(|| {
                slicer.owners.spend(survey.nodes[node].instructions);
                let routine =
                    Routine::read(code, &survey.nameless, survey.nodes[node].address, false);
                routine.as_ref().map(Outline::of).unwrap_or_default()
            });
            // Nothing tells where an array before the tag ends.
            for &(_, size, constant) in outline.elements.iter().filter(|it| it.0 <= search.offset) {
                match constant {
                    Some(number) if size >= search.shape.size => {
                        slicer.slice.cases |= Cases::checked_shl(1, number as u32).unwrap_or(0);
                    }
                    // Every program stores bytes by an index.
                    None => slicer.slice.is_unknown |= size == search.shape.size && size > 1,
                    Some(_) => {}
                }
            }
            if let Some(function) =
                search.may_find(outline).then(|| slicer.reversed(node)).flatten()
            {
                search.follow_stores(slicer, &function);
                search.follow_parts(slicer, &function);
            }
        }
    }
}

impl Outline {
    fn of(routine: &Routine) -> Outline {
        let mut outline = Outline::default();
        for meaning in routine.body.items.iter().map(|it| it.meaning()) {
            let constant = match meaning.action {
                Action::AddConstant { amount, .. } => {
                    outline.steps.insert(amount.into());
                    continue;
                }
                Action::Load(..) | Action::LoadByte(_) | Action::Compare(_) => continue,
                Action::StoreConstant(number) => Some(number),
                _ => None,
            };
            if let Some(memory) = meaning.memory.filter(|it| it.index.is_some()) {
                outline.elements.push((memory.offset.into(), memory.size, constant));
            }
            outline.stores.extend(meaning.memory.map(|it| (it.offset.into(), it.size, constant)));
        }
        outline
    }
}

impl Search<'_> {
    /// Where the parts start whose own offset for the tag tells nothing.
    fn parts(&self) -> impl Iterator<Item = i64> {
        let inner = self.inner.iter().chain(&[0]).filter(|&&it| it < TELLING);
        inner.map(|it| self.offset - it)
    }

    fn may_find(&self, outline: &Outline) -> bool {
        let Search { shape, offset, .. } = *self;
        let is_wanted =
            |number: i32| shape.wanted.checked_shr(number as u32).is_some_and(|it| it & 1 == 1);
        let may_be_tag = |&(at, size, constant): &(i64, u8, Option<i32>)| match constant {
            Some(number) if size == shape.size => at >= offset && is_wanted(number),
            Some(_) => (0..size.into()).contains(&(offset - at)),
            None => (at, size) == (offset, shape.size),
        };
        outline.stores.iter().any(may_be_tag) || self.parts().any(|it| outline.steps.contains(&it))
    }

    fn follow_stores(&self, slicer: &mut Slicer<'_>, function: &Rc<Reversed>) {
        let (objects, stores) = (function.trace.objects(function.node), stores(function));
        for store in &stores {
            let is_in_frame = matches!(store.source, Some(Source::Frame(..)));
            let start = if is_in_frame {
                objects.iter().rfind(|&&it| it <= store.offset)
            } else {
                Some(&0)
            };
            let Some(tag) = start.map(|it| it + self.offset) else { continue };
            let is_constant = matches!(
                function.routine.body.items[store.index].meaning().action,
                Action::StoreConstant(_)
            );
            let is_exact = (store.offset, store.size) == (tag, self.shape.size);
            if is_exact || is_constant && store.covers(tag) {
                let is_sure = self.is_sure && is_exact && !is_in_frame;
                slicer.follow_store(
                    function,
                    store.index,
                    store.effect,
                    (tag - store.offset) as u8,
                    is_sure,
                );
            }
        }
    }

    /// Follows what the callees of `function` store in the parts of an object that they are given.
    /// A pointer to a part that goes anywhere else may write anything.
    fn follow_parts(&self, slicer: &mut Slicer<'_>, function: &Rc<Reversed>) {
        let top = slicer.owners.code.target.abi.stack_pointer;
        for item in &function.routine.body.items {
            if let Action::AddConstant { from, amount, .. } = item.meaning().action
                && Reg::general(from.into()) != top
                && self.parts().any(|it| it == i64::from(amount))
                && !is_only_passed(&function.trace, amount.into())
            {
                slicer.slice.is_unknown = true;
            }
        }
        for (&at, call) in function.trace.calls.iter().filter(|it| it.1.callee.is_some()) {
            let Some(index) = function.routine.body.index_of(at) else { continue };
            for (source, own) in call.arguments.iter().flat_map(spots) {
                if self.parts().any(|it| Some(it) == own) && !matches!(source, Source::Frame(..)) {
                    let byte = Byte { cell: Cell::Memory(source, self.offset), is_sure: false };
                    let mut earlier = slicer.before_call(function, at, byte);
                    earlier.retain(|&it| it != byte);
                    slicer.follow(function, index as usize, earlier);
                }
            }
        }
    }
}

/// Whether the pointers that are `distance` into objects are seen to go to known callees, and nowhere else.
fn is_only_passed(trace: &Trace, distance: i64) -> bool {
    let is_part = |pointer: &Sources| pointer.values().any(|&it| it == Some(distance));
    let calls = Vec::from_iter(trace.calls.values().filter(|it| it.arguments.iter().any(is_part)));
    let mut kept = trace.kept.values().flatten().map(|it| &it.1).chain(trace.captured.values());
    !calls.is_empty()
        && calls.iter().all(|it| it.callee.is_some())
        && !kept.any(is_part)
        && !is_part(&trace.results)
}

/// One word that an item writes.
struct Store {
    index: usize,
    effect: usize,
    source: Option<Source>,
    offset: i64,
    size: u8,
}

impl Store {
    fn covers(&self, offset: i64) -> bool {
        (0..self.size.into()).contains(&(offset - self.offset))
    }
}

fn stores(function: &Reversed) -> Vec<Store> {
    let mut found = Vec::new();
    for (index, lifted) in function.lifted.iter().enumerate() {
        let Some(lifted) = lifted else { continue };
        // Where a pointer varies, the instruction's own offset is the one in its object.
        let mut named = lifted.meaning().memory.map_or(0, |it| i64::from(it.offset));
        for (effect, written) in lifted.effects.iter().enumerate() {
            let Effect::Store { size, .. } = *written else { continue };
            let Some(pointer) = function.trace.words.get(&(lifted.address, effect)) else {
                continue;
            };
            let store = |source, offset| Store { index, effect, source, offset, size };
            found.extend(pointer.is_empty().then(|| store(None, named)));
            found.extend(
                spots(pointer).map(|(source, own)| store(Some(source), own.unwrap_or(named))),
            );
            named += i64::from(size);
        }
    }
    found
}

/// Follows what `maker` passes on and does not choose, and all else that its callers put where they
/// have it make its object.
fn follow_maker(slicer: &mut Slicer<'_>, maker: &Maker) {
    let Some(function) = slicer.reversed(maker.node) else { return };
    let mut pending = Vec::new();
    for store in stores(&function) {
        if maker.stores.contains(&function.routine.body.items[store.index].address) {
            slicer.follow_store(&function, store.index, store.effect, 0, false);
            if let Some(Source::Argument(_, number)) = store.source {
                pending.push((maker.node, number, store.offset));
            }
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(key @ (callee, number, offset)) = pending.pop() {
        if !seen.insert(key) || slicer.owners.fuel == 0 {
            continue;
        }
        for (caller, index) in slicer.calls_of(callee) {
            let call = &caller.trace.calls[&caller.routine.body.items[index].address];
            for (source, own) in spots(&call.arguments[usize::from(number)]) {
                let Some(at) = own.map(|it| it + offset) else { continue };
                if let Source::Argument(_, number) = source {
                    pending.push((caller.node, number, at));
                }
                let byte = Byte { cell: Cell::Memory(source, at), is_sure: false };
                for reader in first_readers(&caller, index, source, at, offset) {
                    slicer.follow(&caller, reader, vec![byte]);
                }
            }
        }
    }
}

/// The items after the one at `index` that read the byte `at` from `source`, up to the first copy of
/// it. It is `offset` into its object.
fn first_readers(
    function: &Reversed,
    index: usize,
    source: Source,
    at: i64,
    offset: i64,
) -> Vec<usize> {
    let Reversed { routine, trace, lifted, .. } = function;
    let is_within = |pointer, size: i64| {
        spots(pointer)
            .any(|it| it.0 == source && it.1.is_some_and(|it| (0..size).contains(&(at - it))))
    };
    let first = routine.blocks.iter().position(|it| it.items.contains(&index));
    let mut pending = Vec::from_iter(first.map(|it| (it, index + 1)));
    let (mut seen, mut readers) = (FxHashSet::default(), Vec::new());
    'ways: while let Some((number, start)) = pending.pop() {
        let block = &routine.blocks[number];
        for (index, lifted) in
            (start..block.items.end).filter_map(|it| Some((it, lifted[it].as_ref()?)))
        {
            let loads = lifted.effects.iter().enumerate().any(|(number, effect)| match effect {
                Effect::Load { to, .. } => trace
                    .words
                    .get(&(lifted.address, number))
                    .is_some_and(|it| is_within(it, to.place.size.into())),
                _ => false,
            });
            let call = trace.calls.get(&lifted.address);
            let is_given = call
                .is_some_and(|it| it.arguments.iter().any(|it| is_within(it, offset + TELLING)));
            let returns = lifted.flow == Flow::Return && !matches!(source, Source::Frame(..));
            readers.extend((loads || is_given || returns).then_some(index));
            if loads || is_given && call.is_some_and(|it| it.callee.is_none()) {
                continue 'ways;
            }
        }
        let later = block.next.iter().chain(&block.others).filter(|&&it| seen.insert(it));
        pending.extend(later.map(|&it| (it, routine.blocks[it].items.start)));
    }
    readers
}

/// Follows what closures may store through a pointer that `node` keeps to a tag or its object.
fn follow_closures(
    slicer: &mut Slicer<'_>,
    (node, source, at): (NodeId, Source, i64),
    shape: &Shape,
) {
    let trace = slicer.owners.trace(node);
    let kept = trace.kept.values().flatten().map(|it| &it.1);
    let held = trace.captured.values().chain(kept).flat_map(spots).filter(|it| it.0 == source);
    let near = held.filter_map(|it| difference(Some(at), it.1));
    for distance in distinct(near.filter(|it| (0..TELLING).contains(it))) {
        let flag = Slot { base: Base::Stack, offset: at, size: shape.size };
        for alias in slicer.owners.writes_of_closures(node, flag, Some(distance)) {
            let Some(writer) = slicer.reversed(alias.node) else { continue };
            for store in stores(&writer)
                .iter()
                .filter(|it| writer.routine.body.items[it.index].address == alias.at)
            {
                slicer.follow_store(&writer, store.index, store.effect, 0, false);
            }
        }
    }
}

/// Follows the copies of the tag that functions lend from their frames to `user`, as to a closure.
/// Says whether every route to that passes one.
pub(super) fn follow_lenders(slicer: &mut Slicer<'_>, user: NodeId, size: u8) -> bool {
    let survey = slicer.owners.survey;
    let holders = FxHashSet::from_iter(slicer.slice.cells.iter().map(|it| it.0));
    let (mut pending, mut seen) = (vec![user], FxHashSet::default());
    while let Some(node) = pending.pop() {
        if survey.entries.iter().any(|it| it.1 == node) {
            return false;
        }
        for referrer in survey.referrers[node].iter().map(|it| it.0 as NodeId) {
            if seen.insert(referrer)
                && !(holders.contains(&referrer) && follow_lent(slicer, referrer, size))
            {
                pending.push(referrer);
            }
        }
    }
    true
}

/// Follows all that `node` stores in a slot which it lends, and which may hold the tag. Says whether
/// there is one.
fn follow_lent(slicer: &mut Slicer<'_>, node: NodeId, size: u8) -> bool {
    let Some(function) = slicer.reversed(node) else { return false };
    let (frame, stores, mut lends) = (Source::Frame(node, 0), stores(&function), false);
    for (_, offset) in
        distinct(function.trace.captured.values().flat_map(spots).filter(|it| it.0 == frame))
    {
        let Some(offset) = offset else { continue };
        let own = || {
            stores
                .iter()
                .filter(|it| (it.source, it.offset, it.size) == (Some(frame), offset, size))
        };
        let byte = Byte { cell: Cell::Memory(frame, offset), is_sure: false };
        // What else is lent must not count as a case.
        let cases = slicer.slice.cases;
        let given = slicer.walk(&function, own().map(|it| (it.index + 1, byte)).collect());
        slicer.slice.cases = cases;
        if given.iter().chain([&byte]).any(|it| slicer.slice.cells.contains(&(node, it.cell)))
            && own().next().is_some()
        {
            own().for_each(|it| slicer.follow_store(&function, it.index, it.effect, 0, true));
            // A closure may write it there too.
            slicer.slice.cells.insert((node, byte.cell));
            lends = true;
        }
    }
    lends
}
