//! The stores that a function makes through its first argument. They tell a harness's methods
//! where no symbol names them.

use crate::analysis::{Analysis, Program};
use crate::machine::ir::Effect;

/// A store through the first argument.
pub(super) struct Field {
    pub node: usize,
    pub offset: i64,
    pub size: u8,
    value: Option<u64>,
}

impl Field {
    pub fn is_flag(&self) -> bool {
        (self.size, self.value) == (1, Some(1))
    }
}

pub(super) fn fields_written(program: &Program<'_>, analysis: &Analysis) -> Vec<Field> {
    let terms = &analysis.values.terms;
    let this = terms.entry(program.abi.arguments[0]);
    let mut fields = Vec::new();
    for (node, trace) in analysis.values.traces.iter().enumerate() {
        for (index, effect) in analysis.graph.nodes[node].effects().iter().enumerate() {
            let Effect::Store { address, value, size } = *effect else { continue };
            let at = terms.locate(trace.operand(terms, index, address));
            let value = terms.as_constant(trace.operand(terms, index, value));
            fields.extend((at.base == this).then_some(Field {
                node,
                offset: at.offset,
                size,
                value,
            }));
        }
    }
    fields
}
