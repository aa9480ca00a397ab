//! Bytes into text, asking capstone once for each distinct encoding.
//!
//! A few encodings make up most of any program, above all once the distance to a branch's target
//! or to a global is blanked out. So the cache is keyed on an instruction with that field zeroed,
//! and its text has a hole where the target's name goes.

mod aarch64;
mod relatives;
mod shape;
mod x86_64;
mod x86_length;

use std::fmt::Write;

use capstone::Capstone;
use capstone::arch::{self, BuildsCapstone, BuildsCapstoneSyntax};
use rustc_hash::FxHashMap;

pub(super) use shape::{Action, Flow, Kind, Meaning, Memory, Register, Shape, parse_number};

use crate::base::arch::Arch;
use relatives::Relative;

/// How x86_64 instructions are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Syntax {
    /// Destination first: `mov eax, dword ptr [rdi]`
    #[default]
    Intel,
    /// Source first: `movl (%rdi), %eax`
    Att,
}

/// The mnemonic of bytes that capstone does not know.
const UNDECODABLE: &str = "(undecodable)";

/// An instruction's bytes with any relative field zeroed. The top byte is its size.
type Key = u128;

/// The same bits, which pack more tightly in a table.
fn halves(key: Key) -> (u64, u64) {
    (key as u64, (key >> 64) as u64)
}

/// An instruction apart from where it is.
struct Encoding {
    key: Key,
    /// What the field that was zeroed points at.
    target: Option<u64>,
}

/// Valid until the next [`Decoder::trim`].
#[derive(Clone, Copy, Debug)]
pub(super) struct ShapeId(u32);

/// An instruction as it is printed, on either side of the hole for its target's name.
#[derive(Clone, Copy, Default)]
pub(super) struct Text<'d> {
    pub head: &'d str,
    pub tail: &'d str,
    /// The length of the mnemonic that `head` starts with.
    pub mnemonic: usize,
}

impl<'d> Text<'d> {
    pub fn mnemonic(&self) -> &'d str {
        &self.head[..self.mnemonic]
    }

    /// Those before the hole.
    pub fn operands(&self) -> &'d str {
        self.head[self.mnemonic..].trim_ascii_start()
    }
}

pub(super) struct Decoder {
    arch: Arch,
    capstone: Capstone,
    /// Only for the text: meanings are always read from Intel syntax.
    att: Option<Capstone>,
    known: FxHashMap<(u64, u64), ShapeId>,
    shapes: Vec<Shape>,
    text: String,
    capacity: usize,
}

impl Decoder {
    /// `capacity` is how many encodings to remember.
    pub fn new(arch: Arch, syntax: Syntax, capacity: usize) -> Decoder {
        let x86 = |syntax| {
            let builder = Capstone::new().x86().mode(arch::x86::ArchMode::Mode64);
            builder.syntax(syntax).build().expect("capstone is built with x86")
        };
        let capstone = match arch {
            Arch::X86_64 => x86(arch::x86::ArchSyntax::Intel),
            Arch::Aarch64 => {
                let builder = Capstone::new().arm64().mode(arch::arm64::ArchMode::Arm);
                builder.build().expect("capstone is built with arm64")
            }
        };
        let wants_att = arch == Arch::X86_64 && syntax == Syntax::Att;
        Decoder {
            arch,
            capstone,
            att: wants_att.then(|| x86(arch::x86::ArchSyntax::Att)),
            known: FxHashMap::default(),
            shapes: Vec::new(),
            text: String::new(),
            capacity,
        }
    }

    /// Forgets everything if the cache is nearly full. Common encodings are back within moments.
    pub fn trim(&mut self) {
        if self.shapes.len() > self.capacity {
            self.known.clear();
            self.shapes.clear();
            self.text.clear();
        }
    }

    /// The instruction that `code`, which is not empty, starts with, and the address it names.
    #[inline]
    pub fn decode(&mut self, code: &[u8], address: u64) -> (ShapeId, Option<u64>) {
        let encoding = match self.arch {
            Arch::X86_64 => x86_64::encoding(code, address),
            Arch::Aarch64 => aarch64::encoding(code, address),
        };
        let Some(Encoding { key, target }) = encoding else {
            return (self.decode_uncached(code, address), None);
        };
        match self.known.get(&halves(key)) {
            Some(&id) => (id, target),
            None => self.learn(code, address, Encoding { key, target }),
        }
    }

