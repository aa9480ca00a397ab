//! Symbols as people write them: demangling, compilers' suffixes, and patterns. Knows no files.

mod braces;
mod cpp;
mod demangle;
mod glob;
mod needles;
mod pattern;
mod resemblance;
mod spellings;
mod suffix;

pub(crate) use braces::Glob;
pub(crate) use demangle::{callable_path, demangle, is_mangled};
pub(super) use pattern::Closeness;
pub(crate) use pattern::NamePattern;
pub(super) use resemblance::Resemblance;
pub(crate) use spellings::short_name;
pub(super) use spellings::without_arguments;
pub(super) use suffix::is_version_suffix;
pub(crate) use suffix::{
    RESOLVER_SUFFIX, RESUMED_SUFFIXES, cold_part_owner, is_clone, is_moved_body, is_part,
    is_part_of, is_task_body,
};
pub(super) use suffix::{Role, split as split_suffix};
