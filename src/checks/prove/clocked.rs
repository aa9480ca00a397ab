//! What a function's own reads of a clock say of which loop is timed.

use super::bounds::{Counted, joins_behind};
use super::trips::Trips;
use crate::analysis::TimedRegion;
use crate::analysis::values::{Roots, Value};
use crate::base::verdict::{Check, Verdict};
use crate::flow::{Digraph, Loop, NodeId};
use crate::machine::ir::Effect;

impl Trips<'_> {
    /// `unproven` if what runs between its reads of a clock is not the loop that does the work.
    pub fn untimed_work(&self) -> Option<Check> {
        let (case, graph) = (self.case, self.case.graph);
        let is_read =
            |&node: &NodeId| !self.sites[node] && case.program.reads_clock(&graph.nodes[node]);
        let reads = Vec::from_iter(graph.ids().filter(is_read));
        // The way from the last read of one repetition round to the first of the next is not timed.
        let later = |start| &reads[reads.partition_point(|&it| it <= start)..];
        let is_read = |node| reads.binary_search(&node).is_ok();
        let regions =
            reads.iter().filter_map(|&it| TimedRegion::between(graph, it, later(it), &is_read));
        let regions = Vec::from_iter(regions);
        let start = regions.first()?.start;
        self.idle_timed_loop(&regions).or_else(|| self.outside_reads(&reads, start))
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
    fn only_repeats(&self, found: &Loop) -> bool {
        let (case, terms, header) = (self.case, self.case.terms, found.nodes[0]);
        let varies = |value| terms.properties(value).is_renamed_at(header);
        let builds = |(join, inputs): (Value, &[(NodeId, Value)])| {
            inputs.iter().filter(|it| found.contains(it.0)).any(|&(_, next)| {
                varies(terms.low_part(terms.minus(next, join), 4))
                    && joins_behind(case, [next], found).contains(&join)
            })
        };
        let stores_news = |&node: &NodeId| {
            case.graph.nodes[node].effects().iter().enumerate().any(|(index, effect)| {
                let Effect::Store { address, value, .. } = *effect else { return false };
                let read = |operand| case.values.traces[node].operand(terms, index, operand);
                varies(read(value)) && !terms.roots(read(address)).has(Roots::STACK)
            })
        };
        !case.values.joins_at(header).any(builds) && !found.nodes.iter().any(stores_news)
    }

    fn outside_reads(&self, reads: &[NodeId], start: NodeId) -> Option<Check> {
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
            .note(case.address(start), "the timing starts here");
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
        let is_read = |&node: &NodeId| {
            has_worked[node] && !works(node) && case.program.reads_clock(&graph.nodes[node])
        };
        let reads: Vec<NodeId> = graph.ids().filter(is_read).collect();
        let mut timed = vec![false; graph.nodes.len()];
        for region in
            reads.iter().filter_map(|&start| TimedRegion::between(graph, start, &reads, &works))
        {
            region.nodes.iter().for_each(|&node| timed[node] = true);
        }
        timed
    }
}
