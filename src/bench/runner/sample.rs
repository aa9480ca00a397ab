//! Made-up results for tests.

use crate::bench::record::Row;

/// A measured row, for tests of what is drawn from rows.
pub(super) fn row(name: &str, bytes: Option<u64>, ns: f64) -> Row {
    let witness = serde_json::json!({"kind": "", "expected": 1, "seen": 1, "status": "agrees"});
    serde_json::from_value(serde_json::json!({
        "suite": "", "name": name, "lang": "c", "bytes": bytes, "calls": 1, "min_ns": ns,
        "median_ns": ns, "cv": 0, "samples_ns": [ns], "baseline": "", "witness": witness,
    }))
    .unwrap()
}
