//! Finds the timed loops of a benchmark executable, and tells the hollow ones from the real.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Pick the few functions that use a timer | `references`, `markers`, `inventory`, `fields` |
//! | Know how each harness starts, stops, counts and names | `harness` |
//! | Find what each function times, and in which loop | `timeline`, `judge` |
//! | Account for every instruction of a trip | `instruction`, `account`, `rules`, `trip` |
//! | Put it in words, under the user's name for it | `explain`, `hollow`, `naming`, `report` |
//! | Pin what real loops call | `contracts` |

mod account;
mod contracts;
mod explain;
mod fields;
mod harness;
mod hollow;
mod instruction;
mod inventory;
mod judge;
mod markers;
mod naming;
mod report;
mod rules;
mod timeline;
mod trip;

use std::path::Path;

pub(crate) use report::{Audit, Audited};

use crate::analysis::Program;
use crate::base::error::Result;
use crate::base::order::Order;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::base::verdict::Proof;
use crate::checks::report::{Evidence, Outcome};
use crate::image::{Function, Image, Input, SourceMap};
use explain::Judged;
use harness::{HandWritten, Harness};
use inventory::Inventory;
use judge::Judge;
use naming::Namer;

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
    /// The titles of the harnesses that it links, whether or not a benchmark was found.
    pub harnesses: Vec<&'static str>,
}

pub(crate) fn audit(path: &Path, options: Options) -> Result<FileAudit> {
    let input = Input::open(path)?;
    let mut found = FileAudit::default();
    let images = input.images()?;
    parallel::pooled(|| images.iter().for_each(|image| audit_image(image, options, &mut found)));
    found.results.order_by(|a, b| a.order().cmp(&b.order()));
    Ok(found)
}

fn audit_image(image: &Image<'_>, options: Options, found: &mut FileAudit) {
    let program = &Program::new(image);
    let mut inventory = Inventory::of(program);
    let mut harnesses = inventory.harnesses();
    harnesses.iter().for_each(|harness| harness.find_unnamed_markers(&mut inventory));
    found.harnesses.extend(harnesses.iter().map(|harness| harness.profile().title));
    if harnesses.is_empty() {
        harnesses.push(&HandWritten);
    }
    let inventory = &inventory;
    let of_harness = |&harness: &&'static dyn Harness| {
        inventory.candidates(harness).into_iter().map(move |function| (harness, function))
    };
    let jobs: Vec<(&dyn Harness, Function)> = harnesses.iter().flat_map(of_harness).collect();
    let judges: Vec<Judge<'_>> = jobs
        .iter()
        .map(|&(harness, ref function)| Judge { inventory, program, harness, function })
        .collect();
    let progress = Progress::start("judging", judges.len());
    let judged = parallel::map(&judges, |judge| progress.step(judge.run()));
    drop(progress);
    let judged: Vec<_> = judges.iter().zip(judged).filter(|(_, loops)| !loops.is_empty()).collect();

    let debug_info = if judged.is_empty() { None } else { image.debug_info() };
    let progress = Progress::start("naming", judged.len());
    // A source map is costly to make and cannot be shared, so each thread takes one share.
    let shares = Vec::from_iter(judged.chunks(judged.len().div_ceil(parallel::threads()).max(1)));
    let named = parallel::map(&shares, |share| {
        let sources = debug_info.as_ref().and_then(|info| info.source_map());
        let name = |(judge, loops): &(&Judge<'_>, Vec<Judged>)| {
            progress.step(results(judge, loops, sources.as_ref(), options))
        };
        share.iter().flat_map(name).collect::<Vec<_>>()
    });
    found.results.extend(named.into_iter().flatten());
}

/// One result for each timed loop of a function, and for each benchmark that shares it.
fn results(
    judge: &Judge<'_>,
    all: &[Judged],
    sources: Option<&SourceMap<'_>>,
    options: Options,
) -> Vec<Audited> {
    let Judge { inventory, program, harness, function } = *judge;
    let unnamed = format!("{:#x}", program.image.display_address(function.range.start));
    let symbol = function.names.first().unwrap_or(&unnamed);
    let namer = Namer { inventory, program, sources };
    let mut results = Vec::new();
    let is_numbered = all.len() > 1;
    for (index, judged) in all.iter().enumerate() {
        let mut names = namer.names(harness, function, &judged.check.path);
        if is_numbered {
            names.iter_mut().for_each(|name| name.text += &format!("#{}", index + 1));
        }
        let callees = if options.pins_calls { &judged.callees[..] } else { &[] };
        let pins = contracts::provable(program, function, callees);
        let proof = Proof { checks: vec![judged.check.clone()], assumptions: Vec::new() };
        let outcome = Outcome::new(program, function, symbol, proof, options.evidence);
        results.extend(names.into_iter().map(|name| Audited {
            outcome: outcome.clone(),
            harness: harness.profile().id,
            is_generic: harness.profile().is_generic,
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
