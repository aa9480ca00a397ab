//! Links an ELF object on its own.

use std::borrow::Cow;

use object::elf;
use object::read::elf::{Crel, SectionHeader as _, Sym as _};
use object::{LittleEndian as LE, SymbolIndex};

use super::symbols::{Entry, Gatherer, Table, is_undefined, is_weak, static_scope};
use super::{File, SectionHeader, has_flag, is_executable, recipes};
use crate::base::arch::Arch;
use crate::image::error::Problem;
use crate::image::link::{Demands, Layout, Linker, Piece, Relocation, Target, made_up_section};
use crate::image::sections::{Access, Content, Section};
use crate::image::symbols::{Name, text};
use crate::image::unwind::Unwind;
use crate::image::{FileKind, Format, Image, Origin};

/// x86_64's common symbols of the large code model.
const SHN_LARGE_COMMON: u16 = 0xff02;

/// The sections that take up memory, by their number in the file.
type Loaded<'data> = Vec<Option<Section<'data>>>;

pub(super) fn load<'data>(
    file: &File<'data>,
    origin: Origin<'data>,
    arch: Arch,
) -> Result<Image<'data>, Problem> {
    refuse_shared_bytes(file)?;
    let table = Table::in_section(file, elf::SHT_SYMTAB)?;
    let layout = lay_out(file, &table)?;
    let mut image = Image::empty(origin, arch, Format::Elf, FileKind::Object);
    image.imports = layout.imports();
    image.is_stripped = table.entries.is_empty() && file.has_code();

    let mut sections = place_sections(file, &layout)?;
    let mut gatherer = Gatherer::new([table, Table::default()]);
    let targets = resolve_symbols(file, &table, &layout, &mut sections, &mut gatherer, &mut image)?;
    let mut relocator = Relocator { arch, table, targets, linker: Linker::new(arch, layout) };
    for header in file.sections.iter() {
        let relocated = sections.get_mut(header.sh_info(LE) as usize).and_then(Option::as_mut);
        if let Some(section) = relocated {
            relocator.apply_table(file, header, section)?;
        }
    }
    relocator.linker.finish(sections.into_iter().flatten().collect(), &mut image)?;
    gatherer.finish(&mut image);
    let frames = image.sections.iter().find(|section| section.name == ".eh_frame");
    image.unwind = Unwind::from_eh_frame(frames.map(|section| section.range.start), None);
    Ok(image)
}

/// Sections that all claim the same bytes would make the work grow with the square of the size.
fn refuse_shared_bytes(file: &File<'_>) -> Result<(), Problem> {
    let mut total = 0_usize;
    for section in file.sections.iter().skip(1) {
        total = total.saturating_add(file.bytes_of(section)?.len());
    }
    if total > file.data.len() { Err(Problem::corrupt("its sections overlap")) } else { Ok(()) }
}

fn is_common(entry: &Entry) -> bool {
    entry.st_shndx(LE) == elf::SHN_COMMON || entry.st_shndx(LE).0 == SHN_LARGE_COMMON
}

/// Lays out a piece for each section that takes up memory, then one for each common symbol.
fn lay_out(file: &File<'_>, table: &Table<'_>) -> Result<Layout, Problem> {
    let sections =
        file.sections.iter().filter(|s| has_flag(s, elf::SHF_ALLOC)).map(|section| Piece {
            size: section.sh_size(LE),
            align: section.sh_addralign(LE),
            is_code: is_executable(section),
            is_thread_local: has_flag(section, elf::SHF_TLS),
        });
    let commons = table.entries.iter().filter(|entry| is_common(entry)).map(|entry| Piece {
        size: entry.st_size(LE),
        align: entry.st_value(LE),
        is_code: false,
        is_thread_local: entry.st_type() == elf::STT_TLS,
    });
    let demands = Demands {
        symbols: table.entries.len(),
        imports: table.entries.iter().filter(|entry| is_undefined(entry)).count(),
        has_ifuncs: table.entries.iter().any(|entry| entry.st_type() == elf::STT_GNU_IFUNC),
    };
    Layout::new(&sections.chain(commons).collect::<Vec<_>>(), &demands)
}

fn place_sections<'data>(file: &File<'data>, layout: &Layout) -> Result<Loaded<'data>, Problem> {
    let mut addresses = layout.addresses.iter();
    let place = |(index, header): (usize, &SectionHeader)| {
        let Some(&start) = has_flag(header, elf::SHF_ALLOC).then(|| addresses.next()).flatten()
        else {
            return Ok(None);
        };
        let (name, bytes) = (text(file.name_of(header)), file.bytes_of(header)?);
        let access = match has_flag(header, elf::SHF_WRITE) {
            false => Access::Constant,
            true if is_relro_name(&name) => Access::AfterStartUp,
            true => Access::Writable,
        };
        let is_code = is_executable(header) && !bytes.is_empty();
        Ok(Some(Section {
            name,
            index: Some(index),
            range: start..start + header.sh_size(LE),
            display_start: header.sh_addr(LE),
            bytes: Cow::Borrowed(bytes),
            file_offset: header.sh_offset(LE),
            content: if is_code { Content::Code } else { Content::Data },
            access,
        }))
    };
    file.sections.iter().enumerate().map(place).collect()
}

