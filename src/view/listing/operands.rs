//! Finds the number among an instruction's operands that a name should replace.

use std::ops::Range;

use crate::machine::parse_number;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Hole {
    pub range: Range<usize>,
    /// What goes before the name.
    pub prefix: &'static str,
}

/// The offset or immediate of an aarch64 instruction. An offset of zero is not written out.
pub(super) fn low_bits(text: &str) -> Hole {
    let (start, end) = match text.rfind('[').zip(text.rfind(']')) {
        Some((open, close)) => (text[open..close].find(',').map_or(close, |at| open + at), close),
        None => match text.find(", #") {
            Some(at) => (at, text[at + 1..].find(',').map_or(text.len(), |end| at + 1 + end)),
            None => (text.len(), text.len()),
        },
    };
    let prefix = if text.ends_with("lsl #12") { ", :hi12:" } else { ", :lo12:" };
    Hole { range: start..end, prefix }
}

/// Whether a hole in an x86_64 instruction is outside any memory operand.
pub(super) fn is_immediate(text: &str, hole: &Hole) -> bool {
    text[..hole.range.start].ends_with('$') || !text[hole.range.end..].contains([']', '(', '%'])
}

/// Where an x86_64 instruction has `value`, to 32 bits, sign and all.
fn number(text: &str, value: i64) -> Option<Hole> {
    numbers(text).find(|(number, _)| *number as i32 == value as i32).map(|(_, hole)| hole)
}

/// Like [`number`], for a field that is known to be there, though capstone leaves out a zero.
pub(super) fn relocated(text: &str, value: i32) -> Hole {
    number(text, value.into()).unwrap_or(match (text.find(']'), text.find('(')) {
        (Some(close), _) => Hole { range: close..close, prefix: " + " },
        (_, Some(open)) => Hole { range: open..open, prefix: "" },
        _ => Hole { range: text.len()..text.len(), prefix: " " },
    })
}

/// The first number that is an address, in code that was linked for fixed addresses.
pub(super) fn absolute(
    mnemonic: &str,
    text: &str,
    is_address: impl Fn(u64) -> bool,
) -> Option<(u64, Hole)> {
    let is_arithmetic =
        ["and", "or", "xor", "test", "imul"].iter().any(|it| mnemonic.starts_with(it));
    let is_in_brackets = |hole: &Hole| text[hole.range.end..].starts_with([']', '(']);
    numbers(text)
        .filter(|(_, hole)| !is_arithmetic || is_in_brackets(hole))
        .map(|(number, hole)| (number as u64, hole))
        .find(|&(number, _)| is_address(number))
}

fn numbers(text: &str) -> impl Iterator<Item = (i64, Hole)> {
    let mut next = 0;
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(move |word| {
        let (start, end) = (next, next + word.len());
        next = end + 1;
        let (value, before) = (parse_number(word)? as i64, &text[..start]);
        let is_scale = before.ends_with('*') || text[end..].starts_with(')');
        let (value, start, prefix) = match before {
            _ if is_scale => return None,
            _ if before.ends_with(" - ") => (value.wrapping_neg(), start - 3, " + "),
            _ if before.ends_with('-') => (value.wrapping_neg(), start - 1, ""),
            _ => (value, start, ""),
        };
        Some((value, Hole { range: start..end, prefix }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(text: &str, hole: Hole) -> String {
        [&text[..hole.range.start], hole.prefix, "x", &text[hole.range.end..]].concat()
    }

    #[test]
    fn a_name_takes_the_place_of_the_number() {
        for (text, expected) in [
            ("x0, [x1]", "x0, [x1, :lo12:x]"),
            ("q0, [x1, #0x10]", "q0, [x1, :lo12:x]"),
            ("x0, x0, #0x10", "x0, x0, :lo12:x"),
            ("x0, x0, #0, lsl #12", "x0, x0, :hi12:x, lsl #12"),
        ] {
            assert_eq!(fill(text, low_bits(text)), expected);
        }
        for (text, value, expected) in [
            ("rax, [rbx*8 + 8]", 8, "rax, [rbx*8 + x]"),
            ("rax, [rax - 0x10]", -16, "rax, [rax + x]"),
            ("rax, [rax]", 0, "rax, [rax + x]"),
            ("eax, dword ptr fs:[0xfffffffffffffffc]", -4, "eax, dword ptr fs:[x]"),
            ("-0x10(%rax), %rax", -16, "x(%rax), %rax"),
        ] {
            assert_eq!(fill(text, relocated(text, value)), expected);
        }
    }
}
