//! What made a function's code: the line under a listing's title.

use std::fmt;

use serde::Serialize;

use super::{Depth, Lister, Options};
use crate::analysis::Program;
use crate::base::text::escape;
use crate::image::{Format, Function, Image};

/// All its text is escaped.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Conditions {
    pub target: String,
    pub compiler: Option<String>,
    pub flags: Option<&'static str>,
    /// A built-in loop's source file, or else the file that holds the code.
    pub source: String,
    /// Of the code with no addresses in it: functions that `diff` finds the same have the same hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
}

/// How a built-in loop was compiled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Build {
    /// Its name and version, with no path: `gcc 12.2.0`.
    pub compiler: &'static str,
    pub flags: &'static str,
}

impl Conditions {
    pub fn of_image(image: &Image<'_>, build: Option<Build>) -> Conditions {
        let system = match image.format() {
            Format::Elf => "linux",
            Format::MachO => "macos",
        };
        let compiler = build.map(|build| build.compiler.to_owned()).or_else(|| image.producer());
        Conditions {
            target: format!("{}-{system}", image.arch()),
            compiler: compiler.map(|compiler| escape(compiler.trim()).into_owned()),
            flags: build.map(|build| build.flags),
            source: escape(image.label()).into_owned(),
            hash: None,
        }
    }

    pub fn with_hash(&self, program: &Program<'_>, function: &Function) -> Conditions {
        let listing = Lister::new(program, Options::stable(Depth::Flat)).list(function);
        Conditions { hash: Some(listing.code_hash()), ..self.clone() }
    }
}

impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = if self.flags.is_some() { "source" } else { "file" };
        let compilers = self.compiler.as_deref().map(without_linker).filter(|it| !it.is_empty());
        let rest = [
            ("compiler", compilers.as_deref()),
            ("flags", self.flags),
            (source, Some(&*self.source)),
            ("hash", self.hash.as_deref()),
        ];
        write!(f, "target {}", self.target)?;
        let known = rest.into_iter().filter_map(|(key, value)| Some((key, value?)));
        known.into_iter().try_for_each(|(key, value)| write!(f, " | {key} {value}"))
    }
}

/// lld and mold sign a file beside its compilers, at length.
fn without_linker(tools: &str) -> String {
    let is_compiler = |tool: &&str| !tool.starts_with("Linker: ") && !tool.starts_with("mold ");
    Vec::from_iter(tools.split("; ").filter(is_compiler)).join("; ")
}
