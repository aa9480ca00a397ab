//! A small linker for one object file, shared by ELF and Mach-O.
//!
//! `layout` gives addresses to sections and imports, a loader turns each of its relocations into a
//! [`Recipe`], and the [`Linker`] writes the result into a copy of the section.

mod field;
mod layout;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub(super) use field::Field;
pub(super) use layout::{Demands, Layout, Piece};

use super::Image;
use super::error::Problem;
use super::memory::Fixups;
use super::sections::{Access, Content, Section, Sections};
use super::symbols::{Name, text};
use crate::base::arch::Arch;
use crate::base::order::Order;

/// How a relocated operand gets to its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Direct,
    /// It is the address of a slot that holds the target's address.
    Got,
    /// It is a thread-local variable's offset, or the address of a slot that describes it.
    ThreadLocal,
}

/// What a relocation makes an object's instruction refer to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Operand<'a> {
    /// The bytes that the linker writes.
    pub field: Range<u64>,
    /// The target's symbol, still mangled; or its section, where the symbol is no name.
    pub name: Cow<'a, str>,
    pub is_section: bool,
    /// From the symbol or section to the target, without the bias of x86's relative operands.
    pub offset: i64,
    /// The target itself, never its slot.
    pub address: u64,
    pub route: Route,
}

/// What a relocation computes, before `Base` is taken off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Target,
    GotSlot,
    GotStart,
    ThreadOffset,
    ThreadSlot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    Zero,
    Place,
    /// The place's 4 KiB page, taken from the value's page.
    Page,
    Got,
    GotPage,
    Address(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Recipe(pub Value, pub Base, pub Field);

/// The symbol or section that a relocation refers to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub address: u64,
    pub name: Option<Name>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Relocation {
    /// Into its section.
    pub offset: u64,
    pub recipe: Recipe,
    pub target: Target,
    /// As in ELF, where a relative value counts from the field's first byte.
    pub addend: i64,
}

/// The record of a link.
#[derive(Default)]
pub(super) struct Applied {
    pub thread_slots: Range<u64>,
    /// Where the relocations of code and the pointers in data lead, and the symbols. Sorted.
    referenced: OnceLock<Vec<u64>>,
    /// The relocations of code, sorted by place.
    operands: Vec<(u64, Relocation)>,
    /// Sorted and disjoint, each with its description.
    unapplied: Vec<(Range<u64>, String)>,
}

impl Applied {
    pub fn unapplied_in(&self, range: Range<u64>) -> Option<&str> {
        let first = self.unapplied.partition_point(|(field, _)| field.end <= range.start);
        self.unapplied
            .get(first)
            .filter(|(field, _)| field.start < range.end)
            .map(|(_, why)| &**why)
    }
}

pub(super) struct Linker {
    arch: Arch,
    layout: Layout,
    got: Slots,
    thread_slots: Slots,
    applied: Applied,
}

/// A made-up table with one entry for each distinct target.
struct Slots {
    room: Range<u64>,
    entry_size: u64,
    addresses: FxHashMap<u64, u64>,
}

impl Slots {
    fn new(room: &Range<u64>, entry_size: u64) -> Slots {
        Slots { room: room.clone(), entry_size, addresses: FxHashMap::default() }
    }

    fn end(&self) -> u64 {
        self.room.start + self.addresses.len() as u64 * self.entry_size
    }

    fn slot_for(&mut self, target: u64) -> Option<u64> {
        let next = self.end();
        if next < self.room.end {
            return Some(*self.addresses.entry(target).or_insert(next));
        }
        self.addresses.get(&target).copied()
    }

    fn into_section(self) -> Section<'static> {
        let range = self.room.start..self.end();
        let mut bytes = vec![0; (range.end - range.start) as usize];
        for (target, slot) in self.addresses {
            bytes[(slot - range.start) as usize..][..8].copy_from_slice(&target.to_le_bytes());
        }
        Section { bytes: bytes.into(), access: Access::Constant, ..made_up_section(".got", range) }
    }
}

