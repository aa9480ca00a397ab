//! Follows the outcome of every site along every path, breadth first, so that a witness is short.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::arguments::Arguments;
use super::effects::depends;
use super::holder::{Cause, Doubt, Holder};
use super::report::{Findings, Loss};
use super::returns::Returned;
use super::samples::Samples;
use super::state::{Shape, State};
use super::stores::Frames;
use super::{area, tags};
use crate::analysis::cfg::{Node, Step};
use crate::analysis::values::{Roots, Span, Term, Value, Visits};
use crate::base::verdict::Check;
use crate::checks::contract::Fold;
use crate::checks::prove::assumption;
use crate::checks::prove::bounds::Ending;
use crate::checks::prove::case::Case;
use crate::checks::prove::failure::{Failures, Success};
use crate::checks::prove::paths::Trail;
use crate::checks::prove::work::Work;
use crate::flow::Digraph;
use crate::flow::NodeId;
use crate::machine::ir::{Effect, Expr, Flow, Reg, mask};

/// How many steps a search may take: so many for each node, and so many more. A step with
/// many holders counts for more.
const STEPS_PER_NODE: usize = 40;
const SPARE_STEPS: usize = 1_000_000;
/// How many of those are left once a doubt rules a pass out, and only a witness is sought.
const STEPS_AFTER_DOUBT: usize = 30_000;

/// What of each outcome is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    /// The first of two words may only say whether the second is there, as in Rust's `Result`.
    SecondWord,
    /// Each four bytes of a load by themselves, so that lanes that are added are not two copies.
    Lanes,
    /// Each word of a load by itself, so that one field does not vouch for the next. A word that
    /// is only moved about is a gap that a vector load took in.
    Words,
}

pub(super) struct Search<'a> {
    pub case: &'a Case<'a>,
    pub work: &'a Work,
    pub kind: Fold,
    pub sites: Vec<bool>,
    /// The sites of all the contract's calls.
    pub measured: &'a [bool],
    pub leads_to_site: Vec<bool>,
    /// For each loop, whether it is the innermost that holds a site.
    pub holds_site: Vec<bool>,
    /// The first few nodes after such a loop, which often ask how it ended.
    is_way_out: Vec<bool>,
    pub frames: Frames,
    pub returns: Returned,
    /// Why what lies in the memory of a large result may not be returned.
    area_doubt: OnceCell<Option<Cause>>,
    pub arguments: Arguments,
    pub findings: RefCell<Findings>,
    pub failures: Failures<'a>,
    pub other_failures: Failures<'a>,
    pub part: Part,
    /// What the followed call is taken to return.
    pub own_success: Success,
    /// What later calls are taken to return. `None` if the loop ends only by a failure.
    pub later_success: Option<Success>,
}

/// The ways in which the holders of one shape have varied with the outcome.
#[derive(Default)]
struct Variants(Vec<(Vec<Samples>, Visits)>);

impl Variants {
    /// An outcome can fade or cancel after many trips. One that fades from a word does so within 64.
    const MOST: usize = 72;

    fn visits(&mut self, case: &Case<'_>, state: &State) -> &mut Visits {
        let sure: Vec<&Samples> = state.holders().filter_map(Holder::samples).collect();
        let is_same = |seen: &[Samples]| seen.iter().zip(&sure).all(|(a, b)| a.varies_like(b));
        let is_weaker = |seen: &[Samples]| seen.iter().zip(&sure).all(|(a, b)| a.is_weaker_than(b));
        let mut found = self.0.iter().position(|(seen, _)| is_same(seen));
        if found.is_none() && self.0.len() >= Self::MOST {
            found = self.0.iter().position(|(seen, _)| is_weaker(seen));
            case.assume(assumption::FIRST_TRIPS);
        }
        let at = found.unwrap_or_else(|| {
            self.0.push((sure.into_iter().cloned().collect(), Visits::default()));
            self.0.len() - 1
        });
        &mut self.0[at].1
    }
}

#[derive(Default)]
struct Frontier {
    trail: Trail,
    /// States that have just arrived at a node, each with its step of the trail.
    pending: VecDeque<(NodeId, usize, State)>,
    seen: FxHashMap<(NodeId, Shape), Variants>,
    /// The work done so far, in steps.
    spent: usize,
    /// Whether half of the budget has gone, after which few sets of facts are kept apart.
    is_hurried: bool,
}

