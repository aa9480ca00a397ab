//! The rule for the caller of a timed loop: the loop runs between two clock reads, alone.

use super::case::Case;
use super::work::Work;
use super::{assumption, fold, obstacle};
use crate::analysis::Program;
use crate::analysis::cfg::{Graph, Step};
use crate::base::verdict::{Check, Proof, Verdict};
use crate::checks::contract::Fold;
use crate::flow::NodeId;
use crate::flow::known::{CalleeName, Focus};
use crate::image::Function;

const KEY: &str = "timing";

/// Proves that every returning path of `function` calls `clock`, then `timed`, then `clock` again,
/// with no other call between them, and that `timed`'s result is observed. Both are callees as a
/// contract names them.
pub(crate) fn prove_timing(
    program: &Program<'_>,
    function: &Function,
    clock: &str,
    timed: &str,
) -> Proof {
    let (clock, timed) = (CalleeName::parse(clock), CalleeName::parse(timed));
    let focus = Focus { callees: vec![clock.clone(), timed.clone()], buffer: None };
    let (clock, timed) = (Work::Call(clock), Work::Call(timed));
    let checks = |case: &Case<'_>| {
        let mut checks = vec![check_order(case, &clock, &timed)];
        checks.extend(fold::check_all(case, &[&timed], Fold::Observed));
        checks
    };
    let mut proof = Case::judge(program, function, &focus, &checks)
        .unwrap_or_else(|| obstacle::too_large(&[KEY]));
    assumption::tidy(&mut proof);
    proof
}

/// Follows every path with the number of the three calls that it has made.
fn check_order(case: &Case<'_>, clock: &Work, timed: &Work) -> Check {
    let (reads, runs) = (clock.sites(case), timed.sites(case));
    let expected = [&reads, &runs, &reads];
    let mut seen = vec![[false; 4]; case.graph.nodes.len()];
    let mut pending: Vec<(NodeId, usize)> = vec![(Graph::ENTRY, 0)];
    let mut has_returned = false;
    while let Some((node, mut made)) = pending.pop() {
        if std::mem::replace(&mut seen[node][made], true) || !case.can_return[node] {
            continue;
        }
        let is_timing = (1..3).contains(&made);
        let fault = match case.graph.nodes[node].step {
            _ if expected.get(made).is_some_and(|sites| sites[node]) => {
                made += 1;
                None
            }
            _ if reads[node] || runs[node] => Some("this call is out of order"),
            Step::Call(_) | Step::Enter(_) | Step::Trap if is_timing => {
                Some("this is timed as well")
            }
            _ if is_timing && case.analysis.loops.innermost[node].is_some() => {
                Some("this loop is timed as well")
            }
            Step::Exit if made < 3 => Some("returns before all three calls are made"),
            Step::Exit => {
                has_returned = true;
                None
            }
            _ => None,
        };
        if let Some(fault) = fault {
            let message = "the timed call is not alone between two clock reads";
            return Check::new(KEY, Verdict::Fail, message).note(case.address(node), fault);
        }
        pending.extend(case.graph.nodes[node].successors.iter().map(|&next| (next, made)));
    }
    if !has_returned {
        return case.unless_blocked(Check::new(KEY, Verdict::Fail, "it never returns"));
    }
    let addresses = |sites: &[bool]| -> Vec<u64> {
        case.graph.ids().filter(|&node| sites[node]).map(|node| case.address(node)).collect()
    };
    Check::new(KEY, Verdict::Pass, "the timed call is alone between two clock reads")
        .notes(addresses(&reads), "reads the clock")
        .notes(addresses(&runs), "the timed call")
}
