//! What cargo says of a workspace, and what its manifest says of a profile.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::flags::Flags;
use crate::base::error::{Error, Result};
use crate::base::{files, text};

/// Cargo refuses profiles that inherit in a circle, but only after they have been read here.
const LONGEST_INHERITANCE: usize = 16;

/// The parts of `cargo metadata` that are used.
#[derive(Deserialize)]
pub(super) struct Workspace {
    packages: Vec<Package>,
    workspace_default_members: Vec<String>,
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub id: String,
    pub name: String,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
pub(super) struct Target {
    pub name: String,
    kind: Vec<String>,
}

impl Target {
    /// As a contract names it.
    pub fn label(&self) -> String {
        match self.kind.first().map_or("", String::as_str) {
            kind @ ("bin" | "example" | "test" | "bench" | "custom-build") => {
                format!("{kind}:{}", self.name)
            }
            _ => "lib".to_owned(),
        }
    }
}

impl Package {
    pub fn labels(&self) -> impl Iterator<Item = String> {
        self.targets.iter().map(Target::label).filter(|it| !it.starts_with("custom-build"))
    }

    pub fn only_binary(&self) -> Option<String> {
        let mut binaries = self.labels().filter(|it| it.starts_with("bin:"));
        binaries.next().filter(|_| binaries.next().is_none())
    }
}

pub(super) fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Runs a command whose errors go to the user, and gives what it printed. `None` if it failed.
pub(super) fn output_of(command: &mut Command) -> Result<Option<Vec<u8>>> {
    let output = command.stderr(Stdio::inherit()).output();
    let output =
        output.map_err(|cause| Error::io("run", command.get_program().as_ref(), &cause))?;
    Ok(output.status.success().then_some(output.stdout))
}

/// The manifest that cargo would use.
pub(super) fn nearest_manifest(flags: &Flags) -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let nearest = || here.ancestors().map(|it| it.join("Cargo.toml")).find(|it| it.is_file());
    flags.manifest_path.as_ref().map(|it| here.join(it)).or_else(nearest)
}

impl Workspace {
    pub fn read(manifest: &Path) -> Result<Workspace> {
        let unreadable = || Error::new(format!("cargo could not read {}", text::path(manifest)));
        let arguments = ["metadata", "--no-deps", "--format-version=1", "--manifest-path"];
        let printed = output_of(cargo().args(arguments).arg(manifest))?.ok_or_else(unreadable)?;
        serde_json::from_slice(&printed).map_err(|cause| unreadable().help(cause.to_string()))
    }

    pub fn has_one_package(&self) -> bool {
        self.packages.len() == 1
    }

    /// Those that `names` name, or else those that cargo would build.
    pub fn packages(&self, names: &[String], wants_all: bool) -> Result<Vec<&Package>> {
        let named = |name: &String| {
            let bare = name.split('@').next().unwrap_or(name);
            self.packages.iter().find(|it| it.name == bare).ok_or_else(|| {
                let members = Vec::from_iter(self.packages.iter().map(|it| it.name.as_str()));
                Error::new(format!("the workspace has no package `{}`", text::escape(name)))
                    .help(format!("it has `{}`", members.join("`, `")))
            })
        };
        let is_default =
            |it: &&Package| wants_all || self.workspace_default_members.contains(&it.id);
        match names {
            [] => Ok(self.packages.iter().filter(is_default).collect()),
            _ => names.iter().map(named).collect(),
        }
    }

    /// Whether the manifest turns on a setting of a profile, such as `debug`.
    pub fn is_on(&self, profile: &str, key: &str) -> bool {
        let manifest = files::read_text(&self.workspace_root.join("Cargo.toml")).ok();
        let manifest = manifest.and_then(|text| text.parse::<toml::Table>().ok());
        let own =
            |profile: &str, key: &str| manifest.as_ref()?.get("profile")?.get(profile)?.get(key);
        let parents = std::iter::successors(Some(profile), |&it| match it {
            "bench" => Some("release"),
            "test" => Some("dev"),
            _ => own(it, "inherits")?.as_str(),
        });
        let setting = parents.take(LONGEST_INHERITANCE).find_map(|it| own(it, key));
        setting.is_some_and(|it| !["false", "0", "\"none\""].contains(&&*it.to_string()))
    }

    /// The options that keep a profile's symbols and, if wanted, give it line tables. Neither is a
    /// setting of the optimiser. Empty if it has them already.
    pub fn options_for_names(&self, profile: &str, wants_lines: bool) -> Vec<String> {
        let changes = [
            ("debug='line-tables-only'", wants_lines && !self.is_on(profile, "debug")),
            ("strip=false", self.is_on(profile, "strip")),
        ];
        changes
            .iter()
            .filter(|it| it.1)
            .map(|it| format!("--config=profile.{profile}.{}", it.0))
            .collect()
    }
}
