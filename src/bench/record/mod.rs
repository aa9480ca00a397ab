//! A saved benchmark run: the types of `result.json`.
//!
//! A record holds all that `report` and `compare` need, with no executable at hand. Fields may be
//! added, each with a default, but never removed or changed. Times are in nanoseconds a call.

mod key;
mod read;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

pub(crate) use key::{Key, Placement, size_label};

use crate::base::lang::Lang;
use crate::base::verdict::Verdict;

pub(crate) const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub schema: u32,
    #[serde(default)]
    pub run: Run,
    #[serde(default)]
    pub machine: Machine,
    pub gate: Gate,
    #[serde(default)]
    pub derived: Derived,
    pub rows: Vec<Row>,
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

impl Record {
    /// The suites that have a row, in order.
    pub fn suites(&self) -> Vec<&str> {
        let mut suites: Vec<&str> = Vec::new();
        for row in &self.rows {
            if !suites.contains(&row.key.suite.as_str()) {
                suites.push(&row.key.suite);
            }
        }
        suites
    }
}

/// Figures that come from several rows: by language, then by row name.
pub(crate) type Derived = BTreeMap<Lang, BTreeMap<String, Figures>>;

/// How the run was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Run {
    /// asmgate's version.
    pub version: String,
    /// When it started, in RFC 3339 and UTC.
    pub date: String,
    pub quick: bool,
    /// Timed passes of each row.
    pub passes: u32,
    pub wall_seconds: f64,
}

/// The conditions. What the machine would not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Machine {
    pub arch: String,
    pub cpu: Option<String>,
    /// Logical CPUs online.
    pub cores: Option<u32>,
    /// How many are of each kind, where the system names kinds.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub core_kinds: BTreeMap<String, u32>,
    pub pinned_cpu: Option<usize>,
    /// What was asked of the scheduler, where it cannot pin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduling: Option<String>,
    pub clock_ghz: Option<f64>,
    /// Where `clock_ghz` came from.
    pub clock_ghz_source: Option<String>,
    pub virtualization: Option<String>,
    pub governor: Option<String>,
    pub clock_source: Option<String>,
    /// How often the clock ticks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timer_hz: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_bytes: Option<u64>,
    /// Over 1, 5 and 15 minutes, as the run began.
    pub load_average: Option<[f64; 3]>,
    pub kernel: Option<String>,
    /// The kernel's parameters that bear on timing.
    pub cmdline: Option<String>,
    /// How many CPUs' worth of time its control group may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_quota: Option<f64>,
    pub vulnerabilities: BTreeMap<String, String>,
    /// Of the folder that held the temporary files.
    pub file_system: Option<String>,
    pub libc: Option<String>,
    /// Whether cycles could be counted, or why not.
    pub pmu: Option<String>,
    pub compilers: BTreeMap<Lang, Compiler>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Compiler {
    pub version: String,
    pub flags: String,
}

/// What was proved before anything was timed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub verdict: Verdict,
    /// Over the hashes of `functions`.
    #[serde(default)]
    pub code_hash: String,
    /// The timing caller, then every loop that ran.
    #[serde(default)]
    pub functions: Vec<Proved>,
    #[serde(default)]
    pub assumptions: Vec<String>,
}

/// One function of the executable that ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Proved {
    pub symbol: String,
    /// Of its listing, so that it stays the same wherever the linker puts the code.
    pub code_hash: String,
    /// One line for each check of its contract.
    pub proved: Vec<String>,
    /// Plain text with the proof's notes and no addresses.
    pub listing: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub key: Key,
    /// What one call of this row is: `getppid through libc`, `a round trip over a pipe`.
    #[serde(default)]
    pub about: String,
    /// In each pass.
    pub calls: u64,
    pub min_ns: f64,
    pub median_ns: f64,
    pub cv: f64,
    /// One for each pass, in order. The Nth samples of a suite's rows were taken in one round.
    pub samples_ns: Vec<f64>,
    /// The minimum at `machine.clock_ghz`.
    #[serde(default)]
    pub cycles: Option<f64>,
    /// The baseline's name. A row that is only a baseline names itself.
    pub baseline: String,
    /// The [`Key::id`] of the baseline.
    #[serde(default)]
    pub baseline_id: String,
    /// Of the two minimums. `None` if the baseline was skipped.
    pub ratio: Option<f64>,
    pub witness: Witness,
    #[serde(default)]
    pub other_witnesses: Vec<Witness>,
    /// The CPU of the timed end, then that of the other end if it ran here.
    #[serde(default)]
    pub cpus: Vec<usize>,
    /// Symbols in `gate.functions`: the timed loop, then any that ran with it.
    #[serde(default)]
    pub loops: Vec<String>,
    /// What was checked after each pass, besides the witnesses.
    #[serde(default)]
    pub checked: Vec<String>,
    /// The wrapping sum of every pass's sum, in hexadecimal.
    #[serde(default)]
    pub checksum: String,
    #[serde(default)]
    pub figures: Figures,
}

impl Row {
    pub fn witnesses(&self) -> impl Iterator<Item = &Witness> {
        std::iter::once(&self.witness).chain(&self.other_witnesses)
    }
}

/// A count taken outside the timed region. One that disagrees never reaches a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Witness {
    pub kind: String,
    /// In one pass, or in the whole of a replay.
    pub expected: u64,
    /// In the pass that was furthest from `expected`.
    pub seen: Option<u64>,
    pub status: Status,
    /// What is counted and how closely, or why it could not be.
    #[serde(default)]
    pub about: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Agrees,
    Unavailable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Skipped {
    #[serde(flatten)]
    pub key: Key,
    pub reason: String,
    #[serde(default)]
    pub remedy: Option<String>,
}

/// Something that makes the figures less trustworthy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Warning {
    pub kind: String,
    pub message: String,
    pub advice: String,
}

/// Named numbers, all finite. A name that ends in `_ns` or `_bytes` gives its unit.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Figures(BTreeMap<String, f64>);

impl Figures {
    /// A value that is not finite, as from a division by zero, is left out.
    pub fn set(&mut self, name: &str, value: f64) {
        if value.is_finite() {
            self.0.insert(name.to_owned(), value);
        }
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.get(name).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, value)| (name.as_str(), *value))
    }
}

/// Counts are written without a fraction.
impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, value)| {
            let whole = value as i64;
            (name, if whole as f64 == value { whole.into() } else { serde_json::json!(value) })
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_promised_fields_alone_make_a_record() {
        let text = r#"{"schema": 1, "machine": {}, "gate": {"verdict": "pass"},
            "derived": {"c": {"pread": {"fixed_ns": 281.3, "break_even_bytes": 14374}}},
            "rows": [{"suite": "syscall", "name": "pread", "lang": "c", "bytes": 4096,
              "calls": 65536, "min_ns": 313.7, "median_ns": 318.0, "cv": 0.01, "samples_ns": [],
              "baseline": "memcpy", "ratio": 9.1, "from_a_later_version": true,
              "witness": {"kind": "syscr", "expected": 65536, "seen": 65536, "status": "agrees"}}]}"#;
        let record: Record = serde_json::from_str(text).unwrap();
        assert_eq!(record.rows[0].key.id(), "syscall/pread/c/bytes=4096");
        let written = serde_json::to_string(&record).unwrap();
        assert!(written.contains(r#"{"break_even_bytes":14374,"fixed_ns":281.3}"#), "{written}");
        assert_eq!(serde_json::from_str::<Record>(&written).unwrap(), record);
    }
}
