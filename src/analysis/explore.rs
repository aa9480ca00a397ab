//! Builds a function's graph by following its code, given what is known so far of indirect targets.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::handlers::LandingPads;
use super::outline::SMALL;
use super::resolve::Resolution;
use super::{Guide, Program, Splicing};
use crate::analysis::cfg::{Callee, ContextId, Graph, Node, Obstacle, ROOT_CONTEXT, Step};
use crate::flow::known::Focus;
use crate::flow::{Body, Stub, Unreadable};
use crate::image::Function;
use crate::machine::Lifted;
use crate::machine::ir::{Flow, Operand, Place};

const MAX_NODES: usize = 400_000;
const MAX_DEPTH: usize = 8;
/// How many bytes of small callees are spliced into one function.
const SPLICING_BUDGET: u64 = 6_000;
/// The largest callee, in bytes, that is spliced in because it leads to a measured one.
const LARGEST_REQUIRED: u64 = 65_536;

/// An instruction in a chain of calls.
pub(super) type Site = (ContextId, u64);

#[derive(Clone, Debug)]
pub(super) struct Context {
    pub parent: ContextId,
    pub callee: Range<u64>,
    pub return_to: u64,
    depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Instruction(Site),
    /// The call that the jump at a site makes, to an address if it is known.
    TailCall(Site, Option<u64>),
    /// The return that follows it.
    TailReturn(Site),
}

type Keys = SmallVec<[Key; 2]>;

/// Keeps its decisions from one graph to the next, so that a site stays the same site.
pub(super) struct Explorer<'a> {
    pub program: &'a Program<'a>,
    pub function: &'a Function,
    pub body: Body,
    focus: &'a Focus,
    splicing: &'a Splicing,
    pub guide: Guide<'a>,
    pub contexts: Vec<Context>,
    entered: FxHashMap<(Site, u64), ContextId>,
    budget: u64,
    /// Whether the budget allowed each call's callee.
    afforded: FxHashMap<(Site, u64), bool>,
    callees: FxHashMap<u64, Arc<Callee>>,
    pads: LandingPads,
    pub resolutions: FxHashMap<Site, Resolution>,
    /// The resolutions that were taken on trust to build the latest graph.
    pub presumed: FxHashSet<Site>,
    pub may_presume: bool,
    /// The calls that the guide was asked about, each with whether its answer still stands.
    pub guided: FxHashMap<Site, bool>,
    /// Callees that could not be followed after all.
    pub refused: FxHashSet<u64>,
    /// Jump targets that turned out to continue the function and not to be tail calls.
    pub fragments: FxHashSet<u64>,
    /// Calls that turned out never to return.
    pub dead_ends: FxHashSet<Site>,
}

