//! Whether the timed code changed between two runs, and how.

use serde::Serialize;

use crate::base::order::distinct;
use crate::bench::record::{Gate, Proved, Row};
use crate::view::diff;

#[derive(Debug, Serialize)]
pub(super) struct Code {
    /// `None` if a run did not record its code.
    pub changed: Option<bool>,
    pub functions: Vec<Changed>,
}

#[derive(Debug, Serialize)]
pub(super) struct Changed {
    pub symbol: String,
    /// Unified. It is empty if a run has the function's hash and not its listing.
    pub diff: String,
}

impl Code {
    /// A function of one run alone counts only if a row of both runs uses it.
    pub fn new(old: &Gate, new: &Gate, pairs: &[(&Row, &Row)]) -> Code {
        if old.functions.is_empty() || new.functions.is_empty() {
            let is_known = !old.code_hash.is_empty() && !new.code_hash.is_empty();
            let changed = is_known.then(|| old.code_hash != new.code_hash);
            return Code { changed, functions: Vec::new() };
        }
        let shared = new.functions.iter().map(|it| &it.symbol).filter(|it| find(old, it).is_some());
        let used = pairs.iter().flat_map(|(old, new)| old.loops.iter().chain(&new.loops));
        let symbols = distinct(shared.chain(used));
        let change = |symbol: &String| {
            let diff = between(find(old, symbol), find(new, symbol))?;
            Some(Changed { symbol: symbol.clone(), diff })
        };
        let functions: Vec<Changed> = symbols.into_iter().filter_map(change).collect();
        Code { changed: Some(!functions.is_empty()), functions }
    }

    pub fn has_changed_in(&self, old: &Row, new: &Row) -> bool {
        let is_used = |symbol| old.loops.contains(symbol) || new.loops.contains(symbol);
        self.functions.iter().any(|function| is_used(&function.symbol))
    }
}

fn find<'a>(gate: &'a Gate, symbol: &str) -> Option<&'a Proved> {
    gate.functions.iter().find(|function| function.symbol == symbol)
}

fn between(old: Option<&Proved>, new: Option<&Proved>) -> Option<String> {
    match (old, new) {
        (Some(old), Some(new)) if old.listing.is_empty() || new.listing.is_empty() => {
            (old.code_hash != new.code_hash).then(String::new)
        }
        _ => {
            diff::between_texts(old.map_or("", |it| &it.listing), new.map_or("", |it| &it.listing))
        }
    }
}
