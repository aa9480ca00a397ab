//! The cases in `tests/fixtures/cases`: small inputs, each with its right answers in a `case.toml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use rayon::prelude::*;
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::support::{Run, Sandbox, fixture, for_other_packages};

#[derive(Deserialize)]
struct Case {
    #[serde(default)]
    build: Vec<String>,
    check: Vec<Check>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Check {
    run: String,
    exit: Option<Vec<i32>>,
    verdict: Option<Vec<String>>,
    verdicts: BTreeMap<String, Vec<String>>,
    only: bool,
    has: Vec<String>,
    lacks: Vec<String>,
}

impl Check {
    fn holds(&self, run: &Run) -> bool {
        let text = format!("{}{}", run.stdout, run.stderr);
        let has = |pattern: &String| Regex::new(&format!("(?m){pattern}")).unwrap().is_match(&text);
        run.code.is_some_and(|code| self.exit.as_deref().unwrap_or(&[0, 1]).contains(&code))
            && self.has.iter().all(has)
            && !self.lacks.iter().any(has)
            && self.has_verdicts(&serde_json::from_str(&run.stdout).unwrap_or_default())
    }

    fn has_verdicts(&self, document: &Value) -> bool {
        let results = document["results"].as_array().map_or(&[][..], Vec::as_slice);
        let is_allowed =
            |of: &Value, allowed: &[String]| allowed.iter().any(|it| of["verdict"] == **it);
        let has_results = |(name, allowed): (&String, &Vec<String>)| {
            let mut own = results
                .iter()
                .filter(|it| *it.get("benchmark").unwrap_or(&it["function"]) == **name)
                .peekable();
            own.peek().is_some() && own.all(|result| is_allowed(result, allowed))
        };
        self.verdict.as_ref().is_none_or(|allowed| is_allowed(document, allowed))
            && self.verdicts.iter().all(has_results)
            && (!self.only || results.len() == self.verdicts.len())
    }
}

fn shell(sandbox: &Sandbox, script: &str) -> Run {
    let ours = Path::new(env!("CARGO_BIN_EXE_asmgate")).parent().unwrap();
    let path = format!("{}:{}", ours.display(), env::var("PATH").unwrap());
    let mut command = sandbox.command("bash");
    command
        .args(["-eo", "pipefail", "-c", script])
        .env("PATH", path)
        .env("TOOLS", fixture("cases/tools"));
    Run::of(for_other_packages(&mut command))
}

fn faults(folder: &Path) -> Vec<String> {
    let sandbox = Sandbox::new();
    Run::of(sandbox.command("cp").arg("-R").arg(folder.join(".")).arg(".")).exits(0);
    let case: Case = toml::from_str(&sandbox.read("case.toml")).unwrap();
    // A panic on one of rayon's threads would lose its message.
    let builds =
        case.build.into_iter().map(|run| Check { run, exit: Some(vec![0]), ..Check::default() });
    let fault = |check: Check| {
        let run = shell(&sandbox, &check.run);
        let shown =
            format!("{}: {}\n{:.3000}{}", folder.display(), check.run, run.stdout, run.stderr);
        (!check.holds(&run)).then_some(shown)
    };
    builds.chain(case.check).filter_map(fault).collect()
}

fn assert_all_hold(topic: &str) {
    let entries = fs::read_dir(fixture("cases").join(topic)).unwrap();
    let folders = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    assert!(!folders.is_empty());
    let faults: Vec<String> = folders.par_iter().flat_map(|folder| faults(folder)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn audit() {
    assert_all_hold("audit");
}

#[test]
fn workflow() {
    assert_all_hold("workflow");
}

#[test]
fn proofs() {
    assert_all_hold("proofs");
}

#[test]
fn guards() {
    assert_all_hold("guards");
}

#[test]
fn inputs() {
    assert_all_hold("inputs");
}

#[test]
fn baseline() {
    assert_all_hold("baseline");
}
