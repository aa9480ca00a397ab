//! Numbers as people read them.

/// Three significant digits or more, with thousands set off: `0.0196`, `28.1`, `14,374`.
pub(crate) fn number(value: f64) -> String {
    if value == 0.0 || !value.is_finite() || value.abs() >= 1e15 {
        return if value == 0.0 { "0".to_owned() } else { format!("{value:.2e}") };
    }
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 9.0) as usize;
    let digits = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    format!("{}{}{fraction}", if value < 0.0 { "-" } else { "" }, grouped(whole))
}

/// A count, with thousands set off.
pub(crate) fn count(value: u64) -> String {
    grouped(&value.to_string())
}

pub(crate) fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

fn grouped(digits: &str) -> String {
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let cases = [(0.01957, "0.0196"), (-2.5, "-2.50"), (281.3, "281"), (14374.2, "14,374")];
        for (value, text) in cases {
            assert_eq!(number(value), text);
        }
        assert_eq!(count(1_048_576), "1,048,576");
    }
}
