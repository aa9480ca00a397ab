//! The bytes that the followed call wrote, from the call until the next one.

use super::holder::{Cause, Holder};
use super::samples::Samples;
use super::state::may_overlap;
use crate::analysis::values::{Facts, Span, Term, Terms, Value, WrittenBuffer};
use crate::checks::prove::assumption;
use crate::checks::prove::case::Case;
use crate::flow::NodeId;
use crate::flow::known::Returns;
use crate::machine::ir::{BinaryOp, mask};

/// How far from a buffer's start or end a constant offset is taken to be within a run-time size.
const NEAR: u64 = 4096;

#[derive(Clone, Debug)]
pub(super) struct Buffer {
    site: NodeId,
    pub written: WrittenBuffer,
    /// What has been stored over it since.
    overwritten: Vec<Span>,
    /// What may have changed it all.
    disturbed: Option<(NodeId, Cause)>,
}

enum Placement {
    /// At this offset, with so many of the bytes within it.
    Inside(Value, u8),
    Outside,
    Unsure,
}

impl Buffer {
    pub fn new(site: NodeId, written: WrittenBuffer) -> Buffer {
        Buffer { site, written, overwritten: Vec::new(), disturbed: None }
    }

    pub fn span(&self) -> &Span {
        &self.written.span
    }

    /// Its span, and what a load that starts there can take in beyond where it seems to end.
    pub fn reach(&self) -> Span {
        let size =
            (self.span().size + if self.written.is_fixed { 0 } else { 8 }).min(Span::UNBOUNDED);
        Span { size, ..*self.span() }
    }

    pub fn shape(&self) -> (Value, Vec<Span>, bool) {
        (self.written.address, self.overwritten.clone(), self.disturbed.is_some())
    }

    pub fn disturb(&mut self, node: NodeId, cause: Cause) {
        self.disturbed.get_or_insert((node, cause));
        self.overwritten.clear();
    }

    pub fn go_round(&mut self, is_stale: impl Fn(&Span) -> bool, latch: NodeId) {
        if is_stale(self.span()) || self.overwritten.iter().any(is_stale) {
            self.disturb(latch, Cause::MayAlias);
        }
    }

    /// Notes a write of all of `span` if `is_certain`, and otherwise of any of it.
    pub fn overwrite(&mut self, case: &Case<'_>, span: &Span, is_certain: bool, node: NodeId) {
        const MOST_REMEMBERED: usize = 16;
        let escaped = case.values.traces[node].escaped;
        if self.disturbed.is_some() || !may_overlap(case, span, &self.reach(), escaped) {
            return;
        }
        let address = case.terms.plus(span.at.base, span.at.offset);
        if span.size <= 8
            && matches!(self.place(case, address, span.size as u8, node), Placement::Outside)
        {
            return;
        }
        if !is_certain || self.overwritten.len() == MOST_REMEMBERED {
            self.disturb(node, Cause::MayAlias);
        } else if let Err(at) = self.overwritten.binary_search(span) {
            self.overwritten.insert(at, *span);
        }
    }

    /// Whether `loaded` is one byte that a store since the call may or may not have hit.
    pub fn may_be_hit(&self, case: &Case<'_>, loaded: &Span, node: NodeId) -> bool {
        let escaped = case.values.traces[node].escaped;
        let is_near =
            |it: &Span| it.at.base != loaded.at.base && may_overlap(case, it, loaded, escaped);
        loaded.size == 1 && self.overwritten.iter().any(is_near)
    }

