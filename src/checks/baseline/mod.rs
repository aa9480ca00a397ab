//! Whether a program can meet an illegal instruction on an older processor.
//!
//! For each feature that the file uses, its code is run on values as on a processor that lacks that
//! feature, and may or may not have any other. What can still run there must not need it. So no
//! pattern of dispatch is looked for: a test guards what it rules out.
//!
//! | Part | Job |
//! | --- | --- |
//! | `routine`, `nameless`, `survey`, `runtimes` | What each function and each table leads to, whatever the processor |
//! | `bits`, `value`, `state` | What registers and memory can hold |
//! | `interpreter`, `activation`, `effects`, `memory`, `addresses`, `calls`, `contexts`, `oracles`, `conclusion`, `course` | What one call can do |
//! | `signals` | What a `setjmp` means, as where a fault is caught to test the processor |
//! | `guards` | Which of its blocks lie behind a test that rules nothing out |
//! | `gates` | What lies behind a call, or a constructor, that comes back only if its test passes |
//! | `leads`, `learning`, `world`, `trial` | Where the processor's answers go, and what can run without a feature |
//! | `pointers`, `tracer`, `owners` | Which objects have a flag in a field |
//! | `aliases`, `variables`, `captures`, `overwrites`, `foreign` | What may write a flag without naming it |
//! | `unwritten`, `births` | Whether a flag is read before it is written |
//! | `sightings`, `slices`, `forgeries`, `tags` | Which cases of a `switch` a tag rules out, once values lose it |
//! | `walks` | What a function does with each record of a constant table |
//! | `steering` | What a test may have decided by a way that values do not follow |
//! | `retrials` | When tags, walks and steering are tried |
//! | `offers` | Which addresses a caller is told not to use |
//! | `routes`, `explain` | The ways to what cannot run, as findings |

mod activation;
mod addresses;
mod aliases;
mod births;
mod bits;
mod calls;
mod captures;
mod conclusion;
mod contexts;
mod course;
mod effects;
mod explain;
mod foreign;
mod forgeries;
mod gates;
mod guards;
mod interpreter;
mod leads;
mod learning;
mod memory;
mod nameless;
mod offers;
mod oracles;
mod overwrites;
mod owners;
mod pointers;
mod retrials;
mod routes;
mod routine;
mod runtimes;
mod sightings;
mod signals;
mod slices;
mod state;
mod steering;
mod survey;
mod tags;
mod tracer;
mod trial;
mod unwritten;
mod value;
mod variables;
mod walks;
mod world;

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use crate::base::order::distinct;

use crate::base::verdict::{Check, Proof};
use crate::flow::Code;
use crate::image::{Copies, FileKind, Image, NamePattern, find_in};
use crate::machine::{Feature, Level};
use explain::{Explainer, unproven};
use guards::Exposure;
use interpreter::Interpreter;
use routes::{Fault, WaysToFaults, faults_from};
use survey::{NodeId, Survey};
use trial::Trial;

/// One image, tried without each feature that it uses.
pub(crate) struct Baseline<'a> {
    code: &'a Code<'a>,
    survey: Survey,
    /// The first lacks nothing, and its faults are the instructions that cannot be decoded.
    trials: Vec<Trial>,
    assumptions: Vec<&'static str>,
    ways: OnceLock<Vec<WaysToFaults>>,
}

/// What an image asks of a processor.
#[derive(Default)]
pub(crate) struct Needs {
    /// The features that it uses with no test that is known to imply them.
    pub required: Vec<Feature>,
    /// Those of them that are behind some other test, or only in a table.
    pub doubtful: Vec<Feature>,
    pub dispatched: Vec<Feature>,
    /// How many functions have an instruction that cannot be decoded.
    pub undecoded: usize,
}

impl<'a> Baseline<'a> {
    /// Only the features beyond `level` are tried. `starts` may be entered besides its entries.
    pub fn of(code: &'a Code<'a>, level: Option<&Level>, starts: &[u64]) -> Baseline<'a> {
        let survey = Survey::of(code, starts);
        let starts = starts.iter().filter_map(|&start| survey.node_at(code, start, true));
        let roots = Vec::from_iter(survey.entries.iter().map(|entry| entry.1).chain(starts));
        let is_beyond = |feature: &&Feature| level.is_none_or(|level| !level.has(feature));
        let mut interpreter = Interpreter::new(code, &survey);
        let sites = survey.nodes.iter().flat_map(|node| &node.sites);
        if !sites.filter_map(|site| site.feature.as_ref()).any(|it| is_beyond(&it)) {
            interpreter.leads.interpreted.clear();
        }
        let first = interpreter.explore(&roots);
        let sites = first.live().flat_map(|(vertex, _)| first.sites(&survey, vertex));
        let used =
            FxHashSet::from_iter(sites.filter_map(|it| it.0.feature.as_ref()).filter(is_beyond));
        let used = distinct(used.into_iter().cloned());

