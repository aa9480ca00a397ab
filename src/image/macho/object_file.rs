//! Links a Mach-O object on its own.
//!
//! Addends are in the bytes to be relocated. Where a relocation names a section and not a symbol,
//! those bytes are already right for the addresses that the file gives its sections.

use std::borrow::Cow;

use object::LittleEndian as LE;
use object::macho::{self, RelocationInfo};
use object::read::macho::Section as _;

use super::symbols::{Entry, is_absolute, is_common, is_import, is_weak_reference, scope};
use super::{File, content, exceptions};
use crate::base::arch::Arch;
use crate::image::error::Problem;
use crate::image::link::{
    Base, Demands, Field, Layout, Linker, Piece, Recipe, Relocation, Target, Value, made_up_section,
};
use crate::image::sections::{Content, Section, merged};
use crate::image::symbols::{Symbol, SymbolKind, Symbols};
use crate::image::{FileKind, Format, Image, Origin};

pub(super) fn load<'data>(
    file: &File<'data>,
    origin: Origin<'data>,
    arch: Arch,
) -> Result<Image<'data>, Problem> {
    refuse_shared_bytes(file)?;
    let layout = lay_out(file)?;
    let mut image = Image::empty(origin, arch, Format::MachO, FileKind::Object);
    image.imports = layout.imports();
    let placed = (0..file.sections.len()).map(|index| file.section(index, layout.addresses[index]));
    let mut sections = placed.collect::<Result<Vec<_>, _>>()?;
    let targets = resolve_symbols(file, &layout, &mut sections, &mut image);
    let resolver = Resolver { file, arch, targets, starts: layout.addresses.clone() };
    let mut linker = Linker::new(arch, layout);
    for (section, (_, header)) in sections.iter_mut().zip(&file.sections) {
        if !header.flags(LE).contains(macho::S_ATTR_DEBUG) {
            resolver.relocate(section, header.relocations(LE, file.data)?, &mut linker);
        }
    }
    linker.finish(sections, &mut image)?;
    let place = |entry, stored: u64| {
        let (target, included) = resolver.target(entry)?;
        Some(target.address.wrapping_add(stored).wrapping_sub(included))
    };
    image.unwind.list_handlers(exceptions::in_object(file, &place).unwrap_or_default());
    let runs = file.data_in_code()?.filter_map(|run| {
        let start = image.code_displayed_at(run.start).next()?;
        Some(start..start + (run.end - run.start))
    });
    image.data_in_code = merged(runs.collect());
    Ok(image)
}

/// Sections that all claim the same bytes would make the work grow with the square of the size.
fn refuse_shared_bytes(file: &File<'_>) -> Result<(), Problem> {
    let sizes = file
        .sections
        .iter()
        .flat_map(|(_, s)| [s.file_size(LE).unwrap_or(0), 8 * u64::from(s.nreloc(LE))]);
    if sizes.fold(0, u64::saturating_add) > file.data.len() as u64 {
        return Err(Problem::corrupt("its sections are larger than the file"));
    }
    if file.sections.len() > usize::from(u8::MAX) {
        return Err(Problem::corrupt("it has more sections than symbols can refer to"));
    }
    Ok(())
}

/// Lays out a piece for each section, then one for each common symbol.
fn lay_out(file: &File<'_>) -> Result<Layout, Problem> {
    let piece = |size, align: u32, is_code| Piece {
        size,
        align: 1 << align.min(16),
        is_code,
        is_thread_local: false,
    };
    let sections = file
        .sections
        .iter()
        .map(|(_, s)| piece(s.size(LE), s.align(LE), content(s) != Content::Data));
    let commons =
        file.symbols.iter().filter(|e| is_common(e)).map(|e| piece(e.n_value.get(LE), 6, false));
    let imports = file.symbols.iter().filter(|entry| is_import(entry)).count();
    let demands = Demands { symbols: file.symbols.len(), imports, has_ifuncs: false };
    Layout::new(&sections.chain(commons).collect::<Vec<_>>(), &demands)
}

