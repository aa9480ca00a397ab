//! SVE, whose vector length is not known. An instruction may mix all that it names into its first
//! operand and into the one word that stands for the rest of SVE's state.

use super::SCALABLE;
use super::operands::{parse_general, parse_vector};
use crate::machine::builder::{Builder, FLAGS, whole};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{BinaryOp, Expr, Operand, Reg};
use crate::machine::parse_number;

/// The architecture's limit on the size of a register.
const LONGEST_VECTOR: u64 = 256;

pub(super) fn lift(ir: &Builder, name: &str, operands: &str) -> Option<()> {
    if name.starts_with("prf") {
        return Some(());
    }
    let is_transfer = name.starts_with("ld") || name.starts_with("st");
    let (data, address) =
        operands.split_once('[').filter(|_| is_transfer).unwrap_or((operands, ""));
    let mut inputs: Vec<_> = registers(data).chain([SCALABLE]).map(whole).collect();
    if is_transfer {
        let (address, size) = extent(ir, data, address)?;
        if name.starts_with("st") {
            ir.store_opaque(address, size, &inputs);
            return Some(());
        }
        inputs.push(ir.load_opaque(address, size));
    }
    let mixed = ir.opaque(&inputs);
    let first = match data.split_once('}') {
        Some((list, _)) if is_transfer => list,
        _ => data.split(',').next()?,
    };
    // Only what writes a predicate sets the flags, and `cterm`, which writes nothing else.
    if first.starts_with('p') || name.starts_with("cterm") {
        ir.opaque_flags(&[FLAGS, mixed]);
    }
    if !name.starts_with("cterm") {
        let writes_general = registers(first).any(Reg::is_general);
        for reg in registers(first).chain((!writes_general).then_some(SCALABLE)) {
            ir.set(reg, Expr::Opaque(vec![mixed]));
        }
    }
    Some(())
}

/// The words of the general and vector registers that `text` names.
fn registers(text: &str) -> impl Iterator<Item = Reg> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).flat_map(|name| {
        let scalable = name.strip_prefix('z').and_then(|digits| digits.parse().ok());
        let vector =
            scalable.filter(|&number| number < 32).or(parse_vector(name).map(|v| v.number));
        let words =
            vector.into_iter().flat_map(|number| [0, 1].map(|word| Reg::vector(number, word)));
        words.chain(parse_general(name).and_then(|(reg, _)| reg))
    })
}

/// Where a contiguous transfer starts, and the most that it covers.
fn extent(ir: &Builder, data: &str, address: &str) -> Option<(Operand, Operand)> {
    let parts: Vec<_> = registers(address).collect();
    if !parts.iter().all(|reg| reg.is_general()) {
        return None;
    }
    let start = match parts[..] {
        [base] if !address.contains(',') => whole(base),
        [base, index] if !address.contains("xt") => {
            let shift = address
                .rsplit_once('#')
                .map_or(Some(0), |it| parse_number(it.1.trim_end_matches(']')))?;
            let offset = ir.binary(BinaryOp::ShiftLeft, 8, whole(index), Const(shift));
            ir.binary(BinaryOp::Add, 8, whole(base), offset)
        }
        _ => ir.opaque(&parts.into_iter().map(whole).collect::<Vec<_>>()),
    };
    let count = data.matches('.').count().max(1) as u64;
    Some((start, Const(count * LONGEST_VECTOR)))
}
