//! The counts that the kernel keeps for a thread.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{field, read_setting};

/// `/proc/thread-self/io` of the thread that opened it, less the reads of that file itself.
pub(in crate::bench::runner) struct IoCounts {
    file: File,
    own_reads: Cell<u64>,
    own_bytes: Cell<u64>,
}

impl IoCounts {
    /// `None` if the kernel keeps no such counts, or only pretends to.
    pub fn open() -> Option<IoCounts> {
        let file = File::open("/proc/thread-self/io").ok()?;
        let counts = IoCounts { file, own_reads: Cell::new(0), own_bytes: Cell::new(0) };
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

pub(in crate::bench::runner) fn thread_usage() -> Option<libc::rusage> {
    // SAFETY: zeroes are a valid `rusage`, and the pointer is to a local.
    unsafe {
        let mut usage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)
    }
}

/// How often another thread or process has left its CPU, willingly or not.
pub(in crate::bench::runner) fn switches_of(task: libc::pid_t) -> Option<u64> {
    let status = read_setting(format!("/proc/{task}/status"))?;
    let count = |name| field(&status, name)?.parse::<u64>().ok();
    Some(count("voluntary_ctxt_switches")? + count("nonvoluntary_ctxt_switches")?)
}
