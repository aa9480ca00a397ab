//! What a report says, in no format. No text here is escaped.

use super::number::{count, number, percent};
use crate::record::{Figures, Record, Row, Status};

pub(super) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

pub(super) struct Column {
    pub title: String,
    pub is_numeric: bool,
}

impl Table {
    /// Leaves out the columns that have nothing in them.
    fn of<T>(items: &[T], columns: Vec<(Column, Cell<'_, T>)>) -> Table {
        let (columns, cells): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .filter(|(_, cell)| items.iter().any(|item| !cell(item).is_empty()))
            .unzip();
        let rows = items.iter().map(|item| cells.iter().map(|cell| cell(item)).collect());
        Table { columns, rows: rows.collect() }
    }
}

type Cell<'a, T> = Box<dyn Fn(&T) -> String + 'a>;

fn words<'a, T>(title: &str, cell: impl Fn(&T) -> String + 'a) -> (Column, Cell<'a, T>) {
    (Column { title: title.to_owned(), is_numeric: false }, Box::new(cell))
}

fn numbers<'a, T>(title: &str, cell: impl Fn(&T) -> String + 'a) -> (Column, Cell<'a, T>) {
    (Column { title: title.to_owned(), is_numeric: true }, Box::new(cell))
}

/// A suite's times, and then its rows' further figures if it has any.
pub(super) fn suite(record: &Record, suite: &str) -> Vec<Table> {
    let rows: Vec<&Row> = record.rows.iter().filter(|row| row.key.suite == suite).collect();
    let is_bilingual = rows.iter().any(|row| row.key.lang != rows[0].key.lang);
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
    let mut figures: Vec<&str> =
        rows.iter().flat_map(|row| row.figures.iter().map(|(name, _)| name)).collect();
    figures.sort_unstable();
    figures.dedup();
    further.extend(
        figures
            .into_iter()
            .map(|name| numbers(&figure_title(name), move |row: &&Row| figure(&row.figures, name))),
    );
    let with_figures: Vec<&Row> =
        rows.iter().copied().filter(|row| row.figures.iter().next().is_some()).collect();

    let tables = [Table::of(&rows, times), Table::of(&with_figures, further)];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

fn is_own_baseline(row: &Row) -> bool {
    row.baseline_id == row.key.id()
}

fn ratio(row: &Row) -> String {
    row.ratio.filter(|_| !is_own_baseline(row)).map(number).unwrap_or_default()
}

fn baseline(row: &Row) -> String {
    if is_own_baseline(row) { String::new() } else { row.baseline.clone() }
}

fn witness(row: &Row) -> String {
    match row.witnesses().next().filter(|witness| witness.status == Status::Agrees) {
        Some(witness) => {
            let seen = count(witness.seen.unwrap_or_default());
            format!("{} {seen}/{}", witness.kind, count(witness.expected))
        }
        None => "not witnessed".to_owned(),
    }
}

fn figure(figures: &Figures, name: &str) -> String {
    match figures.get(name) {
        Some(value) if value >= 0.0 && value.fract() == 0.0 => count(value as u64),
        value => value.map(number).unwrap_or_default(),
    }
}

fn figure_title(name: &str) -> String {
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
    items.sort_unstable();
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

/// The machine and the method, in a line each.
pub(super) fn headlines(record: &Record) -> [String; 3] {
    let (machine, run) = (&record.machine, &record.run);
    let parts = [
        machine.cpu.clone(),
        machine.cores.map(|cores| crate::text::count(cores as usize, "core")),
        machine.clock_ghz.map(|rate| format!("{} GHz", number(rate))),
        machine.kernel.as_ref().map(|kernel| format!("Linux {kernel}")),
    ];
    let functions = crate::text::count(record.gate.functions.len(), "function");
    [
        parts.into_iter().flatten().collect::<Vec<_>>().join(", "),
        format!("gate: {}, {functions} proved in the executable that ran", record.gate.verdict),
        format!(
            "{}ns a call, over {} of each row",
            if record.run.quick { "quick run, good for its checks only: " } else { "" },
            if run.passes == 1 { "1 pass".to_owned() } else { format!("{} passes", run.passes) },
        ),
    ]
}

/// Every recorded condition, by name.
pub(crate) fn conditions(record: &Record) -> Vec<(String, String)> {
    let machine = &record.machine;
    let clock_rate = machine.clock_ghz.map(|rate| {
        format!("{} GHz, {}", number(rate), machine.clock_ghz_source.as_deref().unwrap_or("given"))
    });
    let known = [
        ("date", Some(record.run.date.clone())),
        ("asmgate", Some(record.run.version.clone())),
        ("passes", Some(record.run.passes.to_string())),
        ("wall time", Some(format!("{:.1} s", record.run.wall_seconds))),
        ("architecture", Some(machine.arch.clone())),
        ("cpu", machine.cpu.clone()),
        ("cores", machine.cores.map(|cores| cores.to_string())),
        ("pinned to", machine.pinned_cpu.map(|cpu| format!("CPU {cpu}"))),
        ("clock rate", clock_rate),
        ("virtualisation", machine.virtualization.clone()),
        ("governor", machine.governor.clone()),
        ("clock source", machine.clock_source.clone()),
        ("load average", machine.load_average.map(|[a, b, c]| format!("{a:.2} {b:.2} {c:.2}"))),
        ("kernel", machine.kernel.clone()),
        ("kernel command line", machine.cmdline.clone()),
        ("file system", machine.file_system.clone()),
        ("libc", machine.libc.clone()),
        ("pmu", machine.pmu.clone()),
        ("code hash", Some(record.gate.code_hash.clone())),
    ];
    let known = known
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.unwrap_or_else(|| "unknown".to_owned())));
    let compilers = machine.compilers.iter().map(|(lang, compiler)| {
        (format!("{lang} compiler"), format!("{}, {}", compiler.version, compiler.flags))
    });
    let vulnerabilities = (machine.vulnerabilities.iter())
        .map(|(name, state)| (format!("vulnerability {name}"), state.clone()));
    known.chain(compilers).chain(vulnerabilities).collect()
}
