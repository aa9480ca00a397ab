//! A large payload from one process to another, which reads every cache line of it and answers.

use std::io;

use super::{End, converse};
use crate::bench::runner::call::call;
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::{Fd, Mapping, cpus};
use crate::bench::runner::suites::{random_bytes, sum_words};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Transfer};

pub(super) const BYTES: usize = 1 << 20;
const LINE_BYTES: usize = 64;
pub(super) const ANSWER_BYTES: usize = 8;
pub(super) const PAYLOADS: u64 = 8;

pub(super) fn rows() -> Vec<Entry> {
    let about = "a payload through a Unix stream";
    let baseline = Entry::new("payload_copied", about, linked!(loop_send_copy_c), copied)
        .helped_by(linked!(loop_receive_copy_c))
        .against("pipe");
    #[cfg(target_os = "linux")]
    let others = super::memfd::rows();
    #[cfg(target_os = "macos")]
    let others = [super::mach::payload()];
    let rows = [baseline].into_iter().chain(others.map(|row| row.against("payload_copied")));
    rows.map(|row| row.bytes(BYTES).placed(cpus::PLACEMENTS[0])).collect()
}

/// The payload, and the answer that it must get.
pub(super) fn contents() -> io::Result<(Mapping, u64)> {
    let bytes = random_bytes(BYTES);
    Ok((Mapping::holding(&bytes)?, sum_words(&bytes, LINE_BYTES)))
}

/// What a row over a Unix stream needs.
pub(super) struct Parts {
    pub sender: Fd,
    pub receiver: Fd,
    pub payload: Mapping,
    pub answer: Mapping,
    right_answer: u64,
}

impl Parts {
    pub fn new() -> io::Result<Parts> {
        let (sender, receiver) = Fd::socket_pair(libc::SOCK_STREAM)?;
        let ((payload, right_answer), answer) = (contents()?, Mapping::private(ANSWER_BYTES)?);
        Ok(Parts { sender, receiver, payload, answer, right_answer })
    }

    /// For a client whose calls report `sent` bytes on each trip, before it reads the answer.
    pub fn trial(&self, setup: &Setup<'_>, client: &End, sent: usize) -> Trial {
        let per_trip = self.right_answer.wrapping_add((sent + ANSWER_BYTES) as u64);
        Trial::new(client.call.clone(), setup.stage.rounds(PAYLOADS), per_trip)
            .transferring(2, &[(Transfer::Writes, 1), (Transfer::Reads, 1)])
    }
}

fn copied(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let (parts, received) = (Parts::new()?, Mapping::private(BYTES)?);
    // SAFETY: both buffers hold a payload, and the answer has its word.
    let (send, receive) = unsafe {
        (
            call!(setup.timed, parts.sender, parts.payload, BYTES, parts.answer),
            call!(setup.helpers[0], parts.receiver, received, BYTES, parts.answer),
        )
    };
    let client = End { call: send, calls: Calls::each(&["write", "read"]) };
    let server = End { call: receive, calls: Calls::each(&["recvfrom", "write"]) };
    converse(setup, parts.trial(setup, &client, BYTES), client, server)
}