    #[cold]
    fn learn(&mut self, code: &[u8], address: u64, encoding: Encoding) -> (ShapeId, Option<u64>) {
        let Encoding { key, target } = encoding;
        let bytes = key.to_le_bytes();
        let bytes = &bytes[..usize::from(bytes[15])];
        let derived = self.derive(bytes);
        let id = match derived.or_else(|| self.ask_capstone(bytes, 0, target.is_some())) {
            Some(id) if usize::from(self.shape(id).size) == bytes.len() => id,
            Some(_) => return (self.decode_uncached(code, address), None),
            None => self.add_undecodable(bytes, target.is_some()),
        };
        self.known.insert(halves(key), id);
        (id, target)
    }

    #[inline]
    pub fn shape(&self, id: ShapeId) -> &Shape {
        &self.shapes[id.0 as usize]
    }

    #[inline]
    pub fn text(&self, shape: &Shape) -> Text<'_> {
        let (start, [mnemonic, hole, end]) = (shape.text as usize, shape.bounds.map(usize::from));
        Text {
            head: &self.text[start..start + hole],
            tail: &self.text[start + hole..start + end],
            mnemonic,
        }
    }

    /// The shape of an aarch64 instruction, from that of one with other registers.
    fn derive(&mut self, code: &[u8]) -> Option<ShapeId> {
        let word = code.try_into().ok().filter(|_| self.arch == Arch::Aarch64)?;
        let relative = Relative::of(u32::from_le_bytes(word))?;
        let (id, _) = self.decode(&relative.word.to_le_bytes(), 0);
        let shape = Some(self.shape(id)).filter(|shape| shape.meaning.kind == Kind::Instruction)?;
        let text = self.text(shape);
        let (mnemonic, operands) = (text.mnemonic().to_owned(), relative.restore(text.operands())?);
        let meaning = aarch64::meaning(&mnemonic, &operands, false);
        let (text, bounds) = store(&mut self.text, &mnemonic, &[&operands], None);
        Some(add(&mut self.shapes, Shape { size: 4, meaning, text, bounds }))
    }

    fn decode_uncached(&mut self, code: &[u8], address: u64) -> ShapeId {
        let unit = if self.arch == Arch::Aarch64 { code.len().min(4) } else { 1 };
        let decoded = self.ask_capstone(code, address, false);
        decoded.unwrap_or_else(|| self.add_undecodable(&code[..unit], false))
    }

    fn ask_capstone(&mut self, code: &[u8], address: u64, is_relative: bool) -> Option<ShapeId> {
        let mut instructions = self.capstone.disasm_iter(code, address).ok()?;
        let instruction = instructions.next()?;
        let (mnemonic, operands) = (instruction.mnemonic()?, instruction.op_str()?);
        let size = instruction.len();
        let meaning = match self.arch {
            Arch::X86_64 => x86_64::meaning(mnemonic, operands, is_relative),
            Arch::Aarch64 => aarch64::meaning(mnemonic, operands, is_relative),
        };

        let mut att = self.att.as_ref().and_then(|att| att.disasm_iter(code, address).ok());
        let att = att.as_mut().and_then(|instructions| instructions.next());
        let att = att.as_ref().and_then(|att| att.mnemonic().zip(att.op_str()));
        let (mnemonic, operands) = att.unwrap_or((mnemonic, operands));
        let [before, joint, after] = match self.arch {
            _ if !is_relative => [operands, "", ""],
            Arch::X86_64 => x86_64::around_target(operands),
            Arch::Aarch64 => aarch64::around_target(operands),
        };
        let (text, bounds) =
            store(&mut self.text, mnemonic, &[before, joint], is_relative.then_some(after));
        Some(add(&mut self.shapes, Shape { size: size as u8, meaning, text, bounds }))
    }

    fn add_undecodable(&mut self, bytes: &[u8], is_relative: bool) -> ShapeId {
        let mut operands = String::new();
        // Writing to a string cannot fail.
        let _ = match <[u8; 4]>::try_from(bytes) {
            Ok(word) if self.arch == Arch::Aarch64 => {
                write!(operands, "{:#010x} ", u32::from_le_bytes(word))
            }
            _ => bytes.iter().try_for_each(|byte| write!(operands, "{byte:02x} ")),
        };
        operands.pop();
        if is_relative {
            operands.push_str(", ");
        }
        let meaning = Meaning { kind: Kind::Undecodable, ..Meaning::default() };
        let (text, bounds) = store(&mut self.text, UNDECODABLE, &[&operands], None);
        add(&mut self.shapes, Shape { size: bytes.len() as u8, meaning, text, bounds })
    }
}

fn add(shapes: &mut Vec<Shape>, mut shape: Shape) -> ShapeId {
    shape.meaning.reads = shape.meaning.registers_read();
    shapes.push(shape);
    ShapeId(shapes.len() as u32 - 1)
}

