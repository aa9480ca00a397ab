//! `asmgate completions` and `asmgate man`, both made from the definitions of the arguments.

use std::path::{Path, PathBuf};

use clap::CommandFactory;

use super::{Cli, Exit, console};
use crate::error::{Error, Result};
use crate::files;

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  asmgate completions bash > ~/.local/share/bash-completion/completions/asmgate
  asmgate completions zsh > ~/.zfunc/_asmgate
  asmgate completions fish > ~/.config/fish/completions/asmgate.fish";

const MAN_EXAMPLES: &str = "\
Examples:
  asmgate man verify | man -l -
  asmgate man --dir ~/.local/share/man/man1";

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub(super) struct CompletionsArgs {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

/// Print a man page, or install them all
#[derive(Debug, clap::Args)]
#[command(after_help = MAN_EXAMPLES)]
pub(super) struct ManArgs {
    /// The command whose page to print [default: the overview]
    #[arg(conflicts_with = "dir")]
    command: Option<String>,

    /// Write asmgate.1, and a page for each command, into this folder
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub(super) fn completions(args: &CompletionsArgs) -> Result<Exit> {
    // Into memory, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "asmgate", &mut script);
    console::stream(|out| out.write_all(&script)).map(|()| Exit::Holds)
}

pub(super) fn man(args: &ManArgs) -> Result<Exit> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    if let Some(folder) = &args.dir {
        return install(&root, folder).map(|()| Exit::Holds);
    }
    let command = match &args.command {
        None => &root,
        Some(name) => root.find_subcommand(name).ok_or_else(|| {
            Error::new(format!("there is no command `{name}`")).help("`asmgate --help` lists them")
        })?,
    };
    console::stream(|out| page(command).render(out)).map(|()| Exit::Holds)
}

fn install(root: &clap::Command, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, &cause))?;
    for page in std::iter::once(root).chain(root.get_subcommands()).map(page) {
        let mut roff = Vec::new();
        page.render(&mut roff).map_err(Error::output)?;
        files::write(&folder.join(page.get_filename()), roff)?;
    }
    Ok(())
}

fn page(command: &clap::Command) -> clap_mangen::Man {
    clap_mangen::Man::new(command.clone()).source(concat!("asmgate ", env!("CARGO_PKG_VERSION")))
}
