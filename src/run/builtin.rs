//! The project's own loops, as `build.rs` compiled them, with their contracts and goldens.

use crate::base::arch::Arch;
use crate::base::error::Result;
use crate::base::lang::Lang;
use crate::checks::contract::{self, Contract};
use crate::view::listing::Build;

/// Every source in `csrc/`, for each architecture: by architecture, then language, then suite.
pub(crate) static UNITS: &[Unit] = include!(concat!(env!("OUT_DIR"), "/units.rs"));

/// The files of `expected-asm/`: each one's path inside that folder, and its text.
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
    contracts: &'static str,
    pub object: Result<Object, Skip>,
}

impl Unit {
    pub fn build(&self) -> Option<Build> {
        self.object.as_ref().ok().map(|object| object.build)
    }

    /// Each names one function exactly. A function has two where `fold` fits only some callees.
    pub fn contracts(&self) -> Result<Vec<Contract>> {
        contract::parse(&format!("csrc/{}.toml", self.suite), self.contracts)
    }
}

/// An ELF object whose symbols are the loops' plain names.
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
