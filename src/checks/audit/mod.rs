//! Finds the timed loops of a benchmark executable, and tells the hollow ones from the real.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Pick the few functions that use a timer | `markers`, `inventory`, `vicinity`, `fields` |
//! | Know how each harness registers, starts, stops and counts | `harness` |
//! | Find what each function times, and in which loop | `timeline`, `judge`, `kernels`, `pointers`, `rivals`, `set_up` |
//! | Account for every instruction of a trip | `instruction`, `callee`, `barriers`, `account`, `rules`, `residue`, `surround`, `trip` |
//! | Say what became of the work | `explain`, `hollow`, `accumulator`, `scaffolding`, `lines` |
//! | Give each benchmark one result, under the user's name for it | `roll`, `naming`, `report` |
//! | Pin what real loops call | `contracts` |

mod account;
mod accumulator;
mod barriers;
mod callee;
mod contracts;
mod explain;
mod fields;
mod harness;
mod hollow;
mod instruction;
mod inventory;
mod judge;
mod kernels;
mod lines;
mod markers;
mod naming;
mod pointers;
mod report;
mod residue;
mod rivals;
mod roll;
mod rules;
mod scaffolding;
mod set_up;
mod surround;
mod timeline;
mod trip;
mod vicinity;

use std::cmp::Reverse;
use std::path::Path;

pub(crate) use report::{Audit, Audited};

use crate::analysis::Program;
use crate::base::error::Result;
use crate::base::order::Order;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::base::verdict::{Proof, Verdict};
use crate::checks::report::{Evidence, Outcome};
use crate::image::{Copies, FileKind, Function, Image, Input, NamePattern, find_in};
use harness::{HandWritten, Harness, Timed};
use inventory::{Inventory, linked_harnesses};
use judge::Judge;
use naming::Namer;
use roll::{Attendance, Roll, Timer};

#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub evidence: Evidence,
    /// Whether to prove which calls a contract could require of each real loop.
    pub pins_calls: bool,
    /// If there are any, the functions that they match are judged, and no harness is looked for.
    pub functions: &'a [NamePattern],
}

/// What one file holds.
#[derive(Debug, Default)]
pub(crate) struct FileAudit {
    pub results: Vec<Audited>,
    /// The titles of the harnesses that it links, whether or not a benchmark was found.
    pub harnesses: Vec<&'static str>,
    /// Whether its results are of timing in tests, which a run of its benchmarks leaves out.
    pub times_only_tests: bool,
    /// The indices of the patterns in `functions` that matched.
    pub matched: Vec<usize>,
}

pub(crate) fn audit(path: &Path, options: Options<'_>) -> Result<FileAudit> {
    let input = Input::open(path)?;
    let mut found = FileAudit::default();
    let images = input.images()?;
    let mut named = vec![Vec::new(); images.len()];
    for (index, pattern) in options.functions.iter().enumerate() {
        for (image, matched) in find_in(&images, pattern, Copies::All) {
            named[image].push(matched.function);
            found.matched.push(index);
        }
    }
    let is_done = match (&images[..], options.functions) {
        ([image], []) => parallel::alone(|| audit_registered(image, options, &mut found)),
        _ => false,
    };
    if !is_done {
        parallel::pooled(|| {
            for (image, named) in images.iter().zip(named) {
                if options.functions.is_empty() || !named.is_empty() {
                    audit_whole(image, named, options, &mut found);
                }
            }
        });
    }
    found.results.order_by(|a, b| a.order().cmp(&b.order()));
    Ok(found)
}

/// Reads only what lies between the registered benchmarks and their clocks. That is too little to
/// share among threads. It gives up, and adds nothing, unless every one is seen to be timed.
fn audit_registered(image: &Image<'_>, options: Options<'_>, found: &mut FileAudit) -> bool {
    let is_relative = image.kind() != FileKind::Object && !image.is_position_dependent();
    let [harness] = linked_harnesses(image)[..] else { return false };
    if !is_relative || !harness.profile().lists_all_benchmarks {
        return false;
    }
    let program = &Program::new(image);
    let inventory = Inventory::of(program);
    let in_data = harness.registrations(&Namer { inventory: &inventory, program, sources: None });
    let entries = Vec::from_iter(in_data.into_iter().flat_map(|it| it.entries));
    if entries.is_empty() && harness.profile().runs_tests {
        return false;
    }
    let functions = vicinity::around_markers(&inventory, &entries);
    let inventory = &inventory.read(&functions);
    let (timers, attendance) = judge_registered(inventory, harness);
    let is_done = attendance == Attendance::Full && !timers.is_empty();
    if is_done {
        found.harnesses.push(harness.profile().title);
        found.results.extend(name_all(inventory, &timers, options));
    }
    is_done
}

