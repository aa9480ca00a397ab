//! Names for run-time values. Two values with the same name are equal; terms are shared, so
//! comparing names is comparing integers.
//!
//! A name that mentions a node stands for the value from that node's latest run.

use std::cell::{self, Ref, RefCell};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::layout::Escaped;
use super::predicate::Predicate;
use super::properties::{Properties, Roots};
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, Reg, UnaryOp};
use crate::machine::{Abi, ReturnAddress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(u32);

impl Value {
    pub const ZERO: Value = Value(0);
    /// What a call leaves in a register that it need not preserve. It equals nothing, itself
    /// included, so it gets a name of its own when it is read.
    pub const GARBAGE: Value = Value(1);

    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// An address, as a constant distance from a base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Location {
    pub base: Value,
    pub offset: i64,
}

/// Something that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cell {
    Reg(Reg),
    Memory(Location),
}

/// Values with their coefficients, in ascending order. None is itself a constant or a sum.
pub(crate) type Parts = SmallVec<[(Value, u64); 2]>;

/// Which tests of the flags are defined: see [`crate::machine::ir::FlagSource`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FlagKind {
    Subtract,
    Logic,
    Result,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    Const(u64),
    Garbage,
    /// What the register held when the function was entered.
    Entry(Reg),
    ReturnAddress,
    /// What a cell holds where paths that disagree about it meet. `zeros` are its known zero bits.
    Join {
        node: NodeId,
        cell: Cell,
        roots: Roots,
        zeros: u64,
        /// How much of the stack escapes if this does.
        reach: Escaped,
        /// Whether a trip of its loop leaves garbage there, so that nothing can want it.
        is_dead: bool,
    },
    /// What a call or trap returned in a register.
    Result {
        node: NodeId,
        reg: Reg,
        roots: Roots,
    },
    Loaded {
        node: NodeId,
        effect: usize,
        address: Value,
        size: u8,
    },
    /// Something computed from at most the inputs. `tag` tells a node's values apart.
    Opaque {
        node: NodeId,
        tag: usize,
        inputs: Vec<Value>,
    },
    /// A term too large to look into, which bounds the cost of every walk over terms.
    Sealed(Value),
    Sum {
        constant: u64,
        parts: Parts,
    },
    /// The low bytes, zero-extended.
    Truncate(Value, u8),
    SignExtend(Value, u8),
    Insert {
        word: Value,
        offset: u8,
        size: u8,
        part: Value,
    },
    Unary(UnaryOp, u8, Value),
    Binary(BinaryOp, u8, Value, Value),
    Select(Predicate, Value, Value),
    Flags {
        kind: FlagKind,
        size: u8,
        left: Value,
        right: Value,
    },
}

impl Term {
    /// The values that it is computed from. A join's are kept by the analysis.
    pub fn inputs(&self) -> SmallVec<[Value; 4]> {
        match *self {
            Term::Const(_) | Term::Garbage | Term::Entry(_) | Term::ReturnAddress => smallvec![],
            Term::Join { .. } | Term::Result { .. } => smallvec![],
            Term::Opaque { ref inputs, .. } => inputs[..].into(),
            Term::Sum { ref parts, .. } => parts.iter().map(|&(part, _)| part).collect(),
            Term::Loaded { address: input, .. }
            | Term::Sealed(input)
            | Term::Truncate(input, _)
            | Term::SignExtend(input, _)
            | Term::Unary(_, _, input) => smallvec![input],
            Term::Insert { word: left, part: right, .. }
            | Term::Binary(_, _, left, right)
            | Term::Flags { left, right, .. } => smallvec![left, right],
            Term::Select(predicate, then, otherwise) => {
                predicate.subjects().into_iter().chain([then, otherwise]).collect()
            }
        }
    }

    /// Whether walks over terms stop here.
    pub(super) fn is_atom(&self) -> bool {
        matches!(self, Term::Loaded { .. } | Term::Opaque { .. } | Term::Sealed(_))
            || self.inputs().is_empty()
    }
}

#[derive(Debug)]
struct Row {
    term: Term,
    properties: Properties,
}

#[derive(Debug)]
struct Table {
    rows: Vec<Row>,
    /// By the hash of their terms.
    names: HashTable<Value>,
}

impl Table {
    fn find(&self, hash: u64, term: &Term) -> Option<Value> {
        self.names.find(hash, |value| self.rows[value.index()].term == *term).copied()
    }
}

/// What a term is to be built from, and how.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Request {
    Plus(Value, u64),
    Truncate(Value, u8),
    Binary(BinaryOp, u8, Value, Value),
}

