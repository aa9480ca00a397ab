//! Which blocks of a routine lie behind a test of the processor.

use smallvec::SmallVec;

use super::value::Origin;

/// How surely code runs on a processor that lacks a feature, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exposure {
    /// Only behind a test that cannot be read, which is taken to be the right one.
    Assumed,
    /// Only behind a test that does not rule it out, or through a pointer that may not be used.
    Doubtful,
    Open,
}

/// How a block chooses among its successors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Choice {
    #[default]
    Free,
    /// By bits of known meaning, which leave both ways open.
    Read,
    /// The same, and it is known to test for other features than the one that is lacking.
    Mistaken,
    /// By a field of some object.
    Object,
    Unread,
    /// It goes to this block, if a guess is right.
    Guessed(Option<usize>),
}

impl Choice {
    /// Of what only one of its ways leads to.
    pub fn exposure(self) -> Exposure {
        match self {
            Choice::Free | Choice::Mistaken => Exposure::Open,
            Choice::Read | Choice::Object => Exposure::Doubtful,
            Choice::Unread | Choice::Guessed(_) => Exposure::Assumed,
        }
    }

    pub fn by(origin: Origin) -> Choice {
        match origin {
            Origin::Program => Choice::Free,
            Origin::Object => Choice::Object,
            Origin::Features | Origin::Overridden | Origin::Lost => Choice::Read,
            Origin::Model | Origin::Unread => Choice::Unread,
        }
    }
}

/// A block that can run. A way out of the routine is `None` among its successors.
#[derive(Clone, Default)]
pub(super) struct Junction {
    pub choice: Choice,
    pub successors: SmallVec<[Option<usize>; 2]>,
}

/// For each block: its exposure, and what decides whether it runs.
pub(super) fn grade(junctions: &[Junction], starts: &[usize]) -> Vec<(Exposure, Origin)> {
    use Choice::*;
    let despite = |is_test| unavoidable(junctions, starts, is_test);
    let despite_read = despite(|it| matches!(it, Read | Mistaken));
    let despite_unread = despite(|it| it.exposure() == Exposure::Assumed);
    let despite_all = despite(|it| !matches!(it, Free | Object));
    let is_open = match junctions.iter().any(|it| matches!(it.choice, Mistaken | Object)) {
        true => despite(|it| it.exposure() != Exposure::Open),
        false => despite_all.clone(),
    };
    let of = |block: usize| {
        let exposure = if is_open[block] { Exposure::Open } else { Exposure::Doubtful };
        match (despite_unread[block], despite_read[block]) {
            _ if despite_all[block] => (exposure, Origin::Program),
            (false, true) => (Exposure::Assumed, Origin::Unread),
            (false, false) => (Exposure::Assumed, Origin::Features),
            (true, _) => (exposure, Origin::Features),
        }
    };
    (0..junctions.len()).map(of).collect()
}

/// The blocks to which there is a way, whichever way the tests go that `is_test` accepts.
fn unavoidable(junctions: &[Junction], starts: &[usize], is_test: fn(Choice) -> bool) -> Vec<bool> {
    let count = junctions.len();
    if !junctions.iter().any(|junction| is_test(junction.choice)) {
        return vec![true; count];
    }
    let mut predecessors = vec![Vec::new(); count];
    for (block, junction) in junctions.iter().enumerate() {
        junction.successors.iter().flatten().for_each(|&next| predecessors[next].push(block));
    }
    let mut answers = Vec::with_capacity(count);
    // For 128 targets at a time, a bit for each that a block cannot be kept from.
    for first in (0..count).step_by(128) {
        let targets = first..count.min(first + 128);
        let mut leads = vec![0_u128; count];
        targets.clone().for_each(|target| leads[target] = 1 << (target - first));
        let mut pending = Vec::from_iter(targets.clone());
        while let Some(changed) = pending.pop() {
            for &block in &predecessors[changed] {
                let Junction { choice, successors } = &junctions[block];
                let of = |next: &Option<usize>| next.map_or(0, |next| leads[next]);
                let gained = match choice {
                    _ if !is_test(*choice) => leads[changed],
                    Choice::Guessed(next) => of(next),
                    _ => successors.iter().map(of).fold(u128::MAX, |all, each| all & each),
                };
                if gained & !leads[block] != 0 {
                    leads[block] |= gained;
                    pending.push(block);
                }
            }
        }
        let reached = starts.iter().fold(0, |any, &start| any | leads[start]);
        answers.extend(targets.map(|target| reached >> (target - first) & 1 == 1));
    }
    answers
}
