//! The command line: arguments, files and exit codes. Each subcommand is a module with an `Args`
//! and a `run`.
//!
//! clap derives a second copy of every definition, for updating, which nothing here calls. The
//! `ON_USE` parameter makes a type generic, so that only what is called is compiled.

mod console;
mod loops;
mod manual;
mod meter;
mod options;
mod rule_flags;
mod selection;

mod audit;
mod baseline;
pub mod cargo;
#[cfg(feature = "reports")]
mod compare;
mod diff;
mod disasm;
mod golden;
mod pin;
#[cfg(feature = "reports")]
mod report;
mod verify;

#[cfg(timed_loops)]
mod bench;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use clap::{ColorChoice, Parser, Subcommand, ValueEnum};

use crate::base::error::{Error, Result};
use crate::base::verdict::Verdict;

const EXAMPLES: &str = "\
Examples:
  asmgate verify loops.o --function loop_pread --calls pread --fold result
  asmgate pin libdot.so --function dot > asmgate.toml
  asmgate audit target/release/deps/my_bench-0123456789abcdef
  asmgate baseline build/app --level x86-64-v2
  asmgate disasm a.out --function main --source
  asmgate bench --quick

Exit codes:
  0  everything holds
  1  a fail or unproven, a differing listing, or a benchmark whose own checks failed
  2  bad usage or input";

/// Proves from machine code that a timed loop still does its work
#[derive(Debug, Parser)]
#[command(name = "asmgate", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli<const ON_USE: bool = true> {
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 900)]
    color: ColorChoice,

    #[command(subcommand)]
    command: Command,
}

// Only the chosen command's arguments are defined, which shortens the start of every run.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command<const ON_USE: bool = true> {
    /// Prove contracts on machine code
    Verify(Box<verify::Args>),
    /// Print a contracts file with what holds of some functions today
    Pin(pin::Args),
    /// Find the timed loops of a benchmark executable, and tell which are hollow
    Audit(audit::Args),
    /// Tell whether a program can meet an illegal instruction on an older CPU
    Baseline(baseline::Args),
    /// Print annotated listings
    Disasm(disasm::Args),
    /// Compare two functions, or two builds
    Diff(diff::Args),
    /// Compare listings with their golden files, or rewrite those
    Golden(golden::Args),

    /// Prove the built-in loops in this executable, then measure the kernel with them
    #[cfg(timed_loops)]
    Bench(bench::Args),
    /// Render a saved run as text, Markdown, CSV or one HTML page with plots
    #[cfg(feature = "reports")]
    Report(report::Args),
    /// Compare two saved runs: their figures, their conditions and their machine code
    #[cfg(feature = "reports")]
    Compare(compare::Args),

    /// Print a completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Print a man page, or install them all
    Man(manual::ManArgs),
}

impl Command {
    fn run(self) -> Result<Exit> {
        match self {
            Command::Verify(args) => verify::run(&args, None),
            Command::Pin(args) => pin::run(&args, None),
            Command::Audit(args) => audit::run(&args),
            Command::Baseline(args) => baseline::run(&args, None),
            Command::Disasm(args) => disasm::run(&args, None),
            Command::Diff(args) => diff::run(&args, None),
            Command::Golden(args) => golden::run(&args, None),

            #[cfg(timed_loops)]
            Command::Bench(args) => bench::run(&args),
            #[cfg(feature = "reports")]
            Command::Report(args) => report::run(&args),
            #[cfg(feature = "reports")]
            Command::Compare(args) => compare::run(&args),

            Command::Completions(args) => manual::completions(&args),
            Command::Man(args) => manual::man(&args),
        }
    }
}

/// How a command that ran to its end exits. An error exits with 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    /// 0: everything holds.
    Holds,
    /// 1: something does not.
    Broken,
    /// 130: Ctrl-C ended it, in good order.
    #[cfg(timed_loops)]
    Interrupted,
}

impl Exit {
    fn holds_if(holds: bool) -> Exit {
        if holds { Exit::Holds } else { Exit::Broken }
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Exit {
        Exit::holds_if(verdict == Verdict::Pass)
    }
}

/// Replaces this process with `program`, so that its status and its signals are its own.
/// Returns only if it cannot be run.
fn hand_over(program: &OsStr, arguments: &[OsString]) -> Error {
    let cause = std::process::Command::new(program).args(arguments).exec();
    Error::io("run", program.as_ref(), &cause)
}

/// Runs the program with these arguments, of which the first is its name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    start(&Vec::from_iter(arguments))
}

/// Not generic, or each executable would compile the definitions for itself.
fn start(arguments: &[OsString]) -> ExitCode {
    let cli: Cli = parse(arguments);
    console::choose_color(cli.color);
    match cli.command {
        // It forks and pins itself, so it has no thread to spare, and draws a bar of its own.
        #[cfg(timed_loops)]
        Command::Bench(_) => {}
        _ => prepare(),
    }
    exit_code(cli.command.run())
}

fn prepare() {
    meter::install();
    crate::base::parallel::keep_threads();
}

/// Exits for help and for bad usage. clap prints those, so it must know of `--color` beforehand.
fn parse<T: Parser>(arguments: &[OsString]) -> T {
    let words = Vec::from_iter(arguments.iter().map(|word| word.to_str().unwrap_or_default()));
    let color = words.windows(2).find_map(|pair| {
        let when = if pair[0] == "--color" { pair[1] } else { pair[1].strip_prefix("--color=")? };
        ColorChoice::from_str(when, false).ok()
    });
    let matches = T::command().color(color.unwrap_or_default()).get_matches_from(arguments);
    T::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn exit_code(result: Result<Exit>) -> ExitCode {
    match result {
        Ok(Exit::Holds) => ExitCode::SUCCESS,
        Ok(Exit::Broken) => ExitCode::from(1),
        #[cfg(timed_loops)]
        Ok(Exit::Interrupted) => ExitCode::from(130),
        Err(error) if error.is_closed_pipe() => ExitCode::SUCCESS,
        Err(error) => {
            console::error(&error);
            ExitCode::from(2)
        }
    }
}
