//! A word there and back between two processes, over each transport.

use super::channel::{Channel, Pair};
use super::{End, converse};
use crate::base::error::describe;
use crate::bench::record::Placement;
use crate::bench::runner::Options;
use crate::bench::runner::call::Call;
use crate::bench::runner::entry::{Entry, Setup, Shared};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::{Fd, LOOPBACK_REMEDY, cpus};
use crate::bench::runner::remote::Session;
use crate::bench::runner::suites::{ECHO, ROUND_TRIP};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Claim, Transfer};

pub(in crate::bench::runner) const WORD_BYTES: usize = 4;
pub(super) const ROUND_TRIPS: u64 = 256;
/// Few enough to finish within the watchdog's patience between continents.
const REMOTE_ROUND_TRIPS: u64 = 16;

pub(super) fn rows(options: &Options) -> Vec<Entry> {
    let plain = |name, about, pair: fn() -> Pair| {
        let prepare = move |setup: &Setup<'_>| local(setup, pair, Calls::each(&["read", "write"]));
        Entry::new(name, about, ROUND_TRIP, prepare).helped_by(ECHO)
    };
    let selecting = |name, about, pair: fn() -> Pair| {
        let calls = || Calls::of(Claim::exactly(3), &["select", "pselect6", "read", "write"]);
        Entry::new(name, about, ROUND_TRIP, move |setup| local(setup, pair, calls()))
            .helped_by(linked!(loop_echo_select_c))
    };
    let stream = || Channel::unix(libc::SOCK_STREAM);
    let mut rows = Vec::new();
    for &placement in cpus::PLACEMENTS {
        let transports = [
            plain("pipe", "a round trip over two pipes", Channel::pipes),
            selecting(
                "pipe_select",
                "a pipe round trip, with select in the server",
                Channel::pipes,
            ),
            plain("unix_stream", "a round trip over a Unix stream", stream),
            selecting(
                "unix_stream_select",
                "a stream round trip, with select in the server",
                stream,
            ),
            #[cfg(target_os = "linux")]
            plain("unix_seqpacket", "a round trip of Unix sequenced packets", || {
                Channel::unix(libc::SOCK_SEQPACKET)
            }),
            plain("unix_datagram", "a round trip of Unix datagrams", || {
                Channel::unix(libc::SOCK_DGRAM)
            }),
            plain("udp", "a round trip over UDP on loopback", Channel::udp),
            plain("tcp", "a round trip over TCP on loopback", Channel::tcp),
            #[cfg(target_os = "linux")]
            super::futex::row(),
            #[cfg(target_os = "macos")]
            super::mach::round_trip(),
        ];
        rows.extend(transports.map(|row| row.placed(placement)));
    }
    rows.extend(options.peer.iter().flat_map(|peer| remote_rows(peer)));
    rows.into_iter().map(|row| row.bytes(WORD_BYTES).against("pipe")).collect()
}

/// Trip `i` writes and reads a word, and gets `i + 1` back.
pub(in crate::bench::runner) fn round_trip_sum(trips: u64) -> u64 {
    2 * WORD_BYTES as u64 * trips + trips * (trips + 1) / 2
}

/// The loop uses `read` and `write` even on sockets, since the kernel counts those.
fn client_trial(client: Call, rounds: u64) -> Trial {
    Trial::summing(client, rounds, round_trip_sum)
        .transferring(2, &[(Transfer::Reads, 1), (Transfer::Writes, 1)])
}

fn local(setup: &Setup<'_>, pair: fn() -> Pair, server_calls: Calls) -> Result<Trial, Trouble> {
    let (client, server) = pair().map_err(|cause| match cause.raw_os_error() {
        Some(libc::ENETUNREACH | libc::EADDRNOTAVAIL) => {
            let reason = format!("loopback is down: {}", describe(&cause));
            Trouble::skip(reason, LOOPBACK_REMEDY)
        }
        _ => cause.into(),
    })?;
    let client = End { call: client.call(setup.timed)?, calls: Calls::each(&["write", "read"]) };
    let server = End { call: server.call(setup.helpers[0])?, calls: server_calls };
    converse(
        setup,
        client_trial(client.call.clone(), setup.stage.rounds(ROUND_TRIPS)),
        client,
        server,
    )
}

fn remote_rows(peer: &str) -> [Entry; 2] {
    let session = Shared::new();
    let entry = |name, about, socket: fn(&Session) -> &Fd| {
        let (session, peer) = (session.clone(), peer.to_owned());
        let prepare = move |setup: &Setup<'_>| {
            let session = session.get(|| Ok(Session::connect(&peer, setup.stage.patience)?))?;
            let client = Channel::over(socket(session).clone()).call(setup.timed)?;
            let mut trial = client_trial(client, REMOTE_ROUND_TRIPS);
            trial.figures.set("system_calls", 4.0);
            Ok(trial)
        };
        Entry::new(name, about, ROUND_TRIP, prepare).placed(Placement::Remote)
    };
    [
        entry("udp", "a round trip over UDP to the peer", |session| &session.udp),
        entry("tcp", "a round trip over TCP to the peer", |session| &session.tcp),
    ]
}
