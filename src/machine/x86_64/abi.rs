//! System V's calling convention, and Linux's and Darwin's for system calls.

use syscalls::x86_64::Sysno;

use crate::machine::abi::{Abi, ReturnAddress, SECOND_THREAD_POINTER, THREAD_POINTER, general};
use crate::machine::ir::Reg;

pub(super) static SYSTEM_V: Abi = Abi {
    stack_pointer: Reg::general(4),
    frame_pointer: Reg::general(5),
    return_address: ReturnAddress::OnStack,
    red_zone: 128,
    arguments: &general([7, 6, 2, 1, 8, 9]),
    results: general([0, 2]),
    float_result: Reg::vector(0, 0),
    float_results: 2,
    shadow_stack: None,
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

pub(super) static DARWIN: Abi = Abi { trap_clobbers: &general([1, 2, 11]), ..SYSTEM_V };

pub(super) fn system_call_name(number: usize) -> Option<&'static str> {
    Some(Sysno::new(number)?.name())
}

pub(super) fn system_call_number(name: &str) -> Option<i32> {
    Some(name.parse::<Sysno>().ok()?.id())
}
