//! How far one row moved between two runs, before any allowance for drift.

use super::quantile::quantile;
use crate::bench::record::{Key, Row};

/// The minimum, the lower quartile and the median of a row's passes. A real change moves all three
/// alike. One lucky pass moves only the first, and a busy stretch only the last.
const LEVELS: [f64; 3] = [0.0, 0.25, 0.5];

/// A pass that took this many times the lower quartile lost its CPU, and says nothing of the row.
const PREEMPTED: f64 = 2.0;

/// The logarithm of a ratio, at each of the [`LEVELS`].
pub(super) type Levels = [f64; LEVELS.len()];

pub(super) struct Shift<'a> {
    pub key: &'a Key,
    /// Whether the row never enters the kernel, so that only the machine's pace can move it.
    pub is_control: bool,
    pub levels: Levels,
}

impl<'a> Shift<'a> {
    /// `None` for a time of zero, and for a single pass, which shows no noise.
    pub fn of(old: &Row, new: &'a Row) -> Option<Shift<'a>> {
        let (before, after) = (times(old)?, times(new)?);
        let levels: Levels = std::array::from_fn(|level| (after[level] / before[level]).ln());
        let is_control = new.witnesses().all(|witness| witness.expected == 0);
        let is_sound = levels.iter().all(|level| level.is_finite());
        is_sound.then_some(Shift { key: &new.key, is_control, levels })
    }
}

fn times(row: &Row) -> Option<Levels> {
    match row.samples_ns[..] {
        [] => Some([row.min_ns, f64::midpoint(row.min_ns, row.median_ns), row.median_ns]),
        [_] => None,
        _ => {
            let passes = || row.samples_ns.iter().copied();
            let longest = PREEMPTED * quantile(passes(), 0.25);
            Some(LEVELS.map(|share| quantile(passes().filter(|&time| time <= longest), share)))
        }
    }
}
