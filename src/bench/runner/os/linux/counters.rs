//! The counts that the kernel keeps for a thread.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{field, read_setting};
use crate::bench::runner::os::Mapping;

/// A count that the kernel keeps for the timing thread.
pub(in crate::bench::runner) enum Counter {
    Reads,
    BytesRead,
    Writes,
    BytesFromDisk,
    MinorFaults,
    MajorFaults,
    /// This thread's, and those of its peer if it has one.
    Switches(Option<libc::pid_t>),
    /// The tail of an io_uring's completion queue.
    Completions(Mapping),
}

impl Counter {
    pub fn read(&self, counts: Option<&Counts>) -> Option<u64> {
        let usage = thread_usage;
        match self {
            Counter::Reads | Counter::BytesRead | Counter::Writes | Counter::BytesFromDisk => {
                counts?.get(self.names().0)
            }
            Counter::MinorFaults => Some(usage()?.ru_minflt as u64),
            Counter::MajorFaults => Some(usage()?.ru_majflt as u64),
            Counter::Switches(peer) => {
                let own = usage().map(|usage| (usage.ru_nvcsw + usage.ru_nivcsw) as u64)?;
                Some(own + peer.map_or(Some(0), switches_of)?)
            }
            Counter::Completions(tail) => Some(tail.load_u32().into()),
        }
    }

    /// The kernel's name for it, and what it counts.
    pub fn names(&self) -> (&'static str, &'static str) {
        match self {
            Counter::Reads => ("syscr", "read calls"),
            Counter::BytesRead => ("rchar", "bytes read"),
            Counter::Writes => ("syscw", "write calls"),
            Counter::BytesFromDisk => ("read_bytes", "bytes read from the disk"),
            Counter::MinorFaults => ("minflt", "minor faults"),
            Counter::MajorFaults => ("majflt", "major faults"),
            Counter::Switches(_) => ("switches", "context switches"),
            Counter::Completions(_) => ("completions", "completions"),
        }
    }
}

/// What [`Counter::Switches`] must be given, if this thread is the peer.
pub(in crate::bench::runner) fn this_thread() -> Option<libc::pid_t> {
    // SAFETY: it takes no pointer.
    Some(unsafe { libc::gettid() })
}

/// `/proc/thread-self/io` of the thread that opened it, less the reads of that file itself.
pub(in crate::bench::runner) struct Counts {
    file: File,
    own_reads: Cell<u64>,
    own_bytes: Cell<u64>,
}

impl Counts {
    /// `None` if the kernel keeps no such counts, or only pretends to.
    pub fn open() -> Option<Counts> {
        let file = File::open("/proc/thread-self/io").ok()?;
        let counts = Counts { file, own_reads: Cell::new(0), own_bytes: Cell::new(0) };
        // These agree only if the kernel counted the first of them.
        let (first, second) = (counts.get("syscr")?, counts.get("syscr")?);
        (first == second).then_some(counts)
    }

    /// It does not allocate, so it causes no fault for another witness to see.
    pub fn get(&self, name: &str) -> Option<u64> {
        let mut buffer = [0; 256];
        let length = self.file.read_at(&mut buffer, 0).ok()?;
        // The kernel counts a read after it has made the text.
        let own_reads = self.own_reads.replace(self.own_reads.get() + 1);
        let own_bytes = self.own_bytes.replace(self.own_bytes.get() + length as u64);
        let count: u64 = field(str::from_utf8(&buffer[..length]).ok()?, name)?.parse().ok()?;
        count.checked_sub(match name {
            "syscr" => own_reads,
            "rchar" => own_bytes,
            _ => 0,
        })
    }
}

fn thread_usage() -> Option<libc::rusage> {
    // SAFETY: zeroes are a valid `rusage`, and the pointer is to a local.
    unsafe {
        let mut usage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)
    }
}

/// How often another thread or process has left its CPU, willingly or not.
fn switches_of(task: libc::pid_t) -> Option<u64> {
    let status = read_setting(format!("/proc/{task}/status"))?;
    let count = |name| field(&status, name)?.parse::<u64>().ok();
    Some(count("voluntary_ctxt_switches")? + count("nonvoluntary_ctxt_switches")?)
}
