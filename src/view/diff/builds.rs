//! Compares two builds, pairing their functions by name.

use std::collections::{HashMap, HashSet, VecDeque};
use std::convert::Infallible;

use super::rows::{self, tokens};
use super::{Change, Changes, Detail, Registers, Status, Version, constants};
use crate::analysis::{FunctionId, Program};
use crate::base::arch::Arch;
use crate::base::order::Order;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::image::{DebugInfo, Function, Image, NamePattern, SourceMap};
use crate::view::listing::{
    Depth, Lister, Options, Sources, Surroundings, UNNAMED_PREFIX, for_each_chunk, readable_name,
};

/// Nameless functions are paired by trying each against each, up to this many tries.
const MAX_TRIES: usize = 250_000;

struct Entry {
    image: usize,
    function: Function,
    name: String,
    hash: String,
}

/// One side's functions. Only their hashes are kept, and those that differ are listed again.
struct Build<'b> {
    programs: &'b [Program<'b>],
    around: Surroundings<'b>,
    entries: Vec<Entry>,
    /// For each image, if source lines are wanted.
    debug_info: Vec<Option<DebugInfo<'b>>>,
}

/// A file's images, and which of their functions to compare. With no pattern, all are.
type Side<'b> = (&'b [&'b Image<'b>], &'b [NamePattern]);

/// The functions that differ, by status and then by name.
pub(crate) fn between_builds(
    left: Side<'_>,
    right: Side<'_>,
    registers: Registers,
    detail: Detail,
) -> Changes {
    let is_whole = left.1.is_empty() && right.1.is_empty();
    let programs =
        [left.0, right.0].map(|images| Vec::from_iter(images.iter().map(|it| Program::new(it))));
    let (left, right) =
        (Build::read(left, &programs[0], detail), Build::read(right, &programs[1], detail));
    let (mut pairs, mut removed, mut added) = pair_by_name(&left, &right);
    pair_by_alias(&left, &right, &mut removed, &mut added, &mut pairs);
    let named_pairs = pairs.len();
    let [mut renamed, mut unmarked] = [HashMap::new(), HashMap::new()];
    add_lone_marks(&left, &right, pairs.iter().copied(), &mut renamed);
    add_lone_marks(&right, &left, pairs.iter().map(|&(l, r)| (r, l)), &mut unmarked);
    pairs.retain(|&(l, r)| left.entries[l].hash != right.entries[r].hash);

    let alike = pair_by_likeness((&left, &mut removed), (&right, &mut added));
    let marks = pairs.iter().chain(&alike).filter_map(|&(l, r)| left.mark(l).zip(right.mark(r)));
    renamed.extend(marks);
    renamed.extend(
        alike.iter().map(|&(l, r)| (left.entries[l].name.clone(), right.entries[r].name.clone())),
    );
    let both = pairs.iter().chain(&alike).map(|&(l, r)| (Some(l), Some(r)));
    let lone =
        removed.iter().map(|&l| (Some(l), None)).chain(added.iter().map(|&r| (None, Some(r))));
    let jobs = Vec::from_iter(both.chain(lone));
    let progress = Progress::start("comparing", jobs.len());
    // A lister's names are costly to work out, so each thread keeps to one share.
    let threads = Vec::from_iter(0..parallel::threads().min(jobs.len()));
    let share = |&first: &usize| {
        let (mut old, mut new) = (Reader::new(&left), Reader::new(&right));
        let compare = |&(l, r): &(Option<usize>, Option<usize>)| {
            let change = match (l.map(|l| old.version(l)), r.map(|r| new.version(r))) {
                (Some(old), Some(new)) => Change::between(
                    Version { text: rename(&old.text, &renamed), ..old },
                    Version { text: rename(&new.text, &unmarked), ..new },
                    registers,
                ),
                (old, new) => old.map(Change::removed).or(new.map(Change::added))?,
            };
            progress.step(Some(change.keeping(detail)).filter(|it| it.status != Status::Same))
        };
        Vec::from_iter(jobs.iter().skip(first).step_by(threads.len()).map(compare))
    };
    let mut shares: Vec<_> = parallel::pooled(|| parallel::map(&threads, share))
        .into_iter()
        .map(Vec::into_iter)
        .collect();
    let in_order = (0..jobs.len()).filter_map(|job| shares[job % threads.len()].next()?);
    let mut functions: Vec<Change> = in_order.collect();
    let unchanged = named_pairs + alike.len() + removed.len() + added.len() - functions.len();
    if is_whole && functions.is_empty() {
        let change =
            constants::change((left.programs, &left.around), (right.programs, &right.around));
        functions.extend(change.map(|change| change.keeping(detail)));
    }
    functions.order_by(|a, b| (a.status, &a.function).cmp(&(b.status, &b.function)));
    Changes { functions, unchanged }
}

