//! Works through many functions on several cores, in order and in bounded memory.

use std::hint::black_box;
use std::ops::Range;
use std::sync::mpsc;
use std::thread;

use super::{Lister, Options, Surroundings};
use crate::analysis::Program;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::image::{Function, Image};
use crate::machine::Decoder;

/// Bytes of code in a chunk. Its listing is about ten times as large.
const CHUNK_BYTES: u64 = 16 << 10;
/// Finished chunks that a thread may be ahead by.
const BACKLOG: usize = 6;
/// More than nearly any chunk or function needs in one block.
const LARGEST_BUFFER: usize = 2 << 20;

/// Some consecutive functions of one image.
pub(crate) struct Chunk<'f> {
    /// The image's index.
    pub image: usize,
    pub is_first: bool,
    ranges: &'f [Range<u64>],
}

impl<'f> Chunk<'f> {
    pub fn split(image: usize, ranges: &'f [Range<u64>]) -> impl Iterator<Item = Self> {
        let mut bytes = 0;
        let is_full = move |range: &Range<u64>| {
            bytes += range.end.saturating_sub(range.start).min(CHUNK_BYTES);
            bytes >= CHUNK_BYTES && std::mem::take(&mut bytes) > 0
        };
        let runs = ranges.split_inclusive(is_full).enumerate();
        runs.map(move |(number, ranges)| Chunk { image, is_first: number == 0, ranges })
    }

    pub fn code_bytes(&self) -> usize {
        self.ranges.iter().map(|range| (range.end - range.start) as usize).sum()
    }

    pub fn functions(&self, image: &Image<'_>) -> impl Iterator<Item = Function> {
        let named = |range: &Range<u64>| Function {
            range: range.clone(),
            names: image.names_at(range.start),
        };
        self.ranges.iter().map(named)
    }
}

/// Runs `work` on each chunk of each image's functions, and hands the results to `consume` in
/// order. Stops at its first error.
///
/// Each thread keeps to its own share of the chunks, so that its results come in order.
pub(crate) fn for_each_chunk<R: Send, E>(
    images: &[&Image<'_>],
    (options, around): (Options, Option<&Surroundings<'_>>),
    work: impl Fn(&mut Lister<'_, '_>, &Chunk<'_>) -> R + Sync,
    mut consume: impl FnMut(&Chunk<'_>, R) -> Result<(), E>,
) -> Result<(), E> {
    let ranges: Vec<_> = images.iter().map(|image| image.function_ranges()).collect();
    let chunks: Vec<_> =
        ranges.iter().enumerate().flat_map(|(image, ranges)| Chunk::split(image, ranges)).collect();
    let threads = parallel::threads().min(chunks.len());
    let programs: Vec<_> = images.iter().map(|image| Program::new(image)).collect();
    let progress = Progress::start("listing", chunks.len());
    // glibc maps each large block afresh, with a fault for every page, until it has freed a larger.
    drop(black_box(Vec::<u8>::with_capacity(LARGEST_BUFFER)));
    let serve = |first: usize, results: mpsc::SyncSender<R>| {
        let mut share = chunks.iter().skip(first).step_by(threads).peekable();
        while let Some(&&Chunk { image, .. }) = share.peek() {
            if chunks.len() >= parallel::MANY {
                Decoder::prepare_for_bulk(images[image].arch());
            }
            let mut lister = Lister::one_of(threads, &programs[image], options);
            lister = around.into_iter().fold(lister, Lister::within);
            while let Some(chunk) = share.next_if(|chunk| chunk.image == image) {
                if results.send(work(&mut lister, chunk)).is_err() {
                    return;
                }
            }
        }
        images.first().inspect(|image| Decoder::abandon(image.arch()));
    };
    thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = mpsc::sync_channel(BACKLOG);
            scope.spawn(move || serve(first, sender));
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        for (chunk, receiver) in chunks.iter().zip(receivers.iter().cycle()) {
            // A thread that is gone has panicked, and the scope passes that on.
            let Ok(result) = receiver.recv() else { break };
            consume(chunk, progress.step(result))?;
        }
        Ok(())
    })
}
