//! Gets a file's bytes into memory, and refuses whatever is not a regular file.

use std::borrow::Cow;
use std::fs::{self, File, FileType};
use std::io::Read;
use std::ops::Deref;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use memmap2::{Mmap, UncheckedAdvice};

use super::error::{LoadError, Problem};
use super::{Image, Origin, container};

const MAX_FILE_GIB: u64 = 64;
/// Smaller files are copied, which is as quick, and safe from a build that rewrites them.
const MAP_FROM_BYTES: u64 = 256 << 10;

/// The bytes of one file, and of a thin archive's members.
pub(crate) struct Input {
    label: String,
    path: Option<PathBuf>,
    bytes: Bytes,
    thin_members: Vec<Input>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Input, LoadError> {
        let mut input = Input::open_alone(path, path.display().to_string())?;
        let members = container::thin_member_paths(&input.bytes);
        let folder = path.parent().unwrap_or(Path::new(""));
        for member in members.map_err(|problem| problem.in_file(&input.label))? {
            let label = format!("{}({})", input.label, member.display());
            input.thin_members.push(Input::open_alone(&folder.join(member), label)?);
        }
        Ok(input)
    }

    fn open_alone(path: &Path, label: String) -> Result<Input, LoadError> {
        let bytes = Bytes::read(path).map_err(|problem| problem.in_file(&label))?;
        Ok(Input { label, path: Some(path.to_owned()), bytes, thin_members: Vec::new() })
    }

    pub fn from_static(name: &str, bytes: &'static [u8]) -> Input {
        Input::in_memory(name, Cow::Borrowed(bytes))
    }

    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Input {
        Input::in_memory(name, Cow::Owned(bytes))
    }

    fn in_memory(name: &str, bytes: Cow<'static, [u8]>) -> Input {
        let bytes = Bytes::Held(bytes);
        Input { label: name.to_owned(), path: None, bytes, thin_members: Vec::new() }
    }

    /// One image for a plain file, and one for each member or slice of an archive or universal file.
    pub fn images(&self) -> Result<Vec<Image<'_>>, LoadError> {
        container::images(self.origin(), self.thin_members.iter().map(Input::origin).collect())
    }

    /// Gives back the memory of the pages that have been read. They are read again if needed.
    pub fn release_pages(&self) {
        if let Bytes::Mapped(map) = &self.bytes {
            // SAFETY: the mapping is a file's, shared and never written, so its pages come back the same.
            let advice = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
            // It is only advice, and a refusal changes nothing.
            drop(advice);
        }
    }

    fn origin(&self) -> Origin<'_> {
        let (label, path) = (self.label.clone(), self.path.as_deref());
        Origin { label, path, data: &self.bytes }
    }
}

pub(super) enum Bytes {
    Held(Cow<'static, [u8]>),
    Mapped(Mmap),
}

impl Bytes {
    pub fn read(path: &Path) -> Result<Bytes, Problem> {
        // Opening a device can act on it, so look first. The flag and the second look cover a
        // FIFO that takes the file's place in between.
        require_regular(fs::metadata(path)?.file_type())?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let metadata = file.metadata()?;
        require_regular(metadata.file_type())?;
        if metadata.len() > MAX_FILE_GIB << 30 {
            return Err(Problem::TooLarge(MAX_FILE_GIB));
        }
        if metadata.len() < MAP_FROM_BYTES {
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            file.take(metadata.len()).read_to_end(&mut bytes)?;
            return Ok(Bytes::Held(Cow::Owned(bytes)));
        }
        // SAFETY: the mapping is read-only. It is sound while nobody rewrites the file in place,
        // which no reader of mapped files can rule out; linkers replace their output instead.
        Ok(Bytes::Mapped(unsafe { Mmap::map(&file) }?))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Bytes::Held(bytes) => bytes,
            Bytes::Mapped(map) => map,
        }
    }
}

fn require_regular(kind: FileType) -> Result<(), Problem> {
    Err(Problem::NotAFile(match kind {
        _ if kind.is_file() => return Ok(()),
        _ if kind.is_dir() => "a directory",
        _ if kind.is_fifo() => "a FIFO (a pipe)",
        _ if kind.is_socket() => "a socket",
        _ => "a device",
    }))
}
