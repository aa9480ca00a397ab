//! Bytes into instructions, asking capstone once for each distinct encoding.
//!
//! A few encodings make up most of any program, above all once the distance to a branch's target
//! or to a global is blanked out. So the cache is keyed on an instruction with that field zeroed,
//! and its text has a hole where the target's name goes.

use std::cell::{OnceCell, RefCell};
use std::fmt::Write;
use std::rc::Rc;

use capstone::Capstone;

use super::cache::Cache;
use super::instruction::Form;
use super::text::TextBuf;
use super::{Decoded, FlowKind, Instruction, Kind, Meaning, Target};
use crate::base::arch::Arch;

/// The mnemonic of bytes that capstone does not know.
const UNDECODABLE: &str = "(undecodable)";

/// An instruction apart from where it is.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    /// Its bytes with any relative field zeroed. The top byte is its size.
    pub key: u128,
    /// What the field that was zeroed points at.
    pub target: Option<u64>,
}

impl Encoding {
    #[inline]
    pub fn size(self) -> u8 {
        (self.key >> 120) as u8
    }
}

pub(crate) struct Decoder {
    arch: Arch,
    target: &'static Target,
    capstone: Capstone,
    att: OnceCell<Option<Capstone>>,
    known: Cache,
}

thread_local! {
    /// capstone's handles cannot move between threads.
    static DECODERS: [OnceCell<RefCell<Decoder>>; Arch::ALL.len()] = Default::default();
}

impl Decoder {
    /// Lends this thread's decoder. `work` must not ask for it again.
    pub fn with<T>(arch: Arch, work: impl FnOnce(&mut Decoder) -> T) -> T {
        let new = || {
            let target = Target::of(arch);
            let (att, known) = (OnceCell::new(), Cache::new());
            RefCell::new(Decoder { arch, target, capstone: (target.capstone)(), att, known })
        };
        DECODERS.with(|all| work(&mut all[arch as usize].get_or_init(new).borrow_mut()))
    }

    /// Leaves what this thread has learnt to the end of the process, which frees it far sooner.
    pub fn abandon(arch: Arch) {
        Decoder::with(arch, |it| std::mem::forget(std::mem::replace(&mut it.known, Cache::new())));
    }

    /// The instruction that `code`, which is not empty, starts with. It may be undecodable.
    #[inline(always)]
    pub fn decode(&mut self, code: &[u8], address: u64) -> Instruction {
        match (self.target.encoding)(code, address) {
            Some(encoding) => self.look_up(code, address, encoding),
            None => self.decode_uncached(code, address),
        }
    }

