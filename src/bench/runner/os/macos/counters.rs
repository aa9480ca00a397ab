//! The counts that the kernel keeps for a task, over all its threads.
//!
//! They are those of `task_info`'s `TASK_EVENTS_INFO`, from which `getrusage` takes its own. They
//! are read by `proc_pidinfo`, which needs no right to a child's task and sends no message itself.

use std::cell::Cell;
use std::mem;

/// A count of this task's, or with a pid, of that task's alone.
pub(in crate::bench::runner) enum Counter {
    /// BSD calls and Mach traps together.
    SystemCalls(Option<libc::pid_t>),
    /// The count of those received is no use: it leaves out each that found its receiver waiting.
    MessagesSent(Option<libc::pid_t>),
    BytesFromDisk,
    MinorFaults,
    MajorFaults,
    /// This task's, and those of its peer if that is another.
    Switches(Option<libc::pid_t>),
}

impl Counter {
    pub fn read(&self, counts: Option<&Counts>) -> Option<u64> {
        let counts = counts?;
        // The kernel's counts stop at this value.
        let count = |count: i32| u64::try_from(count).ok().filter(|_| count < i32::MAX);
        match *self {
            Counter::SystemCalls(task) => {
                let info = counts.of(task)?;
                let own_calls = if task.is_none() { counts.own_calls.get() } else { 0 };
                (count(info.pti_syscalls_unix)? + count(info.pti_syscalls_mach)?)
                    .checked_sub(own_calls)
            }
            Counter::MessagesSent(task) => count(counts.of(task)?.pti_messages_sent),
            Counter::BytesFromDisk => counts.bytes_from_disk(),
            Counter::MinorFaults => {
                let info = counts.of(None)?;
                count(info.pti_faults)?.checked_sub(count(info.pti_pageins)?)
            }
            Counter::MajorFaults => count(counts.of(None)?.pti_pageins),
            Counter::Switches(peer) => {
                let switches = |task| count(counts.of(task)?.pti_csw);
                Some(switches(None)? + peer.map_or(Some(0), |pid| switches(Some(pid)))?)
            }
        }
    }

    /// Its name in a record, and what it counts.
    pub fn names(&self) -> (&'static str, &'static str) {
        match self {
            Counter::SystemCalls(None) => ("syscalls", "system calls and Mach traps"),
            Counter::SystemCalls(_) => {
                ("server_syscalls", "system calls and Mach traps in the server")
            }
            Counter::MessagesSent(None) => ("messages_sent", "Mach messages sent"),
            Counter::MessagesSent(_) => {
                ("server_messages_sent", "Mach messages sent by the server")
            }
            Counter::BytesFromDisk => ("read_bytes", "bytes read from the disk"),
            Counter::MinorFaults => ("minflt", "minor faults"),
            Counter::MajorFaults => ("majflt", "major faults"),
            Counter::Switches(_) => ("switches", "context switches"),
        }
    }
}

/// What [`Counter::Switches`] must be given, if this thread is the peer: its task is counted.
pub(in crate::bench::runner) fn this_thread() -> Option<libc::pid_t> {
    None
}

/// Reads the counts, and keeps track of the one system call that each reading makes.
pub(in crate::bench::runner) struct Counts {
    pid: libc::pid_t,
    own_calls: Cell<u64>,
}

impl Counts {
    /// `None` if the kernel withholds the counts, or they do not move as they should.
    pub fn open() -> Option<Counts> {
        let counts = Counts { pid: std::process::id() as libc::pid_t, own_calls: Cell::new(0) };
        let read = || Counter::SystemCalls(None).read(Some(&counts));
        // Two agree only if the kernel counted one call between them. Another thread may add some.
        (0..100).any(|_| read().is_some_and(|first| read() == Some(first))).then_some(counts)
    }

    fn of(&self, task: Option<libc::pid_t>) -> Option<libc::proc_taskinfo> {
        const SIZE: i32 = size_of::<libc::proc_taskinfo>() as i32;
        let pid = task.unwrap_or(self.pid);
        self.own_calls.set(self.own_calls.get() + 1);
        // SAFETY: zeroes are a valid structure, and its size is given.
        unsafe {
            let mut info: libc::proc_taskinfo = mem::zeroed();
            let filled =
                libc::proc_pidinfo(pid, libc::PROC_PIDTASKINFO, 0, (&raw mut info).cast(), SIZE);
            (filled == SIZE).then_some(info)
        }
    }

    fn bytes_from_disk(&self) -> Option<u64> {
        self.own_calls.set(self.own_calls.get() + 1);
        // SAFETY: zeroes are a valid structure, and it is the one that the flavour asks for.
        unsafe {
            let mut usage: libc::rusage_info_v2 = mem::zeroed();
            let result =
                libc::proc_pid_rusage(self.pid, libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
            (result == 0).then_some(usage.ri_diskio_bytesread)
        }
    }
}
