//! Streams listings as text, or as one JSON document.

use std::io::{self, Write};

use serde::Serialize;

use crate::base::arch::Arch;
use crate::base::error::Result;
use crate::base::lang::Lang;
use crate::base::text::escape;
use crate::checks::report::Skipped;
use crate::cli::console;
use crate::cli::options::Format;
use crate::image::{Function, Image};
use crate::view::listing::{Conditions, Details, Listing, Palette};

/// How entries are written. Any thread may write them into a buffer.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub format: Format,
    pub palette: Palette,
}

/// One function's place in the output.
pub(super) struct Entry<'a> {
    pub image: &'a Image<'a>,
    pub function: &'a Function,
    /// Escaped.
    pub name: &'a str,
    pub lang: Option<Lang>,
    /// Why it is shown, if it was not asked for by name: `called by main`.
    pub route: Option<&'a str>,
    pub conditions: Option<&'a Conditions>,
    pub listing: Option<&'a Listing>,
}

#[derive(Serialize)]
struct Record<'a> {
    file: &'a str,
    function: &'a str,
    symbols: Vec<std::borrow::Cow<'a, str>>,
    arch: Arch,
    #[serde(skip_serializing_if = "Option::is_none")]
    lang: Option<Lang>,
    address: u64,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    route: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conditions: Option<&'a Conditions>,
    #[serde(flatten)]
    details: Option<Details<'a>>,
}

impl<'a> Entry<'a> {
    pub fn new(image: &'a Image<'a>, function: &'a Function, name: &'a str) -> Self {
        Entry { image, function, name, lang: None, route: None, conditions: None, listing: None }
    }

    /// Starts with one character that parts it from the entry before.
    pub fn push_json(&self, out: &mut String) {
        let Entry { image, function, .. } = *self;
        let record = Record {
            file: &escape(image.label()),
            function: self.name,
            symbols: function.names.iter().map(|name| escape(name)).collect(),
            arch: image.arch(),
            lang: self.lang,
            address: image.display_address(function.range.start),
            size: function.range.end - function.range.start,
            route: self.route,
            conditions: self.conditions,
            details: self.listing.map(|listing| listing.details(image)),
        };
        out.extend([
            ",\n",
            &serde_json::to_string(&record).expect("a record has only string keys"),
        ]);
    }
}

impl Style {
    /// Like [`Entry::push_json`], in either format.
    pub fn push(&self, out: &mut String, entry: &Entry<'_>, title: &str) {
        let (Format::Text, Some(listing)) = (self.format, entry.listing) else {
            return entry.push_json(out);
        };
        out.push('\n');
        listing.push_title(out, self.palette, title);
        if let Some(conditions) = entry.conditions {
            self.palette.push_remark(out, &conditions.to_string());
        }
        listing.push_lines(out, self.palette);
    }
}

pub(super) struct Output<'o> {
    pub style: Style,
    out: &'o mut dyn Write,
    is_empty: bool,
}

impl Output<'_> {
    pub fn write(
        format: Format,
        skipped: &[Skipped],
        fill: impl FnOnce(&mut Output<'_>) -> io::Result<()>,
    ) -> Result<()> {
        let style = Style { format, palette: Palette::new(console::is_colored()) };
        console::stream(|out| {
            if format == Format::Json {
                let skipped = serde_json::to_string(skipped)?;
                write!(out, r#"{{"schema":1,"skipped":{skipped},"functions":["#)?;
            }
            fill(&mut Output { style, out, is_empty: true })?;
            out.write_all(if format == Format::Json { b"\n]}\n" } else { b"" })
        })
    }

    /// Writes entries. The first of all needs no parting character.
    pub fn entries(&mut self, text: &str) -> io::Result<()> {
        let is_first = !text.is_empty() && std::mem::take(&mut self.is_empty);
        self.out.write_all(&text.as_bytes()[usize::from(is_first)..])
    }
}