impl Request {
    /// Two numbers that no other request has.
    #[inline]
    fn packed(self) -> (u32, u64) {
        const OTHER: u32 = 1 << 31;
        match self {
            Request::Plus(value, constant) => (value.0, constant),
            Request::Truncate(value, size) => (OTHER | u32::from(size), value.0.into()),
            Request::Binary(op, size, left, right) => (
                OTHER | (op as u32 + 1) << 8 | u32::from(size),
                u64::from(left.0) << 32 | u64::from(right.0),
            ),
        }
    }
}

/// The table of terms. Looking up a new term adds it, which changes no answer.
#[derive(Debug)]
pub(crate) struct Terms {
    table: RefCell<Table>,
    /// What requests lately came to, by their hash. Each pass asks again for most of the last one's.
    recent: Vec<cell::Cell<(u32, u64, Value)>>,
    entry_stack_pointer: cell::OnceCell<Value>,
    pub(super) stack_pointer: Reg,
    /// The stack pointer at entry, modulo 16.
    pub(super) entry_misalignment: u64,
}

impl Terms {
    /// The most sub-terms, counted as a tree, that a term has before it is sealed.
    const MAX_WEIGHT: u16 = 48;

    pub fn new(abi: &Abi, expected: usize) -> Terms {
        let (rows, names) = (Vec::with_capacity(expected), HashTable::with_capacity(expected));
        let terms = Terms {
            table: RefCell::new(Table { rows, names }),
            // Zero plus zero is zero.
            recent: vec![(0, 0, Value::ZERO).into(); (expected / 4).next_power_of_two()],
            entry_stack_pointer: cell::OnceCell::new(),
            stack_pointer: abi.stack_pointer,
            entry_misalignment: if abi.return_address == ReturnAddress::OnStack { 8 } else { 0 },
        };
        terms.name(Term::Const(0));
        terms.name(Term::Garbage);
        terms
    }

    /// The name of `term` as it stands, with no simplification.
    pub(super) fn name(&self, term: Term) -> Value {
        let hash = FxBuildHasher.hash_one(&term);
        let known = self.table.borrow().find(hash, &term);
        let value = known.unwrap_or_else(|| self.add(hash, term));
        if self.properties(value).weight > Self::MAX_WEIGHT {
            return self.name(Term::Sealed(value));
        }
        value
    }

    fn add(&self, hash: u64, term: Term) -> Value {
        let value = Value(self.table.borrow().rows.len() as u32);
        let properties = Properties::of(self, &term, value);
        let Table { rows, names } = &mut *self.table.borrow_mut();
        rows.push(Row { term, properties });
        names.insert_unique(hash, value, |old| FxBuildHasher.hash_one(&rows[old.index()].term));
        value
    }

    /// What `build` gives, which must be as `request` says.
    #[inline]
    pub(super) fn recall(&self, request: Request, build: impl FnOnce() -> Value) -> Value {
        let packed = request.packed();
        let slot = &self.recent[FxBuildHasher.hash_one(packed) as usize & (self.recent.len() - 1)];
        let (first, second, known) = slot.get();
        if (first, second) == packed {
            return known;
        }
        let value = build();
        slot.set((packed.0, packed.1, value));
        value
    }

    pub fn term(&self, value: Value) -> Term {
        self.table.borrow().rows[value.index()].term.clone()
    }

    /// As [`Terms::term`], with no copy. No term can be named while this is held.
    #[inline]
    pub(super) fn peek(&self, value: Value) -> Ref<'_, Term> {
        Ref::map(self.table.borrow(), |table| &table.rows[value.index()].term)
    }

    #[inline]
    pub fn properties(&self, value: Value) -> Properties {
        self.table.borrow().rows[value.index()].properties
    }

    #[inline]
    pub fn roots(&self, value: Value) -> Roots {
        self.properties(value).roots
    }

    pub fn constant(&self, value: u64) -> Value {
        self.recall(Request::Plus(Value::ZERO, value), || self.name(Term::Const(value)))
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.table.borrow().rows[value.index()].term {
            Term::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// Whether it is only what a register was left with, and so is no argument.
    #[inline]
    pub(super) fn is_left_over(&self, value: Value) -> bool {
        matches!(*self.peek(value), Term::Garbage | Term::Join { is_dead: true, .. })
    }

    #[inline]
    pub fn entry(&self, reg: Reg) -> Value {
        let name = || self.name(Term::Entry(reg));
        if reg == self.stack_pointer { *self.entry_stack_pointer.get_or_init(name) } else { name() }
    }
}
