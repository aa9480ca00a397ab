//! Lists the system calls that some code makes, by running it in a traced child.

use std::io;
use std::os::unix::process::ExitStatusExt;

use crate::bench::runner::os::checked;
use crate::bench::runner::os::child::Child;

const GET_SYSCALL_INFO: u32 = 0x420e;
const SYSCALL_ENTRY: u8 = 1;
const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
/// Far more than any replay makes, unless its loop has lost count.
const MOST_CALLS: usize = 1000;

/// The head of `struct ptrace_syscall_info`, which is the same on every architecture.
#[repr(C)]
#[derive(Default)]
struct SyscallInfo {
    op: u8,
    arch: u32,
    instruction_pointer: u64,
    stack_pointer: u64,
    number: u64,
}

/// The numbers of the calls that `work` makes on `cpu`, or `None` where tracing is refused.
///
/// # Safety
/// As for [`Child::spawn`].
pub(in crate::bench::runner) unsafe fn system_calls(
    cpu: Option<usize>,
    work: impl FnOnce(),
) -> io::Result<Option<Vec<u64>>> {
    // SAFETY: the caller vouches for `work`, and the rest is system calls with no pointer.
    let child = unsafe {
        Child::spawn(cpu, || {
            if libc::ptrace(libc::PTRACE_TRACEME, 0, 0usize, 0usize) == 0 {
                libc::kill(libc::syscall(libc::SYS_getpid) as libc::pid_t, libc::SIGSTOP);
                work();
            }
            0
        })
    }?;
    let options = libc::PTRACE_O_TRACESYSGOOD as usize;
    if child.wait()?.status.stopped_signal().is_none()
        || request(&child, libc::PTRACE_SETOPTIONS as _, 0, options).is_err()
    {
        return Ok(None);
    }
    follow(&child)
}

/// Steps a stopped child from one system call to the next, up to its exit.
fn follow(child: &Child) -> io::Result<Option<Vec<u64>>> {
    let mut numbers = Vec::new();
    let mut pending_signal = 0;
    loop {
        request(child, libc::PTRACE_SYSCALL as _, 0, pending_signal)?;
        let status = child.wait()?.status;
        pending_signal = match status.stopped_signal() {
            None => return Err(io::Error::other(format!("the traced child died ({status})"))),
            Some(SYSCALL_STOP) => 0,
            // A crash must run its course. Any other signal would only restart a call.
            Some(signal @ (libc::SIGSEGV | libc::SIGBUS | libc::SIGILL)) => signal as usize,
            Some(_) => 0,
        };
        let mut info = SyscallInfo::default();
        if request(child, GET_SYSCALL_INFO, size_of_val(&info), &raw mut info as usize).is_err() {
            return Ok(None);
        }
        match (info.op, info.number as i64) {
            (SYSCALL_ENTRY, libc::SYS_exit_group) => return Ok(Some(numbers)),
            (SYSCALL_ENTRY, _) if numbers.len() == MOST_CALLS => {
                return Err(io::Error::other(format!("it went on past {MOST_CALLS} system calls")));
            }
            (SYSCALL_ENTRY, _) => numbers.push(info.number),
            _ => {}
        }
    }
}

fn request(child: &Child, request: u32, address: usize, data: usize) -> io::Result<i64> {
    // SAFETY: only `GET_SYSCALL_INFO` touches our memory, and it is given the room it may use.
    checked(unsafe { libc::ptrace(request as _, child.pid(), address, data) })
}
