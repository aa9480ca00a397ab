//! `compare`, on a real run and on edited copies of it.

use serde_json::{Value, json};

use super::{holding, minimal, real, rows};

fn slow_down(run: &mut Value, factor: f64, is_chosen: impl Fn(&Value) -> bool) {
    let scale = |time: &mut Value| *time = (time.as_f64().unwrap() * factor).into();
    for row in rows(run).iter_mut().filter(|row| is_chosen(row)) {
        scale(&mut row["min_ns"]);
        scale(&mut row["median_ns"]);
        row["samples_ns"].as_array_mut().unwrap().iter_mut().for_each(scale);
    }
}

fn against_real(new: &Value) -> Value {
    holding(&[&real(), new]).run("compare a.json b.json --format json").exits(0).json()
}

/// The ids of the compared rows for which `field` is true.
fn ids<'a>(comparison: &'a Value, field: &str) -> Vec<&'a str> {
    let rows = comparison["rows"].as_array().unwrap().iter().filter(|row| row[field] == true);
    rows.map(|row| row["id"].as_str().unwrap()).collect()
}

fn is_near(value: &Value, expected: f64) -> bool {
    (value.as_f64().unwrap() - expected).abs() < 1e-9
}

#[test]
fn a_run_that_drifted_as_a_whole_has_no_change() {
    let mut new = real();
    slow_down(&mut new, 1.45, |_| true);
    new["machine"]["load_average"] = json!([9, 9, 9]);
    (holding(&[&real(), &new]).run("compare a.json b.json --fail-above 0").exits(0))
        .stdout_has("rows: 0 slower, 0 faster, ")
        .stdout_has("drift: +45.0% in")
        .stderr_has("45.0% slower, which was taken for drift")
        .stdout_has("conditions: the same\ntimed code: the same\npass: ");
}

#[test]
fn one_slower_row_is_found_in_a_faster_run() {
    let mut new = real();
    slow_down(&mut new, 0.7, |_| true);
    slow_down(&mut new, 1.25, |row| row["name"] == "minor_fault");
    let mut comparison = against_real(&new);
    assert_eq!(ids(&comparison, "flagged"), ["fault/minor_fault/c"]);
    let row = rows(&mut comparison).iter().find(|row| row["flagged"] == true).unwrap();
    let estimate = &row["estimate"];
    assert!(is_near(&row["ratio"], 0.875) && is_near(&estimate["ratio"], 1.25), "{row}");
    assert!(is_near(&estimate["drift"], 0.7) && estimate["low"].as_f64() > Some(1.1), "{row}");

    let sandbox = holding(&[&real(), &new]);
    (sandbox.run("compare a.json b.json --fail-above 20").exits(1))
        .stdout_has("fail: fault/minor_fault/c is slower by more than 20%: +25.0% (");
    let failed =
        sandbox.run("compare a.json b.json --fail-above 20% --format json").exits(1).json();
    assert_eq!((&failed["verdict"], ids(&failed, "fails").len()), (&json!("fail"), 1));
    sandbox.run("compare a.json b.json --fail-above 30").exits(0);
    sandbox.run("compare b.json a.json --fail-above 0").exits(0).stdout_has("0 slower, 1 faster");
}

#[test]
fn a_new_mitigation_is_named_and_its_cost_is_no_drift() {
    let mut new = real();
    slow_down(&mut new, 1.3, |row| row["witness"]["expected"] != 0);
    new["machine"]["vulnerabilities"]["meltdown"] = "Mitigation: PTI".into();
    let comparison = against_real(&new);
    let slower = ids(&comparison, "flagged");
    for id in ["syscall/getppid/c", "trap/getpid_raw/c", "stat/fstat/c", "fault/minor_fault/c"] {
        assert!(slower.contains(&id), "{id} is not in {slower:?}");
    }
    assert!(!slower.iter().any(|id| id.contains("memcpy")), "{slower:?}");
    assert_eq!(
        comparison["conditions"],
        json!([{"name": "vulnerability meltdown", "old": "Not affected", "new": "Mitigation: PTI"}])
    );
}

#[test]
fn changed_code_is_shown_as_a_diff() {
    let mut new = real();
    let functions = new["gate"]["functions"].as_array_mut().unwrap();
    let function = functions.iter_mut().find(|it| it["symbol"] == "loop_statx_c").unwrap();
    function["listing"] = function["listing"].as_str().unwrap().replace("syscall", "ud2").into();
    let comparison = against_real(&new);
    assert_eq!(ids(&comparison, "code_changed"), ["stat/statx_empty/c", "stat/statx_null/c"]);
    assert_eq!(comparison["code"]["changed"], true);

    let run = holding(&[&real(), &new]).run("compare a.json b.json").exits(0);
    let text = run.stdout_has("code of loop_statx_c").stdout_has("timed code: changed").stdout;
    for (sign, mnemonic) in [("  -", "syscall"), ("  +", "ud2")] {
        assert!(text.lines().any(|it| it.starts_with(sign) && it.contains(mnemonic)), "{text}");
    }
}

#[test]
fn rows_of_one_run_are_listed_and_not_passed_in_silence() {
    let mut new = real();
    rows(&mut new).retain(|row| row["name"] != "major_fault");
    new["skipped"] =
        json!([{"suite": "fault", "name": "major_fault", "lang": "c", "reason": "tmpfs"}]);
    rows(&mut new).reverse();
    let sandbox = holding(&[&real(), &new]);
    (sandbox.run("compare a.json b.json --fail-above 5").exits(0))
        .stdout_has(
            "only in the old run\n  fault/major_fault/c, which the other run skipped: tmpfs",
        )
        .stderr_has("1 row of the old run could not be checked");
    let reversed = sandbox.run("compare b.json a.json --format json").json();
    assert_eq!(reversed["only_new"][0]["id"], "fault/major_fault/c");
    assert_eq!(reversed["only_old"], json!([]));
}

#[test]
fn a_gate_that_can_check_nothing_is_an_error() {
    let (mut other, mut doubled) = (minimal(), minimal());
    other["rows"][0]["name"] = "other".into();
    rows(&mut doubled).push(minimal()["rows"][0].take());
    let sandbox = holding(&[&minimal(), &other, &doubled]);
    sandbox.run("compare a.json b.json").exits(0).stderr_has("no row in common");
    sandbox.run("compare a.json b.json --fail-above 5").exits(2).stderr_has("no row that can be");
    sandbox.run("compare a.json c.json").exits(2).stderr_has("c.json has the row syscall/pread");
    for limit in ["-1", "nan", "inf", "ten"] {
        let run = sandbox.run(&format!("compare a.json a.json --fail-above {limit}"));
        run.exits(2).stderr_has("give a number of 0 or more");
    }
}
