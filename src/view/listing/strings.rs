//! Shows strings in quotes, on one line: UTF-8, other encodings, and Rust's format templates.

use std::fmt::Write;

use super::contents::hash;
use crate::base::text::escape;

const LONGEST: usize = 1 << 14;
/// How many elements of a string are shown.
const SHOWN: usize = 60;

/// The bytes before the first element of `unit` bytes that is zero.
pub(super) fn terminated(bytes: &[u8], unit: usize) -> Option<&[u8]> {
    let bytes = &bytes[..bytes.len().min(LONGEST)];
    let count = match unit {
        1 => memchr::memchr(0, bytes),
        _ => bytes.chunks_exact(unit).position(|element| element.iter().all(|&byte| byte == 0)),
    };
    Some(&bytes[..count? * unit])
}

fn is_unprintable(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t' | '\r' | '\x1b')
}

/// `bytes` if they are UTF-8 text. When `is_exact`, a hash stands for whatever is cut off.
pub(super) fn utf8(bytes: &[u8], is_exact: bool) -> Option<String> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.is_empty())?;
    let is_bare = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
    if bytes.len() <= SHOWN && bytes.iter().all(is_bare) {
        return Some(escape(&["\"", text, "\""].concat()).into_owned());
    }
    let characters = text.chars().map(u32::from);
    (!text.contains(is_unprintable)).then(|| quoted(characters, |_| false, bytes, is_exact))
}

/// Any string, of elements of `unit` bytes. All but printable ASCII is shown by its number.
pub(super) fn raw(bytes: &[u8], unit: usize, is_exact: bool) -> String {
    let number = |element: &[u8]| element.iter().rfold(0, |high, &low| high << 8 | u32::from(low));
    let is_numbered = |character: char| !character.is_ascii() || is_unprintable(character);
    let prefix = match unit {
        1 => "",
        2 => "u",
        _ => "U",
    };
    prefix.to_owned() + &quoted(bytes.chunks(unit).map(number), is_numbered, bytes, is_exact)
}

/// The `wchar_t` string that `bytes` start with, if it starts like text.
pub(super) fn wide(bytes: &[u8]) -> Option<&[u8]> {
    let is_letter = |unit: &[u8; 4]| matches!(*unit, [b' '..=b'~', 0, 0, 0]);
    let start = bytes.as_chunks().0.get(..4)?;
    start.iter().all(is_letter).then(|| terminated(bytes, 4))?
}

/// Whether `bytes` look like text in an 8-bit encoding, and not like a table of numbers.
pub(super) fn is_mostly_ascii(bytes: &[u8]) -> bool {
    let others = bytes.iter().filter(|byte| !byte.is_ascii()).count();
    let is_control = |&byte: &u8| byte.is_ascii() && is_unprintable(byte.into());
    bytes.len() >= 4 && 4 * others <= bytes.len() && !bytes.iter().any(is_control)
}

/// What rustc 1.94's `format_args!` makes of its string, if `bytes` start with that: pieces
/// of text after their lengths, and placeholders with their options, up to a zero.
pub(super) fn rust_template(bytes: &[u8], is_exact: bool) -> Option<String> {
    const OPTION_SIZES: [usize; 4] = [4, 2, 2, 2];
    let (mut text, mut has_placeholder, mut has_options) = (String::new(), false, false);
    let bytes = &bytes[..bytes.len().min(LONGEST)];
    let mut rest = bytes;
    loop {
        let length = match *rest.split_off_first()? {
            0 => break,
            short @ 1..0x80 => usize::from(short),
            0x80 => u16::from_le_bytes(rest.split_off(..2)?.try_into().ok()?).into(),
            0x81..0xc0 => return None,
            placeholder => {
                let options = (0..4).filter(|bit| placeholder >> bit & 1 == 1);
                let options = rest.split_off(..options.map(|bit| OPTION_SIZES[bit]).sum())?;
                text += if options.is_empty() { "{}" } else { "{:_}" };
                (has_placeholder, has_options) = (true, has_options || !options.is_empty());
                continue;
            }
        };
        let piece = str::from_utf8(rest.split_off(..length)?).ok();
        let piece = piece.filter(|piece| !piece.contains(is_unprintable))?;
        text += &piece.replace('{', "{{").replace('}', "}}");
    }
    // Many numbers start like one placeholder with options and nothing else.
    if !has_placeholder || text == "{:_}" {
        return None;
    }
    let template = &bytes[..bytes.len() - rest.len()];
    let shown = quoted(text.chars().map(u32::from), |_| false, template, is_exact && !has_options);
    Some(if is_exact && has_options { format!("{shown} {}", hash(template)) } else { shown })
}

fn quoted(
    mut elements: impl Iterator<Item = u32>,
    is_numbered: impl Fn(char) -> bool,
    bytes: &[u8],
    is_exact: bool,
) -> String {
    let mut quoted = String::with_capacity(2 * SHOWN);
    quoted.push('"');
    for element in elements.by_ref().take(SHOWN) {
        match char::from_u32(element).filter(|&character| !is_numbered(character)) {
            Some(special @ ('"' | '\\' | '\n' | '\t' | '\r')) => {
                quoted.extend(special.escape_default());
            }
            Some(character) => quoted.push(character),
            // Writing to a string cannot fail.
            None if element < 0x100 => _ = write!(quoted, "\\x{element:02x}"),
            None => _ = write!(quoted, "\\u{{{element:x}}}"),
        }
    }
    let rest = match elements.next() {
        None => String::new(),
        Some(_) if is_exact => format!("... {}", hash(bytes)),
        Some(_) => "...".to_owned(),
    };
    format!("{}\"{rest}", escape(&quoted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_stay_on_one_line_and_keep_their_identity() {
        assert_eq!(utf8(b"a\"\n\x1b[2J", false).unwrap(), r#""a\"\n\x1b[2J""#);
        assert_eq!(utf8(b"\x01\x02", false), None);
        assert_eq!(raw(b"caf\xe9\x01", 1, false), r#""caf\xe9\x01""#);
        assert_eq!(raw(b"a\0\x2e\x20", 2, false), r#"u"a\u{202e}""#);
        let [one, other] = [b'1', b'2'].map(|last| [&[b'x'; 100][..], &[last]].concat());
        assert_eq!(utf8(&one, false), utf8(&other, false));
        assert_ne!(utf8(&one, true), utf8(&other, true));
    }

    #[test]
    fn a_template_reads_as_its_source_and_a_cut_one_is_none() {
        let template = b"\x04a{b \xc0\xc2\x05\0\x80\x02\0ok\0next";
        assert_eq!(rust_template(template, false).unwrap(), r#""a{{b {}{:_}ok""#);
        let mut wider = *template;
        wider[7] = 6;
        assert_ne!(rust_template(template, true), rust_template(&wider, true));
        assert!((0..15).all(|length| rust_template(&template[..length], false).is_none()));
    }
}
