//! What x86_64 code may refer to, from its bytes alone.

use super::length::encoding;

const CALL: u8 = 1;
const OPERAND: u8 = 2;
const BRANCH: u8 = 4;
const TIMER: u8 = 8;

/// For the first and the second of two bytes, what they may be the start of.
static PAIRS: [[u8; 256]; 2] = {
    let (mut pairs, mut at) = ([[0; 256]; 2], 0);
    while at < 256 {
        pairs[0][at] = match at {
            0xe8 | 0xe9 => CALL,
            // `lea`, an indirect call or jump, and the moves that can load a pointer.
            0x8d | 0xff | 0x8b | 0x10 | 0x28 | 0x6f | 0x7e => OPERAND,
            0x0f => BRANCH | TIMER,
            _ => 0,
        };
        pairs[1][at] = CALL
            | if at & 0xc7 == 0x05 { OPERAND } else { 0 }
            | if at & 0xf0 == 0x80 { BRANCH } else { 0 }
            | if at == 0x31 || at == 0x01 { TIMER } else { 0 };
        at += 1;
    }
    pairs
};

pub(super) fn skim(code: &[u8], address: u64, targets: &mut Vec<u64>) -> bool {
    let (mut reads_timer, mut at, mut boundary) = (false, 1, Some(0));
    while at < code.len() {
        let kind = PAIRS[0][code[at - 1] as usize] & PAIRS[1][code[at] as usize];
        if kind == TIMER {
            // A branch over 15 bytes and then `xor` has the bytes of `rdtsc` too.
            if matches!(code[at..], [0x31, ..] | [0x01, 0xf9, ..]) {
                while let Some(start) = boundary.filter(|&start| start < at - 1) {
                    boundary = encoding(&code[start..], 0).map(|it| start + usize::from(it.size()));
                }
                reads_timer |= boundary.is_none_or(|start| start == at - 1);
            }
        } else if kind != 0 {
            let field = at + usize::from(kind != CALL);
            if let Some(&distance) = code[field..].first_chunk() {
                let end = address.wrapping_add(field as u64 + 4);
                targets.push(end.wrapping_add_signed(i32::from_le_bytes(distance).into()));
            }
        }
        at += 1;
    }
    reads_timer
}

pub(super) fn short_branches(code: &[u8], to: usize) -> Vec<usize> {
    let mut near =
        Vec::from_iter(to.saturating_sub(129)..code.len().saturating_sub(1).min(to + 127));
    near.retain(|&at| {
        matches!(code[at], 0x70..=0x7f | 0xeb)
            && (at + 2).wrapping_add_signed((code[at + 1] as i8).into()) == to
    });
    near
}
