//! Which instructions may write a flag through a pointer whose value is not known there.

use std::rc::Rc;

use super::contexts::{NEAR_BYTES, OBJECT_BYTES};
use super::owners::{MOST_SOURCES, Owners, Spots};
use super::pointers::{Distance, Source, difference, sum};
use super::state::Slot;
use super::survey::NodeId;
use super::value::Base;
use crate::base::order::distinct;

/// A pointer this close before a nameless flag is taken to be to its object.
pub(super) const NEAR: i64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Alias {
    pub node: NodeId,
    pub at: u64,
    pub flag: Slot,
    /// How far the flag is past the first byte that is written.
    pub distance: Distance,
    /// Whether the pointer comes in a way that no call's context shows, such as through memory.
    pub is_hidden: bool,
}

/// A call that is expected to show a pointer in its context, and that pointer as the callee's argument.
pub(super) type Loan = (u64, Lead);

/// A pointer, how far past it the flag is, whether it is hidden, and whether they share an object.
pub(super) type Lead = (Source, Distance, bool, bool);

/// Which writes a search is for. It stops once it can answer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Goal {
    All,
    Any,
    AnyHidden,
    /// Those of one function. The pointers that leave it are set aside.
    Within(NodeId),
}

/// One search for the writes of a flag.
pub(super) struct Search {
    pub flag: Slot,
    pub goal: Goal,
    pub pending: Vec<Lead>,
    pub set_aside: Vec<Lead>,
    pub aliases: Vec<Alias>,
    pub loans: Vec<Loan>,
    /// Whether no pointer to its object has been lost on the way.
    pub is_complete: bool,
    /// Whether a pointer is followed into closures and callbacks, or is lost there.
    pub enters_closures: bool,
    /// It is given up once no more fuel than this is left.
    pub reserve: usize,
}

impl Search {
    pub fn new(flag: Slot, pending: Vec<Lead>) -> Search {
        let (set_aside, aliases, loans, reserve) = Default::default();
        let (goal, is_complete, enters_closures) = (Goal::All, true, true);
        Search {
            flag,
            goal,
            pending,
            set_aside,
            aliases,
            loans,
            is_complete,
            enters_closures,
            reserve,
        }
    }

    /// Whether it has found what it is for, or cannot rule that out.
    fn has_found(&self) -> bool {
        match self.goal {
            Goal::Any => !self.is_complete || !self.aliases.is_empty(),
            Goal::AnyHidden => !self.is_complete || self.aliases.iter().any(|it| it.is_hidden),
            Goal::All | Goal::Within(_) => false,
        }
    }
}

/// Whether a write at a place that varies may reach `flag`. Nothing tells where an object behind an
/// argument ends.
fn is_within(flag: Slot, is_own: bool) -> bool {
    is_own || matches!(flag.base, Base::Argument(_)) && flag.offset >= 0
}

