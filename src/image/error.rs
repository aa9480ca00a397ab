//! Why a file cannot be used, in words that say what the file is and what to do.

use std::io;

/// A file that cannot be used. Its message names the file, the cause and any remedy.
#[derive(Debug, thiserror::Error)]
#[error("{label}: {problem}")]
pub(crate) struct LoadError {
    label: String,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("cannot read it: {}", crate::base::error::describe(.0))]
    Unreadable(#[from] io::Error),
    #[error("it is {0}, not a regular file; name an object file, a library or an executable")]
    NotAFile(&'static str),
    #[error("the file is empty")]
    Empty,
    #[error("the file is larger than the limit of {0} GiB")]
    TooLarge(u64),
    #[error("it is {0}; asmgate reads 64-bit ELF and Mach-O files for x86_64 and aarch64")]
    Foreign(String),
    #[error("the file is truncated: its {part} would end at byte {end}, but it has only {size}")]
    Truncated { part: &'static str, end: u64, size: usize },
    #[error("the file is truncated or corrupt: {0}")]
    Corrupt(String),
    #[error(
        "it is {0} for link-time optimisation (LTO), with no machine code yet; name the linked \
         program, or compile without LTO or with -ffat-lto-objects"
    )]
    Bitcode(&'static str),
    #[error(
        "it holds debug information but no code; name the program or library that it describes"
    )]
    DebugOnly,
    #[error("it is a core dump; name the executable that made it")]
    CoreDump,
    #[error("it is a linker script, not a library; name one of the files that it lists: {0}")]
    LinkerScript(String),
    #[error("it is an archive with no object file in it")]
    NoObjects,
    #[error("it holds Rust metadata but no machine code; {RUST_INLINING}")]
    RustMetadata,
}

pub(super) const RUST_INLINING: &str = "rustc leaves small, generic and #[inline] functions to be \
    inlined into their callers, so a library has no code for them: add #[inline(never)] to a \
    function that is not generic, or name the final executable";

impl Problem {
    pub fn corrupt(what: &str) -> Problem {
        Problem::Corrupt(what.to_owned())
    }

    pub fn in_file(self, label: &str) -> LoadError {
        LoadError { label: label.to_owned(), problem: self }
    }
}

impl From<object::Error> for Problem {
    fn from(error: object::Error) -> Problem {
        Problem::Corrupt(error.to_string().replacen("Invalid", "invalid", 1))
    }
}

/// The `size` bytes at `offset`, which the file's headers say hold `part`.
pub(super) fn file_part<'data>(
    data: &'data [u8],
    offset: u64,
    size: u64,
    part: &'static str,
) -> Result<&'data [u8], Problem> {
    if size == 0 {
        return Ok(&[]);
    }
    let end = offset.saturating_add(size);
    data.get(offset as usize..end as usize).ok_or(Problem::Truncated {
        part,
        end,
        size: data.len(),
    })
}

impl From<LoadError> for crate::base::error::Error {
    fn from(error: LoadError) -> Self {
        Self::new(error.to_string())
    }
}
