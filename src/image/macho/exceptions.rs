//! Which function each table of exception handlers is for, by the compact unwind information.

use object::LittleEndian as LE;
use object::macho::RelocationInfo;
use object::read::macho::Section as _;
use rustc_hash::FxHashMap;

use super::File;
use crate::image::sections::Sections;

/// An object's record: a function's address, its size and encoding, its personality, and its table.
const RECORD: u32 = 32;
const TABLE_FIELD: u32 = 24;

/// In an object. `place` gives the address that a relocation makes of the word that is stored.
pub(super) fn in_object(
    file: &File<'_>,
    place: &dyn Fn(RelocationInfo, u64) -> Option<u64>,
) -> Option<Vec<(u64, u64)>> {
    let (_, header) = file.sections.iter().find(|it| it.1.name() == b"__compact_unwind")?;
    let bytes = header.data(LE, file.data, header.offset(LE).into()).ok()?;
    let entries = header.relocations(LE, file.data).ok()?.iter().map(|entry| entry.info(LE));
    let pointers = FxHashMap::from_iter(entries.filter_map(|entry| {
        let stored = bytes.get(entry.r_address as usize..)?.first_chunk()?;
        Some((entry.r_address, place(entry, u64::from_le_bytes(*stored))?))
    }));
    let tables = pointers.iter().filter(|it| it.0 % RECORD == TABLE_FIELD);
    Some(
        tables
            .filter_map(|(at, &table)| Some((*pointers.get(&(at - TABLE_FIELD))?, table)))
            .collect(),
    )
}

/// In a linked file, whose header is at `base`. Each row of the first-level index says where its
/// own pairs start, and the last row is only an end.
pub(super) fn in_linked(sections: &Sections<'_>, base: u64) -> Option<Vec<(u64, u64)>> {
    let bytes = &sections.iter().find(|it| it.name == "__unwind_info")?.bytes;
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    word(0).filter(|&version| version == 1)?;
    let (index, rows) = (word(20)?, word(24)?);
    let pairs = bytes.get(word(index + 8)?..word(index + 12 * rows.checked_sub(1)? + 8)?)?;
    let address = |offset: [u8; 4]| base.wrapping_add(u32::from_le_bytes(offset).into());
    let pairs = pairs.as_chunks().0.as_chunks().0.iter();
    Some(pairs.map(|&[function, table]| (address(function), address(table))).collect())
}