/// Lists a build's entries again.
struct Reader<'b> {
    build: &'b Build<'b>,
    lister: Option<(Lister<'b, 'b>, Option<SourceMap<'b>>)>,
    sources: Sources,
}

impl<'b> Reader<'b> {
    fn new(build: &'b Build<'b>) -> Self {
        Reader { build, lister: None, sources: Sources::default() }
    }

    fn version(&mut self, entry: usize) -> Version {
        let Entry { image, function, .. } = &self.build.entries[entry];
        let (program, info) = (&self.build.programs[*image], self.build.debug_info.get(*image));
        self.lister.take_if(|(lister, _)| !std::ptr::eq(lister.program, program));
        let (lister, map) = self.lister.get_or_insert_with(|| {
            (
                Lister::new(program, Options::measured(Depth::Quick)).within(&self.build.around),
                info.and_then(|it| it.as_ref()?.source_map()),
            )
        });
        let mut listing = lister.list(function);
        map.iter().for_each(|map| listing.note_source(map, &mut self.sources));
        Version::new(program.image, listing.name.clone(), &listing)
    }
}

impl<'b> Build<'b> {
    fn read((images, patterns): Side<'b>, programs: &'b [Program<'b>], detail: Detail) -> Self {
        let starts = |pattern| -> HashSet<(usize, u64)> {
            let found = |index: usize| {
                images[index]
                    .find(pattern)
                    .into_iter()
                    .map(move |it| (index, it.function.range.start))
            };
            (0..images.len()).flat_map(found).collect()
        };
        let chosen = (!patterns.is_empty())
            .then(|| HashSet::<_>::from_iter(patterns.iter().flat_map(starts)));
        let around = Surroundings::new(programs);
        let (mut entries, mut cold_parts) = (Vec::new(), HashSet::new());
        let Ok(()) = for_each_chunk::<_, Infallible>(
            images,
            (Options::stable(Depth::Flat), Some(&around)),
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
        Build {
            programs,
            around,
            entries,
            debug_info: images
                .iter()
                .filter(|_| detail == Detail::Source)
                .map(|it| it.debug_info())
                .collect(),
        }
    }

    /// The hash that its callers' listings show after its name, if they do.
    fn mark(&self, entry: usize) -> Option<String> {
        let Entry { image, function, .. } = &self.entries[entry];
        self.around.mark_of(FunctionId::of(*image, function))
    }

    fn arch(&self, entry: usize) -> Arch {
        self.programs[self.entries[entry].image].image.arch()
    }

    fn is_universal(&self) -> bool {
        self.programs.iter().any(|it| it.image.arch() != self.programs[0].image.arch())
    }
}

/// The pairs, and what is left on each side. Among namesakes, those with the same code pair first.
fn pair_by_name(
    left: &Build<'_>,
    right: &Build<'_>,
) -> (Vec<(usize, usize)>, Vec<usize>, Vec<usize>) {
    let minds_arch = left.is_universal() || right.is_universal();
    let (mut removed, mut added): (Vec<_>, Vec<_>) =
        ((0..left.entries.len()).collect(), (0..right.entries.len()).collect());
    let mut pairs = Vec::new();
    for minds_code in [true, false] {
        let key = |build: &Build<'_>, index: usize| {
            let Entry { name, hash, .. } = &build.entries[index];
            (minds_arch.then(|| build.arch(index)), name.clone(), minds_code.then(|| hash.clone()))
        };
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::default();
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
    left: &Build<'_>,
    right: &Build<'_>,
    removed: &mut Vec<usize>,
    added: &mut Vec<usize>,
    pairs: &mut Vec<(usize, usize)>,
) {
    let aliases = |build: &Build<'_>| -> HashMap<(Arch, String), usize> {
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
    let find = |aliases: &HashMap<_, usize>, build: &Build<'_>, index| {
        aliases.get(&(build.arch(index), build.entries[index].name.clone())).copied()
    };
    let mut found: Vec<_> =
        removed.iter().filter_map(|&l| Some((l, find(&new, left, l)?))).collect();
    found.extend(added.iter().filter_map(|&r| Some((find(&old, right, r)?, r))));
    found.order();
    found.dedup();
    let (olds, news): (HashSet<usize>, HashSet<usize>) = found.iter().copied().unzip();
    removed.retain(|l| !olds.contains(l));
    added.retain(|r| !news.contains(r));
    pairs.extend(found);
}

type Unpaired<'u> = (&'u Build<'u>, &'u mut Vec<usize>);

