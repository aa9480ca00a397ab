//! What a listing needs to know of an encoding. It is a sketch for naming things, and no proof
//! rests on it.

/// A general register by its hardware number. aarch64's `sp` is 31.
pub(in crate::view::listing) type Register = u8;

#[derive(Clone, Copy, Debug)]
pub(in crate::view::listing) struct Shape {
    pub size: u8,
    pub meaning: Meaning,
    /// Where its text starts in the decoder's store.
    pub(super) text: u32,
    /// From there: the end of the mnemonic, the hole, and the end.
    pub(super) bounds: [u8; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::view::listing) struct Meaning {
    pub kind: Kind,
    pub flow: Flow,
    pub action: Action,
    pub memory: Option<Memory>,
    /// A bit for each general register that it may write.
    pub writes: u32,
    /// The same for those that its action and its memory operand use.
    pub reads: u32,
}

impl Meaning {
    pub(super) fn registers_read(&self) -> u32 {
        let in_action = match self.action {
            Action::Copy { from, .. }
            | Action::AddConstant { from, .. }
            | Action::Through(from) => 1 << from,
            Action::Add { left, right, .. } => 1 << left | 1 << right,
            Action::Store(first, second) => 1 << first | bit(second),
            _ => 0,
        };
        in_action | self.memory.map_or(0, |memory| bit(memory.base) | bit(memory.index))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::view::listing) enum Kind {
    #[default]
    Instruction,
    Padding,
    Undecodable,
    Data,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::view::listing) enum Flow {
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
pub(in crate::view::listing) enum Action {
    #[default]
    Other,
    /// Takes the address that the instruction names: `lea`, `adr`.
    Address(Register),
    /// `adrp`.
    Page(Register),
    ThreadPointer(Register),
    Constant(Register, i32),
    /// `movk` into the lowest bits.
    LowHalf(Register, i32),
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
pub(in crate::view::listing) struct Memory {
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub offset: i32,
    /// Bytes accessed, or 0 if unknown.
    pub size: u8,
    /// Relative to the thread pointer: `fs:`.
    pub is_thread_local: bool,
}

/// A number as capstone writes it: `7`, `#-0x10`, `0xfffffffffffffff8`.
pub(in crate::view::listing) fn parse_number(text: &str) -> Option<i64> {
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
    let mut rest = operands;
    std::array::from_fn(|_| {
        let (first, others) = split_at(rest, b',').unwrap_or((rest, ""));
        rest = others.trim_ascii_start();
        first
    })
}

/// As `str::split_once`, which is slow to start on text this short.
pub(super) fn split_at(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}
