//! Files into linked address spaces: functions, bytes, names and pointers.
//!
//! Every form of input comes out looking like a linked program. An object file's sections are laid
//! out at distinct addresses and its relocations are applied, through a made-up global offset
//! table. Every import, in any form of file, gets a made-up address that holds no code. So later
//! stages never see a relocation, and "what does this call?" is "what names has this address?".
//!
//! | Part | Job |
//! | --- | --- |
//! | `input`, `identify`, `container` | Read a file, say what it is, and take archives apart |
//! | `elf`, `macho`, `link` | Fill in an [`Image`] |
//! | `sections`, `symbols`, `imports`, `thread_locals`, `unwind`, `handlers` | Its tables |
//! | `memory`, `functions`, `undeclared`, `entries`, `find`, `explain`, `debug_info` | Questions about it |
//! | `names` | Demangling and patterns |

mod container;
mod debug_info;
mod elf;
mod entries;
mod error;
mod explain;
mod find;
mod functions;
mod handlers;
mod identify;
mod imports;
mod input;
mod link;
mod macho;
mod memory;
mod names;
mod sections;
mod symbols;
#[cfg(test)]
mod tests;
mod thread_locals;
mod undeclared;
mod unwind;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

pub(crate) use debug_info::{DebugInfo, Frame, InlinedCopy, Location, SourceMap};
pub(crate) use entries::EntryKind;
pub(crate) use explain::explain_missing;
pub(crate) use find::{Copies, Match, find_in};
pub(crate) use functions::Function;
pub(crate) use handlers::HandlerTable;
pub(crate) use input::Input;
pub(crate) use link::{Operand, Route};
pub(crate) use names::{
    Glob, NamePattern, RESOLVER_SUFFIX, RESUMED_SUFFIXES, callable_path, cold_part_owner, demangle,
    is_clone, is_mangled, is_moved_body, is_part, is_part_of, is_task_body, short_name,
};
pub(crate) use sections::merged;

use crate::base::arch::Arch;
use crate::machine::Kernel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Elf,
    MachO,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Object,
    Shared,
    Executable,
}

/// What a linked file tells the dynamic loader. `$ORIGIN` and `@rpath` are left as written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Libraries {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// `DT_RUNPATH`, or else `DT_RPATH`, split at colons; `LC_RPATH`.
    pub search_paths: Vec<String>,
}

/// The bytes of one image, and where they came from.
#[derive(Clone)]
struct Origin<'data> {
    label: String,
    path: Option<&'data Path>,
    data: &'data [u8],
}

/// One linked address space. It is `Sync`, and builds its larger tables only when they are asked for.
pub(crate) struct Image<'data> {
    origin: Origin<'data>,
    arch: Arch,
    format: Format,
    kind: FileKind,
    sections: sections::Sections<'data>,
    symbols: symbols::Symbols<'data>,
    imports: imports::Imports<'data>,
    fixups: memory::Fixups<'data>,
    unwind: unwind::Unwind,
    functions: functions::Index,
    /// Sorted and disjoint.
    data_in_code: Vec<Range<u64>>,
    /// Where aarch64's marks say that data begins, in ascending order.
    data_marks: Vec<u64>,
    /// An object's weak definitions, other than the copies of an inline function.
    placeholders: FxHashSet<u64>,
    libraries: Libraries,
    declared: entries::Declared,
    is_stripped: bool,
    holds_c_library: OnceLock<bool>,
    is_position_dependent: bool,
    thread_block: thread_locals::Block,
    container: Arc<container::Remarks<'data>>,
}

impl<'data> Image<'data> {
    /// An image with nothing in it, for a loader to fill.
    fn empty(origin: Origin<'data>, arch: Arch, format: Format, kind: FileKind) -> Image<'data> {
        Image {
            origin,
            arch,
            format,
            kind,
            sections: Default::default(),
            symbols: Default::default(),
            imports: Default::default(),
            fixups: memory::Fixups::Pointers(Vec::new()),
            unwind: Default::default(),
            functions: Default::default(),
            data_in_code: Vec::new(),
            data_marks: Vec::new(),
            placeholders: FxHashSet::default(),
            libraries: Libraries::default(),
            declared: Default::default(),
            is_stripped: false,
            holds_c_library: OnceLock::new(),
            is_position_dependent: false,
            thread_block: Default::default(),
            container: Arc::default(),
        }
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// The kernel that its traps are taken to enter.
    pub fn kernel(&self) -> Kernel {
        if self.format == Format::MachO { Kernel::Darwin } else { Kernel::Linux }
    }

    pub fn kind(&self) -> FileKind {
        self.kind
    }

    /// Whether the symbols of its local functions are gone.
    pub fn is_stripped(&self) -> bool {
        self.is_stripped
    }

    /// Whether it is an executable for one load address, whose code may hold absolute addresses.
    pub fn is_position_dependent(&self) -> bool {
        self.is_position_dependent
    }

    /// The file as people write it: `a.o`, `libm.a(sin.o)`.
    pub fn label(&self) -> &str {
        &self.origin.label
    }

    /// The same for the members of one file, and for no others.
    pub fn file_identity(&self) -> usize {
        Arc::as_ptr(&self.container).addr()
    }

    /// The file on disk that holds it.
    pub fn path(&self) -> Option<&Path> {
        self.origin.path
    }

    pub fn libraries(&self) -> &Libraries {
        &self.libraries
    }

    /// A sentence for each member or slice of the same file that may hold code but cannot be read.
    pub fn skipped_members(&self) -> &[String] {
        &self.container.skipped
    }

    /// A checksum of each of those.
    pub fn unread_checksums(&self) -> impl Iterator<Item = u32> {
        self.container.unread.iter().map(|bytes| crc32fast::hash(bytes))
    }
}
