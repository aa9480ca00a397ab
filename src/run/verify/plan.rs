//! Contracts, each tied to the opened files that it is about.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::ContractsFile;
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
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
    /// Those, and the libraries that their calls may go into.
    pub linked: Vec<usize>,
}

impl Task {
    fn new(contract: Contract, sources: &[usize]) -> Task {
        Task { contract, sources: sources.to_vec(), linked: sources.to_vec() }
    }
}

/// What cargo made of one target.
#[derive(Clone, Debug)]
pub(crate) struct Built {
    pub path: PathBuf,
    /// Its dependencies, unless it is linked.
    pub libraries: Vec<PathBuf>,
    /// As a contract names them. The only package of a workspace needs no name.
    pub package: Option<String>,
    pub target: String,
    pub crate_name: String,
}

/// Builds the target that a contract names.
pub(crate) type Builder<'a> = &'a dyn Fn(&Contract) -> Result<Vec<Built>>;

impl Plan {
    /// The contracts of a file, but for those limited to another architecture than `arch`.
    pub fn of_contracts_file(
        file: &ContractsFile,
        arch: Option<Arch>,
        build: Option<Builder<'_>>,
    ) -> Result<Plan> {
        let mut plan = Plan { arch, ..Plan::default() };
        let applies =
            |it: &&Contract| it.arch.zip(arch).is_none_or(|(limit, chosen)| limit == chosen);
        for contract in file.contracts.iter().filter(applies) {
            if contract.is_of_package() {
                let built = build.ok_or_else(needs_cargo).and_then(|build| build(contract));
                plan.add_built(
                    contract.clone(),
                    &built.map_err(|error| error.at(contract.origin.key("target")))?,
                )?;
            } else {
                let sources = plan.open_all(&file.files_of(contract)?);
                let sources = sources.map_err(|error| error.at(contract.origin.key("file")))?;
                plan.tasks.push(Task::new(contract.clone(), &sources));
            }
        }
        Ok(plan)
    }

    pub fn add_built(&mut self, contract: Contract, built: &[Built]) -> Result<()> {
        let sources = self.open_all(&Vec::from_iter(built.iter().map(|it| &it.path)))?;
        let mut task = Task::new(contract, &sources);
        for path in built.iter().flat_map(|it| &it.libraries) {
            // A call into one that cannot be read is reported where it is made.
            let is_readable = || Input::open(path).is_ok_and(|input| input.images().is_ok());
            if self.opened.contains_key(path) || is_readable() {
                task.linked.push(self.open(path)?);
            }
        }
        self.tasks.push(task);
        Ok(())
    }

    /// Each contract on all of `paths`.
    pub fn of_files(paths: &[impl AsRef<Path>], contracts: Vec<Contract>) -> Result<Plan> {
        let mut plan = Plan::default();
        let sources = plan.open_all(paths)?;
        let task = |contract| Task::new(contract, &sources);
        plan.tasks = contracts.into_iter().map(task).collect();
        Ok(plan)
    }

    /// The built-in contracts of these units. One that could not be built is skipped.
    pub fn of_units(units: impl IntoIterator<Item = &'static Unit>) -> Result<Plan> {
        let mut plan = Plan::default();
        for unit in units {
            match &unit.object {
                Ok(object) => {
                    let sources = [plan.sources.len()];
                    let input = Input::from_static(unit.source, object.bytes);
                    plan.sources.push(Source { input, unit: Some(unit) });
                    let task = |contract| Task::new(contract, &sources);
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

fn needs_cargo() -> Error {
    Error::new("this contract names a target of cargo's, which must be built")
        .help("run `cargo asmgate` in its package")
}
