//! Saves a run. Every file is written in full before any earlier one is replaced.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::os::drafts;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::save;
use crate::base::text;
use crate::bench::record::{Record, Status};
use crate::bench::report;

const NAMES: [&str; 3] = ["raw.txt", "summary.md", "result.json"];
/// Written to each file at once, so that a full disk is known before the run and not after.
const RESERVED_BYTES: usize = 32 << 10;

const BEGIN: &str = "<!-- asmgate:begin -->";
const END: &str = "<!-- asmgate:end -->";

/// The files of `--out`, opened before anything is timed.
pub(crate) struct Output([Draft; 3]);

impl Output {
    pub fn open(folder: &Path, quick: bool) -> Result<Output> {
        let help = |error: Error| error.help("give `--out` a writable folder with some room");
        fs::create_dir_all(folder).map_err(|cause| help(Error::io("create", folder, &cause)))?;
        let [raw, summary, result] = NAMES.map(|name| {
            let path = folder.join(format!("{}{name}", if quick { "quick-" } else { "" }));
            Draft::open(folder, &path).map_err(|cause| help(Error::io("write", &path, &cause)))
        });
        Ok(Output([raw?, summary?, result?]))
    }

    /// Returns the path of the JSON file.
    pub fn save(&self, record: &Record) -> Result<&Path> {
        let json = serde_json::to_string_pretty(record).map_err(|e| Error::output(e.into()))?;
        let texts = [raw(record), report::markdown::render(record), json + "\n"];
        for (draft, text) in self.0.iter().zip(&texts) {
            draft.fill(text.as_bytes()).map_err(|cause| Error::io("write", &draft.path, &cause))?;
        }
        for (draft, text) in self.0.iter().zip(&texts) {
            // Not every file system can name an unnamed file.
            draft.publish().or_else(|_| save::write(&draft.path, text))?;
        }
        Ok(&self.0[2].path)
    }
}

/// A file that has no name until it is whole, so that not even SIGKILL leaves it behind.
struct Draft {
    file: File,
    path: PathBuf,
}

impl Draft {
    fn open(folder: &Path, path: &Path) -> io::Result<Draft> {
        if path.is_dir() {
            return Err(io::Error::from_raw_os_error(libc::EISDIR));
        }
        let file = drafts::open(folder)?;
        file.write_all_at(&[0; RESERVED_BYTES], 0)?;
        Ok(Draft { file, path: path.to_owned() })
    }

    fn fill(&self, contents: &[u8]) -> io::Result<()> {
        self.file.write_all_at(contents, 0)?;
        self.file.set_len(contents.len() as u64)?;
        self.file.sync_data()
    }

    /// A link cannot replace a file, so it goes by way of a second name.
    fn publish(&self) -> io::Result<()> {
        let interim = self.path.with_file_name(format!(".asmgate-{}", std::process::id()));
        drafts::name(&self.file, &interim)?;
        fs::rename(&interim, &self.path).inspect_err(|_| drop(fs::remove_file(&interim)))
    }
}

/// The conditions, then a line for each figure, then the checksums.
fn raw(record: &Record) -> String {
    let mut lines = vec![format!("FORMAT {}", record.schema)];
    let conditions = report::conditions(record).into_iter();
    lines.extend(conditions.map(|(name, value)| format!("CONDITION {name}: {value}")));
    lines.extend(record.warnings.iter().map(|warning| format!("WARNING {}", warning.message)));
    lines.extend(record.skipped.iter().map(|it| format!("SKIPPED {} {}", it.key.id(), it.reason)));
    for row in &record.rows {
        let is_witnessed = row.witness.status == Status::Agrees;
        let witness = if is_witnessed { &row.witness.kind } else { "unavailable" };
        let mut line = format!("RESULT {} calls={} witness={witness}", row.key.id(), row.calls);
        let times = [("min_ns", row.min_ns), ("median_ns", row.median_ns), ("cv", row.cv)];
        let known = [("cycles", row.cycles), ("ratio", row.ratio)];
        let known = known.into_iter().filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in times.into_iter().chain(known).chain(row.figures.iter()) {
            // Writing to a string cannot fail.
            let _ = write!(line, " {name}={value:.4}");
        }
        lines.push(line);
    }
    for (lang, rows) in &record.derived {
        for (row, figures) in rows {
            let line = |(name, value)| format!("RESULT derived/{row}/{lang} {name}={value:.6}");
            lines.extend(figures.iter().map(line));
        }
    }
    lines.extend(
        record.rows.iter().map(|row| format!("CHECKSUM {} {}", row.key.id(), row.checksum)),
    );
    lines.iter().map(|line| format!("{}\n", text::escape(line))).collect()
}

/// A page with a place for the summary, between two markers.
pub(crate) struct Readme<'a>(&'a Path);

impl<'a> Readme<'a> {
    /// Checks the markers, before any time is spent.
    pub fn open(path: &'a Path) -> Result<Readme<'a>> {
        Readme(path).read().map(|_| Readme(path))
    }

    pub fn update(&self, record: &Record) -> Result<()> {
        let (mut page, between) = self.read()?;
        let newline = if page.contains("\r\n") { "\r\n" } else { "\n" };
        let summary = format!("\n{}", report::markdown::render(record)).replace('\n', newline);
        page.replace_range(between, &summary);
        save::write(self.0, page)
    }

    /// The page exactly as it is saved, and the text between its markers.
    fn read(&self) -> Result<(String, Range<usize>)> {
        // This refuses a FIFO or a huge file, but would change the line ends.
        files::read_text(self.0)?;
        let page = fs::read_to_string(self.0).map_err(|cause| Error::io("read", self.0, &cause))?;
        let between = page.find(BEGIN).and_then(|begin| {
            let start = begin + BEGIN.len();
            Some(start..start + page[start..].find(END)?)
        });
        let missing = || {
            Error::new(format!("{} has no markers for the figures", text::path(self.0)))
                .help(format!("add a line `{BEGIN}`, and after it a line `{END}`"))
        };
        Ok((page, between.ok_or_else(missing)?))
    }
}
