//! The stores that a function makes through its first argument. They tell a harness's methods
//! where no symbol names them.

use crate::analysis::{Access, Analysis, Program};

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
    let field = |Access { node, address, value, size }| {
        let (at, value) = (terms.locate(address), terms.as_constant(value));
        (at.base == this).then_some(Field { node, offset: at.offset, size, value })
    };
    analysis.graph.ids().flat_map(|node| analysis.stores(node)).filter_map(field).collect()
}
