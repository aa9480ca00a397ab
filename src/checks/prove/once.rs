//! Loops that go round only once. Unoptimised code keeps the cycle of `for (i = 0; i < 1; i++)`.

use rustc_hash::FxHashMap;

use super::bounds::Ending;
use super::hidden;
use super::trips::Trips;
use crate::analysis::cfg::Graph;
use crate::analysis::values::{Facts, Values, Visits};
use crate::base::verdict::{Check, Verdict};
use crate::flow::{Loop, NodeId};

/// How far a path has come.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    Fresh,
    HasWorked,
    HasGoneRound,
}

impl Trips<'_> {
    /// A `fail` if no loop can do the work on two trips.
    pub fn only_one_trip(&self) -> Option<Check> {
        let (case, all) = (self.case, self.loops.iter().zip(&self.works));
        let outermost = all.filter(|&(found, &works)| works && found.parent.is_none());
        let outermost: Vec<&Loop> = outermost.map(|(found, _)| found).collect();
        let first =
            outermost.first().filter(|_| !outermost.iter().any(|it| self.may_repeat(it)))?;
        let message = format!("the loop that {} ends after one trip", self.work.does());
        let check = self
            .verdict(Verdict::Fail, message)
            .note(case.address(first.headers[0]), "this loop")
            .path(case.addresses(&first.nodes))
            .help("give it a run-time count");
        let everywhere: Vec<NodeId> = case.graph.ids().collect();
        Some(case.unless_blocked(hidden::qualify(case, self.work, &everywhere, check)))
    }

    fn may_repeat(&self, found: &Loop) -> bool {
        let case = self.case;
        let Ending { exits, deciders } = Ending::of(case, found);
        let starts_fixed = |&join| {
            case.values
                .induction_variable(join)
                .is_some_and(|it| case.terms.properties(it.start).born.is_none())
        };
        // The search is for the few loops in which it can find anything.
        if exits.is_empty() || !deciders.iter().any(starts_fixed) {
            return true;
        }
        let mut pending = Vec::new();
        for &header in &found.headers {
            let outside = case.graph.predecessors[header].iter().filter(|&&it| !found.contains(it));
            let entered = outside.filter_map(|&from| {
                case.follow(case.values.facts_at(case.graph, from), from, header)
            });
            pending.extend(entered.map(|facts| (header, Stage::Fresh, facts)));
            if header == Graph::ENTRY {
                let mut facts = Facts::default();
                facts.cross(case.values, Values::CALLER, header);
                pending.push((header, Stage::Fresh, facts));
            }
        }
        let mut visits: FxHashMap<(NodeId, Stage), Visits> = FxHashMap::default();
        while let Some((node, stage, facts)) = pending.pop() {
            let stage = match stage {
                Stage::HasGoneRound if self.sites[node] => return true,
                Stage::Fresh if self.sites[node] => Stage::HasWorked,
                stage => stage,
            };
            for &next in case.graph.nodes[node].successors.iter().filter(|&&it| found.contains(it))
            {
                let Some(mut facts) = case.follow(facts.clone(), node, next) else { continue };
                let goes_round = next <= node && stage == Stage::HasWorked;
                let stage = if goes_round { Stage::HasGoneRound } else { stage };
                if case.graph.predecessors[next].len() == 1 && next > node
                    || visits.entry((next, stage)).or_default().admit(&mut facts)
                {
                    pending.push((next, stage, facts));
                }
            }
        }
        false
    }
}
