//! What a register or a variable may hold, and how far that depends on the processor.

use smallvec::{SmallVec, smallvec};

use super::bits::Bits;
use super::sightings::Cases;
use crate::machine::ir::{BinaryOp, Test, mask};

/// More alternatives than this are merged into one.
pub(super) const MOST_CASES: usize = 8;
/// A value with more bits in doubt than this is a word of features, and not one flag or level.
const FLAG_BITS: u32 = 4;
/// So many bits in doubt can be told apart as cases.
const TAG_BITS: u32 = MOST_CASES.ilog2();

/// The bit of [`Value::addresses`] that every address has, whether or not it is followed.
pub(super) const SOME_ADDRESS: u64 = 1 << 63;

/// What a value was made from. Where two meet, the later one stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Origin {
    #[default]
    Program,
    /// A small field of some object, which may be a flag that was not followed there.
    Object,
    /// The processor's family or model.
    Model,
    /// Bits whose meanings are known.
    Features,
    /// A word of those, or else something unknown, as where a setting can override them.
    Overridden,
    /// An answer of the processor that cannot be read.
    Unread,
    /// An answer that was not followed, or may be overwritten. Nothing is assumed of it.
    Lost,
}

/// What a value is an offset from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Base {
    #[default]
    Zero,
    /// The stack pointer of entry.
    Stack,
    Argument(u8),
    /// Something unknown, such as an object on the heap.
    Other,
    Thread,
    /// Another file's description of the processor.
    Description,
    /// The second argument of an aarch64 IFUNC resolver.
    Capabilities,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Value {
    pub base: Base,
    /// Sorted, and never empty.
    cases: SmallVec<[Bits; 1]>,
    pub origin: Origin,
    /// A bit for each unknown byte that only lies beside an answer of the processor.
    padding: u8,
    /// Whether it is a flag among unknown bits of the program's, which only looks like a word of features.
    is_mixed: bool,
    /// Whether it rests on taking a field of some object for the one where a flag was stored.
    pub is_guess: bool,
    /// A bit for each of its routine's addresses that it may hold or be made from.
    pub addresses: u64,
    /// Whether they were offered to a choice, and may only be left over in this register.
    pub is_spare: bool,
    /// Copies share a name, so that a test of one tells of all. Zero for none.
    pub name: u64,
    /// The bits of the value of that name which it has kept.
    pub kept: u64,
}

/// Values are copied more than anything else is done, and a derived copy goes through the cases one by one.
impl Clone for Value {
    fn clone(&self) -> Value {
        Value { cases: SmallVec::from_slice(&self.cases), ..*self }
    }
}

impl Value {
    pub fn of(bits: Bits) -> Value {
        let (base, origin) = Default::default();
        Value {
            base,
            cases: smallvec![bits],
            origin,
            padding: 0,
            is_mixed: false,
            is_guess: false,
            addresses: 0,
            is_spare: false,
            name: 0,
            kept: u64::MAX,
        }
    }

    pub fn any() -> Value {
        Value::of(Bits::ANY)
    }

    pub fn exactly(number: u64) -> Value {
        Value::of(Bits::exactly(number))
    }

    pub fn at(base: Base) -> Value {
        Value { base, ..Value::exactly(0) }
    }

    pub fn from(mut self, origin: Origin) -> Value {
        self.origin = self.origin.max(origin);
        if origin > Origin::Object {
            self.padding = 0;
        }
        self
    }

    /// It as one of several that a test chose among, which says nothing of its unknown bytes.
    pub fn chosen_by(self, origin: Origin) -> Value {
        let padding = if self.is_unknown() { self.padding } else { self.padding() };
        let is_mixed =
            origin > Origin::Object && !self.is_from_processor() && self.has_wide_doubt();
        Value { is_mixed: self.is_mixed || is_mixed, ..self }.from(origin).padded(padding)
    }

    fn padding(&self) -> u8 {
        if self.is_from_processor() { self.padding } else { bytes_that_are(0xff, self.bits()) }
    }

    fn padded(self, padding: u8) -> Value {
        Value { padding: if self.origin > Origin::Object { padding } else { 0 }, ..self }
    }

    /// The bits of one of its cases that are in doubt, but for the padding.
    fn doubt(&self, case: &Bits) -> u64 {
        let bytes = (0..8).filter(|at| self.padding >> at & 1 == 1);
        bytes.fold(case.unknown, |rest, at| rest & !(0xff << (8 * at)))
    }

