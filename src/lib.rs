//! Proves from machine code that a timed loop still does its work.

mod arch;

mod image;

mod ir;

mod isa;

mod contract;

mod program;

mod prove;

mod verdict;

pub use arch::Arch;
pub use verdict::Verdict;
