//! `max_instructions`.

use super::{Field, Key};
use crate::checks::prove::Question;

pub(super) const MAX_INSTRUCTIONS: Key = Key {
    name: "max_instructions",
    value_name: "N",
    help: "There are no more instructions than this, padding aside",
    field: Field::Number(|rules| &mut rules.max_instructions),
    validate: |_| Ok(()),
    asks: |rules| Vec::from_iter(rules.max_instructions.map(Question::AtMost)),
};
