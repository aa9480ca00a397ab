//! Reads a linked ELF file as the dynamic loader does: through its segments and `PT_DYNAMIC`.

use std::ops::Range;

use object::elf::{self, Dyn64, DynamicTag, Rela64};
use object::read::elf::{FileHeader as _, GnuHashTable, HashTable, ProgramHeader as _};
use object::{LittleEndian as LE, Pod, pod};

use super::symbols::{Entry, Table};
use super::{File, Header, Segment};
use crate::base::order::Order;
use crate::image::Libraries;
use crate::image::entries::{Declared, EntryKind};
use crate::image::error::{Problem, file_part};
use crate::image::sections::address_range;
use crate::image::symbols::{string_at, text};
use crate::image::thread_locals::Block;

/// A `PT_LOAD` segment.
pub(super) struct Mapping<'data> {
    pub range: Range<u64>,
    pub bytes: &'data [u8],
    pub file_offset: u64,
    pub is_writable: bool,
    pub is_executable: bool,
}

pub(super) struct Dynamic<'data> {
    segments: &'data [Segment],
    /// Sorted by address.
    pub mappings: Vec<Mapping<'data>>,
    entries: &'data [Dyn64<LE>],
}

/// As many whole items as `bytes` holds.
pub(super) fn items<T: Pod>(bytes: &[u8]) -> &[T] {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(items, _)| items)
}

impl<'data> Dynamic<'data> {
    pub fn parse(file: &File<'data>) -> Result<Dynamic<'data>, Problem> {
        let segments = file.header.program_headers(LE, file.data)?;
        let bytes_of =
            |s: &Segment| file_part(file.data, s.p_offset(LE), s.p_filesz(LE), "segments");
        let mut dynamic = Dynamic { segments, mappings: Vec::new(), entries: &[] };
        for segment in segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD) {
            let bytes = bytes_of(segment)?;
            dynamic.mappings.push(Mapping {
                range: address_range(segment.p_vaddr(LE), segment.p_memsz(LE))?,
                bytes: &bytes[..bytes.len().min(segment.p_memsz(LE) as usize)],
                file_offset: segment.p_offset(LE),
                is_writable: segment.p_flags(LE).contains(elf::PF_W),
                is_executable: segment.p_flags(LE).contains(elf::PF_X),
            });
        }
        dynamic.mappings.retain(|mapping| !mapping.range.is_empty());
        dynamic.mappings.order_by_key(|mapping| mapping.range.start);
        if let Some(segment) = segments.iter().find(|segment| segment.p_type(LE) == elf::PT_DYNAMIC)
        {
            let entries: &[Dyn64<LE>] = items(bytes_of(segment)?);
            let mut before_end = entries.split(|entry| entry.d_tag.get(LE) == elf::DT_NULL);
            dynamic.entries = before_end.next().unwrap_or_default();
        }
        Ok(dynamic)
    }

    /// The addresses of the first segment of this type.
    pub fn segment(&self, kind: elf::ProgramType) -> Option<Range<u64>> {
        let segment = self.segments.iter().find(|segment| segment.p_type(LE) == kind)?;
        address_range(segment.p_vaddr(LE), segment.p_memsz(LE)).ok()
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping<'data>> {
        let after = self.mappings.partition_point(|mapping| mapping.range.start <= address);
        self.mappings[..after].last().filter(|mapping| mapping.range.contains(&address))
    }

    pub fn is_present(&self) -> bool {
        !self.entries.is_empty()
    }

    fn values(&self, tag: DynamicTag) -> impl Iterator<Item = u64> {
        self.entries.iter().filter(move |entry| entry.d_tag.get(LE) == tag).map(|e| e.d_val.get(LE))
    }

    pub fn value(&self, tag: DynamicTag) -> Option<u64> {
        self.values(tag).last()
    }

    pub fn has_flag(&self, tag: DynamicTag, flag: u64) -> bool {
        self.value(tag).is_some_and(|flags| flags & flag != 0)
    }