/// What a relocation against each symbol refers to. Adds a section for each common symbol.
fn resolve_symbols<'data>(
    file: &File<'data>,
    layout: &Layout,
    sections: &mut Vec<Section<'data>>,
    image: &mut Image<'data>,
) -> Vec<Option<Target>> {
    let mut commons = layout.addresses[file.sections.len()..].iter();
    let mut symbols = Vec::new();
    let resolve = |entry: &Entry| {
        let (name, value) = (file.name(entry), entry.n_value.get(LE));
        let address = if is_import(entry) {
            image.imports.add(file.name_bytes(entry), is_weak_reference(entry))
        } else if is_absolute(entry) {
            value
        } else if is_common(entry) {
            let address = *commons.next()?;
            sections.push(made_up_section("__common", address..address + value));
            let (kind, scope) = (SymbolKind::Data, scope(entry));
            symbols.extend(name.map(|name| Symbol { address, size: 0, name, kind, scope }));
            address
        } else {
            let (index, offset) = file.position(entry)?;
            symbols.extend(file.symbol(entry, index, layout.addresses[index] + offset));
            layout.addresses[index] + offset
        };
        Some(Target { address, name })
    };
    let targets = file.symbols.iter().map(resolve).collect();
    image.symbols = Symbols::new(vec![Cow::Borrowed(file.strings)], symbols);
    targets
}

/// Turns the file's relocations into the linker's.
struct Resolver<'a, 'data> {
    file: &'a File<'data>,
    arch: Arch,
    targets: Vec<Option<Target>>,
    starts: Vec<u64>,
}

impl Resolver<'_, '_> {
    fn relocate(
        &self,
        section: &mut Section<'_>,
        entries: &[macho::Relocation<LE>],
        linker: &mut Linker,
    ) {
        let mut entries = entries.iter().map(|entry| entry.info(LE));
        while let Some(first) = entries.next() {
            // A subtrahend or an addend is an entry of its own, before the one that it modifies.
            let is_prefix = self.is_subtractor(first) || self.is_addend(first);
            let main = is_prefix.then(|| entries.next()).flatten();
            let (prefix, entry) = main.map_or((None, first), |main| (Some(first), main));
            let relocation = self.translate(section, prefix, entry).ok_or("is not supported");
            if let Err(reason) = relocation.and_then(|relocation| linker.apply(section, relocation))
            {
                let description =
                    format!("Mach-O relocation type {}, which {reason}", entry.r_type.0);
                linker.give_up(section, Some(entry.r_address.into()), description);
            }
        }
    }

    fn is_subtractor(&self, entry: RelocationInfo) -> bool {
        match self.arch {
            Arch::X86_64 => entry.r_type == macho::X86_64_RELOC_SUBTRACTOR,
            Arch::Aarch64 => entry.r_type == macho::ARM64_RELOC_SUBTRACTOR,
        }
    }

    fn is_addend(&self, entry: RelocationInfo) -> bool {
        self.arch == Arch::Aarch64 && entry.r_type == macho::ARM64_RELOC_ADDEND
    }

    /// The entry's target, and how much of its address the stored bytes already include.
    fn target(&self, entry: RelocationInfo) -> Option<(Target, u64)> {
        let number = entry.r_symbolnum as usize;
        if entry.r_extern {
            return Some(((*self.targets.get(number)?)?, 0));
        }
        let (_, header) = self.file.sections.get(number.checked_sub(1)?)?;
        Some((Target { address: self.starts[number - 1], name: None }, header.addr(LE)))
    }

    fn translate(
        &self,
        section: &Section<'_>,
        prefix: Option<RelocationInfo>,
        entry: RelocationInfo,
    ) -> Option<Relocation> {
        let offset = u64::from(entry.r_address);
        let stored = stored_value(section.bytes.get(offset as usize..)?, entry.r_length)?;
        let Recipe(value, mut base, field) = match self.arch {
            Arch::X86_64 => x86_64_recipe(entry)?,
            Arch::Aarch64 => arm64_recipe(entry, stored as u32)?,
        };
        let (target, included) = self.target(entry)?;
        let mut addend = match (self.arch, base) {
            (Arch::X86_64, Base::Place) if entry.r_extern => stored.wrapping_sub(4),
            (Arch::X86_64, Base::Place) => {
                stored.wrapping_add(section.display_start).wrapping_add(offset)
            }
            _ if !field.is_instruction() && value == Value::Target => stored,
            _ if entry.r_extern => 0,
            _ => return None,
        }
        .wrapping_sub(included);
        match prefix {
            Some(prefix) if prefix.r_address != entry.r_address => return None,
            Some(prefix) if self.is_addend(prefix) => {
                addend = sign_extend(prefix.r_symbolnum.into(), 24)
            }
            Some(prefix) if base == Base::Zero => {
                let (subtrahend, included) = self.target(prefix)?;
                base = Base::Address(subtrahend.address.wrapping_sub(included));
            }
            Some(_) => return None,
            None => {}
        }
        Some(Relocation {
            offset,
            recipe: Recipe(value, base, field),
            target,
            addend: addend as i64,
        })
    }
}

