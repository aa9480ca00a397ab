//! Which contracts `verify` and `golden` work on: a contracts file's, or the built-in ones.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use super::console;
use super::options::Targets;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::run::builtin::{self, Unit};
use crate::run::verify::{ContractsFile, Plan};

#[derive(Debug, clap::Args)]
pub(super) struct Selection {
    /// Use this contracts file, and not the nearest asmgate.toml
    #[arg(long, value_name = "PATH", conflicts_with_all = ["builtin", "lang", "suite"])]
    pub contracts: Option<PathBuf>,

    /// Use the built-in loops, even where there is an asmgate.toml
    #[arg(long)]
    pub builtin: bool,

    #[command(flatten)]
    pub targets: Targets,

    /// Only the built-in loops of this benchmark suite
    #[arg(long, value_parser = suite_names())]
    pub suite: Option<String>,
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
        if self.targets.lang.is_some() || self.suite.is_some() {
            let message = format!("`--lang` and `--suite` do not apply to {}", text::path(&path));
            return Err(Error::new(message).help("add `--builtin` to use the built-in loops"));
        }
        if path.as_os_str() != ContractsFile::NAME {
            console::notice(&format!("using {}", text::path(&path)));
        }
        Ok(Some(Chosen::File(ContractsFile::read(&path)?)))
    }

    /// Of the built-in loops it takes `default_suite`, a name or `all`, unless one was asked for.
    pub fn plan(&self, chosen: &Chosen, default_suite: &str) -> Result<Plan> {
        match chosen {
            Chosen::Builtin => Plan::of_units(self.units(default_suite)?),
            Chosen::File(file) => Plan::of_contracts_file(file, self.targets.arch()),
        }
    }

    pub fn units(&self, default_suite: &str) -> Result<Vec<&'static Unit>> {
        let suite = self.suite.as_deref().unwrap_or(default_suite);
        let is_wanted = |unit: &&Unit| {
            (suite == "all" || suite == unit.suite) && self.targets.includes(unit.arch, unit.lang)
        };
        let units: Vec<_> = builtin::UNITS.iter().filter(is_wanted).collect();
        if units.is_empty() {
            return Err(Error::new(format!("the `{suite}` suite has no loops in that language")));
        }
        Ok(units)
    }
}

pub(super) fn suite_names() -> PossibleValuesParser {
    PossibleValuesParser::new(builtin::SUITES.into_iter().chain(["all"]))
}
