//! The names and numbers of Linux's system calls.

use syscalls::{aarch64, x86_64};

use crate::arch::Arch;

/// The name of a Linux system call.
pub(crate) fn system_call_name(arch: Arch, number: u64) -> Option<&'static str> {
    let number = usize::try_from(number).ok()?;
    match arch {
        Arch::X86_64 => x86_64::Sysno::new(number).map(|call| call.name()),
        Arch::Aarch64 => aarch64::Sysno::new(number).map(|call| call.name()),
    }
}

/// The number of a Linux system call.
pub(crate) fn system_call_number(arch: Arch, name: &str) -> Option<u64> {
    let number = match arch {
        Arch::X86_64 => name.parse::<x86_64::Sysno>().ok()?.id(),
        Arch::Aarch64 => name.parse::<aarch64::Sysno>().ok()?.id(),
    };
    u64::try_from(number).ok()
}
