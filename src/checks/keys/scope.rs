//! `scope`.

use super::{Field, Key, questions};
use crate::base::error::Result;
use crate::checks::contract::{Checker, Keyword, Scope};
use crate::checks::prove::Question;

pub(super) const SCOPE: Key = Key {
    name: "scope",
    value_name: "SCOPE",
    help: "What --forbid, --forbid-calls and --max-instructions cover [default: function]",
    field: Field::Words {
        words: Scope::words,
        is_list: false,
        add: |rules, word| rules.scope = Scope::ALL[word],
    },
    validate,
    asks: |_| Vec::new(),
};

fn validate(checker: &Checker<'_>) -> Result<()> {
    let is_narrowed =
        |question: &Question| matches!(question, Question::Never(_) | Question::AtMost(_));
    if checker.rules.scope == Scope::Loop && !questions(checker.rules).iter().any(is_narrowed) {
        return Err(checker
            .error("scope", "`scope` has nothing to narrow")
            .help("it applies to `forbid`, `forbid_calls` and `max_instructions`"));
    }
    Ok(())
}
