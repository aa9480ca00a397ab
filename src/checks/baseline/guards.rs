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
    /// By what is taken for a tag, which rules out some of its ways.
    Tag,
}

impl Choice {
    /// Of what only one of its ways leads to.
    pub fn exposure(self) -> Exposure {
        match self {
            Choice::Free | Choice::Mistaken => Exposure::Open,
            Choice::Read | Choice::Object => Exposure::Doubtful,
            Choice::Unread | Choice::Guessed(_) | Choice::Tag => Exposure::Assumed,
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

/// Stands for the routine's return among the successors of a block.
pub(super) const RETURN: usize = usize::MAX;

/// A block that can run. A way that ends in a call is `None` among its successors.
#[derive(Clone, Default)]
pub(super) struct Junction {
    pub choice: Choice,
    pub successors: SmallVec<[Option<usize>; 2]>,
    /// Those of them that a tag rules out.
    pub ruled_out: Vec<usize>,
}

impl Junction {
    /// Adds a successor, which is a `run` of `block`.
    pub fn lead_to(&mut self, block: usize, run: usize) {
        self.successors.push(Some(run));
        if self.choice == Choice::Guessed(Some(block)) {
            self.choice = Choice::Guessed(Some(run));
        }
    }
}

/// Adds a junction for the routine's return, and gives its number.
pub(super) fn add_return(junctions: &mut Vec<Junction>) -> usize {
    let last = junctions.len();
    for junction in junctions.iter_mut() {
        let ways = junction.successors.iter_mut().flatten();
        ways.filter(|it| **it == RETURN).for_each(|it| *it = last);
        if junction.choice == Choice::Guessed(None) {
            junction.choice = Choice::Guessed(Some(last));
        }
    }
    junctions.push(Junction::default());
    last
}

/// For each goal, which is to reach any of some blocks: its exposure, and what decides that.
pub(super) fn grade(
    junctions: &[Junction],
    starts: &[usize],
    goals: &[Vec<usize>],
) -> Vec<(Exposure, Origin)> {
    use Choice::*;
    let despite = |is_test| unavoidable(junctions, starts, goals, is_test);
    let despite_read = despite(|it| matches!(it, Read | Mistaken));
    let despite_unread = despite(|it| it.exposure() == Exposure::Assumed);
    let despite_all = despite(|it| !matches!(it, Free | Object));
    let is_open = match junctions.iter().any(|it| matches!(it.choice, Mistaken | Object)) {
        true => despite(|it| it.exposure() != Exposure::Open),
        false => despite_all.clone(),
    };
    let of = |goal: usize| {
        let exposure = if is_open[goal] { Exposure::Open } else { Exposure::Doubtful };
        match (despite_unread[goal], despite_read[goal]) {
            _ if despite_all[goal] => (exposure, Origin::Program),
            (false, true) => (Exposure::Assumed, Origin::Unread),
            (false, false) => (Exposure::Assumed, Origin::Features),
            (true, _) => (exposure, Origin::Features),
        }
    };
    (0..goals.len()).map(of).collect()
}

/// The goals to which there is a way, whichever way the tests go that `is_test` accepts.
fn unavoidable(
    junctions: &[Junction],
    starts: &[usize],
    goals: &[Vec<usize>],
    is_test: fn(Choice) -> bool,
) -> Vec<bool> {
    let count = junctions.len();
    if !junctions.iter().any(|junction| is_test(junction.choice)) {
        return vec![true; goals.len()];
    }
    let mut predecessors = vec![Vec::new(); count];
    for (block, junction) in junctions.iter().enumerate() {
        junction.successors.iter().flatten().for_each(|&next| predecessors[next].push(block));
    }
    let mut answers = Vec::with_capacity(goals.len());
    // For 128 goals at a time, a bit for each that a block cannot be kept from.
    for goals in goals.chunks(128) {
        let mut leads = vec![0_u128; count];
        for (bit, blocks) in goals.iter().enumerate() {
            blocks.iter().for_each(|&block| leads[block] |= 1 << bit);
        }
        let mut pending = goals.concat();
        while let Some(changed) = pending.pop() {
            for &block in &predecessors[changed] {
                let Junction { choice, successors, ruled_out } = &junctions[block];
                let of = |next: &Option<usize>| next.map_or(0, |next| leads[next]);
                let gained = match choice {
                    _ if !is_test(*choice) => leads[changed],
                    Choice::Guessed(next) => of(next),
                    Choice::Tag if ruled_out.contains(&changed) => 0,
                    Choice::Tag => leads[changed],
                    _ => successors.iter().map(of).fold(u128::MAX, |all, each| all & each),
                };
                if gained & !leads[block] != 0 {
                    leads[block] |= gained;
                    pending.push(block);
                }
            }
        }
        let reached = starts.iter().fold(0, |any, &start| any | leads[start]);
        answers.extend((0..goals.len()).map(|bit| reached >> bit & 1 == 1));
    }
    answers
}
