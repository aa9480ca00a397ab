//! Which of the standard libraries' entry points panic, and which allocate.

use super::aliases::{is_rust_dependency, is_rust_symbol};
use super::helpers::has;
use super::{canonical, is_rust_dead_end, is_rust_panic, lookup};
use crate::image::demangle;

/// What a callee may be banned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conduct {
    /// A Rust panic, a C++ throw or `terminate`, a failed `assert`, `abort`.
    Panic,
    /// Taking or growing heap memory.
    Allocate,
}

/// What a function's name says of some conduct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Repute {
    /// Nothing: its code tells, and an import is taken not to.
    None,
    /// It is Rust's or C++'s library, much of which does. Only its code can clear it.
    Suspect,
    /// It is known not to, though its code may hold what never runs.
    Clear,
    /// It is known to be able to. Where the file has its code, that tells more.
    Likely,
    /// That is its job.
    Certain,
}

const C_PANICS: &str = "abort assert __assert __assert_perror_fail __cxa_throw __cxa_rethrow \
    __cxa_bad_cast __cxa_bad_typeid __cxa_throw_bad_array_new_length __cxa_call_unexpected \
    __cxa_call_terminate __cxa_pure_virtual __clang_call_terminate _Unwind_RaiseException \
    rust_begin_unwind rust_panic";
const LIBRARY_PANICS: &str = "std::terminate std::rethrow_exception std::unexpected \
    std::__glibcxx_assert_fail std::__libcpp_verbose_abort std::process::abort \
    std::panic::resume_unwind std::panic::panic_any std::panicking::begin_panic \
    alloc::alloc::handle_alloc_error __rustc::rust_begin_unwind __rustc::rust_panic";

const C_ALLOCATORS: &str = "malloc calloc realloc reallocf reallocarray aligned_alloc \
    posix_memalign memalign valloc pvalloc strdup strndup __strdup __strndup wcsdup asprintf \
    vasprintf getline getdelim __getdelim open_memstream fopen fdopen opendir fdopendir scandir \
    sbrk brk mallocx rallocx canonicalize_file_name get_current_dir_name tempnam tmpfile popen \
    fmemopen getaddrinfo getifaddrs regcomp backtrace_symbols tsearch hcreate glob setenv \
    pthread_create thrd_create __sched_cpualloc hcreate_r fts_open argz_add argz_append argz_create \
    argz_create_sep envz_add _obstack_begin _obstack_newchunk open_wmemstream fopencookie \
    scandirat if_nameindex posix_spawn_file_actions_addopen posix_spawn_file_actions_addclose \
    posix_spawn_file_actions_adddup2";
/// These do when they are given no buffer or a large input, or on their first use.
const C_SOMETIMES_ALLOCATORS: &str = "realpath getcwd __cxa_demangle qsort qsort_r regexec \
    localtime localtime_r gmtime gmtime_r mktime timegm ctime ctime_r tzset strftime strptime \
    dlopen dlsym dlerror backtrace setlocale newlocale duplocale iconv_open strerror strsignal \
    getpwnam getpwnam_r getpwuid getpwuid_r getgrnam getgrnam_r getgrgid getgrgid_r gethostbyname \
    getnameinfo putenv atexit __cxa_atexit __cxa_thread_atexit pthread_setspecific pthread_atfork \
    __register_atfork wordexp ftw nftw syslog vsyslog strerror_l";
/// These do for a conversion such as `%ms`.
const C_STRING_SCANNERS: &str = "sscanf vsscanf swscanf vswscanf";
/// These take a stream's buffer when they are the first to use it.
const C_STREAM_USERS: &str = "printf vprintf fprintf vfprintf dprintf vdprintf wprintf fwprintf \
    puts fputs putchar putc fputc fwrite __overflow scanf vscanf fscanf vfscanf fgets getchar getc \
    fgetc fread __uflow ungetc fseek fseeko setvbuf freopen perror psignal warn warnx vwarn \
    vwarnx vwprintf vfwprintf fputws putwchar putwc fputwc wscanf vwscanf fwscanf vfwscanf fgetws \
    getwchar getwc fgetwc ungetwc putw getw";
/// What glibc, Darwin, jemalloc, mimalloc and tcmalloc put before those names.
const ALLOCATOR_PREFIXES: [&str; 8] =
    ["", "__libc_", "malloc_zone_", "malloc_type_", "je_", "_rjem_", "mi_", "tc_"];
const RUST_ALLOCATORS: &str = "__rust_alloc __rust_alloc_zeroed __rust_realloc";

/// The last parts of the names of `std::string`'s members that can grow it, and so can throw.
const STRING_GROWERS: &str = "_M_create _M_append _M_assign _M_replace _M_replace_aux _M_mutate \
    _M_construct __grow_by __grow_by_and_replace __init append assign insert replace reserve \
    resize push_back operator+=";
