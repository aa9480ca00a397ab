//! `vectorized`: each innermost loop works on vectors, or is the remainder or fallback of one that
//! does. A function or a loop that only hands its work on is judged by its callees' loops.

mod leftovers;

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use leftovers::{Excuse, Leftovers};
use rustc_hash::FxHashSet;

use super::inlined::Region;
use super::obstacle;
use crate::analysis::cfg::{Callee, Obstacle, Step};
use crate::analysis::{Analysis, CallGraph, FunctionId, LoopBody, VectorWork};
use crate::base::memo::Memo;
use crate::base::order::Order;
use crate::base::text::count;
use crate::base::verdict::{Check, Verdict};
use crate::flow::{Digraph, Loop, NodeId};
use crate::image::{Function, demangle, is_moved_body};
use crate::machine::Class;

const KEY: &str = "vectorized";

/// How many functions are looked at for one that is asked about.
const MOST_FUNCTIONS: usize = 512;

const ASK_THE_COMPILER: &str = "ask the compiler why: -fopt-info-vec-missed for gcc, \
    -Rpass-analysis=loop-vectorize for clang, -C remark=loop-vectorize for rustc";

/// A call, and where it is made.
type Call = (u64, Arc<Callee>);

pub(super) struct Vectorized<'a> {
    graph: &'a CallGraph<'a>,
    least_bits: u16,
    own: Memo<FunctionId, Arc<Own>>,
}

/// What a function's own loops show.
#[derive(Default)]
struct Own {
    /// The work of each loop that is wide enough.
    wide: Vec<VectorWork>,
    /// Each other loop's verdict, with the calls of every trip if those may be all its work.
    faults: Vec<(Check, Vec<Call>)>,
    /// If it has no loop: its calls that come back.
    calls: Option<Vec<Call>>,
    /// Its code that lies elsewhere: split-off rests, and OpenMP regions and their like.
    pieces: Vec<Call>,
    /// If it has loops: its other calls that come back.
    asides: Vec<Call>,
    has_loop_in_handler: bool,
}

/// The functions with loops that some calls lead to by way of none, each with the call.
#[derive(Default)]
struct Handed {
    workers: Vec<(u64, FunctionId)>,
    /// A call that may lead to others.
    doubt: Option<u64>,
}

