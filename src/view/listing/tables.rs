//! Stands for the whole of a constant table that code refers to, so that a change to it shows.

use std::ops::Range;

use super::comments::{is_relative_table, string_unit};
use super::names::{Edition, Names, Purpose};
use super::{contents, strings};
use crate::analysis::distances;
use crate::base::order::distinct;
use crate::image::FileKind;

/// How many elements before its table an address is taken to lie at most.
const FARTHEST: u64 = 128;
/// The same for one in a register, where only a loop's first index is taken off it.
const NEAREST: u64 = 4;

impl Names<'_, '_> {
    /// A hash of the table at `address`, unless what is `shown` of it is all there is.
    pub fn rest_of_table(
        &mut self,
        address: u64,
        purpose: Purpose,
        shown: Option<&str>,
    ) -> Option<String> {
        let image = self.image();
        let is_taken = matches!(
            purpose,
            Purpose::Address(_) | Purpose::Words | Purpose::Table { .. } | Purpose::Anchor(_)
        );
        if !self.compares_tables() {
            return None;
        }
        if self.is_in_got(address) {
            let table = image.pointer_at(address).filter(|&it| self.symbol(it).is_some())?;
            return self.contents_hash(self.extent(table, purpose)?);
        } else if let Some(hash) = self.literal_hash(address, purpose) {
            return Some(hash);
        }
        if let Purpose::Access(size) = purpose {
            let (words, is_fixed) =
                (address..address + u64::from(size), image.may_hold_fixed_pointers(address));
            // The numbers among relocated pointers are not read-only from the start, and so not shown.
            let is_hidden = shown.is_none() && self.compares_literals();
            let has_more = is_fixed && (is_hidden || size > 8 && self.has_pointers(&words));
            return has_more.then(|| self.contents_hash(words))?;
        }
        if let Purpose::Anchor(reach) = purpose {
            let last = address + u64::from(reach) - 1;
            let end = self.extent(last, Purpose::Table { bytes: 1, is_words: false });
            let own = self.extent(address, purpose).map_or(address, |it| it.end);
            if let Some(end) = end.map(|it| it.end).filter(|&end| end > own) {
                return self.contents_hash(address..end);
            }
        }
        if let Some(hash) = self.distances_hash(address, purpose) {
            return Some(hash);
        }
        if let Some(table) = self.distances_in_object(address, purpose) {
            let targets =
                distances(image, table.start).take((table.end - table.start) as usize / 4);
            let behind = Vec::from_iter(targets.filter_map(|it| self.table_behind_pointer(it)));
            if !behind.is_empty() {
                return Some(contents::data(
                    (self.contents_hash(table)? + &behind.concat()).as_bytes(),
                ));
            }
        }
        let extent = is_taken.then(|| self.extent(address, purpose))??;
        let is_whole = match shown {
            Some(hash) if hash.starts_with("data ") => {
                image.unrelocated_bytes(extent.clone()) == Some(self.bytes(&extent))
                    && extent.start == address
                    && extent.end - address <= 1 << 16
                    && !self.has_pointers(&extent)
            }
            Some(pointer) if pointer.starts_with("-> ") => false,
            // The last entries of a table can read as a string.
            Some(_) if extent.start < address && self.compares_literals() => false,
            Some(_) if !self.has_sized_strings() => self.is_one_string(address..extent.end),
            Some(text) => self.is_all_shown(address..extent.end, purpose, text),
            None => false,
        };
        (!is_whole).then(|| self.contents_hash(extent))?
    }

    /// A hash of the tables that an index may lead to from an `address` before them, as in
    /// `days[month - 1]` or `kinds[letter - 'a']`. `floor` is where the first starts, if that is known.
    pub fn tables_ahead(&mut self, address: u64, floor: Option<u64>, unit: u64) -> Option<String> {
        let image = self.image();
        let end_of = |at: u64| match image.symbol_containing(at) {
            Some(_) => self.extent(at, Purpose::Words).map(|it| it.end),
            None => image.next_referenced(at).or_else(|| self.pieces()?.end_of(image, at)),
        };
        let first = match floor.or_else(|| self.constants_after(address, unit)) {
            Some(floor) => floor,
            None => {
                let end = image.read_only_at(address).and_then(|_| end_of(address))?;
                let is_within = image.symbol_containing(address).is_some_and(|it| it.1 > 0);
                (end - address <= if is_within { FARTHEST * unit } else { unit }).then_some(end)?
            }
        };
        let room =
            image.read_only_at(first).filter(|_| image.code_at(first).is_none())?.len() as u64;
        let reach = if first - address <= unit { unit } else { FARTHEST * unit };
        let end = end_of(address.saturating_add(reach).clamp(first, first + room.checked_sub(1)?))?;
        self.contents_hash(first..end)
    }