const RUST_GROWERS: &str = "grow_one grow_amortized do_reserve_and_handle reserve_rehash";
/// These return the memory that they take.
const RUST_MAKERS: &str = "finish_grow alloc_err format_inner to_uppercase to_lowercase";

pub(crate) const ALLOCATE_EXCEPTION: &str = "__cxa_allocate_exception";
pub(crate) const RESUME: &str = "_Unwind_Resume";
pub(crate) const THROW: &str = "__cxa_throw";
/// The classes of C++'s exceptions, besides those named `*_error` and `bad_*`.
const EXCEPTIONS: &str = "exception out_of_range invalid_argument";

/// These do neither.
const HARMLESS: &str = "__rust_dealloc __rust_no_alloc_shim_is_unstable_v2 \
    core::slice::memchr::memchr_aligned core::str::count::do_count_chars \
    core::str::count::char_count_general_case core::str::converts::from_utf8 \
    std::_Rb_tree_increment std::_Rb_tree_decrement \
    std::_Rb_tree_insert_and_rebalance std::_Rb_tree_rebalance_for_erase std::_Hash_bytes \
    std::__detail::_List_node_base::_M_hook std::__detail::_List_node_base::_M_unhook \
    std::__detail::_List_node_base::_M_transfer std::chrono::_V2::steady_clock::now \
    std::chrono::_V2::system_clock::now std::chrono::steady_clock::now \
    std::chrono::system_clock::now std::__next_prime";
const HARMLESS_STRING_MEMBERS: &str = "compare find rfind find_first_of find_last_of \
    find_first_not_of find_last_not_of swap _M_dispose _M_erase ~basic_string";

impl Conduct {
    pub const ALL: [Conduct; 2] = [Conduct::Panic, Conduct::Allocate];

    pub fn name(self) -> &'static str {
        match self {
            Conduct::Panic => "panic",
            Conduct::Allocate => "allocate",
        }
    }

    /// Of the function with this symbol. `comes_back` is whether the call to it does.
    pub fn repute(self, symbol: &str, comes_back: bool) -> Repute {
        let name = Name::of(symbol);
        if name.is_panic() || (!comes_back && is_rust_dead_end(symbol)) {
            return if self == Conduct::Panic { Repute::Certain } else { Repute::Clear };
        }
        let (is_new, is_free) = (is_new(symbol), frees_memory(symbol));
        match self {
            Conduct::Allocate if is_new || name.is_allocator() => Repute::Certain,
            Conduct::Panic if is_new && !symbol.ends_with("nothrow_t") => Repute::Likely,
            _ if is_free || name.is_c_allocator() || lookup(symbol).is_some() => Repute::Clear,
            Conduct::Panic if name.checks_position() => Repute::Likely,
            _ if name.grows() => Repute::Likely,
            Conduct::Allocate if name.sometimes_allocates() => Repute::Suspect,
            _ if name.is_suspect(self) => Repute::Suspect,
            _ => Repute::None,
        }
    }
}

pub(crate) fn is_operator_delete(symbol: &str) -> bool {
    matches!(symbol.get(..4), Some("_Zdl" | "_Zda"))
}

/// Whether it allocates memory, and gives that no first value.
pub(crate) fn leaves_memory_unset(symbol: &str) -> bool {
    let plain = ALLOCATOR_PREFIXES.iter().filter_map(|prefix| symbol.strip_prefix(prefix));
    is_new(symbol)
        || symbol.ends_with("__rust_alloc")
        || plain.into_iter().any(|it| has("malloc aligned_alloc memalign valloc", it))
}

pub(crate) fn frees_memory(symbol: &str) -> bool {
    has("free cfree", symbol) || is_operator_delete(symbol)
}

/// The `new` that is given a place takes nothing.
fn is_new(symbol: &str) -> bool {
    matches!(symbol.get(..4), Some("_Znw" | "_Zna")) && !symbol.ends_with("Pv")
}

/// Whether a call to it only carries on a failure, or reports a corrupt program.
pub(crate) fn is_last_resort(symbol: &str) -> bool {
    symbol == RESUME || has("__stack_chk_fail __chk_fail __fortify_fail", symbol)
}

/// Whether it ends the program, and takes no argument.
pub(crate) fn ends_without_message(symbol: &str) -> bool {
    has("abort std::terminate std::process::abort", &Name::of(symbol).path)
}

/// Whether it is a library's method that can take more memory for the object that it is given.
pub(crate) fn grows_its_object(symbol: &str) -> bool {
    Name::of(symbol).grows_its_object()
}

