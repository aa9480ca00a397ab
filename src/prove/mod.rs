//! Contracts into verdicts with evidence. Knows no instruction set and does no I/O.

use crate::contract::Rules;
use crate::image::Function;
use crate::program::Program;
use crate::verdict::Proof;

pub(crate) fn prove(_program: &Program<'_>, _function: &Function, _rules: &Rules) -> Proof {
    todo!()
}

/// Proves that every returning path of `function` calls `clock`, then `timed`, then `clock` again,
/// with no other call between them, and that `timed`'s result is observed. Both are callees as a
/// contract names them.
pub(crate) fn prove_timing(
    _program: &Program<'_>,
    _function: &Function,
    _clock: &str,
    _timed: &str,
) -> Proof {
    todo!()
}

/// Whether `callee` is one whose written buffer is known without the `buffer` key.
pub(crate) fn knows_buffer(_callee: &str) -> bool {
    todo!()
}
