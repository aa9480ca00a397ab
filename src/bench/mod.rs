//! The benchmark of operating-system costs: measuring, saved runs, and their reports.

pub(crate) mod compare;
pub(crate) mod record;
pub(crate) mod report;
#[cfg(timed_loops)]
pub(crate) mod runner;
