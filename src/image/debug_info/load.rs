//! Gets DWARF sections ready to read: decompressed, and in an ELF object relocated.

use std::borrow::Cow;
use std::ops::Range;

use gimli::{DwarfSections, SectionId};
use object::{
    CompressionFormat, Object as _, ObjectSection as _, ObjectSymbol as _, RelocationKind,
    RelocationTarget,
};
use rustc_hash::FxHashMap;

use crate::image::{FileKind, Format, Image};

/// About the most that deflate can achieve. A header that claims more is not believed.
const MAX_EXPANSION: u64 = 1032;
const MAX_SECTION_BYTES: u64 = 4 << 30;

pub(super) enum Stored {
    InFile(Range<usize>),
    Owned(Vec<u8>),
}

impl Stored {
    pub fn bytes<'a>(&'a self, file: &'a [u8]) -> &'a [u8] {
        match self {
            Stored::InFile(range) => file.get(range.clone()).unwrap_or_default(),
            Stored::Owned(bytes) => bytes,
        }
    }
}

pub(super) fn sections(
    file: &object::File<'_>,
    image: &Image<'_>,
) -> Option<DwarfSections<Stored>> {
    let needs_relocation = (image.format, image.kind) == (Format::Elf, FileKind::Object);
    let starts = image.sections.iter().filter_map(|s| Some((s.index?, s.range.start))).collect();
    let load = |id: SectionId| {
        let is_used = !matches!(
            id,
            SectionId::DebugLoc
                | SectionId::DebugLocLists
                | SectionId::DebugMacinfo
                | SectionId::DebugMacro
                | SectionId::DebugTypes
        );
        match main_section(file, id).filter(|_| is_used) {
            Some(section) => stored(file, &section, needs_relocation.then_some(&starts)).ok_or(()),
            None => Ok(Stored::InFile(0..0)),
        }
    };
    DwarfSections::load(load).ok()
}

/// An object with type units has a `.debug_info` for each, in a group, beside the one for its code.
fn main_section<'data, 'file>(
    file: &'file object::File<'data>,
    id: SectionId,
) -> Option<object::Section<'data, 'file>> {
    let is_grouped = |section: &object::Section<'_, '_>| matches!(section.flags(), object::SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(object::elf::SHF_GROUP));
    let first = file.section_by_name(id.name())?;
    if is_grouped(&first) {
        file.sections().find(|s| s.name() == Ok(id.name()) && !is_grouped(s))
    } else {
        Some(first)
    }
}

/// `starts` has the address of each loaded section, by its number, if relocation is needed.
fn stored(
    file: &object::File<'_>,
    section: &object::Section<'_, '_>,
    starts: Option<&FxHashMap<usize, u64>>,
) -> Option<Stored> {
    let place = section.compressed_file_range().ok()?;
    if place.format == CompressionFormat::None && starts.is_none() {
        let start = place.offset as usize;
        return Some(Stored::InFile(start..start.checked_add(place.compressed_size as usize)?));
    }
    if place.uncompressed_size
        > place.compressed_size.saturating_mul(MAX_EXPANSION).min(MAX_SECTION_BYTES)
    {
        return None;
    }
    let mut bytes = section.uncompressed_data().map(Cow::into_owned).ok()?;
    if let Some(starts) = starts {
        for (offset, relocation) in section.relocations() {
            // The others are thread-local offsets in the places of variables, which are not read.
            if relocation.kind() == RelocationKind::Absolute {
                let value = target_address(file, relocation.target(), starts)?
                    .wrapping_add_signed(relocation.addend());
                let size = usize::from(relocation.size() / 8);
                bytes
                    .get_mut(offset as usize..)?
                    .get_mut(..size)?
                    .copy_from_slice(value.to_le_bytes().get(..size)?);
            }
        }
    }
    Some(Stored::Owned(bytes))
}

fn target_address(
    file: &object::File<'_>,
    target: RelocationTarget,
    starts: &FxHashMap<usize, u64>,
) -> Option<u64> {
    let RelocationTarget::Symbol(index) = target else { return Some(0) };
    let symbol = file.symbol_by_index(index).ok()?;
    let start = symbol.section_index().and_then(|section| starts.get(&section.0));
    Some(symbol.address().wrapping_add(start.copied().unwrap_or(0)))
}
