//! Finds the functions that a plan's contracts match, and does some work on each.

use std::ops::Range;
use std::sync::OnceLock;

use super::exceptions::{self, Exceptions};
use super::matches::{Candidate, candidates};
use super::plan::{Plan, Task};
use super::{Subject, unseen};
use crate::analysis::references::References;
use crate::analysis::{CallGraph, Program};
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::order::distinct;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::base::text;
use crate::checks::contract::Contract;
use crate::checks::prove::Prover;
use crate::checks::report::Skipped;
use crate::image::{self, Function, Image, Match, NamePattern};
use crate::run::builtin::Unit;
use crate::run::needs::check_exceptions;
use crate::view::listing::Surroundings;

/// The name in the result of a contract on a whole file.
const ALL_ENTRIES: &str = "all entries";

pub(crate) struct Visited<T> {
    /// By contract, then by file, then by address. Never empty unless something was skipped.
    pub results: Vec<T>,
    pub skipped: Vec<Skipped>,
    /// What the user should know of, though nothing was missed.
    pub notices: Vec<String>,
}

impl Plan {
    /// Runs `work` on every matched function. No thread outlives the call.
    pub fn visit<T: Send>(&self, work: impl Fn(&Subject<'_>) -> T + Sync) -> Result<Visited<T>> {
        let on_function = |it: &Subject<'_>| (!it.contract.function.is_empty()).then(|| work(it));
        let Visited { results, skipped, notices } = self.visit_then(on_function, |_, _| {})?;
        Ok(Visited { results: results.into_iter().flatten().collect(), skipped, notices })
    }

    /// As [`Plan::visit`], and then runs `finish` on the results, with the images still open.
    pub(super) fn visit_then<T: Send>(
        &self,
        work: impl Fn(&Subject<'_>) -> T + Sync,
        finish: impl FnOnce(&[Image<'_>], &mut [T]),
    ) -> Result<Visited<T>> {
        let loaded = Loaded::of(self)?;
        let mut search = Search {
            plan: self,
            loaded: &loaded,
            jobs: Vec::new(),
            skipped: self.skipped.iter().cloned().chain(loaded.unreadable_members()).collect(),
            notices: Vec::new(),
            exceptions: Exceptions::default(),
        };
        for task in &self.tasks {
            search.task(task)?;
        }
        search.exceptions.check()?;
        let Search { jobs, skipped, notices, .. } = search;
        if jobs.is_empty() && self.skipped.is_empty() {
            return Err(loaded.nothing_applies());
        }
        let mut results = run(&loaded, &jobs, work);
        finish(&loaded.images, &mut results);
        Ok(Visited { results, skipped, notices })
    }
}

/// The images of all of a plan's sources.
struct Loaded<'a> {
    images: Vec<Image<'a>>,
    /// Each source's indices in `images`.
    ranges: Vec<Range<usize>>,
    /// For each image.
    references: Vec<OnceLock<References>>,
}

impl<'a> Loaded<'a> {
    fn of(plan: &'a Plan) -> Result<Loaded<'a>> {
        let mut loaded = Loaded { images: Vec::new(), ranges: Vec::new(), references: Vec::new() };
        for source in &plan.sources {
            let start = loaded.images.len();
            loaded.images.extend(source.input.images()?);
            loaded.ranges.push(start..loaded.images.len());
        }
        loaded.references.resize_with(loaded.images.len(), OnceLock::new);
        Ok(loaded)
    }

    fn unreadable_members(&self) -> impl Iterator<Item = Skipped> {
        let files = self.ranges.iter().filter_map(|range| self.images[range.clone()].first());
        files.flat_map(Image::skipped_members).map(|reason| Skipped {
            arch: None,
            lang: None,
            reason: reason.clone(),
            remedy: "check the linked program instead".to_owned(),
        })
    }

    fn nothing_applies(&self) -> Error {
        let arches = distinct(self.images.iter().map(|image| image.arch().name()));
        let cause = match arches.join(" and ") {
            arches if arches.is_empty() => "every contract is for another architecture".to_owned(),
            arches => format!("no contract applies to the {arches} code in these files"),
        };
        Error::new(format!("nothing was checked: {cause}"))
            .help("look at `--arch`, and at each contract's `arch`")
    }
}

struct Job<'a> {
    source: usize,
    /// All the sources of its contract.
    files: &'a [usize],
    image: usize,
    candidate: Candidate,
    contract: &'a Contract,
    unit: Option<&'static Unit>,
}

struct Search<'a> {
    plan: &'a Plan,
    loaded: &'a Loaded<'a>,
    jobs: Vec<Job<'a>>,
    skipped: Vec<Skipped>,
    notices: Vec<String>,
    exceptions: Exceptions<'a>,
}

impl<'a> Search<'a> {
    fn task(&mut self, task: &'a Task) -> Result<()> {
        let Search { plan, loaded, .. } = *self;
        let contract = &task.contract;
        let only = contract.arch.or(plan.arch);
        let applies = |image: &Image<'_>| only.is_none_or(|only| only == image.arch());
        if contract.function.is_empty() {
            return self.whole_files(task, only);
        }
        let pattern = NamePattern::new(&contract.function);
        let first = self.jobs.len();
        let mut searched = Vec::new();
        let (mut unmatched, mut names) = (Vec::new(), Vec::new());
        for &source in &task.sources {
            let range = loaded.ranges[source].clone();
            let images = &loaded.images[range.clone()];
            let Some(sample) = images.iter().find(|image| applies(image)) else { continue };
            searched.extend(images.iter().filter(|image| applies(image)).map(Image::arch));
            let mut matches = candidates(images, &pattern, &contract.rules);
            matches.retain(|it| applies(&images[it.at]));
            self.note_unseen(range.clone(), &pattern, &matches);
            names.extend(
                matches.iter().map(|it| it.path.as_ref().unwrap_or(&it.found.name).clone()),
            );
            names.extend(
                matches.iter().flat_map(|it| it.found.function.names.iter().skip(1).cloned()),
            );
            if matches.is_empty() {
                unmatched.push(sample.path().map_or_else(|| sample.label().into(), text::path));
            }
            matches.retain_mut(|it| self.exceptions.keeps(contract, &pattern, it));
            let unit = plan.sources[source].unit;
            let job = |candidate: Candidate| Job {
                source,
                files: &task.linked,
                image: range.start + candidate.at,
                candidate,
                contract,
                unit,
            };
            self.jobs.extend(matches.into_iter().map(job));
        }
        match only {
            Some(only) if searched.is_empty() => self.not_applicable(contract, only),
            _ if names.is_empty() => return Err(self.missing(task, only, &pattern)),
            _ if self.jobs.len() == first => return Err(exceptions::nothing_left(contract)),
            _ => self.partly_missing(contract, first, distinct(searched), &unmatched),
        }
        if !names.is_empty() {
            self.notices.extend(unseen::idle_choices(&pattern, &names));
        }
        Ok(())
    }

    /// `members` are the indices of one file's images.
    fn note_unseen(&mut self, members: Range<usize>, pattern: &NamePattern, matches: &[Candidate]) {
        let (images, references) =
            (&self.loaded.images[members.clone()], &self.loaded.references[members]);
        let named = matches.iter().filter(|it| it.covers_copies);
        let unused =
            named.filter_map(|it| unseen::unused(&images[it.at], &references[it.at], &it.found));
        let mut firsts = matches.chunk_by(|a, b| a.at == b.at).map(|own| &own[0]);
        let missing =
            firsts.find_map(|it| unseen::missing_names(&images[it.at], pattern, &it.found));
        for notice in unused.chain(missing) {
            if !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
        }
    }

    /// A job for each image, with a function that has no code standing for all its entries.
    fn whole_files(&mut self, task: &'a Task, only: Option<Arch>) -> Result<()> {
        let (images, contract, first) = (&self.loaded.images, &task.contract, self.jobs.len());
        for &source in &task.sources {
            let applies = |&image: &usize| only.is_none_or(|only| only == images[image].arch());
            self.jobs.extend(self.loaded.ranges[source].clone().filter(applies).map(|image| {
                let function = Function { range: 0..0, names: Vec::new() };
                let found = Match { function, name: ALL_ENTRIES.to_owned() };
                Job {
                    source,
                    files: &task.sources,
                    image,
                    candidate: Candidate::new((0, found)),
                    contract,
                    unit: None,
                }
            }));
        }
        if let Some(only) = only.filter(|_| self.jobs.len() == first) {
            self.not_applicable(contract, only);
            return Ok(());
        }
        let own = self.jobs[first..].iter().map(|job| &images[job.image]);
        check_exceptions(own, &contract.except).map_err(|it| it.at(contract.origin.key("except")))
    }

    fn not_applicable(&mut self, contract: &Contract, arch: Arch) {
        if self.plan.arch.is_none() {
            let subject =
                if contract.function.is_empty() { &contract.file } else { &contract.function };
            let function = text::escape(subject);
            self.notices.push(format!("the contract on `{function}` is for {arch} code only"));
        }
    }

    /// A function that one compiler kept and another inlined must not pass unremarked.
    fn partly_missing(
        &mut self,
        contract: &Contract,
        first_job: usize,
        mut arches: Vec<Arch>,
        unmatched: &[String],
    ) {
        let function = text::escape(&contract.function);
        for job in &self.jobs[first_job..] {
            arches.retain(|&arch| arch != self.loaded.images[job.image].arch());
        }
        if let ([label, rest @ ..], true) = (unmatched, arches.is_empty()) {
            let others = match rest.len() {
                0 => String::new(),
                count => format!(" or {}", text::count(count, "other file")),
            };
            self.notices.push(format!("nothing matches `{function}` in {label}{others}"));
        }
        self.skipped.extend(arches.into_iter().map(|arch| Skipped {
            arch: Some(arch),
            lang: None,
            reason: format!("nothing matches `{function}` in the {arch} code"),
            remedy: "keep it from being inlined, or limit the contract with `arch`".to_owned(),
        }));
    }

    fn missing(&self, task: &Task, only: Option<Arch>, pattern: &NamePattern) -> Error {
        // They were read once already, so this cannot fail; the explanation wants them side by side.
        let inputs = task.sources.iter().map(|&source| &self.plan.sources[source].input);
        let images: Vec<Image<'_>> = inputs
            .flat_map(|input| input.images().unwrap_or_default())
            .filter(|image| only.is_none_or(|only| only == image.arch()))
            .collect();
        Error::new(image::explain_missing(&images, pattern))
            .at(task.contract.origin.key("function"))
    }
}

fn run<T: Send>(
    loaded: &Loaded<'_>,
    jobs: &[Job<'_>],
    work: impl Fn(&Subject<'_>) -> T + Sync,
) -> Vec<T> {
    let programs: Vec<Program<'_>> = loaded.images.iter().map(Program::new).collect();
    let around =
        Vec::from_iter(loaded.ranges.iter().map(|it| Surroundings::new(&programs[it.clone()])));
    // Calls go between the files of one contract, and no further.
    let files = distinct(jobs.iter().map(|job| job.files));
    let members =
        |files: &&[usize]| files.iter().flat_map(|&it| loaded.ranges[it].clone()).collect();
    let graphs = Vec::from_iter(files.iter().map(|it| CallGraph::among(&programs, members(it))));
    // The functions of one contract in one file are searched for its bans together.
    let batches: Vec<&[Job<'_>]> = jobs
        .chunk_by(|a, b| a.source == b.source && std::ptr::eq(a.contract, b.contract))
        .collect();
    let prepare = |batch: &&[Job<'_>]| {
        let whole = batch.iter().filter(|job| job.candidate.copy.is_none());
        let functions = Vec::from_iter(whole.map(|job| (job.image, &job.candidate.found.function)));
        Prover::new(
            &graphs[files.partition_point(|&it| it < batch[0].files)],
            &batch[0].contract.rules,
            &functions,
        )
    };
    let all = || {
        let progress = Progress::start("proving", jobs.len());
        let provers = parallel::map(&batches, prepare);
        let of_batch = batches
            .iter()
            .zip(&provers)
            .flat_map(|(batch, prover)| batch.iter().map(move |job| (job, prover)));
        parallel::map(&Vec::from_iter(of_batch), |&(job, prover)| {
            let (program, Match { function, name }) = (&programs[job.image], &job.candidate.found);
            let (contract, unit, member) = (job.contract, job.unit, job.image);
            progress.step(work(&Subject {
                program,
                function,
                name,
                contract,
                unit,
                around: &around[job.source],
                prover,
                member,
                candidate: &job.candidate,
            }))
        })
    };
    if jobs.len() < parallel::MANY { all() } else { parallel::pooled(all) }
}
