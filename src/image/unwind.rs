//! The extents of functions as the unwind tables give them, which stripping leaves in place.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameOffset, EndianSlice, FrameDescriptionEntry,
    LittleEndian, Pointer, UnwindSection,
};
use rustc_hash::FxHashMap;

use super::sections::Sections;
use super::{HandlerTable, Image};
use crate::base::order::Order;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Version 1, then the encodings that every linker uses: a relative 32-bit pointer to the frames,
/// a 32-bit count, and rows of two 32-bit offsets from the header.
const USUAL_INDEX: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

#[derive(Default)]
pub(super) struct Unwind {
    /// The address of `.eh_frame`.
    frames: Option<u64>,
    /// The address of `.eh_frame_hdr`.
    index: Option<u64>,
    /// Sorted by start.
    extents: OnceLock<Vec<Range<u64>>>,
    /// Where there is no index: the frames by their starts, each with its place.
    scanned: OnceLock<Vec<(Range<u64>, EhFrameOffset)>>,
    /// In Mach-O, by the starts of their functions: the tables of handlers.
    listed: FxHashMap<u64, u64>,
}

impl Unwind {
    pub fn from_eh_frame(frames: Option<u64>, index: Option<u64>) -> Unwind {
        Unwind { frames, index, ..Unwind::default() }
    }

    /// From sorted starts alone: each function runs to the next, or to the end of its section.
    pub fn from_starts(starts: &[u64], sections: &Sections<'_>) -> Unwind {
        let extents = starts.iter().enumerate().filter_map(|(index, &start)| {
            let limit = sections.code_at(start)?.range.end;
            Some(start..starts.get(index + 1).map_or(limit, |next| limit.min(*next)))
        });
        Unwind { extents: OnceLock::from(extents.collect::<Vec<_>>()), ..Unwind::default() }
    }

    pub fn list_handlers(&mut self, tables: Vec<(u64, u64)>) {
        self.listed.extend(tables);
    }

    pub fn is_absent(&self) -> bool {
        self.frames.is_none() && self.index.is_none()
    }

    /// Whether an extent may start where `is_wanted` says. It reads no frame.
    pub fn may_start(&self, sections: &Sections<'_>, is_wanted: &dyn Fn(u64) -> bool) -> bool {
        let table = self.search_table(sections);
        table.is_none_or(|table| table.rows.iter().any(|row| is_wanted(table.address(row[0]))))
    }

    pub fn extents(&self, sections: &Sections<'_>) -> &[Range<u64>] {
        self.extents.get_or_init(|| {
            let mut extents: Vec<Range<u64>> = match self.search_table(sections) {
                Some(table) => table.rows.iter().filter_map(|row| table.extent(row)).collect(),
                None => self.scanned(sections).iter().map(|(extent, _)| extent.clone()).collect(),
            };
            extents.retain(|extent| !extent.is_empty());
            extents.order_by_number(|extent| extent.start);
            extents
        })
    }

    pub fn containing(&self, address: u64, sections: &Sections<'_>) -> Option<Range<u64>> {
        let extent =
            match self.extents.get().is_none().then(|| self.search_table(sections)).flatten() {
                Some(table) => table.extent(table.row_before(address)?)?,
                None => {
                    let extents = self.extents(sections);
                    extents[extents.partition_point(|e| e.start <= address).checked_sub(1)?].clone()
                }
            };
        extent.contains(&address).then_some(extent)
    }

    fn scanned(&self, sections: &Sections<'_>) -> &[(Range<u64>, EhFrameOffset)] {
        self.scanned.get_or_init(|| {
            let frames = self.frames.and_then(|at| Frames::at(at, sections));
            let mut frames = frames.map_or(Vec::new(), Frames::scan);
            frames.retain(|(extent, _)| !extent.is_empty());
            frames.order_by_number(|(extent, _)| extent.start);
            frames
        })
    }

