//! Which entries of the debug information a pattern names. They know a function by more than its
//! symbol, and sometimes by less.

use std::borrow::Cow;

use gimli::{AttributeValue, Dwarf, UnitRef};
use rustc_hash::FxHashMap;

use super::Reader;
use super::inlined::{Entry, for_each_entry, link};
use crate::image::names::{is_mangled, without_arguments};
use crate::image::{Match, NamePattern, short_name};

/// A copy refers to an abstract function, which may refer to its declaration; LTO adds a step.
const MAX_LINKS: usize = 8;
/// Deeper namespaces and classes are left out of a qualified name.
const MAX_SCOPES: usize = 64;

/// How rustc starts the names of an `async fn`'s body, which is its first closure, and of its future.
const BODY: &str = "{async_fn#";
const FUTURE: &str = "{async_fn_env#";

pub(super) struct Name {
    /// The function's symbol, or its qualified name if that is what matched.
    pub text: String,
    /// Whether the entry has only the last part of a name, which other functions may share.
    pub is_bare: bool,
}

/// The functions that a pattern names, by their offset in `.debug_info`.
#[derive(Default)]
pub(super) struct Named {
    names: FxHashMap<usize, Name>,
    links: FxHashMap<usize, usize>,
    /// Whether one of them is an `async fn`, and whether one is the body of such.
    pub is_async: bool,
    pub has_body: bool,
}

impl Named {
    /// `found` is what the pattern matches among the symbols.
    pub fn of(dwarf: &Dwarf<Reader<'_>>, pattern: &NamePattern, found: &[Match]) -> Named {
        // g++ gives a static function no symbol here, and so no parameters.
        let paths = Vec::from_iter(
            found.iter().filter(|_| !pattern.is_glob()).map(|it| short_name(&it.name)),
        );
        let closures = pattern.of_closures();
        let (mut named, mut scopes) = (Named::default(), Vec::<(isize, Cow<'_, str>)>::new());
        // The functions that have a future of their own, and those named that return one.
        let (mut with_future, mut returning) = (Vec::new(), Vec::new());
        for_each_entry(dwarf, |unit, entry| {
            scopes.truncate(scopes.partition_point(|(depth, _)| *depth < entry.depth()));
            let string =
                |name| Some(unit.attr_string(entry.attr_value(name)?).ok()?.to_string_lossy());
            match entry.tag() {
                gimli::DW_TAG_namespace
                | gimli::DW_TAG_class_type
                | gimli::DW_TAG_structure_type
                    if scopes.len() < MAX_SCOPES =>
                {
                    let name = string(gimli::DW_AT_name);
                    if name.as_deref().is_some_and(|name| name.starts_with(FUTURE)) {
                        with_future.extend(scopes.last().map(|(_, scope)| scope.to_string()));
                    }
                    scopes.extend(name.map(|name| (entry.depth(), name)));
                }
                gimli::DW_TAG_subprogram => {
                    let Some(offset) = entry.offset().to_debug_info_offset(&unit.header) else {
                        return;
                    };
                    named.links.extend(link(unit, entry).map(|to| (offset.0, to)));
                    let symbol = string(gimli::DW_AT_linkage_name)
                        .or_else(|| string(gimli::DW_AT_MIPS_linkage_name));
                    let is_body =
                        || string(gimli::DW_AT_name).is_some_and(|it| it.starts_with(BODY));
                    let by_symbol = symbol.as_deref().filter(|symbol| {
                        pattern.matches(symbol)
                            || (is_body() && closures.iter().any(|it| it.matches(symbol)))
                    });
                    named.has_body |= by_symbol.is_some() && is_body();
                    if by_symbol.is_some() && returns_future(unit, entry) == Some(true) {
                        returning
                            .extend(string(gimli::DW_AT_name).map(|it| without_arguments(&it)));
                    }
                    let by_path = || {
                        let name = string(gimli::DW_AT_name)?;
                        let path: Vec<&str> =
                            scopes.iter().map(|(_, scope)| &**scope).chain([&*name]).collect();
                        let text = path.join("::");
                        let plain = without_arguments(&text);
                        // `extern "C"` leaves the namespace out of the symbol.
                        let is_symbol = entry.attr(gimli::DW_AT_external).is_some()
                            && pattern.matches(&name)
                            && found.iter().any(|it| *it.name == *name);
                        if is_symbol
                            || pattern.matches(&text)
                            || pattern.matches(&plain)
                            || paths.contains(&text)
                        {
                            return Some(Name { text, is_bare: false });
                        }
                        let is_end = |path: &String| path.rsplit("::").next() == Some(&*plain);
                        // g++'s `-g1` gives the file, but no scopes, types or parameters.
                        let is_terse = scopes.is_empty()
                            && !entry.has_children()
                            && [gimli::DW_AT_type, gimli::DW_AT_external]
                                .iter()
                                .all(|&it| entry.attr(it).is_none());
                        let is_bare = is_terse || entry.attr(gimli::DW_AT_decl_file).is_none();
                        (paths.contains(&plain) || (is_bare && paths.iter().any(is_end)))
                            .then_some(Name { text, is_bare: true })
                    };
                    let name = match by_symbol {
                        Some(symbol) => Some(Name { text: symbol.to_owned(), is_bare: false }),
                        None if symbol.as_deref().is_some_and(is_mangled) => None,
                        None => by_path(),
                    };
                    named.names.extend(name.map(|name| (offset.0, name)));
                }
                _ => {}
            }
        });
        Named { is_async: returning.iter().any(|name| with_future.contains(name)), ..named }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// That of the entry at `offset`, or of the one that it is a copy or the definition of.
    pub fn name_of(&self, offset: usize) -> Option<&Name> {
        let chain = std::iter::successors(Some(offset), |offset| self.links.get(offset).copied());
        chain.take(MAX_LINKS).find_map(|offset| self.names.get(&offset))
    }
}

fn returns_future<'a>(unit: UnitRef<'_, Reader<'a>>, function: &Entry<'a>) -> Option<bool> {
    let AttributeValue::UnitRef(offset) = function.attr_value(gimli::DW_AT_type)? else {
        return None;
    };
    let name = unit.attr_string(unit.entry(offset).ok()?.attr_value(gimli::DW_AT_name)?).ok()?;
    Some(name.starts_with(FUTURE.as_bytes()))
}