impl<'a> Vectorized<'a> {
    pub fn new(graph: &'a CallGraph<'a>, least_bits: usize) -> Vectorized<'a> {
        Vectorized {
            graph,
            least_bits: least_bits.try_into().unwrap_or(u16::MAX),
            own: Memo::default(),
        }
    }

    pub fn check(&self, member: usize, function: &Function, region: Option<Region<'_>>) -> Check {
        let (id, own) =
            (FunctionId::of(member, function), Arc::new(self.examine(member, function, region)));
        let mut seen = FxHashSet::from_iter([id]);
        let mut pending = VecDeque::from([(None, id, own.clone())]);
        let (mut wide, mut faults) = (Vec::new(), Vec::new());
        while let Some((call, at, own)) = pending.pop_front() {
            let mut handed = own.calls.as_ref().map(|it| self.handed(at, it)).unwrap_or_default();
            for (fault, calls) in &own.faults {
                let inner = self.handed(at, calls);
                if inner.workers.is_empty() {
                    faults.push(
                        call.map_or(fault.clone(), |call| self.in_callee(fault, member, call, at)),
                    );
                }
                handed.doubt = handed.doubt.or(inner.doubt.filter(|_| !inner.workers.is_empty()));
                handed.workers.extend(inner.workers);
            }
            handed.workers.extend(self.handed(at, &own.pieces).workers);
            faults.extend(handed.doubt.map(|place| unseen_callee(call.unwrap_or(place))));
            for (place, worker) in handed.workers.into_iter().filter(|it| seen.insert(it.1)) {
                pending.push_back((call.or(Some(place)), worker, self.own(worker)));
            }
            wide.extend(own.wide.iter().map(|work| (at, work.clone())));
            if seen.len() > MOST_FUNCTIONS {
                faults.push(obstacle::explain(KEY, &Obstacle::TooLarge));
                break;
            }
        }
        let start = region.map_or(id.address, |region| region.0[0].start);
        let worst = faults.into_iter().rev().max_by_key(|fault| fault.verdict);
        let pass = || {
            let mut pass = self.pass(id, &wide)?;
            let others = self.handed(id, &own.asides).workers;
            if let Some(&(_, other)) = others.iter().find(|it| !seen.contains(&it.1)) {
                pass.message += &format!(
                    ", but the loops of callees such as {} are not judged",
                    self.graph.name(other)
                );
            }
            if own.has_loop_in_handler {
                pass.message += "; the loops of its `catch` blocks are not judged";
            }
            Some(pass)
        };
        worst.or_else(pass).unwrap_or_else(|| no_loop(start, &own))
    }

    fn pass(&self, id: FunctionId, wide: &[(FunctionId, VectorWork)]) -> Option<Check> {
        let widths = || wide.iter().filter_map(|(_, work)| work.bits);
        let bits = match (widths().min()?, widths().max()?) {
            (least, most) if least == most => format!("{most}-bit"),
            (least, most) => format!("{least}- to {most}-bit"),
        };
        let loops = match wide[0].0 {
            at if at == id => count(wide.len(), "loop"),
            at => format!("{}, by way of {},", count(wide.len(), "loop"), self.graph.name(at)),
        };
        let verb = if wide.len() == 1 { "works" } else { "work" };
        let sites = wide.iter().filter(|it| it.0.member == id.member).flat_map(|it| &it.1.sites);
        let check = Check::new(KEY, Verdict::Pass, format!("{loops} {verb} on {bits} vectors"));
        Some(check.notes(sites.copied(), "works on a vector"))
    }

    /// `fault`, of `callee`, as a function of `member` that leads to it by `call` shows it.
    fn in_callee(&self, fault: &Check, member: usize, call: u64, callee: FunctionId) -> Check {
        let message =
            format!("it hands its work to {}, where {}", self.graph.name(callee), fault.message);
        // Another member's addresses mean nothing in this one.
        let check = match callee.member == member {
            true => Check { message, ..fault.clone() },
            false => Check { help: fault.help.clone(), ..Check::new(KEY, fault.verdict, message) }
                .blame(call),
        };
        check.note(call, "from here")
    }

    fn own(&self, id: FunctionId) -> Arc<Own> {
        let examine = || self.graph.function(id).map(|it| self.examine(id.member, &it, None));
        self.own.get_or(id, || Arc::new(examine().unwrap_or_default()))
    }

    fn handed(&self, caller: FunctionId, calls: &[Call]) -> Handed {
        let (mut handed, mut seen) = (Handed::default(), FxHashSet::default());
        let mut pending = VecDeque::new();
        let meet = |member, place, callee: &Callee, handed: &mut Handed| {
            let code = self.graph.locate(member, callee);
            handed.doubt = handed.doubt.or(callee.address.is_none().then_some(place));
            let is_helper = callee.helper.is_some() || callee.model.is_some();
            code.filter(|&code| !is_helper && !self.graph.is_c_library(code, callee, true))
                .map(|code| (place, code))
        };
        pending.extend(
            calls.iter().filter_map(|(place, it)| meet(caller.member, *place, it, &mut handed)),
        );
        while let Some((place, id)) = pending.pop_front() {
            if !seen.insert(id) {
                continue;
            }
            let function = self.graph.function(id).filter(|_| seen.len() <= MOST_FUNCTIONS);
            let summary = function.map(|it| self.graph.members[id.member].summary(&it));
            match summary.as_deref().map(|it| (it, self.graph.picks(id, it))) {
                Some((_, Some(Some(picks)))) => {
                    pending.extend(picks.into_iter().map(|it| (place, it)))
                }
                Some((summary, None))
                    if summary.has_loop
                        || !self.moved_bodies(id.member, &summary.hands_out).is_empty() =>
                {
                    handed.workers.push((place, id))
                }
                Some((summary, None)) if summary.gap.is_none() => {
                    let callees = summary
                        .calls
                        .iter()
                        .filter(|it| !it.is_doomed)
                        .filter_map(|it| it.callee.as_deref());
                    pending
                        .extend(callees.filter_map(|it| meet(id.member, place, it, &mut handed)));
                }
                _ => handed.doubt = handed.doubt.or(Some(place)),
            }
        }
        handed
    }

    /// The OpenMP regions and their like among what a function `hands_out`.
    fn moved_bodies(&self, member: usize, hands_out: &[(u64, u64)]) -> Vec<Call> {
        let all = hands_out.iter().map(|it| (it.1, self.graph.members[member].callee(it.0)));
        all.filter(|it| it.1.names.iter().any(|name| is_moved_body(name))).collect()
    }

    fn examine(&self, member: usize, function: &Function, region: Option<Region<'_>>) -> Own {
        let program = &self.graph.members[member];
        let decided = |check| Own { faults: vec![(check, Vec::new())], ..Own::default() };
        let Some(mut analysis) = program.analyse_alone(function) else {
            return decided(obstacle::explain(KEY, &Obstacle::TooLarge));
        };
        if let Some(check) = obstacle::first(&analysis, KEY) {
            return decided(check);
        }
        analysis.loops.add_hidden(&analysis.graph);
        let (graph, loops) = (&analysis.graph, &analysis.loops.all);
        let can_return = graph.reaching(graph.exits(), |_, _| true);
        let is_judged = |&index: &usize| {
            let found = &loops[index];
            found.nodes.iter().all(|&node| analysis.loops.innermost[node] == Some(index))
                && !analysis.is_stack_probe(program, found.nodes[0])
                && region.is_none_or(|region| region.owns(&analysis, &can_return, found))
        };
        let judged = Vec::from_iter((0..loops.len()).filter(is_judged));
        let is_inside = |address| region.is_none_or(|it| it.contains(address));
        // What it calls on the way to a panic is no part of its work.
        let is_live = |node: NodeId| can_return[node] || !can_return[0];
        let nodes = graph.ids().filter(|&it| is_live(it) && is_inside(graph.nodes[it].address()));
        let asides = calls_among(&analysis, nodes);
        let mut pieces = asides.clone();
        pieces.retain(|it| it.1.is_part_of(function));
        let [hands_out, _] = program.hand_outs(function, &analysis);
        pieces
            .extend(self.moved_bodies(member, &hands_out).into_iter().filter(|it| is_inside(it.0)));
        if judged.is_empty() {
            return Own { calls: Some(asides), pieces, ..Own::default() };
        }
        let has_loop_in_handler = program.handlers(&analysis).has_loop;
        let mut own = Own { pieces, asides, has_loop_in_handler, ..Own::default() };
        let (mut anchors, mut narrow) = (Vec::new(), Vec::new());
        for index in judged {
            let body = LoopBody::of(&analysis, program.abi, &loops[index]);
            let work = body.vector_work();
            if work.bits.is_some_and(|bits| bits >= self.least_bits) {
                anchors.push(index);
                own.wide.push(work);
            } else {
                narrow.push((index, body, work));
            }
        }
        let excuses = Leftovers::new(&analysis)
            .excuse(anchors, &Vec::from_iter(narrow.iter().map(|it| it.0)));
        // The widest is the one that fell short. The others are its remainders.
        let mut unexcused =
            Vec::from_iter(narrow.into_iter().zip(excuses).filter(|it| it.1 != Excuse::Proved));
        unexcused.order_by_key(|((.., work), _)| Reverse(work.bits));
        for ((index, body, work), excuse) in unexcused {
            let found = &loops[index];
            let mut calls = calls_among(&analysis, found.nodes.iter().copied());
            let fault = self.explain(member, &analysis, found, (&work, excuse), &calls);
            calls.retain(|&(place, _)| is_on_every_trip(&analysis, found, place));
            calls.retain(|_| work.bits.is_none() && body.only_hands_over());
            own.faults.push((fault, calls));
        }
        own
    }

    fn explain(
        &self,
        member: usize,
        analysis: &Analysis,
        found: &Loop,
        (work, excuse): (&VectorWork, Excuse),
        calls: &[Call],
    ) -> Check {
        let address = |node: NodeId| analysis.graph.nodes[node].address();
        let (message, help) = match work.bits {
            Some(bits) => (
                format!("a loop works on {bits}-bit vectors, narrower than {}", self.least_bits),
                "build for a processor with wider vectors, as with -march or -C target-cpu; for 512 bits, add -mprefer-vector-width=512",
            ),
            None if work.is_skippable => {
                ("a trip of a loop can go round without vector work".to_owned(), ASK_THE_COMPILER)
            }
            None => ("a loop is scalar".to_owned(), ASK_THE_COMPILER),
        };
        let has_vectors = |(_, callee): &&Call| {
            let code = self
                .graph
                .locate(member, callee)
                .filter(|_| callee.helper.is_none() && callee.model.is_none());
            let summary = code.and_then(|it| {
                Some(self.graph.members[it.member].summary(&self.graph.function(it)?))
            });
            summary.is_some_and(|it| !it.has_loop && it.classes.contains(Class::Vector))
        };
        let check = match calls.iter().find(has_vectors).filter(|_| work.bits.is_none()) {
            Some(&(call, _)) => {
                Check::new(KEY, Verdict::Unproven, format!("{message}, but for what a callee does"))
                    .note(call, "this has vector instructions, and no loop")
                    .help("have that callee inlined")
            }
            None if excuse == Excuse::Possible => Check::new(
                KEY,
                Verdict::Unproven,
                format!("{message}, and may or may not be only a remainder"),
            )
            .help("nothing shows that it is short: move it into a function of its own"),
            None => Check::new(KEY, Verdict::Fail, message).help(help),
        };
        // The branch that ends a loop has the line of its `for`.
        let leaves = |node: &&NodeId| {
            analysis.graph.successors(**node).iter().any(|&to| !found.contains(to))
        };
        let last = found.nodes.iter().rfind(leaves).unwrap_or(&found.nodes[0]);
        let path = found.nodes.iter().map(|&node| address(node)).collect();
        check.path(path).note(address(*last), "this loop").blame(address(*last))
    }
}

