//! The operands of SSE, AVX and AVX-512 instructions, and the moves between them.
//!
//! The sources of an instruction are its last operands, leaving out an immediate. That holds both
//! for the two-operand SSE form and for the three-operand VEX form.

use smallvec::smallvec;

use super::{Arg, Lift, letter_size, suffix_size};
use crate::machine::builder::{extended, part, whole};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand, Reg};
use crate::machine::is_listed;
use crate::machine::lanes::{Words, lane, register_words};

const WHOLE_MOVES: &str = "movaps movups movdqa movdqu movapd movupd movdqa32 movdqa64 movdqu8 \
    movdqu16 movdqu32 movdqu64 lddqu movntdq movntdqa movntps movntpd";

impl Lift<'_> {
    pub(super) fn vector(&self) -> Option<()> {
        match self.name {
            "zeroupper" => self.zero_registers_from(2),
            "zeroall" => self.zero_registers_from(0),
            "ldmxcsr" | "stmxcsr" => self.system(),
            _ => self.first_of(&[
                Self::moves,
                Self::packed,
                Self::shuffle,
                Self::float,
                Self::opaque,
            ]),
        }
    }

    fn zero_registers_from(&self, first_word: u16) -> Option<()> {
        for number in 0..16 {
            for word in first_word..Reg::VECTOR_WORDS {
                self.ir.set(Reg::vector(number, word), Expr::Copy(Const(0)));
            }
        }
        Some(())
    }

    /// The size of the destination, if that is a vector register.
    pub(super) fn width(&self) -> Option<u8> {
        match self.arg(0)? {
            Arg::Vector { size, .. } => Some(size),
            _ => None,
        }
    }

    pub(super) fn immediate(&self) -> Option<u8> {
        match self.args().last()? {
            Arg::Immediate(value) => Some(*value as u8),
            _ => None,
        }
    }

    /// The operands other than an immediate.
    pub(super) fn places(&self) -> &[Arg] {
        &self.args()[..self.args().len() - usize::from(self.immediate().is_some())]
    }

    /// The source that is `back` places before the last one.
    pub(super) fn source(&self, back: usize) -> Option<Arg> {
        self.places().iter().rev().nth(back).copied()
    }

    /// The low `bytes` bytes of an operand.
    pub(super) fn words(&self, arg: Arg, bytes: u8) -> Option<Words> {
        match arg {
            Arg::Vector { number, size } if bytes <= size => Some(register_words(number, bytes)),
            Arg::Register(place) => Some(smallvec![part(Operand::Place(place), 0, bytes.min(8))]),
            Arg::Memory(memory) => {
                let address = self.address(memory);
                let Some(count) = memory.broadcast else {
                    return Some(self.ir.load_words(address, bytes));
                };
                let size = bytes.checked_div(count).filter(|size| matches!(size, 4 | 8))?;
                Some(self.ir.splat(self.ir.load(address, size), size, bytes))
            }
            _ => None,
        }
    }

    /// The last source, as wide as the destination.
    pub(super) fn last(&self) -> Option<Words> {
        self.words(self.source(0)?, self.width()?)
    }

    /// The source before the last, as wide as the destination.
    pub(super) fn previous(&self) -> Option<Words> {
        self.words(self.source(1)?, self.width()?)
    }

    /// The lowest lane of the last source.
    pub(super) fn scalar(&self, size: u8) -> Option<Operand> {
        self.words(self.source(0)?, size)?.first().copied()
    }

    /// Writes the destination. `bytes` is how much of it is written if it is memory.
    pub(super) fn put_bytes(&self, bytes: u8, words: &[Operand]) -> Option<()> {
        match (self.arg(0)?, self.operands.mask) {
            (Arg::Vector { number, size }, mask) => {
                let masked = mask.map(|mask| self.masked(number, size, mask, words));
                let count = if self.is_vex { Reg::VECTOR_WORDS } else { 2 };
                self.ir.write_register(number, count, masked.as_deref().unwrap_or(words));
            }
            (Arg::Memory(memory), None) => self.ir.store_words(self.address(memory), bytes, words),
            (Arg::Memory(memory), Some(mask)) => {
                let inputs = [words, &[whole(mask)]].concat();
                self.ir.store_opaque(self.address(memory), Const(bytes.into()), &inputs);
            }
            (Arg::Register(_), None) => self.put(Expr::Copy(*words.first()?))?,
            _ => return None,
        }
        Some(())
    }

    /// Writes the destination, which is a vector register.
    pub(super) fn put_words(&self, words: &[Operand]) -> Option<()> {
        self.put_bytes(self.width()?, words)
    }

    /// Writes the source before the last, with one lane replaced.
    pub(super) fn put_lane(&self, size: u8, index: u8, value: Expr) -> Option<()> {
        self.put_words(&self.ir.with_lane(self.previous()?, size, index, value)?)
    }

    fn masked(&self, number: u16, size: u8, mask: Reg, words: &[Operand]) -> Words {
        let old = if self.operands.zeroing { Words::new() } else { register_words(number, size) };
        self.ir.lanes(8, size / 8, |word| {
            Expr::Opaque(vec![lane(words, 8, word), lane(&old, 8, word), whole(mask)])
        })
    }

    fn moves(&self) -> Option<()> {
        match self.name {
            name if is_listed(WHOLE_MOVES, name) => {
                let bytes = self.width().unwrap_or(self.source(0)?.size());
                self.put_bytes(bytes, &self.words(self.source(0)?, bytes)?)
            }
            "movq" => self.put_bytes(8, &[self.scalar(8)?]),
            "movd" => {
                let size = if self.args().iter().any(|arg| arg.size() == 8) { 8 } else { 4 };
                self.put_bytes(size, &[self.scalar(size)?])
            }
            "movss" => self.move_scalar(4),
            "movsd" => self.move_scalar(8),
            "movlps" | "movlpd" => self.move_half(0),
            "movhps" | "movhpd" | "movlhps" => self.move_half(1),
            "movhlps" => self.put_lane(8, 0, Expr::Copy(lane(&self.last()?, 8, 1))),
            "pextrb" | "pextrw" | "pextrd" | "pextrq" => self.extract(suffix_size(self.name)?),
            "extractps" => self.extract(4),
            "pinsrb" | "pinsrw" | "pinsrd" | "pinsrq" => {
                let size = suffix_size(self.name)?;
                self.put_lane(size, self.immediate()? % (16 / size), Expr::Copy(self.scalar(size)?))
            }
            "insertps" => self.insert_single(),
            "pbroadcastb" | "pbroadcastw" | "pbroadcastd" | "pbroadcastq" => {
                self.broadcast(suffix_size(self.name)?)
            }
            name => self.block_move(name).or_else(|| self.resize(name.strip_prefix("pmov")?)),
        }
    }

    fn move_scalar(&self, size: u8) -> Option<()> {
        let value = self.scalar(size)?;
        if self.args().iter().any(|arg| matches!(arg, Arg::Memory(_))) {
            return self.put_bytes(size, &[value]);
        }
        self.put_lane(size, 0, Expr::Copy(value))
    }

    fn move_half(&self, half: u8) -> Option<()> {
        match self.arg(0)? {
            Arg::Memory(_) => self.put_bytes(8, &[lane(&self.words(self.arg(1)?, 16)?, 8, half)]),
            _ => self.put_lane(8, half, Expr::Copy(self.scalar(8)?)),
        }
    }

    fn extract(&self, size: u8) -> Option<()> {
        let source = self.words(self.arg(1)?, 16)?;
        self.put_bytes(size, &[lane(&source, size, self.immediate()? % (16 / size))])
    }

    fn insert_single(&self) -> Option<()> {
        let (control, kept) = (self.immediate()?, self.previous()?);
        let inserted = match self.source(0)? {
            Arg::Memory(_) => self.scalar(4)?,
            _ => lane(&self.last()?, 4, control >> 6),
        };
        self.put_words(&self.ir.gather(4, 4, |index| match index {
            _ if control >> index & 1 == 1 => Const(0),
            _ if index == control >> 4 & 3 => inserted,
            _ => lane(&kept, 4, index),
        }))
    }

    fn broadcast(&self, size: u8) -> Option<()> {
        let (source, width) = (self.words(self.source(0)?, size)?, self.width()?);
        if size < 8 {
            return self.put_words(&self.ir.splat(*source.first()?, size, width));
        }
        self.put_words(&source.iter().copied().cycle().take((width / 8).into()).collect::<Words>())
    }

    /// `vbroadcastss`, `vextracti128`, `vinsertf64x4` and the like.
    fn block_move(&self, name: &str) -> Option<()> {
        if let Some(block) = name.strip_prefix("broadcast") {
            return self.broadcast(block_size(block)?);
        }
        if let Some(block) = name.strip_prefix("extract") {
            let (size, from) = (block_size(block)?, self.arg(1)?);
            let source = self.words(from, from.size())?;
            let start = self.immediate()?.checked_rem(from.size() / size)? * (size / 8);
            return self.put_bytes(size, source.get(start.into()..(start + size / 8).into())?);
        }
        let size = block_size(name.strip_prefix("insert")?)?;
        let (mut result, block) = (self.previous()?, self.words(self.source(0)?, size)?);
        let start = usize::from(self.immediate()?.checked_rem(self.width()? / size)? * (size / 8));
        result.get_mut(start..start + block.len())?.copy_from_slice(&block);
        self.put_words(&result)
    }

    /// The end of `pmovzxbw`, `pmovsxdq` or `vpmovqd`, which extend or truncate each lane.
    fn resize(&self, suffix: &str) -> Option<()> {
        let (signed, from, to) = match *suffix.as_bytes() {
            [kind @ (b's' | b'z'), b'x', from, to] => (kind == b's', from, to),
            [from, to] => (false, from, to),
            _ => return None,
        };
        let (from, to, source) = (letter_size(from)?, letter_size(to)?, self.source(0)?);
        let count = if from < to { self.width()? / to } else { source.size() / from };
        let source = self.words(source, count * from)?;
        let resized = |index| extended(lane(&source, from, index), from, signed);
        self.put_bytes(count * to, &self.ir.lanes(to, count, resized))
    }
}

fn block_size(suffix: &str) -> Option<u8> {
    match suffix.get(1..)? {
        "s" => Some(4),
        "d" | "32x2" => Some(8),
        "128" | "32x4" | "64x2" => Some(16),
        "32x8" | "64x4" => Some(32),
        _ => None,
    }
}
