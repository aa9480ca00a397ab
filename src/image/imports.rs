//! Made-up addresses for what a file does not hold: its imports, and what its IFUNCs pick.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::sections::MADE_UP_ADDRESSES;
use super::symbols::text;
use super::{FileKind, Image};

pub(super) struct Import<'data> {
    pub name: &'data [u8],
    pub is_weak: bool,
}

pub(super) struct Imports<'data> {
    start: u64,
    /// Wide enough that a field of one import is not taken for the next import.
    spacing: u64,
    list: Vec<Import<'data>>,
    by_name: FxHashMap<&'data [u8], usize>,
    /// The addresses where resolvers can be. Each has a mirror image, for what it picks.
    resolvers: Range<u64>,
    mirror_start: u64,
}

/// The layout for a linked file, where no instruction has to reach these addresses.
impl Default for Imports<'_> {
    fn default() -> Self {
        Imports::new(MADE_UP_ADDRESSES, 1 << 24, 0..MADE_UP_ADDRESSES, 2 * MADE_UP_ADDRESSES)
    }
}

impl<'data> Imports<'data> {
    pub fn new(start: u64, spacing: u64, resolvers: Range<u64>, mirror_start: u64) -> Self {
        let (list, by_name) = Default::default();
        Imports { start, spacing, list, by_name, resolvers, mirror_start }
    }

    /// The address of the import called `name`, which is added if it is new.
    pub fn add(&mut self, name: &'data [u8], is_weak: bool) -> u64 {
        let index = *self.by_name.entry(name).or_insert_with(|| {
            self.list.push(Import { name, is_weak });
            self.list.len() - 1
        });
        self.address(index)
    }

    pub fn address_of(&self, name: &[u8]) -> Option<u64> {
        self.by_name.get(name).map(|index| self.address(*index))
    }

    fn address(&self, index: usize) -> u64 {
        self.start + index as u64 * self.spacing
    }

    /// The import that `address` is in, and the offset into it.
    pub fn containing(&self, address: u64) -> Option<(&Import<'data>, u64)> {
        let distance = address.checked_sub(self.start)?;
        Some((self.list.get((distance / self.spacing) as usize)?, distance % self.spacing))
    }

    /// The address that stands for whatever the resolver at `resolver` picks.
    pub fn picked_by(&self, resolver: u64) -> Option<u64> {
        let is_mirrored = self.resolvers.contains(&resolver);
        is_mirrored.then(|| self.mirror_start + (resolver - self.resolvers.start))
    }
}

impl Image<'_> {
    /// The name and made-up address of everything that the file uses but does not define.
    pub fn imports(&self) -> impl Iterator<Item = (Cow<'_, str>, u64)> {
        let list = self.imports.list.iter().enumerate();
        list.map(|(index, import)| (text(import.name), self.imports.address(index)))
    }

    pub fn is_import(&self, address: u64) -> bool {
        matches!(self.imports.containing(address), Some((_, 0)))
    }

    /// Whether `address` is in an import that may be missing at run time, and then is null.
    pub fn is_weak_import(&self, address: u64) -> bool {
        self.imports.containing(address).is_some_and(|(import, _)| import.is_weak)
    }

    /// If only a linker can tell where `address` will be: the start of its import, or of its section
    /// in an object.
    #[inline]
    pub fn unplaced_start(&self, address: u64) -> Option<u64> {
        match self.imports.containing(address) {
            Some((_, offset)) => Some(address - offset),
            None if self.kind == FileKind::Object => Some(self.sections.at(address)?.range.start),
            None => None,
        }
    }

    /// If `address` stands for whatever an IFUNC resolver picks, the address of that resolver.
    pub fn ifunc_resolver(&self, address: u64) -> Option<u64> {
        let Imports { resolvers, mirror_start, .. } = &self.imports;
        let resolver = address.checked_sub(*mirror_start)?.checked_add(resolvers.start)?;
        (resolver < resolvers.end && self.sections.code_at(resolver).is_some()).then_some(resolver)
    }
}
