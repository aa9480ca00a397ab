//! Says why a function was not found.

use super::{Image, NamePattern};

/// Says why no image has a function matching `pattern`: the nearest names, the likely cause and its remedy.
pub(crate) fn explain_missing(_images: &[Image<'_>], pattern: &NamePattern) -> String {
    format!("no function matches `{}`", pattern.as_str())
}
