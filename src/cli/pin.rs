//! `asmgate pin`: writes a user's first contract.

use std::path::PathBuf;

use super::options::ArchName;
use super::{Exit, console};
use crate::base::error::Result;
use crate::run::pin::pin;

const EXAMPLES: &str = "\
Examples:
  asmgate pin build/libdot.so --function dot > asmgate.toml
  asmgate pin target/release/libcodec.rlib --function 'codec::hot::*' > asmgate.toml";

/// Print a contracts file with what holds of some functions today
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// An object, archive, library or executable, by its path from where the contracts file will be
    file: PathBuf,

    /// The functions to pin: a symbol, a demangled name or a glob
    #[arg(short, long, value_name = "NAME", required = true)]
    function: Vec<String>,

    /// Only code for this architecture
    #[arg(long, value_name = "ARCH")]
    arch: Option<ArchName>,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let contracts = pin(&args.file, &args.function, args.arch.map(|name| name.0))?;
    console::print(&contracts).map(|()| Exit::Holds)
}
