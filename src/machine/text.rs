//! An instruction as it is printed.

use smallvec::SmallVec;

/// How x86_64 instructions are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Syntax {
    /// Destination first: `mov eax, dword ptr [rdi]`
    #[default]
    Intel,
    /// Source first: `movl (%rdi), %eax`
    Att,
}

/// The text on either side of the hole for a target's name.
#[derive(Clone, Copy, Default)]
pub(crate) struct Text<'t> {
    pub head: &'t str,
    pub tail: &'t str,
    /// The length of the mnemonic that `head` starts with.
    pub mnemonic: usize,
}

impl<'t> Text<'t> {
    #[inline]
    pub fn mnemonic(&self) -> &'t str {
        &self.head[..self.mnemonic]
    }

    /// Those before the hole.
    pub fn operands(&self) -> &'t str {
        self.head[self.mnemonic..].trim_ascii_start()
    }
}

/// Owns a [`Text`] and, where that has a hole, the decoder's own operands after it.
#[derive(Debug)]
pub(super) struct TextBuf {
    /// UTF-8. Most fit in place, which saves the decoder a miss in the processor's cache.
    text: SmallVec<[u8; 48]>,
    /// The end of the mnemonic, the hole, and the end of the tail.
    bounds: [u8; 3],
}

impl TextBuf {
    /// `pieces` are the operands before the hole, what joins a name on, and those after it.
    pub fn new(mnemonic: &str, operands: &str, pieces: Option<[&str; 3]>) -> TextBuf {
        let gap = if operands.is_empty() { "" } else { gap_after(mnemonic.len()) };
        let ([before, joint, after], own) =
            pieces.map_or(([operands, "", ""], ""), |it| (it, operands));
        let hole = mnemonic.len() + gap.len() + before.len() + joint.len();
        // capstone's buffers hold 32 and 160 bytes.
        let bounds = [mnemonic.len() as u8, hole as u8, (hole + after.len()) as u8];
        let mut text = SmallVec::from_elem(0, hole + after.len() + own.len());
        let mut rest = &mut text[..];
        for piece in
            [mnemonic, gap, before, joint, after, own].into_iter().filter(|it| !it.is_empty())
        {
            let place;
            (place, rest) = rest.split_at_mut(piece.len());
            place.copy_from_slice(piece.as_bytes());
        }
        TextBuf { text, bounds }
    }

    #[inline]
    fn all(&self) -> &str {
        // SAFETY: `new` alone writes the bytes, and only by joining whole strings.
        unsafe { str::from_utf8_unchecked(&self.text) }
    }

    #[inline]
    pub fn borrow(&self) -> Text<'_> {
        let [mnemonic, hole, end] = self.bounds;
        let (head, tail) = self.all()[..end.into()].split_at(hole.into());
        Text { head, tail, mnemonic: mnemonic.into() }
    }

    /// Reading these brings all of it into the processor's cache.
    #[inline]
    pub fn first_and_last(&self) -> (usize, u8) {
        (self.text.capacity(), self.bounds[2])
    }

    /// As the decoder wrote them.
    pub fn operands(&self) -> &str {
        match &self.all()[self.bounds[2].into()..] {
            "" => self.borrow().operands(),
            own => own,
        }
    }
}

/// The spaces that line up the operands after a mnemonic of this length.
pub(crate) fn gap_after(mnemonic: usize) -> &'static str {
    &"       "[mnemonic.min(6)..]
}

/// A decimal or hexadecimal number as capstone prints it, in two's complement.
pub(crate) fn parse_number(text: &str) -> Option<u64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if digits.len() < text.len() { magnitude.wrapping_neg() } else { magnitude })
}

/// Writes a number as capstone prints it.
pub(super) fn push_magnitude(out: &mut String, number: u64) {
    if number >= 10 {
        out.push_str("0x");
    }
    for place in (0..=(number | 1).ilog2() / 4).rev() {
        out.push(b"0123456789abcdef"[(number >> (4 * place) & 15) as usize].into());
    }
}

/// A register, apart from how it is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegisterName {
    /// `g` for general, `v` for vector and `k` for mask registers.
    pub bank: char,
    pub number: u8,
    /// In bytes.
    pub size: u8,
}
