//! Reads a saved run, which may have been edited, cut short or written by a later version.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Record, SCHEMA};
use crate::base::error::{Error, Location, Result, SourceText};
use crate::base::files;
use crate::base::text;

const WHAT_TO_GIVE: &str = "give the result.json that `asmgate bench` saves under `--out`";

impl Record {
    pub fn read(path: &Path) -> Result<Record> {
        let text = files::read_text(path).map_err(|error| error.help(WHAT_TO_GIVE))?;
        parse(&Arc::new(SourceText { name: text::path(path), text }))
    }
}

fn parse(source: &Arc<SourceText>) -> Result<Record> {
    let name = &source.name;
    let refuse =
        |cause: &str| Error::new(format!("{name} is not a saved run: {cause}")).help(WHAT_TO_GIVE);
    match source.text.trim_start().chars().next() {
        None => return Err(refuse("it is empty")),
        Some('{') => {}
        Some(_) => return Err(refuse("it is not a JSON object")),
    }
    // The version comes first, since a later format need not have this one's fields.
    let document: Value =
        serde_json::from_str(&source.text).map_err(|cause| malformed(source, "", &cause))?;
    match document.get("schema") {
        None => return Err(refuse("it has no `schema`")),
        Some(schema) if *schema == SCHEMA => {}
        Some(schema) if schema.is_u64() => return Err(other_version(name, schema)),
        Some(_) => return Err(refuse("its `schema` is not a plain integer, such as 1")),
    }
    if document.get("rows").is_none() {
        return Err(refuse("it has no `rows`"));
    }
    let record: Record =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&source.text))
            .map_err(|cause| malformed(source, &format!("`{}`: ", cause.path()), cause.inner()))?;
    match negative_time(&record) {
        Some(cause) => Err(Error::new(format!("cannot read {name}: {}", text::escape(&cause)))),
        None => Ok(record),
    }
}

fn other_version(name: &str, schema: &Value) -> Error {
    let error = Error::new(format!("{name} has schema {schema}, and this asmgate reads {SCHEMA}"));
    let is_later = schema.as_u64().is_some_and(|schema| schema > SCHEMA.into());
    error.help(if is_later { "upgrade asmgate" } else { WHAT_TO_GIVE })
}

fn malformed(source: &Arc<SourceText>, field: &str, cause: &serde_json::Error) -> Error {
    let (line, column) = (cause.line(), cause.column());
    let described = cause.to_string();
    let what = if cause.is_eof() {
        "the file is cut short"
    } else {
        described.strip_suffix(&format!(" at line {line} column {column}")).unwrap_or(&described)
    };
    let message = format!("cannot read {}, line {line}: {field}{what}", source.name);
    Error::new(text::escape(&message)).at(locate(source, line, column))
}

/// The character at a line and a column, which counts bytes. Both start from 1.
fn locate(source: &Arc<SourceText>, line: usize, column: usize) -> Option<Location> {
    let earlier = source.text.split_inclusive('\n').take(line.checked_sub(1)?);
    let offset = earlier.map(str::len).sum::<usize>() + column.saturating_sub(1);
    let (start, found) = source.text.char_indices().take_while(|(at, _)| *at <= offset).last()?;
    Some(Location { source: Arc::clone(source), span: start..start + found.len_utf8() })
}

fn negative_time(record: &Record) -> Option<String> {
    record.rows.iter().enumerate().find_map(|(index, row)| {
        let samples = row.samples_ns.iter().map(|&time| ("samples_ns", time));
        let mut times =
            [("min_ns", row.min_ns), ("median_ns", row.median_ns)].into_iter().chain(samples);
        let (field, time) = times.find(|(_, time)| *time < 0.0)?;
        Some(format!("`rows[{index}].{field}`, of {}, is a negative time: {time:?}", row.key.id()))
    })
}
