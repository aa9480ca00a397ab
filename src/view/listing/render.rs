//! A listing as text: with addresses for reading, and without for keeping.

use std::ops::Range;

use super::margin::Margin;
use super::{COMMENT_MARK, Line, Listing, contents};
use crate::base::order::Order;
use crate::base::snippet::{push_start, push_word};
use crate::base::text::{PushAll, count, push_count, push_decimal};
use crate::flow::ItemLoop;
use crate::machine::{FlowKind, Kind, gap_after};

/// What starts a note.
pub(crate) const NOTE_MARK: &str = "  <- ";
/// Notes line up after this much code.
const CODE_WIDTH: usize = 34;
/// Nearly every line's code is within this many bytes.
const SHORT_LINE: usize = BLANK_LINE.len();
pub(super) const BLANK_LINE: &str =
    "                                                                ";

/// The escape codes for each kind of token. They are plain strings because whole files print
/// hundreds of millions of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Palette {
    title: &'static str,
    faint: &'static str,
    margin: &'static str,
    mnemonic: &'static str,
    name: &'static str,
    note: &'static str,
    bad: &'static str,
    reset: &'static str,
}

impl Palette {
    pub fn new(is_colored: bool) -> Palette {
        let code = |code| if is_colored { code } else { "" };
        Palette {
            title: code("\x1b[1m"),
            faint: code("\x1b[2m"),
            margin: code("\x1b[35m"),
            mnemonic: code("\x1b[34m"),
            name: code("\x1b[32m"),
            note: code("\x1b[1;33m"),
            bad: code("\x1b[31m"),
            reset: code("\x1b[0m"),
        }
    }

    #[inline]
    fn push(&self, out: &mut String, color: &str, text: &str) {
        if color.is_empty() || text.is_empty() {
            out.push_str(text);
        } else {
            out.push_all(&[color, text, self.reset]);
        }
    }

    #[inline]
    fn is_plain(&self) -> bool {
        self.reset.is_empty()
    }

    #[inline]
    fn set(&self, out: &mut String, code: &str) {
        if !self.is_plain() {
            out.push_str(code);
        }
    }

    /// A whole line that is less important than the code.
    pub fn push_remark(&self, out: &mut String, text: &str) {
        self.push(out, self.faint, text);
        out.push('\n');
    }
}

/// Writes one listing's lines in order.
pub(super) struct Renderer<'l> {
    listing: &'l Listing,
    palette: Palette,
    margin: Margin,
    /// Zero when addresses are left out.
    address_width: usize,
    loop_notes: Vec<(usize, String)>,
}

impl<'l> Renderer<'l> {
    pub fn new(listing: &'l Listing, palette: Palette, has_addresses: bool) -> Self {
        let mut highest = 0;
        for line in &listing.lines {
            highest = line.shown_address.max(highest);
        }
        let address_width = if has_addresses { (highest | 1).ilog2() as usize / 4 + 1 } else { 0 };
        let describe = |(index, found): (usize, &ItemLoop)| {
            let (instructions, bytes) = listing.loop_size(found);
            let mut note = String::with_capacity(64);
            note.push_str("loop of ");
            push_count(&mut note, instructions, "instruction");
            // Its size in bytes can change with its alignment.
            if has_addresses {
                note.push_str(", ");
                push_count(&mut note, bytes, "byte");
            }
            match listing.vector_bits.get(index) {
                Some(None) => note.push_str(", scalar"),
                Some(&Some(bits)) => note.push_str(&format!(", {bits}-bit vectors")),
                None => {}
            }
            (found.header, note)
        };
        let mut loop_notes: Vec<_> = listing.loops.iter().enumerate().map(describe).collect();
        loop_notes.order_by_key(|&(header, _)| header);
        let margin = Margin::new(&listing.loops, listing.lines.len());
        Renderer { listing, palette, margin, address_width, loop_notes }
    }

