//! Contracts and goldens over whole files, and the public API. Knows no command line.

pub(crate) mod api;
pub(crate) mod builtin;
#[cfg(fuzzing)]
pub mod fuzz;
#[cfg(feature = "cli")]
pub(crate) mod golden;
pub(crate) mod needs;
#[cfg(feature = "cli")]
pub(crate) mod pin;
pub(crate) mod verify;
