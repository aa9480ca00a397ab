//! A saved run, rendered for people and for spreadsheets.
//!
//! `tables`, `conditions` and `plot` decide what is said, and hold the file's text as it is. Each
//! format escapes that text in its own way.

mod conditions;
pub(crate) mod csv;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod number;
mod plot;
pub(crate) mod table;
mod tables;
pub(crate) mod text;

pub(crate) use conditions::{conditions, settings};
pub(crate) use tables::machine;
