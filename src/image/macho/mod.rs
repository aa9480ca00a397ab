//! Loads 64-bit Mach-O: the load commands, and what objects and linked files have in common.

mod exceptions;
mod linked;
mod object_file;
mod pointers;
mod symbols;

use std::borrow::Cow;
use std::ops::Range;

use object::LittleEndian as LE;
use object::macho::{self, DataInCodeEntry, LinkeditDataCommand, MachHeader64, Nlist64};
use object::pod;
use object::read::macho::{
    LoadCommandData, LoadCommandVariant, MachHeader as _, Section as _, Segment as _,
};

use super::error::{Problem, file_part};
use super::sections::{Access, Content, Section, address_range};
use super::symbols::text;
use super::{Image, Libraries, Origin};
use crate::base::arch::Arch;

type Header = MachHeader64<LE>;
type Segment = macho::SegmentCommand64<LE>;
type SectionHeader = macho::Section64<LE>;

/// The load commands of one file.
struct File<'data> {
    data: &'data [u8],
    header: &'data Header,
    segments: Vec<&'data Segment>,
    /// A section's number is its index here, plus one.
    sections: Vec<(&'data Segment, &'data SectionHeader)>,
    symbols: &'data [Nlist64<LE>],
    strings: &'data [u8],
    dynamic_symbols: Option<&'data macho::DysymtabCommand<LE>>,
    dyld_info: Option<&'data macho::DyldInfoCommand<LE>>,
    tables: Vec<&'data LinkeditDataCommand<LE>>,
    libraries: Libraries,
}

