//! `asmgate report`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::{Exit, console};
use crate::base::error::{Error, Result};
use crate::bench::record::Record;
use crate::bench::report::{csv, html, markdown, text};

const EXAMPLES: &str = "\
Examples:
  asmgate report results/result.json
  asmgate report results/result.json --format html > report.html
  asmgate report results/result.json --format csv > rows.csv";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// A run that `asmgate bench` saved
    #[arg(value_name = "RESULT.json")]
    file: PathBuf,

    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    #[value(alias = "md")]
    Markdown,
    Csv,
    Html,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let record = Record::read(&args.file)?;
    let output = match args.format {
        Format::Text => text::render_in_full(&record),
        Format::Markdown => markdown::render(&record),
        Format::Csv => csv::render(&record).map_err(Error::output)?,
        Format::Html => html::render(&record).map_err(Error::output)?,
    };
    console::print(&output)?;
    Ok(Exit::Holds)
}