fn sign_extend(value: u64, bits: u32) -> u64 {
    ((value << (64 - bits)) as i64 >> (64 - bits)) as u64
}

fn stored_value(bytes: &[u8], log_size: u8) -> Option<u64> {
    match log_size {
        2 => Some(sign_extend(u32::from_le_bytes(*bytes.first_chunk()?).into(), 32)),
        3 => Some(u64::from_le_bytes(*bytes.first_chunk()?)),
        _ => None,
    }
}

/// `SIGNED_1` and its kin need nothing special: their stored addend allows for the longer instruction.
fn x86_64_recipe(entry: RelocationInfo) -> Option<Recipe> {
    let value = match entry.r_type {
        macho::X86_64_RELOC_UNSIGNED if !entry.r_pcrel => {
            return Some(Recipe(Value::Target, Base::Zero, Field::Bytes(1 << entry.r_length)));
        }
        macho::X86_64_RELOC_BRANCH
        | macho::X86_64_RELOC_SIGNED
        | macho::X86_64_RELOC_SIGNED_1
        | macho::X86_64_RELOC_SIGNED_2
        | macho::X86_64_RELOC_SIGNED_4 => Value::Target,
        macho::X86_64_RELOC_GOT_LOAD | macho::X86_64_RELOC_GOT => Value::GotSlot,
        macho::X86_64_RELOC_TLV => Value::ThreadSlot,
        _ => return None,
    };
    (entry.r_pcrel && entry.r_length == 2).then_some(Recipe(value, Base::Place, Field::Signed(4)))
}

fn arm64_recipe(entry: RelocationInfo, instruction: u32) -> Option<Recipe> {
    let data = Field::Bytes(1 << entry.r_length);
    let low = Field::Low12(offset_scale(instruction));
    Some(match entry.r_type {
        macho::ARM64_RELOC_UNSIGNED => Recipe(Value::Target, Base::Zero, data),
        macho::ARM64_RELOC_BRANCH26 => Recipe(Value::Target, Base::Place, Field::Words(26)),
        macho::ARM64_RELOC_PAGE21 => Recipe(Value::Target, Base::Page, Field::Adrp),
        macho::ARM64_RELOC_PAGEOFF12 => Recipe(Value::Target, Base::Zero, low),
        macho::ARM64_RELOC_GOT_LOAD_PAGE21 => Recipe(Value::GotSlot, Base::Page, Field::Adrp),
        macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12 => Recipe(Value::GotSlot, Base::Zero, low),
        macho::ARM64_RELOC_TLVP_LOAD_PAGE21 => Recipe(Value::ThreadSlot, Base::Page, Field::Adrp),
        macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12 => Recipe(Value::ThreadSlot, Base::Zero, low),
        macho::ARM64_RELOC_POINTER_TO_GOT if entry.r_pcrel => {
            Recipe(Value::GotSlot, Base::Place, data)
        }
        macho::ARM64_RELOC_POINTER_TO_GOT => Recipe(Value::GotSlot, Base::Zero, data),
        _ => return None,
    })
}

/// One relocation type serves `add` and every load and store, which scale their offset by their size.
fn offset_scale(instruction: u32) -> u8 {
    let is_load_or_store = instruction & 0x3b00_0000 == 0x3900_0000;
    let is_128_bits = instruction & 0xc480_0000 == 0x0480_0000;
    match (is_load_or_store, is_128_bits) {
        (false, _) => 0,
        (true, true) => 4,
        (true, false) => (instruction >> 30) as u8,
    }
}
