//! Linux's side of the layer.

pub(super) mod alarm;
pub(in crate::bench::runner) mod conditions;
pub(in crate::bench::runner) mod counters;
pub(in crate::bench::runner) mod cpus;
pub(in crate::bench::runner) mod drafts;
mod fd;
pub(in crate::bench::runner) mod loaded;
mod mapping;
pub(in crate::bench::runner) mod pmu;
pub(in crate::bench::runner) mod process;
pub(in crate::bench::runner) mod trace;
pub(in crate::bench::runner) mod uring;

use std::fs;

/// What to do about a witness that cannot be had.
pub(in crate::bench::runner) const WITNESS_REMEDY: &str =
    "run natively, with /proc mounted and ptrace allowed";
pub(in crate::bench::runner) const LOOPBACK_REMEDY: &str = "run `ip link set lo up`";

/// A file of `/proc` or `/sys`, trimmed.
fn read_setting(path: impl AsRef<std::path::Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim().to_owned())
}

/// The value in the first line of the form `name: value`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}
