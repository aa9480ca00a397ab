//! A large payload in one of Linux's memfds.
//!
//! A memfd wins or loses by whether making it is timed, so there is a row for each case.

use std::io;

use super::payload::{ANSWER_BYTES, BYTES, Parts};
use super::{End, converse};
use crate::bench::runner::call::call;
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::{Fd, Mapping};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::Calls;

pub(super) fn rows() -> [Entry; 2] {
    [
        Entry::new(
            "payload_memfd_reused",
            "a payload copied into a memfd that both ends keep mapped",
            linked!(loop_send_shared_c),
            reused,
        )
        .helped_by(linked!(loop_receive_shared_c)),
        Entry::new(
            "payload_memfd_fresh",
            "a payload in a memfd that is made, passed, mapped and closed",
            linked!(loop_send_memfd_c),
            fresh,
        )
        .helped_by(linked!(loop_receive_memfd_c)),
    ]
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
    let client = End { call: send, calls: Calls::each(&["write", "read"]) };
    let server = End { call: receive, calls: Calls::each(&["read", "write"]) };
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
    let sending = Calls::each(&["memfd_create", "write", "sendmsg", "close", "read"]);
    let receiving = Calls::each(&["recvmsg", "mmap", "munmap", "close", "write"]);
    let (client, server) =
        (End { call: send, calls: sending }, End { call: receive, calls: receiving });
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
