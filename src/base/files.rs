//! Reading text that people saved.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::text;

const MAX_TEXT_BYTES: u64 = 64 << 20;

/// Reads UTF-8 or UTF-16, with or without a byte order mark. Lines come back ending in `\n`.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let refuse = |cause: &str| Error::new(format!("cannot read {}: {cause}", text::path(path)));
    let failed = |cause: io::Error| Error::io("read", path, &cause);
    // Asked before opening, because opening a FIFO waits for a writer.
    let metadata = fs::metadata(path).map_err(failed)?;
    if !metadata.is_file() {
        return Err(refuse(&format!("it is {}, not a file", special_kind(&metadata))));
    }
    let too_large = || refuse(&format!("it is larger than {} MiB", MAX_TEXT_BYTES >> 20));
    if metadata.len() > MAX_TEXT_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(failed)?;
    if file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes).map_err(failed)? as u64
        > MAX_TEXT_BYTES
    {
        return Err(too_large());
    }
    decode(&bytes).ok_or_else(|| refuse("it is not text in UTF-8 or UTF-16"))
}

pub(super) fn special_kind(metadata: &fs::Metadata) -> &'static str {
    use std::os::unix::fs::FileTypeExt;
    match metadata.file_type() {
        kind if kind.is_dir() => "a directory",
        kind if kind.is_fifo() => "a FIFO",
        kind if kind.is_socket() => "a socket",
        _ => "a device",
    }
}

pub(crate) fn decode(bytes: &[u8]) -> Option<String> {
    // With no mark, UTF-16 shows by the zero half of its first character, which is ASCII.
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).ok()?.to_owned(),
    };
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks::<2>() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_reads_the_same() {
        let clean = "a = \"é𝄞\"\nb = 2\n";
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for text in [clean.to_owned(), windows, clean.replace('\n', "\r")] {
            let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes).as_deref(), Some(clean));
            }
        }
    }

    #[test]
    fn binary_data_is_not_text() {
        for bytes in [&b"\x7fELF\x02\x01\x01\0"[..], b"\xff\xfea", b"caf\xe9"] {
            assert_eq!(decode(bytes), None);
        }
    }
}
