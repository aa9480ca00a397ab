//! Instructions to check: those of the system's libraries, and seeded random encodings.

use std::path::PathBuf;

use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use crate::base::arch::Arch;

/// How many times the usual number of random encodings to try.
pub(super) fn effort() -> usize {
    std::env::var("ASMGATE_ISA_EFFORT").map_or(1, |text| text.parse().expect("a whole number"))
}

pub(crate) fn library_path(arch: Arch, name: &str) -> PathBuf {
    let paths =
        [format!("/usr/lib/{arch}-linux-gnu/{name}"), format!("/usr/{arch}-linux-gnu/lib/{name}")];
    let found = paths.iter().map(PathBuf::from).find(|path| path.exists());
    found.unwrap_or_else(|| panic!("none of {paths:?} exists"))
}

/// Each distinct instruction of a system library, with how often it occurs.
pub(super) fn library(arch: Arch, name: &str) -> Vec<(Vec<u8>, usize)> {
    let bytes = std::fs::read(library_path(arch, name)).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let mut text = file.section_by_name(".text").unwrap().data().unwrap();
    let mut counts = FxHashMap::default();
    while !text.is_empty() {
        let size = match arch {
            Arch::X86_64 => Decoder::new(64, text, DecoderOptions::NONE).decode().len().max(1),
            Arch::Aarch64 => 4,
        };
        *counts.entry(text.split_off(..size).unwrap()).or_insert(0) += 1;
    }
    counts.into_iter().map(|(code, count)| (code.to_vec(), count)).collect()
}

/// Bytes that are likely to start with an instruction.
pub(super) fn random_code(arch: Arch, rng: &mut Rng) -> Vec<u8> {
    match arch {
        Arch::X86_64 => random_x86_64(rng),
        Arch::Aarch64 => random_aarch64(rng).to_le_bytes().to_vec(),
    }
}

fn random_x86_64(rng: &mut Rng) -> Vec<u8> {
    let mut code = Vec::new();
    while rng.u8(..8) == 0 {
        code.extend(rng.choice([0x2e, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3, 0x41, 0x48]));
    }
    // Many VEX and EVEX instructions exist only with no register in this field.
    let unused_source = if rng.bool() { 0x78 } else { 0 };
    match rng.u8(..8) {
        0 | 1 => code.extend([0xc4, rng.u8(..8) << 5 | rng.u8(1..4), rng.u8(..) | unused_source]),
        2..=4 => {
            let options = rng.u8(..) & if rng.bool() { 0xff } else { 0x68 } | unused_source & 8;
            code.extend([
                0x62,
                rng.u8(..16) << 4 | rng.u8(1..4),
                rng.u8(..) | 4 | unused_source,
                options,
            ]);
        }
        _ => {
            code.extend(
                rng.choice([None, None, Some(0x66), Some(0x66), Some(0xf2), Some(0xf3)]).flatten(),
            );
            code.extend(rng.bool().then(|| rng.u8(0x40..0x50)));
            let maps: [&[u8]; 6] = [&[], &[], &[0x0f], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];
            code.extend(maps[rng.usize(..maps.len())]);
        }
    }
    code.extend([rng.u8(..), rng.u8(..) | if rng.bool() { 0xc0 } else { 0 }]);
    // Small immediates are the ones that leave something of a shifted value.
    let limit = if rng.bool() { 0xff } else { 0x11 };
    code.extend(std::iter::repeat_with(|| rng.u8(..=limit)).take(10));
    code
}

fn random_aarch64(rng: &mut Rng) -> u32 {
    let mut word = rng.u32(..);
    if rng.u8(..3) == 0 {
        word |= 0b111 << 25;
    }
    // Aliases and corner cases have a register field that is all ones, zero, or equal to another.
    for field in [0, 5, 10, 16] {
        let value = match rng.u8(..12) {
            0 => 31,
            1 => 0,
            2 => word >> 5 & 31,
            _ => continue,
        };
        word = word & !(31 << field) | value << field;
    }
    word
}
