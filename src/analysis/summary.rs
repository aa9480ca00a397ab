//! What one function amounts to, apart from its callees. It is worked out once, and kept.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::cfg::{Callee, Obstacle, Step};
use super::values::{SystemCall, Value};
use super::{Analysis, Destinations, Program};
use crate::base::order::distinct;
use crate::flow::{Body, Mention, NodeId};
use crate::image::Function;
use crate::machine::ir::Effect;
use crate::machine::{Classes, Feature};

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
    /// The functions and imports whose addresses it takes, in ascending order. Others may call them.
    pub hands_out: Vec<u64>,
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
            let summary = match self.analyse_alone(function) {
                Some(analysis) => Summary {
                    destinations: analysis.destinations(),
                    hands_out: self.addresses_taken(function, &analysis),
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

    fn addresses_taken(&self, function: &Function, analysis: &Analysis) -> Vec<u64> {
        let cold = analysis.cold_parts(self, function).into_iter().map(|part| part.range);
        let body = Body::read(
            self.image,
            &Vec::from_iter([function.range.clone()].into_iter().chain(cold)),
        );
        let is_function = |&address: &u64| {
            self.image.is_import(address)
                || self.image.ifunc_resolver(address).is_some()
                || self.image.function_range(address).is_some_and(|range| range.start == address)
        };
        let taken = self.code.mentions(&body).filter_map(|(_, mention)| match mention {
            Mention::Address(address) => Some(address).filter(is_function),
            Mention::Transfer(_) => None,
        });
        distinct(taken)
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
        for id in analysis.graph.ids().filter(|&id| is_wanted(id)) {
            let (node, system_call) =
                (&analysis.graph.nodes[id], analysis.values.traces[id].system_call());
            let (address, mnemonic) = (node.address(), node.instruction.mnemonic());
            if !mnemonic.is_empty() && mnemonics.insert(mnemonic) {
                summary.executes.push((mnemonic.into(), address));
            }
            let traits = node.instruction.traits();
            summary.classes.add_all(traits.classes);
            summary.features.extend(traits.features.iter().flatten().cloned());
            let callee = match &node.step {
                Step::Call(callee) => Some(callee.clone()),
                Step::Trap => None,
                _ => continue,
            };
            let comes_back = !node.successors.is_empty();
            summary.calls.push(CallSite { address, callee, system_call, comes_back });
        }
        if summary.gap.is_none() {
            (summary.results, summary.stack) = (results(analysis), stack(program, analysis));
        }
        summary
    }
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

fn stack(program: &Program<'_>, Analysis { graph, values, .. }: &Analysis) -> Option<u64> {
    let terms = &values.terms;
    let entry = terms.entry(program.abi.stack_pointer);
    let offset = |address: Value| {
        Some(terms.locate(address)).filter(|at| at.base == entry).map(|at| at.offset)
    };
    let mut lowest = 0;
    for (node, trace) in graph.nodes.iter().zip(&values.traces) {
        lowest = lowest.min(offset(trace.stack_pointer)?);
        for (index, effect) in node.effects().iter().enumerate() {
            let Effect::Store { address, .. } = *effect else { continue };
            // An array in the red zone is stored to at an index from its start.
            let (start, parts) = terms.linear(trace.operand(terms, index, address));
            if parts.contains(&(entry, 1)) {
                lowest = lowest.min(start as i64);
            }
        }
    }
    Some(lowest.unsigned_abs())
}
