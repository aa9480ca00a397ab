//! A listing as text: with addresses for reading, and without for keeping.

use std::ops::Range;

use super::margin::{MARGIN_BYTES, Margin};
use super::{COMMENT_MARK, Line, Listing, contents};
use crate::base::order::Order;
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
    fn set(&self, out: &mut String, code: &str) {
        if !self.reset.is_empty() {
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

    fn push_shown(&self, out: &mut String, is_shown: impl Fn(usize) -> bool) {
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
            if !(here.is_empty() && self.push_plain_line(out, index)) {
                self.push_line(out, index, here);
            }
        }
    }

    /// The margin beside a line, or else just above it.
    #[inline(always)]
    fn push_margin(&self, out: &mut String, line: usize, is_above: bool) {
        let (bytes, length) = self.margin.beside(line, is_above);
        let color = if self.margin.width == 0 { "" } else { self.palette.margin };
        self.palette.push(out, color, str::from_utf8(&bytes[..length]).unwrap_or_default());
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
        out.push(':');
        let width = out.len() - start;
        self.palette.set(out, self.palette.reset);
        let room = (self.address_width + 2 + CODE_WIDTH).saturating_sub(width);
        let notes =
            if self.loop_notes.is_empty() { &[] } else { notes_at(&self.loop_notes, index) };
        self.end_line(out, room, notes);
    }

    /// As [`Renderer::push_line`], for a short line with an address and no colour, which most of a
    /// file's are. Copies of a fixed size have no branch to mispredict. Says whether it was one.
    #[inline(always)]
    fn push_plain_line(&self, out: &mut String, index: usize) -> bool {
        const ROW: usize = MARGIN_BYTES + 16 + 2 + SHORT_LINE + 1;
        let (Line { span, shown_address, .. }, width) =
            (&self.listing.lines[index], self.address_width);
        let length = (span.end - span.start) as usize;
        let text = &self.listing.text.as_bytes()[span.start as usize..];
        let (Some(code), 1..=16, ..=SHORT_LINE, "") =
            (text.first_chunk::<SHORT_LINE>(), width, length, self.palette.reset)
        else {
            return false;
        };
        let (margin, margin_length) = self.margin.beside(index, false);
        // SAFETY: what is kept is a whole margin, ASCII, and a span, which is of whole characters.
        let out = unsafe { out.as_mut_vec() };
        let start = out.len();
        out.extend_from_slice(&[b' '; ROW]);
        let row = &mut out[start..start + ROW];
        let address_at = margin_length.min(MARGIN_BYTES);
        let code_at = address_at + width + 2;
        put(row, 0, &margin);
        put_address(&mut row[address_at..], *shown_address, width);
        put(row, code_at - 2, b"  ");
        put(row, code_at, code);
        row[code_at + length] = b'\n';
        out.truncate(start + code_at + length + 1);
        true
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
            let mut digits = [0; 16];
            put_address(&mut digits, line.shown_address, self.address_width);
            out.extend(digits[..self.address_width].iter().map(|&digit| char::from(digit)));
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
        Renderer::new(self, palette, true)
            .push_shown(out, |index| self.is_kept(&self.lines[index]));
    }

    /// With no addresses, if it was made with stable names.
    pub fn stable_text(&self) -> String {
        let (mut out, live) = (String::new(), self.live_lines());
        Renderer::new(self, Palette::new(false), false).push_shown(&mut out, |index| live[index]);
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
    &notes[first..notes.partition_point(|(at, _)| *at <= index)]
}

#[inline(always)]
fn put<const SIZE: usize>(row: &mut [u8], at: usize, bytes: &[u8; SIZE]) {
    if let Some(place) = row[at..].first_chunk_mut() {
        *place = *bytes;
    }
}

#[inline]
fn pad(out: &mut String, spaces: usize) {
    out.push_str(&BLANK_LINE[..spaces.min(SHORT_LINE)]);
}

pub(super) fn push_label(out: &mut String, label: u32) {
    out.push_str(".L");
    push_decimal(out, label as usize);
}

/// In hexadecimal, right-aligned in `width`. It may write as many as 16 bytes.
#[inline(always)]
fn put_address(row: &mut [u8], address: u64, width: usize) {
    let (high, low) = ((address >> 32) as u32, address as u32);
    if width > 8 {
        put(row, 0, &digits(high, width - 8, high.leading_zeros() / 4));
    }
    let blank = if high == 0 { (low | 1).leading_zeros() / 4 } else { 0 };
    put(row, width.saturating_sub(8), &digits(low, width.min(8), blank));
}

/// The last `width` of eight digits, of which the first `blank` are spaces. All are worked out
/// side by side.
#[inline(always)]
fn digits(number: u32, width: usize, blank: u32) -> [u8; 8] {
    const ONES: u64 = u64::MAX / 255;
    let mut nibbles = u64::from(number);
    nibbles = (nibbles | nibbles << 16) & (u64::MAX / 65537);
    nibbles = (nibbles | nibbles << 8) & (u64::MAX / 257);
    nibbles = (nibbles | nibbles << 4) & (u64::MAX / 17);
    let letters = (nibbles + 6 * ONES) >> 4 & ONES;
    let digits = nibbles + u64::from(b'0') * ONES + u64::from(b'a' - b'9' - 1) * letters;
    let leading = !u64::MAX.unbounded_shr(8 * blank);
    let padded = digits - ((u64::from(b'0' - b' ') * ONES) & leading);
    (padded << (8 * (8 - width))).to_be_bytes()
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
            let mut row = [0; 16];
            put_address(&mut row, address, width);
            assert_eq!(&row[..width], format!("{address:width$x}").as_bytes());
        }
    }
}
