//! What one function amounts to, apart from its callees. It is worked out once, and kept.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::cfg::{Callee, Obstacle, Step};
use super::frame::{Frame, Growth};
use super::operation::{Operation, classes_of_call};
use super::values::SystemCall;
use super::{Analysis, Destinations, Program};
use crate::base::order::distinct;
use crate::flow::NodeId;
use crate::image::Function;
use crate::machine::{Classes, Feature, FlowKind, Instruction};

/// With a `gap`, each list has only what was seen before it, and nothing is known of the rest.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    /// The address of its first instruction.
    pub start: u64,
    /// The first place past which its code is not known, and why.
    pub gap: Option<(u64, Obstacle)>,
    /// Whether a call of it can come back. `None` if that is not known.
    pub returns: Option<bool>,
    /// Its calls, tail calls and system calls, in the order of its graph.
    pub calls: Vec<CallSite>,
    /// Those of its clean-ups that come back, as a destructor's does while an exception passes.
    pub cleanup_calls: Vec<CallSite>,
    pub destinations: Destinations,
    /// The functions and imports whose addresses it takes, each with where. Others may call them.
    pub hands_out: Vec<(u64, u64)>,
    /// Those that it takes only for the message of a panic, such as a `Display`.
    pub formatters: Vec<(u64, u64)>,
    /// All that it can return, if those are constants, as an IFUNC's resolver's are.
    pub results: Option<Vec<u64>>,
    /// The first of each mnemonic and set of classes that it executes, in the order of its graph.
    pub executes: Vec<Operation>,
    pub has_loop: bool,
    /// Whether no call of it can return or go round.
    pub is_doomed: bool,
    pub classes: Classes,
    /// In order.
    pub features: Vec<Feature>,
    /// The most bytes that it uses below the stack pointer of entry, the red zone included.
    /// `None` if that is not known, as with `alloca`.
    pub stack: Option<u64>,
    pub frame: Frame,
    /// Whether more values might show it to take less stack.
    pub has_rough_stack: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct CallSite {
    pub address: u64,
    /// `None` for a system call instruction.
    pub callee: Option<Arc<Callee>>,
    /// For that instruction, and for a call to the C library's `syscall`.
    pub system_call: Option<SystemCall>,
    pub comes_back: bool,
    /// Whether the function can neither return nor go round after it.
    pub is_doomed: bool,
    /// The most that the stack pointer is below that of entry when the callee starts.
    pub depth: u64,
}

impl CallSite {
    /// A call that another function may make of `callee`, whose address is taken at `address`.
    pub fn of_callback(address: u64, callee: Arc<Callee>) -> CallSite {
        let callee = Some(callee);
        CallSite {
            address,
            callee,
            system_call: None,
            comes_back: true,
            is_doomed: false,
            depth: 0,
        }
    }
}

impl Program<'_> {
    /// Its stack may be rough: see [`Program::summary_with_exact_stack`].
    pub fn summary(&self, function: &Function) -> Arc<Summary> {
        let start = function.range.start;
        self.summaries.get_or(start, || self.summarise(function, self.sketch(function)))
    }

    /// A sketch knows no index's range, so where that may matter the function is read again.
    pub fn summary_with_exact_stack(&self, function: &Function) -> Arc<Summary> {
        let sketched = self.summary(function);
        if !sketched.has_rough_stack {
            return sketched;
        }
        self.exact_summaries.get_or(function.range.start, || match self.analyse_alone(function) {
            None => sketched,
            exact => self.summarise(function, exact),
        })
    }

    fn summarise(&self, function: &Function, analysis: Option<Analysis>) -> Arc<Summary> {
        let start = function.range.start;
        let mut summary = Summary { gap: Some((start, Obstacle::TooLarge)), ..Summary::default() };
        if let Some(analysis) = analysis {
            summary = Summary::of(self, &analysis, &|_| true, &|_| false);
            summary.destinations = analysis.destinations();
            [summary.hands_out, summary.formatters] = self.hand_outs(function, &analysis);
            summary.has_rough_stack =
                analysis.detail.is_sketch() && summary.gap.is_none() && summary.frame.is_rough();
        }
        summary.returns = match self.code.may_return(start) {
            true if summary.gap.is_some() => None,
            returns => Some(returns),
        };
        Arc::new(summary)
    }
}

