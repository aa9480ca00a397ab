//! Reads an aarch64 instruction's operands from its text.

use smallvec::SmallVec;

use super::registers::SP;
use crate::machine::ir::{BinaryOp, Reg};
use crate::machine::{Decoded, parse_number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arg<'a> {
    /// With no register it is `xzr` or `wzr`.
    General {
        reg: Option<Reg>,
        size: u8,
    },
    Vector(Vector),
    /// Consecutive registers of one shape: `{v0.4s, v1.4s}`.
    List {
        first: Vector,
        count: u8,
    },
    Immediate(u64),
    Float(f64),
    /// What is done to the operand before: `lsl #3`, `sxtw`.
    Modifier(Modifier),
    /// Opens an address. Its offset and modifier follow as operands of their own, up to `Close`.
    Base(Reg),
    Close {
        writes_back: bool,
    },
    /// A condition, a system register, an option, or a register of SVE.
    Name(&'a str),
    /// Anything else, such as a list of SVE's registers.
    Other,
}

/// `count` lanes of `size` bytes. A scalar such as `d0` has one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Vector {
    pub number: u16,
    pub size: u8,
    pub count: u8,
    /// The one element that is meant: `v0.s[1]`.
    pub index: Option<u8>,
}

impl Vector {
    pub fn bytes(self) -> u8 {
        self.size * self.count
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Modifier {
    Shift(BinaryOp, u64),
    /// Extends from `size` bytes, then shifts left.
    Extend {
        size: u8,
        signed: bool,
        shift: u64,
    },
    /// Shifts left, filling with ones.
    ShiftInOnes(u64),
}

pub(super) fn parse<'a>(decoded: &Decoded<'a>) -> SmallVec<[Arg<'a>; 5]> {
    let mut args = SmallVec::new();
    let (mut rest, mut is_in_address) = (decoded.operands.trim_ascii(), false);
    while !rest.is_empty() {
        let list_end = if rest.starts_with('{') { rest.find('}').unwrap_or(0) } else { 0 };
        let comma = rest[list_end..].bytes().position(|byte| byte == b',');
        let end = comma.map_or(rest.len(), |comma| list_end + comma);
        let item = &rest[..end];
        is_in_address |= item.starts_with('[');
        let body = match item.as_bytes() {
            [.., b']', b'!'] if is_in_address => &item[..item.len() - 2],
            [.., b']'] if is_in_address => &item[..item.len() - 1],
            _ => item,
        };
        let arg = match body.strip_prefix('[') {
            Some(base) => parse_general(base).and_then(|(reg, _)| reg).map(Arg::Base),
            None => parse_arg(body),
        };
        args.push(arg.unwrap_or(Arg::Other));
        if body.len() < item.len() {
            args.push(Arg::Close { writes_back: item.ends_with('!') });
            is_in_address = false;
        }
        rest = rest.get(end + 1..).unwrap_or_default().trim_ascii_start();
    }
    if let (Some(target), Some(Arg::Immediate(named))) = (decoded.target, args.last_mut()) {
        *named = target;
    }
    args
}

fn parse_arg(text: &str) -> Option<Arg<'_>> {
    if let Some(number) = text.strip_prefix('#') {
        return parse_number(number)
            .map(Arg::Immediate)
            .or_else(|| number.parse().ok().map(Arg::Float));
    }
    if let Some(list) = text.strip_prefix('{') {
        return parse_list(list);
    }
    Some(if let Some((reg, size)) = parse_general(text) {
        Arg::General { reg, size }
    } else if let Some(vector) = parse_vector(text) {
        Arg::Vector(vector)
    } else {
        parse_modifier(text).map_or(Arg::Name(text), Arg::Modifier)
    })
}

