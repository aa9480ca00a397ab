//! Proves from machine code that a timed loop still does its work.
//!
#![doc = include_str!("../docs/library.md")]

mod api;
mod arch;

mod builtin;
mod record;
mod report;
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
mod verify;

#[doc(hidden)]
pub mod cli;

pub use api::{Contract, assert_contracts, verify_contracts};
pub use arch::Arch;
pub use contract::{Fold, Nesting, Scope};
pub use error::Error;
pub use verdict::Verdict;
pub use verify::Report;
