//! Which cases of a `switch` are ruled out, where its tag has moved too far for values to follow.
//!
//! A jump table is taken to be on a tag if it has just the cases that tests of the processor choose
//! among somewhere, and reads it at that size, in an object that has room for theirs. A case that calls code for a feature
//! is ruled out if those tests cannot choose it, and no other code is found to store it.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::forgeries::{Forgeries, Shape, TELLING, follow_lenders};
use super::owners::Owners;
use super::pointers::Source;
use super::routine::Routine;
use super::sightings::{Cases, Maker, Sightings, Visits};
use super::slices::{Byte, Cell, Reversed, Slice, Slicer};
use super::survey::NodeId;
use super::value::{Base, MOST_CASES};
use crate::base::order::distinct;
use crate::machine::Feature;
use crate::machine::ir::Reg;

/// With fewer cases, too many tables would fit.
pub(super) const FEWEST_CASES: usize = 4;

pub(super) struct Tags<'a> {
    slicer: Slicer<'a>,
    forgeries: Forgeries,
}

/// Whether `maker` chooses among the cases of a table of this `length`. The first may be for
/// other architectures, and the number after the last for an `Option`'s `None`.
fn fits(maker: &Maker, length: usize) -> bool {
    let below = |count: usize| Cases::MAX >> (Cases::BITS - count as u32);
    // So many are blurred into all that their bits can be.
    let most = if length > MOST_CASES { (length + 1).next_power_of_two() } else { length + 1 };
    most <= Cases::BITS as usize
        && below(length) & !maker.cases <= 1
        && maker.cases & !below(most) == 0
}

