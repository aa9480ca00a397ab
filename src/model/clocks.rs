//! The functions that read a clock.

use super::canonical;
use crate::image::demangle;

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

/// Each clock's symbol holds one of these.
pub(crate) const CLOCK_NEEDLES: [&str; 4] = ["clock", "time", "3now", "7elapsed"];

pub(crate) fn is_clock(symbol: &str) -> bool {
    let is_method = || {
        let name = demangle(symbol);
        let path = name.split('(').next().unwrap_or_default();
        METHODS.iter().any(|end| path.ends_with(end)) && !name.contains(".cold")
    };
    C_CLOCKS.contains(&canonical(symbol))
        || (CLOCK_NEEDLES[2..].iter().any(|needle| symbol.contains(needle)) && is_method())
}
