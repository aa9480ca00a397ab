//! Three ways to send a message that lies in four pieces. Each call also drains the pipe with one
//! read, which costs all three the same.

use super::Channel;
use crate::bench::runner::call::call;
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::Mapping;
use crate::bench::runner::suites::random_bytes;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::Transfer;

/// As in csrc/ipc.c.
const PIECES: usize = 4;
const PIECE_BYTES: usize = 256;
const MESSAGE_BYTES: usize = PIECES * PIECE_BYTES;
const MESSAGES: u64 = 1024;

pub(super) fn rows() -> Vec<Entry> {
    let entry = |name, about, timed, writes: usize| {
        Entry::new(name, about, timed, move |setup| gather(setup, writes as u64))
            .bytes(MESSAGE_BYTES)
    };
    vec![
        entry("writev", "four pieces by one writev, and a read", linked!(loop_writev_c), 1)
            .against("pipe"),
        entry("writes", "four pieces by four writes, and a read", linked!(loop_writes_c), PIECES)
            .against("writev"),
        entry("copy_write", "four copies, one write, and a read", linked!(loop_copy_write_c), 1)
            .against("writev"),
    ]
}

fn gather(setup: &Setup<'_>, writes: u64) -> Result<Trial, Trouble> {
    let message = random_bytes(MESSAGE_BYTES);
    let source = Mapping::holding(&message)?;
    let piece = |index| source.at(index * PIECE_BYTES).piece(PIECE_BYTES);
    let pieces = Mapping::holding(&std::array::from_fn::<_, PIECES, _>(piece))?;
    let (drained, joined) = (Mapping::private(MESSAGE_BYTES)?, Mapping::private(MESSAGE_BYTES)?);
    let pipe = Channel::pipe_to_itself()?;
    // SAFETY: the pieces lie in the source, which is kept, and both buffers hold a message.
    let call = unsafe { call!(setup.timed, pipe.input, pipe.output, pieces, drained, joined) };
    let mut trial =
        Trial::new(call.keeping(&source), setup.stage.rounds(MESSAGES), 2 * MESSAGE_BYTES as u64);
    trial.figures.set("system_calls", (writes + 1) as f64);
    Ok(trial
        .filling(&drained, &message)
        .transferring(writes + 1, &[(Transfer::Writes, writes), (Transfer::Reads, 1)]))
}
