//! What no listing takes in: constants that no function refers to, what variables start as, the
//! versions of symbols, what runs before and after `main`, and the members of an archive that cannot
//! be read. Data that is only added changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::{Change, Registers, Status, Version};
use crate::analysis::Program;
use crate::base::order::distinct;
use crate::base::text::escape;
use crate::image::{FileKind, Image};
use crate::view::listing::{Depth, Lister, Listing, Options, Surroundings, data, readable_name};

/// What stands in place of a function's name.
const NAME: &str = "(constant data)";

/// What can be compared of a build however it is laid out.
#[derive(Default)]
struct Constants {
    /// By name, a hash of the contents of each that has it, in the file's order.
    named: BTreeMap<String, Vec<String>>,
    /// Those that its data points to.
    strings: BTreeSet<String>,
    hooks: Vec<String>,
}

impl Constants {
    fn of(programs: &[Program<'_>], around: &Surroundings<'_>) -> Constants {
        let mut all = Constants::default();
        for program in programs {
            let mut lister = Lister::new(program, Options::stable(Depth::Flat)).within(around);
            all.hooks.extend(lister.hooks());
            let versions = program.image.symbol_versions().into_iter();
            let versions = versions.map(|(name, version)| {
                (readable_name(&name) + " version", escape(&version).into_owned())
            });
            for (name, contents) in lister.named_data().into_iter().chain(distinct(versions)) {
                all.named.entry(name).or_default().push(contents);
            }
            all.strings.extend(lister.strings_in_data());
        }
        all
    }

    /// Those that `other` has something else in place of.
    fn replaced_in(&self, other: &Constants) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, own) in &self.named {
            let Some(theirs) = other.named.get(name) else { continue };
            let has_others = theirs.iter().any(|it| !own.contains(it));
            let is_replaced = |&(at, it): &(usize, &String)| match own.len() == theirs.len() {
                true => theirs[at] != *it,
                false => has_others && !theirs.contains(it),
            };
            lines.extend(
                own.iter().enumerate().filter(is_replaced).map(|it| format!("{name} {}", it.1)),
            );
        }
        let has_others = !other.strings.is_subset(&self.strings);
        let strings = self.strings.difference(&other.strings).filter(|_| has_others);
        lines.extend(strings.chain(&self.hooks).cloned());
        lines
    }
}

type File<'f> = (&'f [Program<'f>], &'f Surroundings<'f>);

/// For two builds whose functions are all the same.
pub(super) fn change((old, old_around): File<'_>, (new, new_around): File<'_>) -> Option<Change> {
    // With the very same code nothing has moved, so sections can be compared byte for byte.
    let is_in_place = matches!((old, new), ([old], [new])
        if old.image.kind() == FileKind::Object || old.image.code_sections().eq(new.image.code_sections()));
    let version = |image: &Image<'_>, mut lines: Vec<String>| {
        lines.extend(image.unread_checksums().map(|it| format!("unread member {it:08x}")));
        if is_in_place {
            lines.extend(sections(image));
        }
        let text = lines.iter().map(|line| format!("   {line}\n")).collect();
        Version { text, ..Version::new(image, NAME.to_owned(), &Listing::default()) }
    };
    let (before, after) = (Constants::of(old, old_around), Constants::of(new, new_around));
    let old = version(old.first()?.image, before.replaced_in(&after));
    let new = version(new.first()?.image, after.replaced_in(&before));
    Some(Change::between(old, new, Registers::Compare)).filter(|it| it.status != Status::Same)
}

fn sections(image: &Image<'_>) -> Vec<String> {
    // Rust keeps the line of each panic among its tables of pointers.
    let is_rust = image.producer().is_some_and(|it| it.contains("rustc"));
    let is_constant = |name: &str| {
        let is_data = [".rodata", "__const", "__cstring"].iter().any(|it| name.ends_with(it))
            || (name == ".data.rel.ro" && !is_rust)
            || (image.is_stripped() && [".data", "__data"].iter().any(|it| name.ends_with(it)));
        // An object's listings take in its nameless constants, but not where its exceptions land.
        name.contains("gcc_except_tab") || (is_data && image.kind() != FileKind::Object)
    };
    let sections = image.data_sections().filter(|(name, ..)| is_constant(name));
    sections.map(|(name, _, bytes)| format!("{} {}", escape(name), data(bytes))).collect()
}
