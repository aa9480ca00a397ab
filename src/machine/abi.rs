//! What a calling convention says, of calls and of system calls.

use crate::base::arch::Arch;
use crate::machine::Kernel;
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
    /// How many bytes below the stack pointer compilers use, in a function that calls nothing.
    pub red_zone: u64,
    /// The integer arguments, in order.
    pub arguments: &'static [Reg],
    /// The integer result, and its second word.
    pub results: [Reg; 2],
    pub float_result: Reg,
    /// How many vector registers, from that one, a structure of floats can be returned in.
    pub float_results: u16,
    /// Where a function that keeps its return address on a second stack has that stack's pointer.
    pub shadow_stack: Option<Reg>,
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
    /// Both pass floats in so many vector registers, from the first.
    pub const FLOAT_ARGUMENTS: u16 = 8;

    pub fn of(arch: Arch) -> &'static Abi {
        super::Target::of(arch).abi
    }

    pub fn under(kernel: Kernel, arch: Arch) -> &'static Abi {
        match kernel {
            Kernel::Linux => Abi::of(arch),
            Kernel::Darwin => super::Target::of(arch).darwin_abi,
        }
    }

    /// How many bytes a call puts on the stack.
    pub fn call_bytes(&self) -> u64 {
        if self.return_address == ReturnAddress::OnStack { 8 } else { 0 }
    }
}

pub(super) const fn general<const N: usize>(numbers: [u16; N]) -> [Reg; N] {
    let mut regs = [Reg::general(0); N];
    let mut index = 0;
    while index < N {
        regs[index] = Reg::general(numbers[index]);
        index += 1;
    }
    regs
}

/// The base of `fs` on x86_64, and `tpidr_el0` on aarch64.
pub(crate) const THREAD_POINTER: Reg = Reg::special(0);
/// The base of `gs` on x86_64, and `tpidrro_el0` on aarch64.
pub(super) const SECOND_THREAD_POINTER: Reg = Reg::special(1);
