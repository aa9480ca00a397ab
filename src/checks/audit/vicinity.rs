//! Picks the functions that lie between a program's benchmarks and their clocks, and decodes hardly
//! any to do so. Most of a small benchmark's executable is its runner and the standard library.
//!
//! Bytes that only look like a reference are taken for one. That costs the decoding of a function,
//! which then shows what it really refers to.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::inventory::Inventory;
use super::naming::LARGEST_OBJECT;
use crate::analysis::references::{References, is_slot_table};
use crate::base::order::Order;
use crate::flow::known;
use crate::image::Image;
use crate::machine::Target;

type Addresses = SmallVec<[u64; 2]>;

/// The functions that may use a marker, and all that may lead to them. With `entries`, only among
/// those that they seem to lead to. `inventory` need have read no code.
pub(super) fn around_markers(inventory: &Inventory<'_>, entries: &[u64]) -> Vec<Range<u64>> {
    let mut functions = match entries {
        [] => inventory.image.function_ranges(),
        _ => reached_from(inventory, entries),
    };
    let skimmed = Skimmed::of(inventory, &functions);
    let mut users = skimmed.timers.clone();
    users.extend(inventory.markers.functions().flat_map(|it| skimmed.parents(it)));
    let chosen = spread(&users, &mut |it| skimmed.parents(it));
    functions.retain(|function| chosen.contains(&function.start));
    functions
}

/// By address. No benchmark is timed by way of a marker, or of a panic, which leads to half of the
/// standard library.
fn reached_from(inventory: &Inventory<'_>, entries: &[u64]) -> Vec<Range<u64>> {
    let (image, mut functions, mut targets) = (inventory.image, Vec::new(), Vec::new());
    let is_end = |start| {
        inventory.markers.of_function(start).is_some()
            || image.symbol_containing(start).is_some_and(|it| known::never_returns(&it.0))
    };
    spread(entries, &mut |address| {
        if image.is_stub(address) {
            targets.push(inventory.program.code.past_stubs(address));
        } else if image.code_at(address).is_none() {
            targets.extend(image.pointer_at(address));
        } else if let Some(function) = image.range_from(address).filter(|_| !is_end(address)) {
            skim(image, &function, &mut targets);
            functions.push(function);
        }
        targets.drain(..).collect()
    });
    functions.order_by_key(|function| function.start);
    functions
}

/// Adds what `function` may refer to outside itself, and says whether it may read a timer.
fn skim(image: &Image<'_>, function: &Range<u64>, targets: &mut Vec<u64>) -> bool {
    let bytes = image.code_at(function.start).unwrap_or_default();
    let bytes = &bytes[..bytes.len().min((function.end - function.start) as usize)];
    let reads_timer = (Target::of(image.arch()).skim)(bytes, function.start, targets);
    targets.retain(|target| !function.contains(target));
    reads_timer
}

struct Skimmed<'a> {
    inventory: &'a Inventory<'a>,
    /// The lowest address of code or data. All that code can name lies within 4 GiB of it.
    base: u64,
    /// Sorted. Each has an address in its high half, and in its low half a function that may refer
    /// to that, both from `base`. A small crate's audit has no time for a larger table.
    references: Vec<u64>,
    /// For each function or import, the slots and stubs that lead to it.
    aliases: FxHashMap<u64, Addresses>,
    /// The functions that may read a timer of the processor.
    timers: Vec<u64>,
}

impl<'a> Skimmed<'a> {
    fn of(inventory: &'a Inventory<'a>, functions: &[Range<u64>]) -> Skimmed<'a> {
        let image = inventory.image;
        let data = image.data_sections().map(|(name, start, _)| (start, is_slot_table(name)));
        let code = image.code_sections().map(|(start, _)| (start, image.is_stub(start)));
        let whole = |(start, passes_on)| Some((image.section_at(start)?.1, passes_on));
        let sections = Vec::from_iter(data.chain(code).filter_map(whole));
        let base = sections.iter().map(|it| it.0.start).min().unwrap_or(0);
        let end = sections.iter().map(|it| it.0.end).max().unwrap_or(0);
        let near = base..end.min(base.saturating_add(u32::MAX.into()));

        let (mut references, mut timers, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for function in functions.iter().filter(|it| near.contains(&it.start)) {
            if skim(image, function, &mut targets) {
                timers.push(function.start);
            }
            let own = targets.drain(..).filter(|target| near.contains(target));
            references.extend(own.map(|target| (target - base) << 32 | (function.start - base)));
        }
        references.sort_unstable();
        references.dedup();

        let mut aliases = FxHashMap::<u64, Addresses>::default();
        let place = |reference: &u64| base + (reference >> 32);
        for (table, _) in sections.into_iter().filter(|it| it.1) {
            let count_below = |end| references.partition_point(|it| place(it) < end);
            let own = &references[count_below(table.start)..count_below(table.end)];
            for named in own.chunk_by(|a, b| place(a) == place(b)).map(|same| place(&same[0])) {
                let held = image.pointer_at(named).unwrap_or(named);
                let to = if image.is_stub(held) {
                    inventory.program.code.past_stubs(held)
                } else {
                    held
                };
                aliases.entry(to).or_default().push(named);
            }
        }
        Skimmed { inventory, base, references, aliases, timers }
    }

