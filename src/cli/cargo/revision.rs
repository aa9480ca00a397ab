//! The same project at another git revision, in a folder of asmgate's own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::project::Project;
use super::workspace::output_of;
use crate::base::error::{Error, Result};
use crate::base::text;

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder);
    command
}

fn absolute(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|cause| Error::io("find", path, &cause))
}

impl Project {
    /// It is checked out with an index of its own, so the user's files and index stay as they are,
    /// and cargo rebuilds only what differs from the last revision asked for.
    pub fn at_revision(&self, revision: &str) -> Result<Project> {
        let root = absolute(&self.workspace.workspace_root)?;
        let top =
            output_of(git(&root).args(["rev-parse", "--show-toplevel"]))?.ok_or_else(|| {
                Error::new(format!(
                    "`--base` needs a git repository, and {} is in none",
                    text::path(&root)
                ))
            })?;
        let top = Path::new(OsStr::from_bytes(top.trim_ascii_end()));
        let verify = [
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{tree}}"),
        ];
        let tree = output_of(git(top).args(verify))?.ok_or_else(|| {
            Error::new(format!("git knows no revision `{}`", text::escape(revision)))
                .help("in a shallow clone, fetch it first")
        })?;

        let folder = self.own_folder().join("base");
        let files = folder.join("source");
        std::fs::create_dir_all(&files).map_err(|cause| Error::io("create", &files, &cause))?;
        let (folder, files) = (absolute(&folder)?, absolute(&files)?);
        let mut checkout = git(top);
        checkout.env("GIT_INDEX_FILE", folder.join("index")).arg("--work-tree").arg(&files);
        checkout.args([
            "-c",
            "core.sparseCheckout=false",
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.fsmonitor=false",
        ]);
        checkout
            .args(["read-tree", "--no-recurse-submodules", "--reset", "-u"])
            .arg(OsStr::from_bytes(tree.trim_ascii_end()));
        output_of(&mut checkout)?.ok_or_else(|| {
            Error::new(format!("git could not check out `{}`", text::escape(revision)))
        })?;

        let there = |path: &Path| files.join(path.strip_prefix(top).unwrap_or(path));
        // With no lock file in git, both sides still get the same versions.
        let lock = root.join("Cargo.lock");
        if lock.exists() && !there(&lock).exists() {
            std::fs::copy(&lock, there(&lock)).map_err(|cause| Error::io("copy", &lock, &cause))?;
        }
        let mut flags = self.flags.clone();
        flags.target_dir = Some(folder.join("target"));
        Project::open(there(&absolute(&self.manifest)?), flags)
    }
}
