//! The statistic, on seeded runs of a made-up machine that has a real one's kinds of noise.

use fastrand::Rng;
use serde_json::json;

use super::*;

const PAIRS: usize = 40;
const PASSES: usize = 31;
/// Each suite's controls, and its rows that enter the kernel.
const SUITES: [(&str, usize, usize); 5] =
    [("syscall", 6, 6), ("trap", 2, 5), ("fault", 1, 2), ("stat", 0, 3), ("ipc", 0, 12)];

/// A run drifts as a whole by up to 1.45. So do stretches of its rounds, single passes are
/// preempted, and each row has a bias of its own for as long as the process lives.
fn run(random: &mut Rng, suites: &[(&str, usize, usize)]) -> Record {
    let pace = 1.0 + 0.45 * random.f64();
    let mut rows = Vec::new();
    for &(suite, controls, others) in suites {
        let start = random.usize(..PASSES);
        let stretch = start..start + random.usize(..PASSES * 2 / 3);
        for index in 0..controls + others {
            let cost = 100.0 * (1.0 + index as f64) * pace * (1.0 + 0.05 * random.f64());
            let pass = |round| {
                let stretch = if stretch.contains(&round) { 1.45 } else { 1.0 };
                let preempted = if random.f64() < 0.1 { 2.0 + 8.0 * random.f64() } else { 1.0 };
                cost * stretch * preempted * (1.0 + 0.04 * random.f64())
            };
            let samples: Vec<f64> = (0..PASSES).map(pass).collect();
            let calls = u8::from(index >= controls);
            rows.push(json!({
                "suite": suite, "name": format!("row{index}"), "lang": "c", "calls": 1, "cv": 0.1,
                "min_ns": quantile::quantile(samples.clone(), 0.0),
                "median_ns": quantile::median(samples.clone()),
                "samples_ns": samples, "baseline": "row0", "ratio": null,
                "witness": {"kind": "replay", "expected": calls, "seen": calls, "status": "agrees"},
            }));
        }
    }
    serde_json::from_value(json!({"schema": 1, "gate": {"verdict": "pass"}, "rows": rows})).unwrap()
}

fn slow_down(row: &mut Row, factor: f64) {
    let times = [&mut row.min_ns, &mut row.median_ns].into_iter().chain(&mut row.samples_ns);
    times.for_each(|time| *time *= factor);
}

fn compare(old: &Record, new: &Record) -> Vec<Compared> {
    let side = |record| Side { file: "run", record };
    Comparison::new(side(old), side(new), None).unwrap().rows
}

/// Slows the chosen rows of many new runs by `factor`. Returns the share of those that were found
/// slower, and the share of all rows whose interval missed the truth.
fn trial(
    suites: &[(&str, usize, usize)],
    factor: f64,
    is_chosen: fn(usize, &Row) -> bool,
) -> (f64, f64) {
    let mut random = Rng::with_seed(5);
    let (mut chosen, mut caught, mut rows, mut missed) = (0, 0, 0, 0);
    for pair in 0..PAIRS {
        let (old, mut new) = (run(&mut random, suites), run(&mut random, suites));
        let count = new.rows.len();
        let truths: Vec<f64> = (new.rows.iter().enumerate())
            .map(|(index, row)| if is_chosen((index + pair) % count, row) { factor } else { 1.0 })
            .collect();
        new.rows.iter_mut().zip(&truths).for_each(|(row, &truth)| slow_down(row, truth));
        for (row, truth) in compare(&old, &new).iter().zip(truths) {
            let Estimate { low, high, .. } = row.estimate.unwrap();
            rows += 1;
            missed += i32::from(!(low..=high).contains(&truth));
            chosen += i32::from(truth > 1.0);
            caught += i32::from(truth > 1.0 && row.change == Change::Slower);
        }
    }
    (f64::from(caught) / f64::from(chosen), f64::from(missed) / f64::from(rows))
}

#[test]
fn drift_alone_flags_few_rows() {
    for suites in [&SUITES[..], &SUITES[..1], &SUITES[1..2]] {
        let (_, flagged) = trial(suites, 1.0, |_, _| false);
        assert!(flagged <= 0.05, "{flagged} in {suites:?}");
    }
}

#[test]
fn one_row_a_quarter_slower_is_flagged() {
    for suites in [&SUITES[..], &SUITES[..1]] {
        let (caught, missed) = trial(suites, 1.25, |turn, _| turn == 0);
        assert!(caught >= 0.9 && missed <= 0.05, "{caught} and {missed} in {suites:?}");
    }
}

#[test]
fn a_dearer_kernel_is_not_taken_for_drift() {
    for suites in [&SUITES[..], &SUITES[..1]] {
        let (caught, missed) = trial(suites, 1.25, |_, row| row.witness.expected > 0);
        assert!(caught >= 0.9 && missed <= 0.05, "{caught} and {missed} in {suites:?}");
    }
}

/// However few the rows and the controls, and whichever row it is.
#[test]
fn the_row_that_changed_is_the_one_named() {
    let mut random = Rng::with_seed(7);
    for suites in SUITES.chunks(1).chain([&SUITES[..], &[("lone", 0, 1)]]) {
        let old = run(&mut random, suites);
        for (changed, factor) in (0..old.rows.len()).flat_map(|row| [(row, 1.25), (row, 0.8)]) {
            let mut new = old.clone();
            slow_down(&mut new.rows[changed], factor);
            for (index, row) in compare(&old, &new).iter().enumerate() {
                let truth = if index == changed { factor } else { 1.0 };
                let found = row.estimate.unwrap().ratio;
                assert!(
                    (found - truth).abs() < 1e-9,
                    "{}: {found} for {truth} in {suites:?}",
                    row.id
                );
                assert_eq!(row.flagged, index == changed, "{}", row.id);
            }
        }
    }
}

#[test]
fn one_pass_or_no_time_gives_no_estimate() {
    let mut record = run(&mut Rng::with_seed(1), &SUITES[3..4]);
    record.rows[0].samples_ns.truncate(1);
    slow_down(&mut record.rows[1], 0.0);
    let changes: Vec<Change> = compare(&record, &record).iter().map(|row| row.change).collect();
    assert_eq!(changes, [Change::Unknown, Change::Unknown, Change::WithinNoise]);
}