        let mut trials = vec![first];
        trials.extend(interpreter.try_all(&trials[0], &used, &roots));
        let has_setting =
            trials.iter().any(|it| it.has_setting) || !interpreter.leads.overriders.is_empty();
        let made = [
            (has_setting, explain::SETTING),
            (interpreter.owners.trusts_callers, explain::CALLERS),
            (interpreter.owners.trusts_sizes, explain::ELEMENTS),
            (trials.iter().any(|it| it.trusts_tags), explain::TAGS),
            (trials.iter().any(|it| it.trusts_walks), explain::WALKS),
            (interpreter.trusts_offers, explain::OFFERS),
            (trials.iter().any(Trial::trusts_constructors), explain::CONSTRUCTORS),
            (survey.has_hidden_work(), explain::HIDDEN),
        ];
        let assumptions = made.into_iter().filter(|it| it.0).map(|it| it.1).collect();
        drop(interpreter);
        Baseline { code, survey, trials, assumptions, ways: OnceLock::new() }
    }

    /// The gate on all of its entries. The functions that `except` names are not looked into.
    pub fn prove_file(&self, level: &Level, except: &[String]) -> Proof {
        let image = self.code.image;
        if self.survey.entries.is_empty()
            && image.kind() != FileKind::Object
            && !self.survey.nodes.is_empty()
        {
            let check =
                unproven("no entry of the file is known").help("name the functions to start from");
            return Proof { checks: vec![check], assumptions: Vec::new() };
        }
        let (faults, used) = self.faults(except);
        self.explainer(level).proof(faults, &used)
    }

    /// The other members of its archive that may hold code, and cannot be read.
    pub fn unread_members(&self) -> impl Iterator<Item = Check> {
        self.code
            .image
            .skipped_members()
            .iter()
            .map(|it| unproven(it).help("check the linked program instead"))
    }

    /// The gate on what a call of the function at `start` can run.
    pub fn prove_function(&self, level: &Level, start: u64) -> Proof {
        let Baseline { survey, trials, .. } = self;
        let Some(node) = survey.node_at(self.code, start, true) else {
            return Proof {
                checks: vec![unproven("its code cannot be read")],
                assumptions: Vec::new(),
            };
        };
        let ways = self
            .ways
            .get_or_init(|| trials.iter().map(|it| WaysToFaults::of(survey, it)).collect());
        let faults = trials
            .iter()
            .zip(ways)
            .filter_map(|(trial, ways)| ways.fault_from(survey, trial, node));
        let mut proof = self.explainer(level).proof(faults.collect(), &[]);
        if survey.leads_to_site[node] && !proof.assumptions.is_empty() {
            proof.assumptions.push(explain::FLAGS);
        }
        proof
    }

    pub fn needs(&self, except: &[String]) -> Needs {
        let (faults, used) = self.faults(except);
        let mut needs = Needs {
            undecoded: faults.iter().filter(|it| it.feature.is_none()).count(),
            ..Needs::default()
        };
        for feature in used {
            let own = faults.iter().filter(|it| it.feature.as_deref() == Some(feature));
            let (worst, feature) =
                (own.map(|it| it.exposure).max(), Feature::from(feature.to_owned()));
            needs.doubtful.extend((worst == Some(Exposure::Doubtful)).then(|| feature.clone()));
            let list = if worst > Some(Exposure::Assumed) {
                &mut needs.required
            } else {
                &mut needs.dispatched
            };
            list.push(feature);
        }
        needs
    }

    /// With the features that the entries can use on a processor that has them.
    fn faults(&self, except: &[String]) -> (Vec<Fault>, Vec<&str>) {
        let Baseline { survey, trials, .. } = self;
        let ranges = except.iter().flat_map(|name| matching(self.code.image, name));
        let vouched: FxHashSet<NodeId> =
            ranges.filter_map(|it| survey.node_at(self.code, it, true)).collect();
        let roots = Vec::from_iter(survey.entries.iter().map(|entry| entry.1));
        let faults = trials.iter().flat_map(|trial| faults_from(survey, trial, &roots, &vouched));
        let reached = routes::reached_from(survey, &trials[0], &roots, &vouched);
        let sites = reached.flat_map(|vertex| trials[0].sites(survey, vertex));
        let seen = FxHashSet::from_iter(sites.filter_map(|it| it.0.feature.as_deref()));
        let used = trials
            .iter()
            .filter(|it| !it.is_strict)
            .filter_map(|trial| trial.lacks.as_deref())
            .filter(|it| seen.contains(it));
        (faults.collect(), used.collect())
    }

    fn explainer<'s>(&'s self, level: &'s Level) -> Explainer<'s> {
        let is_exhausted = self.trials.iter().any(|trial| trial.is_exhausted);
        let Baseline { code, survey, assumptions, .. } = self;
        Explainer { image: code.image, survey, level, is_exhausted, assumptions }
    }
}

/// Where the functions start that a name or a glob matches.
pub(crate) fn matching(image: &Image<'_>, name: &str) -> Vec<u64> {
    let found = find_in(std::slice::from_ref(image), &NamePattern::new(name), Copies::All);
    found.into_iter().map(|(_, found)| found.function.range.start).collect()
}
