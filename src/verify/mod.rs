//! From contracts to a report: finds the files and functions that each contract names, has them
//! proved, and presents the verdicts. The built-in loops and users' files take the same road.

mod github;
mod outcome;
mod plan;
mod report;
mod sources;
mod visit;

pub(crate) use github::disarm;
pub(crate) use outcome::{Evidence, Outcome, Place};
pub(crate) use plan::Plan;
pub use report::Report;
pub(crate) use report::Skipped;
pub(crate) use sources::ContractsFile;
pub(crate) use visit::Subject;

use crate::error::Result;

/// Proves every contract of `plan` on every function that it matches.
pub(crate) fn verify(plan: &Plan, evidence: Evidence) -> Result<Report> {
    let visited = plan.visit(|subject| {
        let proof = subject.prove();
        Outcome::of_subject(subject, proof, evidence)
    })?;
    Ok(Report { results: visited.results, skipped: visited.skipped, notices: visited.notices })
}