/// Lays an instruction out as it is printed. `tail` is what follows its hole, if it has one.
fn store(
    text: &mut String,
    mnemonic: &str,
    operands: &[&str],
    tail: Option<&str>,
) -> (u32, [u8; 3]) {
    let start = text.len();
    text.push_str(mnemonic);
    if tail.is_some() || operands.iter().any(|piece| !piece.is_empty()) {
        text.push_str(gap_after(mnemonic.len()));
    }
    text.extend(operands.iter().copied());
    let hole = text.len() - start;
    text.extend(tail);
    // capstone's buffers hold 32 and 160 bytes.
    (start as u32, [mnemonic.len(), hole, text.len() - start].map(|bound| bound as u8))
}

/// The spaces that line up the operands after a mnemonic of this length.
pub(crate) fn gap_after(mnemonic: usize) -> &'static str {
    &"       "[mnemonic.min(6)..]
}

/// Whether `word` names a register that a compiler is free to choose, and if so a name that all
/// its widths share.
pub(crate) fn allocatable_register(word: &str) -> Option<RegisterName> {
    x86_64::allocatable(word).or_else(|| aarch64::allocatable(word))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn show(decoder: &mut Decoder, code: &[u8], address: u64) -> String {
        let (id, target) = decoder.decode(code, address);
        let text = decoder.text(decoder.shape(id));
        let (mnemonic, before, after) = (text.mnemonic(), text.operands(), text.tail);
        let target = target.map(|target| format!("<{target:x}>")).unwrap_or_default();
        format!("{}: {mnemonic} {before}{target}{after}", decoder.shape(id).size)
    }

    #[test]
    fn one_cached_shape_serves_every_distance() {
        let mut decoder = Decoder::new(Arch::X86_64, Syntax::Intel, 100);
        assert_eq!(show(&mut decoder, b"\xe8\x10\0\0\0", 0x100), "5: call <115>");
        assert_eq!(show(&mut decoder, b"\xe8\xfb\xff\xff\xff\x90", 0x200), "5: call <200>");
        assert_eq!(decoder.shapes.len(), 1);
        let store = b"\xc7\x05\x10\0\0\0\x07\0\0\0";
        assert_eq!(show(&mut decoder, store, 0), "10: mov dword ptr [rip + <1a>], 7");
        let mut att = Decoder::new(Arch::X86_64, Syntax::Att, 100);
        assert_eq!(show(&mut att, store, 0), "10: movl $7, <1a>(%rip)");
    }

    #[test]
    fn unknown_instructions_keep_their_length() {
        let mut decoder = Decoder::new(Arch::X86_64, Syntax::Intel, 100);
        let vaddph = b"\x62\xf5\x7c\x48\x58\xc1\xc3";
        assert_eq!(show(&mut decoder, vaddph, 0), "6: (undecodable) 62 f5 7c 48 58 c1");
        assert_eq!(show(&mut decoder, b"\x06\xc3", 0), "1: (undecodable) 06");
        let mut decoder = Decoder::new(Arch::Aarch64, Syntax::Intel, 100);
        assert_eq!(show(&mut decoder, b"\xff\xff\xff\xff", 0), "4: (undecodable) 0xffffffff");
        assert_eq!(show(&mut decoder, b"\x01\x02", 0), "2: (undecodable) 01 02");
    }

    /// The cache must never change an answer: compare with capstone asked directly.
    #[test]
    fn random_bytes_decode_as_capstone_decodes_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for arch in Arch::ALL {
            let mut decoder = Decoder::new(arch, Syntax::Intel, 1000);
            let direct = Decoder::new(arch, Syntax::Intel, 0).capstone;
            for _ in 0..100_000 {
                let (code, address) = (random.u128(..).to_le_bytes(), 1 << 40);
                let instructions = direct.disasm_count(&code, address, 1).unwrap();
                decoder.trim();
                let (id, target) = decoder.decode(&code, address);
                let Some(expected) = instructions.first() else {
                    assert_eq!(decoder.shape(id).meaning.kind, Kind::Undecodable, "{code:02x?}");
                    continue;
                };
                let text = decoder.text(decoder.shape(id));
                let (mnemonic, before, after) = (text.mnemonic(), text.operands(), text.tail);
                let operands = expected.op_str().unwrap();
                assert_eq!(usize::from(decoder.shape(id).size), expected.len(), "{code:02x?}");
                assert_eq!(Some(mnemonic), expected.mnemonic(), "{code:02x?}");
                match target {
                    None => assert_eq!(before, operands, "{code:02x?}"),
                    Some(_) if before.ends_with("rip + ") => assert!(operands.ends_with(after)),
                    Some(target) => {
                        let written = parse_number(operands.strip_prefix(before).unwrap());
                        assert_eq!(written, Some(target as i64), "{expected}");
                    }
                }
            }
        }
    }
}
