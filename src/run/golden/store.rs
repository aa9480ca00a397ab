//! Where goldens are kept: a folder, or the executable itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::naming::EXTENSION;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::save;
use crate::base::text;
use crate::run::builtin;

pub(crate) struct Store {
    /// `None` for the goldens in the executable.
    folder: Option<PathBuf>,
    /// Each file's text by its name, or why it cannot be read.
    pub(super) files: BTreeMap<String, Result<String, String>>,
}

impl Store {
    pub fn embedded() -> Store {
        let file = |&(name, text): &(&str, &str)| (name.to_owned(), Ok(text.replace("\r\n", "\n")));
        Store { folder: None, files: builtin::GOLDENS.iter().map(file).collect() }
    }

    /// A folder that does not exist holds none.
    pub fn in_folder(folder: &Path) -> Result<Store> {
        let entries = match fs::read_dir(folder).and_then(Iterator::collect) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries.map_err(|cause| Error::io("read", folder, &cause))?,
        };
        let names = entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok());
        let read = |name: String| {
            let text = files::read_text(&folder.join(&name)).map_err(|error| error.to_string());
            (name, text)
        };
        let files = names.filter(|name| name.ends_with(EXTENSION)).map(read).collect();
        Ok(Store { folder: Some(folder.to_owned()), files })
    }

    /// A file's name as the user should see it.
    pub(super) fn show(&self, name: &str) -> String {
        text::path(&self.path(name))
    }

    pub(super) fn write(&self, name: &str, contents: &str) -> Result<()> {
        let folder = self.path("");
        fs::create_dir_all(&folder).map_err(|cause| Error::io("create", &folder, &cause))?;
        save::write(&self.path(name), contents)
    }

    /// Of an update that was killed.
    pub(super) fn remove_leftovers(&self) {
        self.folder.iter().for_each(|folder| save::remove_leftovers(folder));
    }

    pub(super) fn remove(&self, name: &str) -> Result<()> {
        let path = self.path(name);
        fs::remove_file(&path).map_err(|cause| Error::io("remove", &path, &cause))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.as_deref().unwrap_or(Path::new("")).join(name)
    }
}
