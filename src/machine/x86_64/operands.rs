//! Reads an x86_64 instruction's operands from its Intel syntax.

use smallvec::SmallVec;

use super::registers;
use crate::machine::abi::{SECOND_THREAD_POINTER, THREAD_POINTER};
use crate::machine::ir::{Place, Reg};
use crate::machine::{Decoded, parse_number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arg {
    /// A general or mask register.
    Register(Place),
    Vector {
        number: u16,
        size: u8,
    },
    /// Any register of the x87 stack.
    X87,
    Immediate(u64),
    Memory(Memory),
    /// An MMX, segment or control register.
    Other,
}

impl Arg {
    /// In bytes, or zero if the text does not say.
    pub fn size(self) -> u8 {
        match self {
            Arg::Register(Place { size, .. })
            | Arg::Vector { size, .. }
            | Arg::Memory(Memory { size, .. }) => size,
            Arg::X87 | Arg::Immediate(_) | Arg::Other => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Memory {
    pub size: u8,
    /// The base of `fs` or `gs`. The other segments start at zero.
    pub segment: Option<Reg>,
    pub base: Option<Place>,
    pub index: Option<Place>,
    pub scale: u8,
    /// Includes the program counter, where that is the base.
    pub displacement: u64,
    /// How many lanes one element is repeated into: `{1to8}`.
    pub broadcast: Option<u8>,
}

#[derive(Debug, Default)]
pub(super) struct Operands {
    pub args: SmallVec<[Arg; 4]>,
    /// The AVX-512 register that says which lanes are written.
    pub mask: Option<Reg>,
    /// Whether the other lanes become zero.
    pub zeroing: bool,
    /// Whether some part is left out: an [`Arg::Other`], a vector of indexes, or `eip`.
    pub is_exotic: bool,
}

impl Operands {
    pub fn parse(decoded: &Decoded) -> Operands {
        let mut operands = Operands::default();
        let origin = decoded.target.unwrap_or(0);
        let mut rest = decoded.operands;
        while !rest.is_empty() {
            let end = rest.bytes().position(|byte| matches!(byte, b',' | b'{' | b'}'));
            let (item, after) = rest.split_at(end.unwrap_or(rest.len()));
            match item.trim_ascii() {
                decoration if after.starts_with('}') => {
                    operands.is_exotic |= operands.decorate(decoration).is_none();
                }
                "" => {}
                body => operands.push(body, origin),
            }
            rest = after.get(1..).unwrap_or_default();
        }
        if let (Some(target), [Arg::Immediate(named)]) = (decoded.target, &mut operands.args[..]) {
            *named = target;
        }
        operands
    }

    fn push(&mut self, text: &str, origin: u64) {
        let arg = match text.strip_suffix(']') {
            Some(memory) => parse_memory(memory, origin, &mut self.is_exotic).map(Arg::Memory),
            None => parse_arg(text),
        };
        self.is_exotic |= arg.is_none();
        self.args.push(arg.unwrap_or(Arg::Other));
    }

    /// EVEX multiplies a one-byte displacement by the size of the access, and for `vmovq` the
    /// decoder uses the wrong size. `encoding` has no prefixes and no immediate.
    pub fn rescale_displacement(&mut self, encoding: &[u8], size: i64) {
        let [0x62, _, _, _, _, 0x40..0x80, .., displacement] = *encoding else { return };
        for arg in &mut self.args {
            if let Arg::Memory(memory) = arg {
                memory.displacement = (i64::from(displacement as i8) * size) as u64;
            }
        }
    }

    fn decorate(&mut self, decoration: &str) -> Option<()> {
        if let Some(count) = decoration.strip_prefix("1to") {
            let Arg::Memory(memory) = self.args.last_mut()? else { return None };
            memory.broadcast = Some(count.parse().ok()?);
        } else if decoration == "z" {
            self.zeroing = true;
        } else if !decoration.ends_with("sae") {
            self.mask = Some(registers::parse(decoration)?.reg);
        }
        Some(())
    }
}

pub(super) fn around_target(operands: &str) -> [&str; 3] {
    let Some(at) = operands.find("rip") else { return [""; 3] };
    match operands[..at].strip_suffix("(%") {
        Some(before) => [before, "", &operands[before.len()..]],
        None => [&operands[..at + 3], " + ", &operands[at + 3..]],
    }
}

/// `movsb` for `rep movsb`.
pub(super) fn without_prefixes(mnemonic: &str) -> &str {
    &mnemonic[mnemonic.bytes().rposition(|byte| byte == b' ').map_or(0, |at| at + 1)..]
}

fn parse_arg(text: &str) -> Option<Arg> {
    let vector = |size| {
        let number = text[3..].parse().ok().filter(|&number| number < 32)?;
        Some(Arg::Vector { number, size })
    };
    match text.as_bytes() {
        [b'0'..=b'9' | b'-', ..] => parse_number(text).map(Arg::Immediate),
        [b'x', b'm', b'm', ..] => vector(16),
        [b'y', b'm', b'm', ..] => vector(32),
        [b'z', b'm', b'm', ..] => vector(64),
        [b's', b't', ..] => Some(Arg::X87),
        _ => registers::parse(text).map(Arg::Register),
    }
}

/// `qword ptr fs:[rax + rcx*8 - 0x10`
fn parse_memory(text: &str, origin: u64, is_exotic: &mut bool) -> Option<Memory> {
    let (head, terms) = text.split_at(text.bytes().position(|byte| byte == b'[')?);
    let mut memory = Memory { scale: 1, ..Memory::default() };
    for word in head.split_ascii_whitespace() {
        match word {
            "byte" => memory.size = 1,
            "word" => memory.size = 2,
            "dword" => memory.size = 4,
            "qword" => memory.size = 8,
            "ptr" | "cs:" | "ds:" | "es:" | "ss:" => {}
            "xword" | "tbyte" => memory.size = 10,
            "xmmword" => memory.size = 16,
            "ymmword" => memory.size = 32,
            "zmmword" => memory.size = 64,
            "fs:" => memory.segment = Some(THREAD_POINTER),
            "gs:" => memory.segment = Some(SECOND_THREAD_POINTER),
            _ => return None,
        }
    }
    let mut negative = false;
    for term in terms[1..].split_ascii_whitespace() {
        match term {
            "+" | "-" => negative = term == "-",
            "rip" => memory.displacement = origin,
            _ => *is_exotic |= memory.add_term(term, negative).is_none(),
        }
    }
    Some(memory)
}

impl Memory {
    fn add_term(&mut self, term: &str, negative: bool) -> Option<()> {
        if term.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
            let number = parse_number(term)?;
            let number = if negative { number.wrapping_neg() } else { number };
            self.displacement = self.displacement.wrapping_add(number);
            return Some(());
        }
        let star = term.bytes().position(|byte| byte == b'*');
        match star.map_or((term, ""), |at| (&term[..at], &term[at + 1..])) {
            ("riz" | "eiz", _) => {}
            (name, "") if self.base.is_none() => self.base = Some(registers::parse(name)?),
            (name, scale) => {
                self.index = Some(registers::parse(name)?);
                self.scale = scale.parse().unwrap_or(1);
            }
        }
        Some(())
    }
}

/// The size that the last letter of an integer mnemonic stands for.
pub(super) fn suffix_size(name: &str) -> Option<u8> {
    letter_size(*name.as_bytes().last()?)
}

pub(super) fn letter_size(letter: u8) -> Option<u8> {
    match letter {
        b'b' => Some(1),
        b'w' => Some(2),
        b'd' => Some(4),
        b'q' => Some(8),
        _ => None,
    }
}
