//! `cargo asmgate audit`: builds what `cargo bench` would run, and audits it.

use std::ffi::OsString;

use super::project::{Project, nearby};
use crate::base::error::{Error, Result};
use crate::base::order::Order;
use crate::checks::audit::Audit;
use crate::cli::Exit;
use crate::cli::audit::{Settings, add_if_any};

#[derive(Debug, clap::Args)]
pub(super) struct Args<const ON_USE: bool = true> {
    #[command(flatten)]
    settings: Settings,

    /// Any other options of `cargo bench`
    #[arg(last = true, value_name = "CARGO_OPTIONS")]
    others: Vec<OsString>,
}

pub(super) fn run(args: &Args, project: &Project) -> Result<Exit> {
    let profile = project.flags.profile.as_deref().unwrap_or("bench");
    let options = project.workspace.options_for_names(profile, true);
    let folder = if options.is_empty() {
        project.workspace.target_directory.clone()
    } else {
        project.own_folder()
    };
    let mut command = project.command("bench", profile, &folder);
    command.arg("--no-run").args(options).args(project.selection()).args(&args.others);
    let mut benches = Project::run(&mut command, "the benches")?;
    benches.retain(|artifact| artifact.profile.test);
    benches.order_by(|a, b| a.executable.cmp(&b.executable));

    let mut audit = Audit::default();
    for (executable, target) in
        benches.iter().filter_map(|it| Some((nearby(it.executable.as_ref()?), &it.target)))
    {
        let mut found = args.settings.audit(&executable)?;
        found.results.retain(|_| !found.times_only_tests);
        // Cargo runs every library and binary as a bench, and few of them hold one.
        if !found.results.is_empty() || target.label().starts_with("bench:") {
            add_if_any(&mut audit, &executable, found);
        }
    }
    if audit.results.is_empty() {
        return Err(Error::new("no bench target holds a benchmark")
            .help("criterion and divan need a `[[bench]]` with `harness = false` in Cargo.toml"));
    }
    args.settings.conclude(audit)
}
