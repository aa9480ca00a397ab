//! Writes each item of a body as a line, with names in place of addresses.

use std::fmt::Write;

use super::names::{Names, Naming, Purpose};
use super::render::{BLANK_LINE, take_at};
use super::{COMMENT_MARK, Line, Listing, Options, Span, contents};
use crate::analysis::Destinations;
use crate::base::text::PushAll;
use crate::base::text::escape;
use crate::flow::{Body, Item, Referent};
use crate::image::{FileKind, Image};
use crate::machine::{FlowKind, Kind, Meaning, Syntax, Text, gap_after};

pub(super) struct LineWriter<'w, 'p, 'a> {
    pub image: &'a Image<'a>,
    pub body: &'w Body,
    pub syntax: Syntax,
    pub has_overview: bool,
    pub names: &'w mut Names<'p, 'a>,
    pub exact: Option<&'w Destinations>,
    /// Each item's label, or 0.
    pub labels: Vec<u32>,
    /// Where the jump tables start, in order.
    pub tables: Vec<u64>,
    pub listing: Listing,
}

impl<'w, 'p, 'a> LineWriter<'w, 'p, 'a> {
    pub fn new(
        body: &'w Body,
        Options { syntax, has_overview, .. }: Options,
        names: &'w mut Names<'p, 'a>,
        exact: Option<&'w Destinations>,
    ) -> Self {
        let mut last = 0;
        let number = |item: &Item| {
            last += u32::from(item.is_labelled);
            if item.is_labelled { last } else { 0 }
        };
        let listing = Listing {
            lines: Vec::with_capacity(body.items.len()),
            text: String::with_capacity(32 * body.items.len() + 2 * BLANK_LINE.len()),
            parts: body.parts.iter().map(|(range, _)| range.clone()).collect(),
            prologue: if has_overview { body.prologue_bytes() } else { (0, false) },
            ..Listing::default()
        };
        let labels = body.items.iter().map(number).collect();
        let mut tables: Vec<u64> = body.tables.iter().map(|table| table.range.start).collect();
        tables.sort_unstable();
        LineWriter {
            image: names.image(),
            body,
            syntax,
            has_overview,
            names,
            exact,
            labels,
            tables,
            listing,
        }
    }

    pub fn write(mut self) -> Listing {
        let is_object = self.image.kind() == FileKind::Object;
        let mut referents = &self.body.referents[..];
        for (number, (range, items)) in self.body.parts.iter().enumerate() {
            if number > 0 {
                self.listing.headings.push((items.start, "cold part".to_owned()));
            }
            let shift = self.image.display_address(range.start).wrapping_sub(range.start);
            for index in items.clone() {
                let item = &self.body.items[index];
                let here = take_at(&mut referents, index as u32);
                let is_bare = here.is_empty() && !is_object && item.kind != Kind::Data;
                if is_bare && self.is_plain(item) {
                    let span = self.push_own_head(item);
                    self.add_line(index, shift, span);
                    continue;
                }
                let span = match item.kind {
                    Kind::Data => self.datum(item),
                    _ if is_bare && is_local_jump(item) => self.local_jump(item),
                    _ => self.instruction(index, here.first().map(|it| it.1)),
                };
                self.add_line(index, shift, span);
            }
        }
        // So that the last lines can be copied as the others are.
        self.listing.text.push_str(BLANK_LINE);
        self.listing
    }

    /// `shift` turns its address into the one that is shown.
    #[inline(always)]
    fn add_line(&mut self, index: usize, shift: u64, span: Span) {
        let item = &self.body.items[index];
        let (address, size, kind, flow) = (item.address, item.size(), item.kind, item.flow);
        let (shown_address, label) = (address.wrapping_add(shift), self.labels[index]);
        self.listing.lines.push(Line { address, shown_address, size, kind, flow, label, span });
    }

    /// Most instructions have nothing to name.
    #[inline]
    fn is_plain(&self, item: &Item) -> bool {
        item.target.is_none()
            && item.flow == FlowKind::Next
            && !self.names.has_absolute_addresses
            && !item.meaning().memory.is_some_and(|memory| memory.is_thread_local)
    }

    fn local_jump(&mut self, item: &Item) -> Span {
        let head = self.push_own_head(item);
        if let (Some(index), Some(target)) = (item.local_target, item.target) {
            self.push_label_of(index, target);
        }
        self.push_rest(head, item.text(self.syntax).tail, "")
    }

