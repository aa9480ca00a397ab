//! What an instruction does, said without any instruction set.
//!
//! The machine is a file of 64-bit words, one set of flags, and memory. An instruction is a short
//! list of [`Effect`]s, run in order, and then a [`Flow`]. Reads are zero-extended to 64 bits.
//! Nothing is wider than a word, so a vector instruction becomes an effect for each word or lane.

mod ops;
mod uses;

pub(crate) use ops::{BinaryOp, Test, UnaryOp, mask, sign_extend};
pub(crate) use uses::RegSet;

/// One 64-bit word of register state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reg(u16);

impl Reg {
    const SPECIAL: u16 = 32;
    const TEMPS: u16 = Self::SPECIAL + 16;
    const VECTORS: u16 = Self::TEMPS + Self::TEMP_COUNT;
    pub const TEMP_COUNT: u16 = 48;
    pub const VECTOR_WORDS: u16 = 8;
    pub const COUNT: usize = (Self::VECTORS + 32 * Self::VECTOR_WORDS) as usize;

    /// The flags. Only [`Effect::SetFlags`] writes them. As an operand they may appear only among
    /// the inputs of something opaque.
    pub const FLAGS: Reg = Reg(Self::SPECIAL + 15);

    /// A general register by its hardware number. aarch64's `sp` is 31.
    pub const fn general(number: u16) -> Reg {
        assert!(number < 32);
        Reg(number)
    }

    /// Other state that an instruction set wants to track: thread pointers, mask registers, x87.
    pub const fn special(number: u16) -> Reg {
        assert!(number < 15);
        Reg(Self::SPECIAL + number)
    }

    /// Scratch space that lives until the end of one instruction, its [`Flow`] included.
    pub const fn temp(number: u16) -> Reg {
        assert!(number < Self::TEMP_COUNT);
        Reg(Self::TEMPS + number)
    }

    /// Word `word`, from the least significant, of vector register `number`.
    pub const fn vector(number: u16, word: u16) -> Reg {
        assert!(number < 32 && word < Self::VECTOR_WORDS);
        Reg(Self::VECTORS + number * Self::VECTOR_WORDS + word)
    }

    pub fn all() -> impl Iterator<Item = Reg> {
        (0..Self::COUNT as u16).map(Reg)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn is_general(self) -> bool {
        self.0 < Self::SPECIAL
    }

    pub const fn is_special(self) -> bool {
        self.0 >= Self::SPECIAL && self.0 < Self::FLAGS.0
    }

    #[inline]
    pub const fn is_temp(self) -> bool {
        self.0 >= Self::TEMPS && self.0 < Self::VECTORS
    }

    /// The register number and word of a vector word.
    #[inline]
    pub const fn as_vector(self) -> Option<(u16, u16)> {
        match self.0.checked_sub(Self::VECTORS) {
            Some(index) => Some((index / Self::VECTOR_WORDS, index % Self::VECTOR_WORDS)),
            None => None,
        }
    }
}

/// `size` bytes of a word, from byte `offset`. The size is 1, 2, 4 or 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub reg: Reg,
    pub offset: u8,
    pub size: u8,
}

impl Place {
    pub const fn word(reg: Reg) -> Place {
        Place::low(reg, 8)
    }

    pub const fn low(reg: Reg, size: u8) -> Place {
        Place { reg, offset: 0, size }
    }
}

/// Where a value is written. The value is cut to the place's size first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dest {
    pub place: Place,
    /// Whether the other bytes of the word become zero, as after a write to `eax` or `w0`.
    pub clears_rest: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Place(Place),
    Const(u64),
}

/// A computation. Its width is the size of its destination: operands are cut to that size, except
/// for shift counts and where a variant says otherwise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expr {
    Copy(Operand),
    /// Extends from the size of the place.
    SignExtend(Place),
    Unary(UnaryOp, Operand),
    Binary(BinaryOp, Operand, Operand),
    /// The operation on each lane of `lane` bytes, with the same lane of both operands.
    Lanewise {
        op: BinaryOp,
        lane: u8,
        left: Operand,
        right: Operand,
    },
    Select {
        condition: Condition,
        then: Operand,
        otherwise: Operand,
    },
    /// Arithmetic that is not spelled out, but in which a change to any one input changes the
    /// result whatever the others hold: `crc32`, `aesenc`. The inputs are not cut.
    Scramble(Vec<Operand>),
    /// Anything at all, computed from at most these inputs, which are not cut. With none it is a
    /// fresh value, as from `rdtsc`.
    Opaque(Vec<Operand>),
}

/// What the flags describe. A [`Test`] that a source does not define has an unknown answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FlagSource {
    /// `left - right`. Defines every test but [`Test::Other`].
    Subtract(Operand, Operand),
    /// The same if the earlier flags pass `test`. `otherwise` has the bits that they are set to if
    /// not, as [`Test::holds_for`] takes them.
    SubtractIf { test: Test, left: Operand, right: Operand, otherwise: u8 },
    /// A result with overflow clear. Defines the equality, sign and signed tests, against zero.
    Logic(Operand),
    /// A result. Defines the equality and sign tests only, against zero.
    Result(Operand),
    /// Computed from at most these inputs. Defines no test.
    Opaque(Vec<Operand>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Flags(Test),
    Zero(Place),
    NonZero(Place),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Assign {
        to: Dest,
        value: Expr,
    },
    /// Reads as many bytes as `to` holds.
    Load {
        to: Dest,
        address: Operand,
    },
    Store {
        address: Operand,
        value: Operand,
        size: u8,
    },
    /// Operands are cut to `size` bytes.
    SetFlags {
        source: FlagSource,
        size: u8,
    },
    /// May read up to `size` bytes from `address` into `to`, in a way that is not spelled out: a
    /// masked load, `rep cmps`, `fld`. `to` may also keep what it held.
    LoadOpaque {
        to: Reg,
        address: Operand,
        size: Operand,
    },
    /// May write up to `size` bytes from `address`, with anything computed from `inputs` and, for
    /// a block copy, from the `size` bytes at `source`: a masked store, `rep movs`, `xsave`.
    StoreOpaque {
        address: Operand,
        size: Operand,
        inputs: Vec<Operand>,
        source: Option<Operand>,
    },
    /// The instruction is not on the allow-list. It may read and write all memory and every
    /// register but the stack pointer; if it names that too, an opaque assignment to it follows.
    Unknown,
}

/// Where control goes after the effects. Direct targets are [`Operand::Const`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Jump(Operand),
    Branch {
        condition: Condition,
        target: u64,
    },
    /// The effects leave out saving the return address, which the ABI describes.
    Call(Operand),
    /// The effects leave out fetching the return address, which the ABI describes.
    Return,
    /// `syscall` or `svc`. The effects leave out its arguments, result and clobbers.
    SystemCall,
    /// Never continues: `ud2`, `brk`, `hlt`.
    Stop,
    /// Transfers control in a way that is not modelled: a far jump, `iret`, `ret 8`.
    Unknown,
}
