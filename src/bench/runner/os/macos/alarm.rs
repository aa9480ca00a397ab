//! A timer that interrupts the thread that started it, until it is dropped.
//!
//! A process has only one, and its signal may come to any thread.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, ptr};

use crate::bench::runner::os::{checked, signals};

static OWNER: AtomicUsize = AtomicUsize::new(0);

pub(in crate::bench::runner::os) struct Alarm(());

extern "C" fn pass_to_owner(signal: i32) {
    let owner = OWNER.load(Ordering::Relaxed);
    // SAFETY: both calls are async-signal-safe, and the owner lives for as long as its alarm.
    unsafe {
        if owner != libc::pthread_self() {
            libc::pthread_kill(owner, signal);
        }
    }
}

impl Alarm {
    pub fn start(first: Duration, interval: Duration) -> io::Result<Alarm> {
        // SAFETY: the handler says why it is sound.
        unsafe {
            OWNER.store(libc::pthread_self(), Ordering::Relaxed);
            signals::catch(libc::SIGALRM, pass_to_owner);
        }
        set(first, interval).map(Alarm)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        set(Duration::ZERO, Duration::ZERO).ok();
    }
}

fn set(first: Duration, interval: Duration) -> io::Result<()> {
    let time = |time: Duration| libc::timeval {
        tv_sec: time.as_secs() as _,
        tv_usec: time.subsec_micros() as _,
    };
    let times = libc::itimerval { it_value: time(first), it_interval: time(interval) };
    // SAFETY: the pointer is to a local.
    checked(unsafe { libc::setitimer(libc::ITIMER_REAL, &times, ptr::null_mut()) }).map(drop)
}
