//! Where the outcome is at one point of one path.

use super::buffer::Buffer;
use super::decay::Decay;
use super::holder::{Cause, Doubt, Holder};
use crate::analysis::values::{Escaped, Facts, Span, Value};
use crate::checks::prove::case::Case;
use crate::flow::NodeId;
use crate::machine::ir::{Dest, Place, Reg, mask};

#[derive(Clone, Debug)]
pub(super) struct InRegister {
    pub reg: Reg,
    pub holder: Holder,
    /// Whether an instruction has used it. One that none has used was put there for a callee.
    pub is_used: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    /// By register.
    pub registers: Vec<InRegister>,
    /// By span. A sure holder's span is at most a word.
    pub memory: Vec<(Span, Holder)>,
    pub buffer: Option<Buffer>,
    pub flags_depend: bool,
    /// Whether the second result register got its holder by a move, which no barrier would need.
    pub second_is_moved: bool,
    /// Whether that register was set to zero for the caller, as the flag of an empty `optional` is.
    pub second_is_cleared: bool,
    /// Whether anything but a move has been done with the outcome.
    pub is_worked_on: bool,
    /// Whether the followed call is still the latest measured one.
    pub is_latest: bool,
    /// Whether the function cannot return after the followed call.
    pub is_endless: bool,
    /// Why a loss on this path would not be certain.
    pub doubt: Option<Doubt>,
    pub facts: Facts,
    pub decay: Decay,
    /// How many elements of an array a later loop has loaded. It keeps that loop's trips apart.
    pub walked: u8,
    /// The last node that destroyed a sure holder.
    pub last_loss: Option<NodeId>,
}

/// All of a state but its samples and its facts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    registers: Vec<(Reg, Certainty, bool)>,
    memory: Vec<(Span, Certainty)>,
    buffer: Option<(Value, Vec<Span>, bool)>,
    flags_depend: bool,
    second_is_moved: bool,
    second_is_cleared: bool,
    is_worked_on: bool,
    is_latest: bool,
    is_endless: bool,
    is_doubtful: bool,
    shrinking_trips: u8,
    walked: u8,
}

type Certainty = (std::mem::Discriminant<Holder>, u64);

fn certainty(holder: &Holder) -> Certainty {
    (std::mem::discriminant(holder), holder.doubt().map_or(0, |_| holder.bits()))
}

impl State {
    pub fn shape(&self) -> Shape {
        Shape {
            registers: self
                .registers
                .iter()
                .map(|r| (r.reg, certainty(&r.holder), r.is_used))
                .collect(),
            memory: self.memory.iter().map(|(span, holder)| (*span, certainty(holder))).collect(),
            buffer: self.buffer.as_ref().map(Buffer::shape),
            flags_depend: self.flags_depend,
            second_is_moved: self.second_is_moved,
            second_is_cleared: self.second_is_cleared,
            is_worked_on: self.is_worked_on,
            is_latest: self.is_latest,
            is_endless: self.is_endless,
            is_doubtful: self.doubt.is_some(),
            shrinking_trips: self.decay.trips,
            walked: self.walked,
        }
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.registers.iter().map(|r| &r.holder).chain(self.memory.iter().map(|(_, holder)| holder))
    }

    pub fn suspect(&mut self, node: NodeId, cause: Cause) {
        self.doubt.get_or_insert(Doubt { node, cause });
    }

    pub fn register(&self, reg: Reg) -> Option<&InRegister> {
        self.registers.iter().find(|held| held.reg == reg)
    }

    pub fn peek(&self, place: Place) -> Option<Holder> {
        self.register(place.reg)?.holder.bytes(place.offset, place.size)
    }

    pub fn mark_used(&mut self, reg: Reg) {
        self.registers
            .iter_mut()
            .filter(|held| held.reg == reg)
            .for_each(|held| held.is_used = true);
    }

    pub fn set(&mut self, reg: Reg, holder: Option<Holder>, node: NodeId) {
        let at = self.registers.binary_search_by_key(&reg, |held| held.reg);
        let held = holder.map(|holder| InRegister { reg, holder, is_used: false });
        match (at, held) {
            (Ok(at), Some(held)) => self.registers[at] = held,
            (Err(at), Some(held)) => self.registers.insert(at, held),
            (Ok(at), None) => {
                let was_sure = self.registers.remove(at).holder.doubt().is_none();
                if was_sure && !reg.is_temp() {
                    self.last_loss = Some(node);
                }
            }
            (Err(_), None) => {}
        }
    }

