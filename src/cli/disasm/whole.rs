//! Whole files: the list of their functions, and the listings of them all.

use super::Args;
use super::output::{Entry, Output, Style};
use crate::analysis::Program;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::text::escape;
use crate::cli::console;
use crate::cli::options::Format;
use crate::image::{DebugInfo, FileKind, Function, Image, Input, SourceMap};
use crate::view::listing::{
    Chunk, Conditions, Lister, Options, Sources, UNNAMED_PREFIX, for_each_chunk, readable_name,
};

/// How much text to print before giving back the pages of the file that were read for it.
const RELEASE_EVERY: usize = 8 << 20;

pub(super) fn print_index(
    format: Format,
    images: &[Image<'_>],
    is_wanted: &dyn Fn(&Function) -> bool,
) -> Result<()> {
    require_functions(images.iter())?;
    Output::write(format, &[], |output| {
        for image in images.iter().filter(|image| image.functions().iter().any(is_wanted)) {
            let mut text = String::new();
            if format == Format::Text {
                text.push('\n');
                let heading = format!(
                    "{} ({})\n{:>9} {:>7}  function",
                    escape(image.label()),
                    image.arch(),
                    "address",
                    "bytes"
                );
                output.style.palette.push_remark(&mut text, &heading);
            }
            let mut last_section = Some(".text");
            for function in image.functions().iter().filter(|it| is_wanted(it)) {
                // Each section of an object starts at address zero.
                let section = image.section_at(function.range.start).map(|(name, _)| name);
                let is_new = std::mem::replace(&mut last_section, section) != section;
                let is_own = |name: &&str| {
                    function.names.iter().any(|it| name.ends_with(it) && it.len() > 16)
                };
                let place =
                    section.filter(|it| is_new && image.kind() == FileKind::Object && !is_own(it));
                let address = image.display_address(function.range.start);
                let mut names: Vec<String> =
                    function.names.iter().map(|it| readable_name(it)).collect();
                names.dedup();
                if names.is_empty() {
                    names.push(format!("{UNNAMED_PREFIX}{address:x}"));
                }
                let size = function.range.end - function.range.start;
                match format {
                    Format::Text => {
                        let place = place
                            .map(|name| format!("  ; in {:.60}", escape(name)))
                            .unwrap_or_default();
                        text += &format!("{address:9x} {size:7}  {}{place}\n", names.join(" = "))
                    }
                    Format::Json => Entry::new(image, function, &names[0]).push_json(&mut text),
                }
            }
            output.entries(&text)?;
        }
        Ok(())
    })
}

fn require_functions<'a>(mut images: impl Iterator<Item = &'a Image<'a>> + Clone) -> Result<()> {
    let label = images.clone().next().map(Image::label).unwrap_or_default();
    if images.any(|image| !image.function_ranges().is_empty()) {
        return Ok(());
    }
    Err(Error::new(format!("{} has no functions", escape(label)))
        .help("it holds no code, or has lost both its symbols and its unwind tables"))
}

pub(super) fn print_all(args: &Args, input: &Input, images: &[&Image<'_>]) -> Result<()> {
    require_functions(images.iter().copied())?;
    Output::write(args.format, &[], |output| {
        let (style, has_overview) = (output.style, args.format == Format::Json);
        let options = Options { has_overview, ..Options::bulk(args.syntax) };
        if args.source {
            return images
                .iter()
                .try_for_each(|image| print_with_source(args, image, options, output));
        }
        let mut unreleased = RELEASE_EVERY;
        let work = |lister: &mut Lister<'_, '_>, chunk: &Chunk<'_>| {
            render(args, lister, chunk, style, None)
        };
        for_each_chunk(images, (options, None), work, |_, text| {
            unreleased += text.len();
            if unreleased >= RELEASE_EVERY {
                input.release_pages();
                unreleased = 0;
            }
            output.entries(&text)
        })
    })
}

/// On one thread, as each would have to parse the debug information for itself.
fn print_with_source(
    args: &Args,
    image: &Image<'_>,
    options: Options,
    output: &mut Output<'_>,
) -> std::io::Result<()> {
    let (program, info, ranges) =
        (Program::new(image), image.debug_info(), image.function_ranges());
    let map = info.as_ref().and_then(DebugInfo::source_map);
    if map.is_none() && !ranges.is_empty() {
        console::notice(&no_debug_information(image));
    }
    let (mut lister, mut sources) = (Lister::new(&program, options), Sources::default());
    let progress = Progress::start("listing", Chunk::split(0, &ranges).count());
    Chunk::split(0, &ranges).try_for_each(|chunk| {
        let source = map.as_ref().map(|map| (map, &mut sources));
        output.entries(&progress.step(render(args, &mut lister, &chunk, output.style, source)))
    })
}

pub(in crate::cli) fn no_debug_information(image: &Image<'_>) -> String {
    format!("{} has no debug information for `--source`: build it with `-g`", image.label())
}

fn render(
    args: &Args,
    lister: &mut Lister<'_, '_>,
    chunk: &Chunk<'_>,
    style: Style,
    mut source: Option<(&SourceMap<'_>, &mut Sources)>,
) -> String {
    let image = lister.program.image;
    let mut text = String::with_capacity(chunk.code_bytes().min(1 << 20) * 14);
    if chunk.is_first && style.format == Format::Text {
        text.push('\n');
        style.palette.push_remark(&mut text, &Conditions::of_image(image, None).to_string());
    }
    for function in chunk.functions(image) {
        let mut listing = lister.list(&function);
        if let Some((map, sources)) = &mut source {
            listing.add_source(map, sources);
        }
        if args.describe {
            listing.describe(lister.program, &function);
        }
        let entry =
            Entry { listing: Some(&listing), ..Entry::new(image, &function, &listing.name) };
        style.push(&mut text, &entry, &listing.name);
    }
    text
}
