//! Says what is stored at an address, and how far it goes.

use super::names::{Edition, Names, Naming, Purpose};
use super::{contents, strings};

impl Names<'_, '_> {
    /// What is stored at `address`, if the program cannot change it.
    pub fn comment(&mut self, address: u64, purpose: Purpose) -> Option<String> {
        let shown = self.start_of_contents(address, purpose);
        match (self.rest_of_table(address, purpose, shown.as_deref()), shown) {
            (Some(rest), Some(shown)) => Some(format!("{shown}, {rest}")),
            (rest, shown) => rest.or(shown),
        }
    }

    /// What the current function catches of the exceptions from the call at `address`.
    pub fn caught_from(&mut self, address: u64) -> Option<String> {
        let image = self.image();
        let caught = self.handlers.table(image, address)?.caught_from(image, address);
        let name = |&info: &u64| if info == 0 { "...".to_owned() } else { self.name(info) };
        let names = Vec::from_iter(caught.iter().map(name)).join(", ").replace("typeinfo for ", "");
        (!names.is_empty()).then(|| format!("catches {names}"))
    }

    fn start_of_contents(&mut self, address: u64, purpose: Purpose) -> Option<String> {
        let image = self.image();
        match purpose {
            Purpose::Destination | Purpose::Limit | Purpose::Place => None,
            _ if self.is_in_got(address) => None,
            Purpose::Access(size) => match self.image().fixed_pointer(address) {
                Some(target) => Some(self.pointee(address, target)),
                None => contents::constant(image.read_only_at(address)?.get(..size.into())?),
            },
            _ if image.code_at(address).is_some() => None,
            Purpose::Words => {
                let is_text = image.section_at(address).and_then(|it| string_unit(it.0)).is_some();
                let text = is_text.then(|| self.string(address, None)).flatten();
                text.or_else(|| self.own_section(address)).or_else(|| self.table_hash(address))
            }
            Purpose::Distances(size) => {
                let table = image.read_only_at(address).and_then(|it| it.get(..size as usize));
                table
                    .and_then(|it| self.targets_hash(address, it))
                    .or_else(|| self.start_of_contents(address, Purpose::Words))
            }
            Purpose::Anchor(_) => self.start_of_contents(address, Purpose::Address(None)),
            Purpose::Table { is_words, .. } => self.start_of_contents(
                address,
                if is_words { Purpose::Words } else { Purpose::Address(None) },
            ),
            Purpose::Address(length) => {
                // The number that is set nearby may be another's length, or twice this one's.
                let within = |length: u16| match self.piece(address) {
                    Some(own) if own.len() < length.into() => contents::unpadded(own).len() as u16,
                    _ => length,
                };
                let length = length.map(within);
                match self.image().fixed_pointer(address).filter(|&it| !self.spells_word(it)) {
                    Some(_) if self.symbol(address).is_some() => None,
                    Some(target) => Some(self.pointee(address, target)),
                    None => self
                        .string(address, length)
                        .or_else(|| self.own_section(address))
                        .or_else(|| self.table_hash(address)),
                }
            }
        }
    }

    /// In a linked file, the bytes from `address` to whatever the linker happened to put next.
    fn piece(&self, address: u64) -> Option<&[u8]> {
        let (image, bytes) = (self.image(), self.image().read_only_at(address)?);
        bytes.get(..(self.pieces()?.end_of(image, address)? - address) as usize)
    }

    /// In an executable at a fixed address, `"INF"` and its padding make an address too. It is
    /// taken for the word if it leads to the middle of something.
    fn spells_word(&self, pointer: u64) -> bool {
        let image = self.image();
        let is_within = || match image.symbol_containing(pointer) {
            Some((_, offset)) => offset > 0,
            None => image.bytes_at(pointer - 1).is_some_and(|before| before[0] != 0),
        };
        image.is_position_dependent()
            && pointer >> 24 == 0
            && pointer.to_le_bytes()[..3].iter().all(u8::is_ascii_alphabetic)
            && is_within()
    }

    /// The nameless string that the pointer at `slot` leads to. In Rust a length may follow it.
    pub(super) fn string_behind(&self, slot: u64, target: u64) -> Option<String> {
        self.symbol(target).is_none().then(|| self.string(target, self.length_after(slot)))?
    }

    pub(super) fn length_after(&self, slot: u64) -> Option<u16> {
        u64::from_le_bytes(*self.image().bytes_at(slot + 8)?.first_chunk()?).try_into().ok()
    }

    /// Describes what the pointer at `slot` leads to.
    pub(super) fn pointee(&mut self, slot: u64, target: u64) -> String {
        let string = self.string_behind(slot, target);
        let has_more = string.is_none() || self.goes_past_string(slot, target);
        let table = has_more.then(|| self.table_behind_pointer(target)).flatten();
        let name = string.unwrap_or_else(|| self.name(target));
        format!("-> {name}{}", table.map(|hash| format!(", {hash}")).unwrap_or_default())
    }

