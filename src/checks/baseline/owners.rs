//! Which objects have a flag in a field, so that another object's field at that offset is no flag.
//!
//! The object that a flag is stored in is followed to wherever its pointer came from and is kept. A
//! load reads the flag only if every way to its pointer ends at one of those places, or, in a
//! library, at an argument that other code gives.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::aliases::{Goal, Lead, Search};
use super::pointers::{Distance, Source, Sources, Trace, Write, difference, sum};
use super::state::Slot;
use super::survey::{NodeId, Survey};
use super::value::Base;
use crate::flow::Code;
use crate::image::FileKind;

/// How many instructions are traced and looked through for one image. Past that, no load is taken for a flag.
const FUEL: usize = 10_000_000;
/// A pointer in a field is looked for in all code, if there are no more instructions than these.
const MOST_SEARCHED: usize = 30_000;
/// How many sources one search visits.
pub(super) const MOST_SOURCES: usize = 2000;

/// Some bytes of an object, by their distance from a pointer.
type Spot = (Source, Distance);

#[derive(Default)]
pub(super) struct Spots(FxHashMap<Source, Vec<Distance>>);

impl Spots {
    /// Gives it as it is kept, if it is new. Recursion could move a pointer on without end.
    pub fn insert(&mut self, (source, distance): Spot) -> Option<Spot> {
        const MOST_DISTANCES: usize = 8;
        let known = self.0.entry(source).or_default();
        let distance =
            distance.filter(|_| known.len() < MOST_DISTANCES || known.contains(&distance));
        (!known.contains(&distance)).then(|| {
            known.push(distance);
            (source, distance)
        })
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn is_covered_by(&self, write: &Write) -> bool {
        write.address.iter().any(|(source, &own)| {
            self.0.get(source).into_iter().flatten().any(|&it| {
                difference(it, own).is_none_or(|it| {
                    it >= 0 && write.length.is_none_or(|length| (it as u64) < length)
                })
            })
        })
    }
}

/// The spots that are `distance` past a pointer.
fn past(pointer: &Sources, distance: Distance) -> impl Iterator<Item = Spot> {
    pointer.iter().map(move |(&source, &own)| (source, sum(own, distance)))
}

/// What is known of the objects with a flag in one field.
#[derive(Default)]
struct Holdings {
    flags: Spots,
    /// The functions that are seen to get such an object.
    users: FxHashSet<NodeId>,
    /// Whether other code may get such an object, or gives it.
    is_shared: bool,
    /// Whether such an object may be read before its flag is written.
    is_read_unwritten: bool,
    answers: FxHashMap<(u64, Claim), bool>,
    /// By instruction, how far past the start of what it writes the flag may be.
    covers: FxHashMap<u64, Vec<Distance>>,
    /// The instructions that write it through a pointer that is kept in memory, or is given to a callback.
    captors: FxHashSet<u64>,
}

pub(super) struct Owners<'a> {
    pub code: &'a Code<'a>,
    pub survey: &'a Survey,
    /// Whether all of the file's code can be searched for what it does with a field.
    pub is_searchable: bool,
    entries: FxHashSet<NodeId>,
    traces: FxHashMap<NodeId, Rc<Trace>>,
    fields: FxHashMap<Slot, Holdings>,
    /// Whether a pointer is traced to a write of a flag.
    pub aliased: FxHashMap<(Lead, Slot), bool>,
    /// By function, and flag in its frame or behind an argument.
    pub searches: FxHashMap<(NodeId, Slot, Goal), Rc<Search>>,
    /// By function, the offsets and sizes of its accesses.
    pub shapes: FxHashMap<NodeId, FxHashSet<(i64, u8)>>,
    /// By function, slot of its frame and depth, where other functions load what is kept there.
    pub captures: FxHashMap<(NodeId, i64, u8), Vec<(Source, bool)>>,
    /// Whether an object that other code gives has been taken to have a flag.
    pub trusts_callers: bool,
    /// Whether a store by an index has been taken to miss a flag only because their sizes differ.
    pub trusts_sizes: bool,
    /// Whether its traces tell the words of an access apart.
    keeps_words: bool,
    pub fuel: usize,
}

