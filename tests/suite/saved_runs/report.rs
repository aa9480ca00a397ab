//! `report` as text, Markdown and CSV.

use serde_json::json;

use super::{holding, hostile, minimal, real, rows};

fn records(csv: &str) -> Vec<csv::StringRecord> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes());
    reader.records().map(Result::unwrap).collect()
}

#[test]
fn text_and_markdown_have_the_rows_and_all_that_qualifies_them() {
    let sandbox = holding(&[&real()]);
    for format in ["text", "markdown"] {
        (sandbox.run(&format!("report a.json --format {format}")).exits(0))
            .stdout_has("gate: pass, 41 functions proved")
            .stdout_has("io_uring, 64 B, batch of 256")
            .stdout_has("syscr 65,536/65,536")
            .stdout_has("break even bytes")
            .stdout_has("Mach's own RPC exists only on macOS")
            .stdout_has("passes varied by more than 15%")
            .stdout_has("vulnerability meltdown: Not affected");
    }
}

#[test]
fn what_was_not_proved_or_witnessed_says_so() {
    let mut run = minimal();
    run["gate"]["verdict"] = "unproven".into();
    run["rows"][0]["witness"] = json!({"kind": "syscr", "expected": 9, "status": "unavailable"});
    let sandbox = holding(&[&run]);
    for format in ["text", "markdown", "html"] {
        (sandbox.run(&format!("report a.json --format {format}")).exits(0))
            .stdout_has("gate: unproven, so nothing shows")
            .stdout_has("not witnessed");
    }
    sandbox.run("report a.json --format csv").stdout_has(",syscr,9,,unavailable");
}

#[test]
fn csv_holds_every_row_exactly() {
    let mut run = real();
    let lines = records(&holding(&[&run]).run("report a.json --format csv").exits(0).stdout);
    assert_eq!(lines.len(), 1 + rows(&mut run).len());
    for (line, row) in lines[1..].iter().zip(rows(&mut run)) {
        let cell = |title| &line[lines[0].iter().position(|known| known == title).unwrap()];
        for title in ["suite", "name", "lang", "placement", "baseline"] {
            assert_eq!(cell(title), row[title].as_str().unwrap_or_default());
        }
        for title in ["bytes", "descriptors", "batch", "calls", "min_ns", "median_ns", "ratio"] {
            assert_eq!(cell(title).parse().ok(), row[title].as_f64(), "{title} of {row}");
        }
        assert_eq!(cell("crossing_ns").parse().ok(), row["figures"]["crossing_ns"].as_f64());
    }
}

#[test]
fn text_from_the_file_stays_text() {
    let sandbox = holding(&[&hostile(), &real()]);
    let mut changed = hostile();
    changed["gate"]["functions"][0]["listing"] = "ret\u{1b}[2J".into();
    changed["machine"] = real()["machine"].take();
    sandbox.write("c.json", changed.to_string());
    for command in ["report a.json", "compare a.json b.json", "compare a.json c.json"] {
        let run = sandbox.run(&format!("{command} --color always")).exits(0);
        let run = run.stdout_has(r"\x1b[2J").stdout_lacks("\u{1b}[2J").stdout_lacks("\n# x");
        assert!(!run.stderr.contains("\u{1b}[2J"), "{}", run.stderr);
    }

    let markdown = sandbox.run("report a.json --format markdown").exits(0).stdout_has(r"\<img");
    markdown.stdout_lacks("1|").stdout_lacks("><").stdout_lacks("[a]").stdout_lacks("\n# x");

    let lines = records(&sandbox.run("report a.json --format csv").exits(0).stdout);
    assert!(lines[1][1].starts_with("'=1+1|"), "{:?}", lines[1]);
    assert!(lines.iter().flatten().all(|cell| !cell.starts_with('=') && !cell.contains('\n')));
}
