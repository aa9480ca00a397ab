//! What every row of a run shares: its CPUs, its counters and its temporary folder.

use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::Options;
use super::os::counters::Counts;
use super::os::{Fd, cpus, pmu, process};
use super::trouble::Trouble;
use crate::base::error::{Error, Result};
use crate::bench::record::Placement;

/// A quick pass is this many times shorter.
const QUICK_DIVISOR: u64 = 8;
const FEWEST_ROUNDS: u64 = 4;

pub(super) struct Stage {
    pub options: Options,
    /// The CPU of the thread that times, where the system can pin it.
    pub cpu: Option<usize>,
    /// For the other end of a row on two cores.
    pub second_cpu: Option<usize>,
    pub counts: Option<Counts>,
    pub pmu_obstacle: Option<&'static str>,
    /// How long a pass may wait for its peer.
    pub patience: Duration,
}

impl Stage {
    /// Pins this thread, which must then do the timing.
    pub fn enter(options: Options) -> Result<Stage> {
        let [cpu, second_cpu] = cpus::enter(options.cpu)?;
        process::make_room();
        Ok(Stage {
            options,
            cpu,
            second_cpu,
            counts: Counts::open(),
            pmu_obstacle: pmu::obstacle(),
            patience: Duration::from_secs(5),
        })
    }

    /// The rounds in a pass that has `full` of them in a full run.
    pub fn rounds(&self, full: u64) -> u64 {
        if self.options.quick { (full / QUICK_DIVISOR).max(FEWEST_ROUNDS) } else { full }
    }

    /// The CPU for the other end of a row.
    pub fn peer_cpu(&self, placement: Option<Placement>) -> Result<Option<usize>, Trouble> {
        if placement != Some(Placement::TwoCores) {
            return Ok(self.cpu);
        }
        self.second_cpu
            .map(Some)
            .ok_or_else(|| Trouble::skip("this run has only one core", "allow it a second CPU"))
    }

    /// What to say when a wait was given up.
    pub fn silence(&self) -> String {
        let seconds = self.patience.as_secs_f64();
        format!("no answer came within {seconds} s: the other end is stuck, or a datagram was lost")
    }
}

/// `$TMPDIR`. As for mktemp, an empty one is unset, and not the current folder.
pub(super) fn scratch_folder() -> PathBuf {
    env::var_os("TMPDIR").filter(|it| !it.is_empty()).map_or_else(|| "/tmp".into(), PathBuf::from)
}

/// A file in `$TMPDIR` with these contents, on the disk. It has no name, so nothing can leave it
/// behind.
pub(super) fn scratch_file(contents: &[u8]) -> Result<Fd> {
    let folder = scratch_folder();
    let written = tempfile::tempfile_in(&folder).and_then(|mut file| {
        file.write_all(contents)?;
        file.sync_all()?;
        Ok(Fd::new(file))
    });
    written.map_err(|cause| {
        let room = contents.len().div_ceil(1 << 20);
        Error::io("write a temporary file in", &folder, &cause)
            .help(format!("set TMPDIR to a writable folder with {room} MiB free"))
    })
}
