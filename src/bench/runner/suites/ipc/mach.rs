//! Mach's RPC between two tasks: a word, a word to a set of ports, and a payload out of line.

use super::payload::{self, BYTES, PAYLOADS};
use super::readiness::COUNTS;
use super::round_trip::ROUND_TRIPS;
use super::{MACH_RPC, WORD_BYTES};
use crate::bench::record::Placement;
use crate::bench::runner::call::{Argument, ENDLESS, call};
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::Mapping;
use crate::bench::runner::os::child::Child;
use crate::bench::runner::os::counters::Counter;
use crate::bench::runner::os::ports::{self, Connection, Port};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Claim};

/// The size of `union buffer` in csrc/macos/mach_loops.h.
const BUFFER_BYTES: usize = 128;

impl Argument for Port {
    fn word(&self) -> usize {
        self.name() as usize
    }
}

pub(super) fn round_trip() -> Entry {
    word_row(MACH_RPC, "a round trip by Mach's RPC")
}

/// The ports are counted as descriptors, so that these rows lie beside those of select.
pub(super) fn port_sets() -> Vec<Entry> {
    let rows = COUNTS.map(|count| {
        word_row("mach_port_set", "a Mach round trip to the last port of the server's set")
            .descriptors(count)
    });
    rows.map(|row| row.bytes(WORD_BYTES).placed(Placement::Unpinned).against(MACH_RPC)).into()
}

pub(super) fn payload() -> Entry {
    let about = "a payload that a Mach message carries out of line";
    Entry::new("payload_mach_out_of_line", about, linked!(loop_mach_send_payload_c), out_of_line)
        .helped_by(linked!(loop_mach_receive_payload_c))
}

fn word_row(name: &str, about: &'static str) -> Entry {
    Entry::new(name, about, linked!(loop_mach_rpc_c), word).helped_by(linked!(loop_mach_echo_c))
}

fn word(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let (Connection { peer, server, reply }, buffer) =
        (connect(setup)?, Mapping::private(BUFFER_BYTES)?);
    // SAFETY: the loop takes two ports and a buffer.
    let call = unsafe { call!(setup.timed, server, reply, buffer) };
    // Trip `i` gets `i + 1` back, and a call that works gives zero.
    let trial =
        Trial::summing(call, setup.stage.rounds(ROUND_TRIPS), |trips| trips * (trips + 1) / 2);
    witness(setup, trial, peer, 1)
}

fn out_of_line(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let (Connection { peer, server, reply }, buffer) =
        (connect(setup)?, Mapping::private(BUFFER_BYTES)?);
    let (contents, right_answer) = payload::contents()?;
    // SAFETY: the loop takes two ports, a buffer, and a payload with its length.
    let call = unsafe { call!(setup.timed, server, reply, buffer, contents, BYTES) };
    // The server also unmaps each payload.
    witness(setup, Trial::new(call, setup.stage.rounds(PAYLOADS), right_answer), peer, 2)
}

fn connect(setup: &Setup<'_>) -> Result<Connection, Trouble> {
    let (service, buffer) = (Mapping::holding(&[0u32])?, Mapping::private(BUFFER_BYTES)?);
    let members = setup.key.descriptors.map(|count| count as u32);
    // SAFETY: each server takes the place of a port's name and a buffer. Running it neither
    // allocates nor locks.
    Ok(unsafe {
        let server = call!(setup.helpers[0], service, buffer);
        ports::connect(members, &service, setup.stage.patience, || {
            server.run(ENDLESS);
        })
    }?)
}

/// Each end sends one message a round, and the client traps once.
fn witness(
    setup: &Setup<'_>,
    mut trial: Trial,
    peer: Child,
    server_traps: u64,
) -> Result<Trial, Trouble> {
    trial.figures.set("system_calls", (1 + server_traps) as f64);
    let sent = Claim::exactly(1)
        .or_skip("the count takes in every thread", "run it with no library inserted");
    Ok(trial
        .counting(Counter::MessagesSent(None), sent)
        .calling(setup.stage, Calls::each(&["mach_msg"]))?
        .counting_in_server(Counter::MessagesSent(Some(peer.pid())), 1)
        .counting_in_server(Counter::SystemCalls(Some(peer.pid())), server_traps)
        .with_peer(peer))
}