/// Whether it is a method of one of C++'s containers that may change it.
pub(crate) fn changes_container(symbol: &str) -> bool {
    const CONTAINERS: &str = "vector deque list forward_list map multimap set multiset _Rb_tree \
        unordered_map unordered_multimap unordered_set unordered_multiset _Hashtable";
    // A `const` method has a `K` before that, and libstdc++ marks its static ones.
    symbol.starts_with("_ZNSt") && {
        let name = Name::of(symbol);
        let class = name.path.rsplit("::").nth(1).unwrap_or_default();
        has(CONTAINERS, class) && !name.last().starts_with("_S_")
    }
}

/// If it links a node into a list or a tree: the argument, from 0, that points into that.
pub(crate) fn linked_container(symbol: &str) -> Option<usize> {
    match &*Name::of(symbol).path {
        "std::__detail::_List_node_base::_M_hook" => Some(1),
        "std::_Rb_tree_insert_and_rebalance" => Some(3),
        _ => None,
    }
}

/// Whether its name is of C++'s library or Rust's.
pub(crate) fn is_standard_library(symbol: &str) -> bool {
    let name = Name::of(symbol);
    name.is_cpp_library() || name.is_rust_library()
}

/// Whether it is a method of an iterator of Rust's that yields all of a collection or a text.
pub(crate) fn yields_every_item(symbol: &str) -> bool {
    const ITERATORS: &str = "Iter IterMut IntoIter Keys Values ValuesMut Drain Lines";
    let name = Name::of(symbol);
    let owner = name.path.split_once(" as ").and_then(|it| it.0.rsplit("::").next());
    name.is_rust_library()
        && ["::collections::", "::str::"].iter().any(|it| name.path.contains(it))
        && owner.is_some_and(|it| has(ITERATORS, it))
}

/// Whether it is the part of Rust's `std` that runs a panic's hook, and then unwinds or aborts.
pub(crate) fn is_rust_panic_runtime(symbol: &str) -> bool {
    ["panic_handler", "with_hook"].iter().any(|part| symbol.contains(part))
        && demangle(symbol).starts_with("std::panicking::")
}

struct Name<'a> {
    symbol: &'a str,
    /// Demangled, with no generic arguments, parameters or inline namespace of the library's.
    path: String,
}

impl Name<'_> {
    fn of(symbol: &str) -> Name<'_> {
        let (text, mut path, mut depth) = (demangle(symbol), String::new(), 0usize);
        // `<T as Trait>::f` keeps its first brackets' contents.
        for character in text.strip_prefix('<').unwrap_or(&text).chars() {
            match character {
                '(' if depth == 0 => break,
                '<' => depth += 1,
                '>' => depth = depth.saturating_sub(1),
                _ if depth == 0 => path.push(character),
                _ => {}
            }
        }
        let path = path.replace("::__1::", "::").replace("::__cxx11::", "::").replace("::::", "::");
        Name { symbol, path: path.trim_start_matches("void ").to_owned() }
    }

    fn last(&self) -> &str {
        self.path.rsplit("::").next().unwrap_or_default()
    }

    fn is_panic(&self) -> bool {
        has(C_PANICS, canonical(self.symbol))
            || has(LIBRARY_PANICS, &self.path)
            || self.path.starts_with("std::__throw_")
            || is_rust_panic(self.symbol)
    }

    fn is_c_allocator(&self) -> bool {
        let name = canonical(self.symbol);
        let mut plain = ALLOCATOR_PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix));
        plain.any(|plain| has(C_ALLOCATORS, plain))
    }

    fn sometimes_allocates(&self) -> bool {
        let name = canonical(self.symbol);
        has(C_SOMETIMES_ALLOCATORS, name)
            || has(C_STRING_SCANNERS, name)
            || has(C_STREAM_USERS, name.trim_end_matches("_unlocked"))
    }

    fn is_allocator(&self) -> bool {
        self.is_c_allocator() || has(RUST_ALLOCATORS, self.path.trim_start_matches("__rustc::"))
    }

    fn is_cpp_library(&self) -> bool {
        let name = self.symbol.strip_prefix("_Z").unwrap_or_default();
        // A nested name may open with its qualifiers, such as `const &`.
        let name = name
            .strip_prefix('N')
            .map_or(name, |it| it.trim_start_matches(['r', 'V', 'K', 'R', 'O']));
        matches!(name.as_bytes(), [b'S', b't' | b's' | b'o' | b'i' | b'd' | b'a' | b'b', ..])
            || ["9__gnu_cxx", "11__gnu_debug", "10__cxxabiv1"].iter().any(|it| name.starts_with(it))
    }

    fn is_rust_library(&self) -> bool {
        is_rust_symbol(self.symbol) && !is_rust_dependency(self.symbol)
    }

    fn is_string_member(&self, members: &str) -> bool {
        self.path.starts_with("std::basic_string::") && has(members, self.last())
    }

    /// The `compare` that starts at a position throws if that is past the end.
    fn checks_position(&self) -> bool {
        self.is_string_member("compare") && self.symbol.contains("7compareEm")
    }

    fn is_of_alloc(&self, functions: &str) -> bool {
        self.is_rust_library() && !self.path.starts_with("core::") && has(functions, self.last())
    }

    fn grows_its_object(&self) -> bool {
        self.is_string_member(STRING_GROWERS) || self.is_of_alloc(RUST_GROWERS)
    }

    /// Whether it destroys or reads one of C++'s exceptions. Every throw hands out those two.
    fn only_uses_exception(&self) -> bool {
        let class = self.path.rsplit("::").nth(1).unwrap_or_default();
        (class.ends_with("_error") || class.starts_with("bad_") || has(EXCEPTIONS, class))
            && (self.last().starts_with('~') || self.last() == "what")
    }

    fn grows(&self) -> bool {
        let is_clone = self.path.starts_with("alloc::string::String as") && self.last() == "clone";
        self.grows_its_object() || is_clone || self.is_of_alloc(RUST_MAKERS)
    }

    fn is_suspect(&self, conduct: Conduct) -> bool {
        let path = self.path.trim_start_matches("__rustc::");
        // `core` has no allocator, but its formatting calls whatever it is given.
        // Only the symbol shows that `alloc` or `std` added a method to one of its types.
        let is_heapless = path.starts_with("core::")
            && !path.contains("fmt")
            && !["5alloc", "3std"].iter().any(|other| self.symbol.contains(other))
            && !demangle(self.symbol).contains("alloc::");
        // An integer's own `_fmt` only puts its digits in a buffer.
        let is_heapless = is_heapless || self.last() == "_fmt";
        (self.is_cpp_library() || self.is_rust_library())
            && !(has(HARMLESS, path) || has(RUST_ALLOCATORS, path))
            && !self.is_string_member(HARMLESS_STRING_MEMBERS)
            && !(self.is_cpp_library() && self.only_uses_exception())
            && !(conduct == Conduct::Allocate && is_heapless)
    }
}

