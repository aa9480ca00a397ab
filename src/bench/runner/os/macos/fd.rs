//! The descriptors that macOS has.

use std::os::unix::net::UnixDatagram;
use std::{io, ptr};

use crate::bench::runner::os::{Fd, checked};

impl Fd {
    /// A descriptor that stays readable, or stays unreadable: a datagram socket with no name.
    pub fn event(is_ready: bool) -> io::Result<Fd> {
        if !is_ready {
            return UnixDatagram::unbound().map(Fd::new);
        }
        let (sender, receiver) = UnixDatagram::pair()?;
        sender.send(&[0])?;
        // Were it closed, the receiver would be ready with an error, and not with data.
        std::mem::forget(sender);
        Ok(Fd::new(receiver))
    }

    /// A kqueue that watches each of `watched` for input. No child inherits it.
    pub fn watching(watched: &[Fd]) -> io::Result<Fd> {
        // SAFETY: the descriptor is new.
        let queue = unsafe { Fd::adopt(libc::kqueue()) }?;
        for fd in watched {
            let change = change(fd.raw() as usize, libc::EVFILT_READ, 0);
            // SAFETY: there is one change, and no room is offered for events.
            checked(unsafe {
                libc::kevent(queue.raw(), &change, 1, ptr::null_mut(), 0, ptr::null())
            })?;
        }
        Ok(queue)
    }
}

/// Tells a kqueue to watch something.
pub(super) fn change(ident: usize, filter: i16, fflags: u32) -> libc::kevent {
    libc::kevent { ident, filter, flags: libc::EV_ADD, fflags, data: 0, udata: ptr::null_mut() }
}
