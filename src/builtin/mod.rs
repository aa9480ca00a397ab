//! The project's own loops, as `build.rs` compiled them, with their contracts and goldens.

use crate::arch::Arch;
use crate::contract::{self, Contract};
use crate::error::Result;
use crate::lang::Lang;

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
    /// Each names one function exactly. A function has two where `fold` fits only some callees.
    pub fn contracts(&self) -> Result<Vec<Contract>> {
        contract::parse(&format!("csrc/{}.toml", self.suite), self.contracts)
    }
}

/// An ELF object whose symbols are the loops' plain names.
#[derive(Debug)]
pub(crate) struct Object {
    pub bytes: &'static [u8],
    /// Its name and version, with no path: `gcc 12.2.0`.
    pub compiler: &'static str,
    pub flags: &'static str,
}

/// Why a unit was not built. All the units of an architecture and language share one.
#[derive(Debug)]
pub(crate) struct Skip {
    pub reason: &'static str,
    /// The command that installs what is missing.
    pub remedy: &'static str,
}