fn calls_among(analysis: &Analysis, nodes: impl Iterator<Item = NodeId>) -> Vec<Call> {
    let call = |node: NodeId| match &analysis.graph.nodes[node].step {
        Step::Call(callee) => Some((analysis.graph.nodes[node].address(), callee.clone())),
        _ => None,
    };
    nodes.filter_map(call).collect()
}

fn is_on_every_trip(analysis: &Analysis, found: &Loop, address: u64) -> bool {
    let others =
        found.nodes.iter().copied().filter(|&it| analysis.graph.nodes[it].address() != address);
    analysis.graph.cycles_within(&Vec::from_iter(others), |_, _| true).is_empty()
}

fn unseen_callee(call: u64) -> Check {
    Check::new(KEY, Verdict::Unproven, "it hands its work to a callee that cannot be followed")
        .note(call, "here")
        .help("give the contract to the function that holds the loop")
}

fn no_loop(start: u64, own: &Own) -> Check {
    let check = Check::new(KEY, Verdict::Fail, "it has no loop")
        .note(start, "no path from here runs an instruction twice")
        .help("the loop may have been unrolled whole, or made a call such as memcpy: then use `contains = \"class:vector\"`, or `always_calls`");
    let imports = own.calls.iter().flatten().filter(|(_, callee)| !callee.is_local).take(3);
    let named =
        imports.filter_map(|(place, callee)| Some((*place, demangle(callee.names.first()?))));
    named.fold(check, |check, (place, name)| {
        check.note(place, format!("the code of {name} is not in the file"))
    })
}