    fn push_shown(&self, out: &mut String, is_shown: &dyn Fn(usize) -> bool) {
        let mut headings = &self.listing.headings[..];
        let mut notes = &self.listing.notes[..];
        let mut next = None;
        for index in 0..self.listing.lines.len() {
            let line = &self.listing.lines[index];
            let here = take_at(&mut notes, index);
            if !is_shown(index) {
                continue;
            }
            if self.listing.kept.is_some() {
                self.push_gap(out, next.replace(index + 1).unwrap_or(index)..index);
            }
            if line.label > 0 {
                self.push_label_line(out, index);
            }
            while let [(at, heading), later @ ..] = headings
                && *at <= index
            {
                headings = later;
                self.push_heading(out, index, &format!("# {heading}"));
            }
            self.push_line(out, index, here);
        }
    }

    /// The margin beside a line, or else just above it.
    #[inline(always)]
    fn push_margin(&self, out: &mut String, line: usize, is_above: bool) {
        let text = self.margin.beside(line, is_above);
        if self.margin.width == 0 || self.palette.is_plain() {
            text.append_to(out);
        } else {
            self.palette.push(out, self.palette.margin, text.as_str());
        }
    }

    /// Stands for the lines from `gap.start` that are left out.
    pub fn push_gap(&self, out: &mut String, gap: Range<usize>) {
        if !gap.is_empty() {
            self.push_heading(out, gap.start, &format!("... {}", count(gap.len(), "instruction")));
        }
    }

    /// Text in place of an instruction, just above line `index`.
    fn push_heading(&self, out: &mut String, index: usize, text: &str) {
        self.push_margin(out, index, true);
        pad(out, self.address_width + 2);
        self.palette.push_remark(out, text);
    }

    pub fn push_label_line(&self, out: &mut String, index: usize) {
        self.push_margin(out, index, true);
        self.palette.set(out, self.palette.name);
        let start = out.len();
        push_label(out, self.listing.lines[index].label);
        push_start::<1>(out, ":", 1);
        let width = out.len() - start;
        self.palette.set(out, self.palette.reset);
        let room = (self.address_width + 2 + CODE_WIDTH).saturating_sub(width);
        self.end_line(out, room, notes_at(&self.loop_notes, index));
    }

    /// As [`Renderer::push_shown`], for all of a listing with addresses and no colour or heading,
    /// which is how most of a file is printed.
    fn push_plainly(&self, out: &mut String) {
        let Listing { lines, notes, .. } = self.listing;
        let (mut notes, mut index) = (&notes[..], 0);
        while let Some(line) = lines.get(index) {
            if line.label > 0 {
                self.push_label_line(out, index);
            }
            match notes.first().map_or(lines.len(), |note| note.0) {
                noted if noted > index => index = self.push_run(out, index..noted),
                _ => {
                    self.push_line(out, index, take_at(&mut notes, index));
                    index += 1;
                }
            }
        }
    }

    /// Writes plain lines until one has a label or another margin. Returns the index of the next.
    #[inline(never)]
    fn push_run(&self, out: &mut String, lines: Range<usize>) -> usize {
        let (text, width) = (&self.listing.text[..], self.address_width);
        let (first, margin) = (lines.start, self.margin.beside(lines.start, false));
        let mut rest = &self.listing.lines[lines];
        let mut index = first;
        while let [Line { span, shown_address, label, .. }, later @ ..] = rest
            && (index == first || *label == 0 && self.margin.repeats_at(index))
        {
            let (start, end) = (span.start as usize, span.end as usize);
            margin.append_to(out);
            push_address(out, *shown_address, width);
            push_start::<2>(out, "  ", 2);
            push_start::<SHORT_LINE>(out, &text[start..], end - start);
            push_start::<1>(out, "\n", 1);
            (rest, index) = (later, index + 1);
        }
        index
    }