    pub fn write(&mut self, to: Dest, holder: Option<Holder>, node: NodeId) {
        let Place { reg, offset, size } = to.place;
        let written = mask(size) << (offset * 8);
        let new = holder.and_then(|h| {
            if size == 8 { Some(h) } else { h.rearranged(|x| x << (offset * 8) & written) }
        });
        let old = self.register(reg).filter(|_| !to.clears_rest && size < 8);
        let kept = old.and_then(|old| old.holder.rearranged(|word| word & !written));
        self.set(reg, Holder::beside(kept, new), node);
    }

    /// What a load of at most a word gets from the holders in memory.
    pub fn load(&self, case: &Case<'_>, span: &Span, node: NodeId) -> Option<Holder> {
        let escaped = case.values.traces[node].escaped;
        let overlapping =
            self.memory.iter().filter(|(held, _)| may_overlap(case, span, held, escaped));
        overlapping.fold(None, |loaded, (held, holder)| {
            let part = match held.shift_to(span) {
                Some(shift) => holder.rearranged(|word| shift(word) & mask(span.size as u8)),
                None => Some(holder.doubted(node, Cause::MayAlias)),
            };
            Holder::beside(loaded, part)
        })
    }

    /// Whether anything in `span` may hold the outcome.
    pub fn may_hold(&self, case: &Case<'_>, span: &Span, node: NodeId) -> bool {
        let escaped = case.values.traces[node].escaped;
        let held =
            self.memory.iter().map(|(held, _)| held).chain(self.buffer.as_ref().map(Buffer::span));
        held.into_iter().any(|held| may_overlap(case, span, held, escaped))
    }

    /// A write to the first `sure` bytes of `span`, and perhaps to any of the rest.
    pub fn overwrite(&mut self, case: &Case<'_>, span: &Span, sure: u64, node: NodeId) {
        let escaped = case.values.traces[node].escaped;
        let last_loss = &mut self.last_loss;
        self.memory.retain_mut(|(held, holder)| {
            let left = match span.shift_to(held) {
                _ if !may_overlap(case, span, held, escaped) => return true,
                _ if Span { size: sure, ..*span }.covers(held) => None,
                Some(shift) if sure == span.size => {
                    holder.rearranged(|word| word & !shift(mask(span.size as u8)))
                }
                _ => Some(holder.doubted(node, Cause::MayAlias)),
            };
            if left.is_none() && holder.doubt().is_none() {
                *last_loss = Some(node);
            }
            left.map(|left| *holder = left).is_some()
        });
    }

    pub fn put(&mut self, span: Span, holder: Holder) {
        match self.memory.binary_search_by_key(&span, |(held, _)| *held) {
            Ok(at) => self.memory[at].1 = holder,
            Err(at) => self.memory.insert(at, (span, holder)),
        }
    }

    /// On coming round a loop that does the work.
    pub fn watch_decay(&mut self, latch: NodeId, header: NodeId) {
        let mut decay = std::mem::take(&mut self.decay);
        if decay.has_faded(header, self.holders()) {
            let registers = self.registers.iter_mut().map(|held| &mut held.holder);
            for holder in registers.chain(self.memory.iter_mut().map(|(_, holder)| holder)) {
                *holder = holder.doubted(latch, Cause::ManyTrips);
            }
        }
        self.decay = decay;
    }

    /// After a back edge to `header`, an address computed in the loop names another place.
    pub fn go_round(&mut self, case: &Case<'_>, latch: NodeId, header: NodeId) {
        let is_stale = |span: &Span| case.terms.properties(span.at.base).is_renamed_at(header);
        let stale: Vec<_> = self.memory.extract_if(.., |(span, _)| is_stale(span)).collect();
        for (span, holder) in stale {
            self.put(span.somewhere(), holder.doubted(latch, Cause::MayAlias));
        }
        if let Some(buffer) = &mut self.buffer {
            buffer.go_round(is_stale, latch);
        }
    }
}

pub(super) fn may_overlap(case: &Case<'_>, a: &Span, b: &Span, escaped: Escaped) -> bool {
    case.values.layout.may_overlap(case.terms, a, b, escaped)
}
