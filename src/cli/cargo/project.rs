//! Builds a package's targets, and finds the files that hold their code.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::flags::{Flags, target_option};
use super::workspace::{self, Package, Target, Workspace};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::checks::contract::Contract;
use crate::cli::console;
use crate::image::Input;
use crate::run::verify::Built;

pub(in crate::cli) struct Project {
    pub(super) flags: Flags,
    pub(super) manifest: PathBuf,
    pub(super) workspace: Workspace,
    /// By package, target and extras, so that cargo runs once for each.
    built: RefCell<HashMap<(String, String, Extras), Built>>,
}

/// What a build has beyond the user's own. One that has any is kept in a folder of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::cli) enum Extras {
    None,
    Lines,
    /// Lines, and code for each function of a library that is only ever inlined.
    AllFunctions,
}

/// The parts of cargo's `compiler-artifact` message that are used.
#[derive(Deserialize)]
pub(super) struct Artifact {
    package_id: String,
    pub target: Target,
    pub profile: Profile,
    filenames: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct Profile {
    /// Whether it is built to be run as a test or a benchmark.
    pub test: bool,
}

impl Artifact {
    fn file(&self, extension: &str) -> Option<&PathBuf> {
        self.filenames.iter().find(|it| it.extension().is_some_and(|it| it == extension))
    }

    /// An rlib has all of a library's functions, of which a linked one has only those that it exports.
    fn code(&self) -> Option<&PathBuf> {
        self.executable
            .as_ref()
            .or_else(|| ["rlib", "so", "dylib", "a"].into_iter().find_map(|it| self.file(it)))
    }
}

/// A path from the current folder, if it is inside it.
pub(super) fn nearby(path: &Path) -> PathBuf {
    path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path).to_owned()
}

fn has_machine_code(path: &Path) -> bool {
    Input::open(path)
        .is_ok_and(|input| !input.images().is_err_and(|error| error.is_intermediate_code()))
}

impl Project {
    pub(super) fn open(manifest: PathBuf, flags: Flags) -> Result<Project> {
        let mut workspace = Workspace::read(&manifest)?;
        workspace.target_directory = flags.target_dir.clone().unwrap_or(workspace.target_directory);
        Ok(Project { flags, manifest, workspace, built: RefCell::default() })
    }

    fn profile(&self) -> &str {
        self.flags.profile.as_deref().unwrap_or("release")
    }

    /// Where asmgate keeps its own builds.
    pub(super) fn own_folder(&self) -> PathBuf {
        self.workspace.target_directory.join("asmgate")
    }

    pub(super) fn command(&self, subcommand: &str, profile: &str, folder: &Path) -> Command {
        let mut command = workspace::cargo();
        command.args([
            subcommand,
            "--message-format=json-render-diagnostics",
            "--profile",
            profile,
        ]);
        command.arg("--manifest-path").arg(&self.manifest).arg("--target-dir").arg(folder);
        command.args(self.flags.settings());
        command
    }

    /// The packages and targets that the flags choose, as cargo takes them.
    pub(super) fn selection(&self) -> Vec<String> {
        let packages = self.flags.package.iter().map(|name| format!("--package={name}"));
        let targets = self.flags.targets().into_iter().map(|it| target_option(&it));
        packages
            .chain(targets)
            .chain(self.flags.workspace.then(|| "--workspace".to_owned()))
            .collect()
    }

