//! What a node executes. Its graph tells more of that than its encoding does.

use super::cfg::{Callee, Graph, Step};
use crate::flow::NodeId;
use crate::machine::ir::{Flow, Operand};
use crate::machine::{Class, Classes, Instruction};

/// An instruction, or a call to a compiler's helper that stands for one.
#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub address: u64,
    pub mnemonic: Box<str>,
    pub helper: Option<Box<str>>,
    pub classes: Classes,
}

impl Operation {
    pub(super) fn new(
        instruction: &Instruction,
        classes: Classes,
        callee: Option<&Callee>,
    ) -> Self {
        let helper = callee.and_then(helper).map(|(name, _)| name.into());
        Operation {
            address: instruction.address,
            mnemonic: instruction.mnemonic().into(),
            helper,
            classes,
        }
    }
}

impl Graph {
    pub fn operation(&self, id: NodeId) -> Operation {
        let node = &self.nodes[id];
        Operation::new(&node.instruction, self.classes(id), node.step.callee())
    }

    /// A call or jump with one known target is direct however it is encoded, and one through a
    /// table is a branch.
    pub fn classes(&self, id: NodeId) -> Classes {
        let node = &self.nodes[id];
        let mut classes = classes_of_call(&node.instruction, node.step.callee());
        if let Flow::Jump(Operand::Place(_)) = node.instruction.flow {
            let has_target = |id: NodeId| match &self.nodes[id].step {
                Step::Call(callee) if self.nodes[id].is_implied => callee.address.is_some(),
                _ => true,
            };
            let is_direct = match node.successors[..] {
                _ if node.is_implied => true,
                [only] => has_target(only),
                _ => false,
            };
            classes.remove(Class::Indirect);
            classes.add_if(!is_direct, Class::Indirect);
            classes.add_if(node.successors.len() > 1, Class::Branch);
        }
        classes
    }
}

/// The classes of `instruction`, which calls `callee` if there is one.
pub(super) fn classes_of_call(instruction: &Instruction, callee: Option<&Callee>) -> Classes {
    let mut classes = instruction.traits().classes;
    if let Some(callee) = callee {
        classes.remove(Class::Indirect);
        classes.add_if(callee.address.is_none(), Class::Indirect);
        classes.add_all(helper(callee).map(|(_, classes)| classes).unwrap_or_default());
    }
    classes
}

fn helper(callee: &Callee) -> Option<(&str, Classes)> {
    let (name, classes) = callee.helper?;
    Some((&callee.names[name], classes))
}
