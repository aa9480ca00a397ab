//! `vectorized`.

use super::{Field, Key};
use crate::base::error::Result;
use crate::checks::contract::Checker;
use crate::checks::prove::Question;

/// In bits. The first is what `true` means.
pub(crate) const VECTOR_WIDTHS: [usize; 4] = [64, 128, 256, 512];

pub(super) const VECTORIZED: Key = Key {
    name: "vectorized",
    value_name: "BITS",
    help: "Each innermost loop works on vectors, of at least this width, or is a remainder",
    field: Field::Switch { field: |rules| &mut rules.vectorized, when_true: VECTOR_WIDTHS[0] },
    validate,
    asks: |rules| Vec::from_iter(rules.vectorized.map(Question::Vectorized)),
};

fn validate(checker: &Checker<'_>) -> Result<()> {
    match checker.rules.vectorized {
        Some(bits) if !VECTOR_WIDTHS.contains(&bits) => Err(checker
            .error("vectorized", &format!("no vector is {bits} bits wide"))
            .help("give a width in bits, not in lanes: 64, 128, 256 or 512")),
        _ => Ok(()),
    }
}
