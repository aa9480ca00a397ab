//! The work that a contract asks for, and the nodes that do it: its sites.

use super::InstructionPattern;
use super::bounds::Ending;
use super::case::Case;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Predicate, Term, Value};
use crate::flow::NodeId;
use crate::flow::known::CalleeName;
use crate::machine::ir::{BinaryOp, Effect};

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Call(CalleeName),
    /// A load through a pointer argument, counted from 1.
    Load(usize),
    Store(usize),
    Execute(InstructionPattern),
}

impl Work {
    pub fn callee(&self) -> Option<&CalleeName> {
        match self {
            Work::Call(name) => Some(name),
            _ => None,
        }
    }

    pub fn key(&self) -> &'static str {
        match self {
            Work::Call(_) => "calls",
            Work::Load(_) => "loads",
            Work::Store(_) => "stores",
            Work::Execute(_) => "executes",
        }
    }

    /// As in "every trip ...".
    pub fn does(&self) -> String {
        self.phrase(["calls", "makes", "loads", "stores", "executes"])
    }

    /// As in "a trip without ...".
    pub fn doing(&self) -> String {
        self.phrase(["calling", "making", "loading", "storing", "executing"])
    }

    fn phrase(&self, [call, make, load, store, execute]: [&str; 5]) -> String {
        match self {
            Work::Call(name @ CalleeName::SystemCall(_)) => format!("{make} {name}"),
            Work::Call(name) => format!("{call} {name}"),
            Work::Load(number) => format!("{load} through argument {number}"),
            Work::Store(number) => format!("{store} through argument {number}"),
            Work::Execute(pattern) => format!("{execute} {pattern}"),
        }
    }

    /// For each node, whether it does this work.
    pub(super) fn sites(&self, case: &Case<'_>) -> Vec<bool> {
        case.graph.ids().map(|node| self.is_done_at(case, node)).collect()
    }

    fn is_done_at(&self, case: &Case<'_>, id: NodeId) -> bool {
        let node = &case.graph.nodes[id];
        match self {
            Work::Call(name) => {
                let names_callee = match &node.step {
                    Step::Call(callee) => {
                        name.names_function(&callee.names) || name.names_argument(callee.argument)
                    }
                    _ => false,
                };
                let trap_name =
                    || case.values.traces[id].system_call()?.name(case.program.image.arch());
                names_callee || trap_name().is_some_and(|trap| name.names_trap(trap))
            }
            Work::Execute(pattern) => {
                let is_class = matches!(pattern, InstructionPattern::Class(_));
                (is_class || !node.is_implied)
                    && pattern.matches(node.instruction.mnemonic(), case.graph.classes(id))
            }
            Work::Load(_) | Work::Store(_) => {
                (0..node.effects().len()).any(|effect| self.is_done_by(case, id, effect))
            }
        }
    }

    /// Whether one effect of a node is the load or store that this is.
    pub(super) fn is_done_by(&self, case: &Case<'_>, id: NodeId, effect: usize) -> bool {
        let (number, address) = match (self, &case.graph.nodes[id].effects()[effect]) {
            (&Work::Load(number), &Effect::Load { address, .. })
            | (&Work::Store(number), &Effect::Store { address, .. }) => (number, address),
            _ => return false,
        };
        let argument =
            number.checked_sub(1).and_then(|index| case.program.abi.arguments.get(index));
        let address = case.values.traces[id].operand(case.terms, effect, address);
        argument.map(|&reg| case.terms.entry(reg)).is_some_and(|pointer| {
            is_offset_from(case, address, pointer) && !is_index(case, id, address, pointer)
        })
    }
}

/// Whether `argument` is a number that `address` adds to some other pointer. `p + n` does not say
/// which is which, but only a number can by itself decide how long a loop runs.
fn is_index(case: &Case<'_>, node: NodeId, address: Value, argument: Value) -> bool {
    let (terms, loops) = (case.terms, &case.analysis.loops);
    let on_entry = |join| Some(case.values.induction_variable(join)?.start);
    let parts = |value| terms.linear(terms.substitute(value, &on_entry)).1;
    let is_sole = |value| matches!(parts(value)[..], [(only, _)] if only == argument);
    let is_count = |exit: &(NodeId, NodeId, Predicate)| match exit.2 {
        Predicate::Within { value, .. } => is_sole(value),
        Predicate::Less { left, right, .. } => is_sole(terms.minus(left, right)),
        _ => false,
    };
    let is_base = |&(part, scale): &(Value, u64)| {
        scale == 1 && part != argument && terms.properties(part).max() > u32::MAX.into()
    };
    parts(address).iter().any(is_base)
        && loops.innermost[node]
            .is_some_and(|index| Ending::of(case, &loops.all[index]).exits.iter().any(is_count))
}

/// Whether `address` is `pointer` plus something on every path.
fn is_offset_from(case: &Case<'_>, address: Value, pointer: Value) -> bool {
    let terms = case.terms;
    let pointer_part = |value| {
        let Term::Sum { mut parts, .. } = terms.term(value) else { return unaligned(case, value) };
        parts.retain(|&mut (part, _)| terms.roots(part).is_related(terms.roots(pointer)));
        // The difference of two pointers into the same thing is only an index.
        let net = parts.iter().fold(0u64, |net, part| net.wrapping_add(part.1));
        parts
            .iter()
            .find(|part| part.1 == 1 && net == 1)
            .map_or(value, |part| unaligned(case, part.0))
    };
    let Some(sources) = case.values.sources(address, pointer_part) else { return false };
    // In a walk along a list, each pointer after the first is loaded through the one before.
    let loaded_through = |&link: &Value| match terms.term(link) {
        Term::Loaded { address, size: 8, .. } => Some(terms.locate(address).base),
        _ => None,
    };
    let is_in_walk = |value: Value| {
        let before = case.values.sources(value, pointer_part);
        before.is_some_and(|before| before.iter().all(|it| sources.contains(it)))
    };
    let is_link = |source: &Value| {
        *source == pointer
            || std::iter::successors(loaded_through(source), loaded_through).any(is_in_walk)
    };
    sources.contains(&pointer) && sources.iter().all(is_link)
}

/// The pointer that `value` was rounded from, to a power of two; or else `value`.
fn unaligned(case: &Case<'_>, value: Value) -> Value {
    const LARGEST_PAGE: u64 = 1 << 30;
    let Term::Binary(BinaryOp::And, 8, whole, bits) = case.terms.term(value) else { return value };
    let alignment = case.terms.as_constant(bits).map(u64::wrapping_neg);
    let is_rounding = alignment.is_some_and(|it| it.is_power_of_two() && it <= LARGEST_PAGE);
    if is_rounding { case.terms.locate(whole).base } else { value }
}
