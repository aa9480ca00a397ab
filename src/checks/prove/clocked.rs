//! What a function's own reads of a clock say of which loop is timed.

use super::bounds::{Counted, joins_behind};
use super::trips::Trips;
use super::{assumption, fold};
use crate::analysis::Access;
use crate::analysis::TimedRegion;
use crate::analysis::cfg::{Callee, Step};
use crate::analysis::values::{Roots, Term, Value};
use crate::base::verdict::{Check, Verdict};
use crate::flow::known::Returns;
use crate::flow::{Digraph, Loop, NodeId};
use crate::machine::ir::{BinaryOp, UnaryOp};

impl Trips<'_> {
    /// `unproven` if what runs between its reads of a clock is not the loop that does the work.
    pub fn untimed_work(&self) -> Option<Check> {
        let (graph, reads) = (self.case.graph, self.clock_reads());
        // The way from the last read of one repetition round to the first of the next is not timed.
        let later = |start| &reads[reads.partition_point(|&it| it <= start)..];
        let is_read = |node| reads.binary_search(&node).is_ok();
        let regions =
            || reads.iter().filter_map(|&it| TimedRegion::between(graph, it, later(it), &is_read));
        if reads.is_empty() {
            return self.collapsed_loop(&reads);
        }
        let has_idle_loop = self.works.contains(&false);
        let idle = has_idle_loop.then(|| self.idle_timed_loop(&Vec::from_iter(regions())));
        idle.flatten()
            .or_else(|| self.outside_reads(&reads, &|| Some(regions().next()?.start)))
            .or_else(|| self.collapsed_loop(&reads))
    }

    /// In ascending order. A clock in another file shows by its use: one of its results is taken
    /// from another.
    fn clock_reads(&self) -> Vec<NodeId> {
        let (case, graph, terms) = (self.case, self.case.graph, self.case.terms);
        let callee = |node: NodeId| {
            let callee = self.unseen_callee(node)?;
            callee.address.map(|it| terms.constant(it)).or(case.analysis.call_target(node))
        };
        let source = |value| {
            let bare = |value| match terms.term(value) {
                Term::Truncate(it, _)
                | Term::SignExtend(it, _)
                | Term::Unary(UnaryOp::Convert, _, it) => it,
                _ => value,
            };
            let sources = case.values.sources(bare(value), bare)?;
            sources.into_iter().find_map(|it| match terms.term(it) {
                Term::Result { node, .. } => callee(node),
                _ => None,
            })
        };
        let mut clocks = Vec::new();
        for node in graph.ids() {
            for effect in 0..graph.nodes[node].effects().len() {
                let Some(written) = case.values.traces[node].written(effect) else { continue };
                let parts = match terms.term(terms.low_part(written, 4)) {
                    Term::Binary(BinaryOp::FloatSub, _, a, b) => vec![(a, 1), (b, u64::MAX)],
                    Term::Sum { parts, .. } => parts.to_vec(),
                    _ => continue,
                };
                for &(taken, _) in parts.iter().filter(|it| it.1 as i32 == -1) {
                    let is_added = |clock: &Value| {
                        parts.iter().any(|it| it.1 == 1 && source(it.0) == Some(*clock))
                    };
                    clocks.extend(source(taken).filter(is_added));
                }
            }
        }
        let is_read = |&node: &NodeId| {
            !self.sites[node]
                && (case.program.reads_clock(&graph.nodes[node])
                    || callee(node).is_some_and(|it| clocks.contains(&it)))
        };
        graph.ids().filter(is_read).collect()
    }

    /// What `node` calls, if nothing is known of what that does.
    fn unseen_callee(&self, node: NodeId) -> Option<&Callee> {
        match &self.case.graph.nodes[node].step {
            Step::Call(callee) if callee.model.is_none() && !callee.is_measured => Some(callee),
            _ => None,
        }
    }

    /// A timed loop that the work may have been hoisted out of. That takes two of three signs: the
    /// work is between the same reads, no timed loop repeats the work, and this one only counts.
    fn idle_timed_loop(&self, regions: &[TimedRegion]) -> Option<Check> {
        let has_site = |nodes: &[NodeId]| nodes.iter().any(|&node| self.sites[node]);
        let is_repeated = regions.iter().flat_map(|it| &it.loops).any(|nodes| has_site(nodes));
        let is_suspect = |found: &&Loop| {
            let is_part_of_trip = |region: &TimedRegion| {
                region
                    .loops
                    .iter()
                    .any(|it| it.binary_search(&found.nodes[0]).is_ok() && has_site(it))
            };
            let mut around =
                regions.iter().filter(|it| it.is_timed[found.nodes[0]] && !is_part_of_trip(it));
            let only_counts = || Counted::of(self.case, found).only_counts(self.case);
            around.any(|region| match (has_site(&region.nodes), is_repeated) {
                (true, false) => true,
                (false, true) => false,
                (false, false) => only_counts(),
                (true, true) => only_counts() && self.only_repeats(found),
            })
        };
        let mut idle = self.loops.iter().zip(&self.works).filter(|it| !it.1).map(|it| it.0);
        let found = idle.find(is_suspect)?;
        Some(self.about_idle_loop(found, Verdict::Unproven, "between two reads of a clock"))
    }

    /// Whether each trip does the same: it adds only what is fixed, and stores nothing new.
    pub fn only_repeats(&self, found: &Loop) -> bool {
        let (case, terms, header) = (self.case, self.case.terms, found.nodes[0]);
        let varies = |value| terms.properties(value).is_renamed_at(header);
        let builds = |(join, inputs): (Value, &[(NodeId, Value)])| {
            inputs.iter().filter(|it| found.contains(it.0)).any(|&(_, next)| {
                varies(terms.low_part(terms.minus(next, join), 4))
                    && joins_behind(case, [next], found).contains(&join)
            })
        };
        let is_news =
            |store: &Access| varies(store.value) && !terms.roots(store.address).has(Roots::STACK);
        !case.values.joins_at(header).any(builds) && !case.stores(&found.nodes).iter().any(is_news)
    }

    /// `unproven` if the work is all that one timing holds, and a loop round it may have collapsed.
    /// The loop that is left then repeats the timing. One that times each call looks much the same.
    fn collapsed_loop(&self, reads: &[NodeId]) -> Option<Check> {
        let (case, nodes) = (self.case, &self.case.graph.nodes);
        let has_working_child = |index| {
            self.loops.iter().zip(&self.works).any(|it| *it.1 && it.0.parent == Some(index))
        };
        let innermost =
            (0..self.loops.len()).filter(|&it| self.works[it] && !has_working_child(it));
        innermost.map(|index| &self.loops[index]).find_map(|found| {
            let own_reads = reads.iter().filter(|&&read| found.contains(read)).count();
            // Two calls out of sight may start and stop a timer.
            let is_unseen = |&&node: &&NodeId| self.unseen_callee(node).is_some() && !nodes[node].successors.is_empty();
            let unseen = found.nodes.iter().filter(is_unseen).count();
            let may_be_timed = own_reads > 0 || unseen > 1;
            let is_suspect = |&node: &NodeId| may_be_timed && self.sites[node] && self.may_merge(node);
            let site = found.nodes.iter().copied().find(is_suspect)?;
            case.assume(assumption::NOT_COLLAPSED);
            let is_in_clock = |node: NodeId| {
                let entered = |read: &NodeId| nodes[nodes[*read].successors[0]].context;
                let mut spliced = reads.iter().filter(|&&it| matches!(nodes[it].step, Step::Enter(_)));
                spliced.any(|read| entered(read) == nodes[node].context)
            };
            let reports = |&node: &NodeId| {
                self.unseen_callee(node).is_some()
                    && !reads.contains(&node)
                    && !is_in_clock(node)
            };
            let sweeps = || Counted::of(case, found).scales_counter(case).then_some(found.nodes[0]);
            let (sign, remark) = match self.multiplier(found, own_reads > 0) {
                Some(node) => (node, "multiplies the outcome, as in place of a loop"),
                None if own_reads == 1 => return None,
                None => match found.nodes.iter().copied().find(|node| own_reads > 0 && reports(node)) {
                    Some(call) => (call, "may report each timing"),
                    None => (sweeps()?, "this loop may sweep over sizes"),
                },
            };
            let message = format!("the loop that {} may only repeat the timing of one that was removed", self.work.does());
            let check = self.verdict(Verdict::Unproven, message).note(case.address(site), "done once for each timing");
            Some(check.note(case.address(sign), remark).help(
                "give the timed loop a function of its own; to time each call, count the trips and report after the loop",
            ))
        })
    }

    /// Whether a compiler could have made one of many runs of `site`. It cannot if that has an effect,
    /// as a call must whose result nothing takes.
    fn may_merge(&self, site: NodeId) -> bool {
        let (case, abi) = (self.case, self.case.program.abi);
        let Some(call) = &case.values.traces[site].call else { return true };
        let is_used = |reg| fold::may_be_used_after(case, site, reg);
        match call.model.map(|model| model.returns) {
            _ if call.system_call.is_some() => false,
            Some(returns) => {
                matches!(returns, Returns::FirstArgument | Returns::Nothing | Returns::Number)
            }
            None => {
                call.may_return_in_memory || is_used(abi.results[0]) || is_used(abi.float_result)
            }
        }
    }

    /// The node of `found` that multiplies an outcome by something else. Where no clock is in sight, a
    /// constant must be round, as a count of trips is: a hash multiplies and shifts too.
    fn multiplier(&self, found: &Loop, has_clock: bool) -> Option<NodeId> {
        let is_count = |factor: u64| factor > 1 && (has_clock || factor.is_multiple_of(10));
        let (case, terms) = (self.case, self.case.terms);
        let is_product = |value| match terms.term(terms.low_part(value, 4)) {
            Term::Binary(BinaryOp::Mul | BinaryOp::FloatMul, _, left, right) => {
                self.is_outcome(left) != self.is_outcome(right)
            }
            Term::Sum { parts, .. } => parts.iter().any(|&(part, scale)| {
                is_count((scale as i64).unsigned_abs()) && self.is_outcome(part)
            }),
            _ => false,
        };
        found.nodes.iter().copied().find(|&node| {
            let effects = 0..case.graph.nodes[node].effects().len();
            effects.filter_map(|effect| case.values.traces[node].written(effect)).any(is_product)
        })
    }

    fn outside_reads(&self, reads: &[NodeId], start: &dyn Fn() -> Option<NodeId>) -> Option<Check> {
        let (case, graph) = (self.case, self.case.graph);
        let after = graph.reached_from(reads.iter().copied(), |_, _| true);
        let before = graph.reaching(reads.iter().copied(), |_, _| true);
        let is_repeated =
            |&node: &NodeId| self.sites[node] && case.analysis.loops.innermost[node].is_some();
        let sites = Vec::from_iter(graph.ids().filter(is_repeated));
        if sites.iter().any(|&site| after[site] && before[site]) {
            return None;
        }
        let message = format!("no loop that {} is between its reads of a clock", self.work.does());
        let check = self
            .verdict(Verdict::Unproven, message)
            .note(case.address(start()?), "the timing starts here");
        Some(check.notes(case.addresses(&sites), "not timed").help(
            "the timed loop may have been deleted or hoisted from; if it is this one, give it a function of its own",
        ))
    }

    /// For each node, whether it is in a timed region that follows the work and holds none of it.
    pub fn timed_after_work(&self) -> Vec<bool> {
        let (case, graph) = (self.case, self.case.graph);
        // A site in no loop is where the call was hoisted to.
        let works =
            |node: NodeId| self.sites[node] && case.analysis.loops.innermost[node].is_some();
        let has_worked = graph.reached_from(graph.ids().filter(|&it| works(it)), |_, _| true);
        let mut reads = self.clock_reads();
        reads.retain(|&node| has_worked[node]);
        let mut timed = vec![false; graph.nodes.len()];
        for region in
            reads.iter().filter_map(|&start| TimedRegion::between(graph, start, &reads, &works))
        {
            region.nodes.iter().for_each(|&node| timed[node] = true);
        }
        timed
    }
}
