//! `asmgate diff`: compares two functions, or two builds.

mod print;
mod sides;

use super::options::{Format, Strictness, Targets};
use super::{Exit, console};
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::text::escape;
use crate::image::{Image, Input};
use crate::view::diff::{Detail, Layout, Registers};
use sides::Side;
pub(super) use sides::split as split_side;

const EXAMPLES: &str = "\
Examples:
  asmgate diff                                 A bare trap against libc's getpid
  asmgate diff loop_pread_c loop_pread_rust    Two built-in loops
  asmgate diff old.o:parse new.o:parse -y      One function, side by side
  asmgate diff old/libfoo.so new/libfoo.so     Two builds, function by function

Exit codes: 0 if the sides are the same or none were given, 1 if they differ.";

/// Compare two functions, or two builds
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A built-in loop's name, FILE:FUNCTION or FILE [default: getpid_raw]
    #[arg(requires = "right")]
    left: Option<String>,

    /// The same [default: getpid_libc]
    right: Option<String>,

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

pub(super) fn run(args: &Args) -> Result<Exit> {
    let left = Side::parse(args.left.as_deref().unwrap_or("getpid_raw"))?;
    let right = Side::parse(args.right.as_deref().unwrap_or("getpid_libc"))?;
    let registers = if args.ignore_registers { Registers::Ignore } else { Registers::Compare };
    let is_brief = args.summary && args.format == Format::Text;
    let detail = if is_brief { Detail::Counts } else { Detail::Instructions };
    let outcome = sides::compare(&left, &right, args.targets, registers, detail)?;
    match args.format {
        Format::Json => console::print_json(&print::document(&outcome))?,
        Format::Text => {
            let layout = Layout { context: args.context, side_by_side: args.side_by_side };
            console::print(&print::text(&outcome, Some(layout).filter(|_| !args.summary)))?;
            outcome.skipped.iter().for_each(|skipped| console::print_aside(&skipped.render()));
        }
    }
    let is_whole = outcome.skipped.is_empty() || !args.strictness.strict;
    Ok(Exit::holds_if(is_whole && (args.left.is_none() || outcome.changes.is_same())))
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
