//! Bytes into instructions, asking capstone once for each distinct encoding.
//!
//! A few encodings make up most of any program, above all once the distance to a branch's target
//! or to a global is blanked out. So the cache is keyed on an instruction with that field zeroed,
//! and its text has a hole where the target's name goes.

use std::cell::{OnceCell, RefCell};
use std::fmt::Write;
use std::rc::Rc;

use capstone::Capstone;

use super::answers::Answers;
use super::cache::{self, Cache};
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
    pub hash: u64,
    /// The key has it too, but the next instruction cannot be measured until this is known.
    pub size: u8,
}

impl Encoding {
    const NONE: Encoding = Encoding { key: 0, target: None, hash: 0, size: 0 };

    #[inline(always)]
    pub fn new(bytes: u128, size: u8, target: Option<u64>) -> Encoding {
        let key = bytes | u128::from(size) << 120;
        Encoding { key, target, hash: cache::hash(key), size }
    }

    /// Fills `found` with those that `code` starts with, for as long as `next` gives one, and
    /// returns how many. Their places in `cache` are fetched meanwhile.
    #[inline(always)]
    pub fn fill(
        found: &mut [Encoding],
        (mut code, mut address): (&[u8], u64),
        cache: &Cache,
        next: impl Fn(&[u8], u64) -> Option<Encoding>,
    ) -> usize {
        for (count, place) in found.iter_mut().enumerate() {
            let Some(encoding) = next(code, address) else { return count };
            *place = encoding;
            cache.prefetch_pair(encoding.hash);
            code = &code[encoding.size.into()..];
            address = address.wrapping_add(encoding.size.into());
        }
        found.len()
    }
}

