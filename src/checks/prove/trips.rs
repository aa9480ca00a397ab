//! "Every trip does the work."
//!
//! Some site must lie on a cycle that can repeat it. Then, for each loop that holds a site:
//!
//! - no trip from its header back to its header avoids every site;
//! - no loop inside it that lacks a site advances its counter;
//! - no loop that lacks a site runs instead of it, here or in a callee, or counts on from it.
//!
//! Any other loop without a site is set-up, a checksum, or part of one trip.

use super::bounds::{Ending, takes_over_count};
use super::case::Case;
use super::failure::Failures;
use super::inlined::Region;
use super::work::{Role, Work};
use super::{assumption, hidden};
use crate::analysis::cfg::Step;
use crate::analysis::values::{Facts, Term, Value};
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Nesting;
use crate::flow::Digraph;
use crate::flow::known::{self, CalleeName};
use crate::flow::{Loop, NodeId};
use crate::image::demangle;
use crate::machine::Class;
use crate::machine::ir::Effect;

pub(super) struct Trips<'a> {
    pub case: &'a Case<'a>,
    pub work: &'a Work,
    pub sites: Vec<bool>,
    pub loops: &'a [Loop],
    /// For each loop, whether it holds a site.
    pub works: Vec<bool>,
    /// For each loop, whether it is the function's, and not that of one which it was inlined into.
    pub is_own: Vec<bool>,
}

/// `all` is the contract's work of every kind.
pub(super) fn check(case: &Case<'_>, work: &Work, all: &[Work], nesting: Nesting) -> Check {
    let sites = work.sites(case);
    let loops = &case.analysis.loops.all[..];
    let works = loops.iter().map(|found| found.nodes.iter().any(|&node| sites[node])).collect();
    let trips = Trips { case, work, sites, loops, works, is_own: vec![true; loops.len()] };
    if !trips.works.contains(&true) {
        return case.unless_blocked(trips.in_no_loop());
    }
    let innermost = trips.innermost_timed_loops();
    if let Some(once) = innermost.is_empty().then(|| trips.only_one_trip()).flatten() {
        return once;
    }
    let is_masked =
        |node: NodeId| trips.sites[node] && case.graph.nodes[node].instruction.is(Class::Masked);
    match work {
        Work::Execute(_) => {
            let check = trips.some_loop();
            return (check.verdict == Verdict::Pass)
                .then(|| trips.untimed_work())
                .flatten()
                .unwrap_or(check);
        }
        Work::Load(_) | Work::Store(_) if case.graph.ids().any(is_masked) => {
            case.assume(assumption::MASK_ENABLES);
        }
        _ => {}
    }
    if innermost.is_empty() {
        return trips.only_retries();
    }
    let working = Vec::from_iter((0..loops.len()).filter(|&index| trips.works[index]));
    let judged = if nesting == Nesting::All { &working } else { &innermost };
    let mut faults = Vec::from_iter(judged.iter().rev().filter_map(|&index| {
        let idle = [trips.idle_inner_loop(index), trips.idle_trip(index)];
        match idle.into_iter().flatten().max_by_key(|fault| fault.verdict) {
            Some(fault) => trips.unless_flattened(&loops[index], fault, nesting),
            None => trips.passes_over(&loops[index]),
        }
    }));
    faults.extend(innermost.iter().filter_map(|&index| trips.loads_only_bound(&loops[index])));
    faults.extend(trips.only_indexes(&innermost));
    faults.extend(trips.idle_rivals(judged));
    if nesting == Nesting::Inner {
        faults.extend(innermost.iter().filter_map(|&index| trips.idle_trip_beside(index)));
        faults.extend(trips.idle_nests(&working));
    }
    faults.extend(trips.loop_of_other_callee(all));
    faults.extend(trips.untimed_work());
    faults.extend(trips.loop_in_callee());
    let worst = faults.into_iter().rev().max_by_key(|fault| fault.verdict);
    worst.unwrap_or_else(|| trips.pass(&innermost))
}

