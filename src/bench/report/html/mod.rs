//! A saved run as one HTML page, which has no script and fetches nothing.

mod markup;
mod rows;

use std::io;

use self::markup::{Html, definitions, html, list, titled};
use super::plot::{self, Plot};
use super::table::Table;
use super::{conditions, tables};
use crate::bench::record::{Proved, Record, Warning};

const STYLE: &str = include_str!("page.css");

pub(crate) fn render(record: &Record) -> io::Result<String> {
    let mut sections = Vec::new();
    for suite in record.suites() {
        let plots: Html =
            plot::plots(record, suite).iter().map(figure).collect::<io::Result<_>>()?;
        sections.push((
            suite,
            html!("<div class=plots>\n{}</div>\n{}", plots, rows::rows(record, suite)),
        ));
    }
    sections.extend([
        ("Derived", table(&tables::derived(record))),
        ("Skipped", list(tables::skips(record))),
        ("Gate", gate(record)),
        ("Conditions", definitions(conditions(record))),
    ]);
    sections.retain(|(_, body)| !body.is_empty());

    let (links, sections): (Vec<Html>, Vec<Html>) = (sections.into_iter().enumerate())
        .map(|(index, (title, body))| {
            let id = format!("section-{}", index + 1);
            let link = html!("<a href='#{}'>{}</a>\n", &id, title);
            (link, html!("<section id='{}'>\n<h2>{}</h2>\n{}</section>\n", &id, title, body))
        })
        .unzip();
    let page = html!(
        "<!doctype html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n\
         <meta http-equiv=Content-Security-Policy \
         content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=viewport content='width=device-width, initial-scale=1'>\n\
         <title>asmgate: {}</title>\n<style>\n{}</style>\n</head>\n<body>\n\
         {}<nav>\n{}</nav>\n<main>\n{}</main>\n</body>\n</html>\n",
        tables::machine(record),
        Html::trusted(STYLE),
        header(record),
        Html::from_iter(links),
        Html::from_iter(sections),
    );
    Ok(page.to_string())
}

fn header(record: &Record) -> Html {
    let [machine, gate, method] = tables::headlines(record);
    let warning = |Warning { message, advice, .. }: &Warning| {
        html!("<p class=warning><b>Warning:</b> {}<br><small>{}</small></p>\n", message, advice)
    };
    html!(
        "<header>\n<h1>What the kernel charges</h1>\n<p class=machine>{} <small>{}</small></p>\n\
         <p class='gate {}'>{}</p>\n\
         <p><small>Times: {}. Open a row for its witness and its listing.</small></p>\n\
         {}</header>\n",
        machine,
        &record.run.date,
        record.gate.verdict.to_string(),
        gate,
        method,
        record.warnings.iter().map(warning).collect::<Html>(),
    )
}

fn figure(plot: &Plot) -> io::Result<Html> {
    let key = |(index, name)| {
        html!("<span><i style='background: {}'></i>{}</span>\n", plot::color(index), name)
    };
    Ok(html!(
        "<figure class='{}'>\n<h3>{}</h3>\n<div class=legend>{}</div>\n\
         <div role=img aria-label='{}'>{}</div>\n<figcaption>{}</figcaption>\n</figure>\n",
        if plot.shape.is_tall() { "tall" } else { "" },
        &plot.title,
        plot.shape.legend().into_iter().enumerate().map(key).collect::<Html>(),
        &plot.title,
        Html::trusted(plot::svg(&plot.shape)?),
        &plot.caption,
    ))
}

fn table(table: &Table) -> Html {
    if table.rows.is_empty() {
        return Html::default();
    }
    let line = |tag: &str, cells: &[String]| {
        let cells = cells.iter().zip(&table.columns).map(|(cell, column)| {
            html!(
                "<{} class='{}'>{}</{}>",
                tag,
                if column.is_numeric { "n" } else { "" },
                cell,
                tag
            )
        });
        html!("<tr>{}</tr>\n", cells.collect::<Html>())
    };
    let titles: Vec<String> = table.columns.iter().map(|column| column.title.clone()).collect();
    let body: Html = table.rows.iter().map(|row| line("td", row)).collect();
    html!("<div class=scrolls><table>\n{}{}</table></div>\n", line("th", &titles), body)
}

/// The assumptions, and the proved functions that no row shows, such as the timing caller.
fn gate(record: &Record) -> Html {
    let is_shared = |it: &&Proved| !record.rows.iter().any(|row| row.loops.contains(&it.symbol));
    let openable = |it: &Proved| {
        html!("<details><summary>{}</summary>\n{}</details>\n", &it.symbol, rows::function(it))
    };
    let shared = record.gate.functions.iter().filter(is_shared).map(openable).collect();
    let assumptions = list(&record.gate.assumptions);
    html!("{}{}", titled("The proofs assume", assumptions), titled("Also proved", shared))
}
