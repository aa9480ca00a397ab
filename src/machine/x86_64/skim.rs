//! What x86_64 code may refer to, from its bytes alone.

use super::length::{encoding, window};

/// How many places are looked at together.
const BLOCK: usize = 16;

fn is_call(first: u8) -> bool {
    first & 0xfe == 0xe8
}

fn is_branch(first: u8, second: u8) -> bool {
    (first == 0x0f) & (second & 0xf0 == 0x80)
}

/// `lea`, an indirect call or jump, or a move that can load a pointer, with an operand by `rip`.
fn is_relative_operand(first: u8, second: u8) -> bool {
    let opcodes = [0x8d, 0xff, 0x8b, 0x10, 0x28, 0x6f, 0x7e];
    opcodes.iter().fold(false, |any, &it| any | (first == it)) & (second & 0xc7 == 0x05)
}

fn may_read_timer(first: u8, second: u8) -> bool {
    (first == 0x0f) & ((second == 0x31) | (second == 0x01))
}

/// The low bit of a byte for each place that is worth a closer look. It has no branch, so that it is
/// vectorised.
fn marks(window: &[u8; BLOCK + 1]) -> u128 {
    let mut marks = [0; BLOCK];
    for (at, mark) in marks.iter_mut().enumerate() {
        let (first, second) = (window[at], window[at + 1]);
        let is_transfer = is_call(first) | is_branch(first, second);
        *mark = u8::from(
            is_transfer | is_relative_operand(first, second) | may_read_timer(first, second),
        );
    }
    u128::from_le_bytes(marks)
}

pub(super) fn skim(code: &[u8], address: u64, targets: &mut Vec<u64>) -> bool {
    let (mut reads_timer, mut boundary) = (false, Some(0));
    for block in (0..code.len()).step_by(BLOCK) {
        let mut spare = None;
        let mut marks = marks(window(&code[block..], &mut spare));
        while marks != 0 {
            let at = block + marks.trailing_zeros() as usize / 8;
            marks &= marks - 1;
            let field = match code[at..] {
                [first, ..] if is_call(first) => at + 1,
                [first, second, ..] if is_branch(first, second) => at + 2,
                [first, second, ..] if is_relative_operand(first, second) => at + 2,
                [0x0f, 0x31, ..] | [0x0f, 0x01, 0xf9, ..] => {
                    // A branch over 15 bytes and then `xor` has the bytes of `rdtsc` too.
                    while let Some(start) = boundary.filter(|&start| start < at) {
                        let size = encoding(&code[start..], 0).map(|it| usize::from(it.size));
                        boundary = size.map(|size| start + size);
                    }
                    reads_timer |= boundary.is_none_or(|start| start == at);
                    continue;
                }
                _ => continue,
            };
            if let Some(&distance) = code.get(field..).and_then(<[u8]>::first_chunk) {
                let end = address.wrapping_add(field as u64 + 4);
                targets.push(end.wrapping_add_signed(i32::from_le_bytes(distance).into()));
            }
        }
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
