//! The control-flow graph of one function, with the small functions that it calls spliced in.
//!
//! A node is one instruction in one chain of calls. Nodes are numbered in reverse postorder, so an
//! edge goes backwards exactly when it closes a cycle.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::flow::known::{Model, SYSTEM_CALL_WRAPPER};
use crate::flow::{Digraph, NodeId, Unreadable, reverse_postorder};
use crate::image::{Function, is_part_of};
use crate::machine::ir::{Effect, Reg, RegSet};
use crate::machine::{Abi, Classes, Lifted};

/// A chain of calls that were spliced in. The function's own code is [`ROOT_CONTEXT`].
pub(crate) type ContextId = usize;
pub(crate) const ROOT_CONTEXT: ContextId = 0;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub instruction: Lifted,
    pub context: ContextId,
    pub step: Step,
    /// Whether it is the call or the return that a tail call implies. These share the jump's
    /// instruction and have no effects.
    pub is_implied: bool,
    /// After a branch: the fall-through, then the target.
    pub successors: SmallVec<[NodeId; 2]>,
}

impl Node {
    #[inline]
    pub fn address(&self) -> u64 {
        self.instruction.address
    }

    #[inline]
    pub fn effects(&self) -> &[Effect] {
        if self.is_implied { &[] } else { &self.instruction.effects }
    }
}

/// What happens after a node's effects.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// Control moves on within the code that is being followed.
    Plain,
    Branch,
    /// A call that is not followed. It has no successor if it never returns. Where handlers are
    /// followed, the one that its exception lands in comes last.
    Call(Arc<Callee>),
    /// A call whose callee's code follows.
    Enter(Arc<Callee>),
    /// The return from an [`Step::Enter`].
    Leave,
    /// The return from the function itself.
    Exit,
    Trap,
    Stop,
    Obstacle(Obstacle),
}

impl Step {
    pub fn callee(&self) -> Option<&Callee> {
        match self {
            Step::Call(callee) | Step::Enter(callee) => Some(callee),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Callee {
    /// Past any stub. `None` for a pointer that is known only at run time.
    pub address: Option<u64>,
    /// Which argument of the function, from 1, the pointer is.
    pub argument: Option<usize>,
    pub names: Vec<String>,
    /// Whether its code is in the image.
    pub is_local: bool,
    /// Whether it is what the contract is about.
    pub is_measured: bool,
    pub model: Option<Model>,
    /// If it is a compiler's helper: which of its names says so, and the classes of its job.
    pub helper: Option<(usize, Classes)>,
    /// The registers that it can write, where its code tells. gcc relies on this knowledge.
    pub written: Option<RegSet>,
    /// Whether it is a fragment that works in its caller's frame, as a compiler outlines them.
    pub borrows_frame: bool,
}

impl Callee {
    pub fn is_part_of(&self, function: &Function) -> bool {
        self.names.iter().any(|name| is_part_of(name, &function.names))
    }

    pub fn is_system_call_wrapper(&self) -> bool {
        self.names.iter().any(|name| name == SYSTEM_CALL_WRAPPER)
    }

    pub fn may_change(&self, abi: &Abi, reg: Reg) -> bool {
        self.changed(abi).contains(reg)
    }

    #[inline]
    pub fn changed(&self, abi: &Abi) -> RegSet {
        let mut changed = self.written.unwrap_or(RegSet::ALL);
        abi.preserved.iter().for_each(|&reg| changed.remove(reg));
        changed
    }
}

/// Why the code past a node is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Unreadable(Unreadable),
    UnknownTransfer,
    UnresolvedJump,
    LostStack,
    TooLarge,
}

#[derive(Debug)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// In ascending order.
    pub predecessors: Vec<SmallVec<[NodeId; 2]>>,
}

impl Graph {
    pub const ENTRY: NodeId = 0;

    /// Renumbers `nodes`, all of which must be reachable from the first.
    pub fn new(nodes: Vec<Node>) -> Graph {
        let order = reverse_postorder(nodes.len(), |id| &nodes[id].successors);
        let mut number = vec![0; nodes.len()];
        order.iter().enumerate().for_each(|(new, &old)| number[old] = new);
        let mut unplaced = Vec::from_iter(nodes.into_iter().map(Some));
        let mut nodes = Vec::from_iter(order.iter().filter_map(|&old| unplaced[old].take()));
        let mut predecessors = Vec::from_iter(nodes.iter().map(|_| SmallVec::new()));
        for (id, node) in nodes.iter_mut().enumerate() {
            for successor in &mut node.successors {
                *successor = number[*successor];
                predecessors[*successor].push(id);
            }
        }
        Graph { nodes, predecessors }
    }

    pub fn ids(&self) -> std::ops::Range<NodeId> {
        0..self.nodes.len()
    }

    pub fn exits(&self) -> impl Iterator<Item = NodeId> {
        self.ids().filter(|&id| matches!(self.nodes[id].step, Step::Exit))
    }
}

impl Digraph for Graph {
    fn size(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    fn successors(&self, node: NodeId) -> &[NodeId] {
        &self.nodes[node].successors
    }

    #[inline]
    fn predecessors(&self, node: NodeId) -> &[NodeId] {
        &self.predecessors[node]
    }
}
