//! A row's change with the drift taken out, and how sure that is.
//!
//! The passes of a run are not independent, so their variance says little of how two runs differ.
//! The noise is read from the pair of runs instead: from how far the row's three levels disagree,
//! and how far its peers do. `ci/calibrate` checks the constants against real runs.

use crate::base::order::Order;
use serde::Serialize;

use super::drift::Drift;
use super::quantile::median;
use super::shift::{Levels, Shift};

/// What changes from one process to the next, such as where its pages lie, moves every pass alike.
/// No run can see that in itself, so no interval is narrower than this on either side.
const LEAST_NOISE: f64 = 0.06;
/// An interval reaches this many times as far as the disagreement that was seen.
const REACH: f64 = 2.0;

/// Ratios of new to old.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Estimate {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
    /// What was divided out.
    pub drift: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    Slower,
    Faster,
    WithinNoise,
    Unknown,
}

impl Estimate {
    /// `None` if a ratio is too large or too small for a number.
    pub fn new(shift: &Shift<'_>, drift: Drift) -> Option<Estimate> {
        let mut levels: Levels = std::array::from_fn(|at| shift.levels[at] - drift.levels[at]);
        levels.order_by(f64::total_cmp);
        let [least, middle, most] = levels;
        let noise =
            |disagreement: f64| LEAST_NOISE.hypot(REACH * disagreement.hypot(drift.scatter));
        let ratios = [
            middle,
            middle - noise(middle - least),
            middle + noise(most - middle),
            median(drift.levels),
        ]
        .map(f64::exp);
        let [ratio, low, high, drift] = ratios;
        ratios.iter().all(|ratio| ratio.is_normal()).then_some(Estimate { ratio, low, high, drift })
    }

    pub fn change(self) -> Change {
        match (self.low > 1.0, self.high < 1.0) {
            (true, _) => Change::Slower,
            (_, true) => Change::Faster,
            _ => Change::WithinNoise,
        }
    }
}
