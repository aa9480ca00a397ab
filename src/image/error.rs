//! Why a file cannot be used, in words that say what the file is and what to do.

use std::{fmt, io};

use crate::base::error::{Error, describe};

/// A file that cannot be used. Its message names the file, the cause and any remedy.
#[derive(Debug)]
pub(crate) struct LoadError {
    label: String,
    problem: Problem,
}

#[derive(Debug)]
pub(super) enum Problem {
    Unreadable(io::Error),
    NotAFile(&'static str),
    Empty,
    TooLarge(u64),
    Foreign(String),
    Truncated { part: &'static str, end: u64, size: usize },
    Corrupt(String),
    Bitcode(&'static str),
    DebugOnly,
    CoreDump,
    LinkerScript(String),
    NoObjects,
    RustMetadata,
}

impl LoadError {
    /// Whether the file was built for LTO, and so has no machine code.
    pub fn is_intermediate_code(&self) -> bool {
        matches!(self.problem, Problem::Bitcode(_))
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.label, self.problem)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Problem::Unreadable(cause) => write!(f, "cannot read it: {}", describe(cause)),
            Problem::NotAFile(what) => write!(
                f,
                "it is {what}, not a regular file; name an object file, a library or an executable"
            ),
            Problem::Empty => write!(f, "the file is empty"),
            Problem::TooLarge(what) => write!(f, "the file is larger than the limit of {what} GiB"),
            Problem::Foreign(what) => write!(
                f,
                "it is {what}; asmgate reads 64-bit ELF and Mach-O files for x86_64 and aarch64"
            ),
            Problem::Truncated { part, end, size } => write!(
                f,
                "the file is truncated: its {part} would end at byte {end}, but it has only {size}"
            ),
            Problem::Corrupt(what) => write!(f, "the file is truncated or corrupt: {what}"),
            Problem::Bitcode(what) => write!(
                f,
                "it is {what} for link-time optimisation (LTO), with no machine code yet; name the linked \
         program, or compile without LTO or with -ffat-lto-objects"
            ),
            Problem::DebugOnly => write!(
                f,
                "it holds debug information but no code; name the program or library that it describes"
            ),
            Problem::CoreDump => write!(f, "it is a core dump; name the executable that made it"),
            Problem::LinkerScript(what) => write!(
                f,
                "it is a linker script, not a library; name one of the files that it lists: {what}"
            ),
            Problem::NoObjects => write!(f, "it is an archive with no object file in it"),
            Problem::RustMetadata => {
                write!(f, "it holds Rust metadata but no machine code; {RUST_INLINING}")
            }
        }
    }
}

impl From<io::Error> for Problem {
    fn from(cause: io::Error) -> Problem {
        Problem::Unreadable(cause)
    }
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

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self::new(error.to_string())
    }
}
