//! Tells the functions whose argument registers are not what their declarations list.

use gimli::{AttributeValue, DwAt, UnitRef};

use super::inlined::{Entry, for_each_entry, link};
use super::{DebugInfo, Reader};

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
            if self.start_of(unit, entry) == Some(start) {
                own.extend(offset.into_iter().chain(link(unit, entry)));
            }
        });
        own.iter().any(|offset| marked.contains(offset))
    }

    /// Whether the function at `start` returns a class and takes an integer first. A pointer in its
    /// first register can then only be the place of the result.
    pub fn returns_class_and_takes_integer(&self, start: u64) -> bool {
        let mut answer = None;
        for_each_entry(&self.dwarf(), |unit, entry| {
            if entry.tag() == gimli::DW_TAG_subprogram && self.start_of(unit, entry) == Some(start)
            {
                let holds = returns_class(unit, entry) && takes_integer(unit, entry) == Some(true);
                // Functions that the linker merged share a start.
                answer = Some(holds && answer != Some(false));
            }
        });
        answer == Some(true)
    }

    fn start_of<'a>(&self, unit: UnitRef<'_, Reader<'a>>, function: &Entry<'a>) -> Option<u64> {
        self.image.code_from_dwarf(unit.die_ranges(function).ok()?.next().ok()??.begin)
    }
}

fn returns_class<'a>(unit: UnitRef<'_, Reader<'a>>, function: &Entry<'a>) -> bool {
    let tag = type_of(unit, function).map(|it| it.tag());
    matches!(tag, Some(gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type))
}

fn takes_integer<'a>(unit: UnitRef<'_, Reader<'a>>, function: &Entry<'a>) -> Option<bool> {
    let mut tree = unit.entries_tree(Some(function.offset())).ok()?;
    let mut children = tree.root().ok()?.children();
    let first = children.next().ok()??;
    let parameter = Some(first.entry()).filter(|it| it.tag() == gimli::DW_TAG_formal_parameter)?;
    let encoding = type_of(unit, parameter)?.attr_value(gimli::DW_AT_encoding)?;
    Some(matches!(
        encoding,
        AttributeValue::Encoding(gimli::DW_ATE_signed | gimli::DW_ATE_unsigned)
    ))
}

/// Past declarations, aliases and `const`, within one unit.
fn type_of<'a>(unit: UnitRef<'_, Reader<'a>>, entry: &Entry<'a>) -> Option<Entry<'a>> {
    const MAX_STEPS: usize = 16;
    const LINKS: [DwAt; 3] =
        [gimli::DW_AT_type, gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
    let next = |from: &Entry<'a>| match LINKS.into_iter().find_map(|it| from.attr_value(it))? {
        AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
        _ => None,
    };
    let is_passed = |it: &Entry<'a>| {
        [entry.tag(), gimli::DW_TAG_typedef, gimli::DW_TAG_const_type].contains(&it.tag())
    };
    std::iter::successors(next(entry), next).take(MAX_STEPS).find(|it| !is_passed(it))
}
