//! The keys of a contract. Each key's file says how it is written, when it is a mistake, and what
//! it asks of the code. The contracts file, the flags and the prover all read [`KEYS`].

mod accesses;
mod baseline;
mod calls;
mod executes;
mod fold;
mod forbid;
mod max_instructions;
mod max_stack;
mod nesting;
mod scope;
mod vectorized;

pub(crate) use vectorized::VECTOR_WIDTHS;

use super::contract::{Checker, Rules};
use super::prove::Question;
use crate::base::error::Result;

/// In the order of the help.
pub(crate) const KEYS: [&Key; 16] = [
    &calls::CALLS,
    &calls::ALWAYS_CALLS,
    &accesses::LOADS,
    &accesses::STORES,
    &nesting::NESTING,
    &fold::FOLD,
    &fold::BUFFER,
    &vectorized::VECTORIZED,
    &executes::EXECUTES,
    &executes::CONTAINS,
    &forbid::FORBID,
    &forbid::FORBID_CALLS,
    &max_instructions::MAX_INSTRUCTIONS,
    &max_stack::MAX_STACK,
    &baseline::BASELINE,
    &scope::SCOPE,
];

pub(crate) struct Key {
    /// As a flag, it has hyphens for underscores.
    pub name: &'static str,
    /// What the help calls its value, and what it says of the key.
    pub value_name: &'static str,
    pub help: &'static str,
    pub field: Field,
    /// Refuses a value that could never hold, or that does nothing.
    pub validate: fn(&Checker<'_>) -> Result<()>,
    /// Nothing, for a key that only changes what others ask.
    pub asks: fn(&Rules) -> Vec<Question>,
}

/// What a key takes, and where that is kept.
pub(crate) enum Field {
    /// One string, or a list of them.
    Strings(fn(&mut Rules) -> &mut Vec<String>),
    Text(fn(&mut Rules) -> &mut Option<String>),
    Number(fn(&mut Rules) -> &mut Option<usize>),
    /// A number, or `true` for the usual one.
    Switch {
        field: fn(&mut Rules) -> &mut Option<usize>,
        when_true: usize,
    },
    /// One of a few words, or a list of them. `add` is given a word's index.
    Words {
        words: fn() -> Vec<&'static str>,
        is_list: bool,
        add: fn(&mut Rules, usize),
    },
}

/// All that `rules` ask, key by key.
pub(crate) fn questions(rules: &Rules) -> Vec<Question> {
    KEYS.iter().flat_map(|key| (key.asks)(rules)).collect()
}
