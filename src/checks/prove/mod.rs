//! Contracts into verdicts with evidence. Knows no instruction set and does no I/O.

mod always;
mod assumption;
mod bans;
mod bounds;
mod case;
mod clocked;
mod estimate;
mod failure;
mod flattened;
mod fold;
mod handoff;
mod hidden;
mod inlined;
mod mnemonic;
mod obstacle;
mod once;
mod paths;
mod pattern;
mod rivals;
mod size;
mod skips;
mod stack;
mod timing;
mod trips;
mod vectorized;
mod work;

pub(crate) use bans::Ban;
use bans::BanSearch;
use case::Case;
pub(crate) use inlined::suit_copies;
pub(crate) use mnemonic::MnemonicPattern;
pub(crate) use pattern::{CLASS_PREFIX, InstructionPattern};
use stack::StackLimit;
pub(crate) use timing::prove_timing;
use vectorized::Vectorized;
pub(crate) use work::Work;

use super::baseline::Baseline;
use super::contract::{Fold, Nesting, Rules, Scope};
use super::keys;
use crate::analysis::{CallGraph, FunctionId, Program};
use crate::base::parallel;
use crate::base::verdict::{Check, Proof};
use crate::flow::known::Focus;
use crate::image::Function;
use crate::machine::Level;

/// One thing that a key asks of a function.
pub(crate) enum Question {
    EachTrip(Work),
    EachReturn(Work),
    Folded(Fold),
    Never(Ban),
    /// So many instructions.
    AtMost(usize),
    Somewhere(InstructionPattern),
    /// On vectors of at least so many bits.
    Vectorized(usize),
    /// So many bytes.
    StackAtMost(usize),
    RunsOn(Level),
}