    pub(super) fn string(&self, address: u64, length: Option<u16>) -> Option<String> {
        let image = self.image();
        let bytes = image.read_only_at(address).filter(|_| image.code_at(address).is_none())?;
        let is_exact = self.naming != Naming::Located;
        let (section, _) = image.section_at(address).filter(|it| it.0 != ".eh_frame")?;
        let shows_all = self.edition >= Edition::AllStrings;
        let whole = |unit: usize| {
            let text = strings::terminated(bytes, unit).filter(|text| !text.is_empty())?;
            let plain = strings::utf8(text, is_exact).filter(|_| unit == 1);
            plain.or_else(|| Some(strings::raw(text, unit, is_exact)))
        };
        if shows_all && let Some(unit) = string_unit(section).filter(|_| !self.is_rust()) {
            return whole(unit);
        }
        if shows_all && self.is_rust() && self.symbol(address).is_none() {
            let template = strings::rust_template(self.piece(address).unwrap_or(bytes), is_exact);
            // Text whose first letter happens to be the length of the rest is still text.
            let is_text = |length: u16| {
                bytes.get(..length.into()).is_some_and(|text| strings::utf8(text, false).is_some())
            };
            if template.is_some() && !length.is_some_and(is_text) {
                return template;
            }
        }
        // Rust puts there whatever ends in its only zero, as `c"text"` does.
        if let Some(unit) = string_unit(section).filter(|_| self.edition >= Edition::Unwinding) {
            return whole(unit);
        }
        if self.edition >= Edition::Tables
            && !self.has_sized_strings()
            && let Some(wide) = strings::wide(bytes)
        {
            return Some(strings::raw(wide, 4, is_exact));
        }
        let text = match length.filter(|_| self.has_sized_strings()) {
            Some(length) => bytes.get(..length.into())?,
            // It would run on into whatever the linker put next.
            None if is_exact && self.has_sized_strings() && !section.contains(".str") => {
                return None;
            }
            None => strings::terminated(bytes, 1)?,
        };
        // A named table whose first element happens to be a letter is no string.
        let last = address + text.len() as u64;
        let goes_on =
            image.symbol_containing(last + 1).is_some_and(|(_, offset)| offset > last - address);
        let is_legacy_text = || shows_all && strings::is_mostly_ascii(text);
        strings::utf8(text, is_exact)
            .or_else(|| is_legacy_text().then(|| strings::raw(text, 1, is_exact)))
            .filter(|_| !goes_on)
    }

    /// In an object, a nameless constant often has a section to itself, which gives its size.
    fn own_section(&self, address: u64) -> Option<String> {
        let image = self.image();
        let (name, range) = image.section_at(address)?;
        let size = match name.strip_prefix(".rodata.cst") {
            Some(size) => size.parse().ok()?,
            None if name.starts_with(".rodata..L") => range.end - address,
            None => return None,
        };
        let bytes = image.unrelocated_bytes(address..address.checked_add(size)?)?;
        let is_exact = self.naming != Naming::Located;
        let hash = || is_exact.then(|| format!("data {}", contents::hash(bytes)));
        strings::utf8(bytes, is_exact).or_else(hash)
    }

    /// Stands for the contents of a named table of constants, so that a change to it shows.
    fn table_hash(&self, address: u64) -> Option<String> {
        const LARGEST: u64 = 1 << 16;
        let image = self.image();
        let bytes = image.read_only_at(address).filter(|_| self.naming != Naming::Located)?;
        let (symbol, offset) = image.symbol_containing(address)?;
        let outside = self.rest_of_symbol(address, offset, LARGEST.min(bytes.len() as u64));
        if self.edition >= Edition::AllStrings
            && is_relative_table(&symbol)
            && let Some(hash) = self.targets_hash(address - offset, &bytes[..outside as usize])
        {
            return Some(hash);
        }
        let range = address..address + outside;
        let has_pointers = range.clone().step_by(8).any(|at| image.pointer_at(at).is_some());
        let bytes = image.unrelocated_bytes(range).filter(|_| !has_pointers && outside > 1)?;
        Some(format!("data {}", contents::hash(bytes)))
    }

    /// A hash of what a table of distances from `base` leads to, since those change with each link.
    pub(super) fn targets_hash(&self, base: u64, table: &[u8]) -> Option<String> {
        let describe = |entry: &[u8; 4]| {
            let target = base.wrapping_add_signed(i32::from_le_bytes(*entry).into());
            let is_outside = target.wrapping_sub(base) >= table.len() as u64;
            self.image().section_at(target).filter(|_| is_outside)?;
            let whole = || self.own_section(target).filter(|_| self.edition >= Edition::Tables);
            Some(
                self.symbol(target)
                    .or_else(|| self.string(target, None))
                    .or_else(whole)
                    .unwrap_or_default(),
            )
        };
        let targets: Vec<String> =
            table.as_chunks().0.iter().map(describe).collect::<Option<_>>()?;
        Some(format!("data {}", contents::hash(targets.join("\n").as_bytes())))
    }
}

/// LLVM turns a table of pointers into one of distances, and names it `TABLE.rel` or
/// `reltable.FUNCTION`.
pub(super) fn is_relative_table(symbol: &str) -> bool {
    symbol.starts_with("reltable.") || symbol.split('.').skip(1).any(|part| part == "rel")
}

/// The size of a character in a section of an object that holds only strings, such as
/// `.rodata.str1.8`, `.rodata.main.str4.4` or Mach-O's `__cstring`.
pub(super) fn string_unit(section: &str) -> Option<usize> {
    if section.ends_with("__cstring") {
        return Some(1);
    }
    let (unit, alignment) =
        section.strip_prefix(".rodata")?.rsplit_once(".str")?.1.split_once('.')?;
    alignment.parse::<u32>().ok().and(unit.parse().ok()).filter(|unit| matches!(unit, 1 | 2 | 4))
}
