//! Measures one suite: a warm-up pass of each row, then passes round-robin over the rows, so that
//! drift falls on all alike.

use super::entry::Entry;
use super::gate::Passed;
use super::os::signals;
use super::stage::Stage;
use super::stats;
use super::trial::{Pass, Trial};
use super::trouble::{Stop, Trouble};
use crate::base::error::Error;
use crate::base::lang::Lang;
use crate::bench::record::{Derived, Figures, Placement, Row, Skipped, Witness};

/// A witness with an excuse may be upset by chance, so a pass is taken again before it counts.
const ATTEMPTS: usize = 5;

/// What one suite gave.
#[derive(Default)]
pub(super) struct Results {
    pub rows: Vec<Row>,
    pub skipped: Vec<Skipped>,
    pub derived: Derived,
}

impl Results {
    /// The minimum of the first row with this name, language and size.
    pub fn min_ns(&self, name: &str, lang: Lang, bytes: Option<u64>) -> Option<f64> {
        let is_wanted = |row: &&Row| {
            (row.key.name.as_str(), row.key.lang, row.key.bytes) == (name, lang, bytes)
        };
        self.rows.iter().find(is_wanted).map(|row| row.min_ns)
    }

    pub fn derive(&mut self, lang: Lang, row: &str) -> &mut Figures {
        self.derived.entry(lang).or_default().entry(row.to_owned()).or_default()
    }

    /// Gives each row called `name` a figure: its minimum less that of `other` at the same size.
    pub fn subtract(&mut self, name: &str, other: &str, figure: &str) {
        for index in 0..self.rows.len() {
            let Row { key, min_ns, .. } = &self.rows[index];
            if let Some(less) = self.min_ns(other, key.lang, key.bytes).filter(|_| key.name == name)
            {
                let difference = min_ns - less;
                self.rows[index].figures.set(figure, difference);
            }
        }
    }
}

struct Running<'a> {
    entry: &'a Entry,
    trial: Trial,
    passes: Vec<Pass>,
}

/// `after_round` is called between passes, once for the warm-up and once for each round.
pub(super) fn measure(
    entries: &[Entry],
    stage: &Stage,
    passed: &Passed,
    after_round: &mut dyn FnMut(),
) -> Result<Results, Stop> {
    let mut results = Results::default();
    let mut running = Vec::new();
    // Preparing forks, which makes pages fault again, so all of it comes before any warm-up.
    for entry in entries {
        let trial = settle(entry, entry.prepare(stage, passed), &mut results)?;
        running.extend(trial.map(|trial| Running { entry, trial, passes: Vec::new() }));
    }
    for round in 0..=stage.options.passes {
        for mut row in std::mem::take(&mut running) {
            if let Some(pass) = settle(row.entry, attempt(&row.trial, stage), &mut results)? {
                row.passes.extend((round > 0).then_some(pass));
                running.push(row);
            }
        }
        after_round();
    }
    for row in running {
        if let Some(counts) = settle(row.entry, row.trial.count_cycles(stage), &mut results)? {
            let mut row = summarize(row, entries, stage);
            counts.into_iter().for_each(|(name, count)| row.figures.set(name, count));
            results.rows.push(row);
        }
    }
    set_ratios(&mut results.rows);
    Ok(results)
}

fn attempt(trial: &Trial, stage: &Stage) -> Result<Pass, Trouble> {
    for _ in 1..ATTEMPTS {
        match trial.pass(stage) {
            Err(Trouble::Skip { .. }) if !signals::was_interrupted() => {}
            outcome => return outcome,
        }
    }
    trial.pass(stage)
}

/// Sorts a step's outcome into a value, a skipped row, or the end of the run.
fn settle<T>(
    entry: &Entry,
    outcome: Result<T, Trouble>,
    results: &mut Results,
) -> Result<Option<T>, Stop> {
    // Ctrl-C cuts a waiting loop short, which must not be taken for a failed check.
    if signals::was_interrupted() {
        return Err(Stop::Interrupted);
    }
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Trouble::Skip { reason, remedy }) => {
            results.skipped.push(Skipped { key: entry.key.clone(), reason, remedy });
            Ok(None)
        }
        Err(Trouble::Failed(reason)) => {
            let (key, symbol) = (&entry.key, entry.loops[0].symbol);
            let message = format!("{symbol}, in the row {}/{}: {reason}", key.suite, key.label());
            Err(Stop::Failed(Error::new(message + "\nno figure was printed or saved")))
        }
        Err(Trouble::Input(error)) => Err(Stop::Input(error)),
    }
}

fn summarize(Running { entry, trial, passes }: Running<'_>, suite: &[Entry], stage: &Stage) -> Row {
    let samples_ns: Vec<f64> = passes.iter().map(|pass| pass.ns_per_call).collect();
    let checksum = passes.iter().fold(0u64, |total, pass| total.wrapping_add(pass.sum));
    let mut witnesses = furthest_witnesses(passes).into_iter();
    let other_end = entry.key.placement.filter(|&placement| placement != Placement::Remote);
    let peer_cpu = other_end.and_then(|placement| stage.peer_cpu(Some(placement)).ok().flatten());
    Row {
        key: entry.key.clone(),
        about: entry.about.to_owned(),
        calls: trial.calls(),
        min_ns: stats::minimum(&samples_ns),
        median_ns: stats::median(&samples_ns),
        cv: stats::coefficient_of_variation(&samples_ns),
        samples_ns,
        cycles: None,
        baseline: entry.baseline.clone(),
        baseline_id: entry.baseline_in(suite).id(),
        ratio: None,
        witness: witnesses.next().expect("every row has a witness"),
        other_witnesses: witnesses.collect(),
        cpus: stage.cpu.into_iter().chain(peer_cpu).collect(),
        loops: entry.loops.iter().map(|it| it.symbol.to_owned()).collect(),
        checked: trial.checked,
        checksum: format!("{checksum:016x}"),
        figures: trial.figures,
    }
}

/// Each witness as it was in the pass that suited it least.
fn furthest_witnesses(passes: Vec<Pass>) -> Vec<Witness> {
    let distance = |it: &Witness| it.seen.map_or(u64::MAX, |seen| seen.abs_diff(it.expected));
    let further = |(kept, next)| std::cmp::max_by_key(kept, next, distance);
    let passes = passes.into_iter().map(|pass| pass.witnesses);
    passes
        .reduce(|kept, next| kept.into_iter().zip(next).map(further).collect())
        .unwrap_or_default()
}

fn set_ratios(rows: &mut [Row]) {
    let minimums: Vec<(String, f64)> = rows.iter().map(|row| (row.key.id(), row.min_ns)).collect();
    for row in rows {
        let baseline = minimums.iter().find(|(id, _)| *id == row.baseline_id);
        row.ratio = baseline.map(|(_, min_ns)| row.min_ns / min_ns);
    }
}
