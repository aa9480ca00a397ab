//! Widens what a contract's name matches to the code that runs, and says where it cannot.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use crate::analysis::references::References;
use crate::base::text;
use crate::checks::contract::Rules;
use crate::checks::prove::suit_copies;
use crate::flow::Code;
use crate::image::{FileKind, Image, InlinedCopy, Match, NamePattern, demangle};
use crate::view::listing::readable_name;

/// Any version of a function may be the one that is picked. An IFUNC says so for itself.
pub(super) fn add_versions(
    images: &[Image<'_>],
    pattern: &NamePattern,
    matches: &mut Vec<(usize, Match)>,
) {
    let mut versions = Vec::new();
    for (at, found) in matches.iter().filter(|_| !pattern.is_glob()) {
        if !images[*at].is_ifunc(&found.name, found.function.range.start) {
            versions.extend(images[*at].versions_of(&found.name).into_iter().map(|it| (*at, it)));
        }
    }
    versions.retain(|version| !matches.contains(version));
    matches.extend(versions);
}

/// The inlined copies that need results of their own, each with the index of its image and the
/// function that it is in. A named function's proof covers those in its own image.
pub(super) fn copies_to_check(
    images: &[Image<'_>],
    pattern: &NamePattern,
    rules: &Rules,
    matches: &[(usize, Match)],
) -> Vec<(usize, Match, Option<InlinedCopy>)> {
    // A glob takes in helpers that were never meant to have a loop, but a ban suits them all.
    let is_wanted = match pattern.is_glob() && !matches.is_empty() {
        true => rules.only_ban() && !pattern.matches_everything(),
        false => true,
    };
    if !is_wanted || !suit_copies(rules) {
        return Vec::new();
    }
    let checked = FxHashSet::from_iter(matches.iter().map(|it| (it.0, it.1.function.range.start)));
    let covered =
        FxHashSet::from_iter(matches.iter().map(|it| it.0).filter(|_| !pattern.is_glob()));
    let mut found = Vec::new();
    for (at, image) in images.iter().enumerate().filter(|(at, _)| !covered.contains(at)) {
        for copy in image.debug_info().map(|it| it.inlined_copies(pattern)).unwrap_or_default() {
            let host = image.host_of(&copy).filter(|it| !checked.contains(&(at, it.range.start)));
            found.extend(
                host.map(|function| (at, Match { function, name: copy.name.clone() }, Some(copy))),
            );
        }
    }
    found
}

/// A program that never refers to a function runs some copy of it, or nothing of it.
pub(super) fn unused(
    image: &Image<'_>,
    references: &OnceLock<References>,
    found: &Match,
) -> Option<String> {
    let range = &found.function.range;
    let is_entry =
        image.exported(&found.name).is_some() || matches!(&*found.name, "main" | "_start");
    if image.kind() != FileKind::Executable || is_entry || image.is_ifunc_resolver(range.start) {
        return None;
    }
    let references = references.get_or_init(|| References::of(&Code::new(image)));
    references.to(range.start).all(|from| range.contains(&from)).then(|| {
        let (file, name) = (text::escape(image.label()), readable_name(&found.name));
        format!("nothing in {file} refers to `{name}`: what runs may be an inlined copy of it")
    })
}

/// An `async fn` only makes its future. Its body is a closure that whoever polls that calls.
pub(super) fn unreached_body(
    image: &Image<'_>,
    references: &OnceLock<References>,
    found: &Match,
) -> Option<String> {
    let name =
        Some(demangle(&found.name)).filter(|name| name.contains("::") && !name.contains('('))?;
    let spellings =
        ["{{closure}}", "{closure#0}"].map(|it| NamePattern::new(&format!("{name}::{it}")));
    let body = spellings.iter().find_map(|pattern| image.find(pattern).pop())?;
    let references = references.get_or_init(|| References::of(&Code::new(image)));
    let mut callers = references.to(body.function.range.start);
    (!callers.any(|from| found.function.range.contains(&from))).then(|| {
        let [name, body] = [&found.name, &body.name].map(|it| readable_name(it));
        format!("`{name}` does not itself call `{body}`: if it is an `async fn`, that is its body, and needs a contract of its own")
    })
}

/// A cold part is checked with its function, and in a stripped file only its jumps tell it from one.
pub(super) fn drop_nameless_fragments(images: &[Image<'_>], matches: &mut Vec<(usize, Match)>) {
    matches.retain(|(index, Match { function, .. })| {
        !function.names.is_empty()
            || !Code::new(&images[*index]).is_fragment(function.range.clone())
    });
}
