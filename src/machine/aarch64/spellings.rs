//! The mnemonics that capstone's list lacks, and the aliases of those it has.

use crate::machine::vocabulary::{Wanted, paired};

const CONDITIONS: &str = "eq ne hs lo mi pl vs vc hi ls ge lt gt le al nv";
/// Aliases that capstone prints, but does not list.
const UNLISTED: &str = "bfc";

pub(super) fn any_further_mnemonic(is_wanted: Wanted<'_>) -> bool {
    CONDITIONS.split(' ').any(|it| is_wanted(&format!("b.{it}")) || is_wanted(&format!("bc.{it}")))
        || UNLISTED.split(' ').any(is_wanted)
}

/// gcc writes `bcs` for `b.hs`, and `sxtl` for an `sshll` by nothing.
pub(super) fn usual_spellings(word: &str) -> Vec<String> {
    if let Some(usual) = paired("sxtl=sshll sxtl2=sshll2 uxtl=ushll uxtl2=ushll2", word) {
        return vec![usual.to_owned()];
    }
    let condition = word.strip_prefix("b.").or(word.strip_prefix('b')).unwrap_or_default();
    let condition = paired("cs=hs cc=lo", condition).unwrap_or(condition);
    Vec::from_iter(CONDITIONS.split(' ').find(|&it| it == condition).map(|it| format!("b.{it}")))
}
