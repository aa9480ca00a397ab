//! The functions that read a clock.

use super::canonical;
use crate::image::callable_path;

/// What a clock counts. A measurement starts and stops on the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Clock {
    Fine,
    Usage,
    Ticks,
    Seconds,
}

const C_CLOCKS: &[&str] = &[
    "clock_gettime",
    "clock_gettime_nsec_np",
    "clock",
    "gettimeofday",
    "timespec_get",
    "mach_absolute_time",
    "omp_get_wtime",
    "MPI_Wtime",
];

/// How the demangled names of C++'s and Rust's end, before their parameters.
const METHODS: &[&str] = &[
    "_clock::now",
    "time::Instant::now",
    "time::Instant>::now",
    "time::Instant::elapsed",
    "time::Instant>::elapsed",
];

const C_NEEDLES: [&str; 3] = ["clock", "time", "rusage"];
const METHOD_NEEDLES: [&str; 2] = ["3now", "7elapsed"];

/// Each clock's symbol holds one of these.
pub(crate) fn clock_needles() -> impl Iterator<Item = &'static str> {
    C_NEEDLES.into_iter().chain(METHOD_NEEDLES)
}

pub(crate) fn clock(symbol: &str) -> Option<Clock> {
    let is_method = |path: String| METHODS.iter().any(|end| path.ends_with(end));
    match canonical(symbol) {
        "getrusage" => Some(Clock::Usage),
        "times" => Some(Clock::Ticks),
        "time" => Some(Clock::Seconds),
        name if C_CLOCKS.contains(&name) => Some(Clock::Fine),
        _ => (METHOD_NEEDLES.iter().any(|needle| symbol.contains(needle))
            && callable_path(symbol).is_some_and(is_method))
        .then_some(Clock::Fine),
    }
}

/// The argument, from 0, through which a clock writes its reading.
pub(crate) fn reading_argument(symbol: &str) -> Option<usize> {
    match canonical(symbol) {
        "gettimeofday" | "timespec_get" | "times" | "time" => Some(0),
        "clock_gettime" | "getrusage" => Some(1),
        _ => None,
    }
}

/// Whether it is what a wrapper calls when its clock fails.
pub(crate) fn takes_no_time(symbol: &str) -> bool {
    canonical(symbol) == "__errno_location"
}
