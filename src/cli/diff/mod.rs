//! `asmgate diff`: compares two functions, or two builds.

mod markdown;
mod print;
mod sides;

use super::cargo::{Extras, Leeway, Project, readings};
use super::options::{Strictness, Targets};
use super::{Exit, console};
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::text::escape;
use crate::image::{Image, Input, NamePattern};
use crate::run::verify::Built;
use crate::view::diff::{Detail, Layout, Registers};
use sides::Side;
pub(super) use sides::split as split_side;

const EXAMPLES: &str = "\
Examples:
  asmgate diff                                 A bare trap against libc's getpid
  asmgate diff loop_pread_c loop_pread_rust    Two built-in loops
  asmgate diff old.o:parse new.o:parse -y      One function, side by side
  asmgate diff old/libfoo.so new/libfoo.so     Two builds, function by function
  cargo asmgate diff --base main               A package against a git revision

Exit codes: 0 if the sides are the same or none were given, 1 if they differ.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args<const ON_USE: bool = true> {
    /// A built-in loop's name, FILE:FUNCTION or FILE [default: getpid_raw]
    #[arg(index = 1)]
    left: Option<String>,

    /// The same [default: getpid_libc]
    #[arg(index = 2)]
    right: Option<String>,

    /// With `cargo asmgate`: compare the package with its build at this git revision
    #[arg(long, value_name = "REV", conflicts_with = "right")]
    base: Option<String>,

    /// Show the source line of each run of instructions, from DWARF
    #[arg(long)]
    source: bool,

    /// Show the instructions of every change, and not only of the largest
    #[arg(long, conflicts_with = "summary")]
    all: bool,

    /// Show the sides in two columns
    #[arg(long, short = 'y')]
    side_by_side: bool,

    /// Unchanged instructions to show around each change
    #[arg(long, short = 'U', value_name = "N", default_value_t = Layout::default().context)]
    context: usize,

    /// Hide a mere renaming of registers
    #[arg(long)]
    ignore_registers: bool,

    /// List what changed, with no instructions
    #[arg(long)]
    summary: bool,

    #[command(flatten)]
    targets: Targets,

    #[command(flatten)]
    strictness: Strictness,

    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

/// About how many lines of instructions are shown of two builds.
const MOST_LINES: usize = 500;

impl Args {
    /// One side alone is a function of the package, which lacks its `--base`.
    pub fn needs_package(&self) -> bool {
        self.right.is_none() && self.targets.lang.is_none()
    }

    fn sides(&self, project: Option<&Project>) -> Result<[Side; 2]> {
        match (&self.base, project, &self.left, &self.right) {
            (Some(base), Some(project), ..) => self.revisions(project, base),
            (Some(_), None, ..) => Err(Error::new("`--base` builds a package at another revision")
                .help("run `cargo asmgate diff` in the package")),
            (None, Some(_), ..) => Err(Error::new("there is nothing to compare the package with")
                .help("name a git revision, as with `--base HEAD`")),
            (None, None, Some(_), None) => Err(Error::new("`diff` needs two sides, or none")),
            (None, None, left, right) => Ok([
                Side::parse(left.as_deref().unwrap_or("getpid_raw"))?,
                Side::parse(right.as_deref().unwrap_or("getpid_libc"))?,
            ]),
        }
    }

    fn revisions(&self, project: &Project, revision: &str) -> Result<[Side; 2]> {
        let extras = if self.source { Extras::Lines } else { Extras::None };
        let only = |project: &Project| match <[Built; 1]>::try_from(project.chosen(extras)?) {
            Ok([built]) => Ok(built),
            Err(_) => Err(Error::new("`diff` compares one target")
                .help("choose it with `--package`, and `--lib` or `--bin`")),
        };
        let (old, new) = (only(&project.at_revision(revision)?)?, only(project)?);
        let inputs = [Input::open(&old.path)?, Input::open(&new.path)?];
        let images = [inputs[0].images()?, inputs[1].images()?];
        let matches = |reading: &String| {
            images.iter().flatten().any(|it| !it.find(&NamePattern::new(reading)).is_empty())
        };
        let pattern = self.left.as_ref().map(|name| {
            readings(name, &new, Leeway::Any).into_iter().find(matches).ok_or_else(|| {
                Error::new(format!(
                    "no function with code of its own answers to `{}` on either side",
                    escape(name)
                ))
                .help("if it is inlined, name its caller or mark it `#[inline(never)]`")
            })
        });
        let pattern = pattern.transpose()?;
        Ok([Side::of_file(&old.path, pattern.clone())?, Side::of_file(&new.path, pattern)?])
    }
}

pub(super) fn run(args: &Args, project: Option<&Project>) -> Result<Exit> {
    let [left, right] = args.sides(project)?;
    let registers = if args.ignore_registers { Registers::Ignore } else { Registers::Compare };
    let detail = match args.summary && args.format != Format::Json {
        true => Detail::Counts,
        false if args.source => Detail::Source,
        false => Detail::Instructions,
    };
    let outcome =
        sides::compare(&left, &right, args.targets, registers, detail, args.base.is_some())?;
    let layout = (!args.summary)
        .then_some(Layout { context: args.context, side_by_side: args.side_by_side });
    let most_lines = if args.all { usize::MAX } else { MOST_LINES };
    match args.format {
        Format::Json => console::print_json(&print::document(&outcome))?,
        Format::Markdown => console::print(&markdown::render(&outcome, layout, most_lines))?,
        Format::Text => {
            console::print(&print::text(&outcome, layout, most_lines))?;
            outcome.skipped.iter().for_each(|skipped| console::print_aside(&skipped.render()));
        }
    }
    if outcome.changes.is_same() {
        outcome.blind_spots.iter().copied().for_each(console::notice);
    }
    let is_whole = outcome.skipped.is_empty() || !args.strictness.strict;
    Ok(Exit::holds_if(
        is_whole && (args.left.is_none() && args.base.is_none() || outcome.changes.is_same()),
    ))
}

/// A file's images for one architecture, or for all. Warns of members that cannot be read.
pub(super) fn images_of(input: &Input, arch: Option<Arch>) -> Result<Vec<Image<'_>>> {
    let mut images = input.images()?;
    let mut unread: Vec<&String> = images.iter().flat_map(Image::skipped_members).collect();
    unread.dedup();
    unread.into_iter().for_each(|sentence| console::warning(sentence));
    if let (Some(arch), Some(first)) = (arch, images.first()) {
        let message =
            format!("{} holds {} code, and none for {arch}", escape(first.label()), first.arch());
        images.retain(|image| image.arch() == arch);
        if images.is_empty() {
            return Err(Error::new(message));
        }
    }
    Ok(images)
}
