//! `switch`: a context switch, forced by a word that goes back and forth over two pipes.
//!
//! One call of a row is half a round trip: a write, a read and one switch. The baseline makes the
//! same write and read with nobody at the other end.

use std::sync::mpsc;
use std::thread;

use super::ipc::{Channel, WORD_BYTES, round_trip_sum};
use super::{ECHO, ROUND_TRIP};
use crate::bench::runner::Options;
use crate::bench::runner::call::{Call, ENDLESS};
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::measure::Results;
use crate::bench::runner::os::counters::{self, Counter};
use crate::bench::runner::os::cpus;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Claim, Transfer};

const ROUND_TRIPS: u64 = 256;
const LONE_TRIPS: u64 = 2048;
/// A reply that comes before its reader sleeps saves a switch, and any other task adds one.
const SLACK_PERCENT: u64 = 10;

pub(super) fn table(_: &Options) -> Vec<Entry> {
    let mut table =
        vec![Entry::new("one_thread", "a write and a read, with no switch", ROUND_TRIP, alone)];
    for &placement in cpus::PLACEMENTS {
        let rows = [
            Entry::new("threads", "a write, a read and a switch of threads", ROUND_TRIP, threads),
            Entry::new(
                "processes",
                "a write, a read and a switch of processes",
                ROUND_TRIP,
                processes,
            ),
        ];
        table.extend(rows.map(|row| row.helped_by(ECHO).placed(placement).against("one_thread")));
    }
    table
}

fn switches(per_trip: u64) -> Claim {
    Claim::about(per_trip, SLACK_PERCENT)
        .or_skip("the ends did not take turns on the CPU as planned", "stop other work")
}

fn alone(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let call = Channel::pipe_to_itself()?.call(setup.timed)?;
    // Each word comes back as it was sent, which is one less than an echo would answer.
    let sum = |trips| round_trip_sum(trips) - trips;
    Ok(Trial::summing(call, setup.stage.rounds(LONE_TRIPS), sum)
        .counting(Counter::Switches(None), switches(0))
        .transferring(2, &[(Transfer::BytesRead, WORD_BYTES as u64)]))
}

/// The timed end, the other end, and the CPU for that one.
fn ends(setup: &Setup<'_>) -> Result<(Call, Call, Option<usize>), Trouble> {
    let cpu = setup.stage.peer_cpu(setup.key.placement)?;
    let (client, server) = Channel::pipes()?;
    Ok((client.call(setup.timed)?, server.call(setup.helpers[0])?, cpu))
}

fn switching(setup: &Setup<'_>, client: Call, peer: Option<libc::pid_t>) -> Trial {
    Trial::summing(client, setup.stage.rounds(ROUND_TRIPS), round_trip_sum)
        .calls_per_round(2)
        .counting(Counter::Switches(peer), switches(2))
}

fn processes(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let (client, server, cpu) = ends(setup)?;
    let peer = server.spawn(cpu, ENDLESS)?;
    Ok(switching(setup, client, Some(peer.pid())).with_peer(peer))
}

/// The thread sleeps in `read` through the other rows' passes, and ends when its pipe is closed.
fn threads(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let (client, server, cpu) = ends(setup)?;
    let (started, start) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        started.send(cpus::settle(cpu).map(|()| counters::this_thread())).ok();
        server.run(ENDLESS);
    })?;
    let peer = start.recv().map_err(|_| Trouble::Failed("its thread died".to_owned()))??;
    Ok(switching(setup, client, peer))
}

pub(super) fn conclude(results: &mut Results) {
    results.subtract("threads", "one_thread", "switch_ns");
    results.subtract("processes", "one_thread", "switch_ns");
}