    /// The start of the named constant that closely follows `address`, unless one starts there.
    pub fn next_table(&self, address: u64) -> Option<u64> {
        let image = self.image();
        let starts = |&at: &u64| image.symbol_containing(at).is_some_and(|it| it.1 == 0);
        let near = address..=address.checked_add(NEAREST * 8)?;
        let first = near.filter(|&at| self.is_constant(at)).find(starts)?;
        (first > address).then_some(first)
    }

    /// A hash of the `table` that an index leads to from `address`, if that may be a few elements
    /// of `unit` bytes before it, and no nameless constant of its own.
    pub fn table_just_ahead(&mut self, address: u64, table: u64, unit: u64) -> Option<String> {
        let image = self.image();
        let is_own = image.symbol_containing(address).is_none()
            && image.section_at(address) == image.section_at(table)
            && self.bytes(&(address..table)).iter().any(|&byte| byte != 0);
        let is_near = table - address <= unit * if is_own { 1 } else { NEAREST };
        self.contents_hash(self.extent(table, Purpose::Words).filter(|_| is_near)?)
    }

    /// The start of a linked file's constants, if `address` is a little before them.
    pub fn constants_after(&self, address: u64, unit: u64) -> Option<u64> {
        let (_, start, _) = self.image().data_sections().find(|it| it.0 == ".rodata")?;
        let is_near = (1..=FARTHEST * unit).contains(&start.wrapping_sub(address));
        (is_near && self.has_absolute_addresses).then_some(start)
    }

    /// A hash of all of a linked file's constants, if `address` is further before them than that.
    pub fn constants_far_after(&mut self, address: u64, unit: u64) -> Option<String> {
        const FARTHEST_BYTES: u64 = 1 << 20;
        let image = self.image();
        let (_, start, bytes) = image.data_sections().find(|it| it.0 == ".rodata")?;
        if !(FARTHEST * unit + 1..=FARTHEST_BYTES).contains(&start.wrapping_sub(address)) {
            return None;
        }
        if self.all_constants.is_none() {
            // Jump tables change with each link, and only symbols tell the other constants from them.
            self.all_constants = Some(match image.is_stripped() {
                true => contents::data(bytes),
                false => self.named_constants_hash(start..start + bytes.len() as u64),
            });
        }
        self.all_constants.clone()
    }

    fn named_constants_hash(&mut self, section: Range<u64>) -> String {
        let starts = self.image().data_symbols().map(|it| it.1).filter(|it| section.contains(it));
        let extents = Vec::from_iter(starts.filter_map(|it| self.extent(it, Purpose::Words)));
        let hashes = distinct(extents.into_iter().filter_map(|it| self.contents_hash(it)));
        contents::data(hashes.concat().as_bytes())
    }

    /// Whether the string that the pointer at `slot` leads to may be only the start of its data,
    /// as when that has a zero in it, or is a slice of wider elements.
    pub fn goes_past_string(&self, slot: u64, target: u64) -> bool {
        let extent =
            self.compares_unwinding().then(|| self.extent(target, Purpose::Words)).flatten();
        extent.is_some_and(|extent| {
            match self.length_after(slot).filter(|_| self.has_sized_strings()) {
                Some(length) => {
                    contents::unpadded(self.bytes(&extent)).len() > length.into()
                        && !self.is_source_location(slot)
                }
                None => !self.is_one_string(extent),
            }
        })
    }

    /// A hash of the table that a pointer in another leads to. Tables may lead round in a circle.
    pub fn table_behind_pointer(&mut self, address: u64) -> Option<String> {
        const DEEPEST: usize = 8;
        let extent = (self.compares_tables() && self.depth < DEEPEST)
            .then(|| self.extent(address, Purpose::Words))??;
        if let Some(known) = self.tables.get(&(extent.start, self.depth)) {
            return known.clone();
        }
        self.depth += 1;
        let hash = self.contents_hash(extent.clone());
        self.depth -= 1;
        self.tables.insert((extent.start, self.depth), hash.clone());
        hash
    }

