//! What an instruction reaches that the name of its address does not tell: the variable that it lies
//! just outside, those behind an anchor, and the cases of a table of 64-bit distances.

use super::contents;
use super::lines::LineWriter;
use super::names::{Edition, Naming, Purpose, Reference, readable_name, with_offset};
use crate::base::text::escape;
use crate::flow::Derived;
use crate::machine::Action;

/// The most padding before a variable.
const LARGEST_GAP: u64 = 64;

impl LineWriter<'_, '_, '_> {
    /// Adds those to what the item at `index` names.
    pub(super) fn with_places(&mut self, index: usize, found: Reference) -> Reference {
        let (names, address) = (&self.names, found.address);
        if names.edition < Edition::Places
            || names.naming == Naming::Located
            || self.body.items[index].flow.has_destination()
                && self.image.code_at(address).is_some()
            || self.tables.binary_search(&address).is_ok()
        {
            return found;
        }
        let beside = self.beside(index, &found).map(|name| format!("at {name}"));
        found
            .with_hash(beside)
            .with_hash(self.behind_anchor(index, address))
            .with_hash(self.wide_cases(address))
    }

    /// As for the end of an array, or for `sales[month - 1]` in position-dependent code.
    fn beside(&self, index: usize, found: &Reference) -> Option<String> {
        let (image, item, address) = (self.image, &self.body.items[index], found.address);
        let from = |place: u64| {
            self.names.symbol(place)?;
            let (symbol, offset) = image.symbol_containing(place)?;
            Some(with_offset(readable_name(&symbol), address.wrapping_sub(place - offset) as i64))
        };
        let last = address.checked_sub(1)?;
        let mut in_section = None;
        let mut operands = image.operands_in(item.address..item.end());
        if let Some(operand) = operands.find(|it| it.address == address) {
            let start = address.wrapping_sub(operand.offset as u64);
            let is_in_section = |it| image.section_at(it) == image.section_at(start);
            if !operand.is_section {
                return None;
            } else if !is_in_section(address) {
                return from(if is_in_section(last) { last } else { start });
            }
            // An object's variable may have lost its symbol.
            let is_plain = image.is_variable(address)
                && !image.may_hold_fixed_pointers(address)
                && found.comment.is_none();
            in_section =
                is_plain.then(|| with_offset(escape(&operand.name).into_owned(), operand.offset));
        }
        if image.symbol_containing(address).is_some() {
            return None;
        } else if image.is_stripped() {
            return in_section;
        }
        let is_indexed = item.meaning().memory.is_some_and(|it| self.is_indexed(index, it));
        let is_blank = |&at: &u64| image.bytes_at(at).is_none_or(|it| it.first() == Some(&0));
        let ahead =
            || (address..address + LARGEST_GAP).take_while(is_blank).find_map(|at| from(at + 1));
        let is_linkers = |name: &str| !name.contains("data") && !name.contains("bss");
        let near = match image.section_at(address).or(image.section_at(last))?.0 {
            _ if self.names.is_in_got(address) && !is_indexed => None,
            name if is_indexed && self.names.has_absolute_addresses && is_linkers(name) => {
                Some(format!("{address:#x}"))
            }
            _ if is_indexed => ahead().or_else(|| from(last).filter(|_| image.is_variable(last))),
            _ if image.is_variable(last) && found.comment.is_none() => from(last).or_else(ahead),
            _ => None,
        };
        near.or(in_section)
    }

    /// gcc reaches all the data of one aarch64 file from one address, and lays it out as it is used.
    fn behind_anchor(&mut self, index: usize, anchor: u64) -> Option<String> {
        let (image, item) = (self.image, &self.body.items[index]);
        let section = image.section_at(anchor).filter(|_| image.code_at(anchor).is_none());
        if !self.names.is_paged
            || section.is_none()
            || matches!(item.meaning().action, Action::Page(_))
        {
            return None;
        }
        let places = match item.meaning().memory {
            Some(_) => vec![Derived { item, address: anchor, is_indexed: false, is_access: true }],
            None => self.body.derived_from(index, anchor),
        };
        let (mut names, mut hashes) = (Vec::new(), String::new());
        for mut place in places {
            // An anchor reaches only its own object's data, so this is the end of an array.
            if !place.is_access
                && place.address > anchor
                && (image.starts_data_of_object(place.address)
                    || image.symbol_start(place.address).is_none() && !place.is_indexed)
            {
                place.address -= 1;
            }
            let is_whole = place.is_access && !place.is_indexed;
            let end =
                place.address.saturating_add(if is_whole { place.item.bytes_moved() } else { 1 });
            let ahead = self.names.next_table(place.address).filter(|_| place.is_indexed);
            for at in (place.address..end).chain(ahead) {
                let start = image.symbol_start(at).filter(|_| image.section_at(at) == section);
                let name = start.filter(|_| start != image.symbol_start(anchor));
                let Some(name) = name.and_then(|it| self.names.symbol(it)) else { continue };
                if !names.contains(&name) {
                    names.push(name);
                    let table =
                        (!is_whole).then(|| self.names.rest_of_table(at, Purpose::Words, None));
                    hashes.extend(table.flatten());
                }
            }
        }
        names.extend((!hashes.is_empty()).then(|| contents::data(hashes.as_bytes())));
        (!names.is_empty()).then(|| format!("reaches {}", names.join(", ")))
    }

    /// The jump tables of `-mcmodel=large`, by the instructions that they lead to.
    fn wide_cases(&self, table: u64) -> Option<String> {
        let entries =
            self.image.read_only_at(table).filter(|_| self.image.code_at(table).is_none())?;
        let case =
            |entry: &[u8; 8]| self.body.index_of(table.wrapping_add(u64::from_le_bytes(*entry)));
        let cases =
            Vec::from_iter(entries.as_chunks().0.iter().map_while(case).flat_map(u32::to_le_bytes));
        (!cases.is_empty()).then(|| contents::data(&cases))
    }
}
