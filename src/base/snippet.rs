//! Short text, made on the stack and copied in blocks.
//!
//! A whole file's listing joins millions of pieces of a few bytes. A copy of a fixed size is a few
//! instructions, where one of the exact size is a call and a branch that cannot be predicted.

/// A string of at most `N` bytes. To add more panics.
#[derive(Clone, Copy)]
pub(crate) struct Snippet<const N: usize> {
    /// UTF-8, and then zeros.
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Snippet<N> {
    pub const EMPTY: Self = Snippet { bytes: [0; N], length: 0 };

    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn push_str(&mut self, text: &str) {
        self.bytes[self.length..][..text.len()].copy_from_slice(text.as_bytes());
        self.length += text.len();
    }

    #[inline(always)]
    pub fn push_ascii(&mut self, byte: u8) {
        self.bytes[self.length] = byte & 0x7f;
        self.length += 1;
    }

    /// Its text, and then zeros up to `N` bytes.
    #[inline(always)]
    pub fn padded(&self) -> &str {
        // SAFETY: only whole strings and ASCII are ever written over the zeros.
        unsafe { str::from_utf8_unchecked(&self.bytes) }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.padded()[..self.length]
    }

    #[inline(always)]
    pub fn append_to(&self, out: &mut String) {
        push_start::<N>(out, self.padded(), self.length);
    }
}

/// Adds the first `length` bytes of `text`. It is quick if `length <= BLOCK <= text.len()`.
#[inline(always)]
pub(crate) fn push_start<const BLOCK: usize>(out: &mut String, text: &str, length: usize) {
    let start = &text[..length];
    match text.as_bytes().first_chunk::<BLOCK>() {
        // SAFETY: there is room for the block, and what is kept of it is `start`, a string.
        Some(block) if length <= BLOCK && out.capacity() - out.len() >= BLOCK => unsafe {
            let (end, bytes) = (out.len(), out.as_mut_vec());
            bytes.as_mut_ptr().add(end).cast::<[u8; BLOCK]>().write(*block);
            bytes.set_len(end + length);
        },
        _ => push_slowly(out, start),
    }
}

#[cold]
fn push_slowly(out: &mut String, text: &str) {
    out.push_str(text);
}

/// Adds the first `length` of eight ASCII characters, of which the first is the lowest byte.
#[inline(always)]
pub(crate) fn push_word(out: &mut String, characters: u64, length: usize) {
    let bytes = (characters & (u64::MAX / 255 * 0x7f)).to_le_bytes();
    // SAFETY: no byte has its top bit.
    push_start::<8>(out, unsafe { str::from_utf8_unchecked(&bytes) }, length);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_added_whatever_the_room_and_the_length() {
        const TEXT: &str = "┌ a line of text";
        for (room, length) in (0..24).flat_map(|room| (3..=TEXT.len()).map(move |it| (room, it))) {
            let mut out = String::with_capacity(room);
            push_start::<8>(&mut out, TEXT, length);
            push_start::<8>(&mut out, "short", 2);
            push_word(&mut out, u64::from_le_bytes(*b"ABCDEFGH"), 3);
            assert_eq!(out, [&TEXT[..length], "sh", "ABC"].concat());
        }
    }
}
