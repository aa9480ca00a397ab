//! Says why a function was not found: the likely cause, its remedy, and the nearest names.

use super::error::RUST_INLINING;
use super::names::{Resemblance, Role, split_suffix};
use super::symbols::{Symbol, SymbolKind};
use super::{Image, NamePattern, demangle, short_name};
use crate::base::order::distinct;

const MAX_SUGGESTIONS: usize = 5;

const KEEP_OUT_OF_LINE: &str = "name its caller, or keep it out of line with \
    __attribute__((noinline)) in C and C++ or #[inline(never)] in Rust";

struct Cause {
    note: String,
    help: String,
}

impl Cause {
    fn new(note: impl Into<String>, help: impl Into<String>) -> Cause {
        Cause { note: note.into(), help: help.into() }
    }
}

/// Says why no image has a function matching `pattern`: the nearest names, the likely cause and
/// its remedy. The first line is a title, and a line of advice starts with `help: `.
pub(crate) fn explain_missing(images: &[Image<'_>], pattern: &NamePattern) -> String {
    let mut lines =
        vec![format!("no function matches `{}` in {}", pattern.as_str(), files_of(images))];
    let known =
        [only_split_off, only_inlined, not_code, only_imported, only_qualified, misread_address]
            .into_iter()
            .find_map(|cause| images.iter().find_map(|image| cause(image, pattern)));
    if known.is_none() {
        lines.extend(nearest_names(images, pattern));
    }
    let Cause { note, help } = known.unwrap_or_else(|| likely_cause(images));
    lines.extend([note, format!("help: {help}")]);
    lines.join("\n")
}

fn files_of(images: &[Image<'_>]) -> String {
    match distinct(images.iter().map(|image| &*image.container.label))[..] {
        [only] => only.to_owned(),
        [first, second] => format!("{first} or {second}"),
        ref files => format!("any of {} files", files.len()),
    }
}

fn only_split_off(image: &Image<'_>, pattern: &NamePattern) -> Option<Cause> {
    let is_piece = |name: &str| {
        let (stem, role) = split_suffix(name);
        role >= Role::Part && pattern.matches(stem)
    };
    let names = image.candidates(pattern).into_iter().map(|symbol| image.symbols.name(symbol));
    let piece = names.into_iter().find(|name| is_piece(name))?;
    let note = format!("the compiler inlined part of it, and split the rest off as `{piece}`");
    Some(Cause::new(note, format!("name that part; or {KEEP_OUT_OF_LINE}")))
}

fn only_inlined(image: &Image<'_>, pattern: &NamePattern) -> Option<Cause> {
    let copies = image.debug_info()?.inlined_copies(pattern);
    let callers = copies.iter().filter_map(|copy| image.function_containing(copy.ranges[0].start));
    let callers = distinct(callers.filter_map(|f| f.names.first().map(|name| demangle(name))));
    let place =
        copies.first()?.call.as_ref().map(|call| format!(" (at {}:{})", call.file, call.line));
    let callers =
        if callers.is_empty() { "its callers".to_owned() } else { quoted_list(callers.iter()) };
    let note = format!("it exists only inlined, in {callers}{}", place.unwrap_or_default());
    Some(Cause::new(note, KEEP_OUT_OF_LINE))
}

fn not_code(image: &Image<'_>, pattern: &NamePattern) -> Option<Cause> {
    let mut data = image
        .candidates(pattern)
        .into_iter()
        .filter(|s| s.kind == SymbolKind::Data && !pattern.is_glob());
    data.find(|symbol| pattern.matches(&image.symbols.name(symbol)))?;
    let note = format!("in {} that is the name of data, not of code", image.label());
    Some(Cause::new(note, "name a function"))
}

fn only_imported(image: &Image<'_>, pattern: &NamePattern) -> Option<Cause> {
    let (name, _) =
        image.imports().find(|(name, _)| !pattern.is_glob() && pattern.matches(name))?;
    let note = format!("{} uses `{}` but does not define it", image.label(), demangle(&name));
    Some(Cause::new(note, "name the file that defines it, or the function that calls it"))
}

/// `total` for `ns::total`.
fn only_qualified(image: &Image<'_>, pattern: &NamePattern) -> Option<Cause> {
    let qualified = NamePattern::new(&format!("*::{}", pattern.as_str()));
    let found = image.find(&qualified);
    let names = distinct(found.iter().map(|found| short_name(&found.name)));
    let first = names.first()?;
    let note = format!("a name must be given whole, and there is {}", quoted_list(names.iter()));
    Some(Cause::new(note, format!("write `{first}`, or `{}` for all", qualified.as_str())))
}

fn misread_address(image: &Image<'_>, pattern: &NamePattern) -> Option<Cause> {
    let text = pattern.as_str();
    let Some(shown) = pattern.address() else {
        let shown = u64::from_str_radix(text, 16).ok()?;
        image.code_displayed_at(shown).find_map(|address| image.function_range(address))?;
        let is_number = text.contains(|c: char| c.is_ascii_digit());
        return is_number
            .then(|| Cause::new("an address starts with 0x", format!("write `0x{text}`")));
    };
    let note = match image.is_stub(shown) {
        true => "that is a linker's stub, which only leads to a function",
        false => "no function holds that address",
    };
    Some(Cause::new(note, "`asmgate disasm FILE` lists the functions with their addresses"))
}

fn likely_cause(images: &[Image<'_>]) -> Cause {
    if let Some(skipped) = images.iter().find_map(|image| image.skipped_members().first()) {
        return Cause::new("it may be in a member that cannot be read", skipped);
    }
    if let Some(image) = images.iter().find(|image| image.is_stripped) {
        let note = format!(
            "{} looks stripped: only the functions that it exports have names",
            image.label()
        );
        return Cause::new(
            note,
            "use the file from before stripping, or give the function's address, as in 0x1130",
        );
    }
    let note = match images.iter().all(|image| image.function_ranges().is_empty()) {
        true => {
            "there is no machine code at all, as when every function is unused or is left for inlining"
        }
        false => {
            "if the name is right, the function was probably inlined, merged with an identical one or dropped as unused"
        }
    };
    let is_rust = |image: &Image<'_>| {
        image.container.is_rlib || image.producer().is_some_and(|p| p.contains("rustc"))
    };
    if images.first().is_some_and(is_rust) {
        return Cause::new(note, RUST_INLINING);
    }
    Cause::new(note, format!("{KEEP_OUT_OF_LINE}; __attribute__((used)) keeps an unused one"))
}

fn nearest_names(images: &[Image<'_>], pattern: &NamePattern) -> Option<String> {
    let resemblance = Resemblance::to(pattern.as_str());
    let mut symbols = Vec::new();
    for image in images {
        let is_function =
            |s: &&Symbol| s.kind != SymbolKind::Data && image.sections.code_at(s.address).is_some();
        symbols.extend(
            image.symbols.all().iter().filter(is_function).map(|symbol| image.symbols.name(symbol)),
        );
    }
    symbols.retain(|symbol| split_suffix(symbol).1 != Role::Cold);
    let nearest = resemblance.nearest(&symbols, MAX_SUGGESTIONS);
    if !nearest.is_empty() {
        let title =
            if nearest.len() == 1 { "the nearest name is" } else { "the nearest names are" };
        return Some(format!("{title} {}", quoted_list(nearest.iter())));
    }
    let few = symbols.iter().take(4 * MAX_SUGGESTIONS).map(|symbol| demangle(symbol));
    let few = distinct(few);
    let is_all = !few.is_empty() && symbols.len() <= 4 * MAX_SUGGESTIONS;
    is_all.then(|| format!("the functions there are {}", quoted_list(few.iter())))
}

fn quoted_list<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let left_out = names.len().saturating_sub(MAX_SUGGESTIONS);
    let shown: Vec<String> =
        names.take(MAX_SUGGESTIONS).map(|name| format!("`{name:.200}`")).collect();
    let more = if left_out > 0 { format!(" and {left_out} more") } else { String::new() };
    shown.join(", ") + &more
}
