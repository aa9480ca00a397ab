//! Loads 64-bit little-endian ELF: the headers, and what objects and linked files have in common.

mod dynamic;
mod go;
mod linked;
mod object_file;
mod recipes;
mod slots;
mod symbols;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader as _, SectionTable};

pub(super) use slots::DynamicRelocations;

use super::error::{Problem, file_part};
use super::symbols::text;
use super::{Image, Origin};
use crate::base::arch::Arch;

type Header = FileHeader64<LE>;
type SectionHeader = SectionHeader64<LE>;
type Segment = ProgramHeader64<LE>;

/// The checked headers of one file.
struct File<'data> {
    data: &'data [u8],
    header: &'data Header,
    sections: SectionTable<'data, Header>,
}

pub(super) fn load(origin: Origin<'_>, arch: Arch) -> Result<Image<'_>, Problem> {
    let file = File::parse(origin.data)?;
    match file.header.e_type(LE) {
        elf::ET_CORE => Err(Problem::CoreDump),
        _ if file.is_debug_only() => Err(Problem::DebugOnly),
        elf::ET_REL if file.is_gcc_lto_only() => Err(Problem::Bitcode("GCC's intermediate code")),
        elf::ET_REL => object_file::load(&file, origin, arch),
        elf::ET_EXEC | elf::ET_DYN => linked::load(&file, origin, arch),
        other => Err(Problem::Foreign(format!("an ELF file of unknown type {other:#x}"))),
    }
}

impl Image<'_> {
    /// Each dynamic symbol that has a version, with that version.
    pub fn symbol_versions(&self) -> Vec<(String, String)> {
        let read = || {
            let File { data, sections, .. } = File::parse(self.origin.data).ok()?;
            let (versions, symbols) = (
                sections.versions(LE, data).ok()??,
                sections.symbols(LE, data, elf::SHT_DYNSYM).ok()?,
            );
            let versioned = symbols.enumerate().filter_map(|(index, symbol)| {
                let version =
                    versions.version(versions.version_index(LE, index).index()).ok()??;
                Some((
                    text(symbols.symbol_name(LE, symbol).ok()?).into(),
                    text(version.name()).into(),
                ))
            });
            Some(versioned.collect())
        };
        read().unwrap_or_default()
    }
}

impl<'data> File<'data> {
    fn parse(data: &'data [u8]) -> Result<File<'data>, Problem> {
        file_part(data, 0, size_of::<Header>() as u64, "ELF header")?;
        let header = Header::parse(data)?;
        if header.e_shoff(LE) != 0 {
            let size = u64::from(header.e_shnum(LE).max(1)) * size_of::<SectionHeader>() as u64;
            file_part(data, header.e_shoff(LE), size, "section headers")?;
        }
        Ok(File { data, header, sections: header.sections(LE, data)? })
    }

    fn name_of(&self, section: &SectionHeader) -> &'data [u8] {
        self.sections.section_name(LE, section).unwrap_or_default()
    }

    fn bytes_of(&self, section: &SectionHeader) -> Result<&'data [u8], Problem> {
        let (offset, size) = section.file_range(LE).unwrap_or_default();
        file_part(self.data, offset, size, "sections")
    }

    fn has_code(&self) -> bool {
        let is_filled = |s: &SectionHeader| s.file_range(LE).is_some_and(|(_, size)| size > 0);
        self.sections.iter().any(|section| is_executable(section) && is_filled(section))
    }

    /// `objcopy --only-keep-debug` keeps the headers of code without its bytes; a `.dwo` has neither.
    fn is_debug_only(&self) -> bool {
        let is_sign = |section: &SectionHeader| {
            (is_executable(section) && section.sh_type(LE) == elf::SHT_NOBITS)
                || self.name_of(section) == b".debug_info.dwo"
        };
        !self.has_code() && self.sections.iter().any(is_sign)
    }

    fn is_gcc_lto_only(&self) -> bool {
        !self.has_code() && self.sections.iter().any(|s| self.name_of(s).starts_with(b".gnu.lto_"))
    }
}

fn has_flag(section: &SectionHeader, flag: elf::SectionFlags) -> bool {
    section.sh_flags(LE).contains(flag)
}

fn is_executable(section: &SectionHeader) -> bool {
    has_flag(section, elf::SHF_ALLOC) && has_flag(section, elf::SHF_EXECINSTR)
}
