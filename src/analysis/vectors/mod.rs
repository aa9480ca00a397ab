//! How wide the vectors are that a loop works on. It reads only the loop's own instructions, so
//! listings and proofs get the same answer.
//!
//! Compilers do scalar work with vector instructions too: `andpd` for `fabs`, `cnt` for a count of
//! bits, `subpd` to convert an integer. So an instruction counts only for the lanes that hold data,
//! which `filling` follows. Moves and shuffles count only where `chores` finds no other work.

mod cells;
mod chores;
mod filling;

use std::rc::Rc;

use smallvec::SmallVec;

use super::Analysis;
use super::cfg::Step;
use crate::base::order::distinct;
use crate::flow::{Body, Code, Digraph, ItemLoop, Loop, NodeId, known};
use crate::machine::ir::Effect;
use crate::machine::{Abi, Class, FlowKind, Instruction};

/// A loop's instructions, from a header, with the edges between them.
pub(crate) struct LoopBody {
    abi: &'static Abi,
    members: Vec<Member>,
    predecessors: Vec<SmallVec<[NodeId; 2]>>,
    /// Whether each member leads only to the next, and the last to the first, as in most loops.
    is_ring: bool,
}

struct Member {
    instruction: Instruction,
    /// If it calls: the width of its callee, where that is a function's vector variant.
    call: Option<Option<u16>>,
    successors: SmallVec<[NodeId; 2]>,
}

/// What a loop does with vectors.
#[derive(Clone, Debug, Default)]
pub(crate) struct VectorWork {
    /// The widest that every trip works on. `None` for a scalar loop.
    pub bits: Option<u16>,
    /// The addresses of the instructions that are so wide.
    pub sites: Vec<u64>,
    /// Whether it is scalar because some trips go round its vector instructions.
    pub is_skippable: bool,
}

impl LoopBody {
    pub fn of(analysis: &Analysis, abi: &'static Abi, found: &Loop) -> LoopBody {
        let member = |&id: &NodeId| {
            let node = &analysis.graph.nodes[id];
            let call = match &node.step {
                Step::Call(callee) => Some(variant_bits(&callee.names)),
                Step::Trap => Some(None),
                _ => None,
            };
            let inside = node.successors.iter().filter_map(|to| found.nodes.binary_search(to).ok());
            Member {
                instruction: Instruction::clone(&node.instruction),
                call,
                successors: inside.collect(),
            }
        };
        LoopBody::new(abi, found.nodes.iter().map(member).collect())
    }

    /// The width of a loop of a listing.
    pub fn bits_of_items(code: &Code<'_>, body: &Body, found: &ItemLoop) -> Option<u16> {
        let items = || found.runs.iter().flat_map(|run| &body.items[run.clone()]);
        items().find(|item| item.lanes().is_some())?;
        let call = |at: usize| {
            let callee = || Some(code.past_stubs(body.destination(code.image, at)?));
            matches!(body.items[at].flow, FlowKind::Call | FlowKind::SystemCall)
                .then(|| variant_bits(&code.image.names_at(callee()?)))
        };
        let mut indexes = Vec::new();
        found.runs.iter().for_each(|run| indexes.extend(run.clone()));
        let (lowest, span) = (indexes[0], indexes[indexes.len() - 1] - indexes[0] + 1);
        let first = indexes.binary_search(&found.header).unwrap_or(0);
        indexes.rotate_left(first);
        let mut places = vec![None; span];
        indexes.iter().zip(0u32..).for_each(|(at, place)| places[at - lowest] = Some(place));
        let member = |&at: &usize| {
            let (item, call, mut successors) = (&body.items[at], call(at), SmallVec::new());
            let mut lead_to = |to: usize| {
                if let Some(&Some(place)) = places.get(to.wrapping_sub(lowest)) {
                    successors.push(place as NodeId);
                }
            };
            if item.flow.has_destination() && call.is_none() {
                item.local_target.inspect(|&to| lead_to(to as usize));
                for &case in body.table_at(at as u32).map_or(&[][..], |table| &table.targets) {
                    body.index_of(case).inspect(|&to| lead_to(to as usize));
                }
            }
            if item.continues {
                lead_to(at + 1);
            }
            Member { instruction: item.instruction.clone(), call, successors }
        };
        LoopBody::new(code.target.abi, indexes.iter().map(member).collect()).bits()
    }

