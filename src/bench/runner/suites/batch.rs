//! `batch`: what a small read costs when many share one system call, or none is made.

use super::syscall::{PREAD, copying};
use super::{random_bytes, sum_words};
use crate::base::error::describe;
use crate::bench::runner::Options;
use crate::bench::runner::call::{Call, call};
use crate::bench::runner::entry::{Entry, Setup, Shared};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::uring::{self, Ring};
use crate::bench::runner::os::{Fd, Mapping};
use crate::bench::runner::stage::scratch_file;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Claim, Counter, Replay};

const READ_BYTES: usize = 64;
const BATCHES: [usize; 4] = [1, 8, 64, uring::ENTRIES as usize];
const READS: u64 = 4096;
const MAPPED_READS: u64 = 262_144;

pub(super) fn table(_: &Options) -> Vec<Entry> {
    let data = Shared::new();
    let entry = |name, about, timed, prepare: fn(&Setup<'_>, &Data) -> Result<Trial, Trouble>| {
        let data = data.clone();
        let prepare = move |setup: &Setup<'_>| prepare(setup, data.get(Data::new)?);
        Entry::new(name, about, timed, prepare).bytes(READ_BYTES).against("pread")
    };
    let mut table = vec![entry("pread", "a read with a system call of its own", PREAD, pread)];
    table.extend(BATCHES.map(|batch| {
        entry("io_uring", "one read of a submission", linked!(loop_io_uring_c), io_uring)
            .batch(batch)
    }));
    table.extend(BATCHES.map(|batch| {
        entry("preadv", "one piece of a scattering read", linked!(loop_preadv_c), preadv)
            .batch(batch)
    }));
    table.push(entry("mapped_read", "a read from a mapping", linked!(loop_mapped_read_c), mapped));
    table
}

/// A cached file with a piece for each read of the largest batch, and room for them all.
struct Data {
    file: Fd,
    contents: Vec<u8>,
    destination: Mapping,
}

impl Data {
    fn new() -> Result<Data, Trouble> {
        let contents = random_bytes(uring::ENTRIES as usize * READ_BYTES);
        let destination = Mapping::private(contents.len())?;
        Ok(Data { file: scratch_file(&contents)?, contents, destination })
    }

    fn pieces(&self, setup: &Setup<'_>) -> Vec<libc::iovec> {
        let piece = |index| self.destination.at(index as usize * READ_BYTES).piece(READ_BYTES);
        (0..setup.key.batch.unwrap_or(1)).map(piece).collect()
    }

    /// For a loop whose trip reads one batch, and sums `per_read` for each read in it.
    fn batched(&self, setup: &Setup<'_>, call: Call, batch: u64, per_read: usize) -> Trial {
        let call = call.keeping(&self.file).keeping(&self.destination);
        Trial::new(call, setup.stage.rounds(READS) / batch, batch * per_read as u64)
            .calls_per_round(batch)
            .filling(&self.destination, &self.contents[..batch as usize * READ_BYTES])
    }
}

fn pread(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
    // SAFETY: the destination holds a read.
    let call = unsafe { call!(setup.timed, data.file, data.destination, READ_BYTES, 0usize) };
    Ok(copying(call, setup.stage.rounds(READS), &data.destination, &data.contents[..READ_BYTES])
        .counting(Counter::Reads, Claim::exactly(1))
        .counting(Counter::BytesRead, Claim::exactly(READ_BYTES as u64)))
}

fn io_uring(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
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

fn preadv(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
    let pieces = data.pieces(setup);
    let vector = Mapping::holding(&pieces)?;
    // SAFETY: the pieces lie in the destination, which is kept.
    let call = unsafe { call!(setup.timed, data.file, vector, pieces.len(), 0usize) };
    let batch = pieces.len() as u64;
    Ok(data
        .batched(setup, call, batch, READ_BYTES)
        .counting(Counter::Reads, Claim::exactly(1))
        .counting(Counter::BytesRead, Claim::exactly(batch * READ_BYTES as u64)))
}

fn mapped(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
    let line = Mapping::of_file(&data.file, 0, READ_BYTES)?;
    // SAFETY: the mapping holds the 64 bytes that the loop reads.
    let call = unsafe { call!(setup.timed, line) };
    Trial::new(call, setup.stage.rounds(MAPPED_READS), sum_words(&data.contents[..READ_BYTES], 8))
        .in_user_space(setup.stage, Replay::nothing())
}