    /// What a load gets of the buffer, and whether the load is surely within it. `is_hit` settles
    /// what [`Buffer::may_be_hit`] leaves open.
    pub fn load(
        &self,
        case: &Case<'_>,
        facts: &Facts,
        (address, size): (Value, u8),
        is_hit: Option<bool>,
        node: NodeId,
    ) -> Option<Holder> {
        let address = self.through_own_pointer(case, address);
        let resolved = facts.resolve(case.terms, address);
        let (address, placement) = match self.place(case, address, size, node) {
            Placement::Unsure => (resolved, self.place(case, resolved, size, node)),
            placed => (address, placed),
        };
        let (offset, inside) = match (placement, self.disturbed) {
            (Placement::Outside, _) => return None,
            (_, Some((node, cause))) => return Some(Holder::unknown(node, cause)),
            (Placement::Unsure, _) => return Some(Holder::possible(node, Cause::UnplacedLoad)),
            (Placement::Inside(offset, inside), _) => (offset, inside),
        };
        let span = Span::new(case.terms, address, size.into());
        let mut fresh = mask(inside);
        for stored in &self.overwritten {
            match stored.shift_to(&span) {
                _ if !may_overlap(case, stored, &span, case.values.traces[node].escaped) => {}
                _ if stored.covers(&span) => return None,
                Some(shift) => fresh &= !shift(mask(stored.size as u8)),
                None if is_hit == Some(false) => {}
                None => return is_hit.is_none().then(|| Holder::unknown(node, Cause::MayAlias)),
            }
        }
        if let Some(before @ ..0) =
            case.terms.as_constant(offset).map(|it| it as i64).filter(|&it| it > -8)
        {
            fresh &= !mask(before.unsigned_abs() as u8);
        }
        // Each byte has values of its own, so two loads of one byte can cancel.
        let first = case.terms.properties(offset).sample;
        let byte =
            |at: u64| Samples::of_outcome(first.wrapping_add(at)).map(|x| (x & 0xff) << (at * 8));
        let word = (1..8).fold(byte(0), |word, at| word.zip(&byte(at), |word, byte| word | byte));
        Holder::of(word.map(|word| word & fresh))
    }

    /// `address`, with a pointer that is loaded again from where the buffer's was named as that one.
    fn through_own_pointer(&self, case: &Case<'_>, address: Value) -> Value {
        let (terms, own) = (case.terms, self.span().at.base);
        let home = |pointer| match terms.term(pointer) {
            Term::Loaded { address, size: 8, .. } if terms.properties(address).born.is_none() => {
                Some(address)
            }
            _ => None,
        };
        let is_own = |pointer| {
            let is_kept_at = |place: Value| {
                let sources = case.values.sources(own, |source| source);
                !case.values.layout.is_stored(terms.locate(place))
                    && sources.is_some_and(|sources| {
                        sources.into_iter().all(|source| home(source) == Some(place))
                    })
            };
            home(pointer).is_some_and(is_kept_at)
        };
        let (constant, mut parts) = terms.linear(address);
        parts.iter_mut().filter(|(part, _)| is_own(*part)).for_each(|(part, _)| *part = own);
        terms.sum(constant, &parts)
    }

    fn place(&self, case: &Case<'_>, address: Value, size: u8, node: NodeId) -> Placement {
        let terms = case.terms;
        let span = Span::new(terms, address, size.into());
        let is_fixed = self.written.is_fixed;
        // Where a stack buffer ends was only inferred, so what is no variable may still be in it.
        let is_open = !is_fixed && !case.values.layout.is_variable(&span, self.span().at);
        let extent =
            if is_open { Span { size: Span::UNBOUNDED, ..*self.span() } } else { *self.span() };
        if !may_overlap(case, &span, &extent, case.values.traces[node].escaped) {
            return Placement::Outside;
        }
        let offset = terms.minus(address, self.written.address);
        let placement = self
            .place_from_end(case, offset, size)
            .unwrap_or_else(|| self.place_from_start(case, offset, &span, is_fixed));
        if matches!(placement, Placement::Inside(..)) && !is_fixed {
            case.assume(assumption::SIZE_COVERS);
        }
        placement
    }