    /// The bytes from the address in `tag` to the end of their segment.
    fn bytes_from(&self, tag: DynamicTag) -> Option<&'data [u8]> {
        let address = self.value(tag)?;
        let mapping = self.mapping_at(address)?;
        mapping.bytes.get((address - mapping.range.start) as usize..)
    }

    fn table(&self, start: DynamicTag, size: DynamicTag) -> Result<&'data [u8], Problem> {
        match self.value(size) {
            None | Some(0) => Ok(&[]),
            Some(size) => self
                .bytes_from(start)
                .and_then(|bytes| bytes.get(..size as usize))
                .ok_or_else(|| Problem::corrupt("a dynamic table lies outside its segments")),
        }
    }

    /// The general relocations, and those of the PLT.
    pub fn relocations(&self) -> Result<[&'data [Rela64<LE>]; 2], Problem> {
        let has_addends = self.value(elf::DT_PLTREL) == Some(elf::DT_RELA.0 as u64);
        let plt = if has_addends { self.table(elf::DT_JMPREL, elf::DT_PLTRELSZ)? } else { &[] };
        Ok([items(self.table(elf::DT_RELA, elf::DT_RELASZ)?), items(plt)])
    }

    /// The words of `DT_RELR`.
    pub fn packed_relative(&self) -> Result<&'data [[u8; 8]], Problem> {
        let (start, size) = match self.value(elf::DT_RELR) {
            Some(_) => (elf::DT_RELR, elf::DT_RELRSZ),
            None => (elf::DT_ANDROID_RELR, elf::DT_ANDROID_RELRSZ),
        };
        Ok(self.table(start, size)?.as_chunks().0)
    }

    /// `start` is the header's entry point, which is zero if there is none.
    pub fn entries(&self, start: u64) -> Declared {
        use EntryKind::{Constructor, Destructor, Start};
        let function = |(kind, tag)| Some((kind, self.value(tag)?));
        let table = |(kind, start, size)| {
            let start = self.value(start)?;
            Some((kind, start..start.checked_add(self.value(size)?)?))
        };
        let functions = [(Constructor, elf::DT_INIT), (Destructor, elf::DT_FINI)];
        let tables = [
            (Constructor, elf::DT_PREINIT_ARRAY, elf::DT_PREINIT_ARRAYSZ),
            (Constructor, elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ),
            (Destructor, elf::DT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ),
        ];
        // Old linkers give a library the start of its code as an entry point.
        let is_run = self.value(elf::DT_SONAME).is_none() || self.segment(elf::PT_INTERP).is_some();
        let start = (start != 0 && is_run).then_some((Start, start));
        Declared {
            functions: functions.into_iter().filter_map(function).chain(start).collect(),
            tables: tables.into_iter().filter_map(table).collect(),
        }
    }

    pub fn thread_block(&self) -> Block {
        let segment = self.segments.iter().find(|segment| segment.p_type(LE) == elf::PT_TLS);
        segment.map_or(Block::default(), |s| Block {
            size: s.p_memsz(LE),
            align: s.p_align(LE),
            template: s.p_vaddr(LE),
            template_size: s.p_filesz(LE),
            file_offset: s.p_offset(LE),
        })
    }

    /// Whether some relocations are in a form that is not read.
    pub fn has_unread_relocations(&self) -> bool {
        const DT_CREL: DynamicTag = DynamicTag(0x4000_0026);
        let unread = [elf::DT_REL, elf::DT_ANDROID_REL, elf::DT_ANDROID_RELA, DT_CREL];
        unread.into_iter().any(|tag| self.value(tag).is_some())
            || self.value(elf::DT_PLTREL).is_some_and(|form| form != elf::DT_RELA.0 as u64)
    }

    /// The dynamic symbols of a file with no section headers. Their number is stored nowhere, but
    /// each is in a hash table or is used by a relocation.
    pub fn symbols(&self) -> Result<Table<'data>, Problem> {
        let gnu = self.bytes_from(elf::DT_GNU_HASH).and_then(|bytes| {
            GnuHashTable::<Header>::parse(LE, bytes).ok()?.symbol_table_length(LE)
        });
        let classic = self.bytes_from(elf::DT_HASH).and_then(|bytes| {
            Some(HashTable::<Header>::parse(LE, bytes).ok()?.symbol_table_length())
        });
        let relocations = self.relocations()?.into_iter().flatten();
        let used = relocations.map(|entry| entry.r_sym(LE, false).saturating_add(1)).max();
        let count = gnu.max(classic).max(used).unwrap_or(0) as usize;
        let entries: &[Entry] = items(self.bytes_from(elf::DT_SYMTAB).unwrap_or_default());
        let strings = self.table(elf::DT_STRTAB, elf::DT_STRSZ)?;
        Ok(Table { entries: &entries[..count.min(entries.len())], strings })
    }

    /// Whether the dynamic symbol of each index is hidden from programs linked today.
    pub fn old_versions(&self) -> impl Iterator<Item = bool> {
        let versions: &[elf::Versym<LE>] =
            items(self.bytes_from(elf::DT_VERSYM).unwrap_or_default());
        versions.iter().map(|version| version.0.get(LE).is_hidden()).chain(std::iter::repeat(false))
    }

    pub fn libraries(&self) -> Result<Libraries, Problem> {
        /// Far more than any program has, and few enough to copy whatever their length.
        const MAX_LIBRARIES: usize = 4096;
        let table = self.table(elf::DT_STRTAB, elf::DT_STRSZ)?;
        let string = |offset: u64| text(string_at(table, offset as usize)).into_owned();
        let paths = self.value(elf::DT_RUNPATH).or(self.value(elf::DT_RPATH)).map(string);
        Ok(Libraries {
            soname: self.value(elf::DT_SONAME).map(string),
            needed: self.values(elf::DT_NEEDED).take(MAX_LIBRARIES).map(string).collect(),
            search_paths: paths
                .iter()
                .flat_map(|paths| paths.split(':'))
                .map(str::to_owned)
                .collect(),
        })
    }
}
