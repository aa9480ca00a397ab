//! The code that catches exceptions. No branch leads to it, so it is in no graph.
//!
//! In a function with a table of handlers, all code that the graph lacks is taken to be a handler's,
//! as is all that it jumps or throws to. Clean-ups, which pass the exception on, are kept apart: they
//! run only on the way to failing.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::Step;
use super::handler_paths::{self, Steps};
use super::{Analysis, Program, Splicing};
use crate::base::order::distinct;
use crate::flow::known::Focus;
use crate::flow::{Digraph, NodeId, named_destination};
use crate::image::{Function, HandlerTable, Image};
use crate::machine::{FlowKind, Instruction, Kind};

/// What C++ calls on entering a `catch` block.
const BEGIN_CATCH: &str = "__cxa_begin_catch";

#[derive(Debug, Default)]
pub(crate) struct Handlers {
    /// Each with where it calls, if that is a constant.
    pub code: Vec<(Instruction, Option<u64>)>,
    /// The same for the clean-ups.
    pub cleanups: Vec<(Instruction, Option<u64>)>,
    /// The nodes at which they go back into the graph, by a jump or by a spliced callee's return.
    pub rejoins: Vec<NodeId>,
    /// A jump in them that cannot be followed, or code of which it is not known what leads to it.
    pub lost_at: Option<u64>,
    /// The start of code whose table of handlers is in a form that is not read.
    pub unread: Option<u64>,
    /// Whether `code` has a loop of its own.
    pub has_loop: bool,
    /// How far they and the clean-ups take the stack pointer below the frame.
    pub stack_bytes: u64,
    /// An instruction of theirs after which that is not known.
    pub moves_stack_at: Option<u64>,
}

/// Each function's table of handlers, once it has been read.
#[derive(Default)]
pub(crate) struct LandingPads(FxHashMap<u64, Option<HandlerTable>>);

impl LandingPads {
    /// Where an exception from the call at `address` lands, if anywhere. `None` if that is not known.
    pub fn of(&mut self, image: &Image<'_>, address: u64) -> Option<Option<u64>> {
        Some(self.table(image, address)?.pad_of(address))
    }

    /// That of the function that holds `address`.
    pub fn table(&mut self, image: &Image<'_>, address: u64) -> Option<&HandlerTable> {
        let home = image.function_range(address).map_or(address, |home| home.start);
        self.0.entry(home).or_insert_with(|| image.handler_table(address)).as_ref()
    }
}

/// An instruction that the graph lacks.
struct Stray {
    instruction: Instruction,
    callee: Option<u64>,
    next: Vec<u64>,
    /// Where an exception from its call lands.
    pad: Option<u64>,
}

