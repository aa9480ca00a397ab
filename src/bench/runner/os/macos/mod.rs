//! macOS's side of the layer.

pub(super) mod alarm;
pub(in crate::bench::runner) mod conditions;
pub(in crate::bench::runner) mod counters;
pub(in crate::bench::runner) mod cpus;
pub(in crate::bench::runner) mod drafts;
mod fd;
pub(in crate::bench::runner) mod loaded;
mod mapping;
pub(in crate::bench::runner) mod pmu;
pub(in crate::bench::runner) mod ports;
pub(in crate::bench::runner) mod process;

/// What to do about a witness that cannot be had.
pub(in crate::bench::runner) const WITNESS_REMEDY: &str = "run it outside any sandbox";
pub(in crate::bench::runner) const LOOPBACK_REMEDY: &str = "run `ifconfig lo0 up`";
