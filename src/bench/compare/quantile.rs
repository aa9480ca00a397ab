//! Order statistics, which a few wild values do not move.

use crate::base::order::Order;

/// The value that `share` of the others lie below, interpolated. With no values it is zero, which
/// as the logarithm of a ratio means no change.
pub(super) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.order_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else { return 0.0 };
    let place = share * last as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

pub(super) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_of_known_values() {
        let shares = [0.0, 0.25, 0.5, 1.0];
        assert_eq!(shares.map(|share| quantile([8.0, 2.0, 4.0, 6.0], share)), [2.0, 3.5, 5.0, 8.0]);
        assert_eq!(median([]), 0.0);
    }
}
