//! Contracts, each tied to the opened files that it is about.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::ContractsFile;
use crate::base::arch::Arch;
use crate::base::error::Result;
use crate::checks::contract::Contract;
use crate::checks::report::Skipped;
use crate::image::Input;
use crate::run::builtin::Unit;

#[derive(Default)]
pub(crate) struct Plan {
    pub(super) sources: Vec<Source>,
    pub(super) tasks: Vec<Task>,
    /// The one architecture to look at, if the user chose one.
    pub(super) arch: Option<Arch>,
    pub(super) skipped: Vec<Skipped>,
    /// Each file's index in `sources`, so that it is opened once.
    opened: HashMap<PathBuf, usize>,
}

pub(super) struct Source {
    pub input: Input,
    /// What it was built from, if it is built in.
    pub unit: Option<&'static Unit>,
}

pub(super) struct Task {
    pub contract: Contract,
    /// Indices into the plan's sources.
    pub sources: Vec<usize>,
}

impl Plan {
    /// The contracts of a file, but for those limited to another architecture than `arch`.
    pub fn of_contracts_file(file: &ContractsFile, arch: Option<Arch>) -> Result<Plan> {
        let mut plan = Plan { arch, ..Plan::default() };
        for contract in &file.contracts {
            if contract.arch.zip(arch).is_none_or(|(limit, chosen)| limit == chosen) {
                let paths = file.files_of(contract)?;
                let sources = plan.open_all(&paths);
                let sources = sources.map_err(|error| error.at(contract.origin.key("file")))?;
                plan.tasks.push(Task { contract: contract.clone(), sources });
            }
        }
        Ok(plan)
    }

    /// Each contract on all of `paths`.
    pub fn of_files(paths: &[impl AsRef<Path>], contracts: Vec<Contract>) -> Result<Plan> {
        let mut plan = Plan::default();
        let sources = plan.open_all(paths)?;
        let task = |contract| Task { contract, sources: sources.clone() };
        plan.tasks = contracts.into_iter().map(task).collect();
        Ok(plan)
    }

    /// The built-in contracts of these units. One that could not be built is skipped.
    pub fn of_units(units: impl IntoIterator<Item = &'static Unit>) -> Result<Plan> {
        let mut plan = Plan::default();
        for unit in units {
            match &unit.object {
                Ok(object) => {
                    let sources = vec![plan.sources.len()];
                    let input = Input::from_static(unit.source, object.bytes);
                    plan.sources.push(Source { input, unit: Some(unit) });
                    let task = |contract| Task { contract, sources: sources.clone() };
                    plan.tasks.extend(unit.contracts()?.into_iter().map(task));
                }
                Err(skip) => plan.skipped.push(Skipped {
                    arch: Some(unit.arch),
                    lang: Some(unit.lang),
                    reason: skip.reason.to_owned(),
                    remedy: format!("run `{}`, then build asmgate again", skip.remedy),
                }),
            }
        }
        plan.skipped.dedup();
        Ok(plan)
    }

    fn open_all(&mut self, paths: &[impl AsRef<Path>]) -> Result<Vec<usize>> {
        let mut indices = Vec::new();
        for path in paths {
            let index = self.open(path.as_ref())?;
            if !indices.contains(&index) {
                indices.push(index);
            }
        }
        Ok(indices)
    }

    fn open(&mut self, path: &Path) -> Result<usize> {
        if let Some(&index) = self.opened.get(path) {
            return Ok(index);
        }
        self.sources.push(Source { input: Input::open(path)?, unit: None });
        self.opened.insert(path.to_owned(), self.sources.len() - 1);
        Ok(self.sources.len() - 1)
    }
}
