//! What an x86_64 instruction's prefixes say that its text leaves out or gets wrong.

use super::length::is_prefix;
use crate::machine::is_listed;

const SEGMENTS: [u8; 6] = [0x26, 0x2e, 0x36, 0x3e, FS, GS];
const FS: u8 = 0x64;
const GS: u8 = 0x65;
const OPERAND_SIZE: u8 = 0x66;
const ADDRESS_SIZE: u8 = 0x67;
const LOCK: u8 = 0xf0;
const REPNE: u8 = 0xf2;
const REP: u8 = 0xf3;

/// The instructions that can have both a repeat prefix and 16-bit operands.
const NARROW_AND_REPEATED: &str = "popcnt lzcnt tzcnt crc32 movsw stosw lodsw scasw cmpsw";

/// With a repeat prefix these are other instructions than the decoder says, or of another size.
/// On AMD's processors the prefix overrides the condition of `loope` and `loopne`.
const NEVER_REPEATED: &str = "xchg bsf bsr rdrand rdseed rdpkru clac loop loope loopne";

/// The prefix bytes of an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prefixes<'a>(&'a [u8]);

fn is_rex(byte: &u8) -> bool {
    byte & 0xf0 == 0x40
}

impl<'a> Prefixes<'a> {
    pub fn scan(bytes: &'a [u8]) -> Prefixes<'a> {
        Prefixes(&bytes[..bytes.iter().take_while(|&&byte| is_prefix(byte)).count()])
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    fn has(self, prefix: u8) -> bool {
        self.0.contains(&prefix)
    }

    pub fn repeats(self) -> bool {
        self.has(REP) || self.has(REPNE)
    }

    pub fn is_locked(self) -> bool {
        self.has(LOCK)
    }

    fn is_wide(self) -> bool {
        matches!(self.0.last(), Some(0x48..=0x4f))
    }

    /// Whether the operand size is overridden to 16 bits.
    pub fn is_narrow(self) -> bool {
        self.has(OPERAND_SIZE) && !self.is_wide()
    }

    pub fn address_size(self) -> u8 {
        if self.has(ADDRESS_SIZE) { 4 } else { 8 }
    }

    /// Whether some prefixes override others. No compiler emits such code, and the decoder often
    /// picks a different winner than the processor does.
    pub fn conflict(self, mnemonic: &str, operands: &str) -> bool {
        let overridden = |segment: u8| {
            self.has(segment) && SEGMENTS.iter().any(|&other| other != segment && self.has(other))
        };
        let has_word = || operands.starts_with("word") || operands.contains(" word");
        let is_resized = self.has(OPERAND_SIZE);
        self.0.iter().rev().skip(1).any(is_rex)
            || overridden(FS)
            || overridden(GS)
            || self.has(REP) && self.has(REPNE)
            || is_resized && self.is_wide() && has_word()
            || is_resized && self.repeats() && !is_listed(NARROW_AND_REPEATED, mnemonic)
            || self.repeats() && is_listed(NEVER_REPEATED, mnemonic)
    }
}
