//! How much stack a call takes, with all its callees: the longest path through the call graph.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cfg::Obstacle;
use super::frame::Growth;
use super::{Budget, CallGraph, FunctionId, Summary, Until, Visit};
use crate::base::order::{Order, distinct};
use crate::flow::{Digraph, NodeId, known, reverse_postorder};
use crate::image::demangle;

/// Why a function's stack has no bound, or none that is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StackFault {
    Recursion,
    UnboundedFrame,
    UnknownFrame,
    UnknownCallee,
    UnknownPick,
    /// Rust's panics run a hook that is chosen at run time.
    PanicHook,
    Unread,
    Gap(Obstacle),
}

impl StackFault {
    /// Whether it shows that there is no bound.
    pub fn is_certain(&self) -> bool {
        matches!(self, StackFault::Recursion | StackFault::UnboundedFrame)
    }
}

/// One function on a chain of calls.
pub(crate) struct Link {
    pub function: FunctionId,
    /// What it adds to the depth, its return address included.
    pub bytes: u64,
    /// Where it calls the next, or has its fault.
    pub place: Option<u64>,
}

/// What a call of one function takes, from the stack pointer before it.
pub(crate) struct StackUse {
    /// The deepest chain of calls that is known.
    pub chain: Vec<Link>,
    /// The worst fault, and the chain that leads to it.
    pub fault: Option<(StackFault, Vec<Link>)>,
}

impl StackUse {
    pub fn bytes(&self) -> u64 {
        self.chain.iter().fold(0, |sum, link| sum.saturating_add(link.bytes))
    }
}

#[derive(Clone, Copy)]
struct Call {
    place: Option<u64>,
    /// How far below the caller's start the callee starts.
    depth: u64,
    callee: FunctionId,
    /// Whether the caller only hands out its address, and an import may call it.
    is_callback: bool,
}

/// What one function shows by itself.
#[derive(Default)]
struct Own {
    reach: u64,
    fault: Option<(StackFault, Option<u64>)>,
    calls: Vec<Call>,
    imports: Vec<String>,
    /// Whether one of those may call what it is handed.
    may_call_back: bool,
}

/// The stacks of some functions and of all that they lead to.
pub(crate) struct Stacks {
    /// Node 0 stands for whatever calls the starts.
    functions: Vec<(FunctionId, Own)>,
    indexes: FxHashMap<FunctionId, NodeId>,
    call_bytes: Vec<u64>,
    /// Without callbacks, and with them.
    depths: [Depths; 2],
}

/// The calls that count, and for each function what they come to.
#[derive(Default)]
struct Depths {
    calls: Vec<Vec<Call>>,
    successors: Vec<SmallVec<[NodeId; 4]>>,
    predecessors: Vec<SmallVec<[NodeId; 4]>>,
    /// The bytes below its start, and the call that takes them.
    deepest: Vec<(u64, Option<usize>)>,
    /// Whether it is certain, and the call that leads to it unless it is the function's own.
    faults: Vec<Option<(bool, Option<usize>)>>,
    /// A call by which it comes to call itself, from lower down.
    recursions: Vec<Option<usize>>,
}

impl Stacks {
    /// A start that is given a summary is taken to do only what that says, as an inlined copy does.
    pub fn new(
        graph: &CallGraph<'_>,
        starts: &[(FunctionId, Option<&Summary>)],
        budget: &mut Budget,
    ) -> Stacks {
        let read = Mutex::new(Vec::new());
        let visit = |id: FunctionId, summary: Option<&Summary>| {
            let part = starts.first().filter(|start| start.0 == id).and_then(|start| start.1);
            let function = summary.and_then(|_| graph.function(id));
            let whole = function.map(|it| graph.members[id.member].summary_with_exact_stack(&it));
            let own = Own::of(graph, id, part.or(whole.as_deref()));
            let callees = own.calls.iter().map(|call| call.callee).collect();
            read.lock().unwrap_or_else(PoisonError::into_inner).push((id, own));
            Visit::<()> { hit: None, doubt: None, callees, handed_out: Vec::new() }
        };
        graph.search(starts.iter().map(|start| start.0), budget, Until::Exhausted, &visit);
        let mut functions = read.into_inner().unwrap_or_else(PoisonError::into_inner);
        functions.order_by_key(|(id, _)| (id.member, id.address));
        let call = |&(callee, _): &_| Call { place: None, depth: 0, callee, is_callback: false };
        let root = Own { calls: starts.iter().map(call).collect(), ..Own::default() };
        functions.insert(0, (FunctionId { member: usize::MAX, address: 0 }, root));
        let mut stacks = Stacks {
            indexes: functions.iter().map(|it| it.0).zip(0..).collect(),
            functions,
            call_bytes: graph.members.iter().map(|it| it.abi.call_bytes()).collect(),
            depths: Default::default(),
        };
        stacks.depths[0] = stacks.solve(&|_, call| (!call.is_callback).then_some(call));
        stacks.share_callbacks();
        // A callback runs on top of an import, which may be called at the very bottom.
        let direct = &stacks.depths[0];
        let importers = (0..direct.size()).filter(|&at| stacks.functions[at].1.may_call_back);
        let has_imports = direct.reaching(importers, |_, _| true);
        stacks.depths[1] = stacks.solve(&|caller, call| match call.is_callback {
            false => Some(call),
            true => has_imports[caller].then(|| {
                let pushed = stacks.call_bytes[call.callee.member];
                Call { depth: direct.deepest[caller].0.saturating_add(pushed), ..call }
            }),
        });
        stacks
    }

