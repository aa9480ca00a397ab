//! What can be told of an encoding without lifting it: its flow, and the few steps by which code
//! builds addresses. Whole files are read through this. Proofs take only its flow.

/// A general register by its hardware number. aarch64's `sp` is 31.
pub(crate) type Register = u8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Meaning {
    pub kind: Kind,
    pub flow: FlowKind,
    /// Whether an operand may be a vector register.
    pub names_vector: bool,
    pub action: Action,
    pub memory: Option<Access>,
    /// A bit for each general register that it may write.
    pub writes: u32,
    /// The same for those that its action and its memory operand use.
    pub reads: u32,
    /// How many bytes of stack it takes, or [`Meaning::BY_REGISTER`].
    pub stack_growth: u32,
}

impl Meaning {
    /// The `stack_growth` of what moves the stack pointer by a register, or to one that is not the
    /// frame pointer.
    pub const BY_REGISTER: u32 = u32::MAX;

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
pub(crate) enum Kind {
    #[default]
    Instruction,
    Padding,
    Undecodable,
    /// Bytes among the code that never run.
    Data,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum FlowKind {
    #[default]
    Next,
    Jump,
    Branch,
    Call,
    SystemCall,
    Return,
    Stop,
}

impl FlowKind {
    #[inline]
    pub fn falls_through(self) -> bool {
        !matches!(self, FlowKind::Jump | FlowKind::Return | FlowKind::Stop)
    }

    #[inline]
    pub fn has_destination(self) -> bool {
        matches!(self, FlowKind::Jump | FlowKind::Branch | FlowKind::Call)
    }
}

/// The few steps by which code builds an address, a jump table's target or a trap's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Action {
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
    /// The same by way of an address, as hand-written code does it: `lea to, [left + right]`.
    Sum {
        to: Register,
        left: Register,
        right: Register,
    },
    /// A load of one byte, with zeros above it.
    LoadByte(Register),
    /// One register, or a pair.
    Load(Register, Option<Register>),
    Store(Register, Option<Register>),
    StoreConstant(i32),
    /// Reads the cycle counter or a timer of the processor.
    ReadTimer,
    Compare(i32),
    /// A branch on an unsigned comparison, which leaves this many more values than were compared
    /// with on its lower side.
    Bound(u8),
    /// A call or jump to the address in a register.
    Through(Register),
}

/// A memory operand. With no base and no index, it is the address that the instruction names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub offset: i32,
    /// Bytes accessed, or 0 if unknown.
    pub size: u8,
    /// Relative to the thread pointer: `fs:`.
    pub is_thread_local: bool,
}

/// A number that fits an [`Action`].
pub(super) fn small(number: u64) -> Option<i32> {
    (number as i64).try_into().ok()
}

pub(super) fn bit(register: Option<Register>) -> u32 {
    register.map_or(0, |number| 1 << number)
}
