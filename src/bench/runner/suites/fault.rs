//! `fault`: what touching a page costs, from a free access down to a read from the disk.

use super::random_bytes;
use crate::bench::runner::Options;
use crate::bench::runner::call::call;
use crate::bench::runner::entry::{Entry, Setup};
use crate::bench::runner::gate::{TimedLoop, linked};
use crate::bench::runner::os::counters::Counter;
use crate::bench::runner::os::{Mapping, page_size};
use crate::bench::runner::stage::scratch_file;
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::Claim;

const ANONYMOUS_PAGES: u64 = 1024;
const FILE_PAGES: u64 = 32;
const STORED: usize = 0x5a;

const STORE: TimedLoop = linked!(loop_store_c);
const USE_A_DISK: &str = "set TMPDIR to a folder on a local disk";

pub(super) fn table(_: &Options) -> Vec<Entry> {
    let rows = [
        Entry::new("resident_write", "a write to a page that is present", STORE, resident),
        Entry::new("minor_fault", "the first write to an anonymous page", STORE, minor),
        Entry::new(
            "major_fault",
            "a read of a page that is only on disk",
            linked!(loop_load_c),
            major,
        ),
    ];
    rows.map(|row| row.against("resident_write")).into()
}

/// What touching a page leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Fatal,
    Free,
    Minor,
    Major,
}

impl Class {
    /// The questions are asked in this order, and the first that decides ends it.
    fn of(is_mapped: bool, has_translation: bool, is_in_memory: bool) -> Class {
        match (is_mapped, has_translation, is_in_memory) {
            (false, _, _) => Class::Fatal,
            (_, true, _) => Class::Free,
            (_, _, true) => Class::Minor,
            _ => Class::Major,
        }
    }

    /// Has the kernel's counts of faults vouch for the class, its own count first.
    fn witness(self, trial: Trial) -> Trial {
        let claim = |class| {
            Claim::exactly(u64::from(self == class)).or_skip(
                "the kernel did not fault page by page",
                "run natively, with memory to spare and TMPDIR on a local disk",
            )
        };
        let minor = (Counter::MinorFaults, claim(Class::Minor));
        let major = (Counter::MajorFaults, claim(Class::Major));
        let counts = if self == Class::Major { [major, minor] } else { [minor, major] };
        counts.into_iter().fold(trial, |trial, (counter, claim)| trial.counting(counter, claim))
    }
}

/// The class of each page. `classify` gets whether `mincore` calls the page resident.
fn classes(memory: &Mapping, classify: impl Fn(bool) -> Class) -> Vec<Class> {
    match memory.residency() {
        Ok(pages) => pages.into_iter().map(classify).collect(),
        Err(_) => vec![Class::of(false, false, false)],
    }
}

fn anonymous(
    setup: &Setup<'_>,
    class: Class,
    ready: fn(&Mapping, usize),
) -> Result<Trial, Trouble> {
    let pages = setup.stage.rounds(ANONYMOUS_PAGES);
    let length = pages as usize * page_size();
    let memory = Mapping::of_small_pages(length)?;
    // SAFETY: there is a page for each trip of a pass.
    let call = unsafe { call!(setup.timed, memory, page_size(), STORED) };
    let trial = Trial::new(call, pages, STORED as u64).before_each_pass(move || {
        ready(&memory, length);
        // An untouched page is zeroes, which need no disk.
        let found = classes(&memory, |is_resident| Class::of(true, is_resident, true));
        let unready = || Trouble::skip("its pages would not stay as set", "unlock or free memory");
        found.iter().all(|&found| found == class).then_some(()).ok_or_else(unready)
    });
    Ok(class.witness(trial))
}

fn resident(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    anonymous(setup, Class::Free, |memory, length| memory.clear(length))
}

fn minor(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    anonymous(setup, Class::Minor, |memory, _| drop(memory.discard()))
}

fn major(setup: &Setup<'_>) -> Result<Trial, Trouble> {
    let (pages, page) = (setup.stage.rounds(FILE_PAGES), page_size());
    // The data is real, because a hole counts as a major fault with no read of the disk.
    let contents = random_bytes(pages as usize * page);
    let sum = contents.iter().step_by(page).map(|&byte| u64::from(byte)).sum();
    let file = scratch_file(&contents)?;
    let memory = Mapping::of_file(&file, 0, contents.len())?;
    memory.advise(libc::MADV_RANDOM)?;
    // SAFETY: there is a page for each trip of a pass.
    let call = unsafe { call!(setup.timed, memory, page) };
    let trial = Trial::summing(call, pages, move |_| sum).before_each_pass(move || {
        memory.evict(&file)?;
        let found = classes(&memory, |is_resident| Class::of(true, false, is_resident));
        let reason = "the file's pages cannot leave memory, as on tmpfs, so no fault is major";
        let stuck = || Trouble::skip(reason, USE_A_DISK);
        found.iter().all(|&found| found == Class::Major).then_some(()).ok_or_else(stuck)
    });
    let from_disk = Claim::at_least(page as u64).or_skip("no disk was read", USE_A_DISK);
    Ok(Class::Major.witness(trial).counting(Counter::BytesFromDisk, from_disk))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_deciding_question_gives_the_class() {
        assert_eq!(Class::of(false, true, true), Class::Fatal);
        assert_eq!(Class::of(true, true, false), Class::Free);
        assert_eq!(Class::of(true, false, true), Class::Minor);
        assert_eq!(Class::of(true, false, false), Class::Major);
    }
}