    /// A helper may pick a callback that its caller hands on. So each function is also given the
    /// worst of those that its callees take.
    fn share_callbacks(&mut self) {
        let callers = self.functions.iter().enumerate();
        let callbacks = callers.flat_map(|(at, it)| it.1.calls.iter().map(move |&call| (at, call)));
        let mut callbacks = Vec::from_iter(callbacks.filter(|it| it.1.is_callback));
        if callbacks.is_empty() {
            return;
        }
        let whole = self.solve(&|_, call| Some(call));
        callbacks.order_by_key(|(_, call)| {
            let at = self.indexes[&call.callee];
            std::cmp::Reverse((whole.faults[at].is_some(), whole.deepest[at].0))
        });
        let mut is_served = vec![false; self.functions.len()];
        is_served[0] = true;
        for (taker, call) in callbacks {
            let mut pending = self.depths[0].predecessors[taker].to_vec();
            while let Some(at) = pending.pop() {
                if !std::mem::replace(&mut is_served[at], true) {
                    self.functions[at].1.calls.push(Call { place: None, ..call });
                    pending.extend(&self.depths[0].predecessors[at]);
                }
            }
        }
    }

    fn solve(&self, counted: &dyn Fn(NodeId, Call) -> Option<Call>) -> Depths {
        let size = self.functions.len();
        let mut depths = Depths { predecessors: vec![SmallVec::new(); size], ..Depths::default() };
        for (caller, (_, own)) in self.functions.iter().enumerate() {
            let calls = Vec::from_iter(own.calls.iter().filter_map(|&call| counted(caller, call)));
            depths.successors.push(calls.iter().map(|call| self.indexes[&call.callee]).collect());
            depths.successors[caller].iter().for_each(|&it| depths.predecessors[it].push(caller));
            depths.calls.push(calls);
            depths.deepest.push((own.reach, None));
            depths.faults.push(own.fault.as_ref().map(|(fault, _)| (fault.is_certain(), None)));
        }
        depths.settle();
        depths
    }

    /// `function` must be among the starts.
    pub fn of(&self, function: FunctionId, with_callbacks: bool) -> StackUse {
        let (depths, start) = (&self.depths[usize::from(with_callbacks)], self.indexes[&function]);
        let (chain, _) = self.chain(depths, start, |at| depths.deepest[at].1);
        let fault = depths.faults[start].and_then(|_| {
            let (mut chain, last) = self.chain(depths, start, |at| depths.faults[at]?.1);
            let (fault, place) = match depths.recursions[last] {
                Some(call) => (StackFault::Recursion, depths.calls[last][call].place),
                None => self.functions[last].1.fault.clone()?,
            };
            chain.last_mut()?.place = place;
            Some((fault, chain))
        });
        StackUse { chain, fault }
    }

    /// The imports that `function` leads to, in order.
    pub fn imports(&self, function: FunctionId) -> Vec<&str> {
        let reached = self.depths[1].reached_from([self.indexes[&function]], |_, _| true);
        let owns = self.functions.iter().zip(reached).filter(|it| it.1).map(|it| &it.0.1);
        distinct(owns.flat_map(|own| &own.imports).map(String::as_str))
    }

    /// The links from `start`, by the call that `next` picks of each, and the last one's node.
    fn chain(
        &self,
        depths: &Depths,
        start: NodeId,
        next: impl Fn(NodeId) -> Option<usize>,
    ) -> (Vec<Link>, NodeId) {
        let (mut chain, mut at) = (Vec::new(), start);
        // A frame is shown with its own return address, and not with its callee's.
        let mut pushed = self.call_bytes[self.functions[start].0.member];
        loop {
            let (function, own) = &self.functions[at];
            let Some(index) = next(at) else {
                chain.push(Link { function: *function, bytes: pushed + own.reach, place: None });
                return (chain, at);
            };
            let Call { place, depth, .. } = depths.calls[at][index];
            let bytes = pushed.saturating_add(depth);
            pushed = self.call_bytes[function.member].min(bytes);
            chain.push(Link { function: *function, bytes: bytes - pushed, place });
            at = depths.successors[at][index];
        }
    }
}

