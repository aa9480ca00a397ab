//! `syscall`: a read from the page cache against a copy, and the cheapest call against the vDSO.

use std::cell::Cell;
use std::os::unix::fs::FileExt;
use std::os::unix::process::parent_id;
use std::rc::Rc;

use super::random_bytes;
use crate::base::lang::Lang;
use crate::bench::runner::Options;
use crate::bench::runner::call::{Call, call};
use crate::bench::runner::entry::{Entry, Setup, Shared};
use crate::bench::runner::gate::{TimedLoop, linked};
use crate::bench::runner::measure::Results;
use crate::bench::runner::os::counters::Counter;
use crate::bench::runner::os::{Fd, Mapping};
use crate::bench::runner::stage::scratch_file;
use crate::bench::runner::stats::{self, Line};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Claim, Transfer};

const MIB: usize = 1 << 20;
const FILE_BYTES: usize = 64 * MIB;
const OFFSET: usize = 32 * MIB;
const ALIGNMENT: usize = 16 << 10;

/// The fixed cost is fitted to the small sizes, and the cost of a byte to the large.
const SMALL: [usize; 3] = [1, 64, 4096];
const LARGE: [usize; 2] = [64 << 10, MIB];

const CALLS: u64 = 65_536;
const LARGE_PASS_BYTES: usize = 256 * MIB;

const CLOCK_ABOUT: &str = if cfg!(target_os = "macos") {
    "a call that libc answers from the commpage"
} else {
    "a call that libc answers from the vDSO"
};

pub(super) const GETPPID: TimedLoop = linked!(loop_getppid_c);
pub(super) const CLOCK: TimedLoop = linked!(loop_clock_c);
pub(super) const PREAD: TimedLoop = linked!(loop_pread_c);

pub(super) fn table(_: &Options) -> Vec<Entry> {
    let twins = [
        [PREAD, linked!(loop_memcpy_c), GETPPID, CLOCK],
        [
            linked!(loop_pread_rust),
            linked!(loop_memcpy_rust),
            linked!(loop_getppid_rust),
            linked!(loop_clock_rust),
        ],
    ];
    let data = Shared::new();
    let sized = |name, about, timed, prepare: fn(&Setup<'_>, &Data) -> Result<Trial, Trouble>| {
        let entry = |bytes| {
            let data = data.clone();
            let prepare = move |setup: &Setup<'_>| prepare(setup, data.get(Data::new)?);
            Entry::new(name, about, timed, prepare).bytes(bytes).against("memcpy")
        };
        SMALL.into_iter().chain(LARGE).map(entry).collect::<Vec<_>>()
    };
    let mut table = Vec::new();
    for [preads, copies, getppids, clocks] in twins {
        table.extend(sized("pread", "a read from the page cache", preads, pread));
        table.extend(sized("memcpy", "a copy of the same bytes in user space", copies, memcpy));
        table.extend([
            Entry::new("getppid", "a system call that does next to nothing", getppids, |setup| {
                getppid(setup, CALLS).calling(setup.stage, Calls::each(&["getppid"]))
            })
            .against("clock_gettime"),
            Entry::new("clock_gettime", CLOCK_ABOUT, clocks, |setup| vdso_clock(setup, CALLS)),
        ]);
    }
    table
}

struct Data {
    file: Fd,
    /// The file's bytes from `OFFSET` on, as far as any row reads.
    expected: Vec<u8>,
    source: Mapping,
    destination: Mapping,
}

impl Data {
    fn new() -> Result<Data, Trouble> {
        let contents = random_bytes(FILE_BYTES);
        let file = scratch_file(&contents)?;
        // Reading it all back also warms the page cache.
        let mut piece = vec![0; MIB];
        for (index, written) in contents.chunks(MIB).enumerate() {
            if file.read_exact_at(&mut piece, (index * MIB) as u64).is_err() || piece != written {
                return Err(Trouble::Failed("its file did not read back as written".to_owned()));
            }
        }
        let expected = contents[OFFSET..][..MIB].to_vec();
        let source = Mapping::aligned(MIB, ALIGNMENT)?;
        source.write(&expected);
        Ok(Data { file, expected, source, destination: Mapping::aligned(MIB, ALIGNMENT)? })
    }

    fn trial(&self, setup: &Setup<'_>, call: Call) -> Trial {
        let bytes = setup.bytes();
        let calls = if SMALL.contains(&bytes) { CALLS } else { (LARGE_PASS_BYTES / bytes) as u64 };
        copying(call, setup.stage.rounds(calls), &self.destination, &self.expected[..bytes])
    }
}

/// For a loop that copies `expected` to `destination`, and folds its length and both ends.
pub(super) fn copying(call: Call, rounds: u64, destination: &Mapping, expected: &[u8]) -> Trial {
    let ends = u64::from(expected[0]) + u64::from(expected[expected.len() - 1]);
    Trial::new(call, rounds, expected.len() as u64 + ends).filling(destination, expected)
}

