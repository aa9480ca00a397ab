//! Other names of known callees, and the imports that never return. Names match whole.

use crate::image::demangle;

/// glibc's functions that have a twin for large files, which `-D_FILE_OFFSET_BITS=64` picks. A
/// user's `hash64` is no twin of `hash`, so the ending alone cannot tell. A test holds this to glibc.
const LARGE_FILE_TWINS: &str = "aio_cancel aio_error aio_fsync aio_read aio_return aio_suspend \
    aio_write alphasort creat fallocate fcntl fgetpos fopen freopen fseeko fsetpos fstat fstatat \
    fstatfs fstatvfs ftello ftruncate ftw getdents getdirentries getrlimit glob globfree lio_listio \
    lockf lseek lstat mkostemp mkostemps mkstemp mkstemps mmap nftw open openat posix_fadvise \
    posix_fallocate pread preadv prlimit pwrite pwritev readdir scandir scandirat sendfile \
    setrlimit stat statfs statvfs tmpfile truncate versionsort";

/// What glibc's headers put before a name, to pick a standard's version of the function.
const REVISIONS: [&str; 6] = ["__isoc99_", "__isoc23_", "__xpg_", "__posix_", "__sysv_", "__bsd_"];

/// The name that a contract would use for `symbol`.
pub(crate) fn canonical(symbol: &str) -> &str {
    let name = without_reserved_parts(without_darwin_variant(symbol));
    let plain = name.strip_suffix("64").filter(|plain| {
        plain.starts_with("__") || LARGE_FILE_TWINS.split(' ').any(|twin| twin == *plain)
    });
    match plain.unwrap_or(name) {
        "__pread" | "__libc_pread" => "pread",
        "__pwrite" | "__libc_pwrite" => "pwrite",
        "__read" | "__libc_read" => "read",
        "__write" | "__libc_write" => "write",
        "__clock_gettime" => "clock_gettime",
        // The headers call it only for this one.
        "__getdelim" => "getline",
        "__getpid" => "getpid",
        "__getppid" => "getppid",
        "__error" => "__errno_location",
        "__fstat" | "__fxstat" => "fstat",
        "__xstat" => "stat",
        "__lxstat" => "lstat",
        "newfstatat" | "__fxstatat" => "fstatat",
        "_setjmp" => "setjmp",
        "__sigsetjmp" => "sigsetjmp",
        "__assert_fail" | "__assert_rtn" => "assert",
        "__xmknod" => "mknod",
        "__xmknodat" => "mknodat",
        "preadv64v2" => "preadv2",
        "pwritev64v2" => "pwritev2",
        "readdir64_r" => "readdir_r",
        "fts64_children" => "fts_children",
        "fts64_close" => "fts_close",
        "fts64_open" => "fts_open",
        "fts64_read" => "fts_read",
        "fts64_set" => "fts_set",
        other if other.starts_with("__") => name,
        other => other,
    }
}

/// Before glibc 2.33 the `stat` family took a version before its own arguments.
pub(super) fn takes_version_first(symbol: &str) -> bool {
    symbol.starts_with("__") && symbol.contains("xstat")
}

/// `readdir` for `readdir$INODE64`.
fn without_darwin_variant(symbol: &str) -> &str {
    let is_variant = |byte: u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$');
    match symbol.split_once('$') {
        Some((name, variant)) if !name.is_empty() && variant.bytes().all(is_variant) => name,
        _ => symbol,
    }
}

/// The function that `_FORTIFY_SOURCE`, or a standard, replaced with `symbol`.
fn without_reserved_parts(symbol: &str) -> &str {
    let Some(inner) = symbol.strip_prefix("__") else { return symbol };
    let opens = |name: &&str| name.contains("open");
    let fortified = inner.strip_suffix("_chk").or(inner.strip_suffix("_2").filter(opens));
    fortified.or_else(|| REVISIONS.iter().find_map(|it| symbol.strip_prefix(it))).unwrap_or(symbol)
}

pub(crate) fn is_setjmp(symbol: &str) -> bool {
    matches!(canonical(symbol), "setjmp" | "sigsetjmp")
}

pub(crate) fn is_longjmp(symbol: &str) -> bool {
    matches!(canonical(symbol), "longjmp" | "_longjmp" | "siglongjmp")
}

/// Whether these names of one function are those of glibc's own, which keeps a reserved twin of each.
pub(crate) fn has_reserved_twin(names: &[String]) -> bool {
    let is_twin = |name: &str| {
        let mut plain = ["__", "__libc_", "_IO_"].iter().filter_map(|it| name.strip_prefix(it));
        plain.any(|plain| names.iter().any(|other| other == plain))
    };
    names.iter().any(|name| is_twin(name) || (name.starts_with("__") && name.ends_with("_chk")))
}

