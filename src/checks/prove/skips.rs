//! Loops whose every trip does the work, but whose trips may pass over iterations of the source: in
//! the `next` of a `filter`, or where a compiler has joined a `continue` to the iteration after it.

use rustc_hash::FxHashSet;

use super::bounds::{self, Ending, Exit};
use super::trips::Trips;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Facts, Location, Roots, Term, Value};
use crate::base::verdict::{Check, Verdict};
use crate::flow::{Digraph, Loop, NodeId, known};

/// How far into a result in memory its tag is looked for.
const LARGEST_RESULT: i64 = 64;

impl Trips<'_> {
    pub fn passes_over(&self, found: &Loop) -> Option<Check> {
        self.steps_twice(found).or_else(|| self.ended_by_callee(found))
    }

    /// `unproven` if on some trips the counter is tested against the loop's end twice with no work
    /// between, and so steps further.
    fn steps_twice(&self, found: &Loop) -> Option<Check> {
        let (case, terms) = (self.case, self.case.terms);
        let ending = Ending::of(case, found);
        let stem = |value| bounds::stem(case, value);
        let is_uneven = |&join: &Value| {
            let inputs = case.values.join_inputs(join).into_iter().flatten();
            let mut later = inputs.filter(|it| found.contains(it.0));
            let own = |it| if stem(it) == join { Value::ZERO } else { stem(it) };
            case.values.induction_variable(join).is_none()
                && later.all(|it| case.values.sources(it.1, own) == Some(vec![Value::ZERO]))
        };
        ending.carried_by(case, found).iter().any(is_uneven).then_some(())?;
        let limit = |exit: &Exit| {
            let parts = exit.2.subjects().into_iter().flat_map(|it| terms.linear(it).1);
            let mut fixed = parts.map(|it| stem(it.0));
            fixed.find(|&it| !terms.properties(it).is_renamed_at(found.nodes[0]))
        };
        let tests = ending.exits.iter().filter(|exit| !bounds::tests_data(case, exit, found));
        let tests = Vec::from_iter(tests.filter_map(|exit| Some((exit.0, limit(exit)?))));
        let is_optional = |test| {
            let others = Vec::from_iter(found.nodes.iter().copied().filter(|&it| it != test));
            case.graph.cycles_within(&others, |_, _| true).concat().iter().any(|&it| self.sites[it])
        };
        let path = tests.iter().find_map(|&(first, limit)| {
            let is_idle = |node| found.contains(node) && !self.sites[node];
            let is_again = |node| node != first && tests.contains(&(node, limit));
            let path = case.find_path(first, Facts::default(), is_idle, is_again)?;
            (is_optional(first) || is_optional(path[path.len() - 1])).then_some(path)
        })?;
        let message = format!("a trip may pass over an iteration without {}", self.work.doing());
        Some(
            self.verdict(Verdict::Unproven, message)
                .note(case.address(path[0]), "tests for the loop's end")
                .note(case.address(path[path.len() - 1]), "tests for it again")
                .help("do the work on every trip, and move any condition out of the timed loop"),
        )
    }

    /// `unproven` if the loop ends only when a callee says so that has a loop of its own.
    fn ended_by_callee(&self, found: &Loop) -> Option<Check> {
        let (case, nodes) = (self.case, &self.case.graph.nodes);
        let is_own_call = |&&id: &&NodeId| {
            nodes[id].context == nodes[found.nodes[0]].context
                && nodes[id].step.callee().is_some_and(|it| !it.is_measured && it.model.is_none())
        };
        let calls = Vec::from_iter(found.nodes.iter().filter(is_own_call));
        calls.first()?;
        let calls = Vec::from_iter(calls.into_iter().map(|&id| (id, self.run_by(id, found))));
        let mut culprit = None;
        for exit in Ending::of(case, found).exits {
            let tested = self.tested_by(&exit, found);
            let is_stepper = |(call, run): &&(NodeId, FxHashSet<NodeId>)| {
                self.decides(*call, run, &tested, found) && self.may_search(*call, run, found)
            };
            let is_outcome = |&it: &Value| self.maker(it).is_some_and(|node| self.sites[node]);
            match calls.iter().find(is_stepper) {
                Some(stepper) => culprit = Some(stepper.0),
                None if tested.iter().any(is_outcome) => {}
                None => return None,
            }
        }
        let message =
            format!("a callee that ends the loop may go round without {}", self.work.doing());
        Some(
            self.verdict(Verdict::Unproven, message)
                .note(case.address(culprit?), "may pass over items, as a `filter` does")
                .help("optimise, or collect the items before the timed loop"),
        )
    }

    /// The call, with the nodes of `found` that are spliced in there.
    fn run_by(&self, call: NodeId, found: &Loop) -> FxHashSet<NodeId> {
        let nodes = &self.case.graph.nodes;
        let (mut run, mut pending) = (FxHashSet::default(), vec![call]);
        while let Some(id) = pending.pop() {
            if run.insert(id) {
                let is_inside = |it: &&NodeId| {
                    nodes[**it].context != nodes[call].context && found.contains(**it)
                };
                pending.extend(nodes[id].successors.iter().filter(is_inside));
            }
        }
        run
    }

    /// What `exit` depends on within a trip, by way of the frame and of callees too.
    fn tested_by(&self, exit: &Exit, found: &Loop) -> FxHashSet<Value> {
        let (values, terms) = (self.case.values, self.case.terms);
        let (mut seen, mut pending) = (FxHashSet::default(), exit.2.subjects().into_vec());
        while let Some(value) = pending.pop() {
            if !seen.insert(value) || !terms.properties(value).is_renamed_at(found.nodes[0]) {
                continue;
            }
            pending.extend(terms.term(value).inputs());
            pending.extend(values.join_inputs(value).into_iter().flatten().map(|it| it.1));
            pending.extend(self.case.analysis.reloaded(value).into_iter().flatten());
            if let Term::Result { node, .. } = terms.term(value) {
                let given = values.traces[node].call.iter().flat_map(|it| it.arguments.first());
                seen.extend(given.filter(|_| !self.sites[node]));
            }
        }
        seen
    }

    fn maker(&self, value: Value) -> Option<NodeId> {
        match self.case.terms.term(value) {
            Term::Join { node, .. } | Term::Result { node, .. } | Term::Loaded { node, .. } => {
                Some(node)
            }
            _ => None,
        }
    }

    /// Whether what is `tested` comes from the call that has `run`, or from a variable that it is
    /// given, and from no counter of the loop's own.
    fn decides(
        &self,
        call: NodeId,
        run: &FxHashSet<NodeId>,
        tested: &FxHashSet<Value>,
        found: &Loop,
    ) -> bool {
        let (case, terms) = (self.case, self.case.terms);
        let in_frame = |it: &Value| terms.roots(*it) == Roots::STACK;
        let is_made = |&it: &Value| self.maker(it).is_some_and(|it| run.contains(&it));
        let is_given = || {
            let trace = &case.values.traces[call];
            // Unoptimised code stores its arguments first of all.
            let stored = run.iter().flat_map(|&it| case.analysis.stores(it)).map(|it| it.value);
            let first = trace.call.iter().flat_map(|it| it.arguments.first().copied());
            let area = trace.call.iter().flat_map(|it| it.result_area);
            let reach = trace.call.as_ref().filter(|it| it.may_return_in_memory);
            let reach = reach.map_or(1, |_| LARGEST_RESULT);
            let given = stored.chain(first).chain(area).filter(in_frame).map(|it| terms.locate(it));
            let is_tested = |start: Location| {
                let mut places =
                    tested.iter().filter(|it| in_frame(it)).map(|&it| terms.locate(it));
                places.any(|it| {
                    it.base == start.base
                        && (0..reach).contains(&it.offset.wrapping_sub(start.offset))
                })
            };
            given.into_iter().any(is_tested)
        };
        let has_counter = || {
            let own = found.nodes.iter().filter(|it| !run.contains(it));
            let steps = own.flat_map(|&it| case.analysis.stores(it)).any(|store| {
                let before = terms.locate(terms.low_part(store.value, 4));
                let Term::Loaded { address, .. } = terms.term(before.base) else { return false };
                address == store.address && before.offset != 0 && tested.contains(&address)
            });
            let is_counter = |&it: &Value| {
                self.maker(it).is_some_and(|it| found.headers.contains(&it))
                    && case.values.induction_variable(it).is_some()
            };
            steps || tested.iter().any(is_counter)
        };
        (tested.iter().any(is_made) || is_given()) && !has_counter()
    }

    /// Whether the call that has `run` can go round some loop, and does not do the work.
    fn may_search(&self, call: NodeId, run: &FxHashSet<NodeId>, found: &Loop) -> bool {
        let (case, innermost) = (self.case, &self.case.analysis.loops.innermost);
        let goes_round = |&id: &NodeId| match &case.graph.nodes[id].step {
            _ if innermost[id].is_some_and(|it| !std::ptr::eq(&self.loops[it], found)) => true,
            Step::Call(callee) if callee.is_local => case.callees.may_loop(callee),
            Step::Call(callee) => callee.names.iter().any(|it| known::is_iterator_adapter(it)),
            _ => false,
        };
        let mut names = case.graph.nodes[call].step.callee().into_iter().flat_map(|it| &it.names);
        !run.iter().any(|&id| self.sites[id])
            && !names.any(|it| known::yields_every_item(it))
            && !case.program.reads_clock(&case.graph.nodes[call])
            && run.iter().any(goes_round)
    }
}