    /// Whether it is one of a few numbers, of which a test can rule some out.
    pub fn is_divisible(&self) -> bool {
        self.has_cases()
            || self.is_from_processor()
                && (1..=TAG_BITS).contains(&self.doubt(&self.numbers()[0]).count_ones())
    }

    /// A level or a tag with a case for each of its numbers, as sums and tests blur unknown bits.
    fn divided(&self) -> Value {
        let count = |case: &Bits| 1 << self.doubt(case).count_ones().min(8);
        let is_tag = self.origin > Origin::Object
            && self.base == Base::Zero
            && self.cases.iter().map(count).sum::<usize>() <= MOST_CASES;
        if !is_tag {
            return self.clone();
        }
        let numbers = self.cases.iter().flat_map(|case| {
            let (own, all) = (self.doubt(case), case.unknown);
            Bits { unknown: own, ..*case }
                .numbers()
                .map(move |ones| Bits { ones, unknown: all ^ own })
        });
        Value { cases: self.with_cases(Base::Zero, numbers).cases, ..*self }
    }

    /// It with all that `source` was made from.
    pub fn made_with(mut self, source: &Value) -> Value {
        self.is_guess |= source.is_guess;
        self.is_mixed |= source.is_from_processor()
            && !self.is_from_processor()
            && self.has_wide_doubt()
            && !source.is_word_of_features();
        if source.addresses != 0 {
            self.is_spare = source.is_spare && (self.is_spare || self.addresses == 0);
        }
        self.addresses |= source.addresses;
        self.from(source.origin)
    }

    /// It with nothing that means something only within one routine.
    pub fn portable(&self) -> Value {
        let value = if self.base == Base::Description { self.clone() } else { self.as_number() };
        Value {
            addresses: value.addresses & SOME_ADDRESS,
            is_spare: false,
            name: 0,
            kept: u64::MAX,
            ..value
        }
    }

    pub fn is_from_processor(&self) -> bool {
        self.origin > Origin::Object || self.base == Base::Description
    }

    /// Whether it is an answer of the processor, and not an address that one chose.
    pub fn is_flag(&self) -> bool {
        self.is_from_processor() && self.addresses & SOME_ADDRESS == 0
    }

    pub fn named(self, name: u64) -> Value {
        Value { name, kept: u64::MAX, ..self }
    }

    /// Where in the frame it points, if `result` is made of it and no longer says so.
    pub fn blurred_in(&self, result: &Value) -> i64 {
        let is_blurred = self.base == Base::Stack && result.base != Base::Stack;
        if is_blurred { self.least_offset() } else { i64::MAX }
    }

    /// Parameters are named by their numbers, and all else by the address of an instruction.
    pub fn is_parameter(&self) -> bool {
        (1..64).contains(&self.name) && self.kept == u64::MAX
    }

    pub fn has_cases(&self) -> bool {
        self.cases.len() > 1
    }

    pub fn number(&self) -> Option<u64> {
        self.offset().filter(|_| self.base == Base::Zero)
    }

    pub fn offset(&self) -> Option<u64> {
        self.cases[0].number().filter(|_| !self.has_cases())
    }

    /// Every offset from its base that it can be, if they are few.
    pub fn offsets(&self) -> Option<SmallVec<[u64; 1]>> {
        let are_few = self.cases.iter().all(|case| case.unknown.count_ones() <= 3);
        are_few.then(|| self.cases.iter().flat_map(|case| case.numbers()).collect())
    }

    /// What its first byte can be, if that is surely small.
    pub fn small_cases(&self) -> Option<Cases> {
        let bytes = self.numbers().iter().map(|it| it.map(|bits| bits & 0xff));
        let is_small = !self.is_guess && bytes.clone().all(|it| it.most() < Cases::BITS.into());
        is_small.then(|| bytes.flat_map(Bits::numbers).fold(0, |all, it| all | 1 << it))
    }

    /// The least that its offset can be, as a signed number.
    pub fn least_offset(&self) -> i64 {
        let least = |case: &Bits| (case.ones | case.unknown & 1 << 63) as i64;
        self.cases.iter().map(least).min().unwrap_or(i64::MIN)
    }

    pub fn greatest_offset(&self) -> i64 {
        let greatest = |case: &Bits| (case.ones | case.unknown & !(1 << 63)) as i64;
        self.cases.iter().map(greatest).max().unwrap_or(i64::MAX)
    }

