//! Patterns on mnemonics.

use crate::base::arch::Arch;
use crate::image::NamePattern;
use crate::machine;

/// A glob on mnemonics, in either case. A whole name may be an alias, or AT&T's.
#[derive(Clone, Debug)]
pub(crate) struct MnemonicPattern {
    written: NamePattern,
    /// What the decoder calls it, where that differs.
    usual: Vec<String>,
}

impl MnemonicPattern {
    pub fn new(glob: &str) -> MnemonicPattern {
        let written = NamePattern::new(&glob.to_ascii_lowercase());
        let arches = Arch::ALL.into_iter().filter(|_| !written.is_glob());
        let usual =
            arches.flat_map(|arch| machine::usual_spellings(arch, written.as_str())).collect();
        MnemonicPattern { written, usual }
    }

    pub fn as_str(&self) -> &str {
        self.written.as_str()
    }

    /// Whether it matches the mnemonic, or its prefix or its stem: `rep movsb` has both.
    pub fn matches(&self, mnemonic: &str) -> bool {
        let matches =
            |word: &str| self.written.matches(word) || self.usual.iter().any(|it| it == word);
        // objdump writes `rep movs` and leaves the size to the operands.
        let is_unsized = || {
            mnemonic.contains(' ')
                && mnemonic.strip_suffix(['b', 'w', 'd', 'q']).is_some_and(matches)
        };
        matches(mnemonic)
            || is_unsized()
            || (mnemonic.contains(' ') && mnemonic.split(' ').any(matches))
    }

    /// Whether it misses `mnemonic` only by AVX's `v`.
    pub fn nearly_matches(&self, mnemonic: &str) -> bool {
        let near = || mnemonic.strip_prefix('v').is_some_and(|it| self.matches(it));
        !self.matches(mnemonic) && (near() || self.matches(&format!("v{mnemonic}")))
    }

    /// Whether some instruction of some architecture could match it.
    pub fn is_possible(&self) -> bool {
        let is_named = |pattern: &MnemonicPattern| {
            let matches = |name: &str| pattern.matches(name);
            Arch::ALL.into_iter().any(|arch| machine::any_mnemonic(arch, &mut { matches }))
        };
        match self.as_str().rsplit_once(' ') {
            Some((prefixes, stem)) => {
                let words = [prefixes, stem].map(MnemonicPattern::new);
                machine::PREFIXES.split(' ').any(|it| words[0].matches(it)) && is_named(&words[1])
            }
            None => is_named(self),
        }
    }
}
