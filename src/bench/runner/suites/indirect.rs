//! `indirect`: what a system call costs the user code after it, and what cold caches cost the call.
//!
//! Each walk or call has its own reads of the clock, so that what runs before it is not timed.

use super::random_words;
use super::syscall::{GETPPID, getppid};
use crate::bench::runner::Options;
use crate::bench::runner::call::{Call, call};
use crate::bench::runner::clock_rate::ADD_CHAIN;
use crate::bench::runner::entry::{Entry, Setup, Shared};
use crate::bench::runner::gate::{TimedLoop, linked};
use crate::bench::runner::measure::Results;
use crate::bench::runner::os::Mapping;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::Calls;

const WORKING_SETS: [usize; 5] = [4 << 10, 16 << 10, 28 << 10, 128 << 10, 1 << 20];
const LINE_BYTES: usize = 64;
const LINE_WORDS: usize = LINE_BYTES / 8;
/// A pass has at most this many walks, and covers at most this many bytes.
const WALKS: usize = 256;
const WALKED_BYTES: usize = 8 << 20;

/// More than a core's private caches hold.
const EVICTING_BYTES: usize = 8 << 20;
const LONE_CALLS: u64 = 16;

const WALK: TimedLoop = linked!(loop_walk_c);

pub(super) fn table(_: &Options) -> Vec<Entry> {
    let mut table = Vec::new();
    for bytes in WORKING_SETS {
        // The same pages for all three, since their place in a large cache changes the time.
        let links = Shared::new();
        let entry = |name, about, prepare: fn(&Setup<'_>, &Mapping) -> Result<Trial, Trouble>| {
            let links = links.clone();
            let prepare = move |setup: &Setup<'_>| {
                prepare(setup, links.get(|| Ok(Mapping::holding(&cycle(bytes / LINE_BYTES))?))?)
            };
            Entry::new(name, about, WALK, prepare).bytes(bytes).against("walk")
        };
        table.extend([
            entry("walk", "a pointer chase through the working set", alone),
            entry("walk_after_spin", "a pointer chase, after a spin as long as a call", after_spin)
                .helped_by(GETPPID)
                .helped_by(ADD_CHAIN),
            entry("walk_after_call", "a pointer chase, after a getppid", after_call)
                .helped_by(GETPPID),
        ]);
    }
    table.extend([
        Entry::new("call_warm", "one getppid, after another", GETPPID, |setup| {
            lone_call(setup, None)
        }),
        Entry::new("call_cold", "one getppid, after a sweep of 8 MiB", GETPPID, cold_call)
            .helped_by(linked!(loop_load_c))
            .against("call_warm"),
    ]);
    table
}

/// One cycle through every line in a random order, by Sattolo's shuffle, which no prefetcher can
/// follow. The first word of a line is the index of the next line's first word.
fn cycle(lines: usize) -> Vec<u64> {
    let mut next: Vec<usize> = (0..lines).collect();
    for (line, random) in (1..lines).rev().zip(random_words()) {
        next.swap(line, random as usize % line);
    }
    next.into_iter().flat_map(|line| [(line * LINE_WORDS) as u64; LINE_WORDS]).collect()
}

fn walk(setup: &Setup<'_>, links: &Mapping, after: Option<(Call, u64)>) -> Trial {
    let lines = (setup.bytes() / LINE_BYTES) as u64;
    // SAFETY: every link is an index into the links.
    let call = unsafe { call!(setup.timed, links) };
    let walks = setup.stage.rounds(WALKS.min(WALKED_BYTES / setup.bytes()) as u64);
    let every_index_once = LINE_WORDS as u64 * lines * (lines - 1) / 2;
    let trial = Trial::summing(call.clone(), walks, move |_| every_index_once).apart(lines, after);
    // The other rows have been through the caches since the last pass.
    trial.before_each_pass(move || {
        call.run(2 * lines);
        Ok(())
    })
}

fn alone(setup: &Setup<'_>, links: &Mapping) -> Result<Trial, Trouble> {
    walk(setup, links, None).calling(setup.stage, Calls::nothing())
}

fn after_call(setup: &Setup<'_>, links: &Mapping) -> Result<Trial, Trouble> {
    // SAFETY: the loop takes no argument.
    let getppid = unsafe { call!(setup.helpers[0]) };
    walk(setup, links, Some((getppid, 1))).calling(setup.stage, Calls::each(&["getppid"]))
}

/// The control: as much time passes as in a call, and nothing else happens.
fn after_spin(setup: &Setup<'_>, links: &Mapping) -> Result<Trial, Trouble> {
    // SAFETY: one loop takes no argument, and the other any number.
    let (getppid, spin) = unsafe { (call!(setup.helpers[0]), call!(setup.helpers[1], 1usize)) };
    let best = |call: &Call| (0..9).map(|_| call.time(256).1).min().unwrap_or_default();
    let trips = best(&getppid).as_nanos() / best(&spin).as_nanos().max(1);
    walk(setup, links, Some((spin, trips as u64))).calling(setup.stage, Calls::nothing())
}

fn lone_call(setup: &Setup<'_>, after: Option<(Call, u64)>) -> Result<Trial, Trouble> {
    // SAFETY: the loop takes no argument.
    let warm_up = unsafe { call!(setup.timed) };
    let trial = getppid(setup, LONE_CALLS).apart(1, after).before_each_pass(move || {
        warm_up.time(LONE_CALLS);
        Ok(())
    });
    trial.calling(setup.stage, Calls::each(&["getppid"]))
}

fn cold_call(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let swept = Mapping::private(EVICTING_BYTES)?;
    // Pages that were never written would all be one page of zeroes.
    swept.clear(EVICTING_BYTES);
    // SAFETY: there is a line for each trip of the sweep.
    let sweep = unsafe { call!(setup.helpers[0], swept, LINE_BYTES) };
    lone_call(setup, Some((sweep, (EVICTING_BYTES / LINE_BYTES) as u64)))
}

pub(super) fn conclude(results: &mut Results) {
    results.subtract("walk_after_call", "walk_after_spin", "indirect_ns");
    results.subtract("call_cold", "call_warm", "indirect_ns");
}
