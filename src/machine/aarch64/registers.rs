//! aarch64's registers by name, and where the IR keeps them.

use crate::machine::abi::{SECOND_THREAD_POINTER, THREAD_POINTER};
use crate::machine::ir::Reg;
use crate::machine::text::RegisterName;

pub(super) const LINK: Reg = Reg::general(30);
pub(super) const SP: Reg = Reg::general(31);
/// `fpcr` and `fpsr`.
pub(super) const FLOAT_CONTROL: Reg = Reg::special(2);
/// All that SVE adds: the predicates, and the vector registers above their low 16 bytes.
pub(super) const SCALABLE: Reg = Reg::special(3);

pub(super) fn register_name(reg: Reg) -> Option<String> {
    Some(match reg {
        SP => "sp".to_owned(),
        THREAD_POINTER => "tpidr_el0".to_owned(),
        SECOND_THREAD_POINTER => "tpidrro_el0".to_owned(),
        FLOAT_CONTROL => "fpcr".to_owned(),
        SCALABLE => "the SVE registers".to_owned(),
        _ if reg.is_general() => format!("x{}", reg.index()),
        _ => format!("v{}", reg.as_vector()?.0),
    })
}

pub(super) fn allocatable(word: &str) -> Option<RegisterName> {
    let (bank, size) = match word.bytes().next()? {
        b'x' => ('g', 8),
        b'w' => ('g', 4),
        b'b' => ('v', 1),
        b'h' => ('v', 2),
        b's' => ('v', 4),
        b'd' => ('v', 8),
        b'q' => ('v', 16),
        // Their size is in a suffix.
        b'v' | b'z' => ('v', 0),
        b'p' => ('k', 0),
        _ => return None,
    };
    let number = word[1..].parse().ok().filter(|&number| number < 32)?;
    Some(RegisterName { bank, number, size })
}
