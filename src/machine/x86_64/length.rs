//! How long an x86_64 instruction is, from the format of its opcode alone.
//!
//! The answer picks the bytes to look up in the cache, and capstone has the last word on anything
//! it knows. For an instruction that capstone does not know, it keeps the listing in step.

use std::ops::Range;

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

/// What follows an opcode.
#[derive(Clone, Copy)]
enum Tail {
    Immediate(u8),
    /// A ModRM operand, then an immediate of this size.
    Operand(u8),
    Distance(u8),
}

#[derive(Clone, Copy)]
struct Prefixes {
    short_operand: bool,
    short_address: bool,
    wide: bool,
}

/// What follows each one-byte opcode that has no prefix but REX, without and with its wide bit.
/// `None` where more must be looked at.
static USUAL: [[Option<Tail>; 256]; 2] = {
    let mut tails = [[None; 256]; 2];
    let mut at = 0;
    while at < 512 {
        let (wide, opcode) = (at >= 256, at as u8);
        let is_special = is_prefix(opcode)
            || matches!(opcode, 0x0f | 0x62 | 0x8f | 0xc4 | 0xc5 | 0xc7 | 0xf6 | 0xf7);
        if !is_special {
            tails[at / 256][at % 256] =
                one_byte(opcode, 0, Prefixes { short_operand: false, short_address: false, wide });
        }
        at += 1;
    }
    tails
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

pub(super) fn encoding(code: &[u8], address: u64) -> Option<Encoding> {
    let mut spare = None;
    let window = window(code, &mut spare);
    let Layout { size, field_start: start, field_size, field, .. } = measure(window, code.len())?;
    let mut key = u128::from_le_bytes(*window.first_chunk()?) & ONES[size] | (size as u128) << 120;
    let mut target = None;
    if field == Field::Distance {
        key &= !(ONES[start + field_size] ^ ONES[start]);
        let raw = i32::from_le_bytes(*window[start..].first_chunk()?);
        let distance = if field_size == 1 { i64::from(raw as i8) } else { i64::from(raw) };
        target = Some(address.wrapping_add(size as u64).wrapping_add_signed(distance));
    }
    Some(Encoding { key, target })
}

/// The bytes of an instruction that hold a plain displacement from a base register.
pub(super) fn displacement(code: &[u8]) -> Option<Range<usize>> {
    let layout = measure(window(code, &mut None), code.len())?;
    // EVEX scales its displacements.
    (layout.field == Field::Displacement && code[layout.opcode] != 0x62)
        .then_some(layout.field_start..layout.field_start + layout.field_size)
}

/// The bytes that hold the constant of a plain move, comparison or sum that names no address.
pub(super) fn constant(code: &[u8]) -> Option<Range<usize>> {
    let layout = measure(window(code, &mut None), code.len())?;
    let field = layout.field_start + layout.field_size..layout.size;
    let is_plain =
        matches!(code[layout.opcode], 0x3d | 0x80 | 0x81 | 0x83 | 0xb8..=0xbf | 0xc6 | 0xc7);
    (is_plain && layout.field != Field::Distance && matches!(field.len(), 1 | 4)).then_some(field)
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
    let (opcode, at, tail, short_address) =
        match USUAL[usize::from(code[0] & 0xf8 == 0x48)][usize::from(code[rex])] {
            Some(tail) => (rex, rex + 1, tail, false),
            None => {
                let (prefixes, start) = prefixes(code)?;
                let (size, tail) = opcode(code[start..].first_chunk()?, prefixes)?;
                (start, start + size, tail, prefixes.short_address)
            }
        };
    let (field, field_start, field_size, immediate) = match tail {
        Tail::Immediate(size) => (Field::None, at, 0, size),
        Tail::Distance(size) => (Field::Distance, at, size, 0),
        Tail::Operand(immediate) => {
            let (mode, base) = (code[at] >> 6, code[at] & 7);
            let has_sib = mode != 3 && base == 4;
            let (field, size) = match (mode, if has_sib { code[at + 1] & 7 } else { base }) {
                (1, _) => (Field::Displacement, 1),
                (2, _) => (Field::Displacement, 4),
                (0, 5) => (if has_sib { Field::None } else { Field::Distance }, 4),
                _ => (Field::None, 0),
            };
            (
                if short_address { Field::None } else { field },
                at + 1 + usize::from(has_sib),
                size,
                immediate,
            )
        }
    };
    let (size, field_size) = (field_start + usize::from(field_size + immediate), field_size.into());
    (size <= available.min(LONGEST)).then_some(Layout {
        size,
        opcode,
        field_start,
        field_size,
        field,
    })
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
            0x38 => (3, Tail::Operand(0)),
            0x3a => (3, Tail::Operand(1)),
            0x80..=0x8f if prefixes.short_operand => return None,
            opcode => (2, two_byte(opcode)),
        },
        0xc5 => (3, vector(1, code[2])?),
        0xc4 => (4, vector(code[1] & 0x1f, code[3])?),
        0x62 => (5, vector(code[1] & 0x07, code[4])?),
        0x8f if code[1] & 0x1f >= 8 => (4, vector(code[1] & 0x1f, code[3])?),
        0xc7 if code[1] == 0xf8 && prefixes.short_operand => return None,
        0xc7 if code[1] == 0xf8 => (2, Tail::Distance(4)),
        opcode => (1, one_byte(opcode, code[1], prefixes)?),
    })
}

