//! What reads a clock: an instruction, a function that is known by name, or a wrapper of one.

use super::Program;
use super::cfg::{Node, Step};
use crate::flow::{Body, known};
use crate::machine::{Action, FlowKind};

/// How many calls down a wrapper's clock, and its helpers, may lie.
const DEEPEST: usize = 4;

/// What a function amounts to beside a timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Errand {
    /// It reads a clock once, and does nothing else that takes time.
    Clock,
    /// It takes no time to speak of: it has no loop, and calls only its like or what ends the program.
    Trivial,
    Other,
}

impl Program<'_> {
    pub fn reads_clock(&self, node: &Node) -> bool {
        match &node.step {
            Step::Call(callee) | Step::Enter(callee) => {
                callee.address.is_some_and(|it| self.is_clock(it))
            }
            _ => node.instruction.meaning().action == Action::ReadTimer,
        }
    }

    /// Whether the function or import at `address` does little but read a clock once.
    pub fn is_clock(&self, address: u64) -> bool {
        self.errand(address, DEEPEST) == Errand::Clock
    }

    fn errand(&self, address: u64, depth: usize) -> Errand {
        self.errands.get_or((address, depth), || {
            let names = self.image.names_at(address);
            let is_trivial = |name: &String| known::takes_no_time(name);
            if names.iter().any(|name| known::is_clock(name)) {
                return Errand::Clock;
            } else if names.iter().any(is_trivial) || !self.code.may_return(address) {
                return Errand::Trivial;
            }
            match depth.checked_sub(1).and_then(|inner| self.clock_reads(address, inner)) {
                Some(0) => Errand::Trivial,
                Some(1) => Errand::Clock,
                _ => Errand::Other,
            }
        })
    }

    /// How many clocks a function reads. `None` if it may do anything else that takes time.
    fn clock_reads(&self, address: u64, depth: usize) -> Option<usize> {
        let range = self.image.function_range(address).filter(|range| range.start == address)?;
        let mut body = Body::read(self.image, &[range]);
        self.code.loops(&mut body).is_empty().then_some(())?;
        let mut reads = 0;
        for index in body.on_ways_out() {
            let item = &body.items[index];
            reads += usize::from(item.meaning().action == Action::ReadTimer);
            let is_call = item.flow == FlowKind::Call;
            if !item.flow.has_destination()
                || item.local_target.is_some()
                || body.table_at(index as u32).is_some()
            {
                continue;
            }
            let called = body.destination(self.image, index)?;
            // A cold part is for errors, and a call of itself swaps its arguments.
            if called == address || !is_call && self.code.continuation(called).is_some() {
                continue;
            }
            match self.errand(self.code.past_stubs(called), depth) {
                Errand::Clock => reads += 1,
                Errand::Trivial => {}
                Errand::Other => return None,
            }
        }
        Some(reads)
    }
}
