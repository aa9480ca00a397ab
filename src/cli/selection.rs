//! Which contracts `verify` and `golden` work on: a contracts file's, or the built-in ones.

use std::path::PathBuf;

use super::console;
use super::options::Targets;
use crate::error::{Error, Result};
use crate::text;
use crate::verify::{ContractsFile, Plan};

#[derive(Debug, clap::Args)]
pub(super) struct Selection {
    /// Use this contracts file, and not the nearest asmgate.toml
    #[arg(long, value_name = "PATH", conflicts_with_all = ["builtin", "lang"])]
    pub contracts: Option<PathBuf>,

    /// Use the built-in loops, even where there is an asmgate.toml
    #[arg(long)]
    pub builtin: bool,

    #[command(flatten)]
    pub targets: Targets,
}

pub(super) enum Chosen {
    Builtin,
    File(ContractsFile),
}

impl Selection {
    /// What was asked for, or else the nearest contracts file, or else the built-in loops.
    pub fn choose(&self) -> Result<Chosen> {
        Ok(self.choose_without_fallback()?.unwrap_or_else(|| {
            console::notice("no asmgate.toml here or in a parent folder: using the built-in loops");
            Chosen::Builtin
        }))
    }

    pub fn choose_without_fallback(&self) -> Result<Option<Chosen>> {
        if self.builtin {
            return Ok(Some(Chosen::Builtin));
        }
        if let Some(path) = &self.contracts {
            return Ok(Some(Chosen::File(ContractsFile::read(path)?)));
        }
        let Some(path) = ContractsFile::nearest()? else { return Ok(None) };
        if self.targets.lang.is_some() {
            let message = format!("`--lang` does not apply to {}", text::path(&path));
            return Err(Error::new(message).help("add `--builtin` to use the built-in loops"));
        }
        if path.as_os_str() != ContractsFile::NAME {
            console::notice(&format!("using {}", text::path(&path)));
        }
        Ok(Some(Chosen::File(ContractsFile::read(&path)?)))
    }

    pub fn plan(&self, chosen: &Chosen) -> Result<Plan> {
        match chosen {
            Chosen::Builtin => todo!(),
            Chosen::File(file) => Plan::of_contracts_file(file, self.targets.arch()),
        }
    }
}