/// A nameless function is named after its code, so a changed one seems removed and added. Pairs
/// those that have most of their instructions in common.
fn pair_by_likeness(left: Unpaired<'_>, right: Unpaired<'_>) -> Vec<(usize, usize)> {
    let nameless = |(build, entries): &Unpaired<'_>| -> Vec<usize> {
        entries
            .iter()
            .copied()
            .filter(|&entry| build.entries[entry].function.names.is_empty())
            .collect()
    };
    let mut sides = [(left.0, nameless(&left)), (right.0, nameless(&right))];
    if !(1..=MAX_TRIES).contains(&sides[0].1.len().saturating_mul(sides[1].1.len())) {
        return Vec::new();
    }
    // Only the code of the side with fewer is held.
    let is_swapped = sides[0].1.len() > sides[1].1.len();
    sides.rotate_left(is_swapped.into());
    let [few, many] = sides.map(|(build, entries)| {
        let mut reader = Reader::new(build);
        entries.into_iter().map(move |entry| {
            let rows = rows::parse(&reader.version(entry).text);
            (entry, HashSet::<String>::from_iter(rows.into_iter().map(|row| row.code)))
        })
    });
    let (few, mut scored) = (Vec::from_iter(few), Vec::new());
    for (one, code) in many {
        for (other, other_code) in &few {
            let shared = code.intersection(other_code).count();
            let percent = 100 * shared / code.len().max(other_code.len()).max(1);
            let (l, r) = if is_swapped { (one, *other) } else { (*other, one) };
            scored.extend((percent >= 50).then_some((std::cmp::Reverse(percent), l, r)));
        }
    }
    scored.order();
    let (mut olds, mut news, mut pairs) = (HashSet::new(), HashSet::new(), Vec::new());
    for (_, l, r) in scored {
        if !olds.contains(&l) && news.insert(r) {
            olds.insert(l);
            pairs.push((l, r));
        }
    }
    left.1.retain(|l| !olds.contains(l));
    right.1.retain(|r| !news.contains(r));
    pairs
}

/// A function that has a namesake only in its `own` build is to be shown as in the other.
fn add_lone_marks(
    own: &Build<'_>,
    other: &Build<'_>,
    pairs: impl Iterator<Item = (usize, usize)>,
    renamed: &mut HashMap<String, String>,
) {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    other.entries.iter().for_each(|entry| *counts.entry(&entry.name).or_default() += 1);
    let lone =
        pairs.filter(|&(_, it)| counts[&*other.entries[it].name] == 1 && other.mark(it).is_none());
    renamed.extend(lone.filter_map(|(it, _)| Some((own.mark(it)?, String::new()))));
}

/// Gives the changed functions that are known by a hash their new ones, so that their callers do
/// not seem changed.
fn rename(text: &str, renamed: &HashMap<String, String>) -> String {
    if renamed.is_empty() {
        return text.to_owned();
    }
    let mut result = String::with_capacity(text.len());
    for token in text.split_inclusive('\n').flat_map(tokens) {
        match renamed.get(token) {
            Some(new) if result.ends_with('#') && new.is_empty() => _ = result.pop(),
            Some(new) if result.ends_with('#') || token.starts_with(UNNAMED_PREFIX) => {
                result += new
            }
            _ => result += token,
        }
    }
    result
}
