//! Demangled names, cut down to what tells one function from another.

use crate::image::short_name;

/// A symbol's path with no type arguments or parameters. `<A<T> as B>::f::<U>` becomes `A as B::f`.
pub(in crate::checks::audit) fn outline(symbol: &str) -> String {
    short_name(symbol).replace(['<', '>'], "")
}

/// Whether the outline of a symbol holds `part`.
pub(in crate::checks::audit) fn outline_holds(symbol: &str, part: &str) -> bool {
    // A symbol spells out each word of its name, so most need no demangling.
    part.split(':').all(|word| symbol.contains(word)) && outline(symbol).contains(part)
}

/// The first type argument in a name, less its own.
pub(super) fn first_type(name: &str) -> &str {
    name.split(['<', ',']).nth(1).unwrap_or_default()
}

/// The last two parts of a path, with no type arguments or parameters.
pub(in crate::checks::audit) fn short(name: &str) -> String {
    // In `<Type as Trait>::method`, the type says the most.
    let qualified = name.strip_prefix('<').map(|rest| {
        match (rest.split_once(" as "), rest.rsplit_once(">::")) {
            (Some((owner, _)), Some((_, method))) | (None, Some((owner, method))) => {
                format!("{owner}::{method}")
            }
            _ => name.to_owned(),
        }
    });
    let name = qualified.as_deref().unwrap_or(name);
    let mut depth = 0_usize;
    let outer = name.chars().filter(|&character| {
        depth += usize::from(matches!(character, '<' | '(' | '['));
        let is_outer = depth == 0;
        depth = depth.saturating_sub(usize::from(matches!(character, '>' | ')' | ']')));
        is_outer
    });
    let outer: String = outer.collect();
    let parts: Vec<&str> = outer.split("::").filter(|part| !part.is_empty()).collect();
    let path = parts[parts.len().saturating_sub(2)..].join("::");
    let path = path.trim().trim_end_matches(" const");
    let result_type = path.find(' ').filter(|&at| !path[..at].ends_with("operator"));
    result_type.map_or(path, |at| &path[at + 1..]).to_owned()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::checks::audit) enum Origin {
    User,
    Library,
    Harness,
}

/// Whose source a file is, by parts of its path.
pub(in crate::checks::audit) fn origin(file: &str) -> Origin {
    const HARNESSES: &[&str] = &[
        "/criterion-",
        "/divan-0",
        "/bencher-0",
        "/codspeed-",
        "test/src/bench.rs",
        "include/benchmark/",
        "/catch.hpp",
        "/catch2/benchmark/",
        "/catch_amalgamated",
        "/nanobench.h",
    ];
    const LIBRARIES: &[&str] = &[
        "/rustc/",
        "/rustlib/",
        "/rust/deps/",
        "/alloca-",
        "/usr/include/",
        "/usr/lib/",
        "/include/c++/",
    ];
    let is_in = |parts: &[&str]| parts.iter().any(|part| file.contains(part));
    match () {
        _ if is_in(HARNESSES) => Origin::Harness,
        _ if is_in(LIBRARIES) => Origin::Library,
        _ => Origin::User,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_to_what_people_call_them() {
        for (name, expected) in [
            ("getppid", "getppid"),
            ("operator new(unsigned long)", "operator new"),
            ("void std::sort<int*>(int*, int*) [clone .isra.0]", "std::sort"),
            ("std::map<a::b, int>::find(int const&) const", "map::find"),
            ("<alloc::vec::Vec<T> as core::clone::Clone>::clone", "Vec::clone"),
            ("<std::time::Instant>::now", "Instant::now"),
        ] {
            assert_eq!(short(name), expected);
        }
    }
}
