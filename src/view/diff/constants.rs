//! The constants that no listing takes in, such as a stripped file's tables of unknown size.

use super::{Change, Registers, Status, Version};
use crate::base::text::escape;
use crate::image::{FileKind, Image};
use crate::view::listing::{Listing, hash};

/// What stands in place of a function's name.
const NAME: &str = "(constant data)";

/// Where two linked files have the very same code, nothing has moved, and so their constants can be
/// compared byte for byte.
pub(super) fn change(old: &Image<'_>, new: &Image<'_>) -> Option<Change> {
    if old.kind() != FileKind::Object && !old.code_sections().eq(new.code_sections()) {
        return None;
    }
    // Rust keeps the line of each panic among its tables of pointers.
    let is_rust = old.producer().is_some_and(|it| it.contains("rustc"));
    let version = |image: &Image<'_>| {
        let is_constant = |name: &str| {
            let is_data = [".rodata", "__const", "__cstring"].iter().any(|it| name.ends_with(it))
                || (name == ".data.rel.ro" && !is_rust);
            // An object's listings take in all its constants, but not what it catches where.
            name.contains("gcc_except_tab") || (is_data && image.kind() != FileKind::Object)
        };
        let sections = image.data_sections().filter(|(name, ..)| is_constant(name));
        let lines =
            sections.map(|(name, _, bytes)| format!("   {} data {}\n", escape(name), hash(bytes)));
        Version {
            text: lines.collect(),
            ..Version::new(image, NAME.to_owned(), &Listing::default())
        }
    };
    Some(Change::between(version(old), version(new), Registers::Compare))
        .filter(|it| it.status != Status::Same)
}
