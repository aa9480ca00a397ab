//! A saved run for the terminal.

use unicode_width::UnicodeWidthStr;

use super::table::Table;
use super::{conditions, tables};
use crate::base::style::{self, paint};
use crate::base::text::escape;
use crate::bench::record::Record;

/// The figures and the skipped rows, painted.
pub(crate) fn render(record: &Record) -> String {
    let mut out: String =
        tables::headlines(record).map(|line| format!("{}\n", escape(&line))).concat();
    for suite in record.suites() {
        let tables: Vec<String> = tables::suite(record, suite).iter().map(table).collect();
        out += &section(suite, &tables.join("\n"));
    }
    out += &section("derived", &table(&tables::derived(record)));
    let skips = tables::skips(record).into_iter().map(|skip| format!("  {}\n", escape(&skip)));
    out + &section("skipped", &skips.collect::<String>())
}

/// [`render`], with the conditions and the warnings after it.
pub(crate) fn render_in_full(record: &Record) -> String {
    let line =
        |(name, value): (String, String)| format!("  {}: {}\n", escape(&name), escape(&value));
    let conditions: String = conditions(record).into_iter().map(line).collect();
    let gap = if record.warnings.is_empty() { "" } else { "\n" };
    render(record) + &section("conditions", &conditions) + gap + &warnings(record)
}

/// The run's warnings, painted.
pub(crate) fn warnings(record: &Record) -> String {
    let label = paint(style::WARNING, "warning");
    let lines = record.warnings.iter().map(|warning| {
        format!("{label}: {}\n  = help: {}\n", escape(&warning.message), escape(&warning.advice))
    });
    lines.collect()
}

/// A titled block, or nothing if `body` is empty. `body` is escaped already.
pub(crate) fn section(title: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("\n{}\n{body}", paint(style::STRONG, escape(title)))
}

/// A line of titles, then a line for each row.
pub(crate) fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let titles: Vec<String> = table.columns.iter().map(|column| column.title.clone()).collect();
    let all = || std::iter::once(&titles).chain(&table.rows);
    let widths: Vec<usize> = (0..titles.len())
        .map(|index| all().map(|row| escape(&row[index]).width()).max().unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        let mut line = String::new();
        for ((cell, column), width) in row.iter().zip(&table.columns).zip(&widths) {
            let padding = " ".repeat(width - escape(cell).width());
            let (left, right) = if column.is_numeric { (&*padding, "") } else { ("", &*padding) };
            line += &format!("  {left}{}{right}", escape(cell));
        }
        line.trim_end().to_owned()
    };
    let body: String = table.rows.iter().map(|row| line(row) + "\n").collect();
    format!("{}\n{body}", paint(style::FAINT, line(&titles)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::report::table::{numbers, words};

    #[test]
    fn columns_line_up_whatever_the_script() {
        let columns =
            vec![words("row", |name: &&str| (*name).to_owned()), numbers("ns", |_| "1".to_owned())];
        let text = style::strip(&table(&Table::of(&["表示", "e\u{301}"], columns)));
        assert_eq!(text, "  row   ns\n  表示   1\n  e\u{301}      1\n");
    }
}
