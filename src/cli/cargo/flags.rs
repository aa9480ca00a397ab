//! The options that choose what cargo builds, and how.

use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Passed to cargo")]
pub(super) struct Flags<const ON_USE: bool = true> {
    /// Only this package
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,

    /// Every package of the workspace
    #[arg(long)]
    pub workspace: bool,

    /// The library
    #[arg(long)]
    lib: bool,

    /// This binary
    #[arg(long, value_name = "NAME")]
    bin: Vec<String>,

    /// This example
    #[arg(long, value_name = "NAME")]
    example: Vec<String>,

    /// This test target
    #[arg(long, value_name = "NAME")]
    test: Vec<String>,

    /// This bench target
    #[arg(long, value_name = "NAME")]
    bench: Vec<String>,

    /// Features to turn on
    #[arg(short = 'F', long)]
    features: Vec<OsString>,

    /// Turn on every feature
    #[arg(long)]
    all_features: bool,

    /// Leave out the default features
    #[arg(long)]
    no_default_features: bool,

    /// Build with this profile [default: release, or bench for `audit`]
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,

    /// The default already
    #[arg(short, long, hide = true, conflicts_with = "profile")]
    release: bool,

    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    target: Option<OsString>,

    /// The folder for what is built
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,

    /// The package's Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,

    /// Override a setting of cargo's
    #[arg(long, value_name = "KEY=VALUE")]
    config: Vec<OsString>,

    /// Require that Cargo.lock stay as it is
    #[arg(long)]
    locked: bool,

    /// Do not use the network
    #[arg(long)]
    offline: bool,

    /// Both of those
    #[arg(long)]
    frozen: bool,
}

impl Flags {
    /// The targets that were asked for, as a contract names them.
    pub fn targets(&self) -> Vec<String> {
        let kinds = [
            ("bin", &self.bin),
            ("example", &self.example),
            ("test", &self.test),
            ("bench", &self.bench),
        ];
        let named = kinds
            .into_iter()
            .flat_map(|(kind, names)| names.iter().map(move |it| format!("{kind}:{it}")));
        self.lib.then(|| "lib".to_owned()).into_iter().chain(named).collect()
    }

    /// All but those that choose packages, targets and folders.
    pub fn settings(&self) -> Vec<OsString> {
        let valued = [
            ("--features", &self.features[..]),
            ("--target", self.target.as_slice()),
            ("--config", &self.config),
        ];
        let switches = [
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--locked", self.locked),
            ("--offline", self.offline),
            ("--frozen", self.frozen),
        ];
        let mut arguments: Vec<OsString> = Vec::new();
        for (flag, values) in valued {
            arguments.extend(values.iter().flat_map(|value| [flag.into(), value.clone()]));
        }
        arguments.extend(switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into()));
        arguments
    }
}

/// cargo's option for a target, such as `--bin=tool` for `bin:tool`.
pub(super) fn target_option(target: &str) -> String {
    format!("--{}", target.replacen(':', "=", 1))
}