    /// A hash of what a linked file's table of distances leads to, if one is at `address`.
    fn distances_hash(&mut self, address: u64, purpose: Purpose) -> Option<String> {
        let is_table = !matches!(
            purpose,
            Purpose::Destination | Purpose::Limit | Purpose::Place | Purpose::Access(_)
        );
        let is_constant = is_table
            && self.image().read_only_at(address).is_some()
            && self.image().code_at(address).is_none();
        let targets = is_constant.then(|| self.pieces())??.targets(self.image(), address);
        let describe = |&target: &u64| match self.image().code_at(target) {
            Some(_) => self.symbol(target).unwrap_or_default(),
            None => self
                .string(target, None)
                .or_else(|| self.table_behind_pointer(target))
                .unwrap_or_default(),
        };
        let all = Vec::from_iter(targets.iter().map(describe));
        (!all.is_empty()).then(|| contents::data(all.join("\n").as_bytes()))
    }

    /// Whether Rust's file, line and column of a panic are there, which change with every edit.
    fn is_source_location(&self, address: u64) -> bool {
        let image = self.image();
        let file = || {
            let length = usize::try_from(image.initial_value_at(address + 8, 8)?).ok()?;
            image.read_only_at(image.fixed_pointer(address)?)?.get(..length)
        };
        // A table of strings or of pairs may start with such a name too.
        let has_line = || {
            let counts = |at| image.initial_value_at(address + at, 4).is_some_and(|it| it > 0);
            image.fixed_pointer(address + 16).is_none() && counts(16) && counts(20)
        };
        self.is_rust()
            && file().is_some_and(|file| file.ends_with(b".rs"))
            && (!self.compares_unwinding() || has_line())
    }

    /// Whether a `runtime._type` is there. Its size, hash and kind come before its `equal` and
    /// `gcdata`, and the offsets after those change with each link.
    fn is_go_type(&self, address: u64) -> bool {
        let is_pointer = |word: u64| self.image().fixed_pointer(address + 8 * word).is_some();
        self.is_go()
            && ![0, 1, 2].into_iter().any(is_pointer)
            && is_pointer(4)
            && self.image().initial_value_at(address + 16, 4) != Some(0)
    }

    pub(super) fn is_constant(&self, address: u64) -> bool {
        let image = self.image();
        (image.read_only_at(address).is_some() || image.may_hold_fixed_pointers(address))
            && image.code_at(address).is_none()
    }

    /// By its symbol; or as far as the next thing that is referred to; or else as far as a bounds
    /// check allows.
    fn extent(&self, address: u64, purpose: Purpose) -> Option<Range<u64>> {
        let image = self.image();
        let room = image.bytes_at(address).filter(|_| self.is_constant(address))?.len() as u64;
        if self.is_go_type(address) {
            return Some(address..address + 24);
        } else if self.is_source_location(address) && self.symbol(address).is_none() {
            return None;
        }
        if let Some((_, offset)) = image.symbol_containing(address) {
            let unsized_end = || {
                Some(
                    image
                        .next_referenced(address)
                        .unwrap_or(u64::MAX)
                        .min(image.end_of_unsized(address)?),
                )
            };
            let end = unsized_end()
                .unwrap_or_else(|| address + self.rest_of_symbol(address, offset, room));
            return Some(address - offset..end);
        }
        // rustc gives each constant of an object a section, whatever else points into it.
        if self.compares_literals()
            && image.section_at(address).is_some_and(|it| it.0.contains("..L"))
        {
            return Some(address..address + room);
        }
        let is_bounded = matches!(purpose, Purpose::Table { bytes: 1.., .. });
        let next = image.next_referenced(address).or_else(|| {
            // Go hands on the headers of its strings, which lie in a row.
            let is_any = self.edition >= Edition::Places && !self.is_go();
            match self.edition >= Edition::WholeTables && !is_bounded {
                true => self.pieces()?.end_of_table(image, address, is_any),
                false => self.pieces()?.end_of(image, address),
            }
        });
        let size = match (next, purpose) {
            _ if image.section_at(address).is_some_and(|it| string_unit(it.0).is_some()) => None,
            // Other code may point into the middle of it.
            (Some(next), Purpose::Table { bytes, .. }) => Some((next - address).max(bytes.into())),
            (Some(next), _) => Some(next - address),
            (None, Purpose::Table { bytes: bytes @ 1.., .. }) => Some(bytes.into()),
            _ => None,
        };
        Some(address..address + size?.min(room))
    }

