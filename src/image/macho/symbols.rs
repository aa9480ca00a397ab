//! Reads Mach-O symbols, which have neither a type nor a size, and drops C's underscore from them.

use object::LittleEndian as LE;
use object::macho::{self, Nlist64};

use super::{File, content};
use crate::image::sections::Content;
use crate::image::symbols::{Name, Scope, Symbol, SymbolKind, string_at};

pub(super) type Entry = Nlist64<LE>;

pub(super) fn without_underscore(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"_").unwrap_or(name)
}

fn has_type(entry: &Entry, kind: macho::SymbolType) -> bool {
    !entry.n_type.is_stab() && entry.n_type.typ() == kind
}

pub(super) fn is_import(entry: &Entry) -> bool {
    has_type(entry, macho::N_UNDF) && entry.n_value.get(LE) == 0
}

/// Its value is its size.
pub(super) fn is_common(entry: &Entry) -> bool {
    has_type(entry, macho::N_UNDF) && entry.n_value.get(LE) != 0
}

pub(super) fn is_absolute(entry: &Entry) -> bool {
    has_type(entry, macho::N_ABS)
}

pub(super) fn is_weak_reference(entry: &Entry) -> bool {
    entry.n_desc.get(LE).contains(macho::N_WEAK_REF)
}

pub(super) fn scope(entry: &Entry) -> Scope {
    match (entry.n_type.is_ext(), entry.n_type.contains(macho::N_PEXT)) {
        (true, false) => Scope::Exported,
        (_, true) => Scope::Global,
        (false, false) => Scope::Local,
    }
}

impl<'data> File<'data> {
    fn raw_name(&self, entry: &Entry) -> &'data [u8] {
        string_at(self.strings, entry.n_strx.get(LE) as usize)
    }

    pub(super) fn name_bytes(&self, entry: &Entry) -> &'data [u8] {
        without_underscore(self.raw_name(entry))
    }

    /// `None` for the assembler's own labels: `ltmp0`, `l_.str`, `lCPI0_0`, `Lfunc_end0`.
    pub(super) fn name(&self, entry: &Entry) -> Option<Name> {
        let offset = entry.n_strx.get(LE);
        match self.raw_name(entry) {
            [] => None,
            [b'l' | b'L', ..] if scope(entry) == Scope::Local => None,
            [b'_', ..] => Some(Name { table: 0, offset: offset.checked_add(1)? }),
            _ => Some(Name { table: 0, offset }),
        }
    }

    /// The index of the section that defines `entry`, and how far into it the symbol is.
    pub(super) fn position(&self, entry: &Entry) -> Option<(usize, u64)> {
        let index =
            usize::from(entry.n_sect).checked_sub(1).filter(|_| has_type(entry, macho::N_SECT))?;
        let (_, section) = self.sections.get(index)?;
        let offset = entry.n_value.get(LE).checked_sub(section.addr.get(LE))?;
        (offset <= section.size.get(LE)).then_some((index, offset))
    }

    /// The symbol of an entry of the section at `index`, which now is at `address`.
    pub(super) fn symbol(&self, entry: &Entry, index: usize, address: u64) -> Option<Symbol> {
        // Every name from a compiler has the underscore, so a local one without is a label.
        let is_label = scope(entry) == Scope::Local
            && (!self.raw_name(entry).starts_with(b"_")
                || entry.n_desc.get(LE).contains(macho::N_ALT_ENTRY));
        let kind = match content(self.sections[index].1) {
            Content::Data => SymbolKind::Data,
            _ if is_label => SymbolKind::Label,
            _ => SymbolKind::Function,
        };
        Some(Symbol { address, size: 0, name: self.name(entry)?, kind, scope: scope(entry) })
    }
}
