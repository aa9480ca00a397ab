//! `forbid` and `forbid_calls`.

use super::{Field, Key};
use crate::base::error::Result;
use crate::checks::contract::Checker;
use crate::checks::prove::{Ban, MnemonicPattern, Question};
use crate::flow::known::CalleeName;

pub(super) const FORBID: Key = Key {
    name: "forbid",
    value_name: "GLOB",
    help: "No reachable instruction's mnemonic matches",
    field: Field::Strings(|rules| &mut rules.forbid),
    validate: |it| it.strings("forbid", &it.rules.forbid, &|glob| it.mnemonic(glob)),
    asks: |rules| ban(&rules.forbid, MnemonicPattern::new, Ban::Instructions),
};

pub(super) const FORBID_CALLS: Key = Key {
    name: "forbid_calls",
    value_name: "GLOB",
    help: "No reachable callee matches, other than those that the contract requires",
    field: Field::Strings(|rules| &mut rules.forbid_calls),
    validate: |it| {
        it.strings("forbid_calls", &it.rules.forbid_calls, &|glob| callee_glob(it, glob))
    },
    asks: |rules| ban(&rules.forbid_calls, CalleeName::parse, Ban::Callees),
};

fn ban<T>(globs: &[String], parse: fn(&str) -> T, kind: fn(Vec<T>) -> Ban) -> Vec<Question> {
    let patterns: Vec<T> = globs.iter().map(|glob| parse(glob)).collect();
    Vec::from_iter((!patterns.is_empty()).then(|| Question::Never(kind(patterns))))
}

/// A slip in a forbidden name would pass for ever, so refuse what can be told to be one.
fn callee_glob(checker: &Checker<'_>, glob: &str) -> Result<()> {
    if !glob.contains(['*', '?', '[', '{']) {
        checker.callee(glob)
    } else if glob.contains(['(', '<']) || glob.contains("[]") {
        // Demangled names hold brackets of their own, and are matched exactly as well.
        Ok(())
    } else {
        checker.glob(glob)
    }
}
