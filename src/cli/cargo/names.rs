//! Finds a function by as much of its name as people type.

use std::path::Path;

use super::project::{Extras, Project};
use crate::base::error::{Error, Result};
use crate::base::order::distinct;
use crate::base::{files, text};
use crate::checks::contract::Contract;
use crate::cli::console;
use crate::image::{Copies, Image, Input, NamePattern, find_in};
use crate::run::verify::Built;
use crate::view::listing::readable_name;

/// How much of a name may be left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cli) enum Leeway {
    /// Only its modules, since a check must not take in what it was not meant for.
    Path,
    Any,
}

/// A pattern that matches in a build, with the names that it matches.
pub(in crate::cli) struct Found {
    pub built: Built,
    pub pattern: String,
    pub names: Vec<String>,
}

/// From the most exact reading of `name`, and the crate's own functions, to the least.
pub(in crate::cli) fn readings(name: &str, built: &Built, leeway: Leeway) -> Vec<String> {
    let (own, part) = (&built.crate_name, glob::Pattern::escape(name));
    let mut readings = vec![format!("{own}::{name}"), name.to_owned(), format!("{own}::*::{part}")];
    if leeway == Leeway::Any {
        readings.extend([format!("*{own}::*{part}*"), format!("*{part}*")]);
    }
    readings
}

fn names_in(images: &[Image<'_>], pattern: &NamePattern, wants_inlined: bool) -> Vec<String> {
    if !wants_inlined {
        return distinct(
            find_in(images, pattern, Copies::Closest).iter().map(|it| readable_name(&it.1.name)),
        );
    }
    let copies =
        images.iter().filter_map(Image::debug_info).flat_map(|it| it.inlined_copies(pattern));
    distinct(copies.map(|copy| readable_name(&copy.name)))
}

/// Whether the sources of a build, which its dependency file lists, hold the end of `name`.
fn is_in_sources(name: &str, built: &Path) -> bool {
    let word = name.rsplit("::").next().unwrap_or(name).trim_matches('*');
    let Ok(listed) = files::read_text(&built.with_extension("d")) else { return true };
    let mut sources = listed.split_whitespace().skip(1).map(|path| files::read_text(path.as_ref()));
    sources.any(|source| source.is_ok_and(|text| text.contains(word)) || listed.contains('\\'))
}

/// A function with code of its own wins over one that is only inlined.
fn first_match(built: Built, readings: Vec<String>) -> Result<Option<Found>> {
    let input = Input::open(&built.path)?;
    let images = input.images()?;
    let mut tries =
        [false, true].into_iter().flat_map(|it| readings.iter().map(move |reading| (it, reading)));
    Ok(tries.find_map(|(wants_inlined, pattern)| {
        let names = names_in(&images, &NamePattern::new(pattern), wants_inlined);
        (!names.is_empty()).then(|| Found { built: built.clone(), pattern: pattern.clone(), names })
    }))
}

impl Project {
    /// The build that a contract names. It has line tables if only those can show the function.
    pub fn holding(&self, contract: &Contract) -> Result<Vec<Built>> {
        let (built, pattern) =
            (self.of_contract(contract, Extras::None)?, NamePattern::new(&contract.function));
        for Built { path, .. } in &built {
            if !names_in(&Input::open(path)?.images()?, &pattern, false).is_empty() {
                return Ok(built);
            }
        }
        let may_be_inlined = built.iter().any(|it| is_in_sources(&contract.function, &it.path));
        if may_be_inlined { self.of_contract(contract, Extras::Lines) } else { Ok(built) }
    }

    /// Builds with more and more extras, up to `most`, until something answers to `name`. Other
    /// crates' functions come last.
    pub fn find(&self, name: &str, leeway: Leeway, [least, most]: [Extras; 2]) -> Result<Found> {
        let is_foreign =
            |built: &Built, reading: &str| reading != name && !reading.contains(&built.crate_name);
        let plain = self.chosen(least)?;
        let most =
            if plain.iter().any(|built| is_in_sources(name, &built.path)) { most } else { least };
        let steps = [Extras::None, Extras::Lines, Extras::AllFunctions].into_iter();
        let own = steps.filter(|it| (least..=most).contains(it)).map(|extras| (extras, false));
        for (extras, takes_foreign) in own.chain([(least, true)]) {
            for built in self.chosen(extras)? {
                let mut readings = readings(name, &built, leeway);
                readings.retain(|it| is_foreign(&built, it) == takes_foreign);
                if let Some(found) = first_match(built, readings)? {
                    if extras == Extras::AllFunctions {
                        console::notice(
                            "the library has no code for it, since its callers inline it: this is what it becomes by itself",
                        );
                    }
                    return Ok(found);
                }
            }
        }
        let first = plain.first().map(|built| built.path.clone());
        let place = first.map(|path| format!(" in {}", text::path(&path))).unwrap_or_default();
        Err(Error::new(format!("no function answers to `{}`{place}", text::escape(name))).help(
            "one that is generic or small has code only where it is used: mark it `#[inline(never)]`, \
             or choose a target that uses it, as with `--bin` or `--example`. \
             `cargo asmgate disasm` lists those that have code",
        ))
    }
}