pub(crate) struct Decoder {
    arch: Arch,
    target: &'static Target,
    capstone: Capstone,
    att: OnceCell<Option<Capstone>>,
    known: Cache,
    /// Shared with other threads, if it reads in bulk.
    answers: Option<&'static Answers>,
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
            let capstone = (target.capstone)();
            RefCell::new(Decoder { arch, target, capstone, att, known, answers: None })
        };
        DECODERS.with(|all| work(&mut all[arch as usize].get_or_init(new).borrow_mut()))
    }

    /// Readies this thread to be one of several that each read much code once, and lift little.
    pub fn prepare_for_bulk(arch: Arch) {
        Decoder::with(arch, |it| {
            it.answers = Some(Answers::of(arch));
            it.known.grow_late();
        });
    }

    /// Leaves what this thread has learnt to the end of the process, which frees it far sooner.
    pub fn abandon(arch: Arch) {
        Decoder::with(arch, |it| std::mem::forget(std::mem::replace(&mut it.known, Cache::new())));
    }

    /// The instruction that `code`, which is not empty, starts with. It may be undecodable.
    #[inline(always)]
    pub fn decode(&mut self, code: &[u8], address: u64) -> Instruction {
        let mut found = [Encoding::NONE];
        match (self.target.encodings)(code, address, &mut found, &self.known) {
            0 => self.decode_uncached(code, address),
            _ => self.look_up(code, address, found[0]),
        }
    }

    /// Decodes all of `code`. Finding an encoding in the cache waits twice for memory, so the
    /// next few are measured first, and fetched side by side.
    #[inline]
    pub fn decode_all(&mut self, code: &[u8], start: u64, mut take: impl FnMut(Instruction)) {
        let (mut ahead, mut done) = ([Encoding::NONE; 48], 0);
        let address = |done: usize| start.wrapping_add(done as u64);
        while done < code.len() {
            let count =
                (self.target.encodings)(&code[done..], address(done), &mut ahead, &self.known);
            for encoding in &ahead[..count] {
                if let (false, Some(answers)) =
                    (self.known.prefetch_form(encoding.hash), self.answers)
                {
                    answers.prefetch(encoding);
                }
            }
            if count == 0 {
                let instruction = self.decode_uncached(&code[done..], address(done));
                done += usize::from(instruction.size());
                take(instruction);
            }
            for encoding in &ahead[..count] {
                let (address, target, size) = (address(done), encoding.target, encoding.size);
                if let Some(form) = self.known.get(encoding) {
                    take(Instruction { address, target, form, size });
                    done += usize::from(size);
                    continue;
                }
                let instruction = self.learn(&code[done..], address, *encoding);
                let true_size = instruction.size();
                take(instruction);
                done += usize::from(true_size);
                if true_size != size {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    fn look_up(&mut self, code: &[u8], address: u64, encoding: Encoding) -> Instruction {
        let (target, size) = (encoding.target, encoding.size);
        match self.known.get(&encoding) {
            Some(form) => Instruction { address, target, form, size },
            None => self.learn(code, address, encoding),
        }
    }

    #[inline(never)]
    fn learn(&mut self, code: &[u8], address: u64, encoding: Encoding) -> Instruction {
        let Encoding { key, target, hash, .. } = encoding;
        let bytes = &key.to_le_bytes()[..encoding.size.into()];
        let derived = (self.target.derive)(self, key);
        let form = match derived.or_else(|| self.ask_once(&encoding, bytes)) {
            Some(form) if usize::from(form.bytes[15]) == bytes.len() => form,
            Some(_) => return self.decode_uncached(code, address),
            None => unknown_form(self.arch, bytes, target.is_some()),
        };
        self.known.insert(hash, form.clone());
        Instruction::new(address, target, form)
    }

    /// The form of the encoding with this key, which names no address, if it is an instruction.
    pub(super) fn relative(&mut self, key: u128) -> Option<Rc<Form>> {
        let encoding = Encoding::new(key, (key >> 120) as u8, None);
        self.answers.inspect(|answers| answers.prefetch(&encoding));
        let found = self.look_up(&key.to_le_bytes()[..encoding.size.into()], 0, encoding);
        (found.meaning().kind == Kind::Instruction && found.size() == encoding.size)
            .then_some(found.form)
    }

    /// Asks capstone, unless another thread has.
    fn ask_once(&self, encoding: &Encoding, bytes: &[u8]) -> Option<Rc<Form>> {
        if let Some(form) = self.answers.and_then(|answers| answers.get(self.arch, encoding)) {
            return Some(Rc::new(form));
        }
        let form = self.ask_capstone(bytes, 0, encoding.target.is_some())?;
        if let Some(answers) = self.answers.filter(|_| form.bytes[15] == encoding.size) {
            answers.offer(encoding, &form);
        }
        Some(form)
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

fn new_form(arch: Arch, code: &[u8], meaning: Meaning, text: TextBuf) -> Form {
    let mut bytes = [0; 16];
    bytes[..code.len()].copy_from_slice(code);
    bytes[15] = code.len() as u8;
    Form::new(arch, u128::from_le_bytes(bytes), meaning, text)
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

    #[test]
    fn threads_that_read_in_bulk_decode_as_one_alone_does() {
        let mut random = fastrand::Rng::with_seed(3);
        let code = Vec::from_iter((0..100_000).map(|_| random.u8(..)));
        for arch in Arch::ALL {
            let describe = |it: Instruction| {
                let text = it.text(Syntax::Intel);
                (it.address, it.target, *it.meaning(), [text.head, text.tail].concat())
            };
            let (mut expected, mut at) = (Vec::new(), 0);
            while at < code.len() {
                let instruction = decode(arch, &code[at..], at as u64);
                at += usize::from(instruction.size());
                expected.push(describe(instruction));
            }
            let read = || {
                let mut found = Vec::new();
                Decoder::prepare_for_bulk(arch);
                Decoder::with(arch, |it| it.decode_all(&code, 0, |it| found.push(describe(it))));
                assert!(found == expected);
            };
            // The second finds the answers that the first has left.
            for _ in 0..2 {
                std::thread::scope(|scope| _ = scope.spawn(read));
            }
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