/// A general register and its size. The register is `None` for `xzr` and `wzr`.
pub(super) fn parse_general(text: &str) -> Option<(Option<Reg>, u8)> {
    let (size, rest) = match text.as_bytes() {
        [b'x', rest @ ..] => (8, rest),
        [b'w', rest @ ..] => (4, rest),
        other => return (other == b"sp").then_some((Some(SP), 8)),
    };
    let reg = match *rest {
        [b'z', b'r'] => None,
        [b's', b'p'] => Some(SP),
        [ones @ b'0'..=b'9'] => Some(Reg::general((ones - b'0').into())),
        [tens @ b'1'..=b'2', ones @ b'0'..=b'9'] | [tens @ b'3', ones @ b'0'] => {
            Some(Reg::general((10 * (tens - b'0') + ones - b'0').into()))
        }
        _ => return None,
    };
    Some((reg, size))
}

fn lane_size(letter: &str) -> Option<u8> {
    match letter.as_bytes() {
        b"b" => Some(1),
        b"h" => Some(2),
        b"s" => Some(4),
        b"d" => Some(8),
        b"q" => Some(16),
        _ => None,
    }
}

/// `d0`, `v0.4s`, `v0.s[1]` or `v0.4b[1]`.
pub(super) fn parse_vector(text: &str) -> Option<Vector> {
    let register = |digits: &str| digits.parse().ok().filter(|&number: &u16| number < 32);
    let (letter, rest) = text.split_at_checked(1)?;
    if letter != "v" {
        let size = lane_size(letter)?;
        return Some(Vector { number: register(rest)?, size, count: 1, index: None });
    }
    let (number, shape) = rest.split_once('.')?;
    let (shape, index) = shape.split_at(shape.find('[').unwrap_or(shape.len()));
    let (count, letter) = shape.split_at_checked(shape.len().checked_sub(1)?)?;
    let size = lane_size(letter)?;
    let count = if count.is_empty() { 1 } else { count.parse().ok()? };
    let fits = (1..=16 / size).contains(&count);
    fits.then_some(Vector { number: register(number)?, size, count, index: parse_index(index)? })
}

/// If the operands name a vector of SVE, the size of the first one's lanes where it has any.
pub(super) fn scalable_lane_size(operands: &str) -> Option<Option<u8>> {
    let mut words = operands.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    let first = words.find(|word| matches!(word.as_bytes(), [b'z', b'0'..=b'9', ..]))?;
    Some(first.split_once('.').and_then(|(_, letter)| lane_size(letter)))
}

/// Nothing, or `[1]`.
fn parse_index(text: &str) -> Option<Option<u8>> {
    if text.is_empty() {
        return Some(None);
    }
    let index = parse_number(text.strip_prefix('[')?.strip_suffix(']')?)?;
    (index < 16).then_some(Some(index as u8))
}

/// `v0.s, v1.s}[1]`
fn parse_list(text: &str) -> Option<Arg<'_>> {
    let (members, index) = text.split_once('}')?;
    let first = parse_vector(members.split(',').next()?.trim_ascii())?;
    let count = members.split(',').count() as u8;
    Some(Arg::List { first: Vector { index: parse_index(index)?, ..first }, count })
}

fn parse_modifier(text: &str) -> Option<Modifier> {
    let (kind, amount) = text.split_once(" #").unwrap_or((text, "0"));
    let shift = parse_number(amount).filter(|&shift| shift < 64)?;
    let extend = |size| Modifier::Extend { size, signed: kind.starts_with('s'), shift };
    Some(match kind {
        "lsl" => Modifier::Shift(BinaryOp::ShiftLeft, shift),
        "lsr" => Modifier::Shift(BinaryOp::ShiftRight, shift),
        "asr" => Modifier::Shift(BinaryOp::ShiftRightSigned, shift),
        "ror" => Modifier::Shift(BinaryOp::RotateRight, shift),
        "msl" => Modifier::ShiftInOnes(shift),
        "uxtb" | "sxtb" => extend(1),
        "uxth" | "sxth" => extend(2),
        "uxtw" | "sxtw" => extend(4),
        "uxtx" | "sxtx" => extend(8),
        _ => return None,
    })
}
