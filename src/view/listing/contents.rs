//! Shows constant data as numbers, or as a hash.

use std::fmt::Write;

use sha2::{Digest, Sha256};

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

/// The start of a SHA-256 hash.
pub(crate) fn hash(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes)[..8])
}

/// What stands for some data, whatever padding follows it.
pub(crate) fn data(bytes: &[u8]) -> String {
    format!("data {}", hash(unpadded(bytes)))
}

pub(super) fn unpadded(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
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
}