const fn one_byte(opcode: u8, next: u8, prefixes: Prefixes) -> Option<Tail> {
    let full = if prefixes.short_operand && !prefixes.wide { 2 } else { 4 };
    let is_test = next & 0x30 == 0;
    Some(match opcode {
        0x00..=0x3f => match opcode & 7 {
            0..=3 => Tail::Operand(0),
            4 => Tail::Immediate(1),
            5 => Tail::Immediate(full),
            _ => return None,
        },
        0x60 | 0x61 | 0x82 | 0x9a | 0xce | 0xd4..=0xd6 | 0xea => return None,
        0x70..=0x7f | 0xe0..=0xe3 | 0xeb => Tail::Distance(1),
        // Intel and AMD disagree on what a size prefix does to a branch.
        0xe8 | 0xe9 if full == 2 => return None,
        0xe8 | 0xe9 => Tail::Distance(4),
        0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6 => Tail::Operand(1),
        0x69 | 0x81 | 0xc7 => Tail::Operand(full),
        0xf6 if is_test => Tail::Operand(1),
        0xf7 if is_test => Tail::Operand(full),
        0x63 | 0x84..=0x8f | 0xd0..=0xd3 | 0xd8..=0xdf | 0xf6 | 0xf7 | 0xfe | 0xff => {
            Tail::Operand(0)
        }
        0x6a | 0xa8 | 0xb0..=0xb7 | 0xcd | 0xe4..=0xe7 => Tail::Immediate(1),
        0xc2 | 0xca => Tail::Immediate(2),
        0xc8 => Tail::Immediate(3),
        0xb8..=0xbf if prefixes.wide => Tail::Immediate(8),
        0x68 | 0xa9 | 0xb8..=0xbf => Tail::Immediate(full),
        0xa0..=0xa3 => Tail::Immediate(if prefixes.short_address { 4 } else { 8 }),
        _ => Tail::Immediate(0),
    })
}

fn two_byte(opcode: u8) -> Tail {
    match opcode {
        0x04..=0x0c | 0x0e | 0x30..=0x37 | 0x77 | 0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf => {
            Tail::Immediate(0)
        }
        // Moves to and from control registers never have a memory operand.
        0x20..=0x23 => Tail::Immediate(1),
        0x80..=0x8f => Tail::Distance(4),
        0x0f | 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6 => Tail::Operand(1),
        _ => Tail::Operand(0),
    }
}

/// An opcode behind a VEX, EVEX or XOP prefix.
fn vector(map: u8, opcode: u8) -> Option<Tail> {
    Some(match (map, opcode) {
        (1, 0x77) => Tail::Immediate(0),
        (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6) | (3 | 8, _) => Tail::Operand(1),
        (1 | 2 | 5 | 6 | 9, _) => Tail::Operand(0),
        (10, _) => Tail::Operand(4),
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
