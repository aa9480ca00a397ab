//! The field of an aarch64 instruction that holds a distance.

use crate::machine::cache::Cache;
use crate::machine::decoder::Encoding;

pub(super) fn encodings(code: &[u8], address: u64, found: &mut [Encoding], cache: &Cache) -> usize {
    Encoding::fill(found, (code, address), cache, encoding)
}

#[inline(always)]
pub(super) fn encoding(code: &[u8], address: u64) -> Option<Encoding> {
    let word = u32::from_le_bytes(*code.first_chunk()?);
    let signed = |low: u32, bits: u32| i64::from((word << (32 - low - bits)) as i32 >> (32 - bits));
    let in_words = |low: u32, bits: u32| {
        (((1u32 << bits) - 1) << low, Some(address.wrapping_add_signed(signed(low, bits) * 4)))
    };
    let (field, target) = match word >> 24 {
        top if top & 0x7c == 0x14 => in_words(0, 26),
        // Conditional branches, cbz and cbnz, and loads of literals.
        top if top == 0x54 || top & 0x7e == 0x34 || top & 0x3b == 0x18 => in_words(5, 19),
        top if top & 0x7e == 0x36 => in_words(5, 14),
        top if top & 0x1f == 0x10 => {
            let distance = signed(5, 19) << 2 | i64::from(word >> 29 & 3);
            let target = match top >> 7 {
                0 => address.wrapping_add_signed(distance),
                _ => (address & !0xfff).wrapping_add_signed(distance << 12),
            };
            (0x60ff_ffe0, Some(target))
        }
        _ => (0, None),
    };
    Some(Encoding::new((word & !field).into(), 4, target))
}

/// Pages, and the whole addresses that are soon made of them.
pub(super) fn each_named(code: &[u8], address: u64, offer: &mut dyn FnMut(u64, u64)) {
    let mut pages = [None; 32];
    for (bytes, place) in code.as_chunks::<4>().0.iter().zip((address..).step_by(4)) {
        let word = u32::from_le_bytes(*bytes);
        if word >> 24 & 0x1f == 0x10 || word >> 24 & 0x3b == 0x18 {
            let target = encoding(bytes, place).and_then(|it| it.target);
            pages[word as usize & 31] = target.filter(|_| word >> 24 & 0x9f == 0x90);
            target.into_iter().for_each(|target| offer(target, place));
        } else if word >> 22 == 0x244
            && let Some(page) = pages[word as usize >> 5 & 31].take()
        {
            offer(page + u64::from(word >> 10 & 0xfff), place);
        }
    }
}

/// The target is always the last operand.
pub(super) fn around_target(operands: &str) -> [&str; 3] {
    [&operands[..operands.rfind(' ').map_or(0, |at| at + 1)], "", ""]
}

pub(super) fn straight_run(code: &[u8]) -> usize {
    // The class of branches, exceptions and system instructions; and `udf`.
    let may_turn = |word: u32| word >> 26 & 0b111 == 0b101 || word >> 16 == 0;
    let words = code.as_chunks().0;
    4 * words.iter().position(|&word| may_turn(u32::from_le_bytes(word))).unwrap_or(words.len())
}
