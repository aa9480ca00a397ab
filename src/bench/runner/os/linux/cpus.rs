//! Which CPUs the run uses.

use std::{io, mem};

use super::read_setting;
use crate::base::error::{self, Error, Result};
use crate::bench::record::Placement;
use crate::bench::runner::os::checked;

const SET_SIZE: usize = 8 * size_of::<libc::cpu_set_t>();

/// Where the two ends of a row can be put, nearest first.
pub(in crate::bench::runner) const PLACEMENTS: &[Placement] =
    &[Placement::OneCore, Placement::TwoCores];

/// Pins this thread to `wanted`, or to a CPU of its own choice. Returns that CPU, and another for a
/// row on two cores.
pub(in crate::bench::runner) fn enter(wanted: Option<usize>) -> Result<[Option<usize>; 2]> {
    let allowed = allowed().unwrap_or_default();
    // The same one on every run, and not the first, which takes the most interrupts.
    let cpu = wanted.or(allowed.iter().take(2).copied().next_back()).unwrap_or(0);
    settle(Some(cpu)).map_err(|cause| {
        let allowed: Vec<String> = allowed.iter().map(usize::to_string).collect();
        Error::new(format!("cannot run on CPU {cpu}: {}", error::describe(&cause)))
            .help(format!("give `--cpu` one of {}", allowed.join(", ")))
    })?;
    let others = allowed.into_iter().filter(|&other| other != cpu);
    Ok([Some(cpu), others.min_by_key(|&other| (share_a_core(cpu, other), other < cpu))])
}

/// The CPUs that this thread may run on.
fn allowed() -> io::Result<Vec<usize>> {
    // SAFETY: zeroes are an empty set, its size is given, and every index is within it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        checked(libc::sched_getaffinity(0, size_of_val(&set), &mut set))?;
        Ok((0..SET_SIZE).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect())
    }
}

/// Keeps this thread on `cpu`. It does not allocate.
pub(in crate::bench::runner) fn settle(cpu: Option<usize>) -> io::Result<()> {
    let cpu =
        cpu.filter(|&cpu| cpu < SET_SIZE).ok_or(io::Error::from_raw_os_error(libc::EINVAL))?;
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
