//! AAPCS64's calling convention, and Linux's and Darwin's for system calls.

use std::ops::RangeInclusive;

use syscalls::aarch64::Sysno;

use crate::machine::abi::{Abi, ReturnAddress, SECOND_THREAD_POINTER, THREAD_POINTER, general};
use crate::machine::ir::Reg;

pub(super) static AAPCS64: Abi = Abi {
    stack_pointer: Reg::general(31),
    frame_pointer: Reg::general(29),
    return_address: ReturnAddress::InRegister(Reg::general(30)),
    red_zone: 0,
    arguments: &general([0, 1, 2, 3, 4, 5, 6, 7]),
    results: general([0, 1]),
    float_result: Reg::vector(0, 0),
    float_results: 4,
    shadow_stack: Some(Reg::general(18)),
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

pub(super) static DARWIN: Abi = Abi {
    trap_number: Reg::general(16),
    trap_arguments: &general([0, 1, 2, 3, 4, 5, 6, 7]),
    trap_clobbers: &general([1]),
    ..AAPCS64
};

/// The kernel's name for what the `syscalls` crate calls `fstatat`.
const NEWFSTATAT: &str = "newfstatat";
/// The crate lists these, but only 32-bit kernels have them.
const TIME64_CALLS: RangeInclusive<usize> = 403..=423;

pub(super) fn system_call_name(number: usize) -> Option<&'static str> {
    let call = Sysno::new(number).filter(|_| !TIME64_CALLS.contains(&number))?;
    Some(if call == Sysno::fstatat { NEWFSTATAT } else { call.name() })
}

pub(super) fn system_call_number(name: &str) -> Option<i32> {
    Some(if name == NEWFSTATAT { Sysno::fstatat } else { name.parse().ok()? }.id())
}
