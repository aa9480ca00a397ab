//! Ctrl-C, and a watchdog for waits. Each interrupts a blocked call, which ends a waiting loop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use super::alarm::Alarm;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_interrupt(_: i32) {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Sets up the signals for a run, whatever the program inherited.
pub(in crate::bench::runner) fn install() {
    // SAFETY: the one handler only stores to an atomic.
    unsafe {
        catch(libc::SIGINT, note_interrupt);
        // A dead peer and a file size limit are errors to report, not reasons to die.
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        // Children cannot be waited for while this is ignored.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
}

pub(in crate::bench::runner) fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Without `SA_RESTART`, so that a blocked call fails with `EINTR`.
///
/// # Safety
/// `handler` is async-signal-safe.
pub(super) unsafe fn catch(signal: i32, handler: extern "C" fn(i32)) {
    // SAFETY: zeroes are an action with no flags, and the caller vouches for the handler.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as usize;
        libc::sigaction(signal, &action, ptr::null_mut());
        libc::sigaddset(&mut action.sa_mask, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &action.sa_mask, ptr::null_mut());
    }
}

/// Once its patience is spent, it interrupts this thread again and again until it is dropped.
///
/// A timeout on each call would be timed along with the call. This costs a pass nothing.
pub(in crate::bench::runner) struct Watchdog {
    _alarm: Alarm,
    deadline: Instant,
}

impl Watchdog {
    pub fn start(patience: Duration) -> io::Result<Watchdog> {
        let deadline = Instant::now() + patience;
        Ok(Watchdog { _alarm: Alarm::start(patience, patience / 10)?, deadline })
    }

    pub fn has_fired(&self) -> bool {
        Instant::now() >= self.deadline
    }
}
