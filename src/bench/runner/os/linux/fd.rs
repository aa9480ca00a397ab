//! The descriptors that Linux has.

use std::io;

use crate::bench::runner::os::{Fd, checked};

impl Fd {
    /// A file of this length on the kernel's own tmpfs.
    pub fn memfd(length: usize) -> io::Result<Fd> {
        // SAFETY: the name is a C string, and the descriptor is new.
        let fd = unsafe { Fd::adopt(libc::memfd_create(c"asmgate".as_ptr(), libc::MFD_CLOEXEC)) }?;
        fd.set_len(length as u64).map(|()| fd)
    }

    /// A descriptor that stays readable, or stays unreadable: an event counter.
    pub fn event(is_ready: bool) -> io::Result<Fd> {
        // SAFETY: the descriptor is new.
        unsafe { Fd::adopt(libc::eventfd(is_ready.into(), libc::EFD_CLOEXEC)) }
    }

    /// An epoll instance that watches each of `watched` for input.
    pub fn watching(watched: &[Fd]) -> io::Result<Fd> {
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
