//! The suites. Each has a table of rows, and may draw further figures from them.
//!
//! To add a row: write its loop in `csrc/SUITE.c`, its contract in `csrc/SUITE.toml`, and its
//! [`Entry`] in the suite's table here.

mod batch;
mod fault;
mod indirect;
mod ipc;
mod stat;
mod switch;
mod syscall;
mod trap;

use super::Options;
use super::entry::Entry;
use super::gate::{TimedLoop, linked};
use super::measure::Results;
use super::stage::Stage;

/// The two ends of a round trip.
const ROUND_TRIP: TimedLoop = linked!(loop_round_trip_c);
pub(super) const ECHO: TimedLoop = linked!(loop_echo_c);

pub(super) struct Suite {
    pub name: &'static str,
    table: fn(&Options) -> Vec<Entry>,
    /// Adds what follows from the rows, given the clock rate in GHz.
    pub conclude: fn(&mut Results, &Stage, f64),
}

/// In the order they run. `switch` is last because it starts threads, and from the first thread on
/// glibc takes a slower path through every call that can block.
pub(super) static SUITES: [Suite; 8] = [
    Suite { name: "syscall", table: syscall::table, conclude: |it, _, _| syscall::conclude(it) },
    Suite { name: "trap", table: trap::table, conclude: trap::conclude },
    Suite { name: "fault", table: fault::table, conclude: |_, _, _| {} },
    Suite { name: "stat", table: stat::table, conclude: |_, _, _| {} },
    Suite { name: "ipc", table: ipc::table, conclude: |it, _, _| ipc::conclude(it) },
    Suite { name: "batch", table: batch::table, conclude: |_, _, _| {} },
    Suite { name: "indirect", table: indirect::table, conclude: |it, _, _| indirect::conclude(it) },
    Suite { name: "switch", table: switch::table, conclude: |it, _, _| switch::conclude(it) },
];

impl Suite {
    pub fn entries(&self, options: &Options) -> Vec<Entry> {
        let mut entries = (self.table)(options);
        entries.retain(|entry| options.lang.is_none_or(|only| only == entry.key.lang));
        entries.iter_mut().for_each(|entry| entry.key.suite = self.name.to_owned());
        entries
    }
}

/// splitmix64 from a fixed seed, so that every run has the same data.
fn random_words() -> impl Iterator<Item = u64> {
    const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;
    (1u64..).map(|index| {
        let state = index.wrapping_mul(GOLDEN_GAMMA);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    })
}

/// `length` is a multiple of 8.
fn random_bytes(length: usize) -> Vec<u8> {
    let words: Vec<[u8; 8]> = random_words().take(length / 8).map(u64::to_le_bytes).collect();
    words.into_flattened()
}

/// The wrapping sum of the first word of every `stride` bytes.
fn sum_words(bytes: &[u8], stride: usize) -> u64 {
    let words = bytes.chunks(stride).filter_map(|chunk| chunk.first_chunk().copied());
    words.map(u64::from_le_bytes).fold(0, u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_data_is_splitmix64_from_zero() {
        let words: Vec<u64> = super::random_words().take(2).collect();
        assert_eq!(words, [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
    }
}