impl<'a> Search<'a> {
    pub fn new(
        case: &'a Case<'a>,
        work: &'a Work,
        kind: Fold,
        measured: &'a [bool],
        own_success: Success,
        part: Part,
    ) -> Search<'a> {
        let sites = work.sites(case);
        let failures = Failures::of(case, measured.to_vec());
        let leaves_a_way_out = |&success: &Success| {
            let returns = case
                .graph
                .reaching(case.graph.exits(), |from, to| !failures.selects_edge(from, to, success));
            let mut in_loops = case
                .graph
                .ids()
                .filter(|&node| sites[node] && case.analysis.loops.innermost[node].is_some());
            in_loops.all(|node| returns[node] == case.can_return[node])
        };
        let mut holds_site = vec![false; case.analysis.loops.all.len()];
        let around =
            case.analysis.loops.innermost.iter().zip(&sites).filter(|(_, is_site)| **is_site);
        around.filter_map(|(index, _)| *index).for_each(|index| holds_site[index] = true);
        Search {
            is_way_out: ways_out(case, &holds_site),
            holds_site,
            frames: Frames::of(case),
            later_success: [own_success, Success::NotNegative].into_iter().find(leaves_a_way_out),
            other_failures: Failures::of(
                case,
                measured.iter().map(|is_measured| !is_measured).collect(),
            ),
            leads_to_site: case
                .graph
                .reaching(case.graph.ids().filter(|&node| sites[node]), |_, _| true),
            returns: Returned::of(case),
            area_doubt: OnceCell::new(),
            arguments: Arguments::default(),
            part,
            findings: RefCell::new(Findings::new(case)),
            case,
            work,
            kind,
            sites,
            measured,
            failures,
            own_success,
        }
    }

    pub fn run(self) -> Check {
        let case = self.case;
        let mut frontier = Frontier::default();
        let mut sites = Vec::from_iter(case.graph.ids().filter(|&node| self.sites[node]));
        let is_repeated = |&&site: &&NodeId| case.analysis.loops.innermost[site].is_some();
        if !sites.iter().filter(is_repeated).all(|&site| self.loads_link(site)) {
            sites.retain(|&site| !self.loads_link(site));
        }
        for site in sites {
            let step = frontier.trail.push(site, None);
            for state in self.first_states(site) {
                self.leave(state, site, step, &mut frontier);
            }
        }
        let for_nodes = STEPS_PER_NODE * case.graph.nodes.len();
        let mut budget = SPARE_STEPS + for_nodes;

        while let Some((node, step, state)) = frontier.pending.pop_front() {
            frontier.spent += 1 + state.holders().count() / 4;
            for mut state in self.run_effects(state, node, None) {
                if let Some(call) = &case.values.traces[node].call {
                    self.pass_call(&mut state, node, call);
                }
                match case.graph.nodes[node].step {
                    Step::Exit => self.arrive(&state, node, &frontier.trail, step),
                    _ if self.is_stranded(&state, node) => self.lose(&state, &frontier.trail, step),
                    _ => self.leave(state, node, step, &mut frontier),
                }
            }
            frontier.is_hurried = frontier.spent > (SPARE_STEPS + for_nodes) / 2;
            let mut findings = self.findings.borrow_mut();
            if findings.has_doubt() {
                budget = budget.min(frontier.spent + STEPS_AFTER_DOUBT + for_nodes);
            }
            findings.is_cut_short = frontier.spent > budget;
            if findings.is_cut_short || findings.certain_loss.is_some() {
                break;
            }
        }
        self.report()
    }

    /// Whether `site` only loads the next pointer of a walk along a list.
    fn loads_link(&self, site: NodeId) -> bool {
        let (case, trace) = (self.case, &self.case.values.traces[site]);
        let is_link = |(index, effect): (usize, &Effect)| {
            let Effect::Load { address, .. } = *effect else { return true };
            let base = case.terms.locate(trace.operand(case.terms, index, address)).base;
            let sources = case.values.sources(base, |value| value).unwrap_or_default();
            trace.written(index).is_some_and(|loaded| sources.contains(&loaded))
        };
        matches!(self.work, Work::Load(_))
            && case.graph.nodes[site].effects().iter().enumerate().all(is_link)
    }

    fn first_states(&self, site: NodeId) -> Vec<State> {
        let case = self.case;
        let mut state = State {
            facts: case.values.facts_at(case.graph, site),
            is_latest: true,
            is_endless: self.kind == Fold::Observed && !case.can_return[site],
            ..State::default()
        };
        match (self.work, &case.values.traces[site].call) {
            (Work::Call(_), Some(call)) => {
                let has_outcome = self.seed(&mut state, site, call);
                has_outcome.then_some(state).into_iter().collect()
            }
            _ if self.part != Part::Whole => self.first_states_by_lane(&state, site),
            _ => self.run_effects(state, site, Some(&|_| u64::MAX)),
        }
    }

    fn first_states_by_lane(&self, state: &State, site: NodeId) -> Vec<State> {
        let lane_of = |effect: &Effect| match *effect {
            Effect::Assign { value: Expr::Lanewise { lane, .. }, .. } => Some(lane),
            _ => None,
        };
        let nodes = &self.case.graph.nodes;
        let has_lanes = nodes.iter().flat_map(Node::effects).filter_map(lane_of).any(|it| it < 8);
        let narrowest = nodes.iter().filter_map(|it| it.instruction.lanes()?.lane_bits).min();
        let mut states = Vec::new();
        for (index, effect) in self.case.graph.nodes[site].effects().iter().enumerate() {
            let Effect::Load { to, .. } = effect else { continue };
            let size = match self.part {
                Part::Lanes => 4,
                _ if has_lanes && !to.place.reg.is_general() => {
                    narrowest.map_or(4, |bits| (bits / 8).clamp(1, 4))
                }
                _ => 8,
            };
            let lanes = (0..to.place.size).step_by(size.into()).map(|at| mask(size) << (8 * at));
            for lane in lanes.filter(|_| self.work.is_done_by(self.case, site, index)) {
                let bits = |effect| if effect == index { lane } else { 0 };
                states.extend(self.run_effects(state.clone(), site, Some(&bits)));
            }
        }
        states
    }

    /// Sends `state` along each edge from `node` that it can take.
    fn leave(&self, state: State, node: NodeId, step: usize, frontier: &mut Frontier) {
        let case = self.case;
        let from = &case.graph.nodes[node];
        match (case.values.traces[node].branch, from.instruction.flow) {
            (Some(taken), Flow::Branch { condition, .. }) => {
                let is_steered = depends(&state, condition);
                for (holds, state) in self.sides(state, node, taken, is_steered) {
                    self.cross(state, node, from.successors[usize::from(holds)], step, frontier);
                }
            }
            _ => {
                let mut state = state;
                if matches!(from.instruction.flow, Flow::Jump(target) if target.reg().is_some_and(|reg| state.register(reg).is_some()))
                {
                    state.suspect(node, Cause::SteeredByOutcome);
                }
                for (&next, state) in
                    from.successors.iter().zip(std::iter::repeat_n(state, from.successors.len()))
                {
                    self.cross(state, node, next, step, frontier);
                }
            }
        }
    }

    fn cross(
        &self,
        mut state: State,
        from: NodeId,
        to: NodeId,
        step: usize,
        frontier: &mut Frontier,
    ) {
        let case = self.case;
        if !case.can_return[to] && self.kind != Fold::Observed {
            return;
        }
        state.registers.retain(|held| !held.reg.is_temp());
        state.facts.cross(case.values, from, to);
        if to <= from {
            state.go_round(case, from, to);
            if case.analysis.loops.innermost[to].is_some_and(|index| self.holds_site[index]) {
                state.watch_decay(from, to);
            }
        }
        // Paths meet at merges and after selects, and different sites' outcomes meet at sites.
        let has_forked = case.values.traces[from].has_select();
        if case.graph.predecessors[to].len() > 1 || to <= from || self.sites[from] || has_forked {
            let variants = frontier.seen.entry((to, state.shape())).or_default();
            frontier.spent += variants.0.len().saturating_sub(Variants::MOST) / 2;
            let visits = variants.visits(case, &state);
            let is_new = match (frontier.is_hurried, self.is_way_out[to]) {
                (true, _) => visits.admit_after(1, &mut state.facts),
                (false, true) => visits.admit_patiently(&mut state.facts),
                (false, false) => visits.admit(&mut state.facts),
            };
            if !is_new {
                return;
            }
        }
        frontier.pending.push_back((to, frontier.trail.push(to, Some(step)), state));
    }

    /// Whether a path that will never return has lost its last chance to store the outcome.
    fn is_stranded(&self, state: &State, node: NodeId) -> bool {
        let is_over =
            state.holders().next().is_none() || self.case.graph.nodes[node].successors.is_empty();
        state.is_endless && is_over
    }

    /// Judges a path that has come to the function's return.
    fn arrive(&self, state: &State, exit: NodeId, trail: &Trail, step: usize) {
        let returned: Vec<Holder> =
            self.returned(state, exit).iter().map(|holder| holder.handed_over(exit)).collect();
        let sure = returned.iter().find(|holder| holder.doubt().is_none());
        match (sure, returned.iter().find_map(Holder::doubt)) {
            (Some(holder), _) => {
                self.case.assume(assumption::RETURNS_VALUE);
                if holder.bits() & 0xff == 0 {
                    self.case.assume(assumption::WHOLE_RESULT);
                }
                self.findings.borrow_mut().deliver(exit);
            }
            (None, Some(doubt)) => self.findings.borrow_mut().doubtful_delivery(doubt),
            (None, None) => self.lose(state, trail, step),
        }
    }

    fn lose(&self, state: &State, trail: &Trail, step: usize) {
        let mut findings = self.findings.borrow_mut();
        let is_gap = self.part == Part::Words && !state.is_worked_on;
        if is_gap || (state.doubt.is_some() && findings.doubtful_loss.is_some()) {
            return;
        }
        let path = trail.path_to(step);
        let doubt = state.doubt.or_else(|| self.doubt_about(&path));
        match doubt.or_else(|| self.skipped_load(state, &path)) {
            None => findings.certain_loss = Some(Loss { path, at: state.last_loss }),
            Some(doubt) => drop(
                findings.doubtful_loss.get_or_insert((Loss { path, at: state.last_loss }, doubt)),
            ),
        }
    }

    /// The holders that the caller gets.
    fn returned(&self, state: &State, exit: NodeId) -> Vec<Holder> {
        let (terms, abi) = (self.case.terms, self.case.program.abi);
        let held = |reg| state.register(reg).map(|held| &held.holder);
        let first = self.case.values.traces[exit].returned.unwrap_or(Value::GARBAGE);
        let first = state.facts.resolve(terms, first);
        let is_sure = |&reg: &Reg| match held(reg) {
            Some(holder) if reg == abi.results[0] => {
                !state.second_is_cleared
                    && !tags::is_packed_with_tag(self.case, first, holder.bits())
            }
            _ => reg != abi.results[1] || self.returns_second(state, first),
        };
        let holding = self.returns.surely.iter().filter(|&&reg| held(reg).is_some());
        let (surely, doubted): (Vec<Reg>, Vec<Reg>) = holding.copied().partition(is_sure);
        let mut returned = Vec::from_iter(surely.into_iter().filter_map(held).cloned());
        let perhaps = self.returns.perhaps.iter().chain(&doubted).filter_map(|&reg| held(reg));
        returned.extend(perhaps.map(|holder| holder.doubted(exit, Cause::ReturnRegister)));
        // A large result goes to memory that the caller points to. System V returns that pointer.
        let result_area = terms.entry(abi.indirect_result);
        let is_indirect = !abi.arguments.contains(&abi.indirect_result)
            || self.case.values.traces[exit].returned == Some(result_area);
        let in_area =
            state.memory.iter().filter(|(span, _)| is_indirect && span.at.base == result_area);
        for (_, holder) in in_area {
            let doubt = self.area_doubt.get_or_init(|| area::doubt(self.case, &self.sites));
            returned.push(doubt.map_or_else(|| holder.clone(), |it| holder.doubted(exit, it)));
            if abi.arguments.contains(&abi.indirect_result) {
                self.case.assume(assumption::LARGE_RESULT);
            }
        }
        if state.memory.iter().any(|(span, _)| !span.roots.has(Roots::STACK))
            || self.kind == Fold::Memory
        {
            self.case.assume(assumption::NO_ALIAS);
        }
        returned
    }

    /// Whether the second result register is part of the value on this path. A barrier can keep a
    /// sum alive there, and the first word may be a tag that says `None`.
    fn returns_second(&self, state: &State, first: Value) -> bool {
        let terms = self.case.terms;
        state.second_is_moved
            && match terms.as_constant(terms.low_part(first, 1)) {
                // Of two tags that come with the outcome, one has no use for it.
                Some(tag) => *self.findings.borrow_mut().tag.get_or_insert(tag) == tag,
                None => {
                    let word = terms.properties(first).max() > u32::MAX.into();
                    word && !matches!(terms.term(first), Term::Insert { .. } | Term::Join { .. })
                        && !tags::may_be_tag(self.case, first)
                        || self.case.values.induction_variable(terms.locate(first).base).is_some()
                }
            }
    }

    /// A load, in a later loop, of memory that still holds the outcome. The path has left that loop
    /// out, but its count may be that of the loop that stored.
    fn skipped_load(&self, state: &State, path: &[NodeId]) -> Option<Doubt> {
        let case = self.case;
        state.memory.first()?;
        let later = case.graph.reached_from([path[0]], |_, _| true);
        let on_path: FxHashSet<NodeId> = path.iter().copied().collect();
        let loads_it = |&node: &NodeId| {
            let mut effects = case.graph.nodes[node].effects().iter().enumerate();
            effects.any(|(index, effect)| {
                let Effect::Load { to, address } = *effect else { return false };
                let address = case.values.traces[node].operand(case.terms, index, address);
                let span = Span::new(case.terms, address, to.place.size.into());
                case.terms.properties(address).born.is_some() && state.may_hold(case, &span, node)
            })
        };
        let is_skipped = |&node: &NodeId| {
            later[node]
                && !self.leads_to_site[node]
                && !on_path.contains(&node)
                && case.analysis.loops.innermost[node].is_some()
        };
        let node = case.graph.ids().filter(is_skipped).find(loads_it)?;
        Some(Doubt { node, cause: Cause::MayAlias })
    }

    /// Why a path that loses the outcome is no certain witness.
    fn doubt_about(&self, path: &[NodeId]) -> Option<Doubt> {
        let case = self.case;
        let mut trips: FxHashMap<NodeId, usize> = FxHashMap::default();
        path.iter()
            .filter(|&&node| self.sites[node])
            .for_each(|&site| *trips.entry(site).or_default() += 1);
        // A loop with a constant count may end before a slow loss is complete.
        let is_too_slow = |&(site, count): &(NodeId, usize)| {
            let around =
                case.analysis.loops.innermost[site].map(|index| &case.analysis.loops.all[index]);
            count > 3
                && (count > Variants::MOST
                    || around.is_none_or(|found| Ending::of(case, found).bounds(case).is_empty()))
        };
        let repeated = trips.into_iter().filter(is_too_slow).min();
        let is_real = || case.replay(case.values.facts_at(case.graph, path[0]), path).is_some();
        match repeated {
            Some((node, _)) => Some(Doubt { node, cause: Cause::ManyTrips }),
            _ if !is_real() => Some(Doubt { node: path[0], cause: Cause::Contradiction }),
            _ => None,
        }
    }
}

/// The nodes in no loop that are a few steps after one of the `chosen` loops.
fn ways_out(case: &Case<'_>, chosen: &[bool]) -> Vec<bool> {
    const NEAR: usize = 12;
    let innermost = &case.analysis.loops.innermost;
    let mut steps_left = Vec::from_iter(innermost.iter().map(|it| match it {
        Some(index) if chosen[*index] => NEAR + 1,
        _ => 0,
    }));
    for node in case.graph.ids().filter(|&node| innermost[node].is_none()) {
        let most = case.graph.predecessors[node].iter().map(|&from| steps_left[from]).max();
        steps_left[node] = most.unwrap_or(0).saturating_sub(1);
    }
    steps_left.into_iter().map(|left| (1..=NEAR).contains(&left)).collect()
}
