//! Which objects have a flag in a field, so that another object's field at that offset is no flag.
//!
//! The object that a flag is stored in is followed to wherever its pointer came from and is kept. A
//! load reads the flag only if every way to its pointer ends at one of those places, or, in a
//! library, at an argument that other code gives.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::pointers::{Source, Sources, Trace};
use super::state::Slot;
use super::survey::{NodeId, Survey};
use super::value::Base;
use crate::flow::Code;
use crate::image::FileKind;

/// How many instructions are traced and looked through for one image. Past that, no load is taken for a flag.
const FUEL: usize = 10_000_000;
/// How many sources one search visits.
const MOST_SOURCES: usize = 2000;

/// What is known of the objects with a flag in one field.
#[derive(Default)]
struct Holdings {
    sources: FxHashSet<Source>,
    /// The functions that are seen to get such an object.
    users: FxHashSet<NodeId>,
    /// By instruction, and by whether other code's objects count.
    answers: FxHashMap<(u64, bool), bool>,
}

pub(super) struct Owners<'a> {
    code: &'a Code<'a>,
    survey: &'a Survey,
    entries: FxHashSet<NodeId>,
    traces: FxHashMap<NodeId, Rc<Trace>>,
    fields: FxHashMap<Slot, Holdings>,
    fuel: usize,
}

