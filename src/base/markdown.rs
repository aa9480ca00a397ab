//! Keeps text from files as text in Markdown.

use super::text;

/// Keeps text from becoming markup, a nested list or a link. An underscore inside a word is none.
pub(crate) fn escape(raw: &str) -> String {
    let characters: Vec<char> = text::escape(raw.trim_matches(' ')).chars().collect();
    let digits = characters.iter().take_while(|c| c.is_ascii_digit()).count();
    let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let mut safe = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let is_markup = match character {
            '_' => !(is_word(index.wrapping_sub(1)) && is_word(index + 1)),
            '-' | '+' => index == 0 && !is_word(1),
            '.' | ')' if index == digits && index > 0 => !is_word(index + 1),
            '.' => characters[..index].ends_with(&['w'; 3]),
            ':' => characters.get(index + 1) == Some(&'/'),
            _ => "\\`*[]<>|&#~!$".contains(character),
        };
        if is_markup {
            safe.push('\\');
        }
        safe.push(character);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(escape("<b>|_x_ [a](b)\n"), r"\<b\>\|\_x\_ \[a\](b)\\x0a");
        assert_eq!(escape("    1. http://www.a.b"), r"1\. http\://www\.a.b");
        assert_eq!(escape("- a"), r"\- a");
        for plain in ["clock_gettime", "1.50", "-2.50", "cpu: a (b)"] {
            assert_eq!(escape(plain), plain);
        }
    }
}
