//! Widens what a contract's name matches to the code that runs.

use rustc_hash::FxHashSet;

use crate::checks::contract::Rules;
use crate::checks::prove::suit_copies;
use crate::flow::{Body, Code, Mention, known};
use crate::image::{self, Copies, Function, Image, InlinedCopy, Match, NamePattern, demangle};

/// Code that needs a result of its own.
pub(super) struct Candidate {
    /// The index of its image.
    pub at: usize,
    pub found: Match,
    /// If it exists only inlined: this copy, which is in the function that was found.
    pub copy: Option<InlinedCopy>,
    /// The name that matched, if only the debug information has it.
    pub path: Option<String>,
    /// Whether its proof takes in the inlined copies in its image.
    pub covers_copies: bool,
    /// Whether it is an `async fn` whose body is not in the file.
    pub lacks_body: bool,
}

impl Candidate {
    pub fn new((at, found): (usize, Match)) -> Candidate {
        Candidate { at, found, copy: None, path: None, covers_copies: false, lacks_body: false }
    }

    fn start(&self) -> (usize, u64) {
        (self.at, self.found.function.range.start)
    }
}

/// All that `pattern` stands for in the images of one file.
pub(super) fn candidates(
    images: &[Image<'_>],
    pattern: &NamePattern,
    rules: &Rules,
) -> Vec<Candidate> {
    let mut matches = image::find_in(images, pattern, Copies::All);
    // A cold part is checked with its function, and in a stripped file only its jumps tell it from one.
    matches.retain(|(at, Match { function, .. })| {
        !(pattern.is_glob()
            && function.names.is_empty()
            && Code::new(&images[*at]).is_fragment(function.range.clone()))
    });
    let mut all = Vec::from_iter(matches.iter().cloned().map(Candidate::new));
    for own in all.chunk_by_mut(|a, b| a.at == b.at).filter(|_| !pattern.is_glob()) {
        let are_all_clones = own.iter().all(|it| image::is_clone(&it.found.name));
        own.iter_mut().for_each(|it| it.covers_copies = !image::is_clone(&it.found.name));
        own[0].covers_copies |= are_all_clones;
    }
    let has_closures = !closures(images, pattern).is_empty();
    let mut others =
        if has_closures { async_bodies(images, pattern, &matches) } else { Vec::new() };
    if !pattern.is_glob() && !matches.is_empty() {
        others.extend(versions(images, &matches));
        others.extend(loose_parts(images, pattern, &matches));
    }
    let mut others = Vec::from_iter(others.into_iter().map(Candidate::new));
    let mut copies = Vec::new();
    // A glob takes in helpers that were never meant to have a loop, but a ban suits them all.
    let wants_copies = suit_copies(rules)
        && (!pattern.is_glob()
            || matches.is_empty()
            || (rules.only_ban() && !pattern.matches_everything()));
    let covered = FxHashSet::from_iter(all.iter().filter(|it| it.covers_copies).map(|it| it.at));
    let is_rust_shell = |(at, it): &(usize, Match)| {
        known::is_rust_symbol(&it.name) && is_shell(&images[*at], &it.function)
    };
    let may_be_async = has_closures || (!pattern.is_glob() && matches.iter().any(is_rust_shell));
    let (mut is_async, mut has_body) = (false, has_closures);
    for (at, image) in images.iter().enumerate() {
        let wants_copies = wants_copies && !covered.contains(&at);
        let may_know_more = match pattern.is_glob() {
            true => pattern.as_str().contains("::"),
            false => matches.is_empty() || image.is_stripped() || may_be_async,
        };
        let Some(info) = (wants_copies || may_know_more).then(|| image.debug_info()).flatten()
        else {
            continue;
        };
        let sightings = info.sightings(pattern);
        (is_async, has_body) = (is_async || sightings.is_async, has_body || sightings.has_body);
        for (path, function) in sightings.functions {
            let name = function.names.first().unwrap_or(&path).clone();
            let path = Some(path).filter(|path| *path != name);
            others.push(Candidate { path, ..Candidate::new((at, Match { function, name })) });
        }
        for copy in sightings.copies.into_iter().filter(|_| wants_copies) {
            let Some(function) = image.host_of(&copy) else { continue };
            let found = Match { function, name: copy.name.clone() };
            copies.push(Candidate { copy: Some(copy), ..Candidate::new((at, found)) });
        }
    }
    let mut checked = FxHashSet::from_iter(all.iter().map(Candidate::start));
    all.extend(others.into_iter().filter(|it| checked.insert(it.start())));
    all.extend(copies.into_iter().filter(|it| !checked.contains(&it.start())));
    all.iter_mut().for_each(|it| it.lacks_body = is_async && !has_body && !pattern.is_glob());
    all
}

/// Any version of a function may be the one that is picked. An IFUNC says so for itself.
fn versions(images: &[Image<'_>], matches: &[(usize, Match)]) -> Vec<(usize, Match)> {
    let mut versions = Vec::new();
    for (at, found) in matches {
        if !images[*at].is_ifunc(&found.name, found.function.range.start) {
            versions.extend(images[*at].versions_of(&found.name).into_iter().map(|it| (*at, it)));
        }
    }
    versions
}

/// The split-off rests that only other functions call, having had the start inlined.
fn loose_parts(
    images: &[Image<'_>],
    pattern: &NamePattern,
    matches: &[(usize, Match)],
) -> Vec<(usize, Match)> {
    let mut parts = image::find_in(images, pattern, Copies::Parts);
    parts.retain(|(at, part)| {
        let mut wholes = matches.iter().filter(|it| it.0 == *at);
        !wholes
            .any(|it| mentions(&images[*at], &it.1.function).contains(&part.function.range.start))
    });
    parts
}

fn closures(images: &[Image<'_>], pattern: &NamePattern) -> Vec<(usize, Match)> {
    let patterns = pattern.of_closures();
    patterns.iter().flat_map(|it| image::find_in(images, it, Copies::All)).collect()
}

/// An `async fn` only packs its arguments into a future, and its body is a closure. Without debug
/// information it is known by that: it has a closure, and refers to no code that could run one.
pub(crate) fn async_bodies(
    images: &[Image<'_>],
    pattern: &NamePattern,
    matches: &[(usize, Match)],
) -> Vec<(usize, Match)> {
    let closures = closures(images, pattern);
    let is_shell = |(at, found): &&(usize, Match)| is_shell(&images[*at], &found.function);
    let names = Vec::from_iter(
        matches
            .iter()
            .filter(|_| !closures.is_empty())
            .filter(is_shell)
            .map(|it| demangle(&it.1.name)),
    );
    let is_body = |(_, closure): &&(usize, Match)| {
        demangle(&closure.name)
            .rsplit_once("::")
            .is_some_and(|it| names.iter().any(|name| name == it.0))
    };
    closures.iter().filter(is_body).cloned().collect()
}

/// Whether it refers to nothing but such functions as `memcpy`.
fn is_shell(image: &Image<'_>, function: &Function) -> bool {
    let is_modelled = |&to: &u64| image.names_at(to).iter().any(|it| known::lookup(it).is_some());
    mentions(image, function).iter().all(is_modelled)
}

/// The code and data that a function refers to.
fn mentions(image: &Image<'_>, function: &Function) -> Vec<u64> {
    let body = Body::read(image, std::slice::from_ref(&function.range));
    let address = |(_, Mention::Transfer(to) | Mention::Address(to))| to;
    Code::new(image).mentions(&body).map(address).collect()
}
