//! Code for people to read: listings, and the differences between them. Knows no contracts.

#[cfg(feature = "cli")]
pub(crate) mod diff;
pub(crate) mod listing;
