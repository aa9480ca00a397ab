//! What is known of the C library's functions and the system calls of the same names.
//!
//! A modelled callee writes nothing of its caller's but the one buffer listed, and keeps no pointer.

mod aliases;
mod clocks;
mod focus;

pub(crate) use aliases::{
    canonical, is_rust_dead_end, is_rust_panic, never_returns, system_calls_behind,
};
pub(crate) use clocks::{clock_needles, is_clock, takes_no_time};
pub(crate) use focus::{CalleeName, Focus};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Model {
    pub returns: Returns,
    pub writes: Option<Buffer>,
    /// The argument, from 0, whose bytes it copies or examines.
    pub reads: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Returns {
    /// How many bytes it moved, of as many as this argument asked for, or a negative error.
    Count {
        requested: usize,
    },
    /// A process or user id.
    Id,
    /// Zero, or an error.
    Status,
    FirstArgument,
    Nothing,
    /// The address of `errno`.
    ThreadLocal,
    /// A number that has no value set aside for failure.
    Number,
}

/// Memory that a callee writes. Arguments count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Buffer {
    pub argument: usize,
    pub size: BufferSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BufferSize {
    Argument(usize),
    Fixed(u64),
    Unstated,
}

/// The function that makes the system call named by its first argument.
pub(crate) const SYSTEM_CALL_WRAPPER: &str = "syscall";

/// The model of a callee, under any of its names.
pub(crate) fn lookup(name: &str) -> Option<Model> {
    use BufferSize::{Argument, Fixed};
    let plain = |returns| Model { returns, writes: None, reads: None };
    let writing = |returns, argument, size| Model {
        returns,
        writes: Some(Buffer { argument, size }),
        reads: None,
    };
    let count = |requested| Returns::Count { requested };
    Some(match canonical(name) {
        "read" | "pread" | "recv" => writing(count(2), 1, Argument(2)),
        "getrandom" => writing(count(1), 0, Argument(1)),
        "write" | "pwrite" | "send" => plain(count(2)),
        "memcpy" | "memmove" => {
            Model { reads: Some(1), ..writing(Returns::FirstArgument, 0, Argument(2)) }
        }
        "memset" => writing(Returns::FirstArgument, 0, Argument(2)),
        "bzero" | "__bzero" | "explicit_bzero" => writing(Returns::Nothing, 0, Argument(1)),
        "strlen" => Model { reads: Some(0), ..plain(Returns::Number) },
        "clock_gettime" | "clock_getres" => writing(Returns::Status, 1, Fixed(16)),
        // `struct stat` is 128 or 144 bytes, and the last 16 of those are spare.
        "fstat" | "stat" | "lstat" => writing(Returns::Status, 1, Fixed(128)),
        "fstatat" => writing(Returns::Status, 2, Fixed(128)),
        "statx" => writing(Returns::Status, 4, Fixed(256)),
        "getrusage" => writing(Returns::Status, 1, Fixed(144)),
        "getpid" | "getppid" | "gettid" | "getuid" | "geteuid" | "getgid" | "getegid" => {
            plain(Returns::Id)
        }
        "sched_yield" => plain(Returns::Status),
        "__errno_location" => plain(Returns::ThreadLocal),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_share_a_model_and_similar_names_do_not() {
        assert!(lookup("pread").is_some());
        assert_eq!(lookup("__pread64_chk"), lookup("pread"));
        assert_eq!(lookup("preadv"), None);
        assert_eq!(lookup("my_memcpy"), None);
    }
}
