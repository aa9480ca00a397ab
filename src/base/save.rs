//! Writing files so that a reader never sees half of one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::error::{Error, Result};
use super::files::special_kind;

const TEMPORARY_PREFIX: &str = ".asmgate-";
const TEMPORARY_LETTERS: usize = 6;

/// Replaces `path` in one step, keeping its permissions and any symbolic link to it.
/// Its folder must exist.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| PathBuf::from(path));
    replace(&target, contents.as_ref()).map_err(|cause| Error::io("write", path, &cause))
}

/// Removes what a [`write`] into `folder` left when its process was killed, if it can.
pub(crate) fn remove_leftovers(folder: &Path) {
    let is_random =
        |it: &str| it.len() == TEMPORARY_LETTERS && it.bytes().all(|it| it.is_ascii_alphanumeric());
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().strip_prefix(TEMPORARY_PREFIX).is_some_and(is_random)
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if let Some(old) = old.as_ref().filter(|old| !old.is_file()) {
        return Err(io::Error::other(format!("it is {}, not a file", special_kind(old))));
    }
    let mut temporary = temporary_beside(path)?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file_mut().write_all(contents)?;
    temporary.as_file().sync_data()?;
    temporary.persist(path).map(drop).map_err(|failure| failure.error)
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    // Opened here so that it gets ordinary permissions, and errors that do not name it.
    tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .rand_bytes(TEMPORARY_LETTERS)
        .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::files::read_text;

    #[test]
    fn writing_goes_through_a_link_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        write(&link, "new").unwrap();
        assert_eq!(read_text(&file).unwrap(), "new");
        assert!(write(folder.path(), "x").unwrap_err().to_string().contains("a directory"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
