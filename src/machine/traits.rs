//! What kind of work an instruction is, how wide, and which processors can run it.

use std::borrow::Cow;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    pub classes: Classes,
    /// `None` for scalar work, even in a vector register.
    pub lanes: Option<Lanes>,
    pub length_multiple: Option<LengthMultiple>,
    /// Whether it is one of SVE's.
    pub is_scalable: bool,
}

/// A multiple of SVE's vector length, which an instruction gives or adds to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LengthMultiple {
    /// What it is at the least length.
    pub least: i16,
    pub is_added: bool,
}

/// An extension of an instruction set, as gcc spells it: `avx2`, `lse`.
pub(crate) type Feature = Cow<'static, str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lanes {
    /// SVE counts as its least, 128.
    pub vector_bits: u16,
    /// Of the result's lanes. `None` where they do not matter, as to a move or to logic.
    pub lane_bits: Option<u8>,
}

/// These mean the same on every architecture. An instruction may be in several, or in none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Only copies, loads, stores or extends a value, or takes an address.
    Move,
    /// An operation on several lanes; not a move, and not zeroing.
    Vector,
    /// Only puts lanes in other places, or takes them from there.
    Shuffle,
    /// Floating-point arithmetic, comparison or conversion.
    Float,
    Divide,
    Sqrt,
    Fma,
    Popcount,
    /// An atomic read-modify-write, or an exclusive access.
    Atomic,
    /// An access that acquires, releases, or goes round the cache.
    Ordered,
    Exchange,
    /// A memory barrier.
    Fence,
    /// Holds later instructions back, as around a reading of a timer.
    Serializing,
    /// A conditional branch.
    Branch,
    /// A call or jump whose target is in a register or in memory.
    Indirect,
    /// A push or a pop.
    Stack,
    /// What compilers add for the processor's sake: landing pads, pointer signing, `vzeroupper`.
    Hint,
    /// A mask or a predicate chooses the lanes that it works on, which may be none.
    Masked,
    X87,
}

const NAMES: [&str; Class::X87 as usize + 1] = [
    "move",
    "vector",
    "shuffle",
    "float",
    "divide",
    "sqrt",
    "fma",
    "popcount",
    "atomic",
    "ordered",
    "exchange",
    "fence",
    "serializing",
    "branch",
    "indirect",
    "stack",
    "hint",
    "masked",
    "x87",
];

impl Class {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Classes(u32);

impl Classes {
    pub fn contains(self, class: Class) -> bool {
        self.0 >> class as u32 & 1 == 1
    }

    pub fn add_all(&mut self, other: Classes) {
        self.0 |= other.0;
    }

    pub fn add_if(&mut self, holds: bool, class: Class) {
        self.0 |= u32::from(holds) << class as u32;
    }

    pub fn remove(&mut self, class: Class) {
        self.0 &= !(1 << class as u32);
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        (0..).zip(NAMES).filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name)
    }
}

impl Traits {
    /// `vector float fma, 8 x 32 bits, needs fma`, or nothing.
    pub(super) fn describe(&self, features: Option<&[Feature]>) -> String {
        let lanes = self.lanes.map(|Lanes { vector_bits, lane_bits }| match lane_bits {
            Some(lane) => format!("{} x {lane} bits", vector_bits / u16::from(lane)),
            None => format!("{vector_bits} bits"),
        });
        let needs = match features {
            Some([]) => String::new(),
            Some(features) => format!("needs {}", features.join(" ")),
            None => "needs unknown".to_owned(),
        };
        let parts =
            [Vec::from_iter(self.classes.names()).join(" "), lanes.unwrap_or_default(), needs];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", ")
    }
}
