//! Standard output for results, and standard error for everything else.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::meter;
use crate::base::error::{Error, Result};
use crate::base::style;
use crate::base::text;

pub(super) fn choose_color(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => ColorChoice::Auto,
        clap::ColorChoice::Always => ColorChoice::Always,
        clap::ColorChoice::Never => ColorChoice::Never,
    }
    .write_global();
}

/// Whether standard output gets colour.
pub(super) fn is_colored() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

/// Prints painted text. A closed pipe is no error, so that it never hides a verdict's exit code.
pub(super) fn print(painted: &str) -> Result<()> {
    let plain;
    let text = if is_colored() {
        painted
    } else {
        plain = style::strip(painted);
        &plain
    };
    match stream(|out| out.write_all(text.as_bytes())) {
        Err(error) if error.is_closed_pipe() => Ok(()),
        result => result,
    }
}

/// Prints a run's one JSON document, like [`print`].
pub(super) fn print_json(document: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(document).map_err(|e| Error::output(e.into()))?;
    print(&(escape_json(&json) + "\n"))
}

/// `serde_json` escapes only the ASCII controls. The rest can occur only inside strings.
fn escape_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && text::is_unsafe(character) {
            safe.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Lends buffered standard output for long results. Nothing is stripped, so ask [`is_colored`].
/// A closed pipe becomes an error that ends the program quietly, with exit code 0.
pub(super) fn stream<T>(write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> Result<T> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let all = || write(&mut out).and_then(|value| out.flush().map(|()| value));
    // On a terminal, the text is progress enough. In a pipe it may be a pager's, which owns the screen.
    if io::stdout().is_terminal() || is_piped() { meter::hidden(all) } else { all() }
        .map_err(Error::output)
}

pub(super) fn notice(message: &str) {
    remark(&style::paint(style::NOTE, "note"), message);
}

pub(super) fn warning(message: &str) {
    remark(&style::paint(style::WARNING, "warning"), message);
}

pub(super) fn error(error: &Error) {
    print_aside(&format!("{}\n", error.render()));
}

fn remark(label: &str, message: &str) {
    print_aside(&format!("{label}: {}\n", text::escape_lines(message)));
}

/// Prints painted text on standard error.
pub(super) fn print_aside(painted: &str) {
    // There is nowhere left to report a failure to write here.
    let _ = meter::hidden(|| anstream::stderr().write_all(painted.as_bytes()));
}

fn is_piped() -> bool {
    let stdout = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    stdout.and_then(|file| file.metadata()).is_ok_and(|it| it.file_type().is_fifo())
}