    pub fn bits(&self) -> Bits {
        self.numbers().iter().copied().reduce(Bits::join).unwrap_or(Bits::ANY)
    }

    fn numbers(&self) -> &[Bits] {
        if self.base == Base::Zero { &self.cases } else { &[Bits::ANY] }
    }

    /// Whether nothing is known of it but its width.
    pub fn is_unknown(&self) -> bool {
        self.numbers().iter().any(|it| matches!(it.unknown, 0xff | 0xffff | 0xffff_ffff | u64::MAX))
    }

    /// Whether it says nothing at all, and so need not be kept.
    pub fn is_blank(&self) -> bool {
        self.base == Base::Zero
            && self.cases[0] == Bits::ANY
            && self.origin == Origin::Program
            && self.addresses == 0
    }

    /// Whether it is a flag of which enough is known to rule something out, and no block that one lay in.
    pub fn is_telling_flag(&self) -> bool {
        let is_word = self.origin == Origin::Features && self.is_word_of_features();
        self.is_flag() && (!self.is_wide() || is_word && !self.is_unknown())
    }

    pub fn is_word_of_features(&self) -> bool {
        self.is_from_processor() && !self.is_mixed && self.has_wide_doubt()
    }

    /// Whether many of its bits are in doubt, and not for want of the processor's answers.
    fn has_plain_doubt(&self) -> bool {
        self.padding != 0 || (self.is_mixed || !self.is_from_processor()) && self.has_wide_doubt()
    }

    /// It, made of `a` and `b`.
    fn noting_mixture(self, a: &Value, b: &Value) -> Value {
        let is_mixed = self.is_from_processor()
            && (a.has_plain_doubt() || b.has_plain_doubt())
            && !a.is_word_of_features()
            && !b.is_word_of_features();
        Value { is_mixed, ..self }
    }

    fn has_wide_doubt(&self) -> bool {
        self.numbers().iter().any(|it| self.doubt(it).count_ones() > FLAG_BITS)
    }

    fn as_number(&self) -> Value {
        if self.base == Base::Zero { self.clone() } else { Value::any().made_with(self) }
    }

    fn with_cases(&self, base: Base, all: impl IntoIterator<Item = Bits>) -> Value {
        let mut all = all.into_iter();
        let mut cases = SmallVec::from_buf([all.next().unwrap_or(Bits::ANY)]);
        for case in all {
            if !cases.iter().any(|known| known.covers(case)) {
                cases.retain(|known| !case.covers(*known));
                cases.push(case);
            }
        }
        if cases.len() > MOST_CASES {
            cases = cases.into_iter().reduce(Bits::join).into_iter().collect();
        }
        if cases.len() > 1 {
            cases.sort_unstable();
        }
        let is_mixed = self.is_mixed || self.padding != 0 && !self.has_wide_doubt();
        Value { base, cases, padding: 0, is_mixed, name: 0, kept: u64::MAX, ..*self }
    }

    /// Changes the bits of each case in a way that moves, copies or clears them.
    pub fn map(&self, change: impl Fn(u64) -> u64) -> Value {
        self.with_cases(Base::Zero, self.numbers().iter().map(|case| case.map(&change)))
    }

    /// `size` bytes of it, from byte `offset`.
    pub fn part(&self, offset: u8, size: u8) -> Value {
        let fits = size == 8 || self.numbers().iter().all(|case| case.most() <= mask(size));
        if offset == 0 && fits {
            return self.clone();
        }
        let part = self.map(|bits| bits >> (offset * 8) & mask(size));
        match self.padding >> offset & byte_mask(size) {
            padding if padding == byte_mask(size) => part.plain(),
            padding if offset == 0 && self.name != 0 && self.base == Base::Zero => {
                Value { padding, name: self.name, kept: self.kept & mask(size), ..part }
            }
            padding => Value { padding, ..part },
        }
    }

    /// It with `size` bytes from byte `offset` replaced.
    pub fn with_part(&self, offset: u8, size: u8, part: &Value) -> Value {
        let mut rest = self.map(|bits| bits & !(mask(size) << (offset * 8)));
        // What is left above a byte that `setcc` writes is never looked at.
        if offset == 0 && rest.bits().unknown.count_ones() >= 24 {
            (rest.origin, rest.is_guess, rest.addresses) = (Origin::Program, false, 0);
        }
        let part = part.part(0, size);
        let beside = if rest.is_from_processor() { self.padding } else { rest.padding() };
        let padding = beside & !(byte_mask(size) << offset) | part.padding() << offset;
        rest.pairwise(&part.map(|bits| bits << (offset * 8)), BinaryOp::Or, 8).padded(padding)
    }

