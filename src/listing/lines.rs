//! Writes each item of a body as a line, with names in place of addresses.

use std::fmt::Write;

use super::decode::{Decoder, Flow, Meaning};
use super::flow::{Body, Finding, Item};
use super::names::{Names, Naming, Purpose};
use super::{Line, Listing, contents};
use crate::image::{FileKind, Image};
use crate::program::Survey;
use crate::text::escape;

pub(super) struct LineWriter<'w, 'p, 'a> {
    pub image: &'a Image<'a>,
    pub body: &'w Body,
    pub decoder: &'w Decoder,
    pub names: &'w mut Names<'p, 'a>,
    pub survey: Option<&'w Survey>,
    /// Each item's label, or 0.
    pub labels: Vec<u32>,
    /// Where the jump tables start, in order.
    pub tables: Vec<u64>,
    pub listing: Listing,
}

impl<'w, 'p, 'a> LineWriter<'w, 'p, 'a> {
    pub fn new(
        body: &'w Body,
        decoder: &'w Decoder,
        names: &'w mut Names<'p, 'a>,
        survey: Option<&'w Survey>,
    ) -> Self {
        let mut last = 0;
        let number = |item: &Item| {
            last += u32::from(item.is_labelled);
            if item.is_labelled { last } else { 0 }
        };
        let listing = Listing {
            lines: Vec::with_capacity(body.items.len()),
            text: String::with_capacity(32 * body.items.len()),
            parts: body.parts.iter().map(|(range, _)| range.clone()).collect(),
            ..Listing::default()
        };
        let labels = body.items.iter().map(number).collect();
        let mut tables: Vec<u64> = body.tables.iter().map(|table| table.range.start).collect();
        tables.sort_unstable();
        LineWriter { image: names.image(), body, decoder, names, survey, labels, tables, listing }
    }

    pub fn write(mut self) -> Listing {
        let mut findings = self.body.findings.iter().peekable();
        for (number, (range, items)) in self.body.parts.iter().enumerate() {
            if number > 0 {
                self.listing.headings.push((items.start, "cold part".to_owned()));
            }
            let shift = self.image.display_address(range.start).wrapping_sub(range.start);
            for index in items.clone() {
                let item = &self.body.items[index];
                let mut finding = None;
                while let Some(&(_, found)) = findings.next_if(|(at, _)| *at as usize == index) {
                    finding = finding.or(Some(found));
                }
                let bounds = match item.meaning(self.decoder) {
                    Some(meaning) => self.instruction(index, meaning, finding),
                    None => self.datum(item),
                };
                let Item { address, size, kind, flow, .. } = *item;
                let (shown_address, label) = (address.wrapping_add(shift), self.labels[index]);
                self.listing.lines.push(Line {
                    address,
                    shown_address,
                    size,
                    kind,
                    flow,
                    label,
                    bounds,
                });
            }
        }
        self.listing
    }

    #[inline]
    fn instruction(
        &mut self,
        index: usize,
        meaning: &Meaning,
        finding: Option<Finding>,
    ) -> [u32; 6] {
        let item = &self.body.items[index];
        let [mut mnemonic, before, after] = self.text(item);
        let is_page = matches!(finding, Some(Finding::PageOf(_)));
        if is_page && self.names.naming != Naming::Located {
            mnemonic = "adrp";
        }
        let is_object = self.image.kind() == FileKind::Object;
        let is_local = item.local_target.is_some() && !is_page;
        let may_hold_address = is_object
            || finding.is_some()
            || self.names.has_absolute_addresses
            || meaning.memory.is_some_and(|memory| memory.is_thread_local);
        let mut bounds = match item.target {
            Some(target) if is_local => self.with_label([mnemonic, before, after], target, meaning),
            None if !may_hold_address => self.push([mnemonic, before, "", "", ""]),
            Some(target) if !may_hold_address => {
                let reference = self.name_target(index, target, meaning, finding);
                self.push([mnemonic, before, &reference.name, after, reference.comment()])
            }
            _ => {
                let [before, name, after, comment] = self.name_operands(index, meaning, finding);
                self.push([mnemonic, &before, &name, &after, &comment])
            }
        };
        if item.flow != Flow::Next && !is_local {
            self.note_exit(index, meaning, finding);
        }
        if is_object && let Some(name) = self.image.unapplied_relocation(item.address..item.end()) {
            self.listing.text.extend(["not final: ", &escape(&name)]);
        }
        bounds[5] = self.listing.text.len() as u32;
        bounds
    }

    #[inline]
    pub fn text(&self, item: &Item) -> [&'w str; 3] {
        item.shape.map_or([""; 3], |id| self.decoder.text(self.decoder.shape(id)))
    }

    #[inline]
    fn push(&mut self, pieces: [&str; 5]) -> [u32; 6] {
        let mut bounds = [self.listing.text.len() as u32; 6];
        for (at, piece) in pieces.into_iter().enumerate() {
            if !piece.is_empty() {
                self.listing.text.push_str(piece);
            }
            bounds[at + 1] = self.listing.text.len() as u32;
        }
        bounds
    }

    fn with_label(
        &mut self,
        [mnemonic, before, after]: [&str; 3],
        target: u64,
        meaning: &Meaning,
    ) -> [u32; 6] {
        let [start, operands, name, ..] = self.push([mnemonic, before, "", "", ""]);
        self.push_label(target);
        let comment = meaning
            .memory
            .and_then(|memory| self.names.comment(target, Purpose::Access(memory.size)));
        let [rest, _, _, _, comment, end] =
            self.push(["", "", "", after, &comment.unwrap_or_default()]);
        [start, operands, name, rest, comment, end]
    }

    /// Writes the label of an address in the function, or else its name.
    pub fn push_label(&mut self, target: u64) {
        let Some(index) = self.body.index_of(target) else {
            return self.listing.text.push_str(&self.names.of(target, Purpose::Destination).name);
        };
        super::render::push_label(&mut self.listing.text, self.labels[index as usize]);
        let inside = target - self.body.items[index as usize].address;
        if inside > 0 {
            // Writing to a string cannot fail.
            let _ = write!(self.listing.text, "+{inside}");
        }
    }

    fn datum(&mut self, item: &Item) -> [u32; 6] {
        let directive = match item.size {
            2 => ".short",
            4 => ".long",
            8 => ".quad",
            _ => ".byte",
        };
        if let Some(table) = self.body.tables.iter().find(|it| it.range.contains(&item.address)) {
            let case = (item.address - table.range.start) / u64::from(table.unit);
            let [start, operands, name, ..] = self.push([directive, "case ", "", "", ""]);
            self.push_label(table.targets[case as usize]);
            let end = self.listing.text.len() as u32;
            return [start, operands, name, end, end, end];
        }
        let purpose = Purpose::Address(None);
        let reference = match self.image.operand_in(item.address..item.end()) {
            Some(operand) => Some(self.names.of_operand(&operand, purpose)),
            None => {
                self.image.pointer_at(item.address).map(|target| self.names.of(target, purpose))
            }
        };
        match reference {
            Some(reference) => self.push([directive, "", &reference.name, "", reference.comment()]),
            None => {
                let bytes = self.image.code_at(item.address).unwrap_or_default();
                self.push([directive, &contents::number(&bytes[..item.size.into()]), "", "", ""])
            }
        }
    }
}
