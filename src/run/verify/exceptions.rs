//! `except`: leaves functions out of what a contract matches, and insists that each item does.

use super::matches::Candidate;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::checks::contract::Contract;
use crate::image::NamePattern;

/// Each item that has been tried so far.
#[derive(Default)]
pub(super) struct Exceptions<'a>(Vec<Item<'a>>);

struct Item<'a> {
    contract: &'a Contract,
    index: usize,
    pattern: NamePattern,
    has_matched: bool,
}

impl<'a> Exceptions<'a> {
    /// Whether code that `function` matched is still to be checked. Code with several symbols
    /// stays for as long as one of its matching names does, and is then called by that.
    pub fn keeps(
        &mut self,
        contract: &'a Contract,
        function: &NamePattern,
        Candidate { found, copy, path, .. }: &mut Candidate,
    ) -> bool {
        if contract.except.is_empty() {
            return true;
        }
        let is_own = |item: &Item<'_>| std::ptr::eq(item.contract, contract);
        if !self.0.last().is_some_and(is_own) {
            let item = |(index, text): (usize, &String)| Item {
                contract,
                index,
                pattern: NamePattern::new(text),
                has_matched: false,
            };
            self.0.extend(contract.except.iter().enumerate().map(item));
        }
        let aliases =
            found.function.names.iter().filter(|name| copy.is_none() && function.matches(name));
        let mut kept = None;
        for name in [&found.name].into_iter().chain(aliases) {
            let mut is_left_out = false;
            for item in self.0.iter_mut().filter(|item| {
                is_own(item) && path.iter().chain([name]).any(|it| item.pattern.matches(it))
            }) {
                (item.has_matched, is_left_out) = (true, true);
            }
            kept = kept.or((!is_left_out).then(|| name.clone()));
        }
        kept.map(|name| found.name = name).is_some()
    }

    /// Flags give every `--function` the same items, and each need match for only one of them.
    pub fn check(&self) -> Result<()> {
        let place = |item: &Item<'_>| item.contract.origin.item("except", item.index);
        let has_matched = |item: &Item<'_>| {
            let is_twin = |other: &Item<'_>| place(item).is_none() && other.index == item.index;
            item.has_matched || self.0.iter().any(|other| other.has_matched && is_twin(other))
        };
        let Some(idle) = self.0.iter().find(|item| !has_matched(item)) else { return Ok(()) };
        let [item, function] = [idle.pattern.as_str(), &idle.contract.function].map(text::escape);
        Err(Error::new(format!(
            "`except` has `{item}`, which matches none of the functions that `{function}` does"
        ))
        .at(place(idle))
        .help("remove it, or mend its name"))
    }
}

pub(super) fn nothing_left(contract: &Contract) -> Error {
    let function = text::escape(&contract.function);
    Error::new(format!("`except` leaves out every function that `{function}` matches"))
        .at(contract.origin.key("except"))
}
