//! The calling conventions: System V for x86_64, AAPCS64 for aarch64, and Linux's for traps.

use crate::base::arch::Arch;
use crate::machine::ir::Reg;

/// Where a call leaves the address to come back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReturnAddress {
    /// Pushed by the call, popped by the return.
    OnStack,
    InRegister(Reg),
}

#[derive(Debug)]
pub(crate) struct Abi {
    pub stack_pointer: Reg,
    pub frame_pointer: Reg,
    pub return_address: ReturnAddress,
    /// The integer arguments, in order.
    pub arguments: &'static [Reg],
    /// The integer result, and its second word.
    pub results: [Reg; 2],
    pub float_result: Reg,
    /// The register that points to a result too large for registers.
    pub indirect_result: Reg,
    /// What a call leaves as it was.
    pub preserved: &'static [Reg],
    /// What a linker's stub may overwrite on the way to the callee.
    pub stub_scratch: &'static [Reg],
    pub trap_number: Reg,
    pub trap_arguments: &'static [Reg],
    /// What a trap overwrites besides the result register and the flags.
    pub trap_clobbers: &'static [Reg],
}

impl Abi {
    pub fn of(arch: Arch) -> &'static Abi {
        match arch {
            Arch::X86_64 => &SYSTEM_V,
            Arch::Aarch64 => &AAPCS64,
        }
    }
}

const fn general<const N: usize>(numbers: [u16; N]) -> [Reg; N] {
    let mut regs = [Reg::general(0); N];
    let mut index = 0;
    while index < N {
        regs[index] = Reg::general(numbers[index]);
        index += 1;
    }
    regs
}

/// The base of `fs` on x86_64, and `tpidr_el0` on aarch64.
pub(super) const THREAD_POINTER: Reg = Reg::special(0);
/// The base of `gs` on x86_64, and `tpidrro_el0` on aarch64.
pub(super) const SECOND_THREAD_POINTER: Reg = Reg::special(1);

static SYSTEM_V: Abi = Abi {
    stack_pointer: Reg::general(4),
    frame_pointer: Reg::general(5),
    return_address: ReturnAddress::OnStack,
    arguments: &general([7, 6, 2, 1, 8, 9]),
    results: general([0, 2]),
    float_result: Reg::vector(0, 0),
    indirect_result: Reg::general(7),
    preserved: &[
        Reg::general(3),
        Reg::general(4),
        Reg::general(5),
        Reg::general(12),
        Reg::general(13),
        Reg::general(14),
        Reg::general(15),
        THREAD_POINTER,
        SECOND_THREAD_POINTER,
    ],
    stub_scratch: &general([11]),
    trap_number: Reg::general(0),
    trap_arguments: &general([7, 6, 2, 10, 8, 9]),
    trap_clobbers: &general([1, 11]),
};

static AAPCS64: Abi = Abi {
    stack_pointer: Reg::general(31),
    frame_pointer: Reg::general(29),
    return_address: ReturnAddress::InRegister(Reg::general(30)),
    arguments: &general([0, 1, 2, 3, 4, 5, 6, 7]),
    results: general([0, 1]),
    float_result: Reg::vector(0, 0),
    indirect_result: Reg::general(8),
    preserved: &[
        Reg::general(19),
        Reg::general(20),
        Reg::general(21),
        Reg::general(22),
        Reg::general(23),
        Reg::general(24),
        Reg::general(25),
        Reg::general(26),
        Reg::general(27),
        Reg::general(28),
        Reg::general(29),
        Reg::general(31),
        // Only the low halves of v8 to v15.
        Reg::vector(8, 0),
        Reg::vector(9, 0),
        Reg::vector(10, 0),
        Reg::vector(11, 0),
        Reg::vector(12, 0),
        Reg::vector(13, 0),
        Reg::vector(14, 0),
        Reg::vector(15, 0),
        THREAD_POINTER,
        SECOND_THREAD_POINTER,
    ],
    stub_scratch: &general([16, 17]),
    trap_number: Reg::general(8),
    trap_arguments: &general([0, 1, 2, 3, 4, 5]),
    trap_clobbers: &[],
};
