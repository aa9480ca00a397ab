//! Whether an object's flag may be read before it is written. Otherwise it would hold what its
//! memory held before.
//!
//! Every route is followed from where the object is made until it writes the flag, whatever the values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::contexts::OBJECT_BYTES;
use super::owners::Owners;
use super::pointers::{Distance, Source, Sources, Trace, difference};
use super::routine::Routine;
use super::survey::NodeId;
use crate::flow::known;
use crate::image::EntryKind;
use crate::machine::FlowKind;

/// How many calls deep an object is followed.
const DEEPEST: usize = 12;

/// One object, whose flag is not yet written.
struct Search<'o, 'a> {
    owners: &'o mut Owners<'a>,
    /// The functions that get such objects, and those that lead to them by calls.
    users: &'o FxHashSet<NodeId>,
    /// How far past each pointer the flag is.
    pointers: FxHashMap<Source, i64>,
    /// Where it is in a frame, if it is.
    frame: Option<(NodeId, i64)>,
    /// By callee and the arguments that point to it, whether it can be unwritten after a call.
    outcomes: FxHashMap<(NodeId, Vec<(Source, i64)>), bool>,
    depth: usize,
    is_read: bool,
}

impl Owners<'_> {
    /// `flags` are how far past each pointer the flag is, and `users` are seen to get those.
    pub fn is_read_unwritten(&mut self, flags: Vec<(Source, i64)>, users: Vec<NodeId>) -> bool {
        let (mut pending, mut users) = (users, FxHashSet::default());
        while let Some(node) = pending.pop() {
            if users.insert(node) {
                pending.extend(self.survey.callers(node));
            }
        }
        let mut births = flags.clone();
        for (holder, distance) in flags.into_iter().filter(|it| is_holder(it.0)) {
            for user in self.users_of(holder).unwrap_or_default() {
                let trace = self.trace(user);
                let kept = trace.kept.values().flatten().filter(|it| it.0 == holder);
                births.extend(kept.flat_map(|it| past(&it.1, distance)));
            }
        }
        births.into_iter().any(|(source, distance)| {
            let (pointers, outcomes) = Default::default();
            let (owners, users) = (&mut *self, &users);
            let mut search =
                Search { owners, users, pointers, frame: None, outcomes, depth: 0, is_read: false };
            search.start(source, distance);
            search.is_read
        })
    }
}

fn is_holder(source: Source) -> bool {
    matches!(source, Source::Variable(_) | Source::Field(_))
}

/// How far past each source of `pointer` the byte is that lies `distance` past it.
fn past(pointer: &Sources, distance: i64) -> impl Iterator<Item = (Source, i64)> {
    pointer
        .iter()
        .filter_map(move |(&source, own)| Some((source, own.as_ref()?.checked_add(distance)?)))
}

impl Search<'_, '_> {
    fn start(&mut self, source: Source, distance: i64) {
        match source {
            Source::Frame(node, start) => {
                self.frame = Some((node, start.saturating_add(distance)));
                self.can_return(node, None);
            }
            Source::Result(node, at) if self.is_fresh(node, at, distance) => {
                self.follow_callers(node, at)
            }
            _ => {}
        }
    }

    /// Whether the call `at` of `node` can give memory with no first value, `distance` past its result.
    fn is_fresh(&mut self, node: NodeId, at: u64, distance: i64) -> bool {
        let trace = self.owners.trace(node);
        let Some(call) = trace.calls.get(&at).filter(|_| self.depth < DEEPEST) else {
            return false;
        };
        self.depth += 1;
        let is_fresh = match (self.name_of(call.target), call.callee) {
            (name, _) if known::leaves_memory_unset(&name) => true,
            (name, _) if name.contains("calloc") || name.contains("realloc") => false,
            (_, Some(callee)) if self.owners.fuel > 0 => {
                past(&self.owners.trace(callee).results, distance).any(|(source, distance)| {
                    matches!(source, Source::Result(_, at)
                        if self.is_fresh(callee, at, distance) && self.can_return(callee, Some(at)))
                })
            }
            _ => false,
        };
        self.depth -= 1;
        self.pointers.extend(is_fresh.then_some((Source::Result(node, at), distance)));
        is_fresh
    }

    fn name_of(&self, callee: Option<u64>) -> String {
        let symbol = callee.and_then(|it| self.owners.code.image.symbol_containing(it));
        symbol.map(|it| it.0.into_owned()).unwrap_or_default()
    }

    /// Follows the routes from the call `at` of `node`, and on into its callers if the object outlives it.
    fn follow_callers(&mut self, node: NodeId, at: u64) {
        let (mut pending, mut seen) = (vec![(node, at)], FxHashSet::default());
        while let Some((node, at)) = pending.pop().filter(|_| !self.is_read) {
            if !seen.insert(at) || !self.can_return(node, Some(at)) {
                continue;
            }
            let results = &self.owners.trace(node).results;
            let returned = self.distance(results).flatten();
            if returned.is_none() && !self.is_kept() {
                continue;
            }
            // Nothing tells what other code calls next.
            let is_main = self.owners.survey.entries.contains(&(EntryKind::Main, node));
            self.is_read |= self.owners.has_unseen_callers(node) && !is_main;
            for (result, _) in self.owners.calls_of(node) {
                let Source::Result(caller, at) = result else { continue };
                self.pointers.extend(returned.map(|it| (result, it)));
                pending.push((caller, at));
            }
        }
    }

    fn is_kept(&self) -> bool {
        self.pointers.keys().any(|&it| is_holder(it))
    }

