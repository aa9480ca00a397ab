//! How much stack one function takes.

use super::cfg::{Graph, Step};
use super::values::{Roots, Term, Value, Values};
use super::{Analysis, Program};
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, Effect, mask, sign_extend};

/// An index that can be larger than this has no bound worth giving.
const LARGEST_INDEX: u64 = 1 << 24;
/// How many terms are looked into for one address.
const FUEL: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Frame {
    /// How far the stack pointer goes below that of entry, by amounts that are known.
    pub bytes: u64,
    /// The same for all that it uses, which may be in the red zone.
    pub reach: u64,
    /// The first instruction that takes more, and how.
    pub growth: Option<(u64, Growth)>,
    /// Whether `reach` takes in the whole red zone, because a store may be anywhere in it.
    fills_red_zone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Growth {
    /// By an amount that is known only at run time, as with `alloca`.
    Unbounded,
    /// To somewhere that cannot be worked out, as on a switch of stacks.
    Unknown,
}

impl Frame {
    /// Whether better values might give a smaller one.
    pub(super) fn is_rough(&self) -> bool {
        self.growth.is_some() || self.fills_red_zone
    }
}

impl Analysis {
    pub fn frame(&self, program: &Program<'_>) -> Frame {
        let (terms, traces) = (&self.values.terms, &self.values.traces);
        let entry = terms.entry(program.abi.stack_pointer);
        // A profiler's hook is called before there is a frame, and leaves a leaf its red zone.
        let calls_from_frame = |id: NodeId| {
            let node = &self.graph.nodes[id];
            matches!(node.step, Step::Call(_))
                && !node.is_implied
                && self.graph.predecessors[id].iter().any(|&it| traces[it].stack_pointer != entry)
        };
        let is_leaf = !(0..traces.len()).any(calls_from_frame);
        let red_zone = if is_leaf { program.abi.red_zone } else { 0 };
        let below = |depth: i64| u64::try_from(depth).unwrap_or(0);
        let (mut frame, mut taken, mut strays) = (Frame::default(), 0, false);
        for (id, (node, trace)) in self.graph.nodes.iter().zip(traces).enumerate() {
            match self.depth(entry, trace.stack_pointer, id) {
                Some(depth) => frame.bytes = frame.bytes.max(below(depth)),
                None if frame.growth.is_some() || self.only_probes(entry, id) => {}
                // The test that bounds it is known only near where it moved.
                None if self.keeps_stack_pointer(id) => {}
                None => frame.growth = Some((node.address(), self.growth(trace.stack_pointer))),
            }
            for (index, effect) in node.effects().iter().enumerate() {
                let on_stack = |value: &Value| terms.roots(*value).has(Roots::STACK);
                if let Effect::Store { address, .. } | Effect::StoreOpaque { address, .. } = *effect
                    && let Some(address) =
                        Some(trace.operand(terms, index, address)).filter(on_stack)
                {
                    match self.depth(entry, address, id) {
                        Some(depth) => frame.reach = frame.reach.max(below(depth)),
                        None => strays |= !self.only_probes(entry, id),
                    }
                } else if red_zone > 0 && effect.output().is_some_and(|reg| reg.is_general()) {
                    // A pointer that is put aside may come back as a value with no roots.
                    let pointer = trace.written(index).filter(on_stack);
                    taken = taken
                        .max(pointer.and_then(|it| self.depth(entry, it, id)).map_or(0, below));
                }
            }
        }
        frame.fills_red_zone = strays && red_zone > 0;
        let floor = frame.bytes + red_zone;
        frame.reach =
            frame.reach.max(frame.bytes).max(if strays { floor } else { taken.min(floor) });
        frame
    }

    fn keeps_stack_pointer(&self, node: NodeId) -> bool {
        let (traces, before) = (&self.values.traces, &self.graph.predecessors[node]);
        node != Graph::ENTRY
            && before.iter().all(|&from| traces[from].stack_pointer == traces[node].stack_pointer)
    }

    /// The most that the stack pointer can be below that of entry, after the effects of `node`.
    pub(super) fn stack_depth(&self, program: &Program<'_>, node: NodeId) -> Option<u64> {
        let entry = self.values.terms.entry(program.abi.stack_pointer);
        let depth = self.depth(entry, self.values.traces[node].stack_pointer, node)?;
        Some(depth.try_into().unwrap_or(0))
    }

    /// Whether `node` is in a loop that only touches the pages of a large frame.
    pub fn is_stack_probe(&self, program: &Program<'_>, node: NodeId) -> bool {
        let entry = self.values.terms.entry(program.abi.stack_pointer);
        self.stack_depth(program, node).is_none() && self.only_probes(entry, node)
    }

    fn growth(&self, stack_pointer: Value) -> Growth {
        let terms = &self.values.terms;
        let is_of_length = |value: &Value| {
            matches!(terms.term(*value), Term::Opaque { node, .. }
                if self.graph.nodes[node].instruction.traits().length_multiple.is_some())
        };
        let is_known = terms.roots(stack_pointer).has(Roots::STACK)
            && !matches!(terms.term(terms.locate(stack_pointer).base), Term::Opaque { .. })
            && !self.values.ancestry([stack_pointer], |_| true).iter().any(is_of_length);
        if is_known { Growth::Unbounded } else { Growth::Unknown }
    }

    /// The most that `address` can be below `entry`, on coming to `node`.
    fn depth(&self, entry: Value, address: Value, node: NodeId) -> Option<i64> {
        match self.values.terms.locate(address) {
            at if at.base == entry => at.offset.checked_neg(),
            _ => self.depth_within(entry, (node, address), &mut { FUEL }),
        }
    }

    fn depth_within(
        &self,
        entry: Value,
        (at, address): (NodeId, Value),
        fuel: &mut usize,
    ) -> Option<i64> {
        let terms = &self.values.terms;
        if address == entry {
            return Some(0);
        }
        *fuel = fuel.checked_sub(1)?;
        let mut deepest = |values: &[(NodeId, Value)]| {
            let mut depths = values.iter().map(|&it| self.depth_within(entry, it, fuel));
            depths.try_fold(i64::MIN, |most, depth| Some(most.max(depth?)))
        };
        match terms.term(address) {
            Term::Sum { constant, parts } => {
                let is_base = |it: &(Value, u64)| it.1 == 1 && terms.roots(it.0).has(Roots::STACK);
                let base = parts.iter().position(is_base)?;
                let mut depth = deepest(&[(at, parts[base].0)])?.checked_sub(constant as i64)?;
                for (_, &(index, scale)) in parts.iter().enumerate().filter(|it| it.0 != base) {
                    depth = depth.checked_sub(self.least_offset(index, scale as i64, at)?)?;
                }
                Some(depth)
            }
            // Aligning it may take up to the alignment.
            Term::Binary(BinaryOp::And, 8, whole, bits) => {
                let slack = i32::try_from(!terms.as_constant(bits)?).ok()?;
                deepest(&[(at, whole)])?.checked_add(slack.into())
            }
            // gcc aligns it to 256 bytes by clearing its low byte.
            Term::Insert { word, offset: 0, size: size @ (1 | 2), .. } => {
                deepest(&[(at, word)])?.checked_add(mask(size) as i64)
            }
            Term::Select(_, then, otherwise) => deepest(&[(at, then), (at, otherwise)]),
            Term::Join { node, .. } => {
                // What a trip only moves upwards is never below where it started.
                let rises = |input: Value| {
                    let at = terms.locate(input);
                    at.base == address && at.offset >= 0
                };
                let inputs = self.values.join_inputs(address)?.iter().filter(|it| !rises(it.1));
                let inputs = inputs.map(|&(from, input)| match from {
                    Values::CALLER => Some((Graph::ENTRY, input)),
                    _ => (from < node).then_some((from, input)),
                });
                deepest(&inputs.collect::<Option<Vec<_>>>()?)
            }
            _ => None,
        }
    }

    /// The least that `index` times `scale` can be, on coming to `node`.
    fn least_offset(&self, index: Value, scale: i64, node: NodeId) -> Option<i64> {
        let terms = &self.values.terms;
        let most = terms.properties(index).max();
        if scale < 0 {
            let most = self.values.ceiling(&self.graph, index, node);
            return (most <= LARGEST_INDEX).then(|| scale.checked_mul(most as i64))?;
        }
        let counter = match terms.term(index) {
            Term::SignExtend(short, 4) => terms.low_part(short, 4),
            _ => index,
        };
        let rising = self.values.induction_variable(counter).filter(|counter| counter.step > 0);
        match rising.and_then(|counter| terms.as_constant(counter.start)) {
            Some(start) => {
                scale.checked_mul(sign_extend(start, if counter == index { 8 } else { 4 }))
            }
            None => (most <= u32::MAX.into()).then_some(0),
        }
    }

    /// Whether `node` is in a loop that ends by a test of the stack pointer, at a known depth.
    fn only_probes(&self, entry: Value, node: NodeId) -> bool {
        let Some(found) = self.loops.innermost[node].map(|index| &self.loops.all[index]) else {
            return false;
        };
        let next = found.nodes.iter().flat_map(|&node| &self.graph.nodes[node].successors);
        let mut after = next.filter(|&&next| !found.contains(next)).peekable();
        let is_pinned = |&next: &NodeId| {
            self.depth(entry, self.values.traces[next].stack_pointer, next).is_some()
        };
        let tests_stack_pointer = |&node: &NodeId| {
            let trace = &self.values.traces[node];
            let base = self.values.terms.locate(trace.stack_pointer).base;
            let subjects = trace.branch.into_iter().flat_map(|it| it.subjects());
            self.graph.nodes[node].successors.iter().any(|&next| !found.contains(next))
                && subjects.flat_map(|it| self.values.terms.linear(it).1).any(|part| part.0 == base)
        };
        after.peek().is_some()
            && after.all(is_pinned)
            && found.nodes.iter().any(tests_stack_pointer)
    }
}
