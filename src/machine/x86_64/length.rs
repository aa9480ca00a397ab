//! How long an x86_64 instruction is, from the format of its opcode alone.
//!
//! The answer picks the bytes to look up in the cache, and capstone has the last word on anything
//! it knows. For an instruction that capstone does not know, it keeps the listing in step.

use std::ops::Range;

use crate::machine::decoder::Encoding;

const LONGEST: usize = 15;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Layout {
    size: usize,
    /// The bytes that hold a distance from the instruction's end.
    relative: Option<Range<usize>>,
}

/// What follows an opcode.
enum Tail {
    Immediate(usize),
    /// A ModRM operand, then an immediate of this size.
    Operand(usize),
    Distance(usize),
}

#[derive(Default)]
struct Prefixes {
    short_operand: bool,
    short_address: bool,
    wide: bool,
}

pub(super) fn encoding(code: &[u8], address: u64) -> Option<Encoding> {
    let layout = measure(code)?;
    let bytes = match code.first_chunk() {
        Some(&bytes) => u128::from_le_bytes(bytes),
        None => code.iter().rev().fold(0, |bytes, &byte| bytes << 8 | u128::from(byte)),
    };
    let ones = |count: usize| (1u128 << (8 * count)) - 1;
    let mut key = bytes & ones(layout.size) | (layout.size as u128) << 120;
    let target = layout.relative.map(|field| {
        key &= !(ones(field.len()) << (8 * field.start));
        let raw = bytes >> (8 * field.start);
        let distance = if field.len() == 1 { i64::from(raw as i8) } else { i64::from(raw as i32) };
        address.wrapping_add(layout.size as u64).wrapping_add_signed(distance)
    });
    Some(Encoding { key, target })
}

/// `None` if `code` is cut short or has no opcode that 64-bit mode allows.
#[inline]
fn measure(code: &[u8]) -> Option<Layout> {
    let code = &code[..code.len().min(LONGEST)];
    let (prefixes, start) = prefixes(code)?;
    let (opcode_size, tail) = opcode(&code[start..], &prefixes)?;
    let at = start + opcode_size;
    let (size, relative) = match tail {
        Tail::Immediate(size) => (at + size, None),
        Tail::Distance(size) => (at + size, Some(at..at + size)),
        Tail::Operand(immediate) => {
            let is_relative = code.get(at)? & 0xc7 == 0x05 && !prefixes.short_address;
            (at + operand_size(&code[at..])? + immediate, is_relative.then_some(at + 1..at + 5))
        }
    };
    (size <= code.len()).then_some(Layout { size, relative })
}

fn prefixes(code: &[u8]) -> Option<(Prefixes, usize)> {
    let mut found = Prefixes::default();
    for (at, &byte) in code.iter().enumerate() {
        match byte {
            0x66 => found.short_operand = true,
            0x67 => found.short_address = true,
            0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64 | 0x65 | 0xf0 | 0xf2 | 0xf3 => {}
            _ => return Some((found, at)),
        }
        // A REX prefix counts only when it is the last.
        found.wide = byte & 0xf8 == 0x48;
    }
    None
}

/// The opcode's size, escapes included, and what follows it.
fn opcode(code: &[u8], prefixes: &Prefixes) -> Option<(usize, Tail)> {
    let byte = |at: usize| code.get(at).copied();
    Some(match code[0] {
        0x0f => match byte(1)? {
            0x38 => (3, Tail::Operand(0)),
            0x3a => (3, Tail::Operand(1)),
            0x80..=0x8f if prefixes.short_operand => return None,
            opcode => (2, two_byte(opcode)),
        },
        0xc5 => (3, vector(1, byte(2)?)?),
        0xc4 => (4, vector(byte(1)? & 0x1f, byte(3)?)?),
        0x62 => (5, vector(byte(1)? & 0x07, byte(4)?)?),
        0x8f if byte(1)? & 0x1f >= 8 => (4, vector(byte(1)? & 0x1f, byte(3)?)?),
        0xc7 if byte(1)? == 0xf8 && !prefixes.short_operand => (2, Tail::Distance(4)),
        opcode => (1, one_byte(opcode, byte(1).unwrap_or(0), prefixes)?),
    })
}

fn one_byte(opcode: u8, next: u8, prefixes: &Prefixes) -> Option<Tail> {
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

/// The size of a ModRM byte with its SIB byte and displacement.
fn operand_size(code: &[u8]) -> Option<usize> {
    let (mode, base) = (code[0] >> 6, code[0] & 7);
    let has_sib = mode != 3 && base == 4;
    let base = if has_sib { code.get(1)? & 7 } else { base };
    let displacement = match (mode, base) {
        (1, _) => 1,
        (2, _) | (0, 5) => 4,
        _ => 0,
    };
    Some(1 + usize::from(has_sib) + displacement)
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
            if let Some(layout) = measure(&code).filter(|_| !expected.is_invalid() && !is_odd) {
                assert_eq!(layout.size, expected.len(), "{code:02x?}");
                compared += 1;
            }
        }
        assert!(compared > 80_000, "{compared}");
    }
}
