//! Text from users' files, made safe to show, and small helpers for messages.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use super::snippet::push_word;

/// `text` with everything that could move the cursor, start an escape code, break the line or
/// reorder it spelled out as `\x1b` or `\u{202e}`. So is what would make a line of it a command to
/// a CI runner. Escaping twice changes nothing more.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    let text = escape_controls(text);
    // GitHub obeys `::name::` at the start of a line, and `##[name]` anywhere in one.
    let starts_command = text.trim_start().starts_with("::");
    if !(starts_command || text.contains('#') && text.contains("##[")) {
        return text;
    }
    text.replacen("::", "\\x3a:", starts_command.into()).replace("##[", "#\\x23[").into()
}

fn escape_controls(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.chars().any(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        let code = u32::from(character);
        // Writing to a string cannot fail.
        let _ = match code {
            _ if !is_unsafe(character) => safe.write_char(character),
            0..0x80 => write!(safe, "\\x{code:02x}"),
            _ => write!(safe, "\\u{{{code:x}}}"),
        };
    }
    Cow::Owned(safe)
}

/// Like [`escape`], but keeps the line breaks.
pub(crate) fn escape_lines(text: &str) -> String {
    text.split('\n').map(escape).collect::<Vec<_>>().join("\n")
}

/// A path, escaped.
pub(crate) fn path(path: &Path) -> String {
    escape(&path.to_string_lossy()).into_owned()
}

/// Whether a terminal would obey `character` rather than show it.
pub(crate) fn is_unsafe(character: char) -> bool {
    let is_bidi_control = matches!(
        character,
        '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    character.is_control() || is_bidi_control || matches!(character, '\u{2028}' | '\u{2029}')
}

/// Several pieces onto a string. `extend` is slow for this in a build with no link-time optimisation.
pub(crate) trait PushAll {
    fn push_all(&mut self, pieces: &[&str]);
}

impl PushAll for String {
    #[inline]
    fn push_all(&mut self, pieces: &[&str]) {
        for piece in pieces {
            self.push_str(piece);
        }
    }
}

/// `1 function`, `2 functions`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    let mut text = String::with_capacity(noun.len() + 8);
    push_count(&mut text, number, noun);
    text
}

pub(crate) fn push_count(out: &mut String, number: usize, noun: &str) {
    push_decimal(out, number);
    out.push_all(&[" ", noun, if number == 1 { "" } else { "s" }]);
}

/// As `write!` does, in a tenth of the time.
pub(crate) fn push_decimal(out: &mut String, number: usize) {
    if number >= 100_000_000 {
        return out.push_str(&number.to_string());
    }
    let (mut rest, mut digits, mut count) = (number as u32, 0, 0);
    while rest > 0 || count == 0 {
        (rest, digits, count) = (rest / 10, digits << 8 | u64::from(rest % 10), count + 1);
    }
    push_word(out, digits | u64::from_le_bytes([b'0'; 8]), count);
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const CLOSE: f64 = 0.7;
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (similarity(&word, candidate), candidate))
        .filter(|(score, _)| *score >= CLOSE)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}

/// Jaro-Winkler alone favours a shared prefix too much: `forbid_call` would become `forbid`.
fn similarity(left: &str, right: &str) -> f64 {
    let by_edits = strsim::normalized_damerau_levenshtein(left, right);
    by_edits.max((2.0 * strsim::jaro_winkler(left, right) + by_edits) / 3.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out() {
        assert_eq!(escape("a\x1b[2J\r\n\x7f\u{9b}b"), r"a\x1b[2J\x0d\x0a\x7f\u{9b}b");
        assert_eq!(escape("if\u{202e}\u{2066}x"), r"if\u{202e}\u{2066}x");
        assert_eq!(escape_lines("a\n\x07b"), "a\n\\x07b");
    }

    #[test]
    fn no_text_is_a_command_to_a_runner() {
        assert_eq!(escape(" ::error::a"), r" \x3a:error::a");
        assert_eq!(escape("a###[group]"), r"a##\x23[group]");
        assert_eq!(escape_lines("a::b\n::c"), "a::b\n\\x3a:c");
    }

    #[test]
    fn ordinary_and_escaped_text_is_kept() {
        for text in ["Größe<T>::new", "数", r"C:\dir", &escape("\x1b")] {
            assert_eq!(escape(text), text);
        }
    }

    #[test]
    fn numbers_are_written_as_the_formatter_writes_them() {
        for number in [0, 7, 10, 305, 99_999_999, 100_000_000, usize::MAX] {
            assert_eq!(count(number, "byte"), format!("{number} bytes"));
        }
    }

    #[test]
    fn nearest_finds_slips_only() {
        let keys = ["calls", "always_calls", "forbid", "forbid_calls", "fold"];
        assert_eq!(nearest("call", keys), Some("calls"));
        assert_eq!(nearest("forbid-call", keys), Some("forbid_calls"));
        assert_eq!(nearest("FLOD", keys), Some("fold"));
        assert_eq!(nearest("banana", keys), None);
    }
}
