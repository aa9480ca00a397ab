//! Proves from machine code that a timed loop still does its work.
//!
#![doc = include_str!("../docs/library.md")]
// Parts of the lower stages serve only the command line.
#![cfg_attr(not(feature = "bench"), allow(dead_code, unused_imports))]

// The pipeline, in order. Each part uses only those before it: see docs/architecture.md.
mod base;

mod machine;

mod image;

mod flow;

mod analysis;

mod view;

mod checks;

mod run;

#[cfg(feature = "reports")]
mod bench;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use base::arch::Arch;
pub use base::error::Error;
pub use base::verdict::Verdict;
pub use checks::contract::{Fold, Nesting, Scope};
pub use checks::report::Report;
pub use run::api::{Contract, assert_contracts, verify_contracts};
#[cfg(fuzzing)]
#[doc(hidden)]
pub use run::fuzz;
