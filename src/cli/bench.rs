//! `asmgate bench`.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::options::{Format, Strictness, Targets};
use super::{Exit, console};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::bench::record::{Record, SCHEMA};
use crate::bench::report;
use crate::bench::runner::{Admitted, Options, Output, Plan, Readme, Stop, prove_file};
use crate::checks::report::Report;
use crate::run::builtin::{DEFAULT_SUITE, SUITES};

const PASSES: u32 = 31;
const QUICK_PASSES: u32 = 5;

const EXAMPLES: &str = "\
Examples:
  asmgate bench
  asmgate bench all --quick
  asmgate bench trap --instructions 250 --ipc 3
  asmgate bench ipc --serve 192.0.2.1:7000    (on one machine)
  asmgate bench ipc --peer 192.0.2.1:7000     (on another)";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// The suites to run [default: syscall]
    #[arg(
        value_name = "SUITE",
        value_parser = PossibleValuesParser::new(SUITES.into_iter().chain(["all"]))
    )]
    suites: Vec<String>,

    /// List the rows of the named suites, or of all, and run nothing
    #[arg(long)]
    list: bool,

    /// Take a few short passes, with every check, and save them as `quick-` files
    #[arg(long)]
    quick: bool,

    /// Timed passes of each row [default: 31, or 5 with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    reps: Option<u32>,

    /// The folder for raw.txt, summary.md and result.json
    #[arg(long, value_name = "DIR", default_value = "results")]
    out: PathBuf,

    /// The CPU to run on [default: the second that is allowed]
    #[arg(long, value_name = "N")]
    cpu: Option<usize>,

    /// The clock rate for cycles [default: measured]
    #[arg(long, value_name = "F", value_parser = positive)]
    clock_ghz: Option<f64>,

    /// Put the summary between `<!-- asmgate:begin -->` and `<!-- asmgate:end -->` in this file
    #[arg(long, value_name = "FILE")]
    readme: Option<PathBuf>,

    #[command(flatten)]
    targets: Targets,

    #[command(flatten)]
    strictness: Strictness,

    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// The kernel's instructions in one getpid, for the floor [default: from the PMU]
    #[arg(long, value_name = "N", help_heading = "Suite trap")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    instructions: Option<u64>,

    /// Instructions a cycle, for the floor [default: 4]
    #[arg(long, value_name = "F", help_heading = "Suite trap", value_parser = positive)]
    ipc: Option<f64>,

    /// Answer another machine's UDP and TCP rows on HOST:PORT, until Ctrl-C
    #[arg(long, value_name = "ADDRESS", help_heading = "Suite ipc")]
    #[arg(conflicts_with_all = ["peer", "list", "readme", "lang"])]
    serve: Option<String>,

    /// Also time UDP and TCP to the machine that serves on HOST:PORT
    #[arg(long, value_name = "ADDRESS", help_heading = "Suite ipc")]
    peer: Option<String>,

    /// Take a build of asmgate for macOS through the gate, and run nothing
    #[arg(long, value_name = "FILE", hide = true, exclusive = true)]
    gate: Option<PathBuf>,
}

fn positive(word: &str) -> Result<f64, &'static str> {
    let number = word.parse().ok().filter(|number| (0.001..=1000.0).contains(number));
    number.ok_or("expected a number from 0.001 to 1000")
}

impl Args {
    fn runs(&self, suite: &str) -> bool {
        match &self.suites[..] {
            [] => self.list || suite == DEFAULT_SUITE,
            named => named.iter().any(|name| name == suite || name == "all"),
        }
    }

