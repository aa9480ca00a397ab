//! `forbid` and `forbid_calls`.

use super::{Field, Key};
use crate::base::error::Result;
use crate::checks::contract::{Checker, class_name};
use crate::checks::prove::{Ban, InstructionPattern, Question};
use crate::flow::known::{CalleeName, Conduct};

pub(super) const FORBID: Key = Key {
    name: "forbid",
    value_name: "GLOB",
    help: "No reachable instruction matches: a mnemonic, or a class such as class:divide",
    field: Field::Strings(|rules| &mut rules.forbid),
    validate: |it| it.strings("forbid", &it.rules.forbid, &|glob| it.instruction(glob)),
    asks: |rules| ban(rules.forbid.iter(), InstructionPattern::new, Ban::Instructions),
};

pub(super) const FORBID_CALLS: Key = Key {
    name: "forbid_calls",
    value_name: "GLOB",
    help: "No reachable callee matches, other than those that the contract requires; also class:panic, class:allocate",
    field: Field::Strings(|rules| &mut rules.forbid_calls),
    validate: |it| {
        it.strings("forbid_calls", &it.rules.forbid_calls, &|glob| callee_glob(it, glob))
    },
    asks: |rules| {
        let names = rules.forbid_calls.iter().filter(|it| Ban::conduct(it).is_none());
        let classes = rules.forbid_calls.iter().filter_map(|it| Ban::conduct(it));
        let mut bans = ban(names, CalleeName::parse, Ban::Callees);
        bans.extend(classes.map(Ban::Conduct).map(Question::Never));
        bans
    },
};

fn ban<'a, T>(
    globs: impl Iterator<Item = &'a String>,
    parse: fn(&str) -> T,
    kind: fn(Vec<T>) -> Ban,
) -> Vec<Question> {
    let patterns: Vec<T> = globs.map(|glob| parse(glob)).collect();
    Vec::from_iter((!patterns.is_empty()).then(|| Question::Never(kind(patterns))))
}

/// A slip in a forbidden name would pass for ever, so refuse what can be told to be one.
fn callee_glob(checker: &Checker<'_>, glob: &str) -> Result<()> {
    if let Some(name) = class_name(glob) {
        checker.class(name, &Conduct::ALL.map(Conduct::name))
    } else if !glob.contains(['*', '?', '[', '{']) {
        checker.callee(glob)
    } else if glob.contains(['(', '<']) || glob.contains("[]") {
        // Demangled names hold brackets of their own, and are matched exactly as well.
        Ok(())
    } else {
        checker.glob(glob)
    }
}
