//! Linux's ways to share memory, and to make pages fault.

use std::io;

use crate::bench::runner::os::{Fd, Mapping};

impl Mapping {
    /// Zeroes that a child shares.
    pub fn shared(length: usize) -> io::Result<Mapping> {
        Mapping::new(length, libc::MAP_SHARED | libc::MAP_ANONYMOUS, -1, 0)
    }

    /// Private zeroes that fault a page at a time.
    pub fn of_small_pages(length: usize) -> io::Result<Mapping> {
        // One huge page would serve hundreds of touches. A kernel that has none refuses the advice.
        Mapping::private(length).inspect(|memory| drop(memory.advise(libc::MADV_NOHUGEPAGE)))
    }

    /// Gives up the pages of a private region, which is then untouched zeroes.
    pub fn discard(&self) -> io::Result<()> {
        self.advise(libc::MADV_DONTNEED)
    }

    /// Asks the kernel to drop the pages of a region of `file` from memory.
    pub fn evict(&self, file: &Fd) -> io::Result<()> {
        // The kernel evicts no page that is still mapped.
        self.advise(libc::MADV_DONTNEED)?;
        file.evict()
    }

    /// The word here, which the kernel may be changing.
    pub fn load_u32(&self) -> u32 {
        assert!(self.address().is_multiple_of(4));
        // SAFETY: the word is mapped and aligned.
        unsafe { self.span(4).cast::<u32>().read_volatile() }
    }
}
