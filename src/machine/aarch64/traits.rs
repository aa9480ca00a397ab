//! An aarch64 instruction's classes and lanes.

use super::features::is_atomic_update;
use super::operands::{self, Arg, Vector, scalable_lane_size};
use crate::machine::{
    Class, Classes, Decoded, Lanes, LengthMultiple, Traits, has_stem, is_listed, parse_number,
};

const EXCLUSIVE: &str = "ldxr ldxp ldaxr ldaxp stxr stxp stlxr stlxp";
const ORDERED: &str = "ldar ldax ldapr ldapur ldlar stlr stlx stlur stllr";
const FUSED: &str = "fmad fmsub fmsb fnmad fnmsub fnmsb fmla fmls fnmla fnmls fcmla bfml";
const SHUFFLES: &str = "dup ins umov smov ext zip1 zip2 uzp1 uzp2 trn1 trn2 tbl tbx rev rev16 \
    rev32 rev64 insr splice compact";

/// A quick test that every instruction with lanes passes.
pub(super) fn may_have_lanes(operands: &str) -> bool {
    operands.as_bytes().windows(2).any(|pair| matches!(pair, [b'v' | b'q' | b'z', b'0'..=b'9']))
}

pub(super) fn traits(decoded: &Decoded) -> Traits {
    let (name, args) = (decoded.mnemonic, &operands::parse(decoded)[..]);
    let is_atomic = is_atomic_update(name) || has_stem(EXCLUSIVE, name);
    let is_move = has_stem("mov fmov mvni ld st adr", name)
        && !is_atomic_update(name)
        && !(name == "adr" && decoded.operands.starts_with('z'));
    let is_bitwise = is_move || is_listed("and bic orr orn eor mvn bsl bit bif", name);
    let lanes = vector(args, decoded.operands).map(|(bytes, lane)| Lanes {
        vector_bits: u16::from(bytes) * 8,
        lane_bits: lane.filter(|_| !is_bitwise).map(|size| size * 8),
    });
    let is_zeroing = name == "eor" && matches!(args, [.., left, right] if left == right);
    let is_float = name.starts_with('f') && !is_listed("fmov fcsel fcpy fdup", name)
        || has_stem("scvtf ucvtf bfcvt bfdot bfml bfmmla", name);
    let is_predicate = |arg: &Arg<'_>| matches!(arg, Arg::Name(name) if matches!(name.as_bytes(), [b'p', b'0'..=b'9', ..]));

    let mut classes = Classes::default();
    for (holds, class) in [
        (is_move, Class::Move),
        (lanes.is_some() && !is_move && !is_zeroing, Class::Vector),
        (may_have_lanes(decoded.operands) && is_listed(SHUFFLES, name), Class::Shuffle),
        (is_float, Class::Float),
        (has_stem("sdiv udiv fdiv", name), Class::Divide),
        (name == "fsqrt", Class::Sqrt),
        (has_stem(FUSED, name), Class::Fma),
        (name == "cnt", Class::Popcount),
        (is_atomic, Class::Atomic),
        (has_stem(ORDERED, name), Class::Ordered),
        (name.starts_with("swp"), Class::Exchange),
        (is_listed("dmb dsb", name), Class::Fence),
        (is_listed("isb sb", name), Class::Serializing),
        (is_listed("bti hint paciasp autiasp pacibsp autibsp", name), Class::Hint),
        (args.iter().skip(1).any(is_predicate), Class::Masked),
    ] {
        classes.add_if(holds, class);
    }
    let length_multiple = length_multiple(decoded, args);
    Traits { classes, lanes, length_multiple, is_scalable: is_scalable(decoded) }
}

pub(super) fn is_scalable(decoded: &Decoded) -> bool {
    decoded.bytes.try_into().map_or(0, u32::from_le_bytes) >> 25 & 0xf == 0b0010
}

/// For `rdvl`, `addvl`, and the forms of `cntw`, `incw` and `decw` that count all the lanes.
fn length_multiple(decoded: &Decoded, args: &[Arg<'_>]) -> Option<LengthMultiple> {
    let (name, operands) = (decoded.mnemonic, decoded.operands);
    let factor = || Some(parse_number(operands.rsplit_once('#')?.1)? as i16);
    if matches!(name, "rdvl" | "addvl") {
        return Some(LengthMultiple {
            least: factor()?.checked_mul(16)?,
            is_added: name == "addvl",
        });
    }
    let (stem, letter) = name.split_at_checked(3)?;
    let lanes = 16 >> ["b", "h", "w", "d"].iter().position(|&it| it == letter)?;
    let sign = match (stem, args) {
        (_, [_, Arg::Name(pattern), ..]) if *pattern != "all" => return None,
        ("cnt" | "inc", [Arg::General { .. }, ..]) => 1,
        ("dec", [Arg::General { .. }, ..]) => -1,
        _ => return None,
    };
    Some(LengthMultiple {
        least: factor().unwrap_or(1).checked_mul(sign * lanes)?,
        is_added: stem != "cnt",
    })
}

/// The size of the widest vector among the operands, and that of the first one's lanes.
fn vector(args: &[Arg<'_>], text: &str) -> Option<(u8, Option<u8>)> {
    let whole = args.iter().filter_map(|arg| match *arg {
        Arg::Vector(vector) | Arg::List { first: vector, .. } => Some(vector),
        _ => None,
    });
    let mut whole = whole.filter(|vector| vector.index.is_none() && vector.bytes() >= 8);
    let fixed = whole.clone().filter(|it| it.count > 1 || it.size == 16).map(Vector::bytes).max();
    match fixed {
        Some(bytes) => Some((bytes, whole.find(|it| it.count > 1).map(|it| it.size))),
        None => scalable_lane_size(text).map(|lane| (16, lane.filter(|&size| size < 16))),
    }
}