    /// The start of the frame that holds `address`, and its table of handlers if it has one.
    fn handlers(&self, address: u64, sections: &Sections<'_>) -> Option<(u64, Option<Pointer>)> {
        let of = |frame: FrameDescriptionEntry<Bytes<'_>>| {
            frame.contains(address).then(|| (frame.initial_address(), frame.lsda()))
        };
        if let Some(table) = self.search_table(sections) {
            return of(table.frame(table.row_before(address)?)?);
        }
        let frames = self.scanned(sections);
        let &(_, place) = frames[..frames.partition_point(|it| it.0.start <= address)].last()?;
        of(Frames::at(self.frames?, sections)?.frame(place)?)
    }

    fn search_table<'a>(&self, sections: &'a Sections<'_>) -> Option<SearchTable<'a>> {
        let base = self.index?;
        let (words, _) = sections.bytes_from(base)?.as_chunks::<4>();
        let [USUAL_INDEX, frames, count, rows @ ..] = words else { return None };
        let rows = rows.as_chunks::<2>().0.get(..u32::from_le_bytes(*count) as usize)?;
        let frames = (base + 4).wrapping_add_signed(i32::from_le_bytes(*frames).into());
        Some(SearchTable { base, rows, frames: Frames::at(frames, sections)? })
    }
}

/// The rows of `.eh_frame_hdr`: a function's start and its frame's address, sorted.
struct SearchTable<'a> {
    base: u64,
    rows: &'a [[[u8; 4]; 2]],
    frames: Frames<'a>,
}

impl SearchTable<'_> {
    fn address(&self, offset: [u8; 4]) -> u64 {
        self.base.wrapping_add_signed(i32::from_le_bytes(offset).into())
    }

    fn row_before(&self, address: u64) -> Option<&[[u8; 4]; 2]> {
        self.rows[..self.rows.partition_point(|row| self.address(row[0]) <= address)].last()
    }

    fn frame(&self, row: &[[u8; 4]; 2]) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let offset = self.address(row[1]).checked_sub(self.frames.address)?;
        self.frames.frame(EhFrameOffset(offset as usize))
    }

    fn extent(&self, row: &[[u8; 4]; 2]) -> Option<Range<u64>> {
        self.frame(row).map(|frame| frame.initial_address()..frame.end_address())
    }
}

struct Frames<'a> {
    address: u64,
    section: EhFrame<Bytes<'a>>,
    bases: BaseAddresses,
}

impl<'a> Frames<'a> {
    fn at(address: u64, sections: &'a Sections<'_>) -> Option<Frames<'a>> {
        let section = EhFrame::new(sections.bytes_from(address)?, LittleEndian);
        Some(Frames { address, section, bases: BaseAddresses::default().set_eh_frame(address) })
    }

    fn frame(&self, place: EhFrameOffset) -> Option<FrameDescriptionEntry<Bytes<'a>>> {
        self.section.fde_from_offset(&self.bases, place, EhFrame::cie_from_offset).ok()
    }

    /// Every extent up to the first damage, with the place of its frame.
    fn scan(self) -> Vec<(Range<u64>, EhFrameOffset)> {
        let mut extents = Vec::new();
        let mut entries = self.section.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(frame) = partial.parse(EhFrame::cie_from_offset)
            {
                let place = EhFrameOffset(frame.offset());
                extents.push((frame.initial_address()..frame.end_address(), place));
            }
        }
        extents
    }
}

impl Image<'_> {
    /// That of the function that holds `address`. `None` if it cannot be read.
    pub fn handler_table(&self, address: u64) -> Option<HandlerTable> {
        if !self.unwind.listed.is_empty()
            && let Some(function) = self.declared_range(address)
            && let Some(&table) = self.unwind.listed.get(&function.start)
        {
            return HandlerTable::read(self, table, function.start);
        }
        match self.unwind.handlers(address, &self.sections) {
            Some((start, Some(Pointer::Direct(table)))) => HandlerTable::read(self, table, start),
            // Nothing unwinds through code that a linked file's index leaves out.
            None if self.unwind.search_table(&self.sections).is_some() => {
                Some(HandlerTable::default())
            }
            _ => (!self.may_catch(address)).then(HandlerTable::default),
        }
    }

    /// Whether the function that holds `address` has a table of handlers in a form that is not read,
    /// as when they lie in another section.
    pub fn has_unread_handlers(&self, address: u64) -> bool {
        matches!(self.unwind.handlers(address, &self.sections), Some((_, Some(_))))
            && self.handler_table(address).is_none()
    }

    /// Whether an exception may land in the function that holds `address`.
    pub fn may_catch(&self, address: u64) -> bool {
        let has_tables = || self.sections.iter().any(|it| it.name.contains("gcc_except_tab"));
        self.unwind.handlers(address, &self.sections).map_or_else(has_tables, |it| it.1.is_some())
    }
}
