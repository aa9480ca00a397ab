//! Finds the addresses that code mentions, without decoding it. Bytes that only look like a
//! reference are reported too, so whatever matters is confirmed by a full analysis.

use crate::base::arch::Arch;
use crate::image::Image;
use crate::machine::ir::sign_extend;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mention {
    /// A call or jump to this address.
    Transfer(u64),
    /// The address as a value.
    Address(u64),
    /// A read of what the address holds.
    Read(u64),
}

/// Calls `found` with an address in each instruction that mentions something.
pub(super) fn scan(image: &Image<'_>, start: u64, code: &[u8], found: impl FnMut(u64, Mention)) {
    match image.arch() {
        Arch::X86_64 => scan_x86_64(start, code, image.is_position_dependent(), found),
        Arch::Aarch64 => scan_aarch64(start, code, found),
    }
}

fn scan_x86_64(start: u64, code: &[u8], is_absolute: bool, mut found: impl FnMut(u64, Mention)) {
    let is_rip_relative = |modrm: u8| modrm & 0xc7 == 0x05;
    for offset in 1..code.len().saturating_sub(3) {
        let before = if offset > 1 { code[offset - 2] } else { 0 };
        let mention = match (before, code[offset - 1]) {
            (_, 0xe8 | 0xe9) | (0x0f, 0x80..=0x8f) => Mention::Transfer,
            (0x8d, modrm) if is_rip_relative(modrm) => Mention::Address,
            (0x8b, modrm) if is_rip_relative(modrm) => Mention::Read,
            (0xff, 0x15 | 0x25) => Mention::Read,
            _ if is_absolute && has_immediate(&code[..offset]) => {
                found(start + offset as u64 - 1, Mention::Address(word(code, offset).into()));
                continue;
            }
            _ => continue,
        };
        let end = start + offset as u64 + 4;
        found(end - 5, mention(end.wrapping_add_signed(sign_extend(word(code, offset).into(), 4))));
    }
}

/// Whether these bytes end with a `mov` that lacks only its 32-bit immediate.
fn has_immediate(code: &[u8]) -> bool {
    matches!(
        code,
        [.., 0xb8..=0xbf]
            | [.., 0xc7, _]
            | [.., 0xc7, 0x40..=0x47, _]
            | [.., 0xc7, 0x80..=0x87, _, _, _, _]
    )
}

fn scan_aarch64(start: u64, code: &[u8], mut found: impl FnMut(u64, Mention)) {
    let signed = |field: u32, bits: u32| i64::from((field << (32 - bits)) as i32 >> (32 - bits));
    // What the latest `adrp` left in each register.
    let mut pages = [None; 32];
    for offset in (0..code.len().saturating_sub(3)).step_by(4) {
        let (word, at) = (word(code, offset), start + offset as u64);
        let distance = signed((word >> 5 & 0x7ffff) << 2 | word >> 29 & 3, 21);
        let page: Option<u64> = pages[(word >> 5 & 31) as usize];
        let in_page = |scale: u64| Some(page?.wrapping_add(u64::from(word >> 10 & 0xfff) * scale));
        let mention = match word {
            _ if word & 0x7c00_0000 == 0x1400_0000 => {
                Some(Mention::Transfer(at.wrapping_add_signed(signed(word, 26) * 4)))
            }
            _ if word & 0x9f00_0000 == 0x9000_0000 => {
                pages[(word & 31) as usize] =
                    Some((at & !0xfff).wrapping_add_signed(distance << 12));
                None
            }
            _ if word & 0x9f00_0000 == 0x1000_0000 => {
                Some(Mention::Address(at.wrapping_add_signed(distance)))
            }
            _ if word & 0xffc0_0000 == 0x9100_0000 => in_page(1).map(Mention::Address),
            _ if word & 0xffc0_0000 == 0xf940_0000 => in_page(8).map(Mention::Read),
            _ => None,
        };
        if let Some(mention) = mention {
            found(at, mention);
            if !matches!(mention, Mention::Transfer(_)) {
                pages[(word & 31) as usize] = None;
            }
        }
    }
}

fn word(code: &[u8], offset: usize) -> u32 {
    code[offset..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes))
}

#[cfg(test)]
mod tests {
    use super::Mention::*;
    use super::*;

    #[test]
    fn x86_64_calls_addresses_and_slots_are_found() {
        // call .+0x15; lea rsi, [rip+0x20]; call [rip-0x12]
        let code = b"\xe8\x10\0\0\0\x48\x8d\x35\x20\0\0\0\xff\x15\xee\xff\xff\xff";
        let mut found = Vec::new();
        scan_x86_64(0x1000, code, false, |_, mention| found.push(mention));
        assert_eq!(found, [Transfer(0x1015), Address(0x102c), Read(0x1000)]);
    }

    #[test]
    fn aarch64_pages_are_paired_with_their_offsets() {
        // bl .-4; adrp x0, .+0x1000; ldr x1, [x0, #16]; add x0, x0, #8; add x0, x0, #8
        let words = [0x97ff_ffff_u32, 0xb000_0000, 0xf940_0801, 0x9100_2000, 0x9100_2000];
        let mut found = Vec::new();
        scan_aarch64(0x1000, &words.map(u32::to_le_bytes).concat(), |_, m| found.push(m));
        assert_eq!(found, [Transfer(0xffc), Read(0x2010), Address(0x2008)]);
    }
}
