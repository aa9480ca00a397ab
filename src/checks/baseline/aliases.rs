//! Which instructions may write a flag through a pointer whose value is not known there.

use super::contexts::{NEAR_BYTES, OBJECT_BYTES};
use super::owners::{MOST_SOURCES, Owners, Spots};
use super::pointers::{Distance, Source, difference, sum};
use super::runtimes::is_flag_of_atomics;
use super::state::Slot;
use super::survey::{NodeId, Survey};
use super::value::Base;
use crate::base::order::distinct;
use crate::image::Image;

/// A pointer in a field is looked for in all code, if there are no more instructions than these.
const MOST_SEARCHED: usize = 30_000;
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

/// Whether a pointer to a variable goes where it cannot be followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Escape {
    None,
    /// Only one to the nameless bytes before it, which may be another variable.
    OfNeighbour,
    Own,
}

/// A pointer, how far past it the flag is, whether it is hidden, and whether they share an object.
pub(super) type Lead = (Source, Distance, bool, bool);

/// Whether a write at a place that varies may reach `flag`. Nothing tells where an object behind an
/// argument ends.
fn is_within(flag: Slot, is_own: bool) -> bool {
    is_own || matches!(flag.base, Base::Argument(_)) && flag.offset >= 0
}

/// Whether a write of unknown length from `start` is taken to reach the variable at `byte`.
pub(super) fn share_object(image: &Image<'_>, survey: &Survey, start: u64, byte: u64) -> bool {
    /// How far a nameless object is taken to reach, unless another's address is taken sooner.
    const REACH: u64 = 4096;
    match image.symbol_containing(byte) {
        // A word that points to itself is a handle, as the first of every file's data is.
        None if is_flag_of_atomics(survey, byte) || image.pointer_at(start) == Some(start) => {
            start >= byte
        }
        Some((_, offset)) => start >= byte - offset,
        None => {
            byte.saturating_sub(start) < REACH
                && survey.touches_in(start + 1..byte + 1).all(|it| it.size != 0)
        }
    }
}

