//! Which CPUs the run uses.

use std::{io, mem};

use super::{checked, read_setting};

const SET_SIZE: usize = 8 * size_of::<libc::cpu_set_t>();

/// The CPUs that this thread may run on.
pub(in crate::bench::runner) fn allowed() -> io::Result<Vec<usize>> {
    // SAFETY: zeroes are an empty set, its size is given, and every index is within it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        checked(libc::sched_getaffinity(0, size_of_val(&set), &mut set))?;
        Ok((0..SET_SIZE).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect())
    }
}

/// Keeps this thread on `cpu`. It does not allocate.
pub(in crate::bench::runner) fn pin(cpu: usize) -> io::Result<()> {
    if cpu >= SET_SIZE {
        return Err(io::Error::from_raw_os_error(libc::EINVAL));
    }
    // SAFETY: as in `allowed`.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        checked(libc::sched_setaffinity(0, size_of_val(&set), &set)).map(drop)
    }
}

/// Whether two CPUs are hardware threads of one core.
pub(in crate::bench::runner) fn share_a_core(left: usize, right: usize) -> bool {
    let core = |cpu| {
        read_setting(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"))
    };
    core(left).is_some_and(|siblings| Some(siblings) == core(right))
}
