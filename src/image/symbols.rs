//! The defined symbols of an image, by address. Names stay in the file until they are asked for.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;

use super::{FileKind, Image};
use crate::base::order::Order;

/// Longer names are cut, so that a string table with no terminator costs little.
const MAX_NAME_BYTES: usize = 1 << 16;

/// In order of preference as the name of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SymbolKind {
    Function,
    /// An IFUNC: the code at its address picks the function that the name stands for.
    Resolver,
    Data,
    /// A symbol with no type, as hand-written assembly leaves them.
    Label,
}

/// In order of preference as the name of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Exported,
    /// Global to the link, but hidden from the dynamic loader.
    Global,
    Local,
    /// Exported only to programs that were linked against an old version.
    OldVersion,
}

/// A place in one of the string tables.
#[derive(Clone, Copy, Debug)]
pub(super) struct Name {
    pub table: u8,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Symbol {
    pub address: u64,
    /// Zero if unknown.
    pub size: u32,
    pub name: Name,
    pub kind: SymbolKind,
    pub scope: Scope,
}

#[derive(Default)]
pub(super) struct Symbols<'data> {
    tables: Vec<Cow<'data, [u8]>>,
    list: Vec<Symbol>,
}

/// The terminated string at `offset`.
pub(super) fn string_at(table: &[u8], offset: usize) -> &[u8] {
    let rest = table.get(offset..).unwrap_or_default();
    let rest = &rest[..rest.len().min(MAX_NAME_BYTES)];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

/// `memcpy` for `memcpy@@GLIBC_2.14`.
pub(super) fn without_version(name: &[u8]) -> &[u8] {
    &name[..memchr::memchr(b'@', name).filter(|at| *at > 0).unwrap_or(name.len())]
}

/// As `String::from_utf8_lossy`, which is slower on valid text.
pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

impl<'data> Symbols<'data> {
    pub fn new(tables: Vec<Cow<'data, [u8]>>, mut list: Vec<Symbol>) -> Symbols<'data> {
        list.order_by_number(|symbol| symbol.address);
        Symbols { tables, list }
    }

    pub fn all(&self) -> &[Symbol] {
        &self.list
    }

    pub fn name_bytes(&self, name: Name) -> &[u8] {
        without_version(string_at(&self.tables[usize::from(name.table)], name.offset as usize))
    }

    pub fn name(&self, symbol: &Symbol) -> Cow<'_, str> {
        text(self.name_bytes(symbol.name))
    }

    pub fn at(&self, address: u64) -> &[Symbol] {
        let later = &self.list[self.list.partition_point(|symbol| symbol.address < address)..];
        &later[..later.iter().take_while(|symbol| symbol.address == address).count()]
    }

    /// The symbols at the last address that has any, up to `address`.
    fn at_or_before(&self, address: u64) -> &[Symbol] {
        let earlier = &self.list[..self.list.partition_point(|symbol| symbol.address <= address)];
        earlier.chunk_by(|a, b| a.address == b.address).next_back().unwrap_or_default()
    }

    /// Orders aliases as people would pick among them: `getpid` before `__getpid`.
    fn preference(&self, symbol: &Symbol) -> impl Ord {
        let name = self.name_bytes(symbol.name);
        let underscores = name.iter().take_while(|byte| **byte == b'_').count();
        (
            symbol.kind,
            symbol.scope == Scope::OldVersion,
            underscores,
            symbol.scope,
            name.len(),
            name,
        )
    }

    fn best<'a>(&self, aliases: impl Iterator<Item = &'a Symbol>) -> Option<&'a Symbol> {
        aliases.min_by(|a, b| self.preference(a).cmp(&self.preference(b)))
    }

    /// The names at `address`, best first.
    pub fn names_at(&self, address: u64) -> Vec<String> {
        let mut aliases: Vec<&Symbol> = self.at(address).iter().collect();
        if aliases.len() > 1 {
            // A name can be in both the full and the dynamic table.
            aliases.order_by_key(|s| (self.name_bytes(s.name), s.kind, s.scope));
            aliases.dedup_by_key(|symbol| self.name_bytes(symbol.name));
            aliases.order_by_key(|symbol| self.preference(symbol));
        }
        let names = aliases.into_iter().map(|symbol| self.name(symbol).into_owned());
        names.filter(|name| !name.is_empty()).collect()
    }

    /// The symbols whose names may hold `needle`, by address. One sweep of each string table is
    /// several times as quick as a visit to each name.
    pub fn mentioning(&self, needle: &str) -> impl Iterator<Item = &Symbol> {
        let starts: Vec<_> = self.tables.iter().map(|table| starts_before(table, needle)).collect();
        let all = starts.iter().flatten();
        let (first, last) = (all.clone().map(|it| it.start).min(), all.map(|it| it.end).max());
        let bounds = first.unwrap_or(0)..last.unwrap_or(0);
        let candidates = if bounds.is_empty() { &[] } else { &self.list[..] };
        candidates.iter().filter(move |symbol| {
            let offset = symbol.name.offset as usize;
            bounds.contains(&offset) && {
                let starts = &starts[usize::from(symbol.name.table)];
                let index = starts.partition_point(|range| range.end <= offset);
                starts.get(index).is_some_and(|range| range.start <= offset)
            }
        })
    }
}

