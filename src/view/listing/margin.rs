//! Draws loops beside their instructions.

use crate::base::order::Order;
use crate::flow::ItemLoop;

const START: char = '┌';
const INSIDE: char = '│';
const END: char = '└';
/// Between a loop's instructions, but not one of them.
const ASIDE: char = '┊';
const ALONE: char = '╶';
pub(crate) const MARGIN_GLYPHS: [char; 5] = [START, INSIDE, END, ASIDE, ALONE];

/// Loops that overlap more deeply are noted, but not drawn.
const MAX_COLUMNS: usize = 8;

pub(super) struct Margin {
    pub width: usize,
    /// Line by line.
    glyphs: Vec<char>,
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
        let mut glyphs = vec![' '; width * line_count];
        for (column, found) in placed {
            let (first, last) = (span(found).start, span(found).end - 1);
            let mut draw = |line: usize, glyph| glyphs[line * width + column] = glyph;
            span(found).for_each(|line| draw(line, ASIDE));
            found.runs.iter().cloned().flatten().for_each(|line| draw(line, INSIDE));
            draw(first, START);
            draw(last, if first == last { ALONE } else { END });
        }
        Margin { width, glyphs }
    }

    #[inline]
    pub fn beside(&self, line: usize) -> impl Iterator<Item = char> {
        self.glyphs[line * self.width..][..self.width].iter().copied()
    }

    /// For a label, a heading or a gap just above `line`.
    pub fn above(&self, line: usize) -> impl Iterator<Item = char> {
        self.beside(line).map(|glyph| match glyph {
            START | ALONE => ' ',
            END => INSIDE,
            other => other,
        })
    }
}
