//! Source lines and inlined frames, from DWARF. Damaged debug information gives no answer, never
//! an error.

mod conventions;
mod detached;
mod inlined;
mod load;
mod naming;

use std::cell::OnceCell;

use addr2line::Context;
use gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian, Section as _};
use object::{Object as _, ObjectSection as _};

pub(crate) use inlined::InlinedCopy;

use super::input::Bytes;
use super::symbols::text;
use super::{FileKind, Format, Image};
use crate::base::order::Order;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// How many bytes of units count as the first.
const FIRST_UNITS: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    /// Its symbol, still mangled; or its plain name where the compiler recorded no symbol.
    pub function: Option<String>,
    /// The place in this function: for all but the innermost frame, that of the inlined call.
    pub location: Option<Location>,
    pub column: Option<u32>,
}

/// The debug sections of one image, decompressed and relocated. It is `Sync`.
pub(crate) struct DebugInfo<'a> {
    image: &'a Image<'a>,
    detached: Option<Bytes>,
    sections: DwarfSections<load::Stored>,
}

/// Answers questions about addresses. It caches what it parses, so make one for each thread.
pub(crate) struct SourceMap<'a> {
    info: &'a DebugInfo<'a>,
    /// A small program's own units come before its libraries', which cost far more to index.
    first: Context<Reader<'a>>,
    /// `None` if the first units are all.
    all: Option<OnceCell<Option<Context<Reader<'a>>>>>,
}

impl Image<'_> {
    /// Its debug information, from the file itself or from the detached file that it names.
    pub fn debug_info(&self) -> Option<DebugInfo<'_>> {
        let file = object::File::parse(self.origin.data).ok()?;
        if file.section_by_name(".debug_info").is_some() {
            return Some(DebugInfo {
                image: self,
                detached: None,
                sections: load::sections(&file, self)?,
            });
        }
        let detached = detached::find(&file, self.path())?;
        let sections = load::sections(&object::File::parse(&*detached).ok()?, self)?;
        Some(DebugInfo { image: self, detached: Some(detached), sections })
    }

    /// The tools that made it, as `.comment` or else the debug information names them.
    pub fn producer(&self) -> Option<String> {
        let file = object::File::parse(self.origin.data).ok()?;
        let comment =
            file.section_by_name(".comment").and_then(|s| s.data().ok()).unwrap_or_default();
        let mut tools: Vec<_> =
            comment.split(|byte| *byte == 0).filter(|s| !s.is_empty()).map(text).collect();
        tools.order();
        tools.dedup();
        // A detached or linked file's sections may be large, and compressed.
        let from_dwarf =
            || (self.kind == FileKind::Object).then(|| self.debug_info()?.producer())?;
        if tools.is_empty() { from_dwarf() } else { Some(tools.join("; ")) }
    }

    /// An ELF object's DWARF is relocated to match the image. A Mach-O object's is right as it is,
    /// for the addresses that the file gives its sections.
    fn has_own_dwarf_addresses(&self) -> bool {
        (self.format, self.kind) == (Format::MachO, FileKind::Object)
    }

    fn dwarf_address(&self, address: u64) -> u64 {
        if self.has_own_dwarf_addresses() { self.display_address(address) } else { address }
    }

    /// The image's address for the code that DWARF puts at `address`. Discarded code has none.
    fn code_from_dwarf(&self, address: u64) -> Option<u64> {
        if self.has_own_dwarf_addresses() {
            self.code_displayed_at(address).next()
        } else {
            self.sections.code_at(address).map(|_| address)
        }
    }
}

impl DebugInfo<'_> {
    fn dwarf(&self) -> Dwarf<Reader<'_>> {
        let file = self.detached.as_deref().unwrap_or(self.image.origin.data);
        self.sections.borrow(|section| EndianSlice::new(section.bytes(file), LittleEndian))
    }

    pub fn source_map(&self) -> Option<SourceMap<'_>> {
        let mut dwarf = self.dwarf();
        let (whole, mut units, mut end) = (*dwarf.debug_info.reader(), dwarf.units(), 0);
        while let Some(size) = units.next().ok()?.map(|unit| unit.length_including_self())
            && end + size <= FIRST_UNITS
        {
            end += size;
        }
        dwarf.debug_info = whole.range_to(..end).into();
        let (first, all) = (Context::from_dwarf(dwarf).ok()?, end < whole.len());
        Some(SourceMap { info: self, first, all: all.then(OnceCell::new) })
    }

    fn producer(&self) -> Option<String> {
        let dwarf = self.dwarf();
        let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
        let value = unit.entries().next_dfs().ok()??.attr_value(gimli::DW_AT_producer)?;
        Some(dwarf.attr_string(&unit, value).ok()?.to_string_lossy().into_owned())
    }
}

impl<'a> SourceMap<'a> {
    /// Asks the first units about `address`, and all of them if those have no answer.
    fn ask<T>(
        &self,
        address: u64,
        question: fn(&Context<Reader<'a>>, u64) -> Option<T>,
    ) -> Option<T> {
        let address = self.info.image.dwarf_address(address);
        question(&self.first, address).or_else(|| {
            let index = || Context::from_dwarf(self.info.dwarf()).ok();
            question(self.all.as_ref()?.get_or_init(index).as_ref()?, address)
        })
    }

    /// The source line of the instruction at `address`.
    pub fn location(&self, address: u64) -> Option<Location> {
        self.ask(address, |context, at| Some(location(context.find_location(at).ok()??)))?
    }

    /// The same in the user's own source, where the instruction is from a standard library's.
    pub fn own_location(&self, address: u64) -> Option<Location> {
        const LIBRARIES: [&str; 5] =
            ["/rustc/", "/rustlib/", "/usr/include/", "/include/c++/", "/usr/lib/"];
        let mut locations =
            Vec::from_iter(self.frames(address).into_iter().filter_map(|it| it.location));
        let own =
            locations.iter().position(|it| !LIBRARIES.iter().any(|part| it.file.contains(part)));
        locations.truncate(own.map_or(usize::MAX, |own| own + 1));
        locations.pop()
    }

    /// The functions that the instruction at `address` is in, innermost first. All but the last
    /// were inlined.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        self.ask(address, frames).unwrap_or_else(|| {
            let bare = |at| Frame { function: None, location: Some(at), column: None };
            Vec::from_iter(self.location(address).map(bare))
        })
    }
}

fn frames(context: &Context<Reader<'_>>, address: u64) -> Option<Vec<Frame>> {
    let (mut found, mut frames) = (context.find_frames(address).skip_all_loads().ok()?, Vec::new());
    while let Ok(Some(frame)) = found.next() {
        let function = frame.function.and_then(|f| Some(f.raw_name().ok()?.into_owned()));
        let column = frame.location.as_ref().and_then(|at| at.column);
        frames.push(Frame { function, location: frame.location.and_then(location), column });
    }
    (!frames.is_empty()).then_some(frames)
}

fn location(found: addr2line::Location<'_>) -> Option<Location> {
    Some(Location { file: found.file?.to_owned(), line: found.line.filter(|line| *line != 0)? })
}
