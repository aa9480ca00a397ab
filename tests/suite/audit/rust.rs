//! criterion, divan and `cargo asmgate audit`, on a package that is built once, under `target`.

use std::process::Command;

use serde_json::Value;

use super::super::support::{Run, Sandbox, fixture, for_other_packages, packages_target, rustc};
use super::{assert_labelled, cases, expected, results, verdicts_by_address};

fn in_package(program: &str) -> Command {
    let mut command = Command::new(program);
    for_other_packages(&mut command).current_dir(fixture("audit/rust"));
    command
}

fn cargo_asmgate(arguments: &str) -> Run {
    let mut command = in_package(env!("CARGO_BIN_EXE_cargo-asmgate"));
    Run::of(command.env("CARGO", env!("CARGO")).arg("asmgate").args(arguments.split(' ')))
}

fn audit_bench(name: &str) -> Vec<Value> {
    let run = cargo_asmgate(&format!("audit --locked --bench {name} --format json"));
    run.exits(1).json()["results"].as_array().unwrap().clone()
}

#[test]
fn each_labelled_case_gets_its_verdict() {
    Run::of(in_package(env!("CARGO")).args(["build", "--locked", "--release", "--bins"])).exits(0);
    let (sandbox, cases) = (Sandbox::new(), cases("audit/rust/src/bin"));
    assert_eq!(cases.len(), 14);
    for (name, _) in cases {
        let found = results(&sandbox, packages_target().join("release").join(&name));
        let [result] = &found[..] else { panic!("{name}: not one loop: {found:#?}") };
        assert_eq!(result["verdict"], expected(&name), "{name}: {result:#}");
        assert!(name.contains(result["harness"].as_str().unwrap()), "{name}: {result:#}");
        assert!(result["source"]["file"].as_str().unwrap().ends_with(&format!("{name}.rs")));
    }
}

#[test]
fn every_timing_style_is_found_named_and_judged_even_when_stripped() {
    let sandbox = Sandbox::new();
    for bench in ["criterion_styles", "divan_styles"] {
        let found = audit_bench(bench);
        assert_labelled(&found, &format!("audit/rust/benches/{bench}.rs"), bench);
        let file = found[0]["file"].as_str().unwrap();
        Run::of(sandbox.command("strip").args([file, "-o", "stripped"])).exits(0);
        let stripped = results(&sandbox, "stripped");
        assert_eq!(verdicts_by_address(&found), verdicts_by_address(&stripped), "{bench}");
    }
}

#[test]
fn the_cargo_subcommand_takes_audits_options_and_passes_on_the_rest() {
    cargo_asmgate("audit --locked --bench divan_styles --allow hollow_*")
        .exits(0)
        .stdout_has("allowed")
        .stdout_has("benches/divan_styles.rs:");
    cargo_asmgate("audit --bench missing").exits(2).stderr_has("could not build the benches");
    cargo_asmgate("--version").exits(0).stdout_has("asmgate");
}

#[test]
fn instants_are_clocks_and_the_standard_librarys_own_are_not_benchmarks() {
    let sandbox = Sandbox::new();
    Run::of(sandbox.command(rustc()).arg("-O").arg(fixture("audit/clocks.rs"))).exits(0);
    assert_labelled(&results(&sandbox, "clocks"), "audit/clocks.rs", "rustc");

    sandbox.write("unit.rs", "#[test] fn adds() { assert_eq!(1 + 1, 2) }");
    Run::of(sandbox.command(rustc()).args(["--test", "unit.rs"])).exits(0);
    sandbox.tool("strip unit -o stripped");
    sandbox
        .run("audit --run unit --exact adds")
        .exits(0)
        .stderr_has("no benchmark")
        .stdout_has("1 passed");
    sandbox.run("audit --run stripped --exact adds").exits(0).stdout_has("1 passed");
}
