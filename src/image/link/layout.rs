//! Gives addresses to an object's sections, its imports and the made-up tables.
//!
//! Code comes first and the imports next, so that aarch64's branches reach them however much data
//! there is. Everything usual stays below 2 GiB, which x86's absolute addresses need.

use std::ops::Range;

use crate::base::arch::Arch;
use crate::base::order::Order;
use crate::image::error::Problem;
use crate::image::imports::Imports;

/// Far from the small and the round numbers that code holds for other reasons.
const FIRST_ADDRESS: u64 = 0x1a2b_0000;
/// Code that runs off the end of a section must not reach the next one.
const GAP: u64 = 16;
const PAGE: u64 = 4096;
/// Half of what `bl` reaches.
const IMPORT_ROOM: u64 = 64 << 20;
const MAX_ADDRESS: u64 = 1 << 56;
/// The room that each thread-local import is given in a thread's block.
const THREAD_IMPORT_SIZE: u64 = 64;

/// A section or common symbol that needs an address.
#[derive(Clone, Copy)]
pub(in crate::image) struct Piece {
    pub size: u64,
    pub align: u64,
    pub is_code: bool,
    pub is_thread_local: bool,
}

pub(in crate::image) struct Demands {
    pub symbols: usize,
    pub imports: usize,
    pub has_ifuncs: bool,
}

pub(in crate::image) struct Layout {
    /// The start of each piece, in the order given.
    pub addresses: Vec<u64>,
    pub(super) got: Range<u64>,
    pub(super) thread_slots: Range<u64>,
    code: Range<u64>,
    ifunc_mirror: Range<u64>,
    imports: Range<u64>,
    import_spacing: u64,
    thread_block: Range<u64>,
}

struct Cursor(u64);

impl Cursor {
    fn take(&mut self, size: u64, align: u64) -> Result<Range<u64>, Problem> {
        // No instruction can tell an alignment beyond a page.
        let start = self.0.next_multiple_of(align.clamp(GAP, PAGE).next_power_of_two());
        let end = start.checked_add(size).filter(|end| *end < MAX_ADDRESS);
        let end = end.ok_or_else(|| Problem::corrupt("its sections are larger than any memory"))?;
        self.0 = end + GAP;
        Ok(start..end)
    }

    /// Places the chosen pieces, and returns the range that they take.
    fn place<'a>(
        &mut self,
        pieces: impl Iterator<Item = (&'a Piece, &'a mut u64)>,
    ) -> Result<Range<u64>, Problem> {
        let start = self.take(0, PAGE)?.start;
        for (piece, address) in pieces {
            *address = self.take(piece.size, piece.align)?.start;
        }
        Ok(start..self.0)
    }
}

impl Layout {
    pub fn new(pieces: &[Piece], demands: &Demands) -> Result<Layout, Problem> {
        let mut addresses = vec![0; pieces.len()];
        let mut cursor = Cursor(FIRST_ADDRESS);
        let (code, rest): (Vec<_>, Vec<_>) =
            pieces.iter().zip(&mut addresses).partition(|(piece, _)| piece.is_code);
        let (thread_local, mut data): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|(piece, _)| piece.is_thread_local);
        // An enormous array must not push the other variables out of reach.
        data.order_by_key(|(piece, _)| piece.size > IMPORT_ROOM);

        let code = cursor.place(code.into_iter())?;
        let ifunc_mirror =
            cursor.take(if demands.has_ifuncs { code.end - code.start } else { 0 }, PAGE)?;
        let import_count = demands.imports as u64;
        let import_spacing =
            (IMPORT_ROOM / import_count.max(1).next_power_of_two()).clamp(GAP, PAGE);
        let imports = cursor.take(import_count * import_spacing, PAGE)?;
        // One symbol takes several slots if it is used with several addends.
        let slots = demands.symbols as u64 + 1024;
        let got = cursor.take(8 * slots, PAGE)?;
        let thread_slots = cursor.take(16 * slots, GAP)?;
        let thread_block = cursor.place(thread_local.into_iter())?;
        cursor.place(data.into_iter())?;
        Ok(Layout {
            addresses,
            got,
            thread_slots,
            code,
            ifunc_mirror,
            imports,
            import_spacing,
            thread_block,
        })
    }

    pub fn got_start(&self) -> u64 {
        self.got.start
    }

    /// An empty table, with room for as many imports as were demanded.
    pub fn imports<'data>(&self) -> Imports<'data> {
        let Range { start: mirror, end } = self.ifunc_mirror;
        let resolvers = self.code.start..self.code.start + (end - mirror);
        Imports::new(self.imports.start, self.import_spacing, resolvers, mirror)
    }

    /// A made-up offset from the thread pointer, on the side of it that the ABI uses.
    pub(super) fn thread_offset(&self, arch: Arch, address: u64) -> u64 {
        let defined_size = (self.thread_block.end - self.thread_block.start).next_multiple_of(PAGE);
        let past_imports = |address: u64| {
            defined_size + (address - self.imports.start) / self.import_spacing * THREAD_IMPORT_SIZE
        };
        let offset = if self.imports.contains(&address) {
            past_imports(address)
        } else {
            address.wrapping_sub(self.thread_block.start)
        };
        match arch {
            Arch::X86_64 => offset.wrapping_sub(past_imports(self.imports.end)),
            Arch::Aarch64 => offset,
        }
    }
}
