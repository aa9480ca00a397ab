//! What is known of the C library's functions and the system calls of the same names.
//!
//! A modelled callee writes nothing of its caller's but the one buffer listed, and keeps no pointer.

mod aliases;
mod clocks;
mod conduct;
mod focus;
mod helpers;

pub(crate) use aliases::{
    always_exits_with_status, canonical, does_job_of, exits_with_status, has_reserved_twin,
    is_iterator_adapter, is_longjmp, is_rust_dead_end, is_rust_dependency, is_rust_panic,
    is_rust_symbol, is_setjmp, never_returns, shares_symbol_with, stands_in_for,
    system_calls_behind,
};
pub(crate) use clocks::{Clock, clock, clock_needles, reading_argument, takes_no_time};
pub(crate) use conduct::{
    ALLOCATE_EXCEPTION, Conduct, RESUME, Repute, THROW, changes_container, ends_without_message,
    frees_memory, grows_its_object, is_last_resort, is_operator_delete, is_rust_panic_runtime,
    is_standard_library, leaves_memory_unset, linked_container, yields_every_item,
};
pub(crate) use focus::{CalleeName, Focus};
pub(crate) use helpers::{
    has, helper_classes, is_always_a_call, is_stack_probe, vector_variant_bits,
};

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

/// Whether compilers rely on what a function of this name does, so that any definition must do it.
pub(crate) fn is_builtin(name: &str) -> bool {
    matches!(canonical(name), "memcpy" | "memmove" | "memset")
}

/// Whether a stub may fill in an argument between those that the caller sets.
pub(crate) fn takes_selector(name: &str) -> bool {
    name.starts_with("objc_msgSend")
}

/// What the arguments of a call must be for it to do what its callee only sometimes does. They
/// count from 0.
#[derive(Clone, Copy)]
pub(crate) enum Telltale {
    /// The second is a format of `char`s that may ask for memory.
    Format,
    /// The first is a constant string, as when it stands for `fprintf`.
    Text,
    /// These have these values, as when it stands for `atoi`.
    Constants(&'static [(usize, u64)]),
}

pub(crate) fn telltale(name: &str) -> Option<Telltale> {
    Some(match canonical(name) {
        "sscanf" | "vsscanf" => Telltale::Format,
        "fwrite" => Telltale::Text,
        "strtol" | "strtoll" => Telltale::Constants(&[(1, 0), (2, 10)]),
        "strtod" | "memset" => Telltale::Constants(&[(1, 0)]),
        _ => return None,
    })
}

/// The model of a callee, under any of its names.
pub(crate) fn lookup(name: &str) -> Option<Model> {
    use BufferSize::{Argument, Fixed};
    let plain = |returns| Model { returns, writes: None, reads: None };
    let writing = |returns, argument, size| Model {
        returns,
        writes: Some(Buffer { argument, size }),
        reads: None,
    };
    let shift = usize::from(aliases::takes_version_first(name));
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
        "fstat" | "stat" | "lstat" => writing(Returns::Status, 1 + shift, Fixed(128)),
        "fstatat" => writing(Returns::Status, 2 + shift, Fixed(128)),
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
    fn every_twin_in_glibc_is_known_by_its_plain_name() {
        let path =
            crate::machine::tests::library_path(crate::base::arch::Arch::X86_64, "libc.so.6");
        let input = crate::image::Input::open(&path).unwrap();
        let images = input.images().unwrap();
        let names = Vec::from_iter(images[0].definitions().map(|(name, _)| name.into_owned()));
        let mut twins = 0;
        for name in &names {
            let fortified = name.strip_prefix("__").and_then(|it| it.strip_suffix("_chk"));
            // `strtof64` is for another type, and no twin.
            let plain = fortified.unwrap_or(name).replace("64", "");
            if plain != *name
                && !plain.starts_with('_')
                && !name.contains("f64")
                && names.contains(&plain)
            {
                assert_eq!(canonical(name), plain);
                twins += 1;
            }
        }
        assert!(twins > 120, "{twins}");
        for own in ["hash64", "__hash64", "__step_2", "objc_msgSend$size"] {
            assert_eq!(canonical(own), own);
        }
    }

    #[test]
    fn aliases_share_a_model_and_similar_names_do_not() {
        assert!(lookup("pread").is_some());
        assert_eq!(lookup("__pread64_chk"), lookup("pread"));
        assert_eq!(lookup("preadv"), None);
        assert_eq!(lookup("my_memcpy"), None);
    }
}
