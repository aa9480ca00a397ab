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
        self.role_in(case, id, effect).is_some_and(|role| role != Role::Index)
    }

    /// What the argument is to one effect of a node, if that is a load or store at an offset from it.
    pub(super) fn role_in(&self, case: &Case<'_>, id: NodeId, effect: usize) -> Option<Role> {
        let (number, address) = match (self, &case.graph.nodes[id].effects()[effect]) {
            (&Work::Load(number), &Effect::Load { address, .. })
            | (&Work::Store(number), &Effect::Store { address, .. }) => (number, address),
            _ => return None,
        };
        let argument = case.terms.entry(*case.program.abi.arguments.get(number.checked_sub(1)?)?);
        let address = case.values.traces[id].operand(case.terms, effect, address);
        is_offset_from(case, address, argument).then(|| role(case, id, address, argument))
    }
}

/// `p + n` does not say which is the pointer, but a loop's count is made of numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Pointer,
    /// It is added to something else that could be the pointer.
    Either,
    /// And the loop's count depends on it and not on that, as for the `start` of `p[start..end]`.
    LikelyIndex,
    /// And it alone decides how long the loop runs.
    Index,
}

fn role(case: &Case<'_>, node: NodeId, address: Value, argument: Value) -> Role {
    let (terms, loops) = (case.terms, &case.analysis.loops);
    let on_entry = |join| Some(case.values.induction_variable(join)?.start);
    let (constant, mut others) = terms.linear(terms.substitute(address, &on_entry));
    others.retain(|&mut (part, scale)| {
        scale == 1 && part != argument && terms.properties(part).max() > u32::MAX.into()
    });
    let image = case.program.image;
    let is_in_global = constant > 0
        && (image.is_variable(constant)
            || image.symbol_containing(constant).is_some_and(|it| it.1 == 0));
    if others.is_empty() && !is_in_global {
        return Role::Pointer;
    }
    let mut counts = Vec::new();
    for exit in
        loops.innermost[node].map_or(Vec::new(), |it| Ending::of(case, &loops.all[it]).exits)
    {
        let count = match exit.2 {
            Predicate::Within { value, .. } => value,
            Predicate::Less { left, right, .. } => terms.minus(left, right),
            _ => continue,
        };
        counts.push(terms.substitute(count, &on_entry));
    }
    let is_sole =
        |&count: &Value| matches!(terms.linear(count).1[..], [(only, _)] if only == argument);
    if !others.is_empty() && counts.iter().any(is_sole) {
        return Role::Index;
    }
    others.retain(|it| {
        matches!(terms.term(it.0), Term::Entry(_) | Term::Loaded { .. } | Term::Result { .. })
    });
    let counted = case.values.ancestry(counts, |it| !matches!(terms.term(it), Term::Loaded { .. }));
    match is_in_global || others.iter().any(|it| !counted.contains(&it.0)) {
        true if counted.contains(&argument) => Role::LikelyIndex,
        true => Role::Either,
        false => Role::Pointer,
    }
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
