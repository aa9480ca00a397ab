//! What other files' code may do with the pointers that it is given.

use super::calls::STACK_ARGUMENTS;
use super::oracles::{Oracle, of_import};
use crate::flow::known::{self, Model, has};
use crate::image::{Image, demangle};
use crate::machine::system_call_number;

/// How much is written at a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// One number, a string, or an object of the library's own type: only a flag that starts there.
    Scalar,
    /// Up to so many bytes, if that is known.
    Block(Option<u64>),
}

/// How a function of the C library passes a pointer on. Each number is an argument's.
#[derive(Clone, Copy)]
pub(super) enum Relay {
    Returns(usize),
    /// It returns one to somewhere in that object.
    Searches(usize),
    /// It keeps it for one that fetches.
    Keeps(usize),
    Fetches,
}

/// The C library's functions that fill no object of the program's.
const SPARING: &str = "access alarm aligned_alloc atexit atof atoi atol atoll bcmp bindtextdomain \
    bsearch calloc chdir chmod clearerr clock close closedir dirfd dladdr dlclose dlerror dlopen \
    dlsym dup dup2 error fclose fcntl fdopen feof ferror fflush fgetc fileno fopen fork fputc fputs \
    free fseek fseeko fsync ftell ftello ftruncate fwrite getc getchar getcwd getenv gethostname \
    getline getopt getopt_long getpagesize gettext gettimeofday gmtime gmtime_r isatty kill \
    localtime localtime_r lseek madvise malloc memalign memchr memcmp memmem memrchr mkdir mktime \
    mlock mmap mprotect munlock munmap nanosleep open openat opendir perror pipe pipe2 poll \
    posix_memalign putc putchar puts raise rand random readdir readlink realloc realpath remove \
    rename rewind secure_getenv select setenv setjmp setlocale setvbuf sigaction sigaddset \
    sigaltstack sigemptyset sigfillset signal sigprocmask sigsetjmp sleep srand stpcpy strcasecmp \
    strcat strchr strcmp strcpy strcspn strdup strerror strerror_r strftime strlcat strlcpy \
    strncasecmp strncat strncmp strncpy strndup strnlen strpbrk strrchr strsep strspn strstr strtod \
    strtof strtok strtok_r strtol strtold strtoll strtoul strtoull sysconf syslog time tolower \
    toupper ungetc unlink usleep wait waitpid writev";
/// The same, with or without a suffix for the type.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf exp exp2 \
    expm1 floor fma fmax fmin fmod frexp hypot ldexp llrint llround log log10 log1p log2 lrint \
    lround modf nearbyint pow rint round sin sincos sinh sqrt tan tanh trunc";
/// The same, by how their names start.
const SPARING_FAMILIES: &str = "pthread_ sem_ sched_ mtx_ cnd_ thrd_ call_once posix_spawn __cxa_ \
    __ctype_ __cpu_ __tls_ __gmon_ __libc_ __aarch64_ __popcount __rust_ _Unwind_ _ITM_ _Znw _Zna \
    _Zdl _Zda";

/// The plain name and the model of the C library's function at `address`, if it writes a buffer.
pub(super) fn library_function(image: &Image<'_>, address: u64) -> Option<(String, Model)> {
    let (name, _) = image.symbol_containing(address).filter(|it| it.1 == 0)?;
    let model = known::lookup(&name).filter(|it| it.writes.is_some())?;
    (image.is_import(address) || known::is_builtin(&name) || image.holds_c_library())
        .then(|| (known::canonical(&name).to_owned(), model))
}

pub(super) fn relay(image: &Image<'_>, address: u64) -> Option<Relay> {
    let (name, _) = image.symbol_containing(address).filter(|it| it.1 == 0)?;
    let relay = match known::canonical(&name) {
        "memcpy" | "memmove" | "memset" => Relay::Returns(0),
        "memchr" | "memrchr" | "mempcpy" => Relay::Searches(0),
        "bsearch" | "lfind" => Relay::Searches(1),
        "pthread_setspecific" | "tss_set" => Relay::Keeps(1),
        "pthread_getspecific" | "tss_get" => Relay::Fetches,
        _ => return None,
    };
    (image.is_import(address) || image.holds_c_library()).then_some(relay)
}

