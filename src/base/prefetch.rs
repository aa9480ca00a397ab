//! Asks for memory before it is needed. A miss in the processor's cache costs as much as several
//! hundred instructions.

/// The size of a line of the cache, or a part of that.
const LINE: usize = 64;

/// Starts to fetch so many bytes from `start`, which need not be valid, and does not wait for them.
#[inline(always)]
pub(crate) fn prefetch<T>(start: *const T, bytes: usize) {
    for line in 0..bytes.div_ceil(LINE) {
        prefetch_line(start.wrapping_byte_add(line * LINE).cast());
    }
    prefetch_line(start.wrapping_byte_add(bytes - 1).cast());
}

#[inline(always)]
fn prefetch_line(_place: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_place);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _place, options(nostack, preserves_flags));
    }
}