impl<'a> Owners<'a> {
    pub fn new(code: &'a Code<'a>, survey: &'a Survey) -> Owners<'a> {
        let (entries, (traces, fields)) =
            (survey.entries.iter().map(|it| it.1).collect(), Default::default());
        Owners { code, survey, entries, traces, fields, fuel: FUEL }
    }

    fn trace(&mut self, node: NodeId) -> Rc<Trace> {
        let Owners { code, survey, traces, fuel, .. } = self;
        let read = || match *fuel {
            0 => Rc::default(),
            _ => Rc::new(Trace::of(code, survey, node, fuel).unwrap_or_else(|| {
                *fuel = 0;
                Trace::default()
            })),
        };
        let trace = traces.entry(node).or_insert_with(read).clone();
        self.fuel = self.fuel.saturating_sub(1 + 4 * trace.calls.len() + trace.kept.len());
        trace
    }

    /// For each call of `callee`: its result, and its arguments.
    fn calls_of(&mut self, callee: NodeId) -> Vec<(Source, Vec<Sources>)> {
        let mut calls = Vec::new();
        for caller in self.survey.callers(callee) {
            let trace = self.trace(caller);
            let own = trace.calls.iter().filter(|it| it.1.callee == Some(callee));
            calls.extend(
                own.map(|(&at, call)| (Source::Result(caller, at), call.arguments.clone())),
            );
        }
        calls
    }

    /// Whether an argument or a result is seen to be called or stored, by its function or a callee.
    pub fn is_used(&mut self, source: Source) -> bool {
        const MOST_SOURCES: usize = 32;
        let (mut pending, mut seen) = (vec![source], FxHashSet::default());
        while let Some(source) = pending.pop().filter(|_| seen.len() < MOST_SOURCES) {
            let (Source::Argument(user, _) | Source::Result(user, _)) = source else { continue };
            let trace = self.trace(user);
            if trace.called.contains(&source)
                || trace.kept.values().flatten().any(|it| it.1.contains(&source))
            {
                return true;
            } else if seen.insert(source) {
                pending.extend(trace.passed_on(source));
            }
        }
        false
    }

    pub fn is_result_used(&mut self, node: NodeId) -> bool {
        self.calls_of(node).into_iter().any(|it| self.is_used(it.0))
    }

    /// Notes that the instruction `at` of `node` stores a flag in `slot`. Gives the functions that
    /// may write the same field of the same object.
    pub fn add(&mut self, node: NodeId, at: u64, slot: Slot) -> Vec<NodeId> {
        let (field, trace) = (slot.as_field(), self.trace(node));
        let first = match (slot.base, trace.calls.get(&at), trace.accesses.get(&at)) {
            (Base::Argument(number), ..) => vec![Source::Argument(node, number)],
            (_, Some(call), _) => call.arguments[..2].concat(),
            (_, _, access) => access.map(|it| it.object.clone()).unwrap_or_default(),
        };
        let mut holdings = self.fields.remove(&field).unwrap_or_default();
        holdings.answers.clear();
        holdings.users.insert(node);
        // An argument that the object is only passed on as says nothing of the callee's other callers.
        let mut pending = Vec::from_iter(first.into_iter().map(|it| (it, true)));
        let mut passed = FxHashSet::default();
        while let Some((source, is_sure)) = pending.pop() {
            let seen = if is_sure { &mut holdings.sources } else { &mut passed };
            if self.fuel == 0 || seen.len() >= MOST_SOURCES || !seen.insert(source) {
                continue;
            }
            if let (Source::Argument(callee, number), true) = (source, is_sure) {
                let given = self
                    .calls_of(callee)
                    .into_iter()
                    .flat_map(|mut it| it.1.swap_remove(number.into()));
                pending.extend(given.map(|it| (it, true)));
            }
            let users = match source {
                Source::Argument(user, _) | Source::Frame(user, _) | Source::Result(user, _) => {
                    vec![user]
                }
                Source::Variable(address) | Source::Static(address) => self
                    .survey
                    .touches_in(address..address.saturating_add(1))
                    .map(|it| it.node)
                    .collect(),
                Source::Field(_) | Source::Thread => Vec::new(),
            };
            for user in users {
                holdings.users.insert(user);
                let trace = self.trace(user);
                let holders = trace.kept.values().flatten().filter(|it| it.1.contains(&source));
                pending.extend(holders.map(|it| (it.0, true)));
                pending.extend(trace.passed_on(source).map(|it| (it, false)));
                if is_sure && trace.results.contains(&source) {
                    pending.extend(self.calls_of(user).into_iter().map(|it| (it.0, true)));
                }
            }
        }
        let writes = |user: &NodeId| {
            let mut offsets = self.traces[user].accesses.values().filter_map(|it| it.writes_at);
            offsets.any(|it| i64::from(it) == field.offset)
        };
        let writers = holdings.users.iter().copied().filter(writes).collect();
        self.fields.insert(field, holdings);
        writers
    }

    /// Whether the access `at` of `node` is always to an object with a flag in `field`.
    pub fn always_reaches(&mut self, node: NodeId, at: u64, field: Slot) -> bool {
        self.answer(node, at, field, true)
    }

    /// Whether it is seen to be on some route.
    pub fn may_reach(&mut self, node: NodeId, at: u64, field: Slot) -> bool {
        self.answer(node, at, field, false)
    }

    fn answer(&mut self, node: NodeId, at: u64, field: Slot, is_for_all: bool) -> bool {
        let Some(mut holdings) = self.fields.remove(&field) else { return false };
        let search = || {
            let object = self.trace(node).accesses.get(&at).map(|it| it.object.clone());
            let ends = self.ends(object.unwrap_or_default(), &holdings.sources);
            match is_for_all {
                true => self.fuel > 0 && !ends.is_empty() && !ends.contains(&End::Stranger),
                false => ends.contains(&End::Owner),
            }
        };
        let answer = *holdings.answers.entry((at, is_for_all)).or_insert_with(search);
        self.fields.insert(field, holdings);
        answer
    }

    /// Follows pointers back to where they are first seen.
    fn ends(&mut self, mut pending: Sources, owned: &FxHashSet<Source>) -> Vec<End> {
        let (mut seen, mut ends) = (FxHashSet::default(), Vec::new());
        let is_library = self.code.image.kind() != FileKind::Executable;
        while let Some(source) = pending.pop() {
            match source {
                _ if !seen.insert(source) => {}
                _ if self.fuel == 0 || seen.len() > MOST_SOURCES => {
                    return vec![End::Owner, End::Stranger];
                }
                _ if owned.contains(&source) => ends.push(End::Owner),
                Source::Argument(callee, number) => {
                    if self.entries.contains(&callee)
                        || self.survey.referrers[callee].iter().any(|it| !it.1)
                    {
                        ends.push(if is_library { End::Given } else { End::Stranger });
                    }
                    pending.extend(
                        self.calls_of(callee)
                            .into_iter()
                            .flat_map(|mut it| it.1.swap_remove(number.into())),
                    );
                }
                Source::Result(user, at) => {
                    let trace = self.trace(user);
                    let is_kept = trace.kept.values().flatten().any(|it| {
                        it.1.contains(&source)
                            && matches!(it.0, Source::Variable(_))
                            && owned.contains(&it.0)
                    });
                    match trace.calls.get(&at).and_then(|it| it.callee) {
                        _ if is_kept => ends.push(End::Owner),
                        Some(callee) => pending.extend(&self.trace(callee).results),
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
    Owner,
    /// As an argument from code that is not seen.
    Given,
    Stranger,
}
