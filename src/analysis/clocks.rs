//! What reads a clock: an instruction, a function that is known by name, or a wrapper of one.

use super::Program;
use super::cfg::{Node, Step};
use crate::flow::Body;
use crate::flow::known::{self, Clock};
use crate::machine::{Action, FlowKind};

/// How many calls down a wrapper's clock, and its helpers, may lie.
const DEEPEST: usize = 4;

/// What a function amounts to beside a timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Errand {
    /// It reads a clock once, and does nothing else that takes time.
    Clock(Clock),
    /// It takes no time to speak of: it has no loop, and calls only its like or what ends the program.
    Trivial,
    Other,
}

impl Program<'_> {
    pub fn reads_clock(&self, node: &Node) -> bool {
        self.clock_read_by(node).is_some()
    }

    pub fn clock_read_by(&self, node: &Node) -> Option<Clock> {
        match &node.step {
            Step::Call(callee) | Step::Enter(callee) => self.clock(callee.address?),
            _ => (node.instruction.meaning().action == Action::ReadTimer).then_some(Clock::Fine),
        }
    }

    /// The clock that the function or import at `address` reads once, if it does little else.
    pub fn clock(&self, address: u64) -> Option<Clock> {
        match self.errand(address, DEEPEST) {
            Errand::Clock(clock) => Some(clock),
            _ => None,
        }
    }

    fn errand(&self, address: u64, depth: usize) -> Errand {
        self.errands.get_or((address, depth), || {
            let names = self.image.names_at(address);
            let is_trivial = |name: &String| known::takes_no_time(name);
            // The coarse ones have names that anybody might use.
            let is_libc = || self.image.is_import(address) || self.image.holds_c_library();
            let named = names.iter().find_map(|name| known::clock(name));
            if let Some(clock) = named.filter(|&it| it == Clock::Fine || is_libc()) {
                return Errand::Clock(clock);
            } else if names.iter().any(is_trivial) || !self.code.may_return(address) {
                return Errand::Trivial;
            }
            match depth.checked_sub(1).and_then(|inner| self.clock_reads(address, inner)).as_deref()
            {
                Some([]) => Errand::Trivial,
                Some(&[clock]) => Errand::Clock(clock),
                // A coarse clock is what a wrapper falls back on.
                Some([Clock::Fine, other] | [other, Clock::Fine]) if *other != Clock::Fine => {
                    Errand::Clock(Clock::Fine)
                }
                _ => Errand::Other,
            }
        })
    }

    /// The clocks that a function reads. `None` if it may do anything else that takes time.
    fn clock_reads(&self, address: u64, depth: usize) -> Option<Vec<Clock>> {
        let mut body = Body::read(self.image, &[self.image.range_from(address)?]);
        self.code.loops(&mut body).is_empty().then_some(())?;
        let mut reads = Vec::new();
        for index in body.on_ways_out() {
            let item = &body.items[index];
            reads.extend((item.meaning().action == Action::ReadTimer).then_some(Clock::Fine));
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
                Errand::Clock(clock) => reads.push(clock),
                Errand::Trivial => {}
                Errand::Other => return None,
            }
        }
        Some(reads)
    }
}
