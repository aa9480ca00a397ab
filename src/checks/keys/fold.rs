//! `fold`, and `buffer`, which says where its `memory` is.

use super::{Field, Key};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::checks::contract::{Checker, Fold, Keyword};
use crate::checks::prove::Question;
use crate::flow::known::CalleeName;

pub(super) const FOLD: Key = Key {
    name: "fold",
    value_name: "KIND",
    help: "This outcome of each call reaches the return value",
    field: Field::Words {
        words: Fold::words,
        is_list: true,
        add: |rules, word| rules.fold.push(Fold::ALL[word]),
    },
    validate: validate_fold,
    asks: |rules| rules.fold.iter().copied().map(Question::Folded).collect(),
};

pub(super) const BUFFER: Key = Key {
    name: "buffer",
    value_name: "N",
    help: "For `--fold memory`: the argument, counted from 1, that the callee writes through",
    field: Field::Number(|rules| &mut rules.buffer),
    validate: validate_buffer,
    asks: |_| Vec::new(),
};

fn validate_fold(checker: &Checker<'_>) -> Result<()> {
    let rules = checker.rules;
    let mut callees = rules.calls.iter().chain(&rules.always_calls).peekable();
    if !rules.fold.is_empty() && callees.peek().is_none() && rules.loads.is_none() {
        return Err(checker
            .error("fold", "`fold` has no call whose outcome it could follow")
            .help("name the callee with `calls` or `always_calls`"));
    }
    let Some(index) = rules.fold.iter().position(|&fold| fold == Fold::Memory) else {
        return Ok(());
    };
    let error = if callees.peek().is_none() {
        Error::new("`memory` follows what a callee writes, and there is no callee")
            .help("with `loads`, the loaded value is the `result`")
    } else if let Some(callee) = callees
        .find(|callee| rules.buffer.is_none() && !CalleeName::parse(callee).has_known_buffer())
    {
        Error::new(format!("it is not known which buffer `{}` writes", text::escape(callee)))
            .help("give `buffer`: the argument, counted from 1, that it writes through")
    } else {
        return Ok(());
    };
    Err(error.at(checker.contract.origin.item("fold", index)))
}

fn validate_buffer(checker: &Checker<'_>) -> Result<()> {
    let rules = checker.rules;
    checker.argument_key("buffer", rules.buffer)?;
    if rules.buffer.is_some() && !rules.fold.contains(&Fold::Memory) {
        return Err(checker
            .error("buffer", "`buffer` does nothing unless `fold` has `memory`")
            .help("add `memory` to `fold`, or remove `buffer`"));
    }
    Ok(())
}