    /// How many bytes, up to `most`, are left of the symbol that `address` is at `offset` in.
    pub fn rest_of_symbol(&self, address: u64, offset: u64, most: u64) -> u64 {
        let holds = |size: u64| {
            self.image()
                .symbol_containing(address + size)
                .is_some_and(|(_, at)| at == offset + size)
        };
        let (mut inside, mut outside) = (0, most);
        while inside + 1 < outside {
            let middle = inside.midpoint(outside);
            *(if holds(middle) { &mut inside } else { &mut outside }) = middle;
        }
        outside
    }

    fn bytes(&self, range: &Range<u64>) -> &[u8] {
        let bytes = self.image().bytes_at(range.start).unwrap_or_default();
        &bytes[..bytes.len().min((range.end - range.start) as usize)]
    }

    /// For a string with no terminator. Other data can start like one, or like a format template.
    fn is_all_shown(&self, range: Range<u64>, purpose: Purpose, text: &str) -> bool {
        let bytes = self.bytes(&range);
        let used = contents::unpadded(bytes);
        match purpose {
            _ if strings::rust_template(bytes, true).as_deref() == Some(text) => {
                strings::rust_template(used, true).is_none()
            }
            Purpose::Address(Some(length)) => used.len() <= length.into(),
            _ => self.is_one_string(range),
        }
    }

    fn is_one_string(&self, range: Range<u64>) -> bool {
        self.bytes(&range).iter().skip_while(|&&byte| byte != 0).all(|&byte| byte == 0)
    }

    pub(super) fn has_pointers(&self, range: &Range<u64>) -> bool {
        self.image().may_hold_pointers(range.start)
            && range.clone().step_by(8).any(|at| self.pointer_within(at, range.end).is_some())
    }

    /// The place of a pointer that starts in the word at `at`, and where it leads. A table that is
    /// writable is one that nothing writes: see [`Names::literal_hash`].
    fn pointer_within(&self, at: u64, end: u64) -> Option<(u64, u64)> {
        let image = self.image();
        let is_fixed = image.may_hold_fixed_pointers(at);
        let whole = if is_fixed { image.fixed_pointer(at) } else { image.pointer_at(at) };
        let packed = || {
            let is_any = self.edition >= Edition::Places;
            let (shift, target) =
                self.compares_literals().then(|| image.packed_pointer(at, is_any))??;
            (at + shift + 8 <= end).then_some((at + shift, target))
        };
        whole.map(|target| (at, target)).or_else(packed)
    }

    /// The table of distances that is at `address`. The assembler works out those within a section.
    fn distances_in_object(&self, address: u64, purpose: Purpose) -> Option<Range<u64>> {
        let image = self.image();
        if !self.compares_literals() || image.kind() != FileKind::Object {
            return None;
        }
        let is_table = |extent: &Range<u64>| {
            let is_relocated = image.unrelocated_bytes(extent.clone()) != Some(self.bytes(extent));
            image.symbol_containing(address).is_some_and(|it| is_relative_table(&it.0))
                || is_relocated && !self.has_pointers(extent)
        };
        match purpose {
            Purpose::Distances(size) => Some(address..address + u64::from(size)),
            Purpose::Destination | Purpose::Limit | Purpose::Place => None,
            _ => self.extent(address, purpose).filter(is_table),
        }
    }

    /// With what the pointers lead to in their place, and without the padding at the end.
    pub(super) fn contents_hash(&mut self, range: Range<u64>) -> Option<String> {
        let image = self.image();
        let original = image.unrelocated_bytes(range.clone())?;
        let mut contents = Vec::with_capacity(original.len());
        if self.has_pointers(&range) {
            let mut rest = original;
            while !rest.is_empty() {
                let at = range.end - rest.len() as u64;
                let pointer = self.pointer_within(at, range.end).filter(|_| rest.len() >= 8);
                let plain = pointer.map_or(rest.len().min(8), |it| (it.0 - at) as usize);
                contents.extend(&rest[..plain]);
                rest = &rest[plain..];
                if let Some((slot, target)) = pointer {
                    contents.extend(self.pointee(slot, target).bytes().chain([0]));
                    rest = &rest[8..];
                }
            }
        } else if original != self.bytes(&range) {
            let entries = self.bytes(&range);
            let used = entries.iter().rposition(|&byte| byte != 0).map_or(0, |it| it / 4 * 4 + 4);
            return self.targets_hash(range.start, entries.get(..used)?);
        } else {
            contents.extend(original);
        }
        Some(contents::data(&contents))
    }
}