    pub fn push_line(&self, out: &mut String, index: usize, notes: &[(usize, String)]) {
        let (line, palette) = (&self.listing.lines[index], &self.palette);
        let code = self.listing.code(line);
        self.push_margin(out, index, false);
        if self.address_width == 0 {
            // A name or a string must not pass for the start of a note, which is never compared.
            match code.contains('<') {
                true => out.push_all(&["  ", &code.replace(NOTE_MARK.trim_end(), r"  \x3c-")]),
                false => out.push_all(&["  ", code]),
            }
        } else {
            palette.set(out, palette.faint);
            push_address(out, line.shown_address, self.address_width);
            palette.set(out, palette.reset);
            out.push_str("  ");
            self.push_painted(out, line);
        }
        self.end_line(out, CODE_WIDTH.saturating_sub(code.len()), notes);
    }

    #[inline(never)]
    fn push_painted(&self, out: &mut String, line: &Line) {
        let (tokens, palette) = (self.listing.tokens(line), &self.palette);
        let color = match line.kind {
            Kind::Instruction => palette.mnemonic,
            Kind::Undecodable => palette.bad,
            Kind::Padding | Kind::Data => palette.faint,
        };
        palette.push(out, color, tokens.mnemonic);
        if self.listing.code(line) != tokens.mnemonic {
            out.push_all(&[gap_after(tokens.mnemonic.len()), tokens.before]);
        }
        palette.push(out, palette.name, tokens.name);
        out.push_str(tokens.after);
        if !tokens.comment.is_empty() {
            out.push_all(&[palette.faint, COMMENT_MARK, tokens.comment, palette.reset]);
        }
    }

    #[inline]
    fn end_line(&self, out: &mut String, room: usize, notes: &[(usize, String)]) {
        if !notes.is_empty() {
            self.push_notes(out, room, notes);
        }
        out.push('\n');
    }

    fn push_notes(&self, out: &mut String, room: usize, notes: &[(usize, String)]) {
        pad(out, room);
        out.push_str(self.palette.note);
        for (index, (_, note)) in notes.iter().enumerate() {
            out.push_all(&[if index == 0 { NOTE_MARK } else { "; " }, note]);
        }
        out.push_str(self.palette.reset);
    }
}

impl Listing {
    /// The first line: `title`, and how large the function is.
    pub fn push_title(&self, out: &mut String, palette: Palette, title: &str) {
        palette.push(out, palette.title, title);
        let (instructions, bytes) = self.size();
        out.push_str(": ");
        push_count(out, instructions, "instruction");
        out.push_str(", ");
        push_count(out, bytes, "byte");
        out.push('\n');
    }

    pub fn push_lines(&self, out: &mut String, palette: Palette) {
        let renderer = Renderer::new(self, palette, true);
        if palette.is_plain() && self.kept.is_none() && self.headings.is_empty() {
            renderer.push_plainly(out);
        } else {
            renderer.push_shown(out, &|index| self.is_kept(&self.lines[index]));
        }
    }

    /// With no addresses, if it was made with stable names.
    pub fn stable_text(&self) -> String {
        let (mut out, live) = (String::new(), self.live_lines());
        Renderer::new(self, Palette::new(false), false).push_shown(&mut out, &|index| live[index]);
        out
    }

    /// A hash of all that is compared in its stable text.
    pub fn code_hash(&self) -> String {
        let mut code = Vec::with_capacity(2 * self.text.len());
        for (line, _) in self.lines.iter().zip(self.live_lines()).filter(|(_, is_live)| *is_live) {
            for piece in [&line.label.to_le_bytes(), self.code(line).as_bytes(), b"\n"] {
                code.extend_from_slice(piece);
            }
        }
        contents::hash(&code)
    }

