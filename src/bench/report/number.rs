//! Numbers as people read them.

/// Three significant digits or more, with thousands set off: `0.0196`, `28.1`, `14,374`.
pub(crate) fn number(value: f64) -> String {
    if !(1e-7..1e15).contains(&value.abs()) {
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
    match fraction * 100.0 {
        percent if percent.abs() < 1e3 => format!("{percent:.1}%"),
        percent => format!("{}%", number(percent)),
    }
}

/// Nanoseconds in the unit that suits them: `281 ns`, `1.06 µs`.
pub(crate) fn duration(ns: f64) -> String {
    scaled(ns, &[(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1.0, "ns")])
}

/// A size that need not be exact: `14.0 KiB`.
pub(crate) fn size(bytes: f64) -> String {
    if bytes < 1024.0 {
        return format!("{bytes:.0} B");
    }
    scaled(bytes, &[(1_073_741_824.0, "GiB"), (1_048_576.0, "MiB"), (1024.0, "KiB")])
}

/// In the largest of `units` that `value` fills, or else in the last.
fn scaled(value: f64, units: &[(f64, &str)]) -> String {
    let (factor, unit) =
        units.iter().find(|(factor, _)| value >= *factor).unwrap_or(&units[units.len() - 1]);
    format!("{} {unit}", number(value / factor))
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
        assert_eq!([1e300, 1e-300].map(number), ["1.00e300", "1.00e-300"]);
        assert_eq!([0.5, 1058.5, 2e6].map(duration), ["0.500 ns", "1.06 µs", "2.00 ms"]);
        assert_eq!([29.6, 14374.0].map(size), ["30 B", "14.0 KiB"]);
    }
}
