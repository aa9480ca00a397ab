//! Verdicts on compiled and hand-written code.

mod bans;
mod broken_loops;
mod corpus;
mod darwin;
mod keys;
mod returns;
mod shapes;
mod system_libraries;

use serde_json::Value;

use super::support::Sandbox;

/// The one result of `verify FILE --function FUNCTION RULES`.
#[track_caller]
fn result_of(sandbox: &Sandbox, file: &str, function: &str, rules: &str) -> Value {
    let run = sandbox.run(&format!("verify {file} --function {function} {rules} --format json"));
    let is_pass = run.code == Some(0);
    let report = run.json();
    assert_eq!(is_pass, report["verdict"] == "pass");
    report["results"][0].clone()
}

/// Asserts each line of `table`, which reads `FUNCTION RULES => VERDICT [or VERDICT]`, and perhaps `: TEXT`
/// that a message must have.
#[track_caller]
fn check(sandbox: &Sandbox, file: &str, table: &str) {
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (question, answer) = line.split_once(" => ").unwrap();
        let (function, rules) = question.split_once(' ').unwrap();
        let (verdict, text) = answer.split_once(": ").unwrap_or((answer, ""));
        let result = result_of(sandbox, file, function, rules);
        let checks = result["checks"].to_string();
        assert!(
            verdict.split(" or ").any(|one| result["verdict"] == one) && checks.contains(text),
            "{file}: {line}\n{result:#}"
        );
    }
}
