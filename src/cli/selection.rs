//! Which contracts `verify` and `golden` work on: a contracts file's, or the built-in ones.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;

use super::cargo::Project;
use super::console;
use super::options::Targets;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::checks::contract::Contract;
use crate::run::builtin::{self, Unit};
use crate::run::verify::{ContractsFile, Plan};

#[derive(Debug, clap::Args)]
pub(super) struct Selection<const ON_USE: bool = true> {
    /// Use this contracts file, and not the nearest asmgate.toml
    #[arg(long, value_name = "PATH", conflicts_with_all = ["builtin", "lang", "suite"])]
    pub contracts: Option<PathBuf>,

    /// Take each contract's `file` from this folder, such as a build tree
    #[arg(long, value_name = "DIR", conflicts_with_all = ["builtin", "lang", "suite"])]
    pub root: Option<PathBuf>,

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
    pub fn names_builtin(&self) -> bool {
        self.builtin || self.targets.lang.is_some() || self.suite.is_some()
    }

    /// What was asked for, or else the nearest contracts file. Failing that it is the built-in
    /// loops, unless the user's own build is plainly meant.
    pub fn choose(&self, project: Option<&Project>) -> Result<Chosen> {
        match self.choose_without_fallback()? {
            Some(chosen) => Ok(chosen),
            None if project.is_some() || self.root.is_some() => {
                Err(Error::new("there is no asmgate.toml here or in a parent folder")
                    .help("`pin --function NAME > asmgate.toml` writes a first one"))
            }
            None => {
                console::notice(
                    "no asmgate.toml here or in a parent folder: using the built-in loops",
                );
                Ok(Chosen::Builtin)
            }
        }
    }

    fn read(&self, path: &Path) -> Result<Option<Chosen>> {
        Ok(Some(Chosen::File(ContractsFile {
            root: self.root.clone(),
            ..ContractsFile::read(path)?
        })))
    }

    pub fn choose_without_fallback(&self) -> Result<Option<Chosen>> {
        if self.builtin {
            return Ok(Some(Chosen::Builtin));
        }
        if let Some(path) = &self.contracts {
            return self.read(path);
        }
        let Some(path) = ContractsFile::nearest()? else { return Ok(None) };
        if self.targets.lang.is_some() || self.suite.is_some() {
            let message = format!("`--lang` and `--suite` do not apply to {}", text::path(&path));
            return Err(Error::new(message).help("add `--builtin` to use the built-in loops"));
        }
        if path.as_os_str() != ContractsFile::NAME {
            console::notice(&format!("using {}", text::path(&path)));
        }
        self.read(&path)
    }

    /// Of the built-in loops it takes `default_suite`, a name or `all`, unless one was asked for.
    pub fn plan(
        &self,
        chosen: &Chosen,
        default_suite: &str,
        project: Option<&Project>,
    ) -> Result<Plan> {
        match (chosen, project) {
            (Chosen::Builtin, _) => Plan::of_units(self.units(default_suite)?),
            (Chosen::File(file), None) => Plan::of_contracts_file(file, self.targets.arch(), None),
            (Chosen::File(file), Some(project)) => {
                if !file.contracts.iter().all(Contract::is_of_package) {
                    project.refresh()?;
                }
                Plan::of_contracts_file(file, self.targets.arch(), Some(&|it| project.holding(it)))
            }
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
