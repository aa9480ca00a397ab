//! A function's table of exception handlers, in the forms that gcc and LLVM write.

use std::ops::Range;

use gimli::{DwEhPe, EndianSlice, LittleEndian, Reader};

use super::Image;

/// A `try` block has few handlers, and a damaged table's may lead round in a circle.
const MOST_ACTIONS: usize = 64;

#[derive(Default)]
pub(crate) struct HandlerTable {
    /// By address.
    sites: Vec<Site>,
    /// The calls that an exception may pass with no landing. `None` if the function has no table.
    passed: Option<Vec<Range<u64>>>,
    /// The address of its actions.
    actions: u64,
    /// The end of its list of types, and their encoding.
    types: Option<(u64, DwEhPe)>,
}

struct Site {
    calls: Range<u64>,
    pad: u64,
    /// One more than the offset of its first action, or 0 if it only cleans up.
    action: u64,
}

impl HandlerTable {
    /// The table at `address`, of the function at `function`.
    pub(super) fn read(image: &Image<'_>, address: u64, function: u64) -> Option<HandlerTable> {
        let bytes = image.bytes_at(address)?;
        let mut table = EndianSlice::new(bytes, LittleEndian);
        let before = |rest: usize| address + (bytes.len() - rest) as u64;
        table.read_u8().ok().filter(|&base| base == gimli::DW_EH_PE_omit.0)?;
        let types = match DwEhPe(table.read_u8().ok()?) {
            gimli::DW_EH_PE_omit => None,
            encoding => {
                Some((table.read_uleb128().ok()?.wrapping_add(before(table.len())), encoding))
            }
        };
        let encoding = DwEhPe(table.read_u8().ok()?);
        let length = table.read_uleb128().ok()?;
        let mut rows = table.split(length as usize).ok()?;
        let (mut sites, mut passed) = (Vec::new(), Vec::new());
        while !rows.is_empty() {
            let mut field = || match encoding {
                gimli::DW_EH_PE_uleb128 => rows.read_uleb128().ok(),
                gimli::DW_EH_PE_udata4 => rows.read_u32().ok().map(u64::from),
                _ => None,
            };
            let (start, size, pad) = (function.checked_add(field()?)?, field()?, field()?);
            let action = rows.read_uleb128().ok()?;
            if pad != 0 {
                sites.push(Site {
                    calls: start..start.checked_add(size)?,
                    pad: function.checked_add(pad)?,
                    action,
                });
            } else {
                passed.push(start..start.saturating_add(size));
            }
        }
        Some(HandlerTable { sites, passed: Some(passed), actions: before(table.len()), types })
    }

    fn site_of(&self, address: u64) -> Option<&Site> {
        let before = &self.sites[..self.sites.partition_point(|it| it.calls.start <= address)];
        before.last().filter(|site| site.calls.contains(&address))
    }

    /// Where an exception from the call at `address` lands, if anywhere.
    pub fn pad_of(&self, address: u64) -> Option<u64> {
        self.site_of(address).map(|site| site.pad)
    }

    /// Whether the table leaves out the call at `address`, so that an exception from it ends the program.
    pub fn omits(&self, address: u64) -> bool {
        let lacks = |passed: &Vec<Range<u64>>| {
            let before = &passed[..passed.partition_point(|it| it.start <= address)];
            before.last().is_none_or(|calls| !calls.contains(&address))
        };
        self.site_of(address).is_none() && self.passed.as_ref().is_some_and(lacks)
    }

    pub fn pads(&self) -> impl Iterator<Item = u64> {
        self.sites.iter().map(|site| site.pad)
    }

    /// The types that are caught from the call at `address`, in order: the address of each one's
    /// `type_info`, or 0 for `catch (...)`.
    pub fn caught_from(&self, image: &Image<'_>, address: u64) -> Vec<u64> {
        let action = |at: u64| {
            let bytes = image.bytes_at(at)?;
            let mut record = EndianSlice::new(bytes, LittleEndian);
            let filter = record.read_sleb128().ok()?;
            let link = at + (bytes.len() - record.len()) as u64;
            let next = record.read_sleb128().ok().filter(|&distance| distance != 0);
            Some((filter, next.map(|distance| link.wrapping_add_signed(distance))))
        };
        let first = self
            .site_of(address)
            .and_then(|site| self.actions.checked_add(site.action.checked_sub(1)?));
        let chain = std::iter::successors(first.and_then(action), |(_, next)| action((*next)?));
        chain.take(MOST_ACTIONS).filter_map(|(filter, _)| self.caught_type(image, filter)).collect()
    }

    /// A filter that is not positive is a clean-up, or a list of what may be thrown.
    fn caught_type(&self, image: &Image<'_>, filter: i64) -> Option<u64> {
        let (end, encoding) = self.types.filter(|_| filter > 0)?;
        let is_short = matches!(encoding.format(), gimli::DW_EH_PE_udata4 | gimli::DW_EH_PE_sdata4);
        let size = if is_short { 4 } else { 8 };
        let slot = end.checked_sub((filter as u64).checked_mul(size.into())?)?;
        let value = image.initial_value_at(slot, size)?;
        let value = if is_short { value as i32 as u64 } else { value };
        let is_relative = value != 0 && encoding.application() == gimli::DW_EH_PE_pcrel;
        let target = if is_relative { slot.wrapping_add(value) } else { value };
        if target != 0 && encoding.is_indirect() {
            image.initial_pointer_at(target)
        } else {
            Some(target)
        }
    }
}