impl Summary {
    /// What the nodes that `is_wanted` accepts execute and call, with the handlers that go back to
    /// them and those whose addresses `owns` accepts.
    pub fn of(
        program: &Program<'_>,
        analysis: &Analysis,
        is_wanted: &dyn Fn(NodeId) -> bool,
        owns: &dyn Fn(u64) -> bool,
    ) -> Summary {
        let (graph, frame) = (&analysis.graph, analysis.frame(program));
        let start = graph.nodes[0].address();
        let mut summary =
            Summary { start, gap: analysis.first_obstacle(), frame, ..Summary::default() };
        let (mut seen, goes_on) = (FxHashSet::default(), analysis.goes_on());
        let handlers = program.handlers(analysis);
        summary.is_doomed = goes_on.first() == Some(&false) && handlers.code.is_empty();
        for id in graph.ids().filter(|&id| is_wanted(id)) {
            let (node, classes) = (&graph.nodes[id], graph.classes(id));
            if seen.insert((node.instruction.mnemonic(), classes)) {
                summary.add(graph.operation(id));
            }
            summary.features.extend_from_slice(node.instruction.features().unwrap_or_default());
            summary.has_loop |= analysis.loops.innermost[id].is_some();
            let callee = match &node.step {
                Step::Call(callee) => Some(callee.clone()),
                Step::Trap => None,
                _ => continue,
            };
            let pushed = if node.is_implied { 0 } else { program.abi.call_bytes() };
            summary.calls.push(CallSite {
                address: node.address(),
                callee,
                system_call: analysis.values.traces[id].system_call(),
                comes_back: !node.successors.is_empty(),
                is_doomed: !goes_on[id],
                depth: analysis.stack_depth(program, id).unwrap_or(frame.bytes) + pushed,
            });
        }
        let takes_all =
            graph.ids().all(is_wanted) || handlers.rejoins.iter().any(|&id| is_wanted(id));
        let is_taken = |it: &&(Instruction, Option<u64>)| takes_all || owns(it.0.address);
        let in_handlers = frame.bytes.saturating_add(handlers.stack_bytes);
        summary.frame.reach = frame.reach.max(in_handlers);
        summary.frame.growth =
            frame.growth.or(handlers.moves_stack_at.map(|at| (at, Growth::Unknown)));
        for (instruction, called) in handlers.code.iter().filter(is_taken) {
            let site = call_in_handler(program, instruction, *called, in_handlers);
            let callee = site.as_ref().and_then(|site| site.callee.as_deref());
            let classes = classes_of_call(instruction, callee);
            if seen.insert((instruction.mnemonic(), classes)) {
                summary.add(Operation::new(instruction, classes, callee));
            }
            summary.features.extend_from_slice(instruction.features().unwrap_or_default());
            summary.calls.extend(site);
        }
        for (instruction, called) in handlers.cleanups.iter().filter(is_taken) {
            let site = call_in_handler(program, instruction, *called, in_handlers);
            summary.cleanup_calls.extend(site.filter(|site| site.comes_back));
        }
        summary.features = distinct(summary.features);
        let lost_at = handlers.unread.or(handlers.lost_at.filter(|&at| takes_all || owns(at)));
        summary.gap = summary.gap.or(lost_at.map(|at| (at, Obstacle::UnresolvedJump)));
        if summary.gap.is_none() {
            summary.results = results(analysis);
            summary.stack = summary.frame.growth.is_none().then_some(summary.frame.reach);
        }
        summary
    }

    fn add(&mut self, operation: Operation) {
        self.classes.add_all(operation.classes);
        self.executes.extend((!operation.mnemonic.is_empty()).then_some(operation));
    }
}

/// `frame_bytes` is the function's frame, with what its handlers add.
fn call_in_handler(
    program: &Program<'_>,
    instruction: &Instruction,
    called: Option<u64>,
    frame_bytes: u64,
) -> Option<CallSite> {
    let (callee, system_call) = match (instruction.meaning().flow, called) {
        (_, Some(called)) => (Some(program.callee(called)), None),
        (FlowKind::Call, None) => (Some(Arc::default()), None),
        (FlowKind::SystemCall, _) => (None, Some(SystemCall::Unknown)),
        _ => return None,
    };
    let comes_back = called.is_none_or(|called| program.code.may_return(called));
    let (address, depth) = (instruction.address, frame_bytes + program.abi.call_bytes());
    Some(CallSite { address, callee, system_call, comes_back, is_doomed: !comes_back, depth })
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
