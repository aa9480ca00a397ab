//! x86_64's shuffles whose pattern the instruction itself fixes.

use super::{Arg, Lift};
use crate::machine::ir::Operand::{self, Const};
use crate::machine::lanes::lane;

impl Lift<'_> {
    pub(super) fn shuffle(&self) -> Option<()> {
        match self.name {
            "punpcklbw" => self.interleave(1, 0),
            "punpcklwd" => self.interleave(2, 0),
            "punpckldq" | "unpcklps" => self.interleave(4, 0),
            "punpcklqdq" | "unpcklpd" => self.interleave(8, 0),
            "punpckhbw" => self.interleave(1, 1),
            "punpckhwd" => self.interleave(2, 1),
            "punpckhdq" | "unpckhps" => self.interleave(4, 1),
            "punpckhqdq" | "unpckhpd" => self.interleave(8, 1),
            "movddup" if self.width()? == 16 => self.put_words(&[self.scalar(8)?; 2]),
            "movddup" => self.permute(8, |index| Some(index & !1)),
            "movsldup" => self.permute(4, |index| Some(index & !1)),
            "movshdup" => self.permute(4, |index| Some(index | 1)),
            _ => self.shuffle_by(self.immediate()?),
        }
    }

    fn shuffle_by(&self, control: u8) -> Option<()> {
        let bit = |index: u8| control >> (index % 8) & 1;
        let of_four = |index: u8| index & !3 | control >> (index % 4 * 2) & 3;
        let (first, second) = (|index| Some((0, index)), |index| Some((1, index)));
        match self.name {
            "pshufd" | "permilps" => self.permute(4, |index| Some(of_four(index))),
            "permq" | "permpd" => self.permute(8, |index| Some(of_four(index))),
            "permilpd" => self.permute(8, |index| Some(index & !1 | bit(index))),
            "pshuflw" => self.permute(2, |i| Some(if i & 4 == 0 { of_four(i) } else { i })),
            "pshufhw" => self.permute(2, |i| Some(if i & 4 == 0 { i } else { of_four(i) })),
            "pslldq" => self.move_bytes(-i16::from(control)),
            "psrldq" => self.move_bytes(control.into()),
            "shufps" => self.mix(4, |index| Some((index >> 1 & 1, of_four(index)))),
            "shufpd" => self.mix(8, |index| Some((index & 1, index & !1 | bit(index)))),
            "pblendw" => self.mix(2, |index| Some((bit(index), index))),
            "pblendd" | "blendps" => self.mix(4, |index| Some((bit(index), index))),
            "blendpd" => self.mix(8, |index| Some((bit(index), index))),
            "palignr" => self.mix(1, |index| match (index % 16).saturating_add(control) {
                from @ 0..16 => second(index & !15 | from),
                from @ 16..32 => first(index & !15 | (from - 16)),
                _ => None,
            }),
            "alignd" | "alignq" => {
                let size = super::suffix_size(self.name)?;
                let count = self.width()? / size;
                self.mix(size, |index| match index + control % count {
                    from if from < count => second(from),
                    from => first(from - count),
                })
            }
            "perm2i128" | "perm2f128" => self.mix(8, |index| {
                let choice = control >> (index / 2 % 2 * 4);
                (choice & 8 == 0).then_some((choice >> 1 & 1, (choice & 1) * 2 + index % 2))
            }),
            "shufi32x4" | "shuff32x4" | "shufi64x2" | "shuff64x2" => {
                let words = self.width()? / 8;
                let block = |index| if words == 8 { of_four(index) } else { bit(index) };
                self.mix(8, |index| Some((index * 2 / words, block(index / 2) * 2 + index % 2)))
            }
            _ => None,
        }
    }

    /// Fills each lane from the lane of the last source that `pick` names, or with zero.
    fn permute(&self, size: u8, pick: impl Fn(u8) -> Option<u8>) -> Option<()> {
        let source = self.last()?;
        self.put_lanes(size, |index| pick(index).map_or(Const(0), |from| lane(&source, size, from)))
    }

    /// Fills each lane from the source, 0 or 1, and the lane that `pick` names, or with zero.
    fn mix(&self, size: u8, pick: impl Fn(u8) -> Option<(u8, u8)>) -> Option<()> {
        let Arg::Vector { .. } = self.source(1)? else { return None };
        let sources = [self.previous()?, self.last()?];
        self.put_lanes(size, |index| match pick(index) {
            Some((source, from)) => lane(&sources[usize::from(source)], size, from),
            None => Const(0),
        })
    }

    fn put_lanes(&self, size: u8, pick: impl Fn(u8) -> Operand) -> Option<()> {
        self.put_words(&self.ir.gather(size, self.width()? / size, pick))
    }

    /// Alternates the lanes of the lower or upper half of each 16-byte block of both sources.
    fn interleave(&self, size: u8, half: u8) -> Option<()> {
        let per_block = 16 / size;
        self.mix(size, |index| {
            let (block, within) = (index / per_block, index % per_block);
            Some((index % 2, block * per_block + half * per_block / 2 + within / 2))
        })
    }

    /// Moves the bytes of each 16-byte block down by `distance`, in the largest lanes that fit.
    fn move_bytes(&self, distance: i16) -> Option<()> {
        let size = 1 << distance.trailing_zeros().min(3);
        let per_block = 16 / size;
        self.permute(size, |index| {
            let from = u8::try_from(i16::from(index % per_block) + distance / i16::from(size));
            from.ok().filter(|&from| from < per_block).map(|from| index - index % per_block + from)
        })
    }
}
