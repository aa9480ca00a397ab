//! From contracts to a report: finds the files and functions that each contract names, has them
//! proved, and presents the verdicts. The built-in loops and users' files take the same road.

mod plan;
mod sources;
mod visit;

pub(crate) use plan::Plan;
pub(crate) use sources::ContractsFile;
pub(crate) use visit::Subject;

use crate::base::error::Result;
use crate::checks::report::{Evidence, Report};

/// Proves every contract of `plan` on every function that it matches.
pub(crate) fn verify(plan: &Plan, evidence: Evidence) -> Result<Report> {
    let visited = plan.visit(|subject| {
        let proof = subject.prove();
        subject.outcome(proof, evidence)
    })?;
    Ok(Report { results: visited.results, skipped: visited.skipped, notices: visited.notices })
}
