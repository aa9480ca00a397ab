//! What the two arguments of `diff` name, and which of its functions go with which.

use std::path::Path;

use super::images_of;
use crate::analysis::Program;
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::text::escape;
use crate::checks::report::Skipped;
use crate::cli::options::Targets;
use crate::cli::{console, loops};
use crate::image::{self, DebugInfo, FileKind, Image, Input, NamePattern};
use crate::run::verify::async_bodies;
use crate::view::diff::{Change, Changes, Detail, Registers, Version, between_builds};
use crate::view::listing::{Depth, Lister, Options, Sources, Surroundings, readable_name};

pub(super) struct Side {
    /// `None` for a built-in loop.
    input: Option<Input>,
    function: Option<String>,
}

pub(super) struct Outcome {
    pub changes: Changes,
    /// Whether functions were paired by name, and not chosen one against one.
    pub is_by_name: bool,
    pub skipped: Vec<Skipped>,
    /// What could differ though the sides are found the same.
    pub blind_spots: Vec<&'static str>,
}

impl Side {
    pub fn of_file(path: &Path, function: Option<String>) -> Result<Side> {
        Ok(Side { input: Some(Input::open(path)?), function })
    }

    pub fn parse(text: &str) -> Result<Side> {
        let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (file, function) = match split(text) {
            _ if Path::new(text).is_file() => (Some(text), None),
            Some((file, "")) => {
                return Err(Error::new(format!("no function follows `{}:`", escape(file))));
            }
            Some((file, function)) => (Some(file), Some(function)),
            None if is_name(text) && !Path::new(text).exists() => (None, Some(text)),
            None => (Some(text), None),
        };
        let input = file.map(|file| Input::open(Path::new(file))).transpose()?;
        Ok(Side { input, function: function.map(str::to_owned) })
    }
}

/// At the first colon that has no other beside it.
pub(in crate::cli) fn split(text: &str) -> Option<(&str, &str)> {
    let is_lone =
        |&(at, _): &(usize, _)| !text[..at].ends_with(':') && !text[at + 1..].starts_with(':');
    text.match_indices(':').find(is_lone).map(|(at, _)| (&text[..at], &text[at + 1..]))
}

pub(super) fn compare(
    left: &Side,
    right: &Side,
    targets: Targets,
    registers: Registers,
    detail: Detail,
    pairs_by_name: bool,
) -> Result<Outcome> {
    let open = |side| Option::map(side, |input| images_of(input, targets.arch())).transpose();
    let (old, new) = (open(left.input.as_ref())?, open(right.input.as_ref())?);
    for images in old.iter().chain(&new).filter(|_| detail == Detail::Source) {
        if let Some(first) =
            images.first().filter(|_| images.iter().all(|it| it.debug_info().is_none()))
        {
            console::notice(&crate::cli::disasm::no_debug_information(first));
        }
    }
    let blind_spots = old.as_deref().zip(new.as_deref()).map_or(Vec::new(), |(old, new)| {
        blind_spots(old, new, left.function.is_some() || right.function.is_some())
    });
    // A side that names no function takes the other's.
    let names = [(left, right), (right, left)]
        .map(|(own, other)| own.function.as_ref().or(other.function.as_ref()));
    let patterns = names.map(|name| name.map(|name| NamePattern::new(name)));
    let family = match (&old, &new, &patterns[0]) {
        (Some(old), Some(new), Some(pattern)) if names[0] == names[1] => {
            [old, new].into_iter().find_map(|it| with_offshoots(it, pattern))
        }
        _ => None,
    };
    let pairs_by_name = pairs_by_name || family.is_some();
    let mut skipped = Vec::new();
    if let [Some(left), Some(right)] = &patterns
        && !pairs_by_name
    {
        let olds =
            versions([&old, &new].map(Option::as_deref), left, targets, detail, &mut skipped)?;
        let news =
            versions([&new, &old].map(Option::as_deref), right, targets, detail, &mut skipped)?;
        match (olds, news) {
            (Some(olds), Some(news)) => {
                let functions = pair(olds, news, registers);
                if functions.is_empty() && (skipped.is_empty() || old.is_some() || new.is_some()) {
                    return Err(Error::new("the two sides have no architecture in common"));
                }
                return Ok(Outcome {
                    changes: Changes { functions, unchanged: 0 },
                    is_by_name: false,
                    skipped,
                    blind_spots,
                });
            }
            _ if old.is_none() || new.is_none() => {
                let error = Error::new("several functions match, and a built-in loop is only one");
                return Err(error.help("name one function on each side"));
            }
            _ => {}
        }
    }
    let [old, new] = [&old, &new].map(|images| Vec::from_iter(images.iter().flatten()));
    let [left, right] = patterns.each_ref().map(|it| family.as_deref().unwrap_or(it.as_slice()));
    let changes = between_builds((&old, left), (&new, right), registers, detail);
    if changes.functions.is_empty() && changes.unchanged == 0 {
        return Err(Error::new("neither file has any functions to compare"));
    }
    Ok(Outcome { changes, is_by_name: true, skipped, blind_spots })
}

