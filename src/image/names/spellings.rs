//! The ways in which people write the name behind one symbol.

use cpp_demangle::DemangleOptions;

use super::demangle::{Parsed, parse, rust_text};
use super::{cpp, suffix};

/// The demangled forms of a symbol. There are none for a C name.
#[derive(Default)]
pub(super) struct Spellings {
    /// Whole names, as tools print them. The last is the shortest.
    pub printed: Vec<String>,
    /// Forms that people write, and tools do not print.
    pub shortened: Vec<String>,
}

impl Spellings {
    pub fn of(symbol: &str) -> Spellings {
        match parse(symbol) {
            Parsed::Rust(rust) => Spellings::of_rust(symbol, &rust),
            Parsed::Cpp => Spellings::of_cpp(symbol),
            Parsed::Plain => None,
        }
        .unwrap_or_default()
    }

    fn of_rust(mangled: &str, symbol: &rustc_demangle::Demangle<'_>) -> Option<Spellings> {
        let name = rust_text(format_args!("{symbol:#}"))?;
        let mut printed = vec![name.clone()];
        printed.extend(inherent_method_as_path(&name));
        let mut shortened: Vec<_> = printed.iter().map(|name| without_arguments(name)).collect();
        shortened.extend(trait_method_as_paths(&without_arguments(&name)));
        shortened.extend(distant_method_as_paths(&name));
        let method = without_arguments(&name).rsplit_once(">::").map(|it| it.1.to_owned());
        shortened.extend(
            module_of_impl(mangled).zip(method).map(|it| format!("{}::<impl>::{}", it.0, it.1)),
        );
        shortened.extend(rust_text(format_args!("{symbol}")));
        Some(Spellings { printed, shortened })
    }

    fn of_cpp(symbol: &str) -> Option<Spellings> {
        let whole = DemangleOptions::new();
        let forms = [whole, whole.no_return_type(), whole.no_return_type().no_params()];
        let by_start = || cpp::path(symbol).map(|it| [it.clone(), it.clone(), it]);
        let [full, signature, name] = cpp::texts(symbol, forms).or_else(by_start)?;
        // A method's `&` is printed even with no parameters.
        let name = name.trim_end_matches(" &&").trim_end_matches(" &").to_owned();
        // A coroutine's `.resume` is another function, which the short forms would not show.
        if symbol.contains('.') {
            return Some(Spellings { printed: vec![full], shortened: Vec::new() });
        }
        let template = without_arguments(&name);
        let mut shortened = Vec::new();
        if let Some(qualified) = signature.strip_prefix(&name) {
            let parameters = &qualified[..qualified.rfind(')').map_or(0, |at| at + 1)];
            shortened.push(format!("{name}{parameters}"));
            shortened.push(format!("{template}{parameters}"));
            shortened.push(format!("{template}{qualified}"));
        }
        shortened.push(without_versions(&without_arguments(&canonical(&name))));
        shortened.push(without_versions(&template));
        shortened.push(template);
        for (long, short) in ABBREVIATIONS {
            let in_full =
                name.strip_prefix(&format!("std::{short}::")).map(|it| format!("{long}::{it}"));
            shortened.extend(in_full.into_iter().flat_map(|it| [without_arguments(&it), it]));
        }
        Some(Spellings { printed: vec![full, signature, name], shortened })
    }

    /// Whether one of them is `wanted`, which is in [`canonical`] form.
    pub fn include(&self, wanted: &str) -> bool {
        self.printed.iter().chain(&self.shortened).any(|spelling| canonical(spelling) == wanted)
    }
}

/// A function's name with no parameters and no generic arguments: `std::vector::push_back`.
pub(crate) fn short_name(symbol: &str) -> String {
    let symbol = suffix::split(symbol).0;
    let spellings = Spellings::of(symbol);
    without_arguments(&without_noise(spellings.printed.last().map_or(symbol, String::as_str)))
}

pub(super) fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || !c.is_ascii()
}

/// Types that tools print in full or by their short names, as they please.
const ABBREVIATIONS: [(&str, &str); 4] = [
    ("std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "string"),
    ("std::basic_istream<char,std::char_traits<char>>", "istream"),
    ("std::basic_ostream<char,std::char_traits<char>>", "ostream"),
    ("std::basic_iostream<char,std::char_traits<char>>", "iostream"),
];

/// Drops what people leave out, and what demanglers disagree on: ABI tags, anonymous namespaces,
/// the suffixes of numbers, the long names of standard types, and spaces around punctuation.
pub(super) fn canonical(name: &str) -> String {
    let mut out = String::with_capacity(name.len());
    let (mut after_space, mut in_number) = (false, false);
    for c in without_noise(name).chars() {
        if in_number && matches!(c, 'u' | 'l') {
            continue;
        }
        if !c.is_whitespace() {
            let follows_word = out.ends_with(is_word_char);
            if after_space && follows_word && is_word_char(c) {
                out.push(' ');
            }
            in_number = c.is_ascii_digit() && (in_number || !follows_word);
            out.push(c);
        }
        after_space = c.is_whitespace();
    }
    if out.contains("std::basic_") {
        for (long, short) in ABBREVIATIONS {
            out = out.replace(long, &format!("std::{short}"));
            for constructor in ["::", "::~"] {
                let own = format!("std::{short}{constructor}");
                out = out.replace(&format!("{own}basic_{short}"), &format!("{own}{short}"));
            }
        }
    }
    out
}

pub(super) fn without_noise(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "").replace("std::__cxx11::", "std::");
    let mut pieces = name.split("[abi:");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |out, piece| out + piece.split_once(']').map_or(piece, |(_, rest)| rest))
}

