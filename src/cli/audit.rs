//! `asmgate audit`: finds hollow benchmarks, and may then run them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::options::VerdictFormat;
use super::{Exit, console, hand_over};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::checks::audit::{self, Audit, FileAudit};
use crate::checks::report::Evidence;
use crate::image::NamePattern;

const EXAMPLES: &str = "\
Examples:
  asmgate audit build/my_benchmark
  asmgate audit build/my_benchmark --allow 'BM_Empty*' --format github
  asmgate audit build/lat_ops --function 'do_*'
  asmgate audit --run build/my_benchmark --benchmark_filter=Sort
  asmgate audit build/my_benchmark --emit-contracts > asmgate.toml
  cargo asmgate audit                  builds a package's benches, and audits them";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// Executables or objects that use a benchmark harness or a clock
    #[arg(value_name = "FILE", required_unless_present = "run")]
    files: Vec<PathBuf>,

    /// Audit FILE and, if none is hollow, run it with ARGS and exit with its status. Give it last
    #[arg(long, value_names = ["FILE", "ARGS"], num_args = 1.., allow_hyphen_values = true,
        conflicts_with_all = ["files", "emit_contracts"])]
    run: Vec<OsString>,

    #[command(flatten)]
    settings: Settings,
}

/// The options that `cargo asmgate audit` has too.
#[derive(Debug, clap::Args)]
pub(super) struct Settings<const ON_USE: bool = true> {
    /// Excuse the benchmarks that match, as empty on purpose; may be repeated
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,

    /// Judge the outermost loops of the functions that match, whatever times them; may be repeated
    #[arg(long, value_name = "GLOB")]
    function: Vec<String>,

    /// Exit with 1 for an unproven benchmark too
    #[arg(long)]
    strict: bool,

    /// How to print the verdicts; `github` adds annotations for a pull request to the text
    #[arg(long, value_enum, default_value_t)]
    format: VerdictFormat,

    /// Show the loop of each real benchmark too
    #[arg(short, long)]
    verbose: bool,

    /// Print a contracts file that pins what each real loop calls today
    #[arg(long, conflicts_with = "format")]
    emit_contracts: bool,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    if let Some((file, arguments)) = args.run.split_first() {
        return audit_and_run(file.as_ref(), arguments, &args.settings);
    }
    let mut audit = Audit::default();
    for file in &args.files {
        let found = args.settings.audit(file)?;
        if found.results.is_empty() && args.settings.function.is_empty() {
            return Err(Error::new(no_benchmark(file, &found)).help(remedy(&found)));
        }
        add_if_any(&mut audit, file, found);
    }
    args.settings.conclude(audit)
}

/// A runner meets every executable of a workspace, so neither a file with no benchmark nor an
/// `--allow` that is meant for another file is an error. Standard output is the program's.
fn audit_and_run(file: &Path, arguments: &[OsString], settings: &Settings) -> Result<Exit> {
    let mut audit = Audit::default();
    add_if_any(&mut audit, file, settings.audit(file)?);
    settings.allow.iter().for_each(|pattern| _ = audit.allow(pattern));
    match settings.format {
        _ if audit.results.is_empty() => {}
        VerdictFormat::Text => console::print_aside(&audit.render()),
        _ => settings.print(&audit)?,
    }
    if !audit.holds(settings.strict) {
        console::notice(&format!("not running {}", text::path(file)));
        return Ok(Exit::Broken);
    }
    // A bare name would be looked for on the path, and not be the file that was audited.
    let is_bare = file.parent() == Some(Path::new(""));
    let program = if is_bare { Path::new(".").join(file) } else { file.to_owned() };
    Err(hand_over(program.as_os_str(), arguments))
}

/// Adds the results of a file that need not be a benchmark.
pub(super) fn add_if_any(audit: &mut Audit, file: &Path, found: FileAudit) {
    if found.results.is_empty() {
        console::notice(&no_benchmark(file, &found));
    }
    audit.results.extend(found.results);
    audit.matched.extend(found.matched);
}

fn no_benchmark(file: &Path, found: &FileAudit) -> String {
    let linked = found.harnesses.first().map(|harness| format!(", though it uses {harness}"));
    format!("no benchmark was found in {}{}", text::path(file), linked.unwrap_or_default())
}

fn remedy(found: &FileAudit) -> &'static str {
    if found.harnesses.is_empty() {
        "asmgate knows the common harnesses, and loops between two reads of a clock; name any other timed loop's function with `--function`"
    } else {
        "if it has benchmarks, audit an optimised build that is not stripped, or its object files"
    }
}

impl Settings {
    pub fn audit(&self, file: &Path) -> Result<FileAudit> {
        let evidence = match self.format {
            VerdictFormat::Json => Evidence::None,
            _ if self.verbose => Evidence::All,
            _ => Evidence::Failures,
        };
        let functions = &Vec::from_iter(self.function.iter().map(|it| NamePattern::new(it)));
        audit::audit(file, audit::Options { evidence, pins_calls: self.emit_contracts, functions })
    }

    /// Prints the results, less what `--allow` excuses.
    pub fn conclude(&self, mut audit: Audit) -> Result<Exit> {
        if let Some((_, pattern)) =
            self.function.iter().enumerate().find(|it| !audit.matched.contains(&it.0))
        {
            return Err(Error::new(format!("`--function {pattern}` matches no function"))
                .help("`asmgate disasm FILE` lists the functions; one that was inlined has no code of its own"));
        }
        if let Some(pattern) = self.allow.iter().find(|pattern| !audit.allow(pattern)) {
            let names = audit.results.iter().map(|result| result.benchmark.as_str());
            let help = match text::nearest(pattern, names) {
                Some(name) => format!("did you mean `{name}`?"),
                None => "without `--allow`, every benchmark is listed by name".to_owned(),
            };
            return Err(Error::new(format!("`--allow {pattern}` matches no benchmark")).help(help));
        }
        if self.emit_contracts {
            console::print_aside(&audit.render());
            let contracts = audit.contracts().ok_or_else(|| {
                Error::new("no real loop is proved to make a call on every trip: nothing to pin")
                    .help("for work that is no call, write a contract with `executes`")
            })?;
            console::print(&contracts)?;
        } else {
            self.print(&audit)?;
        }
        Ok(Exit::holds_if(audit.holds(self.strict)))
    }

    fn print(&self, audit: &Audit) -> Result<()> {
        match self.format {
            VerdictFormat::Text => console::print(&audit.render()),
            VerdictFormat::Json => console::print_json(&audit.document()),
            VerdictFormat::Github => console::print(&crate::checks::report::disarm(
                &(audit.render() + &audit.annotations(self.strict)),
            )),
        }
    }
}