impl Owners<'_> {
    /// The search for a `flag` in the frame of `node`, or behind one of its arguments.
    fn search_from(&mut self, node: NodeId, flag: Slot, goal: Goal) -> Rc<Search> {
        if let Some(known) = self.searches.get(&(node, flag, goal)) {
            return known.clone();
        }
        let mut objects = Vec::new();
        if let Base::Argument(number) = flag.base {
            objects.push((Source::Argument(node, number), flag.offset));
        } else {
            // No object reaches past the return address.
            let starts = self.trace(node).objects(node).into_iter();
            for start in starts.filter(|&it| (it < 0) == (flag.offset < 0)) {
                let distance =
                    flag.offset.checked_sub(start).filter(|it| (0..OBJECT_BYTES).contains(it));
                objects.extend(distance.map(|it| (Source::Frame(node, start), it)));
            }
        }
        let nearest = objects.iter().map(|it| it.1).min().filter(|_| flag.base == Base::Stack);
        let lead = |(source, distance)| (source, Some(distance), false, Some(distance) == nearest);
        let search = self.complete(Search {
            goal,
            ..Search::new(flag, objects.into_iter().map(lead).collect())
        });
        self.searches.entry((node, flag, goal)).or_insert(Rc::new(search)).clone()
    }

    /// Whether a flag in the frame of `node` may be written through a pointer that is kept elsewhere.
    pub fn has_alias_in_frame(&mut self, node: NodeId, flag: Slot) -> bool {
        self.search_from(node, flag, Goal::AnyHidden).has_found() || self.fuel == 0
    }

    /// Whether the instruction `at` of `node` is traced to write a `flag` of its frame or its caller's.
    pub fn is_written_at(&mut self, node: NodeId, flag: Slot, at: u64) -> bool {
        self.search_from(node, flag, Goal::Within(node)).aliases.iter().any(|it| it.at == at)
            || self.fuel == 0
    }

    /// Whether `node` writes a `flag` behind its argument only by stores of its own that name it.
    pub fn is_written_in_sight(&mut self, node: NodeId, flag: Slot) -> bool {
        let (search, trace) = (self.search_from(node, flag, Goal::Within(node)), self.trace(node));
        let is_plain = |alias: &Alias| {
            alias.distance.is_some()
                && trace.accesses.get(&alias.at).is_some_and(|it| it.address.len() == 1)
                && !alias.is_hidden
        };
        search.aliases.iter().all(is_plain)
            && search.set_aside.iter().all(|&it| !self.leads_to_write(flag, it))
            && self.fuel > 0
    }

    /// Whether a callee of `node` is traced to write such a `flag`, by way of an argument that `is_blurred`.
    pub fn is_written_by_call(
        &mut self,
        (node, at): (NodeId, u64),
        flag: Slot,
        is_blurred: &dyn Fn(u8) -> bool,
    ) -> bool {
        let search = self.search_from(node, flag, Goal::Within(node));
        let mut own = search.loans.iter().filter(|it| it.0 == at).map(|it| it.1);
        own.any(|lead| {
            matches!(lead.0, Source::Argument(_, number) if is_blurred(number))
                && self.leads_to_write(flag, lead)
        }) || self.fuel == 0
    }

    /// Whether a pointer to `start` in the frame of `node` is to another object than `flag` is in. An
    /// object is taken to end where the next one that is handed out starts.
    pub fn is_apart(&mut self, node: NodeId, start: i64, flag: Slot) -> bool {
        let is_between = |&it: &i64| start < it && it < flag.offset;
        flag.base == Base::Stack
            && (start < 0 && flag.offset >= 0
                || self.trace(node).objects(node).iter().any(is_between))
    }

    /// Whether a call of `node` is traced to write a `flag` behind one of its arguments. If that
    /// points to an object `apart`, only a write at a fixed place counts.
    pub fn may_write(&mut self, node: NodeId, flag: Slot, apart: bool) -> bool {
        let Base::Argument(number) = flag.base else { return true };
        let pointer = Source::Argument(node, number);
        let flag = if apart { flag.as_field() } else { flag };
        self.leads_to_write(flag, (pointer, Some(flag.offset), false, false))
    }

    fn leads_to_write(&mut self, flag: Slot, lead: Lead) -> bool {
        if let Some(&known) = self.aliased.get(&(lead, flag)) {
            return known;
        }
        let search = Search { goal: Goal::Any, ..Search::new(flag, vec![lead]) };
        let answer = self.complete(search).has_found() || self.fuel == 0;
        self.aliased.insert((lead, flag), answer);
        answer
    }

    /// Follows all that is pending.
    pub fn complete(&mut self, mut search: Search) -> Search {
        let kept = self.spread(&mut search);
        if search.is_complete && !search.has_found() && search.flag.base != Base::Other {
            for distance in distinct(kept) {
                search.aliases.extend(self.stores_through_any_field(search.flag, distance));
            }
        }
        search
    }

    /// The stores of the size of `flag` that are `distance` past a pointer from memory. One that is
    /// kept in a container is loaded at other offsets than it was stored at.
    fn stores_through_any_field(&mut self, flag: Slot, distance: i64) -> Vec<Alias> {
        let mut aliases = Vec::new();
        for node in self.users_of(Source::Field(0)).unwrap_or_default() {
            let trace = self.trace(node);
            for (&at, writes) in trace.writes.iter().filter(|it| !trace.calls.contains_key(it.0)) {
                let sized = writes.iter().filter(|it| it.length == Some(flag.size.into()));
                let mut sources = sized.flat_map(|it| &it.address);
                if sources.any(|(&source, &own)| {
                    self.is_from_field(source, difference(Some(distance), own), 0)
                }) {
                    let distance = Some(0).filter(|_| writes.len() == 1);
                    aliases.push(Alias { node, at, flag, distance, is_hidden: true });
                }
            }
        }
        aliases
    }

    /// Whether `source` may be a pointer that was loaded from a field, and moved by `distance`.
    fn is_from_field(&mut self, source: Source, distance: Distance, depth: u8) -> bool {
        const DEEPEST: u8 = 3;
        let earlier = match source {
            Source::Field(_) => return distance == Some(0),
            _ if depth == DEEPEST || distance.is_none() => return false,
            Source::Argument(callee, number) => {
                let calls = self.calls_of(callee).into_iter();
                calls.map(|mut it| it.1.swap_remove(number.into())).collect()
            }
            Source::Result(user, at) => {
                let callee = self.trace(user).calls.get(&at).and_then(|it| it.callee);
                Vec::from_iter(callee.map(|it| self.trace(it).results.clone()))
            }
            _ => return false,
        };
        let mut sources = earlier.into_iter().flatten();
        sources
            .any(|(source, own)| self.is_from_field(source, difference(distance, own), depth + 1))
    }

    /// Gives how far the flag is past each pointer to its object that is kept in a field.
    fn spread(&mut self, search: &mut Search) -> Vec<i64> {
        let (flag, mut seen, mut kept) = (search.flag, <[Spots; 4]>::default(), Vec::new());
        while let Some(lead @ (source, distance, is_hidden, is_own)) = search.pending.pop() {
            if search.has_found() {
                break;
            } else if matches!(search.goal, Goal::Within(node) if source.function() != Some(node)) {
                search.set_aside.push(lead);
                continue;
            }
            let seen = &mut seen[usize::from(is_hidden) + 2 * usize::from(is_own)];
            let Some((_, distance)) = seen.insert((source, distance)) else { continue };
            if !is_within(flag, is_own) && distance.is_none()
                || !is_own && matches!(source, Source::Field(_))
            {
                continue;
            } else if self.fuel <= search.reserve || seen.len() > MOST_SOURCES {
                search.is_complete &= !is_own;
                continue;
            }
            kept.extend(distance.filter(|_| matches!(source, Source::Field(_))));
            let others = match source {
                Source::Variable(address) => {
                    search.is_complete &= distance != Some(0) || !self.is_in_given_table(address);
                    self.fields_at(address)
                }
                Source::Field(offset) if self.is_searchable => self.variables_at(offset),
                _ => Vec::new(),
            };
            search.pending.extend(others.into_iter().map(|it| (it, distance, true, is_own)));
            let users = self.users_of(source);
            search.is_complete &= users.is_some();
            for user in distinct(users.into_iter().flatten()) {
                let lead = (source, distance, is_hidden, is_own);
                self.follow_in(user, lead, search);
                // Code may make the address of a member from that of its variable.
                let (Source::Static(start), Some(last @ 1..)) = (source, distance) else {
                    continue;
                };
                let [first, last] = [1, last as u64 + NEAR as u64]
                    .map(|it| Source::Static(start.saturating_add(it)));
                for member in self.trace(user).sources(first, last) {
                    let Source::Static(address) = member else { continue };
                    let distance = difference(distance, Some((address - start) as i64));
                    let lead = (member, distance, is_hidden, is_own && distance >= Some(0));
                    self.follow_in(user, lead, search);
                }
            }
        }
        kept
    }

    /// Adds the writes that `user` makes through a pointer, and the copies that it makes of it.
    pub fn follow_in(
        &mut self,
        user: NodeId,
        (source, distance, is_hidden, is_own): Lead,
        search: &mut Search,
    ) {
        let Search { flag, ref mut pending, ref mut aliases, enters_closures, .. } = *search;
        let (trace, is_capture) = (self.trace(user), source != source.as_traced());
        let source = source.as_traced();
        let uses = trace.uses(source);
        self.spend(uses.len());
        for &(at, index, own) in &uses.writes {
            let writes = &trace.writes[&at];
            let from_first = difference(distance, own.or(writes[index].least));
            let is_past = from_first.is_some_and(|it| it <= -i64::from(flag.size));
            let runs_back = own.is_none()
                && from_first.is_none_or(|it| it > OBJECT_BYTES)
                && distance.is_some_and(|it| it < 0);
            let distance = difference(distance, own);
            let reaches = match (distance, writes[index].length) {
                _ if runs_back && writes[index].starts_before => true,
                _ if is_past && (own.is_some() || !is_own) => false,
                (Some(it), Some(length)) => it < 0 || (it as u64) < length,
                _ => is_within(flag, is_own),
            };
            let distance = distance.filter(|_| writes.len() == 1);
            aliases.extend(reaches.then_some(Alias { node: user, at, flag, distance, is_hidden }));
        }
        let lead = |copy, own, is_hidden| (copy, difference(distance, own), is_hidden, is_own);
        // The closure that fills a lazy variable is followed from its caller.
        let is_lazy =
            flag.base == Base::Zero && self.code.image.pointer_at(flag.offset as u64).is_some();
        let may_be_own = (is_own || flag.base != Base::Zero) && distance.is_some() && !is_lazy;
        let may_be_lent = !uses.captures.is_empty()
            || uses.escapes.iter().any(|it| trace.calls[&it.0].target.is_none());
        search.is_complete &= enters_closures || !(may_be_own && may_be_lent);
        let may_be_own = may_be_own && enters_closures;
        let mut distances = Vec::new();
        for &(slot, own) in uses.captures.iter().filter(|_| may_be_own) {
            for (copy, is_lost) in self.loads_of_capture(user, slot, 0) {
                // Unoptimised code keeps every argument in its frame, beside objects of any kind.
                if matches!(source, Source::Static(_) | Source::Frame(..))
                    || !matches!(copy, Source::Field(_))
                {
                    // A context shows a captured pointer into a frame only if it is to the flag itself.
                    let is_shown = flag.base == Base::Zero || difference(distance, own) == Some(0);
                    pending.push(lead(copy, own, is_hidden || is_lost || !is_shown));
                }
            }
            if (is_own || flag.base == Base::Stack) && !distances.contains(&own) {
                distances.push(own);
                aliases.extend(self.writes_of_closures(user, flag, difference(distance, own)));
            }
        }
        pending.extend(uses.holders.iter().map(|&(copy, own)| lead(copy, own, true)));
        // A capture goes to a function of its own closure, which `writes_of_closures` looks through.
        if may_be_own && !is_capture {
            let mut callees = self.callbacks(user, source, None);
            if is_own {
                callees.extend(self.methods(user, (source, distance), flag.size));
            }
            pending.extend(callees.into_iter().map(|it| lead(it.0, it.1, true)));
        }
        // An argument that is returned goes back only to the caller that gave it.
        if let Some(&own) = trace.results.get(&source)
            && !matches!(source, Source::Argument(..) | Source::Frame(..))
        {
            pending.extend(self.calls_of(user).into_iter().map(|it| lead(it.0, own, true)));
        }
        for &(at, copy, own) in &uses.passed {
            let Source::Argument(callee, _) = copy else { continue };
            let is_near = difference(distance, own).is_some_and(|it| (0..NEAR_BYTES).contains(&it));
            let is_shown = flag.base != Base::Zero || is_near && !is_capture;
            let given = lead(copy, own, is_hidden || !is_shown);
            pending.push(given);
            search.loans.extend((!given.2).then_some((at, given)));
            for (result, moved) in self.trace(callee).returned(copy, user, at) {
                pending.push(lead(result, sum(own, moved), is_hidden));
            }
        }
    }

    /// The functions that may get a pointer from `source`, unless they are too many.
    pub fn users_of(&self, source: Source) -> Option<Vec<NodeId>> {
        let nodes = &self.survey.nodes;
        Some(match source {
            _ if source.function().is_some() => Vec::from_iter(source.function()),
            Source::Variable(address) | Source::Static(address) => {
                let near = self.survey.touches_in(address.saturating_sub(56)..address + 1);
                let touches = near.filter(|it| it.address + u64::from(it.size.max(1)) > address);
                touches.map(|it| it.node).collect()
            }
            _ if !self.is_searchable => return None,
            _ => (0..nodes.len()).filter(|&id| nodes[id].instructions > 0).collect(),
        })
    }
}
