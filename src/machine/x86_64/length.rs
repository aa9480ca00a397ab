//! How long an x86_64 instruction is, from the format of its opcode alone.
//!
//! The answer picks the bytes to look up in the cache, and capstone has the last word on anything
//! it knows. For an instruction that capstone does not know, it keeps the listing in step.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::machine::cache::Cache;
use crate::machine::decoder::Encoding;

const LONGEST: usize = 15;
/// Enough bytes that no prefixes can lead past them.
const WINDOW: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Layout {
    size: usize,
    /// Where the opcode starts.
    opcode: usize,
    /// The bytes that hold a distance or a displacement, and which.
    field_start: usize,
    field_size: usize,
    field: Field,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    None,
    /// From the instruction's end.
    Distance,
    /// From a base register.
    Displacement,
}

/// What follows an opcode: a lead, and then an immediate of so many bytes.
#[derive(Clone, Copy)]
struct Tail(Lead, u8);

#[derive(Clone, Copy)]
enum Lead {
    None,
    /// A ModRM operand.
    Operand,
    ShortDistance,
    LongDistance,
}

/// How many bytes of a lead come before its field, the field's size, and what that holds.
#[derive(Clone, Copy)]
#[repr(align(4))]
struct Shape(u8, u8, Field);

#[derive(Clone, Copy)]
struct Prefixes {
    short_operand: bool,
    short_address: bool,
    wide: bool,
}

/// What follows each opcode that has no prefix but REX: those of one byte, without and with its
/// wide bit, and then those after `0f`. `None` where more must be looked at.
static USUAL: [[Option<Tail>; 256]; 3] = {
    let mut tails = [[None; 256]; 3];
    let mut at = 0;
    while at < 256 {
        let opcode = at as u8;
        let plain = Prefixes { short_operand: false, short_address: false, wide: false };
        if !(is_prefix(opcode) || matches!(opcode, 0x62 | 0x8f | 0xc4 | 0xc5 | 0xc7 | 0xf6 | 0xf7))
        {
            tails[0][at] = one_byte(opcode, 0, plain);
            tails[1][at] = one_byte(opcode, 0, Prefixes { wide: true, ..plain });
        }
        if !matches!(opcode, 0x38 | 0x3a) {
            tails[2][at] = Some(two_byte(opcode));
        }
        at += 1;
    }
    tails
};

/// By lead and by its first byte. To branch on either would often be mispredicted.
static SHAPES: [[Shape; 256]; 4] = {
    let mut shapes = [[Shape(0, 0, Field::None); 256]; 4];
    shapes[Lead::ShortDistance as usize] = [Shape(0, 1, Field::Distance); 256];
    shapes[Lead::LongDistance as usize] = [Shape(0, 4, Field::Distance); 256];
    let mut operand = 0;
    while operand < 256 {
        let (mode, base) = (operand >> 6, operand & 7);
        let bytes = if mode != 3 && base == 4 { 2 } else { 1 };
        shapes[Lead::Operand as usize][operand] = match (mode, base) {
            (1, _) => Shape(bytes, 1, Field::Displacement),
            (2, _) => Shape(bytes, 4, Field::Displacement),
            (0, 5) => Shape(bytes, 4, Field::Distance),
            _ => Shape(bytes, 0, Field::None),
        };
        operand += 1;
    }
    shapes
};

/// All ones in so many low bytes.
static ONES: [u128; 16] = {
    let mut ones = [0; 16];
    let mut count = 1;
    while count < 16 {
        ones[count] = ones[count - 1] << 8 | 0xff;
        count += 1;
    }
    ones
};

pub(super) fn encodings(code: &[u8], address: u64, found: &mut [Encoding], cache: &Cache) -> usize {
    Encoding::fill(found, (code, address), cache, encoding)
}

#[inline(always)]
pub(super) fn encoding(code: &[u8], address: u64) -> Option<Encoding> {
    let mut spare = None;
    let window = window(code, &mut spare);
    let Layout { size, field_start: start, field_size, field, .. } = measure(window, code.len())?;
    let is_relative = field == Field::Distance;
    let blanked = ONES[start + field_size * usize::from(is_relative)] ^ ONES[start];
    let key = u128::from_le_bytes(*window.first_chunk()?) & (ONES[size] ^ blanked);
    let raw = i32::from_le_bytes(*window[start..].first_chunk()?);
    let distance = select_unpredictable(field_size == 1, i64::from(raw as i8), i64::from(raw));
    let target = address.wrapping_add(size as u64).wrapping_add_signed(distance);
    Some(Encoding::new(key, size as u8, is_relative.then_some(target)))
}

/// Which bytes of an instruction hold numbers that change nothing else about it.
pub(super) struct Numbers {
    /// From a base register.
    pub displacement: Option<Range<usize>>,
    /// That of a plain move, comparison or sum that names no address.
    pub constant: Option<Range<usize>>,
}

