//! Answers what the dynamic loader writes at an address, without reading every relocation.

use std::ops::Range;
use std::sync::OnceLock;

use object::LittleEndian as LE;
use object::elf::{self, Rela64};
use object::read::elf::{SectionHeader as _, Sym as _};

use super::dynamic::{Dynamic, items};
use super::symbols::{Table, is_undefined};
use super::{File, has_flag};
use crate::base::arch::Arch;
use crate::base::order::Order;
use crate::image::error::Problem;
use crate::image::imports::Imports;
use crate::image::memory::Patch;
use crate::image::sections::merged;
use crate::image::thread_locals;

type Entry = Rela64<LE>;

/// The longest write of a relocation that is not a copy: a thread-local descriptor.
const MAX_WRITE: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Nothing,
    Relative,
    Absolute,
    Slot,
    CallResolver,
    Descriptor,
    ThreadModule,
    ThreadOffset,
    Other,
}

fn action(arch: Arch, entry: &Entry) -> Action {
    use Arch::{Aarch64, X86_64};
    match (arch, entry.r_type(LE, false)) {
        (X86_64, elf::R_X86_64_NONE) | (Aarch64, elf::R_AARCH64_NONE) => Action::Nothing,
        (X86_64, elf::R_X86_64_RELATIVE) | (Aarch64, elf::R_AARCH64_RELATIVE) => Action::Relative,
        (X86_64, elf::R_X86_64_64) | (Aarch64, elf::R_AARCH64_ABS64) => Action::Absolute,
        (X86_64, elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT)
        | (Aarch64, elf::R_AARCH64_GLOB_DAT | elf::R_AARCH64_JUMP_SLOT) => Action::Slot,
        (X86_64, elf::R_X86_64_IRELATIVE) | (Aarch64, elf::R_AARCH64_IRELATIVE) => {
            Action::CallResolver
        }
        (X86_64, elf::R_X86_64_TLSDESC) | (Aarch64, elf::R_AARCH64_TLSDESC) => Action::Descriptor,
        (X86_64, elf::R_X86_64_DTPMOD64) | (Aarch64, elf::R_AARCH64_TLS_DTPMOD) => {
            Action::ThreadModule
        }
        (X86_64, elf::R_X86_64_DTPOFF64 | elf::R_X86_64_TPOFF64)
        | (Aarch64, elf::R_AARCH64_TLS_DTPREL | elf::R_AARCH64_TLS_TPREL) => Action::ThreadOffset,
        _ => Action::Other,
    }
}

fn place(entry: &Entry) -> u64 {
    entry.r_offset.get(LE)
}

/// Relocations that linkers usually sort by place, though nothing says that they must.
struct Run<'data> {
    entries: &'data [Entry],
    /// A sorted copy, if one turns out to be needed.
    sorted: OnceLock<Option<Vec<Entry>>>,
}

impl Run<'_> {
    /// A search that assumes order. What it finds is right, but a miss proves nothing.
    fn guess(&self, address: u64) -> Option<&Entry> {
        let entries = self.sorted.get().and_then(Option::as_deref).unwrap_or(self.entries);
        entries.get(entries.partition_point(|e| place(e) < address)).filter(|e| place(e) == address)
    }

    fn sorted(&self) -> &[Entry] {
        let copy = self.sorted.get_or_init(|| {
            (!self.entries.is_sorted_by_key(place)).then(|| {
                let mut entries = self.entries.to_vec();
                entries.sort_unstable_by_key(place);
                entries
            })
        });
        copy.as_deref().unwrap_or(self.entries)
    }
}

pub(in crate::image) struct DynamicRelocations<'data> {
    arch: Arch,
    /// The longest, which is costly to check for order, comes last.
    runs: Vec<Run<'data>>,
    packed: &'data [[u8; 8]],
    /// `packed` as sorted addresses, each with a bit for each of the words from it on.
    unpacked: OnceLock<Vec<(u64, u64)>>,
    symbols: Table<'data>,
    /// Where the loader can write. Sorted and disjoint.
    writable: Vec<Range<u64>>,
    has_text_relocations: bool,
    /// Whether `runs` has every relocation.
    is_complete: bool,
    /// The two words of the GOT in which the loader keeps its own pointers.
    reserved: Range<u64>,
}

