//! The Rust twins of the loops in syscall.c.
//!
//! build.rs compiles this file alone, to an object that needs nothing but libc. So nothing here
//! may panic.

#![no_std]

use core::arch::asm;
use core::mem::MaybeUninit;

/// As in syscall.c: Darwin's `CLOCK_MONOTONIC_RAW`, or Linux's `CLOCK_MONOTONIC`.
const USER_CLOCK: i32 = if cfg!(target_os = "macos") { 4 } else { 1 };

#[repr(C)]
struct Timespec {
    seconds: i64,
    nanoseconds: i64,
}

unsafe extern "C" {
    fn pread(fd: i32, buffer: *mut u8, length: usize, offset: i64) -> isize;
    fn clock_gettime(clock: i32, now: *mut Timespec) -> i32;
    safe fn getppid() -> i32;
    safe fn getpid() -> i32;
}

/// # Safety
/// `buffer` holds `length` bytes, and at least one.
#[cfg_attr(linked, unsafe(export_name = "loop_pread_rust"))]
#[cfg_attr(not(linked), unsafe(no_mangle))]
pub unsafe extern "C" fn loop_pread(
    trips: u64,
    fd: i64,
    buffer: *mut u8,
    length: usize,
    offset: i64,
) -> u64 {
    let mut sum = 0u64;
    for _ in 0..trips {
        // SAFETY: the caller vouches for the buffer.
        unsafe {
            sum = sum.wrapping_add(pread(fd as i32, buffer, length, offset) as u64);
            sum = sum.wrapping_add(u64::from(*buffer));
            sum = sum.wrapping_add(u64::from(*buffer.add(length - 1)));
        }
    }
    sum
}

/// # Safety
/// `source` and `buffer` each hold `length` bytes, and at least one, and do not overlap.
#[cfg_attr(linked, unsafe(export_name = "loop_memcpy_rust"))]
#[cfg_attr(not(linked), unsafe(no_mangle))]
pub unsafe extern "C" fn loop_memcpy(
    trips: u64,
    source: *const u8,
    buffer: *mut u8,
    mut length: usize,
) -> u64 {
    let mut sum = 0u64;
    for _ in 0..trips {
        // SAFETY: the caller vouches for both buffers, and the assembly is a comment.
        unsafe {
            buffer.copy_from_nonoverlapping(source, length);
            // Otherwise the bytes could be read from the source, and the copy made only once.
            asm!("/* {0} */", inout(reg) length, options(nostack, preserves_flags));
            sum = sum.wrapping_add(length as u64);
            sum = sum.wrapping_add(u64::from(*buffer));
            sum = sum.wrapping_add(u64::from(*buffer.add(length - 1)));
        }
    }
    sum
}

#[cfg_attr(linked, unsafe(export_name = "loop_getppid_rust"))]
#[cfg_attr(not(linked), unsafe(no_mangle))]
pub extern "C" fn loop_getppid(trips: u64) -> u64 {
    let mut sum = 0u64;
    for _ in 0..trips {
        sum = sum.wrapping_add(getppid() as u64);
    }
    sum
}

#[cfg_attr(linked, unsafe(export_name = "loop_clock_rust"))]
#[cfg_attr(not(linked), unsafe(no_mangle))]
pub extern "C" fn loop_clock(trips: u64) -> u64 {
    let mut sum = 0u64;
    let mut now = MaybeUninit::<Timespec>::uninit();
    for _ in 0..trips {
        // SAFETY: every system has this clock, so the call fills `now`.
        unsafe {
            clock_gettime(USER_CLOCK, now.as_mut_ptr());
            sum = sum.wrapping_add(now.assume_init_ref().nanoseconds as u64);
        }
    }
    sum
}

#[cfg_attr(linked, unsafe(export_name = "getpid_raw_rust"))]
#[cfg_attr(not(linked), unsafe(no_mangle))]
pub extern "C" fn getpid_raw() -> i64 {
    let pid;
    // SAFETY: getpid touches no memory, and the registers that the trap changes are declared.
    unsafe {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        asm!("syscall", inlateout("rax") 39i64 => pid, out("rcx") _, out("r11") _, options(nostack));
        #[cfg(all(target_os = "linux", target_arch = "aarch64"))]
        asm!("svc #0", in("x8") 172i64, lateout("x0") pid, options(nostack));
        #[cfg(all(target_os = "macos", target_arch = "x86_64"))]
        asm!(
            "syscall",
            inlateout("rax") 0x200_0014i64 => pid,
            out("rcx") _, out("rdx") _, out("r11") _,
            options(nostack),
        );
        #[cfg(all(target_os = "macos", target_arch = "aarch64"))]
        asm!("svc #0x80", in("x16") 20i64, lateout("x0") pid, lateout("x1") _, options(nostack));
    }
    pid
}

#[cfg_attr(linked, unsafe(export_name = "getpid_libc_rust"))]
#[cfg_attr(not(linked), unsafe(no_mangle))]
pub extern "C" fn getpid_libc() -> i64 {
    i64::from(getpid())
}