    /// How far past `pointer` the flag is, if that may point into the object.
    fn distance(&self, pointer: &Sources) -> Option<Distance> {
        pointer.iter().find_map(|(source, &own)| {
            let distance = match (*source, self.frame) {
                (Source::Frame(node, start), Some((owner, flag))) if node == owner => {
                    flag.checked_sub(start).filter(|it| (0..OBJECT_BYTES).contains(it))?
                }
                _ => *self.pointers.get(source)?,
            };
            Some(difference(Some(distance), own))
        })
    }

    /// Whether `node` can return with the flag unwritten, from its entry or from `after` a call.
    fn can_return(&mut self, node: NodeId, after: Option<u64>) -> bool {
        let (code, survey, trace) = (self.owners.code, self.owners.survey, self.owners.trace(node));
        let routine = Routine::read(code, &survey.nameless, survey.nodes[node].address, true);
        let Some(Routine { body, blocks, entry, .. }) = routine.filter(|_| self.owners.fuel > 0)
        else {
            return true;
        };
        self.owners.spend(body.items.len());
        let mut pending = vec![(entry, blocks[entry].items.start)];
        if let Some(call) = after.and_then(|it| body.index_of(it)).map(|it| it as usize) {
            let block = blocks.iter().position(|it| it.items.contains(&call));
            pending = Vec::from_iter(block.map(|it| (it, call + 1)));
        }
        let (mut seen, mut can_return) = (vec![false; blocks.len()], false);
        'routes: while let Some((number, first)) = pending.pop() {
            let (block, mut is_loaded) = (&blocks[number], false);
            let Some(last) = body.items[block.items.clone()].last() else {
                pending.extend(block.others.iter().map(|&it| (it, blocks[it].items.start)));
                continue;
            };
            for item in &body.items[first..block.items.end] {
                // A load just before a store only keeps the bits beside the flag.
                if self.writes(&trace, item.address) {
                    continue 'routes;
                }
                is_loaded |= self.loads(&trace, node, item.address);
                if trace.calls.contains_key(&item.address) {
                    self.is_read |= is_loaded;
                    if !self.survives_call(&trace, node, item.address)
                        && item.flow != FlowKind::Branch
                    {
                        continue 'routes;
                    }
                }
            }
            self.is_read |= is_loaded;
            can_return |= last.flow == FlowKind::Return
                || last.flow != FlowKind::Call && trace.calls.contains_key(&last.address);
            // No object is made on the way that a null pointer takes.
            let null_way = trace.null_tests.get(&last.address);
            let null_way = null_way.filter(|it| self.distance(&it.0).is_some()).map(|it| it.1);
            // What is allocated is not there if its own call throws.
            let jumps =
                block.others.iter().filter(|_| null_way != Some(true) && first < block.items.end);
            for &next in jumps.chain(block.next.iter().filter(|_| null_way != Some(false))) {
                if !std::mem::replace(&mut seen[next], true) {
                    pending.push((next, blocks[next].items.start));
                }
            }
        }
        can_return
    }

    /// Whether the instruction `at` writes the flag. Notes where it keeps a pointer to the object.
    fn writes(&mut self, trace: &Trace, at: u64) -> bool {
        for (holder, held) in trace.kept.get(&at).into_iter().flatten() {
            self.pointers.extend(self.distance(held).flatten().map(|it| (*holder, it)));
        }
        trace.writes.get(&at).into_iter().flatten().any(|write| {
            match self.distance(&write.address) {
                // Other files' code is only feared to write.
                _ if trace.calls.contains_key(&at) && write.length == Some(1) => false,
                Some(Some(it)) => it >= 0 && write.length.is_none_or(|length| (it as u64) < length),
                varying => varying.is_some(),
            }
        })
    }

    /// Values show what a function loads from its own frame.
    fn loads(&self, trace: &Trace, node: NodeId, at: u64) -> bool {
        self.frame.is_none_or(|it| it.0 != node)
            && trace.accesses.get(&at).is_some_and(|it| self.distance(&it.address) == Some(Some(0)))
    }

    /// Whether the object can still be there after the call `at` of `node`, with its flag unwritten.
    fn survives_call(&mut self, trace: &Trace, node: NodeId, at: u64) -> bool {
        let call = &trace.calls[&at];
        if known::frees_memory(&self.name_of(call.target)) {
            return self.distance(&call.arguments[0]).is_none();
        }
        let Some(callee) = call.callee.filter(|_| self.depth < DEEPEST) else { return true };
        let given = call.arguments.iter().zip(0..).filter_map(|(pointer, number)| {
            Some((Source::Argument(callee, number), self.distance(pointer)??))
        });
        let key = (callee, Vec::from_iter(given));
        let may_load = self.users.contains(&callee) || self.owners.survey.may_guard[callee];
        if key.1.is_empty() && !(self.is_kept() && may_load) {
            return true;
        }
        self.pointers.extend(key.1.iter().copied());
        let survives = self.outcomes.get(&key).copied().unwrap_or_else(|| {
            self.outcomes.insert(key.clone(), true);
            self.depth += 1;
            let survives = self.can_return(callee, None);
            self.depth -= 1;
            survives
        });
        let results = &self.owners.trace(callee).results;
        self.pointers
            .extend(self.distance(results).flatten().map(|it| (Source::Result(node, at), it)));
        key.1.iter().for_each(|it| _ = self.pointers.remove(&it.0));
        self.outcomes.insert(key, survives);
        survives
    }
}
