//! `ipc`: what it costs two processes to talk, and to find out who has spoken.

mod channel;
#[cfg(target_os = "linux")]
mod futex;
mod gather;
#[cfg(target_os = "macos")]
mod mach;
#[cfg(target_os = "linux")]
mod memfd;
mod payload;
mod readiness;
mod round_trip;

pub(super) use channel::Channel;
pub(super) use round_trip::{WORD_BYTES, round_trip_sum};

use crate::base::lang::Lang;
use crate::bench::record::{Key, Skipped};
use crate::bench::runner::Options;
use crate::bench::runner::call::Call;
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::measure::Results;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::Calls;

const MACH_RPC: &str = "mach_rpc";

pub(super) fn table(options: &Options) -> Vec<Entry> {
    let parts = [
        round_trip::rows(options),
        readiness::rows(),
        #[cfg(target_os = "macos")]
        mach::port_sets(),
        gather::rows(),
        payload::rows(),
    ];
    parts.into_iter().flatten().collect()
}

pub(super) fn conclude(results: &mut Results) {
    if !cfg!(target_os = "macos") {
        results.skipped.push(Skipped {
            key: Key::new("ipc", MACH_RPC, Lang::C),
            reason: "Mach's own RPC exists only on macOS".to_owned(),
            remedy: None,
        });
    }
}

/// One end of a conversation: its loop, and the system calls in each of its trips.
struct End {
    call: Call,
    calls: Calls,
}

/// Leaves the server running for `trial`, the client's, with a witness of each end.
fn converse(
    setup: &Setup<'_>,
    mut trial: Trial,
    client: End,
    server: End,
) -> Result<Trial, Trouble> {
    let cpu = setup.stage.peer_cpu(setup.key.placement)?;
    let system_calls = client.calls.claim.per_round() + server.calls.claim.per_round();
    trial.figures.set("system_calls", system_calls as f64);
    trial.served_by(setup.stage, &server.call, cpu, [client.calls, server.calls])
}