    #[inline(never)]
    fn instruction(&mut self, index: usize, referent: Option<Referent>) -> Span {
        let item = &self.body.items[index];
        let (meaning, mut text) = (item.meaning(), item.text(self.syntax));
        let is_object = self.image.kind() == FileKind::Object;
        let is_page = matches!(referent, Some(Referent::PageOf(_)));
        let undisguised;
        if is_page && text.mnemonic() == "adr" && self.names.naming != Naming::Located {
            undisguised = ["adrp", gap_after(4), text.operands()].concat();
            text = Text { head: &undisguised, tail: "", mnemonic: 4 };
        }
        let local = item.local_target.filter(|_| !is_page);
        let mut span = match (item.target, local) {
            (Some(target), Some(local)) => self.with_label(text, (local, target), meaning),
            (Some(target), _) if is_page || !(is_object || self.names.has_absolute_addresses) => {
                let reference = self.name_target(index, target, meaning, referent);
                self.push(text, &reference.name, reference.comment())
            }
            _ => match self.name_operands(index, meaning, referent) {
                Some([head, name, tail, comment]) => {
                    self.push(Text { head: &head, tail: &tail, ..text }, &name, &comment)
                }
                None => self.push_head(text),
            },
        };
        if item.flow != FlowKind::Next && local.is_none() {
            self.note_exit(index, meaning, referent);
        }
        if item.flow == FlowKind::Call
            && self.names.compares_tables()
            && let Some(caught) = self.names.caught_from(item.address)
        {
            self.listing.text.push_all(&[COMMENT_MARK, &caught]);
        }
        if self.names.compares_unwinding() {
            match item.flow {
                FlowKind::Call => self.push_unwinding(item.address),
                _ if self.names.has_absolute_addresses => self.push_far_constants(index),
                _ => {}
            }
        }
        if is_object && let Some(name) = self.image.unapplied_relocation(item.address..item.end()) {
            self.listing.text.push_all(&[COMMENT_MARK, "not final: ", &escape(&name)]);
        }
        span.end = self.position();
        span
    }

    #[inline]
    fn position(&self) -> u32 {
        self.listing.text.len() as u32
    }

    #[inline]
    fn push_head(&mut self, text: Text<'_>) -> Span {
        let start = self.position();
        self.listing.text.push_str(text.head);
        let end = self.position();
        Span { start, end, mnemonic: text.mnemonic as u8, marks: [end; 3] }
    }

    /// The same for the item's own text, which is quicker.
    #[inline(always)]
    fn push_own_head(&mut self, item: &Item) -> Span {
        let start = self.position();
        let mnemonic = item.push_head(self.syntax, &mut self.listing.text) as u8;
        let end = self.position();
        Span { start, end, mnemonic, marks: [end; 3] }
    }

    /// Ends a line whose head and name are written.
    #[inline]
    fn push_rest(&mut self, head: Span, tail: &str, comment: &str) -> Span {
        let name_end = self.position();
        if !tail.is_empty() {
            self.listing.text.push_str(tail);
        }
        let marks = [head.end, name_end, self.position()];
        if !comment.is_empty() {
            self.listing.text.push_all(&[COMMENT_MARK, comment]);
        }
        Span { end: self.position(), marks, ..head }
    }

    fn push(&mut self, text: Text<'_>, name: &str, comment: &str) -> Span {
        let head = self.push_head(text);
        self.listing.text.push_str(name);
        self.push_rest(head, text.tail, comment)
    }

    fn with_label(
        &mut self,
        text: Text<'_>,
        (index, target): (u32, u64),
        meaning: &Meaning,
    ) -> Span {
        let head = self.push_head(text);
        self.push_label_of(index, target);
        let comment =
            meaning.memory.and_then(|it| self.names.comment(target, Purpose::Access(it.size)));
        self.push_rest(head, text.tail, comment.as_deref().unwrap_or_default())
    }

    /// Writes the label of an address in the function, or else its name.
    pub fn push_label(&mut self, target: u64) {
        match self.body.index_of(target) {
            Some(index) => self.push_label_of(index, target),
            None => self.listing.text.push_str(&self.names.of(target, Purpose::Destination).name),
        }
    }

    fn push_label_of(&mut self, index: u32, target: u64) {
        super::render::push_label(&mut self.listing.text, self.labels[index as usize]);
        let inside = target - self.body.items[index as usize].address;
        if inside > 0 {
            // Writing to a string cannot fail.
            let _ = write!(self.listing.text, "+{inside}");
        }
    }

    fn datum(&mut self, item: &Item) -> Span {
        let directive = match item.size() {
            2 => ".short",
            4 => ".long",
            8 => ".quad",
            _ => ".byte",
        };
        let head = [directive, gap_after(directive.len())].concat();
        let text = Text { head: &head, tail: "", mnemonic: directive.len() };
        if let Some(table) = self.body.tables.iter().find(|it| it.range.contains(&item.address)) {
            let case = (item.address - table.range.start) / u64::from(table.unit);
            let head = self.push_head(Text { head: &(head.clone() + "case "), ..text });
            self.push_label(table.targets[case as usize]);
            return self.push_rest(head, "", "");
        }
        let purpose = Purpose::Address(None);
        let reference = match self.image.operand_in(item.address..item.end()) {
            Some(operand) => Some(self.names.of_operand(&operand, purpose)),
            None => {
                self.image.pointer_at(item.address).map(|target| self.names.of(target, purpose))
            }
        };
        match reference {
            Some(reference) => self.push(text, &reference.name, reference.comment()),
            None => {
                let bytes = self.image.code_at(item.address).unwrap_or_default();
                self.push(
                    Text { tail: &contents::number(&bytes[..item.size().into()]), ..text },
                    "",
                    "",
                )
            }
        }
    }
}

/// Such a jump has only its label to name.
#[inline]
fn is_local_jump(item: &Item) -> bool {
    item.local_target.is_some()
        && matches!(item.flow, FlowKind::Jump | FlowKind::Branch)
        && item.meaning().memory.is_none()
}
