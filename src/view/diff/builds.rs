//! Compares two builds, pairing their functions by name.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::convert::Infallible;

use super::rows::{self, tokens};
use super::{Change, Changes, Registers, Status, Version};
use crate::analysis::Program;
use crate::base::arch::Arch;
use crate::image::{Function, Image, NamePattern};
use crate::view::listing::{Depth, Lister, Options, UNNAMED_PREFIX, for_each_chunk, readable_name};

/// Nameless functions are paired by trying each against each, up to this many tries.
const MAX_TRIES: usize = 250_000;

struct Entry {
    image: usize,
    function: Function,
    name: String,
    hash: String,
}

/// One side's functions. Only their hashes are kept, and those that differ are listed again.
struct Build<'b, 'a> {
    images: &'b [&'b Image<'a>],
    entries: Vec<Entry>,
}

/// A file's images, and which of their functions to compare if not all.
type Side<'b, 'a> = (&'b [&'b Image<'a>], Option<&'b NamePattern>);

/// The functions that differ, by status and then by name.
pub(crate) fn between_builds(
    left: Side<'_, '_>,
    right: Side<'_, '_>,
    registers: Registers,
) -> Changes {
    let (left, right) = (Build::read(left), Build::read(right));
    let (mut pairs, mut removed, mut added) = pair_by_name(&left, &right);
    pair_by_alias(&left, &right, &mut removed, &mut added, &mut pairs);
    let named_pairs = pairs.len();
    pairs.retain(|&(l, r)| left.entries[l].hash != right.entries[r].hash);

    let old = left.list(pairs.iter().map(|&(l, _)| l).chain(removed.iter().copied()));
    let new = right.list(pairs.iter().map(|&(_, r)| r).chain(added.iter().copied()));
    let alike = pair_by_likeness((&left, &old, &mut removed), (&right, &new, &mut added));
    let renamed =
        alike.iter().map(|&(l, r)| (&*left.entries[l].name, &*right.entries[r].name)).collect();
    let compare = |(l, r): &(usize, usize)| {
        let old = Version { text: rename(&old[l].text, &renamed), ..old[l].clone() };
        Change::between(old, new[r].clone(), registers)
    };
    let compared = pairs.iter().chain(&alike).map(compare);
    let mut functions: Vec<Change> =
        compared.filter(|change| change.status != Status::Same).collect();
    let unchanged = named_pairs + alike.len() - functions.len();
    functions.extend(removed.iter().map(|l| Change::removed(old[l].clone())));
    functions.extend(added.iter().map(|r| Change::added(new[r].clone())));
    functions.sort_by(|a, b| (a.status, &a.function).cmp(&(b.status, &b.function)));
    Changes { functions, unchanged }
}

/// Some entries in full.
type Listed = HashMap<usize, Version>;

impl<'b, 'a> Build<'b, 'a> {
    fn read((images, pattern): Side<'b, 'a>) -> Self {
        let starts = |pattern| -> HashSet<(usize, u64)> {
            let found = |index: usize| {
                images[index]
                    .find(pattern)
                    .into_iter()
                    .map(move |it| (index, it.function.range.start))
            };
            (0..images.len()).flat_map(found).collect()
        };
        let chosen = pattern.map(starts);
        let (mut entries, mut cold_parts) = (Vec::new(), HashSet::new());
        let Ok(()) = for_each_chunk::<_, Infallible>(
            images,
            Options::stable(Depth::Quick),
            |lister, chunk| {
                let read = |function| {
                    let listing = lister.list(&function);
                    let (hash, parts) = (listing.code_hash(), Vec::from_iter(listing.cold_parts()));
                    (Entry { image: chunk.image, function, name: listing.name, hash }, parts)
                };
                let is_chosen = |function: &Function| {
                    chosen
                        .as_ref()
                        .is_none_or(|it| it.contains(&(chunk.image, function.range.start)))
                };
                chunk.functions(images[chunk.image]).filter(is_chosen).map(read).collect::<Vec<_>>()
            },
            |chunk, read| {
                for (entry, parts) in read {
                    entries.push(entry);
                    cold_parts.extend(parts.into_iter().map(|start| (chunk.image, start)));
                }
                Ok(())
            },
        );
        entries.retain(|entry| !cold_parts.contains(&(entry.image, entry.function.range.start)));
        Build { images, entries }
    }

    fn arch(&self, entry: usize) -> Arch {
        self.images[self.entries[entry].image].arch()
    }

    fn is_universal(&self) -> bool {
        self.images.iter().any(|image| image.arch() != self.images[0].arch())
    }

    fn list(&self, entries: impl Iterator<Item = usize>) -> Listed {
        let mut entries: Vec<usize> = entries.collect();
        entries.sort_unstable();
        let mut listed = Listed::new();
        for run in entries.chunk_by(|&a, &b| self.entries[a].image == self.entries[b].image) {
            let program = Program::new(self.images[self.entries[run[0]].image]);
            let mut lister = Lister::new(&program, Options::stable(Depth::Quick));
            for &entry in run {
                let listing = lister.list(&self.entries[entry].function);
                listed.insert(entry, Version::new(program.image, listing.name.clone(), &listing));
            }
        }
        listed
    }
}

