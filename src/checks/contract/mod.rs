//! What must be true of one function's machine code, and the file that says so.

mod parse;
mod rules;
mod validate;

pub(crate) use parse::parse;
pub use rules::{Fold, Nesting, Scope};
pub(crate) use rules::{Keyword, Rules};
pub(crate) use validate::{Checker, class_name, validate};

use crate::base::arch::Arch;
use crate::base::error::Location;

/// Some rules, and the functions that they are about.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contract {
    /// A path or glob, relative to the contracts file. Empty when the files are given otherwise.
    pub file: String,
    /// In place of `file`: a target of cargo's, such as `lib` or `bin:tool`, and its package.
    pub target: Option<String>,
    pub package: Option<String>,
    /// A symbol, a demangled name or a glob. Empty for all the entries of a file.
    pub function: String,
    /// Names and globs to leave out of what `function` matches.
    pub except: Vec<String>,
    pub arch: Option<Arch>,
    pub rules: Rules,
    /// Whether it is there for its golden listing, and so need assert nothing.
    pub is_for_golden: bool,
    pub origin: Origin,
}

impl Contract {
    /// A level limits a contract to its own architecture.
    pub fn limited_by_level(self) -> Contract {
        Contract { arch: self.arch.or(self.rules.level().map(|level| level.arch)), ..self }
    }

    pub fn is_of_package(&self) -> bool {
        self.target.is_some() || self.package.is_some()
    }

    pub fn asserts_nothing(&self) -> bool {
        super::keys::questions(&self.rules).is_empty()
    }
}

/// Where each part of a contract was written. Empty for one that came from flags or from Rust.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    header: Option<Location>,
    /// Each key's value, or each item of its list.
    values: Vec<(&'static str, Location)>,
}

impl Origin {
    /// Item `index` of `key`'s value, or else the contract's header.
    pub fn item(&self, key: &str, index: usize) -> Option<Location> {
        let mut items = self.values.iter().filter(|(name, _)| *name == key);
        items.nth(index).map(|(_, location)| location).or(self.header.as_ref()).cloned()
    }

    pub fn key(&self, key: &str) -> Option<Location> {
        self.item(key, 0)
    }
}
