//! Compares two saved runs: their figures, their conditions and their machine code.
//!
//! `shift` says how far a row moved, `drift` how much of that the machine explains, and `estimate`
//! what is left and how sure it is. A [`Comparison`] is the JSON document, and holds text
//! unescaped.

mod code;
mod drift;
mod estimate;
mod quantile;
mod shift;
#[cfg(test)]
mod tests;
pub(crate) mod text;

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use self::code::Code;
use self::drift::Drifts;
use self::estimate::{Change, Estimate};
use self::shift::Shift;
use crate::base::error::{Error, Result};
use crate::base::text::{count, escape};
use crate::base::verdict::Verdict;
use crate::bench::record::{Key, Record, Row, SCHEMA};
use crate::bench::report::{self, number::percent};

/// A saved run and the name of its file.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub file: &'a str,
    pub record: &'a Record,
}

#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    schema: u32,
    /// `Fail` if any row fails the limit.
    pub verdict: Verdict,
    fail_above_percent: Option<f64>,
    old: Origin,
    new: Origin,
    /// The median ratio of the rows that never enter the kernel.
    drift: Option<f64>,
    rows: Vec<Compared>,
    only_old: Vec<Unpaired>,
    only_new: Vec<Unpaired>,
    conditions: Vec<Difference>,
    code: Code,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Origin {
    file: String,
    date: String,
    machine: String,
}

/// A row that both runs have.
#[derive(Debug, Serialize)]
struct Compared {
    id: String,
    #[serde(flatten)]
    key: Key,
    old_ns: f64,
    new_ns: f64,
    /// New over old, as measured.
    ratio: Option<f64>,
    estimate: Option<Estimate>,
    change: Change,
    /// Whether the change stands out from the noise.
    flagged: bool,
    /// Whether it is slower, and by more than the limit.
    fails: bool,
    code_changed: bool,
}

/// A row that one run lacks.
#[derive(Debug, Serialize)]
struct Unpaired {
    id: String,
    #[serde(flatten)]
    key: Key,
    /// Why the other run skipped it, if it did.
    reason: Option<String>,
}

#[derive(Debug, Serialize)]
struct Difference {
    name: String,
    old: Option<String>,
    new: Option<String>,
}

impl Comparison {
    pub fn new(
        old: Side<'_>,
        new: Side<'_>,
        fail_above_percent: Option<f64>,
    ) -> Result<Comparison> {
        let (old_rows, new_rows) = (index(old)?, index(new)?);
        let pairs: Vec<(&Row, &Row)> = (new.record.rows.iter())
            .filter_map(|row| Some((*old_rows.get(&row.key)?, row)))
            .collect();
        let shifts: Vec<Option<Shift<'_>>> =
            pairs.iter().map(|&(old, new)| Shift::of(old, new)).collect();
        let drifts = Drifts::new(&shifts.iter().flatten().collect::<Vec<_>>());
        let code = Code::new(&old.record.gate, &new.record.gate, &pairs);
        let limit = fail_above_percent.map_or(f64::INFINITY, |percent| 1.0 + percent / 100.0);
        let compare = |(&(old, new), shift): (&(&Row, &Row), &Option<Shift<'_>>)| {
            let estimate = shift.as_ref().and_then(|shift| Estimate::new(shift, drifts.at(shift)));
            Compared::new(old, new, estimate, limit, code.has_changed_in(old, new))
        };
        let rows: Vec<Compared> = pairs.iter().zip(&shifts).map(compare).collect();
        if fail_above_percent.is_some() && rows.iter().all(|row| row.estimate.is_none()) {
            let message = format!("{} and {} have no row that can be compared", old.file, new.file);
            return Err(Error::new(message).help("run the same suites, with two passes or more"));
        }
        let mut comparison = Comparison {
            schema: SCHEMA,
            verdict: if rows.iter().any(|row| row.fails) { Verdict::Fail } else { Verdict::Pass },
            fail_above_percent,
            old: origin(old),
            new: origin(new),
            drift: drifts.of_controls,
            rows,
            only_old: unpaired(old.record, new.record, &new_rows),
            only_new: unpaired(new.record, old.record, &old_rows),
            conditions: differences(old.record, new.record),
            code,
            warnings: [old, new].into_iter().flat_map(doubts_of_run).collect(),
        };
        comparison.warnings.extend(comparison.doubts(limit));
        Ok(comparison)
    }

