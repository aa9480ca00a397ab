//! Finds the timed loops of a benchmark executable, and tells the hollow ones from the real.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Pick the few functions that use a timer | `references`, `markers`, `stripped`, `candidates` |
//! | Find what each times, and in which loop | `region`, `judge` |
//! | Account for every instruction of a trip | `instruction`, `uses`, `account`, `rules`, `trip` |
//! | Put it in words, under the user's name for it | `explain`, `hollow`, `naming`, `report` |
//! | Pin what real loops call | `contracts` |

mod account;
mod candidates;
mod contracts;
mod explain;
mod harness;
mod hollow;
mod instruction;
mod judge;
mod markers;
mod naming;
mod references;
mod region;
mod report;
mod rules;
mod stripped;
mod trip;
mod uses;

use std::path::Path;

use rayon::prelude::*;

pub(crate) use report::{Audit, Audited};

use crate::analysis::Program;
use crate::base::error::Result;
use crate::base::verdict::Proof;
use crate::checks::report::{Evidence, Outcome};
use crate::image::{Function, Image, Input, SourceMap};
use harness::Harness;
use judge::Judge;
use markers::{Marker, Markers};
use naming::{CallCache, Namer};
use references::References;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub evidence: Evidence,
    /// Whether to prove which calls a contract could require of each real loop.
    pub pins_calls: bool,
}

/// What one file holds.
#[derive(Debug, Default)]
pub(crate) struct FileAudit {
    pub results: Vec<Audited>,
    /// The harnesses that it links, whether or not a benchmark was found.
    pub harnesses: Vec<Harness>,
}

pub(crate) fn audit(path: &Path, options: Options) -> Result<FileAudit> {
    let input = Input::open(path)?;
    let mut found = FileAudit::default();
    for image in &input.images()? {
        let mut survey = Survey::of(image);
        let mut harnesses = survey.harnesses();
        let has_markers = || !survey.markers.sites(&survey.references, Marker::Start).is_empty();
        if harnesses.contains(&Harness::GoogleBenchmark) && !has_markers() {
            survey.find_unnamed_google_markers();
        }
        found.harnesses.extend(&harnesses);
        harnesses.extend(harnesses.is_empty().then_some(Harness::HandWritten));
        found.results.extend(survey.audit(&harnesses, options));
    }
    found.results.sort_by(|a, b| a.order().cmp(&b.order()));
    Ok(found)
}

/// What a quick look at a whole image tells.
struct Survey<'a> {
    image: &'a Image<'a>,
    references: References,
    markers: Markers,
    calls: CallCache,
    is_rust: bool,
}

impl<'a> Survey<'a> {
    fn of(image: &'a Image<'a>) -> Survey<'a> {
        let references = References::of(image);
        let markers = Markers::of(image, &references);
        let is_rust = candidates::mentions(image, "rust_eh_personality", "RUST_BACKTRACE");
        Survey { image, references, markers, calls: CallCache::default(), is_rust }
    }

    fn audit(&self, harnesses: &[Harness], options: Options) -> Vec<Audited> {
        let of_harness = |&harness: &Harness| {
            self.candidates(harness).into_iter().map(move |function| (harness, function))
        };
        let jobs: Vec<(Harness, Function)> = harnesses.iter().flat_map(of_harness).collect();
        let debug_info = if jobs.is_empty() { None } else { self.image.debug_info() };
        // A decoder and a source map are costly to make, so each thread takes every nth job.
        let threads = rayon::current_num_threads().min(jobs.len());
        let share = |first: usize| {
            let program = Program::new(self.image);
            let sources = debug_info.as_ref().and_then(|info| info.source_map());
            let jobs = jobs.iter().skip(first).step_by(threads);
            let audit = |(harness, function): &(Harness, Function)| {
                let judge = Judge { survey: self, program: &program, harness: *harness, function };
                results(&judge, sources.as_ref(), options)
            };
            jobs.flat_map(audit).collect::<Vec<_>>()
        };
        (0..threads).into_par_iter().flat_map(share).collect()
    }
}

/// One result for each timed loop of a function, and for each benchmark that shares it.
fn results(judge: &Judge<'_>, sources: Option<&SourceMap<'_>>, options: Options) -> Vec<Audited> {
    let Judge { survey, program, harness, function } = *judge;
    let unnamed = format!("{:#x}", program.image.display_address(function.range.start));
    let symbol = function.names.first().unwrap_or(&unnamed);
    let namer = Namer { survey, program, sources };
    let mut results = Vec::new();
    let all = judge.run();
    let is_numbered = all.len() > 1;
    for (index, judged) in all.into_iter().enumerate() {
        let mut names = namer.names(harness, function, &judged.check.path);
        if is_numbered {
            names.iter_mut().for_each(|name| name.text += &format!("#{}", index + 1));
        }
        let callees = if options.pins_calls { &judged.callees[..] } else { &[] };
        let pins = contracts::provable(program, function, callees);
        let proof = Proof { checks: vec![judged.check], assumptions: Vec::new() };
        let outcome = Outcome::new(program, function, symbol, proof, options.evidence);
        results.extend(names.into_iter().map(|name| Audited {
            outcome: outcome.clone(),
            harness,
            benchmark: name.text,
            source: name.location.map(Into::into),
            allowed: false,
            warnings: Vec::from_iter(judged.warning),
            path: program.image.path().map_or(String::new(), |path| path.display().to_string()),
            pins: pins.clone(),
        }));
    }
    results
}
