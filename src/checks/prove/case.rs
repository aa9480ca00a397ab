//! One function under examination: its analysis, and what the checks share.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashSet;

use super::hidden::Callees;
use super::{assumption, obstacle};
use crate::analysis::cfg::{Callee, Graph, Step};
use crate::analysis::values::{Location, Roots, Terms, Values};
use crate::analysis::{Access, Analysis, Handlers, Program, Splicing};
use crate::base::verdict::{Check, Proof, Verdict};
use crate::flow::Digraph;
use crate::flow::NodeId;
use crate::flow::known::{self, Focus, THROW};
use crate::image::Function;
use crate::machine::ir::Reg;

struct Attempt {
    proof: Proof,
    /// The checks that pass but for the paths that go on from a handler.
    caught: Vec<usize>,
}

pub(super) struct Case<'a> {
    pub program: &'a Program<'a>,
    pub focus: &'a Focus,
    pub analysis: &'a Analysis,
    pub graph: &'a Graph,
    pub values: &'a Values,
    pub terms: &'a Terms,
    pub callees: &'a Callees<'a>,
    /// Whether each node leads to the function's return.
    pub can_return: Vec<bool>,
    named: OnceCell<FxHashSet<Location>>,
    assumptions: RefCell<Vec<&'static str>>,
    /// Callees that a check found it must see into.
    wanted: RefCell<FxHashSet<u64>>,
}

