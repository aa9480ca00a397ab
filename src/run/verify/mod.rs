//! From contracts to a report: finds the files and functions that each contract names, has them
//! proved, and presents the verdicts. The built-in loops and users' files take the same road.

mod exceptions;
mod future;
mod matches;
mod plan;
mod sources;
mod subject;
mod unseen;
mod visit;

pub(crate) use matches::async_bodies;
pub(crate) use plan::{Built, Plan};
pub(crate) use sources::ContractsFile;
pub(crate) use subject::Subject;

use crate::base::error::Result;
use crate::checks::report::{Evidence, Outcome, Report};
use crate::image::{DebugInfo, Image};
use crate::view::listing::Sources;

/// Proves every contract of `plan` on every function that it matches.
pub(crate) fn verify(plan: &Plan, evidence: Evidence) -> Result<Report> {
    let prove =
        |subject: &Subject<'_>| (subject.member, subject.outcome(subject.prove(), evidence));
    let visited = plan.visit_then(prove, add_sources)?;
    let results = visited.results.into_iter().map(|(_, outcome)| outcome).collect();
    Ok(Report { results, skipped: visited.skipped, notices: visited.notices })
}

/// Each outcome comes with its image's index. Debug information is read once for a run of them.
fn add_sources(images: &[Image<'_>], outcomes: &mut [(usize, Outcome)]) {
    let mut sources = Sources::default();
    for run in outcomes.chunk_by_mut(|a, b| a.0 == b.0) {
        let is_wanted = run.iter().any(|(_, outcome)| outcome.wants_source());
        let info = is_wanted.then(|| images[run[0].0].debug_info()).flatten();
        if let Some(map) = info.as_ref().and_then(DebugInfo::source_map) {
            run.iter_mut().for_each(|(_, outcome)| outcome.add_source(&map, &mut sources));
        }
    }
}
