//! A large payload from one process to another, which reads every cache line of it and answers.
//!
//! A memfd wins or loses by whether making it is timed, so there is a row for each case.

use std::io;

use super::{End, converse};
use crate::bench::record::Placement;
use crate::bench::runner::call::call;
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::{Fd, Mapping};
use crate::bench::runner::suites::{random_bytes, sum_words};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Claim, Counter, Replay};

const BYTES: usize = 1 << 20;
const LINE_BYTES: usize = 64;
const ANSWER_BYTES: usize = 8;
const PAYLOADS: u64 = 8;

pub(super) fn rows() -> Vec<Entry> {
    let rows = [
        Entry::new(
            "payload_copied",
            "a payload through a Unix stream",
            linked!(loop_send_copy_c),
            copied,
        )
        .helped_by(linked!(loop_receive_copy_c))
        .against("pipe"),
        Entry::new(
            "payload_memfd_reused",
            "a payload copied into a memfd that both ends keep mapped",
            linked!(loop_send_shared_c),
            reused,
        )
        .helped_by(linked!(loop_receive_shared_c))
        .against("payload_copied"),
        Entry::new(
            "payload_memfd_fresh",
            "a payload in a memfd that is made, passed, mapped and closed",
            linked!(loop_send_memfd_c),
            fresh,
        )
        .helped_by(linked!(loop_receive_memfd_c))
        .against("payload_copied"),
    ];
    rows.map(|row| row.bytes(BYTES).placed(Placement::OneCore)).into()
}

/// What all three rows need.
struct Parts {
    sender: Fd,
    receiver: Fd,
    payload: Mapping,
    answer: Mapping,
    right_answer: u64,
}

impl Parts {
    fn new() -> io::Result<Parts> {
        let (sender, receiver) = Fd::socket_pair(libc::SOCK_STREAM)?;
        let bytes = random_bytes(BYTES);
        let (payload, answer) = (Mapping::holding(&bytes)?, Mapping::private(ANSWER_BYTES)?);
        Ok(Parts { sender, receiver, payload, answer, right_answer: sum_words(&bytes, LINE_BYTES) })
    }

    /// For a client whose calls report `sent` bytes on each trip, before it reads the answer.
    fn trial(&self, setup: &Setup<'_>, client: &End, sent: usize) -> Trial {
        let per_trip = self.right_answer.wrapping_add((sent + ANSWER_BYTES) as u64);
        Trial::new(client.call.clone(), setup.stage.rounds(PAYLOADS), per_trip)
            .counting(Counter::Writes, Claim::exactly(1))
            .counting(Counter::Reads, Claim::exactly(1))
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
    let client = End { call: send, replay: Replay::each(&["write", "read"]) };
    let server = End { call: receive, replay: Replay::each(&["recvfrom", "write"]) };
    converse(setup, parts.trial(setup, &client, BYTES), client, server)
}

fn reused(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let (parts, shared) = (Parts::new()?, Mapping::of_file(&Fd::memfd(BYTES)?, 0, BYTES)?);
    // SAFETY: both buffers hold a payload, and the answer has its word.
    let (send, receive) = unsafe {
        (
            call!(setup.timed, parts.sender, parts.payload, BYTES, parts.answer, shared),
            call!(setup.helpers[0], parts.receiver, shared, BYTES, parts.answer),
        )
    };
    let client = End { call: send, replay: Replay::each(&["write", "read"]) };
    let server = End { call: receive, replay: Replay::each(&["read", "write"]) };
    // Otherwise a payload left from the last pass would give the right answer.
    let trial = parts.trial(setup, &client, ANSWER_BYTES).before_each_pass(move || {
        shared.clear(BYTES);
        Ok(())
    });
    converse(setup, trial, client, server)
}

fn fresh(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    // The loop would wait in vain on a kernel that refuses memfds.
    Fd::memfd(0)?;
    let (parts, message) = (Parts::new()?, descriptor_message()?);
    // SAFETY: the payload and the answer are as long as given, and the message has room for one
    // descriptor. The ends run in different processes, so each has its own copy of it.
    let (send, receive) = unsafe {
        (
            call!(setup.timed, parts.sender, parts.payload, BYTES, parts.answer, message),
            call!(setup.helpers[0], parts.receiver, message, BYTES, parts.answer),
        )
    };
    let sending = Replay::each(&["memfd_create", "write", "sendmsg", "close", "read"]);
    let receiving = Replay::each(&["recvmsg", "mmap", "munmap", "close", "write"]);
    let (client, server) =
        (End { call: send, replay: sending }, End { call: receive, replay: receiving });
    converse(setup, parts.trial(setup, &client, BYTES + 1), client, server)
}

/// A `msghdr` for one byte and one descriptor, followed by all that it points to.
fn descriptor_message() -> io::Result<Mapping> {
    let message = Mapping::private(1024)?;
    let (vector, control, byte) = (message.at(256), message.at(512), message.at(768));
    // SAFETY: zeroes are valid headers, and the two macros only do arithmetic.
    let (mut header, mut rights, length, space): (libc::msghdr, libc::cmsghdr, _, _) =
        unsafe { (std::mem::zeroed(), std::mem::zeroed(), libc::CMSG_LEN(4), libc::CMSG_SPACE(4)) };
    (rights.cmsg_level, rights.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    rights.cmsg_len = length as _;
    (header.msg_iov, header.msg_iovlen) = (vector.address() as *mut _, 1);
    (header.msg_control, header.msg_controllen) = (control.address() as *mut _, space as _);
    vector.write(&[byte.piece(1)]);
    control.write(&[rights]);
    message.write(&[header]);
    Ok(message)
}
