//! The HTML page, as headless Chromium lays it out on a desktop and on a phone.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::{holding, hostile, real, rows};
use crate::suite::support::{Run, fixture};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --user-data-dir=profile \
    --allow-file-access-from-files --dump-dom";

/// What `probe.html` saw at each width.
fn browse(run: &Value) -> [Value; 2] {
    let sandbox = holding(&[run]);
    sandbox.write("report.html", sandbox.run("report a.json --format html").exits(0).stdout);
    let probe = sandbox.write("probe.html", fs::read(fixture("saved_runs/probe.html")).unwrap());
    // Chromium will not start as root with its sandbox on.
    let is_root = fs::metadata(&probe).unwrap().uid() == 0;
    let mut chromium = sandbox.command("chromium");
    chromium.args(FLAGS.split_whitespace()).args(is_root.then_some("--no-sandbox")).arg(probe);
    let dom = Run::of(&mut chromium).exits(0).stdout_has("id=\"seen\">[").stdout;
    let (_, seen) = dom.split_once("id=\"seen\">").unwrap();
    serde_json::from_str(seen.split_once("</script>").unwrap().0).unwrap()
}

fn plots(seen: &Value) -> &[Value] {
    seen["plots"].as_array().unwrap()
}

#[track_caller]
fn plot<'a>(seen: &'a Value, title: &str) -> &'a Value {
    plots(seen).iter().find(|plot| plot["title"] == title).expect(title)
}

#[test]
fn the_page_fits_and_each_row_opens_on_its_proof() {
    let mut run = real();
    for seen in browse(&run) {
        for count in ["openAtFirst", "overflow", "brokenLinks", "foreign"] {
            assert_eq!(seen[count], 0, "{count}");
        }
        assert_eq!(seen["openAfterClicks"], rows(&mut run).len());
        for text in ["pread, 1 B", "syscr agrees: saw 65,536", "<- every trip calls pread"] {
            assert!(seen["firstRow"].as_str().unwrap().contains(text), "{}", seen["firstRow"]);
        }
        for plot in plots(&seen) {
            assert!(plot["clipped"] == json!([]) && plot["width"].as_f64() > Some(250.0), "{plot}");
        }
        for (title, legend, label) in [
            ("Cost against size, c", json!(["pread", "memcpy"]), "break-even "),
            ("The fault ladder", json!([]), "major_fault"),
            ("IPC compared, 4 B", json!(["one core", "two cores"]), "unix_seqpacket"),
            ("Scaling with descriptors", json!(["select", "poll", "epoll"]), "512"),
            (
                "Scaling with batch size",
                json!(["io_uring, 64 B", "preadv, 64 B", "pread, 64 B"]),
                "256",
            ),
        ] {
            let plot = plot(&seen, title);
            assert!(
                plot["legend"] == legend && plot["labels"].to_string().contains(label),
                "{plot}"
            );
        }
        assert_logarithmic(plot(&seen, "Cost against size, c"), &rows(&mut run)[..5]);
    }
}

/// The first dots of `plot` lie where log axes put `rows`.
fn assert_logarithmic(plot: &Value, rows: &[Value]) {
    for (axis, field) in ["bytes", "min_ns"].into_iter().enumerate() {
        let pixel = |index: usize| plot["dots"][index][axis].as_f64().unwrap();
        let power = |index: usize| rows[index][field].as_f64().unwrap().ln();
        let scale = (pixel(rows.len() - 1) - pixel(0)) / (power(rows.len() - 1) - power(0));
        assert!(if axis == 0 { scale > 5.0 } else { scale < -5.0 }, "{field}: {plot}");
        for index in 1..rows.len() {
            let expected = pixel(0) + scale * (power(index) - power(0));
            assert!((pixel(index) - expected).abs() < 2.0, "{field} of dot {index}: {plot}");
        }
    }
}

#[test]
fn markup_in_the_file_is_shown_and_not_obeyed() {
    for seen in browse(&hostile()) {
        assert_eq!((&seen["foreign"], &seen["overflow"]), (&json!(0), &json!(0)));
        for shown in [&seen["header"], &seen["firstRow"], &seen["plots"]] {
            assert!(shown.to_string().contains("</text><img src=x onerror=alert(1)>"), "{shown}");
        }
    }
}
