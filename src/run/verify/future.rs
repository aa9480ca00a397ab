//! What an `async fn` looks like when nothing names its body.

use crate::analysis::Access;
use crate::analysis::Program;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Roots, Term, Value};
use crate::flow::Body;
use crate::image::Function;
use crate::machine::FlowKind;
use crate::machine::ir::BinaryOp;

/// Whether it only copies its arguments into its result, beside a byte of zero: a future's first state.
pub(super) fn may_only_make_one(program: &Program<'_>, function: &Function) -> bool {
    let body = Body::read(program.image, std::slice::from_ref(&function.range));
    let is_straight = body.items.iter().all(|item| item.flow != FlowKind::Branch);
    let Some(analysis) = is_straight.then(|| program.analyse_alone(function)).flatten() else {
        return false;
    };
    let (values, terms, abi) = (&analysis.values, &analysis.values.terms, program.abi);
    let (mut packed, mut has_state, mut returned) = (Vec::new(), false, Value::ZERO);
    for (id, (node, trace)) in analysis.graph.nodes.iter().zip(&values.traces).enumerate() {
        match &node.step {
            Step::Call(callee) if callee.model.is_some() => {}
            Step::Plain => {}
            Step::Exit => returned = trace.returned.unwrap_or(Value::GARBAGE),
            _ => return false,
        }
        for Access { address, value, size, .. } in analysis.stores(id) {
            if terms.roots(address).has(Roots::STACK) {
                continue;
            } else if terms.locate(address).base != terms.entry(abi.indirect_result) {
                return false;
            }
            has_state |= size == 1 && value == Value::ZERO;
            packed.push(value);
        }
    }
    // A small future comes back in a register, and its state is in the bits that nothing sets.
    let is_small = packed.is_empty();
    let is_copy = |&value: &Value| match terms.term(value) {
        Term::Const(number) => number == 0,
        Term::Loaded { .. } => !is_small,
        Term::Sum { constant, parts } => {
            !is_small
                || (constant == 0
                    && parts.iter().all(|it| it.1.is_power_of_two() && it.1.ilog2() % 8 == 0))
        }
        Term::Binary(op, ..) => op == BinaryOp::Or,
        term => matches!(
            term,
            Term::Entry(_) | Term::Truncate(..) | Term::Insert { .. } | Term::Opaque { .. }
        ),
    };
    if is_small {
        let zeros = terms.properties(returned).zeros;
        has_state = zeros.to_le_bytes().contains(&0xff) && terms.properties(returned).ones == 0;
    }
    let is_copy_throughout = |value| values.ancestry([value], |_| true).iter().all(is_copy);
    has_state && if is_small { is_copy_throughout(returned) } else { packed.iter().all(is_copy) }
}
