//! What one function amounts to, apart from its callees. It is worked out once, and kept.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::cfg::{Callee, Obstacle, Step};
use super::values::SystemCall;
use super::{Analysis, Destinations, Program};
use crate::flow::NodeId;
use crate::image::Function;
use crate::machine::{Classes, Feature, FlowKind, Instruction};

/// With a `gap`, each list has only what was seen before it, and nothing is known of the rest.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    /// The first place past which its code is not known, and why.
    pub gap: Option<(u64, Obstacle)>,
    /// Whether a call of it can come back. `None` if that is not known.
    pub returns: Option<bool>,
    /// Its calls, tail calls and system calls, in the order of its graph.
    pub calls: Vec<CallSite>,
    pub destinations: Destinations,
    /// The functions and imports whose addresses it takes, each with where. Others may call them.
    pub hands_out: Vec<(u64, u64)>,
    /// All that it can return, if those are constants, as an IFUNC's resolver's are.
    pub results: Option<Vec<u64>>,
    /// Each mnemonic that it executes, with the first place, in the order of its graph.
    pub executes: Vec<(Box<str>, u64)>,
    pub classes: Classes,
    pub features: BTreeSet<Feature>,
    /// The most bytes that it uses below the stack pointer of entry, the red zone included.
    /// `None` if that is not known, as with `alloca`.
    pub stack: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct CallSite {
    pub address: u64,
    /// `None` for a system call instruction.
    pub callee: Option<Arc<Callee>>,
    /// For that instruction, and for a call to the C library's `syscall`.
    pub system_call: Option<SystemCall>,
    pub comes_back: bool,
}

impl Program<'_> {
    pub fn summary(&self, function: &Function) -> Arc<Summary> {
        let start = function.range.start;
        self.summaries.get_or(start, || {
            let summary = match self.sketch(function) {
                Some(analysis) => Summary {
                    destinations: analysis.destinations(),
                    hands_out: self.hand_outs(function, &analysis),
                    ..Summary::of(self, &analysis, |_| true)
                },
                None => Summary { gap: Some((start, Obstacle::TooLarge)), ..Summary::default() },
            };
            let returns = match self.code.may_return(start) {
                true if summary.gap.is_some() => None,
                returns => Some(returns),
            };
            Arc::new(Summary { returns, ..summary })
        })
    }
}

impl Summary {
    /// What the nodes that `is_wanted` accepts execute and call.
    pub fn of(
        program: &Program<'_>,
        analysis: &Analysis,
        is_wanted: impl Fn(NodeId) -> bool,
    ) -> Summary {
        let mut summary = Summary { gap: analysis.first_obstacle(), ..Summary::default() };
        let mut mnemonics = FxHashSet::default();
        let handlers = program.handlers(analysis);
        for id in analysis.graph.ids().filter(|&id| is_wanted(id)) {
            let (node, system_call) =
                (&analysis.graph.nodes[id], analysis.values.traces[id].system_call());
            let address = node.address();
            summary.add(&node.instruction, &mut mnemonics);
            let callee = match &node.step {
                Step::Call(callee) => Some(callee.clone()),
                Step::Trap => None,
                _ => continue,
            };
            let comes_back = !node.successors.is_empty();
            summary.calls.push(CallSite { address, callee, system_call, comes_back });
        }
        // Handlers lie within a part of the function only if they go back into that part.
        if analysis.graph.ids().all(&is_wanted) || handlers.rejoins.iter().any(|&id| is_wanted(id))
        {
            for (instruction, callee) in &handlers.code {
                summary.add(instruction, &mut mnemonics);
                summary.calls.extend(call_in_handler(program, instruction, *callee));
            }
            summary.gap = summary.gap.or(handlers.lost_at.map(|at| (at, Obstacle::UnresolvedJump)));
        }
        if summary.gap.is_none() {
            let frame = analysis.frame(program);
            summary.results = results(analysis);
            summary.stack = frame.is_bounded.then_some(frame.bytes.max(frame.stored));
        }
        summary
    }

    fn add<'i>(&mut self, instruction: &'i Instruction, mnemonics: &mut FxHashSet<&'i str>) {
        let mnemonic = instruction.mnemonic();
        if !mnemonic.is_empty() && mnemonics.insert(mnemonic) {
            self.executes.push((mnemonic.into(), instruction.address));
        }
        let traits = instruction.traits();
        self.classes.add_all(traits.classes);
        self.features.extend(traits.features.iter().flatten().cloned());
    }
}

fn call_in_handler(
    program: &Program<'_>,
    instruction: &Instruction,
    called: Option<u64>,
) -> Option<CallSite> {
    let (callee, system_call) = match (instruction.meaning().flow, called) {
        (_, Some(called)) => (Some(program.callee(called)), None),
        (FlowKind::Call, None) => (Some(Arc::default()), None),
        (FlowKind::SystemCall, _) => (None, Some(SystemCall::Unknown)),
        _ => return None,
    };
    let comes_back = called.is_none_or(|called| program.code.may_return(called));
    Some(CallSite { address: instruction.address, callee, system_call, comes_back })
}

fn results(Analysis { graph, values, .. }: &Analysis) -> Option<Vec<u64>> {
    let mut results = Vec::new();
    for exit in graph.exits() {
        for source in values.sources(values.traces[exit].returned?, |value| value)? {
            results.push(values.terms.as_constant(source)?);
        }
    }
    Some(results)
}
