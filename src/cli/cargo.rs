//! `cargo asmgate`: `audit` builds a package's benches and audits them. Every other subcommand is
//! asmgate's own.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use clap::Parser;
use serde::Deserialize;

use super::audit::{Settings, add_if_any};
use super::{Exit, console};
use crate::base::error::{Error, Result};
use crate::base::order::Order;
use crate::checks::audit::Audit;

/// Cargo refuses profiles that inherit in a circle, but only after they have been read here.
const LONGEST_INHERITANCE: usize = 16;

const EXAMPLES: &str = "\
Examples:
  cargo asmgate audit
  cargo asmgate audit --bench parse --features simd
  cargo asmgate audit --workspace --allow 'baseline*' --format github";

/// Build a package's benches as `cargo bench` does, and tell which are hollow
#[derive(Debug, Parser)]
#[command(name = "cargo asmgate audit", bin_name = "cargo asmgate audit", version)]
#[command(after_help = EXAMPLES, max_term_width = 100)]
struct Args {
    #[command(flatten)]
    settings: Settings,

    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,

    #[command(flatten, next_help_heading = "Passed to cargo")]
    build: Build,
}

#[derive(Debug, clap::Args)]
struct Build {
    /// Only this bench target
    #[arg(long, value_name = "NAME")]
    bench: Vec<OsString>,

    /// Only this package
    #[arg(short, long, value_name = "SPEC")]
    package: Vec<OsString>,

    /// Every package of the workspace
    #[arg(long)]
    workspace: bool,

    /// Features to turn on
    #[arg(short = 'F', long)]
    features: Vec<OsString>,

    /// Turn on every feature
    #[arg(long)]
    all_features: bool,

    /// Leave out the default features
    #[arg(long)]
    no_default_features: bool,

    /// Build with this profile, and not `bench`
    #[arg(long, value_name = "NAME")]
    profile: Option<OsString>,

    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    target: Option<OsString>,

    /// The package's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<OsString>,

    /// Require that Cargo.lock stay as it is
    #[arg(long)]
    locked: bool,

    /// Any other options of `cargo bench`
    #[arg(last = true, value_name = "CARGO_OPTIONS")]
    others: Vec<OsString>,
}

/// The parts of cargo's `compiler-artifact` message that tell a bench.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    target: Target,
    profile: Profile,
}

#[derive(Deserialize)]
struct Profile {
    /// Whether it is built to be run as a test or a benchmark.
    test: bool,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

/// Runs `cargo-asmgate` with these arguments, of which the first is its name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut arguments: Vec<OsString> = arguments.into_iter().collect();
    // cargo passes the subcommand's name on.
    if arguments.get(1).is_some_and(|word| word == "asmgate") {
        arguments.remove(1);
    }
    if arguments.get(1).is_none_or(|word| word != "audit") {
        // The first is only for the usage lines.
        return super::main(
            [OsString::from("cargo asmgate")].into_iter().chain(arguments.into_iter().skip(1)),
        );
    }
    let args: Args = super::parse(&arguments[1..]);
    console::choose_color(args.color);
    super::meter::install();
    super::exit_code(run(&args))
}

fn run(args: &Args) -> Result<Exit> {
    let mut audit = Audit::default();
    for Artifact { executable, target, .. } in args.build.benches()? {
        let mut found = args.settings.audit(&executable)?;
        found.results.retain(|_| !found.times_only_tests);
        // Cargo runs every library and binary as a bench, and few of them hold one.
        if !found.results.is_empty() || target.kind.iter().any(|kind| kind == "bench") {
            add_if_any(&mut audit, &executable, found);
        }
    }
    if audit.results.is_empty() {
        return Err(Error::new("no bench target holds a benchmark")
            .help("criterion and divan need a `[[bench]]` with `harness = false` in Cargo.toml"));
    }
    args.settings.conclude(audit)
}

impl Build {
    /// Every executable that `cargo bench` would run.
    fn benches(&self) -> Result<Vec<Artifact>> {
        let cargo = std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
        let output = Command::new(&cargo)
            .args(["bench", "--no-run", "--message-format=json-render-diagnostics"])
            .args(self.line_tables(&cargo))
            .args(self.arguments())
            .stderr(Stdio::inherit())
            .output()
            .map_err(|cause| Error::io("run", cargo.as_ref(), &cause))?;
        if !output.status.success() {
            return Err(Error::new("cargo could not build the benches"));
        }
        let here = std::env::current_dir().unwrap_or_default();
        let messages = output.stdout.split(|&byte| byte == b'\n');
        let artifacts = messages.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
        let mut benches = Vec::from_iter(artifacts.filter(|found| found.profile.test));
        for Artifact { executable, .. } in &mut benches {
            *executable = executable.strip_prefix(&here).unwrap_or(executable).to_owned();
        }
        benches.order_by(|a, b| a.executable.cmp(&b.executable));
        Ok(benches)
    }

    /// Options that give the profile line tables and symbols, unless it has its own. Neither
    /// changes the code.
    fn line_tables(&self, cargo: &OsStr) -> Vec<String> {
        let mut locate = Command::new(cargo);
        locate.args(["locate-project", "--workspace", "--message-format=plain"]);
        locate.args(
            self.manifest_path
                .iter()
                .flat_map(|path| ["--manifest-path".as_ref(), path.as_os_str()]),
        );
        // If the manifest cannot be read, the build says why.
        let manifest = locate.output().ok().and_then(|found| {
            std::fs::read_to_string(str::from_utf8(&found.stdout).ok()?.trim_end())
                .ok()?
                .parse::<toml::Table>()
                .ok()
        });
        let name = self.profile.as_deref().and_then(OsStr::to_str).unwrap_or("bench");
        let own =
            |profile: &str, key: &str| manifest.as_ref()?.get("profile")?.get(profile)?.get(key);
        let parents = std::iter::successors(Some(name), |&it| match it {
            "bench" => Some("release"),
            _ => own(it, "inherits")?.as_str(),
        });
        let setting = |key| parents.clone().take(LONGEST_INHERITANCE).find_map(|it| own(it, key));
        let is_on = |key| {
            setting(key).is_some_and(|it| !["false", "0", "\"none\""].contains(&&*it.to_string()))
        };
        let changes =
            [("debug='line-tables-only'", !is_on("debug")), ("strip=false", is_on("strip"))];
        changes
            .iter()
            .filter(|it| it.1)
            .map(|it| format!("--config=profile.{name}.{}", it.0))
            .collect()
    }

    fn arguments(&self) -> Vec<OsString> {
        let valued = [
            ("--bench", &self.bench[..]),
            ("--package", &self.package),
            ("--features", &self.features),
            ("--profile", self.profile.as_slice()),
            ("--target", self.target.as_slice()),
            ("--manifest-path", self.manifest_path.as_slice()),
        ];
        let switches = [
            ("--workspace", self.workspace),
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--locked", self.locked),
        ];
        let mut arguments: Vec<OsString> = Vec::new();
        for (flag, values) in valued {
            arguments.extend(values.iter().flat_map(|value| [flag.into(), value.clone()]));
        }
        arguments.extend(switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into()));
        [arguments, self.others.clone()].concat()
    }
}
