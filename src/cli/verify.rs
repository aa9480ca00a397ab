//! `asmgate verify`.

use super::Exit;
use crate::error::Result;

/// Check contracts against machine code
#[derive(Debug, clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: &Args) -> Result<Exit> {
    todo!()
}
