//! `asmgate compare`.

use std::path::PathBuf;

use super::options::Format;
use super::{Exit, console};
use crate::base::error::Result;
use crate::base::text;
use crate::bench::compare::{self, Comparison, Side};
use crate::bench::record::Record;

const EXAMPLES: &str = "\
Examples:
  asmgate compare before/result.json after/result.json
  asmgate compare before/result.json after/result.json --fail-above 10";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// The run to compare with
    #[arg(value_name = "OLD.json")]
    old: PathBuf,

    /// The run to judge
    #[arg(value_name = "NEW.json")]
    new: PathBuf,

    /// Exit with 1 if a row stands out from the noise as slower by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_above: Option<f64>,

    /// How to print the comparison
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number
        .filter(|it| (0.0..f64::INFINITY).contains(it))
        .ok_or("give a number of 0 or more, as in 7.5")
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let old = Side { file: &text::path(&args.old), record: &Record::read(&args.old)? };
    let new = Side { file: &text::path(&args.new), record: &Record::read(&args.new)? };
    let comparison = Comparison::new(old, new, args.fail_above)?;
    match args.format {
        Format::Text => console::print(&compare::text::render(&comparison))?,
        Format::Json => console::print_json(&comparison)?,
    }
    comparison.warnings.iter().for_each(|warning| console::warning(&text::escape(warning)));
    Ok(comparison.verdict.into())
}
