//! A saved run, rendered for people.

pub(crate) mod markdown;
mod number;
mod tables;
pub(crate) mod text;

pub(crate) use tables::conditions;
