//! Other names of known callees, and the imports that never return. Names match whole.

use crate::image::demangle;

/// The name that a contract would use for `symbol`.
pub(crate) fn canonical(symbol: &str) -> &str {
    match symbol {
        "pread64" | "__pread64" | "__libc_pread" | "__libc_pread64" => "pread",
        "pwrite64" | "__pwrite64" | "__libc_pwrite" | "__libc_pwrite64" => "pwrite",
        "pread$NOCANCEL" | "__pread64_chk" => "pread",
        "preadv64" => "preadv",
        "pwritev64" => "pwritev",
        "__read" | "__libc_read" | "read$NOCANCEL" => "read",
        "__write" | "__libc_write" | "write$NOCANCEL" => "write",
        "__clock_gettime" => "clock_gettime",
        "__getpid" => "getpid",
        "__getppid" => "getppid",
        "fstat64" | "__fstat64" | "fstat$INODE64" => "fstat",
        "stat64" | "stat$INODE64" => "stat",
        "lstat64" | "lstat$INODE64" => "lstat",
        "fstatat64" | "newfstatat" => "fstatat",
        "open64" | "__open_2" | "__open64_2" => "open",
        "lseek64" => "lseek",
        "mmap64" => "mmap",
        "__error" => "__errno_location",
        _ => {
            let revised =
                || ["__isoc99_", "__isoc23_"].iter().find_map(|it| symbol.strip_prefix(it));
            unfortified(symbol).or_else(revised).unwrap_or(symbol)
        }
    }
}

/// The system calls, other than one of its own name, that a function of the C library may be.
pub(crate) fn system_calls_behind(function: &str) -> &'static [&'static str] {
    match function {
        "pread" => &["pread64"],
        "pwrite" => &["pwrite64"],
        "stat" | "lstat" | "fstat" | "fstatat" => &["newfstatat"],
        "open" | "creat" | "openat64" => &["openat"],
        "send" => &["sendto"],
        "recv" => &["recvfrom"],
        "fork" | "vfork" => &["clone"],
        "wait" | "waitpid" => &["wait4"],
        "sleep" | "usleep" | "nanosleep" => &["nanosleep", "clock_nanosleep"],
        "select" | "pselect" => &["pselect6"],
        "poll" => &["ppoll"],
        "epoll_wait" => &["epoll_pwait"],
        "pipe" => &["pipe2"],
        "dup2" => &["dup3"],
        "access" => &["faccessat"],
        "sigaction" | "signal" => &["rt_sigaction"],
        "sigprocmask" | "pthread_sigmask" => &["rt_sigprocmask"],
        "sbrk" => &["brk"],
        "exit" | "_exit" | "_Exit" => &["exit_group"],
        _ => &[],
    }
}

/// The function that `_FORTIFY_SOURCE` replaced with `symbol`.
fn unfortified(symbol: &str) -> Option<&str> {
    const FORTIFIED: &[&str] = &[
        "explicit_bzero",
        "fgets",
        "fprintf",
        "fread",
        "getcwd",
        "longjmp",
        "memcpy",
        "memmove",
        "mempcpy",
        "memset",
        "poll",
        "ppoll",
        "pread",
        "printf",
        "read",
        "readlink",
        "realpath",
        "recv",
        "recvfrom",
        "snprintf",
        "sprintf",
        "stpcpy",
        "stpncpy",
        "strcat",
        "strcpy",
        "strncat",
        "strncpy",
        "vfprintf",
        "vprintf",
        "vsnprintf",
        "vsprintf",
    ];
    let name = symbol.strip_prefix("__")?.strip_suffix("_chk")?;
    FORTIFIED.contains(&name).then_some(name)
}

/// Whether an import is declared never to return. A function in the file is judged by its code.
pub(crate) fn never_returns(symbol: &str) -> bool {
    const C: &[&str] = &[
        "abort",
        "exit",
        "_exit",
        "_Exit",
        "quick_exit",
        "pthread_exit",
        "err",
        "errx",
        "verr",
        "verrx",
        "longjmp",
        "_longjmp",
        "siglongjmp",
        "__assert_fail",
        "__assert_rtn",
        "__assert_perror_fail",
        "__stack_chk_fail",
        "__chk_fail",
        "__fortify_fail",
        "__cxa_throw",
        "__cxa_rethrow",
        "__cxa_bad_cast",
        "__cxa_bad_typeid",
        "__cxa_throw_bad_array_new_length",
        "__cxa_call_unexpected",
        "__cxa_call_terminate",
        "_Unwind_Resume",
        "_ZSt9terminatev",
    ];
    const PREFIXES: &[&str] = &[
        "__asan_report_",
        "std::__throw_",
        "std::__1::__throw_",
        "std::__glibcxx_assert_fail",
        "alloc::alloc::handle_alloc_error",
        "std::process::abort",
        "std::process::exit",
    ];
    C.contains(&canonical(symbol))
        || (starts_with_any(&demangle(symbol), PREFIXES) && !symbol.ends_with("_noabort"))
        || is_rust_panic(symbol)
        || (symbol.starts_with("__ubsan_handle_") && symbol.ends_with("_abort"))
}

/// Whether it is one of the Rust library's ways to panic, many of which do not say so.
pub(crate) fn is_rust_panic(symbol: &str) -> bool {
    const PREFIXES: &[&str] = &[
        "core::panicking::panic",
        "core::panicking::assert_failed",
        "core::option::unwrap_failed",
        "core::option::expect_failed",
        "core::result::unwrap_failed",
        "core::cell::panic_already_",
        "core::str::slice_error_fail",
        "alloc::raw_vec::capacity_overflow",
        "alloc::raw_vec::handle_error",
    ];
    let name = demangle(symbol);
    starts_with_any(&name, PREFIXES)
        || (name.starts_with("core::slice::") && name.ends_with("_fail"))
        || (is_rust_library(&name) && name.ends_with("::assert_failed"))
}

/// Whether a callee that is seen not to return is a panic of Rust's library.
pub(crate) fn is_rust_dead_end(symbol: &str) -> bool {
    let name = demangle(symbol);
    // C++ has a `std` too, but its names end in a parameter list.
    is_rust_library(&name)
        && !name.contains('(')
        && !name.starts_with("std::process::")
        && !name.ends_with("handle_alloc_error")
}

fn is_rust_library(name: &str) -> bool {
    starts_with_any(name.trim_start_matches('<'), &["core::", "alloc::", "std::"])
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
