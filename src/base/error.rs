//! The one error type: what is wrong with the usage or the input, where, and what to do about it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::base::style;
use crate::base::text;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no verdict: an unreadable file, a bad contract, or a name that matches nothing.
///
/// Its message names the cause and any remedy. It may span several lines.
pub struct Error(Box<Details>);

struct Details {
    message: String,
    help: Option<String>,
    location: Option<Location>,
    is_closed_pipe: bool,
}

/// A text file that errors can point into.
#[derive(Debug)]
pub(crate) struct SourceText {
    pub name: String,
    pub text: String,
}

/// Some bytes of a text file.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub source: Arc<SourceText>,
    pub span: Range<usize>,
}

impl Location {
    /// The line it starts on, from 1.
    pub fn line(&self) -> usize {
        1 + self.source.text.bytes().take(self.span.start).filter(|&byte| byte == b'\n').count()
    }
}

impl Error {
    /// Lines after the first are shown as notes. Control characters are escaped when it is shown.
    pub(crate) fn new(message: impl Into<String>) -> Error {
        let message = message.into();
        Error(Box::new(Details { message, help: None, location: None, is_closed_pipe: false }))
    }

    /// `cannot VERB PATH: CAUSE`.
    pub(crate) fn io(verb: &str, path: &Path, cause: &io::Error) -> Error {
        Error::new(format!("cannot {verb} {}: {}", text::path(path), describe(cause)))
    }

    /// A failed write to standard output. A closed pipe ends the program quietly.
    pub(crate) fn output(cause: io::Error) -> Error {
        let mut error = Error::new(format!("cannot write the output: {}", describe(&cause)));
        error.0.is_closed_pipe = cause.kind() == io::ErrorKind::BrokenPipe;
        error
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Error {
        self.0.help = Some(help.into());
        self
    }

    pub(crate) fn at(mut self, location: impl Into<Option<Location>>) -> Error {
        self.0.location = location.into();
        self
    }

    pub(crate) fn is_closed_pipe(&self) -> bool {
        self.0.is_closed_pipe
    }

    /// The whole error as a compiler would print it, painted.
    pub(crate) fn render(&self) -> String {
        let message = text::escape_lines(self.0.message.trim_end());
        let mut lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
        let title = Level::ERROR.primary_title(lines.next().unwrap_or_default());
        let mut group = Group::with_title(title);
        if let Some(Location { source, span }) = &self.0.location {
            group = group.element(
                Snippet::source(blank_out_controls(&source.text))
                    .path(text::escape(&source.name))
                    .annotation(AnnotationKind::Primary.span(span.clone())),
            );
        }
        let help = self.0.help.as_deref().map(text::escape_lines);
        let remarks = lines.map(remark).chain(help.map(|help| Level::HELP.message(help)));
        Renderer::styled().render(&[group.elements(remarks)])
    }
}

fn remark(line: &str) -> annotate_snippets::Message<'_> {
    let line = line.strip_prefix("= ").unwrap_or(line);
    match line.strip_prefix("help: ") {
        Some(help) => Level::HELP.message(help),
        None => Level::NOTE.message(line.strip_prefix("note: ").unwrap_or(line)),
    }
}

/// Makes a file safe to quote, keeping every byte offset.
fn blank_out_controls(source: &str) -> String {
    let mut safe = String::with_capacity(source.len());
    for character in source.chars() {
        if text::is_unsafe(character) && !matches!(character, '\n' | '\t') {
            safe.extend(std::iter::repeat_n('?', character.len_utf8()));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// An I/O error without its "(os error 2)".
pub(crate) fn describe(cause: &io::Error) -> String {
    let text = cause.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = style::strip(&self.render());
        f.write_str(plain.strip_prefix("error: ").unwrap_or(&plain))
    }
}

/// The same as `Display`, because `unwrap` and `?` in a test print this.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