pub(super) fn load(origin: Origin<'_>, arch: Arch) -> Result<Image<'_>, Problem> {
    let header = Header::parse(origin.data, 0)?;
    match header.filetype(LE) {
        macho::MH_CORE => Err(Problem::CoreDump),
        macho::MH_DSYM => Err(Problem::DebugOnly),
        macho::MH_OBJECT => object_file::load(&File::parse(header, origin.data)?, origin, arch),
        _ => linked::load(&File::parse(header, origin.data)?, origin, arch),
    }
}

impl<'data> File<'data> {
    fn parse(header: &'data Header, data: &'data [u8]) -> Result<File<'data>, Problem> {
        file_part(data, size_of::<Header>() as u64, header.sizeofcmds(LE).into(), "load commands")?;
        let mut file = File {
            data,
            header,
            segments: Vec::new(),
            sections: Vec::new(),
            symbols: &[],
            strings: &[],
            dynamic_symbols: None,
            dyld_info: None,
            tables: Vec::new(),
            libraries: Libraries::default(),
        };
        for command in header.load_commands(LE, data, 0)? {
            file.note(command?)?;
        }
        Ok(file)
    }

    fn note(&mut self, command: LoadCommandData<'data, LE>) -> Result<(), Problem> {
        let string = |at| command.string(LE, at).map(|bytes| text(bytes).into_owned());
        match command.variant()? {
            LoadCommandVariant::Segment64(segment, rest) => {
                self.segment_bytes(segment)?;
                self.segments.push(segment);
                self.sections.extend(segment.sections(LE, rest)?.iter().map(|s| (segment, s)));
            }
            LoadCommandVariant::Symtab(table) => {
                let size = u64::from(table.nsyms.get(LE)) * size_of::<Nlist64<LE>>() as u64;
                let entries = file_part(self.data, table.symoff.get(LE).into(), size, "symbols")?;
                self.symbols = pod::slice_from_all_bytes(entries).unwrap_or_default();
                let (offset, size) = (table.stroff.get(LE).into(), table.strsize.get(LE).into());
                self.strings = file_part(self.data, offset, size, "symbols' names")?;
            }
            LoadCommandVariant::Dysymtab(table) => self.dynamic_symbols = Some(table),
            LoadCommandVariant::DyldInfo(info) => self.dyld_info = Some(info),
            LoadCommandVariant::LinkeditData(table) => self.tables.push(table),
            LoadCommandVariant::Dylib(library) => {
                self.libraries.needed.push(string(library.dylib.name)?)
            }
            LoadCommandVariant::IdDylib(own) => {
                self.libraries.soname = Some(string(own.dylib.name)?)
            }
            LoadCommandVariant::Rpath(rpath) => {
                self.libraries.search_paths.push(string(rpath.path)?)
            }
            LoadCommandVariant::EncryptionInfo64(info) if info.cryptid.get(LE) != 0 => {
                return Err(Problem::Foreign("a Mach-O file whose code is encrypted".to_owned()));
            }
            _ => {}
        }
        Ok(())
    }

    fn table(&self, kind: macho::LoadCommandType) -> Option<&'data LinkeditDataCommand<LE>> {
        self.tables.iter().copied().find(|table| table.cmd.get(LE) == kind)
    }

    fn segment_bytes(&self, segment: &Segment) -> Result<&'data [u8], Problem> {
        file_part(self.data, segment.fileoff(LE), segment.filesize(LE), "segments")
    }

    /// The address of the header, from which a linked file counts its offsets.
    fn base(&self) -> u64 {
        let first = self.segments.iter().find(|s| s.fileoff(LE) == 0 && s.filesize(LE) != 0);
        first.map_or(0, |segment| segment.vmaddr(LE))
    }

    /// The section at `index` of `sections`, placed at `start`.
    fn section(&self, index: usize, start: u64) -> Result<Section<'data>, Problem> {
        let (segment, header) = self.sections[index];
        let file_offset = header.offset(LE).into();
        let bytes =
            file_part(self.data, file_offset, header.file_size(LE).unwrap_or(0), "sections")?;
        Ok(Section {
            name: text(header.name()),
            index: Some(index + 1),
            range: address_range(start, header.size(LE))?,
            display_start: header.addr(LE),
            bytes: Cow::Borrowed(bytes),
            file_offset,
            content: if bytes.is_empty() { Content::Data } else { content(header) },
            access: self.access(segment, header),
        })
    }

    fn access(&self, segment: &Segment, header: &SectionHeader) -> Access {
        // An object has one segment with every right, and its sections say where they will go.
        let is_read_only = match self.header.filetype(LE) {
            macho::MH_OBJECT => header.segment_name() == b"__TEXT",
            _ => !segment.initprot(LE).contains(macho::VM_PROT_WRITE),
        };
        if is_read_only || holds_slots(header) {
            Access::Constant
        } else if header.name() == b"__const" || segment.flags(LE).contains(macho::SG_READ_ONLY) {
            Access::AfterStartUp
        } else {
            Access::Writable
        }
    }

    /// The runs of `LC_DATA_IN_CODE`, as the file's own addresses less `base`.
    fn data_in_code(&self) -> Result<impl Iterator<Item = Range<u64>>, Problem> {
        let bytes = self.table(macho::LC_DATA_IN_CODE).map(|table| table.data(LE, self.data));
        let entries: &[DataInCodeEntry<LE>] =
            pod::slice_from_all_bytes(bytes.transpose()?.unwrap_or_default()).unwrap_or_default();
        Ok(entries.iter().map(|entry| {
            let start = u64::from(entry.offset.get(LE));
            start..start + u64::from(entry.length.get(LE))
        }))
    }
}

fn content(header: &SectionHeader) -> Content {
    let instructions = macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
    if header.section_type(LE) == macho::S_SYMBOL_STUBS
        || matches!(header.name(), b"__stub_helper" | b"__objc_stubs")
    {
        Content::Stubs
    } else if header.flags(LE).intersects(instructions) {
        Content::Code
    } else {
        Content::Data
    }
}

fn holds_slots(header: &SectionHeader) -> bool {
    matches!(
        header.section_type(LE),
        macho::S_NON_LAZY_SYMBOL_POINTERS | macho::S_LAZY_SYMBOL_POINTERS
    )
}
