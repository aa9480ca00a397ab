//! Finds functions by name, pattern or address.

use std::borrow::Cow;

use super::names::{Closeness, NamePattern, RESOLVER_SUFFIX, is_version_suffix};
use super::symbols::{Symbol, SymbolKind};
use super::{Format, Function, Image};
use crate::base::arch::Arch;
use crate::base::order::Order;

/// A function that a pattern matched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Match {
    pub function: Function,
    /// The one of its names that matched. Its address, as `0x1130`, if it has no name.
    pub name: String,
}

/// Which of the functions that go by a name are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Copies {
    /// The function itself, or its specialised copies if there is nothing else.
    Closest,
    /// Both, since either may be what runs.
    All,
    /// Only the rests that were split off it, as `f.part.0` is.
    Parts,
}

/// As [`Image::find`] over the images of one file, each match with its image's index. An exact
/// match in one member hides looser ones in the others of its architecture.
pub(crate) fn find_in(
    images: &[Image<'_>],
    pattern: &NamePattern,
    copies: Copies,
) -> Vec<(usize, Match)> {
    let found = images.iter().enumerate();
    let found: Vec<_> =
        found.filter_map(|(index, image)| Some((index, image.closest(pattern, copies)?))).collect();
    let best = Arch::ALL.map(|arch| {
        let of_arch = found.iter().filter(|(index, _)| images[*index].arch == arch);
        (arch, of_arch.map(|(_, (closeness, _))| *closeness).min())
    });
    found
        .into_iter()
        .filter(|(index, (closeness, _))| best.contains(&(images[*index].arch, Some(*closeness))))
        .flat_map(|(index, (_, matches))| matches.into_iter().map(move |found| (index, found)))
        .collect()
}

impl Image<'_> {
    /// The functions that the pattern matches, by address. Exact matches hide glob matches, and a
    /// glob matches no cold part.
    pub fn find(&self, pattern: &NamePattern) -> Vec<Match> {
        self.closest(pattern, Copies::Closest).map_or(Vec::new(), |(_, matches)| matches)
    }

    fn closest(&self, pattern: &NamePattern, copies: Copies) -> Option<(Closeness, Vec<Match>)> {
        if pattern.matches_everything() {
            return self.everything(pattern);
        }
        self.by_name(pattern, copies).or_else(|| self.by_address(pattern.address()?)).or_else(
            || {
                let bare =
                    pattern.as_str().strip_prefix('_').filter(|_| self.format == Format::MachO)?;
                self.by_name(&NamePattern::new(bare), copies)
            },
        )
    }

    /// Nameless functions too.
    fn everything(&self, pattern: &NamePattern) -> Option<(Closeness, Vec<Match>)> {
        let mut matches = self.by_name(pattern, Copies::All).map_or(Vec::new(), |it| it.1);
        let nameless =
            self.function_ranges().into_iter().filter(|it| self.symbols.at(it.start).is_empty());
        matches.extend(nameless.map(|range| self.matched(Function { range, names: Vec::new() })));
        matches.order_by_number(|found| found.function.range.start);
        (!matches.is_empty()).then_some((Closeness::Glob, matches))
    }

    fn matched(&self, function: Function) -> Match {
        let unnamed = || format!("{:#x}", self.display_address(function.range.start));
        Match { name: function.names.first().cloned().unwrap_or_else(unnamed), function }
    }

    /// The symbols of its variables and constants, by address.
    pub fn data_symbols(&self) -> impl Iterator<Item = (Cow<'_, str>, u64)> {
        let data = self.symbols.all().iter().filter(|symbol| symbol.kind == SymbolKind::Data);
        data.map(|symbol| (self.symbols.name(symbol), symbol.address))
    }

    /// The same for its functions.
    pub fn code_symbols(&self) -> impl Iterator<Item = (Cow<'_, str>, u64)> {
        let code = self.symbols.all().iter().filter(|symbol| symbol.kind == SymbolKind::Function);
        code.map(|symbol| (self.symbols.name(symbol), symbol.address))
    }

    /// The other versions of a function that C++ declares once for each CPU. The compiler gives
    /// the default version the plain name.
    pub fn versions_of(&self, symbol: &str) -> Vec<Match> {
        let family = self.symbols_mentioning(&format!("{symbol}."));
        let suffixes = family.iter().filter_map(|(name, _)| name.strip_prefix(symbol));
        let suffixes = Vec::from_iter(suffixes);
        let is_version = |it: &&&str| suffixes.contains(&RESOLVER_SUFFIX) && is_version_suffix(it);
        let find = |suffix| self.find(&NamePattern::new(&format!("{symbol}{suffix}")));
        suffixes.iter().filter(is_version).flat_map(find).collect()
    }

    /// The symbols that could match, by address. Most others are ruled out unread.
    pub(super) fn candidates(&self, pattern: &NamePattern) -> Vec<&Symbol> {
        match pattern.needle() {
            Some(needle) => self.symbols.mentioning(needle).collect(),
            None => self.symbols.all().iter().collect(),
        }
    }

    fn by_name(&self, pattern: &NamePattern, copies: Copies) -> Option<(Closeness, Vec<Match>)> {
        let hits = self.candidates(pattern).into_iter().filter_map(|symbol| {
            let name = self.symbols.name(symbol);
            self.sections.code_at(symbol.address)?;
            let closeness = pattern
                .closeness(&name)
                .filter(|&it| (it == Closeness::Part) == (copies == Copies::Parts))?;
            let is_wanted_too = closeness == Closeness::Clone && copies == Copies::All;
            let closeness = if is_wanted_too { Closeness::Exact } else { closeness };
            let range = self.function_range(symbol.address)?;
            // A label inside a function is an entry point only to someone who spells it out.
            let is_entry = range.start == symbol.address
                || (closeness == Closeness::Exact && symbol.kind == SymbolKind::Label);
            is_entry.then_some((closeness, symbol.address..range.end, name))
        });
        let mut hits: Vec<_> = hits.collect();
        let best = hits.iter().map(|(closeness, ..)| *closeness).min()?;
        hits.retain(|(closeness, ..)| *closeness == best);
        let matches = hits.chunk_by(|a, b| a.1 == b.1).filter_map(|aliases| {
            let function = self.function_over(aliases[0].1.clone());
            let matched = |name: &&String| aliases.iter().any(|(.., alias)| alias == *name);
            Some(Match { name: function.names.iter().find(matched)?.clone(), function })
        });
        Some((best, matches.collect()))
    }

    /// The functions that hold the address that objdump prints as `shown`. In an object every
    /// section starts at zero, so there can be several.
    fn by_address(&self, shown: u64) -> Option<(Closeness, Vec<Match>)> {
        let functions = self.code_displayed_at(shown).filter_map(|it| self.function_containing(it));
        let matches = Vec::from_iter(functions.map(|function| self.matched(function)));
        (!matches.is_empty()).then_some((Closeness::Exact, matches))
    }
}
