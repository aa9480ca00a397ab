//! `asmgate verify`: checks contracts, and may then run a command.

use std::ffi::OsString;
use std::path::PathBuf;

use super::cargo::{Extras, Leeway, Project};
use super::options::{Strictness, VerdictFormat};
use super::rule_flags::RuleFlags;
use super::selection::{Chosen, Selection};
use super::{Exit, console, hand_over};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::checks::report::{Evidence, Report};
use crate::image::NamePattern;
use crate::run::builtin::DEFAULT_SUITE;
use crate::run::verify::{self, Plan};

const EXAMPLES: &str = "\
Examples:
  asmgate verify                       the nearest asmgate.toml, or the built-in loops
  asmgate verify loops.o --function loop_pread --calls pread --fold result --fold memory
  asmgate verify libdot.so --function 'dot*' --vectorized --forbid-calls class:panic
  asmgate verify --contracts asmgate.toml -- ./run-benchmarks";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("inputs").args(["files", "file"]).multiple(true)
    .conflicts_with_all(["contracts", "root", "builtin", "lang", "suite"]))]
pub(super) struct Args<const ON_USE: bool = true> {
    /// Objects, archives, libraries or executables to check a contract given as flags on
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The same as FILE, by its name in the contracts file
    #[arg(long, hide = true)]
    file: Vec<PathBuf>,

    /// Run this, with no shell, only if all pass; then exit with its status
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    strictness: Strictness,

    /// How to print the verdicts; `github` adds annotations for a pull request to the text
    #[arg(long, value_enum, default_value_t)]
    format: VerdictFormat,

    /// Show the instructions behind each pass too
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    rules: RuleFlags,
}

pub(super) fn run(args: &Args, project: Option<&Project>) -> Result<Exit> {
    let evidence = match args.format {
        VerdictFormat::Json => Evidence::None,
        _ if args.verbose => Evidence::All,
        _ => Evidence::Failures,
    };
    let report = verify::verify(&args.plan(project)?, evidence)?;
    print(&report, args.format)?;
    let holds = report.holds(args.strictness.strict);
    if !holds && report.holds(false) {
        console::notice("`--strict` allows nothing to be skipped");
    }
    match args.command.split_first() {
        Some((program, arguments)) if holds => Err(hand_over(program, arguments)),
        Some((program, _)) => {
            console::notice(&format!("not running {}", text::path(program.as_ref())));
            Ok(Exit::Broken)
        }
        None => Ok(Exit::holds_if(holds)),
    }
}

impl Args {
    pub fn needs_package(&self) -> bool {
        let mut files = self.files.iter().chain(&self.file).peekable();
        !self.selection.names_builtin() && (files.peek().is_none() || files.any(|it| is_cargos(it)))
    }

    fn plan(&self, project: Option<&Project>) -> Result<Plan> {
        let files: Vec<&PathBuf> = self.files.iter().chain(&self.file).collect();
        if let Some(first) = files.first() {
            if !self.rules.has_subject() {
                return Err(no_function(first));
            }
            project.map(Project::refresh).transpose()?;
            return Plan::of_files(&files, self.rules.contracts(self.selection.targets.arch())?);
        } else if self.rules.are_given() {
            let project = project.filter(|_| !self.rules.function.is_empty());
            return self.plan_in(project.ok_or_else(|| {
                Error::new("a contract given as flags needs a FILE and `--function NAME`")
                    .help("in a package, `cargo asmgate verify` builds the file")
            })?);
        }
        let mut chosen = match self.command.is_empty() {
            true => self.selection.choose(project)?,
            false => self.selection.choose_without_fallback()?.ok_or_else(|| {
                Error::new("there is no contract to check before the command").help(
                    "write an asmgate.toml, or give `--contracts PATH` or `FILE --function NAME`",
                )
            })?,
        };
        if let Chosen::File(file) = &mut chosen
            && let left @ 1.. = file.keep_assertions()?
        {
            console::notice(&format!("left {} to `golden`", text::count(left, "contract")));
        }
        self.selection.plan(&chosen, DEFAULT_SUITE, project)
    }

    fn plan_in(&self, project: &Project) -> Result<Plan> {
        let mut plan = Plan::default();
        for mut contract in self.rules.contracts(self.selection.targets.arch())? {
            if !NamePattern::new(&contract.function).is_glob() {
                contract.function = project
                    .find(&contract.function, Leeway::Path, [Extras::None, Extras::Lines])?
                    .pattern;
            }
            let built = project.holding(&contract)?;
            plan.add_built(contract, &built)?;
        }
        Ok(plan)
    }
}

/// Whether a file lies where cargo builds, so that it may be stale.
pub(super) fn is_cargos(file: &std::path::Path) -> bool {
    file.ancestors()
        .skip(1)
        .any(|folder| folder.join("CACHEDIR.TAG").exists() || folder.ends_with("target"))
}

fn no_function(file: &std::path::Path) -> Error {
    let name = text::path(file);
    let help = if file.extension().is_some_and(|extension| extension == "toml") {
        format!("for a contracts file, write `--contracts {name}`")
    } else {
        format!("`asmgate disasm {name}` lists its functions")
    };
    Error::new("a FILE needs `--function NAME`, and what must hold of it").help(help)
}

pub(super) fn print(report: &Report, format: VerdictFormat) -> Result<()> {
    report.notices.iter().for_each(|notice| console::notice(notice));
    match format {
        VerdictFormat::Text => console::print(&report.render()),
        VerdictFormat::Json => console::print_json(&report.document()),
        VerdictFormat::Github => console::print(&crate::checks::report::disarm(
            &(report.render() + &report.annotations(true)),
        )),
    }
}
