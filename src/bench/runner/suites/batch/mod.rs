//! `batch`: what a small read costs when many share one system call, or none is made.

#[cfg(target_os = "linux")]
mod io_uring;

use super::syscall::{PREAD, copying};
use super::{random_bytes, sum_words};
use crate::bench::runner::Options;
use crate::bench::runner::call::{Call, call};
use crate::bench::runner::entry::{Entry, Setup, Shared};
use crate::bench::runner::gate::linked;
use crate::bench::runner::os::{Fd, Mapping};
use crate::bench::runner::stage::scratch_file;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Transfer};

const READ_BYTES: usize = 64;
const LARGEST_BATCH: usize = 256;
const BATCHES: [usize; 4] = [1, 8, 64, LARGEST_BATCH];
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
    #[cfg(target_os = "linux")]
    table.extend(BATCHES.map(|batch| {
        entry("io_uring", "one read of a submission", linked!(loop_io_uring_c), io_uring::prepare)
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
        let contents = random_bytes(LARGEST_BATCH * READ_BYTES);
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
        .transferring(1, &[(Transfer::Reads, 1), (Transfer::BytesRead, READ_BYTES as u64)]))
}

fn preadv(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
    let pieces = data.pieces(setup);
    let vector = Mapping::holding(&pieces)?;
    // SAFETY: the pieces lie in the destination, which is kept.
    let call = unsafe { call!(setup.timed, data.file, vector, pieces.len(), 0usize) };
    let batch = pieces.len() as u64;
    Ok(data
        .batched(setup, call, batch, READ_BYTES)
        .transferring(1, &[(Transfer::Reads, 1), (Transfer::BytesRead, batch * READ_BYTES as u64)]))
}

fn mapped(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
    let line = Mapping::of_file(&data.file, 0, READ_BYTES)?;
    // SAFETY: the mapping holds the 64 bytes that the loop reads.
    let call = unsafe { call!(setup.timed, line) };
    Trial::new(call, setup.stage.rounds(MAPPED_READS), sum_words(&data.contents[..READ_BYTES], 8))
        .in_user_space(setup.stage, Calls::nothing())
}