    fn plan(&self) -> Result<Plan> {
        let suite_flags = [
            ("--instructions", self.instructions.is_some(), "trap"),
            ("--ipc", self.ipc.is_some(), "trap"),
            ("--serve", self.serve.is_some(), "ipc"),
            ("--peer", self.peer.is_some(), "ipc"),
        ];
        for (flag, is_given, suite) in suite_flags {
            if is_given && !self.runs(suite) {
                return Err(Error::new(format!("`{flag}` belongs to the suite `{suite}`"))
                    .help(format!("name it: `asmgate bench {suite} {flag} ...`")));
            }
        }
        if let Some(arch) = self.targets.arch().filter(|arch| arch.name() != ARCH) {
            return Err(Error::new(format!("an {ARCH} build cannot run the {arch} loops")));
        }
        let Args { quick, cpu, clock_ghz, instructions, ipc, .. } = *self;
        let passes = self.reps.unwrap_or(if quick { QUICK_PASSES } else { PASSES });
        let (lang, peer) = (self.targets.lang, self.peer.clone());
        let options = Options { passes, quick, lang, cpu, clock_ghz, instructions, ipc, peer };
        let plan = Plan::new(|suite| self.runs(suite), options);
        if plan.entries().next().is_none() {
            return Err(Error::new("no suite that was named has loops in that language"));
        }
        Ok(plan)
    }
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    if let Some(path) = &args.gate {
        return gate(path);
    }
    let plan = args.plan()?;
    if args.list {
        return list(&plan, args.format).map(|()| Exit::Holds);
    }
    let readme = args.readme.as_deref().map(Readme::open).transpose()?;
    let steps = plan.steps();
    let admitted = match plan.prove()? {
        Ok(admitted) => admitted,
        Err(refusal) => return refuse(&refusal, args.format).map(|()| Exit::Broken),
    };
    if let Some(address) = &args.serve {
        return admitted.serve(address, console::notice).map(|()| Exit::Holds);
    }
    let output = Output::open(&args.out, args.quick)?;
    match measure(admitted, steps) {
        Ok(record) => {
            publish(&record, &output, readme, args.format)?;
            let holds = record.skipped.is_empty() || !args.strictness.strict;
            if !holds {
                console::notice("`--strict` allows nothing to be skipped");
            }
            Ok(Exit::holds_if(holds))
        }
        Err(Stop::Input(error)) => Err(error),
        Err(Stop::Failed(error)) => {
            console::error(&error);
            Ok(Exit::Broken)
        }
        Err(Stop::Interrupted) => {
            console::error(&Error::new(
                "interrupted; nothing was saved, and earlier results stand",
            ));
            Ok(Exit::Interrupted)
        }
    }
}

fn gate(path: &Path) -> Result<Exit> {
    match prove_file(path)? {
        Ok(gate) => {
            let lines =
                gate.functions.iter().map(|it| format!("pass: {}\n", text::escape(&it.symbol)));
            console::print(&lines.collect::<String>()).map(|()| Exit::Holds)
        }
        Err(refusal) => refuse(&refusal, Format::Text).map(|()| Exit::Broken),
    }
}

fn list(plan: &Plan, format: Format) -> Result<()> {
    if format == Format::Json {
        let rows: Vec<_> = plan.entries().map(|entry| &entry.key).collect();
        return console::print_json(&json!({"schema": SCHEMA, "rows": rows}));
    }
    let width = plan.entries().map(|entry| entry.key.label().len()).max().unwrap_or(0);
    let lines = plan.entries().map(|entry| {
        let key = &entry.key;
        format!("{:8}  {:width$}  {:4}  {}\n", key.suite, key.label(), key.lang, entry.about)
    });
    console::print(&lines.collect::<String>())
}

fn refuse(refusal: &Report, format: Format) -> Result<()> {
    let names: Vec<&str> = refusal.functions().map(|(name, _)| name).collect();
    match format {
        Format::Text => console::print(&refusal.render())?,
        Format::Json => {
            console::print_json(
                &json!({"schema": SCHEMA, "gate": refusal.document(), "rows": []}),
            )?;
        }
    }
    console::error(&Error::new(format!(
        "nothing was timed: the gate refused {}",
        names.join(", ")
    )));
    Ok(())
}

/// The bar has no thread of its own: it is drawn between passes, and only on a terminal.
fn measure(admitted: Admitted, steps: u64) -> Result<Record, Stop> {
    let bar = super::meter::bar(steps, "{msg:8} {bar:40} {percent}%");
    admitted.run(|suite| {
        bar.set_message(suite);
        bar.inc(1);
    })
}

/// The figures are printed even if they cannot be saved, and saved even if they cannot be printed.
fn publish(
    record: &Record,
    output: &Output,
    readme: Option<Readme<'_>>,
    format: Format,
) -> Result<()> {
    let saved = output.save(record);
    match format {
        Format::Text => console::print(&report::text::render(record))?,
        Format::Json => console::print_json(record)?,
    }
    console::print_aside(&report::text::warnings(record));
    console::notice(&format!("saved {}, with its summary and raw figures", text::path(saved?)));
    match readme {
        Some(_) if record.run.quick => {
            console::notice("a quick run leaves the `--readme` file alone")
        }
        Some(readme) => readme.update(record)?,
        None => {}
    }
    Ok(())
}
