//! The operations of the IR, and their meaning on concrete values.

/// All ones in the low `size` bytes.
pub(crate) const fn mask(size: u8) -> u64 {
    if size >= 8 { u64::MAX } else { (1 << (size as u32 * 8)) - 1 }
}

/// The low `size` bytes of `value`, read as a signed number.
pub(crate) const fn sign_extend(value: u64, size: u8) -> i64 {
    let spare = 64 - size as u32 * 8;
    (value << spare) as i64 >> spare
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum UnaryOp {
    SwapBytes,
    ReverseBits,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    /// The same number in another format: integer to float, float to integer or to another
    /// float. Also a float's square root or rounding. The operand is not cut.
    Convert,
}

impl UnaryOp {
    /// The result at a width of `size` bytes, or `None` for floating point.
    pub fn apply(self, size: u8, value: u64) -> Option<u64> {
        let value = value & mask(size);
        let spare = 64 - u32::from(size) * 8;
        Some(match self {
            UnaryOp::SwapBytes => value.swap_bytes() >> spare,
            UnaryOp::ReverseBits => value.reverse_bits() >> spare,
            UnaryOp::CountOnes => value.count_ones().into(),
            UnaryOp::LeadingZeros => (value.leading_zeros() - spare).into(),
            UnaryOp::TrailingZeros => value.trailing_zeros().min(64 - spare).into(),
            UnaryOp::Convert => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BinaryOp {
    Add,
    Sub,
    Mul,
    MulHighUnsigned,
    MulHighSigned,
    /// Division by zero gives zero.
    DivUnsigned,
    DivSigned,
    /// The remainder by zero is the dividend.
    RemUnsigned,
    RemSigned,
    And,
    Or,
    Xor,
    /// A count of the width or more shifts everything out, so lifters mask it as the ISA does.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateRight,
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
}

impl BinaryOp {
    /// The result at a width of `size` bytes, or `None` for floating point.
    pub fn apply(self, size: u8, left: u64, right: u64) -> Option<u64> {
        let bits = u64::from(size) * 8;
        let (a, b, count) = (left & mask(size), right & mask(size), right);
        let (signed_a, signed_b) = (sign_extend(a, size), sign_extend(b, size));
        let result = match self {
            BinaryOp::Add => a.wrapping_add(b),
            BinaryOp::Sub => a.wrapping_sub(b),
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> bits) as u64,
            BinaryOp::MulHighSigned => {
                ((i128::from(signed_a) * i128::from(signed_b)) >> bits) as u64
            }
            BinaryOp::DivUnsigned => a.checked_div(b).unwrap_or(0),
            BinaryOp::DivSigned if b == 0 => 0,
            BinaryOp::DivSigned => signed_a.wrapping_div(signed_b) as u64,
            BinaryOp::RemUnsigned => a.checked_rem(b).unwrap_or(a),
            BinaryOp::RemSigned if b == 0 => a,
            BinaryOp::RemSigned => signed_a.wrapping_rem(signed_b) as u64,
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight if count >= bits => 0,
            BinaryOp::ShiftLeft => a << count,
            BinaryOp::ShiftRight => a >> count,
            BinaryOp::ShiftRightSigned => (signed_a >> count.min(63)) as u64,
            BinaryOp::RotateRight => match count % bits {
                0 => a,
                count => a >> count | a << (bits - count),
            },
            BinaryOp::FloatAdd | BinaryOp::FloatSub | BinaryOp::FloatMul | BinaryOp::FloatDiv => {
                return None;
            }
        };
        Some(result & mask(size))
    }
}

/// A question about the flags, phrased for `left - right`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Test {
    Equal,
    NotEqual,
    Below,
    BelowOrEqual,
    Above,
    AboveOrEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// The sign of the difference.
    Negative,
    NotNegative,
    /// Overflow or parity, set or clear.
    Other,
}

impl Test {
    /// The answer for flags given as aarch64's four bits, from the sign down to the overflow.
    pub fn holds_for(self, flags: u8) -> Option<bool> {
        let [negative, zero, carry, overflow] = [8, 4, 2, 1].map(|bit| flags & bit != 0);
        Some(match self {
            Test::Equal => zero,
            Test::NotEqual => !zero,
            Test::Below => !carry,
            Test::BelowOrEqual => !carry || zero,
            Test::Above => carry && !zero,
            Test::AboveOrEqual => carry,
            Test::Less => negative != overflow,
            Test::LessOrEqual => zero || negative != overflow,
            Test::Greater => !zero && negative == overflow,
            Test::GreaterOrEqual => negative == overflow,
            Test::Negative => negative,
            Test::NotNegative => !negative,
            Test::Other => return None,
        })
    }

    /// The answer for `left - right` at a width of `size` bytes.
    #[cfg(test)]
    pub fn holds(self, size: u8, left: u64, right: u64) -> Option<bool> {
        let (a, b) = (left & mask(size), right & mask(size));
        let (signed_a, signed_b) = (sign_extend(a, size), sign_extend(b, size));
        Some(match self {
            Test::Equal => a == b,
            Test::NotEqual => a != b,
            Test::Below => a < b,
            Test::BelowOrEqual => a <= b,
            Test::Above => a > b,
            Test::AboveOrEqual => a >= b,
            Test::Less => signed_a < signed_b,
            Test::LessOrEqual => signed_a <= signed_b,
            Test::Greater => signed_a > signed_b,
            Test::GreaterOrEqual => signed_a >= signed_b,
            Test::Negative => sign_extend(a.wrapping_sub(b), size) < 0,
            Test::NotNegative => sign_extend(a.wrapping_sub(b), size) >= 0,
            Test::Other => return None,
        })
    }
}
