//! The extensions that an aarch64 encoding needs.

use super::operands::{Arg, Vector, scalable_lane_size};
use crate::machine::{Decoded, Feature, Probe, has_stem, is_listed};

const ATOMIC_OPERATIONS: &str = "add clr eor set smax smin umax umin";

/// Each feature, with the stems of the mnemonics that it adds outside SVE. The first match counts.
const BY_STEM: [(&str, &str); 24] = [
    ("crc", "crc32"),
    ("rcpc", "ldapr"),
    ("rcpc2", "ldapur stlur"),
    ("lor", "ldlar stllr"),
    ("aes", "aes"),
    ("sha3", "sha512 eor3 rax1 xar bcax"),
    ("sha2", "sha1 sha256"),
    ("sm4", "sm3 sm4"),
    ("dotprod", "sdot udot"),
    ("i8mm", "smmla ummla usmmla usdot sudot"),
    ("bf16", "bfcvt bfdot bfmlal bfmmla"),
    ("fp16fml", "fmlal fmlsl"),
    ("rdma", "sqrdmlah sqrdmlsh"),
    ("fcma", "fcadd fcmla"),
    ("jscvt", "fjcvtzs"),
    ("frintts", "frint32 frint64"),
    ("flagm", "cfinv rmif setf"),
    ("flagm2", "axflag xaflag"),
    ("pauth", "pac aut xpac braa brab blraa blrab retaa retab ereta ldraa ldrab"),
    ("memtag", "irg gmi addg subg subp cmpp ldg stg stzg st2g stz2g"),
    ("mops", "cpy setp setm sete setg"),
    ("ls64", "ld64b st64b"),
    ("tme", "tstart tcommit tcancel ttest"),
    ("hbc", "bc."),
];

/// The stems that SVE2 adds to SVE.
const SVE2: &str = "adcl addhn addp bcax bdep bext bgrp bsl cadd cdot cmla eor3 eorbt eortb faddp \
    fcvtlt fcvtnt fcvtx flogb fmaxnmp fmaxp fminnmp fminp fmlal fmlsl hist match nmatch nbsl pmul \
    raddhn rshrn rsubhn saba sabdl sadalp saddl saddw sbcl shadd shrn shsub sli smaxp sminp smlal \
    smlsl smull sqabs sqcadd sqdml sqdmul sqneg sqrd sqrsh sqsh sqsubr sqxt srhadd sri srsh srsra \
    sshll ssra ssubl ssubw subhn suqadd tbx uaba uabdl uadalp uaddl uaddw uhadd uhsub umaxp uminp \
    umlal umlsl umull uqrsh uqsh uqsubr uqxt urecpe urhadd ursh ursqrte ursra ushll usqadd usra \
    usubl usubw whilege whilegt whilehi whilehs whilerw whilewr xar aes sm4 rax1";

pub(super) fn is_basic(bytes: &[u8]) -> bool {
    /// Each a mask and a value: addresses and immediates, moves and bit fields, direct branches,
    /// loads and stores at an offset, pairs of 64 bits, and arithmetic on shifted registers.
    const GROUPS: [(u32, u32); 9] = [
        (0x1f00_0000, 0x1000_0000),
        (0x1f80_0000, 0x1100_0000),
        (0x1e00_0000, 0x1200_0000),
        (0x7c00_0000, 0x1400_0000),
        (0x7c00_0000, 0x3400_0000),
        (0xff00_0010, 0x5400_0000),
        (0x3b00_0000, 0x3900_0000),
        (0xfa00_0000, 0xa800_0000),
        (0x1e00_0000, 0x0a00_0000),
    ];
    let word = bytes.try_into().map(u32::from_le_bytes);
    word.is_ok_and(|word| GROUPS.iter().any(|&(mask, value)| word & mask == value))
}

pub(super) fn probe(bytes: &[u8]) -> Option<Probe> {
    let word = u32::from_le_bytes(bytes.try_into().ok()?);
    match word & !0x1f {
        0xd538_0000 => Some(Probe::Model),
        0xd538_0400..=0xd538_07e0 => Some(Probe::FeatureRegister),
        _ => None,
    }
}

pub(super) fn is_atomic_update(name: &str) -> bool {
    let operation = name.strip_prefix("ld").or(name.strip_prefix("st"));
    has_stem("cas swp", name) || operation.is_some_and(|it| has_stem(ATOMIC_OPERATIONS, it))
}