/// The pairs, and what is left on each side. Among namesakes, those with the same code pair first.
fn pair_by_name(
    left: &Build<'_, '_>,
    right: &Build<'_, '_>,
) -> (Vec<(usize, usize)>, Vec<usize>, Vec<usize>) {
    let minds_arch = left.is_universal() || right.is_universal();
    let (mut removed, mut added): (Vec<_>, Vec<_>) =
        ((0..left.entries.len()).collect(), (0..right.entries.len()).collect());
    let mut pairs = Vec::new();
    for minds_code in [true, false] {
        let key = |build: &Build<'_, '_>, index: usize| {
            let Entry { name, hash, .. } = &build.entries[index];
            (minds_arch.then(|| build.arch(index)), name.clone(), minds_code.then(|| hash.clone()))
        };
        let mut waiting: BTreeMap<_, VecDeque<usize>> = BTreeMap::new();
        for r in added {
            waiting.entry(key(right, r)).or_default().push_back(r);
        }
        removed.retain(|&l| {
            let partner = waiting.get_mut(&key(left, l)).and_then(VecDeque::pop_front);
            pairs.extend(partner.map(|r| (l, r)));
            partner.is_none()
        });
        added = waiting.into_values().flatten().collect();
        added.sort_unstable();
    }
    (pairs, removed, added)
}

/// A function that one build merged with another is still there, under that one's name.
fn pair_by_alias(
    left: &Build<'_, '_>,
    right: &Build<'_, '_>,
    removed: &mut Vec<usize>,
    added: &mut Vec<usize>,
    pairs: &mut Vec<(usize, usize)>,
) {
    let aliases = |build: &Build<'_, '_>| -> HashMap<(Arch, String), usize> {
        let of_entry = |index: usize| {
            let Entry { function, name, .. } = &build.entries[index];
            let others = function.names.iter().skip(1).map(|alias| readable_name(alias));
            others
                .filter(move |alias| alias != name)
                .map(move |alias| ((build.arch(index), alias), index))
        };
        (0..build.entries.len()).flat_map(of_entry).collect()
    };
    let (old, new) = (aliases(left), aliases(right));
    let find = |aliases: &HashMap<_, usize>, build: &Build<'_, '_>, index| {
        aliases.get(&(build.arch(index), build.entries[index].name.clone())).copied()
    };
    let mut found: Vec<_> =
        removed.iter().filter_map(|&l| Some((l, find(&new, left, l)?))).collect();
    found.extend(added.iter().filter_map(|&r| Some((find(&old, right, r)?, r))));
    found.sort_unstable();
    found.dedup();
    let (olds, news): (HashSet<usize>, HashSet<usize>) = found.iter().copied().unzip();
    removed.retain(|l| !olds.contains(l));
    added.retain(|r| !news.contains(r));
    pairs.extend(found);
}

type Unpaired<'u, 'b, 'a> = (&'u Build<'b, 'a>, &'u Listed, &'u mut Vec<usize>);

/// A nameless function is named after its code, so a changed one seems removed and added. Pairs
/// those that have most of their instructions in common.
fn pair_by_likeness(
    left: Unpaired<'_, '_, '_>,
    right: Unpaired<'_, '_, '_>,
) -> Vec<(usize, usize)> {
    let nameless =
        |(build, listed, entries): &Unpaired<'_, '_, '_>| -> Vec<(usize, HashSet<String>)> {
            let entries =
                entries.iter().filter(|&&entry| build.entries[entry].function.names.is_empty());
            let code =
                |entry| rows::parse(&listed[entry].text).into_iter().map(|row| row.code).collect();
            entries.map(|entry| (*entry, code(entry))).collect()
        };
    let (old, new) = (nameless(&left), nameless(&right));
    if old.len().saturating_mul(new.len()) > MAX_TRIES {
        return Vec::new();
    }
    let mut scored = Vec::new();
    for ((l, old), (r, new)) in old.iter().flat_map(|old| new.iter().map(move |new| (old, new))) {
        let percent = 100 * old.intersection(new).count() / old.len().max(new.len()).max(1);
        scored.extend((percent >= 50).then_some((std::cmp::Reverse(percent), *l, *r)));
    }
    scored.sort_unstable();
    let (mut olds, mut news, mut pairs) = (HashSet::new(), HashSet::new(), Vec::new());
    for (_, l, r) in scored {
        if !olds.contains(&l) && news.insert(r) {
            olds.insert(l);
            pairs.push((l, r));
        }
    }
    left.2.retain(|l| !olds.contains(l));
    right.2.retain(|r| !news.contains(r));
    pairs
}

/// Gives changed nameless functions their new names, so that their callers do not seem changed.
fn rename(text: &str, renamed: &HashMap<&str, &str>) -> String {
    if !text.contains(UNNAMED_PREFIX) {
        return text.to_owned();
    }
    let lines = text.split_inclusive('\n');
    lines.flat_map(tokens).map(|token| renamed.get(token).copied().unwrap_or(token)).collect()
}
