//! What every stage needs: errors, verdicts, safe text and files. Knows no machine code.

pub(crate) mod arch;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod lang;
#[cfg(feature = "cli")]
pub(crate) mod markdown;
pub(crate) mod memo;
pub(crate) mod order;
pub(crate) mod parallel;
pub(crate) mod prefetch;
pub(crate) mod progress;
#[cfg(feature = "cli")]
pub(crate) mod save;
pub(crate) mod snippet;
pub(crate) mod style;
pub(crate) mod text;
pub(crate) mod verdict;
