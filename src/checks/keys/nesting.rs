//! `nesting`.

use super::{Field, Key, questions};
use crate::base::error::Result;
use crate::checks::contract::{Checker, Keyword, Nesting};
use crate::checks::prove::Question;

pub(super) const NESTING: Key = Key {
    name: "nesting",
    value_name: "LOOPS",
    help: "Whether \"every trip\" includes the loops around the innermost one [default: all]",
    field: Field::Words {
        words: Nesting::words,
        is_list: false,
        add: |rules, word| rules.nesting = Nesting::ALL[word],
    },
    validate,
    asks: |_| Vec::new(),
};

fn validate(checker: &Checker<'_>) -> Result<()> {
    let is_narrowed = |question: &Question| matches!(question, Question::EachTrip(_));
    if checker.rules.nesting == Nesting::Inner && !questions(checker.rules).iter().any(is_narrowed)
    {
        return Err(checker
            .error("nesting", "`nesting` has nothing to narrow")
            .help("it applies to `calls`, `loads`, `stores` and `executes`"));
    }
    Ok(())
}