impl Program<'_> {
    pub fn handlers(&self, analysis: &Analysis) -> Handlers {
        let nodes = &analysis.graph.nodes;
        let entered = nodes
            .iter()
            .enumerate()
            .filter(|&(id, node)| id == 0 || nodes[id - 1].instruction.end() != node.address());
        let homes = entered.filter_map(|(_, node)| self.image.function_range(node.address()));
        let mut homes = distinct(homes.map(|home| (home.start, home.end)));
        // Where only its code says how far a function goes, what is not reached may be another.
        let is_guessed = |start: u64| self.image.declared_range(start).is_none();
        homes.retain(|home| self.image.may_catch(home.0) || is_guessed(home.0));
        if homes.is_empty() || !analysis.obstacles.is_empty() {
            return Handlers::default();
        }
        // A callee that is spliced in twice has two nodes for each address.
        let mut known: FxHashMap<u64, Vec<NodeId>> = FxHashMap::default();
        nodes.iter().zip(0..).for_each(|(it, id)| known.entry(it.address()).or_default().push(id));
        let unread = homes.iter().map(|home| home.0).find(|&it| self.image.has_unread_handlers(it));
        let mut starts = Vec::new();
        for (start, end) in homes {
            let body = analysis.body_of(self.image, &[Range { start, end }]);
            starts.extend(
                body.items.iter().filter(|it| it.kind == Kind::Instruction).map(|it| it.address),
            );
        }
        let strays = self.strays(starts, &known);
        let goes_on = analysis.graph.reaching(analysis.graph.exits(), |_, _| true);
        let rejoins_at = |address: &u64| {
            let all = known.get(address).into_iter().flatten().copied();
            all.filter(|&id| goes_on[id] || analysis.loops.innermost[id].is_some())
        };
        let mut handlers = Handlers { unread, ..Handlers::default() };
        let catching = self.catching(&strays, &|address| rejoins_at(&address).next().is_some());
        for address in distinct(strays.keys().copied()) {
            let stray @ Stray { instruction, .. } = &strays[&address];
            if !catching.contains(&address) {
                let is_cleanup = self.image.may_catch(address);
                handlers.cleanups.extend(is_cleanup.then(|| (instruction.clone(), stray.callee)));
                continue;
            }
            if instruction.meaning().flow == FlowKind::Jump
                && stray.next.is_empty()
                && stray.callee.is_none()
            {
                handlers.lost_at.get_or_insert(instruction.address);
            }
            if is_guessed(instruction.address) && !self.image.may_catch(instruction.address) {
                return Handlers {
                    lost_at: Some(instruction.address),
                    unread,
                    ..Handlers::default()
                };
            }
            handlers.rejoins.extend(stray.next.iter().flat_map(rejoins_at));
            handlers.code.push((instruction.clone(), stray.callee));
        }
        handlers.rejoins.extend(self.returns_from_handlers(analysis, &strays));
        let step = |(it, _): &(Instruction, _)| {
            let stray = &strays[&it.address];
            (it.address, (&stray.instruction, &stray.next[..]))
        };
        let mut steps = Steps::from_iter(handlers.code.iter().map(step));
        handlers.has_loop = handler_paths::has_loop(&steps);
        steps.extend(handlers.cleanups.iter().map(step));
        match handler_paths::stack_below_frame(&steps, self.abi) {
            Ok(bytes) => handlers.stack_bytes = bytes,
            Err(address) => handlers.moves_stack_at = Some(address),
        }
        handlers
    }

    /// The returns of the spliced callees that have a handler with a return of its own.
    fn returns_from_handlers(
        &self,
        analysis: &Analysis,
        strays: &FxHashMap<u64, Stray>,
    ) -> Vec<NodeId> {
        let (graph, nodes) = (&analysis.graph, &analysis.graph.nodes);
        let mut returns = Vec::from_iter(graph.ids());
        returns.retain(|&id| matches!(nodes[id].step, Step::Leave));
        if returns.is_empty() {
            return returns;
        }
        let mut before: FxHashMap<u64, Vec<u64>> = FxHashMap::default();
        for (&address, stray) in strays {
            for &next in stray.next.iter().chain(&stray.pad) {
                before.entry(next).or_default().push(address);
            }
        }
        let last = strays.iter().filter(|it| self.leaves(it.1)).map(|it| *it.0);
        let returning = flood(last.collect(), &|address| before.get(&address).map(Vec::as_slice));
        let mut pads = LandingPads::default();
        let caught = nodes.iter().filter(|it| it.step.callee().is_some()).filter(|call| {
            pads.of(self.image, call.address()).flatten().is_some_and(|it| returning.contains(&it))
        });
        let contexts = FxHashSet::from_iter(caught.map(|call| call.context));
        returns.retain(|&id| contexts.contains(&nodes[id].context));
        returns
    }

    /// Whether it is a return, or a tail call that can come back.
    fn leaves(&self, stray: &Stray) -> bool {
        match stray.instruction.meaning().flow {
            FlowKind::Return => true,
            FlowKind::Jump => {
                stray.next.is_empty() && stray.callee.is_none_or(|it| self.code.may_return(it))
            }
            _ => false,
        }
    }

    /// The nodes of `analysis` that are on a cycle, even one that goes round through a handler,
    /// with where those go to panic or abort.
    pub fn loop_scope(&self, function: &Function, analysis: &Analysis) -> Vec<bool> {
        let mut scope = analysis.in_loops(true);
        let splicing = Splicing::small(true);
        if !self.handlers(analysis).rejoins.is_empty()
            && let Some(whole) = self.analyse(function, &Focus::default(), &splicing)
        {
            let nodes = whole.graph.nodes.iter().zip(&whole.loops.innermost);
            let repeated =
                FxHashSet::from_iter(nodes.filter(|it| it.1.is_some()).map(|it| it.0.address()));
            for (is_in, node) in scope.iter_mut().zip(&analysis.graph.nodes) {
                *is_in |= repeated.contains(&node.address());
            }
        }
        scope
    }

    /// All that `pending` leads to, short of the `known` instructions.
    fn strays(
        &self,
        mut pending: Vec<u64>,
        known: &FxHashMap<u64, Vec<NodeId>>,
    ) -> FxHashMap<u64, Stray> {
        let (mut strays, mut pads) = (FxHashMap::default(), LandingPads::default());
        while let Some(address) = pending.pop() {
            if !known.contains_key(&address)
                && !strays.contains_key(&address)
                && let Ok(instruction) = self.code.instruction_at(address)
            {
                let stray = self.stray(instruction, &mut pads);
                pending.extend(stray.next.iter().chain(&stray.pad));
                strays.insert(address, stray);
            }
        }
        strays
    }

    fn stray(&self, instruction: Instruction, pads: &mut LandingPads) -> Stray {
        let (code, flow) = (&self.code, instruction.meaning().flow);
        let home = self.image.function_range(instruction.address).unwrap_or_default();
        let target = named_destination(self.image, &instruction).filter(|_| flow.has_destination());
        // In a stripped file, nothing tells a cold part that holds only handlers from a function.
        let is_nameless = |to| {
            self.image.code_at(to).is_some()
                && code.stub_at(to).is_none()
                && self.image.names_at(to).is_empty()
        };
        let stays = |&to: &u64| {
            flow != FlowKind::Call
                && (home.contains(&to) || code.continuation(to).is_some() || is_nameless(to))
        };
        let (jump, callee) = (target.filter(stays), target.filter(|to| !stays(to)));
        let falls = flow.falls_through()
            && home.contains(&instruction.end())
            && (flow != FlowKind::Call || callee.is_none_or(|callee| code.may_return(callee)));
        let next = jump.into_iter().chain(falls.then(|| instruction.end())).collect();
        let pad = (flow == FlowKind::Call).then(|| pads.of(self.image, instruction.address));
        Stray { instruction, callee, next, pad: pad.flatten().flatten() }
    }

    /// Those in a `catch` block, and those from which the function goes on or returns.
    fn catching(
        &self,
        strays: &FxHashMap<u64, Stray>,
        rejoins: &dyn Fn(u64) -> bool,
    ) -> FxHashSet<u64> {
        let mut before: FxHashMap<u64, Vec<u64>> = FxHashMap::default();
        let (mut ways_back, mut catches) = (Vec::new(), Vec::new());
        for (&address, stray) in strays {
            stray.next.iter().for_each(|&next| before.entry(next).or_default().push(address));
            let callee = stray.callee.map(|callee| self.callee(callee));
            let goes_back = self.leaves(stray) || stray.next.iter().any(|&it| rejoins(it));
            ways_back.extend(goes_back.then_some(address));
            catches.extend(
                callee
                    .filter(|it| it.names.iter().any(|name| name == BEGIN_CATCH))
                    .map(|_| address),
            );
        }
        let mut kept = flood(ways_back, &|address| before.get(&address).map(Vec::as_slice));
        kept.extend(flood(catches, &|address| strays.get(&address).map(|it| &it.next[..])));
        kept
    }
}

fn flood<'n>(
    mut pending: Vec<u64>,
    neighbours: &dyn Fn(u64) -> Option<&'n [u64]>,
) -> FxHashSet<u64> {
    let mut seen = FxHashSet::default();
    while let Some(address) = pending.pop() {
        if seen.insert(address) {
            pending.extend(neighbours(address).unwrap_or_default());
        }
    }
    seen
}
