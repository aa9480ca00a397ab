//! macOS's ways to make pages fault. Its `MADV_DONTNEED` drops none.

use std::io;

use crate::bench::runner::os::{Fd, Mapping, checked};

impl Mapping {
    /// Private zeroes that fault a page at a time, as all do unless asked otherwise.
    pub fn of_small_pages(length: usize) -> io::Result<Mapping> {
        Mapping::private(length)
    }

    /// Gives up the pages of a private region, which is then untouched zeroes.
    pub fn discard(&self) -> io::Result<()> {
        let (start, length) = self.whole();
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: only this region is mapped over, and no reference leads into it.
        checked(unsafe { libc::mmap(start, length, access, flags, -1, 0) } as i64).map(drop)
    }

    /// Asks the kernel to drop the pages of a region of a file from memory.
    pub fn evict(&self, _: &Fd) -> io::Result<()> {
        let (start, length) = self.whole();
        // SAFETY: the region is ours, and its contents stay the file's.
        checked(unsafe { libc::msync(start, length, libc::MS_SYNC | libc::MS_INVALIDATE) })
            .map(drop)
    }
}