impl<'a> Tags<'a> {
    pub fn new(owners: Owners<'a>) -> Tags<'a> {
        Tags { forgeries: Forgeries::default(), slicer: Slicer::new(owners) }
    }

    /// For each jump that is taken to be on a tag, the cases that are ruled out. The `visits` are
    /// those of a processor that `lacks` a feature.
    pub fn rule_out(
        &mut self,
        makers: &[Maker],
        visits: &Visits,
        lacks: &Feature,
    ) -> Vec<(u64, Cases)> {
        let nodes = &self.slicer.owners.survey.nodes;
        let is_unfit =
            |node: NodeId| nodes[node].sites.iter().any(|it| it.feature.as_ref() == Some(lacks));
        let guards = visits
            .iter()
            .filter(|it| nodes[it.0].links.iter().any(|link| link.is_call && is_unfit(link.to)));
        let switches = guards.flat_map(|(node, course)| {
            course.iter().flat_map(|it| &it.switches).map(|&(at, length)| (*node, at, length))
        });
        let switches = distinct(switches);
        self.slicer.sightings = Sightings::of(visits);
        let mut found = Vec::new();
        for (node, at, length) in switches {
            let fitting = Vec::from_iter(makers.iter().filter(|it| fits(it, length)));
            let Some(function) = self.slicer.reversed(node).filter(|_| !fitting.is_empty()) else {
                continue;
            };
            let stores = fitting.iter().flat_map(|it| &it.stores);
            let here = stores.fold(0, |all, &it| all | self.slicer.sightings.known_cases(it));
            let chosen = fitting.iter().fold(0, |all, it| all | it.cases) & !here;
            let calls = calls_of_cases(&function, at, chosen, &is_unfit);
            let mut cases = calls.iter().fold(0, |all, it| all | 1 << it.0);
            if cases != 0 {
                let stored = self.stored_cases(&function, at, &fitting, &calls);
                cases &= !stored.unwrap_or(Cases::MAX);
            }
            found.extend((cases != 0).then_some((at, cases)));
        }
        found
    }

    /// What any code may store in the tag of the jump `at`, if that is known. Only the cases of
    /// the `calls` are looked for in full.
    fn stored_cases(
        &mut self,
        function: &Rc<Reversed>,
        at: u64,
        makers: &[&Maker],
        calls: &[(usize, u64)],
    ) -> Option<Cases> {
        let slicer = &mut self.slicer;
        slicer.slice = Slice::default();
        for (index, register) in table_reads(function, at)? {
            slicer.follow(
                function,
                index,
                vec![Byte { cell: Cell::Register(register, 0), is_sure: true }],
            );
        }
        let size = makers.iter().map(|it| it.slot.size).min()?;
        // A byte may be loaded with the padding after it.
        let has_size =
            slicer.slice.size.replace(size).is_some_and(|it| it == size || it == 4 && size < 4);
        if slicer.slice.loose_ends.iter().any(|it| it.1 != 0 && it.1 < TELLING) {
            return None;
        }
        let is_linked = |maker: &&Maker| {
            let holds_object =
                |it: &(NodeId, i64)| maker.slot.base == Base::Stack || it.1 >= maker.slot.offset;
            maker.stores.iter().any(|it| slicer.slice.stores.contains(it))
                || has_size && slicer.slice.loose_ends.iter().any(holds_object)
        };
        if !makers.iter().any(is_linked) {
            return None;
        }
        let made = makers.iter().filter(|it| it.slot.base != Base::Stack).map(|it| it.slot.offset);
        let wanted = calls.iter().fold(0, |all, it| all | 1 << it.0);
        let shape = Shape { size, wanted, made_at: made.collect() };
        // Each search can find further copies of the tag.
        let mut borrowers = FxHashSet::default();
        loop {
            self.forgeries.follow(slicer, makers, &shape);
            let mut near = slicer.slice.loose_ends.iter().copied().filter(|it| it.1 < TELLING);
            match near.find(|&it| borrowers.insert(it)) {
                _ if slicer.slice.is_unknown || slicer.owners.fuel == 0 => return None,
                Some((user, 0)) if follow_lenders(slicer, user, size) => {}
                Some(_) => return None,
                None => return Some(slicer.slice.cases),
            }
        }
    }
}

/// The items that read the table of the jump `at`, each with the register that has its index.
fn table_reads(function: &Reversed, at: u64) -> Option<Vec<(usize, Reg)>> {
    let body = &function.routine.body;
    let table = Source::Static(body.table_at(body.index_of(at)?)?.range.start);
    let reads = function.trace.accesses.iter().filter(|it| it.1.address.contains_key(&table));
    let indexed = |&at: &u64| {
        let index = body.index_of(at)? as usize;
        Some((index, Reg::general(body.items[index].meaning().memory?.index?.into())))
    };
    let all: Vec<_> = reads.map(|it| indexed(it.0)).collect::<Option<_>>()?;
    // Only where its own block has none may it be any of them.
    let jump = body.index_of(at)? as usize;
    let block = function.routine.blocks.iter().find(|it| it.items.contains(&jump))?;
    let own = Vec::from_iter(all.iter().copied().filter(|it| block.items.contains(&it.0)));
    Some(if own.is_empty() { all } else { own })
}

/// The calls of unfit code that only these `cases` of the jump `at` lead to, with no other table on
/// the way. Each is a case and an address.
fn calls_of_cases(
    function: &Reversed,
    at: u64,
    cases: Cases,
    is_unfit: &dyn Fn(NodeId) -> bool,
) -> Vec<(usize, u64)> {
    let Routine { body, blocks, .. } = &function.routine;
    let table = body.index_of(at).and_then(|it| body.table_at(it));
    let calls = |&target: &u64| {
        let first = body.index_of(target).map(|it| it as usize);
        let mut pending =
            Vec::from_iter(blocks.iter().position(|it| Some(it.items.start) == first));
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        while let Some(block) =
            pending.pop().map(|it| &blocks[it]).filter(|it| !it.items.is_empty())
        {
            let calls = body.items[block.items.clone()].iter().map(|it| it.address);
            found.extend(calls.filter(|it| {
                function.trace.calls.get(it).and_then(|it| it.callee).is_some_and(is_unfit)
            }));
            if body.table_at(block.items.end as u32 - 1).is_none() {
                pending.extend(
                    block
                        .next
                        .iter()
                        .chain(&block.others)
                        .filter(|&&it| seen.insert(it) && !blocks[it].items.is_empty()),
                );
            }
        }
        found
    };
    let all = table.into_iter().flat_map(|it| &it.targets).map(calls).enumerate();
    let all = all.flat_map(|(case, calls)| calls.into_iter().map(move |it| (case, it)));
    let (mut own, others): (Vec<_>, Vec<_>) = all.partition(|it| cases >> it.0 & 1 == 1);
    own.retain(|it| others.iter().all(|other| other.1 != it.1));
    own
}