impl Numbers {
    pub fn of(key: u128) -> Option<Numbers> {
        let mut code = [0; WINDOW];
        code[..16].copy_from_slice(&key.to_le_bytes());
        let Layout { size, opcode, field_start, field_size, field } = measure(&code, LONGEST)?;
        let (opcode, field_end) = (code[opcode], field_start + field_size);
        // EVEX scales its displacements.
        let is_displaced = field == Field::Displacement && opcode != 0x62;
        let has_constant = matches!(opcode, 0x3d | 0x80 | 0x81 | 0x83 | 0xb8..=0xbf | 0xc6 | 0xc7)
            && field != Field::Distance
            && matches!(size - field_end, 1 | 4);
        Some(Numbers {
            displacement: is_displaced.then_some(field_start..field_end),
            constant: has_constant.then_some(field_end..size),
        })
    }
}

pub(super) fn straight_run(code: &[u8]) -> usize {
    let (mut length, mut spare) = (0, None);
    loop {
        let window = window(&code[length..], &mut spare);
        let Some(layout) = measure(window, code.len() - length) else { return length };
        match window[layout.opcode..] {
            [0x70..=0x7f | 0xc2 | 0xc3 | 0xca..=0xcf | 0xe0..=0xe3 | 0xe8..=0xeb | 0xf4, ..]
            | [0x0f, 0x05 | 0x07 | 0x0b | 0x80..=0x8f | 0xb9 | 0xff, ..]
            | [0xc7, 0xf8, ..] => return length,
            [0xff, operand, ..] if matches!(operand >> 3 & 7, 2..=5) => return length,
            _ => length += layout.size,
        }
    }
}

/// An immediate after the distance is not allowed for. Addresses are not taken with one.
pub(super) fn each_named(mut code: &[u8], address: u64, offer: &mut dyn FnMut(u64, u64)) {
    let end = address + code.len() as u64;
    while let [operand, rest @ ..] = code {
        if *operand & 0xc7 == 0x05
            && let [a, b, c, d, after @ ..] = rest
        {
            let next = end - after.len() as u64;
            offer(next.wrapping_add_signed(i32::from_le_bytes([*a, *b, *c, *d]).into()), next - 4);
        }
        code = rest;
    }
}

/// The first bytes of `code`, with zeros after its end, so that nothing need check for that.
#[inline(always)]
pub(super) fn window<'w, const N: usize>(
    code: &'w [u8],
    spare: &'w mut Option<[u8; N]>,
) -> &'w [u8; N] {
    code.first_chunk().unwrap_or_else(|| {
        let spare = spare.insert([0; N]);
        spare[..code.len()].copy_from_slice(code);
        spare
    })
}

/// `None` if it is longer than what is `available`, or has no opcode that 64-bit mode allows.
#[inline(always)]
fn measure(code: &[u8; WINDOW], available: usize) -> Option<Layout> {
    let rex = usize::from(code[0] & 0xf0 == 0x40);
    let is_escaped = code[rex] == 0x0f;
    let (row, last) = (usize::from(code[0] & 0xf8 == 0x48), rex + usize::from(is_escaped));
    let (opcode, at, Tail(lead, immediate), short_address) =
        match USUAL[select_unpredictable(is_escaped, 2, row)][usize::from(code[last])] {
            Some(tail) => (rex, last + 1, tail, false),
            None => unusual_start(code)?,
        };
    let Shape(before, field_size, field) = SHAPES[lead as usize][usize::from(code[at])];
    // A SIB byte with no base has a plain number in its place.
    let is_baseless = (before == 2) & (field_size == 0) & (code[at + 1] & 7 == 5);
    let field_size = usize::from(if is_baseless { 4 } else { field_size });
    let (field_start, field) =
        (at + usize::from(before), if short_address { Field::None } else { field });
    let size = field_start + field_size + usize::from(immediate);
    (size <= available.min(LONGEST)).then_some(Layout {
        size,
        opcode,
        field_start,
        field_size,
        field,
    })
}

/// Where the opcode starts and ends, what follows it, and whether that has a 32-bit address.
#[inline(never)]
fn unusual_start(code: &[u8; WINDOW]) -> Option<(usize, usize, Tail, bool)> {
    let (prefixes, start) = prefixes(code)?;
    let (size, tail) = opcode(code[start..].first_chunk()?, prefixes)?;
    Some((start, start + size, tail, prefixes.short_address && matches!(tail.0, Lead::Operand)))
}

pub(super) const fn is_prefix(byte: u8) -> bool {
    matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3)
}

fn prefixes(code: &[u8; WINDOW]) -> Option<(Prefixes, usize)> {
    let mut found = Prefixes { short_operand: false, short_address: false, wide: false };
    for (at, &byte) in code[..LONGEST].iter().enumerate() {
        if !is_prefix(byte) {
            return Some((found, at));
        }
        found.short_operand |= byte == 0x66;
        found.short_address |= byte == 0x67;
        // A REX prefix counts only when it is the last.
        found.wide = byte & 0xf8 == 0x48;
    }
    None
}

