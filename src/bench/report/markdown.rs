//! A saved run as Markdown. Its headings start at the second level, so that it fits in any page.

use super::table::Table;
use super::{conditions, tables};
use crate::base::markdown::escape;
use crate::bench::record::Record;

pub(crate) fn render(record: &Record) -> String {
    let mut out = list(tables::headlines(record));
    for suite in record.suites() {
        let tables: Vec<String> = tables::suite(record, suite).iter().map(table).collect();
        out += &section(suite, &tables.join("\n"));
    }
    out += &section("Derived", &table(&tables::derived(record)));
    out += &section("Skipped", &list(tables::skips(record)));
    let warnings = record.warnings.iter().map(|it| format!("{}: {}", it.message, it.advice));
    out += &section("Warnings", &list(warnings));
    let conditions = conditions(record).into_iter();
    out + &section("Conditions", &list(conditions.map(|(name, value)| format!("{name}: {value}"))))
}

fn section(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("\n## {}\n\n{body}", escape(title)) }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", escape(&item))).collect()
}

fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = |is_numeric| if is_numeric { "---:" } else { "---" }.to_owned();
    let mut out = line(table.columns.iter().map(|column| escape(&column.title)).collect());
    out += &line(table.columns.iter().map(|column| rule(column.is_numeric)).collect());
    out.extend(table.rows.iter().map(|row| line(row.iter().map(|cell| escape(cell)).collect())));
    out
}
