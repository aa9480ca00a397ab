//! A round trip through Linux's futex.

use super::round_trip::ROUND_TRIPS;
use super::{End, WORD_BYTES, converse};
use crate::bench::runner::call::call;
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::Mapping;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Claim};

pub(super) fn row() -> Entry {
    let about = "a round trip through a futex in shared memory";
    Entry::new("futex", about, linked!(loop_futex_round_trip_c), futex)
        .helped_by(linked!(loop_futex_echo_c))
}

fn futex(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let turn = Mapping::shared(WORD_BYTES)?;
    let [client, server] = [setup.timed, setup.helpers[0]].map(|verified| End {
        // SAFETY: each loop takes one shared word.
        call: unsafe { call!(verified, turn) },
        // A wake meant for the turn before can cost a second wait.
        calls: Calls::of(Claim::at_least(2), &["futex"]),
    });
    converse(
        setup,
        Trial::new(client.call.clone(), setup.stage.rounds(ROUND_TRIPS), 1),
        client,
        server,
    )
}
