//! `asmgate audit`, on the labelled benchmarks in `tests/fixtures/audit`.

mod cpp;
mod habits;
mod rust;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::support::{ASMGATE, Run, Sandbox, fixture};

/// The files of a folder of fixtures, each with its name less the extension.
fn cases(folder: &str) -> Vec<(String, PathBuf)> {
    let paths = fixture(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let named = |path: PathBuf| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path);
    let mut cases: Vec<_> = paths.map(named).collect();
    cases.sort();
    cases
}

#[track_caller]
fn results(sandbox: &Sandbox, file: impl AsRef<Path>) -> Vec<Value> {
    let run = Run::of(sandbox.command(ASMGATE).args(["audit", "--format=json"]).arg(file.as_ref()));
    run.json()["results"].as_array().unwrap().clone()
}

/// The verdict that the label in `name` calls for.
fn expected(name: &str) -> &'static str {
    let labels = [("hollow_", "fail"), ("real_", "pass"), ("unclear_", "unproven")];
    let label = labels.into_iter().find(|(prefix, _)| name.contains(prefix));
    label.unwrap_or_else(|| panic!("`{name}` has no label")).1
}

/// Checks that the benchmarks found are those that `source` labels, and that each has its verdict.
#[track_caller]
fn assert_labelled(results: &[Value], source: &str, build: &str) {
    let name = |result: &Value| result["benchmark"].as_str().unwrap().to_owned();
    for result in results {
        assert_eq!(result["verdict"], expected(&name(result)), "{build}: {result:#}");
    }
    let text = std::fs::read_to_string(fixture(source)).unwrap();
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    for label in words.filter(|w| ["hollow_", "real_", "unclear_"].iter().any(|p| w.starts_with(p)))
    {
        assert!(results.iter().any(|r| name(r).contains(label)), "{build}: {label} is not found");
    }
}

/// The verdicts in the order of their functions, which stripping does not change.
fn verdicts_by_address(results: &[Value]) -> Vec<(u64, String)> {
    let pair = |r: &Value| (r["address"].as_u64().unwrap(), r["verdict"].to_string());
    let mut verdicts: Vec<_> = results.iter().map(pair).collect();
    verdicts.sort();
    verdicts.dedup();
    verdicts
}
