//! The outcome of `diff` as text and as JSON.

use std::cmp::Reverse;

use serde::Serialize;
use serde_json::json;

use super::sides::Outcome;
use crate::base::order::Order;
use crate::base::style::{self, paint};
use crate::base::text::count;
use crate::view::diff::{Change, Changes, Layout, Status};

pub(super) fn document(outcome: &Outcome) -> impl Serialize {
    let changes = &outcome.changes;
    json!({
        "schema": 1,
        "same": changes.is_same(),
        "unchanged": changes.unchanged + changes.count(Status::Same),
        "skipped": outcome.skipped,
        "functions": changes.functions,
    })
}

/// With no layout, it leaves out the instructions. Of two builds it shows about `most_lines` of those.
pub(super) fn text(outcome: &Outcome, layout: Option<Layout>, most_lines: usize) -> String {
    let functions = in_order(&outcome.changes);
    let details = functions.iter().filter_map(|change| details(change, layout));
    if !outcome.is_by_name {
        return Vec::from_iter(details).join("\n");
    }
    let (shown, left_out) =
        if layout.is_some() { first_of(details, most_lines) } else { Default::default() };
    let rest = format!(
        "the instructions of {} are left out: name one, or add `--all`\n",
        count(left_out, "smaller change")
    );
    Vec::from_iter(
        [overview(outcome)].into_iter().chain(shown).chain((left_out > 0).then_some(rest)),
    )
    .join("\n")
}

fn overview(outcome: &Outcome) -> String {
    let changes = &outcome.changes;
    let mut text = String::new();
    let width =
        changes.functions.iter().map(|change| instruction_counts(change).len()).max().unwrap_or(0);
    let has_both_arches =
        changes.functions.iter().any(|change| change.arch != changes.functions[0].arch);
    for change in in_order(changes) {
        let status = match change.status {
            Status::Added => paint(style::GOOD, "added  "),
            Status::Removed => paint(style::BAD, "removed"),
            Status::Changed | Status::Same => paint(style::WARNING, "changed"),
        };
        let arch = if has_both_arches { format!(" ({})", change.arch) } else { String::new() };
        text += &format!(
            "{status}  {:>width$} instructions  {}{arch}\n",
            instruction_counts(change),
            change.function
        );
        text.extend(
            change.highlights().iter().map(|it| format!("{:9}{}\n", "", paint(style::NOTE, it))),
        );
    }
    if changes.is_same() {
        return format!(
            "{}: {}\n",
            paint(style::GOOD, "same"),
            count(changes.unchanged, "function")
        );
    }
    text + &totals(changes) + "\n"
}

fn details(change: &Change, layout: Option<Layout>) -> Option<String> {
    let (left, right, comparison) =
        (change.left.as_ref()?, change.right.as_ref()?, change.comparison.as_ref()?);
    if change.status == Status::Same {
        let instructions = count(right.summary.instructions, "instruction");
        return Some(format!(
            "{}: {} and {}, {instructions}\n",
            paint(style::GOOD, "same"),
            left.title,
            right.title
        ));
    }
    let [old, new] = [("---", left), ("+++", right)]
        .map(|(sign, side)| paint(style::STRONG, format!("{sign} {}", side.title)));
    let body = layout.map(|layout| comparison.render(layout)).unwrap_or_default();
    let parts = [vec![format!("instructions {}", instruction_counts(change))], change.highlights()]
        .concat();
    Some(format!("{old}\n{new}\n{body}{}: {}\n", paint(style::NOTE, "summary"), parts.join("; ")))
}

/// `3 -> 5`, or one number for a function that is on one side only.
pub(super) fn instruction_counts(change: &Change) -> String {
    let sides = [&change.left, &change.right].into_iter().flatten();
    Vec::from_iter(sides.map(|side| side.summary.instructions.to_string())).join(" -> ")
}

pub(super) fn totals(changes: &Changes) -> String {
    let [changed, added, removed] =
        [Status::Changed, Status::Added, Status::Removed].map(|it| changes.count(it));
    let same = changes.unchanged + changes.count(Status::Same);
    format!("{changed} changed, {added} added, {removed} removed, {same} the same")
}

/// Those that matter most first.
pub(super) fn in_order(changes: &Changes) -> Vec<&Change> {
    let mut functions = Vec::from_iter(&changes.functions);
    functions.order_by_key(|change| (change.status, Reverse(change.weight())));
    functions
}

/// As many of the first `sections` as make about `most_lines`, and how many are left out.
pub(super) fn first_of(
    mut sections: impl Iterator<Item = String>,
    most_lines: usize,
) -> (Vec<String>, usize) {
    let (mut kept, mut lines) = (Vec::new(), 0);
    while let Some(section) = (lines < most_lines).then(|| sections.next()).flatten() {
        lines += section.lines().count();
        kept.push(section);
    }
    (kept, sections.count())
}
