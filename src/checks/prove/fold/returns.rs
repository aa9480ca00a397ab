//! Which registers are the function's return value. Machine code has no types, but a compiler
//! makes no useless write: a register that is written and then only returned is the one.

use rustc_hash::FxHashSet;

use super::tags::may_be_tag;
use crate::analysis::cfg::{Node, Step};
use crate::analysis::values::Value;
use crate::checks::prove::case::Case;
use crate::flow::Digraph;
use crate::flow::NodeId;
use crate::machine::ir::{Effect, Flow, Operand, Reg};

#[derive(Clone, Debug)]
pub(super) struct Returned {
    pub surely: Vec<Reg>,
    pub perhaps: Vec<Reg>,
    pub is_float: bool,
    /// The instructions that may return zero as the second word.
    pub clearings: Vec<NodeId>,
}

impl Returned {
    pub fn of(case: &Case<'_>) -> Returned {
        let abi = case.program.abi;
        let ([integer, second], float) = (abi.results, abi.float_result);
        let [integer_writes, second_writes, float_writes] =
            [integer, second, float].map(|reg| last_writes(case, reg));
        let is_meant =
            |reg, writes: &[NodeId]| writes.iter().any(|&node| is_only_for_caller(case, node, reg));
        let has_integer = is_meant(integer, &integer_writes);
        let is_float = is_meant(float, &float_writes)
            || (!float_writes.is_empty()
                && integer_writes.is_empty()
                && last_calls_give_floats(case));
        let (mut surely, mut perhaps) = (Vec::new(), Vec::new());
        let vector = [float, Reg::vector(0, 1)];
        // One of the two was written only for a barrier, unless a struct is returned in both.
        if has_integer && is_float {
            let perhaps = vec![integer, float, vector[1]];
            return Returned { surely, perhaps, is_float, clearings: Vec::new() };
        }
        // Beside a flag that is worked out at run time, it may be what an empty `optional` holds.
        let flags = Vec::from_iter(second_writes.iter().filter_map(|&node| {
            let effects = case.graph.nodes[node].effects();
            let write = effects.iter().rposition(|effect| effect.output() == Some(second))?;
            let value = case.values.traces[node].written(write)?;
            is_only_for_caller(case, node, second).then_some((node, value))
        }));
        let is_payload = !is_float && flags.iter().any(|it| may_be_tag(case, it.1));
        let is_cleared = |&&(node, value): &&(NodeId, Value)| {
            case.terms.low_part(value, 1) == Value::ZERO && !is_wipe(case, node)
        };
        let clearings = flags.iter().filter(is_cleared).map(|it| it.0).collect();
        perhaps.extend(is_payload.then_some(integer));
        surely.extend((!is_float && !is_payload).then_some(integer));
        surely.extend((!is_float && is_meant(second, &second_writes)).then_some(second));
        if is_float {
            surely.push(float);
            perhaps.push(vector[1]);
        } else if !has_integer && !float_writes.is_empty() {
            perhaps.extend(vector);
        }
        if is_float || !float_writes.is_empty() && !has_integer {
            perhaps.extend((1..abi.float_results).map(|number| Reg::vector(number, 0)));
        }
        Returned { surely, perhaps, is_float, clearings }
    }
}

/// Whether `node` may clear a register only to hide what it held: a stack canary just before it is
/// judged, or one of the scratch registers that `-fzero-call-used-regs` clears in a row.
fn is_wipe(case: &Case<'_>, node: NodeId) -> bool {
    let (abi, nodes) = (case.program.abi, &case.graph.nodes);
    let clears_scratch = |&id: &NodeId| {
        let is_scratch = |it: &Reg| !abi.results.contains(it) && writes(&nodes[id], *it);
        abi.arguments.iter().filter(|it| is_scratch(it)).any(|&it| is_only_for_caller(case, id, it))
    };
    nodes[node].successors.iter().any(|next| {
        clears_scratch(next) || nodes[*next].successors.iter().any(|&it| !case.can_return[it])
    })
}

/// Whether every path's last call returns a float, and so leaves no integer to be returned.
fn last_calls_give_floats(case: &Case<'_>) -> bool {
    let is_call = |id: NodeId| matches!(case.graph.nodes[id].step, Step::Call(_) | Step::Trap);
    let last = case.graph.reaching(case.graph.exits(), |_, to| !is_call(to));
    let mut calls = case.graph.ids().filter(|&id| last[id] && is_call(id)).peekable();
    calls.peek().is_some()
        && calls.all(|call| is_read_after(case, call, case.program.abi.float_result) == Some(true))
}

pub(super) fn writes(node: &Node, reg: Reg) -> bool {
    node.effects().iter().any(|effect| effect.output() == Some(reg))
}

/// The function's own instructions whose write to `reg` can be the last before it returns.
fn last_writes(case: &Case<'_>, reg: Reg) -> Vec<NodeId> {
    let nodes = &case.graph.nodes;
    let keeps =
        |node: &Node| !writes(node, reg) && !matches!(node.step, Step::Call(_) | Step::Trap);
    let last = case.graph.reaching(case.graph.exits(), |_, to| keeps(&nodes[to]));
    case.graph.ids().filter(|&id| last[id] && writes(&nodes[id], reg)).collect()
}

