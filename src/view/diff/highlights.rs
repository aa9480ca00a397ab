//! What matters in a change, in words that hold across compilers: vectors, loops, calls, panics,
//! divisions and stack.

use super::Change;
use crate::view::listing::{LoopOverview, Overview};

/// How many loops or callees of one side are named.
const MOST_NAMED: usize = 4;

impl Change {
    fn sides(&self) -> Option<[&Overview; 2]> {
        Some([&self.left.as_ref()?.summary, &self.right.as_ref()?.summary])
    }

    /// Larger for a change that matters more.
    pub fn weight(&self) -> impl Ord + use<> {
        let sizes =
            [&self.left, &self.right].map(|it| it.as_ref().map_or(0, |it| it.summary.instructions));
        let [old, new] = self.sides().map_or([(0, (0, 0)); 2], |sides| {
            sides.map(|it| (widest(it).unwrap_or(0), (it.panics.min(1), it.divisions.min(1))))
        });
        (old.0 != new.0, old.1 != new.1, sizes[0].abs_diff(sizes[1]))
    }

    /// Each of those that differs, as `what OLD -> NEW`.
    pub fn highlights(&self) -> Vec<String> {
        let Some([old, new]) = self.sides() else { return Vec::new() };
        let of_each =
            |describe: fn(&Overview, &Overview) -> String| [describe(old, new), describe(new, old)];
        let aspects = [
            (
                "vectors",
                of_each(|it, _| {
                    widest(it).map_or("none".to_owned(), |bits| format!("{bits} bits"))
                }),
            ),
            (
                "instructions a trip",
                of_each(|it, other| {
                    only(&it.loops, if is_short(it, other) { &[] } else { &other.loops }, trip)
                }),
            ),
            ("panics", of_each(|it, _| it.panics.to_string())),
            ("divisions", of_each(|it, _| it.divisions.to_string())),
            (
                "frame",
                of_each(|it, _| {
                    format!(
                        "{}{}",
                        it.frame_bytes,
                        if it.frame_is_unbounded { " or more" } else { "" }
                    )
                }),
            ),
            ("traps", of_each(|it, other| only(&it.traps, &other.traps, String::clone))),
            ("calls", of_each(|it, other| only(&it.calls, &other.calls, String::clone))),
        ];
        let changed = aspects.into_iter().filter(|(_, [old, new])| old != new);
        changed
            .map(|(what, [old, new])| {
                format!("{what} {old} -> {new}{}", if what == "frame" { " bytes" } else { "" })
            })
            .collect()
    }
}

fn widest(overview: &Overview) -> Option<u16> {
    overview.loops.iter().filter_map(|it| it.vector_bits).max()
}

/// Whether all the loops of both sides can be named.
fn is_short(one: &Overview, other: &Overview) -> bool {
    one.loops.len().max(other.loops.len()) <= MOST_NAMED
}

fn trip(found: &LoopOverview) -> String {
    format!(
        "{}{}",
        found.instructions,
        found.vector_bits.map(|it| format!(" ({it}-bit)")).unwrap_or_default()
    )
}

/// Those of `own` that `other` has no match for. `...` stands for the rest.
fn only<T: PartialEq>(own: &[T], other: &[T], name: fn(&T) -> String) -> String {
    let mut unmatched = Vec::from_iter(other);
    let is_alone = |item: &&T| {
        unmatched.iter().position(|it| it == item).map(|at| unmatched.swap_remove(at)).is_none()
    };
    let mut names = Vec::from_iter(own.iter().filter(is_alone).take(MOST_NAMED).map(name));
    names.extend((names.len() < own.len()).then(|| "...".to_owned()));
    if own.is_empty() { "none".to_owned() } else { names.join(", ") }
}