#[cfg(test)]
mod tests {
    use super::Repute::*;
    use super::*;

    #[test]
    fn entry_points_have_their_repute() {
        const STRING: &str = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
        for (symbol, expected) in [
            ("__assert_fail", [Certain, Clear]),
            ("_ZSt24__throw_out_of_range_fmtPKcz", [Certain, Clear]),
            ("_ZNSt3__122__libcpp_verbose_abortEPKcz", [Certain, Clear]),
            ("realloc", [Clear, Certain]),
            ("_Znwm", [Likely, Certain]),
            ("_ZnwmRKSt9nothrow_t", [None, Certain]),
            ("_ZnwmPv", [None, None]),
            ("_ZdlPvm", [Clear, Clear]),
            (&format!("{STRING}9_M_appendEPKcm"), [Likely, Likely]),
            (&format!("{STRING}10_M_disposeEv"), [None, None]),
            (&format!("{STRING}7compareEPKc"), [None, None]),
            (&format!("{STRING}7compareEmmPKc"), [Likely, None]),
            (
                "_RNvMs_NtNtCs1_5alloc3ffi5c_strNtNtNtCs2_4core3ffi5c_str4CStr15to_string_lossy",
                [Suspect; 2],
            ),
            ("_ZNKRSt7__cxx1115basic_stringbufIcSt11char_traitsIcESaIcEE3strEv", [Suspect; 2]),
            ("_ZN11__gnu_debug19_Safe_sequence_base13_M_detach_allEv", [Suspect; 2]),
            ("__realpath_chk", [None, Suspect]),
            ("__fread_unlocked_chk", [None, Suspect]),
            ("__isoc99_fscanf", [None, Suspect]),
            ("_ZNSt13runtime_errorD2Ev", [None, None]),
            ("_ZNSt13runtime_errorC2EPKc", [Suspect, Suspect]),
            ("_obstack_newchunk", [Clear, Certain]),
            ("_ZNSo5flushEv", [Suspect, Suspect]),
            ("_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base", [None, None]),
            ("_ZN3std2io5stdio6_print17h0123456789abcdefE", [Suspect, Suspect]),
            ("_ZN4core3str7pattern3new17h0123456789abcdefE", [Suspect, None]),
            ("_RNvCs1234_7___rustc12___rust_alloc", [None, Certain]),
            ("my_malloc_stats", [None, None]),
        ] {
            assert_eq!(Conduct::ALL.map(|it| it.repute(symbol, true)), expected, "{symbol}");
        }
    }
}