    /// Those of [`LoopBody::vector_work`]. Most vector loops fill every lane early in a trip.
    fn bits(&self) -> Option<u16> {
        let if_full = |member: &Member| match member.instruction.lanes() {
            Some(lanes) if computes(&member.instruction) => lanes.vector_bits,
            _ => member.call.flatten().unwrap_or(0),
        };
        let has_site =
            |&most: &u16| self.every_trip_passes(&|at| if_full(&self.members[at]) >= most);
        let is_reached = |&most: &u16| {
            let effects = self.effects();
            chores::half_stored(self, &effects).is_none_or(|it| !it.contains(&true))
                && filling::soon_fills(self, &effects, most)
        };
        let most = self.members.iter().map(if_full).max().filter(|&bits| bits > 0);
        most.filter(has_site).filter(is_reached).or_else(|| self.vector_work().bits)
    }

    fn new(abi: &'static Abi, members: Vec<Member>) -> LoopBody {
        let mut predecessors = Vec::from_iter(members.iter().map(|_| SmallVec::new()));
        for (from, member) in members.iter().enumerate() {
            member.successors.iter().for_each(|&to| predecessors[to].push(from));
        }
        let leads_on = |(at, it): (NodeId, &Member)| match it.successors[..] {
            [next] => next == at + 1 || (next == 0 && at + 1 == members.len()),
            _ => false,
        };
        LoopBody { abi, is_ring: members.iter().enumerate().all(leads_on), members, predecessors }
    }

    pub fn vector_work(&self) -> VectorWork {
        let calls = self.members.iter().any(|member| member.call.is_some());
        let may_count = |member: &Member| {
            let has_lanes = member.instruction.lanes().is_some();
            member.call.flatten().is_some()
                || has_lanes && (!calls || computes(&member.instruction))
        };
        let candidates = Vec::from_iter(self.members.iter().map(may_count));
        // Most loops end here, before anything is lifted.
        if !self.every_trip_passes(&|at| candidates[at]) {
            let counts_lanes =
                |it: &Member| it.instruction.lanes().is_some_and(|it| it.lane_bits.is_some());
            let is_skippable =
                self.members.iter().any(|it| counts_lanes(it) && computes(&it.instruction));
            return VectorWork { is_skippable, ..VectorWork::default() };
        }
        let effects = self.effects();
        let found = filling::follow(self, &effects);
        let mut widths = Vec::from_iter(found.iter().map(|it| it.computes));
        let halves = widths.iter_mut().zip(chores::half_stored(self, &effects).unwrap_or_default());
        halves.filter(|it| it.1).for_each(|(bits, _)| *bits = (*bits).min(64));
        let computed = self.widest(widths);
        if computed.bits.is_some() || calls || !chores::only_copies(self, &effects, &found) {
            return computed;
        }
        self.widest(Vec::from_iter(found.iter().map(|it| it.moves)))
    }

    /// Whether it only works out its callees' arguments, and gathers their results.
    pub fn only_hands_over(&self) -> bool {
        let effects = self.effects();
        chores::only_hands_over(self, &effects, &filling::follow(self, &effects))
    }

    fn effects(&self) -> Vec<Rc<[Effect]>> {
        let of =
            |member: &Member| member.instruction.lift().map(|it| it.effects).unwrap_or_default();
        self.members.iter().map(of).collect()
    }

    /// `widths` has one for each member, or 0.
    fn widest(&self, widths: Vec<u16>) -> VectorWork {
        let offered = distinct(widths.iter().copied().filter(|&bits| bits > 0));
        let bits =
            offered.iter().copied().rfind(|&bits| self.every_trip_passes(&|at| widths[at] >= bits));
        let sites =
            self.members.iter().zip(widths).filter(|it| bits.is_some_and(|bits| it.1 >= bits));
        let sites = sites.map(|it| it.0.instruction.address).collect();
        VectorWork { bits, sites, is_skippable: bits.is_none() && !offered.is_empty() }
    }

    fn every_trip_passes(&self, is_site: &dyn Fn(NodeId) -> bool) -> bool {
        if self.is_ring {
            return (0..self.size()).any(is_site);
        }
        let others = Vec::from_iter((0..self.size()).filter(|&at| !is_site(at)));
        others.len() < self.size() && self.cycles_within(&others, |_, _| true).is_empty()
    }
}

fn variant_bits(names: &[String]) -> Option<u16> {
    names.iter().find_map(|name| known::vector_variant_bits(name))
}

/// Whether it does more with lanes than move them.
fn computes(instruction: &Instruction) -> bool {
    instruction.is(Class::Vector) && !instruction.is(Class::Shuffle)
}

impl Digraph for LoopBody {
    fn size(&self) -> usize {
        self.members.len()
    }

    fn successors(&self, node: NodeId) -> &[NodeId] {
        &self.members[node].successors
    }

    fn predecessors(&self, node: NodeId) -> &[NodeId] {
        &self.predecessors[node]
    }
}
