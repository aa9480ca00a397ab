//! A comparison as painted text, unified or side by side, and as JSON.

use std::fmt::Write;
use std::ops::Range;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::rows::{Row, operands};
use super::{Comparison, Pair};
use crate::base::style::{self, paint};
use crate::base::text::escape;
use crate::machine::gap_after;
use crate::view::listing::NOTE_MARK;

const OLD: Style = AnsiColor::Red.on_default();
const NEW: Style = AnsiColor::Green.on_default();

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    /// Unchanged instructions to show around a change.
    pub context: usize,
    pub side_by_side: bool,
}

impl Default for Layout {
    fn default() -> Layout {
        Layout { context: 3, side_by_side: false }
    }
}

/// An instruction that is on one side only.
#[derive(Debug, Serialize)]
pub(super) struct Edit<'a> {
    change: &'static str,
    /// Its place among its side's instructions, from 1.
    position: usize,
    text: &'a str,
}

/// The widths of the columns before an instruction.
#[derive(Clone, Copy)]
struct Columns {
    margin: usize,
    label: usize,
}

/// As the list of its edits.
impl Serialize for Comparison {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.edits().serialize(serializer)
    }
}

impl Comparison {
    pub fn render(&self, layout: Layout) -> String {
        let mut out = String::new();
        for hunk in self.hunks(layout.context) {
            let pairs = &self.pairs[hunk];
            let span = |side: fn(Pair) -> Option<usize>| {
                let mut rows = pairs.iter().copied().filter_map(side).peekable();
                format!("{},{}", rows.peek().map_or(0, |first| first + 1), rows.count())
            };
            let header = format!("@@ -{} +{} @@", span(Pair::left), span(Pair::right));
            out += &paint(AnsiColor::Cyan.on_default(), header);
            out.push('\n');
            if layout.side_by_side {
                self.side_by_side(pairs, &mut out);
            } else {
                self.unified(pairs, &mut out);
            }
        }
        out
    }

    pub(super) fn edits(&self) -> Vec<Edit<'_>> {
        let changes = self.pairs.iter().filter(|pair| !pair.is_same());
        let sides = changes.flat_map(|pair| {
            [("removed", &self.left, pair.left()), ("added", &self.right, pair.right())]
        });
        sides
            .filter_map(|(change, rows, index)| {
                Some(Edit { change, position: index? + 1, text: &rows[index?].code })
            })
            .collect()
    }

    fn hunks(&self, context: usize) -> Vec<Range<usize>> {
        let mut hunks: Vec<Range<usize>> = Vec::new();
        for (index, _) in self.pairs.iter().enumerate().filter(|(_, pair)| !pair.is_same()) {
            let end = (index + 1).saturating_add(context).min(self.pairs.len());
            match (hunks.last_mut(), index.saturating_sub(context)) {
                (Some(last), start) if start <= last.end => last.end = end,
                (_, start) => hunks.push(start..end),
            }
        }
        hunks
    }

    fn unified(&self, pairs: &[Pair], out: &mut String) {
        let columns = self.columns(pairs);
        let removed = pairs.iter().filter(|pair| !pair.is_same()).filter_map(|pair| pair.left());
        let removed: Vec<u32> = removed.filter_map(|left| self.left[left].label).collect();
        for run in pairs.chunk_by(|a, b| a.is_same() == b.is_same()) {
            let mut cells: Vec<_> = run.iter().map(|&pair| self.cells(pair, columns)).collect();
            // A label that moves to an unchanged instruction would be defined twice on the old side.
            if let (Pair::Same(..), [_, Some(row)]) = (run[0], self.rows(run[0]))
                && row.label.is_some_and(|label| removed.contains(&label))
            {
                let margin = format!("{:1$} ", "", columns.margin);
                out.extend([&paint(NEW, '+'), &margin, &paint(NEW, label(row).trim_end()), "\n"]);
                let bare = Row { label: None, ..row.clone() };
                cells[0][1] = Some(cell(&bare, None, Style::new(), columns));
            }
            let signs = if run[0].is_same() {
                [None, Some(" ".to_owned())]
            } else {
                [Some(paint(OLD, '-')), Some(paint(NEW, '+'))]
            };
            for (side, sign) in signs.iter().enumerate() {
                for (sign, cell) in
                    cells.iter().filter_map(|cell| sign.as_ref().zip(cell[side].as_ref()))
                {
                    out.extend([sign, cell, "\n"]);
                }
            }
        }
    }

    fn side_by_side(&self, pairs: &[Pair], out: &mut String) {
        const WIDEST: usize = 72;
        let columns = self.columns(pairs);
        let cells = |&pair: &Pair| self.cells(pair, columns).map(Option::unwrap_or_default);
        let cells: Vec<_> = pairs.iter().map(cells).collect();
        let length = |cell: &str| style::strip(cell).chars().count();
        let lengths = cells.iter().map(|[left, _]| length(left));
        let width = lengths.filter(|&length| length <= WIDEST).max().unwrap_or(0);
        for (pair, [left, right]) in pairs.iter().zip(&cells) {
            let sign = match pair {
                Pair::Same(..) => ' ',
                Pair::Changed(..) => '|',
                Pair::Removed(_) => '<',
                Pair::Added(_) => '>',
            };
            let padding = width.saturating_sub(length(left));
            let line = format!("{left}{:padding$}  {sign} {right}", "");
            out.extend([line.trim_end(), "\n"]);
        }
    }

    fn columns(&self, pairs: &[Pair]) -> Columns {
        let rows = pairs.iter().flat_map(|pair| self.rows(*pair)).flatten();
        rows.fold(Columns { margin: 0, label: 0 }, |columns, row| Columns {
            margin: columns.margin.max(row.margin.chars().count()),
            label: columns.label.max(label(row).len()),
        })
    }

    fn rows(&self, pair: Pair) -> [Option<&Row>; 2] {
        [pair.left().map(|l| &self.left[l]), pair.right().map(|r| &self.right[r])]
    }

    fn cells(&self, pair: Pair, columns: Columns) -> [Option<String>; 2] {
        let [left, right] = self.rows(pair);
        [(left, right, OLD), (right, left, NEW)].map(|(row, other, style)| {
            Some(if pair.is_same() {
                cell(row?, None, Style::new(), columns)
            } else {
                cell(row?, other, style, columns)
            })
        })
    }
}

fn label(row: &Row) -> String {
    row.label.map(|number| format!(".L{number}: ")).unwrap_or_default()
}

/// One instruction, with the operands that `other` has differently standing out.
fn cell(row: &Row, other: Option<&Row>, style: Style, columns: Columns) -> String {
    let Columns { margin, label: label_width } = columns;
    let mut cell = format!("{:margin$} {:label_width$}", row.margin, label(row));
    let pieces = operands(&row.code);
    let others = other.map(|other| operands(&other.code));
    // Where nothing is left of the instruction, picking out its parts says nothing.
    let others = others
        .filter(|others| others.first() == pieces.first() || others.get(1..) == pieces.get(1..));
    for (at, piece) in pieces.iter().enumerate() {
        let differs = others.as_ref().is_some_and(|others| others.get(at) != Some(piece));
        cell += &paint(if differs { style.bold().invert() } else { style }, escape(piece));
        if at == 0 && pieces.len() > 1 {
            cell += &gap_after(piece.len())[1..];
        }
    }
    if !row.note.is_empty() {
        // Writing to a string cannot fail.
        let _ = write!(cell, "{0}{NOTE_MARK}{1}{0:#}", style::FAINT, escape(&row.note));
    }
    cell
}
