//! `asmgate disasm`: annotated listings of the built-in loops, or of any file's functions.

mod chosen;
mod output;
mod package;
mod whole;

use std::path::{Path, PathBuf};

use super::cargo::Project;
use super::options::{Format, Strictness, Targets};
use super::{Exit, console, loops, selection};
use crate::base::error::{Error, Result};
use crate::image::{Image, Input};
use crate::machine::Syntax;
use crate::run::builtin::DEFAULT_SUITE;
use output::Output;
pub(super) use whole::no_debug_information;

const EXAMPLES: &str = "\
Examples:
  asmgate disasm                                   The built-in loops
  asmgate disasm --function getpid_libc --follow   One of them, and what it calls in libc
  asmgate disasm a.out                             List a file's functions
  asmgate disasm a.out --function main --source    One function, with its source lines
  asmgate disasm libfoo.so --all --syntax att      Every function";

#[derive(Clone, Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// An object, archive, library or executable [default: the built-in loops]
    file: Option<PathBuf>,

    /// A symbol, a demangled name, a glob or an address; may be repeated
    #[arg(long, short, value_name = "NAME")]
    function: Vec<String>,

    /// Every function
    #[arg(long, conflicts_with = "function")]
    all: bool,

    /// Go on into callees, across shared libraries and into the vDSO
    #[arg(long, conflicts_with = "all")]
    follow: bool,

    /// Follow calls this many levels deep [default: the nearest 40 callees]
    #[arg(long, value_name = "N", requires = "follow", value_parser = clap::value_parser!(u16).range(1..))]
    depth: Option<u16>,

    /// Look for shared libraries under this folder, and not on this machine
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,

    /// Show source lines and inlined frames, from DWARF
    #[arg(long)]
    source: bool,

    /// Note each instruction's classes, lanes and CPU features, and sum up each function
    #[arg(long)]
    describe: bool,

    /// How to write x86_64 instructions
    #[arg(long, value_enum, default_value_t)]
    syntax: Syntax,

    #[command(flatten)]
    targets: Targets,

    /// Only the built-in loops of this benchmark suite
    #[arg(long, conflicts_with = "file", value_parser = selection::suite_names())]
    suite: Option<String>,

    #[command(flatten)]
    strictness: Strictness,

    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Args {
    pub fn needs_package(&self) -> bool {
        let names_builtin = self.suite.is_some() || self.targets.lang.is_some();
        !names_builtin
            && self.file.as_deref().is_none_or(|it| !it.is_file() || super::verify::is_cargos(it))
    }
}

pub(super) fn run(args: &Args, project: Option<&Project>) -> Result<Exit> {
    if let Some(project) = project {
        return package::run(args, project);
    }
    if let Some(sysroot) = &args.sysroot {
        std::fs::read_dir(sysroot).map_err(|cause| Error::io("read", sysroot, &cause))?;
    }
    let Some(path) = &args.file else { return builtin(args) };
    if args.targets.lang.is_some() {
        return Err(Error::new("`--lang` chooses among the built-in loops, and not in a file"));
    }
    let input = Input::open(path).map_err(|error| with_hint(error.into(), path))?;
    let images = super::diff::images_of(&input, args.targets.arch())?;
    if !args.function.is_empty() {
        chosen::in_file(args, &images)?;
    } else if args.all {
        whole::print_all(args, &input, &Vec::from_iter(&images))?;
    } else if args.follow || args.source || args.describe {
        return Err(Error::new("no function was chosen").help("add `--function NAME`"));
    } else {
        whole::print_index(args.format, &images, &|_| true)?;
    }
    let is_whole = images.iter().map(Image::skipped_members).all(<[_]>::is_empty);
    Ok(Exit::holds_if(is_whole || !args.strictness.strict))
}

/// `diff` takes a built-in loop's name or `FILE:FUNCTION` where this takes a file.
fn with_hint(error: Error, path: &Path) -> Error {
    let word = path.to_string_lossy();
    let arguments = match super::diff::split_side(&word) {
        _ if path.exists() => return error,
        Some((file, function)) if Path::new(file).is_file() => {
            format!("{file} --function {function}")
        }
        None if loops::select(Targets::default(), "all", &[word.to_string()]).is_ok() => {
            format!("--function {word}")
        }
        _ => return error,
    };
    error.help(format!("did you mean `asmgate disasm {arguments}`?"))
}

fn builtin(args: &Args) -> Result<Exit> {
    let usual = if args.function.is_empty() && !args.all { DEFAULT_SUITE } else { "all" };
    let suite = args.suite.as_deref().unwrap_or(usual);
    let (loops, skipped) = loops::select(args.targets, suite, &args.function)?;
    let inputs: Vec<Input> = loops.iter().map(loops::BuiltinLoop::input).collect();
    let images = inputs.iter().map(Input::images).collect::<Result<Vec<_>, _>>()?;
    Output::write(args.format, &skipped, |output| {
        let mut printer = chosen::Printer::new(args, output);
        loops.iter().zip(&images).try_for_each(|(found, images)| printer.builtin(found, images))
    })?;
    if args.format == Format::Text {
        skipped.iter().for_each(|skipped| console::print_aside(&skipped.render()));
    }
    Ok(Exit::holds_if(skipped.is_empty() || !args.strictness.strict))
}
