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
    pub body: AsyncBody,
}

/// What is known of the body that a function would have, as an `async fn`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AsyncBody {
    /// It has none, or that is checked too.
    Settled,
    /// It has one, which is not in the file.
    Absent,
    Unknown,
}

impl Candidate {
    pub fn new((at, found): (usize, Match)) -> Candidate {
        let body = AsyncBody::Settled;
        Candidate { at, found, copy: None, path: None, covers_copies: false, body }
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
    let closures = closures(images, pattern);
    let has_closures = !closures.is_empty();
    let mut others = bodies_among(images, closures, &matches);
    let with_body = FxHashSet::from_iter(others.iter().filter_map(|it| owner(&it.1.name)));
    if !pattern.matches_everything() {
        others.extend(coroutine_bodies(images, &matches));
    }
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
    let (mut is_async, mut has_body, mut has_types) = (false, has_closures, false);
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
        has_types |=
            (may_be_async || pattern.is_glob()) && sightings.is_described && !info.is_partial();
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
    // The debug information speaks of all that a glob matches together.
    let is_known = if pattern.is_glob() { has_types && !is_async } else { has_types || has_body };
    for it in &mut all {
        if is_async && !has_body && !pattern.is_glob() {
            it.body = AsyncBody::Absent;
        } else if !is_known
            && it.copy.is_none()
            && known::is_rust_symbol(&it.found.name)
            && (with_body.is_empty() || !with_body.contains(&demangle(&it.found.name)))
        {
            it.body = AsyncBody::Unknown;
        }
    }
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

/// A C++ coroutine only makes a frame, and puts there the address of what runs when it is resumed.
fn coroutine_bodies(images: &[Image<'_>], matches: &[(usize, Match)]) -> Vec<(usize, Match)> {
    let mut bodies = Vec::new();
    for own in matches.chunk_by(|a, b| a.0 == b.0) {
        let (at, image) = (own[0].0, &images[own[0].0]);
        let named = image::RESUMED_SUFFIXES.iter().flat_map(|it| image.symbols_mentioning(it));
        let all = Vec::from_iter(
            named.filter(|it| image::RESUMED_SUFFIXES.iter().any(|end| it.0.ends_with(end))),
        );
        let taken =
            own.iter().filter(|_| !all.is_empty()).flat_map(|it| mentions(image, &it.1.function));
        let taken = FxHashSet::from_iter(taken);
        for (name, address) in all.iter().filter(|it| taken.contains(&it.1)) {
            let found = |function| (at, Match { function, name: name.to_string() });
            bodies.extend(image.function_from(*address).map(found));
        }
    }
    bodies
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

/// The bodies of the `async fn`s that `pattern` names.
pub(crate) fn async_bodies(images: &[Image<'_>], pattern: &NamePattern) -> Vec<(usize, Match)> {
    match closures(images, pattern) {
        none if none.is_empty() => none,
        all => bodies_among(images, all, &image::find_in(images, pattern, Copies::All)),
    }
}

/// An `async fn` only packs its arguments into a future, and its body is a closure. Without debug
/// information it is known by that: it has a closure, and refers to no code that could run one.
fn bodies_among(
    images: &[Image<'_>],
    mut closures: Vec<(usize, Match)>,
    matches: &[(usize, Match)],
) -> Vec<(usize, Match)> {
    let mut shells = FxHashSet::default();
    for (at, found) in matches {
        if !closures.is_empty() && is_shell(&images[*at], &found.function) {
            shells.insert(demangle(&found.name));
        }
    }
    closures.retain(|(_, it)| owner(&it.name).is_some_and(|owner| shells.contains(&owner)));
    closures
}

/// The path of the function that a closure is in.
fn owner(closure: &str) -> Option<String> {
    Some(demangle(closure).rsplit_once("::")?.0.to_owned())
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