/// What is asked of an access.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Claim {
    /// It is seen to reach the flag on some route.
    Sometimes,
    /// It is at the flag's offset, and always to an object that has one.
    Always,
    /// It is through a pointer into or around such an object, and every route is traced to the flag.
    Exactly,
    /// It is anywhere in such an object.
    Within,
    /// The same, of an object whose flag is at a fixed place.
    WithinOne,
}

impl<'a> Owners<'a> {
    pub fn new(code: &'a Code<'a>, survey: &'a Survey) -> Owners<'a> {
        let (entries, (traces, fields, aliased, searches, shapes, captures)) =
            (survey.entries.iter().map(|it| it.1).collect(), Default::default());
        Owners {
            code,
            survey,
            is_searchable: survey.nodes.iter().map(|it| it.instructions).sum::<usize>()
                <= MOST_SEARCHED,
            entries,
            traces,
            fields,
            aliased,
            searches,
            shapes,
            captures,
            trusts_callers: false,
            trusts_sizes: false,
            keeps_words: false,
            fuel: FUEL,
        }
    }

    pub fn of_words(code: &'a Code<'a>, survey: &'a Survey) -> Owners<'a> {
        Owners { keeps_words: true, fuel: 4 * FUEL, ..Owners::new(code, survey) }
    }

    pub fn trace(&mut self, node: NodeId) -> Rc<Trace> {
        let Owners { code, survey, traces, keeps_words, fuel, .. } = self;
        let read = || match *fuel {
            0 => Rc::default(),
            _ => Rc::new(Trace::of(code, survey, node, *keeps_words, fuel).unwrap_or_else(|| {
                *fuel = 0;
                Trace::default()
            })),
        };
        let trace = traces.entry(node).or_insert_with(read).clone();
        self.spend(1);
        trace
    }

    pub fn spend(&mut self, steps: usize) {
        self.fuel = self.fuel.saturating_sub(4 * steps);
    }

    /// For each call of `callee`: its result, and its arguments.
    pub fn calls_of(&mut self, callee: NodeId) -> Vec<(Source, Vec<Sources>)> {
        let mut calls = Vec::new();
        for caller in self.survey.callers(callee) {
            let trace = self.trace(caller);
            self.spend(trace.calls.len() / 16);
            let own = trace.calls.iter().filter(|it| it.1.callee == Some(callee));
            calls.extend(
                own.map(|(&at, call)| (Source::Result(caller, at), call.arguments.clone())),
            );
        }
        calls
    }

    /// Whether an argument or a result is seen to be called or stored, by its function or a callee.
    pub fn is_used(&mut self, source: Source) -> bool {
        self.is_used_or(source, |_, _| false)
    }

    /// The same, where one of those may also do what `is_use` accepts.
    pub fn is_used_or(&mut self, source: Source, is_use: fn(&Trace, Source) -> bool) -> bool {
        const MOST_SOURCES: usize = 32;
        let (mut pending, mut seen) = (vec![source], FxHashSet::default());
        while let Some(source) = pending.pop().filter(|_| seen.len() < MOST_SOURCES) {
            let (Source::Argument(user, _) | Source::Result(user, _)) = source else { continue };
            let trace = self.trace(user);
            if self.fuel == 0
                || trace.called.contains_key(&source)
                || is_use(&trace, source)
                || !trace.uses(source).holders.is_empty()
            {
                return true;
            } else if seen.insert(source) {
                pending.extend(trace.uses(source).passed_on().map(|it| it.0));
            }
        }
        false
    }

    pub fn is_result_used(&mut self, node: NodeId) -> bool {
        self.calls_of(node).into_iter().any(|it| self.is_used(it.0))
    }

    /// The argument that a callee itself writes through, or else its first.
    fn filled_argument(&mut self, callee: Option<NodeId>) -> usize {
        let trace = callee.map(|it| self.trace(it)).unwrap_or_default();
        let written = trace.accesses.values().filter(|it| it.writes_at.is_some());
        let numbers = written.flat_map(|it| it.address.keys()).filter_map(|source| match *source {
            Source::Argument(_, number) => Some(number.into()),
            _ => None,
        });
        numbers.min().unwrap_or(0)
    }

    /// Notes that the instruction `at` of `node` stores a flag in `slot`. Gives the functions that
    /// may write the same field of the same object.
    pub fn add(&mut self, node: NodeId, at: u64, slot: Slot) -> Vec<NodeId> {
        let (field, trace) = (slot.as_field(), self.trace(node));
        let first = match (slot.base, trace.calls.get(&at), trace.accesses.get(&at)) {
            (Base::Argument(number), ..)
                if usize::from(number) < self.code.target.abi.arguments.len() =>
            {
                vec![(Source::Argument(node, number), Some(slot.offset))]
            }
            (_, Some(call), _) => {
                // The slot already counts from where the pointer that is passed was first seen.
                let object = &call.arguments[self.filled_argument(call.callee)];
                object.iter().map(|(&source, own)| (source, own.and(Some(slot.offset)))).collect()
            }
            (_, _, access) => access.iter().flat_map(|it| past(&it.address, Some(0))).collect(),
        };
        let mut holdings = self.fields.remove(&field).unwrap_or_default();
        holdings.answers.clear();
        holdings.covers.clear();
        holdings.users.insert(node);
        // An argument that the object is only passed on as says nothing of the callee's other callers.
        let mut pending = Vec::from_iter(first.into_iter().map(|it| (it, true)));
        let (mut passed, mut captured, mut added) = (Spots::default(), Vec::new(), Vec::new());
        while let Some((spot, is_sure)) = pending.pop() {
            let seen = if is_sure { &mut holdings.flags } else { &mut passed };
            if self.fuel == 0 || seen.0.len() >= MOST_SOURCES {
                continue;
            }
            let Some((source, distance)) = seen.insert(spot) else { continue };
            added.extend(is_sure.then_some((source, distance)));
            holdings.is_shared |= matches!(source, Source::Field(_));
            if let (Source::Argument(callee, number), true) = (source, is_sure) {
                holdings.is_shared |= self.has_unseen_callers(callee);
                for (_, arguments) in self.calls_of(callee) {
                    pending.extend(
                        past(&arguments[usize::from(number)], distance).map(|it| (it, true)),
                    );
                }
            }
            let users = match source {
                Source::Variable(address) | Source::Static(address) => self
                    .survey
                    .touches_in(address..address.saturating_add(1))
                    .map(|it| it.node)
                    .collect(),
                Source::Field(_) | Source::Thread => {
                    captured.push((source, distance, true, true));
                    Vec::new()
                }
                _ => self.users_of(source).unwrap_or_default(),
            };
            for user in users {
                holdings.users.insert(user);
                let trace = self.trace(user);
                let from_copy = |(copy, own): Spot| (copy, difference(distance, own));
                pending.extend(trace.uses(source).holders.iter().map(|&it| (from_copy(it), true)));
                pending.extend(trace.uses(source).passed_on().map(|it| (from_copy(it), false)));
                for &(at, copy, own) in &trace.uses(source).passed {
                    let Source::Argument(callee, _) = copy else { continue };
                    let returned = self.trace(callee).returned(copy, user, at);
                    pending.extend(returned.map(|it| (from_copy((it.0, sum(own, it.1))), false)));
                }
                for &(slot, own) in &trace.uses(source).captures {
                    let loads = self.loads_of_capture(user, slot, 0).into_iter();
                    captured.extend(loads.map(|it| (it.0, difference(distance, own), true, false)));
                }
                let methods = self.methods(user, (source, distance), field.size);
                let callbacks = self.callbacks(user, source, None).into_iter().chain(methods);
                captured
                    .extend(callbacks.map(|it| (it.0, difference(distance, it.1), true, false)));
                // An argument that is only passed on goes back to the caller that gave it, as above.
                let goes_to_all = is_sure || !matches!(source, Source::Argument(..));
                if let Some(&own) = trace.results.get(&source).filter(|_| goes_to_all) {
                    holdings.is_shared |= is_sure && self.has_unseen_callers(user);
                    let calls = self.calls_of(user).into_iter();
                    pending.extend(calls.map(|it| (from_copy((it.0, own)), is_sure)));
                }
            }
        }
        let writes = |user: &NodeId| {
            let trace = &self.traces[user];
            let mut offsets = trace.accesses.values().filter_map(|it| it.writes_at);
            offsets.any(|it| i64::from(it) == field.offset)
                || trace
                    .writes
                    .values()
                    .flatten()
                    .any(|it| holdings.flags.is_covered_by(it) || passed.is_covered_by(it))
        };
        let mut writers = Vec::from_iter(holdings.users.iter().copied().filter(writes));
        let search = self.complete(Search::new(field, captured));
        for alias in search.aliases.into_iter().filter(|it| it.distance.is_some()) {
            holdings.captors.insert(alias.at);
            writers.push(alias.node);
        }
        let added =
            added.into_iter().filter_map(|(source, it): Spot| Some((source, it?))).collect();
        let users = holdings.users.iter().copied().collect();
        holdings.is_read_unwritten =
            holdings.is_read_unwritten || self.is_read_unwritten(added, users);
        self.fields.insert(field, holdings);
        writers
    }

    /// Whether `field` may hold more than what is traced to be stored there.
    pub fn is_in_doubt(&self, field: Slot) -> bool {
        self.fuel == 0 || self.fields.get(&field).is_some_and(|it| it.is_read_unwritten)
    }

    /// Whether `node` is seen to get an object with a flag in `field`.
    pub fn is_user(&self, node: NodeId, field: Slot) -> bool {
        self.fields.get(&field).is_some_and(|it| it.users.contains(&node))
    }

    pub fn has_unseen_callers(&self, node: NodeId) -> bool {
        self.entries.contains(&node) || self.survey.referrers[node].iter().any(|it| !it.1)
    }

    /// For each such object that the instruction `at` of `node` is seen to write in, how far past
    /// the first byte the flag is.
    pub fn covers(&mut self, node: NodeId, at: u64, field: Slot) -> Vec<Distance> {
        let Some(mut holdings) = self.fields.remove(&field) else { return Vec::new() };
        let answer = holdings.covers.get(&at).cloned().unwrap_or_else(|| {
            let trace = self.trace(node);
            let spots = trace
                .writes
                .get(&at)
                .into_iter()
                .flatten()
                .flat_map(|it| past(&it.address, Some(0)));
            let ends = self.ends(spots.collect(), &holdings, Claim::Within).into_iter();
            ends.filter_map(|end| if let End::Owner(it) = end { Some(it) } else { None }).collect()
        });
        holdings.covers.insert(at, answer.clone());
        self.fields.insert(field, holdings);
        answer
    }

    /// Whether the instruction `at` of `node` may write `field` though its address does not say so:
    /// by an index, or through a pointer that was kept in memory.
    pub fn may_hit(&mut self, node: NodeId, at: u64, field: Slot) -> bool {
        let Some(mut holdings) = self.fields.remove(&field) else { return false };
        let key = (at, Claim::WithinOne);
        let mut answer = holdings.answers.get(&key).copied().unwrap_or(false);
        if holdings.users.contains(&node) && !holdings.answers.contains_key(&key) {
            for write in self.trace(node).writes.get(&at).into_iter().flatten() {
                let is_other_type = write
                    .length
                    .is_some_and(|it| matches!(it, 2 | 4 | 8) && it != u64::from(field.size));
                for (&source, &own) in &write.address {
                    // Nothing tells where the flags of an array's later objects are.
                    answer |= holdings.flags.0.get(&source).is_some_and(|it| it.contains(&None))
                        && write.length == Some(field.size.into())
                        && own.is_some_and(|it| it >= field.offset.saturating_add(field.end()));
                    for end in self.ends(vec![(source, own.or(write.least))], &holdings, key.1) {
                        let is_hit = match end {
                            End::Owner(Some(it)) => own.is_none() && it > -i64::from(field.size),
                            end => end == End::Owner(None),
                        };
                        answer |= is_hit && !is_other_type;
                        self.trusts_sizes |= is_hit && is_other_type;
                    }
                }
            }
            holdings.answers.insert(key, answer);
        }
        answer |= holdings.captors.contains(&at);
        self.fields.insert(field, holdings);
        answer
    }

    /// Whether it writes a block, and is no plain access.
    pub fn is_block(&mut self, node: NodeId, at: u64) -> bool {
        !self.trace(node).accesses.contains_key(&at)
    }

    /// Whether the access `at` of `node` is to the flag that some objects have in `field`.
    pub fn reaches(&mut self, node: NodeId, at: u64, field: Slot, claim: Claim) -> bool {
        let Some(mut holdings) = self.fields.remove(&field) else { return false };
        let answer = holdings.answers.get(&(at, claim)).copied().unwrap_or_else(|| {
            let trace = self.trace(node);
            let spots =
                trace.accesses.get(&at).into_iter().flat_map(|it| past(&it.address, Some(0)));
            let ends = self.ends(spots.collect(), &holdings, claim);
            if claim == Claim::Sometimes {
                return ends.iter().any(|it| matches!(it, End::Owner(_)));
            }
            let holds = self.fuel > 0 && !ends.is_empty() && !ends.contains(&End::Stranger);
            self.trusts_callers |= holds && ends.contains(&End::Given);
            holds
        });
        holdings.answers.insert((at, claim), answer);
        self.fields.insert(field, holdings);
        answer
    }

    /// Follows pointers back to where they are first seen.
    fn ends(&mut self, mut pending: Vec<Spot>, holdings: &Holdings, claim: Claim) -> Vec<End> {
        let flags = &holdings.flags;
        let find = |(source, distance): Spot, ends: &mut Vec<End>| {
            let known = flags.0.get(&source).into_iter().flatten();
            let known = known.filter(|it| it.is_some() || claim != Claim::WithinOne);
            let offsets = known.map(|&it| difference(it, distance));
            let is_anywhere = matches!(claim, Claim::Within | Claim::WithinOne);
            let count = ends.len();
            ends.extend(
                offsets.filter(|it| is_anywhere || it.is_none_or(|it| it == 0)).map(End::Owner),
            );
            ends.len() > count
        };
        let (mut seen, mut ends) = (Spots::default(), Vec::new());
        let is_library = self.code.image.kind() != FileKind::Executable;
        while let Some(spot) = pending.pop() {
            let Some(spot @ (source, distance)) = seen.insert(spot) else { continue };
            match source {
                _ if self.fuel == 0 || seen.0.len() > MOST_SOURCES => {
                    return vec![End::Owner(Some(0)), End::Stranger];
                }
                _ if claim == Claim::Exactly && distance.is_none() => return vec![End::Stranger],
                // Only one element of the array is seen to be given the flag.
                _ if claim == Claim::Always
                    && distance.is_none()
                    && flags.0.get(&source).is_some_and(|it| !it.contains(&None)) =>
                {
                    return vec![End::Stranger];
                }
                _ if find(spot, &mut ends) => {}
                Source::Argument(callee, number) => {
                    if self.has_unseen_callers(callee) {
                        let may_be_given = is_library
                            && claim != Claim::Exactly
                            && (holdings.is_shared || !self.entries.contains(&callee));
                        ends.push(if may_be_given { End::Given } else { End::Stranger });
                    }
                    for (_, arguments) in self.calls_of(callee) {
                        pending.extend(past(&arguments[usize::from(number)], distance));
                    }
                }
                Source::Result(user, at) => {
                    let trace = self.trace(user);
                    let is_kept = trace.uses(source).holders.iter().any(|&(holder, own)| {
                        matches!(holder, Source::Variable(_))
                            && find((holder, difference(distance, own)), &mut ends)
                    });
                    match trace.calls.get(&at).and_then(|it| it.callee) {
                        _ if is_kept => {}
                        Some(callee) => pending.extend(past(&self.trace(callee).results, distance)),
                        None => ends.push(End::Stranger),
                    }
                }
                _ => ends.push(End::Stranger),
            }
        }
        ends
    }
}

/// Where a pointer is first seen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    /// At an object with a flag, this far past the spot.
    Owner(Distance),
    /// As an argument from code that is not seen.
    Given,
    Stranger,
}
