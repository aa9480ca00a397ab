//! Axes with round ticks: powers of two for sizes and counts, and of ten for times.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use crate::bench::report::number::{duration, number, size};

const MAX_TICKS: f64 = 6.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::bench::report) enum Unit {
    Bytes,
    Descriptors,
    Batch,
    Time,
    Ratio,
}

impl Unit {
    pub(super) fn title(self) -> &'static str {
        match self {
            Unit::Bytes => "size",
            Unit::Descriptors => "descriptors",
            Unit::Batch => "batch size",
            Unit::Time => "time a call",
            Unit::Ratio => "ratio to the baseline",
        }
    }

    /// A round value, with no trailing zeros.
    pub(super) fn tick_label(self, value: f64) -> String {
        let label = match self {
            Unit::Bytes => size(value),
            Unit::Time => duration(value),
            Unit::Descriptors | Unit::Batch | Unit::Ratio => number(value),
        };
        let (digits, unit) = label.split_at(label.find(['e', ' ']).unwrap_or(label.len()));
        match digits.contains('.') {
            true => format!("{}{unit}", digits.trim_end_matches('0').trim_end_matches('.')),
            false => label,
        }
    }
}

/// Whether an axis can hold `value`.
pub(super) fn is_plottable(value: f64) -> bool {
    (1e-6..1e15).contains(&value)
}

#[derive(Clone)]
pub(super) struct Axis {
    range: Range<f64>,
    ticks: Vec<f64>,
    is_log: bool,
}

impl Axis {
    /// From a power of `base` to another, round some positive values.
    pub fn log(base: f64, values: impl IntoIterator<Item = f64>) -> Axis {
        // A value that is a power already must not be pushed on to the next by rounding.
        const SLACK: f64 = 1e-9;
        let (low, high) = bounds(values);
        let first = (low.log(base) + SLACK).floor();
        let last = (high.log(base) - SLACK).ceil().max(first + 1.0);
        let least = ((last - first) / MAX_TICKS).ceil();
        // A slightly longer step is better if it puts a tick at the far end.
        let fitting = [least, least + 1.0].into_iter().find(|step| (last - first) % step == 0.0);
        let step = fitting.unwrap_or(least) as usize;
        let ticks = (first as i32..=last as i32).step_by(step).map(|power| base.powi(power));
        Axis { range: base.powf(first)..base.powf(last), ticks: ticks.collect(), is_log: true }
    }

    /// From zero to the greatest of some positive values.
    pub fn linear(values: impl IntoIterator<Item = f64>) -> Axis {
        let (_, high) = bounds(values);
        let power = 10f64.powf((high / MAX_TICKS).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps.into_iter().find(|step| high / step < MAX_TICKS).unwrap_or(10.0 * power);
        let count = (high / step).ceil();
        let ticks = (0..=count as u32).map(|index| f64::from(index) * step);
        Axis { range: 0.0..count * step, ticks: ticks.collect(), is_log: false }
    }

    /// From `height` down to zero, with no ticks.
    pub fn downward(height: f64) -> Axis {
        Axis { range: height..0.0, ticks: Vec::new(), is_log: false }
    }
}

fn bounds(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), (value, _)| (low.min(value), high.max(value));
    values.into_iter().map(|value| (value, value)).reduce(widen).unwrap_or((1.0, 1.0))
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let scale = |value: f64| if self.is_log { value.ln() } else { value };
        let (start, end) = (scale(self.range.start), scale(self.range.end));
        let share = ((scale(*value) - start) / (end - start)).clamp(0.0, 1.0);
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis, unit: Unit) -> String {
        axis.ticks.iter().map(|&tick| unit.tick_label(tick)).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round() {
        let sizes = Axis::log(2.0, [1.0, 1_048_576.0]);
        assert_eq!(labels(&sizes, Unit::Bytes), "1 B, 16 B, 256 B, 4 KiB, 64 KiB, 1 MiB");
        assert_eq!(labels(&Axis::log(10.0, [20.0, 1000.0]), Unit::Time), "10 ns, 100 ns, 1 µs");
        assert_eq!(labels(&Axis::log(2.0, [1.0, 512.0]), Unit::Descriptors), "1, 8, 64, 512");
        assert_eq!(labels(&Axis::linear([1.3]), Unit::Ratio), "0, 0.5, 1, 1.5");
    }

    #[test]
    fn equal_ratios_are_equally_far_apart_on_a_log_axis() {
        let axis = Axis::log(10.0, [1.0, 1000.0]);
        assert_eq!(
            [1.0, 10.0, 100.0, 1000.0].map(|at| axis.map(&at, (0, 300))),
            [0, 100, 200, 300]
        );
    }
}
