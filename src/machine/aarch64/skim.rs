//! What aarch64 code may refer to, from its words alone.

use super::encoding::encoding;

pub(super) fn skim(code: &[u8], address: u64, targets: &mut Vec<u64>) -> bool {
    let (mut pages, mut lows, mut reads_timer) = (Vec::new(), Vec::new(), false);
    for (bytes, at) in code.as_chunks().0.iter().zip((address..).step_by(4)) {
        let word = u32::from_le_bytes(*bytes);
        let (base, low) = (word >> 5 & 31, u64::from(word >> 10 & 0xfff));
        match encoding(bytes, at).and_then(|it| it.target) {
            Some(page) if word >> 24 & 0x9f == 0x90 => pages.push((word & 31, page)),
            Some(target) => targets.push(target),
            // `add`, and `ldr` of a pointer or of a vector.
            None if word >> 22 == 0x244 => lows.push((base, low)),
            None if word >> 22 == 0x3e5 => lows.push((base, low * 8)),
            None if word >> 22 == 0x0f7 => lows.push((base, low * 16)),
            // `mrs` of one of the generic timer's registers, or of the cycle counter.
            None => reads_timer |= word >> 8 == 0xd5_3be0 || word >> 5 == 0xd53b_9d00 >> 5,
        }
    }
    // A page may be formed anywhere in the function, so each goes with every use of its register.
    pages.sort_unstable();
    pages.dedup();
    for (base, low) in lows {
        let own = pages[pages.partition_point(|it| it.0 < base)..].iter();
        targets.extend(own.take_while(|it| it.0 == base).map(|it| it.1.wrapping_add(low)));
    }
    reads_timer
}