/// The argument, other than the first, that the C library's function at `address` calls.
pub(super) fn callback_argument(image: &Image<'_>, address: u64) -> Option<u8> {
    Some(match known::canonical(&image.symbol_containing(address)?.0) {
        "signal" | "pthread_once" | "call_once" | "pthread_key_create" | "thrd_create" => 1,
        "pthread_create" => 2,
        "qsort" | "qsort_r" => 3,
        "bsearch" => 4,
        _ => return None,
    })
}

/// By argument, what a call may write besides what its code in this file shows, if it is of no
/// [`library_function`]. `most` gives the most that an argument can be.
pub(super) fn foreign_writes(
    image: &Image<'_>,
    callee: Option<u64>,
    registers: usize,
    most: &dyn Fn(usize) -> Option<u64>,
) -> Vec<(usize, Extent)> {
    let scalars = |count| Vec::from_iter((0..count).map(|it| (it, Extent::Scalar)));
    let Some(callee) = callee else { return scalars(2) };
    if image.code_at(callee).is_some() {
        // The library's streams are read through tables of functions, which are not traced.
        let names = if image.holds_c_library() { image.names_at(callee) } else { Vec::new() };
        return Vec::from_iter(names.iter().find_map(|it| stream_buffer(it, most)));
    }
    let Some((symbol, _)) = image.symbol_containing(callee) else { return scalars(2) };
    let name = known::canonical(&symbol);
    let is_futex = || most(0) == system_call_number(image.arch(), "futex");
    if let Some(buffer) = stream_buffer(&symbol, most) {
        vec![buffer]
    } else if of_import(&symbol) == Some(Oracle::AuxiliaryValue) || known::is_last_resort(&symbol) {
        // What is left in its registers is no argument.
        Vec::new()
    } else if name.ends_with("scanf") {
        scalars(registers + STACK_ARGUMENTS)
    } else if name == known::SYSTEM_CALL_WRAPPER && is_futex() || is_sparing(&symbol) {
        scalars(2)
    } else {
        // Nothing tells how many arguments it takes.
        (0..registers).map(|it| (it, Extent::Block(None))).collect()
    }
}

/// Where a function of C's or C++'s library puts the bytes that it reads from a stream.
fn stream_buffer(symbol: &str, most: &dyn Fn(usize) -> Option<u64>) -> Option<(usize, Extent)> {
    // A fortified function takes the size of its buffer after that.
    let shift = usize::from(symbol.ends_with("_chk"));
    let (argument, length) = match known::canonical(symbol).trim_end_matches("_unlocked") {
        "fread" => (0, most(1 + shift).zip(most(2 + shift)).and_then(|(a, b)| a.checked_mul(b))),
        "fgets" => (0, most(1 + shift)),
        _ if symbol.contains("Pc") && known::is_standard_library(symbol) => {
            let text = demangle(symbol);
            // A string's private members pass around its own buffer.
            let (_, rest) = text.split_once("char*").filter(|it| !it.0.contains("::_"))?;
            (1, most(2).filter(|_| rest.starts_with(", long")))
        }
        _ => return None,
    };
    Some((argument, Extent::Block(length)))
}

fn is_sparing(symbol: &str) -> bool {
    let name = known::canonical(symbol).trim_end_matches("_unlocked");
    has(SPARING, name)
        || has(MATHEMATICS, name)
        || name.strip_suffix(['f', 'l']).is_some_and(|it| has(MATHEMATICS, it))
        || SPARING_FAMILIES.split_whitespace().any(|it| symbol.starts_with(it))
        || name.ends_with("printf")
        || known::lookup(symbol).is_some()
        || known::never_returns(symbol)
        || of_import(symbol).is_some()
        // Code that is no template knows none of the program's types, but may read into its bytes.
        || known::is_standard_library(symbol) && !symbol.replace("thread", "").contains("read")
}
