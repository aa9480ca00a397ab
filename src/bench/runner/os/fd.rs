//! Descriptors that several owners can share.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::Arc;

use super::checked;

#[derive(Clone, Debug)]
pub(in crate::bench::runner) struct Fd(Arc<File>);

impl Fd {
    pub fn new(owner: impl Into<OwnedFd>) -> Fd {
        Fd(Arc::new(File::from(owner.into())))
    }

    /// Takes over the result of a call that makes a descriptor.
    ///
    /// # Safety
    /// `result` is negative, or a descriptor that nothing else owns.
    pub unsafe fn adopt(result: RawFd) -> io::Result<Fd> {
        // SAFETY: the caller vouches for it.
        checked(result).map(|raw| Fd::new(unsafe { OwnedFd::from_raw_fd(raw) }))
    }

    /// The end to read from, and the end to write to.
    pub fn pipe() -> io::Result<(Fd, Fd)> {
        io::pipe().map(|(reader, writer)| (Fd::new(reader), Fd::new(writer)))
    }

    /// Two joined Unix sockets of a `SOCK_` kind. They have no name in the file system.
    pub fn socket_pair(kind: i32) -> io::Result<(Fd, Fd)> {
        let mut ends = [0; 2];
        // SAFETY: `ends` has room for both, and they are new.
        unsafe {
            checked(libc::socketpair(libc::AF_UNIX, kind, 0, ends.as_mut_ptr()))?;
            Ok((Fd::adopt(ends[0])?, Fd::adopt(ends[1])?))
        }
    }

    pub fn raw(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

impl Deref for Fd {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}
