//! The rows of `batch` that read through Linux's io_uring.

use super::{Data, LARGEST_BATCH, READ_BYTES};
use crate::base::error::describe;
use crate::bench::runner::call::call;
use crate::bench::runner::entry::Setup;
use crate::bench::runner::os::counters::Counter;
use crate::bench::runner::os::uring::{self, Ring};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::Claim;

const _: () = assert!(uring::ENTRIES as usize == LARGEST_BATCH);

pub(super) fn prepare(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
    let pieces = data.pieces(setup);
    let ring = Ring::reading(&data.file, &pieces).map_err(|cause| {
        let remedy = "run natively, where no seccomp filter or kernel.io_uring_disabled forbids it";
        Trouble::skip(format!("there is no io_uring: {}", describe(&cause)), remedy)
    })?;
    if !data.file.reads_without_waiting() {
        let reason = "io_uring would hand this file system's reads to a worker thread, as on tmpfs";
        return Err(Trouble::skip(reason, "set TMPDIR to a folder on a local disk"));
    }
    // SAFETY: the queues are this ring's, and its entries lead to the destination, which is kept.
    let call = unsafe { call!(setup.timed, ring.fd, ring.queues, pieces.len()) };
    let batch = pieces.len() as u64;
    // Each read counts once when submitted, and then by its result.
    Ok(data
        .batched(setup, call.keeping(&ring.completion_tail), batch, 1 + READ_BYTES)
        .counting(Counter::Completions(ring.completion_tail), Claim::exactly(batch))
        .counting(Counter::Reads, Claim::exactly(0)))
}
