//! Loads an ELF executable or shared library. Its segments say what is in memory, and its section
//! headers, if it still has them, divide that up.

use std::borrow::Cow;
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf;
use object::read::elf::{FileHeader as _, SectionHeader as _, Sym as _};

use super::dynamic::{Dynamic, Mapping};
use super::symbols::{Entry, Gatherer, Table, is_undefined, is_weak, static_scope};
use super::{DynamicRelocations, File, SectionHeader, go, has_flag, is_executable};
use crate::base::arch::Arch;
use crate::image::error::Problem;
use crate::image::memory::Fixups;
use crate::image::sections::{Access, Content, Section, Sections, address_range};
use crate::image::symbols::{Scope, Symbol, SymbolKind, text};
use crate::image::unwind::Unwind;
use crate::image::{FileKind, Format, Image, Origin, thread_locals};

const FULL: u8 = 0;
const DYNAMIC: u8 = 1;

pub(super) fn load<'data>(
    file: &File<'data>,
    origin: Origin<'data>,
    arch: Arch,
) -> Result<Image<'data>, Problem> {
    let dynamic = Dynamic::parse(file)?;
    if dynamic.mappings.is_empty() {
        return Err(Problem::corrupt("it has no segment to load"));
    }
    let mut image = Image::empty(origin, arch, Format::Elf, FileKind::Shared);
    image.libraries = dynamic.libraries()?;
    image.declared = dynamic.entries(file.header.e_entry(LE));
    image.thread_block = dynamic.thread_block();
    image.is_position_dependent = file.header.e_type(LE) == elf::ET_EXEC;
    if image.is_position_dependent
        || dynamic.has_flag(elf::DT_FLAGS_1, elf::DF_1_PIE.0)
        || (dynamic.segment(elf::PT_INTERP).is_some() && image.libraries.soname.is_none())
    {
        image.kind = FileKind::Executable;
    }
    image.sections = Sections::new(divide(file, &dynamic)?)?;
    let frames = image.sections.iter().find(|section| section.name == ".eh_frame");
    let index = dynamic.segment(elf::PT_GNU_EH_FRAME).map(|segment| segment.start);
    image.unwind = Unwind::from_eh_frame(frames.map(|section| section.range.start), index);

    let full = Table::in_section(file, elf::SHT_SYMTAB)?;
    let exported = match Table::in_section(file, elf::SHT_DYNSYM)? {
        table if table.entries.is_empty() => dynamic.symbols()?,
        table => table,
    };
    let relocations = DynamicRelocations::new(file, &dynamic, exported, arch)?;
    let mut gatherer = gather([full, exported], &dynamic, &mut image);
    name_resolvers_after_stubs(&mut gatherer.symbols, &image.sections, &relocations);
    image.is_stripped = full.entries.is_empty();
    image.fixups = Fixups::Dynamic(relocations);
    if let Some((names, functions)) =
        image.is_stripped.then(|| go::functions(&image, FULL)).flatten()
    {
        gatherer.tables[usize::from(FULL)].strings = names;
        gatherer.symbols.extend(functions);
    }
    gatherer.finish(&mut image);
    Ok(image)
}

fn divide<'data>(
    file: &File<'data>,
    dynamic: &Dynamic<'data>,
) -> Result<Vec<Section<'data>>, Problem> {
    let relro = dynamic.segment(elf::PT_GNU_RELRO).unwrap_or_default();
    let mut sections = Vec::new();
    for (index, header) in
        file.sections.iter().enumerate().filter(|(_, header)| is_in_memory(header))
    {
        let range = address_range(header.sh_addr(LE), header.sh_size(LE))?;
        let Some(mapping) = dynamic.mapping_at(range.start) else { continue };
        let mut section = slice(mapping, range, &relro);
        section.index = Some(index);
        section.name = text(file.name_of(header));
        section.content = match &*section.name {
            _ if !is_executable(header) => Content::Data,
            ".plt" | ".plt.got" | ".plt.sec" | ".plt.bnd" | ".iplt" => Content::Stubs,
            _ => section.content,
        };
        if matches!(&*section.name, ".got" | ".got.plt" | ".igot.plt") {
            section.access = Access::Constant;
        }
        sections.push(section);
    }
    if sections.is_empty() {
        for mapping in &dynamic.mappings {
            let Range { start, end } = mapping.range;
            let (low, high) = (relro.start.clamp(start, end), relro.end.clamp(start, end));
            sections.extend(
                [start..low, low..high, high..end].map(|part| slice(mapping, part, &relro)),
            );
        }
    }
    Ok(sections)
}

