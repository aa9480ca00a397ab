//! Reads of a clock that check a figure, and never make one.

use std::time::Duration;

pub(in crate::bench::runner) fn now(clock: libc::clockid_t) -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(clock, &mut now) };
    duration(now)
}

pub(in crate::bench::runner) fn duration(time: libc::timespec) -> Duration {
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