    /// The functions that may refer to `target`, also by way of a slot or a stub.
    fn referrers(&self, target: u64) -> Addresses {
        let mut found = Addresses::new();
        for named in self.aliases.get(&target).into_iter().flatten().chain([&target]) {
            let named = named.wrapping_sub(self.base);
            let later = &self.references[self.references.partition_point(|it| it >> 32 < named)..];
            let own = later.iter().take_while(|&it| it >> 32 == named);
            found.extend(own.map(|&it| self.base + u64::from(it as u32)));
        }
        found
    }

    /// The functions and objects that may refer to `target`.
    fn parents(&self, target: u64) -> Addresses {
        let Inventory { image, references, markers, .. } = self.inventory;
        let mut found = self.referrers(target);
        // An object starts at the last address that anything refers to.
        let is_start = |at: &u64| self.referrers(*at).into_iter().any(|it| self.refers(it, *at));
        for slot in references.to(target) {
            // Code may load the pointer, and not name its object.
            found.extend(self.referrers(slot));
            let known = references.object_holding(slot).filter(|it| slot - it < LARGEST_OBJECT);
            let words = (known.unwrap_or(slot.saturating_sub(LARGEST_OBJECT))..=slot).rev();
            found.extend(words.step_by(8).find(is_start).or(known));
        }
        if let Some((_, section)) = image.section_at(target)
            && let Some(code) = image.code_at(section.start)
        {
            let offset = (target - section.start) as usize;
            for at in (Target::of(image.arch()).short_branches)(code, offset) {
                let function = image.function_range(section.start + at as u64);
                found.extend(function.map(|it| it.start).filter(|&it| self.refers(it, target)));
            }
        }
        // What a marker calls leads to no benchmark by way of it.
        found.retain(|it| markers.of_function(*it).is_none());
        found
    }

    fn refers(&self, function: u64, target: u64) -> bool {
        let range = self.inventory.image.function_range(function);
        let found = References::default().with(&self.inventory.program.code, range.as_slice());
        found.to(target).next().is_some()
    }
}

/// `starts`, and all that `next` leads to from them.
fn spread(starts: &[u64], next: &mut dyn FnMut(u64) -> Addresses) -> FxHashSet<u64> {
    let (mut seen, mut pending) = (FxHashSet::default(), starts.to_vec());
    while let Some(address) = pending.pop() {
        if seen.insert(address) {
            pending.extend(next(address));
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::analysis::Program;
    use crate::base::arch::Arch;
    use crate::image::Input;

    #[test]
    fn the_bytes_show_every_reference_and_timer_that_decoding_does() {
        let folder = tempfile::tempdir().unwrap();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/audit/references.c");
        for arch in Arch::ALL {
            for flags in ["-O2", "-Os -fno-plt -Wl,--no-relax", "-O0"] {
                let path = folder.path().join("linked");
                let mut clang = Command::new("clang-19");
                clang.arg(format!("--target={arch}-linux-gnu")).args(flags.split(' '));
                clang.args(["-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld", source, "-o"]);
                assert!(clang.arg(&path).status().unwrap().success());

                let input = Input::open(&path).unwrap();
                let image = &input.images().unwrap()[0];
                let program = &Program::new(image);
                let (inventory, decoded) = (Inventory::of(program), References::of(&program.code));
                let skimmed = Skimmed::of(&inventory, &image.function_ranges());
                let start = |site: u64| image.function_range(site).map(|range| range.start);
                let mut count = 0;
                for found in decoded.all() {
                    let Some(from) = start(found.from) else { continue };
                    let parents = skimmed.parents(found.to);
                    assert!(parents.contains(&from), "{arch} {flags}: {found:x?}");
                    count += 1;
                }
                assert!(count >= 8, "{arch} {flags}");
                let timers = Vec::from_iter(decoded.timer_reads.iter().filter_map(|&it| start(it)));
                assert_eq!((timers.len(), &timers), (1, &skimmed.timers), "{arch} {flags}");

                let reached = reached_from(&inventory, &[image.exported("calls").unwrap()]);
                let mut names =
                    Vec::from_iter(reached.iter().flat_map(|it| image.names_at(it.start)));
                names.sort();
                assert_eq!(names, ["calls", "exported", "own"], "{arch} {flags}");
            }
        }
    }
}
