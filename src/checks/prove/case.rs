//! One function under examination: its analysis, and what the checks share.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::hidden::Callees;
use super::{assumption, obstacle};
use crate::analysis::cfg::Graph;
use crate::analysis::values::{Terms, Values};
use crate::analysis::{Analysis, Program, Splicing};
use crate::base::verdict::{Check, Proof, Verdict};
use crate::flow::Digraph;
use crate::flow::NodeId;
use crate::flow::known::Focus;
use crate::image::Function;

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
    assumptions: RefCell<Vec<&'static str>>,
    /// Callees that a check found it must see into.
    wanted: RefCell<FxHashSet<u64>>,
}

impl Case<'_> {
    /// Runs `checks`, and again with more callees spliced in if they ask for that.
    /// `None` if the function is too large.
    pub fn judge(
        program: &Program<'_>,
        function: &Function,
        focus: &Focus,
        checks: impl Fn(&Case<'_>) -> Vec<Check>,
    ) -> Option<Proof> {
        const ATTEMPTS: usize = 3;
        let callees = Callees::new(program, focus);
        let mut required = FxHashSet::default();
        let mut proof = None;
        for _ in 0..ATTEMPTS {
            let splicing = Splicing::Small { required: required.clone() };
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
                assumptions: RefCell::new(vec![assumption::ABI, assumption::IN_BOUNDS]),
                wanted: RefCell::new(required.clone()),
            };
            let checks = checks(&case).into_iter().map(|check| case.qualify(check)).collect();
            proof = Some(Proof { checks, assumptions: case.assumptions.take() });
            let known = required.len();
            required = case.wanted.take();
            if required.len() == known {
                break;
            }
        }
        proof
    }

    /// A pass needs all the code, and a witness must not rest on a guess.
    fn qualify(&self, check: Check) -> Check {
        let guessed = self.analysis.guessed_jumps.iter().find(|jump| check.path.contains(jump));
        match (check.verdict, guessed) {
            (Verdict::Pass, _) => obstacle::first(self.analysis, check.key).unwrap_or(check),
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

    pub fn address(&self, node: NodeId) -> u64 {
        self.graph.nodes[node].address()
    }

    pub fn addresses(&self, nodes: &[NodeId]) -> Vec<u64> {
        let real = nodes.iter().filter(|&&node| !self.graph.nodes[node].is_implied);
        real.map(|&node| self.address(node)).collect()
    }
}
