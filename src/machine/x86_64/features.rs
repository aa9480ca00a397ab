//! The extensions that an x86_64 encoding needs, from iced-x86's tables.

use iced_x86::CpuidFeature::{self, *};
use iced_x86::{Decoder, DecoderOptions, Mnemonic};

use super::prefixes::Prefixes;
use crate::machine::{Feature, Probe};

fn past_prefixes(bytes: &[u8]) -> &[u8] {
    &bytes[Prefixes::scan(bytes).len()..]
}

pub(super) fn is_basic(bytes: &[u8]) -> bool {
    match past_prefixes(bytes) {
        [0x0f, second, ..] => matches!(
            second,
            0x10 | 0x11 | 0x1f | 0x28 | 0x29 | 0x40..=0x6f | 0x7e..=0x9f | 0xaf | 0xb6 | 0xb7 | 0xbe | 0xbf
        ),
        // The vector prefixes, `sahf`, `lahf`, `fisttp`, `xabort` and `xbegin`.
        [0x62 | 0x8f | 0xc4 | 0xc5 | 0xd5 | 0x9e | 0x9f | 0xdb | 0xdd | 0xdf, ..] => false,
        [0xc6 | 0xc7, 0xf8, ..] => false,
        _ => true,
    }
}

pub(super) fn probe(bytes: &[u8]) -> Option<Probe> {
    match past_prefixes(bytes) {
        [0x0f, 0xa2] => Some(Probe::Identify),
        [0x0f, 0x01, 0xd0] => Some(Probe::SavedState),
        [0x0f, 0x1e, 0xc8..=0xcf] if bytes[0] == 0xf3 => Some(Probe::OnlyWith("shstk")),
        [0x0f, 0xa3, ..] => Some(Probe::BitTest),
        [0x0f, 0xba, form, ..] if form >> 3 & 7 == 4 => Some(Probe::BitTest),
        _ => None,
    }
}

/// `None` if the bytes are no instruction.
pub(super) fn features(bytes: &[u8]) -> Option<Vec<Feature>> {
    let instruction = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
    // Older processors run these as no-ops, or as `bsf`.
    let is_harmless = matches!(
        instruction.mnemonic(),
        Mnemonic::Endbr32
            | Mnemonic::Endbr64
            | Mnemonic::Rdsspd
            | Mnemonic::Rdsspq
            | Mnemonic::Tzcnt
    );
    let needed = instruction.cpuid_features().iter().filter(|_| !is_harmless);
    let mut features: Vec<Feature> = needed.filter_map(|&feature| name(feature)).collect();
    // iced-x86 has no feature for these, as only their 64-bit forms need one.
    if matches!(instruction.mnemonic(), Mnemonic::Lahf | Mnemonic::Sahf) {
        features.push("sahf".into());
    }
    (!instruction.is_invalid()).then_some(features)
}

/// `None` for what every x86-64 processor has.
fn name(feature: CpuidFeature) -> Option<Feature> {
    Some(Feature::from(match feature {
        INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | CPUID | TSC | MSR | CX8
        | CMOV | FPU | FPU287 | FPU387 | MMX | FXSR | SSE | SSE2 | CLFSH | SYSCALL
        | MULTIBYTENOP | PAUSE | RDPMC => return None,
        // Older processors run these as no-ops.
        CLDEMOTE | MPX | PREFETCHITI => return None,
        MONITOR => "mwait",
        MONITORX => "mwaitx",
        PADLOCK_ACE | PADLOCK_PHE | PADLOCK_PMM | PADLOCK_RNG | PADLOCK_GMI => "padlock",
        SSE4_1 => "sse4.1",
        SSE4_2 => "sse4.2",
        CMPXCHG16B => "cx16",
        BMI1 => "bmi",
        PCLMULQDQ => "pclmul",
        RDRAND => "rdrnd",
        PREFETCHW => "prfchw",
        CET_SS => "shstk",
        HLE_or_RTM => "rtm",
        D3NOW => "3dnow",
        D3NOWEXT => "3dnowa",
        AMX_TILE => "amx-tile",
        AMX_INT8 => "amx-int8",
        AMX_BF16 => "amx-bf16",
        AMX_FP16 => "amx-fp16",
        _ => return Some(format!("{feature:?}").replace('_', "").to_ascii_lowercase().into()),
    }))
}
