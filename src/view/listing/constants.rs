//! Lists a file's constants apart from the code that refers to them.

use std::borrow::Cow;

use super::Lister;
use super::comments::is_relative_table;
use super::names::{Purpose, is_made_up, readable_name};

impl Lister<'_, '_> {
    /// Each constant that has a name in the source, with a hash of its contents.
    pub fn named_constants(&mut self) -> Vec<(String, String)> {
        let image = self.program.image;
        let is_wanted = |(symbol, address): &(Cow<'_, str>, u64)| {
            let section = image.section_at(*address).map_or("", |it| it.0);
            [".rodata", ".data.rel.ro", "__const"].iter().any(|it| section.contains(it))
                && !is_made_up(symbol)
                && !is_relative_table(symbol)
        };
        let describe = |(symbol, address): (Cow<'_, str>, u64)| {
            let contents = self.names.rest_of_table(address, Purpose::Words, None)?;
            // Compilers number a function's statics through the whole file.
            let numbered = symbol.rsplit_once('.').filter(|it| it.1.parse::<u32>().is_ok());
            Some((readable_name(numbered.map_or(&symbol, |it| it.0)), contents))
        };
        image.data_symbols().filter(is_wanted).filter_map(describe).collect()
    }

    /// The strings that its variables and tables start out pointing to.
    pub fn strings_in_data(&self) -> Vec<String> {
        let image = self.program.image;
        let sections = image.data_sections();
        let data = sections
            .filter(|it| [".data", "__data", "__const"].iter().any(|name| it.0.contains(name)));
        let slots =
            data.flat_map(|(_, start, bytes)| (start..start + bytes.len() as u64).step_by(8));
        slots.filter_map(|slot| self.names.string_behind(slot, image.pointer_at(slot)?)).collect()
    }
}
