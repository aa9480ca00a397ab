//! Thin, owning wrappers round the Linux interfaces that the rows need.

pub(super) mod child;
pub(super) mod clock;
pub(super) mod counters;
pub(super) mod cpus;
mod fd;
mod mapping;
pub(super) mod pmu;
pub(super) mod signals;
pub(super) mod trace;
pub(super) mod uring;

use std::{fs, io};

pub(super) use fd::Fd;
pub(super) use mapping::Mapping;

/// A libc result, with `errno` for a negative one.
pub(super) fn checked<T: Copy + Into<i64>>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub(super) fn page_size() -> usize {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A file of `/proc` or `/sys`, trimmed.
pub(super) fn read_setting(path: impl AsRef<std::path::Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim().to_owned())
}

/// The value in the first line of the form `name: value`.
pub(super) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}
