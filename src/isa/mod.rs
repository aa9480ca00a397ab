//! Machine code into the IR, and each instruction set's calling convention.
//!
//! capstone supplies instruction ids, operands and text. Its read and write sets are wrong for
//! common instructions, so the effects are written here, as an allow-list.

mod abi;

pub(crate) use abi::{Abi, ReturnAddress};

use crate::arch::Arch;
use crate::ir::Instruction;

/// Decodes and lifts one instruction at a time.
pub(crate) struct Lifter {}

impl Lifter {
    pub fn new(_arch: Arch) -> Lifter {
        todo!()
    }

    /// The instruction that `code` starts with, or `None` if it cannot be decoded.
    /// Addresses relative to the program counter come out as constants.
    pub fn lift(&self, _code: &[u8], _address: u64) -> Option<Instruction> {
        todo!()
    }
}

/// A register's name at its full width: `rax`, `x19`, `xmm0`.
pub(crate) fn register_name(_arch: Arch, _reg: crate::ir::Reg) -> String {
    todo!()
}

/// The name of a Linux system call.
pub(crate) fn system_call_name(_arch: Arch, _number: u64) -> Option<&'static str> {
    todo!()
}

/// The number of a Linux system call.
pub(crate) fn system_call_number(_arch: Arch, _name: &str) -> Option<u64> {
    todo!()
}
