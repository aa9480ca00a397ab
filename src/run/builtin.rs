//! The project's own loops, as `build.rs` compiled them, with their contracts and goldens.

use crate::base::arch::Arch;
use crate::base::error::Result;
use crate::base::lang::Lang;
use crate::checks::contract::{self, Contract};
use crate::view::listing::Build;

/// Every source in `csrc/`, for each architecture: by architecture, then language, then suite.
pub(crate) static UNITS: &[Unit] = include!(concat!(env!("OUT_DIR"), "/units.rs"));

/// The operating system that the units are for, as `target_os` names it.
const SYSTEM: &str = env!("ASMGATE_SYSTEM");

/// For every system, so that any build can judge another's executable.
static CONTRACT_FILES: &[ContractFile] = include!(concat!(env!("OUT_DIR"), "/contracts.rs"));

/// Where the project keeps the units' goldens.
pub(crate) const GOLDEN_FOLDER: &str = env!("ASMGATE_GOLDEN_FOLDER");

/// The files of that folder: each one's name, and its text.
pub(crate) static GOLDENS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/goldens.rs"));

/// The suite whose loops are meant when none is named.
pub(crate) const DEFAULT_SUITE: &str = "syscall";

/// The benchmark's suites. Each has one C source, and the default one a Rust twin as well.
pub(crate) const SUITES: [&str; 8] =
    ["syscall", "trap", "fault", "switch", "stat", "ipc", "batch", "indirect"];

/// One source file, compiled for one architecture.
#[derive(Debug)]
pub(crate) struct Unit {
    pub suite: &'static str,
    pub arch: Arch,
    pub lang: Lang,
    /// Its path in the project, such as `csrc/syscall.c`.
    pub source: &'static str,
    pub object: Result<Object, Skip>,
}

impl Unit {
    pub fn build(&self) -> Option<Build> {
        self.object.as_ref().ok().map(|object| object.build)
    }

    /// Each names one function exactly. A function has two where `fold` fits only some callees.
    pub fn contracts(&self) -> Result<Vec<Contract>> {
        contracts(SYSTEM, self.suite)
    }
}

struct ContractFile {
    system: &'static str,
    suite: &'static str,
    name: &'static str,
    text: &'static str,
}

/// The contracts of a suite's loops on `linux` or `macos`. Twins share theirs.
pub(crate) fn contracts(system: &str, suite: &str) -> Result<Vec<Contract>> {
    let mut contracts = Vec::new();
    for file in CONTRACT_FILES.iter().filter(|it| it.system == system && it.suite == suite) {
        contracts.extend(contract::parse(file.name, file.text)?);
    }
    Ok(contracts)
}

/// An object whose symbols are the loops' plain names.
#[derive(Debug)]
pub(crate) struct Object {
    pub bytes: &'static [u8],
    pub build: Build,
}

/// Why a unit was not built. All the units of an architecture and language share one.
#[derive(Debug)]
pub(crate) struct Skip {
    pub reason: &'static str,
    /// The command that installs what is missing.
    pub remedy: &'static str,
}
