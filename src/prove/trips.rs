//! "Every trip does the work."
//!
//! Some site must lie on a cycle. Then, for each loop that holds a site:
//!
//! - no trip from its header back to its header avoids every site;
//! - no loop inside it that lacks a site advances its counter;
//! - no loop that lacks a site runs instead of it, or counts on from it.
//!
//! Any other loop without a site is set-up, a checksum, or part of one trip.

use super::case::Case;
use super::counters::{self, Counted, Ending};
use super::failure::{Failures, Success};
use super::hidden;
use super::work::Work;
use crate::cfg::{Graph, Loop, NodeId};
use crate::contract::Nesting;
use crate::ir::Effect;
use crate::model::{self, CalleeName};
use crate::values::{Facts, Value};
use crate::verdict::{Check, Verdict};

struct Trips<'a> {
    case: &'a Case<'a>,
    work: &'a Work,
    sites: Vec<bool>,
    loops: &'a [Loop],
    /// For each loop, whether it holds a site.
    works: Vec<bool>,
}

pub(super) fn check(case: &Case<'_>, work: &Work, nesting: Nesting) -> Check {
    let sites = work.sites(case);
    let loops = &case.analysis.loops.all[..];
    let works = loops.iter().map(|found| found.nodes.iter().any(|&node| sites[node])).collect();
    let trips = Trips { case, work, sites, loops, works };
    if !trips.works.contains(&true) {
        return case.unless_blocked(trips.in_no_loop());
    }
    if matches!(work, Work::Execute(_)) {
        return trips.some_loop();
    }
    let innermost = trips.innermost_timed_loops();
    if innermost.is_empty() {
        return trips.only_retries();
    }
    let judged: Vec<usize> = match nesting {
        Nesting::All => (0..loops.len()).filter(|&index| trips.works[index]).collect(),
        Nesting::Inner => innermost.clone(),
    };
    let within = judged
        .iter()
        .rev()
        .flat_map(|&index| [trips.idle_trip(index), trips.idle_inner_loop(index)]);
    let mut faults: Vec<Check> = within.flatten().collect();
    faults.extend(trips.idle_rivals(&judged));
    let worst = faults.into_iter().rev().max_by_key(|fault| fault.verdict);
    worst.unwrap_or_else(|| trips.pass(&innermost))
}

