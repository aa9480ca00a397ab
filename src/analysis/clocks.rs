//! What reads a clock: an instruction, a function that is known by name, or a wrapper of one.

use super::Program;
use super::cfg::{Node, Step};
use crate::flow::{Body, known};
use crate::machine::{Action, FlowKind};

const DEEPEST_WRAPPER: usize = 4;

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
        self.is_clock_within(address, DEEPEST_WRAPPER)
    }

    fn is_clock_within(&self, address: u64, wrappers: usize) -> bool {
        self.clocks.get_or((address, wrappers), || {
            self.image.names_at(address).iter().any(|name| known::is_clock(name))
                || wrappers.checked_sub(1).is_some_and(|inner| self.wraps_clock(address, inner))
        })
    }

    /// A wrapper has no loop, reads one clock, and calls nothing else that could take time.
    fn wraps_clock(&self, address: u64, inner: usize) -> bool {
        let Some(body) = self.body_without_loops(address) else { return false };
        let mut reads = 0;
        for (index, item) in body.items.iter().enumerate() {
            reads += usize::from(item.meaning().action == Action::ReadTimer);
            if !item.flow.has_destination() || item.local_target.is_some() {
                continue;
            }
            let Some(called) = body.destination(self.image, index) else {
                if item.flow == FlowKind::Call {
                    return false;
                }
                continue;
            };
            let callee = self.code.past_stubs(called);
            if item.flow != FlowKind::Call && self.code.continuation(called).is_some() {
                continue;
            } else if self.is_clock_within(callee, inner) {
                reads += 1;
            } else if reads > 1 || !self.is_incidental(callee) {
                return false;
            }
        }
        reads == 1
    }

    /// Whether a callee only reports an error, or converts a reading.
    fn is_incidental(&self, callee: u64) -> bool {
        let is_errno = |name: &String| known::canonical(name) == "__errno_location";
        !self.code.may_return(callee)
            || self.image.names_at(callee).iter().any(is_errno)
            || self.body_without_loops(callee).is_some()
    }

    fn body_without_loops(&self, address: u64) -> Option<Body> {
        let range = self.image.function_range(address).filter(|range| range.start == address)?;
        let mut body = Body::read(self.image, &[range]);
        self.code.loops(&mut body).is_empty().then_some(body)
    }
}
