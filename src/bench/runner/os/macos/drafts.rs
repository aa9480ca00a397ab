//! Files that have no name. macOS cannot give them one, so they only show that there is room.

use std::fs::File;
use std::io;
use std::path::Path;

pub(in crate::bench::runner) fn open(folder: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder)
}

pub(in crate::bench::runner) fn name(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
