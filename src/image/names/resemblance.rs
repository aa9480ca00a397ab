//! Picks the symbols that someone may have meant by a name that matches none.

use super::demangle;
use super::spellings::{Spellings, is_word_char, without_arguments, without_noise};
use super::suffix;
use crate::base::order::Order;
use crate::base::parallel;

/// The most symbols that are demangled to be ranked.
const MAX_RANKED: usize = 2000;
/// Edit distance costs the product of the lengths, so only the ends of longer names count.
const MAX_COMPARED_CHARS: usize = 120;

/// A name, reduced to what is compared: lower case, with no parameters or template arguments.
pub(in crate::image) struct Resemblance {
    path: String,
    last_word: String,
}

impl Resemblance {
    pub fn to(name: &str) -> Resemblance {
        let name = without_noise(&demangle(name));
        let name = without_arguments(name.split('(').next().unwrap_or_default());
        let path = name.trim_matches(['*', '_']).to_lowercase();
        let path = path
            .chars()
            .skip(path.chars().count().saturating_sub(MAX_COMPARED_CHARS))
            .collect::<String>();
        let last_word = path.rsplit(|c| !is_word_char(c)).find(|word| !word.is_empty());
        Resemblance { last_word: last_word.unwrap_or_default().to_owned(), path }
    }

    fn to_symbol(symbol: &str) -> Resemblance {
        let stem = suffix::split(symbol).0;
        Resemblance::to(Spellings::of(stem).printed.last().map_or(stem, String::as_str))
    }

    /// Up to `limit` demangled names, nearest first. Only those that are close are given.
    pub fn nearest(&self, symbols: &[impl AsRef<str> + Sync], limit: usize) -> Vec<String> {
        let mut promising: Vec<&str> = symbols.iter().map(AsRef::as_ref).collect();
        if promising.len() > MAX_RANKED {
            let mut scored: Vec<_> =
                parallel::map(&promising, |s| (self.missing_trigrams(s), s.len(), *s));
            scored.select_nth_unstable(MAX_RANKED);
            promising = scored[..MAX_RANKED].iter().map(|(.., symbol)| *symbol).collect();
        }
        let rank = |symbol: &str| {
            Some((self.distance(&Resemblance::to_symbol(symbol))?, demangle(symbol)))
        };
        let mut ranked: Vec<_> = promising.into_iter().filter_map(rank).collect();
        ranked.order_by(|(a, first), (b, second)| {
            (a, first.len(), first).cmp(&(b, second.len(), second))
        });
        ranked.dedup();
        ranked.into_iter().take(limit).map(|(_, name)| name).collect()
    }

    /// A rough distance that needs no demangling.
    fn missing_trigrams(&self, symbol: &str) -> usize {
        let symbol = symbol.to_ascii_lowercase();
        let words = self.path.split(|c| !is_word_char(c));
        let trigrams = words.flat_map(|word| (0..word.len()).filter_map(|at| word.get(at..at + 3)));
        trigrams.filter(|trigram| !symbol.contains(trigram)).count()
    }

    /// First how far apart the functions' own names are, then their whole paths.
    fn distance(&self, other: &Resemblance) -> Option<(usize, usize)> {
        let (wanted, found) = (&self.last_word, &other.last_word);
        let allowed = wanted.len().div_ceil(3).min(4);
        let edits = strsim::osa_distance(wanted, found);
        let own = if edits <= allowed && edits < wanted.len() {
            edits
        } else if wanted.len() >= 3 && other.path.contains(wanted.as_str()) {
            allowed + 1
        } else {
            return None;
        };
        Some((own, strsim::osa_distance(&self.path, &other.path)))
    }
}