/// For each string that holds `needle`, the offsets in it. Linkers let one name be another's tail.
fn starts_before(table: &[u8], needle: &str) -> Vec<Range<usize>> {
    let finder = memmem::Finder::new(needle);
    let mut ranges = Vec::new();
    let mut from = 0;
    while let Some(hit) = table.get(from..).and_then(|rest| finder.find(rest)).map(|at| from + at) {
        let start = memchr::memrchr(0, &table[from..hit]).map_or(from, |at| from + at + 1);
        from = memchr::memchr(0, &table[hit..]).map_or(table.len(), |at| hit + at) + 1;
        ranges.push(start..from);
    }
    ranges
}

impl Image<'_> {
    /// The names of the function, import or data that starts at `address`, as in
    /// [`Function::names`](super::Function::names).
    pub fn names_at(&self, address: u64) -> Vec<String> {
        match self.imports.containing(address) {
            Some((import, 0)) => vec![text(import.name).into_owned()],
            _ => self.symbols.names_at(self.ifunc_resolver(address).unwrap_or(address)),
        }
    }

    /// The name and address of every import and definition whose symbol holds `needle`.
    pub fn symbols_mentioning(&self, needle: &str) -> Vec<(Cow<'_, str>, u64)> {
        let defined = self.symbols.mentioning(needle).map(|s| (self.symbols.name(s), s.address));
        defined.chain(self.imports()).filter(|(name, _)| name.contains(needle)).collect()
    }

    /// The best name of the function, import or data that holds `address`, and the offset into it.
    pub fn symbol_containing(&self, address: u64) -> Option<(Cow<'_, str>, u64)> {
        if let Some((import, offset)) = self.imports.containing(address) {
            return Some((text(import.name), offset));
        }
        let address = self.ifunc_resolver(address).unwrap_or(address);
        let holds = |symbol: &&Symbol| address - symbol.address < u64::from(symbol.size.max(1));
        let nearest = self.symbols.best(self.symbols.at_or_before(address).iter().filter(holds));
        let symbol = nearest
            .or_else(|| self.symbols.best(self.symbols.at(self.named_start(address)?).iter()))
            .or_else(|| self.unsized_data_before(address))?;
        Some((self.symbols.name(symbol), address - symbol.address))
    }

    /// Where the symbol of [`Image::symbol_containing`] starts.
    pub fn symbol_start(&self, address: u64) -> Option<u64> {
        self.symbol_containing(address).map(|(_, offset)| address - offset)
    }

    /// Where a Mach-O constant may end, since its symbol has no size: at the next symbol.
    pub fn end_of_unsized(&self, address: u64) -> Option<u64> {
        let section = self.sections.at(address).filter(|_| self.format == super::Format::MachO)?;
        let all = self.symbols.all();
        let next = all.get(all.partition_point(|symbol| symbol.address <= address));
        Some(next.map_or(u64::MAX, |it| it.address).min(section.range.end))
    }

    /// Mach-O symbols have no size, so a variable runs to the next one. Constants have no such
    /// rule, as nameless literals lie among them.
    fn unsized_data_before(&self, address: u64) -> Option<&Symbol> {
        let section = self.sections.at(address)?;
        let is_variable = self.format == super::Format::MachO
            && section.access == super::sections::Access::Writable;
        let before = self.symbols.at_or_before(address).iter();
        self.symbols.best(before.filter(|s| is_variable && section.range.contains(&s.address)))
    }

    /// Where the dynamic loader would bind `name`: the default version, if there are several. For
    /// an IFUNC it is the made-up address of whatever the resolver picks.
    pub fn exported(&self, name: &str) -> Option<u64> {
        let exports = self.symbols.mentioning(name).filter(|symbol| {
            matches!(symbol.scope, Scope::Exported | Scope::OldVersion)
                && self.symbols.name_bytes(symbol.name) == name.as_bytes()
        });
        self.binding(exports.min_by_key(|symbol| symbol.scope)?)
    }

    /// The names that another object can use, each with where the linker would bind it.
    pub fn definitions(&self) -> impl Iterator<Item = (Cow<'_, str>, u64)> {
        let globals = self.symbols.all().iter().filter(|symbol| symbol.scope != Scope::Local);
        globals.filter_map(|symbol| Some((self.symbols.name(symbol), self.binding(symbol)?)))
    }

    fn binding(&self, symbol: &Symbol) -> Option<u64> {
        match symbol.kind {
            SymbolKind::Resolver => self.imports.picked_by(symbol.address),
            _ => Some(symbol.address),
        }
    }

    /// Whether the function at `address` is a `static` one, and so not the C library's of the same
    /// name. A static executable has that library's hidden functions as local symbols too.
    pub fn is_private(&self, address: u64) -> bool {
        let aliases = self.symbols.at(address);
        (self.kind == FileKind::Object || !self.libraries.needed.is_empty())
            && !aliases.is_empty()
            && aliases.iter().all(|symbol| symbol.scope == Scope::Local)
    }

    /// Whether the C library's code is in it, as in a static executable.
    pub fn holds_c_library(&self) -> bool {
        let is_start =
            |symbol: &Symbol| self.symbols.name_bytes(symbol.name) == b"__libc_start_main";
        let holds = || self.symbols.mentioning("__libc_start_main").any(is_start);
        *self.holds_c_library.get_or_init(holds)
    }

    /// Whether the code at `address` is a weak default, which the link may replace with any other.
    pub fn is_placeholder(&self, address: u64) -> bool {
        self.placeholders.contains(&address)
    }

    /// The same for any part of a constant.
    pub fn is_in_placeholder(&self, address: u64) -> bool {
        !self.placeholders.is_empty()
            && self.symbol_start(address).is_some_and(|it| self.is_placeholder(it))
    }

    /// Whether the function at `address` is an IFUNC's resolver, and not what its name stands for.
    pub fn is_ifunc_resolver(&self, address: u64) -> bool {
        self.symbols.at(address).iter().any(|symbol| symbol.kind == SymbolKind::Resolver)
    }

    /// Whether `name`, of the function at `address`, is an IFUNC and not its resolver's own name.
    pub fn is_ifunc(&self, name: &str, address: u64) -> bool {
        let names_the_code = self.symbols.at(address).iter().any(|symbol| {
            symbol.kind != SymbolKind::Resolver
                && self.symbols.name_bytes(symbol.name) == name.as_bytes()
        });
        self.is_ifunc_resolver(address) && !names_the_code
    }
}
