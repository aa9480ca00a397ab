//! An io_uring, set up for `loop_io_uring` to drive. The loop needs the queues' own addresses,
//! which the crates for io_uring keep to themselves. The layouts are those of `linux/io_uring.h`.

use std::io;

use crate::bench::runner::os::{Fd, Mapping};

pub(in crate::bench::runner) const ENTRIES: u32 = 256;

const OP_READ: u8 = 22;
/// It came with `OP_READ`, in Linux 5.6, and after the queues began to share one mapping.
const FEATURE_RW_CUR_POS: u32 = 1 << 3;
const ENTRIES_OFFSET: usize = 0x1000_0000;
const COMPLETION_BYTES: u32 = 16;

#[repr(C)]
#[derive(Default)]
struct Parameters {
    submission_entries: u32,
    completion_entries: u32,
    polling: [u32; 3],
    features: u32,
    reserved: [u32; 4],
    submission: Offsets,
    completion: Offsets,
}

/// Where the parts of a queue lie in the mapping.
#[repr(C)]
#[derive(Default)]
struct Offsets {
    head: u32,
    tail: u32,
    rest: [u32; 8],
}

/// In `rest`: the submission queue's `array`, and the completion queue's `cqes`.
const ARRAY: usize = 4;
const COMPLETIONS: usize = 3;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Submission {
    opcode: u8,
    flags: u8,
    priority: u16,
    fd: i32,
    offset: u64,
    address: u64,
    length: u32,
    rest: [u32; 9],
}

/// `struct queues` of csrc/batch.c.
#[repr(C)]
#[derive(Clone, Copy)]
struct Queues {
    submission_tail: usize,
    completion_head: usize,
    completion_tail: usize,
    completions: usize,
    completion_mask: u32,
}

pub(in crate::bench::runner) struct Ring {
    pub fd: Fd,
    /// Holds a `Queues`, which points into the mapping that `completion_tail` keeps alive.
    pub queues: Mapping,
    /// The kernel's count of completions.
    pub completion_tail: Mapping,
}

impl Ring {
    /// A ring whose entries read `file` from its start into `pieces`, over and over.
    pub fn reading(file: &Fd, pieces: &[libc::iovec]) -> io::Result<Ring> {
        let mut parameters = Parameters::default();
        // SAFETY: the parameters have the kernel's layout, and the descriptor is new.
        let fd = unsafe {
            Fd::adopt(libc::syscall(libc::SYS_io_uring_setup, ENTRIES, &raw mut parameters) as i32)
        }?;
        if parameters.features & FEATURE_RW_CUR_POS == 0 {
            return Err(io::Error::other("its read operation needs Linux 5.6"));
        }
        let Parameters { submission, completion, completion_entries, .. } = &parameters;
        let (array, completions) = (submission.rest[ARRAY], completion.rest[COMPLETIONS]);
        let length = (array + 4 * ENTRIES).max(completions + COMPLETION_BYTES * completion_entries);
        let rings = Mapping::of_file(&fd, 0, length as usize)?;
        let at = |offset: u32| rings.at(offset as usize);

        at(array).write(&Vec::from_iter(0..ENTRIES));
        let entries = reads(file, pieces);
        Mapping::of_file(&fd, ENTRIES_OFFSET, size_of_val(&*entries))?.write(&entries);
        let queues = Mapping::holding(&[Queues {
            submission_tail: at(submission.tail).address(),
            completion_head: at(completion.head).address(),
            completion_tail: at(completion.tail).address(),
            completions: at(completions).address(),
            completion_mask: completion_entries - 1,
        }])?;
        Ok(Ring { fd, queues, completion_tail: at(completion.tail) })
    }
}

fn reads(file: &Fd, pieces: &[libc::iovec]) -> Vec<Submission> {
    let read = |(index, piece): (usize, &libc::iovec)| Submission {
        opcode: OP_READ,
        fd: file.raw(),
        offset: (index * piece.iov_len) as u64,
        address: piece.iov_base as u64,
        length: piece.iov_len as u32,
        ..Submission::default()
    };
    pieces.iter().enumerate().map(read).cycle().take(ENTRIES as usize).collect()
}

const _: () = assert!(size_of::<Parameters>() == 120 && size_of::<Submission>() == 64);