fn audit_whole(
    image: &Image<'_>,
    named: Vec<Function>,
    options: Options<'_>,
    found: &mut FileAudit,
) {
    let program = &Program::new(image);
    let mut inventory = Inventory::of(program).read(&image.function_ranges());
    let is_named = !named.is_empty();
    let harnesses = if is_named { Vec::new() } else { linked_harnesses(image) };
    harnesses.iter().for_each(|harness| harness.find_unnamed_markers(&mut inventory));
    found.harnesses.extend(harnesses.iter().map(|harness| harness.profile().title));
    let inventory = &inventory;
    let mut timers = judge_all(inventory, &Timed::Named, named);
    for &harness in &harnesses {
        timers.extend(judge_registered(inventory, harness).0);
    }
    if !is_named && timers.is_empty() && harnesses.iter().all(|it| it.profile().runs_tests) {
        timers = judge_hand_written(inventory);
        found.times_only_tests = !harnesses.is_empty();
    }
    found.results.extend(name_all(inventory, &timers, options));
}

fn judge_registered(
    inventory: &Inventory<'_>,
    harness: &'static dyn Harness,
) -> (Vec<Timer>, Attendance) {
    let namer = Namer { inventory, program: inventory.program, sources: None };
    let roll = Roll::read(&namer, harness);
    let mut timers = judge_all(inventory, harness, roll.candidates());
    let attendance = roll.call(&mut timers);
    (timers, attendance)
}

fn name_all(inventory: &Inventory<'_>, timers: &[Timer], options: Options<'_>) -> Vec<Audited> {
    let (image, program) = (inventory.image, inventory.program);
    let debug_info = if timers.is_empty() { None } else { image.debug_info() };
    let progress = Progress::start("naming", timers.len());
    // A source map is costly to make and cannot be shared, so each thread takes one share.
    let shares = Vec::from_iter(timers.chunks(timers.len().div_ceil(parallel::threads()).max(1)));
    let named = parallel::map(&shares, |share| {
        let sources = debug_info.as_ref().and_then(|info| info.source_map());
        let namer = Namer { inventory, program, sources: sources.as_ref() };
        Vec::from_iter(
            share.iter().flat_map(|timer| progress.step(results(&namer, timer, options))),
        )
    });
    // A benchmark that can enter several timed loops is shown by the worst of them.
    let mut results = Vec::from_iter(named.into_iter().flatten());
    results.order_by_key(|it| (it.site, it.benchmark.clone(), Reverse(it.outcome.verdict)));
    results.dedup_by(|other, worst| {
        let is_same = (other.site, &other.benchmark) == (worst.site, &worst.benchmark);
        if is_same && other.outcome.verdict == Verdict::Pass {
            worst.allow_for_real_loop();
        }
        is_same
    });
    results
}

/// Those of `functions` that time something.
fn judge_all(
    inventory: &Inventory<'_>,
    harness: &'static dyn Harness,
    mut functions: Vec<Function>,
) -> Vec<Timer> {
    functions.order_by_key(|function| function.range.start);
    functions.dedup();
    let progress = Progress::start("judging", functions.len());
    let judged = parallel::map(&functions, |function| {
        progress.step(Judge { inventory, program: inventory.program, harness, function }.run())
    });
    let timers = functions.into_iter().zip(judged).filter(|(_, judged)| !judged.is_empty());
    timers
        .map(|(function, judged)| Timer { harness, function, judged, registered: Vec::new() })
        .collect()
}

/// A measurement that calls through a pointer gives way to the functions that it can call.
fn judge_hand_written(inventory: &Inventory<'_>) -> Vec<Timer> {
    let mut timers = judge_all(inventory, &HandWritten, inventory.candidates(&HandWritten));
    let mut kernels = Vec::new();
    for timer in &mut timers {
        let driving = timer.judged.extract_if(.., |judged| !judged.kernels.is_empty());
        kernels.extend(driving.flat_map(|judged| judged.kernels));
    }
    timers.retain(|timer| !timer.judged.is_empty());
    for (harness, is_repeated) in [(&Timed::Repeatedly, true), (&Timed::Once, false)] {
        let such =
            kernels.iter().filter(|it| it.is_repeated == is_repeated).map(|it| it.function.clone());
        let new = such.filter(|function| timers.iter().all(|timer| timer.function != *function));
        timers.extend(judge_all(inventory, harness, new.collect()));
    }
    timers
}

/// One result for each timed loop of a function, and for each benchmark that shares it.
fn results(namer: &Namer<'_, '_>, timer: &Timer, options: Options<'_>) -> Vec<Audited> {
    let (program, Timer { harness, function, judged: all, registered }) = (namer.program, timer);
    let unnamed = format!("{:#x}", program.image.display_address(function.range.start));
    let symbol = function.names.first().unwrap_or(&unnamed);
    let mut results = Vec::new();
    let is_numbered = all.len() > 1;
    for (index, judged) in all.iter().enumerate() {
        let judged = judged.clone().settled(namer.sources);
        let mut names = namer.names(*harness, function, &judged.check.path, registered);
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
            site: name.site,
            source: name.location.map(Into::into),
            allowed: false,
            warnings: Vec::from_iter(judged.warning),
            path: program.image.path().map_or(String::new(), |path| path.display().to_string()),
            pins: pins.clone(),
        }));
    }
    results
}
