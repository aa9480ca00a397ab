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
        let (kind, mut ends) = (kind | libc::SOCK_CLOEXEC, [0; 2]);
        // SAFETY: `ends` has room for both, and they are new.
        unsafe {
            checked(libc::socketpair(libc::AF_UNIX, kind, 0, ends.as_mut_ptr()))?;
            Ok((Fd::adopt(ends[0])?, Fd::adopt(ends[1])?))
        }
    }

    /// A file of this length on the kernel's own tmpfs.
    pub fn memfd(length: usize) -> io::Result<Fd> {
        // SAFETY: the name is a C string, and the descriptor is new.
        let fd = unsafe { Fd::adopt(libc::memfd_create(c"asmgate".as_ptr(), libc::MFD_CLOEXEC)) }?;
        fd.set_len(length as u64).map(|()| fd)
    }

    /// An event counter, which is readable if it starts above zero.
    pub fn event(count: u32) -> io::Result<Fd> {
        // SAFETY: the descriptor is new.
        unsafe { Fd::adopt(libc::eventfd(count, libc::EFD_CLOEXEC)) }
    }

    /// An epoll instance that watches each of `watched` for input.
    pub fn epoll(watched: &[Fd]) -> io::Result<Fd> {
        // SAFETY: the descriptor is new.
        let epoll = unsafe { Fd::adopt(libc::epoll_create1(libc::EPOLL_CLOEXEC)) }?;
        let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: 0 };
        for fd in watched {
            // SAFETY: the event outlives the call.
            checked(unsafe {
                libc::epoll_ctl(epoll.raw(), libc::EPOLL_CTL_ADD, fd.raw(), &mut event)
            })?;
        }
        Ok(epoll)
    }

    pub fn raw(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Asks the kernel to drop the file's clean, unmapped pages from its cache.
    pub fn evict(&self) -> io::Result<()> {
        // SAFETY: it takes no pointer.
        match unsafe { libc::posix_fadvise(self.raw(), 0, 0, libc::POSIX_FADV_DONTNEED) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// Whether its file system can promise that a read of cached data will not block.
    pub fn reads_without_waiting(&self) -> bool {
        let mut byte = 0u8;
        let piece = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
        // SAFETY: the piece is one writable byte. The offset comes in two halves.
        unsafe {
            libc::syscall(libc::SYS_preadv2, self.raw(), &piece, 1i64, 0i64, 0i64, libc::RWF_NOWAIT)
                == 1
        }
    }
}

impl Deref for Fd {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}
