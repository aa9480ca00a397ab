//! Decides whether a name that someone wrote means a symbol. A mere substring never does.

use super::braces::Glob;
use super::spellings::{Spellings, canonical, without_noise};
use super::suffix::{self, Role};
use super::{demangle, glob, needles};

/// How a pattern matched. A closer match hides the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::image) enum Closeness {
    Exact,
    /// It names the function that the symbol is a specialised copy of.
    Clone,
    /// The symbol is the rest of that function, whose start was inlined.
    Part,
    Glob,
}

/// A symbol, a demangled name with or without its hash or parameter list, or a glob.
#[derive(Clone, Debug)]
pub(crate) struct NamePattern {
    text: String,
    canonical: String,
    glob: Option<Glob>,
    needles: Vec<String>,
}

impl NamePattern {
    /// Text that is no valid glob, such as `operator[]`, still matches exactly.
    pub fn new(text: &str) -> NamePattern {
        let name = undecorated(text);
        let glob = glob::compile(name);
        let needles = needles::needles(name, glob.is_some());
        NamePattern { text: text.to_owned(), canonical: canonical(name), glob, needles }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it has a wildcard.
    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    /// Each name that its braces spell out in full.
    pub fn choices(&self) -> Vec<NamePattern> {
        let choices = self.glob.iter().flat_map(Glob::choices).map(NamePattern::new);
        choices.filter(|choice| !choice.is_glob()).collect()
    }

    /// Those for the first closure of each Rust function that it names, in either mangling.
    pub fn of_closures(&self) -> Vec<NamePattern> {
        let name = demangle(&self.text);
        let closure = |last| NamePattern::new(&format!("{name}::{last}"));
        let is_path = name.contains("::") && !name.ends_with(')');
        ["{{closure}}", "{closure#0}"].into_iter().filter(|_| is_path).map(closure).collect()
    }

    pub fn matches_everything(&self) -> bool {
        !self.text.is_empty() && self.text.bytes().all(|byte| byte == b'*')
    }

    /// Whether it matches `symbol`, exactly or as a glob. `f` matches `f.constprop.0` and
    /// `f.part.0`, but not `f.cold`.
    pub fn matches(&self, symbol: &str) -> bool {
        let symbol = undecorated(symbol);
        // `forbid_calls = "*"` must catch a call of another function's cold part too.
        self.closeness(symbol).is_some()
            || (self.is_glob() && self.globs(symbol, &Spellings::of(suffix::split(symbol).0)))
    }

    pub(in crate::image) fn closeness(&self, symbol: &str) -> Option<Closeness> {
        if !self.may_match(symbol) {
            return None;
        }
        let is_whole = |name: &str| name == undecorated(&self.text);
        let (stem, role) = suffix::split(symbol);
        if is_whole(symbol) || (stem != symbol && canonical(&demangle(symbol)) == self.canonical) {
            return Some(Closeness::Exact);
        }
        let spellings = Spellings::of(stem);
        match role {
            Role::Cold => None,
            Role::Whole | Role::Clone if is_whole(stem) || spellings.include(&self.canonical) => {
                Some(if role == Role::Whole { Closeness::Exact } else { Closeness::Clone })
            }
            Role::Part if is_whole(stem) || spellings.include(&self.canonical) => {
                Some(Closeness::Part)
            }
            _ => self.globs(symbol, &spellings).then_some(Closeness::Glob),
        }
    }

    /// A quick test that whatever matches passes, as does any text that holds it.
    pub fn may_match(&self, symbol: &str) -> bool {
        self.needles.iter().all(|needle| symbol.contains(needle.as_str()))
    }

    fn globs(&self, symbol: &str, spellings: &Spellings) -> bool {
        let Some(glob) = &self.glob else { return false };
        let is_match = |name: &String| glob.is_match(name) || glob.is_match(&without_noise(name));
        glob.is_match(symbol)
            || glob.is_match(suffix::split(symbol).0)
            || spellings.printed.iter().chain(&spellings.shortened).any(is_match)
    }

    /// Text that every matching symbol holds.
    pub(in crate::image) fn needle(&self) -> Option<&str> {
        self.needles.first().map(String::as_str)
    }

    /// Its reading as an address, such as `0x1130`.
    pub(in crate::image) fn address(&self) -> Option<u64> {
        u64::from_str_radix(self.text.strip_prefix("0x")?, 16).ok()
    }
}

/// A name without its version (`@GLIBC_2.14`, `@plt`) or Mach-O's underscore on a mangled name.
fn undecorated(name: &str) -> &str {
    let name =
        name.split_once('@').map_or(name, |(bare, _)| if bare.is_empty() { name } else { bare });
    if name.starts_with("__Z") || name.starts_with("__RN") { &name[1..] } else { name }
}
