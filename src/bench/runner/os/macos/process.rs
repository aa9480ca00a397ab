//! What a run asks of its own processes.

use std::{io, ptr};

use super::fd::change;

/// What Linux usually allows, and what the rows are made to fit.
const DESCRIPTORS: libc::rlim_t = 1024;

/// In a new child: has it killed when `parent` ends. Returns whether it will be.
///
/// The kernel has no such tie, so the child forks a guardian, which sleeps until either has ended.
pub(in crate::bench::runner) fn die_with(parent: libc::pid_t) -> bool {
    // SAFETY: the guardian makes only system calls, on locals, and leaves by `_exit`.
    unsafe {
        let child = libc::getpid();
        let guardian = libc::fork();
        if guardian != 0 {
            return guardian > 0;
        }
        let queue = libc::kqueue();
        let ends =
            [parent, child].map(|pid| change(pid as usize, libc::EVFILT_PROC, libc::NOTE_EXIT));
        let mut event = ends[0];
        // A process that has ended already is refused, which ends the wait too.
        while libc::kevent(queue, ends.as_ptr(), 2, &mut event, 1, ptr::null()) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        // Once the child has gone, its pid may be another's.
        if libc::getppid() == child {
            libc::kill(child, libc::SIGKILL);
        }
        libc::_exit(0)
    }
}

/// Raises this process's limit on descriptors, which starts at 256.
pub(in crate::bench::runner) fn make_room() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a local.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 && limit.rlim_cur < DESCRIPTORS {
            limit.rlim_cur = DESCRIPTORS.min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