impl Owners<'_> {
    pub fn aliases_of_variable(&mut self, flag: Slot) -> (Vec<Alias>, Escape) {
        let (image, survey, start) = (self.code.image, self.survey, flag.offset as u64);
        let end = flag.end() as u64;
        let first = match image.symbol_containing(start) {
            Some((_, offset)) => start - offset,
            None if is_flag_of_atomics(survey, start) => start,
            None => {
                let before =
                    &survey.touches[..survey.touches.partition_point(|it| it.address < end)];
                let nearest = before.iter().rfind(|it| it.size == 0).map_or(start, |it| it.address);
                nearest.min(start.saturating_sub(NEAR_BYTES as u64))
            }
        };
        let lead = |source, to: u64, is_hidden| {
            let distance = Some(start.wrapping_sub(to) as i64);
            (source, distance, is_hidden, share_object(image, survey, to, start))
        };
        let taken = survey.touches_in(first..end).filter(|it| it.size == 0);
        let mut leads =
            Vec::from_iter(taken.map(|it| lead(Source::Static(it.address), it.address, false)));
        let held = survey.variable_pointers.iter().filter(|it| (first..end).contains(&it.1));
        leads.extend(held.map(|&(from, to)| lead(Source::Variable(from), to, true)));
        // What points far before a nameless flag may be a neighbour, so only a write that is seen counts.
        let is_named = image.symbol_containing(start).is_some();
        let (near, mut far): (Vec<_>, Vec<_>) =
            leads.into_iter().partition(|it| is_named || it.1.is_some_and(|it| it < NEAR));
        let (mut exact, near): (Vec<_>, Vec<_>) =
            near.into_iter().partition(|it| is_named || it.1 <= Some(0));
        // The same goes for what points past it, as to the end of its array.
        for touch in
            survey.touches_in(end..end.saturating_add(NEAR as u64)).filter(|it| it.size == 0)
        {
            let distance = Some(start.wrapping_sub(touch.address) as i64);
            far.push((Source::Static(touch.address), distance, false, false));
        }
        let mut anchored = Vec::new();
        for (user, member) in self.anchored_users(flag) {
            let member = lead(Source::Static(member), member, false);
            self.follow_in(user, flag, member, &mut exact, &mut anchored);
        }
        let [exact, near, far] = [exact, near, far].map(|it| self.follow(flag, it));
        let escape = match (exact.1, near.1) {
            (true, true) => Escape::None,
            (true, false) if self.fuel > 0 => Escape::OfNeighbour,
            _ => Escape::Own,
        };
        ([anchored, exact.0, near.0, far.0].concat(), escape)
    }

    /// The functions that make an address in the variable of `flag` from an anchor before it, each
    /// with that address. The survey misses it once the anchor has been copied or stepped.
    fn anchored_users(&mut self, flag: Slot) -> Vec<(NodeId, u64)> {
        /// How far compilers reach from an anchor.
        const REACH: u64 = 4096;
        let (survey, start) = (self.survey, flag.offset as u64);
        if !self.code.target.builds_addresses_by_page || is_flag_of_atomics(survey, start) {
            return Vec::new();
        }
        let first = self.code.image.symbol_start(start).unwrap_or(start);
        let anchors =
            survey.touches_in(first.saturating_sub(REACH)..first).filter(|it| it.size == 0);
        let mut found = Vec::new();
        for user in distinct(anchors.map(|it| it.node)) {
            let [first, last] = [first, flag.end() as u64 - 1].map(Source::Static);
            for source in self.trace(user).sources(first, last) {
                let Source::Static(member) = source else { continue };
                found.push((user, member));
            }
        }
        found
    }

    /// Whether a flag in the frame of `node` may be written through a pointer that is kept elsewhere.
    pub fn has_alias_in_frame(&mut self, node: NodeId, flag: Slot) -> bool {
        let key = (Source::Frame(node, 0), flag);
        if let Some(&known) = self.aliased.get(&key) {
            return known;
        }
        let mut objects = Vec::new();
        // No object reaches past the return address.
        for start in
            self.trace(node).objects(node).into_iter().filter(|&it| (it < 0) == (flag.offset < 0))
        {
            let distance =
                flag.offset.checked_sub(start).filter(|it| (0..OBJECT_BYTES).contains(it));
            objects.extend(distance.map(|it| (Source::Frame(node, start), it)));
        }
        let nearest = objects.iter().map(|it| it.1).min();
        let lead = |(source, distance)| (source, Some(distance), false, Some(distance) == nearest);
        let (aliases, is_all) = self.follow(flag, objects.into_iter().map(lead).collect());
        let answer = self.fuel == 0 || !is_all || aliases.iter().any(|it| it.is_hidden);
        self.aliased.insert(key, answer);
        answer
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
        if let Some(&known) = self.aliased.get(&(pointer, flag)) {
            return known;
        }
        let (aliases, is_all) = self.follow(flag, vec![(pointer, Some(flag.offset), false, false)]);
        let answer = self.fuel == 0 || !is_all || !aliases.is_empty();
        self.aliased.insert((pointer, flag), answer);
        answer
    }

    /// Also says whether those are all.
    pub fn follow(&mut self, flag: Slot, pending: Vec<Lead>) -> (Vec<Alias>, bool) {
        let mut kept = Vec::new();
        let (mut aliases, is_all) = self.spread(flag, pending, &mut kept);
        if is_all && flag.base != Base::Other {
            for distance in distinct(kept) {
                aliases.extend(self.stores_through_any_field(flag, distance));
            }
        }
        (aliases, is_all)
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

    /// Adds to `kept` how far past each pointer to its object that is kept in a field the flag is.
    fn spread(
        &mut self,
        flag: Slot,
        mut pending: Vec<Lead>,
        kept: &mut Vec<i64>,
    ) -> (Vec<Alias>, bool) {
        let (mut seen, mut aliases, mut is_all) = (<[Spots; 4]>::default(), Vec::new(), true);
        while let Some((source, distance, is_hidden, is_own)) = pending.pop() {
            let seen = &mut seen[usize::from(is_hidden) + 2 * usize::from(is_own)];
            let Some((_, distance)) = seen.insert((source, distance)) else { continue };
            if !is_within(flag, is_own) && distance.is_none()
                || !is_own && matches!(source, Source::Field(_))
            {
                continue;
            } else if self.fuel == 0 || seen.len() > MOST_SOURCES {
                is_all &= !is_own;
                continue;
            }
            kept.extend(distance.filter(|_| matches!(source, Source::Field(_))));
            if let Source::Variable(address) = source {
                let fields = self.fields_at(address).into_iter();
                pending.extend(fields.map(|it| (it, distance, true, is_own)));
            }
            let users = self.users_of(source);
            is_all &= users.is_some();
            for user in distinct(users.into_iter().flatten()) {
                let lead = (source, distance, is_hidden, is_own);
                self.follow_in(user, flag, lead, &mut pending, &mut aliases);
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
                    self.follow_in(user, flag, lead, &mut pending, &mut aliases);
                }
            }
        }
        (aliases, is_all)
    }

    /// Adds the writes that `user` makes through a pointer, and the copies that it makes of it.
    fn follow_in(
        &mut self,
        user: NodeId,
        flag: Slot,
        (source, distance, is_hidden, is_own): Lead,
        pending: &mut Vec<Lead>,
        aliases: &mut Vec<Alias>,
    ) {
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
        let may_be_own = (is_own || flag.base != Base::Zero) && distance.is_some();
        let mut distances = Vec::new();
        for &(slot, own) in uses.captures.iter().filter(|_| may_be_own && !is_lazy) {
            for (copy, is_lost) in self.loads_of_capture(user, slot, 0) {
                // Unoptimised code keeps every argument in its frame, beside objects of any kind.
                if matches!(source, Source::Static(_) | Source::Frame(..))
                    || !matches!(copy, Source::Field(_))
                {
                    pending.push(lead(copy, own, is_hidden || is_lost));
                }
            }
            if (is_own || flag.base == Base::Stack) && !distances.contains(&own) {
                distances.push(own);
                aliases.extend(self.writes_of_closures(user, flag, difference(distance, own)));
            }
        }
        pending.extend(uses.holders.iter().map(|&(copy, own)| lead(copy, own, true)));
        // A capture goes to a function of its own closure, which `writes_of_closures` looks through.
        if may_be_own && !is_lazy && !is_capture {
            pending.extend(
                self.callbacks(user, source, None).into_iter().map(|it| lead(it.0, it.1, true)),
            );
        }
        // An argument that is returned goes back only to the caller that gave it.
        if let Some(&own) = trace.results.get(&source)
            && !matches!(source, Source::Argument(..) | Source::Frame(..))
        {
            pending.extend(self.calls_of(user).into_iter().map(|it| lead(it.0, own, true)));
        }
        for &(at, copy, own) in &uses.passed {
            let Source::Argument(callee, _) = copy else { continue };
            let is_shown = flag.base == Base::Stack
                || difference(distance, own).is_some_and(|it| (0..NEAR_BYTES).contains(&it));
            pending.push(lead(copy, own, is_hidden || !is_shown));
            if let Some(&moved) = self.trace(callee).results.get(&copy) {
                pending.push(lead(Source::Result(user, at), sum(own, moved), is_hidden));
            }
        }
    }

    /// The fields that the variable at `address` is read as, through the address of its object.
    fn fields_at(&self, address: u64) -> Vec<Source> {
        let start = self.code.image.symbol_start(address).unwrap_or(address);
        let is_taken = self.survey.touches_in(start..address + 1).any(|it| it.size == 0)
            || self.survey.variable_pointers.iter().any(|it| (start..=address).contains(&it.1));
        let offsets = [0, address - start, start, address].into_iter().filter(|_| is_taken);
        offsets.filter_map(|it| Some(Source::Field(it.try_into().ok()?))).collect()
    }

    /// The functions that may get a pointer from `source`, unless they are too many.
    pub fn users_of(&self, source: Source) -> Option<Vec<NodeId>> {
        let nodes = &self.survey.nodes;
        Some(match source {
            Source::Argument(user, _)
            | Source::Frame(user, _)
            | Source::Result(user, _)
            | Source::Capture(user, _) => vec![user],
            Source::Variable(address) | Source::Static(address) => {
                let near = self.survey.touches_in(address.saturating_sub(56)..address + 1);
                let touches = near.filter(|it| it.address + u64::from(it.size.max(1)) > address);
                touches.map(|it| it.node).collect()
            }
            _ if nodes.iter().map(|it| it.instructions).sum::<usize>() > MOST_SEARCHED => {
                return None;
            }
            _ => (0..nodes.len()).filter(|&id| nodes[id].instructions > 0).collect(),
        })
    }
}
