//! Forked children that cannot outlive the run: each is killed when its owner drops it, and when
//! the run ends, even by SIGKILL.

use std::cell::Cell;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use super::{checked, cpus, process};

/// The exit code of a child that could not get ready.
const NOT_STARTED: i32 = 125;

#[derive(Debug)]
pub(in crate::bench::runner) struct Child {
    pid: libc::pid_t,
    /// Set once it is reaped, when its pid may become another's.
    ended: Cell<Option<ExitStatus>>,
}

/// How a child stopped or ended, and the CPU time that it had used.
pub(in crate::bench::runner) struct Event {
    pub status: ExitStatus,
    pub user: Duration,
    pub system: Duration,
}

impl Child {
    /// Runs `work` in a child on `cpu`, which exits with what it returns.
    ///
    /// # Safety
    /// `work` neither allocates nor takes a lock, since another thread may hold one at the fork.
    pub unsafe fn spawn(cpu: Option<usize>, work: impl FnOnce() -> i32) -> io::Result<Child> {
        // SAFETY: the child makes only system calls, and leaves by `_exit`.
        unsafe {
            let parent = libc::getpid();
            let pid = checked(libc::fork())?;
            if pid != 0 {
                return Ok(Child { pid, ended: Cell::new(None) });
            }
            // Ctrl-C goes to the whole group, and is the parent's to handle.
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            let is_ready = process::die_with(parent) && cpus::settle(cpu).is_ok();
            libc::_exit(if is_ready { work() } else { NOT_STARTED })
        }
    }

    pub fn pid(&self) -> libc::pid_t {
        self.pid
    }

    /// Waits until it ends, or stops under tracing. A signal interrupts the wait.
    pub fn wait(&self) -> io::Result<Event> {
        self.reap(0)?.ok_or_else(|| io::ErrorKind::WouldBlock.into())
    }

    /// How it ended, if it does within a moment: its descriptors close before it can be reaped.
    pub fn end(&self) -> Option<ExitStatus> {
        for _ in 0..20 {
            if self.ended.get().is_none() && matches!(self.reap(libc::WNOHANG), Ok(None)) {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        self.ended.get()
    }

    fn reap(&self, flags: i32) -> io::Result<Option<Event>> {
        let mut status = 0;
        // SAFETY: zeroes are a valid `rusage`, and both pointers are to locals.
        let (pid, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (checked(libc::wait4(self.pid, &mut status, flags, &mut usage))?, usage)
        };
        if pid == 0 {
            return Ok(None);
        }
        let status = ExitStatus::from_raw(status);
        if status.stopped_signal().is_none() {
            self.ended.set(Some(status));
        }
        let time =
            |time: libc::timeval| Duration::new(time.tv_sec as _, time.tv_usec as u32 * 1000);
        Ok(Some(Event { status, user: time(usage.ru_utime), system: time(usage.ru_stime) }))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        while self.ended.get().is_none() {
            // SAFETY: the child is not reaped, so the pid is still its own.
            unsafe { libc::kill(self.pid, libc::SIGKILL) };
            if self.wait().is_err_and(|error| error.kind() != io::ErrorKind::Interrupted) {
                break;
            }
        }
    }
}