/// For a copy that is inlined in `region`: it has a loop of its own with the work on every trip.
pub(super) fn check_copy(case: &Case<'_>, work: &Work, region: Region<'_>) -> Check {
    let (sites, loops) = (work.sites(case), &case.analysis.loops.all[..]);
    let is_inside = |node: NodeId| region.contains(case.address(node));
    let is_own =
        Vec::from_iter(loops.iter().map(|it| region.owns(case.analysis, &case.can_return, it)));
    let works =
        |(found, &is_own): (&Loop, _)| is_own && found.nodes.iter().any(|&node| sites[node]);
    let works = loops.iter().zip(&is_own).map(works).collect();
    let trips = Trips { case, work, sites, loops, works, is_own };
    let judged = (0..loops.len()).filter(|&index| trips.works[index]);
    let innermost = Vec::from_iter(judged.filter(|&index| {
        !loops.iter().zip(&trips.works).any(|(inner, &works)| works && inner.parent == Some(index))
    }));
    let checks = innermost
        .iter()
        .map(|&index| trips.idle_trip(index).unwrap_or_else(|| trips.pass(&[index])));
    let found = match work {
        Work::Execute(_) => checks.min_by_key(|check| check.verdict),
        _ => {
            let inner = innermost.iter().filter_map(|&index| {
                trips.idle_inner_loop(index).or_else(|| trips.passes_over(&loops[index]))
            });
            checks
                .chain(inner)
                .chain(trips.idle_rivals(&innermost))
                .max_by_key(|check| check.verdict)
        }
    };
    found.unwrap_or_else(|| {
        let nodes = Vec::from_iter(case.graph.ids().filter(|&node| is_inside(node)));
        // Line tables can give a loop's test to the caller.
        let is_repeated =
            |&node: &NodeId| trips.sites[node] && case.analysis.loops.innermost[node].is_some();
        let has_idle_loop = trips.is_own.contains(&true);
        let is_certain = has_idle_loop || !nodes.iter().any(is_repeated);
        let verdict = if is_certain { Verdict::Fail } else { Verdict::Unproven };
        let check = trips
            .verdict(verdict, format!("no loop of its own {}", work.does()))
            .note(region.0[0].start, "the copy starts here")
            .help("keep the function out of line: `__attribute__((noipa))`, or `#[inline(never)]`");
        case.unless_blocked(hidden::qualify(case, work, &nodes, check))
    })
}

