//! Demangles Rust and C++ symbols, within limits that a hostile name cannot get past.

use std::fmt::{self, Write};

use cpp_demangle::DemangleOptions;

use super::{cpp, suffix};

/// Back-references let a short symbol stand for an enormous name. Such a symbol stays mangled.
const MAX_DEMANGLED_BYTES: usize = 1 << 16;

pub(super) enum Parsed<'a> {
    Rust(rustc_demangle::Demangle<'a>),
    Cpp,
    Plain,
}

pub(super) fn parse(symbol: &str) -> Parsed<'_> {
    // The demanglers also accept text with no prefix, and would read the C name `i` as `int`.
    if (symbol.starts_with("_R") || has_legacy_rust_hash(symbol))
        && let Ok(rust) = rustc_demangle::try_demangle(symbol)
    {
        return Parsed::Rust(rust);
    }
    if symbol.starts_with("_Z") { Parsed::Cpp } else { Parsed::Plain }
}

/// Whether it is spelt as C++ or Rust spells a path.
pub(crate) fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R")
}

/// Whether it has the form `_ZN...17h<16 hex digits>E`.
fn has_legacy_rust_hash(symbol: &str) -> bool {
    let Some([path @ .., b'E']) = symbol.as_bytes().strip_prefix(b"_ZN") else { return false };
    let hash = path.last_chunk::<19>().and_then(|last| last.strip_prefix(b"17h"));
    hash.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
}

#[derive(Default)]
pub(super) struct Bounded(pub String);

impl Bounded {
    pub fn is_full(&self) -> bool {
        self.0.len() > MAX_DEMANGLED_BYTES
    }
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.is_full() { Err(fmt::Error) } else { Ok(()) }
    }
}

pub(super) fn rust_text(text: fmt::Arguments<'_>) -> Option<String> {
    let mut out = Bounded::default();
    out.write_fmt(text).ok().map(|()| out.0)
}

/// A symbol as people read it, with no Rust hash.
pub(crate) fn demangle(symbol: &str) -> String {
    let symbol = suffix::without_lto_hash(symbol);
    let (stem, _) = suffix::split(symbol);
    let suffix = &symbol[stem.len()..];
    let text = match parse(stem) {
        Parsed::Rust(rust) => rust_text(format_args!("{rust:#}{suffix}")),
        Parsed::Cpp => cpp::texts(stem, [DemangleOptions::new()]).map(|[text]| {
            if suffix.is_empty() { text } else { format!("{text} [clone {suffix}]") }
        }),
        Parsed::Plain => None,
    };
    text.unwrap_or_else(|| symbol.to_owned())
}

/// A function's demangled name up to its parameters. A cold part has none, as no call enters it.
pub(crate) fn callable_path(symbol: &str) -> Option<String> {
    let name = demangle(symbol);
    let path = name.split('(').next()?;
    (!name.contains(".cold")).then(|| path.to_owned())
}
