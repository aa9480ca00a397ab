//! The extensions that an x86_64 encoding needs, from iced-x86's tables.

use iced_x86::CpuidFeature::{self, *};
use iced_x86::{Decoder, DecoderOptions, Mnemonic};

use crate::machine::Feature;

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
