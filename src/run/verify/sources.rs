//! Finds a contracts file, and the files that its contracts name.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::text;
use crate::checks::contract::{self, Contract};

/// What compilers leave beside their output under the same stem, so that `deps/name-*` meets it.
const BY_PRODUCTS: [&str; 4] = ["d", "rmeta", "dwo", "dwp"];

#[derive(Debug)]
pub(crate) struct ContractsFile {
    pub path: PathBuf,
    pub contracts: Vec<Contract>,
    /// The folder that its paths are relative to, if that is not its own.
    pub root: Option<PathBuf>,
}

impl ContractsFile {
    pub const NAME: &str = "asmgate.toml";

    pub fn read(path: &Path) -> Result<ContractsFile> {
        let contracts = contract::parse(&path.to_string_lossy(), &files::read_text(path)?)?;
        Ok(ContractsFile { path: path.to_owned(), contracts, root: None })
    }

    /// The relative path of the `asmgate.toml` in the current folder or the closest one above it.
    pub fn nearest() -> Result<Option<PathBuf>> {
        let here = std::env::current_dir()
            .map_err(|cause| Error::io("find the current folder", Path::new("."), &cause))?;
        // A broken link counts: it is an error to report, not a reason to check something else.
        let depth =
            here.ancestors().position(|folder| folder.join(Self::NAME).symlink_metadata().is_ok());
        Ok(depth.map(|depth| std::iter::repeat_n("..", depth).chain([Self::NAME]).collect()))
    }

    fn root(&self) -> &Path {
        self.root.as_deref().unwrap_or(self.folder())
    }

    /// Leaves out the contracts that are only there for their goldens, and says how many they were.
    pub fn keep_assertions(&mut self) -> Result<usize> {
        let count = self.contracts.extract_if(.., |it| it.asserts_nothing()).count();
        if self.contracts.is_empty() {
            let message = format!("no contract in {} asserts anything", text::path(&self.path));
            return Err(Error::new(message).help("`golden` compares their listings"));
        }
        Ok(count)
    }

    /// Empty for the current one.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The files that `contract` names, in order. An existing path wins over its reading as a glob.
    pub fn files_of(&self, contract: &Contract) -> Result<Vec<PathBuf>> {
        let exact = self.root().join(&contract.file);
        if exact.symlink_metadata().is_ok() {
            return Ok(vec![exact]);
        }
        let found = self.expand(&contract.file).map_err(|e| e.at(contract.origin.key("file")))?;
        if found.is_empty() { Err(self.no_file(contract, &exact)) } else { Ok(found) }
    }

    fn expand(&self, glob: &str) -> Result<Vec<PathBuf>> {
        let folder = glob::Pattern::escape(&self.root().to_string_lossy());
        let paths = glob::glob(&Path::new(&folder).join(glob).to_string_lossy()).map_err(|e| {
            Error::new(format!("`{}` is not a valid glob: {}", text::escape(glob), e.msg))
        })?;
        let names_by_product = is_by_product(Path::new(glob));
        let mut found = Vec::new();
        for path in paths {
            let path = path.map_err(|error| Error::io("read", error.path(), error.error()))?;
            if !path.is_dir() && (names_by_product || !is_by_product(&path)) {
                found.push(path);
            }
        }
        Ok(found)
    }

    fn no_file(&self, contract: &Contract, wanted: &Path) -> Error {
        let help = match contract.arch {
            _ if contract.file.contains('\\') => "separate folders with `/`".to_owned(),
            Some(arch) => format!("build it first; `--arch` leaves out {arch} if it is not built"),
            None if self.root.is_some() => {
                "build it first; the path is relative to `--root`".to_owned()
            }
            None => "build it first; the path is relative to the contracts file".to_owned(),
        };
        Error::new(format!("no file matches {}", text::path(wanted)))
            .at(contract.origin.key("file"))
            .help(help)
    }
}

fn is_by_product(path: &Path) -> bool {
    path.extension().is_some_and(|extension| BY_PRODUCTS.iter().any(|known| extension == *known))
}
