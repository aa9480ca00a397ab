//! The outcome of `diff` as text and as JSON.

use serde::Serialize;
use serde_json::json;

use super::sides::Outcome;
use crate::base::style::{self, paint};
use crate::base::text::count;
use crate::view::diff::{Change, Layout, Status};
use crate::view::listing::Overview;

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

/// With no layout, it leaves out the instructions.
pub(super) fn text(outcome: &Outcome, layout: Option<Layout>) -> String {
    let functions = &outcome.changes.functions;
    let mut sections = Vec::new();
    if outcome.is_by_name {
        sections.push(overview(outcome));
    }
    if layout.is_some() || !outcome.is_by_name {
        sections.extend(functions.iter().filter_map(|change| details(change, layout)));
    }
    sections.join("\n")
}

fn overview(outcome: &Outcome) -> String {
    let changes = &outcome.changes;
    let mut text = String::new();
    let counts = |change: &Change| {
        let sides = [&change.left, &change.right].into_iter().flatten();
        Vec::from_iter(sides.map(|side| side.summary.instructions.to_string())).join(" -> ")
    };
    let width = changes.functions.iter().map(|change| counts(change).len()).max().unwrap_or(0);
    let has_both_arches =
        changes.functions.iter().any(|change| change.arch != changes.functions[0].arch);
    for change in &changes.functions {
        let status = match change.status {
            Status::Added => paint(style::GOOD, "added  "),
            Status::Removed => paint(style::BAD, "removed"),
            Status::Changed | Status::Same => paint(style::WARNING, "changed"),
        };
        let arch = if has_both_arches { format!(" ({})", change.arch) } else { String::new() };
        text += &format!(
            "{status}  {:>width$} instructions  {}{arch}\n",
            counts(change),
            change.function
        );
    }
    if changes.is_same() {
        return format!(
            "{}: {}\n",
            paint(style::GOOD, "same"),
            count(changes.unchanged, "function")
        );
    }
    let [changed, added, removed] =
        [Status::Changed, Status::Added, Status::Removed].map(|it| changes.count(it));
    text + &format!(
        "{changed} changed, {added} added, {removed} removed, {} the same\n",
        changes.unchanged
    )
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
    Some(format!("{old}\n{new}\n{body}{}\n", sum_up(&left.summary, &right.summary)))
}

/// `instructions 3 -> 5; frame 0 -> 8 bytes; traps getpid -> none; calls none -> getpid`.
fn sum_up(old: &Overview, new: &Overview) -> String {
    let mut parts = vec![
        format!("instructions {} -> {}", old.instructions, new.instructions),
        format!("frame {} -> {} bytes", frame(old), frame(new)),
    ];
    let only =
        |own: &[String], other: &[String]| match own.iter().filter(|name| !other.contains(name)) {
            _ if own.is_empty() => "none".to_owned(),
            names => {
                let shared = own.iter().any(|name| other.contains(name)).then_some("...");
                Vec::from_iter(names.map(String::as_str).chain(shared)).join(", ")
            }
        };
    for (what, old, new) in [("traps", &old.traps, &new.traps), ("calls", &old.calls, &new.calls)] {
        if old.len() != new.len() || old.iter().any(|name| !new.contains(name)) {
            parts.push(format!("{what} {} -> {}", only(old, new), only(new, old)));
        }
    }
    format!("{}: {}", paint(style::NOTE, "summary"), parts.join("; "))
}

fn frame(overview: &Overview) -> String {
    format!("{}{}", overview.frame_bytes, if overview.frame_is_unbounded { " or more" } else { "" })
}
