//! `stat`: ways to ask about an open file: three on Linux, on tmpfs, and one on macOS.

use std::io;
use std::time::Instant;

use crate::base::error::describe;
use crate::bench::runner::Options;
use crate::bench::runner::call::{Call, call};
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::{Fd, Mapping};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::Calls;

const CALLS: u64 = 4096;
/// The kernel splits time between user and system by sampling ticks, which needs a long loop.
const SAMPLED_CALLS: u64 = 1_000_000;
const FILE_BYTES: usize = 12_345;
/// The size of `struct statx`, which is larger than `struct stat`.
const STATUS_BYTES: usize = 256;

#[cfg(target_os = "linux")]
pub(super) fn table(_: &Options) -> Vec<Entry> {
    let statx = linked!(loop_statx_c);
    let file = || Fd::memfd(FILE_BYTES);
    let rows = [
        Entry::new("fstat", "fstat by a bare trap", linked!(loop_fstat_c), move |setup| {
            status(setup, file()?, None, &["fstat"], "allow fstat")
        }),
        Entry::new("statx_empty", "statx with an empty path", statx, move |setup| {
            let path = Some(Mapping::holding(b"\0")?);
            status(setup, file()?, path, &["statx"], "use Linux 4.11 or later")
        }),
        Entry::new("statx_null", "statx with a null path", statx, move |setup| {
            status(setup, file()?, None, &["statx"], "use Linux 6.11 or later, natively")
        }),
    ];
    rows.map(|row| row.against("fstat")).into()
}

#[cfg(target_os = "macos")]
pub(super) fn table(_: &Options) -> Vec<Entry> {
    vec![Entry::new("fstat", "fstat through libc", linked!(loop_fstat_c), |setup| {
        let file = crate::bench::runner::stage::scratch_file(&[0; FILE_BYTES])?;
        status(setup, file, None, &["fstat"], "allow fstat")
    })]
}

fn status(
    setup: &Setup<'_>,
    file: Fd,
    path: Option<Mapping>,
    system_call: &'static [&'static str],
    remedy: &str,
) -> Result<Trial, Trouble> {
    let status = Mapping::private(STATUS_BYTES)?;
    // SAFETY: there is room for either status, and the path is null or a C string.
    let call = unsafe {
        match path {
            Some(path) => call!(setup.timed, file, status, path),
            None => call!(setup.timed, file, status, 0usize),
        }
    };
    // The status starts as zeroes, so a refused trap sums to its negated errno. macOS's loop calls
    // libc, which sets `errno`.
    if let refused @ -4095..0 = call.run(1) as i64 {
        let cause = describe(&match cfg!(target_os = "macos") {
            true => io::Error::last_os_error(),
            false => io::Error::from_raw_os_error(-refused as i32),
        });
        return Err(Trouble::skip(format!("the kernel refuses the call: {cause}"), remedy));
    }
    let mut trial = Trial::new(call.clone(), setup.stage.rounds(CALLS), FILE_BYTES as u64);
    for (name, ns) in cpu_times(setup, &call)? {
        trial.figures.set(name, ns);
    }
    trial.calling(setup.stage, Calls::each(system_call))
}

/// Real, user and system time for each call, as `time` would give them for a child that loops.
fn cpu_times(setup: &Setup<'_>, call: &Call) -> Result<[(&'static str, f64); 3], Trouble> {
    let calls = setup.stage.rounds(SAMPLED_CALLS);
    let started = Instant::now();
    let end = call.spawn(setup.stage.cpu, calls)?.wait()?;
    let times = [("real_ns", started.elapsed()), ("user_ns", end.user), ("system_ns", end.system)];
    if !end.status.success() {
        return Err(Trouble::Failed(format!("the child that ran its loop died ({})", end.status)));
    }
    Ok(times.map(|(name, time)| (name, time.as_nanos() as f64 / calls as f64)))
}
