//! Every mnemonic that an architecture has, and the other ways in which people spell them.

use capstone::InsnId;

use super::Target;
use crate::base::arch::Arch;

/// Is offered mnemonics until it accepts one.
pub(crate) type Wanted<'w> = &'w mut dyn FnMut(&str) -> bool;

/// What x86_64 prints before a mnemonic.
pub(crate) const PREFIXES: &str = "lock rep repe repne repz repnz notrack bnd xacquire xrelease";

/// Whether `is_wanted` accepts any mnemonic of `arch`, those that the decoder lacks included.
pub(crate) fn any_mnemonic(arch: Arch, is_wanted: Wanted<'_>) -> bool {
    any_decoded(arch, is_wanted) || (Target::of(arch).any_further_mnemonic)(is_wanted)
}

pub(super) fn any_decoded(arch: Arch, is_wanted: Wanted<'_>) -> bool {
    let capstone = (Target::of(arch).capstone)();
    (1..).map_while(|id| capstone.insn_name(InsnId(id))).any(|name| is_wanted(&name))
}

/// What the decoder calls the instruction that people may write as `word`, where that differs.
pub(crate) fn usual_spellings(arch: Arch, word: &str) -> Vec<String> {
    (Target::of(arch).usual_spellings)(word)
}

/// The right-hand word of the `left=right` pair in `table` whose left is `word`.
pub(super) fn paired<'t>(table: &'t str, word: &str) -> Option<&'t str> {
    table.split(' ').filter_map(|pair| pair.split_once('=')).find(|it| it.0 == word).map(|it| it.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::decode;

    #[test]
    fn all_that_the_decoder_prints_is_in_it() {
        let mut random = fastrand::Rng::with_seed(3);
        for arch in Arch::ALL {
            let mut known = std::collections::HashSet::new();
            any_mnemonic(arch, &mut |name| {
                known.insert(name.to_owned());
                false
            });
            let mut missing = std::collections::BTreeSet::new();
            for round in 0..300_000 {
                let mut code = random.u128(..).to_le_bytes();
                // Random bytes seldom start a vector instruction or a system one.
                match arch {
                    Arch::X86_64 => code[0] = [code[0], 0x0f, 0xc4, 0xc5, 0x62, 0xf3][round % 6],
                    Arch::Aarch64 if round % 8 == 0 => code[2..4].copy_from_slice(&[3, 0xd5]),
                    Arch::Aarch64 => {}
                }
                let instruction = decode(arch, &code, 0);
                let words = instruction.mnemonic().split_whitespace();
                missing.extend(words.filter(|it| !known.contains(*it)).map(str::to_owned));
            }
            assert!(missing.is_empty(), "{missing:?}");
        }
    }
}
