//! Saved runs as people leave them: in other encodings, edited, cut short, or the wrong file.

use serde_json::json;

use super::{holding, minimal, real, rows, text_of};
use crate::suite::support::Sandbox;

const FORMATS: [&str; 4] = ["text", "markdown", "csv", "html"];

#[test]
fn every_encoding_gives_the_same_report() {
    let sandbox = Sandbox::new();
    let clean = text_of("minimal");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reports = [clean.as_bytes(), windows.as_bytes(), &utf16].map(|bytes| {
        sandbox.write("a.json", bytes);
        sandbox.run("report a.json").exits(0).stdout_has("pread, 4 KiB").stdout
    });
    assert!(reports.iter().all(|report| *report == reports[0]), "{reports:?}");
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let good = text_of("minimal");
    let edited = |from, to| good.replacen(from, to, 1);
    let cases = [
        (String::new(), "it is empty"),
        ("FORMAT 1\n".to_owned(), "it is not a JSON object"),
        (r#"{"schema": 1, "results": []}"#.to_owned(), "it has no `rows`"),
        (r#"{"rows": []}"#.to_owned(), "it has no `schema`"),
        (r#"{"schema": 2, "rows": 0}"#.to_owned(), "has schema 2, and this asmgate reads 1"),
        (edited("1,", "1.0,"), "its `schema` is not a plain integer"),
        (good[..good.find("\"cv\"").unwrap()].to_owned(), "line 4: the file is cut short"),
        (edited("313.7", "\"é\""), "line 4: `rows[0].min_ns`: invalid type: string"),
        (edited("313.7", "1e999"), "line 4: number out of range"),
        (edited("313.7", "-1"), "`rows[0].min_ns`, of syscall/pread/c/bytes=4096, is a negative"),
        (edited("\"calls\": 65536,", ""), "`rows[0]`: missing field `calls`"),
        (edited("agrees", "disagrees"), "line 6: `rows[0].witness.status`: unknown variant"),
        (format!("{{\"x\": {}", "[".repeat(100_000)), "line 1: recursion limit exceeded"),
    ];
    let sandbox = holding(&[&minimal()]);
    for (text, cause) in cases {
        sandbox.write("bad.json", text);
        for command in ["report bad.json", "compare a.json bad.json"] {
            let run = sandbox.run(command).exits(2).stderr_has("bad.json").stderr_has(cause);
            assert_eq!(run.stdout, "");
        }
    }
    sandbox.run("report missing.json").exits(2).stderr_has("cannot read missing.json");
    sandbox.run("report .").exits(2).stderr_has("a directory").stderr_has("result.json");
}

#[test]
fn the_promised_fields_alone_are_enough() {
    let sandbox = holding(&[&minimal()]);
    for format in FORMATS {
        sandbox.run(&format!("report a.json --format {format}")).exits(0).stdout_has("syscr");
    }
    sandbox.run("report a.json --format html").stdout_has("break-even 14.0 KiB");
    (sandbox.run("compare a.json a.json --fail-above 0").exits(0))
        .stdout_has("rows: 0 slower, 0 faster, 1 within the noise")
        .stdout_has("timed code: not recorded");
}

#[test]
fn extreme_numbers_are_shown_without_a_fault() {
    const TIMES: [f64; 5] = [0.0, 5e-324, 1e-6, 9e14, f64::MAX];
    let mut extreme = real();
    extreme["gate"]["functions"] = json!([]);
    let mut empty = extreme.clone();
    rows(&mut empty).clear();
    for (index, row) in rows(&mut extreme).iter_mut().enumerate() {
        let [time, other] = [index, index / 5].map(|index| TIMES[index % 5]);
        row["samples_ns"] = json!(vec![time; index % 3]);
        (row["min_ns"], row["median_ns"]) = (time.into(), other.into());
        (row["cv"], row["ratio"], row["cycles"]) = ((-other).into(), other.into(), (-time).into());
    }
    (extreme["rows"][2]["bytes"], extreme["rows"][3]["bytes"]) = (0.into(), u64::MAX.into());
    extreme["derived"]["c"]["pread"] = json!({"fixed_ns": 9e14, "ns_per_byte": 9e14});
    extreme["derived"]["c"]["memcpy"] = json!({"fixed_ns": -1, "ns_per_byte": 0});

    let sandbox = holding(&[&extreme, &real(), &empty]);
    let reports = FORMATS
        .iter()
        .flat_map(|it| ["a", "c"].map(|run| format!("report {run}.json --format {it}")));
    let comparisons = ["a.json b.json", "b.json a.json", "a.json a.json", "c.json b.json"];
    for command in reports.chain(comparisons.map(|files| format!("compare {files}"))) {
        sandbox.run(&command).exits(0).stdout_lacks("NaN");
    }
}
