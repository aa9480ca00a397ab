//! The values that one node works on.

use smallvec::SmallVec;

use super::layout::{Escaped, Span};
use super::predicate::Predicate;
use super::term::{Location, Terms, Value};
use crate::base::arch::Arch;
use crate::flow::known::Model;
use crate::machine::Kernel;
use crate::machine::ir::{Operand, Place};

/// Effects are counted from 0, and the node's flow counts as one more after the last.
#[derive(Clone, Debug)]
pub(crate) struct Trace {
    pub(super) reads: SmallVec<[(usize, Place, Value); 4]>,
    pub(super) writes: SmallVec<[(usize, Value); 2]>,
    pub(super) selects: Vec<(usize, Predicate)>,
    /// When a branch is taken.
    pub branch: Option<Predicate>,
    /// Whether that, or a select, can go either way, whatever its predicate and the path say. See
    /// [`super::doubt`].
    pub is_unsettled: bool,
    /// Whether it loads a value that a pointer, of any origin, may have changed since.
    pub is_stale: bool,
    /// Where a jump, call or return goes.
    pub target: Option<Value>,
    /// After the effects.
    pub stack_pointer: Value,
    /// After the node.
    pub escaped: Escaped,
    pub call: Option<Box<CallTrace>>,
    /// After a call or a trap, and at the function's return: what the integer result register holds.
    pub returned: Option<Value>,
}

/// A call that is not followed, or a trap.
#[derive(Clone, Debug)]
pub(crate) struct CallTrace {
    pub arguments: Vec<Value>,
    /// The pointers that lie in the frame. Any of them may be an argument, or part of one.
    pub stacked: Vec<(Location, Value)>,
    /// For a trap, and for a call to the C library's `syscall`.
    pub system_call: Option<SystemCall>,
    pub model: Option<Model>,
    pub buffer: Option<WrittenBuffer>,
    /// Whether it is handed a place on the stack as a large result would be.
    pub may_return_in_memory: bool,
    /// What the register for such a place holds, where that is no argument's. It may be left over.
    pub result_area: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SystemCall {
    Number(Kernel, u64),
    Unknown,
}

impl SystemCall {
    pub fn name(self, arch: Arch) -> Option<&'static str> {
        match self {
            SystemCall::Number(kernel, number) => kernel.call_name(arch, number),
            SystemCall::Unknown => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct WrittenBuffer {
    pub address: Value,
    pub size: Option<Value>,
    /// What may be written. Unless it `is_fixed`, where that ends was only inferred.
    pub span: Span,
    /// Whether the size is a constant.
    pub is_fixed: bool,
    /// How many bytes of the span are surely the buffer's. The rest may be the next variable's.
    pub sure: u64,
}

impl Trace {
    pub(super) fn new() -> Trace {
        Trace {
            reads: SmallVec::new(),
            writes: SmallVec::new(),
            selects: Vec::new(),
            branch: None,
            is_unsettled: false,
            is_stale: false,
            target: None,
            stack_pointer: Value::GARBAGE,
            escaped: Escaped::NOTHING,
            call: None,
            returned: None,
        }
    }

    /// Forgets what a node does not always set.
    pub(super) fn clear(&mut self) {
        self.reads.clear();
        self.writes.clear();
        self.selects.clear();
        (self.is_unsettled, self.is_stale) = (false, false);
        (self.branch, self.target, self.call, self.returned) = Default::default();
    }

    /// What an effect's operand holds.
    pub fn operand(&self, terms: &Terms, effect: usize, operand: Operand) -> Value {
        match operand {
            Operand::Const(constant) => terms.constant(constant),
            Operand::Place(place) => {
                let read = self.reads.iter().find(|read| (read.0, read.1) == (effect, place));
                read.map_or(Value::GARBAGE, |read| read.2)
            }
        }
    }

    /// What the general registers that it reads hold.
    pub fn general_reads(&self) -> impl Iterator<Item = Value> {
        self.reads.iter().filter(|read| read.1.reg.is_general()).map(|read| read.2)
    }

    /// What an assignment or a load gives its destination.
    pub fn written(&self, effect: usize) -> Option<Value> {
        self.writes.iter().find(|write| write.0 == effect).map(|write| write.1)
    }

    pub fn system_call(&self) -> Option<SystemCall> {
        self.call.as_ref()?.system_call
    }

    pub fn has_select(&self) -> bool {
        !self.selects.is_empty()
    }

    /// When a select takes its first arm.
    pub fn select(&self, effect: usize) -> Option<Predicate> {
        self.selects.iter().find(|select| select.0 == effect).map(|select| select.1)
    }
}
