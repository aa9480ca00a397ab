//! The script behind the GitHub Action, run as its steps run it.

use std::path::Path;

use super::support::{ASMGATE, Run, Sandbox};

fn step(sandbox: &Sandbox, name: &str, inputs: [&str; 3]) -> Run {
    let mut command = sandbox.command(Path::new(env!("CARGO_MANIFEST_DIR")).join("ci/action"));
    let folder = Path::new(ASMGATE).parent().unwrap().display();
    command.arg(name).envs(["CHECKS", "BASE", "DIFF"].into_iter().zip(inputs));
    command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    for variable in
        ["RUNNER_TEMP", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY", "CARGO_TARGET_DIR"]
    {
        command.env(variable, sandbox.path(variable));
    }
    Run::of(&mut command)
}

#[test]
fn a_cached_tool_is_put_on_the_path_under_a_key_of_its_source() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("RUNNER_TEMP/asmgate/bin")).unwrap();
    std::os::unix::fs::symlink(ASMGATE, sandbox.path("RUNNER_TEMP/asmgate/bin/asmgate")).unwrap();
    step(&sandbox, "identify", [""; 3]).exits(0);
    assert_eq!(sandbox.read("GITHUB_OUTPUT").trim().strip_prefix("hash=").unwrap().len(), 40);
    step(&sandbox, "install", [""; 3]).exits(0);
    assert!(sandbox.read("GITHUB_PATH").ends_with("RUNNER_TEMP/asmgate/bin\n"));
}

#[test]
fn a_package_that_breaks_its_guard_is_annotated_and_its_diff_summed_up() {
    let sandbox = Sandbox::new();
    let write = |body: &str| {
        sandbox.write(
            "src/lib.rs",
            format!("#[inline(never)] pub fn pick(t: &[u8], i: usize) -> u8 {{ {body} }}"),
        )
    };
    sandbox.write("Cargo.toml", "[package]\nname = 'p'\nversion = '0.0.0'\nedition = '2021'\n");
    sandbox.write("asmgate.toml", "version = 1\n[[contract]]\ntarget = 'lib'\nfunction = 'p::pick'\nforbid_calls = 'class:panic'\n");
    write("*t.get(i).unwrap_or(&0)");
    for line in ["init", "add .", "-c user.name=test -c user.email=test commit -m base"] {
        sandbox.tool(&format!("git {line}"));
    }
    step(&sandbox, "check", ["verify --strict", "", ""]).exits(0);
    write("t[i]");
    step(&sandbox, "check", ["verify --strict\n", "HEAD", ""]).exits(1).stdout_has("::error file=");
    assert!(sandbox.read("GITHUB_STEP_SUMMARY").contains(r"panics 0 -\> 1"));
}

#[test]
fn outside_a_package_a_missing_contracts_file_fails() {
    let sandbox = Sandbox::new();
    step(&sandbox, "check", ["verify --strict", "", ""]).exits(2).stderr_has("asmgate.toml");
}
