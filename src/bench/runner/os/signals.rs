//! Ctrl-C, and a watchdog for waits. Each interrupts a blocked call, which ends a waiting loop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use super::checked;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

extern "C" fn note(signal: i32) {
    if signal == libc::SIGINT {
        INTERRUPTED.store(true, Ordering::Relaxed);
    }
}

/// Sets up the signals for a run, whatever the program inherited.
pub(in crate::bench::runner) fn install() {
    catch(libc::SIGINT);
    // SAFETY: no handler is involved.
    unsafe {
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
fn catch(signal: i32) {
    // SAFETY: zeroes are an action with no flags, and the handler only stores to an atomic.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = note as extern "C" fn(i32) as usize;
        libc::sigaction(signal, &action, ptr::null_mut());
        libc::sigaddset(&mut action.sa_mask, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &action.sa_mask, ptr::null_mut());
    }
}

/// Once its patience is spent, it interrupts this thread again and again until it is dropped.
///
/// A timeout on each call would be timed along with the call. This costs a pass nothing.
pub(in crate::bench::runner) struct Watchdog {
    timer: libc::timer_t,
    deadline: Instant,
}

impl Watchdog {
    pub fn start(patience: Duration) -> io::Result<Watchdog> {
        catch(libc::SIGALRM);
        let time = |time: Duration| libc::timespec {
            tv_sec: time.as_secs() as _,
            tv_nsec: time.subsec_nanos().into(),
        };
        let times = libc::itimerspec { it_value: time(patience), it_interval: time(patience / 10) };
        // SAFETY: zeroes are a valid `sigevent`, and every pointer is to a local.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = libc::gettid();
            event.sigev_signo = libc::SIGALRM;
            let mut timer = ptr::null_mut();
            checked(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer))?;
            let watchdog = Watchdog { timer, deadline: Instant::now() + patience };
            checked(libc::timer_settime(timer, 0, &times, ptr::null_mut())).map(|_| watchdog)
        }
    }

    pub fn has_fired(&self) -> bool {
        Instant::now() >= self.deadline
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // SAFETY: the timer is this value's own.
        unsafe { libc::timer_delete(self.timer) };
    }
}