impl Depths {
    /// Callees come before their callers, so only a cycle takes another pass.
    fn settle(&mut self) {
        let size = self.calls.len();
        self.recursions = vec![None; size];
        let mut recursive = vec![None; size];
        for cycle in self.cycles_within(&Vec::from_iter(0..size), |_, _| true) {
            // A cycle of tail calls is a loop.
            let descent = |&at: &NodeId| {
                let mut calls = self.calls[at].iter().zip(&self.successors[at]);
                let descends =
                    |(call, to): (&Call, _)| call.depth > 0 && cycle.binary_search(to).is_ok();
                Some((at, calls.position(descends)?))
            };
            for (at, call) in Vec::from_iter(cycle.iter().filter_map(descent)) {
                (self.recursions[at], self.faults[at]) = (Some(call), Some((true, None)));
            }
            if cycle.iter().any(|&at| self.recursions[at].is_some()) {
                cycle.iter().for_each(|&at| recursive[at] = Some(cycle[0]));
            }
        }
        let order = reverse_postorder(size, |at| &self.successors[at]);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &at in order.iter().rev() {
                for (index, (call, &to)) in
                    self.calls[at].iter().zip(&self.successors[at]).enumerate()
                {
                    let depth = call.depth.saturating_add(self.deepest[to].0);
                    let recurs = recursive[at].is_some() && recursive[at] == recursive[to];
                    if depth > self.deepest[at].0 && !recurs {
                        (self.deepest[at], has_changed) = ((depth, Some(index)), true);
                    }
                    let [own, theirs] = [at, to].map(|it| self.faults[it].map(|fault| fault.0));
                    if theirs > own {
                        (self.faults[at], has_changed) = (theirs.map(|it| (it, Some(index))), true);
                    }
                }
            }
        }
    }
}

impl Digraph for Depths {
    fn size(&self) -> usize {
        self.calls.len()
    }

    fn successors(&self, node: NodeId) -> &[NodeId] {
        &self.successors[node]
    }

    fn predecessors(&self, node: NodeId) -> &[NodeId] {
        &self.predecessors[node]
    }
}

impl Own {
    fn of(graph: &CallGraph<'_>, id: FunctionId, summary: Option<&Summary>) -> Own {
        let Some(summary) = summary else {
            return Own { fault: Some((StackFault::Unread, None)), ..Own::default() };
        };
        if let Some(picks) = graph.picks(id, summary) {
            let fault = picks.is_none().then_some((StackFault::UnknownPick, None));
            let call = |callee| Call { place: None, depth: 0, callee, is_callback: false };
            return Own {
                fault,
                calls: picks.into_iter().flatten().map(call).collect(),
                ..Own::default()
            };
        }
        let growth = summary.frame.growth.map(|(place, growth)| match growth {
            Growth::Unbounded => (StackFault::UnboundedFrame, Some(place)),
            Growth::Unknown => (StackFault::UnknownFrame, Some(place)),
        });
        // Past a gap the stack pointer may only seem to grow.
        let gap = summary.gap.clone().map(|(place, why)| (StackFault::Gap(why), Some(place)));
        let mut own = Own { reach: summary.frame.reach, fault: gap.or(growth), ..Own::default() };
        for site in summary.calls.iter().chain(&summary.cleanup_calls) {
            let (Some(callee), place) = (&site.callee, Some(site.address)) else { continue };
            own.reach = own.reach.max(site.depth);
            let is_named = |test: fn(&str) -> bool| callee.names.iter().any(|name| test(name));
            match graph.locate(id.member, callee) {
                _ if is_named(known::is_stack_probe) => {}
                Some(_) if is_named(known::is_rust_panic_runtime) => {
                    own.fault.get_or_insert((StackFault::PanicHook, place));
                }
                Some(callee) => {
                    own.calls.push(Call { place, depth: site.depth, callee, is_callback: false })
                }
                None => match callee.names.first() {
                    Some(symbol) => {
                        own.imports.push(demangle(symbol));
                        own.may_call_back |= callee.model.is_none() && callee.helper.is_none();
                    }
                    None => _ = own.fault.get_or_insert((StackFault::UnknownCallee, place)),
                },
            }
        }
        for &(address, place) in &summary.hands_out {
            let callbacks = graph.handed_out(id.member, address).into_iter();
            let code = callbacks.filter_map(|(member, callee)| graph.locate(member, &callee));
            let call = |callee| Call { place: Some(place), depth: 0, callee, is_callback: true };
            own.calls.extend(code.map(call));
        }
        own
    }
}
