//! Questions about a function, and their verdicts.

pub(crate) mod audit;
pub(crate) mod contract;
pub(crate) mod prove;
pub(crate) mod report;
