//! Names for a linked ELF file's thread-local variables, which have offsets and no addresses.

use super::Image;
use super::error::file_part;
use super::memory::Fixups;
use super::sections::MADE_UP_ADDRESSES;
use crate::base::arch::Arch;

/// Each variable's symbol is put at this address plus its offset in the file's block.
pub(super) const BLOCK_START: u64 = 3 * MADE_UP_ADDRESSES;

/// The `PT_TLS` segment.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub size: u64,
    pub align: u64,
    /// Where the first bytes of each thread's block are copied from. The rest are zero.
    pub template: u64,
    pub template_size: u64,
    /// Where those bytes are in the file.
    pub file_offset: u64,
}

pub(super) fn address(offset: u64) -> Option<u64> {
    (offset < MADE_UP_ADDRESSES).then(|| BLOCK_START + offset)
}

impl Image<'_> {
    /// A made-up address, for [`Image::symbol_containing`], of the variable of an executable that
    /// is at `offset` from the thread pointer.
    pub fn thread_local_at(&self, offset: i64) -> Option<u64> {
        let Block { size, align, .. } = self.thread_block;
        // x86_64 puts the block just below the pointer, and aarch64 after two words above it.
        let offset = match self.arch {
            Arch::X86_64 => {
                size.checked_next_multiple_of(align.max(1))?.checked_add_signed(offset)?
            }
            Arch::Aarch64 => u64::try_from(offset).ok()?.checked_sub(align.max(16))?,
        };
        address(offset).filter(|_| offset < size && self.kind == super::FileKind::Executable)
    }

    /// If `address` is one of those, its offset in the file's block.
    pub fn thread_local_offset(&self, address: u64) -> Option<u64> {
        address.checked_sub(BLOCK_START).filter(|offset| *offset < MADE_UP_ADDRESSES)
    }

    /// Whether `address` is one of those, and in this file's block.
    pub fn is_thread_local(&self, address: u64) -> bool {
        self.thread_local_offset(address).is_some_and(|offset| offset < self.thread_block.size)
    }

    /// What [`Image::initial_value_at`] is for such an address, in each thread.
    pub(super) fn initial_thread_value(&self, address: u64, size: u8) -> Option<u64> {
        let (offset, block) = (self.thread_local_offset(address)?, self.thread_block);
        let size = block.template_size.saturating_sub(offset).min(size.into()) as u8;
        let start = block.template.checked_add(offset).filter(|&it| !self.is_thread_local(it))?;
        if size == 0 { Some(0) } else { self.initial_value_at(start, size) }
    }

    /// Where the first value of a variable is, and the bytes from there on. All after them are zero.
    pub fn initialiser(&self, variable: u64) -> (u64, &[u8]) {
        let Some(offset) = self.thread_local_offset(variable) else {
            return (variable, self.bytes_at(variable).unwrap_or_default());
        };
        let Block { template, template_size, file_offset, .. } = self.thread_block;
        let block = file_part(self.origin.data, file_offset, template_size, "").unwrap_or_default();
        (template.wrapping_add(offset), block.get(offset as usize..).unwrap_or_default())
    }

    /// Whether `slot` describes a thread-local variable, so that a call through it finds that.
    pub fn describes_thread_local(&self, slot: u64) -> bool {
        self.thread_local_of_slot(slot).is_some()
            || matches!(&self.fixups, Fixups::Applied(it) if it.thread_slots.contains(&slot))
            || self.section_at(slot).is_some_and(|(name, _)| name.ends_with("__thread_vars"))
    }

    /// The made-up address of the variable, perhaps an import, that the GOT slot at `slot` describes.
    pub fn thread_local_of_slot(&self, slot: u64) -> Option<u64> {
        let Fixups::Dynamic(relocations) = &self.fixups else { return None };
        relocations
            .thread_local(slot, &self.imports, || self.initial_pointer_at(slot.checked_add(8)?))
    }
}