/// The system calls, other than one of its own name, that a function of the C library may be.
pub(crate) fn system_calls_behind(function: &str) -> &'static [&'static str] {
    match function {
        "getdents" => &["getdents64"],
        "prlimit" => &["prlimit64"],
        "pread" => &["pread64"],
        "pwrite" => &["pwrite64"],
        "stat" | "lstat" | "fstat" | "fstatat" => &["newfstatat"],
        "open" | "creat" => &["openat"],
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

/// The functions whose whole job a header or a compiler gives to `symbol`, so that a ban on one of
/// them could never match.
pub(crate) fn does_job_of(symbol: &str) -> &'static [&'static str] {
    match canonical(symbol) {
        "puts" | "putchar" => &["printf"],
        "fwrite" | "fputs" | "fputc" => &["fprintf", "fputs"],
        "putc" => &["putchar", "printf"],
        "getc" => &["getchar"],
        "vfprintf" => &["vprintf"],
        "strtol" => &["atoi", "atol"],
        "strtoll" => &["atoll"],
        "strtod" => &["atof"],
        "__uflow" => &["getc_unlocked", "fgetc_unlocked", "getchar_unlocked"],
        "__overflow" => &["putc_unlocked", "fputc_unlocked", "putchar_unlocked"],
        "__ctype_tolower_loc" => &["tolower"],
        "__ctype_toupper_loc" => &["toupper"],
        "__ctype_b_loc" => &[
            "isalnum", "isalpha", "isdigit", "islower", "isprint", "ispunct", "isspace", "isupper",
            "isxdigit",
        ],
        "calloc" => &["malloc"],
        "stpcpy" => &["strcpy"],
        "memmove" => &["bcopy"],
        "memset" => &["bzero"],
        "bzero" | "__bzero" => &["memset"],
        "bcmp" => &["memcmp"],
        "sincos" => &["sin", "cos"],
        "sincosf" => &["sinf", "cosf"],
        _ => &[],
    }
}

/// Those that a compiler replaces with `symbol` only where that does less, or that a ban on it is
/// easily meant to cover.
pub(crate) fn stands_in_for(symbol: &str) -> &'static [&'static str] {
    match canonical(symbol) {
        "calloc" => &["memset"],
        "malloc" => &["realloc"],
        "strcpy" | "stpcpy" => &["sprintf", "strcat"],
        "memcpy" => &["memmove"],
        "sqrt" | "exp2" => &["pow"],
        "sqrtf" | "exp2f" => &["powf"],
        // `operator new[]` and `operator delete[]`.
        "_Znam" => &["_Znwm"],
        "_ZdaPv" | "_ZdaPvm" => &["_ZdlPv"],
        _ => &[],
    }
}

/// The other functions that have only `symbol` under `_FORTIFY_SOURCE`.
pub(crate) fn shares_symbol_with(symbol: &str) -> &'static [&'static str] {
    if symbol == "__longjmp_chk" { &["_longjmp", "siglongjmp"] } else { &[] }
}

/// Whether the C library's function of this name exits, given a status other than zero. No standard
/// reserves these names, and programs have loggers of their own that share them.
pub(crate) fn exits_with_status(symbol: &str) -> bool {
    matches!(symbol, "error" | "error_at_line") || always_exits_with_status(symbol)
}

/// Those of them that exit whatever the status.
pub(crate) fn always_exits_with_status(symbol: &str) -> bool {
    matches!(symbol, "err" | "errx" | "verr" | "verrx" | "errc" | "verrc")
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
        "thrd_exit",
        "__assert",
        "longjmp",
        "_longjmp",
        "siglongjmp",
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
        || matches!(symbol, "__assert_fail" | "__assert_rtn")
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
        && !name.ends_with("::exit")
        && !name.ends_with("handle_alloc_error")
}

/// Whether it is a Rust function whose code is in some other crate than the standard library's.
pub(crate) fn is_rust_dependency(symbol: &str) -> bool {
    const STANDARD: [&str; 6] = ["core", "alloc", "std", "std_detect", "hashbrown", "__rustc"];
    let name = if is_rust_symbol(symbol) { demangle(symbol) } else { String::new() };
    let paths = name.split(|it: char| !it.is_alphanumeric() && !matches!(it, '_' | ':'));
    let mut roots = paths.filter_map(|path| path.split_once("::")).map(|(root, _)| root);
    roots.any(|root| !root.is_empty() && !STANDARD.contains(&root))
}

/// Whether it is a method of one of Rust's iterator adapters, any of which may wrap a `filter`.
pub(crate) fn is_iterator_adapter(symbol: &str) -> bool {
    demangle(symbol).starts_with("<core::iter::adapters::")
}

/// Whether it is mangled as Rust's are.
pub(crate) fn is_rust_symbol(symbol: &str) -> bool {
    // C++ mangles a plain path as Rust does, but for the hash.
    (symbol.starts_with("_R") || symbol.contains("17h"))
        && rustc_demangle::try_demangle(symbol).is_ok()
}

fn is_rust_library(name: &str) -> bool {
    starts_with_any(name.trim_start_matches('<'), &["core::", "alloc::", "std::"])
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
