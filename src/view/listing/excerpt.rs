//! The few instructions that show why a contract holds or breaks.

use std::collections::BTreeSet;

use super::render::{Renderer, notes_at};
use super::{Lister, Listing, Options, Palette};
use crate::analysis::Program;
use crate::base::verdict::Note;
use crate::image::{Function, cold_part_owner};
use crate::machine::Syntax;

const GUTTER: &str = "   | ";
/// Of a longer path, only the branches are shown, and of those only so many.
const LONGEST_PATH: usize = 12;
const MOST_NOTES: usize = 24;
const MOST_FUNCTIONS: usize = 4;

/// Plain, escaped lines that each start with a gutter. Instructions in other functions, such as
/// wrappers, come after the function's own.
pub(crate) fn excerpt(
    program: &Program<'_>,
    function: &Function,
    path: &[u64],
    notes: &[Note],
) -> String {
    let mut lister = Lister::new(program, Options::detailed(Syntax::Intel));
    let mut unshown: BTreeSet<u64> = notes.iter().map(|note| note.address).collect();
    let path: BTreeSet<u64> = path.iter().copied().collect();
    let mut next = (!unshown.is_empty() || !path.is_empty()).then(|| function.clone());
    let mut text = String::new();
    // The bans of many functions lead to the same few places.
    if let ([note], true) = (notes, path.is_empty())
        && let Some(callee) = program.image.function_containing(note.address)
        && callee.range.start != function.range.start
        && !callee.names.iter().any(|name| cold_part_owner(name).is_some())
    {
        return program.excerpts.get_or((note.address, note.text.clone()), || {
            let lines = excerpt(program, &callee, &[], notes);
            format!("{GUTTER}in {}:\n{lines}", lister.name_of(&callee))
        });
    }
    for number in 0..MOST_FUNCTIONS {
        let Some(function) = next else { break };
        let mut listing = lister.list(&function);
        listing.annotate(notes);
        if number > 0 {
            text += &format!("in {}:\n", listing.name);
        }
        push_lines(&listing, &chosen_lines(&listing, &path, &unshown), &mut text);
        unshown.retain(|address| !listing.parts.iter().any(|part| part.contains(address)));
        next = unshown.iter().find_map(|&address| program.image.function_containing(address));
    }
    text.lines().flat_map(|line| [GUTTER, line, "\n"]).collect()
}

fn chosen_lines(listing: &Listing, path: &BTreeSet<u64>, noted: &BTreeSet<u64>) -> BTreeSet<usize> {
    let among = |addresses: &BTreeSet<u64>| -> Vec<usize> {
        let lines = listing.lines.iter().enumerate();
        lines.filter(|(_, line)| addresses.contains(&line.address)).map(|(at, _)| at).collect()
    };
    let mut path = among(path);
    if path.len() > LONGEST_PATH {
        path.retain(|&at| listing.lines[at].flow.has_destination());
    }
    if path.len() > LONGEST_PATH {
        path.drain(LONGEST_PATH / 2..path.len() - LONGEST_PATH / 2);
    }
    let mut chosen: BTreeSet<usize> =
        among(noted).into_iter().take(MOST_NOTES).chain(path).collect();
    let mut ends = Vec::new();
    for found in &listing.loops {
        if found.runs.iter().any(|run| chosen.range(run.clone()).next().is_some()) {
            ends.extend([
                found.runs[0].start,
                found.header,
                found.runs[found.runs.len() - 1].end - 1,
            ]);
        }
    }
    chosen.extend(ends);
    // One instruction takes no more room than saying that it is left out.
    let lone = chosen.iter().map(|at| at + 1).filter(|at| chosen.contains(&(at + 1)));
    chosen.extend(lone.collect::<Vec<_>>());
    chosen
}

fn push_lines(listing: &Listing, chosen: &BTreeSet<usize>, out: &mut String) {
    let renderer = Renderer::new(listing, Palette::new(false), true);
    let targets = Vec::from_iter(chosen.iter().map(|&at| listing.tokens(&listing.lines[at]).name));
    let mut next = None;
    for &index in chosen {
        renderer.push_gap(out, next.unwrap_or(index)..index);
        if targets.contains(&&*format!(".L{}", listing.lines[index].label)) {
            renderer.push_label_line(out, index);
        }
        renderer.push_line(out, index, notes_at(&listing.notes, index));
        next = Some(index + 1);
    }
}