impl<'a> Explorer<'a> {
    pub fn new(
        program: &'a Program<'a>,
        function: &'a Function,
        focus: &'a Focus,
        splicing: &'a Splicing,
        guide: Guide<'a>,
    ) -> Explorer<'a> {
        let callee = function.range.clone();
        // To read it all at once is quicker, unless the graph is to hold only its start.
        let parts = if guide.last_callees.is_empty() { std::slice::from_ref(&callee) } else { &[] };
        let body = Body::read(program.image, parts);
        body.items.iter().for_each(|item| item.fetch_details());
        Explorer {
            program,
            function,
            body,
            focus,
            splicing,
            guide,
            contexts: vec![Context { parent: ROOT_CONTEXT, callee, return_to: 0, depth: 0 }],
            entered: FxHashMap::default(),
            budget: SPLICING_BUDGET / guide.copies,
            afforded: FxHashMap::default(),
            callees: FxHashMap::default(),
            pads: LandingPads::default(),
            resolutions: FxHashMap::default(),
            presumed: FxHashSet::default(),
            may_presume: true,
            guided: FxHashMap::default(),
            refused: FxHashSet::default(),
            fragments: FxHashSet::default(),
            dead_ends: FxHashSet::default(),
        }
    }

    /// `None` if the graph is too large.
    pub fn graph(&mut self) -> Option<Graph> {
        let expected = (self.body.items.len() + 4).min(MAX_NODES / 16);
        let (mut keys, mut nodes) = (Vec::with_capacity(expected), Vec::with_capacity(expected));
        let mut ids = FxHashMap::with_capacity_and_hasher(expected, FxBuildHasher);
        keys.push(Key::Instruction((ROOT_CONTEXT, self.function.range.start)));
        ids.insert(keys[0], 0);
        // Breadth first, so that the budget goes to the function's own callees before theirs.
        while let Some(&key) = keys.get(nodes.len()) {
            if nodes.len() == MAX_NODES {
                return None;
            }
            let (mut node, next) = self.node(key);
            for &key in &next {
                node.successors.push(*ids.entry(key).or_insert_with(|| {
                    keys.push(key);
                    keys.len() - 1
                }));
            }
            nodes.push(node);
        }
        Some(Graph::new(nodes))
    }

    fn node(&mut self, key: Key) -> (Node, Keys) {
        let (Key::Instruction(site) | Key::TailCall(site, _) | Key::TailReturn(site)) = key;
        let (instruction, (step, next)) = match (self.instruction(site.1), key) {
            (Err(obstacle), _) => {
                (Lifted::missing(self.program.image.arch(), site.1), blocked(obstacle))
            }
            (Ok(instruction), Key::Instruction(_)) => {
                let step = self.step(site, &instruction);
                (instruction, step)
            }
            (Ok(instruction), Key::TailCall(_, target)) => {
                let callee = self.callee(site, target);
                let next = self.may_return(&callee).then_some(Key::TailReturn(site));
                (instruction, (Step::Call(callee), next.into_iter().collect()))
            }
            (Ok(instruction), Key::TailReturn(_)) => (instruction, self.leave(site.0)),
        };
        let is_implied = key != Key::Instruction(site);
        (Node { instruction, context: site.0, step, is_implied, successors: smallvec![] }, next)
    }

    /// The instruction at `address`. A call or jump to a thunk is given the thunk's meaning.
    fn instruction(&self, address: u64) -> Result<Lifted, Obstacle> {
        let code = &self.program.code;
        let decoded = code.instruction_in(&self.body, address).map_err(Obstacle::Unreadable)?;
        let mut lifted = decoded.lift().ok_or(Obstacle::Unreadable(Unreadable::Undecodable))?;
        let through = |reg| Operand::Place(Place::word(reg));
        match lifted.flow {
            Flow::Call(Operand::Const(target)) => {
                if let Some(Stub::JumpThrough(reg)) = code.stub_at(target) {
                    lifted.flow = Flow::Call(through(reg));
                }
            }
            Flow::Jump(Operand::Const(target)) if !self.function.range.contains(&target) => {
                match code.stub_at(target) {
                    Some(Stub::JumpThrough(reg)) => lifted.flow = Flow::Jump(through(reg)),
                    Some(Stub::Return) => lifted.flow = Flow::Return,
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(lifted)
    }

    fn step(&mut self, site: Site, instruction: &Lifted) -> (Step, Keys) {
        let after = instruction.end();
        self.presume_target(site, instruction);
        match instruction.flow {
            Flow::Next => (Step::Plain, smallvec![self.jump(site, after)]),
            Flow::Branch { target, .. } => {
                (Step::Branch, smallvec![self.jump(site, after), self.jump(site, target)])
            }
            Flow::Jump(Operand::Const(target)) => (Step::Plain, smallvec![self.jump(site, target)]),
            Flow::Jump(_) => match self.resolutions.get(&site).cloned() {
                Some(Resolution::Targets { found, .. }) => {
                    (Step::Plain, found.numbers.iter().map(|&to| self.jump(site, to)).collect())
                }
                Some(Resolution::Argument(_) | Resolution::Pointer) => {
                    (Step::Plain, smallvec![Key::TailCall(site, None)])
                }
                Some(Resolution::Failed | Resolution::ThreadLookup(_)) | None => {
                    blocked(Obstacle::UnresolvedJump)
                }
            },
            Flow::Call(Operand::Const(target)) => self.call(site, Some(target), after),
            Flow::Call(_) => {
                let target = self.resolutions.get(&site).and_then(Resolution::only_target);
                self.call(site, target, after)
            }
            Flow::Return => self.leave(site.0),
            Flow::SystemCall => (Step::Trap, self.resume(site, after)),
            Flow::Stop => (Step::Stop, smallvec![]),
            Flow::Unknown => blocked(Obstacle::UnknownTransfer),
        }
    }

    /// The range of the function that a site's instruction belongs to.
    pub fn home(&self, (context, address): Site) -> Range<u64> {
        let callee = &self.contexts[context].callee;
        if callee.contains(&address) {
            return callee.clone();
        }
        self.program.image.function_range(address).unwrap_or_default()
    }

    fn jump(&mut self, site: Site, target: u64) -> Key {
        let stays =
            self.contexts[site.0].callee.contains(&target) || self.home(site).contains(&target);
        if stays || self.fragments.contains(&target) {
            return Key::Instruction((site.0, target));
        }
        let callee = self.callee(site, Some(target));
        let destination = callee.address.unwrap_or(target);
        let is_followed = !callee.is_measured && self.program.code.continuation(target).is_some();
        if is_followed || self.splices(site, &callee).is_some() {
            return Key::Instruction((site.0, destination));
        }
        Key::TailCall(site, Some(target))
    }

    fn call(&mut self, site: Site, target: Option<u64>, after: u64) -> (Step, Keys) {
        let callee = self.callee(site, target);
        let home = self.home(site);
        if target.is_some_and(|target| target != home.start && home.contains(&target)) {
            return blocked(Obstacle::UnknownTransfer);
        }
        let exits = target.is_some_and(|it| self.program.code.exits_by_status(site.1, it));
        let is_last = callee.address.is_some_and(|it| self.guide.last_callees.contains(&it));
        let ends = exits || is_last || !self.may_return(&callee) || self.dead_ends.contains(&site);
        let mut resumed = if ends { smallvec![] } else { self.resume(site, after) };
        match self.landing_pad(site, &callee) {
            Ok(None) => {}
            Ok(Some(pad)) => {
                resumed.push(Key::Instruction((site.0, pad)));
                return (Step::Call(callee), resumed);
            }
            Err(obstacle) => return blocked(obstacle),
        }
        if ends {
            return (Step::Call(callee), resumed);
        }
        let Some(range) = self.splices(site, &callee).filter(|_| !resumed.is_empty()) else {
            return (Step::Call(callee), resumed);
        };
        let start = range.start;
        let context = *self.entered.entry((site, start)).or_insert_with(|| {
            let depth = self.contexts[site.0].depth + 1;
            self.contexts.push(Context { parent: site.0, callee: range, return_to: after, depth });
            self.contexts.len() - 1
        });
        (Step::Enter(callee), smallvec![Key::Instruction((context, start))])
    }

    /// Where an exception from the call at `site` lands, if handlers are followed. A callee with
    /// one is not spliced in, since only the unwinder knows how to leave its frame.
    fn landing_pad(&mut self, site: Site, callee: &Callee) -> Result<Option<u64>, Obstacle> {
        let Splicing::Small { required, follows_handlers: true } = self.splicing else {
            return Ok(None);
        };
        if callee.is_measured || callee.model.is_some() || callee.written.is_some() {
            return Ok(None);
        }
        let is_required = callee.address.is_some_and(|it| required.contains(&it));
        let pad = self.pads.of(self.program.image, site.1);
        pad.filter(|pad| pad.is_none() || !is_required).ok_or(Obstacle::UnknownTransfer)
    }

    /// Where control goes after a call or trap: nowhere, if only padding is left of the function.
    fn resume(&mut self, site: Site, after: u64) -> Keys {
        let goes_on = self.program.code.goes_on_at(&self.home(site), after);
        goes_on.then_some(Key::Instruction((site.0, after))).into_iter().collect()
    }

    fn leave(&self, context: ContextId) -> (Step, Keys) {
        if context == ROOT_CONTEXT {
            return (Step::Exit, smallvec![]);
        }
        let Context { parent, return_to, .. } = self.contexts[context];
        (Step::Leave, smallvec![Key::Instruction((parent, return_to))])
    }

    fn callee(&mut self, site: Site, target: Option<u64>) -> Arc<Callee> {
        let (program, focus) = (self.program, self.focus);
        let Some(called) = target else {
            if let Some(&Resolution::ThreadLookup(slot)) = self.resolutions.get(&site) {
                return Arc::new(program.thread_lookup(slot));
            }
            let argument = match self.resolutions.get(&site) {
                Some(&Resolution::Argument(number)) => Some(number),
                _ => None,
            };
            let is_measured = focus.names_argument(argument);
            return Arc::new(Callee { argument, is_measured, ..Callee::default() });
        };
        let describe = || match program.callee(called) {
            callee if focus.names_function(&callee.names) => {
                Arc::new(Callee { is_measured: true, ..Callee::clone(&callee) })
            }
            callee => callee,
        };
        self.callees.entry(called).or_insert_with(describe).clone()
    }

    fn may_return(&self, callee: &Callee) -> bool {
        callee.address.is_none_or(|address| self.program.code.may_return(address))
    }

    /// The callee's range, if its code is to be spliced in at `site`.
    fn splices(&mut self, site: Site, callee: &Callee) -> Option<Range<u64>> {
        let start = callee.address.filter(|_| callee.is_local && !callee.is_measured)?;
        let is_required = match self.splicing {
            Splicing::None => return None,
            _ if self.guide.unopened.contains(&site.1) => return None,
            _ if callee.is_part_of(self.function) => true,
            Splicing::Parts => return None,
            Splicing::Small { required, .. } => required.contains(&start),
        };
        let outline = self.program.outline(start).filter(|outline| !outline.is_obscure)?;
        if self.refused.contains(&start) || self.is_active(site.0, start) {
            return None;
        }
        let size = outline.size();
        let is_spliced = if is_required {
            size <= LARGEST_REQUIRED
        } else {
            let is_small = size <= SMALL && callee.model.is_none() && self.may_return(callee);
            *self.afforded.entry((site, start)).or_insert_with(|| {
                let left = self.budget.checked_sub(size).filter(|_| is_small);
                left.inspect(|&left| self.budget = left).is_some()
            })
        };
        is_spliced.then(|| outline.range.clone())
    }

    /// Whether entering `callee` from `context` would recurse or nest too deep.
    fn is_active(&self, context: ContextId, callee: u64) -> bool {
        let chain = std::iter::successors(Some(context), |&id| {
            (id != ROOT_CONTEXT).then(|| self.contexts[id].parent)
        });
        self.contexts[context].depth >= MAX_DEPTH
            || chain.map(|id| &self.contexts[id]).any(|context| context.callee.start == callee)
    }
}

fn blocked(obstacle: Obstacle) -> (Step, Keys) {
    (Step::Obstacle(obstacle), smallvec![])
}
