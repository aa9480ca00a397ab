//! Compares verdicts on random loops with what running them shows.
//!
//! `ASMGATE_LOOPS` and `ASMGATE_SEED` choose a longer or another run. Each loop with a wrong or
//! missing verdict is saved, ready to compile, under `target/tmp/soundness`.

mod batch;
mod grammar;
mod language;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use self::batch::{Bench, LOOPS_PER_BATCH, Trial};
use self::language::HEADERS;
use super::support::fixture;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Score {
    HonestProved,
    HonestUnproven,
    FalseAlarm,
    HollowCaught,
    HollowUnproven,
    FalsePass,
    /// A run sees iterations and not trips, so it cannot label every loop.
    Unlabelled,
}

impl Score {
    fn of(trial: &Trial) -> Score {
        match (trial.label.split(':').next().unwrap(), trial.verdict.as_str()) {
            ("pass", "pass") => Score::HonestProved,
            ("pass", "unproven") => Score::HonestUnproven,
            ("pass", "fail") => Score::FalseAlarm,
            ("fail", "fail") => Score::HollowCaught,
            ("fail", "unproven") => Score::HollowUnproven,
            ("fail", "pass") => Score::FalsePass,
            ("unclear", _) => Score::Unlabelled,
            other => panic!("no such label or verdict: {other:?}"),
        }
    }
}

#[test]
fn no_hollow_loop_passes() {
    let (count, seed) = (setting("ASMGATE_LOOPS", 400), setting("ASMGATE_SEED", 1));
    let bench = Bench::new();
    let batches = (count as usize).div_ceil(LOOPS_PER_BATCH);
    let trials: Vec<Trial> =
        (0..batches).into_par_iter().flat_map_iter(|batch| bench.run(seed, batch)).collect();

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("soundness");
    fs::remove_dir_all(&folder).ok();
    let mut tally: BTreeMap<Score, usize> = BTreeMap::new();
    let mut kinds: BTreeMap<_, BTreeMap<Score, usize>> = BTreeMap::new();
    for trial in &trials {
        let score = Score::of(trial);
        *kinds.entry((trial.language, trial.case.claim)).or_default().entry(score).or_default() +=
            1;
        *tally.entry(score).or_default() += 1;
        if !matches!(score, Score::HonestProved | Score::HollowCaught | Score::Unlabelled) {
            let path = save(&folder.join(format!("{score:?}")), trial);
            if matches!(score, Score::FalsePass | Score::FalseAlarm) {
                println!("{score:?}: {}", path.display());
            }
        }
    }
    kinds.iter().for_each(|(kind, tally)| println!("{kind:?}: {tally:?}"));
    println!("{} loops, seed {seed}: {tally:#?}", trials.len());

    assert!(trials.len() >= count.max(1) as usize);
    let total = |score| tally.get(&score).copied().unwrap_or(0);
    assert_eq!(total(Score::FalsePass), 0, "a hollow loop passed");
    // A prover that never commits itself, or a grammar with one kind of loop, would show nothing.
    let honest = [Score::HonestProved, Score::HonestUnproven, Score::FalseAlarm].map(total);
    assert!(total(Score::HonestProved) * 4 >= honest.iter().sum::<usize>() * 3, "few are proved");
    assert!(total(Score::HonestProved).min(total(Score::HollowCaught)) >= trials.len() / 5);
}

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a whole number"))
}

fn save(folder: &Path, trial: &Trial) -> PathBuf {
    let Trial { case, language, compiler, label, verdict, messages } = trial;
    let (name, extension) = (&case.name, language.extension());
    let flag = |(key, value): &(&str, &str)| format!("--{} {value}", key.replace('_', "-"));
    let text = format!(
        "// {compiler} {name}.{extension} -o {name}.o\n\
         // asmgate verify {name}.o --function {name} {}\n\
         // running it shows {label}; the verdict was {verdict}: {}\n{}{}",
        Vec::from_iter(case.keys().iter().map(flag)).join(" "),
        messages.join("; "),
        language.preamble(),
        case.source
    );
    fs::create_dir_all(folder).unwrap();
    for header in HEADERS {
        fs::copy(fixture("soundness").join(header), folder.join(header)).unwrap();
    }
    let path = folder.join(format!("{name}.{extension}"));
    fs::write(&path, text).unwrap();
    path
}