/// The opcode's size, escapes included, and what follows it.
fn opcode(code: &[u8; 5], prefixes: Prefixes) -> Option<(usize, Tail)> {
    Some(match code[0] {
        0x0f => match code[1] {
            0x38 => (3, Tail(Lead::Operand, 0)),
            0x3a => (3, Tail(Lead::Operand, 1)),
            0x80..=0x8f if prefixes.short_operand => return None,
            opcode => (2, two_byte(opcode)),
        },
        0xc5 => (3, vector(1, code[2])?),
        0xc4 => (4, vector(code[1] & 0x1f, code[3])?),
        0x62 => (5, vector(code[1] & 0x07, code[4])?),
        0x8f if code[1] & 0x1f >= 8 => (4, vector(code[1] & 0x1f, code[3])?),
        0xc7 if code[1] == 0xf8 && prefixes.short_operand => return None,
        0xc7 if code[1] == 0xf8 => (2, Tail(Lead::LongDistance, 0)),
        opcode => (1, one_byte(opcode, code[1], prefixes)?),
    })
}

const fn one_byte(opcode: u8, next: u8, prefixes: Prefixes) -> Option<Tail> {
    let full = if prefixes.short_operand && !prefixes.wide { 2 } else { 4 };
    let is_test = next & 0x30 == 0;
    Some(match opcode {
        0x00..=0x3f => match opcode & 7 {
            0..=3 => Tail(Lead::Operand, 0),
            4 => Tail(Lead::None, 1),
            5 => Tail(Lead::None, full),
            _ => return None,
        },
        0x60 | 0x61 | 0x82 | 0x9a | 0xce | 0xd4..=0xd6 | 0xea => return None,
        0x70..=0x7f | 0xe0..=0xe3 | 0xeb => Tail(Lead::ShortDistance, 0),
        // Intel and AMD disagree on what a size prefix does to a branch.
        0xe8 | 0xe9 if full == 2 => return None,
        0xe8 | 0xe9 => Tail(Lead::LongDistance, 0),
        0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6 => Tail(Lead::Operand, 1),
        0x69 | 0x81 | 0xc7 => Tail(Lead::Operand, full),
        0xf6 if is_test => Tail(Lead::Operand, 1),
        0xf7 if is_test => Tail(Lead::Operand, full),
        0x63 | 0x84..=0x8f | 0xd0..=0xd3 | 0xd8..=0xdf | 0xf6 | 0xf7 | 0xfe | 0xff => {
            Tail(Lead::Operand, 0)
        }
        0x6a | 0xa8 | 0xb0..=0xb7 | 0xcd | 0xe4..=0xe7 => Tail(Lead::None, 1),
        0xc2 | 0xca => Tail(Lead::None, 2),
        0xc8 => Tail(Lead::None, 3),
        0xb8..=0xbf if prefixes.wide => Tail(Lead::None, 8),
        0x68 | 0xa9 | 0xb8..=0xbf => Tail(Lead::None, full),
        0xa0..=0xa3 => Tail(Lead::None, if prefixes.short_address { 4 } else { 8 }),
        _ => Tail(Lead::None, 0),
    })
}

const fn two_byte(opcode: u8) -> Tail {
    match opcode {
        0x04..=0x0c | 0x0e | 0x30..=0x37 | 0x77 | 0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf => {
            Tail(Lead::None, 0)
        }
        // Moves to and from control registers never have a memory operand.
        0x20..=0x23 => Tail(Lead::None, 1),
        0x80..=0x8f => Tail(Lead::LongDistance, 0),
        0x0f | 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6 => Tail(Lead::Operand, 1),
        _ => Tail(Lead::Operand, 0),
    }
}

/// An opcode behind a VEX, EVEX or XOP prefix.
fn vector(map: u8, opcode: u8) -> Option<Tail> {
    Some(match (map, opcode) {
        (1, 0x77) => Tail(Lead::None, 0),
        (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6) | (3 | 8, _) => Tail(Lead::Operand, 1),
        (1 | 2 | 5 | 6 | 9, _) => Tail(Lead::Operand, 0),
        (10, _) => Tail(Lead::Operand, 4),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions, Mnemonic};

    use super::*;

    #[test]
    fn lengths_agree_with_an_independent_decoder() {
        let mut random = fastrand::Rng::with_seed(2);
        let starts: [&[u8]; 8] =
            [b"", b"\x0f", b"\x66", b"\x48", b"\x66\x0f\x3a", b"\xc4", b"\xc5", b"\x62"];
        let mut compared = 0;
        for start in starts.iter().cycle().take(200_000) {
            let code = [start, &random.u128(..).to_le_bytes()[..]].concat();
            let expected = Decoder::new(64, &code, DecoderOptions::NONE).decode();
            // These two AMD instructions alone take two immediates.
            let is_odd = matches!(expected.mnemonic(), Mnemonic::Extrq | Mnemonic::Insertq);
            if let Some(layout) = measure(window(&code, &mut None), code.len())
                .filter(|_| !expected.is_invalid() && !is_odd)
            {
                assert_eq!(layout.size, expected.len(), "{code:02x?}");
                compared += 1;
            }
        }
        assert!(compared > 80_000, "{compared}");
    }
}
