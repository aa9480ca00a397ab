//! Tells the functions whose arguments the compiler has rearranged.

use super::DebugInfo;
use super::inlined::{for_each_entry, link};

impl DebugInfo<'_> {
    /// Whether the function at `start` is marked as unsafe to call by its declaration. LLVM does
    /// that when it drops a local function's unused argument or result, and keeps the name.
    pub fn has_own_convention(&self, start: u64) -> bool {
        const NO_CALL: u64 = gimli::DW_CC_nocall.0 as u64;
        let (mut marked, mut own) = (Vec::new(), Vec::new());
        for_each_entry(&self.dwarf(), |unit, entry| {
            if entry.tag() != gimli::DW_TAG_subprogram {
                return;
            }
            let offset = entry.offset().to_debug_info_offset(&unit.header).map(|it| it.0);
            let convention = entry.attr(gimli::DW_AT_calling_convention);
            if convention.and_then(|it| it.raw_value().udata_value()) == Some(NO_CALL) {
                marked.extend(offset);
            }
            let first = unit.die_ranges(entry).ok().and_then(|mut it| it.next().ok()?);
            if first.and_then(|it| self.image.code_from_dwarf(it.begin)) == Some(start) {
                own.extend(offset.into_iter().chain(link(unit, entry)));
            }
        });
        own.iter().any(|offset| marked.contains(offset))
    }
}
