//! Control flow.

pub(crate) mod known;