/// Proves some rules on some functions of one file.
pub(crate) struct Prover<'a> {
    pub graph: &'a CallGraph<'a>,
    focus: Focus,
    nesting: Nesting,
    scope: Scope,
    numbers_arguments: bool,
    each_trip: Vec<Work>,
    each_return: Vec<Work>,
    folds: Vec<Fold>,
    bans: Vec<BanSearch>,
    sizes: Vec<usize>,
    wanted: Vec<BanSearch>,
    vectorized: Option<Vectorized<'a>>,
    stack: Option<StackLimit>,
    /// What the searches for bans and for the stack take for granted.
    of_callbacks: &'static [&'static str],
    /// With each member that has some of the functions.
    baseline: Option<(Level, Vec<(usize, Baseline<'a>)>)>,
}

/// For one function, with no archive around it.
pub(crate) fn prove(program: &Program<'_>, function: &Function, rules: &Rules) -> Proof {
    let graph = CallGraph::new(std::slice::from_ref(program));
    Prover::new(&graph, rules, &[(0, function)]).prove(0, function)
}

impl<'a> Prover<'a> {
    /// Searches for what is banned, once for all `functions`. Each is given with its member's index.
    pub fn new(
        graph: &'a CallGraph<'a>,
        rules: &Rules,
        functions: &[(usize, &Function)],
    ) -> Prover<'a> {
        let (mut each_trip, mut each_return, mut folds, mut bans, mut sizes) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut wanted, mut vectorized, mut stack, mut baseline) = (Vec::new(), None, None, None);
        for question in keys::questions(rules) {
            match question {
                Question::EachTrip(work) => each_trip.push(work),
                Question::EachReturn(work) => each_return.push(work),
                Question::Folded(kind) => folds.push(kind),
                Question::Never(ban) => bans.push(ban),
                Question::AtMost(most) => sizes.push(most),
                Question::Somewhere(pattern) => wanted.push(pattern),
                Question::Vectorized(bits) => vectorized = Some(Vectorized::new(graph, bits)),
                Question::RunsOn(level) => {
                    let members = Vec::from_iter(functions.chunk_by(|a, b| a.0 == b.0));
                    let tried = parallel::map(&members, |own| {
                        let starts = own.iter().filter(|it| !it.1.range.is_empty());
                        let starts = Vec::from_iter(starts.map(|it| it.1.range.start));
                        (
                            own[0].0,
                            Baseline::of(&graph.members[own[0].0].code, Some(&level), &starts),
                        )
                    });
                    baseline = Some((level, tried));
                }
                Question::StackAtMost(most) => {
                    stack = Some(StackLimit::new(graph, most, functions))
                }
            }
        }
        let callees =
            each_trip.iter().chain(&each_return).filter_map(Work::callee).cloned().collect();
        let focus =
            Focus { callees, buffer: rules.buffer.and_then(|number| number.checked_sub(1)) };
        let Rules { nesting, scope, .. } = *rules;
        let search = |ban| BanSearch::new(graph, &focus, ban, (scope, None), functions);
        let bans = Vec::from_iter(bans.into_iter().map(search));
        let find = |pattern| BanSearch::of_wanted(graph, pattern, None, functions);
        let wanted = wanted.into_iter().map(find).collect();
        let follows_callbacks = !bans.is_empty() || stack.is_some();
        Prover {
            of_callbacks: if follows_callbacks { assumption::of_callbacks(graph) } else { &[] },
            graph,
            focus,
            nesting,
            scope,
            numbers_arguments: rules.numbers_arguments(),
            each_trip,
            each_return,
            folds,
            bans,
            sizes,
            wanted,
            vectorized,
            stack,
            baseline,
        }
    }

    fn baseline_of(&self, member: usize) -> Option<(&Level, &Baseline<'a>)> {
        let (level, tried) = self.baseline.as_ref()?;
        Some((level, &tried.iter().find(|it| it.0 == member)?.1))
    }

    /// For rules that suit a whole file, whose member it was made for.
    pub fn prove_file(&self, member: usize, except: &[String]) -> Option<Proof> {
        let (level, tried) = self.baseline_of(member)?;
        let identity = |member: usize| self.graph.members[member].image.file_identity();
        let is_first = member == 0 || identity(member - 1) != identity(member);
        let mut proof = tried.prove_file(level, except);
        proof.checks.extend(tried.unread_members().filter(|_| is_first));
        Some(proof)
    }

    /// `function` must be among those that it was made for.
    pub fn prove(&self, member: usize, function: &Function) -> Proof {
        let program = &self.graph.members[member];
        let mut proof = self.prove_work(program, function);
        if let Some(vectorized) = &self.vectorized {
            proof.checks.push(vectorized.check(member, function, None));
            proof.assumptions.extend([assumption::ABI, assumption::IN_BOUNDS]);
        }
        for wanted in &self.wanted {
            proof.checks.push(wanted.check_presence(self.graph, member, function));
            proof.assumptions.push(assumption::ABI);
        }
        for ban in &self.bans {
            proof.checks.push(ban.check(self.graph, member, function));
            proof.assumptions.extend([assumption::ABI, assumption::IMPORTS_UNSEEN]);
        }
        let count = |&most: &usize| size::check(program, function, &self.focus, self.scope, most);
        proof.checks.extend(self.sizes.iter().map(count));
        if let Some(stack) = &self.stack {
            proof.checks.push(stack.check(self.graph, FunctionId::of(member, function)));
            proof.assumptions.extend([
                assumption::ABI,
                assumption::IN_BOUNDS,
                assumption::NO_ALIAS,
            ]);
        }
        proof.assumptions.extend(self.of_callbacks);
        proof.assumptions.extend(self.numbers_arguments.then_some(assumption::NUMBERED));
        assumption::tidy(&mut proof);
        if let Some((level, tried)) = self.baseline_of(member) {
            let own = tried.prove_function(level, function.range.start);
            proof.checks.extend(own.checks);
            proof.assumptions.extend(own.assumptions);
        }
        proof
    }

    /// What the function does, as against what it must not do.
    fn prove_work(&self, program: &Program<'_>, function: &Function) -> Proof {
        let Prover { each_trip, each_return, folds, .. } = self;
        let mut keys: Vec<&'static str> = each_trip.iter().map(Work::key).collect();
        keys.extend(each_return.iter().map(|_| "always_calls"));
        keys.extend(folds.iter().map(|_| "fold"));
        if keys.is_empty() {
            return Proof::default();
        }
        let judge = |case: &Case<'_>| {
            let mut checks: Vec<Check> = each_trip
                .iter()
                .map(|work| trips::check(case, work, each_trip, self.nesting))
                .collect();
            checks.extend(each_return.iter().map(|work| always::check(case, work)));
            let all: Vec<&Work> = each_trip.iter().chain(each_return).collect();
            checks.extend(folds.iter().flat_map(|&kind| fold::check_all(case, &all, kind)));
            checks
        };
        Case::judge(program, function, &self.focus, &judge)
            .unwrap_or_else(|| obstacle::too_large(&keys))
    }
}
