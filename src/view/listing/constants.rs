//! Lists a file's data apart from the code that refers to it.

use std::borrow::Cow;

use super::comments::is_relative_table;
use super::names::{Purpose, is_made_up, readable_name};
use super::{Lister, contents};
use crate::base::text::escape;
use crate::image::{EntryKind, Function};

impl Lister<'_, '_> {
    /// Each constant and variable that has a name in the source, with a hash of what it starts as.
    pub fn named_data(&mut self) -> Vec<(String, String)> {
        let image = self.program.image;
        let describe = |(symbol, address): (Cow<'_, str>, u64)| {
            let section = image.section_at(address).map_or("", |it| it.0);
            let is_in = |names: &[&str]| names.iter().any(|it| section.contains(it));
            // A registry's section is named as a variable is, so that the linker marks its ends.
            let is_users = section.starts_with(char::is_alphabetic);
            self.names.start_function(&Function { range: 0..0, names: Vec::new() });
            let contents = if is_made_up(&symbol) || is_relative_table(&symbol) {
                return None;
            } else if is_in(&[".rodata", ".data.rel.ro", "__const"]) {
                self.names.rest_of_table(address, Purpose::Words, None)?
            } else if is_in(&["data", "bss", "__common"])
                || is_users
                || image.is_thread_local(address)
            {
                self.initial_contents(address)
            } else {
                return None;
            };
            // Compilers number a function's statics through the whole file.
            let numbered = symbol.rsplit_once('.').filter(|it| it.1.parse::<u32>().is_ok());
            Some((readable_name(numbered.map_or(&symbol, |it| it.0)), contents))
        };
        image.data_symbols().filter_map(describe).collect()
    }

    /// With what the pointers lead to in their place, and without the zeros at the end.
    fn initial_contents(&mut self, variable: u64) -> String {
        let image = self.program.image;
        let ((start, bytes), mut contents) = (image.initialiser(variable), Vec::new());
        let size = self.names.rest_of_symbol(variable, 0, bytes.len() as u64);
        let mut at = 0;
        while at < size {
            let whole = image.pointer_at(start + at).map(|it| (0, it));
            let pointer = whole.or_else(|| image.packed_pointer(start + at, true));
            let pointer = pointer.filter(|it| at + it.0 + 8 <= size);
            let end = pointer.map_or(size.min(at + 8), |it| at + it.0);
            contents.extend(&bytes[at as usize..end as usize]);
            at = end;
            if let Some((_, target)) = pointer {
                contents.extend(self.names.pointee(start + at, target).bytes());
                at += 8;
            }
        }
        contents::data(&contents)
    }

    /// The strings that its variables and tables start out pointing to.
    pub fn strings_in_data(&self) -> Vec<String> {
        let image = self.program.image;
        // Among constants for a fixed address, a number can look like a pointer.
        let pointers = image
            .pointers()
            .into_iter()
            .filter(|it| image.section_at(it.0).is_some_and(|it| it.0 != ".rodata"));
        pointers.filter_map(|(slot, target)| self.names.string_behind(slot, target)).collect()
    }

    /// The functions that run before `main` and after it, in order.
    pub fn hooks(&mut self) -> Vec<String> {
        let describe = |(kind, address)| match kind {
            EntryKind::Constructor => Some(format!("constructor {}", self.names.name(address))),
            EntryKind::Destructor => Some(format!("destructor {}", self.names.name(address))),
            _ => None,
        };
        let image = self.program.image;
        let mut hooks = Vec::from_iter(image.listed_entries().into_iter().filter_map(describe));
        let ranked = image
            .priorities()
            .map(|(rank, it)| format!("{} {}", escape(rank), self.names.name(it)));
        hooks.extend(ranked);
        hooks
    }
}
