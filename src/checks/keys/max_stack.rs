//! `max_stack`.

use super::{Field, Key};
use crate::checks::prove::Question;

pub(super) const MAX_STACK: Key = Key {
    name: "max_stack",
    value_name: "BYTES",
    help: "No call uses more stack than this, with its callees in the file",
    field: Field::Number(|rules| &mut rules.max_stack),
    validate: |_| Ok(()),
    asks: |rules| Vec::from_iter(rules.max_stack.map(Question::StackAtMost)),
};