    /// Decodes all of `code`. Finding an encoding in the cache waits twice for memory, so the
    /// next few are measured first, and fetched side by side.
    #[inline]
    pub fn decode_all(
        &mut self,
        mut code: &[u8],
        mut address: u64,
        mut take: impl FnMut(Instruction),
    ) {
        let mut ahead = [Encoding { key: 0, target: None }; 32];
        while !code.is_empty() {
            let (mut count, mut length) = (0, 0);
            while count < ahead.len()
                && length < code.len()
                && let Some(encoding) =
                    (self.target.encoding)(&code[length..], address.wrapping_add(length as u64))
            {
                ahead[count] = encoding;
                (count, length) = (count + 1, length + usize::from(encoding.size()));
            }
            self.known.fetch(ahead[..count].iter().map(|encoding| encoding.key));
            for &encoding in &ahead[..count.max(1)] {
                let instruction = match count {
                    0 => self.decode_uncached(code, address),
                    _ => self.look_up(code, address, encoding),
                };
                let size = instruction.size();
                (code, address) = (&code[size.into()..], instruction.end());
                take(instruction);
                if size != encoding.size() {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    fn look_up(&mut self, code: &[u8], address: u64, encoding: Encoding) -> Instruction {
        let (target, size) = (encoding.target, encoding.size());
        match self.known.get(encoding.key) {
            Some(form) => Instruction { address, target, form, size },
            None => self.learn(code, address, encoding),
        }
    }

    #[inline(never)]
    fn learn(&mut self, code: &[u8], address: u64, encoding: Encoding) -> Instruction {
        let Encoding { key, target } = encoding;
        let bytes = key.to_le_bytes();
        let bytes = &bytes[..usize::from(bytes[15])];
        let derived = (self.target.derive)(self, bytes);
        let form = match derived.or_else(|| self.ask_capstone(bytes, 0, target.is_some())) {
            Some(form) if usize::from(form.bytes[15]) == bytes.len() => form,
            Some(_) => return self.decode_uncached(code, address),
            None => unknown_form(self.arch, bytes, target.is_some()),
        };
        self.known.insert(form.clone());
        Instruction::new(address, target, form)
    }

    fn decode_uncached(&mut self, code: &[u8], address: u64) -> Instruction {
        match self.ask_capstone(code, address, false) {
            Some(form) => Instruction::new(address, None, form),
            None => undecodable(self.arch, &code[..code.len().min(self.target.alignment)], address),
        }
    }

    fn ask_capstone(&self, code: &[u8], address: u64, is_relative: bool) -> Option<Rc<Form>> {
        let mut instructions = self.capstone.disasm_iter(code, address).ok()?;
        let found = instructions.next()?;
        Some(self.form(code.get(..found.len())?, found.mnemonic()?, found.op_str()?, is_relative))
    }

    pub(super) fn form(
        &self,
        bytes: &[u8],
        mnemonic: &str,
        operands: &str,
        is_relative: bool,
    ) -> Rc<Form> {
        let decoded = Decoded { bytes, mnemonic, operands, target: is_relative.then_some(0) };
        let mut meaning = (self.target.meaning)(&decoded);
        meaning.reads = meaning.registers_read();
        Rc::new(new_form(self.arch, bytes, meaning, self.text(mnemonic, operands, is_relative)))
    }

    fn text(&self, mnemonic: &str, operands: &str, is_relative: bool) -> TextBuf {
        TextBuf::new(mnemonic, operands, is_relative.then(|| (self.target.around_target)(operands)))
    }
}

pub(super) fn new_form(arch: Arch, code: &[u8], meaning: Meaning, text: TextBuf) -> Form {
    let mut bytes = [0; 16];
    bytes[..code.len()].copy_from_slice(code);
    bytes[15] = code.len() as u8;
    Form { meaning, text, bytes, arch, details: OnceCell::new(), twin: None }
}

fn unknown_form(arch: Arch, bytes: &[u8], is_relative: bool) -> Rc<Form> {
    let mut operands = String::new();
    // Writing to a string cannot fail.
    let _ = match <[u8; 4]>::try_from(bytes) {
        Ok(word) if Target::of(arch).alignment == word.len() => {
            write!(operands, "{:#010x} ", u32::from_le_bytes(word))
        }
        _ => bytes.iter().try_for_each(|byte| write!(operands, "{byte:02x} ")),
    };
    operands.pop();
    if is_relative {
        operands.push_str(", ");
    }
    let meaning = Meaning { kind: Kind::Undecodable, ..Meaning::default() };
    Rc::new(new_form(arch, bytes, meaning, TextBuf::new(UNDECODABLE, &operands, None)))
}

pub(super) fn undecodable(arch: Arch, bytes: &[u8], address: u64) -> Instruction {
    Instruction::new(address, None, unknown_form(arch, bytes, false))
}

/// Stands for `size` bytes of data among the code, at most 8.
pub(crate) fn datum(arch: Arch, address: u64, size: u8) -> Instruction {
    let meaning = Meaning { kind: Kind::Data, flow: FlowKind::Stop, ..Meaning::default() };
    let form = new_form(arch, &[0; 8][..size.into()], meaning, TextBuf::new("", "", None));
    Instruction::new(address, None, Rc::new(form))
}

pub(super) fn in_att_syntax(instruction: &Instruction) -> Option<TextBuf> {
    Decoder::with(instruction.form.arch, |decoder| {
        let att = decoder.att.get_or_init(decoder.target.att_capstone).as_ref()?;
        let is_relative = instruction.target.is_some();
        let address = if is_relative { 0 } else { instruction.address };
        let mut instructions = att.disasm_iter(instruction.bytes(), address).ok()?;
        let found = instructions.next()?;
        Some(decoder.text(found.mnemonic()?, found.op_str()?, is_relative))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::ir::{Flow, Operand};
    use crate::machine::{Syntax, decode, parse_number};

    fn show(arch: Arch, code: &[u8], address: u64, syntax: Syntax) -> String {
        let instruction = decode(arch, code, address);
        let text = instruction.text(syntax);
        let (mnemonic, before, after) = (text.mnemonic(), text.operands(), text.tail);
        let target = instruction.target.map(|target| format!("<{target:x}>")).unwrap_or_default();
        format!("{}: {mnemonic} {before}{target}{after}", instruction.size())
    }

    #[test]
    fn one_cached_form_serves_every_distance() {
        let x86 = |code: &[u8], address, syntax| show(Arch::X86_64, code, address, syntax);
        assert_eq!(x86(b"\xe8\x10\0\0\0", 0x100, Syntax::Intel), "5: call <115>");
        assert_eq!(x86(b"\xe8\xfb\xff\xff\xff\x90", 0x200, Syntax::Intel), "5: call <200>");
        let [near, far] =
            [b"\xe8\x10\0\0\0", b"\xe8\0\0\x10\0"].map(|it| decode(Arch::X86_64, it, 0));
        assert!(Rc::ptr_eq(&near.form, &far.form));
        for (call, target) in [(near, 0x15), (far, 0x10_0005)] {
            assert_eq!(call.lift().unwrap().flow, Flow::Call(Operand::Const(target)));
        }
        let store = b"\xc7\x05\x10\0\0\0\x07\0\0\0";
        assert_eq!(x86(store, 0, Syntax::Intel), "10: mov dword ptr [rip + <1a>], 7");
        assert_eq!(x86(store, 0, Syntax::Att), "10: movl $7, <1a>(%rip)");
    }

    #[test]
    fn unknown_instructions_keep_their_length() {
        for (arch, code, expected) in [
            (
                Arch::X86_64,
                &b"\x62\xf5\x7c\x48\x58\xc1\xc3"[..],
                "6: (undecodable) 62 f5 7c 48 58 c1",
            ),
            (Arch::X86_64, b"\x06\xc3", "1: (undecodable) 06"),
            (Arch::Aarch64, b"\xff\xff\xff\xff", "4: (undecodable) 0xffffffff"),
            (Arch::Aarch64, b"\x01\x02", "2: (undecodable) 01 02"),
        ] {
            assert_eq!(show(arch, code, 0, Syntax::Intel), expected);
        }
    }

    /// The cache must never change an answer: compare with capstone asked directly.
    #[test]
    fn random_bytes_decode_as_capstone_decodes_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for arch in Arch::ALL {
            let direct = (Target::of(arch).capstone)();
            for _ in 0..100_000 {
                let (code, address) = (random.u128(..).to_le_bytes(), 1 << 40);
                let instructions = direct.disasm_count(&code, address, 1).unwrap();
                let found = decode(arch, &code, address);
                let Some(expected) = instructions.first() else {
                    assert_eq!(found.meaning().kind, Kind::Undecodable, "{code:02x?}");
                    continue;
                };
                let text = found.text(Syntax::Intel);
                let (mnemonic, before, after) = (text.mnemonic(), text.operands(), text.tail);
                let operands = expected.op_str().unwrap();
                assert_eq!(usize::from(found.size()), expected.len(), "{code:02x?}");
                assert_eq!(Some(mnemonic), expected.mnemonic(), "{code:02x?}");
                let fresh = Decoder::with(arch, |it| {
                    it.ask_capstone(found.bytes(), 0, found.target.is_some())
                });
                if let Some(fresh) = fresh.map(|it| Instruction::new(address, found.target, it)) {
                    assert_eq!(fresh.meaning(), found.meaning(), "{code:02x?}");
                    assert_eq!(fresh.description(), found.description(), "{code:02x?}");
                }
                match found.target {
                    None => assert_eq!(before, operands, "{code:02x?}"),
                    Some(_) if before.ends_with("rip + ") => assert!(operands.ends_with(after)),
                    Some(target) => {
                        let written =
                            operands.strip_prefix(before).unwrap().trim_start_matches('#');
                        assert_eq!(parse_number(written), Some(target), "{expected}");
                    }
                }
            }
        }
    }
}