/// Writable memory that is in no file.
pub(super) fn made_up_section(name: &'static str, range: Range<u64>) -> Section<'static> {
    Section {
        name: name.into(),
        index: None,
        range,
        display_start: 0,
        bytes: Cow::default(),
        file_offset: u64::MAX,
        content: Content::Data,
        access: Access::Writable,
    }
}

impl Linker {
    pub fn new(arch: Arch, layout: Layout) -> Linker {
        let (got, thread_slots) =
            (Slots::new(&layout.got, 8), Slots::new(&layout.thread_slots, 16));
        Linker { arch, layout, got, thread_slots, applied: Applied::default() }
    }

    /// Writes one relocation into `section`, or says why it cannot.
    pub fn apply(
        &mut self,
        section: &mut Section<'_>,
        relocation: Relocation,
    ) -> Result<(), &'static str> {
        let Recipe(_, _, field) = relocation.recipe;
        let place = section.range.start.wrapping_add(relocation.offset);
        let value = self.evaluate(&relocation, place).ok_or("needs more slots than there are")?;
        let bytes = section.bytes.to_mut().get_mut(relocation.offset as usize..);
        let bytes =
            bytes.and_then(|rest| rest.get_mut(..field.size())).ok_or("is outside its section")?;
        field.write(bytes, value).ok_or("does not fit its field")?;
        if section.content != Content::Data {
            self.applied.operands.push((place, relocation));
        }
        Ok(())
    }

    /// Records that the field at `offset` is not final; with no offset, that nothing in `section` is.
    pub fn give_up(&mut self, section: &Section<'_>, offset: Option<u64>, description: String) {
        let Range { start, end } = section.range;
        let width = if section.content == Content::Data { 8 } else { 4 };
        let field = match offset.filter(|offset| *offset < end - start) {
            Some(offset) => start + offset..end.min(start + offset + width),
            None => start..end,
        };
        self.applied.unapplied.push((field, description));
    }

    fn evaluate(&mut self, relocation: &Relocation, place: u64) -> Option<u64> {
        let Relocation { recipe: Recipe(value, base, field), target, addend, .. } = *relocation;
        // In an aarch64 instruction the addend belongs to what the slot holds, not to the slot.
        let (inner, outer) = if field.is_instruction() { (addend, 0) } else { (0, addend) };
        let address = target.address.wrapping_add_signed(inner);
        let value = match value {
            Value::Target => address,
            Value::GotSlot => self.got.slot_for(address)?,
            Value::GotStart => self.got.room.start,
            Value::ThreadOffset => {
                self.layout.thread_offset(self.arch, target.address).wrapping_add_signed(inner)
            }
            Value::ThreadSlot => self.thread_slots.slot_for(address)?,
        }
        .wrapping_add_signed(outer);
        Some(match base {
            Base::Zero => value,
            Base::Place => value.wrapping_sub(place),
            Base::Page => (value & !0xfff).wrapping_sub(place & !0xfff),
            Base::Got => value.wrapping_sub(self.got.room.start),
            Base::GotPage => value.wrapping_sub(self.got.room.start & !0xfff),
            Base::Address(base) => value.wrapping_sub(base),
        })
    }

    /// Gives `image` the relocated sections and the made-up ones.
    pub fn finish<'data>(
        mut self,
        mut sections: Vec<Section<'data>>,
        image: &mut Image<'data>,
    ) -> Result<(), Problem> {
        let thread_slots = self.thread_slots.room.start..self.thread_slots.end();
        self.applied.thread_slots = thread_slots.clone();
        sections.extend([self.got.into_section(), made_up_section(".got", thread_slots)]);
        image.sections = Sections::new(sections)?;
        self.applied.operands.order_by_key(|(place, _)| *place);
        self.applied.unapplied.order_by_key(|(field, _)| field.start);
        self.applied.unapplied.dedup_by(|(next, _), (kept, _)| {
            next.start = next.start.max(kept.end);
            next.is_empty()
        });
        image.fixups = Fixups::Applied(self.applied);
        Ok(())
    }
}

