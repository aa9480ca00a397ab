//! Collects the pointers that dyld writes, from each of the three ways in which a file lists them.

use object::LittleEndian as LE;
use object::macho;
use object::read::macho::{Fixup, Section as _, Segment as _};
use rustc_hash::FxHashMap;

use super::symbols::without_underscore;
use super::{File, holds_slots};
use crate::base::order::Order;
use crate::image::Image;
use crate::image::error::Problem;
use crate::image::imports::Imports;
use crate::image::sections::Sections;
use crate::image::symbols::Scope;

/// Sorted addresses, each with its pointer.
pub(super) fn read<'data>(
    file: &File<'data>,
    image: &mut Image<'data>,
) -> Result<Vec<(u64, u64)>, Problem> {
    let Image { symbols, imports, sections, .. } = image;
    let global = symbols.all().iter().filter(|symbol| symbol.scope != Scope::Local);
    let defined = global.map(|symbol| (symbols.name_bytes(symbol.name), symbol.address)).collect();
    let mut reader = Reader { file, sections, imports, defined, pointers: Vec::new() };
    if let Some(table) = file.table(macho::LC_DYLD_CHAINED_FIXUPS) {
        reader.chained_fixups(table)?;
    } else if let Some(info) = file.dyld_info {
        reader.opcodes(info)?;
    } else if let Some(table) = file.dynamic_symbols {
        reader.indirect_symbols(table)?;
    }
    // The last write wins: a lazy slot is first rebased to point at its helper, and then bound.
    let mut pointers = reader.pointers;
    pointers.reverse();
    pointers.order_by_key(|(address, _)| *address);
    pointers.dedup_by_key(|(address, _)| *address);
    Ok(pointers)
}

struct Reader<'a, 'data> {
    file: &'a File<'data>,
    sections: &'a Sections<'data>,
    imports: &'a mut Imports<'data>,
    defined: FxHashMap<&'a [u8], u64>,
    pointers: Vec<(u64, u64)>,
}

impl<'data> Reader<'_, 'data> {
    fn write(&mut self, address: u64, pointer: u64) -> Result<(), Problem> {
        // One opcode can repeat without end, but each pointer takes eight bytes of the file.
        if self.pointers.len() > self.file.data.len() / 2 {
            return Err(Problem::corrupt("it lists more pointers than it has room for"));
        }
        self.pointers.push((address, pointer));
        Ok(())
    }

    fn bound(&mut self, symbol: &'data [u8], is_weak: bool) -> u64 {
        let name = without_underscore(symbol);
        let known = self.imports.address_of(name).or_else(|| self.defined.get(name).copied());
        known.unwrap_or_else(|| self.imports.add(name, is_weak))
    }

    fn segment(&self, index: usize) -> Result<&'data super::Segment, Problem> {
        let segment = self.file.segments.get(index).copied();
        segment.ok_or_else(|| Problem::corrupt("a pointer is in a segment that does not exist"))
    }

    fn address(&self, segment: u8, offset: u64) -> Result<u64, Problem> {
        Ok(self.segment(segment.into())?.vmaddr(LE).wrapping_add(offset))
    }

    fn opcodes(&mut self, info: &macho::DyldInfoCommand<LE>) -> Result<(), Problem> {
        let data = self.file.data;
        for rebase in info.rebases(LE, data, 8)? {
            let rebase = rebase?;
            let address = self.address(rebase.segment_index, rebase.segment_offset)?;
            let stored = self.sections.bytes_from(address).and_then(<[u8]>::first_chunk);
            let stored = stored.ok_or_else(|| Problem::corrupt("a pointer is in no section"))?;
            self.write(address, u64::from_le_bytes(*stored))?;
        }
        let tables = [
            info.binds(LE, data, 8)?,
            info.lazy_binds(LE, data, 8)?,
            info.weak_binds(LE, data, 8)?,
        ];
        for bind in tables.into_iter().flatten() {
            let bind = bind?;
            let address = self.address(bind.segment_index, bind.segment_offset)?;
            let target =
                self.bound(bind.symbol, bind.flags.contains(macho::BIND_SYMBOL_FLAGS_WEAK_IMPORT));
            self.write(address, target.wrapping_add_signed(bind.addend))?;
        }
        Ok(())
    }

    fn chained_fixups(&mut self, table: &macho::LinkeditDataCommand<LE>) -> Result<(), Problem> {
        let fixups = table.chained_fixups(LE, self.file.data)?;
        let mut targets = Vec::new();
        for import in fixups.imports(LE)? {
            let import = import?;
            targets.push(
                self.bound(import.name, import.weak_import).wrapping_add_signed(import.addend),
            );
        }
        let base = self.file.base();
        for chains in fixups.segments(LE)? {
            let chains = chains?;
            let segment = self.segment(chains.index() as usize)?;
            for link in chains.fixups(LE, base, self.file.segment_bytes(segment)?) {
                let (offset, fixup) = link?;
                let pointer = match fixup {
                    Fixup::Rebase(rebase) => Some(base.wrapping_add(rebase.target_offset)),
                    Fixup::Bind(bind) => targets
                        .get(bind.ordinal as usize)
                        .map(|t| t.wrapping_add_signed(bind.addend.into())),
                    _ => return Err(Problem::Foreign("a Mach-O kernel collection".to_owned())),
                };
                let pointer =
                    pointer.ok_or_else(|| Problem::corrupt("a pointer is bound to no import"))?;
                self.write(segment.vmaddr(LE).wrapping_add(offset), pointer)?;
            }
        }
        Ok(())
    }

    fn indirect_symbols(&mut self, table: &macho::DysymtabCommand<LE>) -> Result<(), Problem> {
        let file = self.file;
        let all = table.indirect_symbols(LE, file.data)?;
        for (_, header) in file.sections.iter().filter(|(_, header)| holds_slots(header)) {
            for (slot, symbol) in (0_u64..).zip(header.indirect_symbols(LE, all)?) {
                let entry =
                    symbol.get(LE).index().and_then(|index| file.symbols.get(index as usize));
                if let Some(entry) = entry {
                    let target = self
                        .imports
                        .address_of(file.name_bytes(entry))
                        .unwrap_or(entry.n_value.get(LE));
                    self.write(header.addr(LE).wrapping_add(8 * slot), target)?;
                }
            }
        }
        Ok(())
    }
}
