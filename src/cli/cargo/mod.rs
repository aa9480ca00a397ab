//! `cargo asmgate`: builds the package, and runs a command on what cargo built. Outside a package,
//! and for the other commands, it is `asmgate`.

mod benches;
mod flags;
mod names;
mod project;
mod revision;
mod workspace;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub(super) use names::{Found, Leeway, readings};
pub(super) use project::{Extras, Project};

use super::{Exit, baseline, console, diff, disasm, golden, pin, verify};
use crate::base::error::{Error, Result};
use flags::Flags;

const EXAMPLES: &str = "\
Examples:
  cargo asmgate disasm parse --source           A function's code, by part of its name
  cargo asmgate pin -f parse > asmgate.toml     Guard it
  cargo asmgate verify                          Check the guards
  cargo asmgate diff --base main                What a change did to the code
  cargo asmgate audit                           Find hollow benchmarks
  cargo asmgate baseline --level x86-64-v2      Check that it runs on older CPUs

Each builds the package first, with its release profile, and takes cargo's options for that.
asmgate's other commands work here too.";

/// Build a package, and read the machine code that ships
#[derive(Debug, Parser)]
#[command(name = "cargo asmgate", bin_name = "cargo asmgate", version)]
#[command(after_help = EXAMPLES, max_term_width = 100)]
struct Cli<const ON_USE: bool = true> {
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 900)]
    color: clap::ColorChoice,

    #[command(subcommand)]
    command: Command,
}

/// A command's own options, and cargo's.
#[derive(Debug, clap::Args)]
struct Building<T: clap::Args> {
    #[command(flatten)]
    args: T,

    #[command(flatten)]
    flags: Flags,
}

#[derive(Debug, Subcommand)]
enum Command<const ON_USE: bool = true> {
    /// Prove the contracts of asmgate.toml, or one given as flags
    #[command(after_help = EXAMPLES)]
    Verify(Box<Building<verify::Args>>),
    /// Print a contracts file with what holds of some functions today
    #[command(after_help = EXAMPLES)]
    Pin(Building<pin::Args>),
    /// Tell which benches are hollow
    #[command(after_help = EXAMPLES)]
    Audit(Building<benches::Args>),
    /// Tell whether the package can meet an illegal instruction on an older CPU
    #[command(after_help = EXAMPLES)]
    Baseline(Building<baseline::Args>),
    /// Print the function whose name holds NAME, or list those that do
    #[command(after_help = EXAMPLES)]
    #[command(mut_arg("file", |it| it.value_name("NAME").help("Part of a function's name, or a file")))]
    Disasm(Building<disasm::Args>),
    /// Compare the build with that of a git revision
    #[command(after_help = EXAMPLES)]
    #[command(mut_arg("left", |it| it.value_name("NAME").help("With --base: part of a function's name")))]
    Diff(Building<diff::Args>),
    /// Compare listings with their golden files, or rewrite those
    #[command(after_help = EXAMPLES)]
    Golden(Building<golden::Args>),
}

/// Runs `cargo-asmgate` with these arguments, of which the first is its name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    start(arguments.into_iter().collect())
}

fn start(mut arguments: Vec<OsString>) -> ExitCode {
    // cargo passes the subcommand's name on.
    if arguments.get(1).is_some_and(|word| word == "asmgate") {
        arguments.remove(1);
    }
    let (own, all) = (<Cli>::command(), <super::Cli>::command());
    let named = arguments.iter().skip(1).find(|word| all.find_subcommand(word).is_some());
    if named.is_some_and(|word| own.find_subcommand(word).is_none()) {
        // The first is only for the usage lines.
        arguments[0] = "cargo asmgate".into();
        return super::start(&arguments);
    }
    let cli: Cli = super::parse(&arguments);
    console::choose_color(cli.color);
    super::prepare();
    super::exit_code(cli.command.run())
}

impl<T: clap::Args> Building<T> {
    /// `needs_package` is false for what names its own files, or the built-in loops.
    fn run(
        self,
        needs_package: fn(&T) -> bool,
        command: fn(&T, Option<&Project>) -> Result<Exit>,
    ) -> Result<Exit> {
        let manifest =
            workspace::nearest_manifest(&self.flags).filter(|_| needs_package(&self.args));
        let project = manifest.map(|manifest| Project::open(manifest, self.flags)).transpose()?;
        command(&self.args, project.as_ref())
    }
}

impl Command {
    fn run(self) -> Result<Exit> {
        match self {
            Command::Verify(it) => it.run(verify::Args::needs_package, verify::run),
            Command::Pin(it) => it.run(pin::Args::needs_package, pin::run),
            Command::Baseline(it) => it.run(baseline::Args::needs_package, baseline::run),
            Command::Disasm(it) => it.run(disasm::Args::needs_package, disasm::run),
            Command::Diff(it) => it.run(diff::Args::needs_package, diff::run),
            Command::Golden(it) => it.run(golden::Args::needs_package, golden::run),
            Command::Audit(it) => it
                .run(|_| true, |args, project| benches::run(args, project.ok_or_else(no_package)?)),
        }
    }
}

fn no_package() -> Error {
    Error::new("there is no Cargo.toml here or in a parent folder")
}
