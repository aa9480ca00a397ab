//! Records the machine that a run was made on.

use std::collections::BTreeMap;

use super::clock_rate::ClockRate;
use super::gate::HOST;
use super::os;
use super::stage::{Stage, scratch_folder};
use crate::base::lang::Lang;
use crate::bench::record::{Compiler, Machine};
use crate::run::builtin;
use crate::view::listing::Build;

pub(super) fn machine(stage: &Stage, rate: &ClockRate) -> Machine {
    // SAFETY: it takes no pointer.
    let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    Machine {
        arch: HOST.name().to_owned(),
        cores: cores.try_into().ok(),
        pinned_cpu: stage.cpu,
        clock_ghz: Some(rate.ghz),
        clock_ghz_source: Some(rate.source()),
        pmu: Some(stage.pmu_obstacle.unwrap_or("available").to_owned()),
        compilers: compilers(),
        ..os::conditions::machine(stage.cpu, &scratch_folder())
    }
}

/// The present time in RFC 3339.
pub(super) fn date() -> String {
    // SAFETY: zeroes are a valid `tm`, and both pointers are to locals.
    let libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, .. } = unsafe {
        let mut parts = std::mem::zeroed();
        libc::gmtime_r(&libc::time(std::ptr::null_mut()), &mut parts);
        parts
    };
    let (year, month) = (tm_year + 1900, tm_mon + 1);
    format!("{year}-{month:02}-{tm_mday:02}T{tm_hour:02}:{tm_min:02}:{tm_sec:02}Z")
}

fn compilers() -> BTreeMap<Lang, Compiler> {
    let of_unit = |unit: &builtin::Unit| {
        let Build { compiler, flags } = unit.build()?;
        Some((unit.lang, Compiler { version: compiler.to_string(), flags: flags.to_string() }))
    };
    builtin::UNITS.iter().filter(|unit| unit.arch == HOST).filter_map(of_unit).collect()
}
