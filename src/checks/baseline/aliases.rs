//! Which instructions may write a flag through a pointer whose value is not known there.

use super::contexts::{NEAR_BYTES, OBJECT_BYTES};
use super::owners::{MOST_SOURCES, Owners, Spots};
use super::pointers::{Distance, Source, difference};
use super::runtimes::is_flag_of_atomics;
use super::state::Slot;
use super::survey::{NodeId, Survey};
use super::value::Base;
use crate::image::Image;

/// A pointer in a field is looked for in all code, if there are no more instructions than these.
const MOST_SEARCHED: usize = 30_000;
/// A pointer this close before a nameless flag is taken to be to its object.
const NEAR: i64 = 64;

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
type Lead = (Source, Distance, bool, bool);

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
        let (near, far): (Vec<_>, Vec<_>) =
            leads.into_iter().partition(|it| is_named || it.1.is_some_and(|it| it < NEAR));
        let (exact, near): (Vec<_>, Vec<_>) =
            near.into_iter().partition(|it| is_named || it.1 <= Some(0));
        let [exact, near, far] = [exact, near, far].map(|it| self.follow(flag, it));
        let escape = match (exact.1, near.1) {
            (true, true) => Escape::None,
            (true, false) if self.fuel > 0 => Escape::OfNeighbour,
            _ => Escape::Own,
        };
        ([exact.0, near.0, far.0].concat(), escape)
    }

    /// Whether a flag in the frame of `node` may be written through a pointer that is kept elsewhere.
    pub fn has_alias_in_frame(&mut self, node: NodeId, flag: Slot) -> bool {
        if let Some(&known) = self.aliased.get(&(node, flag)) {
            return known;
        }
        let trace = self.trace(node);
        let given = trace.calls.values().flat_map(|it| &it.arguments);
        let kept = trace.kept.values().flatten().map(|it| &it.1);
        let objects = given
            .chain(kept)
            .chain([&trace.captured])
            .flat_map(|it| it.keys())
            .filter_map(|&source| {
                let Source::Frame(_, start) = source else { return None };
                Some((
                    source,
                    flag.offset.checked_sub(start).filter(|it| (0..OBJECT_BYTES).contains(it))?,
                ))
            });
        let objects = Vec::from_iter(objects);
        let nearest = objects.iter().map(|it| it.1).min();
        let lead = |(source, distance)| (source, Some(distance), false, Some(distance) == nearest);
        let (aliases, is_all) = self.follow(flag, objects.into_iter().map(lead).collect());
        let answer = self.fuel == 0 || !is_all || aliases.iter().any(|it| it.is_hidden);
        self.aliased.insert((node, flag), answer);
        answer
    }

    /// Whether a call of `node` is traced to write a `flag` behind one of its arguments.
    pub fn may_write(&mut self, node: NodeId, flag: Slot) -> bool {
        let Base::Argument(number) = flag.base else { return true };
        let pointer = Source::Argument(node, number);
        if let Some(&known) = self.aliased.get(&(node, flag)) {
            return known;
        }
        let (aliases, is_all) = self.follow(flag, vec![(pointer, Some(flag.offset), false, false)]);
        let answer = self.fuel == 0 || !is_all || !aliases.is_empty();
        self.aliased.insert((node, flag), answer);
        answer
    }

    /// Also says whether those are all.
    fn follow(&mut self, flag: Slot, mut pending: Vec<Lead>) -> (Vec<Alias>, bool) {
        let (mut seen, mut aliases, mut is_all) = (<[Spots; 4]>::default(), Vec::new(), true);
        while let Some((source, distance, is_hidden, is_own)) = pending.pop() {
            let seen = &mut seen[usize::from(is_hidden) + 2 * usize::from(is_own)];
            let Some((_, distance)) = seen.insert((source, distance)) else { continue };
            if !is_own && (distance.is_none() || matches!(source, Source::Field(_))) {
                continue;
            } else if self.fuel == 0 || seen.len() > MOST_SOURCES {
                is_all &= !is_own;
                continue;
            }
            if let Source::Variable(address) = source {
                let fields = self.fields_at(address).into_iter();
                pending.extend(fields.map(|it| (it, distance, true, is_own)));
            }
            let users = self.users_of(source);
            is_all &= users.is_some();
            for user in users.into_iter().flatten() {
                let trace = self.trace(user);
                for (&at, writes) in &trace.writes {
                    for write in writes {
                        let Some(&own) = write.address.get(&source) else { continue };
                        let distance = difference(distance, own);
                        let reaches = match (distance, write.length) {
                            (Some(it), _) if it <= -i64::from(flag.size) => false,
                            (Some(it), Some(length)) => it < 0 || (it as u64) < length,
                            _ => is_own,
                        };
                        let distance = distance.filter(|_| writes.len() == 1);
                        aliases.extend(reaches.then_some(Alias {
                            node: user,
                            at,
                            flag,
                            distance,
                            is_hidden,
                        }));
                    }
                }
                if let Some(&own) = trace.captured.get(&source)
                    && (is_own || flag.base == Base::Stack)
                {
                    aliases.extend(self.writes_of_closures(user, flag, difference(distance, own)));
                }
                let lead =
                    |copy, own, is_hidden| (copy, difference(distance, own), is_hidden, is_own);
                pending.extend(trace.holders(source).map(|(copy, own)| lead(copy, own, true)));
                pending.extend(trace.passed_on(source).map(|(copy, own)| {
                    let is_shown = flag.base == Base::Stack
                        || own.is_some()
                            && difference(distance, own)
                                .is_some_and(|it| (0..NEAR_BYTES).contains(&it));
                    lead(copy, own, is_hidden || !is_shown)
                }));
                // An argument that is returned goes back only to the caller that gave it.
                if let Some(&own) = trace.results.get(&source)
                    && !matches!(source, Source::Argument(..) | Source::Frame(..))
                {
                    pending.extend(self.calls_of(user).into_iter().map(|it| lead(it.0, own, true)));
                }
                for (&at, call) in &trace.calls {
                    for (given, number) in call.arguments.iter().zip(0..) {
                        if let (Some(&own), Some(callee)) = (given.get(&source), call.callee)
                            && let Some(&moved) =
                                self.trace(callee).results.get(&Source::Argument(callee, number))
                        {
                            let own = super::pointers::sum(own, moved);
                            pending.push(lead(Source::Result(user, at), own, is_hidden));
                        }
                    }
                }
            }
        }
        (aliases, is_all)
    }

    /// The fields that the variable at `address` is read as, through the address of its object.
    fn fields_at(&self, address: u64) -> Vec<Source> {
        let start = address - self.code.image.symbol_containing(address).map_or(0, |it| it.1);
        let is_taken = self.survey.touches_in(start..address + 1).any(|it| it.size == 0)
            || self.survey.variable_pointers.iter().any(|it| (start..=address).contains(&it.1));
        let offsets = [0, address - start, start, address].into_iter().filter(|_| is_taken);
        offsets.filter_map(|it| Some(Source::Field(it.try_into().ok()?))).collect()
    }

    /// The functions that may get a pointer from `source`, unless they are too many.
    fn users_of(&self, source: Source) -> Option<Vec<NodeId>> {
        let nodes = &self.survey.nodes;
        Some(match source {
            Source::Argument(user, _) | Source::Frame(user, _) | Source::Result(user, _) => {
                vec![user]
            }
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