fn pread(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
    let bytes = setup.bytes();
    // SAFETY: the destination holds the largest size.
    let call = unsafe { call!(setup.timed, data.file, data.destination, bytes, OFFSET) };
    let cached = Claim::exactly(0).or_skip("the file left the page cache", "free some memory");
    data.trial(setup, call)
        .transferring(1, &[(Transfer::Reads, 1), (Transfer::BytesRead, bytes as u64)])
        .counting(Counter::BytesFromDisk, cached)
        .calling(setup.stage, Calls::each(&["pread64"]))
}

fn memcpy(setup: &Setup<'_>, data: &Data) -> Result<Trial, Trouble> {
    // SAFETY: both mappings hold the largest size.
    let call = unsafe { call!(setup.timed, data.source, data.destination, setup.bytes()) };
    data.trial(setup, call).in_user_space(setup.stage, Calls::nothing())
}

pub(super) fn getppid(setup: &Setup<'_>, calls: u64) -> Trial {
    // SAFETY: the loop takes no argument.
    let call = unsafe { call!(setup.timed) };
    // The parent changes if it exits. It is asked for before each pass, where no witness counts it.
    let parent = Rc::new(Cell::new(0));
    let known = Rc::clone(&parent);
    let sum = move |trips| trips * u64::from(known.get());
    Trial::summing(call, setup.stage.rounds(calls), sum).before_each_pass(move || {
        parent.set(parent_id());
        Ok(())
    })
}

pub(super) fn vdso_clock(setup: &Setup<'_>, calls: u64) -> Result<Trial, Trouble> {
    // SAFETY: the loop takes no argument.
    let call = unsafe { call!(setup.timed) };
    let about = "the sum is one that nanoseconds could make, and is kept as a checksum";
    let no_traps = Claim::exactly(0).or_skip(
        "the vDSO cannot read this clock source",
        "boot with one that it can, such as tsc",
    );
    Trial::bounded(call, setup.stage.rounds(calls), about, |trips| 1..=trips * 999_999_999)
        .in_user_space(setup.stage, Calls::of(no_traps, &[]))
}

pub(super) fn conclude(results: &mut Results) {
    for row in &mut results.rows {
        row.figures.set("calls_per_second", (1e9 / row.median_ns).round());
        if let Some(bytes) = row.key.bytes {
            row.figures.set("ns_per_byte", row.median_ns / bytes as f64);
            row.figures.set("gb_per_second", bytes as f64 / row.median_ns);
        }
    }
    results.subtract("pread", "memcpy", "crossing_ns");
    for lang in Lang::ALL {
        derive_costs(results, lang, "pread");
        derive_costs(results, lang, "memcpy");
        let ratios = [
            ("ratio_4096_to_1", ("pread", Some(4096)), ("pread", Some(1))),
            ("ratio_1_to_getppid", ("pread", Some(1)), ("getppid", None)),
            ("ratio_to_clock", ("getppid", None), ("clock_gettime", None)),
        ];
        for (figure, over, under) in ratios {
            let minimums = [over, under].map(|(name, bytes)| results.min_ns(name, lang, bytes));
            if let [Some(numerator), Some(denominator)] = minimums {
                results.derive(lang, over.0).set(figure, numerator / denominator);
            }
        }
    }
}

fn derive_costs(results: &mut Results, lang: Lang, name: &str) {
    let line = |sizes: &[usize]| -> Option<Line> {
        let point = |&size| Some((size as f64, results.min_ns(name, lang, Some(size as u64))?));
        Some(stats::fit(&sizes.iter().map(point).collect::<Option<Vec<_>>>()?))
    };
    if let (Some(small), Some(large)) = (line(&SMALL), line(&LARGE)) {
        let figures = results.derive(lang, name);
        figures.set("fixed_ns", small.intercept);
        figures.set("ns_per_byte", large.slope);
        figures.set("break_even_bytes", (small.intercept / large.slope).round());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::runner::sample::row;

    #[test]
    fn derived_figures_match_a_worked_example() {
        let at_1_mib = 1500.0 + 0.01957 * (MIB - (64 << 10)) as f64;
        let preads =
            [(1, 281.2), (64, 281.9), (4096, 313.7), (64 << 10, 1500.0), (1 << 20, at_1_mib)];
        let mut rows = Vec::from(preads.map(|(bytes, ns)| row("pread", Some(bytes), ns)));
        rows.push(row("memcpy", Some(1), 1.1));
        rows.extend([row("getppid", None, 83.1), row("clock_gettime", None, 12.2)]);
        let mut results = Results { rows, ..Results::default() };
        conclude(&mut results);

        let derived = &results.derived[&Lang::C];
        let shown =
            |row: &str, name, places| format!("{:.*}", places, derived[row].get(name).unwrap());
        assert_eq!(shown("pread", "fixed_ns", 1), "281.3");
        assert_eq!(shown("pread", "ns_per_byte", 5), "0.01957");
        assert_eq!(shown("pread", "break_even_bytes", 0), "14374");
        assert_eq!(shown("pread", "ratio_4096_to_1", 2), "1.12");
        assert_eq!(shown("pread", "ratio_1_to_getppid", 2), "3.38");
        assert_eq!(shown("getppid", "ratio_to_clock", 2), "6.81");
        assert_eq!(format!("{:.1}", results.rows[0].figures.get("crossing_ns").unwrap()), "280.1");
        assert!(!derived.contains_key("memcpy"), "a line needs all of its points");
    }
}
