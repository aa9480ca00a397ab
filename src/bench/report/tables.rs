//! What a report says, in no format. No text here is escaped.

use super::number::{count, number, percent};
use super::table::{Table, numbers, words};
use crate::base::order::{Order, distinct};
use crate::base::verdict::Verdict;
use crate::bench::record::{Figures, Record, Row, Status, Witness};

pub(super) fn rows_of<'a>(record: &'a Record, suite: &str) -> Vec<&'a Row> {
    record.rows.iter().filter(|row| row.key.suite == suite).collect()
}

pub(super) fn is_bilingual(rows: &[&Row]) -> bool {
    rows.iter().any(|row| row.key.lang != rows[0].key.lang)
}

/// The names of these rows' further figures, in order.
pub(super) fn figure_names<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<&'a str> {
    distinct(rows.into_iter().flat_map(|row| row.figures.iter().map(|(name, _)| name)))
}

/// A suite's times, and then its rows' further figures if it has any.
pub(super) fn suite(record: &Record, suite: &str) -> Vec<Table> {
    let rows = rows_of(record, suite);
    let is_bilingual = is_bilingual(&rows);
    let names = || {
        let lang = move |row: &&Row| if is_bilingual { row.key.lang.name() } else { "" }.to_owned();
        vec![words("row", |row: &&Row| row.key.label()), words("lang", lang)]
    };

    let mut times = names();
    times.extend([
        numbers("min ns", |row: &&Row| number(row.min_ns)),
        numbers("median", |row: &&Row| number(row.median_ns)),
        numbers("cv", |row: &&Row| percent(row.cv)),
        numbers("cycles", |row: &&Row| row.cycles.map(number).unwrap_or_default()),
        numbers("ratio", |row: &&Row| ratio(row)),
        words("baseline", |row: &&Row| baseline(row)),
        words("witness", |row: &&Row| witness(row)),
    ]);

    let mut further = names();
    further.extend(
        figure_names(rows.iter().copied())
            .into_iter()
            .map(|name| numbers(&figure_title(name), move |row: &&Row| figure(&row.figures, name))),
    );
    let with_figures: Vec<&Row> =
        rows.iter().copied().filter(|row| row.figures.iter().next().is_some()).collect();

    let tables = [Table::of(&rows, times), Table::of(&with_figures, further)];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

pub(super) fn is_own_baseline(row: &Row) -> bool {
    match row.baseline_id.as_str() {
        "" => row.baseline == row.key.name,
        id => id == row.key.id(),
    }
}

pub(super) fn ratio(row: &Row) -> String {
    row.ratio.filter(|_| !is_own_baseline(row)).map(number).unwrap_or_default()
}

pub(super) fn baseline(row: &Row) -> String {
    if is_own_baseline(row) { String::new() } else { row.baseline.clone() }
}

pub(super) fn witness(row: &Row) -> String {
    let Witness { kind, expected, seen, status, .. } = &row.witness;
    match seen.filter(|_| *status == Status::Agrees) {
        Some(seen) => format!("{kind} {}/{}", count(seen), count(*expected)),
        None => "not witnessed".to_owned(),
    }
}

pub(super) fn figure(figures: &Figures, name: &str) -> String {
    match figures.get(name) {
        Some(value) if (0.0..1e15).contains(&value) && value.fract() == 0.0 => count(value as u64),
        value => value.map(number).unwrap_or_default(),
    }
}

pub(super) fn figure_title(name: &str) -> String {
    match name {
        "calls_per_second" => "calls/s".to_owned(),
        "gb_per_second" => "GB/s".to_owned(),
        "ns_per_byte" => "ns/byte".to_owned(),
        _ => name.replace('_', " "),
    }
}

/// The figures that come from several rows, with a column for each language.
pub(super) fn derived(record: &Record) -> Table {
    let mut items: Vec<(&str, &str)> = (record.derived.values().flatten())
        .flat_map(|(row, figures)| figures.iter().map(move |(name, _)| (row.as_str(), name)))
        .collect();
    items.order();
    items.dedup();
    let mut columns = vec![
        words("row", |(row, _): &(&str, &str)| (*row).to_owned()),
        words("figure", |(_, name): &(&str, &str)| figure_title(name)),
    ];
    columns.extend(record.derived.iter().map(|(lang, rows)| {
        numbers(lang.name(), move |(row, name): &(&str, &str)| {
            rows.get(*row).map(|figures| figure(figures, name)).unwrap_or_default()
        })
    }));
    Table::of(&items, columns)
}

/// One sentence for each reason that rows were skipped.
pub(super) fn skips(record: &Record) -> Vec<String> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for skipped in &record.skipped {
        let remedy = skipped.remedy.as_ref().map(|remedy| format!("; {remedy}"));
        let why = format!("{}{}", skipped.reason, remedy.unwrap_or_default());
        let name = format!("{}/{}", skipped.key.suite, skipped.key.label());
        match groups.iter_mut().find(|(known, _)| *known == why) {
            Some((_, names)) => names.push(name),
            None => groups.push((why, vec![name])),
        }
    }
    groups.into_iter().map(|(why, names)| format!("{}: {why}", names.join("; "))).collect()
}

/// The machine, in a line.
pub(crate) fn machine(record: &Record) -> String {
    let machine = &record.machine;
    let parts = [
        machine.cpu.clone(),
        machine.cores.map(|cores| crate::base::text::count(cores as usize, "core")),
        machine.clock_ghz.map(|rate| format!("{} GHz", number(rate))),
        machine.kernel.as_ref().map(|kernel| format!("Linux {kernel}")),
    ];
    let known: Vec<String> = parts.into_iter().flatten().collect();
    if known.is_empty() { "an unknown machine".to_owned() } else { known.join(", ") }
}

/// The machine, the gate and the method, in a line each.
pub(super) fn headlines(record: &Record) -> [String; 3] {
    let gate = match (record.gate.verdict, record.gate.functions.len()) {
        (Verdict::Pass, 0) => "pass".to_owned(),
        (Verdict::Pass, functions) => {
            let functions = crate::base::text::count(functions, "function");
            format!("pass, {functions} proved in the executable that ran")
        }
        (verdict, _) => format!("{verdict}, so nothing shows that these loops did their work"),
    };
    let caveat = if record.run.quick { "quick run, good for its checks only: " } else { "" };
    let passes = match record.run.passes {
        0 => String::new(),
        1 => ", over 1 pass of each row".to_owned(),
        passes => format!(", over {passes} passes of each row"),
    };
    [machine(record), format!("gate: {gate}"), format!("{caveat}ns a call{passes}")]
}
