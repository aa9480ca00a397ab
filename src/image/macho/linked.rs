//! Loads a Mach-O executable, library or bundle.

use std::borrow::Cow;

use object::LittleEndian as LE;
use object::macho;
use object::read::macho::{ExportData, MachHeader as _, Section as _};

use super::symbols::{is_import, is_weak_reference, scope, without_underscore};
use super::{File, exceptions, pointers};
use crate::base::arch::Arch;
use crate::image::error::Problem;
use crate::image::memory::Fixups;
use crate::image::sections::{Sections, merged};
use crate::image::symbols::{Name, Scope, Symbol, SymbolKind, Symbols};
use crate::image::unwind::Unwind;
use crate::image::{FileKind, Format, Image, Origin};

pub(super) fn load<'data>(
    file: &File<'data>,
    origin: Origin<'data>,
    arch: Arch,
) -> Result<Image<'data>, Problem> {
    let is_executable = file.header.filetype(LE) == macho::MH_EXECUTE;
    let kind = if is_executable { FileKind::Executable } else { FileKind::Shared };
    let mut image = Image::empty(origin, arch, Format::MachO, kind);
    image.is_position_dependent = is_executable && !file.header.flags(LE).contains(macho::MH_PIE);
    image.libraries = file.libraries.clone();
    let headers = file
        .sections
        .iter()
        .enumerate()
        .filter(|(_, (_, s))| !s.flags(LE).contains(macho::S_ATTR_DEBUG));
    let sections = headers.map(|(index, (_, header))| file.section(index, header.addr(LE)));
    image.sections = Sections::new(sections.collect::<Result<_, _>>()?)?;
    read_symbols(file, &mut image)?;

    let base = file.base();
    let runs = file
        .data_in_code()?
        .map(|run| base.saturating_add(run.start)..base.saturating_add(run.end));
    image.data_in_code = merged(runs.collect());
    if let Some(table) = file.table(macho::LC_FUNCTION_STARTS) {
        let starts: Vec<u64> =
            table.function_starts(LE, file.data, base)?.collect::<Result<_, _>>()?;
        image.unwind = Unwind::from_starts(&starts, &image.sections);
    }
    image.unwind.list_handlers(exceptions::in_linked(&image.sections, base).unwrap_or_default());
    image.fixups = Fixups::Pointers(pointers::read(file, &mut image)?);
    Ok(image)
}

fn read_symbols<'data>(file: &File<'data>, image: &mut Image<'data>) -> Result<(), Problem> {
    let mut symbols = Vec::new();
    let mut has_private_symbols = false;
    for entry in file.symbols {
        if is_import(entry) {
            image.imports.add(file.name_bytes(entry), is_weak_reference(entry));
        } else if let Some((index, _)) = file.position(entry) {
            symbols.extend(file.symbol(entry, index, entry.n_value.get(LE)));
            has_private_symbols |= scope(entry) != Scope::Exported;
        }
    }
    image.is_stripped = !has_private_symbols;
    let exported_names = if image.is_stripped {
        add_exports(file, &image.sections, &mut symbols)?
    } else {
        Vec::new()
    };
    image.symbols =
        Symbols::new(vec![Cow::Borrowed(file.strings), Cow::Owned(exported_names)], symbols);
    Ok(())
}

/// Adds the symbols of the export trie, which outlives stripping. Returns their string table.
fn add_exports(
    file: &File<'_>,
    sections: &Sections<'_>,
    symbols: &mut Vec<Symbol>,
) -> Result<Vec<u8>, Problem> {
    let mut names = Vec::new();
    let exports = match (file.table(macho::LC_DYLD_EXPORTS_TRIE), file.dyld_info) {
        (Some(table), _) => table.exports_trie(LE, file.data)?,
        (None, Some(info)) => info.exports_trie(LE, file.data)?,
        (None, None) => return Ok(names),
    };
    // Names share their prefixes in the trie, so a small one can spell out a great deal.
    let limit = (64 * file.data.len()).min(1 << 30);
    let mut spelled = 0;
    let base = file.base();
    for export in exports {
        let export = export?;
        spelled += export.name().len() + 1;
        if spelled > limit {
            return Err(Problem::corrupt("its export trie has no end"));
        }
        let ExportData::Regular { address } = export.data() else { continue };
        let address = base.wrapping_add(*address);
        let kind = if sections.code_at(address).is_some() {
            SymbolKind::Function
        } else {
            SymbolKind::Data
        };
        let name = Name { table: 1, offset: names.len() as u32 };
        symbols.push(Symbol { address, size: 0, name, kind, scope: Scope::Exported });
        names.extend(without_underscore(export.name()).iter().chain(b"\0"));
    }
    Ok(names)
}
