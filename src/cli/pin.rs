//! `asmgate pin`: writes a user's first contract.

use std::path::PathBuf;

use super::cargo::{Extras, Leeway, Project};
use super::options::ArchName;
use super::{Exit, console};
use crate::base::error::{Error, Result};
use crate::run::pin::{Place, pin};

const EXAMPLES: &str = "\
Examples:
  asmgate pin build/libdot.so --function dot > asmgate.toml
  asmgate pin target/release/libcodec.rlib --function 'codec::hot::*' > asmgate.toml";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// An object, archive, library or executable, by its path from where the contracts file will be
    file: Option<PathBuf>,

    /// The functions to pin: a symbol, a demangled name or a glob
    #[arg(short, long, value_name = "NAME", required = true)]
    function: Vec<String>,

    /// Only code for this architecture
    #[arg(long, value_name = "ARCH")]
    arch: Option<ArchName>,
}

impl Args {
    pub fn needs_package(&self) -> bool {
        self.file.as_deref().is_none_or(super::verify::is_cargos)
    }
}

pub(super) fn run(args: &Args, project: Option<&Project>) -> Result<Exit> {
    let arch = args.arch.map(|name| name.0);
    let mut text = "version = 1\n".to_owned();
    match (&args.file, project) {
        (Some(file), _) => {
            project.map(Project::refresh).transpose()?;
            text += &pin(Place::File(file), &args.function, arch)?;
        }
        (None, Some(project)) => {
            for name in &args.function {
                let found = project.find(name, Leeway::Path, [Extras::None, Extras::Lines])?;
                text += &pin(Place::Target(&found.built), &[found.pattern], arch)?;
            }
        }
        (None, None) => {
            return Err(Error::new("`pin` needs a FILE")
                .help("in a package, `cargo asmgate pin` builds it"));
        }
    }
    console::print(&text).map(|()| Exit::Holds)
}
