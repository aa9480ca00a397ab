//! An x86_64 instruction's classes and lanes.

use super::operands::{Arg, Operands, letter_size, without_prefixes};
use super::prefixes::Prefixes;
use super::registers::RSP;
use crate::machine::{Class, Classes, Decoded, Lanes, Traits, has_stem, is_listed};

const X87_MOVES: &str = "fld fld1 fldz fst fstp fxch";
/// These neither compute with floats nor move them.
const X87_CONTROL: &str = "fldcw fldenv fn fst fsave frstor fxsave fxrstor ffree fdecstp fincstp \
    fcmov fld femms";
/// Stems that end in a floating-point format, but only move or mask bits.
const BITWISE: &str = "and or xor blend shuf unpck perm broadcast extract insert test gather \
    scatter maskmov expand compress";
const SHUFFLES: &str = "shuf pshuf unpck punpck perm broadcast pbroadcast insert extract pinsr \
    pextr palignr align pslldq psrldq blendp pblendw pblendd gather pgather scatter pscatter maskmov \
    pmaskmov expand pexpand compress pcompress";

/// A quick test that every instruction with lanes passes.
pub(super) fn may_have_lanes(operands: &str) -> bool {
    operands.as_bytes().windows(2).any(|pair| pair == b"mm")
}

pub(super) fn traits(decoded: &Decoded) -> Traits {
    let operands = Operands::parse(decoded);
    let args = &operands.args[..];
    let vectors = args.iter().filter(|arg| matches!(arg, Arg::Vector { .. }));
    let widest = vectors.map(|arg| arg.size()).max();
    let whole = without_prefixes(decoded.mnemonic);
    let name = whole.strip_prefix('v').filter(|_| widest.is_some()).unwrap_or(whole);
    let is_x87 = name.starts_with('f') && widest.is_none();
    let is_move = has_stem("mov push lea lddqu", name) && !name.starts_with("movmsk")
        || is_listed("pop popfq", name)
        || is_listed(X87_MOVES, name);
    let format = widest.and(float_format(name));
    let lanes = widest.filter(|_| !is_scalar(name, format)).map(|bytes| Lanes {
        vector_bits: u16::from(bytes) * 8,
        lane_bits: lane_size(name, format).filter(|_| !is_move).map(|size| size * 8),
    });
    let is_zeroing =
        has_stem("xorp pxor psub", name) && matches!(args, [.., left, right] if left == right);
    let is_locked = Prefixes::scan(decoded.bytes).is_locked();
    let has_memory = args.iter().any(|arg| matches!(arg, Arg::Memory(_)));
    // Compilers write a full barrier as a locked update that changes nothing.
    let is_idle_update = matches!(args, [Arg::Memory(top), Arg::Immediate(0)]
        if top.base.is_some_and(|base| base.reg == RSP));

    let is_narrow_float = |arg: &Arg| matches!(arg, Arg::Memory(_)) && arg.size() <= 8;

    let mut classes = Classes::default();
    for (holds, class) in [
        (is_move, Class::Move),
        (lanes.is_some() && !is_move && !is_zeroing, Class::Vector),
        (widest.is_some() && has_stem(SHUFFLES, name), Class::Shuffle),
        (format.is_some() && !has_stem("mov", name) && !has_stem(BITWISE, name), Class::Float),
        (
            name.starts_with("cvt") || is_x87 && !is_move && !has_stem(X87_CONTROL, name),
            Class::Float,
        ),
        // The x87's registers hold only its own format, so these convert.
        (
            is_x87 && is_listed("fld fst fstp", name) && args.iter().any(is_narrow_float),
            Class::Float,
        ),
        (has_stem("div idiv fdiv fidiv fprem", name), Class::Divide),
        (has_stem("sqrt fsqrt", name), Class::Sqrt),
        (has_stem("fmadd fmsub fnmadd fnmsub fcmadd", name), Class::Fma),
        (name.starts_with("popcnt"), Class::Popcount),
        (is_locked || name == "xchg" && has_memory, Class::Atomic),
        (name.starts_with("movnt"), Class::Ordered),
        (name == "xchg", Class::Exchange),
        (is_listed("lfence mfence sfence", name) || is_locked && is_idle_update, Class::Fence),
        (is_listed("lfence serialize", name), Class::Serializing),
        (is_listed("push pop", name), Class::Stack),
        (is_listed("endbr64 vzeroupper", name), Class::Hint),
        (
            operands.mask.is_some() || whole.starts_with('v') && name.contains("maskmov"),
            Class::Masked,
        ),
        (is_x87, Class::X87),
    ] {
        classes.add_if(holds, class);
    }
    Traits { classes, lanes, length_multiple: None, is_scalable: false }
}

/// Whether the floats that a name ends in are scalar, and their size.
fn float_format(name: &str) -> Option<(bool, u8)> {
    let is_integer = name.starts_with('p') && !name.starts_with("perm");
    let size = match name.as_bytes().last().filter(|_| !is_integer)? {
        b'h' => 2,
        b's' => 4,
        b'd' => 8,
        _ => return None,
    };
    match name.as_bytes()[name.len().checked_sub(2)?] {
        b's' => Some((true, size)),
        b'p' => Some((false, size)),
        _ => None,
    }
}

fn is_scalar(name: &str, format: Option<(bool, u8)>) -> bool {
    format.is_some_and(|(is_scalar, _)| is_scalar) && !name.starts_with("broadcast")
        || name.starts_with("cvt") && name.ends_with("si")
        || has_stem("pinsr pextr insertps extractps movlp movhp", name)
        || is_listed("movd movq", name)
}

fn lane_size(name: &str, format: Option<(bool, u8)>) -> Option<u8> {
    let converted = name.strip_prefix("cvt").and_then(|_| name.strip_suffix('q'));
    match format {
        _ if has_stem("pand por pxor ptest andp andnp orp xorp pternlog", name) => None,
        _ if is_listed("pslldq psrldq", name) => None,
        Some((_, size)) => Some(size),
        None if converted.is_some() => letter_size(converted?.bytes().last()?),
        None => letter_size(name.strip_prefix('p')?.bytes().last()?),
    }
}