/// The thread-local section of zeros takes up no addresses, so its own overlap others.
fn is_in_memory(header: &SectionHeader) -> bool {
    has_flag(header, elf::SHF_ALLOC)
        && !(has_flag(header, elf::SHF_TLS) && header.sh_type(LE) == elf::SHT_NOBITS)
}

/// The part of `mapping` at `range`, which starts inside it.
fn slice<'data>(mapping: &Mapping<'data>, range: Range<u64>, relro: &Range<u64>) -> Section<'data> {
    let offset = range.start - mapping.range.start;
    let bytes = mapping.bytes.get(offset as usize..).unwrap_or_default();
    let bytes = &bytes[..bytes.len().min((range.end - range.start) as usize)];
    let access = match mapping.is_writable {
        false => Access::Constant,
        true if relro.start <= range.start && range.end <= relro.end => Access::AfterStartUp,
        true => Access::Writable,
    };
    let is_code = mapping.is_executable && !bytes.is_empty();
    Section {
        name: Cow::Borrowed("LOAD"),
        index: None,
        display_start: range.start,
        range: if is_code { range.start..range.start + bytes.len() as u64 } else { range },
        bytes: Cow::Borrowed(bytes),
        file_offset: mapping.file_offset.saturating_add(offset),
        content: if is_code { Content::Code } else { Content::Data },
        access,
    }
}

fn address_of(entry: &Entry) -> Option<u64> {
    match entry.st_value(LE) {
        _ if entry.st_shndx(LE) == elf::SHN_ABS => None,
        offset if entry.st_type() == elf::STT_TLS => thread_locals::address(offset),
        0 => None,
        address => Some(address),
    }
}

fn gather<'data>(
    tables: [Table<'data>; 2],
    dynamic: &Dynamic<'data>,
    image: &mut Image<'data>,
) -> Gatherer<'data> {
    let [full, exported] = tables;
    let mut gatherer = Gatherer::new(tables);
    for entry in full.entries.iter().filter(|entry| !is_undefined(entry)) {
        if let Some(address) = address_of(entry) {
            gatherer.add(FULL, entry, address, static_scope(entry));
        }
    }
    for (entry, is_old) in exported.entries.iter().zip(dynamic.old_versions()).skip(1) {
        let scope = match static_scope(entry) {
            _ if is_undefined(entry) => {
                image.imports.add(exported.name(entry), is_weak(entry));
                Scope::Local
            }
            Scope::Global if is_old => Scope::OldVersion,
            Scope::Global => Scope::Exported,
            scope => scope,
        };
        // An import has an address here if its stub stands for it throughout the program.
        if let Some(address) =
            address_of(entry).filter(|at| !is_undefined(entry) || image.is_stub(*at))
        {
            gatherer.add(DYNAMIC, entry, address, scope);
        }
    }
    gatherer
}

/// Where an IFUNC's address is taken, lld moves its symbol from the resolver to its stub in
/// `.iplt`. The stubs are in the order of their slots, which leads back to the resolver.
fn name_resolvers_after_stubs(
    symbols: &mut Vec<Symbol>,
    sections: &Sections<'_>,
    relocations: &DynamicRelocations<'_>,
) {
    let Some(stubs) = sections.iter().find(|section| section.name == ".iplt") else { return };
    let resolvers = relocations.resolvers();
    let size = stubs.range.end - stubs.range.start;
    let Some(stub_size) = [16, 24].into_iter().find(|each| each * resolvers.len() as u64 == size)
    else {
        return;
    };
    let moved =
        symbols.iter().filter(|symbol| stubs.range.contains(&symbol.address)).map(|symbol| {
            let address = resolvers[((symbol.address - stubs.range.start) / stub_size) as usize];
            Symbol { address, size: 0, kind: SymbolKind::Resolver, ..*symbol }
        });
    symbols.extend(moved.collect::<Vec<_>>());
}