/// `None` if the bytes are no instruction.
pub(super) fn features(decoded: &Decoded, args: &[Arg<'_>]) -> Option<Vec<Feature>> {
    let name = Some(decoded.mnemonic).filter(|name| !name.is_empty())?;
    let word = u32::from_le_bytes(decoded.bytes.try_into().ok()?);
    // Older processors run every hint as a no-op.
    let is_hint = word & 0xffff_f01f == 0xd503_201f;
    let needed = match word >> 25 & 0xf {
        _ if is_hint => Vec::new(),
        0b0000 if word >> 31 == 1 => match has_stem("fmop smop umop sumop usmop addha addva", name)
            && decoded.operands.contains(".d,")
        {
            true if name.starts_with('f') => vec!["sme", "sme-f64f64"],
            true => vec!["sme", "sme-i16i64"],
            false => vec!["sme"],
        },
        0b0010 => scalable(word, name, decoded.operands),
        _ => fixed(name, args),
    };
    Some(needed.into_iter().map(Feature::from).collect())
}

fn fixed(name: &str, args: &[Arg<'_>]) -> Vec<&'static str> {
    let has_lanes_of = |bytes: u8| {
        args.iter().any(|arg| matches!(arg, Arg::Vector(Vector { size, .. }) if *size == bytes))
    };
    let names = |wanted: &str| {
        args.iter()
            .any(|arg| matches!(arg, Arg::Name(it) if has_stem(wanted, &it.to_ascii_lowercase())))
    };
    let own = match name {
        _ if is_atomic_update(name) => Some("lse"),
        "pmull" | "pmull2" if has_lanes_of(16) => Some("aes"),
        "mrs" if names("rndr") => Some("rng"),
        "dc" if names("gva gzva") => Some("memtag"),
        "smstart" | "smstop" => Some("sme"),
        "sb" => Some("sb"),
        "wfet" | "wfit" => Some("wfxt"),
        _ => BY_STEM.iter().find(|(_, stems)| has_stem(stems, name)).map(|(feature, _)| *feature),
    };
    // Armv8.0 only converts half precision to and from the other floats.
    let is_half = has_stem("f scvtf ucvtf", name)
        && has_lanes_of(2)
        && !is_listed("fcvt fcvtl fcvtl2 fcvtn fcvtn2", name)
        && own != Some("fp16fml");
    own.into_iter().chain(is_half.then_some("fp16")).collect()
}

fn scalable(word: u32, name: &str, operands: &str) -> Vec<&'static str> {
    let lane = scalable_lane_size(operands).flatten();
    let is_unpredicated = !operands.contains(", p");
    let is_streaming = is_listed("addspl addsvl rdsvl psel revd sclamp uclamp", name);
    // SVE2 also gives some old mnemonics new forms.
    let is_second = has_stem(SVE2, name) && !is_listed("addpl", name)
        || is_listed("sqadd uqadd sqsub uqsub", name) && !is_unpredicated
        || is_listed("mul mla mls smulh umulh", name) && is_unpredicated && !operands.contains('#')
        || is_listed("ext splice", name) && operands.contains('{')
        || name == "tbl" && word >> 10 & 0x3f == 0b00_1010
        || has_stem("ldnt1 stnt1", name) && operands.contains("[z");
    let extra = match name {
        _ if is_streaming => return vec!["sme"],
        "bdep" | "bext" | "bgrp" => Some("sve2-bitperm"),
        "rax1" => Some("sve2-sha3"),
        "pmullb" | "pmullt" if lane == Some(16) => Some("sve2-aes"),
        "fmmla" if lane == Some(4) => Some("f32mm"),
        "fmmla" => Some("f64mm"),
        _ if has_stem("aes", name) => Some("sve2-aes"),
        _ if has_stem("sm4", name) => Some("sve2-sm4"),
        _ if has_stem("ld1ro", name) || has_stem("zip uzp trn", name) && lane == Some(16) => {
            Some("f64mm")
        }
        _ if has_stem("bf", name) => Some("bf16"),
        _ if is_listed("smmla ummla usmmla usdot sudot", name) => Some("i8mm"),
        _ => None,
    };
    [if is_second { "sve2" } else { "sve" }].into_iter().chain(extra).collect()
}
