//! `asmgate completions` and `asmgate man`, both made from the definitions of the arguments.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory};
use clap_mangen::roff::{Roff, roman};

use super::{Cli, Exit, console};
use crate::base::error::{Error, Result};
use crate::base::save;

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  asmgate completions bash > ~/.local/share/bash-completion/completions/asmgate
  asmgate completions zsh > ~/.zfunc/_asmgate
  asmgate completions fish > ~/.config/fish/completions/asmgate.fish";

const MAN_EXAMPLES: &str = "\
Examples:
  asmgate man verify | man -l -
  asmgate man --dir ~/.local/share/man/man1";

#[derive(Debug, clap::Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub(super) struct CompletionsArgs<const ON_USE: bool = true> {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

#[derive(Debug, clap::Args)]
#[command(after_help = MAN_EXAMPLES)]
pub(super) struct ManArgs<const ON_USE: bool = true> {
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
    let offer_commands = |man| {
        let root = <Cli>::command();
        let names = Vec::from_iter(root.get_subcommands().map(|it| it.get_name().to_owned()));
        <ManArgs>::augment_args(man).mut_arg("command", |arg| arg.value_parser(names))
    };
    let mut root = <Cli>::command().mut_subcommand("man", |man| man.defer(offer_commands));
    clap_complete::generate(args.shell, &mut root, "asmgate", &mut script);
    let mut script = String::from_utf8_lossy(&script).into_owned();
    if args.shell == clap_complete::Shell::Zsh {
        // With two colons, zsh takes all that follows the first file for files.
        script = script.replace("'*::files ", "'*:files ").replace("'*::suites ", "'*:suites ");
    }
    console::print(&script).map(|()| Exit::Holds)
}

pub(super) fn man(args: &ManArgs) -> Result<Exit> {
    let mut root = <Cli>::command().disable_help_subcommand(true);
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
    console::stream(|out| render(command, out)).map(|()| Exit::Holds)
}

fn install(root: &clap::Command, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, &cause))?;
    for command in std::iter::once(root).chain(root.get_subcommands()) {
        let mut roff = Vec::new();
        render(command, &mut roff).map_err(Error::output)?;
        save::write(&folder.join(page(command).get_filename()), roff)?;
    }
    Ok(())
}

/// The generator's own synopsis leaves out the options' values, and it files examples under EXTRA.
fn render(command: &clap::Command, out: &mut dyn Write) -> io::Result<()> {
    let page = page(command);
    let usage = command.clone().render_usage().to_string();
    page.render_title(out)?;
    page.render_name_section(out)?;
    verbatim("Synopsis", usage.trim_start_matches("Usage:"), out)?;
    page.render_options_section(out)?;
    if command.has_subcommands() {
        page.render_subcommands_section(out)?;
    }
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let mut sections = after_help.split("\n\n").filter_map(|section| section.split_once(":\n"));
    sections.try_for_each(|(title, lines)| verbatim(title, lines, out))
}

fn verbatim(title: &str, lines: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut section = Roff::new();
    section.control("SH", [&*title.to_uppercase()]).control("nf", []);
    for line in lines.lines() {
        section.text([roman(line.trim_start())]);
    }
    section.control("fi", []).to_writer(out)
}

fn page(command: &clap::Command) -> clap_mangen::Man {
    clap_mangen::Man::new(command.clone()).source(concat!("asmgate ", env!("CARGO_PKG_VERSION")))
}
