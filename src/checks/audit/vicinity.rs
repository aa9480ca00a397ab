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
use crate::machine::Target;

type Addresses = SmallVec<[u64; 2]>;

/// The functions that may use a marker, and all that may lead to them. With `entries`, only the
/// users count that one of those seems to lead to. `inventory` need have read no code.
pub(super) fn around_markers(inventory: &Inventory<'_>, entries: &[u64]) -> Vec<Range<u64>> {
    let mut functions = inventory.image.function_ranges();
    let skimmed = Skimmed::of(inventory, &functions);
    let mut users = skimmed.timers.clone();
    users.extend(inventory.markers.functions().flat_map(|it| skimmed.parents(it, Care::Thorough)));
    if !entries.is_empty() {
        let mut children = FxHashMap::<u64, Addresses>::default();
        spread(&users, &mut |child| {
            let parents = skimmed.parents(child, Care::Quick);
            parents.iter().for_each(|&parent| children.entry(parent).or_default().push(child));
            parents
        });
        let reached = spread(entries, &mut |it| children.remove(&it).unwrap_or_default());
        users.retain(|user| reached.contains(user));
    }
    let chosen = spread(&users, &mut |it| skimmed.parents(it, Care::Thorough));
    functions.retain(|function| chosen.contains(&function.start));
    functions
}

/// Whether to decode a function where bytes often mislead.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Care {
    Quick,
    Thorough,
}

struct Skimmed<'a> {
    inventory: &'a Inventory<'a>,
    /// For each address, the functions that may refer to it.
    referrers: FxHashMap<u64, Addresses>,
    /// The functions that may read a timer of the processor.
    timers: Vec<u64>,
}

impl<'a> Skimmed<'a> {
    fn of(inventory: &'a Inventory<'a>, functions: &[Range<u64>]) -> Skimmed<'a> {
        let image = inventory.image;
        let mut referrers = FxHashMap::<u64, Addresses>::default();
        let (mut timers, mut targets) = (Vec::new(), Vec::new());
        for function in functions {
            let bytes = image.code_at(function.start).unwrap_or_default();
            let bytes = &bytes[..bytes.len().min((function.end - function.start) as usize)];
            if (Target::of(image.arch()).skim)(bytes, function.start, &mut targets) {
                timers.push(function.start);
            }
            for target in targets.drain(..) {
                if !function.contains(&target) && image.section_at(target).is_some() {
                    let known = referrers.entry(target).or_default();
                    if known.last() != Some(&function.start) {
                        known.push(function.start);
                    }
                }
            }
        }
        for named in Vec::from_iter(referrers.keys().copied()) {
            let is_slot = image.section_at(named).is_some_and(|it| is_slot_table(it.0));
            let held = if is_slot { image.pointer_at(named).unwrap_or(named) } else { named };
            let to =
                if image.is_stub(held) { inventory.program.code.past_stubs(held) } else { held };
            if to != named {
                let found = referrers[&named].clone();
                referrers.entry(to).or_default().extend(found);
            }
        }
        Skimmed { inventory, referrers, timers }
    }

    /// The functions and objects that may refer to `target`.
    fn parents(&self, target: u64, care: Care) -> Addresses {
        let Inventory { image, references, markers, .. } = self.inventory;
        let mut found = self.referrers.get(&target).cloned().unwrap_or_default();
        // An object starts at the last address that anything refers to.
        let is_start = |at: &u64| {
            let mut referrers = self.referrers.get(at).into_iter().flatten();
            referrers.any(|&it| care == Care::Quick || self.refers(it, *at))
        };
        for slot in references.to(target) {
            // Code may load the pointer, and not name its object.
            found.extend(self.referrers.get(&slot).into_iter().flatten().copied());
            let known = references.object_holding(slot).filter(|it| slot - it < LARGEST_OBJECT);
            let words = (known.unwrap_or(slot.saturating_sub(LARGEST_OBJECT))..=slot).rev();
            found.extend(words.step_by(8).find(is_start).or(known));
        }
        if let Some((_, section)) = image.section_at(target).filter(|_| care == Care::Thorough)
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
                    let parents = skimmed.parents(found.to, Care::Thorough);
                    assert!(parents.contains(&from), "{arch} {flags}: {found:x?}");
                    count += 1;
                }
                assert!(count >= 8, "{arch} {flags}");
                let timers = Vec::from_iter(decoded.timer_reads.iter().filter_map(|&it| start(it)));
                assert_eq!((timers.len(), &timers), (1, &skimmed.timers), "{arch} {flags}");
            }
        }
    }
}
