//! `calls` and `always_calls`.

use super::{Field, Key};
use crate::checks::prove::{Question, Work};
use crate::flow::known::CalleeName;

pub(super) const CALLS: Key = Key {
    name: "calls",
    value_name: "SYM",
    help: "Every trip of the loop calls this: a name, syscall:NAME or argument:N",
    field: Field::Strings(|rules| &mut rules.calls),
    validate: |it| it.strings("calls", &it.rules.calls, &|callee| it.callee(callee)),
    asks: |rules| rules.calls.iter().map(|name| Question::EachTrip(call(name))).collect(),
};

pub(super) const ALWAYS_CALLS: Key = Key {
    name: "always_calls",
    value_name: "SYM",
    help: "Every path that returns has called this",
    field: Field::Strings(|rules| &mut rules.always_calls),
    validate: |it| it.strings("always_calls", &it.rules.always_calls, &|callee| it.callee(callee)),
    asks: |rules| rules.always_calls.iter().map(|name| Question::EachReturn(call(name))).collect(),
};

fn call(name: &str) -> Work {
    Work::Call(CalleeName::parse(name))
}
