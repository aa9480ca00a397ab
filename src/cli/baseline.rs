//! `asmgate baseline`: whether a program can meet an illegal instruction on an older CPU.

use std::path::PathBuf;

use super::cargo::{Extras, Project};
use super::options::{Strictness, VerdictFormat};
use super::{Exit, console};
use crate::base::error::{Error, Result};
use crate::base::style::{self, paint};
use crate::base::text;
use crate::checks::contract::{self, Contract, Rules};
use crate::checks::report::{Evidence, disarm};
use crate::image::Input;
use crate::run::needs::{FileNeeds, needs};
use crate::run::verify::{self, Plan};

const EXAMPLES: &str = "\
Examples:
  asmgate baseline build/app                     the level that it needs, and what it dispatches on
  asmgate baseline build/app libcodec.so --level x86-64-v2
  asmgate baseline libcodec.so --level armv8-a+crc --except 'codec_*_sve'";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// Executables, libraries, archives or objects
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Fail unless they run on this level: x86-64[-v2|-v3|-v4] or armv8-a, armv8.1-a and later,
    /// with any +feature
    #[arg(long, value_name = "LEVEL")]
    level: Option<String>,

    /// Vouch for these functions, and for all that is reached only through them: a name or a glob
    #[arg(long, value_name = "NAME")]
    except: Vec<String>,

    #[command(flatten)]
    strictness: Strictness,

    /// How to print the answer; `github` adds annotations for a pull request to the text
    #[arg(long, value_enum, default_value_t)]
    format: VerdictFormat,
}

impl Args {
    pub fn needs_package(&self) -> bool {
        self.files.is_empty() || self.files.iter().any(|it| super::verify::is_cargos(it))
    }

    fn files(&self, project: Option<&Project>) -> Result<Vec<PathBuf>> {
        if !self.files.is_empty() {
            return project.map(Project::refresh).transpose().map(|_| self.files.clone());
        }
        let project = project.ok_or_else(|| {
            Error::new("`baseline` needs a FILE")
                .help("name an executable, a library, an archive or an object")
        })?;
        let built = project.chosen(Extras::None)?;
        if built.iter().any(|it| it.target == "lib") {
            console::notice(
                "reading the library alone: for a whole program with its dependencies, give `--bin NAME`",
            );
        }
        Ok(built.into_iter().map(|it| it.path).collect())
    }
}

pub(super) fn run(args: &Args, project: Option<&Project>) -> Result<Exit> {
    let files = args.files(project)?;
    match &args.level {
        Some(level) => gate(args, &files, level),
        None => describe(args, &files).map(|()| Exit::Holds),
    }
}

fn gate(args: &Args, files: &[PathBuf], level: &str) -> Result<Exit> {
    let rules = Rules { baseline: Some(level.to_owned()), ..Rules::default() };
    let contract =
        Contract { except: args.except.clone(), rules, ..Contract::default() }.limited_by_level();
    contract::validate(&contract)?;
    for path in files {
        if !Input::open(path)?.images()?.iter().any(|image| Some(image.arch()) == contract.arch) {
            let error = Error::new(format!(
                "{} has no code that `{level}` is a level of",
                text::path(path)
            ));
            return Err(error.help("check each architecture's files with a level of its own"));
        }
    }
    let evidence =
        if args.format == VerdictFormat::Json { Evidence::None } else { Evidence::Failures };
    let report = verify::verify(&Plan::of_files(files, vec![contract])?, evidence)?;
    super::verify::print(&report, args.format)?;
    Ok(Exit::holds_if(report.holds(args.strictness.strict)))
}

fn describe(args: &Args, files: &[PathBuf]) -> Result<()> {
    let files = needs(files, &args.except)?;
    let text = || String::from_iter(files.iter().map(render));
    match args.format {
        VerdictFormat::Text => console::print(&text()),
        VerdictFormat::Github => console::print(&disarm(&text())),
        VerdictFormat::Json => {
            console::print_json(&serde_json::json!({ "schema": 1, "files": files }))
        }
    }
}

fn render(file: &FileNeeds) -> String {
    let level = file.extensions.iter().fold(file.needs.clone(), |all, it| format!("{all}+{it}"));
    let mut lines = format!(
        "{} ({}) needs {}\n",
        text::escape(&file.file),
        file.arch,
        paint(style::STRONG, level)
    );
    for (label, features) in [
        ("behind tests of the CPU", &file.dispatched),
        ("needed unless a test that is not seen guards it", &file.unproven),
    ] {
        if !features.is_empty() {
            lines += &format!("  {label}: {}\n", features.join(", "));
        }
    }
    lines.extend(
        file.unread
            .iter()
            .map(|it| format!("  {}: {}\n", paint(style::WARNING, "unproven"), text::escape(it))),
    );
    lines
}