/// The names that linkers put in RELRO. `.data.rel.root` is a writable variable called `root`.
fn is_relro_name(name: &str) -> bool {
    name.strip_prefix(".data.rel.ro").is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// What a relocation against each symbol refers to. Adds a section for each common symbol.
fn resolve_symbols<'data>(
    file: &File<'data>,
    table: &Table<'data>,
    layout: &Layout,
    sections: &mut Loaded<'data>,
    gatherer: &mut Gatherer<'data>,
    image: &mut Image<'data>,
) -> Result<Vec<Option<Target>>, Problem> {
    // This table knows the section numbers that do not fit in a symbol's 16 bits.
    let numbering = file.sections.symbols(LE, file.data, elf::SHT_SYMTAB)?;
    let mut commons = layout.addresses.iter().skip(sections.iter().flatten().count());
    let section_count = sections.len();
    let resolve = |(index, entry): (usize, &Entry)| {
        let name = table.is_name(entry).then(|| Name { table: 0, offset: entry.st_name(LE) });
        let address = if index == 0 || entry.st_shndx(LE) == elf::SHN_ABS {
            entry.st_value(LE)
        } else if is_undefined(entry) {
            match table.name(entry) {
                b"_GLOBAL_OFFSET_TABLE_" => layout.got_start(),
                name => image.imports.add(name, is_weak(entry)),
            }
        } else if is_common(entry) {
            let start = *commons.next()?;
            sections.push(Some(made_up_section("COMMON", start..start + entry.st_size(LE))));
            gatherer.add(0, entry, start, static_scope(entry));
            start
        } else {
            let number = numbering.symbol_section(LE, entry, SymbolIndex(index)).ok()??;
            let range = &sections[..section_count].get(number.0)?.as_ref()?.range;
            let address = range.start.checked_add(entry.st_value(LE))?;
            if address <= range.end {
                gatherer.add(0, entry, address, static_scope(entry));
            }
            if is_weak(entry) && !has_flag(file.sections.section(number).ok()?, elf::SHF_GROUP) {
                image.placeholders.insert(address);
            }
            if entry.st_type() == elf::STT_GNU_IFUNC {
                image.imports.picked_by(address)?
            } else {
                address
            }
        };
        Some(Target { address, name })
    };
    Ok(table.entries.iter().enumerate().map(resolve).collect())
}

struct Relocator<'data> {
    arch: Arch,
    table: Table<'data>,
    targets: Vec<Option<Target>>,
    linker: Linker,
}

impl Relocator<'_> {
    /// Applies the relocations in `header`, if it is a table of them.
    fn apply_table(
        &mut self,
        file: &File<'_>,
        header: &SectionHeader,
        section: &mut Section<'_>,
    ) -> Result<(), Problem> {
        if let Some((entries, _)) = header.rela(LE, file.data)? {
            entries.iter().for_each(|entry| self.apply(section, Crel::from_rela(entry, LE, false)));
        } else if let Some((entries, _)) = header.crel(LE, file.data)?.filter(|(e, _)| e.is_rela())
        {
            for entry in entries {
                self.apply(section, entry?);
            }
        } else if matches!(header.sh_type(LE), elf::SHT_REL | elf::SHT_CREL) {
            self.linker.give_up(section, None, "a table of relocations with no addends".to_owned());
        }
        Ok(())
    }

    fn apply(&mut self, section: &mut Section<'_>, entry: Crel) {
        if let Err(reason) = self.try_apply(section, entry) {
            let symbol = self.table.entries.get(entry.r_sym as usize).map(|s| self.table.name(s));
            let against = symbol
                .filter(|name| !name.is_empty())
                .map(|s| format!(" against {:.200}", text(s)));
            let (kind, against) = (entry.r_type.0, against.unwrap_or_default());
            let description =
                format!("{} relocation type {kind}{against}, which {reason}", self.arch);
            self.linker.give_up(section, Some(entry.r_offset), description);
        }
    }

    fn try_apply(&mut self, section: &mut Section<'_>, entry: Crel) -> Result<(), &'static str> {
        if recipes::is_marker(self.arch, entry.r_type) {
            return Ok(());
        }
        let recipe = recipes::recipe(self.arch, entry.r_type).ok_or("is not supported")?;
        let target = self.targets.get(entry.r_sym as usize).copied().flatten();
        let target = target.ok_or("refers to nothing in memory")?;
        self.linker.apply(
            section,
            Relocation { offset: entry.r_offset, recipe, target, addend: entry.r_addend },
        )
    }
}
