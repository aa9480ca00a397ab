//! A timer that interrupts the thread that started it, until it is dropped.

use std::time::Duration;
use std::{io, mem, ptr};

use crate::bench::runner::os::{checked, signals};

pub(in crate::bench::runner::os) struct Alarm(libc::timer_t);

extern "C" fn do_nothing(_: i32) {}

impl Alarm {
    pub fn start(first: Duration, interval: Duration) -> io::Result<Alarm> {
        let time = |time: Duration| libc::timespec {
            tv_sec: time.as_secs() as _,
            tv_nsec: time.subsec_nanos().into(),
        };
        let times = libc::itimerspec { it_value: time(first), it_interval: time(interval) };
        // SAFETY: the handler is empty, zeroes are a valid `sigevent`, and pointers are to locals.
        unsafe {
            signals::catch(libc::SIGALRM, do_nothing);
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = libc::gettid();
            event.sigev_signo = libc::SIGALRM;
            let mut timer = ptr::null_mut();
            checked(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer))?;
            let alarm = Alarm(timer);
            checked(libc::timer_settime(timer, 0, &times, ptr::null_mut())).map(|_| alarm)
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: the timer is this value's own.
        unsafe { libc::timer_delete(self.0) };
    }
}
