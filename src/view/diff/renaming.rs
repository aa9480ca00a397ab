//! Tells a renaming of registers from a change in which values an instruction uses.

use rustc_hash::FxHashSet;

use super::Pair;
use super::rows::{Row, operands, tokens};
use crate::machine::allocatable_register;

/// A register at any width.
pub(super) type Register = (char, u8);

/// The pairs of an old and a new register that stand for one value.
pub(super) struct Renaming(FxHashSet<(Register, Register)>);

impl Renaming {
    /// A pair counts if some instruction gives both a fresh value. One that is only read holds an
    /// argument, which has its register by the calling convention.
    pub fn between(left: &[Row], right: &[Row], pairs: &[Pair]) -> Renaming {
        let mut written = FxHashSet::default();
        for &pair in pairs {
            let Pair::Same(l, r) = pair else { continue };
            let both = registers(&left[l].code).zip(registers(&right[r].code));
            let outputs = outputs(&left[l].code).min(outputs(&right[r].code));
            written.extend(both.take(outputs));
        }
        Renaming(written)
    }

    pub fn explains(&self, old: &str, new: &str) -> bool {
        tokens(old).zip(tokens(new)).all(|(old, new)| {
            old == new
                || register(old).zip(register(new)).is_some_and(|pair| self.0.contains(&pair))
        })
    }
}

fn register(token: &str) -> Option<Register> {
    allocatable_register(token).map(|register| (register.bank, register.number))
}

pub(super) fn registers(code: &str) -> impl Iterator<Item = Register> {
    tokens(code).filter_map(register)
}

/// How many of an instruction's first registers it writes without reading them.
pub(super) fn outputs(code: &str) -> usize {
    const WRITERS: [&str; 23] = [
        "fcvt", "scvtf", "ucvtf", "rev", "rbit", "mov", "lea", "pop", "set", "cvt", "v", "kmov",
        "pmov", "bs", "tzcnt", "lzcnt", "ld", "adr", "cset", "mrs", "fmov", "sxt", "uxt",
    ];
    let pieces = operands(code);
    let pieces: Vec<_> = pieces.into_iter().filter(|piece| !matches!(*piece, " " | ",")).collect();
    let [mnemonic, first, rest @ ..] = &pieces[..] else { return 0 };
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    let clears = mnemonic.contains("xor") && rest == [*first];
    match *mnemonic {
        _ if keeps_first(code) => 0,
        "ldp" => 2,
        _ => usize::from(clears || rest.len() >= 2 || starts(&WRITERS)),
    }
}

/// Whether its first operand is memory, or a register that it only reads.
pub(super) fn keeps_first(code: &str) -> bool {
    const READERS: &str = "st cmp fcmp cmn tst test ccm fccm tb cb push bt ucomi comi ptest \
        vucomi vcomi vptest vtest";
    let first = code.split(',').next().unwrap_or_default();
    first.contains('[') || READERS.split(' ').any(|it| code.starts_with(it))
}
