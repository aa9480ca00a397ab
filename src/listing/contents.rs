//! Shows constant data: numbers and strings.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use crate::text::escape;

/// Little-endian bytes as one number.
pub(super) fn number(bytes: &[u8]) -> String {
    let digits = hex(bytes.iter().rev());
    match digits.trim_start_matches('0') {
        "" => "0".to_owned(),
        digits => format!("0x{digits}"),
    }
}

/// A loaded constant, with its value as a float if it looks like one.
pub(super) fn constant(bytes: &[u8]) -> Option<String> {
    let is_likely = |value: f64| (1e-12..1e15).contains(&value.abs());
    let float = match (bytes.try_into(), bytes.try_into()) {
        _ if bytes.is_empty() => return None,
        (Ok(bytes), _) => {
            Some(f64::from_le_bytes(bytes)).filter(|&it| is_likely(it)).map(|it| format!("{it:?}"))
        }
        (_, Ok(bytes)) => Some(f32::from_le_bytes(bytes))
            .filter(|&it| is_likely(it.into()))
            .map(|it| format!("{it:?}")),
        _ => None,
    };
    Some(format!("= {}{}", number(bytes), float.map(|it| format!(" ({it})")).unwrap_or_default()))
}

/// The bytes before a terminating zero.
pub(super) fn terminated(bytes: &[u8]) -> Option<&[u8]> {
    const LONGEST: usize = 1 << 14;
    Some(&bytes[..memchr::memchr(0, &bytes[..bytes.len().min(LONGEST)])?])
}

/// `bytes` in quotes, if they are text. When `is_exact`, a hash stands for whatever is cut off.
pub(super) fn string(bytes: &[u8], is_exact: bool) -> Option<String> {
    const SHOWN: usize = 60;
    let text = str::from_utf8(bytes).ok().filter(|text| !text.is_empty())?;
    if text.chars().any(|c| c.is_control() && !matches!(c, '\n' | '\t' | '\r' | '\x1b')) {
        return None;
    }
    let mut quoted = String::from('"');
    let mut characters = text.chars();
    for character in characters.by_ref().take(SHOWN) {
        match character {
            '"' | '\\' | '\n' | '\t' | '\r' => quoted.extend(character.escape_default()),
            _ => quoted.push(character),
        }
    }
    let rest = match characters.next() {
        None => String::new(),
        Some(_) if is_exact => format!("... {}", hash(bytes)),
        Some(_) => "...".to_owned(),
    };
    Some(format!("{}\"{rest}", escape(&quoted)))
}

/// The start of a SHA-256 hash.
pub(crate) fn hash(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes)[..8])
}

pub(super) fn hex<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> String {
    bytes.into_iter().fold(String::new(), |mut digits, byte| {
        // Writing to a string cannot fail.
        let _ = write!(digits, "{byte:02x}");
        digits
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_show_their_bits_and_a_likely_float() {
        assert_eq!(constant(&1.5f64.to_le_bytes()).unwrap(), "= 0x3ff8000000000000 (1.5)");
        assert_eq!(constant(&7u32.to_le_bytes()).unwrap(), "= 0x7");
    }

    #[test]
    fn strings_stay_on_one_line_and_keep_their_identity() {
        assert_eq!(string(b"a\"\n\x1b[2J", false).unwrap(), r#""a\"\n\x1b[2J""#);
        assert_eq!(string(b"\x01\x02", false), None);
        let [one, other] = [b'1', b'2'].map(|last| [&[b'x'; 100][..], &[last]].concat());
        assert_eq!(string(&one, false), string(&other, false));
        assert_ne!(string(&one, true), string(&other, true));
    }
}
