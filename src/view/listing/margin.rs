//! Draws loops beside their instructions.

use std::cell::Cell;

use crate::base::order::Order;
use crate::base::snippet::Snippet;
use crate::flow::ItemLoop;

pub(crate) const MARGIN_GLYPHS: [char; 5] = ['┌', '│', '└', '┊', '╶'];
const START: u8 = 1;
const INSIDE: u8 = 2;
const END: u8 = 3;
/// Between a loop's instructions, but not one of them.
const ASIDE: u8 = 4;
const ALONE: u8 = 5;

/// Loops that overlap more deeply are noted, but not drawn.
const MAX_COLUMNS: usize = 8;

/// A glyph takes three bytes.
type Text = Snippet<{ 3 * MAX_COLUMNS }>;

/// A byte for each column: a glyph's place in [`MARGIN_GLYPHS`] from 1, or 0 for a space.
type Row = [u8; MAX_COLUMNS];

pub(super) struct Margin {
    pub width: usize,
    rows: Vec<Row>,
    /// The last row that was asked for, and its text. Most lines repeat the one before.
    latest: Cell<(Row, Text)>,
}

impl Margin {
    pub fn new(loops: &[ItemLoop], line_count: usize) -> Margin {
        let span = |found: &ItemLoop| found.runs[0].start..found.runs[found.runs.len() - 1].end;
        let mut ordered: Vec<&ItemLoop> = loops.iter().collect();
        ordered.order_by_key(|found| (span(found).start, std::cmp::Reverse(span(found).end)));
        let mut free_from = [0; MAX_COLUMNS];
        let place = |found| {
            let column = free_from.iter().position(|&free| free <= span(found).start)?;
            free_from[column] = span(found).end;
            Some((column, found))
        };
        let placed: Vec<(usize, &ItemLoop)> = ordered.into_iter().filter_map(place).collect();

        let width = placed.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
        let mut rows = vec![Row::default(); if width == 0 { 0 } else { line_count }];
        for (column, found) in placed {
            let (first, last) = (span(found).start, span(found).end - 1);
            let mut draw = |line: usize, glyph| rows[line][column] = glyph;
            for line in span(found) {
                draw(line, ASIDE);
            }
            for run in &found.runs {
                for line in run.clone() {
                    draw(line, INSIDE);
                }
            }
            draw(first, START);
            draw(last, if first == last { ALONE } else { END });
        }
        let blank = Row::default();
        Margin { width, rows, latest: Cell::new((blank, spell(&blank[..width.max(1)]))) }
    }

    /// Whether `line`, which is not the first, has the same beside it as the one before.
    #[inline(always)]
    pub fn repeats_at(&self, line: usize) -> bool {
        self.rows.get(line).is_none_or(|row| *row == self.rows[line - 1])
    }

    /// What is beside `line`, or else beside a label, a heading or a gap just above it.
    #[inline(always)]
    pub fn beside(&self, line: usize, is_above: bool) -> Text {
        let mut row = self.rows.get(line).copied().unwrap_or_default();
        if is_above {
            for glyph in &mut row {
                *glyph = match *glyph {
                    START | ALONE => 0,
                    END => INSIDE,
                    other => other,
                };
            }
        }
        if self.latest.get().0 != row {
            self.latest.set((row, spell(&row[..self.width])));
        }
        self.latest.get().1
    }
}

fn spell(glyphs: &[u8]) -> Text {
    let mut text = Text::EMPTY;
    for &glyph in glyphs {
        match glyph.checked_sub(1) {
            Some(at) => text.push_str(MARGIN_GLYPHS[usize::from(at)].encode_utf8(&mut [0; 3])),
            None => text.push_ascii(b' '),
        }
    }
    text
}
