//! `asmgate golden`: compares listings with their golden files, or rewrites those.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::cargo::Project;
use super::options::{Format, Strictness};
use super::selection::{Chosen, Selection};
use super::{Exit, console};
use crate::base::error::Result;
use crate::base::order::Order;
use crate::base::style::{self, paint};
use crate::base::text::{self, count, escape};
use crate::base::verdict::Verdict;
use crate::checks::report::Report;
use crate::run::golden::{self, Finding, Header, Status, Store};
use crate::view::diff::Layout;

const DEFAULT_FOLDER: &str = "expected-asm";

const EXAMPLES: &str = "\
Examples:
  asmgate golden --update                  Record the functions that asmgate.toml names
  asmgate golden                           Show how their code has changed since
  asmgate golden --contracts asmgate.toml --strict
                                           In CI: a golden from another compiler fails too
  asmgate golden --builtin                 Check the built-in loops";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// Rewrite the golden files and remove stale ones, if every contract holds
    #[arg(long)]
    update: bool,

    /// Compare even with a golden from another compiler
    #[arg(long, conflicts_with = "update")]
    any_compiler: bool,

    /// The folder of golden files [default: expected-asm]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    strictness: Strictness,

    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: &Args, project: Option<&Project>) -> Result<Exit> {
    let chosen = args.selection.choose(project)?;
    let (goldens, report) = golden::current(&args.selection.plan(&chosen, "all", project)?)?;
    let store = args.store(&chosen)?;
    let scope = |header: &Header| args.covers(header, &chosen, &report);
    let broken: Vec<_> = report.results.iter().filter(|it| it.verdict != Verdict::Pass).collect();
    let findings = match (args.update, broken.is_empty()) {
        (true, true) => store.update(&goldens, &scope)?,
        (true, false) => Vec::new(),
        (false, _) => store.check(&goldens, &scope, args.any_compiler)?,
    };

    let has = |wanted: &[Status]| findings.iter().any(|finding| wanted.contains(&finding.status));
    let is_sound = broken.is_empty() && !has(&[Status::Changed, Status::Missing, Status::Stale]);
    let is_whole = report.skipped.is_empty() && !has(&[Status::OtherCompiler]);
    let holds = is_sound && (is_whole || !args.strictness.strict);
    report.notices.iter().for_each(|notice| console::notice(notice));
    notice_other_compilers(&findings);
    match args.format {
        Format::Json => console::print_json(&json!({
            "schema": 1,
            "verdict": if holds { Verdict::Pass } else { Verdict::Fail },
            "skipped": report.skipped,
            "broken": broken,
            "results": findings,
        }))?,
        Format::Text => {
            let mut text: String = broken.iter().map(|outcome| outcome.render() + "\n").collect();
            text.extend(findings.iter().map(render));
            text.extend(report.skipped.iter().map(|skipped| skipped.render()));
            console::print(&(text + &tally(&findings)))?;
        }
    }
    if args.update && !broken.is_empty() {
        console::notice("nothing was written: code that breaks its contract is never recorded");
    } else if is_sound && !holds {
        console::notice("`--strict` allows nothing to be skipped");
    } else if !holds && broken.is_empty() {
        console::notice("if the code is as you mean it to be, run again with `--update`");
    }
    Ok(Exit::holds_if(holds))
}

impl Args {
    pub fn needs_package(&self) -> bool {
        !self.selection.names_builtin()
    }

    fn store(&self, chosen: &Chosen) -> Result<Store> {
        let here = Path::new(DEFAULT_FOLDER);
        let folder = match (&self.dir, chosen) {
            (Some(folder), _) => folder.clone(),
            (None, Chosen::Builtin) => crate::run::builtin::GOLDEN_FOLDER.into(),
            (None, Chosen::File(file)) => {
                // From a subfolder, the project's goldens are meant.
                let beside = file.folder().join(DEFAULT_FOLDER);
                let was_found = self.selection.contracts.is_none();
                if was_found || (beside.exists() && !here.exists()) {
                    beside
                } else {
                    here.to_owned()
                }
            }
        };
        if matches!(chosen, Chosen::Builtin) && !self.update && !folder.exists() {
            let folder = text::path(&folder);
            console::notice(&format!("there is no {folder}: using the goldens in this executable"));
            return Ok(Store::embedded());
        }
        Store::in_folder(&folder)
    }

    /// Whether this run would have made a golden with this header, had its function been there.
    fn covers(&self, header: &Header, chosen: &Chosen, report: &Report) -> bool {
        let Selection { targets, suite, .. } = &self.selection;
        let was_skipped = report.skipped.iter().any(|skipped| {
            skipped.arch.is_none_or(|arch| arch == header.arch) && skipped.lang == header.lang
        });
        let is_selected = match (chosen, header.lang) {
            (Chosen::Builtin, Some(lang)) => {
                targets.includes(header.arch, lang) && suite.as_ref().is_none_or(|it| it == "all")
            }
            (Chosen::File(_), None) => targets.arch().is_none_or(|arch| arch == header.arch),
            _ => false,
        };
        is_selected && !was_skipped
    }
}

fn notice_other_compilers(findings: &[Finding]) {
    let mut pairs = Vec::from_iter(findings.iter().filter_map(|it| it.compilers.as_ref()));
    pairs.order();
    for same in pairs.chunk_by(|left, right| left == right) {
        let ([old, new], number) = (same[0], same.len());
        let (goldens, old) = (count(number, "golden"), escape(old));
        console::notice(&format!(
            "skipped {goldens} from another compiler, {old}; this code is from {new}: `--any-compiler` compares them"
        ));
    }
}

fn word(status: Status) -> &'static str {
    match status {
        Status::Same => "same",
        Status::Changed => "changed",
        Status::Missing => "missing",
        Status::Stale => "stale",
        Status::OtherCompiler => "skipped",
        Status::Written => "written",
        Status::Removed => "removed",
    }
}

fn render(finding: &Finding) -> String {
    let Finding { golden, function, arch, status, .. } = finding;
    let lang = finding.lang.map(|lang| format!("{lang}, ")).unwrap_or_default();
    let function = format!("{function} ({lang}{arch})");
    let (style, text) = match (status, &finding.comparison) {
        (Status::Same | Status::OtherCompiler, _) => return String::new(),
        (Status::Written | Status::Removed, _) => (style::GOOD, golden.clone()),
        (Status::Stale, _) => {
            (style::BAD, format!("{golden}: no contract matches {function} any more"))
        }
        (_, None) => (style::BAD, format!("{golden}: {function} has no golden")),
        (_, Some(comparison)) => {
            let sides = paint(style::STRONG, format!("--- {golden}\n+++ {function}, as it is now"));
            (style::BAD, format!("{function}\n{sides}\n{}", comparison.render(Layout::default())))
        }
    };
    format!("{}: {text}\n", paint(style, word(*status)))
}

fn tally(findings: &[Finding]) -> String {
    let mut statuses = Vec::from_iter(findings.iter().map(|finding| finding.status));
    statuses.order();
    let runs = statuses.chunk_by(|left, right| left == right);
    let parts = Vec::from_iter(runs.map(|same| format!("{} {}", same.len(), word(same[0]))));
    if parts.is_empty() {
        return String::new();
    }
    format!("{}: {}\n", count(findings.len(), "golden"), parts.join(", "))
}
