//! `trap`: the ways into the kernel, what the clock's place does to a figure, and the floor.

use super::syscall::{CLOCK, vdso_clock};
use crate::base::lang::Lang;
use crate::bench::record::{Key, Skipped};
use crate::bench::runner::Options;
use crate::bench::runner::call::call;
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::{TimedLoop, linked};
use crate::bench::runner::measure::Results;
use crate::bench::runner::os::{Mapping, clock};
use crate::bench::runner::stage::Stage;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::Calls;

const TRAPS: u64 = 4096;
const PLAIN_CALLS: u64 = 65_536;
/// For the floor, unless `--ipc` says otherwise: what a wide core can sustain.
const DEFAULT_IPC: f64 = 4.0;

/// What differs from system to system in these rows.
struct System {
    /// The name of the row that reads the clock in user space, and what one call is.
    user_clock: (&'static str, &'static str),
    trapped_clock: (&'static str, &'static str),
    /// The clock that the trap reads, and its system call.
    trap: (libc::clockid_t, &'static [&'static str]),
    /// What getpid through libc is, and the system calls that it makes.
    libc_getpid: (&'static str, &'static [&'static str]),
}

const SYSTEM: System = if cfg!(target_os = "macos") {
    System {
        user_clock: ("clock_gettime_commpage", "clock_gettime through the commpage"),
        trapped_clock: ("gettimeofday_trap", "gettimeofday by a bare trap"),
        trap: (libc::CLOCK_REALTIME, &["gettimeofday"]),
        libc_getpid: ("getpid through libc, which remembers it", &[]),
    }
} else {
    System {
        user_clock: ("clock_gettime_vdso", "clock_gettime through the vDSO"),
        trapped_clock: ("clock_gettime_trap", "clock_gettime by a bare trap"),
        trap: (libc::CLOCK_MONOTONIC, &["clock_gettime"]),
        libc_getpid: ("getpid through libc", &["getpid"]),
    }
};

const RAW: TimedLoop = linked!(loop_getpid_raw_c);

pub(super) fn table(_: &Options) -> Vec<Entry> {
    let rows = [
        Entry::new(
            "empty_call",
            "a call of a function that only returns",
            linked!(loop_call_c),
            empty,
        )
        .helped_by(linked!(empty_function_c)),
        Entry::new("getpid_raw", "getpid by a bare trap", RAW, getpid),
        Entry::new("getpid_libc", SYSTEM.libc_getpid.0, linked!(loop_getpid_libc_c), |setup| {
            getpid_trial(setup).calling(setup.stage, Calls::each(SYSTEM.libc_getpid.1))
        }),
        Entry::new(SYSTEM.user_clock.0, SYSTEM.user_clock.1, CLOCK, user_clock),
        Entry::new(
            SYSTEM.trapped_clock.0,
            SYSTEM.trapped_clock.1,
            linked!(loop_clock_trap_c),
            clock_trap,
        ),
        Entry::new(
            "clock_outside",
            "getpid, with the clock read round the whole loop",
            RAW,
            getpid,
        ),
        Entry::new("clock_inside", "getpid, with the clock read round each call", RAW, |setup| {
            getpid_trial(setup).apart(1, None).calling(setup.stage, Calls::each(&["getpid"]))
        }),
    ];
    rows.map(|row| row.against("empty_call")).into()
}

fn empty(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    // SAFETY: the callee takes no argument.
    let call = unsafe { call!(setup.timed, setup.helpers[0].address()) };
    Trial::new(call, setup.stage.rounds(PLAIN_CALLS), 1)
        .in_user_space(setup.stage, Calls::nothing())
}

fn getpid_trial(setup: &Setup<'_>) -> Trial {
    // SAFETY: the loop takes no argument.
    Trial::new(unsafe { call!(setup.timed) }, setup.stage.rounds(TRAPS), std::process::id().into())
}

fn getpid(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    getpid_trial(setup).calling(setup.stage, Calls::each(&["getpid"]))
}

fn user_clock(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes no pointer.
    if unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } == 0 {
        return Err(Trouble::skip("this process has no vDSO", "run it natively"));
    }
    vdso_clock(setup, PLAIN_CALLS)
}

fn clock_trap(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let now = Mapping::private(size_of::<libc::timespec>())?;
    // SAFETY: the mapping holds a `timespec`, and a `timeval` is no larger.
    let call = unsafe { call!(setup.timed, now) };
    let (about, first) = ("the sum of seconds lies between two other reads", seconds());
    let sums = move |trips| trips * first..=trips * seconds();
    Trial::bounded(call, setup.stage.rounds(TRAPS), about, sums)
        .calling(setup.stage, Calls::each(SYSTEM.trap.1))
}

fn seconds() -> u64 {
    clock::now(SYSTEM.trap.0).as_secs()
}

pub(super) fn conclude(results: &mut Results, stage: &Stage, ghz: f64) {
    predict(results);
    if floor(results, &stage.options, ghz).is_none() {
        let obstacle = stage.pmu_obstacle.unwrap_or("the PMU gave no count");
        results.skipped.push(Skipped {
            key: Key::new("trap", "floor", Lang::C),
            reason: format!(
                "{obstacle}, so there is no count of the kernel's instructions or cycles"
            ),
            remedy: Some("give `--instructions N --ipc F`".to_owned()),
        });
    }
}

/// Between two reads of the clock lie the end of one and the start of the other: one read in all,
/// shared among the calls between them.
fn predict(results: &mut Results) -> Option<()> {
    let min_ns = |name| results.min_ns(name, Lang::C, None);
    let call = min_ns("getpid_raw")?;
    let clock = min_ns(SYSTEM.user_clock.0).or(min_ns(SYSTEM.trapped_clock.0))?;
    for row in &mut results.rows {
        match row.key.name.as_str() {
            "clock_outside" => row.figures.set("predicted_ns", call + clock / row.calls as f64),
            "clock_inside" => row.figures.set("predicted_ns", call + clock),
            _ => {}
        }
    }
    Some(())
}

/// The least time in which the kernel's instructions for getpid could run.
fn floor(results: &mut Results, options: &Options, ghz: f64) -> Option<()> {
    let row = results.rows.iter().find(|row| row.key.name == "getpid_raw")?;
    let given = options.instructions.map(|count| count as f64);
    let instructions = given.or(row.figures.get("kernel_instructions"))?;
    let (ipc, min_ns) = (options.ipc.unwrap_or(DEFAULT_IPC), row.min_ns);
    let floor_ns = instructions / (ipc * ghz);
    let figures = results.derive(Lang::C, "getpid_raw");
    figures.set("instructions", instructions);
    figures.set("ipc", ipc);
    figures.set("floor_ns", floor_ns);
    figures.set("ratio_to_floor", min_ns / floor_ns);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::runner::sample::row;

    #[test]
    fn the_floor_takes_the_given_count_and_else_the_counted_one() {
        let mut results =
            Results { rows: vec![row("getpid_raw", None, 100.0)], ..Results::default() };
        let mut ratio = |counted: Option<f64>, options: Options| {
            counted.inspect(|&count| results.rows[0].figures.set("kernel_instructions", count));
            floor(&mut results, &options, 2.5)?;
            results.derived[&Lang::C]["getpid_raw"].get("ratio_to_floor")
        };
        assert_eq!(ratio(None, Options::default()), None);
        assert_eq!(ratio(Some(200.0), Options::default()), Some(5.0));
        let given = Options { instructions: Some(250), ipc: Some(2.0), ..Options::default() };
        assert_eq!(ratio(None, given), Some(2.0));
    }
}