impl Trips<'_> {
    pub fn verdict(&self, verdict: Verdict, message: String) -> Check {
        Check::new(self.work.key(), verdict, message)
    }

    /// Whether `value` may be a copy of what a site gave.
    pub fn is_outcome(&self, value: Value) -> bool {
        let terms = self.case.terms;
        let is_given = |value| matches!(terms.term(value), Term::Result { node, .. } | Term::Loaded { node, .. } if self.sites[node]);
        let sources = self.case.values.sources(value, |it| terms.low_part(it, 4));
        sources.is_some_and(|all| all.into_iter().any(is_given))
    }

    /// `unproven` if all that a loop loads is its own bound, as for `i < v.size()`.
    fn loads_only_bound(&self, found: &Loop) -> Option<Check> {
        let (case, Work::Load(_)) = (self.case, self.work) else { return None };
        let varies = |value| case.terms.properties(value).is_renamed_at(found.nodes[0]);
        let loads = case.loads(&found.nodes);
        let own = Vec::from_iter(loads.iter().filter(|it| self.sites[it.node]));
        if own.is_empty() || own.iter().any(|load| varies(load.address)) {
            return None;
        }
        let is_counter = |&value: &Value| case.values.induction_variable(value).is_some();
        let exits = Ending::of(case, found).exits.into_iter();
        let tested = exits.map(|exit| case.values.ancestry(exit.2.subjects(), varies));
        let bounds = Vec::from_iter(tested.filter(|it| it.iter().any(is_counter)).flatten());
        let pointers = case.values.ancestry(loads.iter().map(|load| load.address), varies);
        own.iter().all(|it| bounds.contains(&it.value) && !pointers.contains(&it.value)).then(|| {
            let message = format!("a trip {} only to test for the loop's end", self.work.does());
            self.verdict(Verdict::Unproven, message)
                .notes(own.iter().map(|load| case.address(load.node)), "loads the bound")
                .help("if the loads of the data were hoisted, make their address differ from trip to trip")
        })
    }

    /// `unproven` if a loop's argument is likelier to be an index into something else than a pointer.
    fn only_indexes(&self, timed: &[usize]) -> Option<Check> {
        let case = self.case;
        for &index in timed {
            let mut roles = Vec::new();
            for &node in self.loops[index].nodes.iter().filter(|&&node| self.sites[node]) {
                for effect in 0..case.graph.nodes[node].effects().len() {
                    roles.extend(self.work.role_in(case, node, effect).map(|role| (role, node)));
                }
            }
            match roles.into_iter().min() {
                None | Some((Role::Pointer, _)) => {}
                Some((Role::Either, _)) => case.assume(assumption::IS_POINTER),
                Some((_, node)) => {
                    let message = format!(
                        "a trip {} only if that is a pointer, and it may be an index",
                        self.work.does()
                    );
                    let check = self.verdict(Verdict::Unproven, message);
                    return Some(check.note(case.address(node), "adds it to what may be the pointer").help(
                        "arguments are numbered by register, and a slice takes two; or pass the pointer with its offset added",
                    ));
                }
            }
        }
        None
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
        let least = least.max(1);
        let count = if least >= most { most.to_string() } else { format!("{least} to {most}") };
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
        let mut is_placed = vec![false; self.sites.len()];
        let mut timed = Vec::new();
        for index in (0..self.loops.len()).rev().filter(|&index| self.works[index]) {
            let Some(success) = failures.success_in(&self.loops[index]) else { continue };
            let succeeds = |from, to| !failures.selects_edge(from, to, success);
            let repeated = self.case.graph.cycles_within(&self.loops[index].nodes, succeeds);
            let is_new = |&node: &NodeId| self.sites[node] && !is_placed[node];
            let sites = Vec::from_iter(repeated.into_iter().flatten().filter(is_new));
            if !sites.is_empty() && self.may_repeat(&self.loops[index], Some(&failures)) {
                sites.into_iter().for_each(|site| is_placed[site] = true);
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
        .notes(
            self.site_addresses(self.case.graph.ids()),
            "repeated only when it fails or falls short",
        )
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
        let is_builtin = known::is_builtin(name.as_str());
        match (is_builtin, block_move) {
            (true, Some(node)) => Check { message: format!("{}: the compiler made it `{}`", check.message, node.instruction.mnemonic()), ..check }
                .note(node.address(), format!("what became of {}", name.as_str()))
                .help("build with -fno-builtin, or call it through a pointer that the compiler cannot see through"),
            (true, None) => check.help("the compiler inlined or deleted it: give it a run-time size and read what it wrote, or build with -fno-builtin"),
            (false, _) => {
                let callees = in_loops().filter_map(|node| match &node.step {
                    Step::Call(callee) | Step::Enter(callee) => Some((node.address(), callee.names.first()?)),
                    _ => None,
                });
                callees
                    .take(3)
                    .fold(check, |check, (address, name)| check.note(address, format!("calls {} instead", demangle(name))))
                    .help("if the name is right, the compiler inlined or deleted the call: use its outcome, and keep the callee out of line")
            }
        }
    }

    /// A trip with no site of the loop around this one, if that may be only another way round the same loop of the
    /// source, as for `continue`.
    fn idle_trip_beside(&self, index: usize) -> Option<Check> {
        let (case, inner) = (self.case, &self.loops[index]);
        let outer = &self.loops[inner.parent?];
        let is_one_loop = takes_over_count(case, outer, &Ending::of(case, outer), inner);
        let check = is_one_loop.then(|| self.idle_trip(inner.parent?))??;
        let message =
            format!("a trip may go round without {}: the two loops end as one", self.work.doing());
        Some(
            Check { verdict: Verdict::Unproven, message, ..check }
                .help("give the inner loop a function of its own"),
        )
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
            && !hidden::is_steered_by_lanes(case, &trip)
            && self.advances(found, facts, &trip)
            && (!skips_inner
                || (self.can_be_first(found, &trip)
                    && !hidden::is_steered_by_lost_slot(case, &trip)));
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
    pub fn advances(&self, found: &Loop, facts: Facts, trip: &[NodeId]) -> bool {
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
        case.follow_surely(facts, latch, header).is_some()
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
}
