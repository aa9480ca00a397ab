//! What no listing takes in: constants that no function refers to or whose size is not known, and
//! the members of an archive that cannot be read.

use super::{Change, Registers, Status, Version};
use crate::analysis::Program;
use crate::base::order::distinct;
use crate::base::text::escape;
use crate::image::{FileKind, Image};
use crate::view::listing::{Depth, Lister, Listing, Options, hash, readable_name};

/// What stands in place of a function's name.
const NAME: &str = "(constant data)";

/// How much of two files' layout is the same, which says what else can be compared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// Functions have moved among themselves, so only what has a name can be compared.
    Rearranged,
    /// They have not, so a section of another size holds other constants.
    Shifted,
    /// Nor has any section, so constants can be compared byte for byte.
    InPlace,
}

/// For two builds whose functions are all the same.
pub(super) fn change(old: &[Program<'_>], new: &[Program<'_>]) -> Option<Change> {
    let likeness = match (old, new) {
        ([old], [new]) => likeness(old.image, new.image),
        _ => Likeness::Rearranged,
    };
    let version = |programs: &[Program<'_>]| {
        let image = programs.first()?.image;
        let named = programs.iter().flat_map(|program| {
            Lister::new(program, Options::stable(Depth::Flat)).named_constants()
        });
        let mut lines = distinct(named.chain(image.unread_checksums().map(unread_member)));
        lines.extend(unnamed(image, likeness));
        let text = lines.iter().map(|line| format!("   {line}\n")).collect();
        Some(Version { text, ..Version::new(image, NAME.to_owned(), &Listing::default()) })
    };
    Some(Change::between(version(old)?, version(new)?, Registers::Compare))
        .filter(|it| it.status != Status::Same)
}

fn unread_member(checksum: u32) -> String {
    format!("unread member {checksum:08x}")
}

fn likeness(old: &Image<'_>, new: &Image<'_>) -> Likeness {
    let starts =
        |image: &Image<'_>| Vec::from_iter(image.functions().iter().map(|it| it.range.start));
    let offsets = |starts: &[u64]| Vec::from_iter(starts.iter().map(|start| start - starts[0]));
    let places = |image| Vec::from_iter(constant_sections(image).map(|it| it.1));
    let (before, after) = (starts(old), starts(new));
    match () {
        _ if old.kind() == FileKind::Object => Likeness::InPlace,
        _ if before == after && places(old) == places(new) => Likeness::InPlace,
        _ if offsets(&before) == offsets(&after) => Likeness::Shifted,
        _ => Likeness::Rearranged,
    }
}

fn constant_sections<'i>(image: &'i Image<'_>) -> impl Iterator<Item = (&'i str, u64, &'i [u8])> {
    // Rust keeps the line of each panic among its tables of pointers.
    let is_rust = image.producer().is_some_and(|it| it.contains("rustc"));
    image.data_sections().filter(move |(name, ..)| {
        let is_data = [".rodata", "__const", "__cstring"].iter().any(|it| name.ends_with(it))
            || (*name == ".data.rel.ro" && !is_rust);
        // An object's listings take in its nameless constants, but not what it catches where.
        name.contains("gcc_except_tab") || (is_data && image.kind() != FileKind::Object)
    })
}

fn unnamed(image: &Image<'_>, likeness: Likeness) -> Vec<String> {
    if likeness == Likeness::Rearranged {
        return Vec::new();
    }
    let line = |(name, _, bytes): (&str, u64, &[u8])| match likeness {
        Likeness::InPlace => format!("{} data {}", escape(name), hash(bytes)),
        _ => format!("{} size {}", escape(name), bytes.len()),
    };
    constant_sections(image).map(line).chain(caught_types(image)).collect()
}

/// Position-independent tables of handlers lead to these by way of slots among the variables.
fn caught_types(image: &Image<'_>) -> Vec<String> {
    let slots = image.data_sections().filter(|it| it.0 == ".data");
    let words = slots.flat_map(|(_, start, bytes)| (start..start + bytes.len() as u64).step_by(8));
    let targets = words.filter_map(|at| image.symbol_containing(image.pointer_at(at)?));
    targets.filter(|it| it.0.starts_with("_ZTI")).map(|it| readable_name(&it.0)).collect()
}
