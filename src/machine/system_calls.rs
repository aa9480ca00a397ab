//! The names and numbers of Linux's system calls.

use std::ops::RangeInclusive;

use syscalls::{aarch64, x86_64};

use crate::base::arch::Arch;

/// The kernel's name for what the `syscalls` crate calls `fstatat` on aarch64.
const NEWFSTATAT: &str = "newfstatat";
/// The crate lists these for aarch64, but only 32-bit kernels have them.
const TIME64_CALLS: RangeInclusive<usize> = 403..=423;

/// The name of a Linux system call.
pub(crate) fn system_call_name(arch: Arch, number: u64) -> Option<&'static str> {
    let number = usize::try_from(number).ok().filter(|number| !TIME64_CALLS.contains(number))?;
    Some(match arch {
        Arch::X86_64 => x86_64::Sysno::new(number)?.name(),
        Arch::Aarch64 => match aarch64::Sysno::new(number)? {
            aarch64::Sysno::fstatat => NEWFSTATAT,
            call => call.name(),
        },
    })
}

/// The number of a Linux system call.
pub(crate) fn system_call_number(arch: Arch, name: &str) -> Option<u64> {
    let number = match arch {
        Arch::X86_64 => name.parse::<x86_64::Sysno>().ok()?.id(),
        Arch::Aarch64 if name == NEWFSTATAT => aarch64::Sysno::fstatat.id(),
        Arch::Aarch64 => name.parse::<aarch64::Sysno>().ok()?.id(),
    };
    u64::try_from(number).ok().filter(|&number| system_call_name(arch, number) == Some(name))
}
