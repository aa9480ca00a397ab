//! Says where code may run that a contract's name stands for, and that cannot be found by it.

use std::sync::OnceLock;

use crate::analysis::references::References;
use crate::base::text;
use crate::checks::contract::Rules;
use crate::checks::prove::CLASS_PREFIX;
use crate::flow::Code;
use crate::flow::known::is_rust_symbol;
use crate::image::{FileKind, Image, Match, NamePattern, is_mangled};
use crate::view::listing::readable_name;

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

/// What the image of `found` lacks for `pattern` to find all that it stands for.
pub(super) fn missing_names(
    image: &Image<'_>,
    pattern: &NamePattern,
    found: &Match,
) -> Option<String> {
    if pattern.matches_everything() || found.function.names.is_empty() {
        return None;
    }
    let file = image.path().map_or_else(|| text::escape(image.label()).into_owned(), text::path);
    match image.debug_info() {
        Some(info) => info.is_partial().then(|| {
            format!("{file} has split debug information or only line tables, so an inlined copy may go unchecked: build with full debug information in the file")
        }),
        None if image.is_stripped() => Some(format!(
            "{file} is stripped, so what it does not export goes unchecked, even a specialised copy of a function that it does"
        )),
        None if pattern.is_glob() && is_rust_symbol(&found.name) => {
            let is_pathless = |(name, address): &(std::borrow::Cow<'_, str>, u64)| {
                let is_offered = || image.kind() == FileKind::Object || image.exported(name).is_some();
                !is_mangled(name) && image.code_at(*address).is_some() && name != "main" && !pattern.matches(name) && is_offered()
            };
            let (name, _) = image.definitions().find(is_pathless)?;
            let [name, pattern] = [&*name, pattern.as_str()].map(text::escape);
            Some(format!("`{pattern}` cannot match a `#[no_mangle]` function such as `{name}` in {file}: name it, or build with debug information"))
        }
        None => None,
    }
}

/// The names in a glob's braces that match none of `names`.
pub(super) fn idle_choices(pattern: &NamePattern, names: &[String]) -> Vec<String> {
    let is_idle = |choice: &NamePattern| !names.iter().any(|name| choice.matches(name));
    let idle = pattern.choices().into_iter().filter(is_idle);
    let glob = text::escape(pattern.as_str());
    idle.map(|it| format!("nothing matches `{}`, of `{glob}`", text::escape(it.as_str()))).collect()
}

/// rustc keeps one of several private functions with the same code, and no trace of the others.
pub(super) fn merging(symbol: &str, pattern: &NamePattern, rules: &Rules) -> Option<&'static str> {
    let is_path = |ban: &String| ban.contains("::") && !ban.starts_with(CLASS_PREFIX);
    let needs_names = (pattern.is_glob() && !pattern.matches_everything())
        || rules.forbid_calls.iter().any(is_path);
    (needs_names && is_rust_symbol(symbol))
        .then_some("no function that is named or banned has lost its name by being merged with an identical one")
}