fn blind_spots(old: &[Image<'_>], new: &[Image<'_>], names_function: bool) -> Vec<&'static str> {
    let ([old], [new]) = (old, new) else { return Vec::new() };
    let is_part = names_function && new.kind() != FileKind::Object;
    let is_rust = || new.producer().is_some_and(|it| it.contains("rustc"));
    // `strip -x` leaves a table of the global symbols.
    let is_stripped = |it: &Image<'_>| {
        it.is_stripped()
            || it.kind() != FileKind::Object
                && !it.code_symbols().any(|symbol| it.is_private(symbol.1))
    };
    let spots = [
        (
            is_stripped(old) && is_stripped(new) && !old.code_sections().eq(new.code_sections()),
            "these files are stripped, so one variable in place of another, or a new first value, may not show",
        ),
        (
            is_part && new.is_position_dependent() && new.arch() == Arch::X86_64,
            "in position-dependent code, a table that is indexed from before its start may not be compared: compare the whole files too",
        ),
        (
            is_part && (is_stripped(new) || is_rust()),
            "a table with no symbol may be compared only up to where other code points into it: compare the whole files too",
        ),
    ];
    spots.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}

/// Patterns that also take in what a compiler made of one function's body and calls: an OpenMP
/// region, a specialised copy, a version for each CPU, or the body of an `async fn`. `None` if there
/// is nothing such.
fn with_offshoots(images: &[Image<'_>], pattern: &NamePattern) -> Option<Vec<NamePattern>> {
    let suffixed = |image: &Image<'_>| {
        let [found] = &image.find(pattern)[..] else { return None };
        let (name, start) = (&found.name, format!("{}.", found.name));
        let is_offshoot = |symbol: &str| {
            symbol.starts_with(&start) && !image::is_part_of(symbol, &found.function.names)
        };
        let mut symbols = image.symbols_mentioning(&start).into_iter();
        let has_any = symbols
            .any(|(symbol, address)| is_offshoot(&symbol) && image.code_at(address).is_some());
        has_any.then(|| NamePattern::new(&format!("{name}.*")))
    };
    let mut others = Vec::from_iter(images.iter().find_map(suffixed));
    let bodies = async_bodies(images, pattern);
    others.extend(bodies.iter().map(|(_, body)| NamePattern::new(&image::demangle(&body.name))));
    (!others.is_empty()).then(|| [vec![pattern.clone()], others].concat())
}

/// The one function that `pattern` names on each architecture, or `None` if it names several.
fn versions(
    [images, other]: [Option<&[Image<'_>]>; 2],
    pattern: &NamePattern,
    targets: Targets,
    detail: Detail,
    skipped: &mut Vec<Skipped>,
) -> Result<Option<Vec<Version>>> {
    let Some(images) = images else { return builtin(pattern.as_str(), targets, skipped).map(Some) };
    let found = image::find_in(images, pattern, crate::image::Copies::Closest);
    if found.is_empty() {
        return Err(Error::new(image::explain_missing(images, pattern)));
    }
    let on = |arch| found.iter().filter(|(index, _)| images[*index].arch() == arch).count();
    if Arch::ALL.into_iter().any(|arch| on(arch) > 1) {
        return Ok(None);
    }
    let programs = Vec::from_iter(images.iter().map(Program::new));
    let around = Surroundings::new(&programs).against(other.unwrap_or_default());
    let version = |(index, found): &(usize, image::Match)| {
        let image = &images[*index];
        let mut listing = Lister::new(&programs[*index], Options::measured(Depth::Exact))
            .within(&around)
            .list(&found.function);
        let info = (detail == Detail::Source).then(|| image.debug_info()).flatten();
        if let Some(map) = info.as_ref().and_then(DebugInfo::source_map) {
            listing.note_source(&map, &mut Sources::default());
        }
        Version::new(image, readable_name(&found.name), &listing)
    };
    Ok(Some(found.iter().map(version).collect()))
}

/// In C, unless another language was asked for or is all there is.
fn builtin(name: &str, targets: Targets, skipped: &mut Vec<Skipped>) -> Result<Vec<Version>> {
    let (mut loops, missed) = loops::select(targets, "all", &[name.to_owned()])?;
    loops.dedup_by_key(|found| found.unit.arch);
    for missed in missed {
        if !loops.iter().any(|found| Some(found.unit.arch) == missed.arch)
            && !skipped.contains(&missed)
        {
            skipped.push(missed);
        }
    }
    let version = |found: &loops::BuiltinLoop| {
        let input = found.input();
        let images = input.images()?;
        let program = Program::new(&images[0]);
        let mut listing =
            Lister::new(&program, Options::measured(Depth::Exact)).list(&found.function);
        listing.annotate(&found.notes);
        Ok(Version {
            title: found.title(),
            ..Version::new(&images[0], found.name.clone(), &listing)
        })
    };
    loops.iter().map(version).collect()
}

/// By architecture, unless each side has just one function.
fn pair(olds: Vec<Version>, mut news: Vec<Version>, registers: Registers) -> Vec<Change> {
    let is_one_on_one = olds.len() == 1 && news.len() == 1;
    let change = |old: Version| {
        let at = news.iter().position(|new| is_one_on_one || new.arch == old.arch)?;
        Some(Change::between(old, news.remove(at), registers))
    };
    olds.into_iter().filter_map(change).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_splits_at_its_first_lone_colon() {
        assert_eq!(split("a.o:ns::f"), Some(("a.o", "ns::f")));
        assert_eq!(split("a::b.o:f:g"), Some(("a::b.o", "f:g")));
        assert_eq!(split("ns::f"), None);
    }
}
