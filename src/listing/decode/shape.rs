//! What a listing needs to know of an encoding. It is a sketch for naming things, and no proof
//! rests on it.

/// A general register by its hardware number. aarch64's `sp` is 31.
pub(in crate::listing) type Register = u8;

#[derive(Clone, Copy, Debug)]
pub(in crate::listing) struct Shape {
    pub size: u8,
    pub meaning: Meaning,
    /// Where its text starts in the decoder's store.
    pub(super) text: u32,
    /// Of the mnemonic, and of the operands before and after the hole.
    pub(super) lengths: [u8; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::listing) struct Meaning {
    pub kind: Kind,
    pub flow: Flow,
    pub action: Action,
    pub memory: Option<Memory>,
    /// A bit for each general register that it may write.
    pub writes: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::listing) enum Kind {
    #[default]
    Instruction,
    Padding,
    Undecodable,
    Data,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::listing) enum Flow {
    #[default]
    Next,
    Jump,
    Branch,
    Call,
    Trap,
    Return,
    Stop,
}

impl Flow {
    pub fn falls_through(self) -> bool {
        !matches!(self, Flow::Jump | Flow::Return | Flow::Stop)
    }

    pub fn has_destination(self) -> bool {
        matches!(self, Flow::Jump | Flow::Branch | Flow::Call)
    }
}

/// The few steps by which code builds an address, a jump table's target or a trap's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::listing) enum Action {
    #[default]
    Other,
    /// Takes the address that the instruction names: `lea`, `adr`.
    Address(Register),
    /// `adrp`.
    Page(Register),
    ThreadPointer(Register),
    Constant(Register, i32),
    Copy {
        to: Register,
        from: Register,
    },
    AddConstant {
        to: Register,
        from: Register,
        amount: i32,
    },
    /// `to = left + (right << shift)`, with `right` perhaps sign-extended.
    Add {
        to: Register,
        left: Register,
        right: Register,
        shift: u8,
        signed: bool,
    },
    /// One register, or a pair.
    Load(Register, Option<Register>),
    Store(Register, Option<Register>),
    Compare(i32),
    /// A branch on an unsigned comparison, which leaves this many more values than were compared
    /// with on its lower side.
    Bound(u8),
    /// A call or jump to the address in a register.
    Through(Register),
}

/// A memory operand. With no base and no index, it is the address that the instruction names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::listing) struct Memory {
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub offset: i32,
    /// Bytes accessed, or 0 if unknown.
    pub size: u8,
    /// Relative to the thread pointer: `fs:`.
    pub is_thread_local: bool,
}

/// A number as capstone writes it: `7`, `#-0x10`, `0xfffffffffffffff8`.
pub(in crate::listing) fn parse_number(text: &str) -> Option<i64> {
    let text = text.trim_start_matches('#');
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => digits.parse(),
    };
    Some((magnitude.ok()? as i64).wrapping_mul(sign))
}

pub(super) fn parse_small(text: &str) -> Option<i32> {
    parse_number(text)?.try_into().ok()
}

pub(super) fn bit(register: Option<Register>) -> u32 {
    register.map_or(0, |number| 1 << number)
}

/// The first few operands, with `""` for those that are missing. Commas in brackets split too.
pub(super) fn split_operands<const N: usize>(operands: &str) -> [&str; N] {
    let mut parts = operands.split(',').map(str::trim_ascii_start);
    std::array::from_fn(|_| parts.next().unwrap_or(""))
}
