//! `always_calls`: no path gets from the entry to a return without the call.

use super::case::Case;
use super::hidden;
use super::work::Work;
use crate::analysis::cfg::{Graph, Step};
use crate::analysis::values::Facts;
use crate::base::verdict::{Check, Verdict};
use crate::flow::NodeId;

const KEY: &str = "always_calls";

pub(super) fn check(case: &Case<'_>, work: &Work) -> Check {
    let sites = work.sites(case);
    let found: Vec<NodeId> = case.graph.ids().filter(|&node| sites[node]).collect();
    let Some(path) = path_without(case, &sites) else {
        if found.is_empty() {
            let absent = Check::new(KEY, Verdict::Fail, format!("nothing in it {}", work.does()));
            let all: Vec<NodeId> = case.graph.ids().collect();
            return case.unless_blocked(hidden::qualify(case, work, &all, absent));
        }
        let message = format!("every return {}", work.does());
        let addresses = found.iter().map(|&site| case.address(site));
        return Check::new(KEY, Verdict::Pass, message).notes(addresses, &work.does());
    };
    let is_real = case.replay(Facts::default(), &path).is_some();
    let verdict = if is_real { Verdict::Fail } else { Verdict::Unproven };
    let mut check = Check::new(KEY, verdict, format!("it can return without {}", work.doing()))
        .path(case.addresses(&path));
    if let Some(branch) = case.branch_round(&path, &sites) {
        check = check.note(case.address(branch), "this branch can go round the call");
        check = check.help(
            "make the call on every path, or use `calls` if it is in a loop that may not run",
        );
    }
    check = check.note(case.address(path[path.len() - 1]), "returns with no call made");
    hidden::qualify(case, work, &path, check)
}

/// A path from the entry to a return that passes no site.
pub(super) fn path_without(case: &Case<'_>, sites: &[bool]) -> Option<Vec<NodeId>> {
    let is_exit = |node: NodeId| matches!(case.graph.nodes[node].step, Step::Exit);
    match Graph::ENTRY {
        entry if sites[entry] => None,
        entry if is_exit(entry) => Some(vec![entry]),
        entry => case.find_path(entry, Facts::default(), |node| !sites[node], is_exit),
    }
}