/// `a::B::f` for `a::B<int>::f<2>` and for `a::B::f::<u8>`.
pub(in crate::image) fn without_arguments(name: &str) -> String {
    let mut out = String::with_capacity(name.len());
    let mut depth = 0_usize;
    let mut previous = ' ';
    for (at, c) in name.char_indices() {
        // An argument may be a character, or a lambda from within `operator>>`.
        let is_no_bracket = || {
            let is_sign = |byte: &u8| b"<>=".contains(byte);
            let start = at - name[..at].bytes().rev().take(2).take_while(is_sign).count();
            let next = name[at..].bytes().take(4).find(|it| !is_sign(it));
            name[..start].strip_suffix("operator").is_some_and(|it| !it.ends_with(is_word_char))
                && matches!(next, Some(b'(' | b' '))
                || previous == '\'' && name[at + 1..].starts_with('\'')
        };
        let is_operator = || out.trim_end_matches('<').ends_with("operator") && previous != ' ';
        match c {
            '<' | '>' if depth > 0 && is_no_bracket() => {}
            '<' if depth > 0 => depth += 1,
            '<' if !out.is_empty() && !out.ends_with(" as ") && !is_operator() => {
                out.truncate(out.trim_end_matches([':', ' ']).len());
                depth = 1;
            }
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => out.push(c),
            _ => {}
        }
        previous = c;
    }
    out
}

/// A path less the inline namespaces that give a library's version: `v2`, `__1`, `lts_20240116`.
fn without_versions(path: &str) -> String {
    let is_version = |part: &&str| {
        let number = ["v", "__", "_V", "lts_"].iter().find_map(|it| part.strip_prefix(it));
        number.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    let Some((scope, name)) = path.rsplit_once("::") else { return path.to_owned() };
    Vec::from_iter(scope.split("::").filter(|part| !is_version(part)).chain([name])).join("::")
}

/// `a::B::f` and `c::T::f` for `<a::B as c::T>::f`.
fn trait_method_as_paths(name: &str) -> Vec<String> {
    let parts = name.strip_prefix('<').and_then(|it| it.split_once(">::"));
    let paths = |(owners, method): (&str, &str)| {
        let owners = owners.split(" as ").map(|it| {
            it.trim_start_matches('&').trim_start_matches("mut ").trim_start_matches("dyn ")
        });
        owners.filter(|it| it.contains("::")).map(|owner| format!("{owner}::{method}")).collect()
    };
    parts.map_or(Vec::new(), paths)
}

/// `a::B::f` for `m::<impl a::B>::f`, whose `impl` is in another module than its type.
fn distant_method_as_paths(name: &str) -> Vec<String> {
    let Some((_, method)) = name.split_once("::<impl ") else { return Vec::new() };
    trait_method_as_paths(&without_arguments(&format!("<{}", method.replacen(" for ", " as ", 1))))
}

/// The module that holds a method's `impl`. A v0 symbol has it, and demanglers leave it out.
fn module_of_impl(symbol: &str) -> Option<String> {
    fn past_disambiguator(text: &str) -> Option<&str> {
        text.strip_prefix('s').map_or(Some(text), |it| Some(it.split_once('_')?.1))
    }
    fn past_nesting(mut text: &str) -> (&str, usize) {
        let mut depth = 0;
        while let Some(rest) =
            text.trim_start_matches('I').strip_prefix('N').and_then(|it| it.get(1..))
        {
            (text, depth) = (rest, depth + 1);
        }
        (text, depth)
    }
    let in_impl = past_nesting(symbol.strip_prefix("_R")?).0.strip_prefix(['M', 'X'])?;
    let (root, depth) = past_nesting(past_disambiguator(in_impl)?);
    let (mut rest, mut parts) = (root.strip_prefix('C')?, Vec::new());
    for _ in 0..=depth {
        let text = past_disambiguator(rest)?;
        let (length, text) = text.split_at(text.find(|it: char| !it.is_ascii_digit())?);
        let part;
        (part, rest) =
            text.strip_prefix('_').unwrap_or(text).split_at_checked(length.parse().ok()?)?;
        parts.push(part);
    }
    Some(parts.join("::"))
}

/// `a::B::f` for `<a::B>::f`, so that one name serves both of Rust's manglings.
fn inherent_method_as_path(name: &str) -> Option<String> {
    let inner = name.strip_prefix('<')?;
    let mut depth = 1;
    for (at, c) in inner.char_indices() {
        match c {
            '<' => depth += 1,
            '>' if !inner[..at].ends_with('-') => depth -= 1,
            ' ' if depth == 1 && inner[at..].starts_with(" as ") => return None,
            _ => {}
        }
        if depth == 0 {
            return Some(format!("{}{}", &inner[..at], &inner[at + 1..]));
        }
    }
    None
}
