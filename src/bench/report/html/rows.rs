//! A suite's rows on the page. Each opens on its witnesses and its verified listings.

use super::markup::{Html, definitions, html, list, titled};
use crate::bench::record::{Proved, Record, Row, Status, Witness};
use crate::bench::report::number::{count, number, percent};
use crate::bench::report::tables;
use crate::view::listing::NOTE_MARK;

pub(super) fn rows(record: &Record, suite: &str) -> Html {
    let rows = tables::rows_of(record, suite);
    let is_bilingual = tables::is_bilingual(&rows);
    let openable = |row: &&Row| {
        let (summary, detail) = (summary(row, is_bilingual), detail(record, row));
        html!("<details class=row><summary>{}</summary>\n{}</details>\n", summary, detail)
    };
    html!(
        "<div class=rows><div class=titles><span>row</span><span class=n>min ns</span>\
         <span class='n wide'>median</span><span class='n wide'>cv</span><span class=n>ratio</span>\
         <span class=wide>baseline</span><span class=wide>witness</span></div>\n{}</div>\n",
        rows.iter().map(openable).collect::<Html>()
    )
}

fn summary(row: &Row, is_bilingual: bool) -> Html {
    let lang = is_bilingual.then(|| html!(" <small>{}</small>", row.key.lang.name()));
    // A narrow page has no room for the witness, but must still say when there is none.
    let (doubt, witness_class) = match row.witness.status {
        Status::Agrees => (Html::default(), "wide"),
        Status::Unavailable => {
            (html!(" <small class='doubt narrow'>not witnessed</small>"), "wide doubt")
        }
    };
    html!(
        "<span>{}{}{}</span><b class=n>{}</b><span class='n wide'>{}</span>\
         <span class='n wide'>{}</span><span class=n>{}</span><span class=wide>{}</span>\
         <span class='{}'>{}</span>",
        row.key.label(),
        lang.unwrap_or_default(),
        doubt,
        number(row.min_ns),
        number(row.median_ns),
        percent(row.cv),
        tables::ratio(row),
        tables::baseline(row),
        witness_class,
        tables::witness(row),
    )
}

fn detail(record: &Record, row: &Row) -> Html {
    let saved = |symbol: &String| record.gate.functions.iter().find(|it| it.symbol == *symbol);
    let mut listings: Html = row.loops.iter().filter_map(saved).map(function).collect();
    if listings.is_empty() {
        listings = html!("<p class=doubt>The run holds no listing for this row.</p>\n");
    }
    html!(
        "<div class=detail><div>\n{}{}{}</div><div>\n{}</div></div>",
        titled("Witness", list(row.witnesses().map(witness))),
        titled("Checked after each pass", list(&row.checked)),
        titled("Figures", definitions(figures(row))),
        titled("Verified listing", listings),
    )
}

fn witness(witness: &Witness) -> Html {
    let Witness { kind, expected, seen, status, about } = witness;
    let finding = match seen.filter(|_| *status == Status::Agrees) {
        Some(seen) => {
            html!("<b class=good>agrees</b>: saw {}, expected {}", count(seen), count(*expected))
        }
        None => html!("<b class=doubt>unavailable</b>"),
    };
    html!("<code>{}</code> {}<br><small>{}</small>", kind, finding, about)
}

fn figures(row: &Row) -> impl Iterator<Item = (String, String)> {
    let cpus: Vec<String> = row.cpus.iter().map(usize::to_string).collect();
    let own = [
        ("one call", row.about.clone()),
        ("calls a pass", count(row.calls)),
        ("min ns", number(row.min_ns)),
        ("median ns", number(row.median_ns)),
        ("cv", percent(row.cv)),
        ("cycles", row.cycles.map(number).unwrap_or_default()),
        ("baseline", tables::baseline(row)),
        ("CPUs", cpus.join(" and ")),
    ];
    let further = (row.figures.iter())
        .map(|(name, _)| (tables::figure_title(name), tables::figure(&row.figures, name)));
    let own = own.into_iter().map(|(name, value)| (name.to_owned(), value));
    own.chain(further).filter(|(_, value)| !value.is_empty())
}

/// A function's name, what was proved of it, and its code.
pub(super) fn function(function: &Proved) -> Html {
    let line = |line: &str| match line.split_once(NOTE_MARK) {
        Some((code, note)) => html!("<b>{}</b><i>{}{}</i>\n", code, NOTE_MARK, note),
        None => html!("{}\n", line),
    };
    html!(
        "<p><code>{}</code> <small>{}</small></p>\n\
         <div class=proved>{}</div><pre tabindex=0>{}</pre>\n",
        &function.symbol,
        &function.code_hash,
        list(&function.proved),
        function.listing.lines().map(line).collect::<Html>(),
    )
}
