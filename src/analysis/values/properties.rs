//! What is known of a value without looking into its term.

use std::ops::BitOr;

use smallvec::SmallVec;

use super::term::{Term, Terms, Value};
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, UnaryOp, mask, sign_extend};

/// Where a value may point, if it is a pointer: a set of origins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Roots(u64);

impl Roots {
    pub const NONE: Roots = Roots(0);
    pub const STACK: Roots = Roots(1);
    pub const GLOBAL: Roots = Roots(1 << 1);
    pub const THREAD_LOCAL: Roots = Roots(1 << 2);
    /// Loaded or returned, so it may point to anything that code elsewhere can reach.
    pub const FOREIGN: Roots = Roots(1 << 3);

    /// Smaller constants are taken for offsets, not addresses.
    const LOWEST_GLOBAL: i64 = 0x400;

    fn of_register(number: usize) -> Roots {
        Roots(1 << (4 + number % 16))
    }

    /// A foreign pointer, with a mark that tells it from most others.
    pub fn foreign(node: NodeId) -> Roots {
        Roots::FOREIGN | Roots(1 << (20 + node % 44))
    }

    fn of_constant(constant: u64) -> Roots {
        if constant as i64 >= Self::LOWEST_GLOBAL { Roots::GLOBAL } else { Roots::NONE }
    }

    pub fn has(self, other: Roots) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether both may derive from one and the same pointer.
    pub fn is_related(self, other: Roots) -> bool {
        self.has(Roots(other.0 & !Roots::FOREIGN.0))
    }

    /// Whether an address with these roots may point anywhere.
    pub fn is_wild(self) -> bool {
        self == Roots::NONE || self.has(Roots::FOREIGN)
    }
}

impl BitOr for Roots {
    type Output = Roots;

