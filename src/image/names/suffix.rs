//! The suffixes that compilers put on a symbol when they rename, copy or split its function.

/// What a symbol is to the function that its stem names, from nearest to furthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::image) enum Role {
    /// The function itself, perhaps renamed to be unique.
    Whole,
    /// A copy that is specialised for some callers.
    Clone,
    /// The rest of a function whose start was inlined.
    Part,
    /// Its unlikely paths.
    Cold,
}

/// The source function's symbol, and what `symbol` is to it.
pub(in crate::image) fn split(symbol: &str) -> (&str, Role) {
    let (mut stem, mut role) = (symbol, Role::Whole);
    while let Some((shorter, last)) = strip_one(stem) {
        (stem, role) = (shorter, role.max(last));
    }
    (stem, role)
}

fn strip_one(symbol: &str) -> Option<(&str, Role)> {
    let (rest, last) = symbol.rsplit_once('.').filter(|(rest, _)| !rest.is_empty())?;
    if let Some(role) = role_of(last) {
        return Some((rest, role));
    }
    let is_number = |radix| !last.is_empty() && last.chars().all(|c| c.is_digit(radix));
    let numbered = rest.rsplit_once('.').filter(|(stem, _)| !stem.is_empty() && is_number(16));
    numbered
        .and_then(|(stem, word)| Some((stem, role_of(word)?)))
        .or_else(|| is_number(10).then_some((rest, Role::Clone)))
}

fn role_of(word: &str) -> Option<Role> {
    match word {
        "llvm" | "lto_priv" | "__uniq" | "localalias" => Some(Role::Whole),
        "constprop" | "isra" | "specialized" | "clone" | "argprom" | "argelim" => Some(Role::Clone),
        "part" => Some(Role::Part),
        "cold" | "__part" | "eh" => Some(Role::Cold),
        _ => None,
    }
}

/// `symbol` without the hash that ThinLTO appends, which changes from build to build.
pub(super) fn without_lto_hash(symbol: &str) -> &str {
    match symbol.rsplit_once(".llvm.") {
        Some((stem, hash)) if !stem.is_empty() && hash.bytes().all(|b| b.is_ascii_hexdigit()) => {
            stem
        }
        _ => symbol,
    }
}

/// The symbol of the function that a cold part (`f.cold`, `f.cold.1`) was split from.
pub(crate) fn cold_part_owner(symbol: &str) -> Option<&str> {
    let (owner, role) = strip_one(without_lto_hash(symbol))?;
    (role == Role::Cold).then_some(owner)
}

/// Whether it is a specialised copy, whose arguments need not be the source function's.
pub(crate) fn is_clone(symbol: &str) -> bool {
    let words = symbol.split('.').skip(1);
    words.filter_map(role_of).any(|role| role == Role::Clone)
}

/// Whether it is the rest of a function whose start was inlined.
pub(crate) fn is_part(symbol: &str) -> bool {
    split(symbol).1 == Role::Part
}

/// Whether `symbol` is a piece that was split off the function with these names.
pub(crate) fn is_part_of(symbol: &str, names: &[String]) -> bool {
    let (stem, role) = split(symbol);
    matches!(role, Role::Part | Role::Cold) && names.iter().any(|name| split(name).0 == stem)
}

/// What ends the symbol of the function that picks among another's versions for each CPU.
pub(crate) const RESOLVER_SUFFIX: &str = ".resolver";

/// What gcc and clang end the symbol of a coroutine's body with.
pub(crate) const RESUMED_SUFFIXES: [&str; 2] = [".actor", ".resume"];

/// Whether `suffix` can name one of those versions, as `.avx2` and `.arch_haswell.1` do.
pub(in crate::image) fn is_version_suffix(suffix: &str) -> bool {
    let is_other = |word| role_of(word).is_some() || matches!(word, "resolver" | "ifunc");
    suffix.starts_with('.') && !suffix.split('.').any(is_other)
}

/// Whether a compiler made it of some other function's body: an OpenMP region, what a coroutine
/// does when it is resumed, or a run of instructions that several functions share.
pub(crate) fn is_moved_body(symbol: &str) -> bool {
    let is_body = |word: &str| {
        matches!(word, "_omp_fn" | "destroy")
            || RESUMED_SUFFIXES.iter().any(|it| it[1..] == *word)
            || word.starts_with("omp_outlined")
    };
    symbol.split('.').skip(1).any(is_body)
        || symbol.starts_with("OUTLINED_FUNCTION_")
        || is_task_body(symbol)
}

/// Whether it is clang's for an OpenMP task, whose name has no trace of its function's.
pub(crate) fn is_task_body(symbol: &str) -> bool {
    symbol.starts_with(".omp_task_entry.")
}
