//! Finds the places where a function was inlined, which is all there may be of it.

use std::ops::Range;
use std::path::PathBuf;

use gimli::{AttributeValue, DebuggingInformationEntry, Dwarf, UnitRef};
use rustc_hash::FxHashMap;

use super::{DebugInfo, Location, Reader};
use crate::base::order::Order;
use crate::image::sections::merged;
use crate::image::{Function, Image, NamePattern, cold_part_owner};

type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

/// A copy refers to an abstract function, which may refer to its declaration; LTO adds a step.
const MAX_LINKS: usize = 8;
/// Deeper namespaces and classes are left out of a qualified name.
const MAX_SCOPES: usize = 64;

/// One place where a function was inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct InlinedCopy {
    /// The inlined function's symbol, or its qualified name if it has none.
    pub name: String,
    /// Its instructions: sorted, disjoint and never none.
    pub ranges: Vec<Range<u64>>,
    pub call: Option<Location>,
}

/// The functions that a pattern names, by their offset in `.debug_info`.
#[derive(Default)]
struct Named {
    names: FxHashMap<usize, String>,
    links: FxHashMap<usize, usize>,
}

impl Named {
    fn name_of(&self, offset: usize) -> Option<&String> {
        let chain = std::iter::successors(Some(offset), |offset| self.links.get(offset).copied());
        chain.take(MAX_LINKS).find_map(|offset| self.names.get(&offset))
    }
}

impl Image<'_> {
    /// The function that `copy` is in. Linkers put a cold part first, and it is no function.
    pub fn host_of(&self, copy: &InlinedCopy) -> Option<Function> {
        let holder = self.function_containing(copy.ranges[0].start)?;
        let Some(owner) = holder.names.iter().find_map(|name| cold_part_owner(name)) else {
            return Some(holder);
        };
        let mut others =
            copy.ranges.iter().filter_map(|range| self.function_containing(range.start));
        let hot = others.find(|it| it.names.iter().any(|name| name == owner));
        hot.or_else(|| Some(self.find(&NamePattern::new(owner)).pop()?.function))
            .or(Some(holder.clone()))
    }
}

impl DebugInfo<'_> {
    /// Every inlined copy of the functions that `pattern` matches, by address. It reads all the
    /// debug information, twice if there is any such function.
    pub fn inlined_copies(&self, pattern: &NamePattern) -> Vec<InlinedCopy> {
        let dwarf = self.dwarf();
        let named = named_functions(&dwarf, pattern);
        let mut copies = Vec::new();
        if !named.names.is_empty() {
            for_each_entry(&dwarf, |unit, entry| {
                if entry.tag() == gimli::DW_TAG_inlined_subroutine {
                    copies.extend(self.copy(unit, entry, &named));
                }
            });
        }
        copies.order_by_key(|copy| copy.ranges[0].start);
        copies
    }

    fn copy<'a>(
        &self,
        unit: UnitRef<'_, Reader<'a>>,
        entry: &Entry<'a>,
        named: &Named,
    ) -> Option<InlinedCopy> {
        let name = named.name_of(link(unit, entry)?)?.clone();
        let mut ranges = Vec::new();
        let mut found = unit.die_ranges(entry).ok()?;
        while let Ok(Some(range)) = found.next() {
            let start = self.image.code_from_dwarf(range.begin);
            ranges.extend(
                start.map(|start| {
                    start..start.saturating_add(range.end.saturating_sub(range.begin))
                }),
            );
        }
        let ranges = merged(ranges);
        (!ranges.is_empty()).then(|| InlinedCopy { name, ranges, call: call_site(unit, entry) })
    }
}

pub(super) fn for_each_entry<'a>(
    dwarf: &Dwarf<Reader<'a>>,
    mut visit: impl FnMut(UnitRef<'_, Reader<'a>>, &Entry<'a>),
) {
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        let Ok(unit) = dwarf.unit(header) else { continue };
        let mut entries = unit.entries();
        while let Ok(Some(entry)) = entries.next_dfs() {
            visit(unit.unit_ref(dwarf), entry);
        }
    }
}

fn named_functions(dwarf: &Dwarf<Reader<'_>>, pattern: &NamePattern) -> Named {
    let mut named = Named::default();
    let mut scopes = Vec::new();
    for_each_entry(dwarf, |unit, entry| {
        scopes.truncate(scopes.partition_point(|(depth, _)| *depth < entry.depth()));
        let string = |name| Some(unit.attr_string(entry.attr_value(name)?).ok()?.to_string_lossy());
        match entry.tag() {
            gimli::DW_TAG_namespace | gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type
                if scopes.len() < MAX_SCOPES =>
            {
                scopes.extend(string(gimli::DW_AT_name).map(|name| (entry.depth(), name)));
            }
            gimli::DW_TAG_subprogram => {
                let Some(offset) = entry.offset().to_debug_info_offset(&unit.header) else {
                    return;
                };
                named.links.extend(link(unit, entry).map(|to| (offset.0, to)));
                let symbol = string(gimli::DW_AT_linkage_name)
                    .or_else(|| string(gimli::DW_AT_MIPS_linkage_name));
                let qualified = || {
                    let name = string(gimli::DW_AT_name)?;
                    let path: Vec<&str> =
                        scopes.iter().map(|(_, scope)| &**scope).chain([&*name]).collect();
                    Some(path.join("::").into())
                };
                let name = symbol.or_else(qualified).filter(|name| pattern.matches(name));
                named.names.extend(name.map(|name| (offset.0, name.into_owned())));
            }
            _ => {}
        }
    });
    named
}

/// The entry that this one is a copy or the definition of.
pub(super) fn link<'a>(unit: UnitRef<'_, Reader<'a>>, entry: &Entry<'a>) -> Option<usize> {
    let value = entry
        .attr_value(gimli::DW_AT_abstract_origin)
        .or_else(|| entry.attr_value(gimli::DW_AT_specification));
    match value? {
        AttributeValue::UnitRef(offset) => unit.header.debug_info_offset()?.0.checked_add(offset.0),
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        _ => None,
    }
}

fn call_site<'a>(unit: UnitRef<'_, Reader<'a>>, entry: &Entry<'a>) -> Option<Location> {
    let AttributeValue::FileIndex(index) = entry.attr_value(gimli::DW_AT_call_file)? else {
        return None;
    };
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let parts =
        folder.into_iter().chain([file.path_name()]).filter_map(|part| unit.attr_string(part).ok());
    let path: PathBuf = unit
        .comp_dir
        .into_iter()
        .chain(parts)
        .map(|part| part.to_string_lossy().into_owned())
        .collect();
    let line = entry.attr_value(gimli::DW_AT_call_line)?.udata_value()?.try_into().ok()?;
    Some(Location { file: path.display().to_string(), line })
}
