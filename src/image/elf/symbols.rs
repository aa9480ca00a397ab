//! Sorts ELF symbols into names, imports and the marks that tell data from code.

use std::borrow::Cow;
use std::ops::Range;

use object::elf::{self, Sym64};
use object::read::elf::{SectionHeader as _, Sym as _};
use object::{LittleEndian as LE, SectionIndex};

use super::File;
use crate::base::order::Order;
use crate::image::Image;
use crate::image::error::Problem;
use crate::image::sections::{Sections, merged};
use crate::image::symbols::{Name, Scope, Symbol, SymbolKind, Symbols, string_at, without_version};

pub(super) type Entry = Sym64<LE>;

#[derive(Clone, Copy, Default)]
pub(super) struct Table<'data> {
    pub entries: &'data [Entry],
    pub strings: &'data [u8],
}

impl<'data> Table<'data> {
    /// The table in the section of this type. It is empty if there is no such section.
    pub fn in_section(file: &File<'data>, kind: elf::SectionType) -> Result<Table<'data>, Problem> {
        let Some(section) = file.sections.iter().find(|section| section.sh_type(LE) == kind) else {
            return Ok(Table::default());
        };
        let strings = file.sections.section(SectionIndex(section.sh_link(LE) as usize))?;
        Ok(Table {
            entries: section.data_as_array(LE, file.data)?,
            strings: file.bytes_of(strings)?,
        })
    }

    pub fn name(&self, entry: &Entry) -> &'data [u8] {
        without_version(string_at(self.strings, entry.st_name(LE) as usize))
    }

    /// Whether people would call an address by this symbol.
    #[inline]
    pub fn is_name(&self, entry: &Entry) -> bool {
        let is_private = || {
            let name = self.name(entry);
            name.starts_with(b".L") || mapping_mark(name).is_some() || is_linker_note(name)
        };
        !matches!(entry.st_type(), elf::STT_SECTION | elf::STT_FILE)
            && entry.st_name(LE) != 0
            && !(entry.st_bind() == elf::STB_LOCAL && is_private())
    }
}

/// mold labels each stub and slot, and compilers' plug-ins label ranges of code.
fn is_linker_note(name: &[u8]) -> bool {
    let endings: [&[u8]; 3] = [b"$plt", b"$pltgot", b"$got"];
    endings.iter().any(|ending| name.ends_with(ending)) || name.starts_with(b".annobin")
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Data,
    Code,
}

/// aarch64's `$d` and `$x`, each perhaps with a dot and more after it.
fn mapping_mark(name: &[u8]) -> Option<Mark> {
    match name {
        [b'$', b'd'] | [b'$', b'd', b'.', ..] => Some(Mark::Data),
        [b'$', b'x'] | [b'$', b'x', b'.', ..] => Some(Mark::Code),
        _ => None,
    }
}

pub(super) fn is_undefined(entry: &Entry) -> bool {
    entry.st_shndx(LE) == elf::SHN_UNDEF
}

pub(super) fn is_weak(entry: &Entry) -> bool {
    entry.st_bind() == elf::STB_WEAK
}

/// The scope of a symbol that is not in the dynamic table.
pub(super) fn static_scope(entry: &Entry) -> Scope {
    if entry.st_bind() == elf::STB_LOCAL { Scope::Local } else { Scope::Global }
}

/// Gathers the defined symbols of up to two tables.
pub(super) struct Gatherer<'data> {
    pub tables: [Table<'data>; 2],
    pub symbols: Vec<Symbol>,
    marks: Vec<(u64, Mark)>,
}

impl<'data> Gatherer<'data> {
    pub fn new(tables: [Table<'data>; 2]) -> Gatherer<'data> {
        let symbols = Vec::with_capacity(tables.iter().map(|table| table.entries.len()).sum());
        Gatherer { tables, symbols, marks: Vec::new() }
    }

    /// Adds an entry of the given table, and returns its name if it is one.
    #[inline]
    pub fn add(&mut self, table: u8, entry: &Entry, address: u64, scope: Scope) -> Option<Name> {
        let source = &self.tables[usize::from(table)];
        if !source.is_name(entry) {
            self.marks.extend(mapping_mark(source.name(entry)).map(|mark| (address, mark)));
            return None;
        }
        let kind = match entry.st_type() {
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_GNU_IFUNC => SymbolKind::Resolver,
            elf::STT_NOTYPE => SymbolKind::Label,
            _ => SymbolKind::Data,
        };
        let name = Name { table, offset: entry.st_name(LE) };
        let size = u32::try_from(entry.st_size(LE)).unwrap_or(u32::MAX);
        self.symbols.push(Symbol { address, size, name, kind, scope });
        Some(name)
    }

    /// Gives the symbols to `image`, which has its sections already.
    pub fn finish(mut self, image: &mut Image<'data>) {
        image.data_in_code = self.data_in_code(&image.sections);
        image.data_marks =
            self.marks.iter().filter(|it| it.1 == Mark::Data).map(|it| it.0).collect();
        let strings = self.tables.iter().map(|table| Cow::Borrowed(table.strings)).collect();
        image.symbols = Symbols::new(strings, self.symbols);
    }

    fn data_in_code(&mut self, sections: &Sections<'_>) -> Vec<Range<u64>> {
        self.marks.order();
        let marks = self.marks.iter().enumerate().filter(|(_, (_, mark))| *mark == Mark::Data);
        let marked = marks.map(|(index, &(start, _))| {
            start..self.marks.get(index + 1).map_or(u64::MAX, |(next, _)| *next)
        });
        let objects = self.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Data);
        let objects = objects.map(|s| s.address..s.address.saturating_add(s.size.into()));
        let runs = marked
            .chain(objects)
            .filter_map(|run| Some(run.start..run.end.min(sections.code_at(run.start)?.range.end)));
        merged(runs.collect())
    }
}
