//! Calls through pointers that a function itself decides, as when it gives a helper a closure or
//! picks from a constant table. A summary of the helper cannot know them, so the function is read
//! again with its small callees spliced in.

use rustc_hash::FxHashSet;

use super::matching::RUN_TIME_TARGET;
use super::{Examiner, Own};
use crate::analysis::cfg::Step;
use crate::analysis::{Analysis, CallSite, FunctionId, Program, Splicing, Summary};
use crate::base::order::distinct;
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Scope;
use crate::flow::NodeId;
use crate::image::Function;

pub(super) fn is_doubted(check: &Check) -> bool {
    check.verdict == Verdict::Unproven && check.message == RUN_TIME_TARGET
}

impl Examiner<'_> {
    /// It takes in code that a ban leaves out, such as the C library's, so only a pass counts.
    /// `None` if there can be none.
    pub(super) fn own_spliced(
        &self,
        member: usize,
        function: &Function,
        scope: Scope,
    ) -> Option<Own> {
        let program = &self.graph.members[member];
        let splicing = Splicing::small(false);
        let analysis = program.analyse(function, self.focus, &splicing)?;
        let nodes = &analysis.graph.nodes;
        let in_scope = match scope {
            Scope::Function => vec![true; nodes.len()],
            Scope::Loop => program.loop_scope(function, &analysis),
        };
        let summary = Summary::of(program, &analysis, &|id| in_scope[id], &|_| false);
        if self.first_forbidden(&summary).is_some() {
            return None;
        }
        // Those through pointers are put back below, each with its targets.
        let is_direct =
            |site: &CallSite| site.callee.as_ref().is_none_or(|it| it.address.is_some());
        let in_graph = FxHashSet::from_iter(nodes.iter().map(|node| node.address()));
        let mut calls = summary.calls.clone();
        calls.retain(|site| is_direct(site) || !in_graph.contains(&site.address));
        let mut homes = Vec::new();
        for (id, node) in nodes.iter().enumerate().filter(|&(id, _)| in_scope[id]) {
            let home = program.image.function_range(node.address())?.start;
            homes.extend((homes.last() != Some(&home)).then_some(home));
            match &node.step {
                Step::Call(callee) if callee.address.is_none() && !callee.is_measured => {
                    let site =
                        |target| CallSite::of_callback(node.address(), program.callee(target));
                    calls.extend(targets(program, &analysis, id)?.into_iter().map(site));
                }
                _ => {}
            }
        }
        let (mut hands_out, mut formatters) = (Vec::new(), Vec::new());
        for address in distinct(homes) {
            let id = FunctionId { member, address };
            let code = self.graph.function(id)?;
            hands_out.extend(&program.summary(&code).hands_out);
            formatters.extend(&program.summary(&code).formatters);
            // What was spliced in is still called, by a name that may be banned or overridden.
            let site = CallSite::of_callback(address, program.callee(address));
            let (finding, searched) = self.examine(member, &site, false);
            let is_harmless = finding.is_none() && searched.is_none_or(|it| it == id);
            // Which of a callee's handlers lie within a loop is not worked out.
            let is_whole = scope == Scope::Function || !program.image.may_catch(address);
            if !(is_harmless && is_whole) && address != function.range.start {
                return None;
            }
        }
        let summary = Summary { calls, formatters, ..summary };
        Some(self.own_calls(member, &summary, &summary, &hands_out))
    }
}

/// All that the call at `node` can go to.
fn targets(program: &Program<'_>, analysis: &Analysis, node: NodeId) -> Option<Vec<u64>> {
    let target = analysis.call_target(node)?;
    let found = analysis.values.enumerate(&analysis.graph, program.image, node, target)?;
    Some(found.numbers).filter(|numbers| !numbers.is_empty())
}