impl Case<'_> {
    /// Runs `checks`. `None` if the function is too large.
    pub fn judge(
        program: &Program<'_>,
        function: &Function,
        focus: &Focus,
        checks: &dyn Fn(&Case<'_>) -> Vec<Check>,
    ) -> Option<Proof> {
        let Attempt { mut proof, caught } = Case::attempt(program, function, focus, checks, false)?;
        // Nothing says that a callee ever throws, so a fault on such a path is no witness.
        if !caught.is_empty()
            && let Some(closer) = Case::attempt(program, function, focus, checks, true)
        {
            for (index, check) in closer.proof.checks.into_iter().enumerate() {
                if check.verdict == Verdict::Pass && caught.contains(&index) {
                    proof.checks[index] = check;
                }
            }
            proof.assumptions.extend(closer.proof.assumptions);
        }
        Some(proof)
    }

    /// Runs `checks`, and again with more callees spliced in if they ask for that.
    fn attempt(
        program: &Program<'_>,
        function: &Function,
        focus: &Focus,
        checks: &dyn Fn(&Case<'_>) -> Vec<Check>,
        follows_handlers: bool,
    ) -> Option<Attempt> {
        const ATTEMPTS: usize = 3;
        let callees = Callees::new(program, focus);
        let mut required = FxHashSet::default();
        let mut attempt = None;
        for _ in 0..ATTEMPTS {
            let splicing = Splicing::Small { required: required.clone(), follows_handlers };
            let Some(analysis) = program.analyse(function, focus, &splicing) else { break };
            let case = Case {
                program,
                focus,
                analysis: &analysis,
                graph: &analysis.graph,
                values: &analysis.values,
                terms: &analysis.values.terms,
                callees: &callees,
                can_return: analysis.graph.reaching(analysis.graph.exits(), |_, _| true),
                named: OnceCell::new(),
                assumptions: RefCell::new(vec![assumption::ABI, assumption::IN_BOUNDS]),
                wanted: RefCell::new(required.clone()),
            };
            if case.graph.ids().any(|node| case.exits_by_status(node)) {
                case.assume(assumption::LIBC_EXITS);
            }
            if case.values.traces.iter().any(|trace| trace.is_stale) {
                case.assume(assumption::NO_ALIAS);
            }
            let handlers =
                if follows_handlers { Handlers::default() } else { program.handlers(&analysis) };
            let (mut checks, mut caught) = (checks(&case), Vec::new());
            for (index, check) in checks.iter_mut().enumerate() {
                let doubt = case.doubt_from(&handlers, check);
                caught.extend(doubt.is_some().then_some(index));
                *check = doubt.unwrap_or_else(|| case.qualify(check.clone()));
            }
            let proof = Proof { checks, assumptions: case.assumptions.take() };
            attempt = Some(Attempt { proof, caught });
            let known = required.len();
            required = case.wanted.take();
            if required.len() == known {
                break;
            }
        }
        attempt
    }

    fn exits_by_status(&self, node: NodeId) -> bool {
        let node = &self.graph.nodes[node];
        let exits = |callee| self.program.code.exits_by_status(node.address(), callee);
        matches!(&node.step, Step::Call(callee) if node.successors.is_empty() && callee.address.is_some_and(exits))
    }

    /// A call whose exception a handler may catch and go on from, on a path that the graph lacks:
    /// the function's own throw, or a call in a loop that a handler goes back into. For a check of
    /// every return, or if a handler goes on to the start of a timed loop, it is any call.
    fn caught_exception(&self, handlers: &Handlers, is_of_returns: bool) -> Option<NodeId> {
        if handlers.unread.is_some() {
            let throws = |callee: &Callee| !callee.is_measured && callee.model.is_none();
            return self
                .graph
                .ids()
                .find(|&id| self.graph.nodes[id].step.callee().is_some_and(throws));
        }
        handlers.code.first()?;
        let loops = &self.analysis.loops;
        let in_loops = handlers.rejoins.iter().copied().filter(|&id| loops.innermost[id].is_some());
        let after = self.graph.reached_from(in_loops, |_, _| true);
        let is_any = is_of_returns || self.starts_timed_loop(handlers);
        self.graph.ids().find(|&id| match &self.graph.nodes[id].step {
            Step::Call(callee) if callee.is_measured || callee.model.is_some() => false,
            Step::Call(callee) if callee.names.iter().any(|name| name == THROW) => true,
            Step::Call(_) if is_any => true,
            Step::Call(_) => after[id] && (loops.innermost[id].is_some() || !self.can_return[id]),
            _ => false,
        })
    }

    /// Whether a handler goes on from outside every loop to one that may be timed. It may then have
    /// changed what that loop does, or be the way round a loop that the graph lacks.
    fn starts_timed_loop(&self, handlers: &Handlers) -> bool {
        let (graph, innermost) = (self.graph, &self.analysis.loops.innermost);
        let outside = handlers.rejoins.iter().copied().filter(|&id| innermost[id].is_none());
        let after = graph.reached_from(outside, |_, _| true);
        let mut timed = Vec::from_iter(graph.ids().filter(|&id| innermost[id].is_some()));
        let is_measured =
            |&id: &NodeId| graph.nodes[id].step.callee().is_some_and(|it| it.is_measured);
        if timed.iter().any(is_measured) {
            timed.retain(is_measured);
        }
        timed.iter().any(|&id| after[id])
    }

    /// A `longjmp` of its own that may go back to a `setjmp` of its own. The graph ends there.
    fn jump_back(&self) -> Option<NodeId> {
        let calls = |is_wanted: fn(&str) -> bool| {
            self.graph.ids().filter(move |&id| {
                let callee = self.graph.nodes[id].step.callee();
                callee.is_some_and(|it| it.names.iter().any(|name| is_wanted(name)))
            })
        };
        let mut marks = calls(known::is_setjmp).peekable();
        marks.peek()?;
        let after = self.graph.reached_from(marks, |_, _| true);
        calls(known::is_longjmp).find(|&id| after[id])
    }

    /// What a pass becomes if a handler may go on by a path that it has not seen.
    fn doubt_from(&self, handlers: &Handlers, check: &Check) -> Option<Check> {
        let call = self.caught_exception(handlers, check.key == "always_calls");
        let call = call.filter(|_| check.verdict == Verdict::Pass)?;
        let message = "it catches exceptions, and may not hold on a path that goes on from one";
        let doubt = Check::new(check.key, Verdict::Unproven, message);
        Some(
            doubt
                .note(self.address(call), "this may throw")
                .help("move the `try` block into the caller"),
        )
    }

    /// A pass needs all the code, and a witness must not rest on a guess.
    fn qualify(&self, check: Check) -> Check {
        let guessed = self.analysis.guessed_jumps.iter().find(|jump| check.path.contains(jump));
        let jumps_back = |call| {
            let message = "it jumps back to its own `setjmp`, and may not hold on that path";
            Check::new(check.key, Verdict::Unproven, message)
                .note(self.address(call), "jumps back")
                .help("move the `setjmp` into the caller")
        };
        match (check.verdict, guessed) {
            (Verdict::Pass, _) => obstacle::first(self.analysis, check.key)
                .or_else(|| self.jump_back().map(jumps_back))
                .unwrap_or(check),
            (Verdict::Fail, Some(&jump)) => Check { verdict: Verdict::Unproven, ..check }
                .note(jump, "this table has no bounds check, so the path may not exist"),
            _ => check,
        }
    }

    /// A `fail` that says something is nowhere in the function, which only whole code can show.
    pub fn unless_blocked(&self, check: Check) -> Check {
        obstacle::first(self.analysis, check.key).unwrap_or(check)
    }

    pub fn assume(&self, assumption: &'static str) {
        self.assumptions.borrow_mut().push(assumption);
    }

    pub fn want_spliced(&self, callees: impl IntoIterator<Item = u64>) {
        self.wanted.borrow_mut().extend(callees);
    }

    /// Whether some instruction puts this address on the stack into a register, as for a barrier.
    pub fn takes_address(&self, at: Location) -> bool {
        let abi = self.program.abi;
        let is_plain =
            |reg: Reg| reg.is_general() && reg != abi.stack_pointer && reg != abi.frame_pointer;
        let find = || {
            let mut named = FxHashSet::default();
            for (node, trace) in self.graph.nodes.iter().zip(&self.values.traces) {
                let effects = node.effects().iter().enumerate();
                let values = effects
                    .filter(|it| it.1.output().is_some_and(is_plain))
                    .filter_map(|it| trace.written(it.0));
                let pointers = values.filter(|&it| self.terms.roots(it).has(Roots::STACK));
                named.extend(pointers.map(|it| self.terms.locate(it)));
            }
            named
        };
        self.named.get_or_init(find).contains(&at)
    }

    pub fn stores(&self, nodes: &[NodeId]) -> Vec<Access> {
        nodes.iter().flat_map(|&node| self.analysis.stores(node)).collect()
    }

    pub fn loads(&self, nodes: &[NodeId]) -> Vec<Access> {
        nodes.iter().flat_map(|&node| self.analysis.loads(node)).collect()
    }

    pub fn address(&self, node: NodeId) -> u64 {
        self.graph.nodes[node].address()
    }

    pub fn addresses(&self, nodes: &[NodeId]) -> Vec<u64> {
        let real = nodes.iter().filter(|&&node| !self.graph.nodes[node].is_implied);
        real.map(|&node| self.address(node)).collect()
    }
}
