//! Symbols as people write them: demangling, compilers' suffixes, and patterns. Knows no files.

mod demangle;
mod glob;
mod needles;
mod pattern;
mod spellings;
mod suffix;

pub(crate) use demangle::demangle;
pub(super) use pattern::Closeness;
pub(crate) use pattern::NamePattern;
pub(crate) use suffix::cold_part_owner;