/// Whether a write to `reg` would be useless if `reg` were not returned.
fn is_only_for_caller(case: &Case<'_>, id: NodeId, reg: Reg) -> bool {
    let outputs = case.graph.nodes[id].effects().iter().filter_map(Effect::output);
    let same_register = |other: Reg| {
        other == reg || other.as_vector().zip(reg.as_vector()).is_some_and(|(a, b)| a.0 == b.0)
    };
    // A `pop` may only align the stack, a `div` has two results, and a `sub` may be a comparison.
    let mut others = outputs.filter(|&other| !same_register(other) && !other.is_temp());
    let is_unused = |reg| search_reads(case, id, reg, true) == Some(false);
    others.all(|other| other != case.program.abi.stack_pointer && is_unused(other))
        && is_unused(reg)
        && reg.as_vector().is_none_or(|(number, _)| is_unused(Reg::vector(number, 1)))
}

/// Whether an instruction after `start` reads `reg` before it is written. `None` if that is far off.
pub(super) fn is_read_after(case: &Case<'_>, start: NodeId, reg: Reg) -> Option<bool> {
    search_reads(case, start, reg, false)
}

/// As [`is_read_after`], or a callee may be given it.
pub(in crate::checks::prove) fn may_be_used_after(
    case: &Case<'_>,
    start: NodeId,
    reg: Reg,
) -> bool {
    let is_argument = case.program.abi.arguments.contains(&reg);
    search_reads(case, start, reg, is_argument) != Some(false)
}

/// Whether the next use of `reg`, before any branch, is a computation on all eight bytes of it.
pub(super) fn is_used_whole(case: &Case<'_>, start: NodeId, reg: Reg) -> bool {
    let nodes = &case.graph.nodes;
    let only_next = |&id: &NodeId| match nodes[id].successors[..] {
        [next] if next > id => Some(next),
        _ => None,
    };
    let mut later = std::iter::successors(only_next(&start), only_next).map(|id| &nodes[id]);
    let is_call = |node: &Node| matches!(node.step, Step::Call(_) | Step::Trap);
    let is_whole = |effect: &Effect| {
        let is_all =
            |it: &Operand| matches!(it, Operand::Place(it) if it.reg == reg && it.size == 8);
        matches!(effect, Effect::Assign { to, .. } if to.place.size == 8 && !to.place.reg.is_temp())
            && effect.inputs().iter().any(is_all)
    };
    later
        .find(|node| {
            first_use(node, reg).is_some()
                || (is_call(node) && !case.program.abi.preserved.contains(&reg))
        })
        .is_some_and(|node| node.effects().iter().any(is_whole))
}

/// Whether the integer result of the call at `site` is read, and only ever as four bytes.
pub(super) fn is_read_as_int(case: &Case<'_>, site: NodeId) -> bool {
    const FARTHEST: usize = 64;
    let (nodes, reg) = (&case.graph.nodes, case.program.abi.results[0]);
    let (mut seen, mut sizes) = (FxHashSet::default(), FxHashSet::default());
    let mut pending = nodes[site].successors.to_vec();
    while let Some(id) = pending.pop() {
        let node = &nodes[id];
        if seen.len() > FARTHEST || matches!(node.step, Step::Exit) {
            return false;
        }
        let last = node.effects().iter().position(|effect| effect.output() == Some(reg));
        let effects = &node.effects()[..last.map_or(node.effects().len(), |at| at + 1)];
        sizes.extend(effects.iter().flat_map(Effect::inputs).filter_map(|input| match input {
            Operand::Place(place) if place.reg == reg => Some(place.offset + place.size),
            _ => None,
        }));
        if seen.insert(id) && last.is_none() && !matches!(node.step, Step::Call(_) | Step::Trap) {
            pending.extend(&node.successors);
        }
    }
    sizes.iter().max() == Some(&4)
}

fn search_reads(case: &Case<'_>, start: NodeId, reg: Reg, calls_read: bool) -> Option<bool> {
    const FARTHEST: usize = 256;
    let abi = case.program.abi;
    let may_be_argument =
        abi.arguments.contains(&reg) || reg == abi.trap_number || reg.as_vector().is_some();
    let mut seen = FxHashSet::default();
    let mut pending = case.graph.nodes[start].successors.to_vec();
    while let Some(id) = pending.pop() {
        let node = &case.graph.nodes[id];
        if !seen.insert(id) {
            continue;
        }
        match first_use(node, reg) {
            _ if seen.len() > FARTHEST => return None,
            // A sum that only feeds itself has no other use.
            Some(true) if calls_read && id == start => {}
            Some(true) => return Some(true),
            Some(false) => {}
            None if calls_read
                && may_be_argument
                && matches!(node.step, Step::Enter(_))
                && !abi.results[..1].contains(&reg)
                && reg != abi.float_result =>
            {
                return Some(true);
            }
            None if matches!(node.step, Step::Call(_) | Step::Trap)
                && !abi.preserved.contains(&reg) =>
            {
                let is_ignored = reg == abi.results[0] && case.program.reads_clock(node);
                if calls_read && may_be_argument && !is_ignored {
                    return Some(true);
                }
            }
            None => pending.extend(&node.successors),
        }
    }
    Some(false)
}

/// Whether the node's first use of `reg` is a read.
pub(super) fn first_use(node: &Node, reg: Reg) -> Option<bool> {
    let by_flow = || match node.instruction.flow {
        Flow::Branch { condition, .. } => condition.subject().reg == reg,
        Flow::Jump(Operand::Place(target)) | Flow::Call(Operand::Place(target)) => {
            target.reg == reg
        }
        _ => false,
    };
    let by_effect = |effect: &Effect| {
        if effect.reads(reg) { Some(true) } else { (effect.output() == Some(reg)).then_some(false) }
    };
    node.effects()
        .iter()
        .find_map(by_effect)
        .or_else(|| (!node.is_implied && by_flow()).then_some(true))
}