    fn bitor(self, other: Roots) -> Roots {
        Roots(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Properties {
    /// The last node, in graph order, that its name mentions.
    pub born: Option<NodeId>,
    pub roots: Roots,
    /// The bits that are always zero, and always one.
    pub zeros: u64,
    pub ones: u64,
    /// Its value when each atom is given an arbitrary one.
    pub sample: u64,
    pub(super) weight: u16,
    pub(super) has_join: bool,
}

/// splitmix64's finaliser: an arbitrary number for each input.
pub(crate) fn scramble(seed: u64) -> u64 {
    let mut x = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

impl Properties {
    pub fn max(&self) -> u64 {
        !self.zeros
    }

    /// Whether going round a back edge to `header` can make the name mean another value.
    pub fn is_renamed_at(&self, header: NodeId) -> bool {
        self.born.is_some_and(|born| born >= header)
    }

    pub(super) fn of(terms: &Terms, term: &Term, name: Value) -> Properties {
        let mut inputs = SmallVec::<[Properties; 4]>::new();
        term.inputs().iter().for_each(|&input| inputs.push(terms.properties(input)));
        let own_node = match *term {
            Term::Join { node, .. }
            | Term::Result { node, .. }
            | Term::Loaded { node, .. }
            | Term::Opaque { node, .. } => Some(node),
            _ => None,
        };
        let (zeros, ones) = known_bits(term, &inputs);
        let arbitrary = scramble(name.index() as u64) & !zeros | ones;
        let open = if inputs.is_empty() || term.is_atom() { &[] } else { &inputs[..] };
        Properties {
            born: inputs.iter().map(|input| input.born).fold(own_node, Option::max),
            // Nothing narrower than an address is a pointer, but programs may be linked low.
            roots: match roots(terms, term, &inputs) {
                roots if zeros >> 32 != 0xffff_ffff => roots,
                roots => Roots(roots.0 & Roots::GLOBAL.0),
            },
            zeros,
            ones,
            sample: sample(term, &inputs).unwrap_or(arbitrary),
            weight: open.iter().fold(1, |weight, input| weight.saturating_add(input.weight)),
            has_join: matches!(term, Term::Join { .. }) || open.iter().any(|input| input.has_join),
        }
    }
}

fn roots(terms: &Terms, term: &Term, inputs: &[Properties]) -> Roots {
    let union = |inputs: &[Properties]| inputs.iter().fold(Roots::NONE, |all, one| all | one.roots);
    match *term {
        Term::Const(constant) => Roots::of_constant(constant),
        Term::Entry(reg) if reg == terms.stack_pointer => Roots::STACK,
        Term::Entry(reg) if reg.is_general() => Roots::of_register(reg.index()),
        Term::Entry(reg) if reg.as_vector().is_none() => Roots::THREAD_LOCAL,
        Term::Join { roots, .. } | Term::Result { roots, .. } => roots,
        Term::Garbage => Roots::FOREIGN,
        Term::Loaded { node, .. } => Roots::foreign(node),
        Term::Opaque { node, .. } => union(inputs) | Roots::foreign(node),
        Term::Sum { constant, ref parts } => {
            // A part that is scaled or subtracted is an index.
            let added = parts.iter().zip(inputs).filter(|((_, coefficient), _)| *coefficient == 1);
            added.fold(Roots::of_constant(constant), |all, (_, part)| all | part.roots)
        }
        Term::Select(..) => union(&inputs[inputs.len() - 2..]),
        Term::Binary(BinaryOp::And, ..) => Roots(union(inputs).0 & !Roots::GLOBAL.0),
        Term::Flags { .. } => Roots::NONE,
        _ => union(inputs),
    }
}

/// The bits that no number up to `max` has.
fn zeros_above(max: u64) -> u64 {
    !u64::MAX.checked_shr(max.leading_zeros()).unwrap_or(0)
}

fn known_bits(term: &Term, inputs: &[Properties]) -> (u64, u64) {
    match (term, inputs) {
        (&Term::Const(constant), _) => (!constant, constant),
        (&Term::Join { zeros, .. }, _) => (zeros, 0),
        (&Term::Loaded { size, .. }, _) => (!mask(size), 0),
        (Term::Sealed(_), [inner]) => (inner.zeros, inner.ones),
        (&Term::Truncate(_, size), [inner]) => (inner.zeros | !mask(size), inner.ones & mask(size)),
        (Term::Sum { constant, parts }, _) => sum_bits(*constant, parts, inputs),
        (Term::Select(..), [.., a, b]) => (a.zeros & b.zeros, a.ones & b.ones),
        (
            &Term::Unary(UnaryOp::SwapBytes | UnaryOp::ReverseBits | UnaryOp::Convert, size, _),
            _,
        ) => (!mask(size), 0),
        (Term::Unary(..), _) => (zeros_above(64), 0),
        (&Term::Insert { offset, size, .. }, [word, part]) => {
            let kept = !(mask(size) << (offset * 8));
            (word.zeros & kept | (part.zeros & mask(size)) << (offset * 8), word.ones & kept)
        }
        (&Term::Binary(op, size, ..), [a, b]) => {
            let (zeros, ones) = binary_bits(op, size, a, b);
            (zeros | !mask(size), ones & mask(size))
        }
        _ => (0, 0),
    }
}

fn sum_bits(constant: u64, parts: &[(Value, u64)], inputs: &[Properties]) -> (u64, u64) {
    let mut max = Some(constant);
    let mut low_bits = 63;
    for (&(_, coefficient), part) in parts.iter().zip(inputs) {
        max = max.and_then(|max| max.checked_add(part.max().checked_mul(coefficient)?));
        low_bits = low_bits.min(coefficient.trailing_zeros() + part.zeros.trailing_ones());
    }
    let low = (1 << low_bits) - 1;
    (max.map_or(0, zeros_above) | low & !constant, low & constant)
}

fn binary_bits(op: BinaryOp, size: u8, a: &Properties, b: &Properties) -> (u64, u64) {
    let count = (b.zeros | b.ones == u64::MAX).then_some(b.ones);
    match (op, count) {
        (BinaryOp::And, _) => (a.zeros | b.zeros, a.ones & b.ones),
        (BinaryOp::Or, _) => (a.zeros & b.zeros, a.ones | b.ones),
        (BinaryOp::Xor, _) => (a.zeros & b.zeros, 0),
        (BinaryOp::ShiftRight, Some(count @ 0..64)) => (!((a.max() & mask(size)) >> count), 0),
        (BinaryOp::RemUnsigned, Some(divisor @ 1..)) => (zeros_above(divisor - 1), 0),
        _ => (0, 0),
    }
}

fn sample(term: &Term, inputs: &[Properties]) -> Option<u64> {
    match (term, inputs) {
        (Term::Sealed(_), [inner]) => Some(inner.sample),
        (Term::Sum { constant, parts }, _) => {
            let scaled =
                parts.iter().zip(inputs).map(|(&(_, k), part)| part.sample.wrapping_mul(k));
            Some(scaled.fold(*constant, u64::wrapping_add))
        }
        (&Term::Truncate(_, size), [inner]) => Some(inner.sample & mask(size)),
        (&Term::SignExtend(_, size), [inner]) => Some(sign_extend(inner.sample, size) as u64),
        (&Term::Insert { offset, size, .. }, [word, part]) => {
            Some(word.sample & !(mask(size) << (offset * 8)) | part.sample << (offset * 8))
        }
        (&Term::Unary(op, size, _), [inner]) => op.apply(size, inner.sample),
        (&Term::Binary(op, size, ..), [a, b]) => op.apply(size, a.sample, b.sample),
        (Term::Select(..), [.., otherwise]) => Some(otherwise.sample),
        _ => None,
    }
}