    /// Places an offset that is counted from the size, or from how many bytes were read.
    fn place_from_end(&self, case: &Case<'_>, offset: Value, size: u8) -> Option<Placement> {
        let terms = case.terms;
        let end = self.written.size.filter(|_| !self.written.is_fixed);
        if let Term::Binary(BinaryOp::ShiftRight, _, whole, by) = terms.term(offset)
            && Some(whole) == end
            && terms.as_constant(by).is_some()
        {
            return Some(Placement::Inside(offset, size));
        }
        let is_index = |value| end.is_some_and(|end| is_remainder(terms, value, end));
        let sources = end.and_then(|_| case.values.sources(offset, |value| value));
        if sources.is_some_and(|all| !all.is_empty() && all.into_iter().all(is_index)) {
            return Some(Placement::Inside(offset, 1));
        }
        let counts = |value| match terms.term(value) {
            Term::Result { node, .. } if node == self.site => {
                let model = case.values.traces[node].call.as_ref().and_then(|call| call.model);
                model.is_some_and(|model| matches!(model.returns, Returns::Count { .. }))
            }
            _ => false,
        };
        let got = Some(terms.locate(terms.low_part(offset, 4)).base).filter(|&base| counts(base));
        // A size that is an `int` is extended before or after the subtraction.
        let beyond = |end| terms.as_constant(terms.low_part(terms.minus(offset, end), 4));
        Some(match end.into_iter().chain(got).find_map(beyond)? as i64 {
            0.. => Placement::Outside,
            back if back.unsigned_abs() <= NEAR => {
                Placement::Inside(offset, back.unsigned_abs().min(size.into()) as u8)
            }
            _ => Placement::Unsure,
        })
    }

    fn place_from_start(
        &self,
        case: &Case<'_>,
        offset: Value,
        loaded: &Span,
        is_fixed: bool,
    ) -> Placement {
        let (terms, size) = (case.terms, loaded.size as u8);
        let at = terms.locate(offset);
        // A load may start before the buffer, and end in it.
        if is_fixed && at.base == Value::ZERO && (1 - i64::from(size)..0).contains(&at.offset) {
            let end = self.span().size + at.offset.unsigned_abs();
            return Placement::Inside(offset, end.min(size.into()) as u8);
        }
        let last = u64::try_from(at.offset)
            .ok()
            .and_then(|first| first.checked_add(terms.properties(at.base).max()));
        let room = if is_fixed {
            self.span().size
        } else {
            let most =
                self.written.size.map_or(NEAR, |size| terms.properties(size).max().min(NEAR));
            case.values
                .layout
                .sure_room_at(self.span().at, loaded, &|at| case.takes_address(at))
                .min(most)
        };
        let is_same_variable = self.is_same_variable(case, at.offset);
        match last.and_then(|last| room.checked_sub(last)) {
            Some(left @ 1..) if is_fixed => Placement::Inside(offset, left.min(size.into()) as u8),
            Some(1..) if is_same_variable == Some(true) => Placement::Inside(offset, size),
            _ if !is_fixed && at.base == Value::ZERO && is_same_variable == Some(false) => {
                Placement::Outside
            }
            _ => Placement::Unsure,
        }
    }

    /// Globals lie side by side, so only their symbols tell a buffer from its neighbour.
    fn is_same_variable(&self, case: &Case<'_>, offset: i64) -> Option<bool> {
        let start = case.terms.as_constant(self.written.address).filter(|_| offset != 0);
        let Some(start) = start else { return Some(true) };
        let symbol_start = |address| case.program.image.symbol_start(address);
        Some(symbol_start(start)? == symbol_start(start.wrapping_add_signed(offset))?)
    }
}

/// Whether `value` is something modulo `size`. aarch64 works that out as `x - x / size * size`.
fn is_remainder(terms: &Terms, value: Value, size: Value) -> bool {
    let is_size = |it: Value| terms.low_part(it, 4) == terms.low_part(size, 4);
    let is_rounded = |whole: Value, quotient: Value, by: Value| {
        matches!(terms.term(quotient), Term::Binary(BinaryOp::DivUnsigned, _, of, divisor)
            if of == whole && is_size(divisor) && is_size(by))
    };
    match terms.term(value) {
        Term::Truncate(inner, _) => is_remainder(terms, inner, size),
        Term::Binary(BinaryOp::RemUnsigned, _, _, by) => is_size(by),
        _ => terms.linear(value).1.iter().any(|&(part, sign)| match terms.term(part) {
            Term::Binary(BinaryOp::Mul, _, left, right) if sign == u64::MAX => {
                let whole = terms.sum(0, &[(value, 1), (part, 1)]);
                is_rounded(whole, left, right) || is_rounded(whole, right, left)
            }
            _ => false,
        }),
    }
}