impl Image<'_> {
    /// What a relocation makes the instruction over `instruction` refer to. Only objects have these.
    pub fn operand_in(&self, instruction: Range<u64>) -> Option<Operand<'_>> {
        self.operands_in(instruction).next()
    }

    /// As [`Image::operand_in`], with the second one that an x86 store of an address can have.
    pub fn operands_in(&self, instruction: Range<u64>) -> impl Iterator<Item = Operand<'_>> {
        let operands = match &self.fixups {
            Fixups::Applied(applied) => &applied.operands[..],
            _ => &[],
        };
        let later = &operands[operands.partition_point(|(place, _)| *place < instruction.start)..];
        let inside = later.iter().take_while(move |(place, _)| *place < instruction.end);
        inside.map(move |(place, relocation)| self.operand(*place, relocation, instruction.end))
    }

    /// In an object, the first address after `address` that anything refers to or names, or else
    /// the end of its section. A nameless constant goes no further.
    pub fn next_referenced(&self, address: u64) -> Option<u64> {
        let referenced = self.referenced()?;
        let (next, end) =
            (referenced.partition_point(|&it| it <= address), self.sections.at(address)?.range.end);
        Some(referenced.get(next).map_or(end, |&next| next.min(end)))
    }

    /// The last such address before `address`, or else the start of the section that lies before it.
    pub fn last_referenced(&self, address: u64) -> Option<u64> {
        let (referenced, start) =
            (self.referenced()?, self.sections.at(address.checked_sub(1)?)?.range.start);
        let earlier = &referenced[..referenced.partition_point(|&it| it < address)];
        Some(earlier.last().map_or(start, |&last| last.max(start)))
    }

    /// In ascending order.
    fn referenced(&self) -> Option<&[u64]> {
        let Fixups::Applied(applied) = &self.fixups else { return None };
        let referenced = applied.referenced.get_or_init(|| {
            let by_code = applied
                .operands
                .iter()
                .map(|(place, relocation)| self.operand(*place, relocation, place + 4))
                // What is reached from a symbol is a part of it.
                .map(|it| {
                    it.address.wrapping_sub(if it.is_section { 0 } else { it.offset as u64 })
                });
            let words = self
                .data_sections()
                .flat_map(|(_, start, bytes)| (start..start + bytes.len() as u64).step_by(8));
            let by_data = words.filter_map(|at| self.pointer_at(at));
            let mut all = Vec::from_iter(
                by_code.chain(by_data).chain(self.symbols.all().iter().map(|it| it.address)),
            );
            all.sort_unstable();
            all
        });
        Some(referenced)
    }

    fn operand(&self, place: u64, relocation: &Relocation, next_instruction: u64) -> Operand<'_> {
        let Relocation { recipe: Recipe(value, base, field), target, addend, .. } = *relocation;
        let is_biased = self.arch == Arch::X86_64 && base == Base::Place && field.size() < 8;
        let bias = if is_biased { next_instruction - place } else { 0 };
        let address = target.address.wrapping_add_signed(addend).wrapping_add(bias);
        let (name, start) = match (target.name, self.sections.at(target.address)) {
            (Some(name), _) => (text(self.symbols.name_bytes(name)), target.address),
            (None, Some(section)) => (Cow::Borrowed(&*section.name), section.range.start),
            (None, None) => (Cow::Borrowed("*ABS*"), 0),
        };
        let route = match value {
            Value::Target | Value::GotStart => Route::Direct,
            Value::GotSlot => Route::Got,
            Value::ThreadOffset | Value::ThreadSlot => Route::ThreadLocal,
        };
        let (field, offset) =
            (place..place + field.size() as u64, address.wrapping_sub(start) as i64);
        Operand { field, name, is_section: target.name.is_none(), offset, address, route }
    }
}