impl<'data> DynamicRelocations<'data> {
    pub(super) fn new(
        file: &File<'data>,
        dynamic: &Dynamic<'data>,
        symbols: Table<'data>,
        arch: Arch,
    ) -> Result<Self, Problem> {
        let [general, plt] = dynamic.relocations()?;
        let relative_count = dynamic.value(elf::DT_RELACOUNT).unwrap_or(0) as usize;
        let (relative, others) = general.split_at(relative_count.min(general.len()));
        let mut tables = vec![plt, others, relative];
        if !dynamic.is_present() {
            // A static executable's start-up code applies these itself.
            let loaded = |s: &&_| has_flag(s, elf::SHF_ALLOC) && s.sh_type(LE) == elf::SHT_RELA;
            tables = file
                .sections
                .iter()
                .filter(loaded)
                .map(|s| file.bytes_of(s).map(items))
                .collect::<Result<_, _>>()?;
        }
        if tables.len() > 16 {
            return Err(Problem::corrupt("it has more tables of relocations than a linker makes"));
        }
        let writable = dynamic.mappings.iter().filter(|mapping| mapping.is_writable);
        let got = dynamic.value(elf::DT_PLTGOT).filter(|_| !plt.is_empty());
        Ok(DynamicRelocations {
            arch,
            runs: tables
                .into_iter()
                .map(|entries| Run { entries, sorted: OnceLock::new() })
                .collect(),
            packed: dynamic.packed_relative()?,
            unpacked: OnceLock::new(),
            symbols,
            writable: merged(writable.map(|mapping| mapping.range.clone()).collect()),
            has_text_relocations: dynamic.value(elf::DT_TEXTREL).is_some()
                || dynamic.has_flag(elf::DT_FLAGS, elf::DF_TEXTREL.0),
            is_complete: !dynamic.has_unread_relocations()
                && (dynamic.is_present() || !file.sections.is_empty()),
            reserved: got.map_or(0..0, |got| got.saturating_add(8)..got.saturating_add(24)),
        })
    }

    pub fn patch(&self, range: Range<u64>, imports: &Imports<'_>) -> Patch {
        if !self.can_write(&range) {
            return Patch::Untouched;
        }
        let is_word = range.end - range.start == 8;
        match self.entry_over(&range) {
            Some(entry) if is_word && place(entry) == range.start => {
                self.value(entry, imports).unwrap_or(Patch::Unknown)
            }
            None if self.is_complete && !overlap(&self.reserved, &range) => Patch::Untouched,
            _ => Patch::Unknown,
        }
    }

    pub fn touches_code(&self, range: Range<u64>) -> bool {
        self.can_write(&range) && (!self.is_complete || self.overlapping(&range).is_some())
    }

    /// Whether `DT_RELR` marks the word at `address`. At a load address of zero it changes nothing.
    pub fn is_packed_relative(&self, address: u64) -> bool {
        let runs = self.unpacked.get_or_init(|| unpack(self.packed));
        let run = runs[..runs.partition_point(|(start, _)| *start <= address)].last();
        run.is_some_and(|(start, bits)| {
            let distance = address - start;
            distance.is_multiple_of(8) && distance / 8 < 63 && bits >> (distance / 8) & 1 == 1
        })
    }

    /// The made-up address of the thread-local variable that the slot describes. A module's slot
    /// with no symbol leaves the offset to the next word.
    pub fn thread_local(
        &self,
        slot: u64,
        imports: &Imports<'_>,
        next_word: impl Fn() -> Option<u64>,
    ) -> Option<u64> {
        let entry = self.entry_over(&(slot..slot.checked_add(8)?)).filter(|e| place(e) == slot)?;
        let addend = entry.r_addend.get(LE) as u64;
        match (action(self.arch, entry), entry.r_sym(LE, false)) {
            (Action::ThreadModule, 0) => thread_locals::address(next_word()?),
            (Action::ThreadOffset | Action::Descriptor, 0) => thread_locals::address(addend),
            (Action::ThreadModule | Action::ThreadOffset | Action::Descriptor, _) => {
                Some(self.symbol_address(entry, imports)?.wrapping_add(addend))
            }
            _ => None,
        }
    }

