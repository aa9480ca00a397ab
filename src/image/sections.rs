//! The address ranges of an image: what each holds, and whether the program may change it.

use crate::base::order::Order;
use std::borrow::Cow;
use std::ops::Range;

use super::Image;
use super::error::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Code,
    /// Code that the linker wrote to reach imports.
    Stubs,
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    /// Read-only data, and tables of import slots.
    Constant,
    /// Read-only once the program has started (RELRO). Only its pointers can be trusted: the C
    /// library keeps variables here that it sets during start-up, such as the vDSO's entry points.
    AfterStartUp,
    Writable,
}

pub(super) struct Section<'data> {
    pub name: Cow<'data, str>,
    /// Its number in the file.
    pub index: Option<usize>,
    pub range: Range<u64>,
    /// The address that objdump gives its first byte.
    pub display_start: u64,
    /// With an object's relocations applied. Empty for zero-filled memory.
    pub bytes: Cow<'data, [u8]>,
    pub file_offset: u64,
    pub content: Content,
    pub access: Access,
}

impl Section<'_> {
    /// The bytes from `address`, which it holds, to its end.
    #[inline]
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        self.bytes.get((address - self.range.start) as usize..).filter(|bytes| !bytes.is_empty())
    }
}

/// Sorted, disjoint and none of them empty.
#[derive(Default)]
pub(super) struct Sections<'data>(Vec<Section<'data>>);

impl<'data> Sections<'data> {
    pub fn new(mut sections: Vec<Section<'data>>) -> Result<Sections<'data>, Problem> {
        sections.retain(|section| !section.range.is_empty());
        sections.order_by_key(|section| section.range.start);
        match sections.windows(2).find(|pair| pair[0].range.end > pair[1].range.start) {
            Some([a, b]) => Err(Problem::Corrupt(format!("{} and {} overlap", a.name, b.name))),
            _ => Ok(Sections(sections)),
        }
    }

    #[inline]
    pub fn at(&self, address: u64) -> Option<&Section<'data>> {
        let index = self.0.partition_point(|section| section.range.end <= address);
        self.0.get(index).filter(|section| section.range.start <= address)
    }

    /// The section at `address`, if functions can be in it.
    pub fn code_at(&self, address: u64) -> Option<&Section<'data>> {
        self.at(address).filter(|section| section.content == Content::Code)
    }

    #[inline]
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        self.at(address)?.bytes_from(address)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Section<'data>> {
        self.0.iter()
    }
}

/// Addresses above this are made up, except in a kernel, which is far above them all.
pub(super) const MADE_UP_ADDRESSES: u64 = 1 << 60;

/// The range of `size` bytes at `start`, as a file's header gives them.
pub(super) fn address_range(start: u64, size: u64) -> Result<Range<u64>, Problem> {
    let end = start.checked_add(size).filter(|end| *end < u64::MAX - 0xffff);
    match end {
        Some(end) if end <= MADE_UP_ADDRESSES || start >= 1 << 63 => Ok(start..end),
        _ => Err(Problem::corrupt("a section or segment lies outside the address space")),
    }
}

/// Sorts ranges, and joins those that touch.
pub(crate) fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.order_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

impl Image<'_> {
    /// The address that objdump prints for `address`.
    pub fn display_address(&self, address: u64) -> u64 {
        // The end of an object's last function is just past its section.
        let section = self.sections.at(address).or(self.sections.at(address.wrapping_sub(1)));
        section.map_or(address, |s| s.display_start.wrapping_add(address - s.range.start))
    }

    /// The addresses of code that objdump prints as `shown`.
    pub(super) fn code_displayed_at(&self, shown: u64) -> impl Iterator<Item = u64> {
        let code = self.sections.iter().filter(|section| section.content == Content::Code);
        code.filter_map(move |section| {
            let address =
                section.range.start.checked_add(shown.checked_sub(section.display_start)?)?;
            section.range.contains(&address).then_some(address)
        })
    }

    /// The name and addresses of the section that holds `address`.
    pub fn section_at(&self, address: u64) -> Option<(&str, Range<u64>)> {
        self.sections.at(address).map(|section| (&*section.name, section.range.clone()))
    }

    /// Whether `address` is in a table of linker stubs, such as `.plt` or `__stubs`.
    pub fn is_stub(&self, address: u64) -> bool {
        self.sections.at(address).is_some_and(|section| section.content == Content::Stubs)
    }

    /// Whether nameless code at `address` may be a linker's, though no table of stubs holds it.
    pub fn may_be_stray_stub(&self, address: u64) -> bool {
        let may_hold_stubs = |section: &Section<'_>| {
            section.name.ends_with("__objc_stubs")
                || (section.index.is_none() && section.content == Content::Code)
        };
        self.sections.at(address).is_some_and(may_hold_stubs) && self.symbols.at(address).is_empty()
    }

    /// The bytes of `range` as the file has them, before any relocation.
    pub fn unrelocated_bytes(&self, range: Range<u64>) -> Option<&[u8]> {
        let size = range.end.checked_sub(range.start)? as usize;
        self.sections.bytes_from(range.start)?.get(..size)?;
        self.origin.data.get(self.offset_in_image(range.start)? as usize..)?.get(..size)
    }

    fn offset_in_image(&self, address: u64) -> Option<u64> {
        let section = self.sections.at(address)?;
        section.bytes_from(address)?;
        let offset = section.file_offset.checked_add(address - section.range.start)?;
        (offset < self.origin.data.len() as u64).then_some(offset)
    }

    /// The runs of bytes that the file marks as data among code, and that overlap `range`.
    pub fn data_in_code(&self, range: Range<u64>) -> &[Range<u64>] {
        let later =
            &self.data_in_code[self.data_in_code.partition_point(|r| r.end <= range.start)..];
        &later[..later.partition_point(|run| run.start < range.end)]
    }

    /// Whether an aarch64 file shows that the data which came from one object starts there.
    pub fn starts_data_of_object(&self, address: u64) -> bool {
        self.data_marks.binary_search(&address).is_ok()
    }

    /// The address and bytes of each section of code.
    pub fn code_sections(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let code = self.sections.iter().filter(|section| section.content != Content::Data);
        code.map(|section| (section.range.start, &*section.bytes))
    }

    /// The name, address and bytes of each section of data.
    pub fn data_sections(&self) -> impl Iterator<Item = (&str, u64, &[u8])> {
        let data = self.sections.iter().filter(|section| section.content == Content::Data);
        data.map(|section| (&*section.name, section.range.start, &*section.bytes))
    }
}
