//! The mnemonics that capstone's list lacks, and the aliases and AT&T spellings of those it has.

use iced_x86::Mnemonic;

use crate::base::arch::Arch;
use crate::machine::vocabulary::{PREFIXES, Wanted, any_decoded, paired};

const CONDITIONS: &str =
    "z=e nz=ne c=b nae=b nc=ae nb=ae na=be nbe=a nge=l nl=ge ng=le nle=g pe=p po=np";
const ALIASES: &str = "sal=shl shl=sal repz=repe repnz=repne loopz=loope loopnz=loopne fwait=wait \
    xlat=xlatb cbtw=cbw cwtl=cwde cltq=cdqe cwtd=cwd cltd=cdq cqto=cqo movslq=movsxd movzbw=movzx \
    movzbl=movzx movzbq=movzx movzwl=movzx movzwq=movzx movsbw=movsx movsbl=movsx movsbq=movsx \
    movswl=movsx movswq=movsx movsl=movsd stosl=stosd lodsl=lodsd scasl=scasd cmpsl=cmpsd \
    fcomip=fcompi fucomip=fucompi";

/// A comparison's constant is printed as part of its name: `vcmpltps`.
const PREDICATES: &str = "eq lt le unord neq nlt nle ord eq_uq nge ngt false neq_oq ge gt true eq_os \
    lt_oq le_oq unord_s neq_us nlt_uq nle_uq ord_s eq_us nge_uq ngt_uq false_os neq_os ge_oq gt_oq true_us";
const COMPARISONS: [(&str, &str); 4] = [
    ("cmp", "ps pd ss sd"),
    ("vcmp", "ps pd ss sd"),
    ("vpcmp", "b w d q ub uw ud uq"),
    ("vpcom", "b w d q ub uw ud uq"),
];

pub(super) fn any_further_mnemonic(is_wanted: Wanted<'_>) -> bool {
    for (stem, types) in COMPARISONS {
        for predicate in PREDICATES.split(' ') {
            if types.split(' ').any(|kind| is_wanted(&[stem, predicate, kind].concat())) {
                return true;
            }
        }
    }
    PREFIXES.split(' ').any(&mut *is_wanted)
        || Mnemonic::values().any(|it| is_wanted(&format!("{it:?}").to_ascii_lowercase()))
}

pub(super) fn usual_spellings(word: &str) -> Vec<String> {
    if let Some(usual) = alias(word) {
        return vec![usual];
    }
    // AT&T ends a name with the operand's size, but `setb` and `movq` are names of their own.
    let is_own = || any_decoded(Arch::X86_64, &mut |name| name == word);
    let Some(stem) = word.strip_suffix(['b', 'w', 'l', 'q']).filter(|_| !is_own()) else {
        return Vec::new();
    };
    alias(stem).into_iter().chain([stem.to_owned()]).collect()
}

fn alias(word: &str) -> Option<String> {
    let conditional = |stem| Some([stem, paired(CONDITIONS, word.strip_prefix(stem)?)?].concat());
    ["j", "set", "cmov"]
        .into_iter()
        .find_map(conditional)
        .or(paired(ALIASES, word).map(str::to_owned))
}
