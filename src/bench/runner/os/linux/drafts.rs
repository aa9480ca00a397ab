//! Files that have no name until they are whole.

use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::bench::runner::os::checked;

pub(in crate::bench::runner) fn open(folder: &Path) -> io::Result<File> {
    let unnamed = OpenOptions::new().write(true).custom_flags(libc::O_TMPFILE).open(folder);
    unnamed.or_else(|cause| match cause.raw_os_error() {
        Some(libc::EOPNOTSUPP | libc::EISDIR) => tempfile::tempfile_in(folder),
        _ => Err(cause),
    })
}

/// Gives the file a name that is not yet taken.
pub(in crate::bench::runner) fn name(file: &File, path: &Path) -> io::Result<()> {
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let to = CString::new(path.as_os_str().as_bytes())?;
    let here = libc::AT_FDCWD;
    // SAFETY: both paths are C strings.
    checked(unsafe {
        libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
    })
    .map(drop)
}
