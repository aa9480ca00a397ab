//! Which pointers may be to the object of a variable, above all where no symbol says how far that reaches.

use super::aliases::{Alias, Loan, NEAR, Search};
use super::contexts::NEAR_BYTES;
use super::owners::Owners;
use super::pointers::Source;
use super::runtimes::is_flag_of_atomics;
use super::state::Slot;
use super::survey::{NodeId, Survey};
use crate::base::order::distinct;
use crate::image::Image;

/// What may write a variable without naming it.
pub(super) struct Writers {
    pub aliases: Vec<Alias>,
    /// The aliases that are not hidden rest on the contexts of these calls.
    pub loans: Vec<Loan>,
    pub escape: Escape,
}

/// Whether a pointer to a variable goes where it cannot be followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Escape {
    None,
    /// Only one to the nameless bytes before it, which may be another variable.
    OfNeighbour,
    Own,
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
    pub fn writers_of_variable(&mut self, flag: Slot, is_word: bool) -> Writers {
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
        let (exact, near): (Vec<_>, Vec<_>) =
            near.into_iter().partition(|it| is_named || it.1 <= Some(0));
        // The same goes for what points past it, as to the end of its array.
        for touch in
            survey.touches_in(end..end.saturating_add(NEAR as u64)).filter(|it| it.size == 0)
        {
            let distance = Some(start.wrapping_sub(touch.address) as i64);
            far.push((Source::Static(touch.address), distance, false, false));
        }
        let mut exact = Search::new(flag, exact);
        for (user, member) in self.anchored_users(flag) {
            self.follow_in(user, lead(Source::Static(member), member, false), &mut exact);
        }
        let (adjoining, apart): (Vec<_>, Vec<_>) = near.into_iter().partition(|it| it.3);
        // In a large file a closure's pointers seem to go everywhere. A neighbour's may as well be
        // lost there as in a field, if that leaves the flag to an assumption.
        let enters_closures = !is_word || self.is_searchable;
        let [adjoining, apart, far] =
            [adjoining, apart, far].map(|it| Search { enters_closures, ..Search::new(flag, it) });
        // One variable, which may be no flag at all, must not take all the fuel of the others.
        let reserve = self.fuel / 3 * 2;
        let [exact, adjoining, apart, far] =
            [exact, adjoining, apart, far].map(|it| self.complete(Search { reserve, ..it }));
        let escape = match (exact.is_complete, adjoining.is_complete && apart.is_complete) {
            _ if self.fuel <= reserve => Escape::Own,
            (true, true) => Escape::None,
            (true, false) => Escape::OfNeighbour,
            _ => Escape::Own,
        };
        let mut distant = [apart.aliases, far.aliases].concat();
        // Against that assumption, what lies beyond another variable must write all of the word.
        if is_word && escape == Escape::OfNeighbour {
            distant.retain(|alias| {
                let writes = &self.trace(alias.node).writes[&alias.at];
                writes.iter().any(|it| it.length.is_none_or(|it| it >= flag.size.into()))
            });
        }
        let loans = distinct([exact.loans, adjoining.loans, apart.loans, far.loans].concat());
        Writers { aliases: [exact.aliases, adjoining.aliases, distant].concat(), loans, escape }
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

    /// Where the object starts that has the variable at `address`. A nameless one that no code reads
    /// by itself is in the table before it.
    fn object_of(&self, address: u64) -> u64 {
        let (code, survey) = (self.code, self.survey);
        let is_read = survey.touches_in(address..address + 1).any(|it| it.size != 0);
        let table = || survey.node_at(code, address, false).filter(|_| !is_read);
        let start = code.image.symbol_start(address);
        start.or_else(|| Some(survey.nodes[table()?].address)).unwrap_or(address)
    }

    /// The fields that the variable at `address` is read as, through the address of its object or of
    /// a record in that.
    pub fn fields_at(&self, address: u64) -> Vec<Source> {
        let (survey, start) = (self.survey, self.object_of(address));
        let piece = survey.node_at(self.code, start, false);
        let is_taken = survey.touches_in(start..address + 1).any(|it| it.size == 0)
            || survey.variable_pointers.iter().any(|it| (start..=address).contains(&it.1))
            || !self.code.image.is_variable(address)
                && piece.is_some_and(|it| !survey.referrers[it].is_empty());
        let in_record = (0..(address - start).min(NEAR as u64)).step_by(8);
        let offsets = in_record.chain([0, address - start, start, address]).filter(|_| is_taken);
        offsets.filter_map(|it| Some(Source::Field(it.try_into().ok()?))).collect()
    }

    /// The other way about: the variables that a store to a field at `offset` may set.
    pub fn variables_at(&self, offset: i32) -> Vec<Source> {
        let taken = self.survey.touches.iter().filter(|it| it.size == 0);
        let places = distinct(taken.map(|it| it.address.wrapping_add_signed(offset.into())));
        let is_read =
            |&at: &u64| self.survey.touches_in(at..at.saturating_add(1)).any(|it| it.size == 8);
        places.into_iter().filter(is_read).map(Source::Variable).collect()
    }

    /// Whether another file is given the table that has the pointer at `address`, as `getopt_long` is.
    pub fn is_in_given_table(&mut self, address: u64) -> bool {
        let (image, survey) = (self.code.image, self.survey);
        let mut users = Vec::new();
        let mut pending = Vec::from_iter(survey.node_at(self.code, address, false));
        // On aarch64 it is reached by way of the pieces since its anchor.
        while let Some(piece) = pending.pop() {
            for user in survey.referrers[piece].iter().map(|it| it.0 as NodeId) {
                if !survey.nodes[user].is_data {
                    users.push(user);
                } else if user + 1 == piece {
                    pending.push(user);
                }
            }
        }
        let [first, last] = [self.object_of(address), address].map(Source::Static);
        users.into_iter().any(|user| {
            let trace = self.trace(user);
            let escapes =
                trace.sources(first, last).into_iter().flat_map(|it| &trace.uses(it).escapes);
            escapes
                .into_iter()
                .any(|it| trace.calls[&it.0].target.is_some_and(|it| image.is_import(it)))
        })
    }
}
