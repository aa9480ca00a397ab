//! Finds the places where a function was inlined, which is all there may be of it.

use std::ops::Range;
use std::path::PathBuf;

use gimli::{AttributeValue, DebuggingInformationEntry, Dwarf, UnitRef};

use super::naming::Named;
use super::{DebugInfo, Location, Reader};
use crate::base::order::Order;
use crate::image::sections::merged;
use crate::image::{FileKind, Function, Image, Match, NamePattern, cold_part_owner};

pub(super) type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

/// One place where a function was inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct InlinedCopy {
    /// The inlined function's symbol, or its qualified name if it has none.
    pub name: String,
    /// Its instructions: sorted, disjoint and never none.
    pub ranges: Vec<Range<u64>>,
    pub call: Option<Location>,
    /// Whether it may be a copy of another function, whose name ends the same.
    pub is_presumed: bool,
}

/// The code of the functions that a pattern names.
#[derive(Default)]
pub(crate) struct Sightings {
    /// By address.
    pub copies: Vec<InlinedCopy>,
    /// Those that are out of line and whose symbols do not match, each with the name that does.
    pub functions: Vec<(String, Function)>,
    /// Whether it would describe them. A linked file may have only the standard library's debug information.
    pub is_described: bool,
    /// Whether one of them is an `async fn`, and whether one is the body of such.
    pub is_async: bool,
    pub has_body: bool,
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
    /// Every inlined copy of the functions that `pattern` matches, by address.
    pub fn inlined_copies(&self, pattern: &NamePattern) -> Vec<InlinedCopy> {
        self.sightings(pattern).copies
    }

    /// It reads all the debug information, twice if `pattern` names anything.
    pub fn sightings(&self, pattern: &NamePattern) -> Sightings {
        let (dwarf, found) = (self.dwarf(), self.image.find(pattern));
        let named = Named::of(&dwarf, pattern, &found);
        let mut all = Sightings {
            is_described: !named.is_empty() || self.image.kind() == FileKind::Object,
            is_async: named.is_async,
            has_body: named.has_body,
            ..Sightings::default()
        };
        if named.is_empty() {
            return all;
        }
        for_each_entry(&dwarf, |unit, entry| match entry.tag() {
            gimli::DW_TAG_inlined_subroutine => all.copies.extend(self.copy(unit, entry, &named)),
            gimli::DW_TAG_subprogram => all.functions.extend(self.function(unit, entry, &named)),
            _ => {}
        });
        all.functions.retain(|(_, it)| !it.names.iter().any(|name| pattern.matches(name)));
        self.drop_strangers(&mut all.copies, &found);
        all.copies.order_by_key(|copy| copy.ranges[0].start);
        all
    }

    /// Whether some unit lacks the copies or their full names: it is split, or only line tables.
    pub fn is_partial(&self) -> bool {
        let (dwarf, mut is_partial) = (self.dwarf(), false);
        let mut headers = dwarf.units();
        while let Ok(Some(header)) = headers.next() {
            let Ok(unit) = dwarf.unit(header) else { continue };
            let mut entries = unit.entries();
            let has_no_place = |it: &Entry<'_>| {
                it.tag() == gimli::DW_TAG_subprogram
                    && it.attr(gimli::DW_AT_inline).is_some()
                    && it.attr(gimli::DW_AT_name).is_some()
                    && it.attr(gimli::DW_AT_decl_file).is_none()
            };
            // In line tables, the functions that were inlined come straight after the unit's entry.
            is_partial |= unit.dwo_id.is_some()
                || (entries.next_dfs().is_ok()
                    && entries.next_dfs().is_ok_and(|it| it.is_some_and(has_no_place)));
        }
        is_partial
    }

    /// Drops the presumed copies whose lines are in another file than those of all that was `found`.
    fn drop_strangers(&self, copies: &mut Vec<InlinedCopy>, found: &[Match]) {
        let has_any = copies.iter().any(|copy| copy.is_presumed);
        let Some(map) = has_any.then(|| self.source_map()).flatten() else { return };
        let home = |it: &Match| Some(map.frames(it.function.range.start).pop()?.location?.file);
        let Some(homes) = found.iter().map(home).collect::<Option<Vec<_>>>() else { return };
        copies.retain(|copy| {
            let frames = map.frames(copy.ranges[0].start).into_iter();
            let mut own = frames.filter(|it| it.function.as_ref() == Some(&copy.name)).peekable();
            !copy.is_presumed
                || own.peek().is_none()
                || own.any(|frame| frame.location.is_none_or(|at| homes.contains(&at.file)))
        });
    }

    fn function<'a>(
        &self,
        unit: UnitRef<'_, Reader<'a>>,
        entry: &Entry<'a>,
        named: &Named,
    ) -> Option<(String, Function)> {
        let name = named.name_of(entry.offset().to_debug_info_offset(&unit.header)?.0)?;
        let first = unit.die_ranges(entry).ok()?.next().ok()??;
        let start = self.image.code_from_dwarf(first.begin).filter(|_| !name.is_bare)?;
        let function = self.image.function_from(start)?;
        let is_cold = function.names.iter().any(|name| cold_part_owner(name).is_some());
        (!is_cold).then(|| (name.text.clone(), function))
    }

    fn copy<'a>(
        &self,
        unit: UnitRef<'_, Reader<'a>>,
        entry: &Entry<'a>,
        named: &Named,
    ) -> Option<InlinedCopy> {
        let name = named.name_of(link(unit, entry)?)?;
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
        (!ranges.is_empty()).then(|| InlinedCopy {
            name: name.text.clone(),
            ranges,
            call: call_site(unit, entry),
            is_presumed: name.is_bare,
        })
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
