//! Proves from machine code that a timed loop still does its work.
//!
#![doc = include_str!("../docs/library.md")]

mod api;
mod arch;

mod builtin;
mod error;
mod files;
mod lang;
mod record;
mod report;
mod style;
mod text;

mod image;

mod ir;

mod isa;

mod contract;

mod cfg;

mod model;

mod values;

mod program;

mod prove;

mod compare;
mod diff;
mod golden;
mod listing;

mod audit;
mod verdict;
mod verify;

#[cfg(timed_loops)]
mod bench;

#[doc(hidden)]
pub mod cli;

#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzz;

pub use api::{Contract, assert_contracts, verify_contracts};
pub use arch::Arch;
pub use contract::{Fold, Nesting, Scope};
pub use error::Error;
pub use verdict::Verdict;
pub use verify::Report;