    /// Every pointer that the loader writes, after its place, unless some are packed.
    pub fn pointers(&self, imports: &Imports<'_>) -> Option<Vec<(u64, u64)>> {
        let mut all = self.packed.is_empty().then(Vec::new)?;
        for entry in self.runs.iter().flat_map(|run| run.entries) {
            if let Some(Patch::Pointer(value) | Patch::Slot(value)) = self.value(entry, imports) {
                all.push((place(entry), value));
            }
        }
        Some(all)
    }

    /// The resolvers that the loader calls, in the order of their slots.
    pub fn resolvers(&self) -> Vec<u64> {
        let entries = self.runs.iter().flat_map(Run::sorted);
        let calls = entries.filter(|entry| action(self.arch, entry) == Action::CallResolver);
        calls.map(|entry| entry.r_addend.get(LE) as u64).collect()
    }

    fn can_write(&self, range: &Range<u64>) -> bool {
        let next = self.writable.get(self.writable.partition_point(|w| w.end <= range.start));
        self.has_text_relocations || next.is_some_and(|writable| overlap(writable, range))
    }

    fn entry_over(&self, range: &Range<u64>) -> Option<&Entry> {
        let guess = self.runs.iter().find_map(|run| run.guess(range.start));
        let guess = guess.filter(|entry| action(self.arch, entry) != Action::Nothing);
        guess.or_else(|| self.overlapping(range))
    }

    fn overlapping(&self, range: &Range<u64>) -> Option<&Entry> {
        self.runs.iter().map(Run::sorted).find_map(|entries| {
            let first =
                entries.partition_point(|e| place(e).saturating_add(MAX_WRITE) <= range.start);
            entries[first..].iter().take_while(|entry| place(entry) < range.end).find(|entry| {
                let size = match action(self.arch, entry) {
                    Action::Nothing => return false,
                    Action::Descriptor => MAX_WRITE,
                    _ => 8,
                };
                place(entry).saturating_add(size) > range.start
            })
        })
    }

    fn value(&self, entry: &Entry, imports: &Imports<'_>) -> Option<Patch> {
        let addend = entry.r_addend.get(LE) as u64;
        let bound = || Some(self.symbol_address(entry, imports)?.wrapping_add(addend));
        match action(self.arch, entry) {
            Action::Relative => Some(Patch::Pointer(addend)),
            Action::Absolute => bound().map(Patch::Pointer),
            Action::Slot => bound().map(Patch::Slot),
            Action::CallResolver => imports.picked_by(addend).map(Patch::Pointer),
            _ => None,
        }
    }

    fn symbol_address(&self, entry: &Entry, imports: &Imports<'_>) -> Option<u64> {
        let symbol = self.symbols.entries.get(entry.r_sym(LE, false) as usize)?;
        match symbol.st_type() {
            _ if is_undefined(symbol) => imports.address_of(self.symbols.name(symbol)),
            elf::STT_TLS => thread_locals::address(symbol.st_value(LE)),
            elf::STT_GNU_IFUNC => imports.picked_by(symbol.st_value(LE)),
            _ => Some(symbol.st_value(LE)),
        }
    }
}

/// An even word is an address. An odd one is a bitmap of the 63 words after those already covered.
fn unpack(words: &[[u8; 8]]) -> Vec<(u64, u64)> {
    let mut next = 0_u64;
    let runs = words.iter().map(|word| {
        let word = u64::from_le_bytes(*word);
        let (start, bits, count) = if word & 1 == 0 { (word, 1, 1) } else { (next, word >> 1, 63) };
        next = start.wrapping_add(8 * count);
        (start, bits)
    });
    let mut runs: Vec<_> = runs.collect();
    runs.order();
    runs
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}
