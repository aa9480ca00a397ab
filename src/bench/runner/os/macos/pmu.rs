//! The CPU's own counts of cycles and instructions, which are not read on macOS.

use std::io;

/// Why nothing can be counted here.
pub(in crate::bench::runner) fn obstacle() -> Option<&'static str> {
    Some("the PMU is not read on macOS")
}

pub(in crate::bench::runner) fn count(_: impl FnOnce()) -> io::Result<Vec<(&'static str, u64)>> {
    Err(io::ErrorKind::Unsupported.into())
}