impl Trips<'_> {
    fn verdict(&self, verdict: Verdict, message: String) -> Check {
        Check::new(self.work.key(), verdict, message)
    }

    fn site_addresses(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<u64> {
        nodes
            .into_iter()
            .filter(|&node| self.sites[node])
            .map(|node| self.case.address(node))
            .collect()
    }

    fn pass(&self, timed: &[usize]) -> Check {
        let counts = timed.iter().map(|&index| self.sites_per_trip(&self.loops[index]));
        let (least, most) =
            counts.fold((usize::MAX, 0), |all, one| (all.0.min(one.0), all.1.max(one.1)));
        let count =
            if least >= most { most.to_string() } else { format!("{} to {most}", least.max(1)) };
        let in_loops = timed.iter().flat_map(|&index| self.loops[index].nodes.iter().copied());
        self.verdict(Verdict::Pass, format!("every trip {} ({count} a trip)", self.work.does()))
            .notes(self.site_addresses(in_loops), &format!("every trip {}", self.work.does()))
    }

    /// The fewest and the most sites on one way round, inner loops run once.
    fn sites_per_trip(&self, found: &Loop) -> (usize, usize) {
        let widen = |a: (usize, usize), b: (usize, usize)| (a.0.min(b.0), a.1.max(b.1));
        let mut counts: Vec<(usize, usize)> = Vec::with_capacity(found.nodes.len());
        let mut round = None;
        for &node in &found.nodes {
            let earlier = self.case.graph.predecessors[node].iter().filter(|&&from| from < node);
            let before = earlier.filter_map(|from| found.nodes.binary_search(from).ok());
            let (least, most) = before.map(|at| counts[at]).reduce(widen).unwrap_or((0, 0));
            let own = usize::from(self.sites[node]);
            let count = (least + own, most + own);
            counts.push(count);
            if self.case.graph.nodes[node].successors.contains(&found.nodes[0]) {
                round = Some(round.map_or(count, |round| widen(round, count)));
            }
        }
        round.unwrap_or((1, 1))
    }

    /// For each site, the innermost loop that repeats it for another reason than its failure.
    fn innermost_timed_loops(&self) -> Vec<usize> {
        let failures = Failures::of(self.case, self.sites.clone());
        let succeeds = |from, to| !failures.selects_edge(from, to, Success::NotNegative);
        let mut is_placed = vec![false; self.sites.len()];
        let mut timed = Vec::new();
        for index in (0..self.loops.len()).rev().filter(|&index| self.works[index]) {
            let repeated = self.case.graph.cycles_within(&self.loops[index].nodes, succeeds);
            let sites = repeated.into_iter().flatten().filter(|&node| self.sites[node]);
            if sites.filter(|&site| !std::mem::replace(&mut is_placed[site], true)).count() > 0 {
                timed.push(index);
            }
        }
        timed.reverse();
        timed
    }

    fn only_retries(&self) -> Check {
        self.verdict(
            Verdict::Unproven,
            format!("the only loop that {} retries it after a failure", self.work.does()),
        )
        .notes(self.site_addresses(self.case.graph.ids()), "repeated only when it fails")
        .help("use `always_calls` for a call that is made once")
    }

    /// `executes` asks only that one loop does the work on every trip.
    fn some_loop(&self) -> Check {
        let working = (0..self.loops.len()).filter(|&index| self.works[index]);
        let judged =
            working.map(|index| self.idle_trip(index).unwrap_or_else(|| self.pass(&[index])));
        judged.min_by_key(|check| check.verdict).unwrap_or_else(|| self.in_no_loop())
    }

    fn in_no_loop(&self) -> Check {
        let (case, does) = (self.case, self.work.does());
        let outside = self.site_addresses(case.graph.ids());
        let first_loop = self.loops.first().map_or(&[][..], |found| &found.nodes);
        let check = match (self.loops.is_empty(), outside.is_empty()) {
            (true, _) => self
                .verdict(Verdict::Fail, format!("it has no loop, so no trip {does}"))
                .note(case.address(0), "no path from here runs an instruction twice")
                .help("if the loop was deleted or unrolled whole, give it a run-time count and use each outcome; for a function with no loop use `always_calls`"),
            (false, false) => self
                .verdict(Verdict::Fail, format!("it {does}, but in no loop"))
                .help("the work was hoisted: make its input differ from trip to trip, or pass that through a compiler barrier"),
            (false, true) => self.replaced(self.verdict(Verdict::Fail, format!("no trip {does}"))),
        };
        let mut check = check.notes(outside, "outside every loop").path(case.addresses(first_loop));
        if let Some(&header) = first_loop.first() {
            check = check.note(
                case.address(header),
                format!("this loop goes round without {}", self.work.doing()),
            );
        }
        // A callee outside the loops may hold a loop of its own.
        hidden::qualify(case, self.work, &case.graph.ids().collect::<Vec<_>>(), check)
    }

    /// Says what became of a call that is nowhere, as far as the loops tell.
    fn replaced(&self, check: Check) -> Check {
        let Work::Call(CalleeName::Function(name)) = self.work else { return check };
        let in_loops = || {
            self.loops.iter().flat_map(|found| &found.nodes).map(|&id| &self.case.graph.nodes[id])
        };
        let is_block_move = |effect: &Effect| matches!(effect, Effect::StoreOpaque { .. });
        let block_move = in_loops().find(|node| node.effects().iter().any(is_block_move));
        let is_builtin = matches!(model::canonical(name.as_str()), "memcpy" | "memmove" | "memset");
        match (is_builtin, block_move) {
            (true, Some(node)) => Check { message: format!("{}: the compiler made it `{}`", check.message, node.instruction.mnemonic), ..check }
                .note(node.address(), format!("what became of {}", name.as_str()))
                .help("build with -fno-builtin, or call it through a pointer that the compiler cannot see through"),
            (true, None) => check.help("the compiler inlined or deleted it: give it a run-time size and read what it wrote, or build with -fno-builtin"),
            (false, _) => check.help("the compiler inlined or deleted the call: use its outcome, and keep the callee out of line"),
        }
    }

    /// A trip of a working loop that passes no site.
    fn idle_trip(&self, index: usize) -> Option<Check> {
        let (case, found) = (self.case, &self.loops[index]);
        let idle: Vec<NodeId> =
            found.nodes.iter().copied().filter(|&node| !self.sites[node]).collect();
        let mut on_cycles: Vec<NodeId> = case.graph.cycles_within(&idle, |_, _| true).concat();
        on_cycles.sort_unstable();
        let is_passable = |node: NodeId| on_cycles.binary_search(&node).is_ok();
        let (facts, trip) =
            found.headers.iter().filter(|&&header| is_passable(header)).find_map(|&header| {
                let mut facts = case.values.facts_at(case.graph, header);
                facts.assume_trips(case.values, header, 0);
                let trip =
                    case.find_path(header, facts.clone(), is_passable, |node| node == header)?;
                Some((facts, trip))
            })?;
        let doing = self.work.doing();
        let skips_inner = self
            .site_addresses(
                found
                    .nodes
                    .iter()
                    .copied()
                    .filter(|&n| case.analysis.loops.innermost[n] == Some(index)),
            )
            .is_empty();
        let is_certain = !hidden::is_steered_by_helper(case, &trip)
            && self.advances(found, facts, &trip)
            && (!skips_inner || self.can_be_first(found, &trip));
        let verdict = if is_certain { Verdict::Fail } else { Verdict::Unproven };
        let mut check = if skips_inner {
            self.verdict(
                verdict,
                format!(
                    "a trip of the outer loop can skip the inner loop that {}",
                    self.work.does()
                ),
            )
            .help("if the inner loop is the timed one, say `nesting = \"inner\"`")
        } else {
            self.verdict(verdict, format!("a trip can go round without {doing}"))
                .help("do the work on every trip, and move any condition out of the timed loop")
        };
        if let Some(branch) = case.branch_round(&trip, &self.sites) {
            check = check.note(case.address(branch), "this branch can go round it");
        }
        let check =
            check.notes(self.site_addresses(found.nodes.iter().copied()), "skipped on that trip");
        Some(hidden::qualify(
            case,
            self.work,
            &trip,
            check.path(case.addresses(&trip[..trip.len() - 1])),
        ))
    }

    /// Whether `trip` can happen and brings the loop nearer its end. One that does not may be a
    /// wait or an inner loop that shares the header.
    fn advances(&self, found: &Loop, facts: Facts, trip: &[NodeId]) -> bool {
        let case = self.case;
        let [.., latch, header] = *trip else { return false };
        let Some(facts) = case.replay(facts, &trip[..trip.len() - 1]) else { return false };
        let ending = Ending::of(case, found);
        let deciders =
            case.values.joins_at(header).filter(|(join, _)| ending.deciders.contains(join));
        let changes = |(join, inputs): (Value, &[(NodeId, Value)])| {
            inputs
                .iter()
                .any(|&(from, next)| from == latch && facts.resolve(case.terms, next) != join)
        };
        let changed: Vec<bool> = deciders.map(changes).collect();
        case.follow(facts, latch, header).is_some()
            && (changed.is_empty() || changed.contains(&true))
    }

    /// Whether `trip` can be the loop's first, where most is known. Unoptimised code keeps guards
    /// that an enclosing loop's test has already settled.
    fn can_be_first(&self, found: &Loop, trip: &[NodeId]) -> bool {
        let (case, header) = (self.case, trip[0]);
        let mut entries = case.graph.predecessors[header]
            .iter()
            .filter(|&&from| !found.contains(from))
            .peekable();
        entries.peek().is_none()
            || entries.any(|&from| {
                let entered = case.follow(case.values.facts_at(case.graph, from), from, header);
                entered.and_then(|facts| case.replay(facts, trip)).is_some()
            })
    }

    fn idle_children(&self, parent: Option<usize>) -> impl Iterator<Item = &Loop> {
        let loops = self.loops.iter().zip(&self.works);
        loops
            .filter(move |&(found, &works)| found.parent == parent && !works)
            .map(|(found, _)| found)
    }

    fn about_idle_loop(&self, idle: &Loop, verdict: Verdict, what: &str) -> Check {
        let case = self.case;
        let message = format!("a loop {what} goes round without {}", self.work.doing());
        let check = self
            .verdict(verdict, message)
            .note(case.address(idle.headers[0]), "this loop")
            .path(case.addresses(&idle.nodes))
            .help("do the work on every trip; move other loops into functions of their own");
        hidden::qualify(case, self.work, &idle.nodes, check)
    }

    /// An inner loop that passes over source iterations, as a `filter` or a `continue` becomes.
    fn idle_inner_loop(&self, index: usize) -> Option<Check> {
        let (case, outer) = (self.case, &self.loops[index]);
        let mut children = self.idle_children(Some(index)).peekable();
        children.peek()?;
        let ending = Ending::of(case, outer);
        children.find_map(|inner| {
            let shared = counters::shared_decider(case, outer, &ending, inner)?;
            let ends_outer = ending.exits.iter().any(|&(from, _, condition)| {
                inner.contains(from)
                    && counters::joins_behind(case, condition.subjects(), inner).contains(&shared)
            });
            let verdict = if ends_outer { Verdict::Fail } else { Verdict::Unproven };
            Some(self.about_idle_loop(inner, verdict, "that advances the timed loop's counter"))
        })
    }

    /// Loops beside the `judged` ones that stand for some of their trips.
    fn idle_rivals(&self, judged: &[usize]) -> Vec<Check> {
        let mut parents: Vec<Option<usize>> =
            judged.iter().map(|&index| self.loops[index].parent).collect();
        parents.sort_unstable();
        parents.dedup();
        parents.into_iter().filter_map(|parent| self.idle_rival(parent)).collect()
    }

    fn idle_rival(&self, parent: Option<usize>) -> Option<Check> {
        let (case, graph) = (self.case, self.case.graph);
        let working: Vec<&Loop> = (self.loops.iter().zip(&self.works))
            .filter_map(|(found, &works)| (works && found.parent == parent).then_some(found))
            .collect();
        let ends = working.iter().any(|found| case.can_return[found.nodes[0]]);
        let mut rivals = self.idle_children(parent).peekable();
        rivals.peek()?;
        let around = parent.map(|parent| &self.loops[parent]);
        let in_one_trip = |from, to| {
            around.is_none_or(|outer| {
                outer.contains(from) && outer.contains(to) && !outer.headers.contains(&to)
            })
        };
        // In an outer loop, a site of its own vouches for a rival as a working loop does.
        let is_own_site = |&node: &NodeId| {
            self.sites[node] && parent.is_some() && case.analysis.loops.innermost[node] == parent
        };
        let anchors =
            || working.iter().map(|found| found.nodes[0]).chain(graph.ids().filter(is_own_site));
        let (after, before) =
            (graph.reached_from(anchors(), in_one_trip), graph.reaching(anchors(), in_one_trip));
        let working: Vec<Counted<'_>> =
            working.iter().map(|found| Counted::of(case, found)).collect();
        let faults = rivals.filter_map(|idle| {
            let (is_after, is_before) = (after[idle.nodes[0]], before[idle.nodes[0]]);
            let (rival, near) = (Counted::of(case, idle), nearest(&working, idle));
            // A loop on the way to an abort reports an error, unless it has the timed loop's bound.
            let is_fatal = ends && !case.can_return[idle.nodes[0]];
            if !is_after && !is_before && !is_fatal {
                return Some(self.about_idle_loop(
                    idle,
                    Verdict::Fail,
                    "that runs instead of the timed one",
                ));
            }
            let is_split = !is_fatal
                && near.iter().any(|one| rival.continues(case, one) || one.continues(case, &rival));
            let is_stand_in = || !is_before && parent.is_none() && self.can_replace(&rival, near);
            let split = || {
                self.about_idle_loop(idle, Verdict::Unproven, "that shares the timed loop's count")
            };
            (is_split || is_stand_in()).then(split)
        });
        faults.max_by_key(|fault| fault.verdict)
    }

    /// Whether `rival` has the bound of a working loop, and can go round with no work done before.
    fn can_replace(&self, rival: &Counted<'_>, working: &[Counted<'_>]) -> bool {
        let (case, header) = (self.case, rival.found.nodes[0]);
        let bounds = rival.ending.bounds(case);
        let is_latch =
            |node: NodeId| node >= header && case.graph.nodes[node].successors.contains(&header);
        working.iter().any(|one| !one.ending.bounds(case).is_disjoint(&bounds))
            && case
                .find_path(Graph::ENTRY, Facts::default(), |node| !self.sites[node], is_latch)
                .is_some()
    }
}

/// Those of `loops`, which are in graph order, that are not far from `found`.
fn nearest<'a>(loops: &'a [Counted<'a>], found: &Loop) -> &'a [Counted<'a>] {
    const EACH_SIDE: usize = 32;
    let at = loops.partition_point(|other| other.found.nodes[0] < found.nodes[0]);
    &loops[at.saturating_sub(EACH_SIDE)..(at + EACH_SIDE).min(loops.len())]
}
