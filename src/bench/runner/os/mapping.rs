//! Memory that is handed to the loops. No Rust reference into it outlives a method, so the loops
//! and the kernel are free to write to it.

use std::sync::Arc;
use std::{io, ptr, slice};

use super::{Fd, checked, page_size};

/// A place in a mapped region, which lasts as long as any place in it.
#[derive(Clone, Debug)]
pub(in crate::bench::runner) struct Mapping {
    region: Arc<Region>,
    offset: usize,
}

#[derive(Debug)]
struct Region {
    address: usize,
    length: usize,
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: this was the region's last owner.
        unsafe { libc::munmap(self.address as *mut _, self.length) };
    }
}

impl Mapping {
    /// Zeroes that a child gets a copy of.
    pub fn private(length: usize) -> io::Result<Mapping> {
        Mapping::new(length, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
    }

    pub fn of_file(file: &Fd, offset: usize, length: usize) -> io::Result<Mapping> {
        Mapping::new(length, libc::MAP_SHARED, file.raw(), offset)
    }

    /// Private zeroes at a multiple of `alignment`.
    pub fn aligned(length: usize, alignment: usize) -> io::Result<Mapping> {
        let roomy = Mapping::private(length + alignment)?;
        Ok(roomy.at(roomy.address().next_multiple_of(alignment) - roomy.address()))
    }

    /// A private copy of `values`.
    pub fn holding<T: Copy>(values: &[T]) -> io::Result<Mapping> {
        let mapping = Mapping::private(size_of_val(values))?;
        mapping.write(values);
        Ok(mapping)
    }

    pub(super) fn new(length: usize, flags: i32, fd: i32, offset: usize) -> io::Result<Mapping> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so nothing is mapped over.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, access, flags, fd, offset as _) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Mapping { region: Arc::new(Region { address: start as usize, length }), offset: 0 })
    }

    /// The place `offset` bytes further on.
    pub fn at(&self, offset: usize) -> Mapping {
        Mapping { region: Arc::clone(&self.region), offset: self.offset + offset }
    }

    pub fn address(&self) -> usize {
        self.region.address + self.offset
    }

    /// The start of `length` bytes, all inside the region.
    pub(super) fn span(&self, length: usize) -> *mut u8 {
        assert!(self.offset + length <= self.region.length, "an access overran its mapping");
        self.address() as *mut u8
    }

    pub fn piece(&self, length: usize) -> libc::iovec {
        libc::iovec { iov_base: self.span(length).cast(), iov_len: length }
    }

    pub fn write<T: Copy>(&self, values: &[T]) {
        let length = size_of_val(values);
        // SAFETY: the span is mapped and writable, and no reference leads into it.
        unsafe { self.span(length).copy_from_nonoverlapping(values.as_ptr().cast(), length) }
    }

    pub fn clear(&self, length: usize) {
        // SAFETY: as for `write`.
        unsafe { self.span(length).write_bytes(0, length) }
    }

    pub fn starts_with(&self, bytes: &[u8]) -> bool {
        // SAFETY: the span is mapped, and no loop runs on it while this thread compares.
        unsafe { slice::from_raw_parts(self.span(bytes.len()), bytes.len()) == bytes }
    }

    /// The start and the length of the whole region.
    pub(super) fn whole(&self) -> (*mut libc::c_void, usize) {
        (self.region.address as *mut _, self.region.length)
    }

    /// Gives `MADV_` advice on the whole region.
    pub fn advise(&self, advice: i32) -> io::Result<()> {
        let (start, length) = self.whole();
        // SAFETY: the region is ours, and no reference into it could see it change.
        checked(unsafe { libc::madvise(start, length, advice) }).map(drop)
    }

    /// For each page of the region, whether its data is in memory.
    pub fn residency(&self) -> io::Result<Vec<bool>> {
        let (start, length) = self.whole();
        let mut pages = vec![0u8; length.div_ceil(page_size())];
        // SAFETY: there is a byte for each page.
        checked(unsafe { libc::mincore(start, length, pages.as_mut_ptr().cast()) })?;
        Ok(pages.into_iter().map(|page| page & 1 == 1).collect())
    }
}
