//! Draws loops beside their instructions.

use std::cell::RefCell;

use crate::base::order::Order;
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

/// A byte for each column: a glyph's place in [`MARGIN_GLYPHS`] from 1, or 0 for a space.
type Row = [u8; MAX_COLUMNS];

pub(super) struct Margin {
    pub width: usize,
    rows: Vec<Row>,
    /// The last row that was asked for, and its text. Most lines repeat the one before.
    latest: RefCell<(Row, String)>,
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
        Margin { width, rows, latest: RefCell::new((Row::default(), " ".repeat(width))) }
    }

    /// What is beside `line`, or else beside a label, a heading or a gap just above it.
    #[inline(always)]
    pub fn push(&self, out: &mut String, line: usize, is_above: bool) {
        let mut row = self.rows[line];
        if is_above {
            for glyph in &mut row {
                *glyph = match *glyph {
                    START | ALONE => 0,
                    END => INSIDE,
                    other => other,
                };
            }
        }
        let (latest, text) = &mut *self.latest.borrow_mut();
        if *latest != row {
            *latest = row;
            text.clear();
            for &glyph in &row[..self.width] {
                text.push(glyph.checked_sub(1).map_or(' ', |at| MARGIN_GLYPHS[usize::from(at)]));
            }
        }
        out.push_str(text);
    }
}
