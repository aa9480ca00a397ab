//! The outcome of `diff` as Markdown, for a pull request.

use super::print::{first_of, in_order, instruction_counts, totals};
use super::sides::Outcome;
use crate::base::markdown::escape;
use crate::base::style;
use crate::base::text::count;
use crate::view::diff::{Change, Layout, Status};

/// With the limit on lines, this keeps it short enough for a comment.
const MOST_ROWS: usize = 50;

/// With no layout, it leaves out the instructions.
pub(super) fn render(outcome: &Outcome, layout: Option<Layout>, most_lines: usize) -> String {
    let mut text = format!("### Machine code\n\n{}.\n", totals(&outcome.changes));
    let mut changes = in_order(&outcome.changes);
    changes.retain(|change| change.status != Status::Same);
    let rows = if most_lines == usize::MAX { changes.len() } else { changes.len().min(MOST_ROWS) };
    if rows > 0 {
        text += "\n| Function | Instructions | What changed |\n| --- | --: | --- |\n";
        text.extend(changes[..rows].iter().map(|change| row(change)));
    }
    if rows < changes.len() {
        text +=
            &format!("\nThe table leaves out {}.\n", count(changes.len() - rows, "smaller change"));
    }
    let (shown, left_out) = first_of(
        changes.iter().filter_map(|change| details(change, layout?, most_lines)),
        most_lines,
    );
    text.extend(shown);
    if left_out > 0 {
        text +=
            &format!("\nThe instructions of {} are left out.\n", count(left_out, "smaller change"));
    }
    text + &String::from_iter(
        outcome.skipped.iter().map(|it| format!("\nSkipped: {}.\n", escape(&it.reason))),
    )
}

fn row(change: &Change) -> String {
    let what = match change.status {
        Status::Added => "added".to_owned(),
        Status::Removed => "removed".to_owned(),
        _ => Vec::from_iter(change.highlights().iter().map(|it| escape(it))).join("<br>"),
    };
    format!("| {} | {} | {what} |\n", escape(&change.function), escape(&instruction_counts(change)))
}

fn details(change: &Change, layout: Layout, most_lines: usize) -> Option<String> {
    let whole = style::strip(&change.comparison.as_ref()?.render(layout));
    let mut body = String::from_iter(whole.split_inclusive('\n').take(most_lines));
    body.extend((body.len() < whole.len()).then_some("...\n"));
    // No run of backticks in a string of the file's can close this fence.
    let fence = "`".repeat(body.split(|it| it != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let name = escape(&change.function);
    Some(format!(
        "\n<details><summary>\n\n{name}\n\n</summary>\n\n{fence}diff\n{body}{fence}\n\n</details>\n"
    ))
}