    /// What could make this comparison mislead.
    fn doubts(&self, limit: f64) -> Vec<String> {
        let mut doubts = Vec::new();
        if self.rows.is_empty() {
            doubts.push("the runs have no row in common".to_owned());
        } else if self.drift.is_none() {
            let cause = "no row stays out of the kernel, so drift may be taken for a change";
            doubts.push(format!("{cause}; add the suite `trap` to both runs"));
        }
        if let Some(drift) = self.drift.filter(|&drift| drift > limit) {
            let slower = percent(drift - 1.0);
            doubts.push(format!("user code too is {slower} slower, which was taken for drift"));
        }
        let is_hidden = |row: &&Compared| {
            row.estimate.is_some_and(|it| it.ratio > limit) && row.change != Change::Slower
        };
        if let hidden @ 1.. = self.rows.iter().filter(is_hidden).count() {
            let rows = count(hidden, "row");
            doubts.push(format!("{rows} above the limit passed as noise; use a quieter machine"));
        }
        let unjudged = self.rows.iter().filter(|row| row.estimate.is_none()).count();
        if let (unchecked @ 1.., true) = (unjudged + self.only_old.len(), limit.is_finite()) {
            doubts.push(format!("{} of the old run could not be checked", count(unchecked, "row")));
        }
        doubts
    }
}

impl Compared {
    fn new(
        old: &Row,
        new: &Row,
        estimate: Option<Estimate>,
        limit: f64,
        code_changed: bool,
    ) -> Compared {
        let change = estimate.map_or(Change::Unknown, Estimate::change);
        Compared {
            id: new.key.id(),
            key: new.key.clone(),
            old_ns: old.min_ns,
            new_ns: new.min_ns,
            ratio: Some(new.min_ns / old.min_ns).filter(|ratio| ratio.is_normal()),
            estimate,
            change,
            flagged: matches!(change, Change::Slower | Change::Faster),
            fails: change == Change::Slower && estimate.is_some_and(|it| it.ratio > limit),
            code_changed,
        }
    }
}

fn index(side: Side<'_>) -> Result<HashMap<&Key, &Row>> {
    let mut rows = HashMap::new();
    match side.record.rows.iter().find(|row| rows.insert(&row.key, *row).is_some()) {
        Some(row) => {
            Err(Error::new(format!("{} has the row {} twice", side.file, escape(&row.key.id()))))
        }
        None => Ok(rows),
    }
}

fn origin(Side { file, record }: Side<'_>) -> Origin {
    Origin {
        file: file.to_owned(),
        date: record.run.date.clone(),
        machine: report::machine(record),
    }
}

fn unpaired(own: &Record, other: &Record, other_rows: &HashMap<&Key, &Row>) -> Vec<Unpaired> {
    let keys = own.rows.iter().map(|row| &row.key).filter(|key| !other_rows.contains_key(key));
    let explain = |key: &Key| {
        let skipped = other.skipped.iter().find(|skipped| skipped.key == *key);
        Unpaired { id: key.id(), key: key.clone(), reason: skipped.map(|it| it.reason.clone()) }
    };
    keys.map(explain).collect()
}

fn differences(old: &Record, new: &Record) -> Vec<Difference> {
    let (old, new) = (report::settings(old), report::settings(new));
    let mut seen = HashSet::new();
    let names = old.iter().chain(&new).map(|(name, _)| name).filter(|name| seen.insert(*name));
    let value = |settings: &[(String, String)], name: &String| {
        settings.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    };
    names
        .map(|name| Difference {
            name: name.clone(),
            old: value(&old, name),
            new: value(&new, name),
        })
        .filter(|difference| difference.old != difference.new)
        .collect()
}

fn doubts_of_run(Side { file, record }: Side<'_>) -> impl Iterator<Item = String> {
    let verdict = record.gate.verdict;
    let gate = (verdict != Verdict::Pass).then(|| format!("its gate's verdict is {verdict}"));
    let quick = record.run.quick.then(|| "it is a quick run, with few and short passes".to_owned());
    // The intervals show the variation already.
    let own =
        record.warnings.iter().filter(|it| it.kind != "variation").map(|it| it.message.clone());
    gate.into_iter().chain(quick).chain(own).map(move |doubt| format!("{file}: {doubt}"))
}
