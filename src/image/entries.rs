//! The places where the loader or another file can start an image's code.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::memory::Fixups;
use super::symbols::{Scope, SymbolKind};
use super::{FileKind, Format, Image};
use crate::base::order::Order;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum EntryKind {
    Main,
    Constructor,
    Destructor,
    Resolver,
    /// A function or data that other files can name.
    Export,
    /// The entry point in the file's header.
    Start,
}

/// What a linked ELF file's headers say.
#[derive(Default)]
pub(super) struct Declared {
    pub functions: Vec<(EntryKind, u64)>,
    /// Arrays of pointers to functions.
    pub tables: Vec<(EntryKind, Range<u64>)>,
}

fn table_kind(section: &str) -> Option<EntryKind> {
    let has = |parts: &[&str]| parts.iter().any(|part| section.contains(part));
    if has(&["init_array", ".ctors", "__mod_init_func"]) {
        return Some(EntryKind::Constructor);
    }
    has(&["fini_array", ".dtors", "__mod_term_func"]).then_some(EntryKind::Destructor)
}

impl Image<'_> {
    /// What the headers and tables name to be run, in the order that they list it.
    pub fn listed_entries(&self) -> Vec<(EntryKind, u64)> {
        let mut entries = self.declared.functions.clone();
        let sections =
            self.sections.iter().filter_map(|it| Some((table_kind(&it.name)?, it.range.clone())));
        for (kind, range) in sections.chain(self.declared.tables.iter().cloned()) {
            entries.extend(self.functions_in(range).map(|it| (kind, it)));
        }
        entries.extend(self.constructors_by_offset().map(|it| (EntryKind::Constructor, it)));
        let mut seen = FxHashSet::default();
        entries.retain(|&entry| self.sections.at(entry.1).is_some() && seen.insert(entry));
        entries
    }

    /// An object's constructors and destructors, each with its section, whose name has its priority.
    pub fn priorities(&self) -> impl Iterator<Item = (&str, u64)> {
        let is_ranked = |name: &str| name.ends_with(|it: char| it.is_ascii_digit());
        let tables = self
            .sections
            .iter()
            .filter(move |it| is_ranked(&it.name) && table_kind(&it.name).is_some());
        tables.flat_map(|table| self.functions_in(table.range.clone()).map(|it| (&*table.name, it)))
    }

    /// In the order of their kinds. An address may be there under several.
    pub fn entries(&self) -> Vec<(EntryKind, u64)> {
        let mut entries = self.listed_entries();
        if let Fixups::Dynamic(relocations) = &self.fixups {
            entries.extend(relocations.resolvers().into_iter().map(|it| (EntryKind::Resolver, it)));
        }
        let is_program = self.kind == FileKind::Executable;
        let mains = self.symbols.mentioning("main").filter(|symbol| {
            is_program && symbol.scope != Scope::Local && self.symbols.name(symbol) == "main"
        });
        let mains = Vec::from_iter(mains.map(|symbol| (EntryKind::Main, symbol.address)));
        // Apple's linker exports every global of a program, though nothing binds to them.
        let has_exports = self.format == Format::Elf || mains.is_empty();
        entries.extend(mains);
        for symbol in self.symbols.all() {
            let is_visible = match symbol.scope {
                Scope::Exported | Scope::OldVersion => has_exports,
                Scope::Global => self.kind == FileKind::Object,
                Scope::Local => false,
            };
            if symbol.kind == SymbolKind::Resolver {
                entries.push((EntryKind::Resolver, symbol.address));
            } else if is_visible {
                entries.push((EntryKind::Export, symbol.address));
            }
        }
        entries.retain(|&(_, address)| self.sections.at(address).is_some());
        entries.order();
        entries.dedup();
        entries
    }

    /// The constructors of a linked file that surely run only after the one at `address`.
    pub fn constructors_after(&self, address: u64) -> Vec<u64> {
        let is_forwards = |name: &str| name == ".init_array" || name.ends_with("__mod_init_func");
        let table = self.sections.iter().find(|it| is_forwards(&it.name));
        let listed = table.into_iter().flat_map(|it| self.functions_in(it.range.clone()));
        let all = Vec::from_iter(listed.chain(self.constructors_by_offset()));
        let (before, after) =
            all.split_at(all.iter().position(|&it| it == address).map_or(all.len(), |at| at + 1));
        after.iter().copied().filter(|it| !before.contains(it)).collect()
    }

    fn functions_in(&self, table: Range<u64>) -> impl Iterator<Item = u64> {
        let present = self.bytes_at(table.start).map_or(0, <[u8]>::len);
        table.take(present).step_by(8).filter_map(|slot| self.pointer_at(slot))
    }

    /// Mach-O's `__init_offsets`, which count from the file's header.
    fn constructors_by_offset(&self) -> impl Iterator<Item = u64> {
        let tables = self.sections.iter().filter(|it| it.name.ends_with("__init_offsets"));
        tables.flat_map(|table| {
            let header = table.range.start.wrapping_sub(table.file_offset);
            let offsets = table.bytes.as_chunks().0.iter();
            offsets.map(move |offset| header.wrapping_add(u32::from_le_bytes(*offset).into()))
        })
    }
}
