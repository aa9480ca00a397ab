//! The harnesses, and how each one's users keep a loop from being emptied.

use std::fmt;

use serde::Serialize;

use super::hollow::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Harness {
    GoogleBenchmark,
    Criterion,
    Divan,
    /// Two reads of a clock, in a file that uses none of the others.
    HandWritten,
}

impl Harness {
    /// The remedy for a hollow loop. Hand-written loops get it in their own language.
    pub(super) fn fix(self, cause: Cause, is_rust: bool) -> &'static str {
        match (self, cause) {
            (Harness::GoogleBenchmark, Cause::Deleted) => {
                "use the result inside the loop: `benchmark::DoNotOptimize(f(x))`; for writes, \
                 pass the buffer to `DoNotOptimize` and call `benchmark::ClobberMemory()`"
            }
            (Harness::GoogleBenchmark, _) => {
                "keep the input in a variable, and hide it on every iteration: \
                 `benchmark::DoNotOptimize(x); benchmark::DoNotOptimize(f(x));`"
            }
            (Harness::Criterion, _) => {
                "hide the input inside the closure, and return the result with no semicolon: \
                 `b.iter(|| f(black_box(x)))`"
            }
            (Harness::Divan, _) => {
                "hide the input inside the timed code, and return the result with no semicolon: \
                 `bencher.bench(|| f(divan::black_box(x)))`"
            }
            (Harness::HandWritten, _) if is_rust => {
                "hide the input and use the result on every trip: `black_box(f(black_box(x)))`"
            }
            (Harness::HandWritten, _) => {
                "on every trip, hide the input with `asm volatile(\"\" : \"+r\"(x))` and use the \
                 result with `asm volatile(\"\" : : \"r\"(f(x)) : \"memory\")`"
            }
        }
    }
}

impl fmt::Display for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Harness::GoogleBenchmark => "Google Benchmark",
            Harness::Criterion => "criterion",
            Harness::Divan => "divan",
            Harness::HandWritten => "hand-written",
        })
    }
}
