//! The places in data and in aarch64 instructions that a relocated value is written to.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::image) enum Field {
    /// This many bytes, which the processor sign-extends.
    Signed(u8),
    Unsigned(u8),
    /// This many bytes, read either way.
    Bytes(u8),
    /// A count of words in this many bits: 26 in `b`, 19 in `b.cond` and `ldr`, 14 in `tbz`.
    Words(u8),
    Adr,
    Adrp,
    /// Bits 0 to 11, in `add` (0) or in a load or store of `1 << n` bytes.
    Low12(u8),
    /// Bits 12 to 23, in `add`.
    High12,
    /// The whole offset of an eight-byte load.
    Offset15,
    /// The nth 16 bits, in `movk` or an unchecked `movz`.
    Keep16(u8),
    /// The nth 16 bits, in `movz`, with nothing above them.
    Top16(u8),
    /// The nth 16 bits of a signed value, which choose between `movz` and `movn`.
    SignedTop16(u8),
}

fn fits_signed(value: u64, bits: u32) -> bool {
    matches!((value as i64) >> (bits - 1), 0 | -1)
}

fn fits_unsigned(value: u64, bits: u32) -> bool {
    value.checked_shr(bits).unwrap_or(0) == 0
}

fn insert(word: u32, value: u64, position: u32, bits: u32) -> u32 {
    let mask = ((1 << bits) - 1) << position;
    word & !mask | (value as u32) << position & mask
}

impl Field {
    pub fn is_instruction(self) -> bool {
        !matches!(self, Field::Signed(_) | Field::Unsigned(_) | Field::Bytes(_))
    }

    pub fn size(self) -> usize {
        match self {
            Field::Signed(size) | Field::Unsigned(size) | Field::Bytes(size) => size.into(),
            _ => 4,
        }
    }

    /// Writes `value` into `bytes`, which are [`Field::size`] long, unless it does not fit.
    pub fn write(self, bytes: &mut [u8], value: u64) -> Option<()> {
        let bits = 8 * bytes.len() as u32;
        let value = match self {
            Field::Signed(_) => fits_signed(value, bits).then_some(value)?,
            Field::Unsigned(_) => fits_unsigned(value, bits).then_some(value)?,
            Field::Bytes(_) => {
                (fits_signed(value, bits) || fits_unsigned(value, bits)).then_some(value)?
            }
            _ => self.encode(u32::from_le_bytes(*bytes.first_chunk()?), value)?.into(),
        };
        bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
        Some(())
    }

    fn encode(self, word: u32, value: u64) -> Option<u32> {
        const MOVZ_NOT_MOVN: u32 = 1 << 30;
        let is_aligned = |shift: u8| value.trailing_zeros() >= shift.into();
        let adr = |value: u64| insert(insert(word, value, 29, 2), value >> 2, 5, 19);
        let mov = |word, value: u64, group: u8| insert(word, value >> (16 * group), 5, 16);
        let through = |group: u8| 16 * (u32::from(group) + 1);
        match self {
            Field::Words(bits) => (is_aligned(2) && fits_signed(value, u32::from(bits) + 2))
                .then(|| insert(word, value >> 2, if bits == 26 { 0 } else { 5 }, bits.into())),
            Field::Adr => fits_signed(value, 21).then(|| adr(value)),
            Field::Adrp => fits_signed(value, 33).then(|| adr(value >> 12)),
            Field::Low12(shift) => {
                is_aligned(shift).then(|| insert(word, (value & 0xfff) >> shift, 10, 12))
            }
            Field::High12 => fits_unsigned(value, 24).then(|| insert(word, value >> 12, 10, 12)),
            Field::Offset15 => (is_aligned(3) && fits_unsigned(value, 15))
                .then(|| insert(word, value >> 3, 10, 12)),
            Field::Keep16(group) => Some(mov(word, value, group)),
            Field::Top16(group) => {
                fits_unsigned(value, through(group)).then(|| mov(word, value, group))
            }
            Field::SignedTop16(group) => {
                let is_negative = (value as i64) < 0;
                let word = if is_negative { word & !MOVZ_NOT_MOVN } else { word | MOVZ_NOT_MOVN };
                Field::Top16(group).encode(word, if is_negative { !value } else { value })
            }
            Field::Signed(_) | Field::Unsigned(_) | Field::Bytes(_) => None,
        }
    }
}
