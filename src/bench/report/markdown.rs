//! A saved run as Markdown. Its headings start at the second level, so that it fits in any page.

use super::table::Table;
use super::{conditions, tables};
use crate::base::text;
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

/// Keeps text from becoming markup, a nested list or a link. An underscore inside a word is none.
fn escape(raw: &str) -> String {
    let characters: Vec<char> = text::escape(raw.trim_matches(' ')).chars().collect();
    let digits = characters.iter().take_while(|c| c.is_ascii_digit()).count();
    let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let mut safe = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let is_markup = match character {
            '_' => !(is_word(index.wrapping_sub(1)) && is_word(index + 1)),
            '-' | '+' => index == 0 && !is_word(1),
            '.' | ')' if index == digits && index > 0 => !is_word(index + 1),
            '.' => characters[..index].ends_with(&['w'; 3]),
            ':' => characters.get(index + 1) == Some(&'/'),
            _ => "\\`*[]<>|&#~!$".contains(character),
        };
        if is_markup {
            safe.push('\\');
        }
        safe.push(character);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(escape("<b>|_x_ [a](b)\n"), r"\<b\>\|\_x\_ \[a\](b)\\x0a");
        assert_eq!(escape("    1. http://www.a.b"), r"1\. http\://www\.a.b");
        assert_eq!(escape("- a"), r"\- a");
        for plain in ["clock_gettime", "1.50", "-2.50", "cpu: a (b)"] {
            assert_eq!(escape(plain), plain);
        }
    }
}
