//! Thin, owning wrappers round the system interfaces that the rows need.
//!
//! The files here are POSIX. What differs is in `linux` and `macos`, which have the same parts.

pub(super) mod child;
pub(super) mod clock;
mod fd;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod mapping;
pub(super) mod signals;

use std::io;

pub(super) use fd::Fd;
#[cfg(target_os = "linux")]
pub(super) use linux::*;
#[cfg(target_os = "macos")]
pub(super) use macos::*;
pub(super) use mapping::Mapping;

/// A libc result, with `errno` for a negative one.
pub(super) fn checked<T: Copy + Into<i64>>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub(super) fn page_size() -> usize {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
