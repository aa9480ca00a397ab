//! An instruction as it is printed.

use crate::base::snippet::{Snippet, push_start};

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

/// An instruction's text as it is put together. capstone's mnemonic and operands take at most 32
/// and 160 bytes, and the operands may be there twice.
pub(super) type Draft = Snippet<384>;

/// Most texts fit in so many bytes.
const IN_PLACE: usize = 48;

/// Owns a [`Text`] and, where that has a hole, the decoder's own operands after it.
#[derive(Clone, Debug)]
pub(super) struct TextBuf {
    bytes: Bytes,
    /// The end of the mnemonic, the hole, the end of the tail, and the end of all.
    bounds: [u16; 4],
}

/// UTF-8.
#[derive(Clone, Debug)]
enum Bytes {
    /// Padded. Being in place saves the decoder a miss in the processor's cache.
    Short([u8; IN_PLACE]),
    Long(Box<[u8]>),
}

impl TextBuf {
    /// `pieces` are the operands before the hole, what joins a name on, and those after it.
    pub fn new(mnemonic: &str, operands: &str, pieces: Option<[&str; 3]>) -> TextBuf {
        let mut draft = Draft::EMPTY;
        draft.push_str(mnemonic);
        draft.push_str(if operands.is_empty() { "" } else { gap_after(mnemonic.len()) });
        let Some([before, joint, after]) = pieces else {
            draft.push_str(operands);
            return TextBuf::whole(&draft, mnemonic.len());
        };
        let hole = draft.len() + before.len() + joint.len();
        [before, joint, after, operands].into_iter().for_each(|piece| draft.push_str(piece));
        TextBuf::cut(&draft, [mnemonic.len(), hole, hole + after.len(), draft.len()])
    }

    /// A text with no hole, which starts with a mnemonic of this length.
    pub fn whole(draft: &Draft, mnemonic: usize) -> TextBuf {
        TextBuf::cut(draft, [mnemonic, draft.len(), draft.len(), draft.len()])
    }

    #[inline]
    fn cut(draft: &Draft, [mnemonic, hole, tail, end]: [usize; 4]) -> TextBuf {
        let bytes = match draft.padded().as_bytes().first_chunk() {
            Some(&padded) if draft.len() <= IN_PLACE => Bytes::Short(padded),
            _ => Bytes::Long(draft.as_str().as_bytes().into()),
        };
        TextBuf { bytes, bounds: [mnemonic as u16, hole as u16, tail as u16, end as u16] }
    }

    #[inline(always)]
    fn all(&self) -> &str {
        let bytes = match &self.bytes {
            Bytes::Short(bytes) => &bytes[..],
            Bytes::Long(bytes) => bytes,
        };
        // SAFETY: the bytes are all of a draft, and any of its padding.
        unsafe { str::from_utf8_unchecked(bytes) }
    }

    #[inline]
    pub fn borrow(&self) -> Text<'_> {
        let [mnemonic, hole, end, _] = self.bounds;
        let (head, tail) = self.all()[..end.into()].split_at(hole.into());
        Text { head, tail, mnemonic: mnemonic.into() }
    }

    /// Adds what is before the hole, and returns the length of the mnemonic.
    #[inline(always)]
    pub fn push_head(&self, out: &mut String) -> usize {
        push_start::<IN_PLACE>(out, self.all(), self.bounds[1].into());
        self.bounds[0].into()
    }

    /// As the decoder wrote them.
    pub fn operands(&self) -> &str {
        match &self.all()[self.bounds[2].into()..self.bounds[3].into()] {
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
pub(super) fn push_magnitude(out: &mut Draft, number: u64) {
    if number >= 10 {
        out.push_str("0x");
    }
    for place in (0..(number | 1).ilog2() / 4 + 1).rev() {
        out.push_ascii(b"0123456789abcdef"[(number >> (4 * place) & 15) as usize]);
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