    pub(super) fn run(command: &mut Command, what: &str) -> Result<Vec<Artifact>> {
        let printed = workspace::output_of(command)?;
        let printed = printed.ok_or_else(|| Error::new(format!("cargo could not build {what}")))?;
        let messages = printed.split(|&byte| byte == b'\n');
        Ok(messages.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Does what `cargo build` does, for files that are named by their paths.
    pub fn refresh(&self) -> Result<()> {
        let mut command = self.command("build", self.profile(), &self.workspace.target_directory);
        Project::run(command.args(self.selection()), "the package").map(drop)
    }

    /// What the flags choose: by default, each package's library or else its one binary.
    pub fn chosen(&self, extras: Extras) -> Result<Vec<Built>> {
        self.build_all(&self.flags.package, &self.flags.targets(), extras)
    }

    pub(super) fn of_contract(&self, contract: &Contract, extras: Extras) -> Result<Vec<Built>> {
        let packages = if contract.package.is_some() {
            contract.package.as_slice()
        } else {
            &self.flags.package
        };
        let targets = contract.target.clone().map_or_else(|| self.flags.targets(), |it| vec![it]);
        self.build_all(packages, &targets, extras)
    }

    fn build_all(
        &self,
        packages: &[String],
        targets: &[String],
        extras: Extras,
    ) -> Result<Vec<Built>> {
        let packages = self.workspace.packages(packages, self.flags.workspace)?;
        let no_target = |what: String| {
            let labels = Vec::from_iter(packages.iter().flat_map(|it| it.labels()));
            Error::new(what).help(format!("the targets are `{}`", labels.join("`, `")))
        };
        let mut built = Vec::new();
        for label in targets {
            let owners =
                Vec::from_iter(packages.iter().filter(|it| it.labels().any(|it| it == *label)));
            if owners.is_empty() {
                return Err(no_target(format!("there is no target `{}`", text::escape(label))));
            }
            for package in owners {
                built.push(self.build(package, label, extras)?);
            }
        }
        for package in packages.iter().filter(|_| targets.is_empty()) {
            let label = self.default_target(package).ok_or_else(|| {
                no_target(format!("`{}` has no library and not just one binary: choose a target, as with `--bin NAME`", package.name))
            })?;
            built.push(self.build(package, &label, extras)?);
        }
        Ok(built)
    }

    /// Under LTO a library has no code of its own: what ships is the program that it is linked into.
    fn default_target(&self, package: &Package) -> Option<String> {
        let library = package.labels().find(|it| it == "lib");
        match package.only_binary() {
            Some(binary) if library.is_some() && self.workspace.is_on(self.profile(), "lto") => {
                console::notice(&format!(
                    "with LTO the library's code is made when it is linked: reading `{binary}`"
                ));
                Some(binary)
            }
            binary => library.or(binary),
        }
    }

    fn build(&self, package: &Package, label: &str, extras: Extras) -> Result<Built> {
        let key = (package.id.clone(), label.to_owned(), extras);
        if let Some(known) = self.built.borrow().get(&key) {
            return Ok(known.clone());
        }
        let mut options = self.workspace.options_for_names(self.profile(), extras >= Extras::Lines);
        let mut built = self.build_with(package, label, &options, extras)?;
        if !has_machine_code(&built.path) {
            console::notice(
                "with LTO a library has no machine code until it is linked: reading a build without LTO, and not what ships",
            );
            options.push(format!("--config=profile.{}.lto=false", self.profile()));
            built = self.build_with(package, label, &options, extras)?;
        }
        self.built.borrow_mut().insert(key, built.clone());
        Ok(built)
    }

    fn build_with(
        &self,
        package: &Package,
        label: &str,
        options: &[String],
        extras: Extras,
    ) -> Result<Built> {
        let keeps_all = extras == Extras::AllFunctions && label == "lib";
        let is_users = options.is_empty() && !keeps_all;
        let folder =
            if is_users { self.workspace.target_directory.clone() } else { self.own_folder() };
        let mut command =
            self.command(if keeps_all { "rustc" } else { "build" }, self.profile(), &folder);
        command.args(options).args(["--package", &package.id, &target_option(label)]);
        if keeps_all {
            // An incremental build leaves no function to its callers merely for being small.
            let mut incremental = OsString::from("-Cincremental=");
            incremental.push(folder.join("incremental"));
            command.args(["--", "-Clink-dead-code"]).arg(incremental);
        }
        let artifacts = Project::run(&mut command, &format!("`{}`", package.name))?;
        let own =
            artifacts.iter().rfind(|it| it.package_id == package.id && it.target.label() == label);
        let (own, path) = own.and_then(|it| Some((it, it.code()?))).ok_or_else(|| {
            Error::new(format!("cargo made no machine code for `{label}` of `{}`", package.name))
        })?;
        let rlibs = artifacts.iter().filter_map(|it| it.file("rlib")).filter(|it| *it != path);
        let is_linked = own.file("rlib") != Some(path);
        Ok(Built {
            path: nearby(path),
            libraries: rlibs.filter(|_| !is_linked).map(|it| nearby(it)).collect(),
            package: (!self.workspace.has_one_package()).then(|| package.name.clone()),
            target: label.to_owned(),
            crate_name: own.target.name.replace('-', "_"),
        })
    }
}
