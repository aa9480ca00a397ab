//! A comparison for the terminal.

use std::collections::BTreeMap;

use anstyle::Style;

use super::code::Code;
use super::{Change, Compared, Comparison, Difference, Origin, Unpaired};
use crate::base::style::{self, paint};
use crate::base::text::{count, escape};
use crate::base::verdict::Verdict;
use crate::bench::report::number::{number, percent};
use crate::bench::report::table::{Table, numbers, words};
use crate::bench::report::text::{section, table};

/// Everything but the warnings, painted. The conclusion comes last, where a log shows it.
pub(crate) fn render(comparison: &Comparison) -> String {
    let mut out = origin("old", &comparison.old) + &origin("new", &comparison.new);
    out += "minimums in ns a call; `change` leaves out the machine's drift\n";
    for rows in comparison.rows.chunk_by(|left, right| left.key.suite == right.key.suite) {
        out += &section(&rows[0].key.suite, &suite(rows));
    }
    out += &section("only in the old run", &unpaired(&comparison.only_old));
    out += &section("only in the new run", &unpaired(&comparison.only_new));
    let conditions: String = comparison.conditions.iter().map(difference).collect();
    out += &section("conditions that differ", &conditions);
    out += &diffs(&comparison.code);
    out + "\n" + &summary(comparison) + &verdict(comparison)
}

fn origin(label: &str, Origin { file, date, machine }: &Origin) -> String {
    let date = if date.is_empty() { String::new() } else { format!(", {date}") };
    format!("{}: {}\n", paint(style::STRONG, label), escape(&format!("{file}{date}, {machine}")))
}

/// A ratio as a change: `+25.0%`.
fn signed(ratio: f64) -> String {
    format!("{}{}", if ratio >= 1.0 { "+" } else { "" }, percent(ratio - 1.0))
}

fn change(row: &Compared) -> String {
    row.estimate.map(|it| signed(it.ratio)).unwrap_or_default()
}

fn interval(row: &Compared) -> String {
    let bounds = row.estimate.map(|it| format!("{} to {}", signed(it.low), signed(it.high)));
    bounds.unwrap_or_default()
}

fn remark(row: &Compared) -> String {
    let change = match row.change {
        Change::Slower => Some("slower"),
        Change::Faster => Some("faster"),
        Change::Unknown => Some("cannot be judged"),
        Change::WithinNoise => None,
    };
    let remarks = change.into_iter().chain(row.code_changed.then_some("code changed"));
    remarks.collect::<Vec<_>>().join(", ")
}

fn suite(rows: &[Compared]) -> String {
    let is_bilingual = rows.iter().any(|row| row.key.lang != rows[0].key.lang);
    let columns = vec![
        words("row", |row: &Compared| row.key.label()),
        words("lang", |row: &Compared| if is_bilingual { row.key.lang.name() } else { "" }.into()),
        numbers("old", |row: &Compared| number(row.old_ns)),
        numbers("new", |row: &Compared| number(row.new_ns)),
        numbers("ratio", |row: &Compared| row.ratio.map(number).unwrap_or_default()),
        numbers("change", change),
        numbers("95% interval", interval),
        words("", remark),
    ];
    let style = |row: &Compared| match row.change {
        Change::Slower => style::BAD,
        Change::Faster => style::GOOD,
        Change::WithinNoise | Change::Unknown => Style::new(),
    };
    // The first line holds the titles.
    let styles = [Style::new()].into_iter().chain(rows.iter().map(style));
    let text = table(&Table::of(rows, columns));
    text.lines().zip(styles).map(|(line, style)| paint(style, line) + "\n").collect()
}

/// A line for each skipped row, and one for each suite's other rows.
fn unpaired(rows: &[Unpaired]) -> String {
    const ROWS_NAMED: usize = 4;
    let mut lines = Vec::new();
    let mut unexplained: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for Unpaired { id, key, reason } in rows {
        match reason {
            Some(reason) => lines.push(format!("{id}, which the other run skipped: {reason}")),
            None => unexplained.entry(&key.suite).or_default().push(id),
        }
    }
    lines.extend(unexplained.into_iter().map(|(suite, ids)| match ids.len() {
        ..=ROWS_NAMED => ids.join(", "),
        many => format!("{many} rows of {suite}"),
    }));
    lines.iter().map(|line| format!("  {}\n", escape(line))).collect()
}

fn difference(Difference { name, old, new }: &Difference) -> String {
    let [old, new] = [old, new].map(|value| escape(value.as_deref().unwrap_or("not recorded")));
    let (old, new) = (marked(&old, &new, style::BAD), marked(&new, &old, style::GOOD));
    format!("  {}\n    - {old}\n    + {new}\n", escape(name))
}

/// Paints the words that `other` lacks, since a kernel's command line is long.
fn marked(value: &str, other: &str, style: Style) -> String {
    let mark = |word| {
        paint(if other.split(' ').any(|known| known == word) { Style::new() } else { style }, word)
    };
    value.split(' ').map(mark).collect::<Vec<_>>().join(" ")
}

fn diffs(code: &Code) -> String {
    let line = |line: &str| {
        let style = match line.chars().next() {
            Some('-') => style::BAD,
            Some('+') => style::GOOD,
            _ => Style::new(),
        };
        format!("  {}\n", paint(style, escape(line)))
    };
    let sections = code.functions.iter().map(|function| {
        let diff = if function.diff.is_empty() { "its hash differs" } else { &function.diff };
        section(
            &format!("code of {}", function.symbol),
            &diff.lines().map(line).collect::<String>(),
        )
    });
    sections.collect()
}

fn summary(comparison: &Comparison) -> String {
    let tally = |change| comparison.rows.iter().filter(|row| row.change == change).count();
    let [slower, faster, quiet, unknown] =
        [Change::Slower, Change::Faster, Change::WithinNoise, Change::Unknown].map(tally);
    let mut out = format!("rows: {slower} slower, {faster} faster, {quiet} within the noise");
    out.extend((unknown > 0).then(|| format!(", {unknown} not judged")));
    out.extend(comparison.drift.map(|drift| {
        format!("\ndrift: {} in the rows that stay out of the kernel", signed(drift))
    }));
    let conditions = match comparison.conditions.len() {
        0 => "the same".to_owned(),
        differences => count(differences, "difference"),
    };
    let code = match comparison.code.changed {
        Some(true) => "changed",
        Some(false) => "the same",
        None => "not recorded",
    };
    format!("{out}\nconditions: {conditions}\ntimed code: {code}\n")
}

fn verdict(comparison: &Comparison) -> String {
    let Some(limit) = comparison.fail_above_percent else { return String::new() };
    let label = paint(style::of_verdict(comparison.verdict), comparison.verdict);
    if comparison.verdict == Verdict::Pass {
        return format!("{label}: no row stands out as more than {limit}% slower\n");
    }
    let failure = |row: &Compared| {
        let (id, change, interval) = (escape(&row.id), change(row), interval(row));
        format!("{label}: {id} is slower by more than {limit}%: {change} ({interval})\n")
    };
    comparison.rows.iter().filter(|row| row.fails).map(failure).collect()
}