    fn pairwise(&self, other: &Value, op: BinaryOp, size: u8) -> Value {
        let pairs = self.numbers().iter().flat_map(|a| other.numbers().iter().map(move |b| (a, b)));
        self.with_cases(Base::Zero, pairs.map(|(a, b)| a.apply(op, size, *b)))
            .made_with(other)
            .noting_mixture(self, other)
    }

    pub fn is_plainly_unknown(&self) -> bool {
        !self.is_from_processor() && self.is_unknown()
    }

    /// It, made of `a` and `b`. An unknown number can override a word of features, and leaves
    /// nothing of a mere flag.
    fn noting_override(self, a: &Value, b: &Value) -> Value {
        match [(a, b), (b, a)].into_iter().find(|(it, _)| it.is_plainly_unknown()) {
            Some((_, other)) if other.is_word_of_features() => self.from(Origin::Overridden),
            Some((it, other))
                if other.is_flag() && self.is_unknown() && self.base == Base::Zero =>
            {
                self.plain().from(it.origin)
            }
            _ => self,
        }
    }

    /// Whether one is a flag, and the other an unknown number.
    pub fn is_swamped(a: &Value, b: &Value) -> bool {
        a.is_flag() && b.is_plainly_unknown() || b.is_flag() && a.is_plainly_unknown()
    }

    /// Whether so little is known of it that it may be anything but a flag.
    pub fn is_wide(&self) -> bool {
        self.is_unknown() || self.bits().unknown.count_ones() > 48
    }

    /// It with no tie to the processor.
    pub fn plain(self) -> Value {
        Value { origin: Origin::Program, padding: 0, is_mixed: false, is_guess: false, ..self }
    }

    pub fn apply(&self, op: BinaryOp, size: u8, other: &Value) -> Value {
        use BinaryOp::*;
        if let Some(pointer) = (size == 8).then(|| self.move_pointer(op, other)).flatten() {
            return pointer;
        }
        let is_shift = matches!(op, ShiftLeft | ShiftRight | ShiftRightSigned | RotateRight);
        let (a, b) = (self.part(0, size), other.part(0, if is_shift { 8 } else { size }));
        let result = match op {
            Add | Sub | Mul if a.is_divisible() || b.is_divisible() => {
                a.divided().pairwise(&b.divided(), op, size)
            }
            _ => a.pairwise(&b, op, size),
        };
        match (op, b.number()) {
            (Or, _) => result.noting_override(&a, &b),
            (Add, _) if result.addresses != 0 => result,
            // A size or a count that was worked out from the processor's answers tells of no feature.
            (Add | Sub | Mul | DivUnsigned | DivSigned, _) if result.is_unknown() => result.plain(),
            (Add | Sub, _)
                if result.has_wide_doubt()
                    && result.is_from_processor()
                    && a.bits().most() & b.bits().most() != 0 =>
            {
                result.plain()
            }
            _ if op != And
                && result.is_unknown()
                && [&a, &b].iter().all(|it| !it.is_word_of_features()) =>
            {
                result.plain()
            }
            (And, Some(bits)) if a.name != 0 && a.is_divisible() => {
                Value { name: a.name, kept: a.kept & bits, ..result }
            }
            _ => result,
        }
    }

    pub fn past(&self, distance: i64) -> Value {
        self.apply(BinaryOp::Add, 8, &Value::exactly(distance as u64))
    }