    /// Padding that never runs does not count, for its amount depends on where the code is.
    fn live_lines(&self) -> Vec<bool> {
        let is_filler = |line: &Line| line.kind == Kind::Padding && line.label == 0;
        let end = self.lines.iter().rposition(|line| !is_filler(line)).map_or(0, |last| last + 1);
        let mut is_reached = true;
        let is_live = |(index, line): (usize, &Line)| {
            let is_live = !is_filler(line) || is_reached;
            // A call at the very end never returns.
            let is_last_call = index + 1 == end && line.flow == FlowKind::Call;
            // Stored listings have all of a run of `int3`, though only the first can run.
            let is_breakpoint = line.kind == Kind::Padding && line.size == 1;
            is_reached = is_live && (line.flow.falls_through() || is_breakpoint) && !is_last_call;
            is_live
        };
        self.lines.iter().enumerate().map(is_live).collect()
    }

    /// How many instructions it shows, padding aside, and how many bytes.
    pub(super) fn size(&self) -> (usize, usize) {
        let (mut instructions, mut bytes) = (0, 0);
        for line in &self.lines {
            if self.is_kept(line) {
                instructions += usize::from(line.is_instruction());
                bytes += usize::from(line.size);
            }
        }
        (instructions, bytes)
    }

    /// In instructions and in bytes.
    pub(super) fn loop_size(&self, found: &ItemLoop) -> (usize, usize) {
        let (mut instructions, mut bytes) = (0, 0);
        for run in &found.runs {
            for line in &self.lines[run.clone()] {
                instructions += usize::from(line.is_instruction());
                bytes += usize::from(line.size);
            }
        }
        (instructions, bytes)
    }
}

/// Takes the items at `index` from the front of `rest`, which is in order.
#[inline]
pub(super) fn take_at<'r, I: PartialEq, T>(rest: &mut &'r [(I, T)], index: I) -> &'r [(I, T)] {
    let mut count = 0;
    while count < rest.len() && rest[count].0 == index {
        count += 1;
    }
    let here;
    (here, *rest) = rest.split_at(count);
    here
}

pub(super) fn notes_at(notes: &[(usize, String)], index: usize) -> &[(usize, String)] {
    let first = notes.partition_point(|(at, _)| *at < index);
    take_at(&mut &notes[first..], index)
}

#[inline]
fn pad(out: &mut String, spaces: usize) {
    out.push_str(&BLANK_LINE[..spaces.min(SHORT_LINE)]);
}

pub(super) fn push_label(out: &mut String, label: u32) {
    push_start::<2>(out, ".L", 2);
    push_decimal(out, label as usize);
}

/// In hexadecimal, right-aligned in `width`, which is at most 16.
#[inline(always)]
fn push_address(out: &mut String, address: u64, width: usize) {
    let (high, low) = ((address >> 32) as u32, address as u32);
    if width > 8 {
        push_word(out, digits(high, width - 8, high.leading_zeros() / 4), width - 8);
    }
    let blank = if high == 0 { (low | 1).leading_zeros() / 4 } else { 0 };
    push_word(out, digits(low, width.min(8), blank), width.min(8));
}

/// The last `width` of eight digits, of which the first `blank` are spaces. All are worked out
/// side by side.
#[inline(always)]
fn digits(number: u32, width: usize, blank: u32) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let mut nibbles = u64::from(number);
    nibbles = (nibbles | nibbles << 16) & (u64::MAX / 65537);
    nibbles = (nibbles | nibbles << 8) & (u64::MAX / 257);
    nibbles = (nibbles | nibbles << 4) & (u64::MAX / 17);
    let letters = (nibbles + 6 * ONES) >> 4 & ONES;
    let digits = nibbles + u64::from(b'0') * ONES + u64::from(b'a' - b'9' - 1) * letters;
    let leading = !u64::MAX.unbounded_shr(8 * blank);
    let padded = digits - ((u64::from(b'0' - b' ') * ONES) & leading);
    (padded << (8 * (8 - width))).swap_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_written_as_the_formatter_writes_them() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let address = random.u64(..).checked_shr(random.u32(..=64)).unwrap_or(0);
            let width = random.usize(format!("{address:x}").len()..=16);
            let mut text = String::with_capacity(random.usize(..24));
            push_address(&mut text, address, width);
            assert_eq!(text, format!("{address:width$x}"));
        }
    }
}
