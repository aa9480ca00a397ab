//! Functions into annotated listings, and listings into text and JSON.
//!
//! `lister` takes a function's body and loops from `flow`, `names` says what each address is, and
//! `lines` writes them as a [`Listing`]. Colour comes last, in `render`.

mod backwards;
mod comments;
mod conditions;
mod constants;
mod contents;
mod description;
mod excerpt;
mod exits;
mod follow;
mod json;
mod libraries;
mod lines;
mod lister;
mod literals;
mod margin;
mod names;
mod operands;
mod overview;
mod parallel;
mod places;
mod references;
mod render;
mod source;
mod strings;
mod surroundings;
mod tables;
#[cfg(test)]
mod tests;
mod vague;

use std::ops::Range;

pub(crate) use conditions::{Build, Conditions};
pub(crate) use contents::data;
pub(crate) use contents::hash;
pub(crate) use excerpt::excerpt;
pub(crate) use follow::{Followed, Scope};
pub(crate) use json::Details;
pub(crate) use libraries::Libraries;
pub(crate) use lister::{Depth, Lister, Options};
pub(crate) use margin::MARGIN_GLYPHS;
pub(crate) use names::{Edition, UNNAMED_PREFIX, readable_name};
pub(crate) use overview::{LoopOverview, Overview};
pub(crate) use parallel::{Chunk, for_each_chunk};
pub(crate) use render::{NOTE_MARK, Palette};
pub(crate) use source::{Sources, short_location};
pub(crate) use surroundings::Surroundings;

use crate::analysis::Program;
use crate::base::order::Order;
use crate::base::verdict::Note;
use crate::flow::ItemLoop;
use crate::image::Function;
use crate::machine::{FlowKind, Kind};

/// One function. All its text is already escaped.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub name: String,
    lines: Vec<Line>,
    /// What the lines' spans point into.
    text: String,
    loops: Vec<ItemLoop>,
    /// For each loop, the width of its vectors if it has any. Empty in a listing that is to be kept.
    vector_bits: Vec<Option<u16>>,
    /// How many instructions divide, if it was measured for a diff.
    divisions: usize,
    /// Remarks on a line, in order. Unlike a comment, a note says nothing that the code does not.
    notes: Vec<(usize, String)>,
    /// Lines of text to show above a line, in order.
    headings: Vec<(usize, String)>,
    /// Calls, tail calls and traps, in order.
    exits: Vec<Exit>,
    /// The function's addresses, and then those of each cold part.
    parts: Vec<Range<u64>>,
    /// The stack that its prologue takes, and whether it may take more.
    prologue: (u64, bool),
    /// If only some addresses are to be shown, those, in order.
    kept: Option<Vec<Range<u64>>>,
}

/// An instruction or a datum.
#[derive(Clone, Debug)]
struct Line {
    /// The image's own address, and the one that objdump prints.
    address: u64,
    shown_address: u64,
    size: u8,
    kind: Kind,
    flow: FlowKind,
    /// From 1, or 0 for none.
    label: u32,
    span: Span,
}

/// Where a line is in its listing's text, which holds it as it is printed.
#[derive(Clone, Copy, Debug)]
struct Span {
    start: u32,
    end: u32,
    /// The mnemonic's length.
    mnemonic: u8,
    /// Where the name starts and ends, and where the comment's mark is.
    marks: [u32; 3],
}

/// What starts a comment.
const COMMENT_MARK: &str = "  ; ";

/// A line's text by what each piece is.
#[derive(Clone, Copy)]
struct Tokens<'a> {
    mnemonic: &'a str,
    before: &'a str,
    /// A label or a symbol.
    name: &'a str,
    after: &'a str,
    comment: &'a str,
}

impl Tokens<'_> {
    fn operands(&self) -> String {
        [self.before, self.name, self.after].concat()
    }
}

/// Where control leaves the function, other than by returning.
#[derive(Clone, Debug)]
enum Exit {
    /// The callee's name and its address in the image, if it is known.
    Call(Option<(std::sync::Arc<str>, u64)>),
    /// The system call's name, if it is known.
    Trap(Option<String>),
    /// A jump to who knows where.
    Jump,
}

impl Listing {
    #[inline]
    fn code(&self, line: &Line) -> &str {
        &self.text[line.span.start as usize..line.span.end as usize]
    }

    fn tokens(&self, line: &Line) -> Tokens<'_> {
        let Span { start, end, mnemonic, marks: [name, after, comment] } = line.span;
        let piece = |start: u32, end: u32| &self.text[start as usize..end as usize];
        let operands = start + u32::from(mnemonic);
        Tokens {
            mnemonic: piece(start, operands),
            before: piece(operands, name).trim_ascii_start(),
            name: piece(name, after),
            after: piece(after, comment),
            comment: piece(comment, end).strip_prefix(COMMENT_MARK).unwrap_or_default(),
        }
    }

    /// Adds the notes that are about this function's instructions.
    pub fn annotate(&mut self, notes: &[Note]) {
        let mut notes: Vec<&Note> = notes.iter().collect();
        notes.order_by_key(|note| note.address);
        let mut added = Vec::new();
        for (index, line) in self.lines.iter().enumerate() {
            let first = notes.partition_point(|note| note.address < line.address);
            let here = notes[first..].iter().take_while(|note| note.address == line.address);
            added.extend(
                here.map(|note| (index, crate::base::text::escape(&note.text).into_owned())),
            );
        }
        // A proof's note on a call or trap says all that the name alone does.
        let is_repeated = |(line, own): &(usize, String)| {
            let name = own.strip_prefix("system call ").unwrap_or(own);
            render::notes_at(&added, *line).iter().any(|(_, note)| note.contains(name))
        };
        self.notes.retain(|note| !is_repeated(note));
        self.notes.extend(added);
        self.notes.order_by_key(|&(index, _)| index);
        let mut seen = std::collections::HashSet::new();
        self.notes.retain(|note| seen.insert(note.clone()));
    }

    /// Shows only the lines in `ranges`, which are in order.
    pub fn keep_only(&mut self, ranges: Vec<Range<u64>>) {
        self.kept = Some(ranges);
    }

    #[inline]
    fn is_kept(&self, line: &Line) -> bool {
        self.kept.as_ref().is_none_or(|ranges| {
            let next = ranges.get(ranges.partition_point(|range| range.end <= line.address));
            next.is_some_and(|range| range.start <= line.address)
        })
    }

    /// Where its cold parts start.
    pub fn cold_parts(&self) -> impl Iterator<Item = u64> {
        self.parts.iter().skip(1).map(|part| part.start)
    }

    /// For each call, the callee's address if that is known.
    pub fn called(&self) -> impl Iterator<Item = Option<u64>> {
        self.exits.iter().filter_map(|exit| match exit {
            Exit::Call(callee) => Some(callee.as_ref().map(|it| it.1)),
            _ => None,
        })
    }
}

impl Line {
    #[inline]
    fn is_instruction(&self) -> bool {
        matches!(self.kind, Kind::Instruction | Kind::Undecodable)
    }
}

/// A plain listing that holds no address, fit to be stored and compared.
pub(crate) fn stable_text(program: &Program<'_>, function: &Function, notes: &[Note]) -> String {
    let mut listing = Lister::new(program, Options::stable(Depth::Exact)).list(function);
    listing.annotate(notes);
    listing.stable_text()
}
