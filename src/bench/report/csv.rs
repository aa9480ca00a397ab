//! A saved run as CSV: a line for each row, with every number in full.

use std::io;

use super::tables;
use crate::base::text;
use crate::bench::record::{Placement, Record, Row, Status};

type Column = (&'static str, fn(&Row) -> String);

const COLUMNS: [Column; 18] = [
    ("suite", |row| defuse(&row.key.suite)),
    ("name", |row| defuse(&row.key.name)),
    ("lang", |row| row.key.lang.to_string()),
    ("bytes", |row| or_blank(row.key.bytes)),
    ("descriptors", |row| or_blank(row.key.descriptors)),
    ("batch", |row| or_blank(row.key.batch)),
    ("placement", |row| or_blank(row.key.placement.map(Placement::label)).replace(' ', "_")),
    ("calls", |row| row.calls.to_string()),
    ("min_ns", |row| row.min_ns.to_string()),
    ("median_ns", |row| row.median_ns.to_string()),
    ("cv", |row| row.cv.to_string()),
    ("cycles", |row| or_blank(row.cycles)),
    ("baseline", |row| defuse(&row.baseline)),
    ("ratio", |row| or_blank(row.ratio)),
    ("witness", |row| defuse(&row.witness.kind)),
    ("witness_expected", |row| row.witness.expected.to_string()),
    ("witness_seen", |row| or_blank(row.witness.seen)),
    ("witness_status", |row| match row.witness.status {
        Status::Agrees => "agrees".to_owned(),
        Status::Unavailable => "unavailable".to_owned(),
    }),
];

/// The fixed columns, then one for each further figure that any row has.
pub(crate) fn render(record: &Record) -> io::Result<String> {
    let figures = tables::figure_names(&record.rows);
    let mut writer = csv::Writer::from_writer(Vec::new());
    let titles = COLUMNS.iter().map(|(title, _)| *title).chain(figures.iter().copied());
    writer.write_record(titles.map(defuse))?;
    for row in &record.rows {
        let further = figures.iter().map(|name| or_blank(row.figures.get(name)));
        writer.write_record(COLUMNS.iter().map(|(_, cell)| cell(row)).chain(further))?;
    }
    writer.flush()?;
    Ok(String::from_utf8_lossy(writer.get_ref()).into_owned())
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Puts an apostrophe before what a spreadsheet would run as a formula. Some spreadsheets split
/// cells at semicolons, so each part is treated as a cell.
fn defuse(raw: &str) -> String {
    let defuse_part = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        format!("{}{part}", if start.starts_with(['=', '+', '-', '@']) { "'" } else { "" })
    };
    text::escape(raw).split(';').map(defuse_part).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        let cells = ["=1+1", " @A1", "a;-2", "\t=1", "a-b=c"];
        assert_eq!(cells.map(defuse), ["'=1+1", "' @A1", "a;'-2", r"\x09=1", "a-b=c"]);
    }
}
