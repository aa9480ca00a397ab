//! Proves from machine code that a timed loop still does its work.

mod arch;

mod builtin;
mod error;
mod files;
mod lang;
mod style;
mod text;

mod image;

mod ir;

mod isa;

mod contract;

mod program;

mod prove;

mod verdict;

#[doc(hidden)]
pub mod cli;

pub use arch::Arch;
pub use error::Error;
pub use verdict::Verdict;
