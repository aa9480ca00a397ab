//! Effects for when only the stack and the targets of calls are wanted.
//!
//! It follows constants, the function's own arguments and addresses on the stack. Anything else
//! becomes garbage, which costs next to nothing and claims nothing.

use super::layout::{Escaped, Span};
use super::properties::Roots;
use super::state::State;
use super::term::{Term, Terms, Value};
use super::transfer::Transfer;
use crate::analysis::cfg::{Callee, Graph, Node};
use crate::machine::ir::{Effect, Expr, Flow, Operand, Reg};

/// Which values are worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// A sketch in which no call or trap depends on a register.
    Stack,
    /// A sketch.
    Targets,
    Full,
}

impl Detail {
    /// The least that tells where `graph`'s calls go.
    pub fn of_sketch(graph: &Graph) -> Detail {
        if graph.nodes.iter().any(depends_on_registers) { Detail::Targets } else { Detail::Stack }
    }

    #[inline]
    pub fn is_sketch(self) -> bool {
        self != Detail::Full
    }
}

/// Whether it takes values to tell where a node goes, or which system call it makes.
fn depends_on_registers(node: &Node) -> bool {
    match node.instruction.flow {
        Flow::SystemCall => true,
        Flow::Call(Operand::Place(_)) | Flow::Jump(Operand::Place(_))
            if node.instruction.target.is_none() =>
        {
            true
        }
        _ => node.step.callee().is_some_and(Callee::is_system_call_wrapper),
    }
}

impl State {
    /// Forgets all but the registers that point into the stack, and the way back. A loop that starts so seldom
    /// changes what is known, and so needs no second pass.
    pub(super) fn keep_only_stack(&mut self, terms: &Terms) {
        let is_lost = |value| {
            !terms.roots(value).has(Roots::STACK) && *terms.peek(value) != Term::ReturnAddress
        };
        for reg in self.known().iter() {
            if is_lost(self.get(reg)) {
                self.set(reg, Value::GARBAGE);
            }
        }
        self.slots.retain(|slot| slot.is_saved);
        self.escaped = Escaped::EVERYTHING;
    }
}

impl Transfer<'_> {
    /// Applies `effect` if it is of no interest, and says whether it was.
    pub(super) fn passes_over(&mut self, effect: &Effect) -> bool {
        let is_skipped = match *effect {
            _ if matches!(self.node.instruction.flow, Flow::Jump(_)) => false,
            Effect::Assign { to, .. } if to.place.reg.as_vector().is_some() => true,
            Effect::Assign { value: Expr::Copy(from), .. } => self.is_garbage(from),
            Effect::Assign { .. } | Effect::SetFlags { .. } => {
                let inputs = effect.inputs();
                let is_worked_out = effect.output() != Some(Reg::FLAGS)
                    && inputs.iter().all(|&input| self.is_constant(input));
                !is_worked_out && !inputs.iter().any(|&input| self.is_on_stack(input))
            }
            Effect::Load { address, .. } => {
                !self.is_on_stack(address) && !self.is_constant(address)
            }
            Effect::Store { address, value, .. } if !self.is_on_stack(address) => {
                self.state.escaped.add(self.terms, self.held(value));
                self.state.forget_exposed(self.terms, &[]);
                true
            }
            _ => false,
        };
        if let Some(output) = effect.output().filter(|_| is_skipped) {
            self.state.set(output, Value::GARBAGE);
        }
        is_skipped
    }

    /// Whether a slot at `span` that holds `value` is worth its place.
    pub(super) fn is_worth_keeping(&self, span: &Span, value: Value) -> bool {
        !self.setting.detail.is_sketch()
            || (span.size == 8
                && (self.terms.roots(value).has(Roots::STACK)
                    || matches!(*self.terms.peek(value), Term::Const(1..) | Term::Entry(_))))
    }

    fn held(&self, operand: Operand) -> Value {
        operand.reg().map_or(Value::ZERO, |reg| self.state.get(reg))
    }

    pub(super) fn is_garbage(&self, operand: Operand) -> bool {
        self.held(operand) == Value::GARBAGE
    }

    fn is_constant(&self, operand: Operand) -> bool {
        self.terms.as_constant(self.held(operand)).is_some()
    }

    fn is_on_stack(&self, operand: Operand) -> bool {
        self.terms.roots(self.held(operand)).has(Roots::STACK)
    }
}
