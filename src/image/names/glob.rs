//! Reads a pattern as a glob, leaving alone the stars and brackets that belong to a name.

use super::braces::Glob;
use super::spellings::is_word_char;

/// `None` if the text has no wildcard, or is no valid glob.
pub(super) fn compile(text: &str) -> Option<Glob> {
    let mut glob = String::new();
    let mut has_wildcard = false;
    let mut open = Vec::new();
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_special = match c {
            '*' if open.last() == Some(&true) && after.starts_with(',') => true,
            '*' => !is_pointer(before, after) && !before.ends_with("operator"),
            '?' => true,
            '[' | '{' => {
                let is_special = opens_choice(c, before, after);
                open.push(is_special);
                is_special
            }
            ']' | '}' => open.pop().unwrap_or(false),
            _ => false,
        };
        has_wildcard |= is_special;
        match c {
            '*' | '[' | ']' | '{' | '}' | '\\' if !is_special => glob.extend(['\\', c]),
            _ => glob.push(c),
        }
    }
    has_wildcard.then(|| Glob::new(&glob).ok()).flatten()
}

/// The star of `f(char*)`, which must not let it match `f(char, int)`.
fn is_pointer(before: &str, after: &str) -> bool {
    let follows_type =
        before.trim_end_matches([' ', '*']).ends_with(|c| is_word_char(c) || c == '>');
    let after = after.trim_start_matches([' ', '*']);
    follows_type && (after.starts_with([',', ')', '>', '&']) || after.starts_with("const"))
}

/// Tells `[a-c]` and `{a,b}` from `operator[]`, `[abi:cxx11]`, `<[u8]>` and `{{closure}}`.
fn opens_choice(bracket: char, before: &str, after: &str) -> bool {
    if bracket == '{' {
        let inside = after.split_once('}').map_or("", |(inside, _)| inside);
        return inside.contains(',') && !inside.contains(['{', '#']);
    }
    let is_name = ["]", "abi:", "clone "].iter().any(|start| after.starts_with(start));
    !is_name && !before.ends_with(['<', '&', ' '])
}
