//! How much stack one function takes.

use super::values::{Term, Value};
use super::{Analysis, Program};
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, Effect};

pub(crate) struct Frame {
    /// How far the stack pointer goes below that of entry, by amounts that are known.
    pub bytes: u64,
    /// The same for stores, which may be in the red zone.
    pub stored: u64,
    /// Whether that is all, as it is not with `alloca`.
    pub is_bounded: bool,
}

impl Analysis {
    pub fn frame(&self, program: &Program<'_>) -> Frame {
        let (terms, traces) = (&self.values.terms, &self.values.traces);
        let entry = terms.entry(program.abi.stack_pointer);
        let mut frame = Frame { bytes: 0, stored: 0, is_bounded: true };
        for (id, (node, trace)) in self.graph.nodes.iter().zip(traces).enumerate() {
            match self.depth(entry, trace.stack_pointer) {
                Some(depth) => frame.bytes = frame.bytes.max(depth.try_into().unwrap_or(0)),
                None => frame.is_bounded &= self.only_probes(entry, id),
            }
            for (index, effect) in node.effects().iter().enumerate() {
                let Effect::Store { address, .. } = *effect else { continue };
                // An array in the red zone is stored to at an index from its start.
                let (start, parts) = terms.linear(trace.operand(terms, index, address));
                let mut bases = parts.iter().filter(|part| part.1 == 1);
                if let Some(depth) = bases.find_map(|part| self.depth(entry, part.0)) {
                    let depth = depth.saturating_sub(start as i64);
                    frame.stored = frame.stored.max(depth.try_into().unwrap_or(0));
                }
            }
        }
        frame
    }

    /// The most that `address` can be below `entry`. Aligning it may take up to the alignment.
    fn depth(&self, entry: Value, address: Value) -> Option<i64> {
        let terms = &self.values.terms;
        let at = terms.locate(address);
        let base = match terms.term(at.base) {
            _ if at.base == entry => 0,
            Term::Binary(BinaryOp::And, 8, whole, mask) => {
                let slack = i32::try_from(!terms.as_constant(mask)?).ok()?;
                self.depth(entry, whole)?.checked_add(slack.into())?
            }
            _ => return None,
        };
        base.checked_sub(at.offset)
    }

    /// Whether `node` is in a loop that every way out of ends at a known depth.
    fn only_probes(&self, entry: Value, node: NodeId) -> bool {
        let Some(found) = self.loops.innermost[node].map(|index| &self.loops.all[index]) else {
            return false;
        };
        let next = found.nodes.iter().flat_map(|&node| &self.graph.nodes[node].successors);
        let mut after = next.filter(|&&next| !found.contains(next)).peekable();
        let is_pinned =
            |&next: &NodeId| self.depth(entry, self.values.traces[next].stack_pointer).is_some();
        let tests_stack_pointer = |&node: &NodeId| {
            let trace = &self.values.traces[node];
            let base = self.values.terms.locate(trace.stack_pointer).base;
            let subjects = trace.branch.into_iter().flat_map(|it| it.subjects());
            subjects.flat_map(|it| self.values.terms.linear(it).1).any(|part| part.0 == base)
        };
        after.peek().is_some()
            && after.all(is_pinned)
            && found.nodes.iter().any(tests_stack_pointer)
    }
}