    fn move_pointer(&self, op: BinaryOp, other: &Value) -> Option<Value> {
        /// Keeps the slots of a realigned frame apart from those above it.
        const REALIGNED: u64 = 1 << 20;
        let moved = |pointer: &Value, base, by: &[Bits]| {
            let pairs = pointer.cases.iter().flat_map(|a| by.iter().map(move |b| (a, b)));
            pointer.with_cases(base, pairs.map(|(a, b)| a.apply(op, 8, *b)))
        };
        let is_anchor =
            |it: &Value| matches!(it.base, Base::Stack | Base::Description | Base::Thread);
        let is_wide = |it: &Value| it.base == Base::Zero && it.cases[0].unknown >> 32 != 0;
        let value = match (op, self.base, other.base) {
            (BinaryOp::And, Base::Stack, Base::Zero) => {
                let aligned = (self.offset()? & other.number().filter(|it| it >> 63 == 1)?)
                    .wrapping_sub(REALIGNED);
                self.with_cases(Base::Stack, [Bits::exactly(aligned)])
            }
            (BinaryOp::Add, ..) if is_anchor(self) => moved(self, self.base, other.numbers()),
            (BinaryOp::Add, ..) if is_anchor(other) => moved(other, other.base, self.numbers()),
            (BinaryOp::Add | BinaryOp::Sub, base, Base::Zero) if base != Base::Zero => {
                moved(self, base, &other.cases)
            }
            (BinaryOp::Add, Base::Zero, base) if base != Base::Zero => {
                moved(other, base, &self.cases)
            }
            (BinaryOp::Add, ..) if is_wide(self) && !self.is_from_processor() => {
                other.with_cases(Base::Other, [Bits::exactly(other.number()?)])
            }
            _ => return None,
        };
        Some(value.made_with(self).made_with(other))
    }

    pub fn join(&self, other: &Value) -> Value {
        if self == other {
            return self.clone();
        }
        let joined = match self.base == other.base {
            true => self.with_cases(self.base, self.cases.iter().chain(&other.cases).copied()),
            false => Value::any().made_with(self),
        };
        let mut joined = joined.made_with(other);
        if joined.origin > Origin::Object && !joined.is_unknown() {
            let [own, others] = [self, other].map(|it| it.padding() | bytes_that_are(0, it.bits()));
            joined.padding = own & others & (self.padding() | other.padding());
        }
        let joined = joined.noting_mixture(self, other).noting_override(self, other);
        let is_same = (self.name, self.kept) == (other.name, other.kept);
        if is_same { Value { name: self.name, kept: self.kept, ..joined } } else { joined }
    }

    pub fn has_same_numbers(&self, other: &Value) -> bool {
        (self.base, &self.cases) == (other.base, &other.cases)
    }

    /// It with no number known, so that a loop settles.
    pub fn widened(&self) -> Value {
        let base = if self.base == Base::Stack { Base::Stack } else { Base::Zero };
        self.with_cases(base, [Bits::ANY])
    }

    /// The answer for `self - other`, if it is always the same.
    pub fn compare(&self, test: Test, size: u8, other: &Value) -> Option<bool> {
        let mut answers = self.numbers().iter().map(|&case| answer(case, test, size, other));
        let first = answers.next()??;
        answers.all(|it| it == Some(first)).then_some(first)
    }

    /// Drops the cases for which `self - other` cannot give this answer. Only the bits
    /// in `kept` were compared.
    pub fn narrow(&mut self, test: Test, size: u8, other: &Value, holds: bool, kept: u64) {
        let is_possible =
            |case: &Bits| answer(case.map(|it| it & kept), test, size, other) != Some(!holds);
        let divided = self.divided();
        if self.base == Base::Zero && divided.cases.iter().any(is_possible) {
            if !divided.cases.iter().all(is_possible) {
                self.cases = divided.cases.into_iter().filter(is_possible).collect();
            }
            let is_equal =
                kept == u64::MAX && test == if holds { Test::Equal } else { Test::NotEqual };
            if let Some(number) =
                other.number().filter(|_| is_equal && self.bits().most() <= mask(size))
            {
                self.cases = smallvec![Bits::exactly(number & mask(size))];
            }
        }
    }
}

/// A bit for each of `size` bytes.
fn byte_mask(size: u8) -> u8 {
    u8::MAX >> (8 - size)
}

/// A bit for each byte of which just the bits in `unknown` are in doubt.
fn bytes_that_are(unknown: u8, bits: Bits) -> u8 {
    let bytes = bits.unknown.to_be_bytes();
    bytes.iter().fold(0, |all, &byte| all << 1 | u8::from(byte == unknown))
}

fn answer(left: Bits, test: Test, size: u8, right: &Value) -> Option<bool> {
    let cut = |bits: Bits| bits.map(|it| it & mask(size));
    let mut answers = right.numbers().iter().map(|&it| cut(left).compare(test, size, cut(it)));
    let first = answers.next()??;
    answers.all(|it| it == Some(first)).then_some(first)
}
