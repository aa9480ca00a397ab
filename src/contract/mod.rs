//! What must be true of one function's machine code.

mod rules;

pub(crate) use rules::{Fold, Nesting, Rules, Scope};
