//! The arithmetic on samples. Each function needs at least one.

use crate::base::order::Order;

pub(super) fn minimum(samples: &[f64]) -> f64 {
    samples.iter().copied().fold(f64::INFINITY, f64::min)
}

pub(super) fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.order_by(f64::total_cmp);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

/// The sample standard deviation over the mean, and zero for a single sample.
pub(super) fn coefficient_of_variation(samples: &[f64]) -> f64 {
    let centre = mean(samples.iter().copied());
    let squares: f64 = samples.iter().map(|sample| (sample - centre).powi(2)).sum();
    (squares / (samples.len() - 1).max(1) as f64).sqrt() / centre
}

pub(super) struct Line {
    pub intercept: f64,
    pub slope: f64,
}

/// The least-squares line through points with at least two different `x`.
pub(super) fn fit(points: &[(f64, f64)]) -> Line {
    let mean_x = mean(points.iter().map(|point| point.0));
    let mean_y = mean(points.iter().map(|point| point.1));
    let covariance: f64 = points.iter().map(|(x, y)| (x - mean_x) * (y - mean_y)).sum();
    let variance: f64 = points.iter().map(|(x, _)| (x - mean_x).powi(2)).sum();
    let slope = covariance / variance;
    Line { intercept: mean_y - slope * mean_x, slope }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_of_known_samples() {
        let samples = [9.0, 2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0];
        assert_eq!((minimum(&samples), median(&samples), median(&samples[..3])), (2.0, 4.5, 4.0));
        assert!((coefficient_of_variation(&samples) - (32f64 / 7.0).sqrt() / 5.0).abs() < 1e-12);
        assert_eq!(coefficient_of_variation(&[3.0]), 0.0);
    }
}
