//! Files into linked address spaces: functions, bytes, names and pointers. Knows no instructions.
//!
//! Every form of input comes out looking like a linked program. An object file's sections are laid
//! out at distinct addresses and its relocations are applied, through a made-up global offset
//! table. Every import, in any form of file, gets a made-up address that holds no code. So later
//! stages never see a relocation, and "what does this call?" is "what names has this address?".

use std::ops::Range;
use std::path::Path;

use crate::arch::Arch;

/// A file that cannot be used. Its message names the file, the cause and any remedy.
#[derive(Debug, thiserror::Error)]
#[error("todo")]
pub(crate) struct LoadError {}

/// The bytes of one file, and of a thin archive's members.
pub(crate) struct Input {}

impl Input {
    pub fn open(_path: &Path) -> Result<Input, LoadError> {
        todo!()
    }

    pub fn from_static(_name: &str, _bytes: &'static [u8]) -> Input {
        todo!()
    }

    pub fn from_bytes(_name: &str, _bytes: Vec<u8>) -> Input {
        todo!()
    }

    /// One image for a plain file, and one for each member or slice of an archive or universal file.
    pub fn images(&self) -> Result<Vec<Image<'_>>, LoadError> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Elf,
    MachO,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Function {
    /// Its addresses. The end comes from the symbol, the unwind table or the next symbol.
    pub range: Range<u64>,
    /// Every symbol at its start, best first, still mangled, with no version and no Mach-O
    /// underscore. Empty for a function known only from the unwind table.
    pub names: Vec<String>,
}

/// A function that a pattern matched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Match {
    pub function: Function,
    /// The one of its names that matched.
    pub name: String,
}

/// One linked address space. It is `Sync`, and builds its tables only when they are asked for.
pub(crate) struct Image<'data> {
    _data: &'data [u8],
}

impl Image<'_> {
    pub fn arch(&self) -> Arch {
        todo!()
    }

    pub fn format(&self) -> Format {
        todo!()
    }

    /// The file as people write it: `a.o`, `libm.a(sin.o)`.
    pub fn label(&self) -> &str {
        todo!()
    }

    /// Every function, by address. Cold parts are functions of their own here; linker stubs are not.
    pub fn functions(&self) -> &[Function] {
        todo!()
    }

    /// The functions that the pattern matches, by address. Exact matches hide glob matches, and a
    /// glob matches no cold part.
    pub fn find(&self, _pattern: &NamePattern) -> Vec<Match> {
        todo!()
    }

    /// The function whose range holds `address`.
    pub fn function_containing(&self, _address: u64) -> Option<Function> {
        todo!()
    }

    /// The names of the function, import or data that starts at `address`, as in [`Function::names`].
    pub fn names_at(&self, _address: u64) -> Vec<String> {
        todo!()
    }

    /// The code from `address` to the end of its section. `None` for data, for an import, and for
    /// the made-up address that stands for whatever an IFUNC resolver picks.
    pub fn code_at(&self, _address: u64) -> Option<&[u8]> {
        todo!()
    }

    /// The little-endian value of `size` bytes (1 to 8) that the program never changes: read-only
    /// data, RELRO and import slots, with dynamic relocations applied for a load address of zero.
    pub fn constant_at(&self, _address: u64, _size: u8) -> Option<u64> {
        todo!()
    }

    /// The name of a relocation in `range` that was not applied, so that its bytes are not final.
    /// Thread-local offsets are applied, with made-up values.
    pub fn unapplied_relocation(&self, _range: Range<u64>) -> Option<String> {
        todo!()
    }

    /// The address that objdump prints for `address`.
    pub fn display_address(&self, _address: u64) -> u64 {
        todo!()
    }
}

/// A symbol, a demangled name with or without its hash or parameter list, or a glob.
#[derive(Clone, Debug)]
pub(crate) struct NamePattern {}

impl NamePattern {
    /// Text that is no valid glob, such as `operator[]`, still matches exactly.
    pub fn new(_text: &str) -> NamePattern {
        todo!()
    }

    pub fn as_str(&self) -> &str {
        todo!()
    }

    /// Whether it matches `symbol`, exactly or as a glob.
    pub fn matches(&self, _symbol: &str) -> bool {
        todo!()
    }
}

/// A symbol as people read it, with no Rust hash.
pub(crate) fn demangle(_symbol: &str) -> String {
    todo!()
}

/// The symbol of the function that a cold part (`f.cold`, `f.cold.1`) was split from.
pub(crate) fn cold_part_owner(_symbol: &str) -> Option<&str> {
    todo!()
}

/// Says why no image has a function matching `pattern`: the nearest names, the likely cause and its remedy.
pub(crate) fn explain_missing(_images: &[Image<'_>], _pattern: &NamePattern) -> String {
    todo!()
}
