//! Questions about a function, and their verdicts.

#[cfg(feature = "cli")]
pub(crate) mod audit;
pub(crate) mod baseline;
pub(crate) mod contract;
pub(crate) mod keys;
pub(crate) mod prove;
pub(crate) mod report;
