//! `ipc`: what it costs two processes to talk, and to find out who has spoken.

mod channel;
mod gather;
mod payload;
mod readiness;
mod round_trip;

pub(super) use channel::Channel;
pub(super) use round_trip::{WORD_BYTES, round_trip_sum};

use crate::base::lang::Lang;
use crate::bench::record::{Key, Skipped, Status, Witness};
use crate::bench::runner::Options;
use crate::bench::runner::call::{Call, ENDLESS};
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::measure::Results;
use crate::bench::runner::os::signals::Watchdog;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{REPLAY_ROUNDS, Replay};

pub(super) fn table(options: &Options) -> Vec<Entry> {
    let parts = [round_trip::rows(options), readiness::rows(), gather::rows(), payload::rows()];
    parts.into_iter().flatten().collect()
}

pub(super) fn conclude(results: &mut Results) {
    results.skipped.push(Skipped {
        key: Key::new("ipc", "mach_rpc", Lang::C),
        reason: "Mach's own RPC exists only on macOS".to_owned(),
        remedy: None,
    });
}

/// One end of a conversation: its loop, and the system calls in each of its trips.
struct End {
    call: Call,
    replay: Replay,
}

/// Replays each end against the other, then leaves the server running for `trial`, the client's.
fn converse(
    setup: &Setup<'_>,
    mut trial: Trial,
    client: End,
    server: End,
) -> Result<Trial, Trouble> {
    let cpu = setup.stage.peer_cpu(setup.key.placement)?;
    let system_calls = client.replay.calls_per_round() + server.replay.calls_per_round();
    trial.figures.set("system_calls", system_calls as f64);
    let served = replay_server(setup, &client.call, &server.call, server.replay)?;
    let peer = server.call.spawn(cpu, ENDLESS)?;
    Ok(trial.with_peer(peer).replayed(setup.stage, client.replay)?.witnessed(served))
}

fn replay_server(
    setup: &Setup<'_>,
    client: &Call,
    server: &Call,
    replay: Replay,
) -> Result<Witness, Trouble> {
    let stage = setup.stage;
    let caller = client.spawn(stage.cpu, REPLAY_ROUNDS)?;
    let serve = || {
        server.run(REPLAY_ROUNDS);
    };
    // SAFETY: running a loop neither allocates nor locks.
    let witness = unsafe { replay.in_server().witness(stage, REPLAY_ROUNDS, serve) }?;
    // The caller must get and take every answer, or the timed passes would find its leavings.
    let _watchdog = Watchdog::start(stage.patience)?;
    if witness.status == Status::Unavailable {
        serve();
    }
    caller.wait().map_err(|_| Trouble::Failed(stage.silence()))?;
    Ok(witness)
}
