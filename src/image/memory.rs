//! What memory holds once an image is loaded at address zero, and which of it stays that way.

use std::ops::Range;

use super::elf::DynamicRelocations;
use super::link::Applied;
use super::sections::{Access, Content, Section};
use super::{FileKind, Image};
use crate::base::order::Order;

/// How the bytes in memory differ from those of the sections.
pub(super) enum Fixups<'data> {
    /// An object's relocations, which its sections already have.
    Applied(Applied),
    Dynamic(DynamicRelocations<'data>),
    /// Sorted addresses, each with the pointer that the loader puts there.
    Pointers(Vec<(u64, u64)>),
}

/// What the loader does to a range of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Patch {
    Untouched,
    /// The range is one whole pointer.
    Pointer(u64),
    /// The range is an import slot, which only the loader writes, wherever it lies.
    Slot(u64),
    Unknown,
}

impl Image<'_> {
    /// The code from `address` to the end of its section. `None` for data, for an import, and for
    /// the made-up address that stands for whatever an IFUNC resolver picks.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.sections.at(address).filter(|s| s.content != Content::Data)?.bytes_from(address)
    }

    /// The bytes from `address` to the end of its section, before the loader has written to them.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.sections.bytes_from(address)
    }

    /// The bytes from `address` to the end of its section, if that is read-only from the start.
    pub fn read_only_at(&self, address: u64) -> Option<&[u8]> {
        self.sections.at(address).filter(|s| s.access == Access::Constant)?.bytes_from(address)
    }

    /// The little-endian value of `size` bytes (1 to 8) that the program never changes: read-only
    /// data, import slots and the pointers in RELRO, with dynamic relocations applied for a load
    /// address of zero.
    pub fn constant_at(&self, address: u64, size: u8) -> Option<u64> {
        let Section { access, index, .. } = *self.sections.at(address)?;
        // Slots lie among writable data only where no section header sets them apart.
        if access == Access::Writable && index.is_some() {
            return None;
        }
        match (self.patch(address..address.checked_add(size.into())?), access) {
            (Patch::Slot(value), _) => Some(value),
            (Patch::Unknown, _) | (_, Access::Writable) => None,
            (Patch::Pointer(value), _) => Some(value),
            (Patch::Untouched, Access::Constant) => self.stored_value(address, size),
            (Patch::Untouched, Access::AfterStartUp) => {
                self.stored_pointer(address).filter(|_| size == 8)
            }
        }
    }

    /// As [`Image::initial_pointer_at`], but only where those bytes are an address and not a number.
    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        match self.patch(address..address.checked_add(8)?) {
            Patch::Slot(value) | Patch::Pointer(value) => Some(value),
            Patch::Untouched => self.stored_pointer(address),
            Patch::Unknown => None,
        }
    }

    /// A pointer that starts within the eight bytes at `address`, as in a packed structure: how many
    /// bytes in, and where it leads. Where no relocation marks it, that must be a function or a symbol;
    /// and in an object too, unless `is_any`.
    pub fn packed_pointer(&self, address: u64, is_any: bool) -> Option<(u64, u64)> {
        let mut found =
            (1..8).filter_map(|at| Some((at, self.pointer_at(address.checked_add(at)?)?)));
        let is_relocated = |at: u64| {
            self.unrelocated_bytes(at..at + 8) != self.bytes_at(at).and_then(|it| it.get(..8))
        };
        let is_start = |&(at, to): &(u64, u64)| {
            is_any && is_relocated(address + at)
                || self.is_import(to)
                || self.range_from(to).is_some()
                || self.symbol_start(to) == Some(to)
        };
        match self.kind == FileKind::Object || self.is_position_dependent {
            true => found.find(is_start),
            false => self.initial_pointer_at(address).map_or_else(|| found.next(), |_| None),
        }
    }

    /// Each pointer among its data, in ascending order: where it is, and where it leads.
    pub fn pointers(&self) -> Vec<(u64, u64)> {
        self.pointers_in(&|name, start| {
            let is_loaders = [".rel", ".dyn", ".gnu", ".eh_"].iter().any(|it| name.starts_with(it));
            !is_loaders && (self.may_hold_pointers(start) || name.contains("got"))
        })
    }

    /// The same, for the sections whose names and addresses `is_wanted` accepts.
    pub fn pointers_in(&self, is_wanted: &dyn Fn(&str, u64) -> bool) -> Vec<(u64, u64)> {
        let data = self.data_sections().filter(|&(name, start, _)| is_wanted(name, start));
        let data = Vec::from_iter(data.map(|(_, start, bytes)| start..start + bytes.len() as u64));
        // Where each has a relocation, those are much quicker to read than every word.
        let Some(mut relocated) = self.relocated_pointers() else {
            let slots =
                data.iter().flat_map(|it| (it.start.next_multiple_of(8)..it.end).step_by(8));
            return slots.filter_map(|slot| Some((slot, self.pointer_at(slot)?))).collect();
        };
        relocated.retain(|(slot, _)| {
            let section = data.get(data.partition_point(|it| it.end <= *slot));
            slot % 8 == 0 && section.is_some_and(|it| it.contains(slot))
        });
        relocated.order_by_number(|it| it.0);
        relocated.dedup_by_key(|it| it.0);
        relocated
    }

    /// Where [`Image::pointers`] lead, and those that are not aligned, in no order.
    pub fn pointees(&self) -> Vec<u64> {
        let pointers = self.relocated_pointers().unwrap_or_else(|| self.pointers());
        pointers.into_iter().map(|it| it.1).collect()
    }

    fn relocated_pointers(&self) -> Option<Vec<(u64, u64)>> {
        match &self.fixups {
            Fixups::Dynamic(all) if !self.is_position_dependent => all.pointers(&self.imports),
            _ => None,
        }
    }

    /// The address that the program always finds at `slot`.
    pub fn fixed_pointer(&self, slot: u64) -> Option<u64> {
        self.constant_at(slot, 8).and(self.pointer_at(slot))
    }

    /// A quick test that every address with a [`Image::fixed_pointer`] near it passes.
    pub fn may_hold_fixed_pointers(&self, address: u64) -> bool {
        self.sections.at(address).is_some_and(|section| match section.access {
            Access::AfterStartUp => true,
            Access::Constant => self.kind == FileKind::Object || self.is_position_dependent,
            Access::Writable => false,
        })
    }

    /// Whether the program, or the C library as it starts, may write at `address`.
    pub fn is_variable(&self, address: u64) -> bool {
        self.sections.at(address).is_some_and(|section| section.access != Access::Constant)
            || self.is_thread_local(address)
    }

    /// The `size` bytes (1 to 8) at `address` when the program starts.
    pub fn initial_value_at(&self, address: u64, size: u8) -> Option<u64> {
        if self.is_thread_local(address) {
            return self.initial_thread_value(address, size);
        }
        match self.patch(address..address.checked_add(size.into())?) {
            Patch::Slot(value) | Patch::Pointer(value) => Some(value),
            Patch::Untouched if self.bytes_at(address).is_none() => {
                self.sections.at(address).map(|_| 0)
            }
            Patch::Untouched => self.stored_value(address, size),
            Patch::Unknown => None,
        }
    }

    /// The same as [`Image::may_hold_fixed_pointers`], for any pointer.
    pub fn may_hold_pointers(&self, address: u64) -> bool {
        let is_writable = |section: &Section<'_>| section.access == Access::Writable;
        self.sections.at(address).is_some_and(is_writable) || self.may_hold_fixed_pointers(address)
    }

    /// The eight bytes at `address` when the program starts. It may change them afterwards.
    pub fn initial_pointer_at(&self, address: u64) -> Option<u64> {
        match self.patch(address..address.checked_add(8)?) {
            Patch::Slot(value) | Patch::Pointer(value) => Some(value),
            Patch::Untouched => self.stored_value(address, 8),
            Patch::Unknown => None,
        }
    }

    /// The name of a relocation in `range` that was not applied, so that its bytes are not final.
    /// Thread-local offsets are applied, with made-up values.
    pub fn unapplied_relocation(&self, range: Range<u64>) -> Option<String> {
        let is_patched = match &self.fixups {
            Fixups::Applied(applied) => return applied.unapplied_in(range).map(str::to_owned),
            Fixups::Dynamic(relocations) => relocations.touches_code(range),
            Fixups::Pointers(pointers) => pointer_patch(pointers, range) != Patch::Untouched,
        };
        is_patched.then(|| "a text relocation, which the dynamic loader applies".to_owned())
    }

    fn patch(&self, range: Range<u64>) -> Patch {
        match &self.fixups {
            Fixups::Applied(applied) if applied.unapplied_in(range.clone()).is_some() => {
                Patch::Unknown
            }
            Fixups::Applied(_) => Patch::Untouched,
            Fixups::Dynamic(relocations) => relocations.patch(range, &self.imports),
            Fixups::Pointers(pointers) => pointer_patch(pointers, range),
        }
    }

    fn stored_value(&self, address: u64, size: u8) -> Option<u64> {
        let bytes = self.sections.bytes_from(address)?.get(..size.into())?;
        let mut value = [0; 8];
        value.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(u64::from_le_bytes(value))
    }

    /// A pointer that is whole in the file. Where no relocation marks it, its value must tell.
    fn stored_pointer(&self, address: u64) -> Option<u64> {
        let value = self.stored_value(address, 8)?;
        let is_pointer = match &self.fixups {
            Fixups::Dynamic(relocations) if relocations.is_packed_relative(address) => true,
            _ if self.kind == FileKind::Object || self.is_position_dependent => {
                self.sections.at(value).is_some()
                    || self.imports.containing(value).is_some()
                    || self.ifunc_resolver(value).is_some()
            }
            _ => false,
        };
        is_pointer.then_some(value)
    }
}

fn pointer_patch(pointers: &[(u64, u64)], range: Range<u64>) -> Patch {
    let first = pointers.partition_point(|(address, _)| address.saturating_add(8) <= range.start);
    match pointers.get(first) {
        Some(&(address, value)) if range == (address..address.saturating_add(8)) => {
            Patch::Pointer(value)
        }
        Some(&(address, _)) if address < range.end => Patch::Unknown,
        _ => Patch::Untouched,
    }
}
